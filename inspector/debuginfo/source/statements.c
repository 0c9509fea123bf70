// Which statements does a function's source have? This knows just enough of C++ to find keywords,
// loops, lambdas and macros, with no preprocessor and no knowledge of types.
#include <ctype.h>

#include "debuginfo/source/tokens.h"

enum {
    CLAUSE_LIMIT = 256,    // tokens to look back for the start of a statement
    NESTING_LIMIT = 256,   // brackets within brackets, which bounds the recursion
    TOKEN_LIMIT = 1 << 20, // in one function
};

struct parser {
    VECTOR_OF(struct token);
    struct keyword_vector *out;
    struct keyword context; // what a keyword takes from its surroundings
    int depth;
};

static bool is_one_of(char kind, const char *kinds)
{
    return kind && strchr(kinds, kind);
}

// Reads up to the end of the first braces that are in no other brackets. Returns where they open.
static size_t read_body(struct lexer *lexer, struct parser *parser)
{
    size_t open[NESTING_LIMIT], depth = 0;
    struct token token;
    while (parser->count < TOKEN_LIMIT && lexer_next(lexer, &token)) {
        token.match = parser->count;
        vector_push(parser, token);
        if (is_one_of(token.kind, "([{")) {
            if (depth == NESTING_LIMIT)
                break;
            open[depth++] = token.match;
        } else if (is_one_of(token.kind, ")]}") && depth > 0) {
            parser->items[open[--depth]].match = token.match;
            if (depth == 0 && token.kind == '}')
                return open[0];
        } else if (token.kind == ';' && depth == 0) {
            break;
        }
    }
    return SIZE_MAX;
}

static char kind_at(const struct parser *parser, size_t i)
{
    return i < parser->count ? parser->items[i].kind : '\0';
}

static bool is_word(const struct parser *parser, size_t i, const char *word)
{
    return kind_at(parser, i) == WORD && parser->items[i].length == strlen(word) &&
           memcmp(parser->items[i].text, word, strlen(word)) == 0;
}

static size_t after(const struct parser *parser, size_t i)
{
    return i < parser->count ? parser->items[i].match + 1 : i;
}

// The first token of one of these kinds that is in no further brackets, or `end`.
static size_t find(const struct parser *parser, size_t i, size_t end, const char *kinds)
{
    while (i < end && !is_one_of(kind_at(parser, i), kinds))
        i = after(parser, i);
    return min_u64(i, end);
}

// Close enough for what has no braces: the statement ends with the next semicolon or block.
static size_t statement_end(const struct parser *parser, size_t i, size_t end)
{
    for (size_t start = i; i < end; i = after(parser, i))
        if (kind_at(parser, i) == ';' ||
            (kind_at(parser, i) == '{' && (i == start || kind_at(parser, i - 1) == ')')))
            return min_u64(after(parser, i), end);
    return end;
}

// Past the template arguments that start at a '<', or that same token if it only compares.
static size_t skip_template_arguments(const struct parser *parser, size_t start, size_t end)
{
    int depth = 0;
    for (size_t i = start; i < end && !is_one_of(kind_at(parser, i), ";?|"); i = after(parser, i)) {
        depth += (kind_at(parser, i) == '<') - (kind_at(parser, i) == '>');
        if (depth == 0)
            return is_one_of(kind_at(parser, i + 1), "({.;),") ? i + 1 : start;
    }
    return start;
}

static size_t operand_end(const struct parser *parser, size_t keyword, size_t end)
{
    size_t i = keyword + 1;
    if (is_word(parser, keyword, "co_yield"))
        return find(parser, i, end, ";");
    while (i < end && is_one_of(kind_at(parser, i), "*&!~+-"))
        i++;
    while (i < end) {
        size_t next = after(parser, i);
        if (kind_at(parser, i) == '<' && kind_at(parser, i - 1) == WORD)
            next = skip_template_arguments(parser, i, end);
        else if (!is_one_of(kind_at(parser, i), "w0.([{"))
            break;
        if (next == i)
            break;
        i = next;
    }
    return min_u64(i, end);
}

static bool starts_lambda(const struct parser *parser, size_t i)
{
    bool follows_value =
        is_one_of(kind_at(parser, i - 1), "w0)]") && !is_word(parser, i - 1, "co_await") &&
        !is_word(parser, i - 1, "co_yield") && !is_word(parser, i - 1, "co_return");
    size_t next = after(parser, i);
    return kind_at(parser, i) == '[' && kind_at(parser, i + 1) != '[' && !follows_value &&
           (is_one_of(kind_at(parser, next), "({<.") || is_word(parser, next, "mutable"));
}

static bool starts_macro(const struct parser *parser, size_t i)
{
    const struct token *token = &parser->items[i];
    if (token->kind != WORD || token->length < 2 || !is_one_of(kind_at(parser, i + 1), "(;") ||
        (kind_at(parser, i + 1) == ';' && !is_one_of(kind_at(parser, i - 1), ";{}")))
        return false;
    for (size_t k = 0; k < token->length; k++)
        if (islower((unsigned char)token->text[k]))
            return false;
    return true;
}

static void add_keyword(struct parser *parser, size_t first, size_t end, bool is_macro)
{
    const struct token *last = &parser->items[end - 1];
    struct keyword keyword = parser->context;
    keyword.start = parser->items[first].position;
    keyword.end = (struct position){last->position.line, last->position.column + last->length};
    size_t clause = first;
    while (clause > 0 && first - clause < CLAUSE_LIMIT &&
           !is_one_of(kind_at(parser, clause - 1), ";{}"))
        clause--;
    keyword.clause = parser->items[clause].position;
    keyword.is_macro = is_macro;
    keyword.is_yield = is_word(parser, first, "co_yield");
    keyword.is_doubtful |= parser->items[first].is_conditional;
    keyword.never_suspends =
        is_word(parser, first + 1, "suspend_never") || is_word(parser, first + 3, "suspend_never");
    vector_push(parser->out, keyword);
}

static void parse(struct parser *parser, size_t i, size_t end);

// Gives the keywords from one on the statement that starts at a token.
static void start_at(struct parser *parser, size_t first, size_t token)
{
    for (size_t i = first; i < parser->out->count; i++)
        parser->out->items[i].statement = parser->items[token].position;
}

static size_t parse_for(struct parser *parser, size_t open, size_t end)
{
    size_t close = parser->items[open].match;
    size_t increment = find(parser, find(parser, open + 1, close, ";") + 1, close, ";");
    size_t body_end = statement_end(parser, close + 1, end);
    size_t header = parser->out->count;
    parse(parser, open + 1, increment);
    start_at(parser, header, open - 1);
    parse(parser, close, body_end);
    header = parser->out->count;
    parse(parser, increment, close);
    start_at(parser, header, open - 1);
    return body_end;
}

static size_t parse_if_constexpr(struct parser *parser, size_t open, size_t end)
{
    size_t last = statement_end(parser, after(parser, open), end);
    while (last < end && is_word(parser, last, "else"))
        last = statement_end(parser, last + 1, end);
    bool was_doubtful = parser->context.is_doubtful;
    parser->context.is_doubtful = true;
    parse(parser, after(parser, open), last);
    parser->context.is_doubtful = was_doubtful;
    return last;
}

static size_t parse_macro(struct parser *parser, size_t name, size_t end)
{
    size_t last =
        kind_at(parser, name + 1) == '(' ? min_u64(after(parser, name + 1), end) : name + 1;
    size_t before = parser->out->count;
    struct position outer = parser->context.macro;
    if (outer.line == 0)
        parser->context.macro = parser->items[name].position;
    parse(parser, name + 1, last);
    if (parser->out->count == before && outer.line == 0)
        add_keyword(parser, name, last, true);
    parser->context.macro = outer;
    return last;
}

static size_t parse_one(struct parser *parser, size_t i, size_t end)
{
    if (starts_lambda(parser, i)) {
        parse(parser, i + 1, parser->items[i].match);
        return after(parser, find(parser, after(parser, i), end, "{"));
    }
    if (is_word(parser, i, "for") && kind_at(parser, i + 1) == '(')
        return parse_for(parser, i + 1, end);
    if (is_word(parser, i, "if") && is_word(parser, i + 1, "constexpr"))
        return parse_if_constexpr(parser, i + 2, end);
    if (starts_macro(parser, i))
        return parse_macro(parser, i, end);
    if (!is_word(parser, i, "co_await") && !is_word(parser, i, "co_yield"))
        return i + 1;
    size_t last = operand_end(parser, i, end);
    parse(parser, i + 1, last);
    add_keyword(parser, i, last, false);
    return last;
}

static void parse(struct parser *parser, size_t i, size_t end)
{
    if (++parser->depth < NESTING_LIMIT) {
        while (i < end) {
            if (kind_at(parser, i - 1) == ';')
                parser->context.statement = parser->items[i].position;
            i = max_u64(parse_one(parser, i, end), i + 1);
        }
    }
    parser->depth--;
}

static size_t read_body_at(const struct source *source, struct position start,
                           struct parser *parser)
{
    struct lexer lexer;
    return lexer_start(&lexer, source, start) ? read_body(&lexer, parser) : SIZE_MAX;
}

int source_keywords(const struct source *source, struct position start, struct keyword_vector *out)
{
    struct parser parser = {.out = out, .context.statement = start};
    size_t open = read_body_at(source, start, &parser);
    int last_line = 0;
    if (open != SIZE_MAX) {
        parse(&parser, open + 1, parser.count - 1);
        last_line = vector_last(&parser)->position.line;
    }
    free(parser.items);
    return last_line;
}

static bool is_step(const struct parser *parser, size_t i)
{
    return is_one_of(kind_at(parser, i), "+-") && kind_at(parser, i + 1) == kind_at(parser, i);
}

static bool is_assigned(const struct parser *parser, size_t name)
{
    if (kind_at(parser, name) != WORD || kind_at(parser, name - 1) == '.')
        return false;
    size_t i = name + 1;
    while (kind_at(parser, i) == '.' && parser->items[i].length == 1)
        i += 2;
    char next = kind_at(parser, i), second = kind_at(parser, i + 1);
    if (is_one_of(next, ".[(") || (next == '=' && kind_at(parser, name - 1) == '*'))
        return false;
    if (is_one_of(next, "<>"))
        return second == next && kind_at(parser, i + 2) == '=';
    return is_step(parser, i) || is_step(parser, name - 2) ||
           (next == '=' ? second != '=' : is_one_of(next, "+-*/%&|^") && second == '=');
}

void source_assignments(const struct source *source, struct position start,
                        struct source_assignment_vector *out)
{
    struct parser parser = {0};
    size_t open = read_body_at(source, start, &parser), loop_end = 0, semicolon = 0;
    int loop_line = 0;
    for (size_t i = open; i < parser.count; i++) {
        const struct token *token = &parser.items[i];
        if (i >= loop_end) {
            loop_line = token->position.line;
            if (is_word(&parser, i, "for") || is_word(&parser, i, "while"))
                loop_end = statement_end(&parser, after(&parser, i + 1), parser.count);
            else if (is_word(&parser, i, "do"))
                loop_end = statement_end(&parser, i + 1, parser.count);
        }
        while (semicolon + 1 < parser.count &&
               (semicolon < i || kind_at(&parser, semicolon) != ';'))
            semicolon++;
        if (is_assigned(&parser, i))
            vector_push(
                out, (struct source_assignment){token->text, token->length, token->position.line,
                                                parser.items[semicolon].position.line, loop_line});
    }
    free(parser.items);
}
