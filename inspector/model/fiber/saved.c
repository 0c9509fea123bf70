#include "model/fiber/saved.h"

#include "model/fiber/clues.h"
#include "model/fiber/code.h"
#include "model/fiber/memory.h"
#include "model/fiber/shape.h"
#include "model/fiber/switches.h"
#include "unwind/saved.h"

enum {
    HOLDER_LIMIT = 16, // for one stack; the rest are stale copies
    // How far below a stack pointer the calls that have returned are taken to have reached.
    RETURNED_FRAMES_REACH = 4 * KIB,
    // A thread that runs fibers switches to them from its event loop, near the top of its stack.
    THREAD_STACK_REACH = 64 * KIB,
};

// A return address that may be that of a switch, and the stack pointer that it would have saved.
struct switch_clue {
    uint64_t saved_sp, pc;
    const struct saving *saving;
    bool is_proven;
    uint64_t holder; // of that stack pointer, if the clue is in the same record; else 0
};

struct switch_clue_vector {
    VECTOR_OF(struct switch_clue);
};

static void read_clue(struct fibers *fibers, uint64_t address, struct switch_clue_vector *out)
{
    struct target *target = fibers_target(fibers);
    uint64_t pc;
    if (!target_read_word(target, address, &pc) || !target_module_at(target, pc))
        return;
    const struct saving_call *call = saving_call_at(fibers, pc);
    for (size_t i = 0; i < call->count; i++) {
        struct switch_clue clue = {
            .pc = pc, .saving = call->savings[i], .is_proven = call->is_proven};
        struct saved_place place = clue.saving->registers[architecture.pc];
        clue.holder = place.in == SAVED_IN_RECORD ? address - place.offset : 0;
        clue.saved_sp = address - place.offset + clue.saving->sp_offset;
        if (!clue.holder || target_read_word(target, clue.holder, &clue.saved_sp))
            vector_push(out, clue);
    }
}

static struct registers read_registers(struct fibers *fibers, const struct switch_clue *clue,
                                       uint64_t holder)
{
    struct registers registers = {0};
    uint64_t entry_sp = clue->saved_sp - clue->saving->sp_offset, word;
    for (unsigned number = 0; number < architecture.register_count; number++) {
        struct saved_place place = clue->saving->registers[number];
        if (place.in != SAVED_NOWHERE &&
            target_read_word(fibers_target(fibers),
                             (place.in == SAVED_ON_STACK ? entry_sp : holder) + place.offset,
                             &word))
            registers_set(&registers, number, word);
    }
    registers_set(&registers, architecture.pc, clue->pc);
    registers_set(&registers, architecture.sp,
                  entry_sp + (architecture.link_register == NO_REGISTER ? WORD_SIZE : 0));
    return registers;
}

// Walks the stack, and keeps it if its calls are sound and its memory is alive.
static bool try_candidate(struct fibers *fibers, struct candidate *candidate)
{
    candidate->state = CANDIDATE_SUSPENDED;
    enum path_end end = follow_candidate(fibers, candidate);
    if ((end != PATH_AT_BASE && end != PATH_AT_THREAD_START) || candidate->shape->count == 0 ||
        !candidate->shape->is_possible)
        return false;
    if (!candidate->base)
        return true;
    // A stale frame pointer can lead anywhere.
    if ((candidate->is_doubtful || candidate->library == LIBRARY_OTHER) &&
        target_region_at(fibers_target(fibers), candidate->sp) !=
            target_region_at(fibers_target(fibers), candidate->base))
        return false;
    candidate->bounds = libraries[candidate->library]->bounds(fibers, candidate->base);
    return is_stack_alive(fibers, candidate);
}

// A stack that has run on has overwritten the return address of the call that left it.
static bool is_where_it_left(struct fibers *fibers, const struct switch_clue *clue,
                             const struct registers *registers)
{
    uint64_t word;
    if (!clue->saving->switches)
        return was_left_after(fibers, registers);
    return architecture.link_register != NO_REGISTER ||
           (target_read_word(fibers_target(fibers), registers_sp(registers) - WORD_SIZE, &word) &&
            word == clue->pc);
}

static bool try_clue(struct fibers *fibers, const struct switch_clue *clue, uint64_t holder,
                     struct candidate *out)
{
    *out = (struct candidate){
        .registers = read_registers(fibers, clue, holder),
        .record = clue->saved_sp,
        .saved_by = clue->saving->switches ? SAVED_BY_SWITCH : SAVED_BY_SETJMP,
        .is_doubtful = !clue->is_proven,
    };
    return is_where_it_left(fibers, clue, &out->registers) && try_candidate(fibers, out);
}

static struct range frames_of(const struct candidate *candidate)
{
    // Any other runtime may keep its records in the same block as its stacks.
    if (candidate->library != LIBRARY_OTHER && candidate->bounds.origin != BOUNDS_MAPPING)
        return (struct range){candidate->bounds.range.start, candidate->base};
    uint64_t reach =
        min_u64(RETURNED_FRAMES_REACH, (candidate->sp - candidate->bounds.range.start) / 2);
    return (struct range){candidate->sp - reach, candidate->base};
}

// `frames` are those of all candidates, sorted.
static enum support weigh_holder(struct fibers *fibers, const struct candidate *candidate,
                                 const struct range_vector *frames)
{
    uint64_t holder = candidate->holder;
    if (!holder || is_dead_memory(fibers, holder))
        return SUPPORT_NONE;
    // Boost's own libraries keep a fiber's handle on that fiber's stack.
    if (candidate->base && candidate->library == LIBRARY_FCONTEXT && !candidate->is_doubtful &&
        holder >= candidate->sp && holder < candidate->bounds.range.end)
        return SUPPORT_OWN;
    // Frames that have returned keep their error handlers, and end in garbage as a first one may.
    if (candidate->library == LIBRARY_OTHER && range_holds(frames_of(candidate), holder) &&
        !is_at_top(fibers, candidate->base))
        return SUPPORT_NONE;
    const struct range *stack = vector_floor(frames, start, holder);
    return (stack && holder < stack->end) || is_on_a_threads_stack(fibers, holder) ? SUPPORT_STACK
                                                                                   : SUPPORT_HEAP;
}

// Stale return addresses lie all over a stack. The true one has a word that holds its place.
static void keep_those_held(struct fibers *fibers, struct candidate_vector *all)
{
    SCOPED(vector_deinit) struct range_vector each = {0}, frames = {0};
    vector_each (candidate, all)
        if (candidate->base)
            vector_push(&each, frames_of(candidate));
    vector_sort(&each, compare_leading_u64);
    vector_each (range, &each)
        ranges_append(&frames, *range);
    size_t kept = 0;
    vector_each (candidate, all) {
        candidate->support = weigh_holder(fibers, candidate, &frames);
        // Boost's description of the stack vouches for a fiber whose handle the program has lost.
        bool is_described = candidate->base && candidate->library == LIBRARY_FCONTEXT &&
                            candidate->bounds.origin != BOUNDS_MAPPING;
        if (candidate->support >= (candidate->is_doubtful ? SUPPORT_HEAP
                                   : is_described         ? SUPPORT_NONE
                                                          : SUPPORT_STACK))
            all->items[kept++] = *candidate;
    }
    all->count = kept;
}

// A word in memory, and the value that it holds.
struct holder {
    uint64_t value, address;
};

struct holder_vector {
    VECTOR_OF(struct holder);
};

// Gives them sorted by value. The clues are sorted.
static void find_holders(struct fibers *fibers, const struct switch_clue_vector *clues,
                         struct holder_vector *out)
{
    SCOPED(vector_deinit) struct address_vector values = {0}, addresses = {0};
    vector_each (clue, clues) {
        if (clue->holder)
            vector_push(out, {clue->saved_sp, clue->holder});
        else
            vector_push(&values, clue->saved_sp);
    }
    struct frame_finder *finder = fibers->model.context->finder;
    if (values.count > 0)
        finder->holders(finder, &values, &addresses);
    vector_sort(&addresses, compare_leading_u64);
    uint64_t value;
    vector_each (address, &addresses)
        if (target_read_word(fibers_target(fibers), *address, &value))
            vector_push(out, {value, *address});
    vector_sort(out, compare_leading_u64);
}

// Appends a candidate for each word that holds the clue's stack pointer.
static void add_clue(struct fibers *fibers, const struct switch_clue *clue,
                     const struct holder_vector *holders, struct candidate_vector *out)
{
    size_t end =
        count_up_to(holders->items, holders->count, sizeof(*holders->items), 0, clue->saved_sp);
    struct candidate candidate;
    bool is_sound = false, is_tried = false;
    for (size_t i = end;
         i > 0 && end - i < HOLDER_LIMIT && holders->items[i - 1].value == clue->saved_sp; i--) {
        uint64_t holder = holders->items[i - 1].address;
        if (clue->holder && holder != clue->holder)
            continue;
        if (!is_tried || clue->saving->uses_record)
            is_sound = try_clue(fibers, clue, holder, &candidate);
        is_tried = true;
        candidate.holder = holder;
        if (is_sound)
            vector_push(out, candidate);
    }
    if (!is_tried && clue->is_proven && uses_library(fibers, LIBRARY_FCONTEXT) &&
        try_clue(fibers, clue, 0, &candidate))
        vector_push(out, candidate);
}

// Any call through a pointer may be a switch, so a running thread's own stack is full of clues.
static bool is_worth_a_search(struct fibers *fibers, const struct switch_clue *clue)
{
    struct candidate candidate;
    return clue->is_proven || clue->saving->uses_record ||
           (try_clue(fibers, clue, 0, &candidate) &&
            (candidate.base || !libc_stack_owner(fibers->model.context->libc, candidate.sp)));
}

static void add_switched(struct fibers *fibers, struct candidate_vector *out)
{
    SCOPED(vector_deinit) struct address_vector addresses = {0};
    SCOPED(vector_deinit) struct switch_clue_vector clues = {0};
    SCOPED(vector_deinit) struct holder_vector holders = {0};
    find_clues(fibers, CLUE_RETURN_ADDRESS, &addresses);
    vector_each (address, &addresses)
        read_clue(fibers, *address, &clues);
    size_t first = 0;
    while (first < clues.count && !is_worth_a_search(fibers, &clues.items[first]))
        first++;
    if (first == clues.count)
        return;
    vector_sort(&clues, compare_leading_u64);
    find_holders(fibers, &clues, &holders);
    vector_each (clue, &clues)
        add_clue(fibers, clue, &holders, out);
}

static void add_jmp_bufs(struct fibers *fibers, struct candidate_vector *out)
{
    SCOPED(vector_deinit) struct address_vector addresses = {0};
    find_clues(fibers, CLUE_JMP_BUF, &addresses);
    vector_each (address, &addresses) {
        struct saved_jmp_buf buffer;
        if (!target_read(fibers_target(fibers), *address, &buffer, sizeof(buffer)))
            continue;
        struct candidate candidate = {
            .registers = jmp_buf_registers(&buffer, fibers->pointer_guard),
            .holder = *address,
            .saved_by = SAVED_BY_SETJMP,
        };
        if (target_region_at(fibers_target(fibers), registers_sp(&candidate.registers)) &&
            was_left_after(fibers, &candidate.registers) && try_candidate(fibers, &candidate))
            vector_push(out, candidate);
    }
}

const struct candidate_vector *find_saved_stacks(struct fibers *fibers)
{
    struct fiber_pause *pause = &fibers->pause;
    if (!pause->has_saved_stacks && may_have_fibers(fibers)) {
        add_switched(fibers, &pause->saved_stacks);
        add_jmp_bufs(fibers, &pause->saved_stacks);
        keep_those_held(fibers, &pause->saved_stacks);
    }
    pause->has_saved_stacks = true;
    return &pause->saved_stacks;
}

// Of a thread's saved places, the one with the best support; false if two are as good.
static bool choose_saved_thread(const struct candidate_vector *candidates, struct range stack,
                                struct registers *out)
{
    const struct candidate *best = NULL;
    bool is_tied = false;
    vector_each (candidate, candidates) {
        if (candidate->base || !range_holds(stack, candidate->sp))
            continue;
        int order = best ? compare_support(candidate, best) : -1;
        is_tied = order < 0 ? false : is_tied || (order == 0 && candidate->sp != best->sp);
        best = order < 0 ? candidate : best;
    }
    if (best)
        *out = best->registers;
    return best && !is_tied;
}

bool find_saved_thread(struct fibers *fibers, const struct thread *thread, struct registers *out)
{
    struct range stack = thread_stack(fibers, thread);
    SCOPED(vector_deinit) struct switch_clue_vector clues = {0};
    SCOPED(vector_deinit) struct candidate_vector on_stack = {0};
    uint64_t top = align_down(stack.end, WORD_SIZE);
    for (uint64_t at = top - WORD_SIZE; range_holds(stack, at) && top - at < THREAD_STACK_REACH &&
                                        uses_library(fibers, LIBRARY_FCONTEXT);
         at -= WORD_SIZE)
        read_clue(fibers, at, &clues);
    struct candidate candidate;
    vector_each (clue, &clues)
        if (clue->is_proven && !clue->holder && !clue->saving->uses_record &&
            try_clue(fibers, clue, 0, &candidate))
            vector_push(&on_stack, candidate);
    return choose_saved_thread(&on_stack, stack, out) ||
           choose_saved_thread(find_saved_stacks(fibers), stack, out);
}
