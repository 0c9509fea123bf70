#include "base/activity.h"

#include <string.h>

static struct activity_board unsupervised;
static struct activity_board *board = &unsupervised;
static struct activity current;

void activity_use_board(struct activity_board *shared)
{
    board = shared;
}

static void post(struct activity activity)
{
    current = activity;
    char *noted = board->current.path;
    if (activity.path && strncmp(noted, activity.path, PATH_MAX - 1) != 0) {
        size_t length = strnlen(activity.path, PATH_MAX - 1);
        memcpy(noted, activity.path, length);
        noted[length] = '\0';
    }
    board->current.kind = activity.kind;
    activity_beat();
}

struct activity activity_enter(enum activity_kind kind, const char *path)
{
    struct activity outer = current;
    post((struct activity){kind, path});
    return outer;
}

void activity_leave(const struct activity *outer)
{
    post(*outer);
}

bool activity_is_under_way(void)
{
    return current.kind != ACTIVITY_NONE;
}

bool activity_is_banned(enum activity_kind kind, const char *path)
{
    for (size_t i = 0; i < board->ban_count; i++)
        if (board->bans[i].kind == kind && strcmp(board->bans[i].path, path) == 0)
            return true;
    return false;
}

void activity_beat(void)
{
    // A lost update still changes the count, so this needs no locked instruction.
    uint64_t beats = atomic_load_explicit(&board->beats, memory_order_relaxed);
    atomic_store_explicit(&board->beats, beats + 1, memory_order_relaxed);
}

void activity_wait_begin(void)
{
    board->waiting++;
}

void activity_wait_end(void)
{
    board->waiting--;
    activity_beat();
}

void activity_forbid_retry(bool forbidden)
{
    board->retry_forbidden = forbidden;
}
