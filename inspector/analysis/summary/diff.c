#include "analysis/summary/diff.h"

#include "analysis/summary/census.h"
#include "base/names.h"

// JSON holds only valid text, so a name that is not must compare as it would once saved.
static const char *as_saved(struct arena *arena, const char *string)
{
    SCOPED(text_deinit) struct text valid = {0};
    for (const char *at = string; at && *at;) {
        uint32_t character;
        bool is_printable;
        size_t length = decode_character(at, strnlen(at, 4), &character, &is_printable);
        text_append_bytes(&valid, length ? at : "\uFFFD", length ? length : strlen("\uFFFD"));
        at += max_u64(length, 1);
    }
    return string ? arena_string(arena, text_string(&valid)) : NULL;
}

// Older lists name a lambda without its place, so that is not compared.
static uint64_t hash_function(const char *function)
{
    uint64_t hash = 0;
    for (const char *at = function ?: ""; *at; at++) {
        if (*at == '{' && starts_with(at, "{lambda"))
            at = name_skip(at) - 1;
        hash = hash_mix(hash, (unsigned char)*at);
    }
    return hash;
}

static bool same_point(const struct named_point *a, const struct named_point *b)
{
    return a->place.line == b->place.line &&
           (same_string(a->function, b->function) ||
            hash_function(a->function) == hash_function(b->function)) &&
           same_string(a->state, b->state) && same_string(a->label, b->label) &&
           same_string(a->place.file, b->place.file);
}

uint32_t diff_intern_point(struct diff *diff, const struct named_point *point)
{
    uint64_t hash = hash_mix(hash_function(point->function), hash_string(point->label) + 1);
    hash = hash_mix(hash_mix(hash, hash_string(point->state)), (uint64_t)point->place.line);
    hash = hash_mix(hash, hash_string(point->place.file));
    struct map_entry *entry;
    while ((entry = map_insert(&diff->points_by_hash, hash++))->number)
        if (same_point(&diff->points.items[entry->number - 1].point, point))
            return (uint32_t)entry->number - 1;
    struct named_point copy = {
        .function = arena_string(&diff->arena, point->function),
        .state = arena_string(&diff->arena, point->state),
        .label = arena_string(&diff->arena, point->label),
        .place = {arena_string(&diff->arena, point->place.file), point->place.line},
        .operation = {arena_string(&diff->arena, point->operation.library),
                      arena_string(&diff->arena, point->operation.name)},
    };
    vector_push(&diff->points, (struct point_change){.point = copy});
    entry->number = diff->points.count;
    return (uint32_t)entry->number - 1;
}

void diff_add(struct diff *diff, enum side side, struct diff_entry entry, uint64_t size,
              bool is_inferred)
{
    struct point_change *change = &diff->points.items[entry.point];
    change->counts[side]++;
    change->bytes[side] += size;
    change->inferred_count += is_inferred;
    diff->counts[side]++;
    diff->bytes[side] += size;
    vector_push(&diff->entries[side], entry);
}

void diff_add_snapshot(struct diff *diff, enum side side, struct inspection *inspection)
{
    const struct snapshot *snapshot = inspection_snapshot(inspection);
    SCOPED(census_deinit) struct census census;
    census_init(&census, snapshot);
    SCOPED(arena_deinit) struct arena names = {0};
    uint32_t *points = arena_allocate(&names, census.sites.count, sizeof(*points));
    for (size_t i = 0; i < census.sites.count; i++) {
        const struct coroutine *sample = &snapshot->coroutines[census.sites.items[i].sample];
        struct source_place place = inspection_place(inspection, sample);
        bool is_running = sample->state == COROUTINE_RUNNING;
        points[i] = diff_intern_point(
            diff,
            &(struct named_point){
                .function = as_saved(&names, sample->point->type->function),
                .state = coroutine_state_name(sample->state),
                .label = is_running ? NULL : as_saved(&names, point_located(sample->point)->label),
                .place = {as_saved(&names, place.file), place.line},
                .operation = point_operation(sample->point),
            });
    }
    for (uint32_t i = 0; i < snapshot->count; i++) {
        const struct coroutine *coroutine = &snapshot->coroutines[i];
        if (snapshot->marks[i] & SNAPSHOT_PROBABLY_DEAD) {
            diff->probably_dead++;
            continue;
        }
        diff_add(diff, side, (struct diff_entry){coroutine->address, points[census.site_of[i]]},
                 coroutine->point->type->size, coroutine->flags & COROUTINE_STATE_INFERRED);
    }
}

static void sort_entries(struct diff *diff, enum side side)
{
    const struct diff_entry *entries = diff->entries[side].items;
    for (size_t i = 1; i < diff->entries[side].count; i++) {
        if (entries[i].address < entries[i - 1].address) {
            vector_sort(&diff->entries[side], compare_leading_u64);
            return;
        }
    }
}

static void find_unmoved(struct diff *diff)
{
    const struct diff_entry *before = diff->entries[SIDE_BEFORE].items;
    size_t next = 0, count = diff->entries[SIDE_BEFORE].count;
    vector_each (after, &diff->entries[SIDE_AFTER]) {
        while (next < count && before[next].address < after->address)
            next++;
        if (next == count || before[next].address != after->address)
            continue;
        struct point_change *change = &diff->points.items[after->point];
        if (before[next++].point == after->point) {
            vector_push(&change->unmoved, after->address);
            diff->unmoved_count++;
        }
    }
}

static int compare_names(const char *a, const char *b)
{
    return strcmp(a ? a : "", b ? b : "");
}

static int compare_changes(const void *left, const void *right)
{
    const struct point_change *a = left, *b = right;
    if (point_growth(a) != point_growth(b))
        return point_growth(a) > point_growth(b) ? -1 : 1;
    int order = compare_u64(b->counts[SIDE_AFTER], a->counts[SIDE_AFTER]);
    order = order ? order : compare_names(a->point.function, b->point.function);
    order =
        order ? order : compare_u64((uint64_t)a->point.place.line, (uint64_t)b->point.place.line);
    order = order ? order : compare_names(a->point.label, b->point.label);
    return order ? order : compare_names(a->point.state, b->point.state);
}

void diff_compare(struct diff *diff)
{
    sort_entries(diff, SIDE_BEFORE);
    sort_entries(diff, SIDE_AFTER);
    find_unmoved(diff);
    vector_sort(&diff->points, compare_changes);
}

static void merge_change(struct point_change *into, struct point_change *change)
{
    for (enum side side = 0; side < SIDE_COUNT; side++) {
        into->counts[side] += change->counts[side];
        into->bytes[side] += change->bytes[side];
    }
    into->inferred_count += change->inferred_count;
    vector_each (address, &change->unmoved)
        vector_push(&into->unmoved, *address);
    vector_deinit(&change->unmoved);
}

void diff_fold_libraries(struct diff *diff)
{
    bool has_users = false;
    vector_each (change, &diff->points)
        has_users |= !change->point.operation.library;
    if (!has_users)
        return;
    SCOPED(map_deinit) struct map by_operation = {0};
    size_t kept = 0;
    vector_each (each, &diff->points) {
        struct point_change change = *each;
        struct library_operation operation = change.point.operation;
        if (operation.library) {
            struct map_entry *entry = map_insert(&by_operation, operation_hash(operation));
            if (entry->pointer) {
                merge_change(entry->pointer, &change);
                continue;
            }
            entry->pointer = &diff->points.items[kept];
            change.point = (struct named_point){.operation = operation};
        }
        diff->points.items[kept++] = change;
    }
    diff->points.count = kept;
    vector_sort(&diff->points, compare_changes);
}

void diff_deinit(struct diff *diff)
{
    vector_each (change, &diff->points)
        vector_deinit(&change->unmoved);
    vector_deinit(&diff->points);
    for (enum side side = 0; side < SIDE_COUNT; side++)
        vector_deinit(&diff->entries[side]);
    map_deinit(&diff->points_by_hash);
    arena_deinit(&diff->arena);
}
