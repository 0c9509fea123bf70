// Fibers made by glibc's makecontext(). The clues are the contexts that glibc has saved.
#include "model/fiber/ucontext.h"

#include "code/calls.h"
#include "model/fiber/clues.h"
#include "model/fiber/code.h"
#include "model/fiber/code_paths.h"
#include "model/fiber/memory.h"
#include "model/fiber/shape.h"
#include "model/fiber/switches.h"
#include "unwind/saved.h"

enum {
    // Above the base lie the link, and any arguments past the sixth.
    BASE_DEPTH_LIMIT = 512,
    START_CODE_SIZE = 256, // of the routine that runs when a fiber returns, at most
    SWITCHER_LIMIT = 16,
    FRAME_REACH = 4 * KIB, // how far from one end of a frame its return address is looked for
};

// A stack as some context describes it.
struct declared_stack {
    uint64_t end, start, link;
    bool is_dead; // that context is
};

struct stack_in_use {
    uint64_t start, sp, base;
};

struct ucontexts {
    struct {
        VECTOR_OF(struct declared_stack);
    } stacks;                           // sorted
    struct candidate_vector candidates; // those on threads' own stacks too; sorted by record
};

bool decode_ucontext_clue(uint64_t address, uint64_t word, struct reader *reader, uint64_t *out)
{
    uint64_t next;
    *out = address - architecture.ucontext.mark.offset;
    return !architecture.ucontext.mark.holds ||
           (reader_read(reader, address + WORD_SIZE, &next, sizeof(next)) &&
            architecture.ucontext.mark.holds(word, next));
}

// If not, no call or return writes to the stack by itself, so a switch leaves no trace there.
static bool calls_push(void)
{
    return architecture.link_register == NO_REGISTER;
}

static bool read_context(struct fibers *fibers, uint64_t address, struct saved_ucontext *out)
{
    return target_read(fibers_target(fibers), address, out, sizeof(*out));
}

static struct range stack_of(const struct saved_ucontext *context)
{
    return (struct range){context->stack_start, context->stack_start + context->stack_size};
}

static bool has_base(struct range stack, uint64_t base)
{
    return range_holds(stack, base) && stack.end - base <= BASE_DEPTH_LIMIT;
}

static bool holds_base_address(struct fibers *fibers, uint64_t slot)
{
    uint64_t word;
    enum library_kind library;
    return target_read_word(fibers_target(fibers), slot, &word) &&
           is_base_address(fibers, unsigned_return(word), &library) && library == LIBRARY_UCONTEXT;
}

static uint64_t base_of_stack(struct fibers *fibers, struct range stack)
{
    const uint64_t call_alignment = 16, reach = calls_push() ? BASE_DEPTH_LIMIT : FRAME_REACH;
    for (uint64_t slot = align_down(stack.end, WORD_SIZE) - WORD_SIZE;
         range_holds(stack, slot) && stack.end - slot <= reach; slot -= WORD_SIZE)
        if (holds_base_address(fibers, slot))
            return calls_push() ? slot : align_down(stack.end, call_alignment) - WORD_SIZE;
    return 0;
}

// When a fiber returns, glibc moves the stack pointer to the link and makes a call. That overwrites
// the base, or else one of the arguments between the two.
static bool has_returned(struct fibers *fibers, uint64_t base, struct range stack)
{
    struct target *target = fibers_target(fibers);
    uint64_t start_code, word;
    if (!calls_push())
        return false;
    if (!target_read_word(target, base, &start_code))
        return true;
    for (uint64_t slot = base + WORD_SIZE; has_base(stack, base) && slot + WORD_SIZE < stack.end;
         slot += WORD_SIZE)
        if (target_read_word(target, slot, &word) && word - start_code - 1 < START_CODE_SIZE &&
            routine_called(fibers, word) == ROUTINE_SETCONTEXT)
            return true;
    return false;
}

// A stack that has run on has overwritten the return address of the call that left it.
static bool is_where_it_left(struct fibers *fibers, const struct registers *registers)
{
    uint64_t last_call, pc = registers_pc(registers);
    if (!calls_push())
        return routine_called(fibers, pc) != ROUTINE_GETCONTEXT ||
               was_left_after(fibers, registers);
    if (!target_read_word(fibers_target(fibers), registers_sp(registers) - WORD_SIZE, &last_call))
        return false;
    if (routine_called(fibers, pc) != ROUTINE_GETCONTEXT)
        return last_call == pc;
    return routine_called(fibers, last_call) == ROUTINE_SETCONTEXT;
}

enum past_use {
    NEVER_USED,
    USED_BY_ENTRY, // perhaps by an earlier fiber with the same entry function
    LEFT_BY_SETCONTEXT,
};

// A fiber that leaves by setcontext() or longjmp() keeps the context that it was started with.
static enum past_use find_past_use(struct fibers *fibers, struct range stack, uint64_t base,
                                   uint64_t entry)
{
    const struct code_host *host = fibers->walker->host.code;
    struct target *target = fibers_target(fibers);
    struct range function = code_function_at(host, entry);
    // There the first function stores the base address, and need make no other mark.
    enum past_use use = !calls_push() && base_of_stack(fibers, stack) ? USED_BY_ENTRY : NEVER_USED;
    uint64_t word;
    for (uint64_t slot = base - WORD_SIZE;
         slot >= stack.start && base - slot <= FRAME_REACH && target_read_word(target, slot, &word);
         slot -= WORD_SIZE) {
        word = unsigned_return(word);
        if (word != entry && range_holds(function, word))
            use = USED_BY_ENTRY;
        if (use != NEVER_USED && target_module_at(target, word) &&
            routine_called(fibers, word) == ROUTINE_SETCONTEXT)
            return LEFT_BY_SETCONTEXT;
    }
    return use;
}

// Where calls do not push, a fiber that was resumed and has returned may leave its stack and its
// context just as they were. Gives the reason to doubt it, or NULL.
static const struct reason *may_have_returned(struct fibers *fibers,
                                              const struct candidate *candidate)
{
    const struct shape *shape = candidate->shape;
    bool may_leave_no_trace = true;
    for (size_t i = 0; i < shape->count; i++) {
        const struct code_paths *paths = code_paths_from(fibers, shape->pcs[i] + 1);
        for (size_t k = 0; k < paths->call_count; k++)
            if (routine_called(fibers, paths->calls[k].return_address) == ROUTINE_SETCONTEXT)
                return REASON(UNCONFIRMED,
                              "its context is sound, but on this processor it would be "
                              "the same if the fiber had since left by setcontext()");
        if (!paths->may_return)
            return NULL;
        may_leave_no_trace &= paths->may_return_without_call;
    }
    if (may_leave_no_trace)
        return REASON(UNCONFIRMED, "its context is sound, but on this processor it would be the "
                                   "same if the fiber had been resumed and had returned");
    // The highest return address under the stack pointer is the likeliest to be the latest.
    uint64_t pc = shape->pcs[0] + 1, word;
    struct range function = code_function_at(fibers_code(fibers), pc - 1);
    for (uint64_t slot = candidate->sp - WORD_SIZE;
         candidate->sp - slot <= FRAME_REACH &&
         target_read_word(fibers_target(fibers), slot, &word);
         slot -= WORD_SIZE) {
        word = unsigned_return(word);
        if (word == pc || !range_holds(function, word - 1) ||
            !follows_call(fibers_code(fibers), word))
            continue;
        bool is_later = code_paths_call(code_paths_from(fibers, pc), word) &&
                        !code_paths_call(code_paths_from(fibers, word), pc);
        return is_later
                   ? REASON(UNCONFIRMED, "its context is sound, but its stack shows a call that "
                                         "comes after the switch, by it or an earlier fiber")
                   : NULL;
    }
    return NULL;
}

// The base of a context that is as makecontext() left it, or 0.
static uint64_t unstarted_base(struct fibers *fibers, const struct saved_ucontext *context,
                               const struct registers *registers)
{
    uint64_t base = registers_sp(registers) - (calls_push() ? 0 : WORD_SIZE), link;
    enum library_kind library;
    if (!has_base(stack_of(context), base))
        return 0;
    if (calls_push())
        return holds_base_address(fibers, base) ? base : 0;
    return registers_get(registers, architecture.link_register, &link) &&
                   is_base_address(fibers, link, &library)
               ? base
               : 0;
}

static bool try_context(struct fibers *fibers, const struct saved_ucontext *context,
                        struct candidate *candidate)
{
    struct registers *registers = &candidate->registers;
    *registers = ucontext_caller(fibers_code(fibers), context);
    uint64_t sp = registers_sp(registers), base = unstarted_base(fibers, context, registers);
    if (base) {
        enum past_use use = find_past_use(fibers, stack_of(context), base, registers_pc(registers));
        if (use == LEFT_BY_SETCONTEXT)
            return false;
        candidate->state = CANDIDATE_UNSTARTED;
        candidate->reason =
            use == USED_BY_ENTRY
                ? REASON(UNCONFIRMED, "its context is as makecontext() left it, but a fiber "
                                      "has run on that stack before")
                : REASON(RECORD, "its context is as makecontext() left it");
        struct registers all = ucontext_registers(context);
        for (size_t i = 0; i < COUNT_OF(architecture.arguments); i++)
            registers_set(registers, architecture.arguments[i],
                          all.values[architecture.arguments[i]]);
    } else if (!is_where_it_left(fibers, registers)) {
        return false;
    }

    enum path_end end = follow_candidate(fibers, candidate);
    if (end == PATH_UNREADABLE_CODE && range_holds(stack_of(context), sp)) {
        candidate->base = base_of_stack(fibers, stack_of(context));
        candidate->library = LIBRARY_UCONTEXT;
    }
    if (!calls_push() && !base && candidate->base && candidate->shape->count > 0)
        candidate->reason = may_have_returned(fibers, candidate);
    // With no frame at all, its last act was to switch away for good.
    return end != PATH_BROKEN && candidate->shape->count > 0 && candidate->shape->is_possible &&
           (!candidate->base || (candidate->library == LIBRARY_UCONTEXT &&
                                 !has_returned(fibers, candidate->base, stack_of(context))));
}

static struct bounds bounds_among(struct fibers *fibers, const struct ucontexts *all, uint64_t base)
{
    const struct declared_stack *stacks = all->stacks.items, *found = NULL;
    for (size_t i = count_up_to(stacks, all->stacks.count, sizeof(*stacks), 0, base);
         i < all->stacks.count && stacks[i].end - base <= BASE_DEPTH_LIMIT; i++)
        if (stacks[i].start < base && (!found || found->is_dead))
            found = &stacks[i];
    return found ? (struct bounds){{found->start, found->end}, BOUNDS_DECLARED}
                 : guess_bounds(fibers, base, base + 2 * WORD_SIZE);
}

// For fibers that save themselves in another context than the one that they were made with.
static void complete_bounds(struct fibers *fibers, struct ucontexts *all)
{
    size_t kept = 0;
    vector_each (candidate, &all->candidates) {
        bool lacks_bounds = candidate->base && !candidate->bounds.range.end;
        if (lacks_bounds)
            candidate->bounds = bounds_among(fibers, all, candidate->base);
        if (!lacks_bounds || is_stack_alive(fibers, candidate))
            all->candidates.items[kept++] = *candidate;
    }
    all->candidates.count = kept;
}

// Memory that is used again as a stack keeps the contexts that were in it, wherever no frame has
// written. Below the stack pointer they are certainly stale.
static void doubt_leftovers(struct ucontexts *all)
{
    SCOPED(vector_deinit) struct {
        VECTOR_OF(struct stack_in_use);
    } stacks = {0};
    vector_each (candidate, &all->candidates)
        if (candidate->base && candidate->bounds.origin != BOUNDS_MAPPING)
            vector_push(&stacks, {candidate->bounds.range.start, candidate->sp, candidate->base});
    vector_sort(&stacks, compare_leading_u64);
    size_t kept = 0;
    vector_each (candidate, &all->candidates) {
        const struct stack_in_use *host = vector_floor(&stacks, start, candidate->record);
        // A fiber's own stack is a usual place for its context, even at the low end.
        candidate->is_doubtful =
            host && candidate->record < host->base && host->base != candidate->base;
        if (!candidate->is_doubtful || candidate->record >= host->sp)
            all->candidates.items[kept++] = *candidate;
    }
    all->candidates.count = kept;
}

static const struct ucontexts *find_ucontexts(struct fibers *fibers)
{
    if (fibers->pause.ucontexts)
        return fibers->pause.ucontexts;
    SCOPED(vector_deinit) struct address_vector clues = {0};
    find_clues(fibers, CLUE_UCONTEXT, &clues);
    struct ucontexts *all = NEW(struct ucontexts);
    vector_each (address, &clues) {
        struct saved_ucontext context;
        if (!read_context(fibers, *address, &context) || ucontext_is_from_signal(&context))
            continue;
        struct range stack = stack_of(&context);
        bool is_dead = is_dead_memory(fibers, *address);
        // A context that only started a fiber may well be gone, and still tells of its stack.
        if (stack.start != 0 && stack.start < stack.end)
            vector_push(&all->stacks, {stack.end, stack.start, context.link, is_dead});
        struct candidate candidate = {
            .state = CANDIDATE_SUSPENDED, .record = *address, .support = SUPPORT_HEAP};
        if (is_dead || !try_context(fibers, &context, &candidate))
            continue;
        if (has_base(stack, candidate.base))
            candidate.bounds = (struct bounds){stack, BOUNDS_DECLARED};
        // Asked now if it can be, while that part of the heap is at hand.
        if (!candidate.bounds.range.end || is_stack_alive(fibers, &candidate))
            vector_push(&all->candidates, candidate);
    }
    vector_sort(&all->stacks, compare_leading_u64);
    complete_bounds(fibers, all);
    doubt_leftovers(all);
    return fibers->pause.ucontexts = all;
}

void ucontexts_destroy(struct ucontexts *ucontexts)
{
    if (!ucontexts)
        return;
    vector_deinit(&ucontexts->stacks);
    vector_deinit(&ucontexts->candidates);
    free(ucontexts);
}

static void find(struct fibers *fibers, struct candidate_vector *out)
{
    vector_each (candidate, &find_ucontexts(fibers)->candidates)
        if (candidate->base)
            vector_push(out, *candidate);
}

static struct bounds find_bounds(struct fibers *fibers, uint64_t base)
{
    return bounds_among(fibers, find_ucontexts(fibers), base);
}

static uint64_t base_above(struct fibers *fibers, uint64_t address)
{
    vector_each (stack, &find_ucontexts(fibers)->stacks) {
        struct range range = {stack->start, stack->end};
        uint64_t base =
            !stack->is_dead && range_holds(range, address) ? base_of_stack(fibers, range) : 0;
        if (base)
            return base;
    }
    return 0;
}

// Whether the context that a candidate is saved in was saved by a switch to a fiber.
static bool switched_to(struct fibers *fibers, const struct candidate *from, uint64_t base)
{
    struct saved_ucontext context;
    if (!read_context(fibers, from->record, &context))
        return false;
    // Where swapcontext() does not keep its argument, its caller often does.
    struct registers saved = ucontext_registers(&context);
    uint64_t holders =
        calls_push() ? register_bit(architecture.arguments[1]) : architecture.callee_saved;
    for (; holders; holders &= holders - 1)
        if (read_context(fibers, saved.values[__builtin_ctzll(holders)], &context) &&
            has_base(stack_of(&context), base))
            return true;
    return false;
}

// The context that the fiber at a base goes on to when it returns, or 0.
static uint64_t link_of(struct fibers *fibers, uint64_t base)
{
    uint64_t link = 0;
    if (calls_push())
        return target_read_word(fibers_target(fibers), base + WORD_SIZE, &link) ? link : 0;
    vector_each (stack, &find_ucontexts(fibers)->stacks)
        if (!stack->is_dead && has_base((struct range){stack->start, stack->end}, base))
            link = stack->link;
    return link;
}

// The suspended fiber that switched to the one at `base`, and is also where that one returns to.
static const struct candidate *parent_fiber(struct fibers *fibers, uint64_t base)
{
    const struct candidate_vector *candidates = &find_ucontexts(fibers)->candidates;
    uint64_t link = link_of(fibers, base);
    const struct candidate *parent = vector_floor(candidates, record, link);
    return parent && parent->record == link && parent->base && parent->base != base &&
                   parent->state == CANDIDATE_SUSPENDED &&
                   (!calls_push() || switched_to(fibers, parent, base))
               ? parent
               : NULL;
}

static void find_switchers(struct fibers *fibers, const struct candidate *running,
                           struct registers_vector *out)
{
    uint64_t base = running->base;
    for (const struct candidate *parent = parent_fiber(fibers, base);
         parent && parent->base != running->base && out->count < SWITCHER_LIMIT;
         parent = parent_fiber(fibers, base)) {
        vector_push(out, parent->registers);
        base = parent->base;
    }

    struct range stack = thread_stack(fibers, running->thread);
    const struct candidate *chosen = NULL;
    size_t count = 0;
    vector_each (candidate, &find_ucontexts(fibers)->candidates) {
        if (candidate->base || !range_holds(stack, candidate->sp))
            continue;
        chosen = candidate;
        count++;
        if (switched_to(fibers, candidate, base)) {
            count = 1;
            break;
        }
    }
    if (count == 1)
        vector_push(out, chosen->registers);
}

const struct library ucontext_library = {find_bounds, find, base_above, find_switchers};
