#include "runtime/awaited.h"

#include "base/names.h"
#include "runtime/libraries.h"
#include "runtime/objects.h"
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
    if (rule->wait == WAIT_TIMER && end.location.kind != LOCATION_OPTIMISED_OUT)
        awaited.time = end;
    if (rule->wait == WAIT_DESCRIPTOR && object_integer(target, end, &number))
        awaited.descriptor = (int)number;
    struct object object = rule->wait == WAIT_TIMER || rule->wait == WAIT_DESCRIPTOR ? start : end;
    awaited.type = object.type;
    awaited.object = object.location.kind == LOCATION_MEMORY ? object.location.address : 0;
    return awaited;
}

bool runtimes_read_waitable(struct runtimes *runtimes, struct object object, struct awaited *out)
{
    struct target *target = runtimes->values->target;
    for (int i = 0; i < WRAPPER_LIMIT; i++) {
        const struct rule *rule = runtimes_rule_for(runtimes, RULE_AWAITER, object, &object);
        if (!rule || (rule->path.count == 0 && rule->wait == WAIT_UNKNOWN))
            return false;
        struct object end = path_follow(target, object, rule->path);
        if (rule->wait != WAIT_UNKNOWN) {
            *out = by_rule(runtimes, rule, object, end);
            return true;
        }
        object = object_dereference(target, end).type ? object_dereference(target, end) : end;
    }
    return false;
}

bool runtimes_read_awaiter(struct runtimes *runtimes, const struct waiting_frame *frame,
                           struct awaited *out)
{
    if (!frame->awaiter.type)
        return false;
    for (const struct library_code *const *code = library_codes; *code; code++)
        if ((*code)->read_awaiter && (*code)->read_awaiter(runtimes, frame, out))
            return true;
    return runtimes_read_waitable(runtimes, frame->awaiter, out);
}

static const struct rule *call_rule(struct runtimes *runtimes, const char *function)
{
    const struct map_entry *known = map_find(&runtimes->calls, (uintptr_t)function);
    if (known || !function)
        return known ? known->pointer : NULL;
    SCOPED(text_deinit) struct text name = {0};
    name_drop_arguments(function, &name);
    struct map_entry *entry = map_insert(&runtimes->calls, (uintptr_t)function);
    vector_each (rule, &runtimes->rules)
        if (!entry->pointer && rule->kind == RULE_CALL && rule_names_type(rule, name.chars))
            entry->pointer = rule;
    return entry->pointer;
}

bool runtimes_knows_call(struct runtimes *runtimes, const char *function)
{
    return call_rule(runtimes, function) != NULL;
}

bool runtimes_read_call(struct runtimes *runtimes, const struct waiting_frame *frame,
                        struct arena *arena, struct awaited *out)
{
    const struct rule *rule = call_rule(runtimes, frame->function);
    if (!rule || rule->wait == WAIT_UNKNOWN)
        return false;
    SCOPED(vector_deinit) struct variable_vector variables = {0};
    if (rule->path.count > 0)
        frame->variables(frame, arena, &variables);
    struct object end = no_object;
    vector_each (variable, &variables)
        if (!variable->is_inferred && same_string(variable->name, rule->path.steps[0].name))
            end = path_follow(runtimes->values->target, variable->object,
                              (struct path){rule->path.steps + 1, rule->path.count - 1});
    *out = by_rule(runtimes, rule, no_object, end);
    return true;
}
