#include "analysis/doctor/borrows.h"

#include "value/standard.h"

enum {
    BASE_DEPTH_LIMIT = 8,
    CLOSURE_SEARCH_LIMIT = 4 * KIB,
};

struct borrow_vector {
    VECTOR_OF(struct borrow);
};

static bool is_empty(const struct type *type, unsigned depth)
{
    if (type_strip(type)->kind != TYPE_STRUCT || type_size(type) != 1 || depth > BASE_DEPTH_LIMIT)
        return false;
    const struct member *members;
    for (size_t i = type_members(type, &members); i-- > 0;)
        if (!is_empty(members[i].type, depth + 1))
            return false;
    return true;
}

bool borrow_is_stateless(const struct borrow *borrow)
{
    return borrow->type && is_empty(borrow->type, 0);
}

uint64_t borrow_size(const struct borrow *borrow)
{
    return max_u64(borrow->type ? type_size(borrow->type) : borrow->closure_size, 1);
}

static bool is_this(const struct variable *variable)
{
    return same_string(variable->name, "this");
}

// False unless the variable leads to an object that could be read.
static bool read_pointer(struct target *target, const struct variable *variable, struct borrow *out)
{
    const struct type *type = type_unalias(variable->object.type);
    if (type->kind != TYPE_REFERENCE && type->kind != TYPE_POINTER)
        return false;
    const struct type *pointee = type_unalias(type_target(type));
    if (pointee->kind == TYPE_VOID || pointee->kind == TYPE_FUNCTION)
        return false;
    *out = (struct borrow){
        .kind = is_this(variable)              ? BORROW_THIS
                : type->kind == TYPE_REFERENCE ? BORROW_REFERENCE
                                               : BORROW_POINTER,
        .name = variable->name,
        .type = pointee,
        .is_spent = variable->is_spent,
    };
    return object_bytes(target, variable->object, &out->value, sizeof(out->value)) ||
           variable->object.location.kind == LOCATION_MEMORY;
}

// An empty view is of nothing, wherever it points.
static void note_length(struct target *target, const struct coroutine *coroutine,
                        struct object length, struct borrow *view)
{
    uint64_t count;
    view->kind = BORROW_VIEW;
    if (length.type && length.location.kind == LOCATION_MEMORY)
        view->length_offset = length.location.address - coroutine->address;
    if (length.type && (!object_integer(target, length, &count) || count == 0))
        view->value = 0;
}

static void add_argument(struct target *target, const struct coroutine *coroutine,
                         const struct variable *variable, struct borrow_vector *out)
{
    struct variable pointer = *variable;
    struct object start = standard_view_start(variable->object);
    if (start.type)
        pointer.object = start;
    struct borrow borrow;
    if (!read_pointer(target, &pointer, &borrow))
        return;
    if (start.type)
        note_length(target, coroutine, standard_view_length(variable->object), &borrow);
    borrow.offset = pointer.object.location.address - coroutine->address;
    borrow.is_in_frame =
        variable->object.location.kind == LOCATION_MEMORY &&
        borrow.offset < max_u64(coroutine->point->type->size, CLOSURE_SEARCH_LIMIT);
    vector_push(out, borrow);
}

// The captures give the closure's address, and the frame holds that in one of its words.
static bool locate_closure(struct target *target, const struct coroutine *coroutine,
                           struct borrow *closure)
{
    uint64_t size = coroutine->point->type->size, word;
    uint64_t end = min_u64(size ? size : CLOSURE_SEARCH_LIMIT, CLOSURE_SEARCH_LIMIT);
    for (closure->offset = 0; closure->offset < end; closure->offset += WORD_SIZE)
        if (target_read_word(target, coroutine->address + closure->offset, &word) &&
            word == closure->value)
            return true;
    return false;
}

static bool is_capture(const struct variable *variable)
{
    return variable->role == VARIABLE_CAPTURE && !variable->is_inferred && variable->object.type &&
           variable->object.location.kind == LOCATION_MEMORY;
}

static void add_closure(struct target *target, const struct coroutine *coroutine,
                        const struct variable_vector *variables, struct borrow_vector *out)
{
    struct borrow closure = {.kind = BORROW_CLOSURE, .value = UINT64_MAX, .is_spent = true};
    uint64_t end = 0;
    vector_each (variable, variables) {
        if (!is_capture(variable))
            continue;
        uint64_t address = variable->object.location.address;
        closure.value = min_u64(closure.value, address);
        end = max_u64(end, address + max_u64(type_size(variable->object.type), 1));
        closure.is_spent &= variable->is_spent;
    }
    if (end <= closure.value)
        return;
    closure.closure_size = end - closure.value;
    closure.is_in_frame = locate_closure(target, coroutine, &closure);
    vector_push(out, closure);

    vector_each (variable, variables) {
        struct borrow capture;
        if (!is_capture(variable) || !read_pointer(target, variable, &capture) ||
            capture.kind == BORROW_POINTER)
            continue;
        capture.kind = BORROW_CAPTURE;
        capture.is_in_frame = closure.is_in_frame;
        capture.offset = closure.offset;
        capture.capture_offset = variable->object.location.address - closure.value;
        vector_push(out, capture);
    }
}

struct borrows find_borrows(struct inspection *inspection, const struct coroutine *coroutine,
                            struct arena *arena)
{
    const struct running_coroutine *running =
        coroutine->state == COROUTINE_RUNNING
            ? tracer_find_running(inspection->tracer, coroutine->address)
            : NULL;
    SCOPED(vector_deinit) struct variable_vector variables = {0};
    coroutine_variables(coroutine, running ? running->frame->native : NULL, arena, &variables);
    SCOPED(vector_deinit) struct borrow_vector borrows = {0};
    vector_each (variable, &variables)
        if (variable->role == VARIABLE_ARGUMENT && !variable->is_inferred && variable->object.type)
            add_argument(inspection->target, coroutine, variable, &borrows);
    add_closure(inspection->target, coroutine, &variables, &borrows);
    return (struct borrows){arena_copy(arena, borrows.items, borrows.count, sizeof(struct borrow)),
                            borrows.count};
}

uint64_t borrow_address(struct reader *reader, const struct borrow *borrow, uint64_t frame)
{
    uint64_t address, length;
    if (!reader_word(reader, frame + borrow->offset, &address) ||
        (borrow->length_offset &&
         (!reader_word(reader, frame + borrow->length_offset, &length) || length == 0)))
        return 0;
    if (borrow->kind == BORROW_CAPTURE &&
        !reader_word(reader, address + borrow->capture_offset, &address))
        return 0;
    return address;
}
