#include "trace/stack_waits.h"

#include "base/address.h"
#include "runtime/libraries.h"
#include "runtime/pending.h"
#include "trace/tracer.h"

struct native_waiting_frame {
    struct waiting_frame base;
    const struct trace_frame *frame;
};

static void read_variables(const struct waiting_frame *frame, struct arena *arena,
                           struct variable_vector *out)
{
    trace_frame_variables(CONTAINER_OF(frame, struct native_waiting_frame, base)->frame, arena,
                          out);
}

bool trace_read_call(struct runtimes *runtimes, const struct trace *trace,
                     const struct trace_frame *frame, struct arena *arena, struct awaited *out)
{
    struct native_waiting_frame waiting = {{frame->function, .variables = read_variables}, frame};
    if (!frame->native || !runtimes_read_call(runtimes, &waiting.base, arena, out))
        return false;
    const struct trace_frame *innermost = frame;
    while (innermost > trace->frames && innermost->link == TRACE_CALLED_BY && innermost[-1].native)
        innermost--;
    struct range stack = {registers_sp(&innermost->native->activation->registers),
                          frame->native->activation->cfa};
    for (const struct library_code *const *code = library_codes; *code; code++)
        if ((*code)->read_stack)
            (*code)->read_stack(runtimes, frame->function, stack, out);
    return true;
}

// The outermost, from the innermost frame up to the user's first; NULL if there is none.
static const struct trace_frame *ruled_frame(struct runtimes *runtimes, const struct trace *trace)
{
    const struct trace_frame *found = NULL;
    for (size_t i = 0; i < trace->frame_count; i++) {
        if (runtimes_knows_call(runtimes, trace->frames[i].function))
            found = &trace->frames[i];
        else if (!trace->frames[i].library && trace->frames[i].function)
            break;
    }
    return found;
}

static struct range stack_in_use(struct tracer *tracer, const struct stackful *stackful)
{
    struct stack_usage usage = {0};
    tracer_stack_usage(tracer, &stackful->coroutine, &usage);
    uint64_t sp = registers_sp(&stackful->registers);
    return (struct range){sp, sp + usage.used};
}

// A fiber's record lies at the top of its stack.
static void name_blocker(struct tracer *tracer, uint64_t record, struct arena *arena,
                         struct wait *wait)
{
    const struct stackful *all;
    size_t count = tracer_stackful(tracer, &all);
    size_t below =
        count_up_to(all, count, sizeof(*all), offsetof(struct stackful, coroutine.address), record);
    if (below == 0 || !range_holds(stack_in_use(tracer, &all[below - 1]), record))
        return;
    wait->blockers = &all[below - 1].coroutine.address;
    wait->blocker_count = 1;
    struct address_text fiber = address_text(*wait->blockers);
    wait->description =
        wait->kind == WAIT_JOIN
            ? arena_format(arena, "the end of fiber %s", fiber.chars)
            : arena_format(arena, "%s, held by fiber %s", wait->description, fiber.chars);
}

bool find_stack_wait(struct frame_finder *finder, const struct coroutine *coroutine, bool describe,
                     struct arena *arena, struct wait *out)
{
    struct tracer *tracer = CONTAINER_OF(finder->walker, struct tracer, walker);
    struct runtimes *runtimes = tracer->context->runtimes;
    const struct stackful *stackful = tracer_find_stackful(tracer, coroutine->address);
    if (!stackful)
        return false;
    struct awaited_set set = {0};
    runtimes_pending_in(runtimes, stack_in_use(tracer, stackful), PENDING_RESUMES, &set);
    if (awaited_set_wait(runtimes, &set, describe ? arena : NULL, out))
        return true;

    // Fibers at one point have the same frames, so one tells whether any is worth unwinding.
    uint64_t point = (uintptr_t)coroutine->point;
    if (map_find(&tracer->pause.unruled_points, point))
        return false;
    const struct trace *trace = trace_coroutine(tracer, coroutine);
    const struct trace_frame *frame = ruled_frame(runtimes, trace);
    struct awaited awaited;
    if (!frame || !trace_read_call(runtimes, trace, frame, arena, &awaited)) {
        map_add(&tracer->pause.unruled_points, point);
        return false;
    }
    *out = awaited_wait(runtimes, &awaited, describe ? arena : NULL);
    if (describe && awaited.blocker_record)
        name_blocker(tracer, awaited.blocker_record, arena, out);
    return true;
}
