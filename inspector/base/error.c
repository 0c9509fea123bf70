#include "base/error.h"

#include <stdarg.h>
#include <string.h>

#include "base/alloc.h"
#include "base/text.h"

struct error *error_new(const char *format, ...)
{
    struct text message = {0};
    text_format_rest(&message, format);
    struct error *error = NEW(struct error);
    error->message = message.chars;
    return error;
}

static size_t escaped_columns(const char *bytes, size_t size)
{
    SCOPED(text_deinit) struct text escaped = {0};
    text_append_escaped(&escaped, bytes, size, 0);
    return count_characters(text_string(&escaped));
}

void error_point_at(struct error *error, const char *text, size_t start, size_t end)
{
    struct text pointer = {0};
    text_format(&pointer, "%*s^", (int)escaped_columns(text, start), "");
    for (size_t i = escaped_columns(text + start, strnlen(text + start, end - start)); i > 1; i--)
        text_append_char(&pointer, '~');
    error->excerpt = must_format("%s", text);
    error->pointer = pointer.chars;
}

void error_free(struct error *error)
{
    if (!error)
        return;
    free(error->message);
    free(error->excerpt);
    free(error->pointer);
    free(error);
}
