#include "report/json.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "base/warning.h"

enum {
    SCHEMA = 1,
    REPLACEMENT_CHARACTER = 0xfffd,
};

static void begin_value(struct json *json, const char *key)
{
    struct output *output = json->output;
    if (json->needs_comma)
        output_bytes(output, ",", 1);
    json->needs_comma = true;
    if (key) {
        output_bytes(output, "\"", 1);
        output_string(output, key);
        output_bytes(output, "\":", 2);
    }
}

static void open_bracket(struct json *json, const char *key, const char *bracket)
{
    begin_value(json, key);
    output_string(json->output, bracket);
    json->needs_comma = false;
}

static void close_bracket(struct json *json, const char *bracket)
{
    output_string(json->output, bracket);
    json->needs_comma = true;
}

void json_begin_object(struct json *json, const char *key)
{
    // Items on lines of their own suit grep and diff.
    open_bracket(json, key, key ? "{" : "\n{");
}

void json_begin_inline_object(struct json *json)
{
    open_bracket(json, NULL, "{");
}

void json_end_object(struct json *json)
{
    close_bracket(json, "}");
}

void json_begin_array(struct json *json, const char *key)
{
    open_bracket(json, key, "[");
}

void json_end_array(struct json *json)
{
    close_bracket(json, "]");
}

struct json json_begin_answer(struct output *output)
{
    struct json json = {.output = output};
    open_bracket(&json, NULL, "{");
    json_put_number(&json, "schema", SCHEMA);
    return json;
}

void json_end_answer(struct json *json)
{
    json_begin_array(json, "warnings");
    for (size_t i = 0; i < warning_count(); i++)
        json_put_string(json, NULL, warning_at(i));
    json_end_array(json);
    close_bracket(json, "}\n");
}

// Writes one character that is not plain ASCII, and returns how many bytes it took.
static size_t put_special(struct output *output, const char *bytes, size_t size)
{
    uint32_t character;
    bool is_printable;
    size_t length = decode_character(bytes, min_u64(size, 4), &character, &is_printable);
    if (*bytes == '"' || *bytes == '\\')
        output_format(output, "\\%c", *bytes);
    else if (is_printable || (length > 0 && character > UINT16_MAX))
        output_bytes(output, bytes, length);
    else
        output_format(output, "\\u%04x", length > 0 ? character : REPLACEMENT_CHARACTER);
    return max_u64(length, 1);
}

void json_put_bytes(struct json *json, const char *key, const char *bytes, size_t size)
{
    begin_value(json, key);
    struct output *output = json->output;
    output_bytes(output, "\"", 1);
    for (const char *end = bytes + size; bytes < end;) {
        const char *plain = bytes;
        while (bytes < end && *bytes >= ' ' && *bytes <= '~' && *bytes != '"' && *bytes != '\\')
            bytes++;
        output_bytes(output, plain, (size_t)(bytes - plain));
        if (bytes < end)
            bytes += put_special(output, bytes, (size_t)(end - bytes));
    }
    output_bytes(output, "\"", 1);
}

void json_put_literal(struct json *json, const char *key, const char *valid_json)
{
    begin_value(json, key);
    output_string(json->output, valid_json);
}

void json_put_string(struct json *json, const char *key, const char *string)
{
    if (string)
        json_put_bytes(json, key, string, strlen(string));
    else
        json_put_literal(json, key, "null");
}

void json_put_key(struct json *json, const char *untrusted)
{
    json_put_string(json, NULL, untrusted);
    output_bytes(json->output, ":", 1);
    json->needs_comma = false;
}

void json_put_number(struct json *json, const char *key, int64_t number)
{
    begin_value(json, key);
    if (number < 0)
        output_bytes(json->output, "-", 1);
    output_decimal(json->output, number < 0 ? -(uint64_t)number : (uint64_t)number);
}

void json_put_bool(struct json *json, const char *key, bool value)
{
    begin_value(json, key);
    output_string(json->output, value ? "true" : "false");
}

void json_put_known(struct json *json, const char *key, uint64_t number)
{
    begin_value(json, key);
    if (number)
        output_decimal(json->output, number);
    else
        output_string(json->output, "null");
}

void json_put_word(struct json *json, const char *key, uint64_t word)
{
    char digits[sizeof("0x") + 2 * sizeof(word)];
    snprintf(digits, sizeof(digits), "0x%" PRIx64, word);
    json_put_string(json, key, word ? digits : NULL);
}

void json_put_address(struct json *json, const char *key, uint64_t address)
{
    begin_value(json, key);
    output_string(json->output, address ? "\"" : "null");
    if (!address)
        return;
    output_plain_address(json->output, address);
    output_bytes(json->output, "\"", 1);
}
