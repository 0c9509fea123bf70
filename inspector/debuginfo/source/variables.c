// Where does the source declare a variable, how far does its scope reach, and where may it change?
#include "debuginfo/source/tokens.h"

static bool is_step(const struct source_words *words, size_t i)
{
    return is_one_of(kind_at(words, i), "+-") && kind_at(words, i + 1) == kind_at(words, i);
}

static bool is_assigned(const struct source_words *words, size_t name)
{
    if (kind_at(words, name) != WORD || kind_at(words, name - 1) == '.')
        return false;
    size_t i = name + 1;
    while (kind_at(words, i) == '.' && words->items[i].length == 1)
        i += 2;
    char next = kind_at(words, i), second = kind_at(words, i + 1);
    if (is_one_of(next, ".[(") || (next == '=' && kind_at(words, name - 1) == '*'))
        return false;
    if (is_one_of(next, "<>"))
        return second == next && kind_at(words, i + 2) == '=';
    return is_step(words, i) || is_step(words, name - 2) ||
           (next == '=' ? second != '=' : is_one_of(next, "+-*/%&|^") && second == '=');
}

// As in `f(x)`, `&x`, `x.clear()`, `in >> x`, `auto &y = x;` and `for (auto &y : x)`.
static bool is_handed_on(const struct source_words *words, size_t name)
{
    char before = kind_at(words, name - 1);
    size_t next = name + 1;
    while ((kind_at(words, next) == '.' && words->items[next].length == 1))
        next += 2;
    if (kind_at(words, next) == '(' ||
        (kind_at(words, next) == '[' && kind_at(words, token_after(words, next)) == '='))
        return true;
    if (before == '&' || before == '>')
        return before == '>' ? kind_at(words, name - 2) == '>'
                             : !is_one_of(kind_at(words, name - 2), "w0)]&");
    bool is_bound = before == '=' && kind_at(words, name - 3) == '&';
    return (is_bound || is_one_of(before, "({,:") || is_word(words, name - 1, "co_await") ||
            is_word(words, name - 1, "co_yield")) &&
           is_one_of(kind_at(words, next), ")},;");
}

static bool names(const struct source_words *words, size_t i, const char *name, size_t length)
{
    const struct token *token = &words->items[i];
    return token->length == length && token->kind == WORD &&
           memcmp(token->text, name, length) == 0 && kind_at(words, i - 1) != '.';
}

static struct position position_at(const struct source_words *words, size_t i)
{
    return words->items[min_u64(i, words->count - 1)].position;
}

static bool is_binding(const struct source_words *words, size_t i)
{
    size_t open = words->items[i].around, before = open - 1;
    while (kind_at(words, before) == '&')
        before--;
    return kind_at(words, open) == '[' &&
           (is_word(words, before, "auto") || is_word(words, before, "const"));
}

// A type comes before the name, and an initialiser or the declaration's end after it.
static bool is_declared_at(const struct source_words *words, size_t i)
{
    return is_binding(words, i) ||
           (is_one_of(kind_at(words, i - 1), "w*&>,)") &&
            is_one_of(kind_at(words, i + 1), "=({[;,:)") && !is_word(words, i - 1, "co_await"));
}

// Returns the token with which its scope ends.
static size_t read_declaration(const struct source_words *words, size_t name,
                               struct source_name *out)
{
    size_t first = is_binding(words, name) ? words->items[name].around : name;
    size_t open = words->items[first].around, end = words->items[open].match;
    out->declared = words->items[name].position;
    out->initialised = position_at(words, find_kind(words, first, end, ";"));
    // In the head of a `for`, an `if` or a `catch`, it lasts to the end of that statement.
    if (kind_at(words, open) == '(')
        end = statement_end(words, end + 1, words->count) - 1;
    out->scope_end = position_at(words, end);
    return end;
}

static bool is_loop(const struct source_words *words, size_t i, size_t *end)
{
    bool has_head = is_word(words, i, "for") || is_word(words, i, "while");
    if (has_head || is_word(words, i, "do"))
        *end = statement_end(words, has_head ? token_after(words, i + 1) : i + 1, words->count);
    return has_head || is_word(words, i, "do");
}

void source_find_name(const struct source_words *words, const char *name, bool is_parameter,
                      int line, struct source_name *out)
{
    size_t length = strlen(name), i = words->open, end = words->count, loop_end = 0;
    int loop_line = 0;
    if (!is_parameter) {
        while (++i < end &&
               !(names(words, i, name, length) &&
                 (line ? words->items[i].position.line == line && is_declared_at(words, i)
                       : is_binding(words, i))))
            continue;
        if (i == end)
            return;
        size_t open = words->items[i].around;
        // A loop's own variable is declared once, but changed in every round.
        if (kind_at(words, open) == '(' && is_loop(words, open - 1, &loop_end))
            loop_line = words->items[open - 1].position.line;
        end = read_declaration(words, i, out);
        // An `else` sees the variables of its `if`.
        end = is_word(words, end + 1, "else") ? words->count : end;
    }
    out->is_found = true;
    while (++i < end) {
        const struct token *token = &words->items[i];
        if (i >= loop_end) {
            loop_line = token->position.line;
            is_loop(words, i, &loop_end);
        }
        if (!names(words, i, name, length) || !(is_assigned(words, i) || is_handed_on(words, i)))
            continue;
        size_t last = i;
        while (last + 1 < words->count && kind_at(words, last) != ';' &&
               (kind_at(words, last) != '{' || kind_at(words, last - 1) != ')'))
            last++;
        vector_push(&out->changes,
                    (struct source_change){token->position.line, words->items[last].position.line,
                                           loop_line, is_assigned(words, i)});
    }
}
