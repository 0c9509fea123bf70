#include "analysis/frame_query.h"
#include "command/options.h"
#include "report/show_report.h"
#include "report/variable_report.h"

static void find_variables(struct call *call, struct portrait *portrait)
{
    struct tracer *tracer = call->inspection->tracer;
    const struct coroutine *coroutine = portrait->coroutine;
    const struct running_coroutine *running = tracer_find_running(tracer, coroutine->address);
    portrait->thread = running ? running->trace->thread : NULL;
    if (coroutine_is_stackful(coroutine)) {
        portrait->stack = trace_coroutine(tracer, coroutine);
        for (size_t i = 0; i < portrait->stack->frame_count; i++) {
            const struct trace_frame *frame = &portrait->stack->frames[i];
            if (frame->link == TRACE_SWITCHED_BY)
                break;
            trace_frame_variables(frame, &call->arena, &portrait->variables);
        }
    } else if (running) {
        portrait->note = trace_frame_variables(running->frame, &call->arena, &portrait->variables);
    } else {
        portrait->note = coroutine_variables(coroutine, NULL, &call->arena, &portrait->variables);
    }
}

static struct error *show_value(struct call *call, const struct coroutine *coroutine,
                                const char *text, struct json *json)
{
    struct frame_query *query;
    TRY(frame_query_create(call->inspection, "show", text, &query));
    struct outcome outcome = frame_query_value(query, coroutine);
    struct error *error = frame_query_review(query, "this frame has no");
    if (!error && call->json)
        json_put_outcome(json, call->inspection, text, &outcome);
    else if (!error)
        print_outcome(json->output, call->inspection, text, &outcome);
    frame_query_destroy(query);
    return error;
}

// Nothing is written until all are known to be free of mistakes.
static struct error *show_values(struct call *call, const struct coroutine *coroutine)
{
    struct output values = *call->output;
    values.buffer = (struct text){0};
    values.is_held = true;
    struct json json = {&values};
    struct error *error = NULL;
    for (size_t i = 1; !error && i < call->operands.count; i++)
        error = show_value(call, coroutine, call->operands.items[i], &json);
    if (!error && call->json) {
        json = json_begin_answer(call->output);
        json_put_address(&json, "address", coroutine->address);
        json_begin_array(&json, "variables");
        output_string(call->output, text_string(&values.buffer));
        json_end_array(&json);
        json_end_answer(&json);
    } else if (!error) {
        output_string(call->output, text_string(&values.buffer));
    }
    text_deinit(&values.buffer);
    return error;
}

static struct error *run(struct call *call)
{
    struct coroutine coroutine;
    TRY(inspection_resolve(call->inspection, call->operands.items[0], &coroutine));
    if (call->operands.count > 1)
        return show_values(call, &coroutine);
    struct portrait portrait = {&coroutine, .with_raw_bytes = call_option(call, "raw") != NULL};
    portrait.broken_link = coroutine_awaiters(&coroutine, &portrait.awaiters);
    struct wait wait;
    if (coroutine_wait(&coroutine, true, &call->arena, &wait))
        portrait.wait = &wait;
    struct task_info task;
    struct coroutine root = coroutine_outermost(coroutine);
    if (coroutine_task(&root, &call->arena, &task))
        portrait.task = &task;
    find_variables(call, &portrait);

    if (call->json) {
        struct json json = json_begin_answer(call->output);
        json_put_portrait(&json, call->inspection, &portrait);
        json_end_answer(&json);
    } else {
        print_portrait(call->output, call->inspection, &portrait);
    }
    vector_deinit(&portrait.awaiters);
    vector_deinit(&portrait.variables);
    return NULL;
}

const struct verb show_verb = {
    .name = "show",
    .operands = "ADDRESS [EXPR]...",
    .least_operands = 1,
    .most_operands = SIZE_MAX,
    .summary = "show one coroutine: its state, variables and what it waits for",
    .details = "ADDRESS is a frame's address, or enough of its last hex digits to be unique.\n"
               "Only the variables that are alive at this point are shown.\n"
               "With expressions, as --where takes them, only their values are.",
    .examples = "coro show 0x55d0c840 -c core\n"
                "coro show c840 request.headers 'items[0]' --depth 8 -c core\n"
                "coro show c840 --raw -p 4211",
    .options =
        (const struct option_spec[]){
            {"raw", 0, NULL, "add every member's offset and bytes, alive or not"},
            DEPTH_OPTION,
            {0},
        },
    .skips_scan = never_scans,
    .run = run,
};
