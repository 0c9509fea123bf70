#include "analysis/waits/holders.h"

#include "base/names.h"
#include "base/progress.h"
#include "runtime/objects.h"

enum {
    MEMBER_DEPTH_LIMIT = 4,
    SEARCHED_BYTES = 4 * KIB, // of a frame
    // Optimised code may keep only a pointer to the object that has the lock as a member.
    ENCLOSING_REACH = 4 * KIB,
    LOCKS_PER_FRAME = 8,
};

// The type behind the first pointer in an object that holds `address`, or NULL.
static const struct type *pointee_at(struct target *target, struct object object, uint64_t address,
                                     unsigned depth)
{
    const struct type *type = object.type ? type_strip(object.type) : NULL, *found = NULL;
    uint64_t value;
    if (type && (type->kind == TYPE_POINTER || type->kind == TYPE_REFERENCE))
        return object_bytes(target, object, &value, sizeof(value)) && value == address
                   ? type_strip(type_target(type))
                   : NULL;
    const struct member *members;
    size_t count = type && type->kind == TYPE_STRUCT && depth < MEMBER_DEPTH_LIMIT
                       ? type_members(type, &members)
                       : 0;
    for (size_t i = 0; i < count && !found; i++)
        found = pointee_at(target, object_field(object, &members[i]), address, depth + 1);
    return found;
}

static bool points_to(const struct type *type, const struct type *wanted, unsigned depth)
{
    type = type_strip(type);
    if (type->kind == TYPE_POINTER || type->kind == TYPE_REFERENCE)
        return depth > 0 && wanted->name &&
               same_string(type_unalias(type_target(type))->name, wanted->name);
    const struct member *members;
    size_t count =
        type->kind == TYPE_STRUCT && depth < MEMBER_DEPTH_LIMIT ? type_members(type, &members) : 0;
    for (size_t i = 0; i < count; i++)
        if (points_to(members[i].type, wanted, depth + 1))
            return true;
    return false;
}

static bool has_destructor(const struct type *type, unsigned depth)
{
    type = type_strip(type);
    if (type->kind != TYPE_STRUCT || depth > MEMBER_DEPTH_LIMIT)
        return false;
    const char *name = type->name ? type->name : "";
    SCOPED_FREE char *destructor = must_format("~%.*s", (int)name_stem_length(name), name);
    const struct member *members;
    for (size_t i = type_members(type, &members); i-- > 0;)
        if (has_destructor(members[i].type, depth + 1))
            return true;
    return type_method_result(type, destructor) != NULL;
}

bool describe_lock(struct inspection *inspection, const struct coroutine *waiter,
                   const struct wait *wait, struct lock *out)
{
    SCOPED(arena_deinit) struct arena arena = {0};
    SCOPED(vector_deinit) struct variable_vector variables = {0};
    *out = (struct lock){{wait->object, wait->object + WORD_SIZE}, .is_touched_by_waiters = true};
    if (wait->kind != WAIT_MUTEX && wait->kind != WAIT_SEMAPHORE && wait->kind != WAIT_UNKNOWN &&
        wait->kind != WAIT_EVENT)
        return false;
    coroutine_variables(waiter, NULL, &arena, &variables);
    vector_each (variable, &variables) {
        if (variable->role != VARIABLE_AWAITER || !variable->object.type)
            continue;
        const struct type *awaiter = variable->object.type;
        const struct type *lock =
            variable->object.location.address == wait->object
                ? type_strip(awaiter)
                : pointee_at(inspection->target, variable->object, wait->object, 0);
        const struct type *result = type_method_result(awaiter, "await_resume");
        out->is_touched_by_waiters = has_destructor(awaiter, 0);
        if (lock)
            out->bytes.end = wait->object + max_u64(type_size(lock), 1);
        if (lock && result && points_to(result, lock, 0))
            out->guard_type = type_strip(result);
    }
    // The kind may come from a name, and a guard is better evidence.
    return out->guard_type || wait->kind == WAIT_MUTEX || wait->kind == WAIT_SEMAPHORE;
}

// The variables at one suspend point, with offsets in the frame for their addresses.
struct point_plan {
    struct variable *variables;
    size_t count;
    bool holds_no_global; // a frame here with no pointer to any of the locks was no holder
};

struct search {
    struct forecaster *forecaster;
    struct inspection *inspection;
    const struct lock_vector *locks;
    struct range_vector watched;
    struct map plans;
    struct arena arena;
    struct holder_vector *out;
};

static struct point_plan *plan_of(struct search *search, const struct coroutine *coroutine)
{
    struct map_entry *entry = map_insert(&search->plans, (uintptr_t)coroutine->point);
    if (entry->pointer)
        return entry->pointer;
    struct point_plan *plan = entry->pointer = ARENA_NEW(&search->arena, struct point_plan);
    SCOPED(vector_deinit) struct variable_vector variables = {0};
    coroutine_variables(coroutine, NULL, &search->arena, &variables);
    plan->variables = arena_allocate(&search->arena, variables.count, sizeof(struct variable));
    vector_each (variable, &variables) {
        const struct type *type = variable->object.type;
        uint64_t offset = variable->object.location.address -= coroutine_start(coroutine);
        if (!type || variable->object.location.kind != LOCATION_MEMORY ||
            offset >= coroutine->point->type->size || type_unalias(type)->kind != TYPE_STRUCT)
            continue;
        if (!variable->is_inferred && variable->role != VARIABLE_PROMISE &&
            variable->role != VARIABLE_AWAITER)
            plan->variables[plan->count++] = *variable;
    }
    return plan;
}

static const struct lock *lock_near(const struct search *search, uint64_t address, uint64_t reach)
{
    const struct lock *lock = vector_floor(search->locks, bytes.start, address + reach);
    return lock && address < lock->bytes.end ? lock : NULL;
}

static bool has_pointer_near_lock(const struct search *search, const struct coroutine *coroutine)
{
    uint64_t words[SEARCHED_BYTES / WORD_SIZE];
    size_t count = min_u64(coroutine->point->type->size, SEARCHED_BYTES) / WORD_SIZE;
    if (!target_read(search->inspection->target, coroutine_start(coroutine), words,
                     count * WORD_SIZE))
        return false;
    for (size_t i = 2; i < count; i++)
        if (lock_near(search, words[i], ENCLOSING_REACH))
            return true;
    return coroutine->point->type->size > SEARCHED_BYTES;
}

static struct object object_in(const struct coroutine *coroutine, const struct variable *variable)
{
    return object_at(variable->object.type,
                     coroutine_start(coroutine) + variable->object.location.address);
}

static const struct variable *variable_pointing_to(const struct search *search,
                                                   const struct coroutine *coroutine,
                                                   const struct point_plan *plan, uint64_t lock)
{
    for (size_t i = plan->count; i-- > 0;)
        if (pointee_at(search->inspection->target, object_in(coroutine, &plan->variables[i]), lock,
                       0))
            return &plan->variables[i];
    return NULL;
}

static bool frees(const char *callee)
{
    return callee && (starts_with(callee, "_Zdl") || same_string(callee, "free") ||
                      strstr(callee, "_destroy"));
}

static bool is_guard_of(const struct variable *variable, const struct lock *lock)
{
    return variable && lock->guard_type &&
           same_string(type_strip(variable->object.type)->name, lock->guard_type->name);
}

// Destroying a frame also touches a lock that it owns, or in whose queue it stands.
static bool is_release(const struct coroutine *coroutine, const struct lock *lock,
                       const struct dry_answer *answer)
{
    if (lock->is_pthread)
        return answer->callee && strstr(answer->callee, "unlock");
    struct wait wait;
    SCOPED(arena_deinit) struct arena arena = {0};
    return !frees(answer->callee) &&
           lock->bytes.start - coroutine_start(coroutine) >= coroutine->point->type->size &&
           !(lock->is_touched_by_waiters && coroutine_wait(coroutine, false, &arena, &wait) &&
             wait.object == lock->bytes.start);
}

static void add_holder(struct search *search, uint64_t lock, uint32_t frame,
                       const struct variable *guard)
{
    for (size_t i = search->out->count; i-- > 0 && search->out->items[i].frame == frame;)
        if (search->out->items[i].lock == lock)
            return;
    vector_push(search->out, (struct holder){lock, frame, guard ? guard->name : NULL});
}

// Guards that a rule knows, or of the type that the lock gives out and that look at it in the end.
static void add_by_variables(struct search *search, const struct coroutine *coroutine,
                             uint32_t index, const struct point_plan *plan)
{
    struct runtimes *runtimes = &search->inspection->runtimes;
    for (const struct variable *variable = plan->variables;
         variable < plan->variables + plan->count; variable++) {
        struct object object = object_in(coroutine, variable);
        SCOPED(vector_deinit) struct address_vector held = {0};
        if (runtimes_knows_type(runtimes, RULE_GUARD, object.type))
            runtimes_locks_held(runtimes, object, &held);
        vector_each (address, &held)
            if (lock_near(search, *address, 0))
                add_holder(search, lock_near(search, *address, 0)->bytes.start, index, variable);
        uint64_t size = min_u64(type_size(object.type), SEARCHED_BYTES), word;
        for (uint64_t at = 0; at < size && target_read_word(search->inspection->target,
                                                            object.location.address + at, &word);
             at += WORD_SIZE) {
            const struct lock *lock = lock_near(search, word, 0);
            if (!lock || word != lock->bytes.start || !is_guard_of(variable, lock))
                continue;
            struct dry_answer answer =
                forecast_destroying(search->forecaster, coroutine,
                                    &(struct forecast){lock->bytes, .follows_frame = true});
            if (dry_use_is_certain(&answer))
                add_holder(search, word, index, variable);
        }
    }
}

static void add_by_code(struct search *search, const struct coroutine *coroutine, uint32_t index,
                        const struct point_plan *plan)
{
    struct range *hidden[LOCKS_PER_FRAME];
    size_t count = 0;
    struct forecast forecast = {
        .also_watched = &search->watched, .ignores_reads = true, .follows_frame = true};
    for (bool destroys = true; count < LOCKS_PER_FRAME;) {
        struct dry_answer answer =
            destroys ? forecast_destroying(search->forecaster, coroutine, &forecast)
                     : forecast_resuming(search->forecaster, coroutine, &forecast);
        const struct lock *lock =
            dry_use_is_certain(&answer) ? lock_near(search, answer.address, 0) : NULL;
        // A pthread mutex may be taken with no guard, and then shows by its release on resuming.
        if (!lock && destroys && search->locks->items[0].is_pthread) {
            destroys = false;
            continue;
        }
        if (!lock)
            break;
        if (is_release(coroutine, lock, &answer))
            add_holder(search, lock->bytes.start, index,
                       variable_pointing_to(search, coroutine, plan, lock->bytes.start));
        hidden[count] = &search->watched.items[lock - search->locks->items];
        hidden[count++]->end = lock->bytes.start;
    }
    while (count-- > 0)
        hidden[count]->end = search->locks->items[hidden[count] - search->watched.items].bytes.end;
}

void find_lock_holders(struct forecaster *forecaster, struct lock_vector *locks,
                       struct holder_vector *out)
{
    if (locks->count == 0)
        return;
    vector_sort(locks, compare_leading_u64);
    size_t kept = 1;
    vector_each (lock, locks)
        if (lock->bytes.start != locks->items[kept - 1].bytes.start)
            locks->items[kept++] = *lock;
    locks->count = kept;
    struct search search = {forecaster, forecaster->inspection, locks, .out = out};
    vector_each (lock, locks)
        vector_push(&search.watched, lock->bytes);

    const struct snapshot *snapshot = inspection_snapshot(search.inspection);
    for (uint32_t i = 0; i < snapshot->count; i++) {
        const struct coroutine *coroutine = &snapshot->coroutines[i];
        progress_step("looking for the holders of locks", i, snapshot->count);
        if (coroutine->state != COROUTINE_SUSPENDED || coroutine_is_stackful(coroutine))
            continue;
        struct point_plan *plan = plan_of(&search, coroutine);
        bool has_pointer = has_pointer_near_lock(&search, coroutine);
        if (!has_pointer && plan->holds_no_global)
            continue;
        size_t before = out->count;
        add_by_variables(&search, coroutine, i, plan);
        add_by_code(&search, coroutine, i, plan);
        plan->holds_no_global |= !has_pointer && out->count == before;
    }
    vector_sort(out, compare_leading_u64);
    vector_deinit(&search.watched);
    map_deinit(&search.plans);
    arena_deinit(&search.arena);
}

size_t holders_of(const struct holder_vector *holders, uint64_t lock, const struct holder **out)
{
    size_t end = count_up_to(holders->items, holders->count, sizeof(struct holder), 0, lock);
    size_t first = count_up_to(holders->items, end, sizeof(struct holder), 0, lock - 1);
    *out = end > first ? &holders->items[first] : NULL;
    return end - first;
}
