#include "runtime/runtimes.h"

#include "base/verbose.h"
#include "runtime/libraries.h"

struct error *runtimes_init(struct runtimes *runtimes, const struct value_context *values,
                            const char *const *rule_files)
{
    *runtimes = (struct runtimes){values};
    struct rules *rules = &runtimes->rules;
    for (const char *const *file = rule_files; *file; file++) {
        size_t before = rules->count;
        TRY(rules_load(rules, *file));
        verbose("rules: %zu read from %s", rules->count - before, *file);
    }
    for (const struct runtime_library *library = runtime_libraries; library->name; library++) {
        size_t first = rules->count;
        TRY(rules_parse(rules, NULL, library->rules, strlen(library->rules)));
        while (first < rules->count)
            rules->items[first++].library = library->name;
    }
    return NULL;
}

void runtimes_forget(struct runtimes *runtimes)
{
    struct runtimes_pause *pause = &runtimes->pause;
    arena_deinit(&pause->arena);
    vector_deinit(&pause->pending);
    map_deinit(&pause->noted);
    map_deinit(&pause->queue_of_node);
    *pause = (struct runtimes_pause){0};
    runtimes->sockets.is_current = false;
}

void runtimes_deinit(struct runtimes *runtimes)
{
    runtimes_forget(runtimes);
    socket_table_deinit(&runtimes->sockets);
    map_deinit(&runtimes->handlers);
    map_deinit(&runtimes->waitables);
    map_deinit(&runtimes->types_by_code);
    map_deinit(&runtimes->calls);
    rules_deinit(&runtimes->rules);
    map_deinit(&runtimes->types);
    map_deinit(&runtimes->owners);
    map_deinit(&runtimes->operations);
    map_deinit(&runtimes->recognised);
    *runtimes = (struct runtimes){0};
}

// As its own rules call it, which is how frames name it too.
static const char *library_of(const struct runtimes *runtimes, const struct rule *rule)
{
    if (rule->kind == RULE_LIBRARY)
        return rule->name;
    vector_each (other, &runtimes->rules)
        if (other->library == rule->library && other->kind == RULE_LIBRARY)
            return other->name;
    return NULL;
}

void runtimes_note_match(struct runtimes *runtimes, struct rule *rule, const char *name)
{
    rule->has_matched = true;
    const char *library = rule->library && verbose_is_enabled() ? library_of(runtimes, rule) : NULL;
    if (!library || !map_add(&runtimes->recognised, hash_string(library)))
        return;
    SCOPED(text_deinit) struct text plain = {0};
    name_drop_arguments(name, &plain);
    verbose("runtime: %s, recognised by %s", library, plain.chars);
}
