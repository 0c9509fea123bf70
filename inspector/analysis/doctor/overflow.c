// Fibers that have run past the end of their stack.
#include <inttypes.h>

#include "analysis/doctor/checks.h"

void check_overflow(struct examination *examination)
{
    const struct snapshot *snapshot = examination->snapshot;
    for (uint32_t i = 0; i < snapshot->count; i++) {
        const struct coroutine *fiber = &snapshot->coroutines[i];
        struct stack_usage usage;
        if (!coroutine_is_stackful(fiber) ||
            !tracer_stack_usage(examination->inspection->tracer, fiber, &usage) ||
            !usage.overflowed)
            continue;
        struct finding *finding =
            count_case(examination, FINDING_OVERFLOW, (uintptr_t)fiber->point);
        vector_push(&finding->coroutines, fiber->address);
        if (finding->count > 1)
            continue;
        const char *name = name_and_place(examination, fiber);
        finding->message =
            usage.reserved
                ? arena_format(examination->arena,
                               "the fiber %s overflowed its stack of %" PRIu64 " bytes", name,
                               usage.reserved)
                : arena_format(examination->arena, "the fiber %s overflowed its stack", name);
        cite_coroutine(examination, finding, fiber,
                       arena_format(examination->arena,
                                    "uses %" PRIu64 " bytes; `coro bt 0x%" PRIx64
                                    "` shows for what",
                                    usage.used, fiber->address));
    }
}
