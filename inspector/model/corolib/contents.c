// A frame is its header, its result, an anonymous struct of arguments and one of locals.
#include "model/corolib/contents.h"

#include "model/corolib/frames.h"

enum {
    NESTING_LIMIT = 8
};

enum part {
    PART_HEAD,
    PART_ARGUMENTS,
    PART_LOCALS,
};

struct field {
    struct member member; // its offset is from the start of the frame
    enum part part;
    bool is_shared; // in a union
};

struct field_vector {
    VECTOR_OF(struct field);
};

static const struct type *self_type(const struct scope *function)
{
    const struct scope_variable *const *variables;
    size_t count = function ? scope_variables(function, &variables) : 0;
    for (size_t i = 0; i < count; i++)
        if (same_string(variables[i]->name, "self"))
            return type_strip(type_target(type_strip(variables[i]->type)));
    return NULL;
}

const struct type *corolib_frame_type(struct corolib *corolib, const struct corolib_type *type)
{
    const struct scope *function =
        debuginfo_function_at(corolib->base.context->debuginfo, type->resume);
    const struct type *frame = self_type(function);
    if (!frame && function)
        frame = self_type(scope_origin(function));
    return frame && type_size(frame) == type->base.size ? frame : NULL;
}

static void flatten(struct field outer, unsigned depth, struct field_vector *out)
{
    const struct member *members;
    size_t count = depth < NESTING_LIMIT ? type_members(outer.member.type, &members) : 0;
    bool is_union = type_strip(outer.member.type)->kind == TYPE_UNION;
    enum part part = outer.part;
    for (size_t i = 0; i < count; i++) {
        if (depth == 0 && !members[i].name && part < PART_LOCALS)
            part++;
        struct field field = {members[i], part, outer.is_shared || is_union};
        field.member.offset += outer.member.offset;
        if (field.member.name)
            vector_push(out, field);
        else
            flatten(field, depth + 1, out);
    }
}

static bool read_fields(struct corolib *corolib, const struct corolib_type *type,
                        struct field_vector *out)
{
    const struct type *frame = corolib_frame_type(corolib, type);
    if (frame)
        flatten((struct field){.member.type = frame}, 0, out);
    return frame != NULL;
}

// An awaited child is a coroutine of its own, and what it leaves in its slot is no variable.
static bool is_slot(const struct corolib_type *type, const struct member *member)
{
    struct member header;
    if (type_strip(member->type)->kind != TYPE_STRUCT ||
        !type_find_member(member->type, "header", &header) ||
        !same_string(type_strip(header.type)->name, "coro_header"))
        return false;
    for (size_t i = 0; i < type->point_count; i++) {
        const coro_point *record = &type->points[i]->record;
        if ((record->kind == CORO_POINT_AWAIT || record->kind == CORO_POINT_DELEGATE) &&
            record->child_offset == member->offset)
            return true;
    }
    return false;
}

// Only the outermost generator holds the value, and only while its innermost rests at a yield.
static bool has_result(struct corolib *corolib, const struct coroutine *coroutine)
{
    const coro_point *record = &corolib_point_of(coroutine->point)->record;
    if (!record->is_generator)
        return record->kind == CORO_POINT_FINISHED;
    coro_delegation delegation;
    if (coroutine->state != COROUTINE_SUSPENDED ||
        !target_read(corolib->target, coroutine->address + sizeof(coro_header), &delegation,
                     sizeof(delegation)) ||
        ADDRESS(delegation.root) != coroutine->address)
        return false;
    struct corolib_header active =
        corolib_header_at(corolib, corolib->target->reader, ADDRESS(delegation.active));
    return active.point && active.point->record.kind == CORO_POINT_YIELD;
}

static bool is_alive(struct corolib *corolib, const struct coroutine *coroutine,
                     const struct field *field)
{
    const struct corolib_point *point = corolib_point_of(coroutine->point);
    switch (field->part) {
    case PART_HEAD:
        return field->member.offset == point->record.result_offset &&
               point->record.result_size > 0 && has_result(corolib, coroutine);
    case PART_ARGUMENTS:
        return coroutine->state != COROUTINE_FINISHED;
    default:
        return (coroutine->state == COROUTINE_SUSPENDED || coroutine->state == COROUTINE_RUNNING) &&
               !is_slot(corolib_type_of(point->base.type), &field->member);
    }
}

// The plain locals of a running body, without those that the macros declare.
static void append_plain_locals(const struct native_frame *running, struct arena *arena,
                                struct variable_vector *out)
{
    SCOPED(vector_deinit) struct variable_vector all = {0};
    variables_of_frame(running->source, running->activation, arena, &all);
    vector_each (variable, &all)
        if (!starts_with(variable->name, "coro_") && !starts_with(variable->name, "__") &&
            !same_string(variable->name, "self") &&
            !same_string(type_strip(variable->object.type)->name, "coro_point"))
            vector_push(out, *variable);
}

const char *corolib_variables(struct model *model, const struct coroutine *coroutine,
                              const struct native_frame *running, struct arena *arena,
                              struct variable_vector *out)
{
    static const enum variable_role roles[] = {VARIABLE_RESULT, VARIABLE_ARGUMENT, VARIABLE_LOCAL};
    struct corolib *corolib = corolib_of(model);
    SCOPED(vector_deinit) struct field_vector fields = {0};
    if (!coroutine->address)
        return "the frame of this running coroutine was not found";
    if (!read_fields(corolib, corolib_type_of(coroutine->point->type), &fields))
        return "no debug info describes this frame: build with -g, or use --debug-dir";

    struct object frame = object_at(NULL, coroutine->address);
    vector_each (field, &fields)
        if (is_alive(corolib, coroutine, field))
            vector_push(out, (struct variable){field->member.name, roles[field->part],
                                               object_field(frame, &field->member),
                                               .is_inferred = field->is_shared});
    if (running)
        append_plain_locals(running, arena, out);
    return NULL;
}

void corolib_explain_variables(struct model *model, const struct coroutine *coroutine,
                               struct explanation *out)
{
    struct corolib *corolib = corolib_of(model);
    const struct corolib_type *type = corolib_type_of(coroutine->point->type);
    SCOPED(vector_deinit) struct field_vector fields = {0};
    if (!read_fields(corolib, type, &fields))
        explain(out, ABOUT_VARIABLE, NULL,
                "none is shown, since no debug info describes the frame");
    vector_each (field, &fields) {
        const char *name = field->member.name;
        if (field->part == PART_HEAD || is_slot(type, &field->member))
            continue;
        if (!is_alive(corolib, coroutine, field))
            explain(out, ABOUT_VARIABLE, REASON(RECORD, "the body has not begun, or has ended"),
                    "%s is left out", name);
        else if (field->is_shared)
            explain(out, ABOUT_VARIABLE,
                    REASON(UNCONFIRMED, "it shares its bytes with others in a union"),
                    "%s is in doubt", name);
    }
}

static int compare_lines(const void *left, const void *right)
{
    const coro_point *a = &corolib_point_of(*(const struct suspend_point *const *)left)->record;
    const coro_point *b = &corolib_point_of(*(const struct suspend_point *const *)right)->record;
    int order = compare_u64(a->line, b->line);
    return order ? order : compare_u64(a->index, b->index);
}

void corolib_layout(struct model *model, const struct coroutine_type *base, struct arena *arena,
                    struct coroutine_layout *out)
{
    const struct corolib_type *type = corolib_type_of(base);
    const struct suspend_point **points =
        arena_allocate(arena, type->point_count, sizeof(const struct suspend_point *));
    for (size_t i = 0; i < type->point_count; i++)
        points[i] = point_located(&type->points[i]->base);
    out->declared = points[0]->place;
    qsort(points, type->point_count, sizeof(const struct suspend_point *), compare_lines);
    out->points = points;
    out->point_count = type->point_count;

    SCOPED(vector_deinit) struct field_vector fields = {0};
    read_fields(corolib_of(model), type, &fields);
    struct layout_member *members = arena_allocate(arena, fields.count, sizeof(*members));
    out->members = members;
    vector_each (field, &fields) {
        const struct member *member = &field->member;
        uint64_t size = member->bit_size ? (member->bit_offset + member->bit_size + 7) / 8
                                         : type_size(member->type);
        if (size > 0)
            members[out->member_count++] =
                (struct layout_member){member->name, member->type, member->offset, size};
    }
}
