#include "analysis/threads/stacks.h"

bool is_in_runtime(struct inspection *inspection, const struct trace_frame *frame)
{
    const struct module *module =
        frame->native ? target_module_at(inspection->target, frame->native->activation->pc) : NULL;
    if (module && module == inspection->target->program)
        return module == libc_module(inspection->libc) && same_string(frame->library, "libc");
    return module_is_runtime(module);
}

static bool plays(struct inspection *inspection, const struct trace_frame *frame,
                  enum rule_kind part)
{
    return runtimes_code_is(&inspection->runtimes, part,
                            (struct code_name){frame->function, frame->place.file});
}

bool is_scheduler_frame(struct inspection *inspection, const struct trace_frame *frame)
{
    return plays(inspection, frame, RULE_SCHEDULER);
}

static bool is_standard_frame(const struct trace_frame *frame)
{
    return same_string(frame->library, "std") || same_string(frame->library, "libc");
}

// For the frames that share one native frame, since all but the last are inlined.
static bool are_schedulers(struct inspection *inspection, const struct trace_frame *frame,
                           const struct trace_frame *end)
{
    for (; frame < end && frame->native && !frame->coroutine; frame++) {
        bool is_scheduler = is_scheduler_frame(inspection, frame);
        if (!frame->native->source->is_inlined)
            return is_scheduler;
        if (!is_scheduler && !is_standard_frame(frame))
            break;
    }
    return false;
}

const struct trace_frame *innermost_own_frame(struct inspection *inspection,
                                              const struct trace *trace)
{
    for (size_t i = 0; i < trace->frame_count; i++) {
        const struct trace_frame *frame = &trace->frames[i];
        if (frame->coroutine || (!is_in_runtime(inspection, frame) && !is_standard_frame(frame)))
            return frame;
    }
    return NULL;
}

// Such a frame holds nothing of the program's, but its unused slots hold what earlier calls left.
static bool only_waits(struct inspection *inspection, const struct trace_frame *frame)
{
    return frame->native && !frame->coroutine && frame->link == TRACE_CALLED_BY &&
           (is_in_runtime(inspection, frame) || plays(inspection, frame, RULE_WRAPPER));
}

// For a thread in a system call: the program's frame that made it, if its registers are known.
static const struct activation *waiting_caller(struct inspection *inspection,
                                               const struct trace *trace)
{
    size_t index = 0;
    while (index < trace->frame_count && only_waits(inspection, &trace->frames[index]))
        index++;
    if (trace->thread->syscall < 0 || index == 0 || index == trace->frame_count)
        return NULL;
    const struct trace_frame *frame = &trace->frames[index];
    if (!frame->native || frame->link != TRACE_CALLED_BY || is_in_runtime(inspection, frame))
        return NULL;
    const struct activation *caller = frame->native->activation;
    bool is_known =
        (caller->registers.known & architecture.callee_saved) == architecture.callee_saved;
    return is_known && caller != trace->frames[0].native->activation ? caller : NULL;
}

static void add_registers(struct stacks *stacks, const struct registers *registers, uint64_t wanted)
{
    uint64_t value;
    for (unsigned number = 0; number < architecture.register_count; number++)
        if (wanted >> number & 1 && registers_get(registers, number, &value))
            vector_push(&stacks->register_values, value);
    for (size_t i = 0; registers->vectors && i < architecture.vector_count; i++) {
        for (size_t offset = 0; offset < VECTOR_REGISTER_SIZE; offset += WORD_SIZE) {
            memcpy(&value, registers->vectors[i] + offset, sizeof(value));
            vector_push(&stacks->register_values, value);
        }
    }
}

// Below a fiber's or a signal handler's stack there may be anything, even on a thread's stack.
static bool is_one_whole_stack(const struct trace *trace, struct range stack)
{
    if (trace->host || trace->end_reason)
        return false;
    uint64_t inner = 0;
    for (size_t i = 0; i < trace->frame_count; i++) {
        const struct native_frame *native = trace->frames[i].native;
        uint64_t sp = native ? registers_sp(&native->activation->registers) : inner;
        if (trace->frames[i].link == TRACE_SWITCHED_BY || sp < inner || sp >= stack.end)
            return false;
        inner = sp;
    }
    return true;
}

static void add_frames(struct stacks *stacks, struct inspection *inspection,
                       const struct trace *trace, uint64_t live_from)
{
    const struct activation *inner = NULL;
    uint64_t callee_pc = 0;
    for (size_t i = 0; i < trace->frame_count; i++) {
        const struct trace_frame *frame = &trace->frames[i];
        const struct activation *activation = frame->native ? frame->native->activation : NULL;
        if (!activation || (inner && activation->cfa == inner->cfa))
            continue;
        struct range range = {registers_sp(&activation->registers), activation->cfa};
        // The callee may be a frame that the trace leaves out. Signal frames are the runtime's.
        bool has_callee = !inner || inner->cfa == range.start;
        bool is_own = !is_in_runtime(inspection, frame);
        if (is_own && has_callee && range.start >= live_from && range.start < range.end)
            vector_push(&stacks->frames,
                        (struct live_frame){
                            range, activation->pc, callee_pc,
                            are_schedulers(inspection, frame, trace->frames + trace->frame_count)});
        callee_pc = is_own && range.start >= live_from ? activation->pc : 0;
        inner = activation;
    }
}

static void add_thread(struct stacks *stacks, struct inspection *inspection,
                       const struct thread *thread)
{
    const struct trace *trace = trace_thread(inspection->tracer, thread);
    const struct activation *caller = waiting_caller(inspection, trace);
    uint64_t sp = registers_sp(&thread->registers);
    uint64_t live_from = caller ? registers_sp(&caller->registers) : sp - architecture.red_zone;
    if (caller)
        add_registers(stacks, &caller->registers, architecture.callee_saved);
    else
        add_registers(stacks, &thread->registers, UINT64_MAX);

    struct range stack = libc_thread_stack(inspection->libc, thread);
    if (!range_holds(stack, sp) || !is_one_whole_stack(trace, stack))
        return;
    if (stack.start < live_from)
        vector_push(&stacks->dead, (struct dead_stack){{stack.start, live_from}, thread->id});
    add_frames(stacks, inspection, trace, live_from);
}

void stacks_init(struct stacks *stacks, struct inspection *inspection)
{
    *stacks = (struct stacks){0};
    vector_each (thread, &inspection->target->threads)
        add_thread(stacks, inspection, thread);
    vector_each (stack, libc_ended_stacks(inspection->libc))
        vector_push(&stacks->dead, (struct dead_stack){*stack, 0});
    vector_sort(&stacks->dead, compare_leading_u64);
    vector_sort(&stacks->frames, compare_leading_u64);
}

void stacks_deinit(struct stacks *stacks)
{
    vector_deinit(&stacks->dead);
    vector_deinit(&stacks->frames);
    vector_deinit(&stacks->register_values);
}

const struct dead_stack *stacks_dead_at(const struct stacks *stacks, uint64_t address)
{
    const struct dead_stack *dead = vector_floor(&stacks->dead, range.start, address);
    return dead && address < dead->range.end ? dead : NULL;
}

const struct live_frame *stacks_frame_at(const struct stacks *stacks, uint64_t address)
{
    const struct live_frame *frame = vector_floor(&stacks->frames, range.start, address);
    return frame && address < frame->range.end ? frame : NULL;
}
