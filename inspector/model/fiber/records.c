#include "model/fiber/records.h"

#include "model/fiber/code.h"
#include "model/fiber/memory.h"
#include "model/fiber/shape.h"
#include "unwind/saved.h"

enum {
    PAGE_WORDS = 512
};

static void sight_record(struct fibers *fibers, uint64_t record, struct sighting_vector *out)
{
    struct target *target = fibers_target(fibers);
    struct saved_fcontext saved;
    uint64_t address = fcontext_registers_address(record);
    if (!target_read(target, address, &saved, sizeof(saved)))
        return;
    struct sighting sighting = {
        .state = SIGHTED_SUSPENDED,
        .library = LIBRARY_FCONTEXT,
        .registers = fcontext_registers(&saved, address),
        .record = record,
    };
    uint64_t pc = registers_pc(&sighting.registers);
    if (!target_module_at(target, pc) || (!can_lead_to(fibers, pc, ROUTINE_JUMP_FCONTEXT) &&
                                          !can_lead_to(fibers, pc, ROUTINE_ONTOP_FCONTEXT)))
        return;
    enum path_end end = follow_sighting(fibers, &sighting);
    if ((end == PATH_AT_BASE || end == PATH_AT_THREAD_START) && sighting.shape->is_possible &&
        sighting.library == LIBRARY_FCONTEXT)
        vector_push(out, sighting);
}

static void search_range(struct fibers *fibers, struct range range, struct sighting_vector *out)
{
    uint64_t words[PAGE_WORDS];
    for (uint64_t at = align_up(range.start, WORD_SIZE), end; at < range.end; at = end) {
        end = min_u64(align_down(at, sizeof(words)) + sizeof(words), range.end);
        size_t count = (end - at) / WORD_SIZE;
        if (!target_read(fibers_target(fibers), at, words, count * WORD_SIZE))
            continue;
        for (size_t i = 0; i < count; i++)
            if (may_start_fcontext(words[i]))
                sight_record(fibers, at + i * WORD_SIZE, out);
    }
}

void find_records(struct fibers *fibers, const struct range_vector *data, struct range stack,
                  struct sighting_vector *out)
{
    size_t first = count_up_to(data->items, data->count, sizeof(struct range),
                               offsetof(struct range, end), stack.start);
    for (size_t i = first; i < data->count && data->items[i].start < stack.end; i++)
        search_range(fibers,
                     (struct range){max_u64(stack.start, data->items[i].start),
                                    min_u64(stack.end, data->items[i].end)},
                     out);
}

// Boost's own libraries keep a fiber's handle on that fiber's stack.
static bool holds_own_handle(struct fibers *fibers, const struct sighting *sighting)
{
    if (!sighting->base)
        return false;
    uint64_t word, top = sighting->bounds.range.end;
    for (uint64_t at = align_down(top, WORD_SIZE) - WORD_SIZE;
         at >= sighting->sp && target_read_word(fibers_target(fibers), at, &word); at -= WORD_SIZE)
        if (word == sighting->record)
            return true;
    return false;
}

// How strongly the words that point to a record speak for it.
enum support {
    SUPPORT_NONE,
    SUPPORT_STACK, // which keeps copies of old handles too
    SUPPORT_HEAP,
    SUPPORT_OWN,
};

static bool is_within(const struct range_vector *sorted, uint64_t address)
{
    const struct range *range = vector_floor(sorted, start, address);
    return range && range_holds(*range, address);
}

static void weigh_holders(struct fibers *fibers, const struct range_vector *stacks,
                          struct map *supports)
{
    SCOPED(vector_deinit) struct address_vector records = {0};
    SCOPED(vector_deinit) struct address_vector holders = {0};
    map_each (entry, supports)
        vector_push(&records, entry->key);
    vector_sort(&records, compare_leading_u64);
    struct frame_finder *finder = fibers->model.context->finder;
    finder->holders(finder, &records, &holders);
    vector_sort(&holders, compare_leading_u64);

    struct target *target = fibers_target(fibers);
    SCOPED(vector_deinit) struct range_vector thread_stacks = {0};
    vector_each (thread, &target->threads)
        vector_push(&thread_stacks, thread_stack(fibers, thread));
    vector_sort(&thread_stacks, compare_leading_u64);
    vector_each (holder, &holders) {
        uint64_t record;
        struct map_entry *entry =
            target_read_word(target, *holder, &record) ? map_find(supports, record) : NULL;
        if (entry && !is_dead_memory(fibers, *holder))
            entry->number = max_u64(entry->number,
                                    is_within(stacks, *holder) || is_within(&thread_stacks, *holder)
                                        ? SUPPORT_STACK
                                        : SUPPORT_HEAP);
    }
}

static int compare_bases(const void *left, const void *right)
{
    const struct sighting *a = left, *b = right;
    return a->base != b->base ? compare_u64(a->base, b->base) : compare_u64(b->record, a->record);
}

static void drop_repeats(struct sighting_vector *sorted)
{
    size_t kept = 0;
    vector_each (sighting, sorted)
        if (kept == 0 || sorted->items[kept - 1].record != sighting->record)
            sorted->items[kept++] = *sighting;
    sorted->count = kept;
}

// Just past the last sighting that has the same base as `first`.
static size_t rivals_end(const struct sighting_vector *sightings, size_t first)
{
    size_t end = first + 1;
    while (end < sightings->count && sightings->items[end].base == sightings->items[first].base)
        end++;
    return end;
}

// Without bounds of its own, it may be a stack that has since become part of something else.
static bool needs_handle(const struct sighting *sighting)
{
    return sighting->base && sighting->bounds.origin == BOUNDS_MAPPING;
}

static uint64_t support_of(const struct map *supports, const struct sighting *sighting)
{
    const struct map_entry *entry = map_find(supports, sighting->record);
    return entry ? entry->number : SUPPORT_NONE;
}

void keep_live_records(struct fibers *fibers, const struct range_vector *stacks,
                       struct sighting_vector *sightings)
{
    vector_sort(sightings, compare_bases);
    drop_repeats(sightings);
    struct sighting *all = sightings->items;
    SCOPED(map_deinit) struct map supports = {0};
    bool is_any_open = false;
    for (size_t first = 0, end; first < sightings->count; first = end) {
        end = rivals_end(sightings, first);
        if (end - first == 1 && !needs_handle(&all[first]))
            continue;
        bool is_open = true;
        for (size_t i = first; i < end; i++) {
            bool is_own = holds_own_handle(fibers, &all[i]);
            map_insert(&supports, all[i].record)->number = is_own ? SUPPORT_OWN : SUPPORT_NONE;
            is_open &= !is_own;
        }
        is_any_open |= is_open;
    }
    if (is_any_open)
        weigh_holders(fibers, stacks, &supports);

    size_t kept = 0;
    for (size_t first = 0, end; first < sightings->count; first = end) {
        end = rivals_end(sightings, first);
        struct sighting best = all[first];
        for (size_t i = first + 1; i < end; i++) {
            if (support_of(&supports, &all[i]) > support_of(&supports, &best))
                best = all[i];
            else if (support_of(&supports, &all[i]) == support_of(&supports, &best))
                best.is_inferred = true;
        }
        if (!needs_handle(&best) || support_of(&supports, &best) != SUPPORT_NONE)
            all[kept++] = best;
    }
    sightings->count = kept;
}
