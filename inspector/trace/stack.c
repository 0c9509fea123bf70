#include "trace/stack.h"

#include "code/calls.h"
#include "trace/unread.h"
#include "unwind/fold.h"

enum {
    THREAD_FRAME_LIMIT = 1 << 25
};

// What is known of one address in the code.
struct site {
    bool is_runtime; // in a library that runs no coroutine of its own
    bool is_main;
    bool has_preserved;
    uint64_t preserved; // the scratch registers that its call leaves alone
    const struct symbol *symbol;
    const struct source_frame *sources; // read on first use
    size_t source_count;
    struct source_frame unnamed;
};

static struct site *site_at(struct tracer *tracer, uint64_t pc)
{
    struct site *site = map_get(&tracer->sites, pc);
    if (site)
        return site;
    site = ARENA_NEW(&tracer->arena, struct site);
    site->is_runtime = module_is_runtime(target_module_at(tracer->context->target, pc));
    if (!site->is_runtime)
        site->symbol = debuginfo_symbol_at(tracer->context->debuginfo, pc);
    site->is_main = site->symbol && (same_string(site->symbol->name, "main") ||
                                     starts_with(site->symbol->name, "main.cold"));
    map_insert(&tracer->sites, pc)->pointer = site;
    return site;
}

static void name_site(struct tracer *tracer, struct site *site, uint64_t pc)
{
    struct debuginfo *debuginfo = tracer->context->debuginfo;
    if (site->sources)
        return;
    // A wild call may lead into a variable, whose name is no function's.
    const struct code_host *host = tracer->walker.host.code;
    if (!code_holds(host, pc)) {
        *site = (struct site){.sources = &site->unnamed, .source_count = 1};
        return;
    }
    site->symbol = debuginfo_symbol_at(debuginfo, pc);
    site->source_count = debuginfo_frames_at(debuginfo, pc, &site->sources);
}

// How many of the frames are linked by calls that the code can have made.
static size_t count_sound_frames(struct walk walk, size_t count)
{
    for (uint64_t callee = walk.pc; walk.depth + 1 < count && walk_next(&walk); callee = walk.pc) {
        struct walk ahead = walk;
        bool is_trampoline = walk_next(&ahead) && ahead.is_interrupted;
        if (!walk.is_interrupted && !is_trampoline && walk.pc != callee &&
            !call_can_reach(walk.walker->host.code, walk.pc + 1, callee))
            return walk.depth;
    }
    return count;
}

static struct model *model_at_base(const struct tracer *tracer, const struct walk *walk)
{
    for (size_t i = 0; i < tracer->models->count; i++) {
        struct model *model = tracer->models->items[i];
        if (model->ops->stackful && model->ops->stackful->is_at_base(model, walk))
            return model;
    }
    return NULL;
}

// Appends the pc of each frame that is worth showing, and tells how the stack ends.
static struct stack_end survey(struct tracer *tracer, struct walk walk, bool notes_unread,
                               struct address_vector *pcs)
{
    size_t main_depth = 0;
    const struct site *site = NULL;
    struct model *owner;
    do {
        if (notes_unread && walk.is_by_frame_pointer && main_depth == 0)
            note_unread(tracer, &walk.callee, registers_sp(&walk.registers), NULL);
        if (!site || walk.pc != *vector_last(pcs))
            site = site_at(tracer, walk.pc);
        if ((owner = model_at_base(tracer, &walk)))
            return (struct stack_end){.model = owner};
        vector_push(pcs, walk.pc);
        if (site->is_main)
            main_depth = pcs->count;
    } while (walk_next(&walk));

    if (main_depth > 0)
        pcs->count = main_depth;
    if (main_depth == 0 && (owner = model_at_base(tracer, &walk)))
        return (struct stack_end){.model = owner};
    if (main_depth > 0 || walk.end == WALK_WHOLE)
        return (struct stack_end){0};
    if (notes_unread)
        note_unread(tracer, &walk.registers, 0, NULL);
    SCOPED(text_deinit) struct text reason = {0};
    walk_describe_end(&walk, &reason);
    return (struct stack_end){.reason = arena_string(&tracer->pause.arena, reason.chars)};
}

// Takes the activation that the walk is at, and moves on.
static struct activation take_activation(struct walk *walk, const struct thread *thread)
{
    struct activation activation = {
        .registers = walk->registers,
        .pc = walk->pc,
        .thread_pointer = thread ? thread->thread_pointer : 0,
    };
    walk_next(walk);
    activation.cfa = walk->last_cfa;
    return activation;
}

static bool is_claimed(struct tracer *tracer, const struct activation *activation,
                       const struct thread *thread)
{
    struct site *site = site_at(tracer, activation->pc);
    if (site->is_runtime)
        return false;
    name_site(tracer, site, activation->pc);
    for (size_t i = 0; i < site->source_count; i++) {
        struct native_frame frame = {&site->sources[i], activation, site->symbol, thread};
        if (models_claim(tracer->models, &frame).kind != CLAIM_NONE)
            return true;
    }
    return false;
}

// Frames that may run coroutines all stay, since each may run another one.
static void plan_folds(struct tracer *tracer, struct walk walk, const struct thread *thread,
                       struct address_vector *pcs, struct fold_vector *out)
{
    SCOPED(map_deinit) struct map keys = {0};
    vector_each (pc, pcs) {
        struct activation activation = take_activation(&walk, thread);
        if (map_add(&keys, *pc) && !is_claimed(tracer, &activation, thread))
            map_find(&keys, *pc)->number = *pc;
        *pc = map_find(&keys, *pc)->number;
    }
    fold_find(pcs->items, pcs->count, out);
}

// A frame as the machine has it.
struct physical_frame {
    struct activation activation;
    bool is_interrupted;
    const struct fold *fold; // that follows it, or NULL
    size_t first_entry;      // among the stitch frames
};

static void link_caller(struct tracer *tracer, struct activation *callee, struct activation *caller)
{
    callee->caller = caller;
    uint64_t lost = callee->registers.known & ~caller->registers.known & ~architecture.callee_saved;
    struct site *site = lost ? site_at(tracer, caller->pc) : NULL;
    if (!site || site->is_runtime)
        return;
    if (!site->has_preserved)
        site->preserved = call_preserves(tracer->walker.host.code, caller->pc + 1);
    site->has_preserved = true;
    for (unsigned number = 0; number < architecture.register_count; number++)
        if ((lost & site->preserved) >> number & 1)
            registers_set(&caller->registers, number, callee->registers.values[number]);
}

static void take_frames(struct tracer *tracer, struct walk walk, const struct thread *thread,
                        const struct fold_vector *folds, struct physical_frame *frames,
                        size_t count)
{
    size_t next_fold = 0;
    for (size_t i = 0; i < count; i++) {
        frames[i].is_interrupted = walk.is_interrupted;
        frames[i].activation = take_activation(&walk, thread);
        if (i > 0 && !frames[i].is_interrupted && !frames[i - 1].fold)
            link_caller(tracer, &frames[i - 1].activation, &frames[i].activation);
        if (next_fold < folds->count && folds->items[next_fold].start == walk.depth) {
            frames[i].fold = &folds->items[next_fold++];
            for (size_t skipped = 0; skipped < frames[i].fold->count; skipped++)
                walk_next(&walk);
        }
    }
}

static struct stitch_coroutine claimed_coroutine(struct arena *arena, const struct claim *claim)
{
    struct coroutine *coroutine = arena_copy(arena, &claim->coroutine, 1, sizeof(*coroutine));
    if (claim->kind == CLAIM_ANONYMOUS) {
        struct suspend_point *nowhere = ARENA_NEW(arena, struct suspend_point);
        nowhere->type = claim->type;
        *coroutine = (struct coroutine){.point = nowhere,
                                        .flags = claim->coroutine.flags & COROUTINE_LINE_INFERRED};
    }
    coroutine->state = COROUTINE_RUNNING;
    return (struct stitch_coroutine){coroutine->address, coroutine};
}

// GCC may split a function in two, and make the first part call the rest from the function's name.
static bool calls_own_rest(const struct native_frame *caller, const struct native_frame *callee)
{
    if (!caller->source->scope || !callee->source->scope ||
        !(callee->source->is_inlined || (callee->symbol && strstr(callee->symbol->name, ".part."))))
        return false;
    const struct function_info *outer = scope_function_info(caller->source->scope);
    const struct function_info *inner = scope_function_info(callee->source->scope);
    struct source_place call = caller->source->place;
    return call.column > 0 && call.line == outer->declared.line &&
           call.column == outer->declared.column && call.line == inner->declared.line &&
           call.column == inner->declared.column &&
           same_string(outer->qualified_name, inner->qualified_name) &&
           starts_with(outer->producer ?: "", "GNU");
}

// Appends one entry for each function that is active at the activation's pc.
static void add_functions(struct tracer *tracer, const struct trace_start *start,
                          const struct activation *activation, struct stitch_vector *out)
{
    struct site *site = site_at(tracer, activation->pc);
    bool is_named = !(site->is_runtime && start->is_brief);
    if (is_named)
        name_site(tracer, site, activation->pc);
    for (size_t i = 0; i < (is_named ? site->source_count : 1); i++) {
        struct stack_frame *frame = ARENA_NEW(&tracer->pause.arena, struct stack_frame);
        const struct source_frame *source = is_named ? &site->sources[i] : &site->unnamed;
        frame->native = (struct native_frame){source, activation, site->symbol, start->thread};
        struct stitch_frame entry = {.native = frame};
        struct stack_frame *callee = out->count > 0 ? vector_last(out)->native : NULL;
        struct claim claim = {0};
        if (!site->is_runtime)
            claim = models_claim(tracer->models, &frame->native);
        if (claim.kind == CLAIM_NONE && callee && calls_own_rest(&frame->native, &callee->native)) {
            callee->native.opening = &frame->native;
            continue;
        }
        if (claim.kind == CLAIM_RUNNING || claim.kind == CLAIM_ANONYMOUS)
            entry.coroutine = claimed_coroutine(&tracer->pause.arena, &claim);
        if (claim.line) {
            struct source_frame *corrected =
                arena_copy(&tracer->pause.arena, source, 1, sizeof(*source));
            corrected->place = (struct source_place){source->place.file, claim.line};
            frame->native.source = corrected;
        }
        // Whatever it is, the place where a thread stopped is worth showing.
        entry.is_hidden = claim.kind == CLAIM_PLUMBING && out->count > 0;
        entry.is_polled = claim.coroutine.flags & COROUTINE_IS_POLLED;
        vector_push(out, entry);
    }
}

// Restates the fold after a frame in terms of functions, inlined ones too.
static void note_fold(const struct physical_frame *frames, size_t index, struct stitch_vector *out)
{
    const struct fold *fold = frames[index].fold;
    struct stack_frame *last = vector_last(out)->native;
    last->repeats = fold->count;
    if (fold->period > 0) {
        last->period = out->count - frames[index + 1 - fold->period].first_entry;
        last->repeats = fold->count / fold->period * last->period;
    }
}

struct stack_end read_stack(struct tracer *tracer, const struct trace_start *start,
                            enum trace_link link, struct stitch_vector *out)
{
    uint64_t needed = UINT64_C(1) << architecture.pc | UINT64_C(1) << architecture.sp;
    if ((start->registers->known & needed) != needed)
        return (struct stack_end){.reason =
                                      "the thread is running, so its registers are not known"};
    // Real stacks do not overlap, but a damaged core can give every thread the same deep one.
    if (start->thread && tracer->pause.thread_frames > THREAD_FRAME_LIMIT)
        return (struct stack_end){
            .reason = "the threads have too many frames in all; the core may be damaged"};
    struct walk walk = walk_start(&tracer->walker, start->registers, start->is_in_call);
    SCOPED(vector_deinit) struct address_vector pcs = {0};
    struct stack_end end = survey(tracer, walk, start->thread && start->is_brief, &pcs);
    tracer->pause.thread_frames += start->thread ? pcs.count : 0;
    size_t sound = start->may_be_stale ? count_sound_frames(walk, pcs.count) : pcs.count;
    if (sound < pcs.count) {
        pcs.count = sound;
        end = (struct stack_end){.reason = "the next frame cannot have called this one, so the "
                                           "stack has run on since the registers were saved"};
    }
    if (!start->is_brief)
        debuginfo_expect_frames(tracer->context->debuginfo, pcs.items, pcs.count);

    SCOPED(vector_deinit) struct fold_vector folds = {0};
    if (fold_is_deep(pcs.count))
        plan_folds(tracer, walk, start->thread, &pcs, &folds);
    size_t count = pcs.count;
    vector_each (fold, &folds)
        count -= fold->count;
    struct physical_frame *frames = arena_allocate(&tracer->pause.arena, count, sizeof(*frames));
    take_frames(tracer, walk, start->thread, &folds, frames, count);

    for (size_t i = 0; i < count; i++) {
        frames[i].first_entry = out->count;
        bool is_trampoline = i > 0 && i + 1 < count && frames[i + 1].is_interrupted;
        if (!is_trampoline || frames[i].fold)
            add_functions(tracer, start, &frames[i].activation, out);
        if (out->count > frames[i].first_entry)
            out->items[frames[i].first_entry].link =
                frames[i].is_interrupted ? TRACE_INTERRUPTED : link;
        link = TRACE_CALLED_BY;
        if (frames[i].fold)
            note_fold(frames, i, out);
    }
    return end;
}
