#include "model/cxx/links/waits.h"

#include "model/cxx/links/name_hints.h"
#include "model/cxx/links/search.h"
#include "value/standard.h"

enum {
    NESTING_LIMIT = 4,
};

enum wait_kind kind_by_name(const struct type *type)
{
    static const struct {
        const char *words;
        enum wait_kind kind;
    } kinds[] = {
        {"mutex", WAIT_MUTEX},
        {"semaphore", WAIT_SEMAPHORE},
        {"channel queue mailbox ringbuffer", WAIT_CHANNEL},
        {"event latch baton barrier condition =gate", WAIT_EVENT},
    };
    for (size_t i = 0; i < COUNT_OF(kinds); i++)
        if (name_has_any(type->name, kinds[i].words))
            return kinds[i].kind;
    return WAIT_UNKNOWN;
}

// A pointer to a type that is named for waiting is better than the first.
static void consider_pointer(struct object pointer, const struct type *awaiter,
                             const struct object *reference, struct awaiter_plan *plan)
{
    const struct type *pointee = type_unalias(type_target(type_unalias(pointer.type)));
    enum wait_kind kind = kind_by_name(pointee);
    if (pointee->kind != TYPE_STRUCT || pointee == type_unalias(awaiter) ||
        is_named_like_scheduler(pointee) || is_named_like_promise(pointee) ||
        is_in_standard_library(pointee) ||
        name_has_any(pointee->name, "awaitable awaiter refcount") ||
        (kind == WAIT_UNKNOWN && name_has_any(pointee->name, "cancel =stop")) ||
        (plan->object_type && (plan->kind != WAIT_UNKNOWN || kind == WAIT_UNKNOWN)))
        return;
    plan->object_type = pointee;
    plan->object_offset = pointer.location.address;
    plan->is_wrapper = reference != NULL;
    plan->wrapped_offset = reference ? reference->location.address : 0;
    plan->kind = kind;
}

// `reference` is the one that led from the awaiter to another, in which `object` lies; or NULL.
static void find_object(struct object object, const struct type *awaiter,
                        const struct object *reference, int depth, struct awaiter_plan *plan)
{
    object = standard_pointer(object).type ? standard_pointer(object) : object;
    const struct type *type = type_unalias(object.type);
    if (type->kind == TYPE_REFERENCE && !reference &&
        name_has_any(type_unalias(type_target(type))->name, "awaitable awaiter")) {
        find_object(object_at(type_target(type), 0), awaiter, &object, 0, plan);
    } else if (is_pointer(type)) {
        consider_pointer(object, awaiter, reference, plan);
    } else if (type->kind == TYPE_STRUCT && depth < NESTING_LIMIT &&
               !is_in_standard_library(type)) {
        const struct member *members;
        for (size_t i = 0, count = type_members(type, &members); i < count; i++)
            if (!members[i].is_virtual_base && !name_has_any(members[i].name, "=next =prev"))
                find_object(object_field(object, &members[i]), awaiter, reference, depth + 1, plan);
    }
}

void waits_plan_awaiter(const struct type *awaiter, struct awaiter_plan *plan)
{
    find_object(object_at(awaiter, 0), awaiter, NULL, 0, plan);
}
