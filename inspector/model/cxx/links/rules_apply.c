#include "model/cxx/links/rules_apply.h"

#include "base/warning.h"
#include "model/cxx/links/search.h"
#include "value/container.h"
#include "value/standard.h"

enum {
    WRAPPER_LIMIT = 8,
    BASE_LIMIT = 64,
    HANDLER_HOP_LIMIT = 2,
};

// Steps into whatever only wraps something else. Gives an object with no type if this does not.
static struct object unwrap(struct path_draft *draft, struct object object)
{
    struct object inner;
    if (is_pointer(object.type))
        return draft_follow(draft, object);
    if (type_unalias(object.type)->kind == TYPE_ARRAY || container_element(object.type))
        return draft_elements(draft, object);
    if ((inner = standard_pointer(object)).type || (inner = standard_wrapped(object)).type)
        return inner;
    if (is_standard(object.type, "optional")) {
        draft_require(draft, standard_selector(object), 1, false);
        return standard_alternative(object, 1);
    }
    const struct member *members;
    return type_members(object.type, &members) == 1 ? object_field(object, members) : no_object;
}

// Leaves `object` as the struct that has the member.
static struct object find_member(struct path_draft *draft, struct object *object, const char *name)
{
    for (int i = 0; i < WRAPPER_LIMIT && object->type; i++) {
        struct object member = object_member(*object, name);
        if (member.type && member.location.kind == LOCATION_MEMORY)
            return member;
        *object = unwrap(draft, *object);
    }
    return no_object;
}

// Returns the step that does not fit, or NULL.
static const struct path_step *follow_path(const struct rule_site *site, struct path path,
                                           struct path_draft *draft, struct object *object)
{
    for (const struct path_step *step = path.steps; step < path.steps + path.count; step++) {
        if (step->kind == PATH_CAST) {
            draft_add(draft, (struct member_step){STEP_LOAD, object->location.address});
            draft->path.hops++;
            *object = object_at(debuginfo_find_type(site->debuginfo, site->pc, step->name), 0);
        } else if (step->kind == PATH_LIST) {
            struct object link = find_member(draft, object, step->name);
            draft_add(draft, (struct member_step){STEP_CHAIN, link.location.address});
        } else {
            *object = find_member(draft, object, step->name);
        }
        if (!object->type)
            return step;
    }
    return NULL;
}

static bool refuse(const struct rule *rule, const struct type *type, const char *fault,
                   const char *name)
{
    SCOPED(text_deinit) struct text type_name = {0};
    name_shorten(type_spelling(type), &type_name);
    if (rule->file)
        warning_add("%s:%d: this rule is not used for %s: %s `%s`", rule->file, rule->line,
                    type_name.chars, fault, name);
    return false;
}

static bool refuse_step(const struct rule *rule, const struct type *type,
                        const struct path_step *step)
{
    return refuse(rule, type, step->kind == PATH_CAST ? "there is no type" : "there is no member",
                  step->name);
}

static const char *last_name(struct path path)
{
    return path.steps[path.count - 1].name;
}

static bool add_condition(const struct rule_site *site, const struct rule *rule,
                          struct path_draft *draft, struct object start)
{
    struct path_draft aside = {0};
    struct object integer = start;
    const struct path_step *misfit = follow_path(site, rule->condition, &aside, &integer);
    if (misfit)
        return refuse_step(rule, start.type, misfit);
    uint64_t size = object_size(integer.type);
    if (aside.path.step_count > 0 || integer.bit_size > 0 || size == 0 || size > WORD_SIZE)
        return refuse(rule, start.type,
                      "a condition needs a plain number in the object itself, not",
                      last_name(rule->condition));
    uint64_t mask = size == WORD_SIZE ? UINT64_MAX : (UINT64_C(1) << 8 * size) - 1;
    draft_require(draft, integer, rule->value & mask, rule->is_negated);
    return true;
}

static bool apply(const struct rule_site *site, const struct rule *rule, struct path_draft draft,
                  struct object start)
{
    if (rule->path.count == 0)
        return true;
    draft.path.is_ruled = true;
    if (rule->condition.count > 0 && !add_condition(site, rule, &draft, start))
        return false;
    struct object end = start;
    const struct path_step *misfit = follow_path(site, rule->path, &draft, &end);
    if (misfit)
        return refuse_step(rule, start.type, misfit);

    size_t before = site->out->count;
    uint64_t offset = end.location.address;
    draft.path.member = last_name(rule->path);
    if (rule->path.is_indirect) {
        draft_add(&draft, (struct member_step){STEP_LOAD, offset});
        draft.path.hops++;
        draft_finish(draft, 0, TO_FRAME, site->arena, site->out);
    } else if (is_pointer(end.type)) {
        const struct type *pointee = type_unalias(type_target(type_unalias(end.type)));
        bool is_void = pointee->kind == TYPE_VOID;
        draft.path.pointee = pointee->kind == TYPE_STRUCT ? pointee : NULL;
        draft_finish(draft, offset, is_void ? TO_ANYTHING : TO_PROMISE, site->arena, site->out);
    } else if (type_unalias(end.type)->kind == TYPE_INTEGER && object_size(end.type) == WORD_SIZE) {
        draft_finish(draft, offset, TO_ANYTHING, site->arena, site->out);
    } else {
        struct search search = {.hop_limit = draft.path.hops + 1,
                                .finds_definitions = true,
                                .arena = site->arena,
                                .out = site->out};
        search_paths(&search, &draft, end);
    }
    return site->out->count > before ||
           refuse(rule, start.type, "no handle or pointer is in", last_name(rule->path));
}

// The rules of one kind, the user's or the built-in ones, that name this very type.
static bool apply_matching(const struct rule_site *site, enum rule_kind kind, bool is_users,
                           const struct path_draft *draft, struct object object)
{
    SCOPED(text_deinit) struct text name = {0};
    name_drop_arguments(type_spelling(type_unalias(object.type)), &name);
    bool is_applied = false;
    vector_each (rule, &site->runtimes->rules) {
        if (rule->kind != kind || (rule->file != NULL) != is_users ||
            !rule_names_type(rule, name.chars))
            continue;
        runtimes_note_match(site->runtimes, rule, name.chars);
        is_applied |= apply(site, rule, *draft, object);
    }
    return is_applied;
}

static bool apply_to_bases(const struct rule_site *site, bool is_users, struct object promise,
                           unsigned *visits)
{
    if (apply_matching(site, RULE_PROMISE, is_users, &fresh_draft, promise))
        return true;
    const struct member *members;
    for (size_t i = 0, count = type_members(promise.type, &members); i < count; i++)
        if (members[i].is_base && !members[i].is_virtual_base && ++*visits < BASE_LIMIT &&
            apply_to_bases(site, is_users, object_field(promise, &members[i]), visits))
            return true;
    return false;
}

bool rules_apply_to_promise(const struct rule_site *site, struct object promise)
{
    bool has_users = site->runtimes->rules.items[0].file;
    return (has_users && apply_to_bases(site, true, promise, &(unsigned){0})) ||
           apply_to_bases(site, false, promise, &(unsigned){0});
}

void rules_warn_of_unmatched(const struct rules *rules)
{
    vector_each (rule, rules)
        if (rule->file && rule->kind == RULE_PROMISE && !rule->has_matched)
            warning_add("%s:%d: this rule is not used: no coroutine here has the promise `%s`; "
                        "`coro types` shows theirs",
                        rule->file, rule->line, rule->type);
}

struct handler_search {
    struct search search;
    const struct rule_site *site;
};

static bool has_promise_rule(const struct rule_site *site, const struct type *type)
{
    SCOPED(text_deinit) struct text name = {0};
    name_drop_arguments(type_spelling(type_unalias(type)), &name);
    vector_each (rule, &site->runtimes->rules)
        if (rule->kind == RULE_PROMISE && rule_names_type(rule, name.chars))
            return true;
    return false;
}

static bool take_handler(struct search *search, const struct path_draft *draft,
                         struct object object)
{
    const struct rule_site *site = CONTAINER_OF(search, struct handler_search, search)->site;
    search->out->count = 0;
    // An argument may be another coroutine. What its promise points to is not this one's handler.
    if (draft->path.hops > 0 && has_promise_rule(site, object.type))
        return true;
    return apply_matching(site, RULE_HANDLER, true, draft, object) ||
           apply_matching(site, RULE_HANDLER, false, draft, object);
}

void rules_apply_to_handlers(const struct rule_site *site, const struct path_draft *draft,
                             struct object object)
{
    SCOPED(arena_deinit) struct arena arena = {0};
    SCOPED(vector_deinit) struct path_vector unruled = {0};
    struct handler_search handlers = {
        {.hop_limit = HANDLER_HOP_LIMIT, .take = take_handler, .arena = &arena, .out = &unruled},
        site};
    search_paths(&handlers.search, draft, object);
}
