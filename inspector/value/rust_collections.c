// What do Rust's strings, slices, vectors and maps hold? Each `_shape` function returns false if
// the type is not laid out as it expects.

#include "value/printer.h"
#include "value/rust_fields.h"

enum {
    COUNTS_SIZE = 2 * WORD_SIZE, // of an Arc or an Rc, before its value
    EMPTY_BUCKET = 0x80,         // set in the control byte of a hash table's bucket that is unused
    BUCKET_LIMIT = 1 << 24,      // that are looked through
};

static const struct notation list_notation = {"[", "]", "[]"};
static const struct notation map_notation = {"{", "}", "{}", ": "};

static enum object_status read_parts(const struct value_context *context, const struct shape *shape,
                                     struct object object, uint64_t *out)
{
    enum object_status status = OBJECT_KNOWN;
    for (size_t i = 0; i < COUNT_OF(shape->parts) && shape->parts[i].type && !status; i++)
        status = object_read(context->target, shape_part(shape, i, object), &out[i], sizeof(*out));
    return status;
}

static struct content array_of(const struct value_context *context, struct object first,
                               uint64_t count)
{
    struct content content = content_array(context, first, count);
    content.notation = &list_notation;
    return content;
}

// The parts are the pointer, the length and perhaps the capacity. `layout` is how far beyond the
// pointer the elements start.
static struct content read_slice(const struct value_context *context, const struct shape *shape,
                                 struct object object)
{
    uint64_t words[COUNT_OF(shape->parts)] = {0, 0, UINT64_MAX};
    enum object_status status = read_parts(
        context, &(struct shape){.parts = {shape->parts[0], shape->parts[1]}}, object, words);
    if (status != OBJECT_KNOWN)
        return content_missing(status);
    if (read_parts(context, shape, object, words) == OBJECT_KNOWN && words[1] > words[2] &&
        type_size(shape->data) > 0)
        return content_unknown(shape->width ? "<invalid string>" : "<invalid container>");
    struct object first = object_at(shape->data, words[0] + shape->layout);
    return shape->width ? content_string(context, first, shape->width, words[1])
                        : array_of(context, first, words[1]);
}

static bool vector_shape(const struct type *whole, bool is_text, struct shape *out)
{
    struct object vector = find_field(whole, "<Vec>");
    if (!vector.type)
        return false;
    static const char *const names[] = {"*", "len", "cap"};
    *out = (struct shape){read_slice, .width = is_text, .data = generic_argument(vector.type, 0)};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        struct object part = find_field(vector.type, names[i]);
        if (!part.type)
            return false;
        out->parts[i] = object_part(vector, part.type, part.location.address);
    }
    return out->data;
}

// A pointer with a length, in a reference, a Box, an Arc or an Rc.
static bool slice_shape(const struct type *type, struct shape *out)
{
    bool is_counted = type_is(type, "alloc::sync::Arc") || type_is(type, "alloc::rc::Rc");
    struct member member;
    if (is_counted ? !starts_with(strchr(type->name, '<') ?: "", "<str,")
                   : *type->name == '*' || !type_find_member(type, "data_ptr", &member))
        return false;
    struct object pointer = find_field(type, "data_ptr");
    bool is_text = is_counted || ends_with(type->name, "&str") ||
                   ends_with(type->name, "&mut str") ||
                   starts_with(type->name, "alloc::boxed::Box<str") ||
                   ends_with(type->name, "std::path::Path") || ends_with(type->name, "::OsStr");
    *out = (struct shape){read_slice,
                          {pointer, find_field(type, "length")},
                          is_text,
                          is_counted ? COUNTS_SIZE : 0,
                          pointer.type ? type_target(pointer.type) : NULL};
    return out->parts[1].type && out->data && (is_text || strchr(type->name, '['));
}

static struct content read_array(__attribute__((unused)) const struct value_context *context,
                                 __attribute__((unused)) const struct shape *shape,
                                 struct object array)
{
    return (struct content){CONTENT_ARRAY, object_element(array, 0),
                            .count = type_unalias(array.type)->count, .notation = &list_notation};
}

static bool read_word(const struct value_context *context, struct object whole, const char *name,
                      uint64_t *out)
{
    struct object field = find_field(whole.type, name);
    return field.type &&
           object_bytes(context->target, object_part(whole, field.type, field.location.address),
                        out, sizeof(*out));
}

static bool read_ring(const struct value_context *context, const struct content *content,
                      size_t limit, struct items *out)
{
    const struct type *element = generic_argument(content->object.type, 0);
    uint64_t start, capacity, head;
    if (!element || !read_word(context, content->object, "*", &start) ||
        !read_word(context, content->object, "cap", &capacity) ||
        !read_word(context, content->object, "head", &head) ||
        !read_word(context, content->object, "len", &out->total) || out->total > capacity ||
        (out->total > 0 && is_freed(context, start)))
        return false;
    for (uint64_t i = 0; i < min_u64(out->total, limit); i++)
        vector_push(out,
                    (struct item){.value = object_at(element, start + (head + i) % capacity *
                                                                          type_size(element))});
    return true;
}

// hashbrown's table has a control byte for each bucket. The buckets lie before those, last first.
static bool read_table(const struct value_context *context, const struct content *content,
                       size_t limit, struct items *out)
{
    struct object part = find_field(content->object.type, "<RawTable>");
    struct object table =
        part.type ? object_part(content->object, part.type, part.location.address) : no_object;
    const struct type *entry = table.type ? generic_argument(table.type, 0) : NULL;
    uint64_t control, mask;
    if (!entry || !read_word(context, table, "ctrl", &control) ||
        !read_word(context, table, "bucket_mask", &mask) ||
        !read_word(context, table, "items", &out->total) || mask & (mask + 1) ||
        out->total > mask + 1 || (out->total > 0 && is_freed(context, control)))
        return false;
    for (uint64_t i = 0;
         i <= min_u64(mask, BUCKET_LIMIT) && out->count < min_u64(out->total, limit); i++) {
        uint8_t byte;
        if (!target_read(context->target, control + i, &byte, 1))
            return false;
        struct object pair = object_at(entry, control - (i + 1) * type_size(entry)),
                      key = object_member(pair, "__0");
        if (!(byte & EMPTY_BUCKET))
            vector_push(out, content->kind == CONTENT_MAP
                                 ? (struct item){.key = key, .value = object_member(pair, "__1")}
                                 : (struct item){.value = key});
    }
    return true;
}

// Reads a B-tree in order. A node that is not a leaf starts with one, and its edges follow.
struct tree_reading {
    const struct value_context *context;
    const struct type *leaf, *key, *value; // no value in a set
    size_t limit;
    struct items *out;
};

static bool read_node(const struct tree_reading *reading, uint64_t address, uint64_t height)
{
    struct object node = object_at(reading->leaf, address), keys = object_member(node, "keys"),
                  values = object_member(node, "vals");
    uint64_t count, edge, edges = address + type_size(reading->leaf);
    if (!keys.type || !values.type ||
        !object_integer(reading->context->target, object_member(node, "len"), &count) ||
        count == 0 || count > keys.type->count)
        return false;
    for (uint64_t i = 0; i <= count && reading->out->count < reading->limit; i++) {
        if (height > 0 &&
            !(target_read_word(reading->context->target, edges + i * WORD_SIZE, &edge) &&
              read_node(reading, edge, height - 1)))
            return false;
        struct object key = object_part(keys, reading->key, i * type_size(reading->key));
        if (i < count)
            vector_push(reading->out,
                        reading->value
                            ? (struct item){.key = key,
                                            .value = object_part(values, reading->value,
                                                                 i * type_size(reading->value))}
                            : (struct item){.value = key});
    }
    return true;
}

static bool read_tree(const struct value_context *context, const struct content *content,
                      size_t limit, struct items *out)
{
    enum {
        HEIGHT_LIMIT = 32
    };
    struct object map = content->object, root = find_field(map.type, "*");
    uint64_t node, height;
    if (!root.type || !read_word(context, map, "length", &out->total))
        return false;
    struct tree_reading reading = {context,
                                   type_target(root.type),
                                   generic_argument(map.type, 0),
                                   content->kind == CONTENT_MAP ? generic_argument(map.type, 1)
                                                                : NULL,
                                   limit,
                                   out};
    return out->total == 0 ||
           (reading.key && read_word(context, map, "*", &node) &&
            read_word(context, map, "height", &height) && height < HEIGHT_LIMIT &&
            !is_freed(context, node) && read_node(&reading, node, height));
}

static const struct collection {
    const char *type;
    struct content content;
} collections[] = {
    {"alloc::collections::vec_deque::VecDeque",
     {CONTENT_LIST, .read_items = read_ring, .notation = &list_notation}},
    {"alloc::collections::btree::map::BTreeMap",
     {CONTENT_MAP, .read_items = read_tree, .notation = &map_notation}},
    {"alloc::collections::btree::set::BTreeSet",
     {CONTENT_LIST, .read_items = read_tree, .notation = &map_notation}},
    {"std::collections::hash::map::HashMap",
     {CONTENT_MAP, .read_items = read_table, .notation = &map_notation}},
    {"std::collections::hash::set::HashSet",
     {CONTENT_LIST, .read_items = read_table, .notation = &map_notation}},
    {"hashbrown::map::HashMap", {CONTENT_MAP, .read_items = read_table, .notation = &map_notation}},
    {"hashbrown::set::HashSet",
     {CONTENT_LIST, .read_items = read_table, .notation = &map_notation}},
};

static struct content read_collection(const struct value_context *context,
                                      const struct shape *shape, struct object object)
{
    uint64_t word;
    enum object_status status = object_read(context->target, object, &word, sizeof(word));
    struct content content = collections[shape->layout].content;
    content.object = object;
    return status == OBJECT_KNOWN ? content : content_missing(status);
}

bool rust_collection_shape(const struct type *type, struct shape *out)
{
    *out = (struct shape){read_array};
    if (type->kind != TYPE_STRUCT || !type->name)
        return type->kind == TYPE_ARRAY;
    for (unsigned i = 0; i < COUNT_OF(collections); i++) {
        *out = (struct shape){read_collection, .layout = i};
        if (type_is(type, collections[i].type))
            return true;
    }
    bool is_text = type_is(type, "alloc::string::String") || type_is(type, "std::path::PathBuf") ||
                   type_is(type, "std::ffi::os_str::OsString");
    if (is_text || type_is(type, "alloc::vec::Vec"))
        return vector_shape(type, is_text, out);
    if (!type_is(type, "bytes::bytes::Bytes") && !type_is(type, "bytes::bytes_mut::BytesMut"))
        return slice_shape(type, out);
    struct object pointer = find_field(type, "ptr");
    struct object byte = pointer.type ? find_field(pointer.type, "*") : no_object;
    *out = (struct shape){read_slice,
                          {pointer, find_field(type, "len")},
                          1,
                          .data = byte.type ? type_target(byte.type) : NULL};
    return out->parts[1].type && out->data;
}
