#include "target/debugger/channel.h"

#include <errno.h>
#include <stdio.h>
#include <unistd.h>

#include "base/activity.h"
#include "base/text.h"

enum {
    WORD_COUNT_LIMIT = 16 * MIB,
    MESSAGE_SIZE_LIMIT = 256 * MIB,
};

static _Noreturn void lose_contact(void)
{
    fputs("coro: the engine lost contact with GDB; it is for GDB's use only: run `coro gdb`\n",
          stderr);
    _exit(2);
}

// Unbuffered, so that an engine that is started again finds the pipe at a message's start.
static bool read_exactly(int descriptor, void *out, size_t size)
{
    for (char *next = out; size > 0;) {
        ssize_t got = read(descriptor, next, size);
        if (got < 0 && errno == EINTR)
            continue;
        if (got <= 0)
            return false;
        next += got;
        size -= (size_t)got;
    }
    return true;
}

void message_deinit(struct message *message)
{
    if (message->words)
        free(message->words[0]);
    free(message->words);
    free(message->sizes);
    *message = (struct message){0};
}

const char *message_take(struct message *message)
{
    return message_has_more(message) ? message->words[message->next++] : "";
}

uint64_t message_take_number(struct message *message)
{
    return strtoull(message_take(message), NULL, 0);
}

void channel_send(struct channel *channel, size_t count, const struct word *words)
{
    SCOPED(text_deinit) struct text packet = {0};
    text_append_bytes(&packet, &(uint32_t){(uint32_t)count}, sizeof(uint32_t));
    for (size_t i = 0; i < count; i++)
        text_append_bytes(&packet, &(uint32_t){(uint32_t)words[i].size}, sizeof(uint32_t));
    for (size_t i = 0; i < count; i++)
        text_append_bytes(&packet, words[i].bytes, words[i].size);

    // GDB may be at its pager's prompt.
    activity_wait_begin();
    for (size_t sent = 0; sent < packet.length;) {
        ssize_t written = write(channel->output, packet.chars + sent, packet.length - sent);
        if (written < 0 && errno != EINTR)
            lose_contact();
        sent += written > 0 ? (size_t)written : 0;
    }
    activity_wait_end();
}

static bool receive_words(int input, size_t count, struct message *out)
{
    out->sizes = must_allocate(count + 1, sizeof(*out->sizes));
    if (!read_exactly(input, out->sizes, count * sizeof(*out->sizes)))
        return false;
    size_t total = 0;
    for (size_t i = 0; i < count; i++)
        total += out->sizes[i];
    if (total > MESSAGE_SIZE_LIMIT)
        return false;
    out->words = must_allocate(count + 1, sizeof(*out->words));
    char *bytes = out->words[0] = must_resize(NULL, total + count + 1, 1);
    if (!read_exactly(input, bytes, total))
        return false;
    // Spread the words out, last first, to make room for their NULs.
    for (size_t i = count; i-- > 0;) {
        total -= out->sizes[i];
        out->words[i] = bytes + total + i;
        if (i > 0)
            memmove(out->words[i], bytes + total, out->sizes[i]);
        out->words[i][out->sizes[i]] = 0;
    }
    out->count = count;
    return true;
}

bool channel_receive(struct channel *channel, struct message *out)
{
    *out = (struct message){0};
    uint32_t count;
    activity_wait_begin();
    bool is_open = read_exactly(channel->input, &count, sizeof(count));
    if (is_open && (count > WORD_COUNT_LIMIT || !receive_words(channel->input, count, out)))
        lose_contact();
    activity_wait_end();
    return is_open;
}

struct message channel_ask(struct channel *channel, const char *format, ...)
{
    SCOPED(text_deinit) struct text question = {0};
    text_format_rest(&question, format);

    struct message reply;
    pthread_mutex_lock(&channel->lock);
    channel_send(channel, 2, (struct word[]){word_of("ask"), word_of(text_string(&question))});
    if (!channel_receive(channel, &reply))
        lose_contact();
    pthread_mutex_unlock(&channel->lock);
    return reply;
}
