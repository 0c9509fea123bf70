#include "commands.h"

#include "store.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

static const char WRONG_TYPE[] =
    "WRONGTYPE Operation against a key holding the wrong kind of value";
static const char NO_MEMORY[] = "ERR out of memory";

static enum outcome refuse(struct call *call, const char *error)
{
    reply_line(call->out, '-', error);
    return ANSWERED;
}

static enum outcome ping(struct call *call)
{
    if (call->count == 2)
        reply_word(call->out, call->words[1]);
    else
        reply_line(call->out, '+', "PONG");
    return ANSWERED;
}

static enum outcome quit(struct call *call)
{
    reply_line(call->out, '+', "OK");
    return MUST_CLOSE;
}

static enum outcome get(struct call *call)
{
    const struct record *record = store_find(call->words[1]);
    if (record && record->length > 0)
        return refuse(call, WRONG_TYPE);
    if (record && record->string)
        reply_word(call->out, record->string->word);
    else
        reply_number(call->out, '$', -1);
    return ANSWERED;
}

static enum outcome set(struct call *call)
{
    struct item *item = item_create(call->words[2]);
    struct record *record = item ? store_open(call->words[1]) : NULL;
    if (!record) {
        free(item);
        return refuse(call, NO_MEMORY);
    }
    record_clear(record);
    record->string = item;
    reply_line(call->out, '+', "OK");
    return ANSWERED;
}

static enum outcome rpush(struct call *call)
{
    struct record *record = store_open(call->words[1]);
    if (!record || record->string)
        return refuse(call, record ? WRONG_TYPE : NO_MEMORY);
    size_t next = 2;
    for (struct item *item; next < call->count && (item = item_create(call->words[next])); next++)
        record_push(record, item);
    if (next < call->count)
        refuse(call, NO_MEMORY);
    else
        reply_number(call->out, ':', (long long)record->length);
    store_settle(record);
    return ANSWERED;
}

void reply_popped(struct buffer *out, struct word key, struct word item)
{
    reply_number(out, '*', 2);
    reply_word(out, key);
    reply_word(out, item);
}

static enum outcome blpop(struct call *call)
{
    struct word timeout = call->words[call->count - 1];
    char *end;
    double seconds = strtod(timeout.text, &end);
    if (timeout.size == 0 || end != timeout.text + timeout.size || !(seconds < 1e12))
        return refuse(call, "ERR timeout is not a float or out of range");
    if (seconds < 0)
        return refuse(call, "ERR timeout is negative");

    for (size_t i = 1; i < call->count - 1; i++) {
        struct record *record = store_find(call->words[i]);
        if (record && record->string)
            return refuse(call, WRONG_TYPE);
        if (record && record->length > 0) {
            struct item *item = record_pop(record);
            reply_popped(call->out, call->words[i], item->word);
            free(item);
            store_settle(record);
            return ANSWERED;
        }
    }
    call->timeout_ms = seconds > 0 ? (uint64_t)(seconds * 1000) + 1 : 0;
    return MUST_BLOCK;
}

enum outcome run_command(struct call *call)
{
    static const struct command {
        const char *name;
        size_t least_words, most_words;
        enum outcome (*run)(struct call *call);
    } commands[] = {
        {"GET", 2, 2, get},
        {"SET", 3, 3, set},
        {"RPUSH", 3, SIZE_MAX, rpush},
        {"BLPOP", 3, SIZE_MAX, blpop},
        {"PING", 1, 2, ping},
        {"ECHO", 2, 2, ping},
        {"QUIT", 1, 1, quit},
    };
    struct word name = call->words[0];
    for (size_t i = 0; i < sizeof commands / sizeof commands[0]; i++) {
        const struct command *command = &commands[i];
        if (name.size != strlen(command->name) || strcasecmp(name.text, command->name) != 0)
            continue;
        if (call->count < command->least_words || call->count > command->most_words)
            return refuse(call, "ERR wrong number of arguments");
        return command->run(call);
    }
    return refuse(call, "ERR unknown command");
}
