#include "snapshot/newcomers.h"

#include "snapshot/frame_table.h"

enum {
    // Of a large frame, the two ends hold the header, the index and most awaiters.
    FRAME_END_SIZE = 1024,
    ALLOCATORS_HEADER = 16,
    // A pointer to a frame may be to its promise, a little way in.
    REACH_BELOW = 32,
    // A fiber's saved stack pointer has its registers above it, and then the return address.
    REACH_ABOVE = 192,
    NEW_CHAIN_LIMIT = 64,     // frames in a row that all are new
    PAUSED_READ_LIMIT = 8192, // about 3 ms
};

static void append_frame_ends(const struct coroutine *frame, struct range_vector *out)
{
    uint64_t start = coroutine_start(frame);
    uint64_t end = start + (frame->point->type->size ?: MEMORY_PIECE);
    if (end - start > 2 * FRAME_END_SIZE) {
        vector_push(out, {start, start + FRAME_END_SIZE});
        start = align_down(end - FRAME_END_SIZE, WORD_SIZE);
    }
    vector_push(out, {start, end});
}

void note_frames(struct target *target, const struct coroutine_vector *frames)
{
    SCOPED(vector_deinit) struct range_vector ends = {0};
    vector_each (frame, frames) {
        ends.count = 0;
        append_frame_ends(frame, &ends);
        vector_each (end, &ends)
            target_note(target, (struct range){end->start - ALLOCATORS_HEADER,
                                               end->end + ALLOCATORS_HEADER});
    }
}

struct pursuit {
    struct target *target;
    struct memory_set *tried, next;
    size_t reads_left;
};

static void follow_word(struct pursuit *pursuit, uint64_t word)
{
    struct target *target = pursuit->target;
    if (word % WORD_SIZE != 0 || word < target->regions.items[0].start ||
        pursuit->reads_left == 0 || memory_set_holds(pursuit->tried, word) ||
        memory_set_holds(&target->noted, word))
        return;
    const struct region *region = target_region_at(target, word);
    // Reading shared memory that was never touched would allocate it.
    if (!region || !region->writable || region->shared)
        return;
    struct range around = {max_u64(word - REACH_BELOW, region->start),
                           min_u64(word + REACH_ABOVE, region->end)};
    memory_set_add(pursuit->tried, around);
    memory_set_add(&pursuit->next, around);
    pursuit->reads_left--;
}

static bool is_writable(const struct target *target, uint64_t address)
{
    const struct region *region = target_region_at(target, address);
    return region && region->writable;
}

static void follow_words(struct pursuit *pursuit, const struct range_vector *sources)
{
    uint64_t word;
    vector_each (source, sources)
        for (uint64_t at = is_writable(pursuit->target, source->start) ? source->start
                                                                       : source->end;
             at + WORD_SIZE <= source->end && target_read_word(pursuit->target, at, &word);
             at += WORD_SIZE)
            follow_word(pursuit, word);
}

void find_newcomers(const struct model_context *context, struct models *models,
                    struct memory_set *tried, struct coroutine_vector *frames,
                    struct candidate_needs *needs)
{
    struct target *target = context->target;
    struct pursuit pursuit = {target, tried,
                              .reads_left = target->is_rehearsing ? SIZE_MAX : PAUSED_READ_LIMIT};
    SCOPED(vector_deinit) struct range_vector ranges = {0};
    SCOPED(vector_deinit) struct coroutine_vector found = {0};
    target_stack_tops(target, &ranges);
    memory_set_ranges(&target->noted, MEMORY_PIECE, &ranges);
    for (int depth = 0; depth < NEW_CHAIN_LIMIT && ranges.count > 0; depth++) {
        follow_words(&pursuit, &ranges);
        ranges.count = 0;
        memory_set_ranges(&pursuit.next, MEMORY_PIECE, &ranges);
        memory_set_deinit(&pursuit.next);
        if (ranges.count > 0)
            find_candidates(context, models, &ranges, &found, needs);
        note_frames(target, &found);
        ranges.count = 0;
        vector_each (frame, &found)
            append_frame_ends(frame, &ranges);
        frames_merge(frames, &found);
        found.count = 0;
    }
}
