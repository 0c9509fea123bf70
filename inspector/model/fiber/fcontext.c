// Fibers made by Boost.Context. The clues are the bases. A suspended fiber's registers lie in a
// record on top of its own stack, and the address of that record is the handle that resumes it.
#include "model/fiber/boost.h"
#include "model/fiber/code.h"
#include "model/fiber/memory.h"
#include "model/fiber/records.h"
#include "model/fiber/shape.h"

enum {
    // Where Boost.Context's own classes put their description of a stack, from its base.
    USUAL_DESCRIPTION_OFFSET = 72,
    USUAL_DESCRIPTION_ALIGNMENT = 256,
    GUARD_SIZE = 4096, // counted as part of the stack
    DESCRIPTION_DEPTH_LIMIT = 1024,
    OVERFLOW_REACH = 16 * 1024,
};

// How much of a stack's top the library and the fiber's function object may take.
#define HEADROOM_LIMIT (64 * KIB)

// Boost's stack_context, at `address`: the size, and then the top.
static bool read_description(struct fibers *fibers, uint64_t base, uint64_t address,
                             struct range *out)
{
    struct target *target = fibers_target(fibers);
    uint64_t words[2];
    if (!target_read(target, address, words, sizeof(words)))
        return false;
    uint64_t size = words[0], top = words[1];
    *out = (struct range){top - size, top};
    return top > address && top - address <= HEADROOM_LIMIT && size > top - base &&
           size <= 4 * GIB && target_region_at(target, top - size / 2);
}

static bool read_usual_description(struct fibers *fibers, uint64_t base, struct range *out)
{
    uint64_t usual = base + USUAL_DESCRIPTION_OFFSET;
    return usual % USUAL_DESCRIPTION_ALIGNMENT == 0 && read_description(fibers, base, usual, out);
}

static struct bounds find_bounds(struct fibers *fibers, uint64_t base)
{
    struct range stack;
    if (read_usual_description(fibers, base, &stack))
        return (struct bounds){stack, BOUNDS_DECLARED};
    // Boost.Coroutine has it elsewhere. So that a neighbour's data cannot pass for it, the stack
    // that it describes must fit its memory.
    struct range memory = memory_around(fibers, base);
    for (uint64_t at = base + WORD_SIZE; at < min_u64(base + DESCRIPTION_DEPTH_LIMIT, memory.end);
         at += WORD_SIZE)
        if (read_description(fibers, base, at, &stack) && stack.end <= memory.end &&
            stack.start + GUARD_SIZE >= memory.start && (stack.end - stack.start) % WORD_SIZE == 0)
            return (struct bounds){stack, BOUNDS_DECLARED};
    return guess_bounds(fibers, base, base + WORD_SIZE);
}

// Until the first switch, make_fcontext()'s own record is in place, and ends in two base addresses.
static bool sight_unstarted(struct fibers *fibers, uint64_t clue, struct sighting *out)
{
    uint64_t words[3];
    enum library_kind library;
    if (!target_read(fibers_target(fibers), clue - WORD_SIZE, words, sizeof(words)) ||
        words[2] >= words[1] || !is_base_address(fibers, words[2], &library))
        return false;
    *out = (struct sighting){.state = SIGHTED_UNSTARTED};
    registers_set(&out->registers, architecture.pc, words[0]);
    registers_set(&out->registers, architecture.sp, clue + WORD_SIZE);
    if (follow_sighting(fibers, out) != PATH_AT_BASE)
        return false;
    out->bounds = find_bounds(fibers, out->base);
    return is_stack_alive(fibers, out);
}

// Searches a stack, less what the search of the one before has covered.
static void search_stack(struct fibers *fibers, const struct range_vector *data, struct range stack,
                         struct range *searched, struct sighting_vector *out)
{
    // A fiber that has overflowed is suspended below its stack.
    stack.start -= min_u64(stack.start, OVERFLOW_REACH);
    size_t kept = out->count;
    if (stack.start > searched->end)
        *searched = (struct range){stack.start, stack.start};
    find_records(fibers, data, (struct range){stack.start, searched->start}, out);
    find_records(fibers, data, (struct range){searched->end, stack.end}, out);
    *searched = (struct range){min_u64(stack.start, searched->start), stack.end};

    // All that needs the stack's memory is done while that is at hand.
    for (size_t i = kept; i < out->count; i++) {
        struct sighting *sighting = &out->items[i];
        if (!sighting->base)
            continue;
        sighting->bounds = find_bounds(fibers, sighting->base);
        if (!is_stack_alive(fibers, sighting))
            continue;
        boost_judge(fibers, sighting);
        out->items[kept++] = *sighting;
    }
    out->count = kept;
}

static void sight(struct fibers *fibers, struct sighting_vector *out)
{
    SCOPED(vector_deinit) struct address_vector clues = {0};
    find_clues(fibers, LIBRARY_FCONTEXT, &clues);
    SCOPED(vector_deinit) struct range_vector data = {0};
    if (clues.count > 0)
        target_data_ranges(fibers_target(fibers), &data);

    SCOPED(vector_deinit) struct range_vector stacks = {0};
    SCOPED(vector_deinit) struct sighting_vector found = {0};
    struct range searched = {0};
    vector_each (clue, &clues) {
        struct sighting unstarted;
        // A return address lies between two 16-byte boundaries. Copies of it lie anywhere.
        if (*clue % 16 == 0 && sight_unstarted(fibers, *clue, &unstarted)) {
            vector_push(out, unstarted);
        } else if (*clue % 16 != 0) {
            vector_push(&stacks, {find_bounds(fibers, *clue).range.start, *clue});
            search_stack(fibers, &data, *vector_last(&stacks), &searched, &found);
        }
    }
    vector_sort(&stacks, compare_leading_u64);
    keep_live_records(fibers, &stacks, &found);
    vector_each (sighting, &found)
        vector_push(out, *sighting);
}

static uint64_t base_above(struct fibers *fibers, uint64_t address)
{
    SCOPED(vector_deinit) struct address_vector clues = {0};
    find_clues(fibers, LIBRARY_FCONTEXT, &clues);
    struct range stack;
    vector_each (clue, &clues)
        if (*clue > address && read_usual_description(fibers, *clue, &stack))
            return range_holds(stack, address) ? *clue : 0;
    return 0;
}

static void find_switchers(struct fibers *fibers, const struct sighting *running,
                           struct registers_vector *out)
{
    SCOPED(vector_deinit) struct range_vector stacks = {0};
    vector_push(&stacks, thread_stack(fibers, running->thread));
    SCOPED(vector_deinit) struct sighting_vector found = {0};
    find_records(fibers, &stacks, stacks.items[0], &found);
    size_t kept = 0;
    vector_each (sighting, &found)
        if (!sighting->base)
            found.items[kept++] = *sighting;
    found.count = kept;
    keep_live_records(fibers, &stacks, &found);
    if (found.count == 1 && !found.items[0].is_inferred)
        vector_push(out, found.items[0].registers);
}

const struct library fcontext_library = {"jump_fcontext", sight, find_bounds, base_above,
                                         find_switchers};
