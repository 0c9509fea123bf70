#include "model/fiber/memory.h"

#include "model/fiber/code.h"
#include "model/fiber/shape.h"

enum {
    // How far from a base the end of its block or mapping may be, for the stack to be all of it.
    HEADROOM_LIMIT = 4 * PAGE_BYTES,
    // How far below a stack to look for the frames of an overflow that is over.
    SPILL_LIMIT = 1024,
    // Above its base a runtime leaves a little room, for alignment, arguments or a red zone.
    TOP_ROOM_LIMIT = 256,
    // With no red zone, a store that also moves the stack pointer reaches this far below it.
    PUSH_REACH = 512,
};

#define GUESSED_SIZE_LIMIT (8 * MIB)

struct range thread_stack(struct fibers *fibers, const struct thread *thread)
{
    return libc_thread_stack(fibers->model.context->libc, thread);
}

bool is_on_a_threads_stack(struct fibers *fibers, uint64_t address)
{
    struct range_vector *stacks = &fibers->pause.thread_stacks;
    if (stacks->count == 0) {
        vector_each (thread, &fibers_target(fibers)->threads)
            vector_push(stacks, thread_stack(fibers, thread));
        vector_sort(stacks, compare_leading_u64);
    }
    const struct range *stack = vector_floor(stacks, start, address);
    return stack && address < stack->end;
}

bool is_at_top(struct fibers *fibers, uint64_t address)
{
    return memory_around(fibers, address).end - address <= TOP_ROOM_LIMIT;
}

static bool has_guard_below(const struct target *target, uint64_t address)
{
    const struct region *below = target_region_at(target, address - 1);
    return !below || !below->writable;
}

static const struct range_vector *unused_stacks(struct fibers *fibers)
{
    struct fiber_pause *pause = &fibers->pause;
    struct target *target = fibers_target(fibers);
    if (pause->has_unused_stacks)
        return &pause->unused_stacks;
    pause->has_unused_stacks = true;
    vector_each (thread, &target->threads) {
        struct range stack = thread_stack(fibers, thread);
        struct candidate candidate = {.registers = thread->registers, .thread = thread};
        // A fiber's or a signal handler's stack may be an array on the thread's own.
        if (range_holds(stack, registers_sp(&thread->registers)) &&
            follow_candidate(fibers, &candidate) == PATH_AT_THREAD_START)
            vector_push(&pause->unused_stacks,
                        {stack.start, min_u64(candidate.sp, registers_sp(&thread->registers)) -
                                          architecture.red_zone});
    }
    vector_sort(&pause->unused_stacks, compare_leading_u64);
    return &pause->unused_stacks;
}

static bool is_unused_stack(struct fibers *fibers, uint64_t address)
{
    const struct range_vector *unused = unused_stacks(fibers);
    const struct range *stack = vector_floor(unused, start, address);
    return stack && range_holds(*stack, address);
}

bool is_dead_memory(struct fibers *fibers, uint64_t address)
{
    return is_unused_stack(fibers, address) ||
           heap_block_at(fibers->model.context->heap, address).status == HEAP_FREE;
}

bool is_stack_alive(struct fibers *fibers, const struct candidate *candidate)
{
    struct range stack = candidate->bounds.range;
    struct heap_block block = heap_block_at(fibers->model.context->heap, candidate->base);
    return block.status != HEAP_FREE && !is_unused_stack(fibers, candidate->base) &&
           (block.status != HEAP_ALLOCATED ||
            (block.start <= stack.start && stack.end <= block.start + block.size));
}

bool may_be_freed(struct fibers *fibers, const struct candidate *candidate)
{
    struct target *target = fibers_target(fibers);
    struct range stack = candidate->bounds.range;
    if (heap_is_readable(fibers->model.context->heap))
        return false;
    uint64_t record = candidate->holder ?: candidate->record;
    if (record && !range_holds(stack, record) && !target_module_at(target, record) &&
        !is_on_a_threads_stack(fibers, record))
        return true;
    return !target_module_at(target, stack.start) && !has_guard_below(target, stack.start) &&
           !has_guard_below(target, stack.start + PAGE_BYTES);
}

struct range memory_around(struct fibers *fibers, uint64_t address)
{
    struct heap_block block = heap_block_at(fibers->model.context->heap, address);
    if (block.status != HEAP_UNKNOWN)
        return (struct range){block.start, block.start + block.size};
    const struct symbol *array = debuginfo_symbol_at(fibers->model.context->debuginfo, address);
    if (array && address - array->address < array->size)
        return (struct range){array->address, array->address + array->size};
    const struct region *region = target_region_at(fibers_target(fibers), address);
    return region ? (struct range){region->start, region->end} : (struct range){address, address};
}

struct bounds guess_bounds(struct fibers *fibers, uint64_t base, uint64_t least_top)
{
    struct range whole = memory_around(fibers, base);
    if (whole.end - base <= HEADROOM_LIMIT &&
        heap_block_at(fibers->model.context->heap, base).status == HEAP_ALLOCATED)
        return (struct bounds){whole, BOUNDS_BLOCK};
    if (whole.end - base > HEADROOM_LIMIT)
        whole.end = least_top;
    if (base - whole.start > GUESSED_SIZE_LIMIT)
        whole.start = align_down(base - GUESSED_SIZE_LIMIT, PAGE_BYTES);
    return (struct bounds){whole, BOUNDS_MAPPING};
}

// Whether the word at `slot`, below a stack, is a return address in a chain of calls that leads
// well into that stack. Later calls have overwritten the top of such a chain.
static bool leads_into(struct fibers *fibers, uint64_t slot, struct range stack)
{
    struct target *target = fibers_target(fibers);
    uint64_t words[2];
    if (!target_read(target, slot - WORD_SIZE, words, sizeof(words)) ||
        !target_module_at(target, unsigned_return(words[1])))
        return false;
    struct registers registers = {0};
    registers_set(&registers, architecture.frame_pointer, words[0]);
    registers_set(&registers, architecture.pc, unsigned_return(words[1]));
    registers_set(&registers, architecture.sp, slot + WORD_SIZE);
    cfi_mend_stack_pointer(fibers->walker->cfi, &registers);
    struct walk walk = walk_start(fibers->walker, &registers, true);
    enum library_kind library;
    for (uint64_t callee = walk.pc; !is_base_address(fibers, walk.pc + 1, &library) &&
                                    walk_next(&walk) && can_reach(fibers, walk.pc + 1, callee);
         callee = walk.pc)
        if (registers_sp(&walk.registers) > stack.start + (stack.end - stack.start) / 2)
            return registers_sp(&walk.registers) < stack.end && walk.depth > 1;
    return false;
}

bool has_overflowed(struct fibers *fibers, const struct stackful *fiber)
{
    struct target *target = fibers_target(fibers);
    const struct coroutine *coroutine = &fiber->coroutine;
    uint64_t sp = coroutine->memo[MEMO_SP];
    struct range stack = {coroutine->address, coroutine->memo[MEMO_TOP]};
    const struct region *region = target_region_at(target, sp);
    if (!region || !region->writable)
        return true;
    // A push or a call faults with the stack pointer still above the guard.
    if (fiber->thread && sp - region->start < (architecture.red_zone ?: PUSH_REACH) &&
        has_guard_below(target, region->start))
        return true;
    if (coroutine->point->type->size == 0)
        return false;
    if (sp < stack.start)
        return true;
    for (uint64_t slot = align_down(stack.start, WORD_SIZE) - WORD_SIZE;
         stack.start - slot <= SPILL_LIMIT; slot -= WORD_SIZE)
        if (leads_into(fibers, slot, stack))
            return true;
    return false;
}
