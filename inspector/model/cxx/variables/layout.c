// What lies where in the frames of a type, for `coro types`?
#include "model/cxx/variables/variables.h"

struct member_vector {
    VECTOR_OF(struct layout_member);
};

// A later name for the same bytes is the better one.
static void add_member(struct member_vector *members, const char *name, const struct type *type,
                       uint64_t offset, uint64_t size, size_t replaceable)
{
    struct layout_member member = {name, type, offset, size};
    for (size_t i = 0; i < replaceable; i++) {
        if (members->items[i].offset == offset && members->items[i].size == size) {
            members->items[i] = member;
            return;
        }
    }
    vector_push(members, member);
}

static void add_slot_member(struct member_vector *members, const char *name, struct cxx_slot slot,
                            size_t replaceable)
{
    if (slot.type && slot.offset)
        add_member(members, name, slot.type, slot.offset, type_size(slot.type), replaceable);
}

static int compare_members(const void *a, const void *b)
{
    return compare_u64(((const struct layout_member *)a)->offset,
                       ((const struct layout_member *)b)->offset);
}

static void list_members(struct cxx_type *type, struct arena *arena, struct member_vector *members)
{
    const struct member *declared;
    size_t count = type->frame_type ? type_members(type->frame_type, &declared) : 0;
    for (size_t i = 0; i < count; i++)
        // Clang 14 gives the pointer to a child the type of its frame.
        if (declared[i].name &&
            (i + 1 == count ||
             declared[i].offset + type_size(declared[i].type) <= declared[i + 1].offset ||
             !same_string(declared[i].name, "__coro_frame")))
            add_member(members, declared[i].name, declared[i].type, declared[i].offset,
                       declared[i].offset == type->index_offset ? type->index_size
                                                                : type_size(declared[i].type),
                       0);
    add_member(members, "resume", NULL, CXX_RESUME_WORD, WORD_SIZE, members->count);
    add_member(members, "destroy", NULL, CXX_DESTROY_WORD, WORD_SIZE, members->count);
    if (type->index_size > 0)
        add_member(members, "index", NULL, type->index_offset, type->index_size, members->count);
    add_slot_member(members, "promise", type->promise, members->count);
    for (size_t i = 0; i < type->point_count; i++)
        add_slot_member(members, arena_format(arena, "awaiter of %s", type->points[i].base.label),
                        type->points[i].awaiter, members->count);
    for (size_t i = 0; i < type->variable_count; i++)
        add_slot_member(members, type->variables[i].name, type->variables[i].slot, members->count);
    vector_sort(members, compare_members);
}

void cxx_layout(struct model *model, const struct coroutine_type *base, struct arena *arena,
                struct coroutine_layout *out)
{
    (void)model;
    struct cxx_type *type = cxx_type_of(base);
    cxx_read_variables(type);
    SCOPED(vector_deinit) struct member_vector members = {0};
    list_members(type, arena, &members);
    const struct suspend_point **points =
        arena_allocate(arena, type->point_count + 1, sizeof(void *));
    for (size_t i = 0; i < type->point_count; i++)
        points[i] = &type->points[i].base;
    points[type->point_count] = &type->final_point.base;
    *out = (struct coroutine_layout){
        type->declared, arena_copy(arena, members.items, members.count, sizeof(*members.items)),
        members.count, points, type->point_count + 1};
}
