#include "report/variable_report.h"

#include "report/value_json.h"

enum {
    READABLE_DEPTH = 4, // deeper parts are nearly always a library's insides
    SHORT_VALUE = 48,
    SHORT_ARGUMENTS = 72,
};

static const char *role_name(enum variable_role role)
{
    static const char *const names[] = {
        [VARIABLE_ARGUMENT] = "argument", [VARIABLE_CAPTURE] = "capture",
        [VARIABLE_LOCAL] = "local",       [VARIABLE_PROMISE] = "promise",
        [VARIABLE_AWAITER] = "awaiter",   [VARIABLE_RESULT] = "result",
    };
    return names[role];
}

void print_variables(struct output *output, struct inspection *inspection,
                     const struct variable_vector *variables, size_t indent)
{
    SCOPED(text_deinit) struct text value = {0};
    vector_each (variable, variables) {
        output_spaces(output, indent);
        size_t name = output_styled(output, STYLE_VARIABLE, variable->name ? variable->name : "?");
        struct value_layout layout = {output->value_depth ?: READABLE_DEPTH, output->width,
                                      indent + name + strlen(" = "), indent};
        output_string(output, " = ");
        text_truncate(&value, 0);
        value_format_lines(&inspection->values, variable->object, &layout, &value);
        output_string(output, text_string(&value));
        if (variable->is_inferred)
            output_styled(output, STYLE_FAINT, "  (inferred)");
        else if (inspection->target->may_be_torn)
            output_styled(output, STYLE_FAINT, "  (inferred: it may be torn)");
        output_string(output, "\n");
    }
}

void json_put_variable(struct json *json, struct inspection *inspection,
                       const struct variable *variable)
{
    SCOPED(text_deinit) struct text value = {0};
    const struct object *object = &variable->object;
    struct value_layout layout = {json->output->value_depth ?: VALUE_FULL_DEPTH};
    value_format_lines(&inspection->values, *object, &layout, &value);
    json_begin_object(json, NULL);
    json_put_string(json, "name", variable->name);
    json_put_string(json, "type", object->type ? type_spelling(object->type) : NULL);
    json_put_string(json, "value", text_string(&value));
    json_put_data(json, &inspection->values, *object, layout.depth);
    json_put_string(json, "role", role_name(variable->role));
    json_put_bool(json, "inferred", variable->is_inferred || inspection->target->may_be_torn);
    json_end_object(json);
}

void json_put_variables(struct json *json, struct inspection *inspection,
                        const struct variable_vector *variables)
{
    json_begin_array(json, "variables");
    vector_each (variable, variables)
        json_put_variable(json, inspection, variable);
    json_end_array(json);
}

static bool is_known_scalar(struct object object)
{
    if (!object.type || object.location.kind == LOCATION_OPTIMISED_OUT ||
        object.location.kind == LOCATION_UNREADABLE)
        return false;
    const struct type *type = type_strip(object.type);
    if (type->kind == TYPE_REFERENCE)
        type = type_strip(type_target(type));
    return type->kind != TYPE_STRUCT && type->kind != TYPE_UNION && type->kind != TYPE_ARRAY;
}

void format_arguments(struct inspection *inspection, const struct variable_vector *variables,
                      struct text *out)
{
    SCOPED(text_deinit) struct text list = {0};
    SCOPED(text_deinit) struct text value = {0};
    bool any_left_out = false;
    vector_each (variable, variables) {
        if (variable->role != VARIABLE_ARGUMENT)
            continue;
        text_truncate(&value, 0);
        if (variable->name && !variable->is_inferred && is_known_scalar(variable->object) &&
            list.length < SHORT_ARGUMENTS)
            value_format_brief(&inspection->values, variable->object, &value);
        if (value.length > 0 && value.length <= SHORT_VALUE)
            text_format(&list, "%s%s=%s", list.length ? ", " : "", variable->name, value.chars);
        else
            any_left_out = true;
    }
    if (list.length > 0)
        text_format(out, " (%s%s)", list.chars, any_left_out ? ", ..." : "");
}
