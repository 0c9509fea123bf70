#include "runtime/clocks.h"

#include <inttypes.h>
#include <stdio.h>
#include <time.h>

#include "runtime/descriptors.h"

#define SECOND INT64_C(1000000000)
// Programs write "never" as such a deadline, and a count of years to it would say nothing.
#define FAR_FUTURE (3650 * (86400 * SECOND))

// The kernel shares its clocks with each process, in pages just below the vDSO. Where in them
// depends on its release, but since 4.20 they are an array of these, indexed by CLOCK_*.
struct shared_time {
    uint64_t seconds, fraction; // nanoseconds in the coarse clocks
};

enum {
    SHARED_CLOCK_COUNT = CLOCK_BOOTTIME + 1,
    SHARED_BYTES_LIMIT = 512 * KIB, // eight pages of the largest size
    EARLIEST_DATE = 1000000000,     // in 2001
};

// The first word of a page that holds the offsets of a time namespace, and no times.
#define NAMESPACE_PAGE_MARK UINT64_C(0x7fffffff00000001)

// A coarse clock lags its exact one by a tick at most.
static bool is_coarse_of(struct shared_time coarse, struct shared_time exact)
{
    return coarse.fraction < SECOND && exact.seconds - coarse.seconds <= 1 &&
           exact.seconds < INT64_MAX / SECOND;
}

static int64_t nanoseconds_of(struct shared_time coarse)
{
    return (int64_t)(coarse.seconds * SECOND + coarse.fraction);
}

static struct clocks find_shared_clocks(const uint64_t *words, size_t count)
{
    struct clocks clocks = {0};
    struct shared_time times[SHARED_CLOCK_COUNT];
    bool has_namespace = false;
    for (size_t i = 0; i + sizeof(times) / WORD_SIZE <= count; i++) {
        memcpy(times, &words[i], sizeof(times));
        has_namespace |= words[i] == NAMESPACE_PAGE_MARK;
        if (times[CLOCK_REALTIME].seconds >= EARLIEST_DATE && times[CLOCK_MONOTONIC].seconds > 0 &&
            times[CLOCK_MONOTONIC].seconds <= times[CLOCK_BOOTTIME].seconds &&
            is_coarse_of(times[CLOCK_REALTIME_COARSE], times[CLOCK_REALTIME]) &&
            is_coarse_of(times[CLOCK_MONOTONIC_COARSE], times[CLOCK_MONOTONIC])) {
            clocks.now[CLOCK_OF_WALL] = nanoseconds_of(times[CLOCK_REALTIME_COARSE]);
            clocks.now[CLOCK_OF_STEADY] =
                has_namespace ? 0 : nanoseconds_of(times[CLOCK_MONOTONIC_COARSE]);
            break;
        }
    }
    return clocks;
}

static struct clocks read_from_core(struct target *target)
{
    uint64_t end = 0;
    vector_each (module, &target->modules)
        if (same_string((*module)->path, "[vdso]"))
            end = (*module)->start;
    uint64_t start = end;
    for (const struct region *below; (below = target_region_at(target, start - 1)) &&
                                     !below->path && !below->writable &&
                                     end - below->start <= SHARED_BYTES_LIMIT;)
        start = below->start;
    SCOPED_FREE uint64_t *words = must_allocate(end - start, 1);
    size_t size = end > start ? target_read_block(target, start, words, end - start) : 0;
    return find_shared_clocks(words, size / sizeof(*words));
}

// A container may have a steady clock of its own.
static int64_t steady_offset(const char *process)
{
    SCOPED_FREE char *path = must_format("/proc/%s/timens_offsets", process);
    FILE *file = fopen(path, "re");
    if (!file)
        return 0;
    // "monotonic       86400         0"
    char line[128], *rest;
    int64_t offset = 0;
    if (fgets(line, sizeof(line), file)) {
        offset = strtoll(line + strcspn(line, " "), &rest, 10) * SECOND;
        offset += strtoll(rest, NULL, 10);
    }
    fclose(file);
    return offset;
}

static int64_t present(clockid_t clock)
{
    struct timespec now;
    return clock_gettime(clock, &now) == 0 ? now.tv_sec * SECOND + now.tv_nsec : 0;
}

struct clocks clocks_read(struct target *target)
{
    if (!runs_on_this_machine(target))
        return read_from_core(target);
    SCOPED_FREE char *process = must_format("%d", (int)target->pid);
    int64_t offset = steady_offset(process) - steady_offset("self");
    return (struct clocks){{
        [CLOCK_OF_WALL] = present(CLOCK_REALTIME),
        [CLOCK_OF_STEADY] = present(CLOCK_MONOTONIC) + offset,
    }};
}

// In the largest unit that still gives two of it.
static void format_span(__int128 nanoseconds, struct text *out)
{
    static const struct {
        int64_t size;
        const char *name;
    } units[] = {{365 * 86400 * SECOND, "years"},
                 {86400 * SECOND, "days"},
                 {3600 * SECOND, "h"},
                 {60 * SECOND, "min"},
                 {SECOND, "s"},
                 {SECOND / 1000, "ms"}};
    size_t unit = 0;
    while (unit + 1 < COUNT_OF(units) && nanoseconds < 2 * units[unit].size)
        unit++;
    text_format(out, "%" PRId64 " %s",
                (int64_t)((nanoseconds + units[unit].size / 2) / units[unit].size),
                units[unit].name);
}

void format_time_left(const struct clocks *clocks, enum clock_kind clock, __int128 deadline,
                      struct text *out)
{
    __int128 left = deadline - clocks->now[clock];
    if (clocks->now[clock] == 0 || left > FAR_FUTURE)
        return;
    text_append(out, left >= 0 ? ", in " : ", overdue by ");
    format_span(left >= 0 ? left : -left, out);
}
