#include "base/map.h"
#include "command/verb.h"
#include "report/show_report.h"

static struct coroutine outermost(struct inspection *inspection, struct coroutine coroutine)
{
    SCOPED(map_deinit) struct map seen = {0};
    SCOPED(vector_deinit) struct address_vector awaiters = {0};
    struct coroutine parent;
    while (map_add(&seen, coroutine.address)) {
        awaiters.count = 0;
        coroutine_awaiters(&coroutine, &awaiters);
        if (awaiters.count > 0 &&
            inspection->finder.at(&inspection->finder, awaiters.items[0], &parent))
            coroutine = parent;
    }
    return coroutine;
}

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

static struct error *run(struct call *call)
{
    struct coroutine coroutine;
    TRY(inspection_resolve(call->inspection, call->operands.items[0], &coroutine));
    struct portrait portrait = {&coroutine, .with_raw_bytes = call_option(call, "raw") != NULL};
    portrait.broken_link = coroutine_awaiters(&coroutine, &portrait.awaiters);
    struct wait wait;
    if (coroutine_wait(&coroutine, true, &call->arena, &wait))
        portrait.wait = &wait;
    struct task_info task;
    struct coroutine root = outermost(call->inspection, coroutine);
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
    .operands = "ADDRESS",
    .least_operands = 1,
    .most_operands = 1,
    .summary = "show one coroutine: its state, variables and what it waits for",
    .details = "ADDRESS is a frame's address, or enough of its last hex digits to be unique.\n"
               "Only the variables that are alive at this point are shown.",
    .examples = "coro show 0x55d0c840 -c core\n"
                "coro show c840 --raw -p 4211",
    .options =
        (const struct option_spec[]){
            {"raw", 0, NULL, "add every member's offset and bytes, alive or not"},
            {0},
        },
    .skips_scan = never_scans,
    .run = run,
};
