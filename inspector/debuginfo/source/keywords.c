// Where are a function's co_await and co_yield keywords? This knows just enough of C++ to find
// loops, lambdas and macros, with no preprocessor and no knowledge of types.
#include <ctype.h>

#include "debuginfo/source/tokens.h"

enum {
    CLAUSE_LIMIT = 256, // tokens to look back for the start of a statement
};

struct parser {
    const struct source_words *words;
    struct keyword_vector *out;
    struct keyword context; // what a keyword takes from its surroundings
    int depth;
};

// Past the template arguments that start at a '<', or that same token if it only compares.
static size_t skip_template_arguments(const struct parser *parser, size_t start, size_t end)
{
    int depth = 0;
    for (size_t i = start; i < end && !is_one_of(kind_at(parser->words, i), ";?|");
         i = token_after(parser->words, i)) {
        depth += (kind_at(parser->words, i) == '<') - (kind_at(parser->words, i) == '>');
        if (depth == 0)
            return is_one_of(kind_at(parser->words, i + 1), "({.;),") ? i + 1 : start;
    }
    return start;
}

static size_t operand_end(const struct parser *parser, size_t keyword, size_t end)
{
    size_t i = keyword + 1;
    if (is_word(parser->words, keyword, "co_yield"))
        return find_kind(parser->words, i, end, ";");
    while (i < end && is_one_of(kind_at(parser->words, i), "*&!~+-"))
        i++;
    while (i < end) {
        size_t next = token_after(parser->words, i);
        if (kind_at(parser->words, i) == '<' && kind_at(parser->words, i - 1) == WORD)
            next = skip_template_arguments(parser, i, end);
        else if (!is_one_of(kind_at(parser->words, i), "w0.([{"))
            break;
        if (next == i)
            break;
        i = next;
    }
    return min_u64(i, end);
}

static bool starts_lambda(const struct parser *parser, size_t i)
{
    bool follows_value = is_one_of(kind_at(parser->words, i - 1), "w0)]") &&
                         !is_word(parser->words, i - 1, "co_await") &&
                         !is_word(parser->words, i - 1, "co_yield") &&
                         !is_word(parser->words, i - 1, "co_return");
    size_t next = token_after(parser->words, i);
    return kind_at(parser->words, i) == '[' && kind_at(parser->words, i + 1) != '[' &&
           !follows_value &&
           (is_one_of(kind_at(parser->words, next), "({<.") ||
            is_word(parser->words, next, "mutable"));
}

static bool starts_macro(const struct parser *parser, size_t i)
{
    const struct token *token = &parser->words->items[i];
    if (token->kind != WORD || token->length < 2 ||
        !is_one_of(kind_at(parser->words, i + 1), "(;") ||
        (kind_at(parser->words, i + 1) == ';' && !is_one_of(kind_at(parser->words, i - 1), ";{}")))
        return false;
    for (size_t k = 0; k < token->length; k++)
        if (islower((unsigned char)token->text[k]))
            return false;
    return true;
}

static void add_keyword(struct parser *parser, size_t first, size_t end, bool is_macro)
{
    const struct token *last = &parser->words->items[end - 1];
    struct keyword keyword = parser->context;
    keyword.start = parser->words->items[first].position;
    keyword.end = (struct position){last->position.line, last->position.column + last->length};
    size_t clause = first;
    while (clause > 0 && first - clause < CLAUSE_LIMIT &&
           !is_one_of(kind_at(parser->words, clause - 1), ";{}"))
        clause--;
    keyword.clause = parser->words->items[clause].position;
    keyword.is_macro = is_macro;
    keyword.is_yield = is_word(parser->words, first, "co_yield");
    keyword.is_doubtful |= parser->words->items[first].is_conditional;
    keyword.never_suspends = is_word(parser->words, first + 1, "suspend_never") ||
                             is_word(parser->words, first + 3, "suspend_never");
    vector_push(parser->out, keyword);
}

static void parse(struct parser *parser, size_t i, size_t end);

// Gives the keywords from one on the statement that starts at a token.
static void start_at(struct parser *parser, size_t first, size_t token)
{
    for (size_t i = first; i < parser->out->count; i++)
        parser->out->items[i].statement = parser->words->items[token].position;
}

static size_t parse_for(struct parser *parser, size_t open, size_t end)
{
    size_t close = parser->words->items[open].match;
    size_t increment =
        find_kind(parser->words, find_kind(parser->words, open + 1, close, ";") + 1, close, ";");
    size_t body_end = statement_end(parser->words, close + 1, end);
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
    size_t last = statement_end(parser->words, token_after(parser->words, open), end);
    while (last < end && is_word(parser->words, last, "else"))
        last = statement_end(parser->words, last + 1, end);
    bool was_doubtful = parser->context.is_doubtful;
    parser->context.is_doubtful = true;
    parse(parser, token_after(parser->words, open), last);
    parser->context.is_doubtful = was_doubtful;
    return last;
}

static size_t parse_macro(struct parser *parser, size_t name, size_t end)
{
    size_t last = kind_at(parser->words, name + 1) == '('
                      ? min_u64(token_after(parser->words, name + 1), end)
                      : name + 1;
    size_t before = parser->out->count;
    struct position outer = parser->context.macro;
    if (outer.line == 0)
        parser->context.macro = parser->words->items[name].position;
    parse(parser, name + 1, last);
    if (parser->out->count == before && outer.line == 0)
        add_keyword(parser, name, last, true);
    parser->context.macro = outer;
    return last;
}

static size_t parse_one(struct parser *parser, size_t i, size_t end)
{
    if (starts_lambda(parser, i)) {
        parse(parser, i + 1, parser->words->items[i].match);
        return token_after(parser->words,
                           find_kind(parser->words, token_after(parser->words, i), end, "{"));
    }
    if (is_word(parser->words, i, "for") && kind_at(parser->words, i + 1) == '(')
        return parse_for(parser, i + 1, end);
    if (is_word(parser->words, i, "if") && is_word(parser->words, i + 1, "constexpr"))
        return parse_if_constexpr(parser, i + 2, end);
    if (starts_macro(parser, i))
        return parse_macro(parser, i, end);
    if (!is_word(parser->words, i, "co_await") && !is_word(parser->words, i, "co_yield"))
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
            if (kind_at(parser->words, i - 1) == ';')
                parser->context.statement = parser->words->items[i].position;
            i = max_u64(parse_one(parser, i, end), i + 1);
        }
    }
    parser->depth--;
}

int source_keywords(const struct source *source, struct position start, struct keyword_vector *out)
{
    struct source_words *words = source_words(source, start);
    if (!words)
        return 0;
    parse(&(struct parser){words, out, .context.statement = start}, words->open + 1,
          words->count - 1);
    int last_line = vector_last(words)->position.line;
    source_words_destroy(words);
    return last_line;
}
