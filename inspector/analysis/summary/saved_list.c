#include "analysis/summary/saved_list.h"

#include <errno.h>
#include <limits.h>
#include <sys/stat.h>

#include "analysis/summary/json_stream.h"
#include "base/progress.h"
#include "base/warning.h"

enum {
    NEWEST_SCHEMA = 1,
    SNIFFED_SIZE = 16,
};

struct reading {
    struct json_stream stream;
    struct diff *diff;
    struct runtimes *runtimes;
    enum side side;
    uint64_t file_size; // 0 if unknown
    bool has_schema, has_coroutines;
};

static void release_json(json_t **value)
{
    json_decref(*value);
}

#define SCOPED_JSON SCOPED(release_json) json_t *

// A core, plain or compressed, has a control character among its first bytes. Text has none,
// though UTF-16 has zeros.
bool is_saved_list(const char *path)
{
    struct stat status;
    if (stat(path, &status) != 0 || !S_ISREG(status.st_mode))
        return true;
    SCOPED(json_stream_close) struct json_stream stream;
    error_free(json_stream_open(&stream, path));
    for (size_t i = 0; i < min_u64(stream.window.length, SNIFFED_SIZE); i++) {
        unsigned char byte = (unsigned char)stream.window.chars[i];
        if (byte < ' ' && byte != '\n' && byte != '\r' && byte != '\t')
            return false;
    }
    return true;
}

static struct error *bad_key(struct reading *reading, const char *key, const char *expected)
{
    SCOPED_FREE char *problem = must_format("a coroutine's \"%s\" is not %s", key, expected);
    return json_stream_error(&reading->stream, problem);
}

static struct error *get_string(struct reading *reading, const json_t *object, const char *key,
                                const char **out)
{
    const json_t *value = json_object_get(object, key);
    *out = json_string_value(value);
    return *out || !value || json_is_null(value) ? NULL : bad_key(reading, key, "a string");
}

static struct error *get_number(struct reading *reading, const json_t *object, const char *key,
                                double limit, uint64_t *out)
{
    const json_t *value = json_object_get(object, key);
    double number = json_number_value(value);
    if (value && !json_is_null(value) && (!json_is_number(value) || number < 0 || number > limit))
        return bad_key(reading, key, "a number in range");
    *out = (uint64_t)number;
    return NULL;
}

static struct error *get_address(struct reading *reading, const json_t *object, uint64_t *out)
{
    const char *text = json_string_value(json_object_get(object, "address"));
    char *end = NULL;
    errno = 0;
    if (text && strncasecmp(text, "0x", 2) == 0)
        *out = strtoull(text, &end, 16);
    unsigned suffix;
    if (!end || errno || !address_parse_suffix(end, &suffix))
        return bad_key(reading, "address", "like \"0x55d0c840\"");
    *out = suffix ? address_with_suffix(*out, suffix) : *out;
    return NULL;
}

static bool is_state_inferred(const json_t *object)
{
    const json_t *keys = json_object_get(object, "inferred");
    for (size_t i = 0; i < json_array_size(keys); i++)
        if (same_string(json_string_value(json_array_get(keys, i)), "state"))
            return true;
    return false;
}

// A list says only whether a frame is a library's, and an older one not even that.
static void name_library(struct reading *reading, const json_t *is_library,
                         struct named_point *point)
{
    const char *library = runtimes_library_of(
        reading->runtimes, (struct code_name){point->function, point->place.file});
    if (json_is_boolean(is_library))
        library = json_is_true(is_library) ? library ?: "library" : NULL;
    struct library_operation operation =
        runtimes_operation(reading->runtimes, library, point->function);
    point->operation.library = arena_string(&reading->diff->arena, operation.library);
    point->operation.name = arena_string(&reading->diff->arena, operation.name);
}

static struct error *read_coroutine(struct reading *reading)
{
    SCOPED_JSON object = NULL;
    TRY(json_stream_value(&reading->stream, &object));
    if (!json_is_object(object))
        return json_stream_error(&reading->stream, "a coroutine is not an object");
    if (json_is_true(json_object_get(object, "probably_dead"))) {
        reading->diff->probably_dead++;
        return NULL;
    }
    struct named_point point = {0};
    uint64_t address = 0, line, size;
    TRY(get_address(reading, object, &address));
    TRY(get_string(reading, object, "function", &point.function));
    TRY(get_string(reading, object, "state", &point.state));
    TRY(get_string(reading, object, "label", &point.label));
    TRY(get_string(reading, object, "file", &point.place.file));
    TRY(get_number(reading, object, "line", INT_MAX, &line));
    TRY(get_number(reading, object, "size", (double)(UINT64_C(1) << 40), &size));
    if (!point.state)
        return bad_key(reading, "state", "given");
    point.place.line = (int)line;
    size_t known_count = reading->diff->points.count;
    uint32_t index = diff_intern_point(reading->diff, &point);
    if (index == known_count)
        name_library(reading, json_object_get(object, "library"),
                     &reading->diff->points.items[index].point);
    diff_add(reading->diff, reading->side, (struct diff_entry){address, index}, size,
             is_state_inferred(object));
    return NULL;
}

static struct error *expect(struct reading *reading, char character, const char *problem)
{
    struct json_stream *stream = &reading->stream;
    if (json_stream_take(stream, character))
        return NULL;
    return json_stream_error(stream, json_stream_peek(stream) == EOF ? "it is cut short" : problem);
}

static struct error *read_coroutines(struct reading *reading)
{
    struct json_stream *stream = &reading->stream;
    if (reading->has_coroutines)
        return json_stream_error(stream, "\"coroutines\" is given twice");
    reading->has_coroutines = true;
    TRY(expect(reading, '[', "\"coroutines\" is not an array"));
    if (json_stream_take(stream, ']'))
        return NULL;
    do {
        TRY(read_coroutine(reading));
        if (reading->diff->counts[reading->side] % 1024 == 0)
            progress_update("reading the list", stream->bytes_read, reading->file_size);
    } while (json_stream_take(stream, ','));
    return expect(reading, ']', "',' or ']' is missing");
}

static struct error *read_member(struct reading *reading)
{
    struct json_stream *stream = &reading->stream;
    SCOPED_JSON key = NULL;
    TRY(json_stream_value(stream, &key));
    if (!json_is_string(key))
        return json_stream_error(stream, "a key is not a string");
    TRY(expect(reading, ':', "':' is missing"));
    if (strcmp(json_string_value(key), "coroutines") == 0)
        return read_coroutines(reading);

    SCOPED_JSON value = NULL;
    TRY(json_stream_value(stream, &value));
    if (strcmp(json_string_value(key), "warnings") == 0)
        for (size_t i = 0; i < json_array_size(value); i++)
            if (json_is_string(json_array_get(value, i)))
                warning_add("%s: %s", stream->path, json_string_value(json_array_get(value, i)));
    if (strcmp(json_string_value(key), "schema") != 0)
        return NULL;
    if (json_number_value(value) > NEWEST_SCHEMA)
        return error_new("%s has schema %g, from a later release; upgrade coroscope to read it",
                         stream->path, json_number_value(value));
    reading->has_schema = true;
    return json_number_value(value) >= 1 ? NULL : json_stream_error(stream, "\"schema\" is not 1");
}

static struct error *read_answer(struct reading *reading)
{
    struct json_stream *stream = &reading->stream;
    // jq gives a bare array for `.coroutines | map(select(...))`.
    if (json_stream_peek(stream) == '[')
        return read_coroutines(reading);
    if (!json_stream_take(stream, '{'))
        return error_new(
            "%s is %s; give a core, or a file saved from `coro list --json`", stream->path,
            json_stream_peek(stream) == EOF ? "empty"
                                            : "neither a core nor JSON, which starts with '{'");
    if (!json_stream_take(stream, '}')) {
        do
            TRY(read_member(reading));
        while (json_stream_take(stream, ','));
        TRY(expect(reading, '}', "',' or '}' is missing"));
    }
    if (!reading->has_coroutines)
        return error_new("%s has no \"coroutines\"%s; save it with `coro list --json`",
                         stream->path,
                         reading->has_schema ? ", so it is another verb's answer" : "");
    return NULL;
}

struct error *diff_add_saved_list(struct diff *diff, enum side side, const char *path,
                                  const char *const *rule_files)
{
    SCOPED(runtimes_deinit) struct runtimes runtimes;
    TRY(runtimes_init(&runtimes, NULL, rule_files));
    struct stat status;
    struct reading reading = {.diff = diff, .runtimes = &runtimes, .side = side};
    if (stat(path, &status) == 0)
        reading.file_size = (uint64_t)status.st_size;
    struct error *error = json_stream_open(&reading.stream, path);
    error = error ? error : read_answer(&reading);
    if (!error && json_stream_peek(&reading.stream) != EOF)
        error = json_stream_error(&reading.stream, "more text follows the list");
    json_stream_close(&reading.stream);
    return error;
}
