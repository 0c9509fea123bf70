// The variables of a native frame.

#include "base/text.h"
#include "value/object.h"

// What the compiler adds, such as __for_range and __func__, is not the programmer's.
static bool is_in_source(const struct scope_variable *variable)
{
    return variable->name && (!variable->is_artificial || same_string(variable->name, "this"));
}

static void append_scope(const struct scope *scope, bool parameters, struct source_place place,
                         const struct activation *activation, struct arena *arena,
                         struct variable_vector *out)
{
    const struct scope_variable *const *variables;
    size_t count = scope_variables(scope, &variables);
    for (size_t i = 0; i < count; i++) {
        const struct scope_variable *variable = variables[i];
        // Debug info gives a local its place on the stack for the whole of its block.
        bool is_placed =
            !parameters && place.line > 0 && same_string(variable->declared.file, place.file);
        if (variable->is_parameter != parameters || !is_in_source(variable) ||
            (is_placed && variable->declared.line > place.line))
            continue;
        struct object object = {variable->type, variable_locate(variable, activation, arena)};
        bool may_be_unset = is_placed && variable->declared.line == place.line &&
                            object.location.kind == LOCATION_MEMORY;
        enum variable_role role = parameters ? VARIABLE_ARGUMENT : VARIABLE_LOCAL;
        vector_push(out, (struct variable){variable->name, role, object, may_be_unset});
    }
}

void variables_of_frame(const struct source_frame *frame, const struct activation *activation,
                        struct arena *arena, struct variable_vector *out)
{
    if (!frame->scope)
        return;
    const struct scope *function = scope_function(frame->scope);
    append_scope(function, true, frame->place, activation, arena, out);
    for (const struct scope *scope = frame->scope; scope;
         scope = scope == function ? NULL : scope->parent)
        append_scope(scope, false, frame->place, activation, arena, out);
}
