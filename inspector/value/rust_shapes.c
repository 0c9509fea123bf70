// What do Rust's own types hold: structs, tuples, enums, references and smart pointers? They are
// written as Debug would write them. The collections are in rust_collections.c.

#include <ctype.h>
#include <inttypes.h>

#include "base/names.h"
#include "value/printer.h"
#include "value/rust_fields.h"

enum {
    NANOSECONDS = 1000 * 1000 * 1000
};

static const struct notation tuple_notation = {"(", ")", "()"};
static const struct notation struct_notation = {" { ", " }", "", ": "};

static bool is_positional(const struct member *member)
{
    return member->name && starts_with(member->name, "__") &&
           isdigit((unsigned char)member->name[2]);
}

static bool read_fields(__attribute__((unused)) const struct value_context *context,
                        const struct content *content, __attribute__((unused)) size_t limit,
                        struct items *out)
{
    const struct member *members;
    for (size_t i = 0, count = type_members(content->object.type, &members); i < count; i++)
        if (!name_has_stem(members[i].type->name, "PhantomData"))
            vector_push(out, (struct item){content->kind == CONTENT_RECORD ? members[i].name : NULL,
                                           .value = object_field(content->object, &members[i])});
    return true;
}

// What follows the name of a struct or of a variant.
static struct content fields_of(struct object object)
{
    const struct member *members;
    size_t count = type_members(object.type, &members);
    if (count == 1 && is_positional(members))
        return (struct content){CONTENT_INNER, object_field(object, members), .before = "(",
                                .after = ")"};
    bool is_tuple = count > 0 && is_positional(members);
    return (struct content){is_tuple ? CONTENT_LIST : CONTENT_RECORD, object,
                            .read_items = read_fields,
                            .notation = is_tuple ? &tuple_notation : &struct_notation};
}

static struct content read_struct(__attribute__((unused)) const struct value_context *context,
                                  const struct shape *shape, struct object object)
{
    struct content content = fields_of(object);
    content.before = shape->data;
    return content;
}

static bool struct_shape(const struct value_context *context, const struct type *type,
                         struct shape *out)
{
    *out = (struct shape){read_struct};
    const char *name = type->name ?: "(";
    bool is_wrapper = fields_of(object_at(type, 0)).kind == CONTENT_INNER;
    if (context->shapes)
        out->data = arena_format(&context->shapes->arena, "%.*s%s",
                                 *name == '(' ? 0 : (int)name_stem_length(name), name,
                                 is_wrapper ? "(" : "");
    else if (is_wrapper)
        out->data = "(";
    return true;
}

static struct content read_enum(const struct value_context *context, const struct shape *shape,
                                struct object object)
{
    const struct variants *variants = type_variants(object.type);
    uint64_t value = 0;
    enum object_status status =
        variants->discriminant.type
            ? object_read(context->target, object_field(object, &variants->discriminant), &value,
                          min_u64(type_size(variants->discriminant.type), sizeof(value)))
            : OBJECT_KNOWN;
    if (status != OBJECT_KNOWN)
        return content_missing(status);
    const struct variant *variant = variant_of_value(variants, value);
    if (!variant)
        return content_unknown("<invalid enum>");
    // An async state keeps copies of what it has moved. As a coroutine, it is shown without them.
    if (starts_with(type_unalias(object.type)->name ?: "", "{async_"))
        return (struct content){CONTENT_WORDS, .words = value == 0   ? "<future, not started>"
                                                        : value <= 2 ? "<future, ended>"
                                                                     : "<future, pending>"};
    const struct member *members;
    bool is_option = shape->layout;
    if (type_members(variant->member.type, &members) == 0)
        return is_option ? content_none("None")
                         : (struct content){CONTENT_WORDS, .variant = variant->member.name};
    struct content content = fields_of(object_field(object, &variant->member));
    if (is_option)
        content.before = "Some(";
    else
        content.variant = variant->member.name;
    return content;
}

// parts[0] is the pointer, and parts[1] the value, as a part of what that points to.
static struct content read_owner(const struct value_context *context, const struct shape *shape,
                                 struct object object)
{
    uint64_t address;
    enum object_status status =
        object_read(context->target, shape_part(shape, 0, object), &address, sizeof(address));
    if (status != OBJECT_KNOWN)
        return content_missing(status);
    address += shape->parts[1].location.address;
    return (struct content){shape->layout, object_at(shape->parts[1].type, address), address};
}

static bool pointer_shape(const struct type *type, struct shape *out)
{
    bool is_reference = *type->name == '&';
    *out = (struct shape){read_owner,
                          {object_at(type, 0), object_at(type_target(type), 0)},
                          .layout = is_reference ? CONTENT_REFERENCE : CONTENT_OWNER};
    return is_reference || starts_with(type->name, "alloc::boxed::Box<");
}

// The value lies after the counts.
static bool counted_shape(const struct type *type, const char *value, struct shape *out)
{
    struct object pointer = find_field(type, "*");
    *out = (struct shape){
        read_owner,
        {pointer, pointer.type ? find_field(type_target(pointer.type), value) : no_object},
        .layout = CONTENT_OWNER};
    return out->parts[1].type;
}

static void print_duration(struct printer *printer, const struct content *content)
{
    static const struct {
        uint32_t nanoseconds;
        int digits;
        const char *name;
    } units[] = {{NANOSECONDS, 9, "s"}, {1000 * 1000, 6, "ms"}, {1000, 3, "µs"}, {1, 0, "ns"}};
    uint64_t seconds = content->address, nanoseconds = content->count;
    size_t unit = 0;
    while (seconds == 0 && nanoseconds < units[unit].nanoseconds && unit + 1 < COUNT_OF(units))
        unit++;
    text_format(printer->out, "%" PRIu64, seconds ?: nanoseconds / units[unit].nanoseconds);
    uint64_t fraction = nanoseconds % units[unit].nanoseconds;
    int digits = units[unit].digits;
    for (; fraction > 0 && fraction % 10 == 0; digits--)
        fraction /= 10;
    if (fraction > 0)
        text_format(printer->out, ".%0*" PRIu64, digits, fraction);
    text_append(printer->out, units[unit].name);
}

static struct content read_duration(const struct value_context *context, const struct shape *shape,
                                    struct object object)
{
    uint64_t seconds;
    uint32_t nanoseconds;
    enum object_status status =
        object_read(context->target, shape_part(shape, 0, object), &seconds, sizeof(seconds))
            ?: object_read(context->target, shape_part(shape, 1, object), &nanoseconds,
                           sizeof(nanoseconds));
    if (status != OBJECT_KNOWN)
        return content_missing(status);
    return nanoseconds < NANOSECONDS ? (struct content){CONTENT_WORDS, object, seconds, nanoseconds,
                                                        .print = print_duration}
                                     : content_unknown("<invalid duration>");
}

static void print_char(struct printer *printer, const struct content *content)
{
    uint32_t character;
    if (!read_or_print_why(printer, content->object, &character, sizeof(character)))
        return;
    SCOPED(text_deinit) struct text bytes = {0};
    string_read(
        printer->target,
        &(struct content){CONTENT_STRING, content->object, .count = 1, .width = sizeof(character)},
        1, &bytes);
    text_append_char(printer->out, '\'');
    text_append_escaped(printer->out, text_string(&bytes), bytes.length, '\'');
    text_append_char(printer->out, '\'');
}

static struct content read_char(__attribute__((unused)) const struct value_context *context,
                                __attribute__((unused)) const struct shape *shape,
                                struct object object)
{
    return (struct content){CONTENT_SCALAR, object, .print = print_char};
}

static struct content read_words(__attribute__((unused)) const struct value_context *context,
                                 const struct shape *shape,
                                 __attribute__((unused)) struct object object)
{
    return (struct content){CONTENT_WORDS, .words = shape->data};
}

// Types that stand for one of their fields.
static bool wrapper_shape(const struct type *type, struct shape *out)
{
    static const struct {
        const char *type, *field;
    } wrappers[] = {
        {"core::pin::Pin", NULL},
        {"core::cell::Cell", "value"},
        {"core::cell::RefCell", "value"},
        {"core::cell::UnsafeCell", "value"},
        {"core::mem::manually_drop::ManuallyDrop", "value"},
        {"core::num::nonzero::NonZero", NULL},
        {"core::ptr::non_null::NonNull", "pointer"},
        {"std::sync::mutex::Mutex", "data"},
        {"std::sync::poison::mutex::Mutex", "data"},
        {"std::sync::rwlock::RwLock", "data"},
        {"std::sync::poison::rwlock::RwLock", "data"},
        {"tokio::sync::mutex::Mutex", "c"},
        {"tokio::sync::rwlock::RwLock", "c"},
        {"tokio::sync::mutex::MutexGuard", "lock"},
        {"tokio::sync::mutex::OwnedMutexGuard", "lock"},
    };
    const struct member *members;
    struct object first = type_members(type, &members) == 1
                              ? object_at(members[0].type, members[0].offset)
                              : no_object;
    const char *path = type_spelling(type);
    *out = (struct shape){read_part, {first}};
    if (starts_with(path, "core::sync::atomic::") || starts_with(path, "tokio::loom::") ||
        starts_with(path, "core::num::niche_types::") || starts_with(path, "core::num::nonzero::"))
        return first.type;
    for (size_t i = 0; i < COUNT_OF(wrappers); i++) {
        if (type_is(type, wrappers[i].type)) {
            out->parts[0] = wrappers[i].field ? find_field(type, wrappers[i].field) : first;
            return out->parts[0].type;
        }
    }
    return false;
}

// The standard library's handles are layers of wrappers around a number.
static struct content read_descriptor(__attribute__((unused)) const struct value_context *context,
                                      const struct shape *shape, struct object object)
{
    return (struct content){CONTENT_INNER, shape_part(shape, 0, object), .before = "descriptor "};
}

static void print_handle(struct printer *printer, const struct content *content)
{
    text_format(printer->out, "%s of channel 0x%" PRIx64, content->words, content->address);
}

// The address is the one that a wait for the channel names.
static struct content read_channel_end(const struct value_context *context,
                                       const struct shape *shape, struct object object)
{
    struct content content = read_owner(context, shape, object);
    if (content.kind != CONTENT_OWNER)
        return content;
    content.words = shape->data;
    content.print = print_handle;
    return content;
}

static bool channel_end_shape(const struct type *type, struct shape *out)
{
    bool is_sender =
        name_has_stem(type->name, "Sender") || name_has_stem(type->name, "UnboundedSender");
    bool is_receiver =
        name_has_stem(type->name, "Receiver") || name_has_stem(type->name, "UnboundedReceiver");
    if (!(is_sender || is_receiver) || !counted_shape(type, "data", out))
        return false;
    out->read = read_channel_end;
    out->data = is_sender ? "sender" : "receiver";
    return true;
}

static bool library_shape(const struct type *type, struct shape *out)
{
    const char *path = type_spelling(type);
    if (type_is(type, "core::time::Duration")) {
        *out = (struct shape){read_duration, {find_field(type, "secs"), find_field(type, "nanos")}};
        return out->parts[0].type && out->parts[1].type;
    }
    if (starts_with(path, "tokio::net::") || starts_with(path, "std::net::") ||
        starts_with(path, "std::os::") || type_is(type, "std::fs::File")) {
        struct object descriptor = find_field(type, "<OwnedFd>");
        *out = (struct shape){
            read_descriptor,
            {descriptor.type
                 ? object_field(descriptor,
                                &(struct member){.type = find_field(descriptor.type, "fd").type})
                 : no_object}};
        return out->parts[0].type;
    }
    if (starts_with(path, "tokio::sync::mpsc::"))
        return channel_end_shape(type, out);
    if (type_is(type, "alloc::sync::Arc"))
        return counted_shape(type, "data", out);
    if (type_is(type, "alloc::rc::Rc"))
        return counted_shape(type, "value", out);
    return wrapper_shape(type, out);
}

bool rust_shape(const struct value_context *context, const struct type *type, struct shape *out)
{
    type = type_unalias(type);
    if (!type->is_rust)
        return false;
    if (rust_collection_shape(type, out))
        return true;
    if (type->kind == TYPE_POINTER)
        return type->name && pointer_shape(type, out);
    *out = type->kind == TYPE_CHARACTER
               ? (struct shape){read_char}
               : (struct shape){read_words,
                                .data = type->kind == TYPE_UNION ? "<may be uninitialised>" : "()"};
    if (type->kind != TYPE_STRUCT)
        return type->kind == TYPE_CHARACTER || same_string(type->name, "()") ||
               name_has_stem(type->name, "MaybeUninit");
    *out = (struct shape){read_enum, .layout = type_is(type, "core::option::Option")};
    if (type_variants(type)->count > 0)
        return true;
    // The type behind a trait object is not known here.
    struct member pointer;
    if (type_find_member(type, "vtable", &(struct member){0}) && strstr(type->name ?: "", "dyn ") &&
        type_find_member(type, "pointer", &pointer)) {
        *out = (struct shape){read_part, {object_at(pointer.type, pointer.offset)}};
        return true;
    }
    return library_shape(type, out) || struct_shape(context, type, out);
}
