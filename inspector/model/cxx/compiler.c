#include "model/cxx/compiler.h"

#include "model/cxx/points/evidence.h"

// GCC does not mark its pointer to the frame as artificial, but no source can name that type.
static bool points_to_gcc_frame(const struct scope_variable *variable)
{
    const struct type *pointer = type_unalias(variable->type);
    const char *name =
        pointer->kind == TYPE_POINTER ? type_unalias(type_target(pointer))->name : NULL;
    return name && ends_with(name, ".Frame");
}

bool cxx_is_users_variable(const struct scope_variable *variable)
{
    if (!variable->name || starts_with(variable->name, "_Coro_") ||
        same_string(variable->name, cxx_clang.frame_variable) ||
        same_string(variable->name, cxx_clang.promise_variable))
        return false;
    if (variable->is_artificial)
        return variable->is_parameter && same_string(variable->name, "this");
    return !same_string(variable->name, cxx_gcc.frame_variable) || !points_to_gcc_frame(variable);
}

static const struct scope_variable *find_variable(const struct scope *scope, const char *name,
                                                  int depth)
{
    const struct scope_variable *const *variables;
    for (size_t i = 0, count = scope_variables(scope, &variables); i < count; i++)
        if (same_string(variables[i]->name, name) && !cxx_is_users_variable(variables[i]))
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

static uint64_t offset_of(const struct type *frame, const char *name)
{
    struct member member;
    return type_find_member(frame, name, &member) ? member.offset : 0;
}

static void read_gcc_layout(struct cxx_type *type)
{
    const struct scope_variable *pointer =
        cxx_find_variable(type->function, cxx_gcc.frame_variable);
    struct member promise, index;
    const struct type *frame = pointer ? type_strip(type_target(type_strip(pointer->type))) : NULL;
    if (!frame || !type_find_member(frame, "_Coro_promise", &promise) ||
        !type_find_member(frame, "_Coro_resume_index", &index))
        return;
    type->frame_type = frame;
    type->promise = (struct cxx_slot){type_unalias(promise.type), promise.offset};
    type->index_offset = index.offset;
    type->index_size = cxx_gcc.index_size;
    type->self_offset = offset_of(frame, "_Coro_self_handle");
    type->refcount_offset = offset_of(frame, "_Coro_frame_refcount");
    const struct scope_variable *promise_variable =
        cxx_find_variable(type->function, cxx_gcc.promise_variable);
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
    const struct scope_variable *frame =
        cxx_find_variable(type->function, cxx_clang.frame_variable);
    const struct scope_variable *promise =
        cxx_find_variable(type->function, cxx_clang.promise_variable);
    if (promise)
        type->promise = (struct cxx_slot){type_unalias(promise->type),
                                          align_up(CXX_HEADER_SIZE, type_alignment(promise->type))};
    if (frame && type_size(frame->type) >= CXX_HEADER_SIZE) {
        type->frame_type = type_strip(frame->type);
        type->index_offset = offset_of(type->frame_type, "__coro_index");
    }
}

static const char *gcc_ramp_name(const struct scope *resume)
{
    return cxx_gcc_frame_name(resume, cxx_gcc.frame_variable);
}

static const char *clang_ramp_name(const struct scope *resume)
{
    return scope_function_info(resume)->linkage_name;
}

const struct cxx_compiler cxx_gcc = {
    .name = "GCC",
    .frame_variable = "frame_ptr",
    .promise_variable = "_Coro_promise",
    .first_index = 2,
    .index_step = 2,
    .index_size = sizeof(uint16_t),
    .marks_destruction = true,
    .keeps_all_points = true,
    .keeps_all_variables = true,
    .read_layout = read_gcc_layout,
    .ramp_name_of = gcc_ramp_name,
};

const struct cxx_compiler cxx_clang = {
    .name = "Clang",
    .frame_variable = "__coro_frame",
    .promise_variable = "__promise",
    .index_step = 1,
    .ramp_holds_body = true,
    .records_keywords = true,
    .read_layout = read_clang_layout,
    .ramp_name_of = clang_ramp_name,
};
