// Prints what an object holds, as one line of bounded length.

#include <inttypes.h>

#include "value/dynamic.h"
#include "value/printer.h"

static const struct print_limits full = {
    .depth = VALUE_FULL_DEPTH, .elements = 200, .characters = 1024, .length = 4096};
static const struct print_limits brief = {
    .depth = 0, .elements = 0, .characters = 48, .length = 80};

enum {
    STEP_LIMIT = 20000,
    NESTING_LIMIT = 64, // of wrappers that print as what they wrap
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
    enum object_status status = object_read_number(printer->target, object, out, size);
    if (status != OBJECT_KNOWN)
        text_append(printer->out, missing_text(status));
    return status == OBJECT_KNOWN;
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

void print_bare_address(struct printer *printer, const struct content *content)
{
    text_format(printer->out, "0x%" PRIx64, content->address);
}

void print_mark(struct printer *printer, enum break_kind kind)
{
    if (printer->marks)
        vector_push(printer->marks, (struct break_mark){printer->out->length, kind});
}

static bool is_spent(const struct printer *printer)
{
    return printer->out->length - printer->start >= printer->limits.length ||
           printer->steps >= STEP_LIMIT;
}

static bool is_too_deep(const struct printer *printer)
{
    return printer->depth >= printer->limits.depth;
}

static const struct notation braces = {"{", "}", "{}", " = "};

static void print_elided(struct printer *printer, const struct notation *notation)
{
    text_format(printer->out, "%s...%s", notation->open, notation->close);
}

// Brackets around items.
struct list {
    struct printer *printer;
    const struct notation *notation;
    uint64_t count;
    bool is_cut;
};

// If it returns false, it has printed all there is to print.
static bool list_open(struct printer *printer, const struct notation *notation, struct list *list)
{
    *list = (struct list){printer, notation};
    if (is_too_deep(printer)) {
        print_elided(printer, notation);
        return false;
    }
    text_append(printer->out, notation->open);
    print_mark(printer, BREAK_OPEN);
    printer->depth++;
    return true;
}

// Before each item. False if there is no room for it.
static bool list_next(struct list *list)
{
    struct printer *printer = list->printer;
    if (list->count > 0) {
        text_append(printer->out, ", ");
        print_mark(printer, BREAK_ITEM);
    }
    list->is_cut = list->count++ >= printer->limits.elements || is_spent(printer);
    if (list->is_cut)
        text_append(printer->out, "...");
    return !list->is_cut;
}

// `total` is how many items there are in all, or 0 if that is not known.
static void list_close(struct list *list, uint64_t total)
{
    if (list->is_cut && total > 0)
        text_format(list->printer->out, " <%" PRIu64 " in all>", total);
    print_mark(list->printer, BREAK_CLOSE);
    text_append(list->printer->out, list->notation->close);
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

static void print_elements(struct printer *printer, const struct content *array)
{
    const struct notation *notation = array->notation ?: &braces;
    struct object first = array->object;
    uint64_t count = array->count;
    uint64_t size = object_size(first.type);
    if (count == 0 || size == 0) {
        text_append(printer->out, count == 0 ? notation->empty : "<incomplete type>");
        return;
    }
    struct list list;
    if (!list_open(printer, notation, &list))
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

static void print_item(struct printer *printer, const struct content *whole,
                       const struct item *item)
{
    if (whole->kind == CONTENT_MAP) {
        text_append(printer->out, whole->notation ? "" : "[");
        print_object(printer, item->key);
        text_append(printer->out, whole->notation ? whole->notation->between : "] = ");
    } else if (item->name) {
        print_name(printer, item->name);
        text_append(printer->out, (whole->notation ?: &braces)->between);
    }
    if (item->is_opaque)
        text_append(printer->out, "{...}");
    else
        print_object(printer, item->value);
}

static void print_items(struct printer *printer, const struct content *content)
{
    SCOPED(vector_deinit) struct items items = {0};
    struct list list;
    const struct notation *notation = content->notation ?: &braces;
    bool is_record = content->kind == CONTENT_RECORD;
    uint8_t byte;
    if (is_record && content->object.location.kind == LOCATION_MEMORY &&
        !read_or_print_why(printer, content->object, &byte, 1))
        return;
    if (is_record && is_too_deep(printer)) {
        print_elided(printer, notation);
    } else if (!content->read_items(printer->context, content, printer->limits.elements + 1,
                                    &items)) {
        text_append(printer->out, "<invalid container>");
    } else if (items.count == 0) {
        bool is_defined = !is_record || type_size(content->object.type) > 0 ||
                          !type_strip(content->object.type)->is_declaration;
        text_append(printer->out, is_defined ? notation->empty : "<incomplete type>");
    } else if (list_open(printer, notation, &list)) {
        printer->steps += items.count;
        for (size_t i = 0; i < items.count && list_next(&list); i++)
            print_item(printer, content, &items.items[i]);
        list_close(&list, items.total);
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

// What a smart pointer or a reference leads to, as its dynamic type.
static void print_pointee(struct printer *printer, struct object pointee)
{
    if (is_freed(printer->context, pointee.location.address)) {
        text_append(printer->out, "<freed>");
        return;
    }
    struct object whole =
        is_too_deep(printer) ? pointee : object_dynamic(printer->context, pointee);
    if (whole.type != pointee.type &&
        !same_string(type_unalias(whole.type)->name, type_unalias(pointee.type)->name)) {
        print_name(printer, type_spelling(whole.type));
        text_append_char(printer->out, ' ');
    }
    print_object(printer, whole);
}

void print_owned(struct printer *printer, const struct content *owner)
{
    if (is_too_deep(printer) || object_size(owner->object.type) == 0)
        return;
    text_append(printer->out, " -> ");
    printer->depth++;
    print_pointee(printer, owner->object);
    printer->depth--;
}

static void print_pointer(struct printer *printer, const struct content *pointer)
{
    const struct type *pointee = pointer->object.type;
    if (pointer->address && pointee && !is_too_deep(printer) && is_corolib_frame(pointee) &&
        print_coroutine_at(printer, pointer->address))
        return;
    print_address(printer, pointer->address);
    if (pointer->width == 0)
        return;
    text_append_char(printer->out, ' ');
    if (is_freed(printer->context, pointer->address))
        text_append(printer->out, "<freed>");
    else
        print_string(printer, pointer);
}

static void print_by_kind(struct printer *printer, const struct content *content)
{
    switch (content->kind) {
    case CONTENT_UNKNOWN:
    case CONTENT_NONE:
    case CONTENT_WORDS:
        text_append(printer->out, content->words ? content->words : "");
        break;
    case CONTENT_SCALAR:
        print_scalar(printer, content->object);
        break;
    case CONTENT_STRING:
        print_string(printer, content);
        break;
    case CONTENT_INNER:
        print_object(printer, content->object);
        break;
    case CONTENT_REFERENCE:
        text_format(printer->out, "@0x%" PRIx64 ": ", content->address);
        print_pointee(printer, content->object);
        break;
    case CONTENT_OWNER:
        print_address(printer, content->address);
        print_owned(printer, content);
        break;
    case CONTENT_POINTER:
        print_pointer(printer, content);
        break;
    case CONTENT_ARRAY:
        print_elements(printer, content);
        break;
    case CONTENT_LIST:
    case CONTENT_MAP:
    case CONTENT_RECORD:
        print_items(printer, content);
        break;
    }
}

void print_content(struct printer *printer, const struct content *content)
{
    if (content->variant)
        print_name(printer, content->variant);
    if (content->before)
        text_append(printer->out, content->before);
    (content->print ? content->print : print_by_kind)(printer, content);
    if (content->after)
        text_append(printer->out, content->after);
}

void print_object(struct printer *printer, struct object object)
{
    printer->steps++;
    if (++printer->nesting > NESTING_LIMIT) {
        text_append(printer->out, "...");
    } else {
        struct content content = content_of(printer->context, object);
        print_content(printer, &content);
    }
    printer->nesting--;
}

struct printer printer_start(const struct value_context *context, struct text *out)
{
    return (struct printer){.context = context,
                            .target = context->target,
                            .out = out,
                            .limits = full,
                            .start = out->length};
}

void value_format(const struct value_context *context, struct object object, struct text *out)
{
    struct printer printer = printer_start(context, out);
    print_object(&printer, object);
}

void content_format(const struct value_context *context, const struct content *content,
                    struct text *out)
{
    struct printer printer = printer_start(context, out);
    print_content(&printer, content);
}

void value_format_lines(const struct value_context *context, struct object object,
                        const struct value_layout *layout, struct text *out)
{
    SCOPED(text_deinit) struct text line = {0};
    SCOPED(vector_deinit) struct break_marks marks = {0};
    struct printer printer = printer_start(context, layout->width ? &line : out);
    printer.limits.depth = layout->depth;
    printer.marks = layout->width ? &marks : NULL;
    print_object(&printer, object);
    if (layout->width)
        break_lines(&line, &marks, layout, out);
}

void value_format_address(const struct value_context *context, uint64_t address, struct text *out)
{
    struct printer printer = printer_start(context, out);
    print_address(&printer, address);
}

void value_format_brief(const struct value_context *context, struct object object, struct text *out)
{
    struct value_context without_heap = *context;
    without_heap.heap = NULL;
    struct printer printer = printer_start(&without_heap, out);
    printer.limits = brief;
    print_object(&printer, object);
}
