#include "debuginfo/line_program.h"

#include <dwarf.h>

bool line_encoding_read(struct cursor *header, unsigned version, struct line_encoding *out)
{
    out->instruction_size = cursor_unsigned(header, 1);
    cursor_take(header, version >= 4); // operations in an instruction, for VLIW
    out->starts_as_statement = cursor_unsigned(header, 1);
    out->line_base = cursor_signed(header, 1);
    out->line_range = cursor_unsigned(header, 1);
    out->opcode_base = cursor_unsigned(header, 1);
    out->operand_counts = cursor_take(header, (uint64_t)out->opcode_base - 1);
    return !header->failed && out->line_range > 0;
}

struct line_program line_program_start(const struct line_encoding *encoding, struct cursor code)
{
    return (struct line_program){*encoding, code, {.ends_sequence = true}};
}

static void step_extended(struct line_program *program)
{
    uint64_t size = cursor_uleb128(&program->code);
    const uint8_t *bytes = cursor_take(&program->code, size);
    struct cursor operands = cursor_over(bytes, bytes ? size : 0);
    unsigned opcode = cursor_unsigned(&operands, 1);
    if (opcode == DW_LNE_set_address)
        program->row.address = cursor_unsigned(&operands, sizeof(uint64_t));
    program->row.ends_sequence = opcode == DW_LNE_end_sequence;
}

// Returns whether it makes a row.
static inline bool step_standard(struct line_program *program, unsigned opcode)
{
    const struct line_encoding *encoding = &program->encoding;
    struct cursor *code = &program->code;
    struct line_state *row = &program->row;
    switch (opcode) {
    case 0:
        step_extended(program);
        return row->ends_sequence;
    case DW_LNS_copy:
        return true;
    case DW_LNS_advance_pc:
        row->address += cursor_short_uleb128(code) * encoding->instruction_size;
        return false;
    case DW_LNS_advance_line:
        row->line += cursor_sleb128(code);
        return false;
    case DW_LNS_set_file:
        row->file = cursor_short_uleb128(code);
        return false;
    case DW_LNS_set_column:
        row->column = cursor_short_uleb128(code);
        return false;
    case DW_LNS_negate_stmt:
        row->is_statement = !row->is_statement;
        return false;
    case DW_LNS_const_add_pc:
        row->address +=
            (UINT8_MAX - encoding->opcode_base) / encoding->line_range * encoding->instruction_size;
        return false;
    case DW_LNS_fixed_advance_pc:
        row->address += cursor_unsigned(code, 2);
        return false;
    default:
        for (unsigned i = 0; i < encoding->operand_counts[opcode - 1]; i++)
            cursor_uleb128(code);
        return false;
    }
}

bool line_program_step(struct line_program *program)
{
    const struct line_encoding *encoding = &program->encoding;
    struct line_state *row = &program->row;
    if (row->ends_sequence)
        *row = (struct line_state){
            .file = 1, .line = 1, .is_statement = encoding->starts_as_statement};
    while (program->code.left > 0) {
        unsigned opcode = cursor_unsigned(&program->code, 1);
        if (opcode >= encoding->opcode_base) {
            opcode -= encoding->opcode_base;
            row->address += opcode / encoding->line_range * encoding->instruction_size;
            row->line += encoding->line_base + (int)(opcode % encoding->line_range);
            return true;
        }
        if (step_standard(program, opcode))
            return true;
    }
    return false;
}
