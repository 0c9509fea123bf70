#include <errno.h>

#include "analysis/summary/groups.h"
#include "analysis/summary/groups_of_threads.h"
#include "command/habits.h"
#include "command/library_option.h"
#include "command/options.h"
#include "command/where.h"
#include "report/trace_report.h"

// What the operands ask for, in any order, as GDB's `bt full 10` has it.
struct request {
    const char *address;
    size_t frame_limit; // 0 for none
    bool is_full;
};

static struct error *read_request(const struct call *call, struct request *out)
{
    *out = (struct request){.is_full = call_option(call, "full") != NULL};
    vector_each (word, &call->operands) {
        if (same_string(*word, "full"))
            out->is_full = true;
        else if (is_frame_count(*word) && !out->frame_limit)
            out->frame_limit = strtoul(*word, NULL, 10);
        else if (!out->address)
            out->address = *word;
        else
            return error_new("bt does not expect '%s'; see `coro bt --help`", *word);
    }
    return NULL;
}

struct printer {
    struct call *call;
    struct request request;
    struct json json;
    struct map notes_given;
    size_t printed;
};

static void emit(struct printer *printer, struct trace_view view)
{
    struct call *call = printer->call;
    struct trace innermost = *view.trace;
    size_t limit = printer->request.frame_limit;
    size_t left_out = limit && limit < innermost.frame_count ? innermost.frame_count - limit : 0;
    if (left_out > 0) {
        innermost.end_reason = call->json ? "more frames follow than were asked for" : NULL;
        innermost.frame_count = limit;
        view.trace = &innermost;
    }
    view.with_variables = printer->request.is_full;
    view.with_library_frames = shows_library_frames(call);
    view.notes_given = &printer->notes_given;
    if (call->json) {
        json_put_trace(&printer->json, call->inspection, &view);
        return;
    }
    output_string(call->output, printer->printed++ > 0 ? "\n" : "");
    print_trace(call->output, call->inspection, &view);
    if (left_out > 0)
        output_format(call->output,
                      "(%zu more frame%s. For an address that ends in %zu, write 0x%zu.)\n",
                      left_out, plural(left_out), limit, limit);
}

// NULL for all.
static const bool *choose_threads(struct call *call, const struct where *where)
{
    if (!where->query)
        return NULL;
    const struct thread_vector *threads = &call->inspection->target->threads;
    bool *is_kept = arena_allocate(&call->arena, threads->count, sizeof(*is_kept));
    for (size_t i = 0; i < threads->count; i++)
        is_kept[i] =
            where_keeps_thread(where, trace_thread(call->inspection->tracer, &threads->items[i]));
    return is_kept;
}

static void emit_all(struct printer *printer, const bool *kept_threads)
{
    struct inspection *inspection = printer->call->inspection;
    const struct snapshot *snapshot = inspection_snapshot(inspection);
    SCOPED(thread_groups_deinit) struct thread_groups threads;
    thread_groups_init(&threads, inspection, kept_threads);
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
    *out = untagged(strtoull(text, &end, 16));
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

static bool wants_all(const struct call *call)
{
    return call_option(call, "all") || call_option(call, "where");
}

// Leaves the trace NULL for --all.
static struct error *choose_trace(struct call *call, const char *address, const struct trace **out)
{
    bool all = wants_all(call), thread = call_option(call, "thread");
    bool context = call_option(call, "context"), registers = call_option(call, "registers");
    if ((address != NULL) + all + thread + context + registers > 1)
        return error_new("give only one of ADDRESS, --all%s, --thread, --context and --registers",
                         call_option(call, "where") ? " or --where" : "");
    if (context || registers)
        return trace_saved_state(call, out);
    if (!address)
        return all ? NULL : trace_chosen_thread(call, out);
    struct coroutine *coroutine = ARENA_NEW(&call->arena, struct coroutine);
    TRY(inspection_resolve(call->inspection, address, coroutine));
    *out = trace_coroutine(call->inspection->tracer, coroutine);
    return NULL;
}

// So that the C library's debug info is unpacked during the scan, and not after it.
static void expect_first_thread(struct inspection *inspection)
{
    const struct thread_vector *threads = &inspection->target->threads;
    uint64_t pc;
    if (threads->count > 0 && registers_get(&threads->items->registers, architecture.pc, &pc))
        debuginfo_expect_frames(inspection->debuginfo, &pc, 1);
}

static struct error *run(struct call *call)
{
    const struct trace *trace = NULL;
    struct printer printer = {call};
    TRY(read_request(call, &printer.request));
    TRY(choose_trace(call, printer.request.address, &trace));
    SCOPED(where_deinit) struct where where;
    TRY(where_init(&where, call));
    if (!trace) {
        expect_first_thread(call->inspection);
        where_mark(&where, call->inspection);
    }
    const bool *kept_threads = choose_threads(call, &where);
    TRY(where_review(&where, call));
    if (call->json) {
        printer.json = json_begin_answer(call->output);
        json_begin_array(&printer.json, "backtraces");
    }
    if (trace)
        emit(&printer, (struct trace_view){trace, .count = 1});
    else
        emit_all(&printer, kept_threads);
    if (call->json) {
        json_end_array(&printer.json);
        json_put_where(&printer.json, &where);
        json_end_answer(&printer.json);
    } else if (where.query && printer.printed == 0 && !where_print_if_none(&where, call->output)) {
        output_string(call->output, "No suspended or running coroutine matches.\n");
    }
    if (!call->json)
        print_probably_dead(call->output, where.probably_dead);
    map_deinit(&printer.notes_given);
    return NULL;
}

static bool skips_scan(const struct call *call)
{
    return !wants_all(call);
}

const struct verb bt_verb = {
    .name = "bt",
    .operands = "[ADDRESS] [COUNT]",
    .most_operands = 3,
    .summary = "print the logical backtrace of a thread, a coroutine, or all of them",
    .details = "With no ADDRESS, the crashed or selected thread. Innermost first: after a running\n"
               "coroutine come those that await it, then the native frames that resumed it.\n"
               "COUNT, of up to three digits, keeps only the innermost frames. As with GDB,\n"
               "`coro bt core`, `coro bt ./server core` and `coro bt 4211` name the target.",
    .examples = "coro bt -c core\n"
                "coro bt --all -p 4211\n"
                "coro bt --all -p 4211 --where 'user->name ~ \"ann\"'\n"
                "coro bt c840 --full -c core",
    .options =
        (const struct option_spec[]){
            {"all", 'a', NULL, "every thread and suspended chain, identical ones merged"},
            {"full", 'f', NULL, "with each frame's variables"},
            LIBRARY_FRAMES_OPTION,
            DEPTH_OPTION,
            WHERE_OPTION("chains with such a frame"),
            {"thread", 't', "ID", "the thread with this kernel id (LWP)"},
            {"context", 0, "ADDRESS", "the stack saved in a ucontext_t or a jmp_buf"},
            {"registers", 0, "LIST", "the stack at pc=0x...,sp=0x...[,rbp=0x...]"},
            {0},
        },
    .skips_scan = skips_scan,
    .run = run,
};
