#include "analysis/memory/pointer_names.h"

#include <inttypes.h>

#include "value/content.h"

enum {
    STEP_LIMIT = 4096,
    ITEM_LIMIT = 1 << 21,
    LONGEST_KEY = 40,
    SHORTEST_ARRAY = 16, // of structs; a smaller block may as well hold one of a derived class
    // The nodes of a linked container come before the element that the path goes on from.
    LOOKAHEAD = 1 << 16,
};

struct naming {
    const struct value_context *values;
    const struct pointer *pointers;
    size_t count, at; // the pointer `at` lies in the object
    struct object object;
    bool is_behind_pointer; // a member of it takes an arrow
    bool is_left_over;
    struct text *out;
};

bool object_holds(struct object object, uint64_t address)
{
    if (!object.type || object.location.kind != LOCATION_MEMORY ||
        address < object.location.address)
        return false;
    bool is_reference = type_unalias(object.type)->kind == TYPE_REFERENCE;
    return address - object.location.address <
           (is_reference ? WORD_SIZE : object_size(object.type));
}

static void enter(struct naming *naming, struct object object, size_t at, bool is_behind_pointer)
{
    naming->object = object;
    naming->at = at;
    naming->is_behind_pointer = is_behind_pointer;
}

static bool enter_member(struct naming *naming, const struct items *items)
{
    vector_each (item, items) {
        if (!object_holds(item->value, naming->pointers[naming->at].source))
            continue;
        if (item->name)
            text_format(naming->out, "%s%s", naming->is_behind_pointer ? "->" : ".", item->name);
        enter(naming, item->value, naming->at, naming->is_behind_pointer && !item->name);
        return true;
    }
    return false;
}

static void append_index(struct naming *naming, struct object key, uint64_t index)
{
    SCOPED(text_deinit) struct text text = {0};
    if (key.type)
        value_format_brief(naming->values, key, &text);
    text_append(naming->out, naming->is_behind_pointer ? "[0]" : "");
    if (text.length > 0 && text.length <= LONGEST_KEY && !strstr(text.chars, "..."))
        text_format(naming->out, "[%s]", text.chars);
    else
        text_format(naming->out, key.type ? "[#%" PRIu64 "]" : "[%" PRIu64 "]", index);
}

static bool enter_element(struct naming *naming, const struct items *items, bool is_map)
{
    SCOPED(vector_deinit) struct pointer_vector ahead = {0}; // each source, with its number
    for (size_t i = naming->at; i < min_u64(naming->count, naming->at + LOOKAHEAD); i++)
        vector_push(&ahead, (struct pointer){naming->pointers[i].source, i});
    vector_sort(&ahead, compare_leading_u64);
    const struct item *best = NULL;
    size_t furthest = 0;
    vector_each (item, items) {
        if (!item->value.type || item->value.location.kind != LOCATION_MEMORY)
            continue;
        uint64_t last = item->value.location.address + object_size(item->value.type) - 1;
        const struct pointer *inside = vector_floor(&ahead, source, last);
        if (inside && object_holds(item->value, inside->source) &&
            (!best || inside->value > furthest)) {
            best = item;
            furthest = inside->value;
        }
    }
    if (!best)
        return false;
    append_index(naming, is_map ? best->key : no_object, (uint64_t)(best - items->items));
    enter(naming, best->value, furthest, false);
    return true;
}

static bool enter_array(struct naming *naming, struct object first, uint64_t count, size_t from)
{
    uint64_t size =
        first.type && first.location.kind == LOCATION_MEMORY ? object_size(first.type) : 0;
    for (size_t at = from; size > 0 && at < min_u64(naming->count, naming->at + 2); at++) {
        uint64_t index = (naming->pointers[at].source - first.location.address) / size;
        if (index >= count)
            continue;
        append_index(naming, no_object, index);
        enter(naming, object_at(first.type, first.location.address + index * size), at, false);
        return true;
    }
    return false;
}

// A shared_ptr's control block may come between it and the object.
static bool enter_pointee(struct naming *naming, const struct content *pointer)
{
    struct content behind = content_behind(naming->values, pointer);
    struct object pointee = behind.object.type &&
                                    behind.object.location.address == pointer->address &&
                                    behind.kind == CONTENT_RECORD
                                ? behind.object
                                : pointer->object;
    for (size_t at = naming->at + 1; at < min_u64(naming->count, naming->at + 3); at++) {
        if (object_holds(pointee, naming->pointers[at].source)) {
            text_append(naming->out, naming->is_behind_pointer ? "[0]" : "");
            enter(naming, pointee, at, pointer->kind != CONTENT_REFERENCE);
            return true;
        }
    }
    // A pointer to the start of a block may be to an array that fills it.
    struct heap_block block = heap_block_at(naming->values->heap, pointer->address);
    return pointee.type && block.status == HEAP_ALLOCATED &&
           pointer->address - block.start <= WORD_SIZE &&
           (type_strip(pointee.type)->kind != TYPE_STRUCT ||
            block.size >= SHORTEST_ARRAY * object_size(pointee.type)) &&
           enter_array(naming, pointee, block.size / max_u64(object_size(pointee.type), 1),
                       naming->at + 1);
}

static bool miss(struct naming *naming)
{
    naming->is_left_over = true;
    return false;
}

static bool take_step(struct naming *naming)
{
    struct content content = content_of(naming->values, naming->object);
    SCOPED(vector_deinit) struct items items = {0};
    switch (content.kind) {
    case CONTENT_INNER:
        enter(naming, content.object, naming->at, naming->is_behind_pointer);
        return object_holds(content.object, naming->pointers[naming->at].source);
    case CONTENT_REFERENCE:
    case CONTENT_OWNER:
    case CONTENT_POINTER:
        return enter_pointee(naming, &content);
    case CONTENT_ARRAY:
        return enter_array(naming, content.object, content.count, naming->at) || miss(naming);
    case CONTENT_LIST:
    case CONTENT_MAP:
        return content.read_items(naming->values, &content, ITEM_LIMIT, &items) &&
               (enter_element(naming, &items, content.kind == CONTENT_MAP) ||
                (items.count < ITEM_LIMIT && miss(naming)));
    case CONTENT_RECORD:
        return content.read_items(naming->values, &content, ITEM_LIMIT, &items) &&
               enter_member(naming, &items);
    default:
        return false;
    }
}

size_t name_pointers(const struct value_context *values, struct object object,
                     const struct pointer *pointers, size_t count, struct text *out,
                     bool *is_left_over)
{
    struct naming naming = {values, pointers, count, .object = object, .out = out};
    for (unsigned steps = 0; steps < STEP_LIMIT && take_step(&naming); steps++) {
    }
    *is_left_over = naming.is_left_over;
    return naming.at + 1;
}
