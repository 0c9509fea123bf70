// Picks the way to print an object, and prints pointers, arrays and structs.

#include <inttypes.h>

#include "value/dynamic.h"
#include "value/printer.h"

static const struct print_limits full = {
    .depth = 12, .elements = 200, .characters = 1024, .length = 4096};
static const struct print_limits brief = {
    .depth = 0, .elements = 0, .characters = 48, .length = 80};

enum {
    STEP_LIMIT = 20000,
    NESTING_LIMIT = 64, // of bases, and of wrappers that print as what they wrap
    REPEAT_THRESHOLD = 10,
    REPEAT_BYTE_LIMIT = 1 * MIB, // compared in search of the end of one run
    REPEAT_SIZE_LIMIT = 256,
};

const char *missing_text(enum object_status status)
{
    return status == OBJECT_OPTIMISED_OUT ? "<optimised out>" : "<unreadable>";
}

bool read_or_print_why(struct printer *printer, struct object object, void *out, size_t size)
{
    enum object_status status = object_read(printer->target, object, out, size);
    if (status != OBJECT_KNOWN)
        text_append(printer->out, missing_text(status));
    return status == OBJECT_KNOWN;
}

bool print_if_freed(struct printer *printer, uint64_t address)
{
    bool is_freed = printer->heap && heap_block_at(printer->heap, address).status == HEAP_FREE;
    if (is_freed)
        text_append(printer->out, "<freed>");
    return is_freed;
}

void print_name(struct printer *printer, const char *name)
{
    SCOPED(text_deinit) struct text short_name = {0};
    name_shorten(name ? name : "?", &short_name);
    size_t length = min_u64(short_name.length, full.characters);
    text_append_escaped(printer->out, text_string(&short_name), length, 0);
}

void print_address(struct printer *printer, uint64_t address)
{
    text_format(printer->out, "0x%" PRIx64, address);
    struct debuginfo *debuginfo = printer->context->debuginfo;
    const struct symbol *symbol = address ? debuginfo_symbol_at(debuginfo, address) : NULL;
    if (!symbol)
        return;
    text_append(printer->out, " <");
    print_name(printer, debuginfo_demangle(debuginfo, symbol->name, false));
    if (address != symbol->address)
        text_format(printer->out, "+%" PRIu64, address - symbol->address);
    text_append_char(printer->out, '>');
}

static bool is_spent(const struct printer *printer)
{
    return printer->out->length - printer->start >= printer->limits.length ||
           printer->steps >= STEP_LIMIT;
}

bool list_open(struct printer *printer, struct list *list)
{
    *list = (struct list){.printer = printer};
    bool has_room = printer->depth < printer->limits.depth;
    text_append(printer->out, has_room ? "{" : "{...}");
    printer->depth += has_room;
    return has_room;
}

bool list_next(struct list *list)
{
    struct printer *printer = list->printer;
    if (list->is_cut)
        return false;
    if (list->count > 0)
        text_append(printer->out, ", ");
    list->is_cut = list->count++ >= printer->limits.elements || is_spent(printer);
    if (list->is_cut)
        text_append(printer->out, "...");
    return !list->is_cut;
}

void list_close(struct list *list, uint64_t total)
{
    if (list->is_cut && total > 0)
        text_format(list->printer->out, " <%" PRIu64 " in all>", total);
    text_append_char(list->printer->out, '}');
    list->printer->depth--;
}

// How many objects from `first` on have the same bytes: at least 1.
static uint64_t run_length(struct printer *printer, struct object first, uint64_t size,
                           uint64_t count)
{
    uint8_t model[REPEAT_SIZE_LIMIT], other[REPEAT_SIZE_LIMIT];
    if (size > sizeof(model) || !object_bytes(printer->target, first, model, size))
        return 1;
    uint64_t length = 1, limit = min_u64(count, REPEAT_BYTE_LIMIT / size);
    while (length < limit &&
           object_bytes(printer->target, object_part(first, NULL, length * size), other, size) &&
           memcmp(model, other, size) == 0)
        length++;
    printer->steps += length * size / KIB;
    return length;
}

void print_elements(struct printer *printer, struct object first, uint64_t count)
{
    uint64_t size = object_size(first.type);
    if (count == 0 || size == 0) {
        text_append(printer->out, count == 0 ? "{}" : "<incomplete type>");
        return;
    }
    struct list list;
    if (!list_open(printer, &list))
        return;
    for (uint64_t i = 0; i < count && list_next(&list);) {
        struct object element = object_part(first, first.type, i * size);
        print_object(printer, element);
        uint64_t run = run_length(printer, element, size, count - i);
        if (run >= REPEAT_THRESHOLD)
            text_format(printer->out, " <repeats %" PRIu64 " times>", run);
        i += run >= REPEAT_THRESHOLD ? run : 1;
    }
    list_close(&list, count);
}

static void print_array(struct printer *printer, struct object array, const struct type *type)
{
    struct object first = object_element(array, 0);
    unsigned width = character_width(first.type);
    if (type->count == 0 && array.location.kind == LOCATION_MEMORY)
        text_format(printer->out, "0x%" PRIx64, array.location.address); // its length is not known
    else if (width > 0)
        print_character_array(printer, first, width, type->count);
    else
        print_elements(printer, first, type->count);
}

// The library's types print by content, so as bases they are not merged with the rest.
static bool is_merged(const struct member *member)
{
    const struct member *inner;
    return member->is_base && !member->is_virtual_base &&
           (!is_in_standard_library(member->type) || is_standard(member->type, "exception") ||
            (!standard_declared_size(member->type) && type_members(member->type, &inner) == 0));
}

// GCC puts two underscores before the name of a capture.
static const char *source_name(const struct type *type, const struct member *member)
{
    if (!member->name)
        return type_spelling(member->type);
    bool is_capture =
        starts_with(member->name, "__") && ends_with(type_spelling(type_unalias(type)), "{lambda}");
    return member->name + (is_capture ? strlen("__") : 0);
}

static void print_members(struct list *list, struct object object)
{
    struct printer *printer = list->printer;
    const struct member *members;
    size_t count = type_members(object.type, &members);
    for (size_t i = 0; i < count && !list->is_cut; i++) {
        const struct member *member = &members[i];
        struct object field = object_field(object, member);
        bool is_vtable = member->name && starts_with(member->name, "_vptr");
        if (is_vtable || (!member->name && member->bit_size > 0))
            continue;
        printer->steps++;
        if (is_merged(member) && !is_spent(printer) && printer->nesting < NESTING_LIMIT) {
            printer->nesting++;
            print_members(list, field);
            printer->nesting--;
            continue;
        }
        if (!list_next(list))
            break;
        if (member->name || member->is_base) {
            print_name(printer, source_name(object.type, member));
            text_append(printer->out, " = ");
        }
        if (member->is_virtual_base)
            text_append(printer->out, "{...}");
        else
            print_object(printer, field);
    }
}

bool print_coroutine_at(struct printer *printer, uint64_t address)
{
    const struct value_context *context = printer->context;
    SCOPED(text_deinit) struct text words = {0};
    if (!context->describe_coroutine ||
        !context->describe_coroutine(context->context, address, &words))
        return false;
    text_format(printer->out, "0x%" PRIx64 " <", address);
    text_append_escaped(printer->out, text_string(&words), words.length, 0);
    text_append_char(printer->out, '>');
    return true;
}

static void print_struct(struct printer *printer, struct object object)
{
    struct list list;
    if (print_standard(printer, object) || print_corolib_frame(printer, object))
        return;
    if (type_size(object.type) == 0 && printer->depth < printer->limits.depth) {
        text_append(printer->out, "<incomplete type>");
    } else if (list_open(printer, &list)) {
        print_members(&list, object);
        list_close(&list, 0);
    }
}

void print_pointee(struct printer *printer, struct object pointee)
{
    if (print_if_freed(printer, pointee.location.address))
        return;
    struct object whole = printer->depth < printer->limits.depth
                              ? object_dynamic(printer->context, pointee)
                              : pointee;
    if (whole.type != pointee.type &&
        !same_string(type_unalias(whole.type)->name, type_unalias(pointee.type)->name)) {
        print_name(printer, type_spelling(whole.type));
        text_append_char(printer->out, ' ');
    }
    print_object(printer, whole);
}

void print_referent(struct printer *printer, struct object reference)
{
    uint64_t address;
    if (!read_or_print_why(printer, reference, &address, sizeof(address)))
        return;
    text_format(printer->out, "@0x%" PRIx64 ": ", address);
    print_pointee(printer, object_at(type_target(type_unalias(reference.type)), address));
}

static void print_pointer(struct printer *printer, struct object pointer, const struct type *type)
{
    uint64_t address;
    const struct type *pointee = type_target(type);
    if (type->kind == TYPE_REFERENCE && type_unalias(pointee)->kind != TYPE_FUNCTION) {
        print_referent(printer, pointer);
        return;
    }
    if (!read_or_print_why(printer, pointer, &address, sizeof(address)))
        return;
    if (address && printer->depth < printer->limits.depth && is_corolib_frame(pointee) &&
        print_coroutine_at(printer, address))
        return;
    print_address(printer, address);
    unsigned width = address ? character_width(pointee) : 0;
    if (width > 0) {
        text_append_char(printer->out, ' ');
        if (!print_if_freed(printer, address))
            print_terminated_string(printer, address, width);
    }
}

// The Itanium ABI: a data member's offset, or -1; a function's address, or 1 more than its
// offset in the vtable.
static void print_member_pointer(struct printer *printer, struct object pointer,
                                 const struct type *type)
{
    uint64_t word;
    if (!read_or_print_why(printer, pointer, &word, sizeof(word)))
        return;
    bool is_function = type_unalias(type_target(type))->kind == TYPE_FUNCTION;
    if (word == (is_function ? 0 : UINT64_MAX))
        text_append(printer->out, "nullptr");
    else if (!is_function)
        text_format(printer->out, "<member at offset %" PRIu64 ">", word);
    else if (word & 1)
        text_format(printer->out, "<virtual function %" PRIu64 ">", word / WORD_SIZE);
    else
        print_address(printer, word);
}

static void print_by_kind(struct printer *printer, struct object object)
{
    const struct type *type = type_unalias(object.type);
    uint8_t byte;
    switch (type->kind) {
    case TYPE_BOOL:
    case TYPE_INTEGER:
    case TYPE_CHARACTER:
    case TYPE_FLOAT:
    case TYPE_COMPLEX:
    case TYPE_ENUM:
        print_scalar(printer, object);
        break;
    case TYPE_POINTER:
    case TYPE_REFERENCE:
        print_pointer(printer, object, type);
        break;
    case TYPE_MEMBER_POINTER:
        print_member_pointer(printer, object, type);
        break;
    case TYPE_ARRAY:
        print_array(printer, object, type);
        break;
    case TYPE_STRUCT:
    case TYPE_UNION:
        if (object.location.kind != LOCATION_MEMORY || read_or_print_why(printer, object, &byte, 1))
            print_struct(printer, object);
        break;
    case TYPE_FUNCTION:
        print_address(printer, object.location.address);
        break;
    default:
        text_append(printer->out, type->kind == TYPE_VOID ? "void" : "<unknown type>");
    }
}

// The optimiser did away with the pointer, but not with what it points to.
static void print_implicit_pointer(struct printer *printer, struct object pointer)
{
    const struct type *type = type_unalias(pointer.type);
    struct object pointee = {type_target(type), *pointer.location.pointee};
    bool is_pointer = type->kind == TYPE_POINTER;
    if ((!is_pointer && type->kind != TYPE_REFERENCE) ||
        pointee.location.kind == LOCATION_OPTIMISED_OUT ||
        (is_pointer && character_width(pointee.type) > 0)) {
        text_append(printer->out, missing_text(OBJECT_OPTIMISED_OUT));
        return;
    }
    text_append(printer->out, is_pointer ? "<optimised out> -> " : "");
    print_object(printer, pointee);
}

void print_object(struct printer *printer, struct object object)
{
    printer->steps++;
    printer->nesting++;
    if (object.location.kind == LOCATION_OPTIMISED_OUT && object.location.pointee && object.type)
        print_implicit_pointer(printer, object);
    else if (object.location.kind == LOCATION_OPTIMISED_OUT)
        text_append(printer->out, missing_text(OBJECT_OPTIMISED_OUT));
    else if (!object.type || object.location.kind == LOCATION_UNREADABLE)
        text_append(printer->out, missing_text(OBJECT_UNREADABLE));
    else if (printer->nesting > NESTING_LIMIT)
        text_append(printer->out, "...");
    else
        print_by_kind(printer, object);
    printer->nesting--;
}

struct printer printer_start(const struct value_context *context, struct text *out)
{
    return (struct printer){.context = context,
                            .target = context->target,
                            .heap = context->heap,
                            .out = out,
                            .limits = full,
                            .start = out->length};
}

void value_format(const struct value_context *context, struct object object, struct text *out)
{
    struct printer printer = printer_start(context, out);
    print_object(&printer, object);
}

void value_format_address(const struct value_context *context, uint64_t address, struct text *out)
{
    struct printer printer = printer_start(context, out);
    print_address(&printer, address);
}

void value_format_brief(const struct value_context *context, struct object object, struct text *out)
{
    struct printer printer = printer_start(context, out);
    printer.limits = brief;
    printer.heap = NULL;
    print_object(&printer, object);
}
