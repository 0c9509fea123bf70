// What kind of type is a DWARF entry, and how large is it?
#include "debuginfo/dwarf/names.h"
#include "debuginfo/dwarf/stepper.h"
#include "debuginfo/types/index.h"
#include "debuginfo/types/type_node.h"

// Nothing in these is filled in later, so all may share them.
#define FIXED_TYPE(type_kind, text)                                                                \
    {                                                                                              \
        .type = {.kind = (type_kind)}, .alignment = 1, .spelling = (text)                          \
    }
static struct type_node unknown_type = FIXED_TYPE(TYPE_UNKNOWN, "<unknown type>");
static struct type_node void_type = FIXED_TYPE(TYPE_VOID, "void");

static enum type_kind base_kind(uint64_t encoding)
{
    switch (encoding) {
    case DW_ATE_boolean:
        return TYPE_BOOL;
    case DW_ATE_signed:
    case DW_ATE_unsigned:
    case DW_ATE_address:
        return TYPE_INTEGER;
    case DW_ATE_signed_char:
    case DW_ATE_unsigned_char:
    case DW_ATE_UTF:
        return TYPE_CHARACTER;
    case DW_ATE_float:
        return TYPE_FLOAT;
    case DW_ATE_complex_float:
        return TYPE_COMPLEX;
    default:
        return TYPE_UNKNOWN;
    }
}

static enum type_kind kind_of(const struct die *die)
{
    switch (die->tag) {
    case DW_TAG_base_type:
        return base_kind(die_number(die, DW_AT_encoding));
    case DW_TAG_enumeration_type:
        return TYPE_ENUM;
    case DW_TAG_pointer_type:
        return TYPE_POINTER;
    case DW_TAG_unspecified_type: // std::nullptr_t, or an `auto` that was never deduced
        return same_string(die_string(die, DW_AT_name), "decltype(nullptr)") ? TYPE_POINTER
                                                                             : TYPE_UNKNOWN;
    case DW_TAG_reference_type:
    case DW_TAG_rvalue_reference_type:
        return TYPE_REFERENCE;
    case DW_TAG_ptr_to_member_type:
        return TYPE_MEMBER_POINTER;
    case DW_TAG_array_type:
        return TYPE_ARRAY;
    case DW_TAG_structure_type:
    case DW_TAG_class_type:
        return TYPE_STRUCT;
    case DW_TAG_union_type:
        return TYPE_UNION;
    case DW_TAG_subroutine_type:
        return TYPE_FUNCTION;
    case DW_TAG_typedef:
    case DW_TAG_template_alias:
        return TYPE_TYPEDEF;
    case DW_TAG_const_type:
    case DW_TAG_volatile_type:
    case DW_TAG_restrict_type:
    case DW_TAG_atomic_type:
        return TYPE_QUALIFIED;
    default:
        return TYPE_UNKNOWN;
    }
}

static void read_dimension(struct type_node *node)
{
    unsigned seen = 0;
    children_each (child, node->entry) {
        struct die range;
        if (child.tag != DW_TAG_subrange_type || seen++ != node->dimension ||
            !die_read(child.entry, &range))
            continue;
        node->type.count = die_number(&range, DW_AT_count);
        if (form_is_constant(die_attribute(&range, DW_AT_upper_bound)->form))
            node->type.count =
                die_number(&range, DW_AT_upper_bound) + 1 - die_number(&range, DW_AT_lower_bound);
    }
    node->is_last_dimension = seen <= node->dimension + 1 || node->dimension >= TYPE_DEPTH_LIMIT;
}

static bool is_signed_encoding(uint64_t encoding)
{
    return encoding == DW_ATE_signed || encoding == DW_ATE_signed_char;
}

static bool is_signed_enum(const struct type_node *node)
{
    if (node->target.form)
        return type_strip(type_target(&node->type))->is_signed;
    children_each (child, node->entry) {
        struct attribute value = {.name = DW_AT_const_value};
        entry_peek(child.entry, &value, 1);
        if (value.form == DW_FORM_sdata && (int64_t)value.number < 0)
            return true;
    }
    return false;
}

static void fill_node(struct type_node *node, const struct die *die)
{
    node->type = (struct type){
        .kind = kind_of(die),
        .name = die_string(die, DW_AT_name),
        .is_signed = is_signed_encoding(die_number(die, DW_AT_encoding)),
        .is_artificial = die_number(die, DW_AT_artificial),
        .is_rust = unit_is_rust(node->entry.unit),
    };
    node->tag = die->tag;
    node->size = die_number(die, DW_AT_byte_size);
    node->type.is_declaration = die_number(die, DW_AT_declaration);
    node->is_vector = die_has(die, DW_AT_GNU_vector);
    node->target = *die_attribute(die, DW_AT_type);
    uint64_t alignment = die_number(die, DW_AT_alignment);
    node->alignment = alignment & (alignment - 1) ? 0 : alignment;
    if (node->type.kind == TYPE_ARRAY)
        read_dimension(node);
    if (node->type.kind == TYPE_INTEGER && same_string(node->type.name, "wchar_t"))
        node->type.kind = TYPE_CHARACTER;
}

const struct type *type_at(struct entry entry)
{
    static _Thread_local unsigned enum_depth;
    entry = entry_behind_signature(entry);
    if (!entry.unit)
        return &unknown_type.type;
    struct type_node *node = map_get(&entry.unit->types, entry.offset);
    if (node)
        return &node->type;
    struct die die;
    if (!die_read_merged(entry, &die))
        return &unknown_type.type;
    node = ARENA_NEW(unit_image(entry.unit)->arena, struct type_node);
    map_insert(&entry.unit->types, entry.offset)->pointer = node;
    node->entry = entry;
    fill_node(node, &die);
    if (node->type.kind == TYPE_ENUM && !die_has(&die, DW_AT_encoding) && enum_depth == 0) {
        enum_depth++;
        node->type.is_signed = is_signed_enum(node);
        enum_depth--;
    }
    return &node->type;
}

const struct type *attribute_type(const struct attribute *attribute)
{
    return attribute->form ? type_at(attribute_entry(attribute)) : &void_type.type;
}

int64_t attribute_constant(const struct attribute *attribute, const struct type *type)
{
    // Compilers write a negative number as signed, or at the type's whole width.
    uint64_t size = type_size(type);
    return type_strip(type)->is_signed && size < 8 ? sign_extend(attribute->number, size * 8)
                                                   : (int64_t)attribute->number;
}

static const struct type *next_dimension(const struct type_node *array)
{
    struct type_node *node = ARENA_NEW(unit_image(array->entry.unit)->arena, struct type_node);
    *node = (struct type_node){
        .type.kind = TYPE_ARRAY,
        .entry = array->entry,
        .tag = array->tag,
        .dimension = array->dimension + 1,
        .target = array->target,
    };
    read_dimension(node);
    return &node->type;
}

const struct type *type_target(const struct type *type)
{
    struct type_node *node = node_of_type(type);
    if (!node->entry.unit)
        return &unknown_type.type;
    if (!node->target_type)
        node->target_type = type->kind == TYPE_ARRAY && !node->is_last_dimension
                                ? next_dimension(node)
                                : attribute_type(&node->target);
    return node->target_type;
}

const struct type *type_unalias(const struct type *type)
{
    for (size_t depth = 0; type->kind == TYPE_TYPEDEF || type->kind == TYPE_QUALIFIED; depth++)
        type = depth < TYPE_DEPTH_LIMIT ? type_target(type) : &unknown_type.type;
    return type;
}

const struct type *type_strip(const struct type *type)
{
    type = type_unalias(type);
    struct type_node *node = node_of_type(type);
    if (!type->is_declaration || !type->name ||
        !(tag_is_record(node->tag) || type->kind == TYPE_ENUM))
        return type;
    if (!node->definition) {
        struct entry found = find_definition(node->entry);
        node->definition = found.unit ? type_at(found) : type;
    }
    return node->definition;
}

static uint64_t element_size(const struct type *type)
{
    uint64_t size = node_of_type(type)->size;
    if (size == 0 && (type->kind == TYPE_POINTER || type->kind == TYPE_REFERENCE))
        return WORD_SIZE;
    if (size == 0 && type->kind == TYPE_MEMBER_POINTER)
        return type_unalias(type_target(type))->kind == TYPE_FUNCTION ? 2 * WORD_SIZE : WORD_SIZE;
    return size;
}

uint64_t type_size(const struct type *type)
{
    uint64_t count = 1, size;
    for (size_t depth = 0; depth < TYPE_DEPTH_LIMIT; depth++, type = type_target(type)) {
        type = type_strip(type);
        if (type->kind != TYPE_ARRAY || node_of_type(type)->size > 0)
            return __builtin_mul_overflow(count, element_size(type), &size) ? 0 : size;
        if (__builtin_mul_overflow(count, type->count, &count))
            break;
    }
    return 0;
}

static uint64_t alignment_of(const struct type *type, size_t depth);

static uint64_t record_alignment(const struct type *type, size_t depth)
{
    const struct member *members;
    size_t count = type_members(type, &members);
    uint64_t alignment = 1;
    for (size_t i = 0; i < count; i++) {
        uint64_t own = alignment_of(members[i].type, depth + 1);
        // DWARF does not say that a struct is packed, but its offsets and size do.
        while (members[i].bit_size == 0 && members[i].offset % own != 0)
            own /= 2;
        alignment = max_u64(alignment, max_u64(own, members[i].alignment));
    }
    while (node_of_type(type)->size % alignment != 0)
        alignment /= 2;
    return alignment;
}

static uint64_t natural_alignment(const struct type *type, size_t depth)
{
    const struct type_node *node = node_of_type(type);
    if (type->kind == TYPE_TYPEDEF || type->kind == TYPE_QUALIFIED ||
        (type->kind == TYPE_ARRAY && !node->is_vector))
        return alignment_of(type_target(type), depth + 1);
    if (type_strip(type) != type)
        return alignment_of(type_strip(type), depth + 1);
    if (tag_is_record(node->tag))
        return record_alignment(type, depth);
    uint64_t size = type_size(type) / (type->kind == TYPE_COMPLEX ? 2 : 1);
    return type->kind == TYPE_MEMBER_POINTER ? WORD_SIZE : max_u64(size & -size, 1);
}

static uint64_t alignment_of(const struct type *type, size_t depth)
{
    struct type_node *node = node_of_type(type);
    if (node->alignment == 0 && depth < TYPE_DEPTH_LIMIT) {
        node->alignment = 1; // for a type that holds itself
        node->alignment = natural_alignment(type, depth);
    }
    return max_u64(node->alignment, 1);
}

uint64_t type_alignment(const struct type *type)
{
    return alignment_of(type, 0);
}
