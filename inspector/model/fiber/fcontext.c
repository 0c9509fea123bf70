// What Boost.Context adds: the bounds of its stacks, and the fibers that have never run.
#include "model/fiber/clues.h"
#include "model/fiber/code.h"
#include "model/fiber/memory.h"
#include "model/fiber/shape.h"

enum {
    // Where Boost.Context's own classes put their description of a stack, from its base.
    USUAL_DESCRIPTION_OFFSET = 72,
    USUAL_DESCRIPTION_ALIGNMENT = 256,
    GUARD_SIZE = 4096, // counted as part of the stack
    DESCRIPTION_DEPTH_LIMIT = 1024,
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
static bool try_unstarted(struct fibers *fibers, uint64_t clue, struct candidate *out)
{
    uint64_t words[3];
    enum library_kind library;
    if (!target_read(fibers_target(fibers), clue - WORD_SIZE, words, sizeof(words)) ||
        words[2] >= words[1] || !is_base_address(fibers, words[2], &library))
        return false;
    *out = (struct candidate){.state = CANDIDATE_UNSTARTED,
                              .reason = REASON(RECORD, "its stack is as make_fcontext() left it")};
    registers_set(&out->registers, architecture.pc, words[0]);
    registers_set(&out->registers, architecture.sp, clue + WORD_SIZE);
    if (follow_candidate(fibers, out) != PATH_AT_BASE)
        return false;
    out->bounds = find_bounds(fibers, out->base);
    return is_stack_alive(fibers, out);
}

static void find_unstarted(struct fibers *fibers, struct candidate_vector *out)
{
    SCOPED(vector_deinit) struct address_vector clues = {0};
    find_clues(fibers, CLUE_FCONTEXT_BASE, &clues);
    struct candidate unstarted;
    // A return address lies between two 16-byte boundaries, so this is the other copy.
    vector_each (clue, &clues)
        if (*clue % 16 == 0 && try_unstarted(fibers, *clue, &unstarted))
            vector_push(out, unstarted);
}

static uint64_t base_above(struct fibers *fibers, uint64_t address)
{
    SCOPED(vector_deinit) struct address_vector clues = {0};
    find_clues(fibers, CLUE_FCONTEXT_BASE, &clues);
    struct range stack;
    vector_each (clue, &clues)
        if (*clue > address && read_usual_description(fibers, *clue, &stack))
            return range_holds(stack, address) ? *clue : 0;
    return 0;
}

const struct library fcontext_library = {find_bounds, find_unstarted, base_above};
