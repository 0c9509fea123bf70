// How would a variable be found, with no process to run its DWARF expression on? Nearly every
// expression only adds to a register and loads from there, which makes a formula.
#include "debuginfo/dwarf/lists.h"
#include "debuginfo/location.h"
#include "debuginfo/scopes/scope_node.h"
#include "debuginfo/types/type_node.h"

struct reader_of_formulas {
    const struct scope_variable *variable;
    struct unit *unit;
    struct cursor code;
    struct formula formula; // of the piece that is being read
    bool has_base;
};

static void start(struct reader_of_formulas *reader, enum formula_base base, unsigned number,
                  int64_t addend)
{
    struct formula *formula = &reader->formula;
    formula->is_too_complex |= reader->has_base;
    reader->has_base = formula->is_address = true;
    formula->base = base;
    formula->register_number = number;
    formula->addend = addend;
}

static void start_at_frame_base(struct reader_of_formulas *reader, int64_t addend)
{
    const struct attribute *base =
        &node_of_scope(scope_outermost(reader->variable->scope))->frame_base;
    unsigned operation = base->block && base->number == 1 ? base->block[0] : 0;
    bool is_register = operation >= DW_OP_reg0 && operation <= DW_OP_reg31;
    start(reader, is_register ? FROM_REGISTER : FROM_CALL_FRAME, operation - DW_OP_reg0, addend);
    reader->formula.is_too_complex |= !is_register && operation != DW_OP_call_frame_cfa;
}

// A constant starts a formula, or is the operand of the next operation.
static void read_constant(struct reader_of_formulas *reader, uint64_t number)
{
    struct formula *formula = &reader->formula;
    unsigned next = reader->code.left > 0 ? *reader->code.next : 0;
    if (!reader->has_base || (next != DW_OP_plus && next != DW_OP_minus && next != DW_OP_and)) {
        start(reader, FROM_ZERO, 0, number);
        return;
    }
    cursor_take(&reader->code, 1);
    if (next != DW_OP_and) {
        formula->addend = (uint64_t)formula->addend + (next == DW_OP_plus ? number : -number);
        return;
    }
    // A mask that keeps all the bits of the variable changes nothing.
    const struct type *type = type_unalias(reader->variable->type);
    uint64_t size = min_u64(max_u64(type_size(type), 1), WORD_SIZE);
    uint64_t bits = type->kind == TYPE_BOOL ? 1 : UINT64_MAX >> (64 - 8 * size);
    formula->is_too_complex |= (number & bits) != bits;
}

static void read_load(struct formula *formula)
{
    formula->is_too_complex |= formula->load_count == FORMULA_LOAD_LIMIT;
    if (formula->load_count < FORMULA_LOAD_LIMIT)
        formula->loads[formula->load_count++] = formula->addend;
    formula->addend = 0;
}

static void read_entry_value(struct reader_of_formulas *reader)
{
    struct cursor inner = cursor_part(&reader->code, cursor_uleb128(&reader->code));
    uint64_t number = cursor_unsigned(&inner, 1) - DW_OP_reg0;
    start(reader, FROM_ENTRY_VALUE, number, 0);
    reader->formula.is_too_complex |= inner.left > 0 || number > DW_OP_reg31 - DW_OP_reg0;
}

// False if the length of the operation is not known, so that the rest cannot be read.
static bool read_operation(struct reader_of_formulas *reader, unsigned operation)
{
    struct cursor *code = &reader->code;
    struct formula *formula = &reader->formula;
    uint64_t bias = unit_image(reader->unit)->module->bias, number;
    switch (operation) {
    case DW_OP_reg0 ... DW_OP_reg31:
    case DW_OP_regx:
        start(reader, FROM_REGISTER,
              operation == DW_OP_regx ? cursor_uleb128(code) : operation - DW_OP_reg0, 0);
        __attribute__((fallthrough));
    case DW_OP_stack_value:
        formula->is_address = false;
        return true;
    case DW_OP_breg0 ... DW_OP_breg31:
        start(reader, FROM_REGISTER, operation - DW_OP_breg0, cursor_sleb128(code));
        return true;
    case DW_OP_fbreg:
        start_at_frame_base(reader, cursor_sleb128(code));
        return true;
    case DW_OP_entry_value:
    case DW_OP_GNU_entry_value:
        read_entry_value(reader);
        return true;
    case DW_OP_addr:
        read_constant(reader, cursor_unsigned(code, WORD_SIZE) + bias);
        return true;
    case DW_OP_addrx:
    case DW_OP_GNU_addr_index:
        read_constant(reader, unit_indexed_address(reader->unit, cursor_uleb128(code)) + bias);
        return true;
    case DW_OP_lit0 ... DW_OP_lit31:
        read_constant(reader, operation - DW_OP_lit0);
        return true;
    case DW_OP_constu:
    case DW_OP_consts:
        read_constant(reader, operation == DW_OP_constu ? cursor_uleb128(code)
                                                        : (uint64_t)cursor_sleb128(code));
        return true;
    case DW_OP_const1u:
    case DW_OP_const2u:
    case DW_OP_const4u:
    case DW_OP_const8u:
        read_constant(reader, cursor_unsigned(code, 1U << (operation - DW_OP_const1u) / 2));
        return true;
    case DW_OP_implicit_value:
        number = cursor_uleb128(code);
        if (number > WORD_SIZE)
            return false;
        start(reader, FROM_ZERO, 0, cursor_unsigned(code, number));
        formula->is_address = false;
        return true;
    case DW_OP_plus_uconst:
        formula->addend = (uint64_t)formula->addend + cursor_uleb128(code);
        return true;
    case DW_OP_deref_size:
        formula->is_too_complex |=
            cursor_unsigned(code, 1) < min_u64(type_size(reader->variable->type), WORD_SIZE);
        __attribute__((fallthrough));
    case DW_OP_deref:
        read_load(formula);
        return true;
    case DW_OP_not: // LLVM writes the largest number as "not 0"
        formula->is_too_complex |= formula->base != FROM_ZERO || formula->load_count > 0;
        formula->addend = ~formula->addend;
        return true;
    case DW_OP_convert:
        cursor_uleb128(code);
        __attribute__((fallthrough));
    case DW_OP_and ... DW_OP_neg:
    case DW_OP_or ... DW_OP_plus:
    case DW_OP_shl ... DW_OP_xor:
    case DW_OP_eq ... DW_OP_ne:
        formula->is_too_complex = true;
        return true;
    default:
        return false;
    }
}

static void read_expression(struct reader_of_formulas *reader, struct formula whole,
                            struct formula_vector *out)
{
    reader->formula = whole;
    reader->has_base = false;
    while (reader->code.left > 0) {
        unsigned operation = cursor_unsigned(&reader->code, 1);
        if (operation == DW_OP_piece) {
            uint64_t offset = reader->formula.offset;
            uint64_t size = reader->formula.size =
                min_u64(cursor_uleb128(&reader->code), UINT32_MAX);
            if (reader->has_base)
                vector_push(out, reader->formula);
            reader->formula = whole;
            reader->formula.offset = offset + size;
            reader->formula.size = whole.size - min_u64(whole.size, offset + size);
            reader->has_base = false;
        } else if (!read_operation(reader, operation)) {
            reader->formula.is_too_complex = reader->has_base = true;
            break;
        }
    }
    if (reader->has_base && !reader->code.failed)
        vector_push(out, reader->formula);
}

void variable_formulas(const struct scope_variable *variable, struct formula_vector *out)
{
    const struct variable_node *node = node_of_variable(variable);
    const struct attribute *location = &node->location;
    if (!location->form && !form_is_constant(node->constant.form))
        return;
    struct reader_of_formulas reader = {variable, location->unit};
    struct formula whole = {.size = type_size(variable->type)};
    if (location->form && !location->block) {
        whole.is_from_list = true;
        for (struct list_reader list = location_list_open(location); list_reader_next(&list);) {
            whole.code = list.range;
            reader.code = list.expression;
            if (list.range.end > list.range.start)
                read_expression(&reader, whole, out);
        }
        return;
    }
    const struct scope *scope = variable->scope;
    while (scope->range_count == 0 && scope->parent)
        scope = scope->parent;
    whole.addend = location->form ? 0 : attribute_constant(&node->constant, variable->type);
    for (size_t i = 0; i < scope->range_count; i++) {
        whole.code = scope->ranges[i];
        reader.code = cursor_over(location->block, location->number);
        if (location->form)
            read_expression(&reader, whole, out);
        else
            vector_push(out, whole);
    }
}
