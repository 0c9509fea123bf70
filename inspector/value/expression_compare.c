// How do two values compare? Each is taken for what it means: a string by its text, a pointer by
// its address, and an enum by its number or its name.

#include <math.h>

#include "value/expression_operand.h"
#include "value/printer.h"

static const uint64_t text_limit = 16 * MIB; // searched in one string

static struct operand read_scalar(struct target *target, struct object scalar)
{
    struct operand operand = {OPERAND_NUMBER};
    if (number_read(target, scalar, &operand.number))
        return operand;
    uint8_t bytes[2 * sizeof(long double)];
    enum object_status status =
        object_read(target, scalar, bytes, min_u64(object_size(scalar.type), sizeof(bytes)));
    return operand_unknown(status == OBJECT_KNOWN ? "<unknown number format>"
                                                  : missing_text(status));
}

struct operand number_of(struct evaluator *evaluator, struct node *node, struct operand operand)
{
    if (operand.kind == OPERAND_LITERAL)
        return node_mistake(evaluator, node, "this takes numbers");
    if (operand.kind == OPERAND_TRUTH)
        operand.kind = OPERAND_NUMBER;
    if (operand.kind != OPERAND_OBJECT)
        return operand;
    struct content content = plain_content(evaluator->context, operand.object, false);
    switch (content.kind) {
    case CONTENT_UNKNOWN:
        return operand_unknown(content.words);
    case CONTENT_NONE:
        return (struct operand){OPERAND_ABSENT};
    case CONTENT_SCALAR:
        return read_scalar(evaluator->context->target, content.object);
    default:
        return node_mistake(evaluator, node, "this takes numbers, not %s",
                            name_of_type(evaluator, operand.object.type));
    }
}

// One side of a comparison.
struct side {
    struct node *node; // NULL for the key of a map
    struct operand operand;
    struct content content; // of an object
};

static bool is_literal(const struct side *side, enum node_kind kind)
{
    return side->operand.kind == OPERAND_LITERAL && side->node && side->node->kind == kind;
}

static bool holds(const struct side *side, enum content_kind kind)
{
    return side->operand.kind == OPERAND_OBJECT && side->content.kind == kind;
}

static bool is_text(const struct side *side)
{
    return is_literal(side, NODE_TEXT) || holds(side, CONTENT_STRING);
}

static bool is_null(const struct side *side)
{
    return is_literal(side, NODE_NULL) || holds(side, CONTENT_NONE) ||
           (holds(side, CONTENT_POINTER) && side->content.address == 0);
}

static const struct type *enum_of(const struct side *side)
{
    const struct type *type =
        holds(side, CONTENT_SCALAR) ? type_unalias(side->content.object.type) : NULL;
    return type && type->kind == TYPE_ENUM ? type : NULL;
}

// A bare word that names no variable.
static bool is_word(const struct side *side)
{
    return side->operand.kind == OPERAND_ABSENT && side->node && side->node->kind == NODE_NAME;
}

static struct operand decide(enum node_kind kind, int order)
{
    return truth(kind == NODE_UNEQUAL    ? order != 0
                 : kind == NODE_LESS     ? order < 0
                 : kind == NODE_AT_MOST  ? order <= 0
                 : kind == NODE_GREATER  ? order > 0
                 : kind == NODE_AT_LEAST ? order >= 0
                                         : order == 0);
}

// For things that are the same or not, but have no order.
static struct operand decide_sameness(enum node_kind kind, bool is_same)
{
    return is_same ? decide(kind, 0) : truth(kind == NODE_UNEQUAL);
}

// Anything that is no string is searched as it prints.
static const char *text_of(struct evaluator *evaluator, const struct side *side, struct text *out)
{
    const struct content *content = &side->content;
    text_truncate(out, 0);
    if (side->operand.kind == OPERAND_LITERAL && side->node) {
        text_append_bytes(out, side->node->text, side->node->length);
    } else if (side->operand.kind != OPERAND_OBJECT) {
        text_format(out, "%.21Lg", real_of(side->operand.number));
    } else if (content->kind == CONTENT_STRING ||
               (content->kind == CONTENT_POINTER && content->width)) {
        if (content->kind == CONTENT_POINTER && is_freed(evaluator->context, content->address))
            return "<freed>";
        struct string_reading reading =
            string_read(evaluator->context->target, content, text_limit, out);
        if (reading.status != OBJECT_KNOWN || reading.is_cut)
            return reading.is_cut ? "<too large to search>" : missing_text(reading.status);
    } else if (content->kind == CONTENT_SCALAR &&
               read_scalar(evaluator->context->target, content->object).kind == OPERAND_UNKNOWN) {
        return read_scalar(evaluator->context->target, content->object).why_unknown;
    } else {
        content_format(evaluator->context, content, out);
    }
    return NULL;
}

// memmem() fills a table on each call, which costs more than the search of a short string.
static bool contains(const struct text *text, const char *part, size_t length)
{
    enum {
        SHORT_TEXT = 64
    };
    if (text->length > SHORT_TEXT || length == 0)
        return memmem(text_string(text), text->length, part, length);
    for (size_t i = 0; i + length <= text->length; i++)
        if (text->chars[i] == part[0] && memcmp(text->chars + i, part, length) == 0)
            return true;
    return false;
}

static struct operand compare_texts(struct evaluator *evaluator, enum node_kind kind,
                                    const struct side *left, const char *right, size_t length)
{
    struct text *a = &evaluator->expression->scratch[0];
    const char *why = text_of(evaluator, left, a);
    if (why)
        return operand_unknown(why);
    if (kind != NODE_CONTAINS) {
        int order = memcmp(text_string(a), right, min_u64(a->length, length));
        return decide(kind, order ? order : compare_u64(a->length, length));
    }
    if (contains(a, right, length))
        return truth(true);
    // The part of a printed value that is lost or cut off may have held it.
    bool is_printed = left->content.kind > CONTENT_STRING && left->content.kind != CONTENT_POINTER;
    if (is_printed && strstr(text_string(a), missing_text(OBJECT_OPTIMISED_OUT)))
        return operand_unknown(missing_text(OBJECT_OPTIMISED_OUT));
    return is_printed && strstr(text_string(a), " in all>")
               ? operand_unknown("<too large to search>")
               : truth(false);
}

static struct operand comparable_number(struct evaluator *evaluator, const struct side *side)
{
    if (holds(side, CONTENT_POINTER) || holds(side, CONTENT_OWNER))
        return operand_integer(side->content.address);
    if (holds(side, CONTENT_SCALAR))
        return read_scalar(evaluator->context->target, side->content.object);
    if (is_literal(side, NODE_TEXT) && side->node->length == 1) // a character
        return operand_integer(side->node->number.integer);
    bool is_number = side->operand.kind == OPERAND_NUMBER || side->operand.kind == OPERAND_TRUTH;
    return is_number ? side->operand : (struct operand){OPERAND_ABSENT};
}

static bool is_single_float(const struct side *side)
{
    return holds(side, CONTENT_SCALAR) && type_size(side->content.object.type) == sizeof(float) &&
           type_unalias(side->content.object.type)->kind == TYPE_FLOAT;
}

static const char *describe(struct evaluator *evaluator, const struct side *side)
{
    return side->operand.kind == OPERAND_OBJECT ? name_of_type(evaluator, side->operand.object.type)
           : side->operand.kind == OPERAND_LITERAL ? "a string"
                                                   : "a number";
}

static struct operand compare_numbers(struct evaluator *evaluator, struct node *node,
                                      const struct side *left, const struct side *right)
{
    struct operand a = comparable_number(evaluator, left), b = comparable_number(evaluator, right);
    if (a.kind == OPERAND_ABSENT || b.kind == OPERAND_ABSENT)
        return node_mistake(evaluator, node, "%s cannot be compared with %s; %s",
                            describe(evaluator, left), describe(evaluator, right),
                            holds(left, CONTENT_STRING) ? "put the text in quotes"
                            : left->content.kind >= CONTENT_ARRAY
                                ? "name a part of it, or search its text with ~"
                                : "~ compares any value as text");
    if (!has_value(a) || !has_value(b))
        return has_value(a) ? b : a;
    if (!a.number.is_float && !b.number.is_float)
        return decide(node->kind, (a.number.integer > b.number.integer) -
                                      (a.number.integer < b.number.integer));
    long double x = real_of(a.number), y = real_of(b.number);
    // A float that prints as 0.1 should equal 0.1.
    if (is_single_float(left) || is_single_float(right))
        x = (float)x, y = (float)y;
    return isunordered(x, y) ? decide_sameness(node->kind, false)
                             : decide(node->kind, (x > y) - (x < y));
}

// A word or a string beside an enum is one of its enumerators.
static void read_enumerator(struct evaluator *evaluator, struct side *side, const struct type *type)
{
    struct node *node = side->node;
    const struct enumerator *enumerators;
    for (size_t i = 0, count = type_enumerators(type, &enumerators); i < count; i++) {
        if (same_string(enumerators[i].name, node->text)) {
            unsigned unused = 64 - 8 * min_u64(max_u64(type_size(type), 1), 8);
            uint64_t bits = (uint64_t)enumerators[i].value << unused;
            side->operand = operand_integer(type->is_signed ? (__int128)((int64_t)bits >> unused)
                                                            : (__int128)(bits >> unused));
            node->made_sense = true;
            return;
        }
        node_suggest(node, enumerators[i].name);
    }
    side->operand = node_mistake(evaluator, node, "'%s' is no variable, and no value of %s",
                                 node->text, name_of_type(evaluator, type));
}

// Gives a side the meaning that the other one lends it. True if it names the other's variant.
static bool adapt(struct evaluator *evaluator, struct side *side, struct side *other,
                  enum node_kind kind)
{
    if (is_text(side) && holds(other, CONTENT_OWNER))
        other->content = plain_content(evaluator->context, other->operand.object, true);
    if (kind == NODE_CONTAINS || (!is_word(side) && !is_literal(side, NODE_TEXT)))
        return false;
    const struct type *type = enum_of(other);
    if (type)
        read_enumerator(evaluator, side, type);
    else if (other->operand.kind == OPERAND_UNKNOWN || holds(other, CONTENT_UNKNOWN))
        side->node->made_sense = true; // it may be an enumerator
    return !type && other->content.variant && (is_word(side) || !is_text(other));
}

static struct operand compare_sides(struct evaluator *evaluator, struct node *node,
                                    struct side *left, struct side *right)
{
    enum node_kind kind = node->kind;
    bool left_names = adapt(evaluator, left, right, kind);
    if (adapt(evaluator, right, left, kind) || left_names) {
        struct side *name = left_names ? left : right, *value = left_names ? right : left;
        name->node->made_sense = true;
        return decide_sameness(kind, same_string(value->content.variant, name->node->text));
    }
    if (holds(left, CONTENT_UNKNOWN))
        left->operand = operand_unknown(left->content.words);
    if (holds(right, CONTENT_UNKNOWN))
        right->operand = operand_unknown(right->content.words);
    if (left->operand.kind == OPERAND_UNKNOWN &&
        (is_word(right) || right->operand.kind != OPERAND_ABSENT))
        return left->operand;
    if (!has_value(left->operand) || !has_value(right->operand))
        return has_value(left->operand) ? right->operand : (struct operand){OPERAND_ABSENT};
    if (is_null(left) || is_null(right)) {
        const struct side *null = is_null(left) ? left : right,
                          *other = null == left ? right : left;
        bool is_zero = other->operand.kind == OPERAND_NUMBER &&
                       real_of(other->operand.number) == 0 &&
                       (!holds(null, CONTENT_NONE) || same_string(null->content.words, "nullptr"));
        return kind == NODE_CONTAINS ? truth(false)
                                     : decide_sameness(kind, is_null(other) || is_zero);
    }
    const struct side *other = is_text(left) ? right : left;
    bool is_text_too = is_text(other) || holds(other, CONTENT_WORDS) ||
                       (holds(other, CONTENT_POINTER) && other->content.width);
    if (kind == NODE_CONTAINS || ((is_text(left) || is_text(right)) && is_text_too)) {
        struct text *text = &evaluator->expression->scratch[1];
        const char *why = text_of(evaluator, right, text);
        return why ? operand_unknown(why)
                   : compare_texts(evaluator, kind, left, text_string(text), text->length);
    }
    return compare_numbers(evaluator, node, left, right);
}

static bool read_plain_integer(struct target *target, const struct operand *operand, __int128 *out)
{
    if (operand->kind == OPERAND_NUMBER) {
        *out = operand->number.integer;
        return !operand->number.is_float;
    }
    const struct type *type = operand->kind == OPERAND_OBJECT && operand->object.type
                                  ? type_unalias(operand->object.type)
                                  : NULL;
    uint64_t word;
    if (!type || type->kind != TYPE_INTEGER || !object_integer(target, operand->object, &word))
        return false;
    *out = type->is_signed ? (__int128)(int64_t)word : (__int128)word;
    return true;
}

struct operand compare_operands(struct evaluator *evaluator, struct node *node, struct operand left,
                                struct operand right)
{
    // The two commonest cases take a third of the time this way.
    __int128 a, b;
    struct target *target = evaluator->context->target;
    if (node->kind != NODE_CONTAINS && read_plain_integer(target, &right, &b) &&
        read_plain_integer(target, &left, &a)) {
        node->made_sense = true;
        return decide(node->kind, (a > b) - (a < b));
    }
    if (right.kind == OPERAND_LITERAL && node->right->kind == NODE_TEXT &&
        left.kind == OPERAND_OBJECT) {
        struct side string = {NULL, left, content_of(evaluator->context, left.object)};
        if (string.content.kind == CONTENT_STRING && !string.content.variant) {
            node->made_sense = true;
            return compare_texts(evaluator, node->kind, &string, node->right->text,
                                 node->right->length);
        }
    }
    struct side sides[] = {{node->kind == NODE_INDEX ? NULL : node->left, left},
                           {node->right, right}};
    for (size_t i = 0; i < COUNT_OF(sides); i++)
        if (sides[i].operand.kind == OPERAND_OBJECT)
            sides[i].content = plain_content(evaluator->context, sides[i].operand.object, false);
    struct operand result = compare_sides(evaluator, node, &sides[0], &sides[1]);
    node->made_sense |= result.kind == OPERAND_TRUTH;
    return result;
}

struct operand truth_of(struct evaluator *evaluator, struct operand operand)
{
    struct side side = {NULL, operand};
    if (operand.kind == OPERAND_LITERAL)
        return truth(true);
    if (side.operand.kind == OPERAND_OBJECT)
        side.content = plain_content(evaluator->context, side.operand.object, false);
    if (holds(&side, CONTENT_UNKNOWN))
        return operand_unknown(side.content.words);
    struct operand number = comparable_number(evaluator, &side);
    if (number.kind == OPERAND_ABSENT)
        return truth(!is_null(&side));
    return has_value(number) ? truth(real_of(number.number) != 0) : number;
}

struct operand flag_of(struct evaluator *evaluator, struct node *node, struct object flags)
{
    struct side word = {node, {OPERAND_ABSENT}};
    struct side set = {
        NULL, {OPERAND_OBJECT, .object = flags}, plain_content(evaluator->context, flags, false)};
    adapt(evaluator, &word, &set, NODE_BITS);
    return word.operand;
}
