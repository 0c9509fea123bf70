// Stackful coroutines: see fibers.h.
#include "model/fiber/boost.h"
#include "model/fiber/code.h"
#include "model/fiber/memory.h"
#include "model/fiber/shape.h"
#include "model/fiber/ucontext.h"

extern const struct model_ops fiber_model;

static const struct library *const libraries[LIBRARY_COUNT] = {
    [LIBRARY_UCONTEXT] = &ucontext_library,
    [LIBRARY_FCONTEXT] = &fcontext_library,
};

static struct fibers *fibers_of(struct model *model)
{
    return CONTAINER_OF(model, struct fibers, model);
}

static struct error *create(const struct model_context *context, struct model **out)
{
    struct fibers *fibers = NEW(struct fibers);
    fibers->model = (struct model){&fiber_model, context};
    for (size_t i = 0; i < LIBRARY_COUNT; i++) {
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
    vector_deinit(&pause->unused_stacks);
    *pause = (struct fiber_pause){0};
}

static void destroy(struct model *model)
{
    struct fibers *fibers = fibers_of(model);
    forget(model);
    struct map *maps[] = {&fibers->module_code, &fibers->shapes,          &fibers->reaches,
                          &fibers->base_sites,  &fibers->routines_called, &fibers->points,
                          &fibers->types};
    for (size_t i = 0; i < COUNT_OF(maps); i++)
        map_deinit(maps[i]);
    vector_deinit(&fibers->pcs);
    arena_deinit(&fibers->arena);
    free(fibers);
}

static void add_marker(struct fibers *fibers, struct range values, enum library_kind library,
                       struct marker_vector *out)
{
    if (values.start < values.end)
        vector_push(out,
                    {values.start, values.end - 1, &fibers->model, &fibers->clue_points[library]});
}

static void markers(struct model *model, struct marker_vector *out)
{
    struct fibers *fibers = fibers_of(model);
    if (uses_library(fibers, LIBRARY_UCONTEXT))
        add_marker(fibers, ucontext_marks, LIBRARY_UCONTEXT, out);
    vector_each (module, &fibers_target(fibers)->modules)
        if (!module_is_runtime(*module))
            add_marker(fibers, base_addresses(fibers, *module, LIBRARY_FCONTEXT), LIBRARY_FCONTEXT,
                       out);
}

static bool decode(const struct marker *marker, uint64_t address, uint64_t word,
                   struct reader *reader, struct coroutine *out)
{
    *out = (struct coroutine){.address = address, .point = marker->data};
    return out->point != &fibers_of(marker->model)->clue_points[LIBRARY_UCONTEXT] ||
           decode_ucontext_clue(address, word, reader, &out->address);
}

void find_clues(struct fibers *fibers, enum library_kind library, struct address_vector *out)
{
    struct frame_finder *finder = fibers->model.context->finder;
    SCOPED(vector_deinit) struct coroutine_vector clues = {0};
    finder->all_of_type(finder, &fibers->clue_types[library], &clues);
    vector_each (clue, &clues)
        vector_push(out, clue->address);
}

// `floor` is the top of the nearest stack below, which a guess must not pass.
static struct stackful make_fiber(struct fibers *fibers, const struct sighting *sighting,
                                  uint64_t floor)
{
    struct bounds bounds = sighting->bounds;
    struct range stack = bounds.range;
    if (bounds.origin == BOUNDS_MAPPING && floor > stack.start && floor <= sighting->sp)
        stack.start = floor;
    struct coroutine coroutine = {
        .address = stack.start,
        .memo = {[MEMO_SP] = sighting->sp, [MEMO_TOP] = stack.end},
        .state = sighting->state == SIGHTED_RUNNING     ? COROUTINE_RUNNING
                 : sighting->state == SIGHTED_SUSPENDED ? COROUTINE_SUSPENDED
                                                        : COROUTINE_UNSTARTED,
    };
    const char *label = NULL;
    if (coroutine.state == COROUTINE_SUSPENDED) {
        label = shape_study(fibers, sighting->shape)->waits_in;
        label = label ? label : libraries[sighting->library]->switch_name;
    }
    uint64_t size = bounds.origin == BOUNDS_MAPPING ? 0 : stack.end - stack.start;
    coroutine.point = shape_point(fibers, sighting->shape, size, label);
    if (!sighting->thread && (sighting->is_inferred || may_be_freed(fibers, sighting)))
        coroutine.flags |= COROUTINE_STATE_INFERRED;
    return (struct stackful){coroutine, sighting->thread, sighting->registers,
                             sighting->is_in_call};
}

static enum path_end sight_thread(struct fibers *fibers, const struct thread *thread,
                                  struct sighting *out)
{
    *out = (struct sighting){
        .state = SIGHTED_RUNNING, .registers = thread->registers, .thread = thread};
    return follow_sighting(fibers, out);
}

// From the highest base down, and for each the likeliest first.
static int compare_sightings(const void *left, const void *right)
{
    const struct sighting *a = left, *b = right;
    if (a->base != b->base)
        return compare_u64(b->base, a->base);
    if (a->state != b->state)
        return compare_u64(a->state, b->state);
    if (a->is_doubtful != b->is_doubtful)
        return compare_u64(a->is_doubtful, b->is_doubtful);
    return compare_u64(b->sp, a->sp);
}

// Whether a sighting is only what an earlier use of the memory left in the stack of another.
static bool is_leftover(const struct sighting *inner, const struct sighting *outer)
{
    struct range stack = outer->bounds.range;
    if (inner->thread || !range_holds(stack, inner->base))
        return false;
    if (outer->bounds.origin == BOUNDS_MAPPING && inner->base < outer->sp)
        return false;
    // A stack may be an array in a frame of another.
    return inner->bounds.origin != BOUNDS_DECLARED || inner->bounds.range.start < outer->sp;
}

// Leaves one sighting of each live fiber, from the highest base down.
static void choose_sightings(struct sighting_vector *sightings)
{
    vector_sort(sightings, compare_sightings);
    size_t kept = 0;
    vector_each (sighting, sightings) {
        struct sighting *last = kept > 0 ? &sightings->items[kept - 1] : NULL;
        if (last && last->base == sighting->base)
            last->is_inferred |= last->state == sighting->state && last->shape != sighting->shape &&
                                 last->is_doubtful == sighting->is_doubtful;
        else if (!last || !is_leftover(sighting, last))
            sightings->items[kept++] = *sighting;
    }
    sightings->count = kept;
}

static bool is_listed(struct fibers *fibers, const struct sighting *sighting)
{
    return sighting->state != SIGHTED_FINISHED &&
           !(sighting->library == LIBRARY_FCONTEXT && boost_is_scheduler(fibers, sighting));
}

// For a thread whose walk is cut short, as on a smashed stack.
static void place_by_stack_pointer(struct fibers *fibers, struct sighting *running)
{
    if (range_holds(thread_stack(fibers, running->thread), running->sp))
        return;
    for (enum library_kind library = 0; library < LIBRARY_COUNT && !running->base; library++) {
        running->library = library;
        if (uses_library(fibers, library))
            running->base = libraries[library]->base_above(fibers, running->sp);
    }
}

static void gather(struct model *model, struct stackful_vector *out)
{
    struct fibers *fibers = fibers_of(model);
    SCOPED(vector_deinit) struct sighting_vector sightings = {0};
    bool is_any_used = false;
    for (enum library_kind library = 0; library < LIBRARY_COUNT; library++) {
        if (uses_library(fibers, library)) {
            is_any_used = true;
            libraries[library]->sight(fibers, &sightings);
        }
    }
    if (!is_any_used)
        return;
    vector_each (thread, &fibers_target(fibers)->threads) {
        struct sighting running;
        enum path_end end = sight_thread(fibers, thread, &running);
        if (end != PATH_AT_BASE && end != PATH_AT_THREAD_START && running.shape)
            place_by_stack_pointer(fibers, &running);
        if (running.base) {
            running.bounds = libraries[running.library]->bounds(fibers, running.base);
            vector_push(&sightings, running);
        }
    }
    choose_sightings(&sightings);

    uint64_t floor = 0;
    for (size_t i = sightings.count; i-- > 0;) {
        if (is_listed(fibers, &sightings.items[i]))
            vector_push(out, make_fiber(fibers, &sightings.items[i], floor));
        floor = align_up(sightings.items[i].bounds.range.end, 16);
    }
}

static bool find_host(struct model *model, const struct thread *thread, struct stackful *out,
                      struct registers_vector *switchers)
{
    struct fibers *fibers = fibers_of(model);
    struct sighting running;
    if (sight_thread(fibers, thread, &running) != PATH_AT_BASE)
        return false;
    const struct library *library = libraries[running.library];
    library->switchers(fibers, &running, switchers);
    running.bounds = library->bounds(fibers, running.base);
    if (running.bounds.origin != BOUNDS_MAPPING) {
        *out = make_fiber(fibers, &running, 0);
        return is_listed(fibers, &running);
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

static bool is_base(struct model *model, uint64_t return_address)
{
    enum library_kind library;
    return is_base_address(fibers_of(model), return_address, &library);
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
    .is_base = is_base,
    .gather = gather,
    .host = find_host,
    .usage = usage,
};

const struct model_ops fiber_model = {
    .name = "fiber",
    .create = create,
    .destroy = destroy,
    .forget = forget,
    .markers = markers,
    .decode = decode,
    .stackful = &stackful_ops,
};
