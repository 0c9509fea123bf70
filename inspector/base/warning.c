#include "base/warning.h"

#include <pthread.h>
#include <string.h>

#include "base/alloc.h"
#include "base/text.h"

enum {
    WARNING_LIMIT = 50
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static char *warnings[WARNING_LIMIT + 1];
static size_t count;

static bool already_given(const char *message)
{
    for (size_t i = 0; i < count; i++)
        if (strcmp(warnings[i], message) == 0)
            return true;
    return false;
}

void warning_add(const char *format, ...)
{
    SCOPED(text_deinit) struct text message = {0};
    text_format_rest(&message, format);

    pthread_mutex_lock(&lock);
    if (count <= WARNING_LIMIT && !already_given(message.chars)) {
        warnings[count] =
            must_copy_string(count < WARNING_LIMIT ? message.chars : "more warnings are left out");
        count++;
    }
    pthread_mutex_unlock(&lock);
}

size_t warning_count(void)
{
    return count;
}

const char *warning_at(size_t index)
{
    return warnings[index];
}

void warnings_clear(void)
{
    while (count > 0)
        free(warnings[--count]);
}
