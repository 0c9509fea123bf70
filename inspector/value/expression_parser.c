// Reads an expression's text into a tree, and points at the mistakes in it.

#include <ctype.h>
#include <errno.h>

#include "value/expression_tree.h"

enum {
    NODE_LIMIT = 256, // bounds the depth of parsing and of evaluation
    NAME_LIMIT = 64,  // longer names get no suggestion
};

// Those of a higher level bind more tightly. Unlike in C, `flags & 4 == 4` means what it seems to.
static const struct {
    const char *sign;
    enum node_kind kind;
    int level;
} operators[] = {
    {"||", NODE_OR, 1},      {"&&", NODE_AND, 2},     {"==", NODE_EQUAL, 3},
    {"!=", NODE_UNEQUAL, 3}, {"<=", NODE_AT_MOST, 3}, {">=", NODE_AT_LEAST, 3},
    {"<", NODE_LESS, 3},     {">", NODE_GREATER, 3},  {"~", NODE_CONTAINS, 3},
    {"&", NODE_BITS, 4},     {"+", NODE_ADD, 5},      {"-", NODE_SUBTRACT, 5},
    {"*", NODE_MULTIPLY, 6}, {"/", NODE_DIVIDE, 6},   {"%", NODE_REMAINDER, 6},
};

struct parser {
    struct expression *expression;
    const char *text;
    size_t at, depth;
    struct error *error; // the first
};

static struct error *error_in(const struct expression *expression, size_t start, size_t end,
                              const char *message)
{
    struct error *error = error_new("%s: %s", expression->what, message);
    error_point_at(error, expression->text, start, end);
    return error;
}

static struct node *fail(struct parser *parser, size_t start, size_t end, const char *message)
{
    if (!parser->error)
        parser->error = error_in(parser->expression, start, end, message);
    return NULL;
}

static const char *skip_spaces(struct parser *parser)
{
    while (isspace((unsigned char)parser->text[parser->at]))
        parser->at++;
    return parser->text + parser->at;
}

static bool take(struct parser *parser, const char *sign)
{
    bool is_there = starts_with(skip_spaces(parser), sign);
    parser->at += is_there ? strlen(sign) : 0;
    return is_there;
}

static size_t word_length(const char *text)
{
    size_t length = 0;
    while (isalnum((unsigned char)text[length]) || text[length] == '_' || text[length] == '$' ||
           text[length] & 0x80)
        length++;
    return length;
}

static struct node *fail_here(struct parser *parser, const char *message)
{
    size_t length = max_u64(word_length(skip_spaces(parser)), 1);
    return fail(parser, parser->at, parser->at + length, message);
}

// Its own text runs from `start` to where the parser is.
static struct node *add_node(struct parser *parser, enum node_kind kind, size_t start,
                             struct node *left)
{
    struct expression *expression = parser->expression;
    if (expression->nodes.count >= NODE_LIMIT)
        return fail(parser, start, parser->at, "this expression is too long; split the search");
    struct node *node = ARENA_NEW(&expression->arena, struct node);
    *node = (struct node){kind, start, parser->at, left};
    vector_push(&expression->nodes, node);
    return node;
}

static struct node *parse_number(struct parser *parser)
{
    const char *text = parser->text + parser->at;
    size_t start = parser->at;
    char *end, *real_end;
    errno = 0;
    bool is_binary = starts_with(text, "0b");
    bool is_hex = starts_with(text, "0x") || starts_with(text, "0X");
    struct number number = {.integer = strtoull(text + (is_binary ? 2 : 0), &end,
                                                is_binary ? 2
                                                : is_hex  ? 16
                                                          : 10)};
    bool is_too_large = errno == ERANGE;
    double real = strtod(text, &real_end);
    if (real_end > end) {
        number = (struct number){.is_float = true, .real = real};
        end = real_end;
    }
    end += strspn(end, number.is_float ? "fF" : "uUlL");
    parser->at += (size_t)(end - text) + word_length(end);
    if (word_length(end) > 0 || (is_too_large && !number.is_float))
        return fail(parser, start, parser->at,
                    "this is not a number of up to 64 bits; text goes in double quotes");
    struct node *node = add_node(parser, NODE_NUMBER, start, NULL);
    if (node)
        node->number = number;
    return node;
}

// What follows a backslash, which it passes.
static char read_escape(const char **next)
{
    static const char letters[] = "abefnrtv", codes[] = "\a\b\033\f\n\r\t\v";
    const char *letter = strchr(letters, **next);
    bool is_hex = **next == 'x' && isxdigit((unsigned char)(*next)[1]);
    if (!is_hex && (**next < '0' || **next > '7'))
        return (++*next, letter) ? codes[letter - letters] : (*next)[-1];
    char digits[4] = {0}, *end;
    *next += is_hex;
    memcpy(digits, *next, strnlen(*next, is_hex ? 2 : 3));
    char code = (char)strtoul(digits, &end, is_hex ? 16 : 8);
    *next += end - digits;
    return code;
}

// One character in single quotes is a number, as in C. More are a string, which suits a shell.
static struct node *parse_string(struct parser *parser)
{
    size_t start = parser->at;
    const char *next = parser->text + start;
    char quote = *next++;
    SCOPED(text_deinit) struct text bytes = {0};
    while (*next && *next != quote) {
        char byte = *next++;
        text_append_char(&bytes, byte == '\\' && *next ? read_escape(&next) : byte);
    }
    parser->at = (size_t)(next - parser->text) + (*next != '\0');
    if (!*next)
        return fail(parser, start, parser->at, "this string has no closing quote");
    struct node *node = add_node(parser, NODE_TEXT, start, NULL);
    if (node) {
        node->text =
            arena_copy(&parser->expression->arena, text_string(&bytes), bytes.length + 1, 1);
        node->length = bytes.length;
        node->number.integer = (uint8_t)node->text[0];
    }
    return node;
}

static struct node *parse_name(struct parser *parser)
{
    struct expression *expression = parser->expression;
    size_t start = parser->at, last = start;
    parser->at += word_length(parser->text + start);
    // Only an enumerator has a qualified name, and the other side of the comparison has its type.
    while (starts_with(parser->text + parser->at, "::") &&
           word_length(parser->text + parser->at + 2)) {
        last = parser->at + 2;
        parser->at = last + word_length(parser->text + last);
    }
    const char *name = arena_substring(&expression->arena, parser->text + last, parser->at - last);
    bool is_null = same_string(name, "nullptr") || same_string(name, "NULL") ||
                   same_string(name, "nullopt") || same_string(name, "None");
    bool is_bool = same_string(name, "true") || same_string(name, "false");
    struct node *node = add_node(parser,
                                 is_null   ? NODE_NULL
                                 : is_bool ? NODE_NUMBER
                                           : NODE_NAME,
                                 start, NULL);
    if (!node)
        return NULL;
    node->text = name;
    node->length = strlen(name);
    node->number.integer = same_string(name, "true");
    if (node->kind != NODE_NAME)
        return node;
    const char *whole =
        arena_substring(&expression->arena, parser->text + start, parser->at - start);
    while (node->name_index < expression->names.count &&
           !same_string(expression->names.items[node->name_index], whole))
        node->name_index++;
    if (node->name_index == expression->names.count)
        vector_push(&expression->names, whole);
    return node;
}

static struct node *parse_binary(struct parser *parser, int level);

static struct node *parse_primary(struct parser *parser)
{
    const char *next = skip_spaces(parser);
    if (isdigit((unsigned char)*next))
        return parse_number(parser);
    if (*next == '"' || *next == '\'')
        return parse_string(parser);
    if (word_length(next) > 0)
        return parse_name(parser);
    if (!take(parser, "("))
        return fail_here(parser, "a variable, a number or a string belongs here");
    struct node *inner = parse_binary(parser, 1);
    return !inner || take(parser, ")") ? inner : fail_here(parser, "a ')' belongs here");
}

static struct node *parse_member(struct parser *parser, struct node *whole)
{
    size_t length = word_length(skip_spaces(parser)), start = parser->at;
    if (length == 0)
        return fail_here(parser, "a member's name belongs here");
    parser->at += length;
    struct node *node = add_node(parser, NODE_MEMBER, start, whole);
    if (!node)
        return NULL;
    node->text = arena_substring(&parser->expression->arena, parser->text + start, length);
    node->length = length;
    bool is_size = same_string(node->text, "size") || same_string(node->text, "length") ||
                   same_string(node->text, "len");
    if (is_size && take(parser, "()"))
        node->kind = NODE_SIZE;
    return node;
}

static struct node *parse_postfix(struct parser *parser)
{
    struct node *node = parse_primary(parser);
    while (node) {
        skip_spaces(parser);
        size_t start = parser->at;
        if (take(parser, ".") || take(parser, "->")) {
            node = parse_member(parser, node);
        } else if (take(parser, "[")) {
            struct node *index = parse_binary(parser, 1);
            if (!index || !take(parser, "]"))
                return fail_here(parser, "a ']' belongs here");
            if ((node = add_node(parser, NODE_INDEX, start, node)))
                node->right = index;
        } else if (take(parser, "(")) {
            return fail(parser, node->start, parser->at,
                        "the target's code is never run; name a member, or use .size()");
        } else {
            break;
        }
    }
    return node;
}

static struct node *parse_unary(struct parser *parser)
{
    char sign = *skip_spaces(parser);
    size_t start = parser->at;
    if (++parser->depth > NODE_LIMIT)
        return fail_here(parser, "this expression is too long; split the search");
    if (sign != '!' && sign != '-' && sign != '*')
        return parse_postfix(parser);
    parser->at++;
    struct node *operand = parse_unary(parser);
    enum node_kind kind = sign == '!' ? NODE_NOT : sign == '-' ? NODE_NEGATE : NODE_POINTEE;
    struct node *node = operand ? add_node(parser, kind, start, operand) : NULL;
    if (node)
        node->end = start + 1;
    return node;
}

static struct node *parse_binary(struct parser *parser, int level)
{
    struct node *left = parse_unary(parser);
    while (left) {
        const char *next = skip_spaces(parser);
        size_t i = 0, start = parser->at;
        while (i < COUNT_OF(operators) && !starts_with(next, operators[i].sign))
            i++;
        if (i == COUNT_OF(operators) || operators[i].level < level)
            break;
        size_t end = parser->at += strlen(operators[i].sign);
        struct node *right = parse_binary(parser, operators[i].level + 1);
        if ((left = right ? add_node(parser, operators[i].kind, start, left) : NULL)) {
            left->right = right;
            left->end = end;
        }
    }
    return left;
}

struct error *expression_parse(const char *what, const char *text, struct expression **out)
{
    struct expression *expression = NEW(struct expression);
    *expression = (struct expression){what, text};
    vector_push(&expression->names, "this");
    struct parser parser = {expression, text};
    expression->root = parse_binary(&parser, 1);
    char next = *skip_spaces(&parser);
    if (next)
        fail_here(&parser, next == '='   ? "use == to compare"
                           : next == ')' ? "this has no '(' before it"
                                         : "an operator such as ==, ~ or && belongs here");
    if (parser.error)
        expression_destroy(expression);
    *out = parser.error ? NULL : expression;
    return parser.error;
}

void expression_destroy(struct expression *expression)
{
    if (!expression)
        return;
    vector_each (node, &expression->nodes)
        map_deinit(&(*node)->members);
    vector_deinit(&expression->nodes);
    vector_deinit(&expression->names);
    map_deinit(&expression->type_names);
    arena_deinit(&expression->arena);
    text_deinit(&expression->scratch[0]);
    text_deinit(&expression->scratch[1]);
    free(expression);
}

size_t expression_names(const struct expression *expression, const char *const **out)
{
    *out = expression->names.items;
    return expression->names.count;
}

// How many characters must be added, dropped or changed to make one name the other.
static size_t edit_distance(const char *a, const char *b)
{
    size_t row[NAME_LIMIT + 1], length = strlen(b);
    if (length > NAME_LIMIT)
        return SIZE_MAX;
    for (size_t j = 0; j <= length; j++)
        row[j] = j;
    for (; *a; a++) {
        size_t diagonal = row[0]++;
        for (size_t j = 1; j <= length; j++) {
            size_t changed = diagonal + (tolower((uint8_t)*a) != tolower((uint8_t)b[j - 1]));
            diagonal = row[j];
            row[j] = min_u64(changed, min_u64(row[j], row[j - 1]) + 1);
        }
    }
    return row[length];
}

void node_suggest(struct node *node, const char *name)
{
    if (node->made_sense || !name)
        return;
    size_t distance = edit_distance(node->text, name);
    // Two swapped letters count as two changes. With more than half changed it is another word.
    if (distance <= min_u64(2 + node->length / 8, (node->length + 1) / 2) &&
        (!node->suggestion || distance < edit_distance(node->text, node->suggestion)))
        node->suggestion = name;
}

void expression_note_name(struct expression *expression, const char *name)
{
    vector_each (node, &expression->nodes)
        if ((*node)->kind == NODE_NAME)
            node_suggest(*node, name);
}

struct error *expression_review(const struct expression *expression, const char *subject)
{
    vector_each (each, &expression->nodes) {
        const struct node *node = *each;
        if (node->made_sense || (!node->mistake && node->kind != NODE_NAME))
            continue;
        SCOPED(text_deinit) struct text message = {0};
        if (node->mistake)
            text_append(&message, node->mistake);
        else
            text_format(&message, "%s variable '%s'", subject,
                        expression->names.items[node->name_index]);
        if (node->suggestion)
            text_format(&message, "; did you mean '%s'?", node->suggestion);
        else if (!node->mistake)
            text_append(&message, "; `coro show ADDRESS` lists a frame's variables, and text goes "
                                  "in quotes");
        return error_in(expression, node->start, node->end, message.chars);
    }
    return NULL;
}
