// Is a frame in use by code that has no right to it any more? Once a coroutine has begun to
// suspend, another thread may resume it and even destroy it, so the first may soundly be in its
// function, or in await_suspend, as long as it does not touch the frame again. The machine code
// tells.
#include <inttypes.h>

#include "analysis/doctor/crash.h"

enum {
    // For a backtrace, a thread is unwound only if the frame's address is in its registers or this
    // near the top of its stack.
    QUICK_LOOK = 1 * KIB,
    QUICK_THREAD_LIMIT = 64,
};

struct runner {
    const struct trace *trace;
    const struct trace_frame *frame;
};

static bool has_faulted_in(struct examination *examination, struct runner runner)
{
    struct crash crash;
    if (!find_crash(examination, runner.trace->thread, &crash) || !crash.is_fault ||
        crash.frame > runner.frame)
        return false;
    for (const struct trace_frame *frame = crash.frame; frame < runner.frame; frame++)
        if (frame->coroutine)
            return false;
    return true;
}

static bool is_suspending(struct examination *examination, struct runner runner)
{
    for (const struct trace_frame *frame = runner.frame;
         frame-- > runner.trace->frames && !frame->coroutine;)
        if (models_duty(&examination->inspection->models, frame->native, NULL) == DUTY_SUSPENDS)
            return true;
    return false;
}

// Whether the function cannot return without another look at the frame.
static bool needs_frame(struct examination *examination, const struct activation *activation,
                        struct range frame)
{
    struct dry_answer answer =
        forecast_continuing(&examination->forecaster, activation, NULL, &(struct forecast){frame});
    return !answer.avoids && !answer.is_cut;
}

static bool is_at_work(struct examination *examination, struct runner runner)
{
    const struct trace_frame *frame = runner.frame;
    uint64_t start = coroutine_start(frame->coroutine);
    if (has_faulted_in(examination, runner))
        return true;
    return !is_suspending(examination, runner) &&
           models_duty(&examination->inspection->models, frame->native, frame->coroutine) !=
               DUTY_CREATES &&
           needs_frame(examination, frame->native->activation,
                       (struct range){start, start + frame->coroutine->point->type->size});
}

static void check_pair(struct examination *examination, struct runner a, struct runner b)
{
    const struct coroutine *coroutine = a.frame->coroutine;
    if (a.trace == b.trace || coroutine->point->type != b.frame->coroutine->point->type ||
        !is_at_work(examination, a) || !is_at_work(examination, b))
        return;
    struct finding *finding = count_case(examination, FINDING_RACE, coroutine->address);
    if (finding->count == 1) {
        finding->message = arena_format(
            examination->arena, "%s %s runs on two threads at once, %d and %d",
            short_name(examination, a.frame->function), address_text(coroutine->address).chars,
            a.trace->thread->id, b.trace->thread->id);
        vector_push(&finding->coroutines, coroutine->address);
        cite_frame(finding, a.trace->thread, a.frame, "runs it");
    }
    finding->count = 1;
    bool destroys = models_duty(&examination->inspection->models, b.frame->native,
                                b.frame->coroutine) == DUTY_DESTROYS;
    cite_frame(finding, b.trace->thread, b.frame,
               destroys ? "destroys it meanwhile"
                        : "runs it too: it was resumed twice, or before it had suspended");
}

// `runners` has the first that was seen to run each frame.
static void check_running_frames(struct examination *examination, const struct trace *trace,
                                 struct map *runners)
{
    for (const struct trace_frame *frame = trace->frames;
         frame < trace->frames + trace->frame_count; frame++) {
        if (!frame->coroutine || !frame->native || !frame->coroutine->address ||
            frame->link == TRACE_AWAITED_BY)
            continue;
        struct runner runner = {trace, frame};
        struct map_entry *entry = map_insert(runners, frame->coroutine->address);
        if (entry->pointer)
            check_pair(examination, *(struct runner *)entry->pointer, runner);
        else
            entry->pointer = arena_copy(examination->arena, &runner, 1, sizeof(runner));
    }
}

static void add_kept_registers(const struct activation *activation, struct address_vector *out)
{
    uint64_t word;
    for (unsigned i = 0; activation && i < architecture.general_count; i++)
        if (architecture.callee_saved >> i & 1 && registers_get(&activation->registers, i, &word))
            vector_push(out, word);
}

// Of several types that fit, keeps those that have a member of the awaiter's class at its place.
static void narrow_by_awaiter(struct examination *examination, const struct trace_frame *frame,
                              uint64_t awaiter, struct remains *remains)
{
    const struct scope *scope = frame->native->source->scope;
    const struct type *class = scope ? scope_function_info(scope_function(scope))->owner : NULL;
    struct remains narrowed = {remains->address, .is_certain = true};
    for (size_t i = 0;
         class && remains->type_count > 1 && i < min_u64(remains->type_count, REMAINS_TYPE_LIMIT);
         i++) {
        struct coroutine_layout layout =
            coroutine_type_layout(remains->types[i], examination->arena);
        bool fits = false;
        for (const struct layout_member *member = layout.members;
             member < layout.members + layout.member_count; member++)
            fits |= member->type && member->offset == awaiter - remains->address &&
                    same_string(type_unalias(member->type)->name, class->name);
        if (fits)
            narrowed.types[narrowed.type_count++] = remains->types[i];
    }
    if (narrowed.type_count > 0)
        *remains = narrowed;
}

// A pool keeps the memory of a frame that has ended. So does GCC 15, until the call that created
// the frame returns.
static bool holds_ended_frame(struct inspection *inspection, struct heap_block block)
{
    struct coroutine live;
    struct remains remains;
    return block.status == HEAP_ALLOCATED &&
           !inspection_coroutine_at(inspection, block.start, &live) &&
           models_remains(&inspection->models, block.start, &remains) && remains.is_certain &&
           remains.types[0]->size <= block.size &&
           block.size <= remains.types[0]->size + block.slack;
}

// The destroyed frame that one of the pointers leads into. Only an argument is trusted to lead to
// one whose type is not known.
static bool find_destroyed(struct examination *examination, struct runner runner,
                           struct remains *out, struct range *bytes)
{
    struct inspection *inspection = examination->inspection;
    SCOPED(vector_deinit) struct address_vector pointers = {0};
    if (!runner.frame->coroutine)
        add_pointer_arguments(examination, runner.frame, &pointers);
    size_t argument_count = pointers.count;
    add_kept_registers(runner.frame->native->activation, &pointers);
    for (size_t i = 0; i < pointers.count; i++) {
        struct heap_block block = heap_block_at(inspection->heap, pointers.items[i]);
        bool is_gone = block.status == HEAP_FREE ||
                       (i < argument_count && holds_ended_frame(inspection, block));
        if (!is_gone || pointers.items[i] < block.start)
            continue;
        bool is_known = models_remains(&inspection->models, pointers.items[i], out) ||
                        models_remains(&inspection->models, block.start, out);
        const struct coroutine *running = runner.frame->coroutine;
        if (running &&
            (pointers.items[i] != block.start || block.size < running->point->type->size))
            continue;
        if (running)
            *out = (struct remains){block.start, 1, {running->point->type}, .is_certain = true};
        if (!running && !is_known && i >= argument_count)
            continue;
        narrow_by_awaiter(examination, runner.frame, pointers.items[i], out);
        *bytes = out->type_count ? (struct range){out->address, out->address + out->types[0]->size}
                                 : (struct range){pointers.items[i], pointers.items[i] + WORD_SIZE};
        return true;
    }
    return false;
}

static void check_destroyed_frame(struct examination *examination, struct runner runner)
{
    const struct trace_frame *frame = runner.frame;
    struct remains remains;
    struct range bytes;
    if (!find_destroyed(examination, runner, &remains, &bytes))
        return;
    if (!has_faulted_in(examination, runner)) {
        struct dry_answer answer = forecast_continuing(
            &examination->forecaster, frame->native->activation, NULL, &(struct forecast){bytes});
        if (!dry_use_is_certain(&answer))
            return;
    }
    if (!map_add(&examination->dead_objects, remains.address))
        return;
    const struct thread *thread = runner.trace->thread;
    struct finding *finding = count_case(examination, FINDING_RACE, frame->native->activation->pc);
    vector_push(&finding->coroutines, remains.address);
    if (finding->count > 1)
        return;
    const char *name = name_frame(examination, frame);
    finding->message =
        frame->coroutine
            ? arena_format(examination->arena,
                           "%s is still running, but its frame 0x%" PRIx64 " has been destroyed",
                           name, remains.address)
            : arena_format(examination->arena,
                           "%s is still using the frame of %s at 0x%" PRIx64
                           ", which has been destroyed",
                           name, name_remains(examination, &remains), remains.address);
    struct trace_frame plain = *frame;
    plain.coroutine = NULL;
    cite_frame(finding, thread, &plain,
               frame->coroutine ? "goes on in freed memory"
                                : "the awaiter lies in the frame: copy what is needed before "
                                  "handing the handle on");
    cite_remains(examination, finding, &remains,
                 frame->coroutine ? "was destroyed while it ran"
                                  : "was resumed meanwhile, and ran to its end");
}

// A model does not claim a function whose frame is gone, or cannot find that frame.
static void check_abandoned_frames(struct examination *examination, const struct trace *trace)
{
    const struct trace_frame *end = trace->frames + trace->frame_count;
    for (const struct trace_frame *frame = trace->frames; frame < end; frame++) {
        if (!frame->native)
            continue;
        bool has_no_frame = frame->coroutine ? !frame->coroutine->address
                                             : models_duty(&examination->inspection->models,
                                                           frame->native, NULL) == DUTY_SUSPENDS;
        if (has_no_frame &&
            (examination->snapshot || has_faulted_in(examination, (struct runner){trace, frame})))
            check_destroyed_frame(examination, (struct runner){trace, frame});
    }
}

static bool may_hold(struct target *target, const struct thread *thread, uint64_t address)
{
    uint64_t words[QUICK_LOOK / WORD_SIZE] = {0};
    target_read_block(target, registers_sp(&thread->registers), words, sizeof(words));
    return memmem(thread->registers.values, sizeof(thread->registers.values), &address,
                  WORD_SIZE) ||
           memmem(words, sizeof(words), &address, WORD_SIZE);
}

void check_crashed_race(struct examination *examination, const struct crash *crash)
{
    struct target *target = examination->inspection->target;
    check_abandoned_frames(examination, crash->trace);
    const struct coroutine *running = coroutine_being_run(crash->trace);
    if (!running || !running->address || target->threads.count < 2)
        return;
    SCOPED(map_deinit) struct map runners = {0};
    check_running_frames(examination, crash->trace, &runners);
    vector_each (thread, &target->threads)
        if (thread != crash->trace->thread &&
            (thread->syscall < 0 || thread - target->threads.items < QUICK_THREAD_LIMIT) &&
            may_hold(target, thread, running->address))
            check_running_frames(examination, trace_thread(examination->inspection->tracer, thread),
                                 &runners);
}

void check_race(struct examination *examination)
{
    SCOPED(map_deinit) struct map runners = {0};
    vector_each (thread, &examination->inspection->target->threads) {
        const struct trace *trace = trace_thread(examination->inspection->tracer, thread);
        check_running_frames(examination, trace, &runners);
        check_abandoned_frames(examination, trace);
    }
}
