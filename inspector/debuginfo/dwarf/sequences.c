#include "debuginfo/dwarf/sequences.h"

#include <dwarf.h>

static int compare_sequences(const void *left, const void *right)
{
    const struct sequence *a = left, *b = right;
    return compare_u64(a->start, b->start)
               ?: compare_u64((uintptr_t)a->program.next, (uintptr_t)b->program.next);
}

// Steps over one sequence, and returns its start.
static uint64_t skip_sequence(struct cursor *program, struct cursor operand_counts)
{
    uint64_t start = 0;
    for (bool has_start = false; program->left > 0;) {
        uint8_t opcode = *cursor_take(program, 1);
        if (opcode == 0) {
            struct cursor extended = cursor_part(program, cursor_uleb128(program));
            opcode = cursor_unsigned(&extended, 1);
            if (opcode == DW_LNE_end_sequence)
                break;
            if (opcode == DW_LNE_set_address && !has_start)
                start = cursor_unsigned(&extended, extended.left);
            has_start |= opcode == DW_LNE_set_address;
        } else if (opcode > operand_counts.left) {
            continue;
        } else if (opcode == DW_LNS_fixed_advance_pc) {
            cursor_take(program, sizeof(uint16_t));
        } else {
            for (unsigned i = 0; i < operand_counts.next[opcode - 1]; i++)
                cursor_uleb128(program);
        }
    }
    return start;
}

void sequences_cut(struct cursor program, struct cursor operand_counts, struct sequence_vector *out)
{
    while (program.left > 0) {
        struct sequence sequence = {.program = program};
        sequence.start = skip_sequence(&program, operand_counts);
        sequence.program.left -= program.left;
        vector_push(out, sequence);
    }
    vector_sort(out, compare_sequences);
}
