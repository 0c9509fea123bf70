// Queries for `coro break`: the suspend points of a function, and where each resumes.
#include "engine/body.h"
#include "engine/queries.h"
#include "report/coroutine_report.h"

// The nearest function before an address whose name no other in the module shares.
static const struct symbol *unique_symbol(struct inspection *inspection, uint64_t address)
{
    struct module *module = target_module_at(inspection->target, address);
    const struct symbol *symbols = NULL;
    size_t count = module ? debuginfo_symbols(inspection->debuginfo, module, &symbols) : 0;
    size_t at = count_up_to(symbols, count, sizeof(*symbols), 0, address);
    while (at-- > 0) {
        size_t namesakes = 0;
        for (size_t i = 0; symbols[at].is_function && i < count; i++)
            namesakes += strcmp(symbols[i].name, symbols[at].name) == 0;
        if (namesakes == 1)
            return &symbols[at];
    }
    return NULL;
}

void json_put_site(struct json *json, const struct resume_site *site)
{
    json_begin_object(json, "site");
    json_put_number(json, "entry", site->entry);
    json_begin_array(json, "destroy_entries");
    for (size_t i = 0; i < COUNT_OF(site->destroy_entries); i++)
        if (site->destroy_entries[i])
            json_put_number(json, NULL, site->destroy_entries[i]);
    json_end_array(json);
    json_put_string(json, "frame_register", architecture.register_names[site->frame_register]);
    if (architecture.link_register != NO_REGISTER)
        json_put_string(json, "link_register",
                        architecture.register_names[architecture.link_register]);
    if (site->destroys_through_entry) {
        json_put_string(json, "mode_register", architecture.register_names[site->mode_register]);
        json_put_number(json, "destroy_mode", site->destroy_mode);
    }
    json_end_object(json);
}

static void put_point(struct json *json, const struct body *body, const struct suspend_point *point,
                      bool is_current)
{
    struct point_mark mark;
    if (!point_resume_mark(point_located(point), &mark))
        return;
    json_begin_object(json, NULL);
    json_put_string(json, "label", point->label);
    json_put_place(json, point->place);
    json_put_bool(json, "current", is_current);
    json_put_number(json, "mark_offset", mark.offset);
    json_put_number(json, "mark_size", mark.size);
    json_put_number(json, "mark", mark.value);
    // Such a mark moves with the module.
    json_put_bool(json, "mark_is_address",
                  mark.size == WORD_SIZE && target_module_at(body->inspection->target, mark.value));
    json_put_number(json, "landing", body_landing(body, point));
    json_end_object(json);
}

static void put_type(struct json *json, struct call *call, const struct coroutine_type *type,
                     const struct suspend_point *current)
{
    struct resume_site site;
    if (!type_resume_site(type, &site))
        return;
    json_begin_object(json, NULL);
    json_put_string(json, "function", type->function);
    json_put_site(json, &site);
    // Unlike an address, a symbol still holds when the program is run again.
    const struct symbol *symbol = unique_symbol(call->inspection, site.entry);
    json_put_string(json, "symbol", symbol ? symbol->name : NULL);
    json_put_known(json, "symbol_address", symbol ? symbol->address : 0);

    struct body body = body_of_type(call->inspection, type);
    struct coroutine_layout layout = coroutine_type_layout(type, &call->arena);
    json_begin_array(json, "points");
    for (size_t i = 0; i < layout.point_count; i++)
        put_point(json, &body, layout.points[i], current && layout.points[i] == current);
    json_end_array(json);
    json_end_object(json);
}

static struct error *answer_points(struct call *call)
{
    SCOPED(vector_deinit) struct coroutine_type_vector types = {0};
    models_types(&call->inspection->models, &types);
    QUERY_ANSWER(call);
    json_begin_array(&json, "types");
    for (size_t i = 0; i < types.count; i++)
        if (same_string(types.items[i]->function, call->operands.items[0]))
            put_type(&json, call, types.items[i], NULL);
    json_end_array(&json);
    return NULL;
}

static struct error *answer_instance(struct call *call)
{
    struct coroutine coroutine;
    TRY(inspection_resolve(call->inspection, call->operands.items[0], &coroutine));
    QUERY_ANSWER(call);
    json_put_number(&json, "address", coroutine.address);
    json_put_string(&json, "state", coroutine_state_name(coroutine.state));
    json_begin_array(&json, "types");
    put_type(&json, call, coroutine.point->type,
             coroutine.state == COROUTINE_RUNNING ? NULL : coroutine.point);
    json_end_array(&json);
    return NULL;
}

static struct error *answer_functions(struct call *call)
{
    SCOPED(vector_deinit) struct coroutine_type_vector types = {0};
    models_types(&call->inspection->models, &types);
    QUERY_ANSWER(call);
    json_begin_array(&json, "functions");
    for (size_t i = 0; i < types.count; i++)
        if (types.items[i]->function)
            json_put_string(&json, NULL, types.items[i]->function);
    json_end_array(&json);
    return NULL;
}

// FUNCTION, as "functions" spells it
const struct verb points_query = QUERY("points", 1, answer_points, .target = VERB_TAKES_PROGRAM);
const struct verb instance_query = QUERY("instance", 1, answer_instance); // ADDRESS
const struct verb functions_query =
    QUERY("functions", 0, answer_functions, .target = VERB_TAKES_PROGRAM);
