#include "model/cxx/waits.h"

#include "model/cxx/links_names.h"
#include "model/cxx/links_search.h"
#include "model/cxx/waits_asio.h"
#include "value/standard.h"

enum {
    NESTING_LIMIT = 4,
};

static enum wait_kind kind_by_name(const struct type *type)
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
static void find_object(struct object object, const struct type *awaiter, int depth,
                        struct awaiter_plan *plan)
{
    object = standard_pointer(object).type ? standard_pointer(object) : object;
    const struct type *type = type_unalias(object.type);
    if (is_pointer(type)) {
        const struct type *pointee = type_unalias(type_target(type));
        enum wait_kind kind = kind_by_name(pointee);
        if (pointee->kind != TYPE_STRUCT || pointee == type_unalias(awaiter) ||
            is_named_like_scheduler(pointee) || is_named_like_promise(pointee) ||
            is_in_standard_library(pointee) || name_has_any(pointee->name, "awaitable awaiter") ||
            (plan->object_type && (plan->kind != WAIT_UNKNOWN || kind == WAIT_UNKNOWN)))
            return;
        plan->object_type = pointee;
        plan->object_offset = object.location.address;
        plan->kind = kind;
    } else if (type->kind == TYPE_STRUCT && !type->is_declaration && depth < NESTING_LIMIT &&
               !is_in_standard_library(type)) {
        const struct member *members;
        for (size_t i = 0, count = type_members(type, &members); i < count; i++)
            if (!members[i].is_virtual_base && !name_has_any(members[i].name, "=next =prev"))
                find_object(object_field(object, &members[i]), awaiter, depth + 1, plan);
    }
}

void waits_plan_awaiter(const struct type *awaiter, struct awaiter_plan *plan)
{
    find_object(object_at(awaiter, 0), awaiter, 0, plan);
}

static const char *describe_object(struct links *links, const struct type *type, uint64_t address,
                                   struct arena *arena)
{
    SCOPED(text_deinit) struct text text = {0};
    name_shorten(type_spelling(type), &text);
    text_append_char(&text, ' ');
    value_format_address(links->context->values, address, &text);
    return arena_string(arena, text.chars);
}

static bool find_child(struct links *links, const struct coroutine *coroutine, struct arena *arena,
                       struct wait *out)
{
    uint64_t awaited = coroutine->memo[MEMO_AWAITED];
    struct coroutine child;
    if (!awaited || designates(awaited, coroutine) ||
        !links_resolve(links, awaited, END_UNTYPED, &child))
        return false;
    SCOPED(vector_deinit) struct address_vector parents = {0};
    links_awaiters(links, &child, &parents);
    vector_each (parent, &parents) {
        if (*parent == coroutine->address) {
            *out = (struct wait){.kind = WAIT_COROUTINE,
                                 .blockers = arena_copy(arena, &child.address, 1, sizeof(uint64_t)),
                                 .blocker_count = 1};
            return true;
        }
    }
    return false;
}

bool links_find_wait(struct links *links, const struct coroutine *coroutine, bool describe,
                     struct arena *arena, struct wait *out)
{
    if (reactors_find_wait(links, coroutine, describe, arena, out))
        return true;
    const struct awaiter_plan *awaiter = awaiter_plan_in(plan_of(coroutine), coroutine);
    bool is_for_object = coroutine->flags & AWAITS_OBJECT;
    // The state that a task shares with its result may lie in its promise.
    if (!is_for_object || awaiter->kind == WAIT_UNKNOWN) {
        bool has_child = find_child(links, coroutine, arena, out);
        if (has_child || !is_for_object)
            return has_child;
    }
    uint64_t object = coroutine->memo[MEMO_AWAITED];
    // A pointer to a temporary in the frame is to nothing that others could wait on or signal.
    bool is_own =
        object - coroutine->address < coroutine->point->type->size && awaiter->kind == WAIT_UNKNOWN;
    if (!object || is_own || (describe && !target_region_at(links->context->target, object)))
        return false;
    *out = (struct wait){.kind = awaiter->kind, .object = object};
    if (describe)
        out->description = describe_object(links, awaiter->object_type, object, arena);
    return true;
}
