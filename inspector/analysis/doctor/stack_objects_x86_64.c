#include "analysis/doctor/stack_objects.h"
#include "unwind/instruction.h"

enum {
    LONGEST_FUNCTION = 64 * KIB
};

struct reading {
    struct unwind_host host;
    bool has_frame_pointer;
    bool exposes_stack_pointer, exposes_frame_pointer;
};

static bool read_code(void *target, uint64_t address, void *out, size_t size)
{
    return target_read(target, address, out, size);
}

static bool names_register(const ZydisDecodedOperand *operand, ZydisRegister name)
{
    return operand->type == ZYDIS_OPERAND_TYPE_REGISTER && operand->reg.value == name;
}

// Whether the register's value, and not only memory around it, flows into the result.
static bool copies(const struct instruction *instruction, ZydisRegister name)
{
    for (size_t i = 0; i < instruction->code.operand_count_visible; i++) {
        const ZydisDecodedOperand *operand = &instruction->operands[i];
        if (names_register(operand, name) && operand->actions & ZYDIS_OPERAND_ACTION_MASK_READ)
            return true;
        if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY &&
            operand->mem.type == ZYDIS_MEMOP_TYPE_AGEN &&
            (operand->mem.base == name || operand->mem.index == name))
            return true;
    }
    return false;
}

static void read_instruction(struct reading *reading, const struct instruction *instruction)
{
    const ZydisDecodedOperand *first = &instruction->operands[0];
    bool is_push = instruction_is(instruction, ZYDIS_MNEMONIC_PUSH);
    if (!is_push && names_register(first, ZYDIS_REGISTER_RSP))
        return;
    bool from_stack_pointer = copies(instruction, ZYDIS_REGISTER_RSP);
    if (from_stack_pointer && names_register(first, ZYDIS_REGISTER_RBP))
        reading->has_frame_pointer = true;
    else
        reading->exposes_stack_pointer |= from_stack_pointer;
    // Before the frame pointer is set, a push only saves the caller's.
    if (!is_push || reading->has_frame_pointer)
        reading->exposes_frame_pointer |= copies(instruction, ZYDIS_REGISTER_RBP);
}

static bool read_range(struct reading *reading, struct range range)
{
    struct instruction next;
    if (range.end - range.start > LONGEST_FUNCTION)
        return false;
    for (uint64_t at = range.start; at < range.end; at += next.code.length) {
        if (!instruction_at(&reading->host, at, &next))
            return false;
        read_instruction(reading, &next);
    }
    return true;
}

bool may_expose_stack(struct inspection *inspection, uint64_t pc)
{
    // A symbol would not tell of the function's cold part.
    const struct scope *function = debuginfo_function_at(inspection->debuginfo, pc);
    if (!function)
        return true;
    struct reading reading = {.host = {.context = inspection->target, .read = read_code}};
    for (size_t i = 0; i < function->range_count; i++)
        if (!read_range(&reading, function->ranges[i]))
            return true;
    return reading.exposes_stack_pointer ||
           (reading.has_frame_pointer && reading.exposes_frame_pointer);
}
