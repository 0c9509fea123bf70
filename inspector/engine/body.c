#include "engine/body.h"

#include <limits.h>

#include "engine/queries.h"
#include "model/cxx/machine.h"

enum {
    DISPATCH_STEP_LIMIT = 4096,
    STRAY_STEP_LIMIT = 8,
    NOT_OURS = -1,
};

static bool decode(const struct body *body, uint64_t address, struct instruction *out)
{
    uint8_t bytes[LONGEST_INSTRUCTION];
    return target_read(body->inspection->target, address, bytes, sizeof(bytes)) &&
           instruction_decode(bytes, sizeof(bytes), address, out);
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

static bool is_in_body(const struct body *body, int line)
{
    return line > body->opening_line && line < body->closing_line;
}

static bool starts_with_brace(const struct body *body, int line)
{
    size_t size;
    const char *text = debuginfo_source_text(body->inspection->debuginfo, body->file, &size);
    size_t at = 0;
    for (; text && at < size && line > 1; at++)
        line -= text[at] == '\n';
    while (text && at < size && (text[at] == ' ' || text[at] == '\t'))
        at++;
    return text && at < size && text[at] == '}';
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

struct body body_of_type(struct inspection *inspection, const struct coroutine_type *type)
{
    struct body body = {.inspection = inspection};
    struct resume_site site;
    const struct line_row *rows;
    if (!type_resume_site(type, &site) ||
        !debuginfo_lines_in(inspection->debuginfo, (struct range){site.entry, site.entry + 1},
                            &rows))
        return body;
    body.function = debuginfo_function_at(inspection->debuginfo, site.entry);
    if (!body.function)
        return body;
    body.file = rows[0].place.file;
    body.opening_line = rows[0].place.line;
    // Optimised code may have nothing left on the closing line.
    int last = last_line(&body);
    body.closing_line =
        starts_with_brace(&body, last) || has_final_point(type, last) ? last : INT_MAX;
    return body;
}

struct body body_in_frame(const struct body *body, const struct native_frame *frame)
{
    struct body copy = *body;
    copy.function = debuginfo_function_at(body->inspection->debuginfo, frame->activation->pc);
    if (copy.function != body->function)
        copy.copy_name = frame->source->function;
    return copy;
}

// After a suspension, optimised code may compute an earlier line's value again. Such code runs
// straight on to a later line, as the top of a loop does not.
static bool is_stray(const struct body *body, uint64_t address, int line, int from_line)
{
    struct instruction instruction;
    for (size_t i = 0; line < from_line && i < STRAY_STEP_LIMIT; i++) {
        if (!decode(body, address, &instruction) || instruction.operation >= OP_CALL ||
            instruction.writes_memory)
            return false;
        address += instruction.length;
        int next = line_at(body, address, NULL);
        if (is_in_body(body, next) && next > from_line)
            return true;
    }
    return false;
}

void body_stops(const struct body *body, int from_line, struct line_stop_vector *out)
{
    for (size_t i = 0; body->function && i < body->function->range_count; i++) {
        struct range range = body->function->ranges[i];
        const struct line_row *rows;
        size_t count = debuginfo_lines_in(body->inspection->debuginfo, range, &rows);
        struct line_stop previous = {0};
        for (const struct line_row *row = rows; row < rows + count; row++) {
            if (!row->is_statement || row->ends_sequence || !range_holds(range, row->address) ||
                row->address == previous.address)
                continue;
            bool is_in_callee;
            int line = line_at(body, row->address, &is_in_callee);
            bool goes_on = line == previous.line && is_in_callee;
            previous = (struct line_stop){row->address, line};
            if (goes_on)
                continue;
            if (line == NOT_OURS)
                vector_push(out, (struct line_stop){row->address, 0});
            else if (is_in_body(body, line) && !is_stray(body, row->address, line, from_line))
                vector_push(out, previous);
        }
    }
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

// 0 if that is not certain.
static uint64_t next_address(struct machine *machine, const struct instruction *instruction,
                             uint32_t step)
{
    struct effect effect = machine_step(machine, instruction, step);
    uint64_t following = instruction->address + instruction->length;
    switch (instruction->operation) {
    case OP_RETURN:
    case OP_TRAP:
        return 0;
    case OP_JUMP:
        return effect.stored.origin == ORIGIN_CONSTANT && !effect.stored.is_indexed
                   ? effect.stored.offset
                   : 0;
    case OP_BRANCH: {
        enum decision decision = machine_decide(machine, instruction);
        return decision == BRANCH_TAKEN       ? (uint64_t)instruction->source.number
               : decision == BRANCH_NOT_TAKEN ? following
                                              : 0;
    }
    default:
        return following;
    }
}

uint64_t body_landing(const struct body *body, const struct resume_site *site,
                      const struct point_mark *mark, int from_line)
{
    SCOPED(map_deinit) struct map frame_slots = {0};
    struct machine machine = {
        .target = body->inspection->target,
        .frame_slots = &frame_slots,
        .probe = {.offset = mark->offset, .value = mark->value, .size = mark->size},
        .state = machine_entry(site->frame_register, 0),
    };
    // One that is given an error before its first line never starts.
    if (site->destroys_through_entry && from_line <= body->opening_line)
        machine.state.registers[site->mode_register] = (struct term){.origin = ORIGIN_CONSTANT};
    uint64_t address = site->entry;
    for (uint32_t step = 0; body->function && step < DISPATCH_STEP_LIMIT; step++) {
        int line = line_at(body, address, NULL);
        struct instruction instruction;
        if ((is_in_body(body, line) && !is_stray(body, address, line, from_line)) ||
            !decode(body, address, &instruction))
            break;
        uint64_t next = next_address(&machine, &instruction, step);
        if (!scope_holds(body->function, next))
            break;
        address = next;
    }
    return address;
}
