#include "model/fiber/entry.h"

#include "code/calls.h"
#include "model/fiber/code.h"
#include "model/fiber/memory.h"
#include "model/fiber/shape.h"
#include "model/fiber/switches.h"

enum {
    // A launcher in assembly, and then the trampoline.
    TRAMPOLINE_DEPTH_LIMIT = 2,
    PAGE_END_LIMIT = 3 * WORD_SIZE,
};

// The program's entry point calls the C library, and that starts every other thread.
static bool is_thread_start(struct fibers *fibers, const struct walk *walk)
{
    struct libc *libc = fibers->model.context->libc;
    uint64_t sp = registers_sp(&walk->registers);
    return target_module_at(fibers_target(fibers), walk->callee_pc) == libc_module(libc) &&
           (is_on_a_threads_stack(fibers, sp) || libc_is_dead_stack(libc, sp) ||
            !libc_is_known(libc));
}

// Only a program that switches stacks can have a fiber in an array on a thread's stack.
static bool may_be_on_fiber(struct fibers *fibers, uint64_t sp)
{
    return (libc_is_known(fibers->model.context->libc) && !is_on_a_threads_stack(fibers, sp)) ||
           has_switches(fibers);
}

// What the code before a return address says of it. The last two take longer to tell.
struct return_site {
    bool follows_no_call;
    bool is_studied, may_be_launcher, starts_function;
};

static struct return_site *return_site_at(struct fibers *fibers, uint64_t address)
{
    struct return_site *site = map_get(&fibers->return_sites, address);
    if (site)
        return site;
    site = ARENA_NEW(&fibers->arena, struct return_site);
    // JIT code has return addresses of its own making.
    site->is_studied = !target_module_at(fibers_target(fibers), address);
    site->follows_no_call = !site->is_studied && !follows_call(fibers_code(fibers), address);
    return map_insert(&fibers->return_sites, address)->pointer = site;
}

// A fiber's first function was never called, so its runtime made up the address that it returns to.
static bool returns_to_made_up_address(struct fibers *fibers, const struct walk *walk)
{
    uint64_t address = walk->pc + 1, sp = registers_sp(&walk->registers);
    struct return_site *site = return_site_at(fibers, address);
    if (site->follows_no_call) {
        struct walk ahead = *walk;
        bool is_signal_handler = walk_next(&ahead) && ahead.is_interrupted;
        return !is_signal_handler && may_be_on_fiber(fibers, sp);
    }
    if (!fibers->has_switches && is_on_a_threads_stack(fibers, sp))
        return false;
    if (!site->is_studied) {
        site->is_studied = true;
        site->may_be_launcher = !direct_callee(fibers, address);
        site->starts_function = code_function_at(fibers_code(fibers), address).start == address;
    }
    // Such as abort(), where the function before it ends in a call.
    if (site->starts_function && !can_reach(fibers, address, walk->callee_pc))
        return true;
    if (!site->may_be_launcher)
        return false;
    // Assembly that calls the first function has no unwind tables, and nowhere to return to.
    struct walk ahead = *walk;
    uint64_t top_word = 0;
    target_read_word(fibers_target(fibers), sp, &top_word);
    bool has_caller = walk_next(&ahead) ||
                      (ahead.end != WALK_WILD_RETURN && top_word != 0 && !is_at_top(fibers, sp));
    site->may_be_launcher = ahead.end != WALK_WHOLE && !cfi_knows(walk->walker->cfi, walk->pc);
    return site->may_be_launcher && (!has_caller || !code_paths_from(fibers, address)->may_return);
}

static bool ends_in_first_function(struct fibers *fibers, const struct walk *walk)
{
    struct target *target = fibers_target(fibers);
    uint64_t sp = registers_sp(&walk->registers);
    const struct module *module = target_module_at(target, walk->pc);
    if (!module || module_is_runtime(module) || walk->end == WALK_TOO_DEEP)
        return false;
    // A return address that the unwind tables call undefined ends a thread too.
    if (walk->end == WALK_WHOLE)
        return !is_thread_start(fibers, walk) && may_be_on_fiber(fibers, sp);
    // Otherwise there is garbage where the return address would be, as on a smashed stack. That is
    // as it should be if it is 0, if the function never returns, or if there is nothing above it.
    if (walk->end != WALK_WILD_RETURN)
        return false;
    if (walk->failure.fault == 0 && !is_on_a_threads_stack(fibers, sp))
        return may_be_on_fiber(fibers, sp);
    uint64_t next = walk->pc + 1, slot = walk->last_cfa - WORD_SIZE;
    bool never_returns =
        walk->is_in_call && (code_function_at(fibers_code(fibers), walk->pc).end == next ||
                             !code_paths_from(fibers, next)->may_return);
    // Many stacks may share a mapping, each with whole pages. On a thread's own stack, a frame that
    // has returned ends a page now and then by chance.
    bool ends_page =
        align_up(slot, PAGE_BYTES) - slot <= PAGE_END_LIMIT && !is_on_a_threads_stack(fibers, slot);
    return (never_returns || ends_page || is_at_top(fibers, slot)) && may_be_on_fiber(fibers, sp);
}

uint64_t find_base(struct fibers *fibers, const struct walk *walk, enum library_kind *library)
{
    uint64_t sp = registers_sp(&walk->registers);
    *library = LIBRARY_OTHER;
    if (walk->end != WALK_GOING)
        return ends_in_first_function(fibers, walk)
                   ? max_u64(sp + WORD_SIZE, walk->last_cfa) - WORD_SIZE
                   : 0;
    bool is_base =
        walk->is_in_call && (is_base_address(fibers, walk->pc + 1, library) ||
                             (walk->depth > 0 && returns_to_made_up_address(fibers, walk)));
    return is_base ? sp - WORD_SIZE : 0;
}

static uint64_t function_key(struct fibers *fibers, const struct shape *shape, size_t frame)
{
    return code_function_at(fibers_code(fibers), shape->pcs[frame]).start ?: shape->pcs[frame];
}

static bool has_weak_base(const struct candidate *fiber)
{
    return fiber->holder && (fiber->library == LIBRARY_OTHER || fiber->is_doubtful);
}

void drop_false_bases(struct fibers *fibers, struct candidate_vector *all)
{
    SCOPED(map_deinit) struct map shapes = {0}, called = {0};
    bool is_any_weak = false;
    vector_each (fiber, all)
        is_any_weak |= has_weak_base(fiber);
    vector_each (fiber, all) {
        const struct shape *shape = fiber->shape;
        if (!is_any_weak || fiber->thread || !map_add(&shapes, (uintptr_t)shape))
            continue;
        // A first function may call itself.
        for (size_t i = 0; i + 1 < shape->count; i++)
            if (function_key(fibers, shape, i) != function_key(fibers, shape, shape->count - 1))
                map_add(&called, function_key(fibers, shape, i));
    }
    size_t kept = 0;
    vector_each (fiber, all)
        if (!has_weak_base(fiber) ||
            !map_find(&called, function_key(fibers, fiber->shape, fiber->shape->count - 1)))
            all->items[kept++] = *fiber;
    all->count = kept;
}

// How many frames, from the innermost on, have made no call through a pointer. The switch itself
// may be called through one, but not from where another fiber is running its work.
static size_t count_direct_frames(struct fibers *fibers, const struct shape *shape,
                                  const struct address_vector *busy)
{
    vector_each (call, busy)
        if (*call == shape->pcs[0] + 1)
            return 0;
    size_t count = 1;
    while (count < shape->count && direct_callee(fibers, shape->pcs[count] + 1))
        count++;
    return count;
}

static const struct call_site *find_pointer_call(const struct code_paths *paths,
                                                 uint64_t other_than)
{
    for (size_t i = 0; i < paths->call_count; i++)
        if (!paths->calls[i].callee && paths->calls[i].return_address != other_than)
            return &paths->calls[i];
    return NULL;
}

// Whether all that can follow a call is to run another function, to switch again, or to abort.
static bool has_nothing_left(struct fibers *fibers, uint64_t return_address)
{
    const struct code_paths *paths = code_paths_from(fibers, return_address);
    for (size_t i = 0; i < paths->call_count; i++) {
        uint64_t callee = paths->calls[i].callee;
        if (callee && callee != direct_callee(fibers, return_address) &&
            !paths->calls[i].never_returns && !leaves_stack(fibers, callee))
            return false;
    }
    return true;
}

// The call through a pointer in which another fiber is busy, in the function that has a given call.
static uint64_t find_busy_call(struct fibers *fibers, const struct address_vector *busy,
                               uint64_t return_address)
{
    vector_each (call, busy)
        if (code_paths_call(code_paths_from(fibers, *call), return_address) ||
            code_paths_call(code_paths_from(fibers, return_address), *call))
            return *call;
    return 0;
}

static struct verdict judge_frame(struct fibers *fibers, struct shape *shape, size_t frame,
                                  const struct address_vector *busy)
{
    const struct shape_study *study = shape_study(fibers, shape);
    uint64_t resting = shape->pcs[frame] + 1, running = find_busy_call(fibers, busy, resting);
    uint64_t start = code_function_at(fibers_code(fibers), resting - 1).start;
    const struct call_site *call =
        find_pointer_call(code_paths_from(fibers, start ?: resting), resting);
    if (!running && !call)
        return (struct verdict){0};

    bool has_run =
        code_paths_call(code_paths_from(fibers, running ?: call->return_address), resting);
    bool is_done = frame + 1 == shape->count && has_nothing_left(fibers, resting);
    bool waits_for_work = running && has_run && !code_paths_from(fibers, resting)->may_return;
    const struct reason *reason = NULL;
    if (is_done && running)
        reason = REASON(CODE, "it rests in the function from which other fibers run their work");
    else if (!study->has_user_code && study->function)
        reason = REASON(RULE,
                        "only its library's code is on its stack, outside the call that runs work");
    else if (is_done || waits_for_work || (running && !study->place.line))
        reason =
            REASON(UNCONFIRMED,
                   "it rests in its first function, outside the call that seems to run its work");
    return (struct verdict){has_run ? CANDIDATE_FINISHED : CANDIDATE_UNSTARTED, reason};
}

static struct verdict judge_shape(struct fibers *fibers, struct shape *shape,
                                  const struct address_vector *busy)
{
    struct verdict verdict = {0};
    for (size_t frame = count_direct_frames(fibers, shape, busy);
         frame-- > 0 && shape->count - frame <= TRAMPOLINE_DEPTH_LIMIT && !verdict.reason;)
        verdict = judge_frame(fibers, shape, frame, busy);
    return verdict;
}

void judge_trampolines(struct fibers *fibers, struct candidate_vector *all)
{
    SCOPED(map_deinit) struct map shapes = {0};
    SCOPED(vector_deinit) struct address_vector busy = {0};
    SCOPED(map_deinit) struct map calls = {0};
    vector_each (fiber, all) {
        const struct shape *shape = fiber->shape;
        if (fiber->state > CANDIDATE_SUSPENDED || !map_add(&shapes, (uintptr_t)shape))
            continue;
        for (size_t i = shape->count - min_u64(shape->count, TRAMPOLINE_DEPTH_LIMIT);
             i < shape->count; i++)
            if (i > 0 && map_add(&calls, shape->pcs[i]) &&
                !direct_callee(fibers, shape->pcs[i] + 1))
                vector_push(&busy, shape->pcs[i] + 1);
    }
    SCOPED(arena_deinit) struct arena verdicts = {0};
    vector_each (fiber, all) {
        if (fiber->state != CANDIDATE_SUSPENDED || fiber->reason)
            continue;
        struct map_entry *entry = map_find(&shapes, (uintptr_t)fiber->shape);
        if (!entry->pointer) {
            struct verdict verdict = judge_shape(fibers, fiber->shape, &busy);
            entry->pointer = arena_copy(&verdicts, &verdict, 1, sizeof(verdict));
        }
        const struct verdict *verdict = entry->pointer;
        if (verdict->reason) {
            fiber->state = verdict->state;
            fiber->reason = verdict->reason;
        }
    }
}
