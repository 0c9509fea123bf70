// Stackful coroutines: see fibers.h.
#include "model/fiber/boost.h"
#include "model/fiber/clues.h"
#include "model/fiber/code.h"
#include "model/fiber/entry.h"
#include "model/fiber/memory.h"
#include "model/fiber/saved.h"
#include "model/fiber/shape.h"
#include "model/fiber/ucontext.h"

extern const struct model_ops fiber_model;

#define SMALLEST_STACK (2 * KIB)

static struct bounds bounds_from_memory(struct fibers *fibers, uint64_t base)
{
    return guess_bounds(fibers, base, base + WORD_SIZE);
}

const struct library *const libraries[LIBRARY_COUNT] = {
    [LIBRARY_UCONTEXT] = &ucontext_library,
    [LIBRARY_FCONTEXT] = &fcontext_library,
    [LIBRARY_OTHER] = &(const struct library){bounds_from_memory},
};

static struct error *create(const struct model_context *context, struct model **out)
{
    struct fibers *fibers = NEW(struct fibers);
    fibers->model = (struct model){&fiber_model, context};
    for (size_t i = 0; i < CLUE_KIND_COUNT; i++) {
        fibers->clue_types[i].model = &fibers->model;
        fibers->clue_points[i].type = &fibers->clue_types[i];
    }
    *out = &fibers->model;
    return NULL;
}

static void forget(struct model *model)
{
    struct fiber_pause *pause = &fibers_of(model)->pause;
    ucontexts_destroy(pause->ucontexts);
    vector_deinit(&pause->thread_stacks);
    vector_deinit(&pause->unused_stacks);
    vector_deinit(&pause->saved_stacks);
    map_deinit(&pause->reasons);
    *pause = (struct fiber_pause){0};
}

static void destroy(struct model *model)
{
    struct fibers *fibers = fibers_of(model);
    forget(model);
    struct map *maps[] = {&fibers->module_code, &fibers->shapes,          &fibers->reaches,
                          &fibers->base_sites,  &fibers->routines_called, &fibers->points,
                          &fibers->types,       &fibers->code_paths,      &fibers->saving_calls,
                          &fibers->return_sites};
    for (size_t i = 0; i < COUNT_OF(maps); i++)
        map_deinit(maps[i]);
    vector_deinit(&fibers->pcs);
    vector_deinit(&fibers->switches);
    arena_deinit(&fibers->arena);
    free(fibers);
}

static const struct reason *why_alive(struct fibers *fibers, const struct candidate *fiber)
{
    if (fiber->thread)
        return REASON(RECORD, "a thread's registers lead to the base of its stack");
    if (may_be_freed(fibers, fiber))
        return REASON(UNCONFIRMED, "its saved registers are sound, but its memory is from an "
                                   "allocator whose records cannot be read");
    if (fiber->reason)
        return fiber->reason;
    if (fiber->saved_by == SAVED_BY_SWAPCONTEXT)
        return REASON(
            AGREEMENT,
            "a ucontext_t leads, by calls that the code can make, to the base of its stack");
    if (fiber->saved_by == SAVED_BY_SETJMP)
        return REASON(AGREEMENT, "a jmp_buf leads to the base of its stack, and the call that "
                                 "jumped away is still there");
    return fiber->support != SUPPORT_NONE
               ? REASON(AGREEMENT, "its stack ends in a call of a switch, and the "
                                   "program holds the stack pointer that this saved")
               : REASON(AGREEMENT, "its stack ends in a call of a switch, and Boost's "
                                   "description of it is intact");
}

static const char *switch_name(const struct candidate *fiber)
{
    if (fiber->saved_by != SAVED_BY_SWITCH)
        return fiber->saved_by == SAVED_BY_SETJMP ? "setjmp" : "swapcontext";
    return fiber->library == LIBRARY_FCONTEXT ? "jump_fcontext" : "switch";
}

// `floor` is the top of the nearest stack below, which a guess must not pass.
static struct stackful make_fiber(struct fibers *fibers, const struct candidate *candidate,
                                  uint64_t floor)
{
    struct bounds bounds = candidate->bounds;
    struct range stack = bounds.range;
    if (bounds.origin != BOUNDS_DECLARED && floor > stack.start && floor <= candidate->sp)
        stack.start = floor;
    static const enum coroutine_state states[] = {
        [CANDIDATE_RUNNING] = COROUTINE_RUNNING,     [CANDIDATE_SUSPENDED] = COROUTINE_SUSPENDED,
        [CANDIDATE_UNSTARTED] = COROUTINE_UNSTARTED, [CANDIDATE_FINISHED] = COROUTINE_FINISHED,
        [CANDIDATE_UNLISTED] = COROUTINE_FINISHED,
    };
    struct coroutine coroutine = {
        .address = stack.start,
        .memo = {[MEMO_SP] = candidate->sp, [MEMO_TOP] = stack.end},
        .state = states[candidate->state],
    };
    const char *label = NULL;
    if (coroutine.state == COROUTINE_SUSPENDED) {
        label = shape_study(fibers, candidate->shape)->waits_in;
        label = label ?: switch_name(candidate);
    }
    uint64_t size = bounds.origin == BOUNDS_MAPPING || stack.start != bounds.range.start
                        ? 0
                        : stack.end - stack.start;
    coroutine.point = shape_point(fibers, candidate->shape, size, label);
    const struct reason *reason = why_alive(fibers, candidate);
    map_insert(&fibers->pause.reasons, coroutine.address)->pointer = (void *)reason;
    if (!reason_is_certain(reason))
        coroutine.flags |= COROUTINE_STATE_INFERRED;
    return (struct stackful){coroutine, candidate->thread, candidate->registers,
                             candidate->is_in_call};
}

static enum path_end try_thread(struct fibers *fibers, const struct thread *thread,
                                struct candidate *out)
{
    *out = (struct candidate){
        .state = CANDIDATE_RUNNING, .registers = thread->registers, .thread = thread};
    return follow_candidate(fibers, out);
}

// From the highest base down, and for each the likeliest first.
static int compare_candidates(const void *left, const void *right)
{
    const struct candidate *a = left, *b = right;
    if (a->base != b->base)
        return compare_u64(b->base, a->base);
    return compare_u64(a->state, b->state) ?: compare_support(a, b) ?: compare_u64(b->sp, a->sp);
}

// An error handler's jmp_buf lies part-way up a live stack, whose frames go on below it.
static bool is_handler_of(const struct candidate *outer, const struct candidate *inner)
{
    const struct shape *a = outer->shape, *b = inner->shape;
    return outer->saved_by == SAVED_BY_SETJMP && !outer->thread &&
           inner->state == CANDIDATE_SUSPENDED && !inner->is_doubtful && a->count < b->count &&
           inner->sp < outer->sp &&
           memcmp(a->pcs + 1, b->pcs + b->count - a->count + 1, (a->count - 1) * sizeof(*a->pcs)) ==
               0;
}

// Whether the block that ends with one stack holds another too. What an earlier use of the memory
// left there lies anywhere, but the stacks of a pool are a round or an even distance apart.
static bool is_pool(const struct candidate *inner, const struct candidate *outer)
{
    uint64_t size = outer->bounds.range.end - outer->bounds.range.start;
    uint64_t spacing = outer->base - inner->base;
    return inner->library == outer->library && inner->holder && inner->support >= SUPPORT_HEAP &&
           (spacing % PAGE_BYTES == 0 || (size / spacing > 1 && size % spacing < SMALLEST_STACK));
}

// Whether a candidate is only what an earlier use of the memory left in the stack of another.
static bool is_leftover(const struct candidate *inner, const struct candidate *outer)
{
    struct range stack = outer->bounds.range;
    if (inner->thread || !range_holds(stack, inner->base))
        return false;
    bool may_be_neighbours = outer->bounds.origin == BOUNDS_MAPPING ||
                             (outer->bounds.origin == BOUNDS_BLOCK && is_pool(inner, outer));
    if (may_be_neighbours && inner->base < outer->sp && outer->base - inner->base >= SMALLEST_STACK)
        return false;
    // A stack may be an array in a frame of another.
    return inner->bounds.origin != BOUNDS_DECLARED || inner->bounds.range.start < outer->sp;
}

// Leaves one candidate of each live fiber, from the highest base down.
static void choose_candidates(struct candidate_vector *candidates)
{
    vector_sort(candidates, compare_candidates);
    size_t kept = 0;
    vector_each (candidate, candidates) {
        struct candidate *last = kept > 0 ? &candidates->items[kept - 1] : NULL;
        if (!last || last->base != candidate->base) {
            if (!last || !is_leftover(candidate, last))
                candidates->items[kept++] = *candidate;
        } else if (is_handler_of(last, candidate)) {
            *last = *candidate;
        } else if (!last->thread && last->state == candidate->state &&
                   last->shape != candidate->shape && compare_support(last, candidate) == 0) {
            last->reason =
                REASON(UNCONFIRMED, "two sets of saved registers fit its stack equally well");
        }
    }
    candidates->count = kept;
}

static void ask_library(struct fibers *fibers, struct candidate *fiber)
{
    struct verdict verdict = boost_judge(fibers, fiber);
    fiber->state = verdict.state;
    fiber->reason = verdict.reason ?: fiber->reason;
}

// For a thread whose walk is cut short, as on a smashed stack.
static void place_by_stack_pointer(struct fibers *fibers, struct candidate *running)
{
    if (range_holds(thread_stack(fibers, running->thread), running->sp))
        return;
    for (enum library_kind library = 0; library < LIBRARY_OTHER && !running->base; library++) {
        running->library = library;
        if (uses_library(fibers, library))
            running->base = libraries[library]->base_above(fibers, running->sp);
    }
}

static void gather(struct model *model, struct stackful_vector *out)
{
    struct fibers *fibers = fibers_of(model);
    SCOPED(vector_deinit) struct candidate_vector candidates = {0};
    warn_of_unreadable_runtimes(fibers);
    for (enum library_kind library = 0; library < LIBRARY_OTHER; library++)
        if (uses_library(fibers, library))
            libraries[library]->find(fibers, &candidates);
    vector_each (saved, find_saved_stacks(fibers))
        if (saved->base)
            vector_push(&candidates, *saved);
    bool may_have_any = may_have_fibers(fibers);
    vector_each (thread, &fibers_target(fibers)->threads) {
        if (!may_have_any && is_on_a_threads_stack(fibers, registers_sp(&thread->registers)))
            continue;
        struct candidate running;
        enum path_end end = try_thread(fibers, thread, &running);
        if (end != PATH_AT_BASE && end != PATH_AT_THREAD_START && running.shape)
            place_by_stack_pointer(fibers, &running);
        if (running.base) {
            running.bounds = libraries[running.library]->bounds(fibers, running.base);
            vector_push(&candidates, running);
        }
    }
    drop_false_bases(fibers, &candidates);
    choose_candidates(&candidates);
    vector_each (fiber, &candidates)
        ask_library(fibers, fiber);
    judge_trampolines(fibers, &candidates);

    uint64_t floor = 0;
    for (size_t i = candidates.count; i-- > 0;) {
        if (candidates.items[i].state != CANDIDATE_UNLISTED)
            vector_push(out, make_fiber(fibers, &candidates.items[i], floor));
        floor = align_up(candidates.items[i].bounds.range.end, 16);
    }
}

static bool find_host(struct model *model, const struct thread *thread, struct stackful *out,
                      struct registers_vector *switchers)
{
    struct fibers *fibers = fibers_of(model);
    struct candidate running;
    if (try_thread(fibers, thread, &running) != PATH_AT_BASE)
        return false;
    const struct library *library = libraries[running.library];
    struct registers own;
    if (find_saved_thread(fibers, thread, &own))
        vector_push(switchers, own);
    else if (library->switchers)
        library->switchers(fibers, &running, switchers);
    running.bounds = library->bounds(fibers, running.base);
    if (running.bounds.origin == BOUNDS_DECLARED) {
        *out = make_fiber(fibers, &running, 0);
        return boost_judge(fibers, &running).state != CANDIDATE_UNLISTED;
    }
    // Where its stack begins depends on its neighbours.
    SCOPED(vector_deinit) struct stackful_vector all = {0};
    gather(model, &all);
    vector_each (fiber, &all) {
        if (fiber->thread == thread) {
            *out = *fiber;
            return true;
        }
    }
    return false;
}

static void use_walker(struct model *model, struct walker *walker)
{
    fibers_of(model)->walker = walker;
}

static bool is_at_base(struct model *model, const struct walk *walk)
{
    enum library_kind library;
    return find_base(fibers_of(model), walk, &library) != 0;
}

static void explain_fiber(struct model *model, const struct coroutine *fiber,
                          __attribute__((unused)) const struct native_frame *running,
                          struct explanation *out)
{
    explain(out, ABOUT_STATE, map_get(&fibers_of(model)->pause.reasons, fiber->address), "it is %s",
            coroutine_state_name(fiber->state));
    if (fiber->point->place.line)
        explain(
            out, ABOUT_LINE,
            REASON(RECORD, "the line table has it for the innermost call in the user's own code"),
            "line %d", fiber->point->place.line);
    else
        explain(out, ABOUT_LINE, NULL,
                "none: no frame on its stack has a line in the user's own code");
}

static struct stack_usage usage(struct model *model, const struct stackful *fiber)
{
    const struct coroutine *coroutine = &fiber->coroutine;
    return (struct stack_usage){
        .reserved = coroutine->point->type->size,
        .used = coroutine->memo[MEMO_TOP] -
                min_u64(coroutine->memo[MEMO_SP], coroutine->memo[MEMO_TOP]),
        .overflowed = has_overflowed(fibers_of(model), fiber),
    };
}

static const struct stackful_ops stackful_ops = {
    .use_walker = use_walker,
    .is_at_base = is_at_base,
    .gather = gather,
    .host = find_host,
    .usage = usage,
};

const struct model_ops fiber_model = {
    .name = "fiber",
    .create = create,
    .destroy = destroy,
    .forget = forget,
    .markers = clue_markers,
    .decode = decode_clue,
    .explain = explain_fiber,
    .stackful = &stackful_ops,
};
