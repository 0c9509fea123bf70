// How would a programmer write this type?
#include "debuginfo/dwarf/names.h"
#include "debuginfo/dwarf/stepper.h"
#include "debuginfo/types/type_node.h"

enum {
    STEP_LIMIT = 512
};

// C puts a declarator's parts on both sides of the name, so each side is written in a pass.
struct speller {
    struct text text;
    size_t steps;
};

static void spell(struct speller *speller, const struct type *type);

static bool is_derived(const struct type *type)
{
    return !type->name && (type->kind == TYPE_POINTER || type->kind == TYPE_REFERENCE ||
                           type->kind == TYPE_MEMBER_POINTER);
}

static bool needs_parentheses(const struct type *target)
{
    return target->kind == TYPE_ARRAY || target->kind == TYPE_FUNCTION;
}

static void add_word(struct text *text, const char *word)
{
    if (text->length > 0 && !strchr("*&([ ", text->chars[text->length - 1]))
        text_append_char(text, ' ');
    text_append(text, word);
}

static const char *qualifier(unsigned tag)
{
    return tag == DW_TAG_const_type      ? "const"
           : tag == DW_TAG_volatile_type ? "volatile"
           : tag == DW_TAG_restrict_type ? "restrict"
                                         : "_Atomic";
}

static void spell_name(struct text *text, const struct type_node *node)
{
    const struct type *type = &node->type;
    const char *keyword = type->kind == TYPE_STRUCT  ? "struct"
                          : type->kind == TYPE_UNION ? "union"
                          : type->kind == TYPE_ENUM  ? "enum"
                                                     : NULL;
    if (!node->entry.unit) {
        add_word(text, node->spelling);
    } else if (keyword && unit_is_c(node->entry.unit)) {
        add_word(text, keyword);
        add_word(text, type->name ? type->name : "{...}");
    } else if (keyword || type->kind == TYPE_TYPEDEF) {
        add_word(text, entry_qualified_name(node->entry));
    } else {
        add_word(text, type->name ? type->name : "<unknown type>");
    }
}

static void spell_before(struct speller *speller, const struct type *type);

static void spell_qualified(struct speller *speller, const struct type *type)
{
    const struct type *target = type_target(type), *inner = target;
    const char *word = qualifier(node_of_type(type)->tag);
    bool is_repeated = false; // GCC qualifies both an array and its elements
    for (size_t depth = 0;
         depth < TYPE_DEPTH_LIMIT && (inner->kind == TYPE_QUALIFIED || inner->kind == TYPE_ARRAY);
         depth++) {
        is_repeated |= node_of_type(inner)->tag == node_of_type(type)->tag;
        inner = type_target(inner);
    }
    if (!is_repeated && !is_derived(inner))
        add_word(&speller->text, word);
    spell_before(speller, target);
    if (!is_repeated && is_derived(inner))
        add_word(&speller->text, word);
}

static void spell_pointer(struct speller *speller, const struct type_node *node)
{
    const struct type *target = type_target(&node->type);
    spell_before(speller, target);
    add_word(&speller->text, needs_parentheses(target) ? "(" : "");
    struct die die;
    if (node->tag == DW_TAG_ptr_to_member_type && die_read(node->entry, &die)) {
        spell(speller, attribute_type(die_attribute(&die, DW_AT_containing_type)));
        text_append(&speller->text, "::");
    }
    text_append(&speller->text, node->tag == DW_TAG_rvalue_reference_type ? "&&"
                                : node->tag == DW_TAG_reference_type      ? "&"
                                                                          : "*");
}

static void spell_before(struct speller *speller, const struct type *type)
{
    if (++speller->steps > STEP_LIMIT || speller->text.length > MIB)
        add_word(&speller->text, "...");
    else if (type->kind == TYPE_QUALIFIED)
        spell_qualified(speller, type);
    else if (is_derived(type))
        spell_pointer(speller, node_of_type(type));
    else if (needs_parentheses(type))
        spell_before(speller, type_target(type));
    else
        spell_name(&speller->text, node_of_type(type));
}

static void spell_parameters(struct speller *speller, struct entry function)
{
    const char *separator = "";
    text_append_char(&speller->text, '(');
    children_each (child, function) {
        struct die die;
        if (speller->steps > STEP_LIMIT || !die_read(child.entry, &die) ||
            die_number(&die, DW_AT_artificial))
            continue;
        text_append(&speller->text, separator);
        separator = ", ";
        if (child.tag == DW_TAG_formal_parameter)
            spell(speller, die_type(&die));
        else
            text_append(&speller->text, "...");
    }
    text_append(&speller->text, !*separator && unit_is_c(function.unit) ? "void)" : ")");
}

static void spell_after(struct speller *speller, const struct type *type)
{
    for (; ++speller->steps <= STEP_LIMIT; type = type_target(type)) {
        if (type->kind == TYPE_FUNCTION)
            spell_parameters(speller, node_of_type(type)->entry);
        else if (type->kind == TYPE_ARRAY && type->count > 0)
            text_format(&speller->text, "[%ju]", (uintmax_t)type->count);
        else if (type->kind == TYPE_ARRAY)
            text_append(&speller->text, "[]");
        else if (is_derived(type) && needs_parentheses(type_target(type)))
            text_append_char(&speller->text, ')');
        else if (!is_derived(type) && type->kind != TYPE_QUALIFIED)
            return;
    }
}

static void spell(struct speller *speller, const struct type *type)
{
    if (type->is_rust && type->kind == TYPE_ARRAY && ++speller->steps <= STEP_LIMIT) {
        text_append_char(&speller->text, '[');
        spell(speller, type_target(type));
        text_format(&speller->text, "; %ju]", (uintmax_t)type->count);
        return;
    }
    spell_before(speller, type);
    spell_after(speller, type);
}

const char *type_spelling(const struct type *type)
{
    struct type_node *node = node_of_type(type);
    if (!node->spelling) {
        struct speller speller = {0};
        spell(&speller, type);
        node->spelling =
            arena_string(unit_image(node->entry.unit)->arena, text_string(&speller.text));
        text_deinit(&speller.text);
    }
    return node->spelling;
}
