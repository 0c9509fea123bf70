#include <libiberty/demangle.h>
#include <setjmp.h>

#include "debuginfo/image.h"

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
    int options = DMGL_ANSI | DMGL_NO_RECURSE_LIMIT | (with_parameters ? DMGL_PARAMS : 0);
    return cplus_demangle_v3_callback(name, options, append, &output);
}

const char *debuginfo_demangle(struct debuginfo *debuginfo, const char *name, bool with_parameters)
{
    if (!name || !starts_with(name, "_Z") || strnlen(name, MANGLED_LIMIT) == MANGLED_LIMIT)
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
