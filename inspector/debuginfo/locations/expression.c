#include "debuginfo/locations/expression.h"

#include "debuginfo/dwarf/lists.h"
#include "debuginfo/files/search.h"
#include "debuginfo/locations/call_site.h"

enum {
    STACK_LIMIT = 64,
    STEP_LIMIT = 10000,
    NESTING_LIMIT = 16,
};

struct machine {
    const struct evaluation *evaluation;
    struct cursor whole, code;
    struct operand stack[STACK_LIMIT];
    size_t height;
    struct piece piece; // PIECE_MEMORY until an operation says otherwise
};

static const struct operand generic = {.size = WORD_SIZE};

bool evaluation_read(const struct evaluation *evaluation, uint64_t address, void *out, size_t size)
{
    return target_read(unit_image(evaluation->unit)->debuginfo->target, address, out, size);
}

struct cursor register_bytes(const struct registers *registers, uint64_t number)
{
    uint64_t value, vector = number - architecture.first_vector;
    if (registers_get(registers, number, &value))
        return cursor_over(&registers->values[number], WORD_SIZE);
    if (registers->vectors && vector < architecture.vector_count)
        return cursor_over(registers->vectors[vector], VECTOR_REGISTER_SIZE);
    return (struct cursor){.failed = true};
}

bool attribute_expression(const struct attribute *attribute, uint64_t pc, struct cursor *out)
{
    if (attribute->block) {
        *out = cursor_over(attribute->block, attribute->number);
        return true;
    }
    if (!attribute->form)
        return false;
    for (struct list_reader reader = location_list_open(attribute); list_reader_next(&reader);) {
        *out = reader.expression;
        if (range_holds(reader.range, pc))
            return true;
    }
    return false;
}

// The rest of the piece is still stepped through, since later pieces may be known.
static void give_up(struct machine *machine, enum piece_kind why)
{
    if (machine->piece.kind > PIECE_UNREADABLE)
        machine->piece.kind = why;
}

static bool has_failed(const struct machine *machine)
{
    return machine->piece.kind <= PIECE_UNREADABLE;
}

static void require(struct machine *machine, bool condition)
{
    if (!condition)
        give_up(machine, PIECE_MISSING);
}

static void conclude(struct machine *machine, enum piece_kind kind, uint64_t number)
{
    if (!has_failed(machine)) {
        machine->piece.kind = kind;
        machine->piece.number = number;
    }
}

static void push(struct machine *machine, struct operand value)
{
    require(machine, machine->height < STACK_LIMIT);
    if (machine->height < STACK_LIMIT)
        machine->stack[machine->height++] = value;
}

static void push_number(struct machine *machine, uint64_t number)
{
    push(machine, operand_with(generic, number));
}

static struct operand peek(struct machine *machine, size_t below)
{
    require(machine, below < machine->height);
    return below < machine->height ? machine->stack[machine->height - 1 - below] : generic;
}

static struct operand pop(struct machine *machine)
{
    struct operand top = peek(machine, 0);
    machine->height -= machine->height > 0;
    return top;
}

static struct operand read_type(struct machine *machine)
{
    struct entry entry = {machine->evaluation->unit, cursor_uleb128(&machine->code)};
    struct die die;
    if (entry.offset == 0)
        return generic;
    die_read(entry, &die);
    uint64_t size = die_number(&die, DW_AT_byte_size), encoding = die_number(&die, DW_AT_encoding);
    struct operand type = {.size = size, .kind = OPERAND_UNSIGNED};
    if (encoding == DW_ATE_signed || encoding == DW_ATE_signed_char)
        type.kind = OPERAND_SIGNED;
    else if (encoding == DW_ATE_float)
        type.kind = OPERAND_FLOAT;
    require(machine,
            size > 0 && size <= WORD_SIZE && (type.kind != OPERAND_FLOAT || size % 4 == 0));
    return has_failed(machine) ? generic : type;
}

static void push_register(struct machine *machine, uint64_t number, struct operand type,
                          int64_t offset)
{
    struct cursor bytes = register_bytes(&machine->evaluation->activation->registers, number);
    push(machine, operand_with(type, cursor_unsigned(&bytes, WORD_SIZE) + offset));
    require(machine, !bytes.failed);
}

static void dereference(struct machine *machine, size_t size, struct operand type)
{
    uint64_t address = pop(machine).bits, bits = 0;
    require(machine, size <= sizeof(bits));
    if (!has_failed(machine) && !evaluation_read(machine->evaluation, address, &bits, size))
        give_up(machine, PIECE_UNREADABLE);
    push(machine, operand_with(type, bits));
}

// A linker leaves 0 or the highest address for data that it discarded.
static void push_address(struct machine *machine, uint64_t address)
{
    uint8_t next = machine->code.left > 0 ? *machine->code.next : 0;
    bool is_offset = next == DW_OP_form_tls_address || next == DW_OP_GNU_push_tls_address;
    require(machine, is_offset || (address > 0 && address <= INT64_MAX));
    push_number(machine,
                address + (is_offset ? 0 : unit_image(machine->evaluation->unit)->module->bias));
}

static void push_frame_base(struct machine *machine, int64_t offset)
{
    const struct evaluation *evaluation = machine->evaluation;
    const struct attribute *base = &node_of_scope(evaluation->function)->frame_base;
    struct cursor expression;
    uint64_t address = 0;
    require(machine, attribute_expression(base, evaluation->activation->pc, &expression) &&
                         machine_value(evaluation, expression, &address));
    push_number(machine, address + offset);
}

// Only the program's own block lies at a fixed place, next to the thread pointer.
static void push_thread_local(struct machine *machine, uint64_t offset)
{
    struct image *image = unit_image(machine->evaluation->unit);
    uint64_t thread_pointer = machine->evaluation->activation->thread_pointer;
    Elf *elf =
        image->module == image->debuginfo->target->program ? module_elf(image->module) : NULL;
    size_t count = 0;
    if (elf && thread_pointer != 0)
        elf_getphdrnum(elf, &count);
    GElf_Phdr segment;
    for (size_t i = 0; i < count && gelf_getphdr(elf, (int)i, &segment); i++) {
        if (segment.p_type == PT_TLS) {
            uint64_t alignment = max_u64(segment.p_align, 1);
            uint64_t block =
                architecture.thread_data_offset
                    ? thread_pointer + align_up(architecture.thread_data_offset, alignment)
                    : thread_pointer - align_up(segment.p_memsz, alignment);
            // In split DWARF, GCC 12 gives the address in the file instead.
            if (offset >= segment.p_memsz)
                offset -= segment.p_vaddr;
            require(machine, offset < segment.p_memsz);
            push_number(machine, block + offset);
            return;
        }
    }
    give_up(machine, PIECE_UNREADABLE);
}

// The block names a register, or the memory that one points to.
static void push_entry_value(struct machine *machine)
{
    struct cursor block = cursor_part(&machine->code, cursor_uleb128(&machine->code)),
                  rest = machine->code;
    struct passed_value wanted = {0};
    struct operand type = generic;
    machine->code = block;
    unsigned operation = cursor_unsigned(&machine->code, 1);
    if (operation >= DW_OP_reg0 && operation <= DW_OP_reg31) {
        wanted.register_number = operation - DW_OP_reg0;
    } else if (operation == DW_OP_regx) {
        wanted.register_number = cursor_uleb128(&machine->code);
    } else if (operation == DW_OP_regval_type || operation == DW_OP_GNU_regval_type) {
        wanted.register_number = cursor_uleb128(&machine->code);
        type = read_type(machine);
    } else {
        wanted.register_number = operation - DW_OP_breg0;
        wanted.is_pointee = true;
        require(machine, wanted.register_number < 32 && cursor_sleb128(&machine->code) == 0);
        operation = cursor_unsigned(&machine->code, 1);
        require(machine, operation == DW_OP_deref || operation == DW_OP_deref_size);
        if (operation == DW_OP_deref_size)
            type.size = min_u64(max_u64(cursor_unsigned(&machine->code, 1), 1), WORD_SIZE);
    }
    uint64_t bits = 0;
    require(machine, machine->code.left == 0 && !machine->code.failed && !has_failed(machine) &&
                         value_on_entry(machine->evaluation, wanted, &bits));
    machine->code = rest;
    bits = operand_with(type, bits).bits;
    push(machine, operand_with(wanted.is_pointee ? generic : type, bits));
}

static void jump(struct machine *machine, bool is_taken, int64_t distance)
{
    if (!is_taken || has_failed(machine) || machine->code.failed)
        return;
    uint64_t destination = machine->whole.left - machine->code.left + distance;
    machine->code = machine->whole;
    cursor_take(&machine->code, destination);
}

static bool step_constant(struct machine *machine, unsigned operation)
{
    struct cursor *code = &machine->code;
    struct unit *unit = machine->evaluation->unit;
    switch (operation) {
    case DW_OP_lit0 ... DW_OP_lit31:
        push_number(machine, operation - DW_OP_lit0);
        return true;
    case DW_OP_const1u ... DW_OP_const8s: {
        // Unsigned and signed alternate, in sizes that double.
        size_t size = 1U << (operation - DW_OP_const1u) / 2;
        push_number(machine, operation % 2 ? (uint64_t)cursor_signed(code, size)
                                           : cursor_unsigned(code, size));
        return true;
    }
    case DW_OP_constu:
        push_number(machine, cursor_uleb128(code));
        return true;
    case DW_OP_consts:
        push_number(machine, cursor_sleb128(code));
        return true;
    case DW_OP_addr:
        push_address(machine, cursor_unsigned(code, WORD_SIZE));
        return true;
    case DW_OP_addrx:
    case DW_OP_GNU_addr_index:
        push_address(machine, unit_indexed_address(unit, cursor_uleb128(code)));
        return true;
    case DW_OP_constx:
    case DW_OP_GNU_const_index:
        push_number(machine, unit_indexed_address(unit, cursor_uleb128(code)));
        return true;
    case DW_OP_const_type:
    case DW_OP_GNU_const_type: {
        struct operand type = read_type(machine);
        struct cursor bytes = cursor_part(&machine->code, cursor_unsigned(code, 1));
        push(machine, operand_with(type, cursor_unsigned(&bytes, type.size)));
        require(machine, !bytes.failed);
        return true;
    }
    default:
        return false;
    }
}

static bool step_arithmetic(struct machine *machine, unsigned operation)
{
    struct operand result = generic;
    switch (operation) {
    case DW_OP_abs:
    case DW_OP_neg:
    case DW_OP_not:
        require(machine, operand_unary(operation, pop(machine), &result));
        break;
    case DW_OP_and ... DW_OP_mul:
    case DW_OP_or:
    case DW_OP_plus:
    case DW_OP_shl ... DW_OP_xor:
    case DW_OP_eq ... DW_OP_ne: {
        struct operand right = pop(machine);
        require(machine, operand_binary(operation, pop(machine), right, &result));
        break;
    }
    case DW_OP_plus_uconst:
        result = pop(machine);
        result = operand_with(result, result.bits + cursor_uleb128(&machine->code));
        break;
    case DW_OP_convert:
    case DW_OP_GNU_convert:
        require(machine, operand_convert(pop(machine), read_type(machine), &result));
        break;
    case DW_OP_reinterpret:
    case DW_OP_GNU_reinterpret:
        result = operand_with(read_type(machine), pop(machine).bits);
        break;
    default:
        return false;
    }
    push(machine, result);
    return true;
}

static bool step_control(struct machine *machine, unsigned operation)
{
    switch (operation) {
    case DW_OP_dup:
    case DW_OP_over:
        push(machine, peek(machine, operation == DW_OP_over));
        return true;
    case DW_OP_pick:
        push(machine, peek(machine, cursor_unsigned(&machine->code, 1)));
        return true;
    case DW_OP_drop:
        pop(machine);
        return true;
    case DW_OP_swap:
    case DW_OP_rot: {
        size_t count = operation == DW_OP_swap ? 2 : 3;
        struct operand top = peek(machine, 0);
        peek(machine, count - 1);
        if (!has_failed(machine)) {
            struct operand *lowest = &machine->stack[machine->height - count];
            memmove(lowest + 1, lowest, (count - 1) * sizeof(top));
            *lowest = top;
        }
        return true;
    }
    case DW_OP_skip:
    case DW_OP_bra:
        jump(machine, operation == DW_OP_skip || pop(machine).bits != 0,
             cursor_signed(&machine->code, 2));
        return true;
    case DW_OP_GNU_uninit:
        give_up(machine, PIECE_MISSING);
        return true;
    default:
        return operation == DW_OP_nop;
    }
}

static bool step_program_state(struct machine *machine, unsigned operation)
{
    struct cursor *code = &machine->code;
    const struct evaluation *evaluation = machine->evaluation;
    uint64_t number = 0;
    switch (operation) {
    case DW_OP_breg0 ... DW_OP_breg31:
    case DW_OP_bregx:
        number = operation == DW_OP_bregx ? cursor_uleb128(code) : operation - DW_OP_breg0;
        push_register(machine, number, generic, cursor_sleb128(code));
        return true;
    case DW_OP_regval_type:
    case DW_OP_GNU_regval_type:
        number = cursor_uleb128(code);
        push_register(machine, number, read_type(machine), 0);
        return true;
    case DW_OP_fbreg:
        push_frame_base(machine, cursor_sleb128(code));
        return true;
    case DW_OP_call_frame_cfa:
        require(machine, evaluation->activation->cfa != 0);
        push_number(machine, evaluation->activation->cfa);
        return true;
    case DW_OP_deref:
    case DW_OP_deref_size:
        dereference(machine, operation == DW_OP_deref ? WORD_SIZE : cursor_unsigned(code, 1),
                    generic);
        return true;
    case DW_OP_deref_type:
    case DW_OP_GNU_deref_type:
        number = cursor_unsigned(code, 1);
        dereference(machine, number, read_type(machine));
        return true;
    case DW_OP_form_tls_address:
    case DW_OP_GNU_push_tls_address:
        push_thread_local(machine, pop(machine).bits);
        return true;
    case DW_OP_entry_value:
    case DW_OP_GNU_entry_value:
        push_entry_value(machine);
        return true;
    case DW_OP_GNU_parameter_ref: {
        struct passed_value wanted = {.parameter = {evaluation->unit, cursor_unsigned(code, 4)}};
        require(machine, value_on_entry(evaluation, wanted, &number));
        push_number(machine, number);
        return true;
    }
    default:
        return false;
    }
}

static bool step_conclusion(struct machine *machine, unsigned operation)
{
    struct cursor *code = &machine->code;
    struct unit *unit = machine->evaluation->unit;
    switch (operation) {
    case DW_OP_reg0 ... DW_OP_reg31:
    case DW_OP_regx:
        conclude(machine, PIECE_REGISTER,
                 operation == DW_OP_regx ? cursor_uleb128(code) : operation - DW_OP_reg0);
        return true;
    case DW_OP_stack_value:
        conclude(machine, PIECE_VALUE, peek(machine, 0).bits);
        return true;
    case DW_OP_implicit_value:
        machine->piece.bytes = cursor_part(&machine->code, cursor_uleb128(code));
        conclude(machine, PIECE_BYTES, 0);
        return true;
    case DW_OP_implicit_pointer:
    case DW_OP_GNU_implicit_pointer:
        machine->piece.pointee =
            entry_in_section(unit->section, unit->shares[SECTION_INFO].start +
                                                cursor_unsigned(code, unit->offset_size));
        conclude(machine, PIECE_POINTER, cursor_sleb128(code));
        return true;
    default:
        return false;
    }
}

struct piece machine_run(const struct evaluation *evaluation, struct cursor expression,
                         size_t *position)
{
    struct machine machine = {evaluation, expression, expression,
                              .piece = {PIECE_MEMORY, .is_whole = true}};
    struct piece *piece = &machine.piece;
    cursor_take(&machine.code, *position);
    while (machine.code.left > 0 && piece->is_whole) {
        unsigned operation = cursor_unsigned(&machine.code, 1);
        if (operation == DW_OP_piece || operation == DW_OP_bit_piece) {
            piece->is_whole = false;
            piece->bit_size = cursor_uleb128(&machine.code) * (operation == DW_OP_piece ? 8 : 1);
            piece->bit_offset = operation == DW_OP_piece ? 0 : cursor_uleb128(&machine.code);
            continue;
        }
        // Nothing may follow a conclusion, but Clang has written such things.
        require(&machine, piece->kind == PIECE_MEMORY);
        if (++*evaluation->steps > STEP_LIMIT || evaluation->depth > NESTING_LIMIT ||
            !(step_constant(&machine, operation) || step_program_state(&machine, operation) ||
              step_conclusion(&machine, operation) || step_arithmetic(&machine, operation) ||
              step_control(&machine, operation)))
            machine.code = (struct cursor){.failed = true};
    }
    if (piece->kind == PIECE_MEMORY)
        conclude(&machine, PIECE_MEMORY, peek(&machine, 0).bits);
    *position = expression.left - machine.code.left;
    return machine.code.failed ? (struct piece){PIECE_MISSING, .is_whole = true} : *piece;
}

bool machine_value(const struct evaluation *evaluation, struct cursor expression, uint64_t *out)
{
    struct evaluation inner = *evaluation;
    inner.depth++;
    size_t position = 0;
    struct piece piece = machine_run(&inner, expression, &position);
    *out = piece.number;
    if (piece.kind != PIECE_REGISTER)
        return piece.is_whole && (piece.kind == PIECE_MEMORY || piece.kind == PIECE_VALUE);
    struct cursor bytes = register_bytes(&evaluation->activation->registers, piece.number);
    return piece.is_whole && cursor_copy(&bytes, out, sizeof(*out));
}
