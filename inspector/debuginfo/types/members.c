// Which members, enumerators and template arguments does a type have?
#include "debuginfo/dwarf/lines.h"
#include "debuginfo/dwarf/names.h"
#include "debuginfo/dwarf/stepper.h"
#include "debuginfo/types/type_node.h"

enum {
    BASE_VISIT_LIMIT = 1024
};

#define KEEP(node, vector)                                                                         \
    arena_copy(unit_image((node)->entry.unit)->arena, (vector).items, (vector).count,              \
               sizeof(*(vector).items))

// False if it depends on the object, as that of a virtual base does.
static bool read_offset(const struct die *die, uint64_t *out)
{
    const struct attribute *location = die_attribute(die, DW_AT_data_member_location);
    *out = die_number(die, DW_AT_data_member_location);
    if (!location->block)
        return !location->form || form_is_constant(location->form);
    struct cursor expression = cursor_over(location->block, location->number);
    if (cursor_unsigned(&expression, 1) != DW_OP_plus_uconst)
        return false;
    *out = cursor_uleb128(&expression);
    return expression.left == 0;
}

static void read_bit_field(const struct die *die, struct member *member)
{
    member->bit_size = min_u64(die_number(die, DW_AT_bit_size), UINT16_MAX);
    uint64_t first_bit = member->offset * 8 + die_number(die, DW_AT_data_bit_offset);
    if (die_has(die, DW_AT_bit_offset)) {
        // The older form counts from the top of a word, whose size is the type's by default.
        uint64_t word = die_has(die, DW_AT_byte_size) ? die_number(die, DW_AT_byte_size)
                                                      : type_size(member->type);
        first_bit += word * 8 - die_number(die, DW_AT_bit_offset) - member->bit_size;
    }
    member->offset = first_bit / 8;
    member->bit_offset = first_bit % 8;
}

static bool read_member(struct entry entry, struct member *out)
{
    struct die die;
    if (!die_read(entry, &die) || die_number(&die, DW_AT_declaration) ||
        die_number(&die, DW_AT_external))
        return false;
    uint64_t alignment = die_number(&die, DW_AT_alignment);
    *out = (struct member){
        .name = die_string(&die, DW_AT_name),
        .type = die_type(&die),
        .is_base = die.tag == DW_TAG_inheritance,
        .is_artificial = die_number(&die, DW_AT_artificial),
        .alignment = alignment & (alignment - 1) ? 0 : alignment,
    };
    bool has_offset = read_offset(&die, &out->offset);
    out->is_virtual_base = out->is_base && (!has_offset || die_number(&die, DW_AT_virtuality));
    if (die_has(&die, DW_AT_bit_size) || die_has(&die, DW_AT_data_bit_offset))
        read_bit_field(&die, out);
    return has_offset || out->is_base;
}

size_t type_members(const struct type *type, const struct member **out)
{
    struct type_node *node = node_of_type(type_strip(type));
    if (tag_is_record(node->tag) && !node->members) {
        SCOPED(vector_deinit) struct {
            VECTOR_OF(struct member);
        } members = {0};
        struct member member;
        children_each (child, node->entry)
            if ((child.tag == DW_TAG_member || child.tag == DW_TAG_inheritance) &&
                read_member(child.entry, &member))
                vector_push(&members, member);
        node->members = KEEP(node, members);
        node->member_count = members.count;
    }
    *out = node->members;
    return node->member_count;
}

static bool read_variant(struct entry entry, struct variant *out)
{
    struct die die;
    if (!die_read(entry, &die))
        return false;
    const struct attribute *value = die_attribute(&die, DW_AT_discr_value);
    *out = (struct variant){.value = value->number, .is_default = !value->form};
    // One of 128 bits is a block. Its low half tells the variants apart.
    if (value->block) {
        struct cursor bytes = cursor_over(value->block, value->number);
        out->value = cursor_unsigned(&bytes, sizeof(out->value));
    }
    children_each (child, entry) {
        if (child.tag != DW_TAG_member || !read_member(child.entry, &out->member) ||
            !die_read(child.entry, &die))
            continue;
        struct source_place declared = die_declared_place(&die);
        out->declared.file = declared.file;
        out->declared.line = declared.line;
        return true;
    }
    return false;
}

static void read_variants(const struct type_node *node, struct entry part, struct variants *out)
{
    SCOPED(vector_deinit) struct {
        VECTOR_OF(struct variant);
    } variants = {0};
    struct variant variant;
    children_each (child, part) {
        if (child.tag == DW_TAG_member)
            read_member(child.entry, &out->discriminant);
        else if (child.tag == DW_TAG_variant && read_variant(child.entry, &variant))
            vector_push(&variants, variant);
    }
    out->items = KEEP(node, variants);
    out->count = variants.count;
}

const struct variants *type_variants(const struct type *type)
{
    static const struct variants none;
    struct type_node *node = node_of_type(type_strip(type));
    if (!node->type.is_rust || !tag_is_record(node->tag))
        return &none;
    if (!node->variants) {
        struct variants *variants = ARENA_NEW(unit_image(node->entry.unit)->arena, struct variants);
        children_each (child, node->entry) {
            if (child.tag == DW_TAG_variant_part) {
                read_variants(node, child.entry, variants);
                break;
            }
        }
        node->variants = variants;
    }
    return node->variants;
}

const struct variant *variant_of_value(const struct variants *variants, uint64_t value)
{
    const struct variant *fallback = NULL;
    for (size_t i = 0; i < variants->count; i++) {
        if (variants->items[i].is_default)
            fallback = &variants->items[i];
        else if (variants->items[i].value == value)
            return &variants->items[i];
    }
    return fallback;
}

size_t type_enumerators(const struct type *type, const struct enumerator **out)
{
    struct type_node *node = node_of_type(type_strip(type));
    if (node->type.kind == TYPE_ENUM && !node->enumerators) {
        SCOPED(vector_deinit) struct {
            VECTOR_OF(struct enumerator);
        } enumerators = {0};
        struct die die;
        children_each (child, node->entry) {
            if (child.tag != DW_TAG_enumerator || !die_read(child.entry, &die))
                continue;
            const char *name = die_string(&die, DW_AT_name);
            const struct attribute *value = die_attribute(&die, DW_AT_const_value);
            if (name && form_is_constant(value->form))
                vector_push(&enumerators,
                            (struct enumerator){name, attribute_constant(value, type)});
        }
        node->enumerators = KEEP(node, enumerators);
        node->enumerator_count = enumerators.count;
    }
    *out = node->enumerators;
    return node->enumerator_count;
}

struct argument_vector {
    VECTOR_OF(struct template_argument);
};

static void add_argument(struct entry entry, unsigned tag, struct argument_vector *out)
{
    struct die die;
    if ((tag != DW_TAG_template_type_parameter && tag != DW_TAG_template_value_parameter) ||
        !die_read(entry, &die))
        return;
    const struct attribute *value = die_attribute(&die, DW_AT_const_value);
    struct template_argument argument = {die_string(&die, DW_AT_name), die_type(&die),
                                         form_is_constant(value->form)};
    if (argument.has_value)
        argument.value = attribute_constant(value, argument.type);
    vector_push(out, argument);
}

const struct type *entry_type_argument(struct entry entry, size_t index)
{
    SCOPED(vector_deinit) struct argument_vector arguments = {0};
    children_each (child, entry)
        add_argument(child.entry, child.tag, &arguments);
    return index < arguments.count ? arguments.items[index].type : NULL;
}

size_t type_template_arguments(const struct type *type, const struct template_argument **out)
{
    struct type_node *node = node_of_type(type_strip(type));
    if (tag_is_record(node->tag) && !node->arguments) {
        SCOPED(vector_deinit) struct argument_vector arguments = {0};
        children_each (child, node->entry) {
            add_argument(child.entry, child.tag, &arguments);
            if (child.tag == DW_TAG_GNU_template_parameter_pack)
                children_each (packed, child.entry)
                    add_argument(packed.entry, packed.tag, &arguments);
        }
        node->arguments = KEEP(node, arguments);
        node->argument_count = arguments.count;
    }
    *out = node->arguments;
    return node->argument_count;
}

static bool find_member(const struct type *type, const char *name, struct member *out,
                        size_t *visits)
{
    const struct member *members;
    size_t count = ++*visits < BASE_VISIT_LIMIT ? type_members(type, &members) : 0;
    for (size_t i = 0; i < count; i++) {
        if (same_string(members[i].name, name)) {
            *out = members[i];
            return true;
        }
    }
    for (size_t i = 0; i < count; i++) {
        if (!members[i].name && !members[i].is_virtual_base &&
            find_member(members[i].type, name, out, visits)) {
            out->offset += members[i].offset;
            return true;
        }
    }
    return false;
}

bool type_find_member(const struct type *type, const char *name, struct member *out)
{
    size_t visits = 0;
    return find_member(type, name, out, &visits);
}

static const struct type *method_result(const struct type *type, const char *name, size_t *visits)
{
    const struct type_node *node = node_of_type(type_strip(type));
    if (!tag_is_record(node->tag) || ++*visits >= BASE_VISIT_LIMIT)
        return NULL;
    children_each (child, node->entry) {
        struct die die;
        if (child.tag == DW_TAG_subprogram && same_string(entry_name(child.entry), name))
            return die_read_merged(child.entry, &die) ? die_type(&die) : NULL;
    }
    const struct member *members;
    const struct type *result = NULL;
    for (size_t i = 0, count = type_members(type, &members); i < count && !result; i++)
        if (members[i].is_base)
            result = method_result(members[i].type, name, visits);
    return result;
}

const struct type *type_method_result(const struct type *type, const char *name)
{
    size_t visits = 0;
    return method_result(type, name, &visits);
}

static bool is_empty(const struct type *type, size_t *budget)
{
    type = type_unalias(type);
    if (type->kind != TYPE_STRUCT || type_size(type) != 1 || *budget == 0)
        return false;
    --*budget;
    const struct member *members;
    for (size_t i = 0, count = type_members(type, &members); i < count; i++)
        if (!is_empty(members[i].type, budget))
            return false;
    return true;
}

bool type_is_empty(const struct type *type)
{
    size_t budget = TYPE_DEPTH_LIMIT;
    return is_empty(type, &budget);
}
