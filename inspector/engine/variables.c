// Queries for evaluation: where each variable is, and how GDB can find its type.
#include "engine/queries.h"
#include "engine/type_route.h"

enum {
    COPIED_SIZE_LIMIT = 64 * KIB
};

// The functions whose debug info describes a frame: the one that it is in, and the one that
// resumes it. Either may be NULL.
struct home {
    const struct scope *functions[2];
    const struct type *frame_type;
    uint64_t pc;
};

static struct home find_home(struct inspection *inspection, const struct coroutine *coroutine,
                             const struct native_frame *native)
{
    struct home home = {0};
    struct resume_site site;
    if (coroutine && type_resume_site(coroutine->point->type, &site)) {
        home.functions[1] = debuginfo_function_at(inspection->debuginfo, site.entry);
        home.frame_type = site.frame_type;
        home.pc = site.entry;
    }
    if (native) {
        home.functions[0] = native->source->scope ? scope_function(native->source->scope) : NULL;
        home.pc = native->activation->pc;
    }
    return home;
}

static void put_location(struct json *json, struct target *target, struct object object)
{
    if (object.location.kind == LOCATION_MEMORY && object.bit_size == 0) {
        json_put_number(json, "address", object.location.address);
        return;
    }
    size_t size = object_size(object.type);
    if (size == 0 || size > COPIED_SIZE_LIMIT)
        return;
    SCOPED_FREE uint8_t *bytes = must_allocate(size + sizeof(uint64_t), 1);
    if (object.bit_size > 0 ? !object_integer(target, object, (uint64_t *)bytes)
                            : !object_bytes(target, object, bytes, size))
        return;
    SCOPED(text_deinit) struct text hex = {0};
    for (size_t i = 0; i < size; i++)
        text_format(&hex, "%02x", bytes[i]);
    json_put_string(json, "bytes", hex.chars);
}

static void put_variable(struct json *json, struct inspection *inspection, const struct home *home,
                         const struct variable *variable, const char *group)
{
    SCOPED(text_deinit) struct text text = {0};
    value_format(&inspection->values, variable->object, &text);
    json_begin_object(json, NULL);
    json_put_string(json, "name", variable->name);
    json_put_string(json, "group", group);
    json_put_string(json, "text", text_string(&text));
    json_put_bool(json, "inferred", variable->is_inferred);
    json_put_bool(json, "is_rust", variable->object.type && variable->object.type->is_rust);
    if (variable->object.type) {
        put_location(json, inspection->target, variable->object);
        json_put_type_route(json, variable->object.type, home->functions,
                            COUNT_OF(home->functions));
    }
    json_end_object(json);
}

// The names by which the source reaches the frame itself, such as corolib's `self`.
static void put_frame_pointers(struct json *json, struct inspection *inspection,
                               const struct home *home, const struct scope *scope,
                               const uint64_t *address)
{
    const struct scope_variable *const *variables;
    size_t count = scope_variables(scope, &variables);
    for (size_t i = 0; i < count; i++) {
        const struct type *type = type_strip(variables[i]->type);
        if (!variables[i]->name || type->kind != TYPE_POINTER ||
            type_strip(type_target(type)) != type_strip(home->frame_type))
            continue;
        struct location bytes = {
            .kind = LOCATION_BYTES, .bytes = (const uint8_t *)address, .size = sizeof(*address)};
        struct variable pointer = {variables[i]->name, .object = {variables[i]->type, bytes}};
        put_variable(json, inspection, home, &pointer, "frame");
    }
}

static struct error *answer_variables(struct call *call)
{
    struct chain chain = query_frame(call);
    const struct trace_frame *frame = chain.frame;
    if (!frame)
        return chain.error;
    SCOPED(vector_deinit) struct variable_vector variables = {0};
    const char *note = trace_frame_variables(frame, &call->arena, &variables);
    struct home home = find_home(call->inspection, frame->coroutine, frame->native);

    QUERY_ANSWER(call);
    json_put_string(&json, "note", note);
    bool is_in_memory = false;
    vector_each (variable, &variables)
        is_in_memory |= variable->object.location.kind == LOCATION_MEMORY;
    json_put_bool(&json, "awaits_prologue",
                  is_in_memory && home.functions[0] && home.functions[0]->kind == SCOPE_FUNCTION &&
                      home.pc == scope_function_info(home.functions[0])->entry);
    json_put_number(&json, "pc", home.pc);
    json_put_number(&json, "inline_depth", scope_inline_depth(home.functions[0]));
    json_begin_array(&json, "variables");
    vector_each (variable, &variables)
        if (variable->name)
            put_variable(&json, call->inspection, &home, variable,
                         variable->role == VARIABLE_ARGUMENT ? "arguments" : "locals");
    if (home.frame_type && home.functions[1] && frame->coroutine->address)
        put_frame_pointers(&json, call->inspection, &home, home.functions[1],
                           &frame->coroutine->address);
    json_end_array(&json);
    return NULL;
}

static struct error *answer_frame_type(struct call *call)
{
    struct coroutine coroutine;
    TRY(inspection_resolve(call->inspection, call->operands.items[0], &coroutine));
    struct home home = find_home(call->inspection, &coroutine, NULL);
    QUERY_ANSWER(call);
    json_put_number(&json, "address", coroutine.address);
    json_put_number(&json, "pc", home.pc);
    json_put_number(&json, "inline_depth", 0);
    if (home.frame_type)
        json_put_type_route(&json, home.frame_type, home.functions, COUNT_OF(home.functions));
    return NULL;
}

const struct verb variables_query = QUERY("variables", 2, answer_variables);    // CHAIN INDEX
const struct verb frame_type_query = QUERY("frame-type", 1, answer_frame_type); // ADDRESS
