#include "store.h"

#include <search.h>
#include <stdlib.h>
#include <string.h>

static void *records;

static int compare_keys(const void *left, const void *right)
{
    const struct word *a = left, *b = right;
    if (a->size != b->size)
        return a->size < b->size ? -1 : 1;
    return memcmp(a->text, b->text, a->size);
}

// To just after a struct.
static struct word copy_word(void *place, struct word word)
{
    return (struct word){memcpy(place, word.text, word.size + 1), word.size};
}

struct item *item_create(struct word word)
{
    struct item *item = malloc(sizeof *item + word.size + 1);
    if (item)
        item->word = copy_word(item + 1, word);
    return item;
}

struct record *store_find(struct word key)
{
    struct record **found = tfind(&key, &records, compare_keys);
    return found ? *found : NULL;
}

struct record *store_open(struct word key)
{
    struct record *record = store_find(key);
    if (record || !(record = malloc(sizeof *record + key.size + 1)))
        return record;
    *record = (struct record){.key = copy_word(record + 1, key)};
    STAILQ_INIT(&record->list);
    TAILQ_INIT(&record->waiters);
    if (tsearch(record, &records, compare_keys))
        return record;
    free(record);
    return NULL;
}

static void remove_if_unused(struct record *record)
{
    if (record->string || record->length > 0 || !TAILQ_EMPTY(&record->waiters))
        return;
    tdelete(record, &records, compare_keys);
    free(record);
}

// The record that is being settled has to outlast this.
static void leave_all(struct blocked_pop *pop, const struct record *kept)
{
    while (pop->interest_count > 0) {
        struct interest *interest = &pop->interests[--pop->interest_count];
        TAILQ_REMOVE(&interest->record->waiters, interest, link);
        if (interest->record != kept)
            remove_if_unused(interest->record);
    }
    free(pop->interests);
    pop->interests = NULL;
}

void store_settle(struct record *record)
{
    for (struct interest *first; record->length > 0 && (first = TAILQ_FIRST(&record->waiters));) {
        // NOLINTNEXTLINE(clang-analyzer-unix.Malloc): it cannot follow TAILQ_REMOVE
        struct blocked_pop *pop = first->pop;
        pop->key_index = (size_t)(first - pop->interests);
        pop->item = record_pop(record);
        leave_all(pop, record);
        coro_wake(&pop->waker, NULL, 0);
    }
    remove_if_unused(record);
}

void store_clear(void)
{
    while (records) {
        struct record *record = *(struct record **)records;
        record_clear(record);
        remove_if_unused(record);
    }
}

void record_clear(struct record *record)
{
    while (record->length > 0)
        free(record_pop(record));
    free(record->string);
    record->string = NULL;
}

void record_push(struct record *record, struct item *item)
{
    STAILQ_INSERT_TAIL(&record->list, item, link);
    record->length++;
}

struct item *record_pop(struct record *record)
{
    struct item *item = STAILQ_FIRST(&record->list);
    STAILQ_REMOVE_HEAD(&record->list, link);
    record->length--;
    return item;
}

static bool withdraw(coro_waker *waker)
{
    blocked_pop_leave((struct blocked_pop *)waker);
    return true;
}

int blocked_pop_enter(struct blocked_pop *pop, const struct word *keys, size_t count)
{
    pop->waker = (coro_waker){.name = "RPUSH", .withdraw = withdraw};
    pop->interests = calloc(count, sizeof *pop->interests);
    while (pop->interest_count < count) {
        struct record *record = pop->interests ? store_open(keys[pop->interest_count]) : NULL;
        if (!record)
            return -ENOMEM;
        struct interest *interest = &pop->interests[pop->interest_count++];
        *interest = (struct interest){.record = record, .pop = pop};
        TAILQ_INSERT_TAIL(&record->waiters, interest, link);
    }
    return 0;
}

void blocked_pop_leave(struct blocked_pop *pop)
{
    leave_all(pop, NULL);
}
