#include "report/value_json.h"

#include <math.h>

#include "value/content.h"
#include "value/dynamic.h"

enum {
    ELEMENT_LIMIT = 10000, // of one array or container
    STRING_LIMIT = 64 * KIB,
    PART_LIMIT = 50000, // of one value; a KiB of text counts as a part
    NESTING_LIMIT = 64,
};

// A double holds every integer up to this, and many readers of JSON have nothing else.
static const int64_t largest_exact = INT64_C(1) << 53;

struct data_writer {
    struct json *json;
    const struct value_context *context;
    unsigned levels_left, nesting, parts;
    bool is_cut;
};

static void put_object(struct data_writer *writer, struct object object);

static void put_null(struct data_writer *writer)
{
    json_put_string(writer->json, NULL, NULL);
}

static void put_scalar(struct data_writer *writer, const struct content *content)
{
    struct number number = {0};
    uint8_t byte;
    enum type_kind kind = type_unalias(content->object.type)->kind;
    bool is_number = number_read(writer->context->target, content->object, &number);
    if (!is_number && !object_bytes(writer->context->target, content->object, &byte, 1)) {
        put_null(writer);
        return;
    }
    bool is_exact = is_number && !number.is_float && number.integer <= largest_exact &&
                    number.integer >= -largest_exact;
    if (is_exact && kind == TYPE_BOOL && number.integer <= 1) {
        json_put_bool(writer->json, NULL, number.integer);
        return;
    }
    SCOPED(text_deinit) struct text text = {0};
    if (!is_exact || kind == TYPE_ENUM)
        value_format(writer->context, content->object, &text);
    const char *words = text_string(&text);
    if (is_exact && (!*words || strchr("-0123456789", *words)))
        json_put_number(writer->json, NULL, (int64_t)number.integer);
    else if (is_number && number.is_float && isfinite(number.real))
        json_put_literal(writer->json, NULL, words);
    else
        json_put_string(writer->json, NULL, *words == '<' ? NULL : words);
}

static void put_string(struct data_writer *writer, const struct content *content)
{
    SCOPED(text_deinit) struct text text = {0};
    struct string_reading reading =
        string_read(writer->context->target, content, STRING_LIMIT, &text);
    writer->parts += text.length / KIB;
    writer->is_cut |= reading.is_cut;
    if (reading.status == OBJECT_KNOWN)
        json_put_bytes(writer->json, NULL, text_string(&text), text.length);
    else
        put_null(writer);
}

static bool has_room(struct data_writer *writer, uint64_t index)
{
    bool is_full = index >= ELEMENT_LIMIT || writer->parts >= PART_LIMIT;
    writer->is_cut |= is_full;
    return !is_full;
}

static void put_array(struct data_writer *writer, const struct content *array)
{
    uint64_t size = object_size(array->object.type);
    if (size == 0 && array->count > 0) {
        put_null(writer);
        return;
    }
    json_begin_array(writer->json, NULL);
    for (uint64_t i = 0; i < array->count && has_room(writer, i); i++)
        put_object(writer, object_part(array->object, array->object.type, i * size));
    json_end_array(writer->json);
}

// The members of an anonymous struct or union are named as if they were the outer one's.
static void put_members(struct data_writer *writer, const struct items *items)
{
    for (size_t i = 0; i < items->count && has_room(writer, i); i++) {
        const struct item *item = &items->items[i];
        if (item->name) {
            json_put_key(writer->json, item->name);
            put_object(writer, item->value);
        } else if (writer->nesting < NESTING_LIMIT) {
            SCOPED(vector_deinit) struct items inner = {0};
            struct content record = content_members(item->value);
            record.read_items(writer->context, &record, ELEMENT_LIMIT, &inner);
            writer->parts++;
            writer->nesting++;
            put_members(writer, &inner);
            writer->nesting--;
        }
    }
}

static void put_items(struct data_writer *writer, const struct content *content)
{
    SCOPED(vector_deinit) struct items items = {0};
    struct json *json = writer->json;
    if (!content->read_items(writer->context, content, ELEMENT_LIMIT + 1, &items) ||
        (content->kind == CONTENT_RECORD && items.count == 0 &&
         type_strip(content->object.type)->is_declaration)) {
        put_null(writer);
    } else if (content->kind == CONTENT_RECORD) {
        json_begin_inline_object(json);
        put_members(writer, &items);
        json_end_object(json);
    } else {
        json_begin_array(json, NULL);
        for (size_t i = 0; i < items.count && has_room(writer, i); i++) {
            if (content->kind == CONTENT_MAP) {
                json_begin_array(json, NULL);
                put_object(writer, items.items[i].key);
            }
            put_object(writer, items.items[i].value);
            if (content->kind == CONTENT_MAP)
                json_end_array(json);
        }
        json_end_array(json);
    }
}

static void put_address(struct data_writer *writer, uint64_t address)
{
    if (address)
        json_put_address(writer->json, NULL, address);
    else
        json_put_string(writer->json, NULL, "0x0");
}

static void put_deeper(struct data_writer *writer, const struct content *content)
{
    if (writer->levels_left == 0) {
        writer->is_cut = true;
        put_null(writer);
        return;
    }
    writer->levels_left--;
    if (content->kind == CONTENT_OWNER)
        put_object(writer, object_dynamic(writer->context, content->object));
    else if (content->kind == CONTENT_ARRAY)
        put_array(writer, content);
    else
        put_items(writer, content);
    writer->levels_left++;
}

static void put_content(struct data_writer *writer, const struct content *content)
{
    SCOPED(text_deinit) struct text words = {0};
    enum content_kind kind = content->kind;
    bool is_followed = kind == CONTENT_REFERENCE || kind == CONTENT_OWNER ||
                       (kind == CONTENT_POINTER && content->width > 0);
    if (kind == CONTENT_UNKNOWN || kind == CONTENT_NONE ||
        (is_followed && is_freed(writer->context, content->address))) {
        put_null(writer);
    } else if (kind == CONTENT_SCALAR) {
        put_scalar(writer, content);
    } else if (kind == CONTENT_STRING || (kind == CONTENT_POINTER && is_followed)) {
        put_string(writer, content);
    } else if (kind == CONTENT_WORDS) {
        content_format(writer->context, content, &words);
        json_put_string(writer->json, NULL, text_string(&words));
    } else if (kind == CONTENT_INNER) {
        put_object(writer, content->object);
    } else if (kind == CONTENT_REFERENCE) {
        put_object(writer, object_dynamic(writer->context, content->object));
    } else if (kind == CONTENT_POINTER ||
               (kind == CONTENT_OWNER && object_size(content->object.type) == 0)) {
        put_address(writer, content->address);
    } else {
        put_deeper(writer, content);
    }
}

static void put_object(struct data_writer *writer, struct object object)
{
    struct content content = content_of(writer->context, object);
    writer->parts++;
    if (++writer->nesting > NESTING_LIMIT) {
        writer->is_cut = true;
        put_null(writer);
    } else if (content.variant && content.kind != CONTENT_WORDS) {
        json_begin_inline_object(writer->json);
        json_put_key(writer->json, content.variant);
        put_content(writer, &content);
        json_end_object(writer->json);
    } else {
        put_content(writer, &content);
    }
    writer->nesting--;
}

void json_put_data(struct json *json, const struct value_context *context, struct object object,
                   unsigned depth)
{
    struct data_writer writer = {json, context, depth};
    json_put_key(json, "data");
    put_object(&writer, object);
    if (writer.is_cut)
        json_put_bool(json, "data_cut", true);
}
