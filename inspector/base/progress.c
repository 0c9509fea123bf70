#include "base/progress.h"

#include <inttypes.h>
#include <stdatomic.h>
#include <stdio.h>
#include <time.h>

#include "base/activity.h"

enum {
    SECOND = 1000000000,
    REDRAW_INTERVAL = SECOND / 10,
};

static bool enabled;
static atomic_bool shown;
static _Atomic uint64_t next_draw;

uint64_t monotonic_nanoseconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * SECOND + (uint64_t)now.tv_nsec;
}

void progress_enable(bool on_terminal)
{
    enabled = on_terminal;
    next_draw = monotonic_nanoseconds() + SECOND;
}

void progress_update(const char *what, uint64_t done, uint64_t total)
{
    activity_beat();
    if (!enabled)
        return;
    uint64_t now = monotonic_nanoseconds(), due = next_draw;
    if (now < due || !atomic_compare_exchange_strong(&next_draw, &due, now + REDRAW_INTERVAL))
        return;
    shown = true;
    if (total > 0)
        fprintf(stderr, "\r\033[K%s: %.0f%%", what, 100.0 * (double)done / (double)total);
    else
        fprintf(stderr, "\r\033[K%s: %" PRIu64, what, done);
}

void progress_clear(void)
{
    if (atomic_exchange(&shown, false))
        fputs("\r\033[K", stderr);
}
