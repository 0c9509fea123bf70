#include "snapshot/inspection.h"

#include "base/map.h"
#include "base/progress.h"
#include "base/warning.h"
#include "runtime/shapes.h"
#include "snapshot/candidates.h"
#include "snapshot/graph.h"
#include "snapshot/holders.h"
#include "snapshot/newcomers.h"
#include "snapshot/reused_blocks.h"
#include "target/live.h"

enum {
    // Confirming a frame may ask after the one that holds it, and so on; damage could loop.
    FINDER_DEPTH_LIMIT = 32,
    RELINK_LIMIT = 8,
};

struct inspection_state {
    struct shape_cache shapes;
    bool has_models;
    uint64_t module_generation; // that the models were made for
    struct arena rules_arena;
    const char *const *rule_files; // from --rules; ends with NULL
    bool has_searched, has_table, has_snapshot;
    struct frame_table table;
    struct candidate_needs needs;
    struct snapshot snapshot;
    uint32_t near; // the frame last dealt with: the next to be asked for is often beside it
    unsigned finder_depth;

    // Where the search of a live process is not of one instant.
    struct memory_set tried;        // for newcomers, since the rehearsal began
    struct coroutine_vector missed; // by the search, but found since by their address
};

static bool is_confirmed(const struct coroutine *coroutine)
{
    return coroutine->point && !(coroutine->flags & COROUTINE_UNCONFIRMED);
}

// Memory that changes while it is read can make any frame look alive.
static void mark_if_torn(const struct inspection *inspection, struct coroutine *coroutine)
{
    if (inspection->target->may_be_torn)
        coroutine->flags |= COROUTINE_STATE_INFERRED | COROUTINE_LINKS_INFERRED;
}

static void confirm_frames(struct inspection *inspection)
{
    struct inspection_state *state = inspection->state;
    struct coroutine_vector *frames = &state->table.frames;
    size_t first_dropped = frames->count;
    for (uint32_t i = 0; i < frames->count; i++) {
        struct coroutine *frame = &frames->items[i];
        state->near = i;
        if (frame->flags & COROUTINE_UNCONFIRMED && !coroutine_confirm(frame)) {
            frame->point = NULL;
            first_dropped = min_u64(first_dropped, i);
        }
        mark_if_torn(inspection, frame);
        progress_step("checking which frames are alive", i, frames->count);
    }
    frame_table_compact(&state->table, (uint32_t)first_dropped);
}

static bool may_miss_frames(const struct target *target)
{
    return target->is_rehearsing || target->has_run_unseen;
}

static void search_once(struct inspection *inspection)
{
    struct inspection_state *state = inspection->state;
    if (state->has_searched)
        return;
    state->has_searched = true;
    find_candidates(&inspection->context, &inspection->models, NULL, &state->table.frames,
                    &state->needs);
    if (inspection->target->is_rehearsing)
        note_frames(inspection->target, &state->table.frames);
}

static bool find_around(struct frame_finder *finder, uint64_t address, struct coroutine *out)
{
    const struct inspection *inspection = CONTAINER_OF(finder, struct inspection, finder);
    const struct frame_table *table = &inspection->state->table;
    uint32_t index = frame_table_holder(table, address);
    // A frame that was born after the search is not in the table.
    if (index == NO_COROUTINE && may_miss_frames(inspection->target))
        return finder->at(finder, address, out) || finder->at(finder, address - 2 * WORD_SIZE, out);
    if (index == NO_COROUTINE || !is_confirmed(&table->frames.items[index]))
        return false;
    *out = table->frames.items[index];
    return true;
}

static void scan_once(struct inspection *inspection)
{
    struct inspection_state *state = inspection->state;
    if (state->has_table)
        return;
    search_once(inspection);
    if (may_miss_frames(inspection->target))
        find_newcomers(&inspection->context, &inspection->models, &state->tried,
                       &state->table.frames, &state->needs);
    frame_table_index(&state->table);
    state->has_table = true;
    inspection->finder.around = find_around;
    if (state->needs.confirming || inspection->target->may_be_torn)
        confirm_frames(inspection);
    heap_allow_shortcuts(inspection->heap, false);
}

static bool decode_at(struct inspection *inspection, uint64_t address, struct coroutine *out)
{
    struct inspection_state *state = inspection->state;
    if (state->finder_depth >= FINDER_DEPTH_LIMIT)
        return false;
    state->finder_depth++;
    bool found = models_decode_at(&inspection->models, address, out);
    state->finder_depth--;
    mark_if_torn(inspection, out);
    return found;
}

static bool find_at(struct frame_finder *finder, uint64_t address, struct coroutine *out)
{
    struct inspection *inspection = CONTAINER_OF(finder, struct inspection, finder);
    struct inspection_state *state = inspection->state;
    if (!state->has_table)
        return decode_at(inspection, address, out);
    uint32_t index = frame_table_find(&state->table, address, state->near);
    if (index == NO_COROUTINE) {
        bool found = may_miss_frames(inspection->target) && !state->has_snapshot &&
                     decode_at(inspection, address, out);
        if (found)
            vector_push(&state->missed, *out);
        return found;
    }
    if (!is_confirmed(&state->table.frames.items[index]))
        return false;
    state->near = index;
    *out = state->table.frames.items[index];
    return true;
}

static void find_all_of_type(struct frame_finder *finder, const struct coroutine_type *type,
                             struct coroutine_vector *out)
{
    struct inspection *inspection = CONTAINER_OF(finder, struct inspection, finder);
    scan_once(inspection);
    if (type && type->model->ops->stackful && !inspection->state->needs.dropping_clues)
        return;
    vector_each (coroutine, &inspection->state->table.frames)
        if (is_confirmed(coroutine) && (!type || coroutine->point->type == type))
            vector_push(out, *coroutine);
}

static void find_holders_of(struct frame_finder *finder, const struct address_vector *values,
                            struct address_vector *out)
{
    find_holders(CONTAINER_OF(finder, struct inspection, finder)->target, values, out);
}

static void find_holders_for_runtimes(void *inspection, const struct address_vector *values,
                                      struct address_vector *out)
{
    find_holders_of(&((struct inspection *)inspection)->finder, values, out);
}

static bool describe_coroutine(void *context, uint64_t address, struct text *out)
{
    struct inspection *inspection = context;
    struct coroutine coroutine;
    if (!inspection_coroutine_at(inspection, address, &coroutine))
        return false;
    const struct suspend_point *point = point_located(coroutine.point);
    name_shorten(point->type->function ? point->type->function : "??", out);
    text_format(out, ", %s%s", coroutine.flags & COROUTINE_STATE_INFERRED ? "probably " : "",
                coroutine_state_name(coroutine.state));
    if (coroutine.state == COROUTINE_SUSPENDED && point->label)
        text_format(out, " [%s]", point->label);
    struct source_place place = inspection_place(inspection, &coroutine);
    if (place.file && place.line)
        text_format(out, " at %s:%d", path_name(place.file), place.line);
    return true;
}

struct inspection *inspection_create(struct target *target)
{
    struct inspection *inspection = NEW(struct inspection);
    struct libc *libc = libc_create(target);
    *inspection = (struct inspection){
        .target = target,
        .debuginfo = debuginfo_create(target),
        .libc = libc,
        .heap = heap_create(target, libc),
        .finder = {.at = find_at, .all_of_type = find_all_of_type, .holders = find_holders_of},
        .state = NEW(struct inspection_state),
    };
    inspection->values = (struct value_context){
        .libc = libc,
        .target = target,
        .debuginfo = inspection->debuginfo,
        .heap = inspection->heap,
        .describe_coroutine = describe_coroutine,
        .context = inspection,
        .shape_by_rule = runtimes_shape,
        .rules = &inspection->runtimes,
        .shapes = &inspection->state->shapes,
    };
    inspection->context = (struct model_context){
        .target = target,
        .debuginfo = inspection->debuginfo,
        .libc = libc,
        .heap = inspection->heap,
        .finder = &inspection->finder,
        .values = &inspection->values,
        .runtimes = &inspection->runtimes,
    };
    return inspection;
}

static void forget_frames(struct inspection *inspection)
{
    struct inspection_state *state = inspection->state;
    snapshot_deinit(&state->snapshot);
    // Its memory is kept, so that the next pause takes no page faults for it.
    state->table.frames.count = state->table.samples.count = 0;
    state->has_searched = state->has_table = state->has_snapshot = false;
    inspection->finder.around = NULL;
    state->needs = (struct candidate_needs){0};
    vector_deinit(&state->missed);
    libc_forget(inspection->libc);
    heap_forget(inspection->heap);
    heap_allow_shortcuts(inspection->heap, true);
    if (state->has_models) {
        tracer_forget(inspection->tracer);
        models_forget(&inspection->models);
        runtimes_forget(&inspection->runtimes);
    }
}

static void drop_models(struct inspection *inspection)
{
    if (inspection->tracer)
        tracer_destroy(inspection->tracer);
    inspection->tracer = NULL;
    models_deinit(&inspection->models);
    runtimes_deinit(&inspection->runtimes);
    arena_deinit(&inspection->state->rules_arena);
    shape_cache_deinit(&inspection->state->shapes);
    inspection->state->has_models = false;
}

void inspection_destroy(struct inspection *inspection)
{
    forget_frames(inspection);
    frame_table_deinit(&inspection->state->table);
    memory_set_deinit(&inspection->state->tried);
    drop_models(inspection);
    map_deinit(&inspection->lost_in_rehearsal);
    heap_destroy(inspection->heap);
    libc_destroy(inspection->libc);
    debuginfo_destroy(inspection->debuginfo);
    target_close(inspection->target);
    free(inspection->state);
    free(inspection);
}

bool inspection_uses_rules(const struct inspection *inspection, const char *const *rule_files)
{
    if (!inspection->state->has_models)
        return false;
    const char *const *a = inspection->state->rule_files, *const *b = rule_files;
    for (; *a && *b && strcmp(*a, *b) == 0; a++)
        b++;
    return !*a && !*b;
}

static const char *const *copy_strings(struct arena *arena, const char *const *strings)
{
    size_t count = 0;
    while (strings[count])
        count++;
    const char **copy = arena_allocate(arena, count + 1, sizeof(*copy));
    for (size_t i = 0; i < count; i++)
        copy[i] = arena_string(arena, strings[i]);
    return copy;
}

static struct error *make_models_current(struct inspection *inspection,
                                         const char *const *rule_files)
{
    struct inspection_state *state = inspection->state;
    static const char *const none[] = {NULL};
    rule_files = rule_files ?: none;
    if (state->module_generation == inspection->target->module_generation &&
        inspection_uses_rules(inspection, rule_files))
        return NULL;
    drop_models(inspection);
    state->rule_files = copy_strings(&state->rules_arena, rule_files);
    TRY(runtimes_init(&inspection->runtimes, &inspection->values, state->rule_files));
    inspection->runtimes.find_holders = find_holders_for_runtimes;
    TRY(models_init(&inspection->models, &inspection->context));
    inspection->tracer = tracer_create(&inspection->context, &inspection->models);
    state->module_generation = inspection->target->module_generation;
    state->has_models = true;
    return NULL;
}

static struct error *refresh(struct inspection *inspection, const char *const *rule_files)
{
    forget_frames(inspection);
    TRY(target_pause(inspection->target));
    struct error *error = make_models_current(inspection, rule_files);
    if (error)
        target_resume(inspection->target);
    return error;
}

struct error *inspection_pause(struct inspection *inspection, const char *const *rule_files)
{
    TRY(refresh(inspection, rule_files));
    if (inspection->target->may_be_torn && !inspection->target->is_rehearsing)
        warning_add("the process ran on while it was read, so states, links and values may be "
                    "torn, and are marked as inferred");
    return NULL;
}

static struct error *rehearse(struct inspection *inspection, const char *const *rule_files,
                              bool will_scan, void (*work)(void *context), void *context)
{
    struct target *target = inspection->target;
    forget_frames(inspection);
    memory_set_deinit(&inspection->state->tried);
    TRY(target_begin_rehearsal(target));
    TRY(make_models_current(inspection, rule_files));
    if (will_scan && target_plan_whole_copy(target))
        return NULL;
    TRY(refresh(inspection, rule_files));
    if (will_scan)
        search_once(inspection);
    if (!will_scan || !target_plan_whole_copy(target))
        work(context);
    return NULL;
}

void inspection_rehearse(struct inspection *inspection, const char *const *rule_files,
                         bool will_scan, void (*work)(void *context), void *context)
{
    struct target *target = inspection->target;
    if (target->kind != TARGET_PROCESS || target->options.no_stop)
        return;
    // The real pause will meet any error again.
    error_free(rehearse(inspection, rule_files, will_scan, work, context));
    forget_frames(inspection);
    target_end_rehearsal(target);
}

void inspection_resume(struct inspection *inspection)
{
    target_resume(inspection->target);
}

// Adds what only stacks can tell. A running frame need not look like one in memory.
static void settle_frames(struct inspection *inspection)
{
    struct frame_table *table = &inspection->state->table;
    const struct running_coroutine *running;
    size_t running_count = tracer_running(inspection->tracer, &running);
    const struct stackful *stackful;
    size_t stackful_count = tracer_stackful(inspection->tracer, &stackful);
    if (inspection->state->needs.dropping_clues) {
        vector_each (frame, &table->frames)
            if (coroutine_is_stackful(frame))
                frame->point = NULL;
        frame_table_compact(table, 0);
    }

    if (!tracer_has_read_all(inspection->tracer))
        vector_each (frame, &table->frames)
            if (tracer_may_be_running(inspection->tracer, frame))
                frame->flags |= COROUTINE_STATE_INFERRED;

    SCOPED(vector_deinit) struct coroutine_vector on_stacks = {0};
    models_on_stacks(&inspection->models, &on_stacks);
    frame_table_merge(table, &on_stacks);
    for (size_t i = 0; i < running_count; i++)
        if (running[i].coroutine->address)
            vector_push(&on_stacks, *running[i].coroutine);
    for (size_t i = 0; i < stackful_count; i++)
        vector_push(&on_stacks, stackful[i].coroutine);
    frame_table_merge(table, &on_stacks);
}

// A link may lead to a frame that the search missed, which then has links of its own.
static void link_frames(struct inspection_state *state)
{
    for (int round = 0;; round++) {
        frame_table_merge(&state->table, &state->missed);
        state->missed.count = 0;
        snapshot_init(&state->snapshot, &state->table, &state->near);
        if (state->missed.count == 0 || round == RELINK_LIMIT)
            return;
        snapshot_deinit(&state->snapshot);
    }
}

static void drop_reused_frames(struct inspection *inspection)
{
    struct inspection_state *state = inspection->state;
    if (!review_reused_blocks(inspection->target, inspection->libc, inspection->heap,
                              &state->snapshot, state->table.frames.items))
        return;
    snapshot_deinit(&state->snapshot);
    frame_table_compact(&state->table, 0);
    link_frames(state);
}

const struct snapshot *inspection_snapshot(struct inspection *inspection)
{
    struct inspection_state *state = inspection->state;
    if (!state->has_snapshot) {
        scan_once(inspection);
        settle_frames(inspection);
        link_frames(state);
        drop_reused_frames(inspection);
        models_review(&inspection->models);
        state->has_snapshot = true;
    }
    return &state->snapshot;
}

bool inspection_coroutine_at(struct inspection *inspection, uint64_t address, struct coroutine *out)
{
    struct inspection_state *state = inspection->state;
    if (state->has_snapshot)
        return find_at(&inspection->finder, address, out);
    const struct running_coroutine *running = tracer_find_running(inspection->tracer, address);
    if (running && address) {
        *out = *running->coroutine;
        return true;
    }
    // Nothing vouches for an address that comes from outside.
    heap_allow_shortcuts(inspection->heap, false);
    bool found = find_at(&inspection->finder, address, out);
    heap_allow_shortcuts(inspection->heap, !state->has_table);
    if (found && tracer_settle(inspection->tracer, out))
        return true;
    const struct stackful *stackful = tracer_find_stackful(inspection->tracer, address);
    if (stackful)
        *out = stackful->coroutine;
    return stackful != NULL;
}

struct source_place inspection_place(struct inspection *inspection,
                                     const struct coroutine *coroutine)
{
    if (coroutine->state != COROUTINE_RUNNING)
        return point_located(coroutine->point)->place;
    const struct running_coroutine *running =
        tracer_find_running(inspection->tracer, coroutine->address);
    return running ? running->frame->place : (struct source_place){0};
}
