// Queries for navigation, the frame filter, the printers and the help.
#include "command/help.h"
#include "command/options.h"
#include "engine/callees.h"
#include "engine/queries.h"
#include "engine/type_route.h"
#include "report/coroutine_report.h"
#include "report/trace_report.h"

static struct chain find_chain(struct call *call)
{
    struct inspection *inspection = call->inspection;
    const struct thread_vector *threads = &inspection->target->threads;
    if (strcmp(call->operands.items[0], "thread") == 0)
        return threads->count > 0
                   ? (struct chain){trace_thread(inspection->tracer, threads->items)}
                   : (struct chain){.error = error_new("no thread is stopped; use `interrupt`")};
    struct coroutine *coroutine = ARENA_NEW(&call->arena, struct coroutine);
    struct error *error = inspection_resolve(inspection, call->operands.items[0], coroutine);
    return error
               ? (struct chain){.error = error}
               : (struct chain){trace_coroutine(inspection->tracer, coroutine), coroutine->address};
}

struct chain query_frame(struct call *call)
{
    struct chain chain = find_chain(call);
    if (chain.trace && query_number(call, 1) < chain.trace->frame_count)
        chain.frame = &chain.trace->frames[query_number(call, 1)];
    else if (chain.trace)
        chain.error = error_new("the selected frame is gone; choose one with `coro frame`");
    return chain;
}

// Enough for GDB to find the same frame among its own, which it numbers differently.
static void put_native(struct json *json, const struct native_frame *native)
{
    json_begin_object(json, "native");
    json_put_number(json, "pc", registers_pc(&native->activation->registers));
    json_put_number(json, "sp", registers_sp(&native->activation->registers));
    json_put_number(json, "inline_depth", scope_inline_depth(native->source->scope));
    json_end_object(json);
}

static void put_frame(struct json *json, struct inspection *inspection,
                      const struct trace_frame *frame)
{
    SCOPED(text_deinit) struct text text = {0};
    json_begin_object(json, NULL);
    format_function(frame->function, &text);
    json_put_string(json, "function", text_string(&text));
    json_put_place(json, frame->place);
    json_put_number(json, "cfa", frame->native ? frame->native->activation->cfa : 0);
    if (frame->native) {
        const struct source_frame *source = frame->native->source;
        put_native(json, frame->native);
        json_put_bool(json, "runs_coroutines", runs_coroutines(source));
        json_put_bool(json, "is_worth_entering",
                      frame->coroutine
                          ? !frame->library
                          : is_worth_entering(inspection, source, frame->native->activation->pc));
    }
    if (frame->coroutine) {
        struct resume_site site;
        type_resume_site(frame->coroutine->point->type, &site);
        json_put_number(json, "entry", site.entry);
        json_put_number(json, "address", frame->coroutine->address);
    }
    json_end_object(json);
}

static struct error *answer_frames(struct call *call)
{
    struct chain chain = find_chain(call);
    const struct trace *trace = chain.trace;
    if (!trace)
        return chain.error;
    QUERY_ANSWER(call);
    json_put_known(&json, "thread", trace->thread ? trace->thread->id : 0);
    json_put_known(&json, "address", chain.address);
    json_begin_array(&json, "frames");
    for (size_t i = 0; i < trace->frame_count; i++)
        put_frame(&json, call->inspection, &trace->frames[i]);
    json_end_array(&json);
    return NULL;
}

static struct error *print_frame(struct call *call)
{
    struct chain chain = query_frame(call);
    const struct trace_frame *frame = chain.frame;
    if (!frame)
        return chain.error;
    print_trace_frame(call->output, call->inspection, chain.trace, frame - chain.trace->frames);
    return NULL;
}

static struct error *describe(struct call *call)
{
    const struct value_context *values = &call->inspection->values;
    SCOPED(text_deinit) struct text text = {0};
    bool is_live = values->describe_coroutine(values->context, query_number(call, 0), &text);
    const struct symbol *symbol =
        is_live ? NULL : debuginfo_symbol_at(values->debuginfo, query_number(call, 0));
    if (!is_live)
        text_append(&text, symbol && strcasestr(symbol->name, "noop") ? "the no-op coroutine"
                                                                      : "no live coroutine");
    QUERY_ANSWER(call);
    json_put_bool(&json, "live", is_live);
    json_put_string(&json, "text", text_string(&text));
    return NULL;
}

static bool deliver_nothing(__attribute__((unused)) struct output *output,
                            __attribute__((unused)) const char *bytes,
                            __attribute__((unused)) size_t size)
{
    return true;
}

static void put_verb(struct json *json, const struct verb *verb)
{
    json_begin_object(json, NULL);
    json_put_string(json, "name", verb->name);
    json_put_string(json, "summary", verb->summary);

    SCOPED(output_deinit) struct output help = {.deliver = deliver_nothing, .is_held = true};
    print_verb_help(&help, verb, true);
    json_put_string(json, "help", text_string(&help.buffer));

    SCOPED(vector_deinit) struct option_specs specs = {0};
    verb_options(verb, true, &specs);
    json_begin_array(json, "options");
    for (size_t i = 0; i < specs.count; i++) {
        json_begin_object(json, NULL);
        json_put_string(json, "name", specs.items[i]->name);
        json_put_string(json, "letter", (char[]){specs.items[i]->letter, '\0'});
        json_put_string(json, "argument", specs.items[i]->argument);
        json_end_object(json);
    }
    json_end_array(json);
    json_end_object(json);
}

static struct error *list_verbs(struct call *call)
{
    QUERY_ANSWER(call);
    json_put_string(&json, "version", CORO_VERSION);
    json_begin_array(&json, "verbs");
    for (const struct verb *const *verb = verbs; *verb; verb++)
        put_verb(&json, *verb);
    json_end_array(&json);
    return NULL;
}

const struct verb frames_query = QUERY("frames", 1, answer_frames);         // CHAIN
const struct verb print_frame_query = QUERY("print-frame", 2, print_frame); // CHAIN INDEX
const struct verb describe_query = QUERY("describe", 1, describe);          // ADDRESS
const struct verb verbs_query = QUERY("verbs", 0, list_verbs, .target = VERB_OPENS_TARGETS);
