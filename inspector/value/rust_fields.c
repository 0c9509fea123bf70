#include "value/rust_fields.h"

#include "base/names.h"

enum {
    SEARCHED_MEMBER_LIMIT = 2048
};

bool type_is(const struct type *type, const char *path)
{
    return name_has_stem(type->name, name_unqualified(path)) &&
           name_has_stem(type_spelling(type), path);
}

struct objects {
    VECTOR_OF(struct object);
};

static bool is_wanted(const char *own, const struct type *type, const char *name)
{
    if (*name == '*')
        return type->kind == TYPE_POINTER;
    if (*name != '<')
        return same_string(own, name);
    size_t length = strlen(name) - strlen("<>");
    return type->name && name_stem_length(type->name) == length &&
           strncmp(type->name, name + 1, length) == 0;
}

struct object find_field(const struct type *type, const char *name)
{
    if (is_wanted(NULL, type, name))
        return object_at(type, 0);
    SCOPED(vector_deinit) struct objects queue = {0};
    vector_push(&queue, object_at(type, 0));
    for (size_t next = 0; next < queue.count && next < SEARCHED_MEMBER_LIMIT; next++) {
        struct object whole = queue.items[next];
        const struct member *members;
        const struct variants *variants = type_variants(whole.type);
        size_t count = type_members(whole.type, &members);
        for (size_t i = 0; i < count + variants->count; i++) {
            const struct member *member =
                i < count ? &members[i] : &variants->items[i - count].member;
            struct object part = object_at(member->type, whole.location.address + member->offset);
            if (is_wanted(member->name, member->type, name))
                return part;
            vector_push(&queue, part);
        }
    }
    return no_object;
}

const struct type *generic_argument(const struct type *type, size_t index)
{
    const struct template_argument *arguments;
    return index < type_template_arguments(type, &arguments) ? arguments[index].type : NULL;
}
