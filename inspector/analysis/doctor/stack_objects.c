#include "analysis/doctor/stack_objects.h"

#include "code/host.h"

enum {
    LONGEST_FUNCTION = 64 * KIB
};

struct reading {
    bool has_frame_pointer;
    bool exposes_stack_pointer, exposes_frame_pointer;
};

static void read_instruction(struct reading *reading, const struct instruction *instruction)
{
    if (operand_is_register(&instruction->target, architecture.sp))
        return;
    bool from_stack_pointer = instruction->uses & register_bit(architecture.sp);
    if (from_stack_pointer && operand_is_register(&instruction->target, architecture.frame_pointer))
        reading->has_frame_pointer = true;
    else
        reading->exposes_stack_pointer |= from_stack_pointer;
    // Before the frame pointer is set, a store only saves the caller's.
    bool stores = instruction->operation == OP_PUSH || instruction->writes_memory;
    if (!stores || reading->has_frame_pointer)
        reading->exposes_frame_pointer |=
            (instruction->uses & register_bit(architecture.frame_pointer)) != 0;
}

static bool read_range(const struct code_host *code, struct range range, struct reading *reading)
{
    struct instruction parts[PART_LIMIT];
    if (range.end - range.start > LONGEST_FUNCTION)
        return false;
    for (uint64_t at = range.start; at < range.end; at += parts[0].length) {
        size_t count = code_parts_at(code, at, parts);
        if (count == 0)
            return false;
        for (size_t i = 0; i < count; i++)
            read_instruction(reading, &parts[i]);
    }
    return true;
}

bool may_expose_stack(struct inspection *inspection, uint64_t pc)
{
    // A symbol would not tell of the function's cold part.
    const struct scope *function = debuginfo_function_at(inspection->debuginfo, pc);
    if (!function)
        return true;
    struct reading reading = {0};
    for (size_t i = 0; i < function->range_count; i++)
        if (!read_range(debuginfo_code(inspection->debuginfo), function->ranges[i], &reading))
            return true;
    return reading.exposes_stack_pointer ||
           (reading.has_frame_pointer && reading.exposes_frame_pointer);
}
