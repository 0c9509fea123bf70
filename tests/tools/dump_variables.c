// Prints which variables `coro show` would give at each suspend point of a C++ program, with no
// core, for tests/support/cxx_locals.py to compare.
#include <stdio.h>

#include "model/cxx/cxx.h"
#include "snapshot/inspection.h"

static bool has_byte(const struct cxx_variable *variable, uint64_t offset)
{
    for (size_t i = 0; i < variable->piece_count; i++)
        if (offset - variable->pieces[i].offset < variable->pieces[i].size)
            return true;
    return false;
}

// Padding does not count, and of a union its first byte is enough.
static bool has_all_of(const struct cxx_variable *variable, const struct type *type,
                       uint64_t offset)
{
    const struct member *members;
    size_t count = type_strip(type)->kind == TYPE_STRUCT ? type_members(type, &members) : 0;
    for (size_t i = 0; i < count; i++)
        if (!has_all_of(variable, members[i].type, offset + members[i].offset))
            return false;
    if (count > 0 || type_is_empty(type))
        return true;
    return has_byte(variable, offset) && (type_strip(type)->kind == TYPE_UNION ||
                                          has_byte(variable, offset + type_size(type) - 1));
}

static const char *kind_of(const struct cxx_variable *variable)
{
    if (!cxx_variable_is_known(variable))
        return "lost";
    if (variable->piece_count > 0 && !has_all_of(variable, variable->slot.type, 0))
        return "partial";
    return reason_is_certain(variable->reason) ? "certain" : "inferred";
}

// A lambda shows its captures in place of this pointer, and so nothing if it has none.
static bool is_empty_closure(const struct cxx_variable *variable)
{
    const struct type *closure = type_strip(type_target(type_strip(variable->slot.type)));
    return (same_string(variable->name, "__closure") ||
            (same_string(variable->name, "this") && !closure->name)) &&
           type_is_empty(closure);
}

static void print_type(struct cxx_type *type)
{
    cxx_read_variables(type);
    for (size_t i = 0; i < type->point_count; i++) {
        const struct cxx_point *point = &type->points[i];
        if (point->kind == CXX_POINT_INITIAL || !point->base.place.file)
            continue;
        printf("point\t%s\t%d\t%s\t%zu\n", point->base.place.file, point->base.place.line,
               type->resume.name, i);
        for (size_t k = 0; k < point->variable_count; k++) {
            const struct cxx_variable *variable = &point->variables[k];
            if (!is_empty_closure(variable))
                printf("%s\t%s\t%.60s\t%s\n", kind_of(variable), variable->name,
                       type_spelling(variable->slot.type), variable->reason->text);
        }
    }
}

int main(int count, char **arguments)
{
    struct target *target;
    if (count != 2 || target_open(&(struct target_options){.program = arguments[1]}, &target))
        return 1;
    struct inspection *inspection = inspection_create(target);
    if (inspection_pause(inspection, (const char *const[]){NULL}))
        return 1;
    SCOPED(vector_deinit) struct coroutine_type_vector types = {0};
    models_types(&inspection->models, &types);
    vector_each (type, &types)
        if (same_string((*type)->model->ops->name, "cxx"))
            print_type(cxx_type_of(*type));
    inspection_destroy(inspection);
    return 0;
}
