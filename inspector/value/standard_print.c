// Prints the standard library's types by their content. Each function returns false, having
// printed nothing, if the type is not laid out as it expects.

#include <inttypes.h>

#include "base/cursor.h"
#include "value/container.h"
#include "value/printer.h"

void print_invalid(struct printer *printer, const char *what)
{
    text_format(printer->out, "<invalid %s>", what);
}

// Says why, and returns false, if it is not known.
static bool read_integer(struct printer *printer, struct object object, uint64_t *out)
{
    *out = 0;
    return read_or_print_why(printer, object, out, min_u64(object_size(object.type), sizeof(*out)));
}

static bool print_wrapped(struct printer *printer, struct object object)
{
    struct object part = standard_wrapped(object);
    if (part.type)
        print_object(printer, part);
    return part.type != NULL;
}

static void print_bits(struct printer *printer, uint64_t words, uint64_t count)
{
    struct list list;
    if (!list_open(printer, &list))
        return;
    for (uint64_t i = 0; i < count && list_next(&list); i++) {
        uint8_t byte;
        if (read_or_print_why(printer, object_at(NULL, words + i / 8), &byte, 1))
            text_append(printer->out, byte >> i % 8 & 1 ? "true" : "false");
    }
    list_close(&list, count);
}

static bool print_bit_vector(struct printer *printer, struct object object)
{
    struct object gnu = object_member(object, "_M_impl._M_start._M_p");
    struct object start = gnu.type ? gnu : object_member(object, "__begin_");
    uint64_t words[5] = {0};
    if (!start.type || !starts_with(type_unalias(object.type)->name, "vector<bool,"))
        return false;
    // libstdc++ has two iterators, of a pointer and a bit, and an end; libc++ has two counts.
    if (!read_or_print_why(printer, start, words, (gnu.type ? 5 : 3) * WORD_SIZE))
        return true;
    uint64_t count = gnu.type ? (words[2] - words[0]) * 8 + (uint32_t)words[3] : words[1];
    uint64_t room = gnu.type ? words[4] - words[0] : words[2] * WORD_SIZE;
    if (room > UINT32_MAX || count > room * 8 || (count > 0 && words[0] == 0))
        print_invalid(printer, "vector");
    else
        print_bits(printer, words[0], count);
    return true;
}

static void print_items(struct printer *printer, const struct container *container)
{
    struct list list;
    if (!list_open(printer, &list))
        return;
    for (size_t i = 0; i < container->count && i < container->first.count && list_next(&list);
         i++) {
        uint64_t address = container->first.items[i];
        text_append(printer->out, container->mapped ? "[" : "");
        print_object(printer, object_at(container->element, address));
        if (container->mapped) {
            text_append(printer->out, "] = ");
            print_object(printer, object_at(container->mapped, address + container->mapped_offset));
        }
    }
    list_close(&list, container->is_count_known ? container->count : 0);
}

static bool print_container(struct printer *printer, struct object object)
{
    if (!container_element(object.type))
        return is_standard(object.type, "vector") && print_bit_vector(printer, object);
    SCOPED(container_deinit) struct container container;
    if (!container_read(printer->target, object, printer->limits.elements + 1, &container)) {
        if (object.location.kind != LOCATION_MEMORY)
            text_append(printer->out, missing_text(OBJECT_OPTIMISED_OUT));
        else
            print_invalid(printer, "container");
    } else if (container.count == 0) {
        text_append(printer->out, "{}");
    } else if (print_if_freed(printer, container.first.items[0])) {
        return true;
    } else if (container.is_contiguous) {
        print_elements(printer, object_at(container.element, container.first.items[0]),
                       container.count);
    } else {
        print_items(printer, &container);
    }
    return true;
}

static bool print_tuple(struct printer *printer, struct object object)
{
    bool is_pair = is_standard(object.type, "pair");
    struct object element =
        is_pair ? object_member(object, "first") : standard_tuple_element(object, 0);
    struct list list;
    if (!element.type)
        return false;
    if (!list_open(printer, &list))
        return true;
    for (size_t i = 1; element.type && list_next(&list); i++) {
        print_object(printer, element);
        element =
            is_pair && i == 1 ? object_member(object, "second") : standard_tuple_element(object, i);
    }
    list_close(&list, 0);
    return true;
}

static bool print_choice(struct printer *printer, struct object object)
{
    struct object selector = standard_selector(object);
    bool is_optional = is_standard(object.type, "optional");
    uint64_t index;
    if (!selector.type || !standard_alternative(object, is_optional).type)
        return false;
    if (!read_integer(printer, selector, &index))
        return true;
    struct object held = standard_alternative(object, index);
    if (held.type && !is_optional)
        text_format(printer->out, "(index %" PRIu64 ") ", index);
    if (held.type)
        print_object(printer, held);
    else if (is_optional ? index == 0 : sign_extend(index, 8 * object_size(selector.type)) == -1)
        text_append(printer->out, is_optional ? "nullopt" : "<valueless>");
    else
        print_invalid(printer, is_optional ? "optional" : "variant");
    return true;
}

static bool print_expected(struct printer *printer, struct object object)
{
    struct object flag = object_any_member(object, "_M_has_value|__repr_.__v.__has_val_");
    struct object value = object_any_member(object, "_M_val|__repr_.__v.__union_.__v.__val_");
    struct object error = object_any_member(object, "_M_unex|__repr_.__v.__union_.__v.__unex_");
    uint64_t has_value;
    if (!flag.type || !error.type)
        return false;
    if (!read_integer(printer, flag, &has_value))
        return true;
    if (has_value > 1) {
        print_invalid(printer, "expected");
    } else if (has_value && !value.type) {
        text_append(printer->out, "{}");
    } else {
        text_append(printer->out, has_value ? "" : "(unexpected) ");
        print_object(printer, has_value ? value : error);
    }
    return true;
}

static void print_owned(struct printer *printer, struct object pointer, struct object owner)
{
    struct object pointee = object_dereference(printer->target, pointer);
    const struct type *owned = type_argument(owner.type, 0);
    bool is_array = owned && type_unalias(owned)->kind == TYPE_ARRAY;
    if (is_array || printer->depth >= printer->limits.depth || object_size(pointee.type) == 0)
        return;
    text_append(printer->out, " -> ");
    printer->depth++;
    print_pointee(printer, pointee);
    printer->depth--;
}

static bool print_unique_pointer(struct printer *printer, struct object object)
{
    struct object pointer = standard_pointer(object);
    uint64_t address;
    if (!pointer.type || !read_integer(printer, pointer, &address))
        return pointer.type != NULL;
    if (address == 0) {
        text_append(printer->out, "nullptr");
        return true;
    }
    print_address(printer, address);
    print_owned(printer, pointer, object);
    return true;
}

// After its vtable pointer, a control block has two ints in libstdc++, and in libc++ two longs
// that count from -1. A block lasts while the weak count, which all owners add 1 to, is above 0.
static bool read_use_count(struct printer *printer, uint64_t block, bool is_gnu, int64_t *out)
{
    uint64_t words[3];
    if (!target_read(printer->target, block, words, (is_gnu ? 2 : 3) * WORD_SIZE))
        return false;
    *out = is_gnu ? (int32_t)words[1] : (int64_t)(words[1] + 1);
    int64_t weak = is_gnu ? (int32_t)(words[1] >> 32) : (int64_t)(words[2] + 1);
    return target_module_at(printer->target, words[0]) && *out >= 0 && *out <= INT32_MAX &&
           weak > 0;
}

static bool print_shared_pointer(struct printer *printer, struct object object)
{
    struct object pointer = object_any_member(object, "_M_ptr|__ptr_");
    bool is_weak = is_standard(object.type, "weak_ptr");
    uint64_t words[2];
    int64_t users = 0;
    if (!pointer.type || !read_or_print_why(printer, pointer, words, sizeof(words)))
        return pointer.type != NULL;
    bool is_gnu = object_member(object, "_M_ptr").type;
    if (words[1] && (!read_use_count(printer, words[1], is_gnu, &users) || (!users && !is_weak))) {
        print_invalid(printer, is_weak ? "weak_ptr" : "shared_ptr");
    } else if (words[0] == 0) {
        text_append(printer->out, "nullptr");
    } else {
        print_address(printer, words[0]);
        if (is_weak && users == 0)
            text_append(printer->out, " (expired)");
        else
            text_format(printer->out, " (use count %" PRId64 ")", users);
        if (!is_weak)
            print_owned(printer, pointer, object);
    }
    return true;
}

static bool print_reference(struct printer *printer, struct object object)
{
    struct object pointer = standard_pointer(object);
    if (pointer.type)
        print_referent(printer, pointer);
    return pointer.type != NULL;
}

// Says why, or that it is null, and returns false, if there is no address.
static bool read_handle(struct printer *printer, struct object object, uint64_t *out)
{
    if (!read_or_print_why(printer, object, out, sizeof(*out)))
        return false;
    text_append(printer->out, *out ? "" : "nullptr");
    return *out != 0;
}

static bool print_exception(struct printer *printer, struct object object)
{
    uint64_t thrown;
    if (read_handle(printer, object, &thrown) && !print_if_freed(printer, thrown))
        print_thrown(printer, thrown);
    return true;
}

// Its frame is a constant, whose two functions are the same.
static bool is_no_op(struct target *target, uint64_t frame)
{
    uint64_t functions[2];
    return target_module_at(target, frame) &&
           target_read(target, frame, functions, sizeof(functions)) &&
           functions[0] == functions[1] && target_module_at(target, functions[0]);
}

static bool print_handle(struct printer *printer, struct object object)
{
    uint64_t frame;
    if (!read_handle(printer, object, &frame) || print_coroutine_at(printer, frame))
        return true;
    text_format(printer->out, "0x%" PRIx64, frame);
    if (is_no_op(printer->target, frame))
        text_append(printer->out, " <no-op coroutine>");
    else if (printer->context->describe_coroutine)
        text_append(printer->out, " <no live coroutine>");
    return true;
}

// Its first words are a closure of a type that is not known.
static bool print_function(struct printer *printer, struct object object)
{
    struct object pointer = object_any_member(object, "_M_manager|__f_.__f_");
    uint64_t address;
    if (pointer.type && read_handle(printer, pointer, &address))
        text_append(printer->out, "<callable>");
    return pointer.type != NULL;
}

// glibc's mutex starts with its lock word, its depth and the thread that owns it.
static bool print_mutex(struct printer *printer, struct object object)
{
    int32_t fields[3];
    if (!read_or_print_why(printer, object, fields, sizeof(fields)))
        return true;
    if (fields[0] == 0)
        text_append(printer->out, "<unlocked>");
    else if (fields[2] > 0 && fields[0] > 0 && fields[0] <= 2)
        text_format(printer->out, "<locked by thread %d>", fields[2]);
    else
        return false;
    return true;
}

static const struct {
    const char *name;
    bool (*print)(struct printer *printer, struct object object);
} printers[] = {
    {"basic_string", print_string},
    {"basic_string_view", print_string_view},
    {"optional", print_choice},
    {"variant", print_choice},
    {"expected", print_expected},
    {"unique_ptr", print_unique_pointer},
    {"shared_ptr", print_shared_pointer},
    {"weak_ptr", print_shared_pointer},
    {"reference_wrapper", print_reference},
    {"exception_ptr", print_exception},
    {"coroutine_handle", print_handle},
    {"pair", print_tuple},
    {"tuple", print_tuple},
    {"duration", print_duration},
    {"time_point", print_time_point},
    {"function", print_function},
    {"mutex", print_mutex},
    {"recursive_mutex", print_mutex},
};

bool print_standard(struct printer *printer, struct object object)
{
    if (!is_in_standard_library(object.type))
        return false;
    for (size_t i = 0; i < COUNT_OF(printers); i++)
        if (is_standard(object.type, printers[i].name))
            return printers[i].print(printer, object);
    return print_wrapped(printer, object) || print_container(printer, object);
}
