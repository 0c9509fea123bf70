#include "debuginfo/rust_names.h"

#include <ctype.h>

#include "base/names.h"
#include "debuginfo/image.h"

// The older mangling is C++'s, with a hash as the last part: "17h", 16 hex digits and "E".
static const char *legacy_hash(const char *symbol)
{
    enum {
        HASH_DIGITS = 16
    };
    for (const char *at = symbol; (at = strstr(at, "17h")); at++)
        if (strspn(at + 3, "0123456789abcdef") == HASH_DIGITS && at[3 + HASH_DIGITS] == 'E')
            return at;
    return NULL;
}

bool is_rust_symbol(const char *symbol)
{
    if (starts_with(symbol, "_R"))
        return isupper((unsigned char)symbol[2]);
    return starts_with(symbol, "_ZN") && legacy_hash(symbol);
}

static bool may_be_main(const char *symbol)
{
    return strstr(symbol, "4main") && is_rust_symbol(symbol);
}

struct main_search {
    struct debuginfo *debuginfo;
    const struct symbol *found;
};

static void check_main(void *context, const struct symbol *symbol)
{
    struct main_search *search = context;
    const char *name = debuginfo_demangle(search->debuginfo, symbol->name, false);
    if (same_string(strchr(name, ':'), "::main"))
        search->found = symbol;
}

const struct symbol *rust_main_symbol(struct debuginfo *debuginfo, struct module *module)
{
    struct main_search search = {debuginfo};
    debuginfo_visit_symbols(debuginfo, module, may_be_main, check_main, &search);
    return search.found;
}

struct part {
    const char *start, *end;
};

struct parts {
    VECTOR_OF(struct part);
};

// The first place outside brackets where `word` stands, or else the end.
static const char *find_outside(struct part text, const char *word)
{
    for (const char *at = text.start; at < text.end; at = name_skip(at))
        if (starts_with(at, word))
            return at;
    return text.end;
}

static void split_path(struct part path, struct parts *out)
{
    for (;; path.start += strlen("::")) {
        struct part part = {path.start, find_outside(path, "::")};
        // The newer mangling writes a function's arguments as a part: "get::<u8>".
        if (out->count == 0 || *part.start != '<' || starts_with(part.start, "<impl "))
            vector_push(out, part);
        if ((path.start = part.end) == path.end)
            return;
    }
}

// "Pool" from "Pool<T>", "<db::Pool<T>>", "<db::Pool as Store>" or "<impl Store for &db::Pool>".
static struct part implementing_type(struct part part)
{
    if (*part.start == '<') {
        part = (struct part){part.start + 1, part.end - 1};
        const char *subject = find_outside(part, " for ");
        part.start = subject < part.end ? subject + strlen(" for ") : part.start;
        part.end = find_outside(part, " as ");
    }
    part.end = find_outside(part, "<");
    const char *name = part.end;
    while (name > part.start && (isalnum((unsigned char)name[-1]) || name[-1] == '_'))
        name--;
    return (struct part){name, part.end};
}

const char *rust_function_name(struct debuginfo *debuginfo, const char *path, const char *symbol)
{
    bool has_impl = symbol && strstr(path, "{impl#");
    if (!has_impl && !strstr(path, "{async_fn"))
        return path;
    SCOPED(vector_deinit) struct parts parts = {0}, mangled = {0};
    split_path((struct part){path, path + strlen(path)}, &parts);
    if (has_impl) {
        symbol = debuginfo_demangle(debuginfo, symbol, false);
        split_path((struct part){symbol, symbol + strlen(symbol)}, &mangled);
    }
    SCOPED(text_deinit) struct text name = {0};
    for (size_t i = 0; i < parts.count; i++) {
        struct part part = parts.items[i];
        size_t from_end = parts.count - i;
        if (starts_with(part.start, "{async_fn"))
            continue;
        if (starts_with(part.start, "{impl#") && from_end <= mangled.count) {
            struct part type = implementing_type(mangled.items[mangled.count - from_end]);
            part = type.start < type.end ? type : part;
        }
        text_append(&name, i > 0 ? "::" : "");
        text_append_bytes(&name, part.start, part.end - part.start);
    }
    return arena_string(&debuginfo->arena, text_string(&name));
}
