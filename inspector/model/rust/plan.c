#include "model/rust/plan.h"

#include "model/rust/fields.h"
#include "model/rust/states.h"

enum {
    TYPE_NESTING_LIMIT = 256
};

// The words at the start of a trait object's vtable. The trait's methods follow.
enum {
    VTABLE_DROP,
    VTABLE_SIZE,
    VTABLE_ALIGNMENT,
    VTABLE_FIRST_METHOD,
    VTABLE_WORDS_READ,
};

struct planner {
    struct rust *rust;
    enum quarry quarry;
    VECTOR_OF(struct plan *); // the new ones
    unsigned depth;
};

struct parts {
    VECTOR_OF(struct part);
};

static struct plan *draft(struct planner *planner, const struct type *type);

static void add_part(struct planner *planner, struct parts *parts, const struct type *type,
                     uint64_t offset, const struct variant *variant)
{
    struct plan *plan = type ? draft(planner, type) : NULL;
    if (plan)
        vector_push(parts, (struct part){offset, plan, variant});
}

// Box owns what it points to. A reference does not, and a raw pointer may dangle.
static bool follows_pointer(const struct planner *planner, const char *name)
{
    return starts_with(name, "alloc::boxed::Box<") ||
           (*name == '&' && planner->quarry == POLLED_THINGS);
}

static uint64_t offset_of(struct object field)
{
    return field.location.address;
}

static void draft_slice(struct planner *planner, struct plan *plan, const struct type *element,
                        struct object pointer, struct object length, struct parts *parts)
{
    if (!element || !pointer.type || !length.type || type_size(element) == 0)
        return;
    plan->kind = PLAN_SLICE;
    plan->pointer = offset_of(pointer);
    plan->second = offset_of(length);
    plan->size = type_size(element);
    add_part(planner, parts, element, 0, NULL);
}

// A pointer to a slice or a trait object is described as a struct of two words.
static void draft_wide_pointer(struct planner *planner, struct plan *plan, struct parts *parts)
{
    struct rust *rust = planner->rust;
    const char *name = plan->type->name;
    struct member pointer, vtable;
    if (type_find_member(plan->type, "data_ptr", &pointer)) {
        draft_slice(planner, plan, type_target(pointer.type),
                    object_at(pointer.type, pointer.offset), field_in(rust, plan->type, "length"),
                    parts);
    } else if (type_find_member(plan->type, "pointer", &pointer) &&
               type_find_member(plan->type, "vtable", &vtable)) {
        // What the trait is given, as in `dyn Fn() -> BoxFuture`, makes it no future.
        const char *trait = strstr(name, "dyn ") ?: "";
        size_t length = strcspn(trait, "<(");
        plan->kind = PLAN_DYNAMIC;
        plan->pointer = pointer.offset;
        plan->second = vtable.offset;
        plan->leads_to_quarry = memmem(trait, length, "Future", strlen("Future")) ||
                                memmem(trait, length, "Stream", strlen("Stream"));
    }
}

// Each future of a FuturesUnordered lies in a node of its own.
static void draft_unordered(struct planner *planner, struct plan *plan, struct parts *parts)
{
    struct rust *rust = planner->rust;
    struct object head = field_in(rust, plan->type, "head_all");
    struct object pointer = head.type ? pointer_in(rust, head.type) : no_object;
    if (!pointer.type)
        return;
    struct object future = field_in(rust, type_target(pointer.type), "future");
    plan->kind = PLAN_LIST;
    plan->pointer = offset_of(head);
    plan->second = offset_of(field_in(rust, type_target(pointer.type), "next_all"));
    add_part(planner, parts, future.type, offset_of(future), NULL);
}

// What an Arc holds is seldom its holder's alone. These are the cases where it is polled as if so.
static const struct type *shared_content(struct planner *planner, const struct type *type,
                                         uint64_t *offset)
{
    struct object pointer = pointer_in(planner->rust, type);
    bool is_socket =
        planner->quarry == POLLED_THINGS && (starts_with(type->name, "Arc<tokio::net::") ||
                                             starts_with(type->name, "Arc<async_io::Async<"));
    bool is_shared_future =
        starts_with(type->name, "Arc<futures_util::future::future::shared::Inner<");
    *offset = offset_of(pointer);
    return pointer.type && (is_socket || is_shared_future) ? type_target(pointer.type) : NULL;
}

static void draft_struct(struct planner *planner, struct plan *plan, struct parts *parts)
{
    struct rust *rust = planner->rust;
    const struct type *type = plan->type;
    const struct variants *variants = type_variants(type);
    if (variants->count > 0) {
        plan->kind = PLAN_ENUM;
        plan->variants = variants;
        plan->pointer = variants->discriminant.offset;
        plan->size = variants->discriminant.type
                         ? min_u64(type_size(variants->discriminant.type), WORD_SIZE)
                         : 0;
        for (const struct variant *each = variants->items; each < variants->items + variants->count;
             each++)
            add_part(planner, parts, each->member.type, each->member.offset, each);
    } else if (follows_pointer(planner, type->name)) {
        draft_wide_pointer(planner, plan, parts);
    } else if (type_is(type, "alloc::vec::Vec")) {
        draft_slice(planner, plan, generic_argument(type, 0), pointer_in(rust, type),
                    field_in(rust, type, "len"), parts);
    } else if (type_is(type, "alloc::collections::vec_deque::VecDeque")) {
        draft_slice(planner, plan, generic_argument(type, 0), pointer_in(rust, type),
                    field_in(rust, type, "len"), parts);
        plan->kind = PLAN_RING;
        plan->head = offset_of(field_in(rust, type, "head"));
        plan->capacity = offset_of(field_in(rust, type, "cap"));
    } else if (type_is(type, "hashbrown::raw::RawTable")) {
        draft_slice(planner, plan, generic_argument(type, 0), field_in(rust, type, "ctrl"),
                    field_in(rust, type, "bucket_mask"), parts);
        plan->kind = PLAN_TABLE;
    } else if (type_is(type, "futures_util::stream::futures_unordered::FuturesUnordered")) {
        draft_unordered(planner, plan, parts);
    } else if (type_is(type, "alloc::sync::Arc")) {
        plan->kind = PLAN_POINTER;
        add_part(planner, parts, shared_content(planner, type, &plan->pointer), 0, NULL);
    } else {
        const struct member *members;
        for (size_t i = 0, count = type_members(type, &members); i < count; i++)
            add_part(planner, parts, members[i].type, members[i].offset, NULL);
    }
}

static bool is_part_of_join(const struct type *type)
{
    static const char *const names[] = {"MaybeDone", "TryMaybeDone", "JoinAll", "TryJoinAll",
                                        "Collect"};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (name_has_stem(type->name, names[i]))
            return true;
    return false;
}

// A plan with all of the type's parts, whether or not they lead anywhere.
static struct plan *draft(struct planner *planner, const struct type *type)
{
    struct rust *rust = planner->rust;
    type = type_unalias(type);
    bool is_followed =
        type->name && (type->kind == TYPE_STRUCT ||
                       (type->kind == TYPE_POINTER && follows_pointer(planner, type->name)));
    if (!is_followed && type->kind != TYPE_ARRAY)
        return NULL;
    struct plan *plan = map_get(&rust->plans[planner->quarry], (uintptr_t)type);
    if (plan || planner->depth >= TYPE_NESTING_LIMIT)
        return plan;
    plan = map_insert(&rust->plans[planner->quarry], (uintptr_t)type)->pointer =
        ARENA_NEW(&rust->arena, struct plan);
    *plan = (struct plan){PLAN_FIELDS, type, .resource = resource_of(type, planner->quarry),
                          .needs_all = is_part_of_join(type)};
    vector_push(planner, plan);

    SCOPED(vector_deinit) struct parts parts = {0};
    planner->depth++;
    if (is_async_state(type)) {
        plan->kind = PLAN_ASYNC;
        plan->async = planner->quarry == HELD_LOCKS ? NULL : async_type_of(rust, type);
        plan->leads_to_quarry = plan->async != NULL;
    } else if (plan->resource) {
        plan->kind = PLAN_RESOURCE;
        plan->leads_to_quarry = true;
    } else if (type->kind == TYPE_STRUCT) {
        draft_struct(planner, plan, &parts);
    } else {
        plan->kind = type->kind == TYPE_ARRAY ? PLAN_ARRAY : PLAN_POINTER;
        plan->count = type->count;
        plan->size = type_size(type_target(type));
        add_part(planner, &parts, type_target(type), 0, NULL);
    }
    planner->depth--;
    vector_sort(&parts, compare_leading_u64);
    plan->parts = arena_copy(&rust->arena, parts.items, parts.count, sizeof(*parts.items));
    plan->part_count = parts.count;
    return plan;
}

// Types may hold each other in a circle, so this goes on until nothing changes.
static void drop_dead_ends(struct planner *planner)
{
    for (bool has_changed = true; has_changed;) {
        has_changed = false;
        for (size_t i = planner->count; i-- > 0;) {
            struct plan *plan = planner->items[i];
            for (size_t k = 0; k < plan->part_count && !plan->leads_to_quarry; k++)
                has_changed |= plan->leads_to_quarry = plan->parts[k].plan->leads_to_quarry;
        }
    }
    vector_each (each, planner) {
        struct plan *plan = *each;
        size_t kept = 0;
        for (size_t k = 0; k < plan->part_count; k++)
            if (plan->parts[k].plan->leads_to_quarry)
                plan->parts[kept++] = plan->parts[k];
        plan->part_count = kept;
    }
}

const struct plan *plan_for(struct rust *rust, const struct type *type, enum quarry quarry)
{
    struct planner planner = {rust, quarry};
    const struct plan *plan = draft(&planner, type);
    drop_dead_ends(&planner);
    free(planner.items);
    return plan && plan->leads_to_quarry ? plan : NULL;
}

// The first method is poll or poll_next. Its code is less often shared with another type's than
// that which drops the value, so it is asked first.
const struct type *type_of_vtable(struct rust *rust, uint64_t vtable)
{
    static const unsigned functions[] = {VTABLE_FIRST_METHOD, VTABLE_DROP};
    uint64_t words[VTABLE_WORDS_READ];
    if (!target_read(rust->target, vtable, words, sizeof(words)))
        return NULL;
    for (size_t i = 0; i < COUNT_OF(functions); i++) {
        const struct type *type =
            receiver_of(rust, debuginfo_function_at(rust->debuginfo, words[functions[i]]));
        if (type && type_size(type) == words[VTABLE_SIZE])
            return type;
    }
    return NULL;
}

const struct slot_plans *plan_slots(struct rust *rust, struct rust_point *point, enum quarry quarry)
{
    if (point->plans[quarry])
        return point->plans[quarry];
    point_read_slots(rust, point);
    struct slot_plan *items = arena_allocate(&rust->arena, point->slot_count, sizeof(*items));
    struct slot_plans *plans = ARENA_NEW(&rust->arena, struct slot_plans);
    for (size_t i = 0; i < point->slot_count; i++) {
        const struct slot *slot = &point->slots[i];
        bool is_walked = quarry == POLLED_THINGS ? slot->kind == SLOT_AWAITEE
                                                 : slot->kind != SLOT_SPENT_ARGUMENT;
        const struct plan *plan = is_walked ? plan_for(rust, slot->type, quarry) : NULL;
        plans->has_hidden_slots |= slot->hides_another;
        if (plan)
            items[plans->count++] = (struct slot_plan){slot->offset, i, plan};
    }
    qsort(items, plans->count, sizeof(*items), compare_leading_u64);
    plans->items = items;
    point->plans[quarry] = plans;
    return plans;
}
