#include "value/standard.h"

#include <stdio.h>

#include "base/names.h"
#include "base/text.h"

enum {
    BASE_DEPTH_LIMIT = 64,
    ALTERNATIVE_LIMIT = 256,
    PATH_LIMIT = 128,
};

bool is_in_standard_library(const struct type *type)
{
    type = type_unalias(type);
    return type->name && starts_with(type_spelling(type), "std::");
}

bool is_standard(const struct type *type, const char *name)
{
    return type && name_has_stem(type_unalias(type)->name, name) && is_in_standard_library(type);
}

uint64_t standard_declared_size(const struct type *type)
{
    if (is_standard(type, "coroutine_handle") || is_standard(type, "exception_ptr"))
        return WORD_SIZE;
    if (!is_standard(type, "basic_string"))
        return 0;
    const char *name = type_spelling(type_unalias(type));
    if (!strstr(name, ", std::allocator<") && !strstr(name, "::__1::allocator<"))
        return 0;
    return starts_with(name, "std::__cxx11::") ? 4 * WORD_SIZE
           : starts_with(name, "std::__1::")   ? 3 * WORD_SIZE
                                               : WORD_SIZE;
}

struct object object_any_member(struct object object, const char *paths)
{
    while (*paths) {
        char path[PATH_LIMIT];
        int length = (int)strcspn(paths, "|");
        snprintf(path, sizeof(path), "%.*s", length, paths);
        struct object member = object_member(object, path);
        if (member.type)
            return member;
        paths += length + (paths[length] == '|');
    }
    return no_object;
}

const struct type *type_argument(const struct type *type, size_t index)
{
    const struct template_argument *arguments;
    size_t count = type ? type_template_arguments(type, &arguments) : 0;
    return index < count && !arguments[index].has_value ? arguments[index].type : NULL;
}

static struct object find_base(struct object object, const char *prefix, int depth)
{
    const struct member *members;
    size_t count = depth < BASE_DEPTH_LIMIT ? type_members(object.type, &members) : 0;
    // A direct base comes first: the element of a tuple may be a tuple, and then a base too.
    for (size_t i = 0; i < count; i++)
        if (members[i].is_base && starts_with(type_unalias(members[i].type)->name ?: "", prefix))
            return object_field(object, &members[i]);
    for (size_t i = 0; i < count; i++)
        if (members[i].is_base && is_in_standard_library(members[i].type))
            return find_base(object_field(object, &members[i]), prefix, depth + 1);
    return no_object;
}

// Compilers write the index as "0" or "0UL".
static struct object find_indexed_base(struct object object, const char *name, size_t index)
{
    char prefix[PATH_LIMIT];
    snprintf(prefix, sizeof(prefix), "%s<%zu,", name, index);
    struct object base = find_base(object, prefix, 0);
    snprintf(prefix, sizeof(prefix), "%s<%zuU", name, index);
    return base.type ? base : find_base(object, prefix, 0);
}

struct object standard_tuple_element(struct object tuple, size_t index)
{
    if (!tuple.type)
        return no_object;
    struct object leaves = object_member(tuple, "__base_");
    struct object holder = leaves.type ? find_indexed_base(leaves, "__tuple_leaf", index)
                                       : find_indexed_base(tuple, "_Head_base", index);
    // Its one member is the element; or its one base, if the element is empty.
    const struct member *members;
    return holder.type && type_members(holder.type, &members) == 1 ? object_field(holder, members)
                                                                   : no_object;
}

struct object standard_pointer(struct object object)
{
    struct object pointer = no_object;
    if (is_standard(object.type, "unique_ptr")) {
        pointer = standard_tuple_element(object_any_member(object, "_M_t._M_t|_M_t"), 0);
        if (!pointer.type)
            pointer = object_any_member(object, "__ptr_.__value_|__ptr_");
    } else if (is_standard(object.type, "shared_ptr")) {
        pointer = object_any_member(object, "_M_ptr|__ptr_");
    } else if (is_standard(object.type, "reference_wrapper")) {
        pointer = object_any_member(object, "_M_data|__f_");
    }
    return pointer.type && type_unalias(pointer.type)->kind == TYPE_POINTER ? pointer : no_object;
}

struct object standard_view_start(struct object view)
{
    bool is_view = is_standard(view.type, "basic_string_view") || is_standard(view.type, "span");
    return is_view ? object_any_member(view, "_M_str|_M_ptr|__data_|__data") : no_object;
}

struct object standard_view_length(struct object view)
{
    return object_any_member(view, "_M_len|_M_extent._M_extent_value|__size_|__size");
}

struct object standard_wrapped(struct object object)
{
    const struct type *type = object.type;
    if (is_standard(type, "atomic") || is_standard(type, "atomic_flag"))
        return object_any_member(object, "_M_i|_M_base._M_i|_M_b._M_p|_M_fp|__a_.__a_value");
    if (is_standard(type, "queue") || is_standard(type, "stack") ||
        is_standard(type, "priority_queue"))
        return object_member(object, "c");
    return is_standard(type, "array") ? object_any_member(object, "_M_elems|__elems_") : no_object;
}

struct object standard_selector(struct object object)
{
    if (is_standard(object.type, "optional"))
        return object_any_member(object, "_M_payload._M_engaged|__engaged_");
    if (is_standard(object.type, "variant"))
        return object_any_member(object, "_M_index|__impl_.__index|__impl.__index");
    return no_object;
}

// The template's own arguments will not do: GCC may leave its pack empty.
static struct object variant_alternative(struct object variant, uint64_t index)
{
    struct object rest = object_any_member(variant, "_M_u|__impl_.__data|__impl.__data");
    for (uint64_t i = 0; i < index && rest.type; i++)
        rest = i < ALTERNATIVE_LIMIT ? object_any_member(rest, "_M_rest|__tail") : no_object;
    struct object first = object_member(rest, "_M_first");
    const struct type *held = type_argument(first.type, 0);
    return held ? object_part(first, held, 0) : object_member(rest, "__head.__value");
}

struct object standard_alternative(struct object object, uint64_t selector)
{
    if (is_standard(object.type, "variant"))
        return variant_alternative(object, selector);
    if (is_standard(object.type, "optional") && selector == 1)
        return object_any_member(object, "_M_payload._M_payload._M_value|__val_");
    return no_object;
}
