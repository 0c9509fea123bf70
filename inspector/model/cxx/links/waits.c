#include "model/cxx/links/waits.h"

#include "model/cxx/links/awaited.h"
#include "model/cxx/links/name_hints.h"
#include "model/cxx/links/search.h"
#include "model/cxx/links/waits_asio.h"
#include "value/standard.h"

enum {
    NESTING_LIMIT = 4,
    CHILD_LIMIT = 4096,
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

static const char *describe_object(struct links *links, const struct type *type, uint64_t address,
                                   struct arena *arena)
{
    SCOPED(text_deinit) struct text text = {0};
    name_shorten(type_spelling(type), &text);
    text_append_char(&text, ' ');
    value_format_address(links->context->values, address, &text);
    return arena_string(arena, text.chars);
}

// Adds the coroutine that a word points to, if it is awaited by the parent.
static void add_if_child(struct links *links, const struct coroutine *parent, uint64_t pointer,
                         struct address_vector *children)
{
    struct coroutine child;
    if (!pointer || designates(pointer, parent) || children->count >= CHILD_LIMIT ||
        !links_resolve(links, pointer, TO_ANYTHING, &child))
        return;
    vector_each (known, children)
        if (*known == child.address)
            return;
    SCOPED(vector_deinit) struct address_vector awaiters = {0};
    links_awaiters(links, &child, &awaiters);
    vector_each (awaiter, &awaiters)
        if (*awaiter == parent->address)
            vector_push(children, child.address);
}

// For an awaiter that has several children, or that was optimised away.
static void search_for_children(struct links *links, const struct coroutine *parent,
                                struct address_vector *children)
{
    struct target *target = links->context->target;
    uint64_t size = min_u64(parent->point->type->size, SEARCHED_BYTES_LIMIT), word;
    for (uint64_t offset = CXX_HEADER_SIZE; offset < size; offset += WORD_SIZE) {
        add_if_child(links, parent, parent->address + offset, children);
        if (target_read_word(target, parent->address + offset, &word))
            add_if_child(links, parent, word, children);
    }
    struct cxx_slot slot = cxx_point_of(parent)->awaiter;
    if (!slot.type || !slot.offset || !awaiter_plan_in(plan_of(parent), parent))
        return;
    struct path_list paths = plan_search_awaiter(links, parent)->paths;
    SCOPED(vector_deinit) struct found_word_vector words = {0};
    for (size_t i = 0; i < paths.count; i++)
        path_words(&paths.items[i], target, parent->address + slot.offset, &words);
    vector_each (found, &words)
        add_if_child(links, parent, found->pointer, children);
}

static bool find_children(struct links *links, const struct coroutine *coroutine, bool is_thorough,
                          struct arena *arena, struct wait *out)
{
    SCOPED(vector_deinit) struct address_vector children = {0};
    add_if_child(links, coroutine, coroutine->memo[MEMO_AWAITED], &children);
    if (children.count == 0 && is_thorough)
        search_for_children(links, coroutine, &children);
    if (children.count == 0)
        return false;
    // Whether it needs all of several, or only the first, is not known.
    *out = (struct wait){
        .kind = children.count == 1 ? WAIT_COROUTINE : WAIT_UNKNOWN,
        .blockers = arena_copy(arena, children.items, children.count, sizeof(*children.items)),
        .blocker_count = children.count};
    return true;
}

// What an awaiter in the frame points to.
static struct wait wait_on_pointee(const struct coroutine *coroutine, const struct type **type)
{
    const struct awaiter_plan *awaiter = awaiter_plan_in(plan_of(coroutine), coroutine);
    *type = awaiter->object_type;
    return (struct wait){.kind = awaiter->kind, .object = coroutine->memo[MEMO_AWAITED]};
}

// An awaiter that is not a temporary is itself what others signal.
static struct wait wait_on_awaiter(struct links *links, const struct coroutine *coroutine,
                                   const struct type **type)
{
    struct cxx_slot slot = cxx_point_of(coroutine)->awaiter;
    *type = slot.type;
    if (!slot.type || slot.offset)
        return (struct wait){0};
    return (struct wait){.kind = kind_by_name(type_unalias(slot.type)),
                         .object = awaited_search(links, coroutine)};
}

bool links_find_wait(struct links *links, const struct coroutine *coroutine, bool describe,
                     struct arena *arena, struct wait *out)
{
    if (reactors_find_wait(links, coroutine, describe, arena, out))
        return true;
    const struct type *type;
    struct wait wait = coroutine->flags & AWAITS_OBJECT ? wait_on_pointee(coroutine, &type)
                                                        : wait_on_awaiter(links, coroutine, &type);
    // The state that a task shares with its result may lie in its promise.
    if ((!wait.object || wait.kind == WAIT_UNKNOWN) &&
        find_children(links, coroutine, describe, arena, out))
        return true;
    // A pointer to a temporary in the frame is to nothing that others could wait on or signal.
    bool is_own = wait.object - coroutine->address < coroutine->point->type->size &&
                  wait.kind == WAIT_UNKNOWN;
    if (!wait.object || is_own ||
        (describe && !target_region_at(links->context->target, wait.object)))
        return false;
    *out = wait;
    if (describe)
        out->description = describe_object(links, type, wait.object, arena);
    return true;
}
