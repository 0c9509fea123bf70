// What is known of a coroutine function before any of its frames is read: its name, its layout
// and its suspend points.
#include "code/callee.h"
#include "model/cxx/links/links.h"
#include "model/cxx/liveness/release.h"
#include "model/cxx/points/lines.h"

enum {
    FOLDED_LIMIT = 8 // functions at one address that are told apart
};

static const char *source_name(struct cxx_type *type)
{
    const char *name = debuginfo_source_name(cxx_context(type)->debuginfo, type->ramp_name);
    if (starts_with(name, "_Z") && type->function)
        name = scope_function_info(type->function)->qualified_name ?: name;
    return type->function ? scope_place_lambda(type->function, name) : name;
}

static bool promise_returns(const struct cxx_type *type, const char *method, const char *awaiter)
{
    const struct type *result =
        type->promise.type ? type_method_result(type->promise.type, method) : NULL;
    return result && same_string(type_strip(result)->name, awaiter);
}

// Without DWARF: whether the ramp does no more than ask the promise before it stores an index.
static bool suspends_at_once(struct body *body)
{
    struct flow *ramp = &body->ramp.flow;
    body_each_site(site, body, 0)
    {
        if (site->part == &body->resume)
            return false;
        for (uint32_t i = 0; i < site->store; i++) {
            const struct symbol *callee =
                ramp->steps.items[i].instruction.operation == OP_CALL ? flow_callee(ramp, i) : NULL;
            if (callee && strstr(callee->name, "initial_suspend"))
                return true;
        }
    }
    for (size_t i = body->first_site[1]; i < body->sites.count; i++)
        if (body->sites.items[i].part == &body->ramp)
            return false;
    body->type->is_start_inferred = true;
    return true;
}

// Clang drops an initial suspend that never suspends, and numbers the rest from 0.
static bool starts_with_initial(struct body *body, const struct evidence *first)
{
    struct cxx_type *type = body->type;
    if (type->compiler->keeps_all_points ||
        promise_returns(type, "initial_suspend", "suspend_always"))
        return true;
    if (!type->function)
        return suspends_at_once(body);
    if (first->is_initial || first->keyword.line || first->operand.line)
        return !first->keyword.line && !first->operand.line;
    return !promise_returns(type, "initial_suspend", "suspend_never") && suspends_at_once(body);
}

static uint64_t used_extent(const struct flow *flow)
{
    uint64_t extent = CXX_HEADER_SIZE;
    vector_each (step, &flow->steps) {
        const struct instruction *instruction = &step->instruction;
        struct term place = step->effect.place;
        if ((instruction->reads_memory || instruction->writes_memory) && term_is_frame(place) &&
            !place.is_indexed && place.offset > 0 && instruction_memory(instruction))
            extent = max_u64(extent, place.offset + instruction_memory(instruction)->size);
    }
    return extent;
}

// The constant that the ramp last passes to a function before it has a frame; 0 if it elides that.
static uint64_t allocated_size(const struct cxx_type *type, struct flow *ramp)
{
    vector_each (step, &ramp->steps)
        if (step_writes_frame(step) && type->cleanup &&
            (uint64_t)step->effect.stored.offset == type->cleanup)
            return 0;
    uint64_t size = 0;
    for (uint32_t i = 0; i < ramp->steps.count && !step_writes_frame(&ramp->steps.items[i]); i++) {
        if (ramp->steps.items[i].instruction.operation != OP_CALL)
            continue;
        struct term first = flow_machine_at(ramp, i).state.registers[architecture.arguments[0]];
        size = first.origin == ORIGIN_CONSTANT && !first.is_stale ? first.offset : 0;
    }
    return size;
}

static uint64_t frame_size(struct body *body, uint64_t deleted_size)
{
    struct cxx_type *type = body->type;
    type->is_size_certain = type->frame_type || (type->release.is_exact && deleted_size);
    if (type->frame_type)
        return type_size(type->frame_type);
    uint64_t extent =
        max_u64(used_extent(&body->resume.flow), type->index_offset + type->index_size);
    const uint64_t sizes[] = {deleted_size,
                              allocated_size(type, &body->ramp.flow) - type->release.prefix};
    for (size_t i = 0; i < COUNT_OF(sizes); i++)
        if (sizes[i] >= extent && sizes[i] < CXX_SIZE_LIMIT && sizes[i] % WORD_SIZE == 0)
            return sizes[i];
    return min_u64(align_up(extent, WORD_SIZE), CXX_SIZE_LIMIT);
}

static size_t distance_to_original(const struct cxx_type *type, size_t ordinal)
{
    const struct suspend_point *point = &type->points[ordinal].base;
    for (size_t i = 0; !type->compiler->keeps_all_points && point->place.column &&
                       !point->is_line_inferred && i < ordinal;
         i++) {
        const struct suspend_point *other = &type->points[i].base;
        if (other->place.line == point->place.line && other->place.column == point->place.column &&
            !other->is_line_inferred &&
            type->points[i].awaiter.type == type->points[ordinal].awaiter.type)
            return ordinal - i;
    }
    return 0;
}

static void name_points(struct cxx_type *type)
{
    size_t number = 0;
    for (size_t i = 0; i < type->point_count; i++) {
        struct cxx_point *point = &type->points[i];
        if (point->kind == CXX_POINT_INITIAL) {
            point->base.label = "start";
        } else if ((point->copy_distance = distance_to_original(type, i)) > 0) {
            point->base.label = (point - point->copy_distance)->base.label;
        } else {
            point->base.label =
                arena_format(cxx_arena(type), "%s_%zu",
                             point->kind == CXX_POINT_YIELD ? "yield" : "await", ++number);
        }
    }
    type->final_point.kind = CXX_POINT_FINAL;
    type->final_point.base = (struct suspend_point){&type->base, "final", type->declared};
    type->final_point.line_reason =
        REASON(RECORD, "it has finished, and the debug info declares the function there");
    if (type->last_line) {
        type->final_point.base.place = (struct source_place){type->declared.file, type->last_line};
        type->final_point.line_reason =
            REASON(RECORD, "it has finished, and the debug info ends the function there");
    }
    type->unknown_point.base.type = &type->base;
}

static void read_points(struct body *body)
{
    struct cxx_type *type = body->type;
    const struct evidence *evidence = evidence_gather(body);
    type->point_count = body->point_count;
    type->points = arena_allocate(cxx_arena(type), type->point_count, sizeof(*type->points));
    for (size_t ordinal = 0; ordinal < type->point_count; ordinal++) {
        uint32_t entry = body->entries[ordinal];
        type->points[ordinal] = (struct cxx_point){
            .base.type = &type->base,
            .awaiter = evidence[ordinal].awaiter,
            .outside_awaiter = evidence[ordinal].outside_awaiter,
            .mentioned_global = evidence[ordinal].mentioned_global,
            .resume_address =
                entry == NO_STEP ? 0 : body->resume.flow.steps.items[entry].instruction.address,
            .scope = evidence[ordinal].scope,
        };
    }
    if (starts_with_initial(body, &evidence[0])) {
        type->points[0].kind = CXX_POINT_INITIAL;
        type->points[0].base.place = type->declared;
        type->points[0].line_reason =
            REASON(RECORD, "it has not started, and the debug info declares the function there");
        type->points[0].awaiter = (struct cxx_slot){0};
    }
    lines_decide(body, evidence);
    for (size_t ordinal = 0; ordinal < type->point_count; ordinal++) {
        struct cxx_point *point = &type->points[ordinal];
        point->has_statement = evidence[ordinal].statement.line && body->resume.marks_statements;
        point->statement_line =
            point->has_statement ? evidence[ordinal].statement.line : point->base.place.line - 1;
    }
    name_points(type);
}

// Where a linker folded functions, DWARF has one or all of them at the address.
static void find_function(struct cxx_type *type)
{
    const struct scope *functions[FOLDED_LIMIT];
    size_t count = debuginfo_functions_at(cxx_context(type)->debuginfo, type->resume.address,
                                          functions, FOLDED_LIMIT);
    type->function = count > 0 ? functions[0] : NULL;
    for (size_t i = 0; i < count; i++) {
        const struct function_info *info = scope_function_info(functions[i]);
        const char *name = type->compiler->ramp_name_of(functions[i]);
        if (name && starts_with(name, type->ramp_name)) {
            type->function = functions[i];
            type->owns_debug_info = true;
        } else if (name && count > 1) {
            type->hidden_twin = info->qualified_name;
        }
    }
}

void cxx_prepare(struct cxx_type *type)
{
    if (type->is_prepared)
        return;
    type->is_prepared = true;
    find_function(type);
    if (!type->recognised)
        type->base.function = source_name(type);
    if (type->function) {
        type->declared = scope_function_info(type->function)->declared;
        type->compiler->read_layout(type);
    }
    type->frees_itself = promise_returns(type, "final_suspend", "suspend_never");

    struct body body;
    body_read(&body, type);
    read_points(&body);
    type->base.size = frame_size(&body, release_read(type));
    body_deinit(&body);
    type->plan = links_prepare(cxx_model_of(type->base.model)->links, type);
}
