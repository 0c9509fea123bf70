#include "analysis/doctor/borrows.h"

#include "value/standard.h"

enum {
    SEARCHED_BYTES = 4 * KIB,
    HEADER_SIZE = 2 * WORD_SIZE,
    // A larger variable is taken to own what it points to, as a string or a vector does.
    LARGEST_BORROWER = 2 * WORD_SIZE,
};

struct search {
    struct target *target;
    uint64_t frame, size;
    struct variable_vector variables;
    struct {
        VECTOR_OF(struct borrow);
    } borrows;
    struct range_vector objects;
    struct range_vector others; // the promise and the awaiter
};

uint64_t borrow_size(const struct borrow *borrow)
{
    return max_u64(borrow->type ? type_size(borrow->type) : borrow->closure_size, 1);
}

// Empty if the variable does not lie in the frame.
static struct range offsets_of(const struct search *search, const struct variable *variable)
{
    uint64_t offset = variable->object.location.address - search->frame;
    if (!variable->object.type || variable->object.location.kind != LOCATION_MEMORY ||
        offset >= search->size)
        return (struct range){0};
    const struct type *type = type_unalias(variable->object.type);
    return (struct range){offset,
                          offset + (type->kind == TYPE_REFERENCE ? WORD_SIZE : object_size(type))};
}

// False unless the variable leads to an object that could be read.
static bool read_pointer(struct target *target, const struct variable *variable, struct borrow *out)
{
    const struct type *type = type_unalias(variable->object.type);
    if (type->kind != TYPE_REFERENCE && type->kind != TYPE_POINTER)
        return false;
    const struct type *pointee = type_unalias(type_target(type));
    if (pointee->kind == TYPE_FUNCTION)
        return false;
    *out = (struct borrow){
        .kind = same_string(variable->name, "this") ? BORROW_THIS
                : type->kind == TYPE_REFERENCE      ? BORROW_REFERENCE
                                                    : BORROW_POINTER,
        .is_local = variable->role == VARIABLE_LOCAL,
        .name = variable->name,
        .type = pointee,
    };
    return object_bytes(target, variable->object, &out->value, sizeof(out->value)) ||
           variable->object.location.kind == LOCATION_MEMORY;
}

// For a pointer whose value is known but not its place, as a closure's is from the captures.
static bool locate_by_value(const struct search *search, struct borrow *borrow)
{
    uint64_t end = min_u64(search->size, SEARCHED_BYTES), word;
    for (uint64_t offset = HEADER_SIZE; borrow->value && offset < end; offset += WORD_SIZE) {
        if (target_read_word(search->target, search->frame + offset, &word) &&
            word == borrow->value) {
            borrow->offset = offset;
            return true;
        }
    }
    return false;
}

static void add_variable(struct search *search, const struct variable *variable)
{
    struct variable pointer = *variable;
    struct object start = standard_view_start(variable->object);
    if (start.type)
        pointer.object = start;
    struct borrow borrow;
    if (!read_pointer(search->target, &pointer, &borrow))
        return;
    borrow.kind = start.type ? BORROW_VIEW : borrow.kind;
    borrow.offset = offsets_of(search, &pointer).start;
    borrow.is_in_frame = borrow.offset > 0 || locate_by_value(search, &borrow);
    vector_push(&search->borrows, borrow);
}

static bool is_capture(const struct variable *variable)
{
    return variable->role == VARIABLE_CAPTURE && !variable->is_inferred && variable->object.type &&
           variable->object.location.kind == LOCATION_MEMORY;
}

static void add_closure(struct search *search)
{
    struct borrow closure = {.kind = BORROW_CLOSURE, .value = UINT64_MAX};
    uint64_t end = 0;
    vector_each (variable, &search->variables) {
        if (!is_capture(variable))
            continue;
        uint64_t address = variable->object.location.address;
        closure.value = min_u64(closure.value, address);
        end = max_u64(end, address + max_u64(type_size(variable->object.type), 1));
    }
    if (end <= closure.value)
        return;
    closure.closure_size = end - closure.value;
    closure.is_in_frame = locate_by_value(search, &closure);
    vector_push(&search->borrows, closure);

    vector_each (variable, &search->variables) {
        struct borrow capture;
        if (!is_capture(variable) || !read_pointer(search->target, variable, &capture) ||
            capture.kind == BORROW_POINTER)
            continue;
        capture.kind = BORROW_CAPTURE;
        capture.is_in_frame = closure.is_in_frame;
        capture.offset = closure.offset;
        capture.capture_offset = variable->object.location.address - closure.value;
        vector_push(&search->borrows, capture);
    }
}

static const struct range *range_with(const struct range_vector *ranges, uint64_t offset)
{
    vector_each (range, ranges)
        if (range_holds(*range, offset))
            return range;
    return NULL;
}

// What lies between the variables is made of temporaries, and of values that lost their names.
static void add_gaps(struct search *search)
{
    SCOPED(vector_deinit) struct range_vector taken = {0};
    vector_each (range, &search->objects)
        vector_push(&taken, *range);
    vector_each (range, &search->others)
        vector_push(&taken, *range);
    vector_push(&taken, (struct range){search->size, search->size});
    vector_sort(&taken, compare_leading_u64);
    uint64_t start = HEADER_SIZE;
    vector_each (range, &taken) {
        if (range->start > start)
            vector_push(&search->objects, (struct range){start, range->start});
        start = max_u64(start, range->end);
    }
}

static void add_loaded_word(struct search *search, uint64_t offset)
{
    vector_each (known, &search->borrows)
        if (known->is_in_frame && known->offset == offset)
            return;
    if (range_with(&search->others, offset) || !range_with(&search->objects, offset))
        return;
    struct borrow borrow = {BORROW_UNNAMED, .is_in_frame = true, .offset = offset};
    vector_each (variable, &search->variables) {
        struct range offsets = offsets_of(search, variable);
        if (!range_holds(offsets, offset) || variable->is_inferred)
            continue;
        enum type_kind kind = type_strip(variable->object.type)->kind;
        if (kind != TYPE_STRUCT || (offsets.end - offsets.start > LARGEST_BORROWER &&
                                    is_in_standard_library(variable->object.type)))
            return;
        borrow.kind = BORROW_INSIDE;
        borrow.name = variable->name;
        borrow.is_local = variable->role == VARIABLE_LOCAL;
    }
    vector_push(&search->borrows, borrow);
}

struct borrows find_borrows(struct forecaster *forecaster, const struct coroutine *coroutine,
                            const struct native_frame *running, struct arena *arena)
{
    struct search search = {forecaster->inspection->target, coroutine_start(coroutine),
                            coroutine->point->type->size ?: SEARCHED_BYTES};
    const char *note = coroutine_variables(coroutine, running, arena, &search.variables);
    bool knows_promise = false;
    vector_each (variable, &search.variables) {
        struct range offsets = offsets_of(&search, variable);
        bool is_own = variable->role == VARIABLE_ARGUMENT || variable->role == VARIABLE_LOCAL;
        struct range_vector *list = is_own ? &search.objects : &search.others;
        knows_promise |= variable->role == VARIABLE_PROMISE && offsets.start > 0;
        if (offsets.start > 0 && variable->role != VARIABLE_CAPTURE &&
            !(is_own && variable->is_inferred))
            vector_push(list, offsets);
        if (is_own && !variable->is_inferred && variable->object.type)
            add_variable(&search, variable);
    }
    add_closure(&search);
    if (knows_promise)
        add_gaps(&search);
    SCOPED(vector_deinit) struct address_vector loaded = {0};
    if (!running)
        forecast_loaded_words(forecaster, coroutine, &loaded);
    vector_each (offset, &loaded)
        add_loaded_word(&search, *offset);

    struct borrows borrows = {
        arena_copy(arena, search.borrows.items, search.borrows.count, sizeof(struct borrow)),
        search.borrows.count,
        arena_copy(arena, search.objects.items, search.objects.count, sizeof(struct range)),
        search.objects.count, note && search.variables.count == 0};
    vector_deinit(&search.variables);
    vector_deinit(&search.borrows);
    vector_deinit(&search.objects);
    vector_deinit(&search.others);
    return borrows;
}

uint64_t borrow_address(struct reader *reader, const struct borrow *borrow, uint64_t frame)
{
    uint64_t address;
    if (!reader_word(reader, frame + borrow->offset, &address) ||
        (borrow->kind == BORROW_CAPTURE &&
         !reader_word(reader, address + borrow->capture_offset, &address)))
        return 0;
    return address;
}
