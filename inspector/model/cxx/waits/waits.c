#include "model/cxx/waits/waits.h"

#include "base/names.h"
#include "model/cxx/links/code_evidence.h"
#include "model/cxx/links/links.h"
#include "model/cxx/waits/libraries.h"
#include "model/cxx/waits/outside_awaiter.h"
#include "model/models.h"
#include "runtime/awaited.h"

struct waits *waits_create(const struct model_context *context, struct links *links)
{
    struct waits *waits = NEW(struct waits);
    *waits = (struct waits){context, links};
    return waits;
}

void waits_forget(struct waits *waits)
{
    outside_awaiter_forget(waits);
    map_deinit(&waits->chains);
    waits->has_chains = false;
}

void waits_destroy(struct waits *waits)
{
    waits_forget(waits);
    map_deinit(&waits->suspects);
    map_deinit(&waits->known_points);
    arena_deinit(&waits->arena);
    free(waits);
}

static bool find_children(struct links *links, const struct coroutine *coroutine, bool is_thorough,
                          struct arena *arena, struct wait *out)
{
    SCOPED(vector_deinit) struct address_vector children = {0};
    links_children(links, coroutine, is_thorough, &children);
    // A library may keep a coroutine ready, only to resume this one from it.
    struct coroutine only;
    struct frame_finder *finder = links->context->finder;
    if (children.count == 0 ||
        (children.count == 1 && finder->at(finder, children.items[0], &only) &&
         only.state == COROUTINE_UNSTARTED && point_library(only.point)))
        return false;
    // Whether it needs all of several, or only the first, is not known.
    *out = (struct wait){
        .kind = children.count == 1 ? WAIT_COROUTINE : WAIT_UNKNOWN,
        .blockers = arena_copy(arena, children.items, children.count, sizeof(*children.items)),
        .blocker_count = children.count,
        .reason = REASON(AGREEMENT, "its frame leads to a coroutine that it is the awaiter of")};
    return true;
}

// Of the objects that the awaiter points to, the one in which its code leaves the waiter; or NULL.
static const struct member_path *find_keeper(struct links *links, const struct coroutine *coroutine)
{
    const struct cxx_point *point = cxx_point_of(coroutine);
    struct path_list paths = plan_pointers(links, point->awaiter.type);
    SCOPED(vector_deinit) struct address_vector places = {0};
    code_suspension_places(links, coroutine, &places);
    for (size_t i = 0; i < paths.count; i++) {
        const struct member_path *path = &paths.items[i];
        uint64_t object = path->end == TO_OBJECT && !path->is_many
                              ? path_word(path, links->context->target->reader,
                                          coroutine->address + point->awaiter.offset)
                              : 0;
        vector_each (place, &places)
            if (object && *place - object < type_size(path->pointee))
                return path;
    }
    return NULL;
}

// What an awaiter in the frame points to.
static struct wait wait_on_pointee(struct links *links, const struct coroutine *coroutine,
                                   const struct type **type)
{
    struct awaiter_plan *awaiter = awaiter_plan_in(plan_of(coroutine), coroutine);
    *type = awaiter->object.type;
    struct wait wait = {
        .kind = awaiter->object.kind,
        .object = coroutine->memo[MEMO_AWAITED],
        .reason = REASON(UNCONFIRMED,
                         "its awaiter points to that object, whose type's name suggests the kind")};
    if (awaiter->object.choice_count == 1 || awaiter->object.is_listed ||
        awaiter->object.is_wrapped)
        return wait;
    if (!awaiter->has_sought_keeper)
        awaiter->keeper = find_keeper(links, coroutine);
    awaiter->has_sought_keeper = true;
    if (!awaiter->keeper)
        return wait.kind == WAIT_UNKNOWN ? (struct wait){0} : wait;
    *type = awaiter->keeper->pointee;
    return (struct wait){
        .kind = kind_by_name(*type),
        .object = path_word(awaiter->keeper, links->context->target->reader,
                            coroutine->address + cxx_point_of(coroutine)->awaiter.offset),
        .reason = REASON(CODE, "its await_suspend leaves it in that object")};
}

// An awaiter that is not a temporary is itself what others signal.
static struct wait wait_on_awaiter(struct waits *waits, const struct coroutine *coroutine,
                                   const struct type **type)
{
    struct cxx_slot slot = cxx_point_of(coroutine)->awaiter;
    *type = slot.type;
    if (!slot.type || slot.offset)
        return (struct wait){0};
    return (struct wait){.kind = kind_by_name(type_unalias(slot.type)),
                         .object = outside_awaiter_find(waits, coroutine),
                         .reason = REASON(CODE, "that object is the operand of its co_await")};
}

// When nothing more is known: the type of its awaiter, and the library's operation that it is in.
static bool name_awaiter(const struct coroutine *coroutine, struct arena *arena, struct wait *out)
{
    const struct cxx_point *point = cxx_point_of(coroutine);
    struct library_operation operation = point_operation(&point->base);
    if (point->kind != CXX_POINT_AWAIT || (!point->awaiter.type && !operation.name))
        return false;
    SCOPED(text_deinit) struct text text = {0};
    if (operation.is_ruled || !point->awaiter.type) {
        text_format(&text, "%s of %s", operation.name, operation.library);
    } else {
        struct object awaiter =
            runtimes_unwrap_awaiter(coroutine_model(coroutine)->context->runtimes,
                                    (struct object){point->awaiter.type, no_object.location});
        text_append(&text, "an awaiter of type ");
        name_shorten(type_spelling(type_unalias(awaiter.type)), &text);
        if (operation.name)
            text_format(&text, ", in %s of %s", operation.name, operation.library);
    }
    *out =
        (struct wait){.description = arena_string(arena, text.chars),
                      .reason = REASON(RECORD, "the debug info has that at this co_await; no rule "
                                               "or queue tells more")};
    return true;
}

bool waits_find(struct waits *waits, const struct coroutine *coroutine, bool describe,
                struct arena *arena, struct wait *out)
{
    if (library_find_wait(waits, coroutine, describe, arena, out))
        return true;
    const struct type *type;
    struct wait wait = coroutine->flags & AWAITS_OBJECT
                           ? wait_on_pointee(waits->links, coroutine, &type)
                           : wait_on_awaiter(waits, coroutine, &type);
    // The state that a task shares with its result may lie in its promise.
    if ((!wait.object || wait.kind == WAIT_UNKNOWN) &&
        find_children(waits->links, coroutine, describe, arena, out))
        return true;
    // A pointer to a temporary in the frame is to nothing that others could wait on or signal.
    bool is_own = wait.object - coroutine->address < coroutine->point->type->size &&
                  wait.kind == WAIT_UNKNOWN;
    if (!wait.object || is_own ||
        (describe && !target_region_at(waits->context->target, wait.object)))
        return describe && name_awaiter(coroutine, arena, out);
    struct awaited awaited = {wait.kind, wait.object, type, .reason = wait.reason};
    *out = awaited_wait(waits->context->runtimes, &awaited, describe ? arena : NULL);
    library_add_holder(waits, type, arena, out);
    return true;
}
