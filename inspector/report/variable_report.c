#include "report/variable_report.h"

#include <math.h>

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

static const char *words_of(const struct outcome *outcome)
{
    return outcome->kind == OUTCOME_ABSENT ? "<none>" : outcome->words;
}

static void print_named(struct output *output, struct inspection *inspection, const char *name,
                        const struct outcome *outcome, size_t indent)
{
    SCOPED(text_deinit) struct text value = {0};
    output_spaces(output, indent);
    size_t column = indent + output_styled(output, STYLE_VARIABLE, name ? name : "?");
    struct value_layout layout = {output->value_depth ?: READABLE_DEPTH, output->width,
                                  column + strlen(" = "), indent};
    output_string(output, " = ");
    if (outcome->kind == OUTCOME_OBJECT)
        value_format_lines(&inspection->values, outcome->object, &layout, &value);
    output_string(output,
                  outcome->kind == OUTCOME_OBJECT ? text_string(&value) : words_of(outcome));
    if (outcome->is_inferred)
        output_styled(output, STYLE_FAINT, "  (inferred)");
    else if (inspection->target->may_be_torn)
        output_styled(output, STYLE_FAINT, "  (inferred: it may be torn)");
    output_string(output, "\n");
}

static struct outcome outcome_of(const struct variable *variable)
{
    return (struct outcome){OUTCOME_OBJECT, variable->object, .is_inferred = variable->is_inferred};
}

void print_variables(struct output *output, struct inspection *inspection,
                     const struct variable_vector *variables, size_t indent)
{
    vector_each (variable, variables) {
        struct outcome outcome = outcome_of(variable);
        print_named(output, inspection, variable->name, &outcome, indent);
    }
}

void print_outcome(struct output *output, struct inspection *inspection, const char *name,
                   const struct outcome *outcome)
{
    print_named(output, inspection, name, outcome, 0);
}

void format_outcome(struct inspection *inspection, const struct outcome *outcome, unsigned depth,
                    struct text *out)
{
    if (outcome->kind == OUTCOME_OBJECT)
        value_format_lines(&inspection->values, outcome->object,
                           &(struct value_layout){depth ?: READABLE_DEPTH}, out);
    else
        text_append(out, outcome->kind == OUTCOME_ABSENT ? "-" : outcome->words);
    if (outcome->is_inferred && outcome->kind > OUTCOME_UNKNOWN)
        text_append(out, " (inferred)");
}

// Too large an integer is a string, as in a variable's data.
static void json_put_computed(struct json *json, const char *words)
{
    size_t digits = strspn(words + (*words == '-'), "0123456789");
    bool is_whole = digits > 0 && !words[digits + (*words == '-')];
    if (strchr(words, 'n') || (is_whole && fabsl(strtold(words, NULL)) > 0x1p53L)) // "inf", "nan"
        json_put_string(json, "data", words);
    else
        json_put_literal(json, "data", words);
}

static void json_put_named(struct json *json, struct inspection *inspection, const char *name,
                           const char *role, const struct outcome *outcome)
{
    SCOPED(text_deinit) struct text value = {0};
    struct value_layout layout = {json->output->value_depth ?: VALUE_FULL_DEPTH};
    bool is_object = outcome->kind == OUTCOME_OBJECT;
    const struct type *type = is_object ? outcome->object.type : NULL;
    if (is_object)
        value_format_lines(&inspection->values, outcome->object, &layout, &value);
    json_begin_object(json, NULL);
    json_put_string(json, "name", name);
    json_put_string(json, "type", type ? type_spelling(type) : NULL);
    json_put_string(json, "value", is_object ? text_string(&value) : words_of(outcome));
    if (is_object)
        json_put_data(json, &inspection->values, outcome->object, layout.depth);
    else if (outcome->kind == OUTCOME_COMPUTED)
        json_put_computed(json, outcome->words);
    else
        json_put_string(json, "data", NULL);
    json_put_string(json, "role", role);
    json_put_bool(json, "inferred", outcome->is_inferred || inspection->target->may_be_torn);
    json_end_object(json);
}

void json_put_outcome(struct json *json, struct inspection *inspection, const char *name,
                      const struct outcome *outcome)
{
    json_put_named(json, inspection, name, "expression", outcome);
}

void json_put_variables(struct json *json, struct inspection *inspection,
                        const struct variable_vector *variables)
{
    json_begin_array(json, "variables");
    vector_each (variable, variables) {
        struct outcome outcome = outcome_of(variable);
        json_put_named(json, inspection, variable->name, role_name(variable->role), &outcome);
    }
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
