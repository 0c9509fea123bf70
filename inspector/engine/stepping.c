// Queries for `coro next` and `coro finish`: where to put breakpoints, and what a hit means.
#include <inttypes.h>

#include "engine/body.h"
#include "engine/queries.h"
#include "report/coroutine_report.h"

static void put_numbers(struct json *json, const char *key, const struct address_vector *numbers)
{
    json_begin_array(json, key);
    vector_each (number, numbers)
        json_put_number(json, NULL, *number);
    json_end_array(json);
}

// The places to watch in a type's resume function, and in the function that now runs a copy.
static void put_plan(struct json *json, struct inspection *inspection,
                     const struct coroutine_type *type, const struct resume_site *site,
                     const struct native_frame *running, int line)
{
    SCOPED(text_deinit) struct text function = {0};
    format_function(type->function, &function);
    json_put_string(json, "function", text_string(&function));
    json_put_number(json, "line", line);
    json_put_site(json, site);
    json_put_known(json, "cfa", running ? running->activation->cfa : 0);
    const struct activation *caller = running ? running->activation->caller : NULL;
    json_put_number(json, "return_address", caller ? registers_pc(&caller->registers) : 0);

    struct body bodies[2] = {body_of_type(inspection, type)};
    if (running)
        bodies[1] = body_in_frame(&bodies[0], running);
    SCOPED(vector_deinit) struct line_stop_vector stops = {0};
    SCOPED(vector_deinit) struct address_vector returns = {0};
    SCOPED(vector_deinit) struct address_vector jumps = {0};
    for (size_t i = 0; i < (bodies[1].copy_name ? 2 : 1); i++) {
        body_stops(&bodies[i], line, &stops);
        body_exits(&bodies[i], &returns, &jumps);
    }
    json_begin_array(json, "stops");
    vector_each (stop, &stops) {
        json_begin_array(json, NULL);
        json_put_number(json, NULL, stop->address);
        json_put_number(json, NULL, stop->line);
        json_end_array(json);
    }
    json_end_array(json);
    put_numbers(json, "returns", &returns);
    put_numbers(json, "jumps", &jumps);
}

// In the dispatch, which is credited to no line of the body, that is where it last suspended.
static int current_line(struct inspection *inspection, const struct coroutine *coroutine)
{
    struct body body = body_of_type(inspection, coroutine->point->type);
    int line = inspection_place(inspection, coroutine).line;
    return body_holds_line(&body, line) ? line : point_located(coroutine->point)->place.line;
}

// GDB sends only the selected thread with these queries, so "running" means on that thread.
static struct error *follow(struct call *call)
{
    struct inspection *inspection = call->inspection;
    struct coroutine coroutine;
    TRY(inspection_resolve(inspection, call->operands.items[0], &coroutine));
    const struct coroutine_type *type = coroutine.point->type;
    struct resume_site site;
    if (!type_resume_site(type, &site))
        return error_new("the %s at %s has no resume function to watch; set a breakpoint "
                         "on the line that you want",
                         type->model->ops->name, address_text(coroutine.address).chars);
    const struct running_coroutine *running =
        tracer_find_running(inspection->tracer, coroutine.address);
    int line = (int)query_number(call, 1);
    QUERY_ANSWER(call);
    put_plan(&json, inspection, type, &site, running ? running->frame->native : NULL,
             line ? line : current_line(inspection, &coroutine));
    return NULL;
}

static const char *last_error_above(struct call *call, struct coroutine coroutine)
{
    struct coroutine root = coroutine_outermost(coroutine);
    struct task_info task = {0};
    return coroutine_task(&root, &call->arena, &task) ? task.last_error : NULL;
}

// For a model whose finished frames say how they ended.
static void put_ending(struct json *json, struct call *call, const struct coroutine *finished)
{
    SCOPED(vector_deinit) struct variable_vector variables = {0};
    coroutine_variables(finished, NULL, &call->arena, &variables);
    json_begin_object(json, "ending");
    vector_each (variable, &variables) {
        SCOPED(text_deinit) struct text text = {0};
        if (variable->role != VARIABLE_RESULT)
            continue;
        value_format(&call->inspection->values, variable->object, &text);
        json_put_string(json, "result", text_string(&text));
    }
    if (same_string(point_located(finished->point)->label, "failed"))
        json_put_string(json, "error", last_error_above(call, *finished) ?: "an error");
    json_end_object(json);
}

// What a frame's memory says, whether or not a thread is still in its function.
static struct error *rest(struct call *call)
{
    struct frame_finder *finder = &call->inspection->finder;
    struct coroutine coroutine;
    QUERY_ANSWER(call);
    if (!finder->at(finder, query_number(call, 0), &coroutine))
        return NULL;
    struct resume_site site;
    type_resume_site(coroutine.point->type, &site);
    json_put_string(&json, "state", coroutine_state_name(coroutine.state));
    json_put_site(&json, &site);
    json_put_number(&json, "line", point_located(coroutine.point)->place.line);
    if (coroutine.state == COROUTINE_FINISHED)
        put_ending(&json, call, &coroutine);

    SCOPED(vector_deinit) struct address_vector awaiters = {0};
    coroutine_awaiters(&coroutine, &awaiters);
    if (awaiters.count > 0 && finder->at(finder, awaiters.items[0], &coroutine) &&
        type_resume_site(coroutine.point->type, &site)) {
        json_begin_object(&json, "awaiter");
        json_put_number(&json, "address", coroutine.address);
        json_put_site(&json, &site);
        json_end_object(&json);
    }
    return NULL;
}

// 0 if there is none.
static int first_line(const struct line_stop_vector *stops)
{
    int first = 0;
    vector_each (stop, stops)
        first = stop->line && (!first || stop->line < first) ? stop->line : first;
    return first;
}

// Where the body's first line is, if the compiler has copied that into its start-up code. Later
// lines will not do: Clang credits parts of the start-up code to any line of the body.
static void put_first_stops(struct json *json, const struct body *body, const struct body *copy)
{
    SCOPED(vector_deinit) struct line_stop_vector stops = {0}, resumed = {0};
    if (copy->copy_name) {
        body_stops(copy, copy->opening_line, &stops);
        body_stops(body, body->opening_line, &resumed);
    }
    int first = first_line(&stops);
    bool is_first = first && first <= (first_line(&resumed) ?: first);
    json_begin_array(json, "first_stops");
    vector_each (stop, &stops)
        if (is_first && stop->line == first)
            json_put_number(json, NULL, (int64_t)stop->address);
    json_end_array(json);
}

// A plan, if the frame is in a coroutine's start-up code.
static struct error *start(struct call *call)
{
    struct chain chain = query_frame(call);
    const struct trace_frame *frame = chain.frame;
    if (!frame)
        return chain.error;
    QUERY_ANSWER(call);
    bool is_in_body = false;
    if (frame->coroutine && frame->native) {
        struct body body = body_of_type(call->inspection, frame->coroutine->point->type);
        is_in_body = body_holds_line(&body, frame->place.line);
    }
    for (size_t i = 0; frame->native && i < call->inspection->models.count; i++) {
        struct model *model = call->inspection->models.items[i];
        const struct coroutine_type *type =
            model->ops->created_by ? model->ops->created_by(model, frame->native) : NULL;
        struct resume_site site;
        if (!type || !type_resume_site(type, &site))
            continue;
        struct body own = body_of_type(call->inspection, type);
        struct body body = body_in_frame(&own, frame->native);
        put_first_stops(&json, &own, &body);
        is_in_body = body_holds_line(&body, frame->place.line);
        if (!is_in_body || !frame->coroutine || !frame->coroutine->address)
            put_plan(&json, call->inspection, type, &site, frame->native,
                     is_in_body ? frame->place.line : body.opening_line);
        break;
    }
    json_put_bool(&json, "is_in_body", is_in_body);
    return NULL;
}

// The selected thread's registers, and those of them that point to a frame with this entry.
static struct error *held(struct call *call)
{
    struct inspection *inspection = call->inspection;
    if (inspection->target->threads.count == 0)
        return error_new("no thread is stopped; stop one with `interrupt`");
    const struct registers *registers = &inspection->target->threads.items[0].registers;
    SCOPED(vector_deinit) struct address_vector frames = {0};
    SCOPED(vector_deinit) struct address_vector others = {0};
    for (size_t i = 0; i < architecture.register_count; i++) {
        struct coroutine coroutine;
        struct resume_site site;
        bool is_frame =
            inspection->finder.at(&inspection->finder, registers->values[i], &coroutine) &&
            type_resume_site(coroutine.point->type, &site) && site.entry == query_number(call, 0);
        vector_push(is_frame ? &frames : &others, registers->values[i]);
    }
    QUERY_ANSWER(call);
    put_numbers(&json, "frames", &frames);
    put_numbers(&json, "others", &others);
    return NULL;
}

const struct verb follow_query = QUERY("follow", 2, follow); // ADDRESS LINE; 0 for its own
const struct verb rest_query = QUERY("rest", 1, rest);       // ADDRESS
const struct verb start_query = QUERY("start", 2, start);    // CHAIN INDEX
const struct verb held_query = QUERY("held", 1, held);       // ENTRY
