#include "model/rust/states.h"

#include <ctype.h>

#include "debuginfo/rust_names.h"
#include "model/rust/fields.h"

bool is_async_state(const struct type *type)
{
    return type->name && starts_with(type->name, "{async_") && type_variants(type)->count > 0;
}

bool is_async_body(const struct scope *scope)
{
    const struct function_info *info = scope_function_info(scope);
    return info->is_rust && info->name && starts_with(info->name, "{async_");
}

struct function_index *rust_functions(struct rust *rust)
{
    if (!rust->functions)
        rust->functions = function_index_create();
    return rust->functions;
}

const char *async_name_from_path(struct rust *rust, const char *path, const char *symbol)
{
    SCOPED(text_deinit) struct text body = {0};
    const char *last = name_unqualified(path), *mark = strstr(last, "_env#");
    if (!mark || *last != '{')
        return arena_string(&rust->arena, path);
    const char *number = mark + strlen("_env");
    text_format(&body, "%.*s%.*s}", (int)(mark - path), path, (int)strcspn(number, "}"), number);
    return arena_string(&rust->arena, rust_function_name(rust->debuginfo, body.chars, symbol));
}

// Only the body's symbol tells which type an impl block is for.
static const char *name_of_state(struct rust *rust, const struct type *state,
                                 const struct scope *body)
{
    const char *path = type_spelling(state), *impl = strstr(path, "{impl#");
    if (!body && impl && impl < name_unqualified(path))
        body = function_index_body(rust_functions(rust), state);
    return async_name_from_path(rust, path, body ? scope_function_info(body)->linkage_name : NULL);
}

void rust_type_init(struct rust *rust, struct rust_type *type, const char *name, uint64_t size,
                    size_t point_count)
{
    *type = (struct rust_type){
        .base = {.model = &rust->base, .function = name, .size = size},
        .points = arena_allocate(&rust->arena, point_count, sizeof(struct rust_point)),
        .point_count = point_count,
    };
    for (size_t i = 0; i < point_count; i++) {
        type->points[i].base.type = &type->base;
        type->points[i].index = i;
    }
}

static bool has_numbered_states(const struct variants *variants)
{
    for (size_t i = 0; i < variants->count; i++)
        if (variants->items[i].value != i)
            return false;
    return variants->count >= FIRST_AWAIT && variants->discriminant.type &&
           type_size(variants->discriminant.type) - 1 < sizeof(uint32_t);
}

static struct rust_type *intern(struct rust *rust, const struct type *state,
                                const struct scope *body)
{
    const struct variants *variants = type_variants(state);
    if (!is_async_state(state) || !has_numbered_states(variants))
        return NULL;
    // Two versions of one crate have the same paths.
    uint64_t key = hash_mix(hash_string(type_spelling(state)), type_size(state));
    key = hash_mix(key, variants->items[UNRESUMED].declared.line);
    struct rust_type *type = map_get(&rust->types, key);
    if (type)
        return type;
    type = ARENA_NEW(&rust->arena, struct rust_type);
    rust_type_init(rust, type, name_of_state(rust, state, body), type_size(state), variants->count);
    type->type = state;
    type->state_offset = variants->discriminant.offset;
    type->state_size = type_size(variants->discriminant.type);
    for (size_t i = 0; i < variants->count; i++)
        type->points[i].variant = &variants->items[i];
    return map_insert(&rust->types, key)->pointer = type;
}

struct rust_type *async_type_of(struct rust *rust, const struct type *state)
{
    return intern(rust, state, NULL);
}

struct rust_type *async_type_of_body(struct rust *rust, const struct scope *body)
{
    const struct type *state = receiver_of(rust, scope_function(body));
    return state ? intern(rust, state, body) : NULL;
}

struct slots {
    VECTOR_OF(struct slot);
};

static struct slot slot_of(const struct member *member, enum slot_kind kind)
{
    struct slot slot = {kind, member->name, member->type, member->offset, type_size(member->type)};
    if (same_string(slot.name, "__awaitee"))
        slot.kind = SLOT_AWAITEE;
    if (slot.name && starts_with(slot.name, "__") && isdigit((unsigned char)slot.name[2]))
        slot.name = NULL;
    if (!slot.name && slot.kind == SLOT_LOCAL && slot.type->kind == TYPE_BOOL)
        slot.kind = SLOT_DROP_FLAG;
    return slot;
}

// LLVM keeps one member for each name, and repeats it in the place of any other with that name.
static void add_local(struct slots *slots, const struct member *member)
{
    vector_each (slot, slots) {
        if (slot->name && same_string(slot->name, member->name) && slot->offset == member->offset) {
            slot->hides_another = true;
            return;
        }
    }
    vector_push(slots, slot_of(member, SLOT_LOCAL));
}

// Every variant ends with the captures. Only the first variant is sure to have their true offsets.
void point_read_slots(struct rust *rust, struct rust_point *point)
{
    if (point->has_slots || !point->variant)
        return;
    const struct rust_type *type = CONTAINER_OF(point->base.type, struct rust_type, base);
    const struct member *captures, *members;
    size_t capture_count = type_members(type->points[UNRESUMED].variant->member.type, &captures);
    size_t count = type_members(point->variant->member.type, &members);
    bool are_spent = point->index != UNRESUMED && starts_with(type->type->name, "{async_fn");
    SCOPED(vector_deinit) struct slots slots = {0}, locals = {0};
    for (size_t i = 0; i < capture_count; i++)
        vector_push(&slots, slot_of(&captures[i], are_spent ? SLOT_SPENT_ARGUMENT : SLOT_CAPTURE));
    for (size_t i = 0; i + capture_count < count; i++)
        add_local(&locals, &members[i]);
    vector_each (local, &locals)
        vector_push(&slots, *local);
    point->slots = arena_copy(&rust->arena, slots.items, slots.count, sizeof(*slots.items));
    point->slot_count = slots.count;
    point->has_slots = true;
}

static const char *awaitee_spelling(struct rust *rust, struct rust_point *point)
{
    point_read_slots(rust, point);
    for (size_t i = 0; i < point->slot_count; i++)
        if (point->slots[i].kind == SLOT_AWAITEE)
            return type_spelling(point->slots[i].type);
    return NULL;
}

struct line_search {
    const char *awaitee, *file;
    int line;
    bool is_ambiguous;
};

static void find_awaitee(const struct scope *scope, struct line_search *search)
{
    const struct scope_variable *const *variables;
    for (size_t i = scope_variables(scope, &variables); i-- > 0;) {
        const struct scope_variable *variable = variables[i];
        if (!same_string(variable->name, "__awaitee") ||
            !same_string(type_spelling(variable->type), search->awaitee) ||
            !same_string(path_name(variable->declared.file ?: ""), path_name(search->file)))
            continue;
        search->is_ambiguous |= search->line && search->line != variable->declared.line;
        search->line = variable->declared.line;
    }
    const struct scope *const *children;
    for (size_t i = scope_children(scope, &children); i-- > 0;)
        if (children[i]->kind == SCOPE_BLOCK)
            find_awaitee(children[i], search);
}

// The await of a macro such as select! is recorded in the macro's own file. The body has a variable
// for what is awaited, and that is declared where the macro is used.
static void leave_macro(struct rust *rust, const struct rust_type *type, struct rust_point *point)
{
    struct line_search search = {awaitee_spelling(rust, point),
                                 type->points[UNRESUMED].variant->declared.file};
    if (!search.awaitee || !search.file || same_string(search.file, point->base.place.file))
        return;
    const struct scope *body = function_index_body(rust_functions(rust), type->type);
    if (body)
        find_awaitee(scope_origin(body) ?: body, &search);
    point->base.is_line_inferred = search.is_ambiguous || !search.line;
    point->base.place = (struct source_place){
        search.file, search.line ?: type->points[UNRESUMED].variant->declared.line};
}

void rust_locate(struct model *model, struct suspend_point *base)
{
    const struct rust_type *type = CONTAINER_OF(base->type, struct rust_type, base);
    // The tracer makes up a point for a running coroutine whose state was not found.
    if ((uintptr_t)base - (uintptr_t)type->points >= type->point_count * sizeof(*type->points))
        return;
    struct rust *rust = rust_of(model);
    struct rust_point *point = CONTAINER_OF(base, struct rust_point, base);
    if (point->is_located || !point->variant)
        return;
    point->is_located = true;
    base->place =
        (struct source_place){point->variant->declared.file, point->variant->declared.line};
    static const char *const labels[] = {"start", "returned", "panicked"};
    base->label = point->index < FIRST_AWAIT
                      ? labels[point->index]
                      : arena_format(&rust->arena, "await_%u", point->index - FIRST_AWAIT + 1);
    if (point->index >= FIRST_AWAIT)
        leave_macro(rust, type, point);
}

struct layout_members {
    VECTOR_OF(struct layout_member);
};

static int compare_members(const void *a, const void *b)
{
    const struct layout_member *first = a, *second = b;
    return compare_u64(first->offset, second->offset) ?: compare_u64(second->size, first->size) ?: strcmp(first->name ?: "", second->name ?: "");
}

void rust_layout(struct model *model, const struct coroutine_type *base, struct arena *arena,
                 struct coroutine_layout *out)
{
    const struct rust_type *type = CONTAINER_OF(base, struct rust_type, base);
    if (type->state_size == 0)
        return;
    const struct suspend_point **points = arena_allocate(arena, type->point_count, sizeof(void *));
    SCOPED(vector_deinit) struct layout_members members = {0};
    const struct member *state = &type_variants(type->type)->discriminant;
    vector_push(&members,
                (struct layout_member){state->name, state->type, state->offset, type->state_size});
    for (size_t i = 0; i < type->point_count; i++) {
        struct rust_point *point = &type->points[i];
        if (i == RETURNED || i == PANICKED)
            continue;
        points[out->point_count++] = point_located(&point->base);
        point_read_slots(rust_of(model), point);
        for (const struct slot *slot = point->slots; slot < point->slots + point->slot_count;
             slot++)
            vector_push(&members, (struct layout_member){slot->name ?: "(temporary)", slot->type,
                                                         slot->offset, slot->size});
    }
    vector_sort(&members, compare_members);
    vector_each (member, &members)
        if (out->member_count == 0 ||
            compare_members(member, &members.items[out->member_count - 1]))
            members.items[out->member_count++] = *member;
    out->members = arena_copy(arena, members.items, out->member_count, sizeof(*members.items));
    out->points = points;
    out->declared = points[0]->place;
}

const struct slot *slot_of_variable(struct rust *rust, struct rust_type *type,
                                    const struct scope_variable *variable)
{
    const struct slot *found = NULL;
    for (struct rust_point *point = type->points + FIRST_AWAIT;
         point < type->points + type->point_count; point++) {
        point_read_slots(rust, point);
        for (const struct slot *slot = point->slots; slot < point->slots + point->slot_count;
             slot++) {
            if (slot->kind != SLOT_LOCAL || !slot->name ||
                !same_string(slot->name, variable->name) ||
                !same_string(type_spelling(slot->type), type_spelling(variable->type)))
                continue;
            if (found && found->offset != slot->offset)
                return NULL;
            found = slot;
        }
    }
    return found;
}
