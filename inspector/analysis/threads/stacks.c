#include "analysis/threads/stacks.h"

#include "base/map.h"

enum {
    THREAD_RECORD_WORDS = 256, // of glibc's struct pthread: enough to hold its stack's bounds
    THREAD_RECORD_ALIGNMENT = 64,
    THREAD_RECORD_REACH = 8 * KIB, // it lies within this of the end of its stack
    THREAD_SELF_OFFSET = 16,
};

bool is_in_runtime(struct inspection *inspection, const struct trace_frame *frame)
{
    const struct module *module =
        frame->native ? target_module_at(inspection->target, frame->native->activation->pc) : NULL;
    return module && module != inspection->target->program && module_is_runtime(module);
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

bool is_thread_record(struct target *target, uint64_t address)
{
    uint64_t first, self;
    return address != 0 && target_read_word(target, address, &first) && first == address &&
           target_read_word(target, address + THREAD_SELF_OFFSET, &self) && self == address;
}

// The start of the stack that a thread's record lies at the top of, or 0. The record gives its
// start and size side by side, at an offset that varies with the release.
static uint64_t recorded_stack_start(struct target *target, uint64_t record)
{
    uint64_t words[THREAD_RECORD_WORDS];
    if (!is_thread_record(target, record) || !target_read(target, record, words, sizeof(words)))
        return 0;
    for (size_t i = 0; i + 1 < THREAD_RECORD_WORDS; i++)
        if (words[i + 1] < words[i] && words[i] < record && words[i + 1] > record - words[i] &&
            words[i] + words[i + 1] - record <= THREAD_RECORD_REACH)
            return words[i];
    return 0;
}

// Below a fiber's or a signal handler's stack there may be anything, even on a thread's stack.
static bool is_one_whole_stack(const struct trace *trace, const struct region *region)
{
    if (trace->host || trace->end_reason)
        return false;
    uint64_t inner = 0;
    for (size_t i = 0; i < trace->frame_count; i++) {
        const struct native_frame *native = trace->frames[i].native;
        uint64_t sp = native ? registers_sp(&native->activation->registers) : inner;
        if (trace->frames[i].link == TRACE_SWITCHED_BY || sp < inner || sp >= region->end)
            return false;
        inner = sp;
    }
    return true;
}

// The first thread has no record on its stack, but there the unwinding ends in the C runtime.
static bool reaches_program_start(const struct trace *trace, struct inspection *inspection)
{
    for (size_t i = trace->frame_count; i-- > 0;) {
        const struct trace_frame *frame = &trace->frames[i];
        if (same_string(frame->function, "main") || same_string(frame->function, "_start"))
            return true;
        if (!is_in_runtime(inspection, frame))
            break;
    }
    return false;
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
    struct target *target = inspection->target;
    const struct trace *trace = trace_thread(inspection->tracer, thread);
    const struct activation *caller = waiting_caller(inspection, trace);
    uint64_t sp = registers_sp(&thread->registers);
    uint64_t live_from = caller ? registers_sp(&caller->registers) : sp - architecture.red_zone;
    if (caller)
        add_registers(stacks, &caller->registers, architecture.callee_saved);
    else
        add_registers(stacks, &thread->registers, UINT64_MAX);

    const struct region *region = target_region_at(target, sp);
    if (!region || !is_one_whole_stack(trace, region))
        return;
    uint64_t start = recorded_stack_start(target, thread->thread_pointer);
    if (start ? sp < start || sp > thread->thread_pointer
              : !reaches_program_start(trace, inspection))
        return;
    start = max_u64(start, region->start);
    if (start < live_from)
        vector_push(&stacks->dead, (struct dead_stack){{start, live_from}, thread->id});
    add_frames(stacks, inspection, trace, live_from);
}

// glibc keeps the stacks of ended threads, each with its guard page, for the next ones.
static void add_ended_threads(struct stacks *stacks, struct target *target)
{
    SCOPED(map_deinit) struct map in_use = {0};
    uint64_t offset_in_page = 0; // all of a process's records share it
    vector_each (thread, &target->threads) {
        if (!thread->thread_pointer)
            return;
        map_add(&in_use, thread->thread_pointer);
    }
    vector_each (region, &target->regions) {
        if (region->path || !region->writable || region->end - region->start < THREAD_RECORD_REACH)
            continue;
        uint64_t page = region->end - PAGE_BYTES, record = page + offset_in_page;
        uint64_t step = offset_in_page ? PAGE_BYTES : THREAD_RECORD_ALIGNMENT;
        while (record < region->end && !is_thread_record(target, record))
            record += step;
        uint64_t start = record < region->end ? recorded_stack_start(target, record) : 0;
        if (!start || start >= region->start)
            continue;
        offset_in_page = record - page;
        if (!map_find(&in_use, record))
            vector_push(&stacks->dead, (struct dead_stack){{region->start, record}, 0});
    }
}

void stacks_init(struct stacks *stacks, struct inspection *inspection)
{
    *stacks = (struct stacks){0};
    vector_each (thread, &inspection->target->threads)
        add_thread(stacks, inspection, thread);
    add_ended_threads(stacks, inspection->target);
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
