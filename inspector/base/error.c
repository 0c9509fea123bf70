#include "base/error.h"

#include <stdarg.h>

#include "base/alloc.h"
#include "base/text.h"

struct error *error_new(const char *format, ...)
{
    struct text message = {0};
    va_list arguments;
    va_start(arguments, format);
    text_vformat(&message, format, arguments);
    va_end(arguments);
    struct error *error = NEW(struct error);
    error->message = message.chars;
    return error;
}

void error_free(struct error *error)
{
    if (error)
        free(error->message);
    free(error);
}
