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

// Until the first switch, make_fcontext()'s own record is in place. Where calls push, it ends in
// the function and two base addresses, and a return address lies between two 16-byte boundaries.
static bool read_pushed_start(struct fibers *fibers, uint64_t clue, struct registers *out)
{
    uint64_t words[3];
    enum library_kind library;
    if (clue % 16 != 0 ||
        !target_read(fibers_target(fibers), clue - WORD_SIZE, words, sizeof(words)) ||
        words[2] >= words[1] || !is_base_address(fibers, words[2], &library))
        return false;
    registers_set(out, architecture.pc, words[0]);
    registers_set(out, architecture.sp, clue + WORD_SIZE);
    return true;
}

// Elsewhere it ends in the link register, the function, and a word of padding.
static bool read_linked_start(struct fibers *fibers, uint64_t clue, struct registers *out)
{
    uint64_t words[3];
    if (!target_read(fibers_target(fibers), clue, words, sizeof(words)) || !words[1] ||
        !code_holds(fibers_code(fibers), words[1]))
        return false;
    registers_set(out, architecture.link_register, words[0]);
    registers_set(out, architecture.pc, words[1]);
    registers_set(out, architecture.sp, clue + sizeof(words));
    return clue % 16 != 0;
}

static bool try_unstarted(struct fibers *fibers, uint64_t clue, struct candidate *out)
{
    *out = (struct candidate){.state = CANDIDATE_UNSTARTED,
                              .reason = REASON(RECORD, "its stack is as make_fcontext() left it")};
    if (!(architecture.link_register == NO_REGISTER ? read_pushed_start : read_linked_start)(
            fibers, clue, &out->registers))
        return false;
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
    vector_each (clue, &clues)
        if (try_unstarted(fibers, *clue, &unstarted))
            vector_push(out, unstarted);
}

static uint64_t base_above(struct fibers *fibers, uint64_t address)
{
    SCOPED(vector_deinit) struct address_vector clues = {0};
    find_clues(fibers, CLUE_FCONTEXT_BASE, &clues);
    struct range stack;
    // Where calls do not push, the first function keeps that address at the far end of its frame.
    uint64_t reach = architecture.link_register == NO_REGISTER ? 0 : DESCRIPTION_DEPTH_LIMIT;
    vector_each (clue, &clues)
        for (uint64_t base = *clue; base > address && base - *clue <= reach; base += WORD_SIZE)
            if (read_usual_description(fibers, base, &stack))
                return range_holds(stack, address) ? base : 0;
    return 0;
}

const struct library fcontext_library = {find_bounds, find_unstarted, base_above};
