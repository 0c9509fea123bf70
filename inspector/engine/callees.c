// Queries for `coro step` and `coro finish`: where a body enters other code of the user's, and
// where it hands over its result.
#include "engine/callees.h"

#include "base/names.h"
#include "code/calls.h"
#include "engine/body.h"
#include "engine/queries.h"
#include "runtime/code.h"
#include "value/thrown.h"

static bool is_called(const struct function_info *info, const char *name)
{
    return name_has_stem(info->name, name);
}

// The language fixes these names. An awaitable's or a promise's other methods serve them.
bool runs_coroutines(const struct source_frame *frame)
{
    if (!frame->scope)
        return false;
    const struct function_info *info = scope_function_info(scope_function(frame->scope));
    static const char *const methods[] = {"await_ready", "await_suspend", "operator co_await",
                                          "get_return_object"};
    // corolib's macros put the second beside each coroutine.
    if (is_called(info, "operator co_await") || ends_with(info->name ?: "", "_start_point_"))
        return true;
    if (!info->owner || !info->name)
        return false;
    size_t length = name_stem_length(info->name + (info->name[0] == '~'));
    const char *owner = type_unalias(info->owner)->name;
    bool makes_or_ends = owner && name_stem_length(owner) == length &&
                         strncmp(owner, info->name + (info->name[0] == '~'), length) == 0;
    if (starts_with(info->name, "await_") && type_method_result(info->owner, "await_resume"))
        return true;
    for (size_t i = 0; makes_or_ends && i < COUNT_OF(methods); i++)
        if (type_method_result(info->owner, methods[i]))
            return true;
    return type_method_result(info->owner, "initial_suspend") ||
           type_method_result(info->owner, "return_value") ||
           type_method_result(info->owner, "return_void");
}

bool is_worth_entering(struct inspection *inspection, const struct source_frame *frame, uint64_t pc)
{
    if (!frame->scope || !frame->place.line)
        return false;
    const struct function_info *info = scope_function_info(scope_function(frame->scope));
    bool is_lambda = is_called(info, "operator()");
    return (!info->is_artificial || is_lambda) && !runs_coroutines(frame) &&
           !runtimes_library_of(&inspection->runtimes,
                                code_name_of(frame, target_module_at(inspection->target, pc)));
}

// The bodies of one coroutine: its resume function, and the copy that runs now, if there is one.
struct bodies {
    struct body each[2];
    size_t count;
};

static struct error *find_bodies(struct call *call, struct bodies *out)
{
    struct inspection *inspection = call->inspection;
    struct coroutine coroutine;
    TRY(inspection_resolve(inspection, call->operands.items[0], &coroutine));
    const struct running_coroutine *running =
        tracer_find_running(inspection->tracer, coroutine.address);
    *out = (struct bodies){{body_of_type(inspection, coroutine.point->type)}};
    if (running && running->frame->native)
        out->each[1] = body_in_frame(&out->each[0], running->frame->native);
    out->count = !out->each[0].function ? 0 : out->each[1].copy_name ? 2 : 1;
    return NULL;
}

// Where a body calls a function, or runs a statement of one that it has inlined.
struct visit {
    const struct body *body;
    uint64_t address;
    bool is_call;
    uint64_t target; // of a direct call; else 0
};

static void visit_callees(const struct bodies *bodies, void (*visit)(struct visit, struct json *),
                          struct json *json)
{
    for (const struct body *body = bodies->each; body < bodies->each + bodies->count; body++) {
        struct debuginfo *debuginfo = body->inspection->debuginfo;
        for (size_t i = 0; i < body->function->range_count; i++) {
            struct range range = body->function->ranges[i];
            struct instruction instruction;
            for (uint64_t at = range.start;
                 at < range.end && code_instruction_at(debuginfo_code(debuginfo), at, &instruction);
                 at += instruction.length) {
                bool is_direct = instruction.source.kind == OPERAND_NUMBER;
                if (instruction.operation == OP_CALL)
                    visit((struct visit){body, at, true, is_direct ? instruction.source.number : 0},
                          json);
            }
            const struct line_row *rows;
            for (size_t j = 0, count = debuginfo_lines_in(debuginfo, range, &rows); j < count; j++)
                if (!rows[j].ends_sequence && range_holds(range, rows[j].address))
                    visit((struct visit){body, rows[j].address}, json);
        }
    }
}

// The function that a visit is about: the one called, or the innermost that is inlined. Its scope
// is NULL if that is not known.
static struct source_frame callee_of(struct visit visit)
{
    const struct source_frame *frames;
    struct debuginfo *debuginfo = visit.body->inspection->debuginfo;
    if (visit.is_call && !visit.target)
        return (struct source_frame){0};
    size_t count = debuginfo_frames_at(debuginfo, visit.target ?: visit.address, &frames);
    if (visit.is_call)
        return frames[count - 1];
    return count > 1 && !same_string(frames[0].function, visit.body->copy_name)
               ? frames[0]
               : (struct source_frame){0};
}

// Where a call through a pointer or the PLT leads is learnt by taking it.
static void put_if_entrance(struct visit visit, struct json *json)
{
    struct source_frame callee = callee_of(visit);
    if (body_holds_line(visit.body, body_line_at(visit.body, visit.address)) &&
        (callee.scope
             ? is_worth_entering(visit.body->inspection, &callee, visit.target ?: visit.address)
             : visit.is_call)) {
        json_begin_array(json, NULL);
        json_put_number(json, NULL, (int64_t)visit.address);
        json_put_bool(json, NULL, visit.is_call);
        json_end_array(json);
    }
}

// Any coroutine of the user's may turn out to be the one that is awaited.
static void put_sites(struct json *json, struct inspection *inspection)
{
    SCOPED(vector_deinit) struct coroutine_type_vector types = {0};
    models_types(&inspection->models, &types);
    json_begin_array(json, "coroutines");
    vector_each (type, &types) {
        struct resume_site site;
        const struct source_frame *frames;
        if (!type_resume_site(*type, &site))
            continue;
        size_t count = debuginfo_frames_at(inspection->debuginfo, site.entry, &frames);
        struct code_name name =
            code_name_of(&frames[count - 1], target_module_at(inspection->target, site.entry));
        name.function = (*type)->function;
        if (!frames[0].scope || runtimes_library_of(&inspection->runtimes, name))
            continue;
        json_begin_object(json, NULL);
        json_put_site(json, &site);
        json_end_object(json);
    }
    json_end_array(json);
}

static struct error *answer_entrances(struct call *call)
{
    struct bodies bodies;
    TRY(find_bodies(call, &bodies));
    QUERY_ANSWER(call);
    json_begin_array(&json, "places");
    visit_callees(&bodies, put_if_entrance, &json);
    json_end_array(&json);
    put_sites(&json, call->inspection);
    return NULL;
}

static bool is_return_value(const struct source_frame *frame)
{
    return frame->scope &&
           is_called(scope_function_info(scope_function(frame->scope)), "return_value");
}

// Unoptimised code has its arguments in place only from its second line on.
static void put_if_return(struct visit visit, struct json *json)
{
    struct debuginfo *debuginfo = visit.body->inspection->debuginfo;
    const struct source_frame *frames;
    size_t count = debuginfo_frames_at(debuginfo, visit.address, &frames);
    for (size_t i = 0; !visit.is_call && i + 1 < count; i++)
        if (is_return_value(&frames[i]))
            json_put_number(json, NULL, (int64_t)visit.address);
    struct source_frame callee = callee_of(visit);
    if (!visit.is_call || !is_return_value(&callee))
        return;
    const struct line_row *rows;
    struct range function = code_function_at(debuginfo_code(debuginfo), visit.target);
    json_put_number(json, NULL, (int64_t)visit.target);
    for (size_t i = 0, rows_count = debuginfo_lines_in(debuginfo, function, &rows); i < rows_count;
         i++) {
        if (rows[i].address > visit.target && range_holds(function, rows[i].address)) {
            json_put_number(json, NULL, (int64_t)rows[i].address);
            break;
        }
    }
}

// The handler that the compiler puts around the whole body belongs to none of its lines.
static void put_if_catch(struct visit visit, struct json *json)
{
    if (!visit.target || body_holds_line(visit.body, body_line_at(visit.body, visit.address)))
        return;
    struct debuginfo *debuginfo = visit.body->inspection->debuginfo;
    uint64_t slot = stub_at(debuginfo_code(debuginfo), visit.target).slot;
    const struct symbol *symbol = debuginfo_symbol_at(debuginfo, visit.target);
    const char *name = slot ? debuginfo_import_at(debuginfo, slot) : symbol ? symbol->name : NULL;
    if (same_string(name, "__cxa_begin_catch"))
        json_put_number(json, NULL, (int64_t)visit.address);
}

static struct error *answer_endings(struct call *call)
{
    struct bodies bodies;
    TRY(find_bodies(call, &bodies));
    QUERY_ANSWER(call);
    json_begin_array(&json, "returns");
    visit_callees(&bodies, put_if_return, &json);
    json_end_array(&json);
    json_begin_array(&json, "catches");
    visit_callees(&bodies, put_if_catch, &json);
    json_end_array(&json);
    return NULL;
}

// At one of the "catches", the first argument is the exception's header for the unwinder.
static struct error *answer_caught(struct call *call)
{
    struct inspection *inspection = call->inspection;
    uint64_t header = 0;
    if (inspection->target->threads.count > 0)
        registers_get(&inspection->target->threads.items->registers, architecture.arguments[0],
                      &header);
    uint64_t thrown = thrown_behind_header(inspection->target, header + EXCEPTION_CLASS_DISTANCE);
    uint64_t pc = query_number(call, 0);
    SCOPED(text_deinit) struct text text = {0};
    if (thrown)
        thrown_format(&inspection->values, thrown, &(struct address_vector){&pc, 1}, &text);
    QUERY_ANSWER(call);
    json_put_string(&json, "text", thrown ? text.chars : "an exception that is not C++'s");
    return NULL;
}

const struct verb entrances_query = QUERY("entrances", 1, answer_entrances); // ADDRESS
const struct verb endings_query = QUERY("endings", 1, answer_endings);       // ADDRESS
const struct verb caught_query = QUERY("caught", 1, answer_caught);          // PC
