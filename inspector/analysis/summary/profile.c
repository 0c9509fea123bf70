#include "analysis/summary/profile.h"

#include "analysis/summary/groups.h"

struct sampling {
    struct profile *profile;
    struct inspection *inspection;
    const struct snapshot *snapshot;
    const struct profile_limits *limits;
    struct chain_groups groups;
    uint32_t *outer_parts; // for each path, the part of it that is no deeper than `outer_frames`
    struct map frames_by_point;
    struct node_vector stack; // innermost first
};

static bool same_frame(const struct profile_frame *a, const struct profile_frame *b)
{
    return same_string(a->function, b->function) && same_string(a->label, b->label) &&
           same_string(a->place.file, b->place.file) && a->place.line == b->place.line &&
           a->skipped == b->skipped && a->folded == b->folded &&
           same_string(a->operation.library, b->operation.library) &&
           same_string(a->operation.name, b->operation.name);
}

static uint32_t intern_frame(struct profile *profile, struct profile_frame frame)
{
    uint64_t hash = hash_mix(hash_string(frame.function), hash_string(frame.label) + frame.skipped);
    hash = hash_mix(hash_mix(hash, hash_string(frame.place.file)), (uint64_t)frame.place.line);
    hash = hash_mix(hash, hash_string(frame.operation.name) + frame.folded);
    struct map_entry *entry;
    while ((entry = map_insert(&profile->frames_by_hash, hash++))->number)
        if (same_frame(&profile->frames.items[entry->number - 1], &frame))
            return (uint32_t)entry->number - 1;
    frame.function = arena_string(&profile->arena, frame.function);
    frame.label = arena_string(&profile->arena, frame.label);
    frame.place.file = arena_string(&profile->arena, frame.place.file);
    frame.operation.library = arena_string(&profile->arena, frame.operation.library);
    frame.operation.name = arena_string(&profile->arena, frame.operation.name);
    vector_push(&profile->frames, frame);
    entry->number = profile->frames.count;
    return (uint32_t)entry->number - 1;
}

static struct profile_frame coroutine_frame(const struct coroutine *coroutine,
                                            struct source_place place)
{
    const struct suspend_point *point = point_located(coroutine->point);
    bool is_suspended = coroutine->state == COROUTINE_SUSPENDED;
    return (struct profile_frame){
        .function = point->type->function,
        .label =
            is_suspended && point->label ? point->label : coroutine_state_name(coroutine->state),
        .place = place,
        .is_line_inferred = is_suspended && (point->is_line_inferred || point->other_line),
        .operation = point_operation(point),
    };
}

static void push_coroutine(struct sampling *sampling, const struct coroutine *coroutine)
{
    uint64_t key =
        coroutine->state == COROUTINE_RUNNING ? coroutine->address : (uintptr_t)coroutine->point;
    struct map_entry *entry = map_insert(&sampling->frames_by_point, key << 2 | coroutine->state);
    if (!entry->number) {
        struct source_place place = inspection_place(sampling->inspection, coroutine);
        entry->number = 1 + intern_frame(sampling->profile, coroutine_frame(coroutine, place));
    }
    vector_push(&sampling->stack, (uint32_t)entry->number - 1);
}

static void push_gap(struct sampling *sampling, uint64_t skipped)
{
    vector_push(&sampling->stack,
                intern_frame(sampling->profile, (struct profile_frame){.skipped = skipped}));
}

// Takes the same time however deep the path is.
static void push_path(struct sampling *sampling, uint32_t path)
{
    const struct chain_path *paths = sampling->groups.paths.items;
    for (uint32_t inner = 0; path != NO_PATH; path = paths[path].outer, inner++) {
        uint32_t outer_part = sampling->outer_parts[path];
        if (inner == sampling->limits->inner_frames && outer_part != path) {
            push_gap(sampling, paths[path].depth - paths[outer_part].depth);
            path = outer_part;
        }
        push_coroutine(sampling, &sampling->snapshot->coroutines[paths[path].member]);
    }
}

// A fiber's frames are those on its stack.
static void push_fiber(struct sampling *sampling, const struct coroutine *fiber)
{
    const struct trace *trace = trace_coroutine(sampling->inspection->tracer, fiber);
    size_t count = 0, inner = sampling->limits->inner_frames,
           outer = sampling->limits->outer_frames;
    while (count < trace->frame_count && trace->frames[count].link != TRACE_SWITCHED_BY)
        count++;
    for (size_t i = 0; i < count; i++) {
        if (i == inner && count - i > outer) {
            push_gap(sampling, count - i - outer);
            i = count - outer;
        }
        const struct trace_frame *frame = &trace->frames[i];
        struct profile_frame plain = {.function = frame->function, .place = frame->place};
        plain.operation =
            runtimes_operation(&sampling->inspection->runtimes, frame->library, frame->function);
        if (frame->coroutine)
            plain = coroutine_frame(frame->coroutine, frame->place);
        vector_push(&sampling->stack, intern_frame(sampling->profile, plain));
        if (frame->repeats)
            push_gap(sampling, frame->repeats);
    }
    if (count == 0)
        push_coroutine(sampling, fiber);
}

static struct profile_stack *intern_stack(struct profile *profile, struct node_vector *frames)
{
    uint64_t hash = 0;
    for (size_t i = 0; i < frames->count / 2; i++) {
        uint32_t inner = frames->items[i];
        frames->items[i] = frames->items[frames->count - 1 - i];
        frames->items[frames->count - 1 - i] = inner;
    }
    vector_each (frame, frames)
        hash = hash_mix(hash + 1, *frame);
    struct map_entry *entry;
    while ((entry = map_insert(&profile->stacks_by_hash, hash++))->number) {
        struct profile_stack *stack = &profile->stacks.items[entry->number - 1];
        if (stack->depth == frames->count &&
            (!frames->items ||
             memcmp(stack->frames, frames->items, frames->count * sizeof(uint32_t)) == 0))
            return stack;
    }
    const uint32_t *copy = arena_copy(&profile->arena, frames->items, frames->count, sizeof(*copy));
    vector_push(&profile->stacks, (struct profile_stack){.frames = copy, .depth = frames->count});
    entry->number = profile->stacks.count;
    return vector_last(&profile->stacks);
}

static void add_chains(struct sampling *sampling, uint32_t innermost, uint64_t count,
                       uint64_t inferred_count)
{
    const struct coroutine *coroutine = &sampling->snapshot->coroutines[innermost];
    uint32_t path = sampling->groups.path_of[innermost];
    sampling->stack.count = 0;
    if (coroutine_is_stackful(coroutine))
        push_fiber(sampling, coroutine);
    else
        push_coroutine(sampling, coroutine);
    push_path(sampling, sampling->groups.paths.items[path].outer);
    struct profile_stack *stack = intern_stack(sampling->profile, &sampling->stack);
    stack->count += count;
    stack->inferred_count += inferred_count;
    stack->example = coroutine->address;
    sampling->profile->chain_count += count;
}

void profile_add_sample(struct profile *profile, struct inspection *inspection,
                        const struct profile_limits *limits)
{
    const struct snapshot *snapshot = inspection_snapshot(inspection);
    struct sampling sampling = {profile, inspection, snapshot, limits};
    chain_groups_init(&sampling.groups, snapshot);
    const struct chain_path *paths = sampling.groups.paths.items;
    sampling.outer_parts = must_allocate(sampling.groups.paths.count, sizeof(uint32_t));
    for (uint32_t path = 0; path < sampling.groups.paths.count; path++)
        sampling.outer_parts[path] = paths[path].depth <= limits->outer_frames
                                         ? path
                                         : sampling.outer_parts[paths[path].outer];

    for (size_t rank = 0; rank < sampling.groups.ranked.count; rank++) {
        const struct chain_path *path = &paths[sampling.groups.ranked.items[rank]];
        if (rank < limits->stacks) {
            add_chains(&sampling, path->member, path->chain_count, path->inferred_count);
        } else {
            profile->left_out += path->chain_count;
            profile->chain_count += path->chain_count;
        }
    }
    for (uint32_t i = 0; i < snapshot->count; i++)
        if (snapshot->coroutines[i].state == COROUTINE_RUNNING &&
            !(snapshot->marks[i] & SNAPSHOT_HAS_CHILD))
            add_chains(&sampling, i, 1, 0);

    chain_groups_deinit(&sampling.groups);
    free(sampling.outer_parts);
    map_deinit(&sampling.frames_by_point);
    vector_deinit(&sampling.stack);
}

// Appends a stack's frames, innermost first, as `folded` has them.
static void fold_stack(const struct profile *profile, const struct profile_stack *stack,
                       struct profile *folded, struct node_vector *out)
{
    const struct profile_frame *frames = profile->frames.items;
    bool has_users = false;
    for (size_t i = 0; i < stack->depth; i++)
        has_users |= !frames[stack->frames[i]].operation.library;
    for (size_t left = stack->depth; left > 0;) {
        struct library_run run = {0};
        while (has_users && left > 0 && frames[stack->frames[left - 1]].operation.library)
            library_run_add(&run, frames[stack->frames[--left]].operation);
        struct profile_frame frame = {.operation = library_run_operation(&run, left > 0),
                                      .folded = run.count};
        vector_push(out,
                    intern_frame(folded, run.count > 0 ? frame : frames[stack->frames[--left]]));
    }
}

void profile_fold_libraries(struct profile *profile)
{
    struct profile folded = {.chain_count = profile->chain_count, .left_out = profile->left_out};
    SCOPED(vector_deinit) struct node_vector frames = {0};
    vector_each (stack, &profile->stacks) {
        frames.count = 0;
        fold_stack(profile, stack, &folded, &frames);
        struct profile_stack *merged = intern_stack(&folded, &frames);
        merged->count += stack->count;
        merged->inferred_count += stack->inferred_count;
        merged->example = stack->example;
    }
    profile_deinit(profile);
    *profile = folded;
}

static int compare_stacks(const void *left, const void *right)
{
    const struct profile_stack *a = left, *b = right;
    return a->count != b->count ? compare_u64(b->count, a->count)
                                : compare_u64(a->example, b->example);
}

void profile_sort(struct profile *profile)
{
    vector_sort(&profile->stacks, compare_stacks);
}

void profile_deinit(struct profile *profile)
{
    vector_deinit(&profile->frames);
    vector_deinit(&profile->stacks);
    map_deinit(&profile->frames_by_hash);
    map_deinit(&profile->stacks_by_hash);
    arena_deinit(&profile->arena);
}
