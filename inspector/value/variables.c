// The variables of a native frame.

#include "base/text.h"
#include "value/object.h"

// What the compiler adds, such as __for_range and __func__, is not the programmer's.
static bool is_in_source(const struct scope_variable *variable)
{
    return variable->name && (!variable->is_artificial || same_string(variable->name, "this"));
}

static void append_scope(const struct scope *scope, bool parameters,
                         const struct activation *activation, struct arena *arena,
                         struct variable_vector *out)
{
    const struct scope_variable *const *variables;
    size_t count = scope_variables(scope, &variables);
    for (size_t i = 0; i < count; i++) {
        const struct scope_variable *variable = variables[i];
        if (variable->is_parameter != parameters || !is_in_source(variable))
            continue;
        struct object object = {variable->type, variable_locate(variable, activation, arena)};
        enum variable_role role = parameters ? VARIABLE_ARGUMENT : VARIABLE_LOCAL;
        vector_push(out, (struct variable){variable->name, role, object});
    }
}

void variables_in_scope(const struct scope *scope, const struct activation *activation,
                        struct arena *arena, struct variable_vector *out)
{
    if (!scope)
        return;
    const struct scope *function = scope_function(scope);
    append_scope(function, true, activation, arena, out);
    for (; scope; scope = scope == function ? NULL : scope->parent)
        append_scope(scope, false, activation, arena, out);
}
