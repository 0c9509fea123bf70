// To which line, block and inlined call does each instruction of a coroutine belong?
#include "code/callee.h"
#include "model/cxx/body/body.h"

enum call_kind call_kind_of(const char *function_name)
{
    static const char *const names[] = {[CALL_YIELD] = "yield_value",
                                        [CALL_READY] = "await_ready",
                                        [CALL_SUSPEND] = "await_suspend",
                                        [CALL_RESUME] = "await_resume"};
    for (size_t kind = CALL_YIELD; function_name && kind < COUNT_OF(names); kind++)
        if (strstr(function_name, names[kind]))
            return kind;
    return CALL_OTHER;
}

bool is_suspend_wrapper(const struct scope *scope)
{
    const char *name = scope_function_info(scope_function(scope))->linkage_name;
    return name && strstr(name, ".__await_suspend_wrapper");
}

enum call_kind call_kind_in(const struct scope *scope)
{
    return is_suspend_wrapper(scope)
               ? CALL_SUSPEND
               : call_kind_of(scope_function_info(scope_function(scope))->name);
}

const struct scope *called_wrapper(const struct flow *flow, uint32_t step)
{
    const struct operand *destination = &flow->steps.items[step].instruction.source;
    if (destination->kind != OPERAND_NUMBER)
        return NULL;
    const struct scope *function =
        debuginfo_function_at(debuginfo_of_code(flow->code), destination->number);
    return function && is_suspend_wrapper(function) ? function : NULL;
}

enum call_kind call_kind_at(const struct flow *flow, uint32_t step)
{
    const struct symbol *callee = flow_callee(flow, step);
    return callee                       ? call_kind_of(callee->name)
           : called_wrapper(flow, step) ? CALL_SUSPEND
                                        : CALL_OTHER;
}

static void annotate_rows(struct part *part, struct range range)
{
    struct flow *flow = &part->flow;
    const struct line_row *rows;
    size_t count = debuginfo_lines_in(debuginfo_of_code(flow->code), range, &rows), next = 0;
    struct source_place place = {0};
    for (uint32_t i = flow_step_at(flow, range.start); i < flow->steps.count; i++) {
        uint64_t address = flow->steps.items[i].instruction.address;
        if (address >= range.end)
            break;
        for (; next < count && rows[next].address <= address; next++)
            place = rows[next].ends_sequence ? (struct source_place){0} : rows[next].place;
        part->annotations[i].place = place;
    }
}

// Only GCC's optimised code marks statements: otherwise every change of line counts as one.
static void annotate_statements(struct part *part, const struct cxx_type *type, struct range range)
{
    const struct line_row *rows;
    size_t count = debuginfo_lines_in(debuginfo_of_code(part->flow.code), range, &rows);
    for (size_t i = 0; i < count; i++) {
        struct source_place place = rows[i].place;
        bool is_inside =
            place.line <= type->last_line &&
            (place.line > type->declared.line ||
             (place.line == type->declared.line && place.column > type->declared.column));
        if (!rows[i].is_statement || rows[i].ends_sequence || !is_inside ||
            !same_string(place.file, type->declared.file))
            continue;
        uint32_t step = flow_step_at(&part->flow, rows[i].address);
        if (step != NO_STEP)
            part->annotations[step].statement = place;
    }
}

static bool marks_statements(const struct cxx_type *type)
{
    const char *producer = scope_function_info(type->function)->producer, *level = NULL;
    for (const char *at = producer; at && (at = strstr(at, " -O")); at++)
        level = at;
    return !type->compiler->records_keywords && level && level[3] != '0';
}

static void paint(struct part *part, const struct scope *scope)
{
    bool is_call = scope->kind == SCOPE_INLINED && scope != part->scope;
    enum call_kind call = is_call ? call_kind_in(scope) : CALL_OTHER;
    for (size_t i = 0; i < scope->range_count; i++) {
        for (uint32_t step = flow_step_at(&part->flow, scope->ranges[i].start);
             step < part->flow.steps.count &&
             part->flow.steps.items[step].instruction.address < scope->ranges[i].end;
             step++) {
            struct annotation *annotation = &part->annotations[step];
            annotation->block = is_call ? scope->parent : scope;
            if (is_call) {
                annotation->place = scope->call;
                annotation->inlined = scope;
                annotation->call = call;
            }
        }
    }
}

static void annotate_scope(struct part *part, const struct scope *scope, int depth)
{
    // GCC has blocks without variables that overlap those with them.
    const struct scope_variable *const *variables;
    if (scope->kind != SCOPE_BLOCK || scope_variables(scope, &variables) > 0)
        paint(part, scope);
    if (depth == SCOPE_DEPTH_LIMIT || (scope->kind == SCOPE_INLINED && scope != part->scope))
        return;
    const struct scope *const *children;
    for (size_t i = 0, count = scope_children(scope, &children); i < count; i++)
        annotate_scope(part, children[i], depth + 1);
}

// The ramp, wherever it was inlined, that holds an address.
static const struct scope *find_ramp_scope(const struct cxx_type *type, uint64_t address)
{
    const struct source_frame *frames;
    size_t count = debuginfo_frames_at(cxx_context(type)->debuginfo, address, &frames);
    for (size_t i = 0; i < count; i++) {
        const struct scope *function = frames[i].scope ? scope_function(frames[i].scope) : NULL;
        const struct function_info *info = function ? scope_function_info(function) : NULL;
        if (info && info->declared.line == type->declared.line &&
            same_string(info->name, scope_function_info(type->function)->name))
            return function;
    }
    return NULL;
}

static const struct scope *own_scope(const struct part *part, const struct cxx_type *type)
{
    if (!part->flow.start.header_word || !type->function)
        return type->function;
    const struct scope *scope = NULL;
    vector_each (step, &part->flow.steps)
        if (!scope && step_writes_frame(step))
            scope = find_ramp_scope(type, step->instruction.address);
    return scope;
}

// Both compilers put code at the function's name, and GCC at its closing brace too.
static void find_extent(const struct part *part, struct cxx_type *type)
{
    struct source_place first = type->declared, last = {0};
    for (uint32_t i = 0; i < part->flow.steps.count; i++) {
        struct source_place place = part->annotations[i].place;
        if (!place.line || (first.line && !same_string(place.file, first.file)))
            continue;
        if (!first.line || (!type->declared.line && place.line < first.line))
            first = (struct source_place){place.file, place.line};
        if (position_compare(position_of(place), position_of(last)) > 0)
            last = place;
    }
    type->declared = first;
    if (!type->compiler->records_keywords && type->last_line == 0) {
        type->last_line = last.line;
        type->last_column = last.column;
    }
}

void part_annotate(struct part *part, struct cxx_type *type, struct arena *arena)
{
    struct flow *flow = &part->flow;
    part->annotations = arena_allocate(arena, flow->steps.count, sizeof(*part->annotations));
    part->scope = flow->steps.count > 0 ? own_scope(part, type) : NULL;
    if (part->scope) {
        vector_each (range, &flow->ranges)
            annotate_rows(part, *range);
        annotate_scope(part, part->scope, 0);
    }
    for (uint32_t i = 0; i < flow->steps.count; i++) {
        struct annotation *annotation = &part->annotations[i];
        if (!annotation->block || annotation->place.line == 0)
            annotation->place = (struct source_place){0};
        if (flow_calls(flow, i) && !annotation->inlined)
            annotation->call = call_kind_at(flow, i);
    }
    if (part->scope == type->function)
        find_extent(part, type);
    part->marks_statements = part->scope && marks_statements(type);
    for (size_t i = 0; part->marks_statements && i < flow->ranges.count; i++)
        annotate_statements(part, type, flow->ranges.items[i]);
}

bool makes_or_ends(const struct scope *method)
{
    const struct function_info *info = scope_function_info(method);
    return info->owner && info->name && info->owner->name &&
           (info->name[0] == '~' || starts_with(info->owner->name, info->name));
}

struct source_place body_name_place(const struct body *body)
{
    struct source_place function = body->type->declared;
    for (uint32_t i = 0;
         body->type->compiler->records_keywords && i < body->resume.flow.steps.count; i++) {
        struct source_place place = body->resume.annotations[i].place;
        if (place.line == function.line && place.column > 0 &&
            (function.column == 0 || place.column < function.column))
            function.column = place.column;
    }
    return function;
}

const struct source *body_source(const struct body *body)
{
    const struct cxx_type *type = body->type;
    return source_of_function(cxx_context(type)->debuginfo, type->function, type->declared.file);
}

bool body_keywords(const struct body *body, struct keyword_vector *out)
{
    const struct source *source = body_source(body);
    int last_line = source ? source_keywords(source, position_of(body_name_place(body)), out) : 0;
    const struct cxx_type *type = body->type;
    struct source_place last_keyword = {type->declared.file,
                                        out->count ? out->items[out->count - 1].start.line : 0};
    if (last_line != 0 && (type->last_line ? last_line == type->last_line
                                           : source_fits_as_far_as(cxx_context(type)->debuginfo,
                                                                   type->function, last_keyword)))
        return true;
    out->count = 0;
    return false;
}
