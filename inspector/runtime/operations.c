#include "runtime/operations.h"

#include <ctype.h>
#include <inttypes.h>

#include "base/names.h"

enum {
    KEPT_SCOPES = 2, // a class and its member
};

// A pattern may leave out leading namespaces.
static const char *match_rest(const char *pattern, const char *function)
{
    const char *rest;
    while (!(rest = pattern_rest(pattern, function))) {
        function += strcspn(function, ":<");
        if (!starts_with(function, "::"))
            return NULL;
        function += strlen("::");
    }
    return rest;
}

static const char *name_by_rule(struct runtimes *runtimes, const char *function)
{
    vector_each (rule, &runtimes->rules) {
        const char *rest =
            rule->kind == RULE_OPERATION ? match_rest(rule->pattern, function) : NULL;
        if (!rest)
            continue;
        size_t length = 0;
        while (isalnum((unsigned char)rest[length]) || rest[length] == '_')
            length++;
        if (rule->name || length > 0)
            return rule->name ?: arena_substring(&runtimes->rules.arena, rest, length);
    }
    return NULL;
}

static const char *after_namespace(const struct runtimes *runtimes, const char *library,
                                   const char *name)
{
    vector_each (rule, &runtimes->rules)
        if (rule->kind == RULE_LIBRARY && rule->key == BY_NAMESPACE &&
            starts_with(name, rule->pattern) && starts_with(name + strlen(rule->pattern), "::"))
            return name + strlen(rule->pattern) + strlen("::");
    bool is_own = starts_with(name, library) && starts_with(name + strlen(library), "::");
    return is_own ? name + strlen(library) + strlen("::") : name;
}

static bool says_nothing(const char *scope, bool is_last)
{
    static const char *const fillers[] = {"detail", "details",  "experimental",
                                          "impl",   "internal", "operator()"};
    for (size_t i = 0; i < COUNT_OF(fillers); i++)
        if (same_string(scope, fillers[i]))
            return true;
    return *scope == '{' || *scope == '(' || (!is_last && starts_with(scope, "__"));
}

// "io_context::run" for "boost::asio::io_context::run".
static const char *name_by_function(struct runtimes *runtimes, const char *library,
                                    const char *function)
{
    SCOPED(text_deinit) struct text plain = {0};
    name_drop_arguments(function, &plain);
    const char *kept[KEPT_SCOPES] = {0};
    for (char *scope = (char *)after_namespace(runtimes, library, plain.chars), *end; scope;
         scope = end) {
        if ((end = strstr(scope, "::"))) {
            *end = '\0';
            end += strlen("::");
        }
        if (!says_nothing(scope, !end)) {
            kept[0] = kept[1];
            kept[1] = scope;
        }
    }
    struct arena *arena = &runtimes->rules.arena;
    return kept[0] ? arena_format(arena, "%s::%s", kept[0], kept[1]) : arena_string(arena, kept[1]);
}

struct library_operation runtimes_operation(struct runtimes *runtimes, const char *library,
                                            const char *function)
{
    if (!library || !function)
        return (struct library_operation){library};
    struct library_operation *known = map_get(&runtimes->operations, (uintptr_t)function);
    if (!known) {
        known = map_insert(&runtimes->operations, (uintptr_t)function)->pointer =
            ARENA_NEW(&runtimes->rules.arena, struct library_operation);
        known->name = name_by_rule(runtimes, function);
        known->is_ruled = known->name != NULL;
        known->name = known->name ?: name_by_function(runtimes, library, function);
    }
    return (struct library_operation){library, known->name, known->is_ruled};
}

// Every library calls through the standard ones, so those name a run only if it has no other.
static int weight_of(struct library_operation frame)
{
    if (!frame.library)
        return 0;
    int weight = same_string(frame.library, "libc") ? 1 : same_string(frame.library, "std") ? 2 : 3;
    return 2 * weight + (frame.name != NULL);
}

void library_run_add(struct library_run *run, struct library_operation frame)
{
    run->count++;
    if (weight_of(frame) >= weight_of(run->outermost))
        run->outermost = frame;
    if (frame.is_ruled && weight_of(frame) >= weight_of(run->outermost_ruled))
        run->outermost_ruled = frame;
}

struct library_operation library_run_operation(const struct library_run *run, bool has_caller)
{
    bool is_ruled = !has_caller && weight_of(run->outermost_ruled) >= weight_of(run->outermost);
    return is_ruled ? run->outermost_ruled : run->outermost;
}

void operation_format(struct library_operation operation, uint64_t count, struct text *out)
{
    text_append(out, operation.library);
    if (operation.name)
        text_format(out, ": %s", operation.name);
    if (count > 0)
        text_format(out, " (%" PRIu64 " frame%s)", count, plural(count));
}
