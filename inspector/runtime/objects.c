#include "runtime/objects.h"

#include "base/warning.h"
#include "value/container.h"
#include "value/standard.h"

enum {
    WRAPPER_LIMIT = 8, // of pointers and wrappers between two members of a path
    BASE_LIMIT = 64,
    TUPLE_LIMIT = 16,
};

// A rule that fits a type, or the base of it that lies at an offset.
struct fit {
    const struct rule *rule;
    const struct type *type;
    uint64_t offset;
};

struct fit_vector {
    VECTOR_OF(struct fit);
};

// Steps into whatever only wraps something else. Gives an object with no type if this does not.
static struct object unwrap(struct target *target, struct object object)
{
    enum type_kind kind = type_unalias(object.type)->kind;
    struct object inner;
    uint64_t is_engaged;
    if (kind == TYPE_POINTER || kind == TYPE_REFERENCE)
        return object_dereference(target, object);
    if ((inner = standard_pointer(object)).type || (inner = standard_wrapped(object)).type)
        return inner;
    if (is_standard(object.type, "optional")) {
        inner = standard_alternative(object, 1);
        if (!object_integer(target, standard_selector(object), &is_engaged) || !is_engaged)
            inner.location = no_object.location;
        return inner;
    }
    if (kind == TYPE_ARRAY)
        return object_element(object, 0);
    if (container_element(object.type)) {
        SCOPED(container_deinit) struct container all;
        inner = (struct object){container_mapped(object.type) ?: container_element(object.type),
                                no_object.location};
        bool has_first = container_read(target, object, 1, &all) && all.first.count > 0;
        return has_first ? object_at(inner.type, all.first.items[0] + all.mapped_offset) : inner;
    }
    const struct member *members;
    return type_members(object.type, &members) == 1 ? object_field(object, members) : no_object;
}

static struct object take_step(struct runtimes *runtimes, struct object object,
                               const struct path_step *step)
{
    struct target *target = runtimes->values->target;
    if (step->kind == PATH_CAST) {
        uint64_t address = 0;
        read_wrapped_word(target, object, &address);
        return object_at(
            debuginfo_find_type(runtimes->values->debuginfo, runtimes->cast_pc, step->name),
            address);
    }
    for (int i = 0; i < WRAPPER_LIMIT && object.type; i++, object = unwrap(target, object)) {
        struct object next = step->kind == PATH_INDEX ? object_element(object, step->index)
                                                      : object_member(object, step->name);
        if (next.type)
            return step->kind == PATH_LIST ? object : next;
    }
    return no_object;
}

struct object path_follow(struct runtimes *runtimes, struct object start, struct path path)
{
    for (size_t i = 0; i < path.count; i++)
        start = take_step(runtimes, start, &path.steps[i]);
    return start;
}

bool read_wrapped_word(struct target *target, struct object object, uint64_t *out)
{
    for (int i = 0; i < WRAPPER_LIMIT && object.type; i++, object = unwrap(target, object))
        if (type_unalias(object.type)->kind != TYPE_STRUCT)
            return object_integer(target, object, out);
    return false;
}

// With no object, only types are followed. A library's versions differ, so a built-in rule that
// names a missing member is passed over in silence.
static bool has_members(struct runtimes *runtimes, const struct rule *rule, const struct type *type)
{
    const struct path paths[] = {rule->path, rule->condition, rule->length, rule->offset};
    for (const struct path *path = paths; path < paths + COUNT_OF(paths); path++) {
        struct object object = {type, no_object.location};
        for (size_t i = 0; i < path->count; i++) {
            if ((object = take_step(runtimes, object, &path->steps[i])).type)
                continue;
            // The links follow a handler's path too, and warn of it.
            if (rule->file && rule->kind != RULE_HANDLER)
                warning_add("%s:%d: this rule is not used for %s: there is no member `%s`",
                            rule->file, rule->line, rule->type, path->steps[i].name);
            return false;
        }
    }
    return true;
}

// Spelling a type out is costly, and its own name rules out nearly every rule.
static bool may_name(const struct rule *rule, const char *own_name)
{
    const char *colon = strrchr(rule->type, ':'), *last = colon ? colon + 1 : rule->type;
    return strncmp(last, own_name, strcspn(last, "*")) == 0 || strchr(last, '*');
}

static void add_fits(struct runtimes *runtimes, enum rule_kind kind, struct fit base,
                     unsigned *visits, struct fit_vector *out)
{
    const struct type *type = type_unalias(base.type);
    if (type->kind != TYPE_STRUCT && type->kind != TYPE_UNION)
        return;
    SCOPED(text_deinit) struct text name = {0};
    vector_each (rule, &runtimes->rules) {
        if (rule->kind != kind || !type->name || !may_name(rule, type->name))
            continue;
        if (!name.chars)
            name_drop_arguments(type_spelling(type), &name);
        if (!rule_names_type(rule, name.chars) || !has_members(runtimes, rule, type))
            continue;
        runtimes_note_match(runtimes, rule, name.chars);
        vector_push(out, (struct fit){rule, type, base.offset});
    }
    // What derives from a string has members of its own to show.
    const struct member *members;
    size_t count = kind == RULE_PRINT ? 0 : type_members(type, &members);
    for (size_t i = 0; i < count; i++)
        if (members[i].is_base && !members[i].is_virtual_base && ++*visits < BASE_LIMIT)
            add_fits(runtimes, kind,
                     (struct fit){NULL, members[i].type, base.offset + members[i].offset}, visits,
                     out);
}

// The last has no rule.
static const struct fit *fits_of(struct runtimes *runtimes, enum rule_kind kind,
                                 const struct type *type)
{
    uint64_t key = (uintptr_t)type * RULE_KIND_COUNT + kind;
    struct fit *known = map_get(&runtimes->types, key);
    if (known)
        return known;
    SCOPED(vector_deinit) struct fit_vector fits = {0};
    if (type)
        add_fits(runtimes, kind, (struct fit){.type = type}, &(unsigned){0}, &fits);
    vector_push(&fits, (struct fit){0});
    return map_insert(&runtimes->types, key)->pointer =
               arena_copy(&runtimes->rules.arena, fits.items, fits.count, sizeof(*fits.items));
}

bool runtimes_knows_type(struct runtimes *runtimes, enum rule_kind kind, const struct type *type)
{
    return fits_of(runtimes, kind, type)->rule != NULL;
}

const struct rule *runtimes_rule_for(struct runtimes *runtimes, enum rule_kind kind,
                                     struct object object, struct object *subject)
{
    struct target *target = runtimes->values->target;
    for (const struct fit *fit = fits_of(runtimes, kind, object.type); fit->rule; fit++) {
        const struct rule *rule = fit->rule;
        *subject = object_part(object, fit->type, fit->offset);
        if (rule->condition.count == 0)
            return rule;
        // A later rule may count on this one's having failed, so an unknown answer ends the search.
        uint64_t value;
        if (!read_wrapped_word(target, path_follow(runtimes, *subject, rule->condition), &value))
            break;
        if (((value & rule->mask) == rule->value) != rule->is_negated)
            return rule;
    }
    return NULL;
}

static struct object follow_rule(struct runtimes *runtimes, enum rule_kind kind,
                                 struct object object)
{
    const struct rule *rule = runtimes_rule_for(runtimes, kind, object, &object);
    return rule && rule->path.count > 0 ? path_follow(runtimes, object, rule->path) : no_object;
}

bool runtimes_lock_holder(struct runtimes *runtimes, struct object lock, uint64_t *out)
{
    return read_wrapped_word(runtimes->values->target, follow_rule(runtimes, RULE_LOCK, lock), out);
}

bool runtimes_handler_resumes(struct runtimes *runtimes, struct object handler, uint64_t *out)
{
    struct target *target = runtimes->values->target;
    const struct rule *rule = runtimes_rule_for(runtimes, RULE_HANDLER, handler, &handler);
    return rule && rule->path.count > 0 &&
           read_wrapped_word(target, path_follow(runtimes, handler, rule->path), out) &&
           (!rule->path.is_indirect || target_read_word(target, *out, out));
}

void runtimes_locks_held(struct runtimes *runtimes, struct object guard, struct address_vector *out)
{
    struct object end = follow_rule(runtimes, RULE_GUARD, guard);
    bool is_tuple = end.type && is_standard(end.type, "tuple");
    uint64_t lock;
    for (size_t i = 0; i < (is_tuple ? TUPLE_LIMIT : 1); i++)
        if (read_wrapped_word(runtimes->values->target,
                              is_tuple ? standard_tuple_element(end, i) : end, &lock) &&
            lock)
            vector_push(out, lock);
}
