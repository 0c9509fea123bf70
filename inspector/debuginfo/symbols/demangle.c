// Which name in the source does a symbol stand for?
#include <ctype.h>
#include <libiberty/demangle.h>
#include <setjmp.h>

#include "base/names.h"
#include "debuginfo/image.h"
#include "debuginfo/rust_names.h"

// Back references let a short name stand for one of any length.
#define DEMANGLED_LIMIT MIB
// The demangler's stack grows with the length.
#define MANGLED_LIMIT (16 * KIB)

struct demangled {
    const char *name, *result;
};

struct output {
    struct text *text;
    jmp_buf too_long;
};

static void append(const char *chars, size_t length, void *context)
{
    struct output *output = context;
    text_append_bytes(output->text, chars, length);
    if (output->text->length > DEMANGLED_LIMIT)
        longjmp(output->too_long, 1);
}

// This form of the demangler allocates nothing, so it may be left at any point.
static bool demangle(const char *name, bool with_parameters, struct text *text)
{
    struct output output = {.text = text};
    if (setjmp(output.too_long))
        return false;
    if (is_rust_symbol(name))
        return rust_demangle_callback(name, 0, append, &output);
    int options = DMGL_ANSI | DMGL_NO_RECURSE_LIMIT | (with_parameters ? DMGL_PARAMS : 0);
    return cplus_demangle_v3_callback(name, options, append, &output);
}

const char *debuginfo_demangle(struct debuginfo *debuginfo, const char *name, bool with_parameters)
{
    if (!name || !(starts_with(name, "_Z") || is_rust_symbol(name)) ||
        strnlen(name, MANGLED_LIMIT) == MANGLED_LIMIT)
        return name;
    uint64_t key = hash_string(name) << 1 | with_parameters;
    struct demangled *known = map_get(&debuginfo->demangled, key);
    if (!known || strcmp(known->name, name) != 0) {
        SCOPED(text_deinit) struct text text = {0};
        known = map_insert(&debuginfo->demangled, key)->pointer =
            ARENA_NEW(&debuginfo->arena, struct demangled);
        known->name = arena_string(&debuginfo->arena, name);
        if (demangle(name, with_parameters, &text))
            known->result = arena_string(&debuginfo->arena, text_string(&text));
    }
    return known->result ? known->result : name;
}

// The length of what stands at `at` and is left out of a source name, or 0.
static size_t noise_length(const char *name, const char *at)
{
    if (starts_with(at, "[abi:"))
        return name_skip(at) - at;
    // The demangler writes an empty pack as an argument with no text: "run<, 0ul>".
    if (starts_with(at, ", ") && at > name && (at[-1] == '<' || at[2] == ',' || at[2] == '>'))
        return strlen(", ");
    bool is_call_operator = at - name >= 8 && starts_with(at - 8, "operator()");
    if (*at != '(' || is_call_operator || starts_with(at, "(anonymous namespace)"))
        return 0;
    // The parameters of a function that holds a class or a lambda.
    const char *end = name_skip(at);
    while (*end == ' ' || *end == '&' || islower((unsigned char)*end))
        end++;
    return starts_with(end, "::") ? end - at : 0;
}

const char *debuginfo_source_name(struct debuginfo *debuginfo, const char *symbol)
{
    if (is_rust_symbol(symbol))
        return debuginfo_demangle(debuginfo, symbol, false);
    size_t length = strcspn(symbol, ".");
    if (length > 0 && symbol[length] != '\0')
        symbol = arena_substring(&debuginfo->arena, symbol, length);
    const char *name = debuginfo_demangle(debuginfo, symbol, false);
    if (name == symbol || !strpbrk(name, "([{$,"))
        return name;
    SCOPED(text_deinit) struct text text = {0};
    for (const char *at = name; *at;) {
        size_t noise = noise_length(name, at);
        if (noise > 0) {
            at += noise;
        } else if (starts_with(at, "{lambda") || starts_with(at, "$_")) {
            text_append(&text, "{lambda}");
            at = *at == '{' ? name_skip(at) : at + 2 + strspn(at + 2, "0123456789");
        } else {
            text_append_char(&text, *at++);
        }
    }
    return arena_string(&debuginfo->arena, text_string(&text));
}
