// Prepares a type: its name, its layout and its suspend points.
#include "code/callee.h"
#include "model/cxx/links/links.h"
#include "model/cxx/liveness/release.h"
#include "model/cxx/points/evidence.h"

enum {
    FOLDED_LIMIT = 8
};

static const char *source_name(struct cxx_type *type)
{
    const char *name = debuginfo_source_name(cxx_context(type)->debuginfo, type->ramp_name);
    if (starts_with(name, "_Z") && type->function)
        name = scope_function_info(type->function)->qualified_name ?: name;
    return name;
}

static uint64_t offset_of(const struct type *frame, const char *name)
{
    struct member member;
    return type_find_member(frame, name, &member) ? member.offset : 0;
}

static void read_gcc_layout(struct cxx_type *type)
{
    const struct scope_variable *pointer = cxx_find_variable(type->function, "frame_ptr");
    struct member promise, index;
    const struct type *frame = pointer ? type_strip(type_target(type_strip(pointer->type))) : NULL;
    if (!frame || !type_find_member(frame, "_Coro_promise", &promise) ||
        !type_find_member(frame, "_Coro_resume_index", &index))
        return;
    type->frame_type = frame;
    type->promise = (struct cxx_slot){type_unalias(promise.type), promise.offset};
    type->index_offset = index.offset;
    type->index_size = sizeof(uint16_t);
    type->self_offset = offset_of(frame, "_Coro_self_handle");
    type->refcount_offset = offset_of(frame, "_Coro_frame_refcount");
    const struct scope_variable *promise_variable =
        cxx_find_variable(type->function, "_Coro_promise");
    if (promise_variable && promise_variable->declared.line)
        type->declared = promise_variable->declared;
    type->last_line = pointer->declared.line;
    type->last_column = pointer->declared.column;

    const struct member *members;
    for (size_t i = 0, count = type_members(frame, &members); i < count; i++) {
        struct cxx_slot slot = {members[i].type, members[i].offset};
        if (awaiter_member_kind(members[i].name) == CXX_POINT_FINAL)
            type->final_point.awaiter = slot;
    }
}

static void read_clang_layout(struct cxx_type *type)
{
    const struct scope_variable *frame = cxx_find_variable(type->function, "__coro_frame");
    const struct scope_variable *promise = cxx_find_variable(type->function, "__promise");
    if (promise)
        type->promise = (struct cxx_slot){type_unalias(promise->type),
                                          align_up(CXX_HEADER_SIZE, type_alignment(promise->type))};
    if (frame && type_size(frame->type) >= CXX_HEADER_SIZE) {
        type->frame_type = type_strip(frame->type);
        type->index_offset = offset_of(type->frame_type, "__coro_index");
    }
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
    if (type->compiler == CXX_GCC || promise_returns(type, "initial_suspend", "suspend_always"))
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

static size_t distance_to_original(const struct cxx_type *type, size_t rank)
{
    const struct suspend_point *point = &type->points[rank].base;
    for (size_t i = 0;
         type->compiler == CXX_CLANG && point->place.column && !point->is_line_inferred && i < rank;
         i++) {
        const struct suspend_point *other = &type->points[i].base;
        if (other->place.line == point->place.line && other->place.column == point->place.column &&
            !other->is_line_inferred &&
            type->points[i].awaiter.type == type->points[rank].awaiter.type)
            return rank - i;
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
    if (type->last_line)
        type->final_point.base.place = (struct source_place){type->declared.file, type->last_line};
    type->unknown_point.base.type = &type->base;
}

static void read_points(struct body *body)
{
    struct cxx_type *type = body->type;
    const struct evidence *evidence = evidence_gather(body);
    type->point_count = body->rank_count;
    type->points = arena_allocate(cxx_arena(type), type->point_count, sizeof(*type->points));
    for (size_t rank = 0; rank < type->point_count; rank++) {
        uint32_t entry = body->entries[rank];
        type->points[rank] = (struct cxx_point){
            .base.type = &type->base,
            .awaiter = evidence[rank].awaiter,
            .outside_awaiter = evidence[rank].outside_awaiter,
            .mentioned_global = evidence[rank].mentioned_global,
            .resume_address =
                entry == NO_STEP ? 0 : body->resume.flow.steps.items[entry].instruction.address,
            .scope = evidence[rank].scope,
        };
    }
    if (starts_with_initial(body, &evidence[0])) {
        type->points[0].kind = CXX_POINT_INITIAL;
        type->points[0].base.place = type->declared;
        type->points[0].awaiter = (struct cxx_slot){0};
    }
    lines_decide(body, evidence);
    for (size_t rank = 0; rank < type->point_count; rank++) {
        struct cxx_point *point = &type->points[rank];
        point->has_statement = evidence[rank].statement.line && body->resume.marks_statements;
        point->statement_line =
            point->has_statement ? evidence[rank].statement.line : point->base.place.line - 1;
    }
    name_points(type);
}

static const struct scope_variable *find_variable(const struct scope *scope, const char *name,
                                                  int depth)
{
    const struct scope_variable *const *variables;
    for (size_t i = 0, count = scope_variables(scope, &variables); i < count; i++)
        if (same_string(variables[i]->name, name))
            return variables[i];
    const struct scope *const *children;
    const struct scope_variable *found = NULL;
    for (size_t i = 0, count = depth > 0 ? scope_children(scope, &children) : 0;
         i < count && !found; i++)
        if (children[i]->kind == SCOPE_BLOCK)
            found = find_variable(children[i], name, depth - 1);
    return found;
}

const struct scope_variable *cxx_find_variable(const struct scope *function, const char *name)
{
    const struct scope *origin = scope_origin(function);
    return find_variable(function, name, 2) ?: origin ? find_variable(origin, name, 0) : NULL;
}

const char *cxx_gcc_frame_name(const struct scope *function, const char *variable_name)
{
    const struct scope_variable *pointer = cxx_find_variable(function, variable_name);
    return pointer ? type_unalias(type_target(type_unalias(pointer->type)))->name : NULL;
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
        const char *name = type->compiler == CXX_GCC ? cxx_gcc_frame_name(functions[i], "frame_ptr")
                                                     : info->linkage_name;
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
    type->base.function = source_name(type);
    if (type->function) {
        type->declared = scope_function_info(type->function)->declared;
        if (type->compiler == CXX_GCC)
            read_gcc_layout(type);
        else
            read_clang_layout(type);
    }
    type->frees_itself = promise_returns(type, "final_suspend", "suspend_never");

    struct body body;
    body_read(&body, type);
    read_points(&body);
    type->base.size = frame_size(&body, release_read(type));
    body_deinit(&body);
    type->plan = links_prepare(cxx_model_of(type->base.model)->links, type);
}
