// Prints which variables `coro show` would give at each suspend point of a C++ program, with no
// core, for tests/support/cxx_locals.py to compare.
#include <stdio.h>

#include "model/cxx/cxx.h"
#include "snapshot/inspection.h"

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
            printf("%s\t%s\t%.60s\t%d\t%s\n",
                   !variable->slot.offset && !variable->pieces ? "lost"
                   : variable->is_inferred                     ? "inferred"
                                                               : "certain",
                   variable->name, type_spelling(variable->slot.type),
                   (int)type_size(variable->slot.type), "");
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
