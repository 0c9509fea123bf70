// Coroutines that will use memory, or continue in a frame, that is gone.
#include <inttypes.h>

#include "analysis/doctor/borrows.h"
#include "analysis/doctor/checks.h"
#include "analysis/doctor/source_lines.h"
#include "analysis/doctor/stack_objects.h"
#include "base/progress.h"

enum {
    LOWEST_MAPPING = 64 * KIB,
    RECENT_OBJECTS = 256,
};

enum fate {
    FATE_ALIVE, // for all that can be seen
    FATE_FREED,
    FATE_UNMAPPED,
    FATE_RETURNED,
    FATE_THREAD_ENDED,
};

static const char *const fate_descriptions[] = {
    [FATE_FREED] = "freed memory",
    [FATE_UNMAPPED] = "memory that is no longer mapped",
    [FATE_RETURNED] = "the stack frame of a function that has returned",
    [FATE_THREAD_ENDED] = "the stack of a thread that has ended",
};

enum use {
    USE_UNJUDGED,
    USE_HARMLESS,
    USE_UNSEEN,
    USE_LATER,
};

struct search {
    struct examination *examination;
    struct map borrows_by_point;
    struct map exposure_by_pc;
    struct map use_by_shape; // for each borrow that was found dangling, its enum use
    uint64_t known_alive[RECENT_OBJECTS];
};

static bool exposes_stack(struct search *search, uint64_t pc)
{
    struct map_entry *entry = map_insert(&search->exposure_by_pc, pc);
    if (!entry->number)
        entry->number = 1 + may_expose_stack(search->examination->inspection, pc);
    return entry->number == 2;
}

// The stack where an object was may now belong to a later call, which cannot have made it.
static bool is_overlaid(struct search *search, const struct live_frame *frame,
                        const struct borrow *borrow, uint64_t address)
{
    if (address + borrow_size(borrow) > frame->range.end - WORD_SIZE)
        return true;
    // A callee's arguments may lie in its caller's frame.
    return !exposes_stack(search, frame->pc) &&
           !(frame->callee_pc && exposes_stack(search, frame->callee_pc));
}

// An event loop's frames hold nothing that outlasts a suspension of the program's coroutines.
static bool outlasts_scheduler_frames(const struct coroutine *coroutine)
{
    return coroutine->state != COROUTINE_RUNNING &&
           !runtimes_code_is(coroutine_model(coroutine)->context->runtimes, RULE_SCHEDULER,
                             (struct code_name){coroutine->point->type->function});
}

static enum fate fate_of(struct search *search, const struct coroutine *coroutine,
                         const struct borrow *borrow, uint64_t address)
{
    struct examination *examination = search->examination;
    struct target *target = examination->inspection->target;
    const struct dead_stack *dead = stacks_dead_at(&examination->stacks, address);
    if (dead)
        return dead->thread ? FATE_RETURNED : FATE_THREAD_ENDED;
    bool is_plain = borrow_is_plain(borrow);
    const struct live_frame *frame = stacks_frame_at(&examination->stacks, address);
    if (frame && frame->is_schedulers && outlasts_scheduler_frames(coroutine))
        return FATE_RETURNED;
    if (frame)
        return !is_plain && is_overlaid(search, frame, borrow, address) ? FATE_RETURNED
                                                                        : FATE_ALIVE;
    struct heap_block block = heap_block_at(examination->inspection->heap, address);
    if (block.status == HEAP_FREE && address >= block.start)
        return FATE_FREED;
    if (block.status == HEAP_UNKNOWN && !is_plain && !target->lacks_memory &&
        !target_region_at(target, address) && !target_module_at(target, address))
        return FATE_UNMAPPED;
    return FATE_ALIVE;
}

static const char *name_borrow(struct examination *examination, const struct borrow *borrow)
{
    static const char *const kinds[] = {
        [BORROW_REFERENCE] = "reference argument",
        [BORROW_POINTER] = "pointer argument",
        [BORROW_VIEW] = "view argument",
        [BORROW_CAPTURE] = "captured reference",
    };
    if (borrow->kind == BORROW_CLOSURE)
        return "the lambda's closure";
    if (same_string(borrow->name, "this"))
        return "`this`";
    return arena_format(examination->arena, "%s `%s`", kinds[borrow->kind],
                        borrow->name ? borrow->name : "??");
}

static const char *advice_for(const struct borrow *borrow)
{
    if (borrow->kind == BORROW_CLOSURE)
        return "captures live in the lambda object, not in the frame: pass them as arguments";
    if (borrow->kind == BORROW_VIEW)
        return "the frame holds only the view: pass a string or a container that owns the data";
    return borrow->kind == BORROW_REFERENCE ? "the frame holds only the reference: pass it by value"
                                            : "the object must outlive the coroutine";
}

// It is common, and sound, to be done with an argument before suspending.
static enum use judge_use(struct examination *examination, const struct coroutine *coroutine,
                          const struct borrow *borrow)
{
    if (borrow_is_stateless(borrow))
        return USE_HARMLESS;
    if (borrow->is_spent)
        return USE_UNSEEN;
    // A frame keeps a pointer, or a running function anything, whether or not it is needed.
    bool is_running = coroutine->state == COROUTINE_RUNNING;
    bool needs_source = borrow_is_plain(borrow) || (is_running && borrow->kind == BORROW_REFERENCE);
    if (!needs_source || coroutine->state == COROUTINE_UNSTARTED)
        return USE_LATER;
    struct source_place place = inspection_place(examination->inspection, coroutine);
    place.line -= is_running;
    struct source_place function =
        coroutine_type_layout(coroutine->point->type, examination->arena).declared;
    bool is_read = borrow->name && source_reads_after(examination->inspection->debuginfo, function,
                                                      place, borrow->name);
    return is_read ? USE_LATER : USE_UNSEEN;
}

static void report_borrow(struct search *search, uint32_t index, const struct borrow *borrow,
                          uint64_t address, enum fate fate)
{
    struct examination *examination = search->examination;
    const struct coroutine *coroutine = &examination->snapshot->coroutines[index];
    uint64_t shape = hash_mix(hash_mix((uintptr_t)coroutine->point, hash_string(borrow->name)),
                              coroutine->state);
    struct map_entry *verdict = map_insert(&search->use_by_shape, shape);
    if (verdict->number == USE_UNJUDGED) {
        verdict->number = judge_use(examination, coroutine, borrow);
        if (verdict->number == USE_UNSEEN)
            diagnosis_add_caveat(examination->diagnosis, FINDING_DANGLING,
                                 "%s of %s points into %s, but no later use of it was seen",
                                 name_borrow(examination, borrow),
                                 name_and_place(examination, coroutine), fate_descriptions[fate]);
    }
    if (verdict->number != USE_LATER)
        return;
    struct finding *finding = count_case(examination, FINDING_DANGLING, hash_mix(shape, fate));
    vector_push(&finding->coroutines, coroutine->address);
    if (finding->count > 1)
        return;
    const char *name = name_borrow(examination, borrow);
    finding->message =
        arena_format(examination->arena, "%s of %s points into %s", name,
                     name_and_place(examination, coroutine), fate_descriptions[fate]);
    cite_chain(examination, finding, index,
               arena_format(examination->arena, "%s is at 0x%" PRIx64 "; %s", name, address,
                            advice_for(borrow)));
}

static bool lies_in_parent(const struct snapshot *snapshot, uint32_t index, uint64_t address)
{
    uint32_t parent = snapshot->parents[index];
    return parent != NO_COROUTINE && address - snapshot->coroutines[parent].address <
                                         snapshot->coroutines[parent].point->type->size;
}

static void check_borrows(struct search *search, uint32_t index, struct borrows borrows,
                          bool is_sample)
{
    struct examination *examination = search->examination;
    const struct coroutine *coroutine = &examination->snapshot->coroutines[index];
    for (size_t i = 0; i < borrows.count; i++) {
        const struct borrow *borrow = &borrows.items[i];
        uint64_t address = borrow->is_in_frame
                               ? borrow_address(examination->inspection->target->reader, borrow,
                                                coroutine->address)
                               : (is_sample ? borrow->value : 0);
        uint64_t *recent = &search->known_alive[hash_mix(0, address) % RECENT_OBJECTS];
        if (address < LOWEST_MAPPING || *recent == address ||
            lies_in_parent(examination->snapshot, index, address))
            continue;
        enum fate fate = fate_of(search, coroutine, borrow, address);
        if (fate == FATE_ALIVE && !borrow_is_plain(borrow))
            *recent = address;
        if (fate != FATE_ALIVE)
            report_borrow(search, index, borrow, address, fate);
        // What a dead closure seems to hold means nothing.
        if (fate != FATE_ALIVE && borrow->kind == BORROW_CLOSURE)
            return;
    }
}

static void check_arguments(struct search *search, uint32_t index)
{
    struct examination *examination = search->examination;
    const struct coroutine *coroutine = &examination->snapshot->coroutines[index];
    if (coroutine->state == COROUTINE_RUNNING) {
        check_borrows(search, index,
                      find_borrows(examination->inspection, coroutine, examination->arena), true);
        return;
    }
    struct map_entry *entry = map_insert(&search->borrows_by_point, (uintptr_t)coroutine->point);
    bool is_sample = !entry->pointer;
    if (is_sample) {
        struct borrows borrows =
            find_borrows(examination->inspection, coroutine, examination->arena);
        entry->pointer = arena_copy(examination->arena, &borrows, 1, sizeof(borrows));
    }
    check_borrows(search, index, *(struct borrows *)entry->pointer, is_sample);
}

static void check_continuation(struct examination *examination, uint32_t index)
{
    const struct snapshot *snapshot = examination->snapshot;
    if (!(snapshot->marks[index] & SNAPSHOT_BROKEN) ||
        snapshot_broken_reason(snapshot, index) != LINK_DESTROYED)
        return;
    const struct coroutine *coroutine = &snapshot->coroutines[index];
    struct finding *finding =
        count_case(examination, FINDING_DANGLING, (uintptr_t)coroutine->point);
    vector_push(&finding->coroutines, coroutine->address);
    if (finding->count > 1)
        return;
    finding->message =
        arena_format(examination->arena, "the continuation of %s points to a destroyed frame",
                     name_and_place(examination, coroutine));
    cite_coroutine(examination, finding, coroutine,
                   "when it finishes, it will resume a coroutine that no longer exists");
}

void check_dangling(struct examination *examination)
{
    const struct snapshot *snapshot = examination->snapshot;
    struct search search = {.examination = examination};
    uint64_t doubtful = 0;
    for (uint32_t i = 0; i < snapshot->count; i++) {
        const struct coroutine *coroutine = &snapshot->coroutines[i];
        progress_step("looking for dangling references", i, snapshot->count);
        if (coroutine->state == COROUTINE_FINISHED || coroutine_is_stackful(coroutine))
            continue;
        if (coroutine->flags & COROUTINE_STATE_INFERRED) {
            doubtful++;
            continue;
        }
        check_continuation(examination, i);
        check_arguments(&search, i);
    }
    map_deinit(&search.borrows_by_point);
    map_deinit(&search.exposure_by_pc);
    map_deinit(&search.use_by_shape);

    if (doubtful > 0)
        diagnosis_add_caveat(examination->diagnosis, FINDING_DANGLING,
                             "%" PRIu64 " frame%s may be destroyed already, and went unchecked",
                             doubtful, plural(doubtful));
    if (snapshot->count > 0 && !heap_is_readable(examination->inspection->heap))
        diagnosis_add_caveat(examination->diagnosis, FINDING_DANGLING,
                             "the allocator's records cannot be read, so freed memory is not "
                             "recognised");
}
