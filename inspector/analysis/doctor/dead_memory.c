#include "analysis/doctor/dead_memory.h"

#include "analysis/doctor/stack_objects.h"
#include "runtime/code.h"

enum {
    LOWEST_MAPPING = 64 * KIB,
    LARGEST_OBJECT = 1 * MIB,
    ADDRESS_BITS = 48,
};

static const char returned[] = "the stack frame of a function that has returned";

static bool exposes_stack(struct examination *examination, uint64_t pc)
{
    struct map_entry *entry = map_insert(&examination->exposure_by_pc, pc);
    if (!entry->number)
        entry->number = 1 + may_expose_stack(examination->inspection, pc);
    return entry->number == 2;
}

// The stack where an object was may now belong to a later call, which cannot have made it.
static bool is_overlaid(struct examination *examination, const struct live_frame *frame,
                        const struct borrow *borrow, uint64_t address)
{
    // The return address is the frame's last word, where calls push it.
    uint64_t end = frame->range.end - (architecture.link_register == NO_REGISTER ? WORD_SIZE : 0);
    if (address + borrow_size(borrow) > end)
        return true;
    // A callee's arguments may lie in its caller's frame.
    return !exposes_stack(examination, frame->pc) &&
           !(frame->callee_pc && exposes_stack(examination, frame->callee_pc));
}

// An event loop's frames hold nothing that outlasts a suspension of the program's coroutines.
static bool outlasts_scheduler_frames(const struct coroutine *coroutine)
{
    return coroutine->state != COROUTINE_RUNNING &&
           !runtimes_code_is(coroutine_model(coroutine)->context->runtimes, RULE_SCHEDULER,
                             (struct code_name){coroutine->point->type->function});
}

static struct fate dead_from(const char *description, uint64_t address, uint64_t end)
{
    return (struct fate){description, {address, address + min_u64(end - address, LARGEST_OBJECT)}};
}

struct fate fate_of(struct examination *examination, const struct coroutine *coroutine,
                    const struct borrow *borrow, uint64_t address)
{
    struct target *target = examination->inspection->target;
    if (address < LOWEST_MAPPING || address >> ADDRESS_BITS)
        return (struct fate){0};
    const struct dead_stack *dead = stacks_dead_at(&examination->stacks, address);
    if (dead)
        return dead_from(dead->thread ? returned : "the stack of a thread that has ended", address,
                         dead->range.end);
    const struct live_frame *frame = stacks_frame_at(&examination->stacks, address);
    if (frame) {
        bool is_gone =
            (frame->is_schedulers && borrow->kind < BORROW_INSIDE &&
             outlasts_scheduler_frames(coroutine)) ||
            (!borrow_is_plain(borrow) && is_overlaid(examination, frame, borrow, address));
        return dead_from(is_gone ? returned : NULL, address,
                         is_gone ? address + max_u64(borrow_size(borrow), WORD_SIZE) : address);
    }
    struct heap_block block = heap_block_at(examination->inspection->heap, address);
    if (block.status == HEAP_FREE && address >= block.start)
        return dead_from("freed memory", address, block.start + block.size);
    // A word with no type may as well be a number, and small numbers are common.
    bool may_be_number = borrow->kind >= BORROW_INSIDE && address <= UINT32_MAX;
    if (block.status != HEAP_UNKNOWN || may_be_number || target->lacks_memory ||
        target_region_at(target, address) || target_module_at(target, address))
        return (struct fate){0};
    return (struct fate){"memory that is no longer mapped",
                         {address, align_up(address + 1, PAGE_BYTES)},
                         .is_unmapped = true};
}
