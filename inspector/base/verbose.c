#include "base/verbose.h"

#include <pthread.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct text lines;
static bool is_enabled;

void verbose(const char *format, ...)
{
    if (!is_enabled)
        return;
    SCOPED(text_deinit) struct text line = {0};
    text_format_rest(&line, format);

    pthread_mutex_lock(&lock);
    text_append(&lines, "coro: ");
    text_append_escaped(&lines, line.chars, line.length, 0);
    text_append_char(&lines, '\n');
    pthread_mutex_unlock(&lock);
}

void verbose_enable(bool enabled)
{
    is_enabled = enabled;
}

bool verbose_is_enabled(void)
{
    return is_enabled;
}

void verbose_take(struct text *out)
{
    pthread_mutex_lock(&lock);
    text_append(out, text_string(&lines));
    text_deinit(&lines);
    pthread_mutex_unlock(&lock);
}
