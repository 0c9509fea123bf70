#include "base/names.h"

#include <ctype.h>
#include <string.h>

enum {
    ARGUMENTS_LIMIT = 48, // characters between one pair of angle brackets
    NESTING_LIMIT = 64,   // brackets within brackets; only damaged names have more
};

static const char *const inline_namespaces[] = {
    "__cxx11::", "__1::", "__2::",  "__ndk1::",          "__Cr::",
    "__n4861::", "_V2::", "__fs::", "__exception_ptr::",
};

// Each is a default only as an argument of the standard library's own templates.
static const char *const default_arguments[] = {
    "std::allocator<", "std::char_traits<", "std::default_delete<",
    "std::less<",      "std::hash<",        "std::equal_to<",
};

static const struct {
    const char *written, *known_as;
} aliases[] = {
    {"std::basic_string<char>", "std::string"},
    {"std::basic_string<wchar_t>", "std::wstring"},
    {"std::basic_string<char8_t>", "std::u8string"},
    {"std::basic_string<char16_t>", "std::u16string"},
    {"std::basic_string<char32_t>", "std::u32string"},
    {"std::basic_string_view<char>", "std::string_view"},
    {"std::basic_string_view<wchar_t>", "std::wstring_view"},
    {"std::basic_ostream<char>", "std::ostream"},
    {"std::basic_istream<char>", "std::istream"},
    {"std::coroutine_handle<void>", "std::coroutine_handle<>"},
};

static bool is_name_character(char character)
{
    return isalnum((unsigned char)character) || character == '_' || character == ':';
}

static size_t matching_prefix(const char *text, const char *const *prefixes, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (starts_with(text, prefixes[i]))
            return strlen(prefixes[i]);
    return 0;
}

// Where the qualified name that ends the text begins.
static size_t last_name(const struct text *text, size_t floor)
{
    size_t start = text->length;
    while (start > floor && is_name_character(text->chars[start - 1]))
        start--;
    return start;
}

// The angle brackets and comma in an operator's name are no punctuation.
static size_t operator_length(const char *text)
{
    static const char *const symbols[] = {"<=>", "<<=", ">>=", "->*", "<<", ">>",
                                          "<=",  ">=",  "->",  "<",   ">",  ","};
    if (*text != 'o' || !starts_with(text, "operator"))
        return 0;
    return strlen("operator") +
           matching_prefix(text + strlen("operator"), symbols, COUNT_OF(symbols));
}

// The next bracket, or the start of the arrow or the operator's name that it is part of.
static const char *next_punctuation(const char *at)
{
    const size_t keyword = strlen("operator");
    const char *next = at + strcspn(at, "<>()[]{}");
    next -= next > at && next[-1] == '-';
    return (size_t)(next - at) >= keyword && operator_length(next - keyword) ? next - keyword
                                                                             : next;
}

const char *name_skip(const char *at)
{
    char closing[NESTING_LIMIT];
    size_t depth = 0;
    do {
        if (depth > 0)
            at = next_punctuation(at);
        const char *bracket = *at ? strchr("<>()[]{}", *at) : NULL;
        bool opens = bracket && strchr("<([{", *at);
        if (opens && depth < NESTING_LIMIT) {
            closing[depth++] = bracket[1];
        } else if (bracket && !opens) {
            // In "(a < b)" and "<(a > b)>", the angle only compares.
            while (*at != '>' && depth > 1 && closing[depth - 1] == '>')
                depth--;
            depth -= depth > 0 && closing[depth - 1] == *at;
        }
        at += !*at ? 0 : starts_with(at, "->") ? 2 : max_u64(operator_length(at), 1);
    } while (depth > 0 && *at);
    return at;
}

const char *name_unqualified(const char *name)
{
    const char *last = name;
    for (; *name; name = name_skip(name))
        if (starts_with(name, "::"))
            last = name + 2;
    return last;
}

size_t name_stem_length(const char *name)
{
    const char *at = name;
    while (*at && *at != '<')
        at = name_skip(at);
    return at - name;
}

bool name_has_stem(const char *name, const char *stem)
{
    size_t length = strlen(stem);
    return name && strncmp(name, stem, length) == 0 &&
           (name[length] == '\0' || name[length] == '<');
}

bool name_argument(const char *name, size_t number, struct text *out)
{
    for (const char *at = name + name_stem_length(name); *at == '<' || *at == ','; number--) {
        const char *start = at + 1 + strspn(at + 1, " ");
        for (at = start; *at && *at != ',' && *at != '>';)
            at = name_skip(at);
        size_t length = at - start;
        while (length > 0 && start[length - 1] == ' ')
            length--;
        if (number == 0) {
            text_append_bytes(out, start, length);
            return length > 0;
        }
    }
    return false;
}

void name_drop_arguments(const char *name, struct text *out)
{
    text_append(out, "");
    while (*name) {
        size_t length = *name == '<' ? 0 : max_u64(operator_length(name), 1);
        text_append_bytes(out, name, length);
        name = length ? name + length : name_skip(name);
    }
}

static const char *shorten(const char *next, unsigned nesting, struct text *out);

// `next` is just past the opening bracket. Returns what follows the closing one.
static const char *shorten_arguments(const char *next, unsigned nesting, size_t name,
                                     struct text *out)
{
    bool is_library = starts_with(text_string(out) + name, "std::");
    bool takes_defaults = is_library && !starts_with(out->chars + name, "std::pair") &&
                          !starts_with(out->chars + name, "std::tuple");
    text_append_char(out, '<');
    size_t first = out->length, kept = first;
    for (;; next++) {
        bool is_first = out->length == first;
        next += strspn(next, " ");
        text_append(out, is_first ? "" : ", ");
        size_t argument = out->length;
        next = shorten(next, nesting + 1, out);
        while (out->length > argument && out->chars[out->length - 1] == ' ')
            text_truncate(out, out->length - 1);
        // The demangler writes an empty pack as an argument with no text.
        if (out->length == argument)
            text_truncate(out, kept);
        else if (is_first || !takes_defaults ||
                 !matching_prefix(out->chars + argument, default_arguments,
                                  COUNT_OF(default_arguments)))
            kept = out->length;
        if (*next != ',')
            break;
    }
    if (*next != '>')
        return next;
    text_truncate(out, kept);
    if (kept - first > ARGUMENTS_LIMIT) {
        text_truncate(out, first);
        text_append(out, "...");
    }
    text_append_char(out, '>');
    for (size_t i = 0; is_library && i < COUNT_OF(aliases); i++) {
        if (same_string(out->chars + name, aliases[i].written)) {
            text_truncate(out, name);
            text_append(out, aliases[i].known_as);
        }
    }
    return next + 1;
}

// Copies up to the end of a template argument, or of the text if `nesting` is 0.
static const char *shorten(const char *next, unsigned nesting, struct text *out)
{
    size_t floor = out->length;
    int parentheses = 0;
    while (*next && !(nesting > 0 && parentheses <= 0 && (*next == ',' || *next == '>'))) {
        bool follows_scope = out->length > floor && out->chars[out->length - 1] == ':';
        size_t length = *next == '_' && follows_scope
                            ? matching_prefix(next, inline_namespaces, COUNT_OF(inline_namespaces))
                            : 0;
        if (length > 0 && starts_with(out->chars + last_name(out, floor), "std::")) {
            next += length;
        } else if (starts_with(next, "[abi:") && strchr(next, ']')) {
            next = strchr(next, ']') + 1;
        } else if (starts_with(next, "}::operator()") && nesting == 0) {
            text_append_char(out, '}'); // a lambda has no other function
            next += strlen("}::operator()");
            next = *next == '<' ? name_skip(next) : next;
        } else if (*next == '<' && nesting < NESTING_LIMIT) {
            next = shorten_arguments(next + 1, nesting, last_name(out, floor), out);
        } else {
            parentheses += (*next == '(' || *next == '{') - (*next == ')' || *next == '}');
            length = max_u64(operator_length(next), 1);
            text_append_bytes(out, next, length);
            next += length;
        }
    }
    return next;
}

void name_shorten(const char *name, struct text *out)
{
    text_append(out, "");
    shorten(name, 0, out);
}
