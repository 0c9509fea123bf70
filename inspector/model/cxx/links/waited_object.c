#include "model/cxx/links/waited_object.h"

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
        {"mutex =lock", WAIT_MUTEX},
        {"semaphore", WAIT_SEMAPHORE},
        {"channel queue mailbox ringbuffer", WAIT_CHANNEL},
        {"event latch baton barrier condition =gate", WAIT_EVENT},
    };
    for (size_t i = 0; i < COUNT_OF(kinds); i++)
        if (name_has_any(type->name, kinds[i].words))
            return kinds[i].kind;
    return WAIT_UNKNOWN;
}

static const struct type *pointee_of(const struct type *pointer)
{
    return type_unalias(type_target(type_unalias(pointer)));
}

// What a smart pointer or an atomic holds, or else the object itself.
static struct object unwrapped(struct object object)
{
    if (type_unalias(object.type)->is_declaration)
        return object;
    struct object inner = standard_pointer(object);
    inner = inner.type ? inner : standard_wrapped(object);
    return inner.type ? inner : object;
}

static bool has_members(const struct type *type, int depth)
{
    return type->kind == TYPE_STRUCT && depth < NESTING_LIMIT && !is_in_standard_library(type);
}

// Whether it has a pointer to such an awaiter, or to a part of one: a list of its waiters.
static bool lists_awaiters(struct object object, const struct type *awaiter, int depth)
{
    const struct type *type = type_unalias(unwrapped(object).type);
    if (is_pointer(type))
        return pointee_of(type)->kind == TYPE_STRUCT &&
               has_part(awaiter, type_name_hash(pointee_of(type)));
    const struct member *members;
    bool has_more = !type->is_declaration && has_members(type, depth);
    for (size_t i = 0, count = has_more ? type_members(type, &members) : 0; i < count; i++)
        if (lists_awaiters(object_at(members[i].type, 0), awaiter, depth + 1))
            return true;
    return false;
}

struct choice {
    const struct type *awaiter;
    struct waited_object *best;
};

static void consider_pointer(const struct choice *choice, struct object pointer,
                             const struct object *reference)
{
    struct waited_object *best = choice->best;
    const struct type *pointee = pointee_of(pointer.type);
    if (pointee->kind != TYPE_STRUCT || is_in_standard_library(pointee) ||
        has_part(choice->awaiter, type_name_hash(pointee)) || is_named_like_scheduler(pointee) ||
        is_named_like_promise(pointee) || name_has_any(pointee->name, "awaitable awaiter refcount"))
        return;
    enum wait_kind kind = kind_by_name(pointee);
    bool is_listed = lists_awaiters(object_at(pointee, 0), choice->awaiter, 0);
    if (kind == WAIT_UNKNOWN && name_has_any(pointee->name, "cancel =stop"))
        return;
    best->choice_count++;
    bool is_better = !best->type || is_listed > best->is_listed ||
                     (is_listed == best->is_listed && best->kind == WAIT_UNKNOWN && kind);
    if (!is_better)
        return;
    best->type = pointee;
    best->offset = pointer.location.address;
    best->is_wrapped = reference != NULL;
    best->wrapped_offset = reference ? reference->location.address : 0;
    best->kind = kind;
    best->is_listed = is_listed;
}

// `reference` is the one that led from the awaiter to another, in which `object` lies; or NULL.
static void find_object(const struct choice *choice, struct object object,
                        const struct object *reference, int depth)
{
    object = unwrapped(object);
    const struct type *type = type_unalias(object.type);
    const struct type *inner = type->kind == TYPE_REFERENCE ? pointee_of(type) : NULL;
    if (inner && !reference && name_has_any(inner->name, "awaitable awaiter")) {
        find_object(&(struct choice){inner, choice->best}, object_at(inner, 0), &object, 0);
    } else if (is_pointer(type)) {
        consider_pointer(choice, object, reference);
    } else if (has_members(type, depth)) {
        const struct member *members;
        for (size_t i = 0, count = type_members(type, &members); i < count; i++)
            if (!members[i].is_virtual_base)
                find_object(choice, object_field(object, &members[i]), reference, depth + 1);
    }
}

struct waited_object waited_object_of(const struct type *awaiter)
{
    struct waited_object best = {0};
    find_object(&(struct choice){awaiter, &best}, object_at(awaiter, 0), NULL, 0);
    return best;
}
