#include "runtime/code.h"

#include <ctype.h>

// Code that is being matched with rules.
struct subject {
    struct code_name code;
    struct text function; // without template arguments; made when it is needed
    struct text file;     // without "." and ".."
    const char *rest;     // of the file's path, after the folder that a rule matched
};

static void subject_deinit(struct subject *subject)
{
    text_deinit(&subject->function);
    text_deinit(&subject->file);
}

// A compiler joins paths as they were given, as in "/app/deps/../src/main.cc".
static void append_plain_path(const char *path, struct text *out)
{
    text_append(out, "");
    for (size_t length; *path; path += length + (path[length] == '/')) {
        length = strcspn(path, "/");
        const char *last = strrchr(out->chars, '/');
        if (length == 2 && starts_with(path, "..")) {
            text_truncate(out, last ? (size_t)(last - out->chars) : 0);
        } else if (length > 1 || (length == 1 && *path != '.')) {
            text_append_char(out, '/');
            text_append_bytes(out, path, length);
        }
    }
}

static struct subject subject_of(struct code_name code)
{
    struct subject subject = {code};
    append_plain_path(code.file ?: "", &subject.file);
    return subject;
}

// Whether the path, or what follows one of its slashes, matches.
static bool path_matches(const char *pattern, const char *path)
{
    for (; path; path = strchr(path + 1, '/'))
        if (!*path || pattern_matches(pattern, path + (*path == '/' && *pattern != '/')))
            return *path;
        else if (*pattern == '/' || *pattern == '*')
            break;
    return false;
}

// Takes the innermost folder that matches, since libraries are vendored inside libraries.
static bool is_in_folder(const char *pattern, struct subject *subject)
{
    char *path = subject->file.chars;
    if (!strstr(path, strrchr(pattern, '*') ? strrchr(pattern, '*') + 1 : pattern))
        return false;
    for (char *end = path + subject->file.length; (end = memrchr(path, '/', end - path));) {
        *end = '\0';
        bool is_match = path_matches(pattern, path);
        *end = '/';
        subject->rest = end + 1;
        if (is_match)
            return true;
    }
    return false;
}

static bool is_named(const struct rule *rule, struct subject *subject)
{
    const char *function = subject->code.function ?: "";
    switch (rule->key) {
    case BY_NAMESPACE:
        return *function == *rule->pattern && starts_with(function, rule->pattern) &&
               (function[strlen(rule->pattern)] == '<' ||
                starts_with(function + strlen(rule->pattern), "::"));
    case BY_FUNCTION:
        if (!*function || (*rule->pattern != '*' && *rule->pattern != *function))
            return false;
        if (!subject->function.chars)
            name_drop_arguments(function, &subject->function);
        return pattern_matches(rule->pattern, subject->function.chars);
    case BY_FILE:
        return path_matches(rule->pattern, subject->file.chars);
    case BY_MODULE:
        return subject->code.module && path_matches(rule->pattern, subject->code.module->path);
    case BY_FOLDER:
        return is_in_folder(rule->pattern, subject);
    default:
        return false;
    }
}

struct code_name code_name_of(const struct source_frame *frame, const struct module *module)
{
    const char *declared = frame->scope ? scope_function_info(frame->scope)->declared.file : NULL;
    return (struct code_name){frame->function, declared ?: frame->place.file, module};
}

// The file of `main` is the one piece of code that is surely the user's. "" if it is not known.
static const char *main_file(struct runtimes *runtimes)
{
    if (runtimes->main_file)
        return runtimes->main_file;
    struct debuginfo *debuginfo = runtimes->values->debuginfo;
    struct module *program = runtimes->values->target->program;
    const struct symbol *symbol =
        program ? debuginfo_find_symbol(debuginfo, program, "main") : NULL;
    const struct scope *scope = symbol ? debuginfo_function_at(debuginfo, symbol->address) : NULL;
    SCOPED(text_deinit) struct text path = {0};
    append_plain_path((scope ? scope_function_info(scope)->declared.file : NULL) ?: "", &path);
    return runtimes->main_file = arena_string(&runtimes->rules.arena, path.chars);
}

static bool shares_with_main(struct runtimes *runtimes, const char *path, size_t length)
{
    return length > 0 && strncmp(main_file(runtimes), path, length) == 0;
}

// Of the folder above that of `main`, as in "/work/app/" for "/work/app/src/main.cc"; but not "/".
static size_t project_length(const char *main_path)
{
    size_t own = path_name(main_path) - main_path;
    const char *slash = own > 1 ? memrchr(main_path + 1, '/', own - 2) : NULL;
    return slash ? (size_t)(slash + 1 - main_path) : own;
}

static bool is_header(const char *path)
{
    const char *suffix = strrchr(path_name(path), '.');
    return !suffix || tolower((unsigned char)suffix[1]) != 'c';
}

// A built-in rule knows nothing of this program, which may itself lie in a folder called "vendor",
// or put its own code in a library's namespace, as it does for std::hash.
static bool is_users_after_all(struct runtimes *runtimes, const struct rule *rule,
                               const struct subject *subject)
{
    const char *path = subject->file.chars;
    if (rule->key == BY_MODULE)
        return subject->code.module == runtimes->values->target->program;
    if (rule->key == BY_FOLDER && strchr(rule->pattern, '*')) {
        const char *slash = strchr(subject->rest, '/');
        return shares_with_main(runtimes, path, (slash ? slash + 1 : subject->rest) - path);
    }
    const struct module *module = subject->code.module;
    if ((rule->key != BY_NAMESPACE && rule->key != BY_FUNCTION) || is_header(path) ||
        (module && module != runtimes->values->target->program))
        return false;
    // A library's own sources in the program's tree lie in a folder with its name.
    size_t length = project_length(main_file(runtimes));
    SCOPED_FREE char *name =
        must_format("%.*s", (int)strcspn(rule->name ?: "", "."), rule->name ?: "");
    return shares_with_main(runtimes, path, length) && !strcasestr(path + length, name);
}

// "fmt" for "fmt-src/format.h", "libssl" for "libssl.so.3" and "serde_json" for "serde_json-1.0.9".
static const char *name_from_place(struct runtimes *runtimes, const char *place)
{
    size_t length = strcspn(place, "/.+~");
    for (const char *dash = place; (dash = strchr(dash + 1, '-')) && dash < place + length;)
        if (isdigit((unsigned char)dash[1]) || starts_with(dash, "-src/"))
            length = dash - place;
    return arena_substring(&runtimes->rules.arena, place, length ?: strcspn(place, "/"));
}

static const char *name_by_rule(struct runtimes *runtimes, const struct rule *rule,
                                const struct subject *subject)
{
    if (rule->name)
        return rule->name;
    const char *place = rule->key == BY_FOLDER   ? subject->rest
                        : rule->key == BY_MODULE ? path_name(subject->code.module->path)
                        : rule->key == BY_FILE   ? path_name(subject->file.chars)
                                                 : rule->pattern;
    return *place ? name_from_place(runtimes, place) : "library";
}

static const char *find_library(struct runtimes *runtimes, struct code_name code)
{
    SCOPED(subject_deinit) struct subject subject = subject_of(code);
    vector_each (rule, &runtimes->rules)
        if (rule->kind == RULE_USER && is_named(rule, &subject))
            return NULL;
    vector_each (rule, &runtimes->rules) {
        if (rule->kind != RULE_LIBRARY || !is_named(rule, &subject) ||
            (rule->library && runtimes->values && is_users_after_all(runtimes, rule, &subject)))
            continue;
        runtimes_note_match(runtimes, rule,
                            rule->key == BY_MODULE ? code.module->path : code.function ?: code.file);
        return name_by_rule(runtimes, rule, &subject);
    }
    return NULL;
}

const char *runtimes_library_of(struct runtimes *runtimes, struct code_name code)
{
    uint64_t key =
        hash_mix(hash_mix((uintptr_t)code.function, (uintptr_t)code.file), (uintptr_t)code.module);
    const struct map_entry *known = map_find(&runtimes->owners, key);
    if (known)
        return known->pointer;
    const char *library = find_library(runtimes, code);
    map_insert(&runtimes->owners, key)->pointer = (void *)library;
    return library;
}

bool runtimes_code_is(struct runtimes *runtimes, enum rule_kind kind, struct code_name code)
{
    SCOPED(subject_deinit) struct subject subject = subject_of(code);
    vector_each (rule, &runtimes->rules)
        if (rule->kind == kind && is_named(rule, &subject))
            return true;
    return false;
}

struct loop_search {
    VECTOR_OF(const char *); // patterns
    bool is_found;
};

static bool is_any(const char *name)
{
    return *name;
}

static void check_symbol(void *context, const struct symbol *symbol)
{
    struct loop_search *search = context;
    vector_each (pattern, search)
        search->is_found = search->is_found || pattern_matches(*pattern, symbol->name);
}

bool runtimes_has_event_loop(struct runtimes *runtimes, struct module *module)
{
    SCOPED(vector_deinit) struct loop_search search = {0};
    vector_each (rule, &runtimes->rules)
        if (rule->kind == RULE_EVENT_LOOP)
            vector_push(&search, rule->pattern);
    debuginfo_visit_symbols(runtimes->values->debuginfo, module, is_any, check_symbol, &search);
    return search.is_found;
}
