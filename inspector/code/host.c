#include "code/host.h"

struct range code_function_at(const struct code_host *code, uint64_t address)
{
    const struct symbol *symbol = code->symbol_at(code->context, address);
    if (!symbol || !symbol->is_function)
        return (struct range){0};
    return (struct range){symbol->address, symbol->address + symbol->size};
}

size_t code_parts_at(const struct code_host *code, uint64_t address,
                     struct instruction parts[PART_LIMIT])
{
    uint8_t bytes[LONGEST_INSTRUCTION];
    size_t size = architecture.longest_instruction;
    if (!code_read(code, address, bytes, size)) {
        // It may be the last of its mapping.
        size = min_u64(size, PAGE_BYTES - address % PAGE_BYTES);
        if (!code_read(code, address, bytes, size))
            return 0;
    }
    return architecture.decode(bytes, size, address, parts);
}

bool code_instruction_at(const struct code_host *code, uint64_t address, struct instruction *out)
{
    struct instruction parts[PART_LIMIT];
    size_t count = code_parts_at(code, address, parts);
    if (count > 0)
        *out = parts[0];
    for (size_t i = 1; i < count; i++) {
        out->operation = OP_OTHER;
        out->clobbers |= parts[i].clobbers;
        out->uses |= parts[i].uses;
        out->sets_flags |= parts[i].sets_flags;
    }
    return count > 0;
}

bool instruction_loads_stack_pointer(const struct instruction *instruction)
{
    uint32_t own = register_bit(architecture.sp) | register_bit(architecture.frame_pointer);
    bool only_moves_it = instruction->operation >= OP_ADD && instruction->operation <= OP_AND &&
                         operand_is_register(&instruction->left, architecture.sp);
    bool is_named = operand_is_register(&instruction->target, architecture.sp) ||
                    operand_is_register(&instruction->source, architecture.sp);
    return is_named && instruction->clobbers & register_bit(architecture.sp) && !only_moves_it &&
           instruction->operation != OP_PUSH &&
           (instruction->operation == OP_POP || instruction->reads_memory ||
            instruction->uses & ~own);
}
