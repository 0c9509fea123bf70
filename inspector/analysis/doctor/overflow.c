// Has a thread or a fiber run past the end of its stack, and what filled it?
#include <inttypes.h>

#include "analysis/doctor/crash.h"

enum {
    // A function that is too large for what is left may first touch memory this far past the end.
    LARGEST_FRAME = 1 * MIB,
    SHORTEST_OVERFLOW = 8 * KIB, // no thread has less stack than this
    NAMED_STEP_LIMIT = 6,
    CITED_STEP_LIMIT = 16,
};

static uint64_t sp_of(const struct trace_frame *frame)
{
    return registers_sp(&frame->native->activation->registers);
}

// The bytes in use, if the thread faulted just below the stack that its callers are on; else 0.
static uint64_t overflowed_size(struct examination *examination, const struct crash *crash)
{
    struct target *target = examination->inspection->target;
    uint64_t sp = sp_of(crash->frame), top = sp;
    for (const struct trace_frame *frame = crash->frame; frame < crash->end; frame++) {
        if (frame->link == TRACE_SWITCHED_BY)
            break;
        if (frame->native)
            top = max_u64(top, sp_of(frame));
    }
    const struct region *stack = target_region_at(target, top);
    if (!crash->is_fault || !stack || !stack->writable || top - sp < SHORTEST_OVERFLOW)
        return 0;
    uint64_t touched = crash->touched;
    return touched < stack->start && stack->start - touched <= LARGEST_FRAME &&
                   touched + architecture.red_zone + PAGE_BYTES >= sp
               ? top - sp
               : 0;
}

struct cycle {
    const struct trace_frame *first; // the innermost
    size_t length;
    uint64_t rounds;
};

// The repeats that stand for the most frames, be they shown or left over from transfers.
static struct cycle longest_cycle(const struct crash *crash)
{
    const struct trace *trace = crash->trace;
    struct cycle cycle = {trace->leftovers, trace->leftover_period};
    uint64_t most = cycle.length ? trace->leftover_count : 0;
    cycle.rounds = cycle.length ? most / cycle.length : 0;
    for (const struct trace_frame *frame = crash->frame; frame < crash->end; frame++) {
        if (frame->repeats <= most || frame->period == 0 ||
            frame->period > (uint64_t)(frame - trace->frames) + 1)
            continue;
        most = frame->repeats;
        cycle = (struct cycle){frame + 1 - frame->period, frame->period, most / frame->period};
    }
    return cycle;
}

static bool is_step(const struct trace_frame *frame)
{
    return frame->native && (frame->coroutine || !frame->library);
}

// "worker -> Guard::~Guard -> Mutex::unlock -> worker", from a coroutine if there is one.
static void describe_cycle(struct examination *examination, struct finding *finding,
                           struct cycle cycle, bool is_leftover, struct text *out)
{
    size_t start = cycle.length - 1, steps = 0;
    bool resumes = is_leftover;
    for (size_t i = 0; i < cycle.length; i++)
        if (cycle.first[i].coroutine && cycle.first[i].native) {
            start = i;
            resumes = true;
        }
    text_format(out, ": %s about %" PRIu64 " times, as ",
                resumes ? "coroutines resumed each other by calls" : "it recursed", cycle.rounds);
    for (size_t i = 0; i < cycle.length; i++) {
        const struct trace_frame *frame = &cycle.first[(start + cycle.length - i) % cycle.length];
        if (i > 0 && !is_step(frame))
            continue;
        if (++steps <= NAMED_STEP_LIMIT)
            text_format(out, "%s -> ", short_name(examination, frame->function));
        if (steps <= CITED_STEP_LIMIT)
            cite_frame(finding, frame->coroutine ? NULL : frame->native->thread, frame,
                       frame->coroutine || is_leftover
                           ? "is still on the stack when the next is resumed"
                           : "is in the cycle");
        if (frame->coroutine && frame->coroutine->address)
            vector_push(&finding->coroutines, frame->coroutine->address);
    }
    text_format(out, "%s%s", steps > NAMED_STEP_LIMIT ? "... -> " : "",
                short_name(examination, cycle.first[start].function));
    if (resumes)
        add_remark(finding, is_leftover
                                ? "each transfer was compiled as a call and not as a jump, as GCC "
                                  "does without -O2 or -foptimize-sibling-calls"
                                : "queue the next coroutine, or return its handle from "
                                  "await_suspend, in place of resuming it directly");
}

bool check_thread_overflow(struct examination *examination, const struct crash *crash)
{
    uint64_t size = crash->trace->host ? 0 : overflowed_size(examination, crash);
    if (size == 0)
        return false;
    const struct thread *thread = crash->trace->thread;
    struct finding *finding = count_case(examination, FINDING_OVERFLOW, (uint64_t)thread->id);
    SCOPED(text_deinit) struct text message = {0};
    text_format(&message, "stack overflow in thread %d, after %" PRIu64 " KiB", thread->id,
                size / KIB);
    struct cycle cycle = longest_cycle(crash);
    if (cycle.length > 0)
        describe_cycle(examination, finding, cycle, cycle.first == crash->trace->leftovers,
                       &message);
    else
        cite_frame(finding, thread, users_frame_from(crash->trace, crash->frame),
                   "is where the stack ran out");
    finding->message = arena_string(examination->arena, message.chars);
    return true;
}

void check_fiber_overflow(struct examination *examination)
{
    const struct snapshot *snapshot = examination->snapshot;
    const struct stackful *fibers;
    if (tracer_stackful(examination->inspection->tracer, &fibers) == 0)
        return;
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
