#include <errno.h>

#include "analysis/summary/groups.h"
#include "analysis/summary/groups_of_threads.h"
#include "command/library_option.h"
#include "command/options.h"
#include "report/trace_report.h"

struct printer {
    struct call *call;
    struct json json;
    struct map notes_given;
    size_t printed;
};

static void emit(struct printer *printer, struct trace_view view)
{
    struct call *call = printer->call;
    view.with_variables = call_option(call, "full") != NULL;
    view.with_library_frames = shows_library_frames(call);
    view.notes_given = &printer->notes_given;
    if (call->json) {
        json_put_trace(&printer->json, call->inspection, &view);
        return;
    }
    output_string(call->output, printer->printed++ > 0 ? "\n" : "");
    print_trace(call->output, call->inspection, &view);
}

static void emit_all(struct printer *printer)
{
    struct inspection *inspection = printer->call->inspection;
    const struct snapshot *snapshot = inspection_snapshot(inspection);
    SCOPED(thread_groups_deinit) struct thread_groups threads;
    thread_groups_init(&threads, inspection);
    vector_each (group, &threads)
        emit(printer,
             (struct trace_view){group->trace, group->ids.count, .thread_ids = group->ids.items});

    SCOPED(chain_groups_deinit) struct chain_groups chains;
    chain_groups_init(&chains, snapshot);
    vector_each (index, &chains.ranked) {
        const struct chain_path *path = &chains.paths.items[*index];
        const struct coroutine *member = &snapshot->coroutines[path->member];
        emit(printer, (struct trace_view){trace_coroutine(inspection->tracer, member),
                                          path->chain_count, path->inferred_count});
    }
}

static unsigned register_number(const char *name)
{
    if (strcmp(name, "pc") == 0)
        return architecture.pc;
    if (strcmp(name, "sp") == 0)
        return architecture.sp;
    if (strcmp(name, "fp") == 0)
        return architecture.frame_pointer;
    unsigned number = 0;
    while (number < architecture.register_count &&
           !same_string(name, architecture.register_names[number]))
        number++;
    return number;
}

// Addresses are in hex, with or without "0x".
static struct error *parse_address(const char *text, uint64_t *out)
{
    char *end;
    errno = 0;
    *out = strtoull(text, &end, 16);
    return errno || end == text || *end || strchr(text, '-')
               ? error_new("'%s' is not an address; give it in hex, as in 0x7f3a1c00", text)
               : NULL;
}

static struct error *parse_registers(char *list, struct registers *out)
{
    for (char *rest, *name = strtok_r(list, ", ", &rest); name;
         name = strtok_r(NULL, ", ", &rest)) {
        char *value = strchr(name, '=');
        if (value)
            *value++ = '\0';
        unsigned number = register_number(name);
        if (number == architecture.register_count || !value)
            return error_new("--registers does not understand '%s'; write pc=0x...,sp=0x... and "
                             "any of %s's general registers",
                             name, architecture.name);
        uint64_t word;
        TRY(parse_address(value, &word));
        registers_set(out, number, word);
    }
    uint64_t unused;
    if (!registers_get(out, architecture.pc, &unused) ||
        !registers_get(out, architecture.sp, &unused))
        return error_new("--registers needs both pc and sp, as in pc=0x401136,sp=0x7ffd2c40");
    return NULL;
}

static struct error *trace_saved_state(struct call *call, const struct trace **out)
{
    struct registers registers = {0};
    const char *context = call_option(call, "context");
    if (context) {
        uint64_t address;
        TRY(parse_address(context, &address));
        TRY(tracer_read_context(call->inspection->tracer, address, &registers));
    } else {
        TRY(parse_registers(arena_string(&call->arena, call_option(call, "registers")),
                            &registers));
    }
    *out = trace_registers(call->inspection->tracer, &registers);
    return NULL;
}

static struct error *trace_chosen_thread(struct call *call, const struct trace **out)
{
    const char *wanted = call_option(call, "thread");
    int id = 0;
    if (wanted)
        TRY(parse_id("thread", wanted, &id));
    vector_each (thread, &call->inspection->target->threads) {
        if (!wanted || thread->id == id) {
            *out = trace_thread(call->inspection->tracer, thread);
            return NULL;
        }
    }
    return wanted ? error_new("no thread has the id %d; `coro bt --all` gives their ids", id)
                  : error_new("the target has no threads; `coro list` may still find coroutines");
}

// Leaves the trace NULL for --all.
static struct error *choose_trace(struct call *call, const struct trace **out)
{
    bool all = call_option(call, "all"), thread = call_option(call, "thread");
    bool context = call_option(call, "context"), registers = call_option(call, "registers");
    if (call->operands.count + all + thread + context + registers > 1)
        return error_new("give only one of ADDRESS, --all, --thread, --context and --registers");
    if (context || registers)
        return trace_saved_state(call, out);
    if (call->operands.count == 0)
        return all ? NULL : trace_chosen_thread(call, out);
    struct coroutine *coroutine = ARENA_NEW(&call->arena, struct coroutine);
    TRY(inspection_resolve(call->inspection, call->operands.items[0], coroutine));
    *out = trace_coroutine(call->inspection->tracer, coroutine);
    return NULL;
}

static struct error *run(struct call *call)
{
    const struct trace *trace = NULL;
    TRY(choose_trace(call, &trace));
    struct printer printer = {call};
    if (call->json) {
        printer.json = json_begin_answer(call->output);
        json_begin_array(&printer.json, "backtraces");
    }
    if (trace)
        emit(&printer, (struct trace_view){trace, .count = 1});
    else
        emit_all(&printer);
    if (call->json) {
        json_end_array(&printer.json);
        json_end_answer(&printer.json);
    }
    map_deinit(&printer.notes_given);
    return NULL;
}

static bool skips_scan(const struct call *call)
{
    return !call_option(call, "all");
}

const struct verb bt_verb = {
    .name = "bt",
    .operands = "[ADDRESS]",
    .most_operands = 1,
    .summary = "print the logical backtrace of a thread, a coroutine, or all of them",
    .details = "With no ADDRESS, the crashed or selected thread. Innermost first: after a running\n"
               "coroutine come those that await it, then the native frames that resumed it.",
    .examples = "coro bt -c core\n"
                "coro bt --all -p 4211\n"
                "coro bt c840 --full -c core",
    .options =
        (const struct option_spec[]){
            {"all", 'a', NULL, "every thread and suspended chain, identical ones merged"},
            {"full", 'f', NULL, "with each frame's variables"},
            LIBRARY_FRAMES_OPTION,
            {"thread", 't', "ID", "the thread with this kernel id (LWP)"},
            {"context", 0, "ADDRESS", "the stack saved in a ucontext_t or a jmp_buf"},
            {"registers", 0, "LIST", "the stack at pc=0x...,sp=0x...[,rbp=0x...]"},
            {0},
        },
    .skips_scan = skips_scan,
    .run = run,
};
