#include "model/rust/running.h"

#include "model/rust/fields.h"
#include "model/rust/states.h"

// One async body on the stack.
struct level {
    const struct call *call;
    struct rust_type *type;
    uint64_t start;              // 0 if it is not known
    struct rust_point *awaiting; // where it polls the next level, if that is known
    struct coroutine coroutine;
};

struct levels {
    VECTOR_OF(struct level); // outermost first
};

// A place where the parent has a future of the child's type.
struct candidate {
    uint64_t address;
    struct rust_point *point;
};

struct candidates {
    VECTOR_OF(struct candidate);
};

static uint64_t claim_key(const struct call *call)
{
    return hash_mix(call->activation->cfa, (uintptr_t)call->source);
}

void note_claim(struct rust *rust, const struct call *call, struct claim claim)
{
    map_insert(&rust->pause.frames, claim_key(call))->pointer =
        arena_copy(&rust->pause.arena, &claim, 1, sizeof(claim));
}

struct claim noted_claim(struct rust *rust, const struct call *call)
{
    const struct claim *claim = map_get(&rust->pause.frames, claim_key(call));
    return claim ? *claim : (struct claim){CLAIM_NONE};
}

static void take_candidates(struct value_walk *walk, const struct rust_type *type,
                            struct rust_point *point, struct candidates *out)
{
    vector_each (find, walk) {
        bool is_new = find->plan->async == type && !find->is_in_list;
        vector_each (known, out)
            is_new &= known->address != find->address || known->point != point;
        if (is_new)
            vector_push(out, (struct candidate){find->address, point});
    }
}

static bool is_at_line(const struct level *level, size_t index)
{
    return point_located(&level->type->points[index].base)->place.line ==
           level->call->source->place.line;
}

// The line table may have lost the line, and then every await is tried.
static void list_candidates(struct rust *rust, const struct level *parent,
                            const struct rust_type *type, struct candidates *out)
{
    for (int needs_line = 1; needs_line >= 0 && out->count == 0; needs_line--) {
        bool has_line = false;
        for (size_t i = FIRST_AWAIT; i < parent->type->point_count; i++) {
            if (needs_line && !is_at_line(parent, i))
                continue;
            has_line = true;
            SCOPED(value_walk_deinit) struct value_walk walk = {rust, rust->target->reader};
            walk.is_trial = true;
            walk_state(&walk, &parent->type->points[i], POLLED_THINGS, parent->start);
            take_candidates(&walk, type, &parent->type->points[i], out);
        }
        if (has_line)
            break;
    }
}

// What the variables of the calls from the child out to its parent say. Returns the address that
// one gives for a future of this type, or 0. Appends other addresses, which may lie in the future.
static uint64_t ask_variables(struct rust *rust, const struct level *child,
                              const struct call *parent, struct address_vector *hints)
{
    for (const struct call *call = child->call; call < parent; call++) {
        const struct scope *scope = call->source->scope;
        for (bool is_last = !scope; !is_last;
             is_last = scope->kind != SCOPE_BLOCK, scope = scope->parent) {
            const struct scope_variable *const *variables;
            for (size_t i = scope_variables(scope, &variables); i-- > 0;) {
                struct object object = {
                    variables[i]->type,
                    variable_locate(variables[i], call->activation, &rust->pause.arena)};
                struct object pointer =
                    type_size(object.type) == WORD_SIZE ? pointer_in(rust, object.type) : no_object;
                uint64_t address;
                if (call == child->call && object.location.kind == LOCATION_MEMORY)
                    vector_push(hints, object.location.address);
                if (!pointer.type || !object_bytes(rust->target, object, &address, WORD_SIZE))
                    continue;
                if (async_type_of(rust, type_target(pointer.type)) == child->type)
                    return address;
                if (call != child->call &&
                    starts_with(type_target(pointer.type)->name ?: "", "MaybeDone<"))
                    vector_push(hints, address + type_size(type_target(pointer.type)) / 2);
            }
        }
    }
    return 0;
}

// The one address among the candidates that the evidence leaves, or 0.
static uint64_t choose(const struct candidates *candidates, const struct level *child,
                       const struct address_vector *hints)
{
    for (int needs_hint = 0; needs_hint <= 1; needs_hint++) {
        uint64_t chosen = 0;
        bool is_ambiguous = false;
        vector_each (candidate, candidates) {
            bool fits = !needs_hint;
            vector_each (hint, hints)
                fits |= *hint - candidate->address < child->type->base.size;
            is_ambiguous |= fits && chosen && chosen != candidate->address;
            chosen = fits ? candidate->address : chosen;
        }
        if (!is_ambiguous)
            return chosen;
    }
    return 0;
}

// Of the parent's awaits that have the child at its address, or failing those are on its line.
static struct rust_point *only_await(const struct level *parent,
                                     const struct candidates *candidates, uint64_t child)
{
    struct rust_point *found = NULL;
    size_t count = 0;
    vector_each (candidate, candidates)
        if (candidate->address == child && count++ == 0)
            found = candidate->point;
    for (size_t i = FIRST_AWAIT, by_address = count;
         by_address == 0 && i < parent->type->point_count; i++)
        if (is_at_line(parent, i) && count++ == 0)
            found = &parent->type->points[i];
    return count == 1 ? found : NULL;
}

static void place_level(struct value_walk *roots, struct level *level, struct level *parent,
                        const struct call *end)
{
    struct rust *rust = roots->rust;
    SCOPED(vector_deinit) struct candidates candidates = {0};
    SCOPED(vector_deinit) struct address_vector hints = {0};
    if (!parent)
        take_candidates(roots, level->type, NULL, &candidates);
    else if (parent->start)
        list_candidates(rust, parent, level->type, &candidates);
    level->start = ask_variables(rust, level, parent ? parent->call : end, &hints)
                       ?: choose(&candidates, level, &hints);
    if (level->start != address_in_memory(level->start))
        level->start = 0;
    if (parent && parent->start)
        parent->awaiting = only_await(parent, &candidates, level->start);
}

// A body that runs between two awaits has the futures whose variables are in scope.
static void walk_variables_in_scope(struct value_walk *walk, const struct level *level)
{
    const struct source_frame *source = level->call->source;
    SCOPED(map_deinit) struct map seen = {0};
    for (const struct scope *scope = source->scope; scope->kind == SCOPE_BLOCK;
         scope = scope->parent) {
        const struct scope_variable *const *variables;
        for (size_t i = scope_variables(scope_origin(scope) ?: scope, &variables); i-- > 0;) {
            const struct scope_variable *variable = variables[i];
            if (variable->declared.line >= source->place.line ||
                !plan_for(walk->rust, variable->type, OWNED_FUTURES))
                continue;
            const struct slot *slot = slot_of_variable(walk->rust, level->type, variable);
            if (slot && map_add(&seen, slot->offset))
                walk_value(walk, plan_for(walk->rust, slot->type, OWNED_FUTURES), OWNED_FUTURES,
                           level->start + slot->offset);
        }
    }
    // Nothing tells what was moved or dropped since, so none of them is certain.
    size_t kept = 0;
    vector_each (find, walk) {
        const struct rust_point *point =
            stored_point(walk->reader, find->plan->async, find->address);
        if (point && point->index >= FIRST_AWAIT)
            walk->items[kept++] = (struct find){find->plan, find->address, OWNERSHIP_UNKNOWN};
    }
    walk->count = kept;
}

static struct coroutine coroutine_of_level(struct rust *rust, const struct level *level,
                                           const struct coroutine *parent, bool is_polled,
                                           struct map *taken)
{
    const struct rust_point *point =
        level->awaiting ?: stored_point(rust->target->reader, level->type, level->start);
    uint32_t inherited = RUST_UNDER_BLOCK_ON | RUST_HAS_OWN_THREAD |
                         (is_polled ? 0 : COROUTINE_STARTS_TASK | RUST_HAS_JOINER);
    struct coroutine coroutine = {
        .address = level->start,
        .point = &(point ?: level->type->points)->base,
        .memo = {parent->address, parent->memo[1]},
        .flags = COROUTINE_EMBEDDED | (parent->flags & inherited) |
                 (is_polled ? COROUTINE_IS_POLLED : 0) | (level->awaiting ? 0 : RUST_IS_BETWEEN),
        .state = COROUTINE_RUNNING,
    };
    for (unsigned suffix = 2;
         level->start && !map_add(taken, coroutine.address) && suffix <= SUFFIX_LIMIT; suffix++)
        coroutine.address = address_with_suffix(level->start, suffix);
    return coroutine;
}

static void add_idle(struct value_walk *walk, const struct map *running,
                     const struct coroutine *parent, struct coroutine_vector *out)
{
    size_t kept = 0;
    vector_each (find, walk)
        if (!map_find(running, future_key(find->address, find->plan->async)))
            walk->items[kept++] = *find;
    walk->count = kept;
    add_coroutines(walk, parent, out);
}

bool read_running_chain(struct value_walk *roots, struct coroutine task, const struct call *calls,
                        size_t count, struct coroutine_vector *out)
{
    struct rust *rust = roots->rust;
    SCOPED(vector_deinit) struct levels levels = {0};
    SCOPED(map_deinit) struct map running = {0}, taken = {0};
    for (size_t i = count; i-- > 0;) {
        const struct scope *scope = calls[i].source->scope;
        struct level level = {
            &calls[i], scope && is_async_body(scope) ? async_type_of_body(rust, scope) : NULL};
        if (!level.type)
            continue;
        place_level(roots, &level, levels.count > 0 ? vector_last(&levels) : NULL, calls + count);
        map_add(&running, future_key(level.start, level.type));
        vector_push(&levels, level);
    }
    vector_each (level, &levels) {
        bool is_polled = level > levels.items;
        level->coroutine = coroutine_of_level(rust, level, is_polled ? &level[-1].coroutine : &task,
                                              is_polled, &taken);
        note_claim(rust, level->call,
                   (struct claim){level->start ? CLAIM_RUNNING : CLAIM_ANONYMOUS, level->coroutine,
                                  &level->type->base});
        if (level->start)
            vector_push(out, level->coroutine);
    }
    // The stored state of a task may be changing, even where no async body is on the stack.
    if (levels.count == 0 && task.memo[1])
        task.flags |= COROUTINE_STATE_INFERRED;
    // Where a body's future is unknown, any other of its type may be the one that runs.
    for (size_t i = 0; i <= levels.count; i++) {
        struct level *parent = i > 0 ? &levels.items[i - 1] : NULL;
        if (parent && parent->awaiting)
            walk_state(roots, parent->awaiting, OWNED_FUTURES, parent->start);
        else if (parent && parent->start)
            walk_variables_in_scope(roots, parent);
        vector_each (find, roots)
            if (i < levels.count && !levels.items[i].start &&
                find->plan->async == levels.items[i].type && !find->is_in_list)
                *find = (struct find){find->plan, find->address, OWNERSHIP_UNKNOWN};
        add_idle(roots, &running, parent ? &parent->coroutine : &task, out);
    }
    return levels.count > 0;
}
