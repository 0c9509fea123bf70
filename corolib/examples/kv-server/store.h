// The server's keys. Each holds a string or a list, and the clients that wait for an item.
#pragma once

#include "protocol.h"

#include <corolib.h>
#include <sys/queue.h>

// One allocation: release it with free().
struct item {
    STAILQ_ENTRY(item) link;
    struct word word;
};

struct item *item_create(struct word word);

// A client in BLPOP has one of these for each of its keys.
struct interest {
    TAILQ_ENTRY(interest) link;
    struct record *record;
    struct blocked_pop *pop;
};

// Start from {0}. When it is woken it has an item, which is then the client's to free.
struct blocked_pop {
    coro_waker waker;
    struct interest *interests;
    size_t interest_count;
    size_t key_index; // where the item came from
    struct item *item;
};

struct record {
    struct word key; // first, so that a word can stand for a record in a search
    struct item *string;
    STAILQ_HEAD(, item) list;
    size_t length;
    TAILQ_HEAD(, interest) waiters;
};

struct record *store_find(struct word key);
// Finds the record or makes an empty one; NULL if there is no memory.
struct record *store_open(struct word key);
// Call after a change: serves the record's waiters, and removes it if nothing is left.
void store_settle(struct record *record);
void store_clear(void);

void record_clear(struct record *record);
void record_push(struct record *record, struct item *item);
struct item *record_pop(struct record *record);

// Gives 0 or -ENOMEM. Either way, end with blocked_pop_leave(), which may be repeated.
int blocked_pop_enter(struct blocked_pop *pop, const struct word *keys, size_t count);
void blocked_pop_leave(struct blocked_pop *pop);
