#include "model/cxx/links/search.h"

#include "model/cxx/links/name_hints.h"
#include "value/container.h"
#include "value/standard.h"

enum {
    VISIT_LIMIT = 4000,
    DEPTH_LIMIT = 24,
    PATH_LIMIT = 64,
};

bool is_pointer(const struct type *type)
{
    enum type_kind kind = type_unalias(type)->kind;
    return kind == TYPE_POINTER || kind == TYPE_REFERENCE;
}

static void finish(struct search *search, const struct path_draft *draft, uint64_t offset,
                   enum pointer_kind end)
{
    draft_finish(*draft, offset, end, search->arena, search->out);
}

static bool is_or_derives_from(const struct type *type, uint64_t name, int depth)
{
    const struct member *members;
    size_t count = depth < DEPTH_LIMIT ? type_members(type, &members) : 0;
    bool found = type_name_hash(type) == name;
    for (size_t i = 0; i < count && !found; i++)
        found = members[i].is_base && is_or_derives_from(members[i].type, name, depth + 1);
    return found;
}

static bool has_method(const struct type *type, const char *const *names, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (type_method_result(type, names[i]))
            return true;
    return false;
}

static bool is_promise(const struct search *search, const struct type *type)
{
    return search->promise && is_or_derives_from(search->promise, type_name_hash(type), 0);
}

// Those who wait in one of these wait for it, not for whoever else points to it.
static bool is_shared_by_strangers(const struct type *type)
{
    return is_named_like_scheduler(type) ||
           name_has_any(
               type_unalias(type)->name,
               "mutex semaphore channel queue mailbox =pipe socket cancel =stop condition");
}

static void search_pointee(struct search *search, struct path_draft draft, struct object pointer)
{
    static const char *const scheduling[] = {"run", "run_one", "poll", "schedule", "post"};
    const struct type *pointee = type_unalias(type_target(type_unalias(pointer.type)));
    bool is_joining = is_named_for_joining(pointee);

    if (draft.path.hops >= search->hop_limit || (!is_joining && is_shared_by_strangers(pointee)) ||
        (pointee->is_declaration &&
         (!search->finds_definitions || is_in_standard_library(pointee))))
        return;
    if (!is_joining && has_method(pointee, scheduling, COUNT_OF(scheduling)))
        return;
    if (search->promise && type_method_result(pointee, "final_suspend")) {
        finish(search, &draft, pointer.location.address, TO_PROMISE);
        return;
    }
    struct object object = draft_follow(&draft, pointer);
    draft.path.is_in_latch = false;
    search_paths(search, &draft, object);
}

static void search_pointer(struct search *search, const struct path_draft *draft,
                           struct object pointer)
{
    const struct type *pointee = type_unalias(type_target(type_unalias(pointer.type)));
    uint64_t offset = pointer.location.address;
    size_t before = search->out->count;
    if (pointee->kind == TYPE_VOID)
        finish(search, draft, offset, TO_ANYTHING);
    else if (pointee->kind != TYPE_STRUCT)
        return;
    else if (is_promise(search, pointee) || is_named_like_promise(pointee))
        finish(search, draft, offset, TO_PROMISE);
    else
        search_pointee(search, *draft, pointer);

    // An interface, which an awaiter or a promise may implement.
    if (pointee->kind == TYPE_STRUCT && draft->path.rank >= RANK_CONTINUATION &&
        search->out->count == before)
        finish(search, draft, offset, TO_ANYTHING);
}

static void search_alternatives(struct search *search, const struct path_draft *draft,
                                struct object object, struct object selector)
{
    for (uint64_t value = is_standard(object.type, "optional");; value++) {
        struct object held = standard_alternative(object, value);
        if (!held.type)
            return;
        struct path_draft guarded = *draft;
        draft_require(&guarded, selector, value, false);
        search_paths(search, &guarded, held);
    }
}

static void search_elements(struct search *search, struct path_draft draft, struct object object)
{
    struct object element = draft_elements(&draft, object);
    search_paths(search, &draft, element);
}

// A small closure lies in a std::function's first word, or in libc++ after a vtable pointer.
static void search_closure(struct search *search, struct path_draft draft, struct object function)
{
    draft.path.is_in_union = true;
    uint64_t skipped = object_member(function, "__f_").type ? WORD_SIZE : 0;
    for (uint64_t word = 0; word < 2; word++)
        finish(search, &draft, function.location.address + skipped + word * WORD_SIZE, TO_ANYTHING);
}

static void search_members(struct search *search, const struct path_draft *draft,
                           struct object object);

static void search_standard(struct search *search, const struct path_draft *draft,
                            struct object object)
{
    struct object part;
    if (is_standard(object.type, "coroutine_handle")) {
        struct path_draft typed = *draft;
        const struct type *promise =
            type_unalias(object.type)->is_declaration ? NULL : type_argument(object.type, 0);
        if (promise && type_unalias(promise)->kind == TYPE_STRUCT)
            typed.path.promise_name = type_name_hash(promise);
        finish(search, &typed, object.location.address, TO_FRAME);
    } else if (type_unalias(object.type)->is_declaration) {
        return;
    } else if ((part = standard_pointer(object)).type || (part = standard_wrapped(object)).type) {
        search_paths(search, draft, part);
    } else if ((part = standard_selector(object)).type) {
        search_alternatives(search, draft, object, part);
    } else if (container_element(object.type)) {
        search_elements(search, *draft, object);
    } else if (is_standard(object.type, "tuple")) {
        for (size_t i = 0; (part = standard_tuple_element(object, i)).type; i++)
            search_paths(search, draft, part);
    } else if (is_standard(object.type, "pair")) {
        search_members(search, draft, object);
    } else if (is_standard(object.type, "function") && draft->path.rank != RANK_DOWNWARD) {
        search_closure(search, *draft, object);
    }
}

// It counts what is left to do, or it is named for joining and has a number.
static bool is_latch(struct object object)
{
    const struct member *members;
    for (size_t i = 0, count = type_members(object.type, &members); i < count; i++) {
        struct object field = object_field(object, &members[i]);
        const struct type *type = standard_wrapped(field).type ?: field.type;
        if (type_unalias(type)->kind == TYPE_INTEGER &&
            !name_has_any(members[i].name, "byte size time tries item") &&
            (name_has_any(members[i].name, "remain pending outstanding =left unfinished") ||
             is_named_for_joining(object.type)))
            return true;
    }
    return false;
}

static void search_members(struct search *search, const struct path_draft *draft,
                           struct object object)
{
    struct path_draft inner = *draft;
    inner.path.is_in_union |= type_unalias(object.type)->kind == TYPE_UNION;
    inner.path.is_in_latch |= is_latch(object);
    const struct member *members;
    for (size_t i = 0, count = type_members(object.type, &members); i < count; i++) {
        const struct member *member = &members[i];
        struct object field = object_field(object, member);
        if (member->is_virtual_base || member->bit_size > 0)
            continue;
        inner.path.rank = rank_after(draft->path.rank, member->name);
        inner.is_state = draft->path.hops == 0 && name_has_any(member->name, "=state");
        if (!is_pointer(member->type) || !name_has_any(member->name, "=next") ||
            type_name_hash(type_target(type_unalias(member->type))) != draft->path.holder_name)
            search_paths(search, &inner, field);
    }
}

// A node that was reached by a pointer stands for the whole list that it starts.
static void search_struct(struct search *search, struct path_draft draft, struct object object)
{
    const struct member *members;
    bool is_entered = draft.path.hops > 0 && type_name_hash(object.type) == draft.path.holder_name;
    for (size_t i = 0, count = is_entered ? type_members(object.type, &members) : 0; i < count;
         i++) {
        if (is_pointer(members[i].type) && name_has_any(members[i].name, "=next") &&
            type_name_hash(type_target(type_unalias(members[i].type))) == draft.path.holder_name) {
            draft_add(&draft, (struct member_step){STEP_CHAIN, members[i].offset});
            break;
        }
    }
    search_members(search, &draft, object);
}

// std::generator, whose promise is searched like any other.
static bool is_part_of_generator(const struct type *type)
{
    return starts_with(type_spelling(type), "std::generator<") ||
           starts_with(type_spelling(type), "std::__gen::");
}

static void search_object(struct search *search, const struct path_draft *draft,
                          struct object object)
{
    const struct type *type = type_unalias(object.type);
    if (is_pointer(type)) {
        search_pointer(search, draft, object);
    } else if (type->kind == TYPE_ARRAY) {
        search_elements(search, *draft, object);
    } else if (type->kind == TYPE_INTEGER) {
        bool may_be_pointer = draft->path.rank >= RANK_CONTINUATION || draft->is_state;
        if (may_be_pointer && !type->is_signed && type_size(type) == WORD_SIZE)
            finish(search, draft, object.location.address, TO_ANYTHING);
    } else if (type->kind == TYPE_STRUCT || type->kind == TYPE_UNION) {
        if (search->take && search->take(search, draft, object))
            return;
        if (is_in_standard_library(type) && !is_part_of_generator(type))
            search_standard(search, draft, object);
        else if (!type->is_declaration || search->finds_definitions || draft->path.hops == 0)
            search_struct(search, *draft, object);
    }
}

void search_paths(struct search *search, const struct path_draft *draft, struct object object)
{
    if (!object.type || draft->is_too_long || search->visits >= VISIT_LIMIT ||
        search->depth >= DEPTH_LIMIT || search->out->count >= PATH_LIMIT)
        return;
    search->visits++;
    search->depth++;
    search_object(search, draft, object);
    search->depth--;
}
