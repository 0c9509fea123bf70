#include "model/fiber/shape.h"

#include "code/calls.h"
#include "model/fiber/code.h"
#include "model/fiber/entry.h"
#include "model/fiber/switches.h"

#define SIGNAL_FRAME_LIMIT (12 * KIB)

// Set in the copy of a pc that a signal interrupted; no address has this bit.
#define INTERRUPTED (UINT64_C(1) << 63)

// A switch is the last thing on a stack, unless what is called is a sanitizer's wrapper of it.
static bool switches_away(struct fibers *fibers, uint64_t return_address, uint64_t callee)
{
    const struct code_host *host = fibers_code(fibers);
    enum routine routine = routine_called(fibers, return_address);
    return (routine == ROUTINE_SWAPCONTEXT || routine == ROUTINE_SETCONTEXT ||
            follows_switch(fibers, return_address)) &&
           !range_holds(code_function_at(host, call_target(host, return_address)), callee);
}

// Frames that have returned leave a chain behind, which ends in a return address of a later call.
static bool is_possible(struct fibers *fibers, const uint64_t *pcs, size_t count)
{
    for (size_t i = 1; i < count; i++) {
        bool is_trampoline = i + 1 < count && pcs[i + 1] & INTERRUPTED;
        if (is_trampoline || pcs[i] & INTERRUPTED)
            continue;
        uint64_t callee = pcs[i - 1] & ~INTERRUPTED;
        if (switches_away(fibers, pcs[i] + 1, callee) || !can_reach(fibers, pcs[i] + 1, callee))
            return false;
    }
    return true;
}

static struct shape *intern_shape(struct fibers *fibers, const struct address_vector *pcs)
{
    uint64_t hash = pcs->count;
    vector_each (pc, pcs)
        hash = hash_mix(hash, *pc);
    struct shape *shape = map_get(&fibers->shapes, hash);
    if (shape)
        return shape;
    uint64_t *copy = arena_allocate(&fibers->arena, pcs->count, sizeof(*copy));
    for (size_t i = 0; i < pcs->count; i++)
        copy[i] = pcs->items[i] & ~INTERRUPTED;
    shape = ARENA_NEW(&fibers->arena, struct shape);
    *shape = (struct shape){copy, pcs->count, is_possible(fibers, pcs->items, pcs->count)};
    map_insert(&fibers->shapes, hash)->pointer = shape;
    return shape;
}

static enum path_end classify_end(const struct walk *walk)
{
    const struct code_host *host = walk->walker->host.code;
    if (walk->end == WALK_WHOLE)
        return PATH_AT_THREAD_START;
    bool lacks_tables =
        walk->failure.result == STEP_NO_TABLES || walk->failure.result == STEP_BAD_TABLES;
    return walk->end == WALK_STEP_FAILED && lacks_tables && code_holds(host, walk->pc)
               ? PATH_UNREADABLE_CODE
               : PATH_BROKEN;
}

enum path_end follow_candidate(struct fibers *fibers, struct candidate *candidate)
{
    candidate->is_in_call = candidate->state == CANDIDATE_SUSPENDED;
    if (!candidate->registers.known)
        return PATH_BROKEN;
    struct walk walk = walk_start(fibers->walker, &candidate->registers, candidate->is_in_call);
    struct address_vector *pcs = &fibers->pcs;
    pcs->count = 0;
    candidate->base = 0;
    uint64_t callee_sp = 0;
    do {
        if ((candidate->base = find_base(fibers, &walk, &candidate->library)))
            break;
        // A signal's handler may be on a stack of its own.
        uint64_t sp = registers_sp(&walk.registers);
        if (pcs->count == 0 || (walk.is_interrupted && sp - callee_sp > SIGNAL_FRAME_LIMIT))
            candidate->sp = sp;
        callee_sp = sp;
        vector_push(pcs, walk.pc | (walk.is_interrupted ? INTERRUPTED : 0));
    } while (walk_next(&walk));
    if (!candidate->base)
        candidate->base = find_base(fibers, &walk, &candidate->library);
    enum path_end end = candidate->base ? PATH_AT_BASE : classify_end(&walk);
    bool is_wanted = end != (candidate->thread ? PATH_AT_THREAD_START : PATH_BROKEN);
    candidate->shape = is_wanted ? intern_shape(fibers, pcs) : NULL;
    return end;
}

static bool is_library_code(struct fibers *fibers, const struct source_frame *frame, uint64_t pc)
{
    struct code_name code = code_name_of(frame, target_module_at(fibers_target(fibers), pc));
    return !frame->function || runtimes_library_of(fibers->model.context->runtimes, code);
}

// The functions at a pc, innermost first. The runtime's are not worth reading its debug info for.
static size_t functions_at(struct fibers *fibers, uint64_t pc, const struct source_frame **out)
{
    if (module_is_runtime(target_module_at(fibers_target(fibers), pc)))
        return 0;
    return debuginfo_frames_at(fibers->model.context->debuginfo, pc, out);
}

const struct shape_study *shape_study(struct fibers *fibers, struct shape *shape)
{
    if (shape->study)
        return shape->study;
    struct shape_study *study = shape->study = ARENA_NEW(&fibers->arena, struct shape_study);
    const char *callee = NULL;
    bool is_function_placed = false;
    for (size_t i = 0; i < shape->count; i++) {
        const struct source_frame *frames;
        size_t count = functions_at(fibers, shape->pcs[i], &frames);
        for (size_t j = 0; j < count; j++) {
            const struct source_frame *frame = &frames[j];
            bool is_users = !is_library_code(fibers, frame, shape->pcs[i]);
            bool is_placed = frame->place.line > 0;
            if (is_users && is_placed && !study->place.line) {
                study->place = frame->place;
                study->waits_in = callee;
            }
            // A library with no debug info calls the user's function, and not the reverse.
            if (is_users ? is_placed || !is_function_placed : !study->has_user_code) {
                study->function = frame->function;
                is_function_placed = is_users && is_placed;
            }
            study->has_user_code |= is_users;
            study->has_lines = frame->scope != NULL;
            callee = frame->function;
        }
    }
    return study;
}

bool shape_passes(struct fibers *fibers, const struct shape *shape, const char *prefix)
{
    for (size_t i = 0; i < shape->count; i++) {
        const struct source_frame *frames;
        size_t count = functions_at(fibers, shape->pcs[i], &frames);
        for (size_t j = 0; j < count; j++)
            if (frames[j].function && starts_with(frames[j].function, prefix))
                return true;
    }
    return false;
}

static const struct coroutine_type *intern_type(struct fibers *fibers, const char *function,
                                                uint64_t size)
{
    struct map_entry *entry = map_insert(&fibers->types, hash_mix(hash_string(function), size));
    struct coroutine_type type = {.model = &fibers->model, .function = function, .size = size};
    if (!entry->pointer)
        entry->pointer = arena_copy(&fibers->arena, &type, 1, sizeof(type));
    return entry->pointer;
}

const struct suspend_point *shape_point(struct fibers *fibers, struct shape *shape, uint64_t size,
                                        const char *label)
{
    uint64_t key = hash_mix(hash_mix((uintptr_t)shape, size), (uintptr_t)label);
    struct suspend_point *point = map_get(&fibers->points, key);
    if (point)
        return point;
    const struct shape_study *study = shape_study(fibers, shape);
    SCOPED(text_deinit) struct text short_label = {0};
    if (label)
        name_shorten(label, &short_label);
    point = ARENA_NEW(&fibers->arena, struct suspend_point);
    *point = (struct suspend_point){
        .type = intern_type(fibers, study->function, size),
        .label = arena_string(&fibers->arena, short_label.chars),
        .place = study->place,
    };
    return map_insert(&fibers->points, key)->pointer = point;
}
