#include "engine/type_route.h"

#include "value/object.h"

enum {
    STEP_LIMIT = 4,
    ROUTE_LIMIT = 3,
    VISIT_LIMIT = 20000,
    NESTING_LIMIT = 32,
    STEP_TO_TARGET = -1,
};

struct search {
    struct json *json;
    const struct type *wanted;
    const struct scope_variable *start;
    uint64_t pc; // at which `start` is in scope
    int64_t inline_depth;
    int64_t steps[STEP_LIMIT];
    size_t length; // of the routes that are looked for in this round
    size_t found, visits;
};

int64_t scope_inline_depth(const struct scope *scope)
{
    int64_t depth = 0;
    for (; scope; scope = scope->parent)
        depth += scope->kind == SCOPE_INLINED;
    return depth;
}

static void put_route(struct search *search)
{
    struct json *json = search->json;
    json_begin_object(json, NULL);
    json_put_number(json, "pc", search->pc);
    json_put_number(json, "inline_depth", search->inline_depth);
    json_put_string(json, "variable", search->start->name);
    json_put_number(json, "line", search->start->declared.line);
    json_begin_array(json, "steps");
    for (size_t i = 0; i < search->length; i++)
        json_put_number(json, NULL, search->steps[i]);
    json_end_array(json);
    json_end_object(json);
    search->found++;
}

static void search_type(struct search *search, const struct type *type, size_t taken)
{
    if (search->found == ROUTE_LIMIT || search->visits++ > VISIT_LIMIT)
        return;
    if (taken == search->length) {
        if (type == search->wanted)
            put_route(search);
        return;
    }
    type = type_strip(type);
    if (type->kind == TYPE_POINTER || type->kind == TYPE_REFERENCE || type->kind == TYPE_ARRAY) {
        search->steps[taken] = STEP_TO_TARGET;
        search_type(search, type_target(type), taken + 1);
    } else if (type->kind == TYPE_STRUCT || type->kind == TYPE_UNION) {
        const struct member *members;
        size_t count = type_members(type, &members);
        for (size_t i = 0; i < count; i++) {
            search->steps[taken] = i;
            search_type(search, members[i].type, taken + 1);
        }
    }
}

// GDB gives the variables of a block with no code to the block around it.
static void search_scope(struct search *search, const struct scope *scope, uint64_t pc,
                         size_t nesting)
{
    search->inline_depth = scope_inline_depth(scope);
    pc = scope->range_count > 0 ? scope->ranges[0].start : pc;
    const struct scope_variable *const *variables;
    size_t count = scope_variables(scope, &variables);
    for (size_t i = 0; i < count; i++) {
        search->start = variables[i];
        search->pc = pc;
        if (variables[i]->name)
            search_type(search, variables[i]->type, 0);
    }
    const struct scope *const *children;
    count = nesting < NESTING_LIMIT ? scope_children(scope, &children) : 0;
    for (size_t i = 0; i < count; i++)
        if (children[i]->kind == SCOPE_BLOCK)
            search_scope(search, children[i], pc, nesting + 1);
}

static const char *kind_name(const struct type *type)
{
    static const char *const names[TYPE_QUALIFIED + 1] = {
        [TYPE_VOID] = "void",           [TYPE_INTEGER] = "integer", [TYPE_POINTER] = "pointer",
        [TYPE_REFERENCE] = "reference", [TYPE_ARRAY] = "array",     [TYPE_TYPEDEF] = "alias",
        [TYPE_QUALIFIED] = "alias",
    };
    return names[type->kind] ? names[type->kind] : "named";
}

// From the outside in: a pointer, say, then what it points to.
static void put_shape(struct json *json, const struct type *type)
{
    json_begin_array(json, "shape");
    for (size_t i = 0; i < NESTING_LIMIT; i++, type = type_target(type)) {
        json_begin_object(json, NULL);
        json_put_string(json, "kind", kind_name(type));
        json_put_string(json, "name", type->name ? type_spelling(type) : NULL);
        json_put_number(json, "size", object_size(type));
        json_put_number(json, "count", type->count);
        json_put_bool(json, "signed", type->is_signed);
        json_end_object(json);
        if (type->kind != TYPE_POINTER && type->kind != TYPE_REFERENCE &&
            type->kind != TYPE_ARRAY && type->kind != TYPE_TYPEDEF && type->kind != TYPE_QUALIFIED)
            break;
    }
    json_end_array(json);
}

void json_put_type_route(struct json *json, const struct type *type,
                         const struct scope *const *functions, size_t function_count)
{
    json_begin_object(json, "type");
    json_begin_array(json, "routes");
    struct search search = {.json = json, .wanted = type};
    for (; search.length <= STEP_LIMIT && search.found == 0; search.length++)
        for (size_t i = 0; i < function_count; i++)
            if (functions[i])
                search_scope(&search, functions[i], 0, 0);
    json_end_array(json);
    put_shape(json, type);
    const struct member *members;
    json_put_bool(json, "has_members", type_members(type, &members) > 0);
    json_end_object(json);
}
