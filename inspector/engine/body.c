#include "engine/body.h"

#include <limits.h>

#include "base/map.h"
#include "code/host.h"
#include "debuginfo/source.h"
#include "engine/dispatch.h"

enum {
    LOOK_AHEAD_LIMIT = 24,
    NOT_OURS = -1,
};

static bool decode(const struct body *body, uint64_t address, struct instruction *out)
{
    return code_instruction_at(debuginfo_code(body->inspection->debuginfo), address, out);
}

// The coroutine's line at an address; for a function that it inlines, the line of the call.
// 0 for no line in its file.
static int line_at(const struct body *body, uint64_t address, bool *is_in_callee)
{
    const struct source_frame *frames;
    size_t count = debuginfo_frames_at(body->inspection->debuginfo, address, &frames);
    size_t own = body->copy_name ? 0 : count - 1;
    while (body->copy_name && own < count && !same_string(frames[own].function, body->copy_name))
        own++;
    if (is_in_callee)
        *is_in_callee = own > 0;
    if (own == count)
        return NOT_OURS;
    return same_string(frames[own].place.file, body->file) ? frames[own].place.line : 0;
}

int body_line_at(const struct body *body, uint64_t address)
{
    return line_at(body, address, NULL);
}

bool body_holds_line(const struct body *body, int line)
{
    return line > body->opening_line && line < body->closing_line;
}

static bool starts_with_brace(const struct body *body, int line)
{
    size_t length;
    const char *text = source_line_at(body->inspection->debuginfo,
                                      (struct source_place){body->file, line}, &length);
    return text && *text == '}';
}

static bool has_final_point(const struct coroutine_type *type, int line)
{
    SCOPED(arena_deinit) struct arena arena = {0};
    struct coroutine_layout layout = coroutine_type_layout(type, &arena);
    for (size_t i = 0; i < layout.point_count; i++) {
        struct point_mark mark;
        if (point_located(layout.points[i])->place.line == line &&
            !point_resume_mark(layout.points[i], &mark))
            return true;
    }
    return false;
}

static int last_line(const struct body *body)
{
    int last = 0;
    for (size_t i = 0; i < body->function->range_count; i++) {
        const struct line_row *rows;
        size_t count =
            debuginfo_lines_in(body->inspection->debuginfo, body->function->ranges[i], &rows);
        for (size_t j = 0; j < count; j++) {
            if (rows[j].place.line > last &&
                range_holds(body->function->ranges[i], rows[j].address)) {
                int line = line_at(body, rows[j].address, NULL);
                last = line > last ? line : last;
            }
        }
    }
    return last;
}

// Optimised code may have nothing left on the closing line.
static void note_if_closing(struct body *body, int line)
{
    if (line < body->closing_line &&
        (starts_with_brace(body, line) || has_final_point(body->type, line)))
        body->closing_line = line;
}

struct body body_of_type(struct inspection *inspection, const struct coroutine_type *type)
{
    struct body body = {.inspection = inspection, .type = type, .closing_line = INT_MAX};
    struct resume_site site;
    const struct line_row *rows;
    if (!type_resume_site(type, &site))
        return body;
    size_t count = debuginfo_lines_in(inspection->debuginfo,
                                      (struct range){site.entry, site.entry + 1}, &rows);
    // The function before may end with a row that covers no code.
    for (; count > 1 && !rows->is_statement; count--)
        rows++;
    body.function = count ? debuginfo_function_at(inspection->debuginfo, site.entry) : NULL;
    if (!body.function)
        return body;
    body.file = rows->place.file;
    body.opening_line = rows->place.line;
    body.last_line = last_line(&body);
    note_if_closing(&body, body.last_line);
    return body;
}

struct body body_in_frame(const struct body *body, const struct native_frame *frame)
{
    struct body copy = *body;
    copy.function = debuginfo_function_at(body->inspection->debuginfo, frame->activation->pc);
    if (copy.function == body->function || !copy.function || !body->function)
        return *body;
    copy.copy_name = frame->source->function;
    // GCC's start-up code opens at the brace, and its resume function at the name.
    int opening = line_at(&copy, scope_function_info(copy.function)->entry, NULL);
    if (opening > copy.opening_line)
        copy.opening_line = opening;
    int last = last_line(&copy);
    if (last > copy.last_line)
        note_if_closing(&copy, last);
    return copy;
}

static bool starts_statement(const struct body *body, uint64_t address)
{
    const struct line_row *rows;
    size_t count = debuginfo_lines_in(body->inspection->debuginfo,
                                      (struct range){address, address + 1}, &rows);
    for (size_t i = 0; i < count; i++)
        if (rows[i].address == address && rows[i].is_statement)
            return true;
    return false;
}

static bool has_effect(const struct instruction *instruction)
{
    return instruction->operation >= OP_CALL || instruction->writes_memory;
}

// After a suspension, optimised code may compute an earlier line's value again. Such code runs
// straight on to a later line, as the top of a loop does not.
static bool is_recomputed(const struct body *body, uint64_t address, int from_line)
{
    struct instruction instruction;
    for (size_t i = 0; i < LOOK_AHEAD_LIMIT; i++) {
        if (!decode(body, address, &instruction) || has_effect(&instruction))
            return false;
        address += instruction.length;
        int next = line_at(body, address, NULL);
        if (body_holds_line(body, next) && next > from_line)
            return true;
    }
    return false;
}

// It may also do some of a line's arithmetic early. A line that comes before it then follows, and
// the line itself is sure to come again.
static bool is_hoisted(const struct body *body, uint64_t address, int line, int from_line)
{
    bool has_left = false, is_overtaken = false;
    struct instruction instruction;
    for (size_t i = 0; i < LOOK_AHEAD_LIMIT; i++) {
        if (!decode(body, address, &instruction) || instruction.operation > OP_CALL ||
            (!has_left && has_effect(&instruction)))
            return false;
        address += instruction.length;
        int next = line_at(body, address, NULL);
        if (next == line && is_overtaken && starts_statement(body, address))
            return true;
        has_left |= next != line;
        is_overtaken |= body_holds_line(body, next) && next > from_line && next < line;
    }
    return false;
}

// Whether code belongs to the body, and is in its proper place for a step from `from_line`.
static bool is_worth_a_stop(const struct body *body, uint64_t address, int line, int from_line)
{
    if (!body_holds_line(body, line))
        return false;
    return line < from_line ? !is_recomputed(body, address, from_line)
                            : !is_hoisted(body, address, line, from_line);
}

// GCC may mark a statement's start at an instruction that it credits to another line. Stopping at
// the line's own first instruction lets a backtrace agree with the step.
static uint64_t first_own_instruction(const struct body *body, const struct line_row *row)
{
    uint64_t address = row->address;
    struct instruction instruction;
    for (size_t i = 0; i < LOOK_AHEAD_LIMIT && body_holds_line(body, row->place.line); i++) {
        if (line_at(body, address, NULL) == row->place.line)
            return address;
        if (!decode(body, address, &instruction) || instruction.operation >= OP_CALL)
            break;
        address += instruction.length;
    }
    return row->address;
}

// Clang credits some set-up, such as copying a parameter, to a later line that uses it.
static bool falls_out_of_body(const struct body *body, struct line_stop stop)
{
    struct instruction instruction;
    for (size_t i = 0; i < LOOK_AHEAD_LIMIT; i++, stop.address += instruction.length) {
        int line = line_at(body, stop.address, NULL);
        if (line != stop.line)
            return !body_holds_line(body, line);
        if (!decode(body, stop.address, &instruction) || instruction.operation >= OP_CALL)
            break;
    }
    return false;
}

static void drop_set_up(const struct body *body, struct line_stop_vector *stops)
{
    int first_line = INT_MAX;
    vector_each (stop, stops)
        first_line = stop->line > 0 && stop->line < first_line ? stop->line : first_line;
    size_t kept = 0;
    vector_each (stop, stops)
        if (stop->line <= first_line || !falls_out_of_body(body, *stop))
            stops->items[kept++] = *stop;
    stops->count = kept;
}

// Newer Clangs credit the dispatch to the line of some suspend point.
static void drop_dispatch(const struct body *body, struct line_stop_vector *stops)
{
    SCOPED(arena_deinit) struct arena arena = {0};
    SCOPED(map_deinit) struct map addresses = {0};
    struct coroutine_layout layout = coroutine_type_layout(body->type, &arena);
    for (size_t i = 0; i < layout.point_count; i++) {
        SCOPED(dispatch_deinit)
        struct dispatch dispatch = dispatch_follow(debuginfo_code(body->inspection->debuginfo),
                                                   body->function, layout.points[i], false);
        for (size_t j = 0; j < dispatch.chosen_at; j++)
            map_add(&addresses, dispatch.path.items[j]);
    }
    size_t kept = 0;
    vector_each (stop, stops)
        if (!map_find(&addresses, stop->address))
            stops->items[kept++] = *stop;
    stops->count = kept;
}

static void add_stops(const struct body *body, struct range range, int from_line,
                      struct line_stop_vector *out)
{
    const struct line_row *rows;
    size_t count = debuginfo_lines_in(body->inspection->debuginfo, range, &rows);
    int previous_line = 0;
    for (size_t i = 0; i < count; i++) {
        const struct line_row *row = &rows[i];
        if (!row->is_statement || row->ends_sequence || !range_holds(range, row->address))
            continue;
        bool is_in_callee;
        uint64_t address = same_string(row->place.file, body->file)
                               ? first_own_instruction(body, row)
                               : row->address;
        int line = line_at(body, address, &is_in_callee);
        bool goes_on = line == previous_line && is_in_callee;
        previous_line = line;
        if (line == NOT_OURS && !goes_on)
            vector_push(out, (struct line_stop){address, 0});
        else if (!goes_on && is_worth_a_stop(body, address, line, from_line))
            vector_push(out, (struct line_stop){address, line});
    }
}

void body_stops(const struct body *body, int from_line, struct line_stop_vector *out)
{
    for (size_t i = 0; body->function && i < body->function->range_count; i++)
        add_stops(body, body->function->ranges[i], from_line, out);
    if (!body->copy_name)
        drop_dispatch(body, out);
    else if (!body_holds_line(body, from_line))
        drop_set_up(body, out);
}

void body_exits(const struct body *body, struct address_vector *returns,
                struct address_vector *jumps)
{
    for (size_t i = 0; body->function && i < body->function->range_count; i++) {
        struct range range = body->function->ranges[i];
        struct instruction instruction;
        for (uint64_t at = range.start; at < range.end && decode(body, at, &instruction);
             at += instruction.length) {
            bool stays = instruction.source.kind == OPERAND_NUMBER &&
                         scope_holds(body->function, instruction.source.number);
            if (instruction.operation == OP_RETURN)
                vector_push(returns, at);
            else if (instruction.operation == OP_JUMP && !stays)
                vector_push(jumps, at);
        }
    }
}

// If so, the line that opens the function holds some of its author's code too.
static bool suspends_on_edge(const struct body *body)
{
    SCOPED(arena_deinit) struct arena arena = {0};
    struct coroutine_layout layout = coroutine_type_layout(body->type, &arena);
    for (size_t i = 0; i < layout.point_count; i++) {
        const struct suspend_point *point = point_located(layout.points[i]);
        struct point_mark mark;
        if (!same_string(point->label, "start") && point_resume_mark(point, &mark) &&
            point->place.line == body->opening_line)
            return true;
    }
    return false;
}

uint64_t body_landing(const struct body *body, const struct suspend_point *point)
{
    bool is_on_edge = point->place.line <= body->opening_line;
    // One that is given an error before its first line never starts.
    SCOPED(dispatch_deinit)
    struct dispatch dispatch = dispatch_follow(debuginfo_code(body->inspection->debuginfo),
                                               body->function, point, is_on_edge);
    bool may_pass_calls = !is_on_edge || !suspends_on_edge(body);
    // Its own code is better than what it inlines, unless a call lies between.
    uint64_t first = 0, first_call = 0;
    for (size_t i = dispatch.chosen_at; i < dispatch.path.count; i++) {
        uint64_t address = dispatch.path.items[i];
        bool is_in_callee;
        int line = line_at(body, address, &is_in_callee);
        if (is_worth_a_stop(body, address, line, point->place.line)) {
            if (!is_in_callee)
                return address;
            first = first ? first : address;
        }
        struct instruction instruction;
        if (!decode(body, address, &instruction) || instruction.operation != OP_CALL)
            continue;
        first_call = first_call ? first_call : address;
        if (first || !may_pass_calls)
            break;
    }
    return first ?: first_call ?: dispatch.path.count > 0 ? *vector_last(&dispatch.path) : 0;
}
