#include "runtime/awaited.h"

#include "base/names.h"
#include "runtime/libraries.h"
#include "runtime/objects.h"
#include "runtime/routes.h"
#include "value/dynamic.h"
#include "value/standard.h"

enum {
    WRAPPER_LIMIT = 8, // of awaiters around one another
};

static struct awaited by_rule(struct runtimes *runtimes, const struct rule *rule,
                              struct object start, struct object end)
{
    struct target *target = runtimes->values->target;
    struct awaited awaited = {rule->wait, .descriptor = -1,
                              .reason = REASON(RULE, "a rule says so")};
    struct object pointer = end.type && standard_pointer(end).type ? standard_pointer(end) : end;
    struct object pointee = object_dereference(target, pointer);
    end = pointee.type ? pointee : end;
    uint64_t number;
    if (rule->wait == WAIT_TIMER && object_bytes(target, end, &number, 1))
        awaited.time = end;
    if (rule->wait == WAIT_DESCRIPTOR && object_integer(target, end, &number))
        awaited.descriptor = (int)number;
    struct object object = rule->wait == WAIT_TIMER || rule->wait == WAIT_DESCRIPTOR ? start : end;
    awaited.type = object.type;
    awaited.object = object.location.kind == LOCATION_MEMORY ? object.location.address : 0;
    return awaited;
}

struct object runtimes_unwrap_awaiter(struct runtimes *runtimes, struct object awaiter)
{
    struct target *target = runtimes->values->target;
    for (int i = 0; i < WRAPPER_LIMIT; i++) {
        struct object subject;
        const struct rule *rule = runtimes_rule_for(runtimes, RULE_AWAITER, awaiter, &subject);
        if (!rule || rule->wait != WAIT_UNKNOWN || rule->path.count == 0)
            break;
        struct object inner = path_follow(runtimes, subject, rule->path);
        awaiter =
            object_dereference(target, inner).type ? object_dereference(target, inner) : inner;
    }
    return awaiter;
}

bool runtimes_read_waitable(struct runtimes *runtimes, struct object object, struct awaited *out)
{
    object = runtimes_unwrap_awaiter(runtimes, object);
    const struct rule *rule = runtimes_rule_for(runtimes, RULE_AWAITER, object, &object);
    if (!rule || rule->wait == WAIT_UNKNOWN)
        return false;
    *out = by_rule(runtimes, rule, object, path_follow(runtimes, object, rule->path));
    return true;
}

static bool is_waitable(void *runtimes, const struct type *type)
{
    return !type->is_declaration && runtimes_knows_type(runtimes, RULE_AWAITER, type);
}

void runtimes_find_waitables(struct runtimes *runtimes, struct object start,
                             struct waitable_vector *out)
{
    if (!start.type || start.location.kind != LOCATION_MEMORY)
        return;
    struct route_vector *routes = map_get(&runtimes->waitables, (uintptr_t)start.type);
    if (!routes) {
        SCOPED(vector_deinit) struct route_vector found = {0};
        routes_find(&(struct route_search){is_waitable, runtimes, ROUTE_HOP_LIMIT},
                    object_at(start.type, 0), &found);
        routes = ARENA_NEW(&runtimes->rules.arena, struct route_vector);
        routes->items =
            arena_copy(&runtimes->rules.arena, found.items, found.count, sizeof(*found.items));
        routes->count = found.count;
        map_insert(&runtimes->waitables, (uintptr_t)start.type)->pointer = routes;
    }
    vector_each (route, routes) {
        uint64_t base = route_follow(runtimes->values->target, route, start.location.address);
        if (base)
            vector_push(out,
                        (struct waitable){object_part(route->end, route->end.type, base),
                                          object_part(route->around, route->around.type, base)});
    }
}

struct object runtimes_object_by_vtable(struct runtimes *runtimes, uint64_t address)
{
    struct target *target = runtimes->values->target;
    uint64_t vtable;
    if (!target_read_word(target, address, &vtable) || !target_module_at(target, vtable))
        return no_object;
    if (!map_find(&runtimes->types_by_code, vtable)) {
        struct object whole = object_by_vtable(runtimes->values, address);
        map_insert(&runtimes->types_by_code, vtable)->pointer =
            whole.location.address == address ? (void *)whole.type : NULL;
    }
    return object_at(map_get(&runtimes->types_by_code, vtable), address);
}

bool runtimes_knows_awaiter(struct runtimes *runtimes, const char *function,
                            const struct type *awaiter)
{
    for (const struct library_code *const *code = library_codes; *code; code++)
        if ((*code)->knows_awaiter && (*code)->knows_awaiter(function, awaiter))
            return true;
    return runtimes_knows_type(runtimes, RULE_AWAITER, awaiter);
}

bool runtimes_read_awaiter(struct runtimes *runtimes, const struct waiting_frame *frame,
                           struct awaited *out)
{
    for (const struct library_code *const *code = library_codes; *code; code++)
        if ((*code)->knows_awaiter &&
            (*code)->knows_awaiter(frame->function, frame->awaiter.type) &&
            (*code)->read_awaiter(runtimes, frame, out))
            return true;
    return runtimes_read_waitable(runtimes, frame->awaiter, out);
}

// Ends with NULL.
static const struct rule *const *call_rules(struct runtimes *runtimes, const char *function)
{
    const struct rule **known = map_get(&runtimes->calls, (uintptr_t)function);
    if (known)
        return known;
    SCOPED(text_deinit) struct text name = {0};
    name_drop_arguments(function ?: "", &name);
    SCOPED(vector_deinit) struct {
        VECTOR_OF(const struct rule *);
    } rules = {0};
    vector_each (rule, &runtimes->rules)
        if (rule->kind == RULE_CALL && rule_names_type(rule, name.chars))
            vector_push(&rules, rule);
    vector_push(&rules, NULL);
    return map_insert(&runtimes->calls, (uintptr_t)function)->pointer =
               arena_copy(&runtimes->rules.arena, rules.items, rules.count, sizeof(void *));
}

bool runtimes_knows_call(struct runtimes *runtimes, const char *function)
{
    const struct rule *first = *call_rules(runtimes, function);
    return first && first->wait != WAIT_UNKNOWN;
}

static struct object follow_variable(struct runtimes *runtimes,
                                     const struct variable_vector *variables, struct path path)
{
    vector_each (variable, variables)
        if (path.count > 0 && !variable->is_inferred &&
            same_string(variable->name, path.steps[0].name))
            return path_follow(runtimes, variable->object,
                               (struct path){path.steps + 1, path.count - 1});
    return no_object;
}

bool runtimes_read_call(struct runtimes *runtimes, const struct waiting_frame *frame,
                        struct arena *arena, struct awaited *out)
{
    if (!runtimes_knows_call(runtimes, frame->function))
        return false;
    SCOPED(vector_deinit) struct variable_vector variables = {0};
    frame->variables(frame, arena, &variables);
    // The optimiser may have left only one of the variables that the rules name.
    for (const struct rule *const *rule = call_rules(runtimes, frame->function); *rule; rule++) {
        *out = by_rule(runtimes, *rule, no_object,
                       follow_variable(runtimes, &variables, (*rule)->path));
        if (out->object || out->time.type || out->descriptor >= 0)
            break;
    }
    return true;
}
