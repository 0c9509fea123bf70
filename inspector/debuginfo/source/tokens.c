#include "debuginfo/source/tokens.h"

#include <ctype.h>

struct source source_over(const char *text, size_t size, struct arena *arena)
{
    static const char byte_order_mark[] = "\xef\xbb\xbf";
    SCOPED(vector_deinit) struct {
        VECTOR_OF(size_t);
    } lines = {0};
    vector_push(&lines, starts_with(text, byte_order_mark) ? strlen(byte_order_mark) : 0);
    for (const char *at = text; (at = memchr(at, '\n', text + size - at));)
        vector_push(&lines, ++at - text);
    vector_push(&lines, size);
    return (struct source){NULL, text, size,
                           arena_copy(arena, lines.items, lines.count, sizeof(size_t)),
                           lines.count - 1};
}

bool lexer_start(struct lexer *lexer, const struct source *source, struct position position)
{
    if (position.line < 1 || (size_t)position.line > source->line_count || position.column < 0)
        return false;
    size_t at = source->lines[position.line - 1], end = source->lines[position.line];
    if (position.column > 0 && position.line > 1) { // a byte order mark may or may not count
        at += position.column - 1;
        end = min_u64(end, at + 1);
    }
    while (at < end && isspace((unsigned char)source->text[at]))
        at++;
    const char *text = source->text;
    *lexer = (struct lexer){text + min_u64(at, end), text + source->size,
                            text + source->lines[position.line - 1], position.line};
    return at < end;
}

static bool sees(const struct lexer *lexer, const char *text)
{
    size_t length = strlen(text);
    return (size_t)(lexer->end - lexer->at) >= length && memcmp(lexer->at, text, length) == 0;
}

static void advance(struct lexer *lexer, size_t count)
{
    for (; count > 0 && lexer->at < lexer->end; count--) {
        if (*lexer->at++ == '\n') {
            lexer->line++;
            lexer->line_start = lexer->at;
        }
    }
}

static void skip_past(struct lexer *lexer, const char *closing, bool has_escapes)
{
    while (lexer->at < lexer->end && !sees(lexer, closing))
        advance(lexer, has_escapes && *lexer->at == '\\' ? 2 + sees(lexer, "\\\r") : 1);
    advance(lexer, strlen(closing));
}

static bool is_word_character(char character)
{
    return isalnum((unsigned char)character) || character == '_' || character & 0x80;
}

static void skip_blanks(struct lexer *lexer)
{
    while (lexer->at < lexer->end) {
        if (sees(lexer, "#")) {
            do
                advance(lexer, 1);
            while (sees(lexer, " ") || sees(lexer, "\t"));
            lexer->conditional_depth += sees(lexer, "if") - sees(lexer, "endif");
            skip_past(lexer, "\n", true);
        } else if (sees(lexer, "//")) {
            skip_past(lexer, "\n", true);
        } else if (sees(lexer, "/*")) {
            advance(lexer, 2);
            skip_past(lexer, "*/", false);
        } else if (isspace((unsigned char)*lexer->at)) {
            advance(lexer, 1);
        } else {
            return;
        }
    }
}

static void skip_raw_string(struct lexer *lexer)
{
    char closing[20] = ")";
    size_t length = 1;
    for (advance(lexer, 1); lexer->at < lexer->end && *lexer->at != '(' && length < 17;
         advance(lexer, 1))
        closing[length++] = *lexer->at;
    closing[length] = '"';
    skip_past(lexer, closing, false);
}

static bool lexer_next(struct lexer *lexer, struct token *token)
{
    skip_blanks(lexer);
    if (lexer->at == lexer->end)
        return false;
    char first = *lexer->at;
    *token = (struct token){.text = lexer->at,
                            .position = {lexer->line, lexer->at - lexer->line_start + 1},
                            .kind = first,
                            .is_conditional = lexer->conditional_depth > 0};
    if (is_word_character(first)) {
        bool is_number = isdigit((unsigned char)first);
        token->kind = is_number ? LITERAL : WORD;
        while (lexer->at < lexer->end &&
               (is_word_character(*lexer->at) || (is_number && *lexer->at == '\'')))
            lexer->at++;
        if (lexer->at[-1] == 'R' && sees(lexer, "\""))
            skip_raw_string(lexer);
    } else if (first == '"' || first == '\'') {
        token->kind = LITERAL;
        advance(lexer, 1);
        skip_past(lexer, first == '"' ? "\"" : "'", true);
    } else if (sees(lexer, "->") || sees(lexer, "::")) {
        token->kind = '.';
        advance(lexer, 2);
    } else {
        advance(lexer, 1);
    }
    token->length = lexer->at - token->text;
    return true;
}

bool is_one_of(char kind, const char *kinds)
{
    return kind && strchr(kinds, kind);
}

// Reads up to the end of the first braces that are in no other brackets. Returns where they open.
static size_t read_body(struct lexer *lexer, struct source_words *words)
{
    size_t open[NESTING_LIMIT], depth = 0;
    struct token token;
    while (words->count < TOKEN_LIMIT && lexer_next(lexer, &token)) {
        token.match = words->count;
        token.around = depth > 0 ? open[depth - 1] : SIZE_MAX;
        vector_push(words, token);
        if (is_one_of(token.kind, "([{")) {
            if (depth == NESTING_LIMIT)
                break;
            open[depth++] = token.match;
        } else if (is_one_of(token.kind, ")]}") && depth > 0) {
            words->items[open[--depth]].match = token.match;
            if (depth == 0 && token.kind == '}')
                return open[0];
        } else if (token.kind == ';' && depth == 0) {
            break;
        }
    }
    return SIZE_MAX;
}

char kind_at(const struct source_words *words, size_t i)
{
    return i < words->count ? words->items[i].kind : '\0';
}

bool is_word(const struct source_words *words, size_t i, const char *word)
{
    return kind_at(words, i) == WORD && words->items[i].length == strlen(word) &&
           memcmp(words->items[i].text, word, strlen(word)) == 0;
}

size_t token_after(const struct source_words *words, size_t i)
{
    return i < words->count ? words->items[i].match + 1 : i;
}

size_t find_kind(const struct source_words *words, size_t i, size_t end, const char *kinds)
{
    while (i < end && !is_one_of(kind_at(words, i), kinds))
        i = token_after(words, i);
    return min_u64(i, end);
}

size_t statement_end(const struct source_words *words, size_t i, size_t end)
{
    for (size_t start = i; i < end; i = token_after(words, i))
        if (kind_at(words, i) == ';' ||
            (kind_at(words, i) == '{' && (i == start || kind_at(words, i - 1) == ')')))
            return min_u64(token_after(words, i), end);
    return end;
}

struct source_words *source_words(const struct source *source, struct position start)
{
    struct source_words *words = NEW(struct source_words);
    struct lexer lexer;
    if (lexer_start(&lexer, source, start) && (words->open = read_body(&lexer, words)) != SIZE_MAX)
        return words;
    source_words_destroy(words);
    return NULL;
}

void source_words_destroy(struct source_words *words)
{
    if (words)
        free(words->items);
    free(words);
}
