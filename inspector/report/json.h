// Writes JSON as it goes. Each call takes a key inside an object, and NULL inside an array.
// Keys are the product's own; strings may be any bytes.
#pragma once

#include "report/output.h"

struct json {
    struct output *output; // borrowed
    bool needs_comma;
};

// A whole answer: one object, with "schema" first and "warnings" last.
struct json json_begin_answer(struct output *output);
void json_end_answer(struct json *json);

void json_begin_object(struct json *json, const char *key);
void json_begin_inline_object(struct json *json); // with no line break before it
void json_end_object(struct json *json);
void json_begin_array(struct json *json, const char *key);
void json_end_array(struct json *json);

// A key that may be any bytes. Its value comes next, with a key of NULL.
void json_put_key(struct json *json, const char *untrusted);

void json_put_string(struct json *json, const char *key, const char *string); // NULL gives null
void json_put_bytes(struct json *json, const char *key, const char *bytes, size_t size);
void json_put_literal(struct json *json, const char *key, const char *valid_json);
void json_put_number(struct json *json, const char *key, int64_t number);
void json_put_bool(struct json *json, const char *key, bool value);
// For these two, 0 means unknown and gives null.
void json_put_known(struct json *json, const char *key, uint64_t number);
void json_put_address(struct json *json, const char *key, uint64_t address);
// The same for a word that may be wild, such as a pc: its top byte is no coroutine's suffix.
void json_put_word(struct json *json, const char *key, uint64_t word);
