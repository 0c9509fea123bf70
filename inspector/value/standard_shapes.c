// What do the standard library's types hold? Each `_shape` function gets an object at address 0,
// and returns false if the type is not laid out as it expects.

#include <inttypes.h>

#include "base/cursor.h"
#include "value/container.h"
#include "value/printer.h"

static enum object_status read_word(const struct value_context *context, struct object object,
                                    uint64_t *out)
{
    *out = 0;
    return object_read(context->target, object, out,
                       min_u64(object_size(object.type), sizeof(*out)));
}

static bool read_bits(__attribute__((unused)) const struct value_context *context,
                      const struct content *content, size_t limit, struct items *out)
{
    out->total = content->count;
    for (uint64_t i = 0; i < min_u64(content->count, limit); i++) {
        struct object bit = object_part(content->object, content->object.type, i / 8);
        bit.bit_offset = i % 8;
        bit.bit_size = 1;
        vector_push(out, (struct item){.value = bit});
    }
    return true;
}

// libstdc++ has two iterators, of a pointer and a bit, and an end; libc++ has two counts.
static struct content read_bit_vector(const struct value_context *context,
                                      const struct shape *shape, struct object object)
{
    bool is_gnu = shape->layout;
    uint64_t words[5] = {0};
    enum object_status status = object_read(context->target, shape_part(shape, 0, object), words,
                                            (is_gnu ? 5 : 3) * WORD_SIZE);
    if (status != OBJECT_KNOWN)
        return content_missing(status);
    uint64_t count = is_gnu ? (words[2] - words[0]) * 8 + (uint32_t)words[3] : words[1];
    uint64_t room = is_gnu ? words[4] - words[0] : words[2] * WORD_SIZE;
    if (room > UINT32_MAX || count > room * 8 || (count > 0 && words[0] == 0))
        return content_unknown("<invalid vector>");
    return (struct content){CONTENT_LIST, object_at(shape->data, words[0]), .count = count,
                            .read_items = read_bits};
}

static bool bit_vector_shape(struct object object, struct shape *out)
{
    if (!is_standard(object.type, "vector") ||
        !starts_with(type_unalias(object.type)->name, "vector<bool,"))
        return false;
    struct object gnu = object_member(object, "_M_impl._M_start._M_p");
    *out = (struct shape){read_bit_vector,
                          {gnu.type ? gnu : object_member(object, "__begin_")},
                          .layout = gnu.type != NULL,
                          .data = type_argument(object.type, 0)
                                      ?: type_method_result(object.type, "empty")};
    return out->parts[0].type && out->data;
}

static bool read_elements(const struct value_context *context, const struct content *content,
                          size_t limit, struct items *out)
{
    SCOPED(container_deinit) struct container container;
    if (!container_read(context->target, content->object, limit, &container))
        return false;
    out->total = container.is_count_known ? container.count : 0;
    for (size_t i = 0; i < min_u64(container.count, container.first.count); i++) {
        uint64_t address = container.first.items[i];
        struct item item = {.value = object_at(container.element, address)};
        if (container.mapped) {
            item.key = item.value;
            item.value = object_at(container.mapped, address + container.mapped_offset);
        }
        vector_push(out, item);
    }
    return true;
}

static struct content read_container(const struct value_context *context,
                                     __attribute__((unused)) const struct shape *shape,
                                     struct object object)
{
    SCOPED(container_deinit) struct container container;
    uint8_t byte;
    if (!container_read(context->target, object, 1, &container))
        return object.location.kind != LOCATION_MEMORY ? content_missing(OBJECT_OPTIMISED_OUT)
               : object_bytes(context->target, object, &byte, 1)
                   ? content_unknown("<invalid container>")
                   : content_missing(OBJECT_UNREADABLE);
    uint64_t first = container.first.count > 0 ? container.first.items[0] : 0;
    if (container.is_contiguous)
        return content_array(context, object_at(container.element, first), container.count);
    if (first && is_freed(context, first))
        return content_unknown("<freed>");
    return (struct content){container.mapped ? CONTENT_MAP : CONTENT_LIST, object,
                            .read_items = read_elements};
}

// The commonest container has a way of its own, which looks up no member by name.
static struct content read_vector(const struct value_context *context, const struct shape *shape,
                                  struct object object)
{
    uint64_t pointers[3], size = shape->width;
    enum object_status status =
        object_read(context->target, shape_part(shape, 0, object), pointers, sizeof(pointers));
    if (status != OBJECT_KNOWN)
        return content_missing(status);
    return vector_pointers_agree(pointers, size)
               ? content_array(context, object_at(shape->data, pointers[0]),
                               (pointers[1] - pointers[0]) / size)
               : content_unknown("<invalid container>");
}

static bool container_shape(struct object object, struct shape *out)
{
    const struct type *element = container_element(object.type);
    if (!element)
        return bit_vector_shape(object, out);
    unsigned size = (unsigned)object_size(element);
    *out = is_standard(object.type, "vector") && size == object_size(element)
               ? (struct shape){read_vector, {vector_pointers(object)}, size, .data = element}
               : (struct shape){read_container};
    return true;
}

static struct object tuple_element(struct object tuple, size_t index)
{
    if (!is_standard(tuple.type, "pair"))
        return standard_tuple_element(tuple, index);
    return index < 2 ? object_member(tuple, index == 0 ? "first" : "second") : no_object;
}

static bool read_tuple_elements(__attribute__((unused)) const struct value_context *context,
                                const struct content *content, size_t limit, struct items *out)
{
    for (struct object element;
         out->count < limit && (element = tuple_element(content->object, out->count)).type;)
        vector_push(out, (struct item){.value = element});
    return true;
}

static struct content read_tuple(__attribute__((unused)) const struct value_context *context,
                                 __attribute__((unused)) const struct shape *shape,
                                 struct object object)
{
    return (struct content){CONTENT_LIST, object, .read_items = read_tuple_elements};
}

static bool tuple_shape(struct object object, struct shape *out)
{
    *out = (struct shape){read_tuple};
    return tuple_element(object, 0).type;
}

static struct content read_optional(const struct value_context *context, const struct shape *shape,
                                    struct object object)
{
    uint64_t is_engaged;
    enum object_status status = read_word(context, shape_part(shape, 0, object), &is_engaged);
    return status != OBJECT_KNOWN ? content_missing(status)
           : is_engaged == 1      ? content_inner(shape_part(shape, 1, object))
           : is_engaged == 0      ? content_none("nullopt")
                                  : content_unknown("<invalid optional>");
}

static bool optional_shape(struct object object, struct shape *out)
{
    *out =
        (struct shape){read_optional, {standard_selector(object), standard_alternative(object, 1)}};
    return out->parts[0].type && out->parts[1].type;
}

static void print_alternative(struct printer *printer, const struct content *content)
{
    text_format(printer->out, "(index %" PRIu64 ") ", content->count);
    print_object(printer, content->object);
}

static struct content read_variant(const struct value_context *context, const struct shape *shape,
                                   struct object object)
{
    struct object selector = shape_part(shape, 0, object);
    uint64_t index;
    enum object_status status = read_word(context, selector, &index);
    if (status != OBJECT_KNOWN)
        return content_missing(status);
    struct object held = standard_alternative(object, index);
    if (held.type)
        return (struct content){CONTENT_INNER, held, .count = index, .print = print_alternative};
    return sign_extend(index, 8 * object_size(selector.type)) == -1
               ? content_none("<valueless>")
               : content_unknown("<invalid variant>");
}

static bool variant_shape(struct object object, struct shape *out)
{
    *out = (struct shape){read_variant, {standard_selector(object)}};
    return out->parts[0].type && standard_alternative(object, 0).type;
}

static struct content read_expected(const struct value_context *context, const struct shape *shape,
                                    struct object object)
{
    uint64_t has_value;
    enum object_status status = read_word(context, shape_part(shape, 0, object), &has_value);
    if (status != OBJECT_KNOWN)
        return content_missing(status);
    if (has_value > 1)
        return content_unknown("<invalid expected>");
    if (!has_value)
        return (struct content){
            CONTENT_INNER,
            shape_part(shape, 2, object),
            .before = "(unexpected) ",
        };
    return shape->parts[1].type ? content_inner(shape_part(shape, 1, object)) : content_none("{}");
}

static bool expected_shape(struct object object, struct shape *out)
{
    *out = (struct shape){read_expected,
                          {object_any_member(object, "_M_has_value|__repr_.__v.__has_val_"),
                           object_any_member(object, "_M_val|__repr_.__v.__union_.__v.__val_"),
                           object_any_member(object, "_M_unex|__repr_.__v.__union_.__v.__unex_")}};
    return out->parts[0].type && out->parts[2].type;
}

// What a smart pointer is shown with; NULL if it owns an array, whose length is not known.
static const struct type *owned_type(struct object owner, struct object pointer)
{
    const struct type *owned = type_argument(owner.type, 0);
    bool is_array = owned && type_unalias(owned)->kind == TYPE_ARRAY;
    return pointer.type && !is_array ? type_target(type_unalias(pointer.type)) : NULL;
}

static struct content read_unique_pointer(const struct value_context *context,
                                          const struct shape *shape, struct object object)
{
    uint64_t address;
    enum object_status status = read_word(context, shape_part(shape, 0, object), &address);
    return status != OBJECT_KNOWN ? content_missing(status)
           : address == 0
               ? content_none("nullptr")
               : (struct content){CONTENT_OWNER, object_at(shape->data, address), address};
}

static bool unique_pointer_shape(struct object object, struct shape *out)
{
    struct object pointer = standard_pointer(object);
    *out = (struct shape){read_unique_pointer, {pointer}, .data = owned_type(object, pointer)};
    return pointer.type;
}

// After its vtable pointer, a control block has two ints in libstdc++, and in libc++ two longs
// that count from -1. A block lasts while the weak count, which all owners add 1 to, is above 0.
static bool read_use_count(struct target *target, uint64_t block, bool is_gnu, int64_t *out)
{
    uint64_t words[3];
    if (!target_read(target, block, words, (is_gnu ? 2 : 3) * WORD_SIZE))
        return false;
    *out = is_gnu ? (int32_t)words[1] : (int64_t)(words[1] + 1);
    int64_t weak = is_gnu ? (int32_t)(words[1] >> 32) : (int64_t)(words[2] + 1);
    return target_module_at(target, words[0]) && *out >= 0 && *out <= INT32_MAX && weak > 0;
}

enum {
    SHARED_IS_GNU = 1 << 0,
    SHARED_IS_WEAK = 1 << 1,
};

static void print_shared_pointer(struct printer *printer, const struct content *content)
{
    print_address(printer, content->address);
    if (content->words)
        text_format(printer->out, " %s", content->words);
    else
        text_format(printer->out, " (use count %" PRIu64 ")", content->count);
    if (content->kind == CONTENT_OWNER)
        print_owned(printer, content);
}

static struct content read_shared_pointer(const struct value_context *context,
                                          const struct shape *shape, struct object object)
{
    bool is_gnu = shape->layout & SHARED_IS_GNU, is_weak = shape->layout & SHARED_IS_WEAK;
    uint64_t words[2];
    int64_t users = 0;
    enum object_status status =
        object_read(context->target, shape_part(shape, 0, object), words, sizeof(words));
    if (status != OBJECT_KNOWN)
        return content_missing(status);
    if (words[1] &&
        (!read_use_count(context->target, words[1], is_gnu, &users) || (!users && !is_weak)))
        return content_unknown(is_weak ? "<invalid weak_ptr>" : "<invalid shared_ptr>");
    if (words[0] == 0)
        return content_none("nullptr");
    bool is_expired = is_weak && users == 0;
    return (struct content){is_expired ? CONTENT_NONE
                            : is_weak  ? CONTENT_POINTER
                                       : CONTENT_OWNER,
                            object_at(shape->data, words[0]),
                            words[0],
                            (uint64_t)users,
                            .words = is_expired ? "(expired)" : NULL,
                            .print = print_shared_pointer};
}

static bool shared_pointer_shape(struct object object, struct shape *out)
{
    struct object pointer = object_any_member(object, "_M_ptr|__ptr_");
    unsigned layout = (object_member(object, "_M_ptr").type ? SHARED_IS_GNU : 0) |
                      (is_standard(object.type, "weak_ptr") ? SHARED_IS_WEAK : 0);
    *out = (struct shape){
        read_shared_pointer, {pointer}, .layout = layout, .data = owned_type(object, pointer)};
    return pointer.type;
}

static struct content read_reference(const struct value_context *context, const struct shape *shape,
                                     struct object object)
{
    uint64_t address;
    enum object_status status = read_word(context, shape_part(shape, 0, object), &address);
    return status == OBJECT_KNOWN
               ? (struct content){CONTENT_REFERENCE, object_at(shape->data, address), address}
               : content_missing(status);
}

static bool reference_shape(struct object object, struct shape *out)
{
    struct object pointer = standard_pointer(object);
    if (pointer.type)
        *out = (struct shape){
            read_reference, {pointer}, .data = type_target(type_unalias(pointer.type))};
    return pointer.type;
}

static void print_exception(struct printer *printer, const struct content *content)
{
    print_thrown(printer, content->address);
}

// Its frame is a constant, whose two functions are the same.
static bool is_no_op(struct target *target, uint64_t frame)
{
    uint64_t functions[2];
    return target_module_at(target, frame) &&
           target_read(target, frame, functions, sizeof(functions)) &&
           functions[0] == functions[1] && target_module_at(target, functions[0]);
}

static void print_handle(struct printer *printer, const struct content *content)
{
    if (print_coroutine_at(printer, content->address))
        return;
    print_bare_address(printer, content);
    if (is_no_op(printer->target, content->address))
        text_append(printer->out, " <no-op coroutine>");
    else if (printer->context->describe_coroutine)
        text_append(printer->out, " <no live coroutine>");
}

enum handle_kind {
    HANDLE_COROUTINE,
    HANDLE_EXCEPTION,
    HANDLE_FUNCTION, // its first words are a closure of a type that is not known
};

// One word, which may be null. A compiler may only declare its type.
static struct content read_handle(const struct value_context *context, const struct shape *shape,
                                  struct object object)
{
    uint64_t address;
    enum object_status status =
        object_read(context->target, shape_part(shape, 0, object), &address, sizeof(address));
    if (status != OBJECT_KNOWN)
        return content_missing(status);
    if (address == 0)
        return content_none("nullptr");
    if (shape->layout == HANDLE_FUNCTION)
        return (struct content){CONTENT_WORDS, .words = "<callable>"};
    if (shape->layout == HANDLE_COROUTINE)
        return (struct content){CONTENT_POINTER, no_object, address, .print = print_handle};
    return is_freed(context, address)
               ? content_unknown("<freed>")
               : (struct content){CONTENT_WORDS, .address = address, .print = print_exception};
}

static bool handle_shape(struct object object, struct shape *out)
{
    *out = (struct shape){read_handle, {object}, .layout = HANDLE_COROUTINE};
    if (is_standard(object.type, "exception_ptr")) {
        out->layout = HANDLE_EXCEPTION;
    } else if (is_standard(object.type, "function")) {
        out->layout = HANDLE_FUNCTION;
        out->parts[0] = object_any_member(object, "_M_manager|__f_.__f_");
    }
    return out->parts[0].type;
}

static void print_locked(struct printer *printer, const struct content *content)
{
    text_format(printer->out, "<locked by thread %" PRIu64 ">", content->count);
}

static struct content read_mutex(const struct value_context *context,
                                 __attribute__((unused)) const struct shape *shape,
                                 struct object object)
{
    uint64_t word;
    struct libc_lock lock;
    enum object_status status = object_read(context->target, object, &word, sizeof(word));
    if (status != OBJECT_KNOWN)
        return content_missing(status);
    if (object.location.kind != LOCATION_MEMORY ||
        !libc_read_mutex(context->libc, object.location.address, &lock))
        return content_members(object);
    if (lock.owner_id > 0)
        return (struct content){CONTENT_WORDS, .count = (uint64_t)lock.owner_id,
                                .print = print_locked};
    return (struct content){CONTENT_WORDS, .words = lock.is_held ? "<locked>" : "<unlocked>"};
}

static bool mutex_shape(__attribute__((unused)) struct object object, struct shape *out)
{
    *out = (struct shape){read_mutex};
    return true;
}

static const struct {
    const char *name;
    bool (*find)(struct object object, struct shape *out);
} shapes[] = {
    {"basic_string", string_shape},
    {"basic_string_view", string_view_shape},
    {"optional", optional_shape},
    {"variant", variant_shape},
    {"expected", expected_shape},
    {"unique_ptr", unique_pointer_shape},
    {"shared_ptr", shared_pointer_shape},
    {"weak_ptr", shared_pointer_shape},
    {"reference_wrapper", reference_shape},
    {"exception_ptr", handle_shape},
    {"coroutine_handle", handle_shape},
    {"function", handle_shape},
    {"pair", tuple_shape},
    {"tuple", tuple_shape},
    {"time_point", time_point_shape},
    {"mutex", mutex_shape},
    {"recursive_mutex", mutex_shape},
};

bool standard_shape(const struct value_context *context, const struct type *type, struct shape *out)
{
    if (!is_in_standard_library(type))
        return false;
    struct object object = object_at(type, 0);
    for (size_t i = 0; i < COUNT_OF(shapes); i++)
        if (is_standard(type, shapes[i].name))
            return shapes[i].find(object, out);
    if (is_standard(type, "duration"))
        return duration_shape(context, object, out);
    *out = (struct shape){read_part, {standard_wrapped(object)}};
    return out->parts[0].type || container_shape(object, out);
}
