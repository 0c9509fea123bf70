#include "model/cxx/waits/outside_awaiter.h"

#include "model/cxx/links/awaiter.h"
#include "model/cxx/links/search.h"
#include "value/standard.h"

enum {
    HOP_LIMIT = 2, // a closure's `this`, or a member that points to the object
    DEPTH_LIMIT = 6,
    VISIT_LIMIT = 512,
    SUSPECT_LIMIT = 16,
};

// An object that may be the awaiter: where a path from the frame leads, plus an offset.
struct suspect {
    struct member_path path;
    uint64_t offset;
};

struct inquiry {
    struct arena *arena;
    const char *name; // of the awaiter's type
    uint64_t name_hash;
    unsigned visits;
    struct suspect suspects[SUSPECT_LIMIT];
    size_t count;
};

static void gather(struct inquiry *inquiry, const struct path_draft *draft, struct object object,
                   int depth)
{
    object = standard_pointer(object).type ? standard_pointer(object) : object;
    const struct type *type = type_unalias(object.type);
    if (depth > DEPTH_LIMIT || ++inquiry->visits > VISIT_LIMIT || inquiry->count == SUSPECT_LIMIT)
        return;
    if (is_pointer(type) && draft->path.hops < HOP_LIMIT) {
        struct path_draft further = *draft;
        gather(inquiry, &further, draft_follow(&further, object), depth + 1);
    } else if (type->kind != TYPE_STRUCT || is_in_standard_library(type)) {
        return;
    } else if (same_string(type->name, inquiry->name) &&
               type_name_hash(type) == inquiry->name_hash) {
        struct suspect *suspect = &inquiry->suspects[inquiry->count++];
        *suspect = (struct suspect){draft->path, object.location.address};
        if (draft->path.step_count > 0)
            suspect->path.steps = arena_copy(inquiry->arena, draft->steps, draft->path.step_count,
                                             sizeof(*draft->steps));
    } else if (!type->is_declaration) {
        const struct member *members;
        for (size_t i = 0, count = type_members(type, &members); i < count; i++)
            if (!members[i].is_virtual_base)
                gather(inquiry, draft, object_field(object, &members[i]), depth + 1);
    }
}

static const struct inquiry *suspects_at(struct waits *waits, const struct cxx_point *point)
{
    const struct inquiry *known = map_get(&waits->suspects, (uintptr_t)point);
    if (known)
        return known;
    cxx_read_variables(cxx_type_of(point->base.type));
    struct inquiry inquiry = {&waits->arena, type_unalias(point->awaiter.type)->name,
                              type_name_hash(point->awaiter.type)};
    for (size_t i = 0; i < point->variable_count; i++) {
        const struct cxx_variable *variable = &point->variables[i];
        if (variable->slot.offset)
            gather(&inquiry, &fresh_draft, object_at(variable->slot.type, variable->slot.offset),
                   0);
    }
    return map_insert(&waits->suspects, (uintptr_t)point)->pointer =
               arena_copy(&waits->arena, &inquiry, 1, sizeof(inquiry));
}

void outside_awaiter_forget(struct waits *waits)
{
    map_each (entry, &waits->waiting_lists) {
        map_deinit(entry->pointer);
        free(entry->pointer);
    }
    map_deinit(&waits->waiting_lists);
}

// A long list is read once, not once for each of those who are in it.
static bool holds_handle(struct waits *waits, const struct coroutine *coroutine, uint64_t object)
{
    struct links *links = waits->links;
    const struct awaiter_plan *plan = plan_search_awaiter(links, coroutine);
    uint64_t key = hash_mix(object, plan->name);
    struct map *handles = map_get(&waits->waiting_lists, key);
    if (handles)
        return map_find(handles, coroutine->address) != NULL;

    SCOPED(vector_deinit) struct found_word_vector words = {0};
    for (size_t i = 0; i < plan->paths.count; i++)
        if (plan->paths.items[i].end == TO_FRAME)
            path_words(&plan->paths.items[i], links->context->target, object, &words);
    if (words.count >= LONG_LIST)
        map_insert(&waits->waiting_lists, key)->pointer = handles = NEW(struct map);
    bool is_held = false;
    vector_each (found, &words) {
        is_held |= found->pointer == coroutine->address;
        if (handles)
            map_add(handles, found->pointer);
    }
    return is_held;
}

uint64_t outside_awaiter_find(struct waits *waits, const struct coroutine *coroutine)
{
    struct links *links = waits->links;
    uint64_t found = awaiter_address(links, coroutine);
    struct awaiter_plan *plan = awaiter_plan_in(plan_of(coroutine), coroutine);
    const struct cxx_point *point = cxx_point_of(coroutine);
    if (found || !plan || !point->awaiter.type)
        return found;
    if (point->mentioned_global && holds_handle(waits, coroutine, point->mentioned_global))
        return point->mentioned_global;
    const struct inquiry *inquiry = suspects_at(waits, point);
    for (size_t i = 0; i < inquiry->count; i++) {
        const struct suspect *suspect = &inquiry->suspects[i];
        uint64_t base =
            path_word(&suspect->path, links->context->target->reader, coroutine->address);
        if (!base || base + suspect->offset == found ||
            !holds_handle(waits, coroutine, base + suspect->offset))
            continue;
        if (found)
            return 0; // one of the two has kept the handle from an earlier wait
        found = base + suspect->offset;
    }
    return found;
}
