#include "model/cxx/links/search.h"

#include "value/container.h"
#include "value/standard.h"

// Bounds for damaged or enormous types.
enum {
    VISIT_LIMIT = 4000,
    DEPTH_LIMIT = 24,
    PATH_LIMIT = 96,
    PART_VISIT_LIMIT = 128,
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

static bool find_part(const struct type *type, uint64_t name, bool only_bases, unsigned *visits)
{
    type = type_unalias(type);
    if (type->kind != TYPE_STRUCT || (!only_bases && is_in_standard_library(type)))
        return false;
    bool found = type_name_hash(type) == name;
    const struct member *members;
    size_t count = !found && ++*visits < PART_VISIT_LIMIT ? type_members(type, &members) : 0;
    for (size_t i = 0; i < count && !found; i++)
        found = (members[i].is_base || !only_bases) &&
                find_part(members[i].type, name, only_bases, visits);
    return found;
}

bool is_or_derives_from(const struct type *type, uint64_t name)
{
    return find_part(type, name, true, &(unsigned){0});
}

bool has_part(const struct type *type, uint64_t name)
{
    return find_part(type, name, false, &(unsigned){0});
}

static bool is_promise(const struct search *search, const struct type *type)
{
    return (search->promise && is_or_derives_from(search->promise, type_name_hash(type))) ||
           (!type->is_declaration && type_method_result(type, "final_suspend"));
}

static void search_pointer(struct search *search, struct path_draft draft, struct object pointer)
{
    const struct type *pointee = type_unalias(type_target(type_unalias(pointer.type)));
    uint64_t offset = pointer.location.address;
    if (pointee->kind == TYPE_VOID)
        finish(search, &draft, offset, TO_ANYTHING);
    if (pointee->kind != TYPE_STRUCT ||
        (pointee->is_declaration && is_in_standard_library(pointee)))
        return;
    draft.path.pointee = pointee;
    if (is_promise(search, pointee)) {
        finish(search, &draft, offset, TO_PROMISE);
        return;
    }
    if (search->wants_objects)
        finish(search, &draft, offset, TO_OBJECT);
    if (draft.path.hops >= search->hop_limit ||
        (pointee->is_declaration && !search->finds_definitions))
        return;
    draft.path.pointee = NULL;
    draft.path.is_owner = false;
    struct object object = draft_follow(&draft, pointer);
    search_paths(search, &draft, object);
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

static bool is_unsigned_word(const struct type *type)
{
    type = type_unalias(type);
    return type->kind == TYPE_INTEGER && !type->is_signed && type_size(type) == WORD_SIZE;
}

static void search_elements(struct search *search, struct path_draft draft, struct object object)
{
    struct object element = draft_elements(&draft, object);
    if (element.type && !is_unsigned_word(element.type))
        search_paths(search, &draft, element);
}

// A closure, or a pointer to a large one, lies in a std::function's first two words. In libc++ they
// come after a vtable pointer.
static void search_closure(struct search *search, struct path_draft draft, struct object function)
{
    draft.path.is_in_union = true;
    uint64_t skipped = object_member(function, "__f_").type ? WORD_SIZE : 0;
    for (uint64_t word = 0; word < 2; word++)
        finish(search, &draft, function.location.address + skipped + word * WORD_SIZE, TO_ANYTHING);
}

static bool points_to_holder(const struct path_draft *draft, const struct member *member)
{
    return draft->path.hops > 0 && is_pointer(member->type) &&
           type_name_hash(type_target(type_unalias(member->type))) == draft->path.holder_name;
}

static void search_members(struct search *search, struct path_draft draft, struct object object)
{
    draft.path.is_in_union |= type_unalias(object.type)->kind == TYPE_UNION;
    bool is_nested = draft.path.is_nested;
    const struct member *members;
    for (size_t i = 0, count = type_members(object.type, &members); i < count; i++) {
        const struct type *type = type_unalias(members[i].type);
        draft.path.member = members[i].name;
        draft.path.is_nested = is_nested || (members[i].name && type->kind == TYPE_STRUCT &&
                                             !is_in_standard_library(type));
        if (!members[i].is_virtual_base && members[i].bit_size == 0 &&
            !points_to_holder(&draft, &members[i]))
            search_paths(search, &draft, object_field(object, &members[i]));
    }
}

static void search_handle(struct search *search, struct path_draft draft, struct object handle)
{
    const struct type *promise =
        type_unalias(handle.type)->is_declaration ? NULL : type_argument(handle.type, 0);
    if (promise && type_unalias(promise)->kind == TYPE_STRUCT)
        draft.path.promise_name = type_name_hash(promise);
    finish(search, &draft, handle.location.address, TO_FRAME);
}

static void search_standard(struct search *search, struct path_draft draft, struct object object)
{
    struct object part;
    if (is_standard(object.type, "coroutine_handle")) {
        search_handle(search, draft, object);
    } else if (type_unalias(object.type)->is_declaration) {
        return;
    } else if ((part = standard_pointer(object)).type) {
        draft.path.is_owner = !is_standard(object.type, "reference_wrapper");
        search_paths(search, &draft, part);
    } else if ((part = standard_wrapped(object)).type) {
        // An atomic word often holds either a state or the address of a waiter.
        if (is_unsigned_word(part.type))
            finish(search, &draft, part.location.address, TO_ANYTHING);
        else
            search_paths(search, &draft, part);
    } else if ((part = standard_selector(object)).type) {
        search_alternatives(search, &draft, object, part);
    } else if (container_element(object.type)) {
        search_elements(search, draft, object);
    } else if (is_standard(object.type, "tuple")) {
        for (size_t i = 0; (part = standard_tuple_element(object, i)).type; i++)
            search_paths(search, &draft, part);
    } else if (is_standard(object.type, "pair")) {
        search_members(search, draft, object);
    } else if (is_standard(object.type, "function") ||
               is_standard(object.type, "move_only_function")) {
        search_closure(search, draft, object);
    }
}

// A node that was reached by a pointer stands for the whole list that it starts.
static void search_struct(struct search *search, struct path_draft draft, struct object object)
{
    const struct member *members;
    bool is_entered = draft.path.hops > 0 && type_name_hash(object.type) == draft.path.holder_name;
    for (size_t i = 0, count = is_entered ? type_members(object.type, &members) : 0; i < count;
         i++) {
        if (points_to_holder(&draft, &members[i])) {
            draft_add(&draft, (struct member_step){STEP_CHAIN, members[i].offset});
            break;
        }
    }
    search_members(search, draft, object);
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
        search_pointer(search, *draft, object);
    } else if (type->kind == TYPE_ARRAY) {
        search_elements(search, *draft, object);
    } else if (is_unsigned_word(type) && search->wants_objects) {
        struct path_draft number = *draft;
        number.path.is_number = true;
        finish(search, &number, object.location.address, TO_ANYTHING);
    } else if (type->kind == TYPE_STRUCT || type->kind == TYPE_UNION) {
        if (search->take && search->take(search, draft, object))
            return;
        if (is_in_standard_library(type) && !is_part_of_generator(type))
            search_standard(search, *draft, object);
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
