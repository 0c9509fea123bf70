// The pipes between the engine and GDB. A message is a list of byte strings: their count, each
// one's size (all 32 bits, little-endian), then their bytes. Numbers travel as text.
// Without GDB there is nothing left to do, so the process exits if the pipes fail.
#pragma once

#include <pthread.h>
#include <string.h>

#include "base/vector.h"

struct channel {
    int input, output;
    pthread_mutex_t lock; // keeps a question and its reply together
};

struct word {
    const char *bytes;
    size_t size;
};

static inline struct word word_of(const char *string)
{
    return (struct word){string, strlen(string)};
}

// Start from {0}. It owns its words, each of which is followed by a NUL.
struct message {
    char **words;
    uint32_t *sizes;
    size_t count;
    size_t next; // for the message_take functions
};

void message_deinit(struct message *message);
#define SCOPED_MESSAGE SCOPED(message_deinit) struct message

static inline bool message_has_more(const struct message *message)
{
    return message->next < message->count;
}

// The next word; past the last, "" or 0.
const char *message_take(struct message *message);
uint64_t message_take_number(struct message *message);

void channel_send(struct channel *channel, size_t count, const struct word *words);

// False if GDB closed its end between two messages.
bool channel_receive(struct channel *channel, struct message *out);

// Asks GDB a question whose words are separated by spaces. From any thread.
struct message channel_ask(struct channel *channel, const char *format, ...) PRINTF_LIKE(2, 3);
