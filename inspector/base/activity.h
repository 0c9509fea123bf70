// The engine's note to its supervisor, in shared memory: which file a library is parsing, and
// that work goes on. If the engine dies or stalls, the supervisor names that file and starts
// again without it. With no supervisor, as in unit tests, the notes go nowhere.
#pragma once

#include <limits.h>
#include <stdatomic.h>

#include "base/macros.h"

enum activity_kind {
    ACTIVITY_NONE,
    ACTIVITY_DEBUG_INFO, // libdwarf, libelf or the demangler, on one file
    ACTIVITY_UNWINDING,  // libunwind, on one file's tables
    ACTIVITY_CORE,       // libelf or libarchive, on the core
};

struct activity {
    enum activity_kind kind;
    const char *path; // must outlive the activity
};

struct activity_note {
    enum activity_kind kind;
    char path[PATH_MAX];
};

enum {
    ACTIVITY_BAN_LIMIT = 8
};

struct activity_board {
    _Atomic uint64_t beats;
    _Atomic int waiting; // on something outside, so a lack of beats is no stall
    _Atomic bool retry_forbidden;
    struct activity_note current;
    size_t ban_count;
    struct activity_note bans[ACTIVITY_BAN_LIMIT];
};

// The board must outlive all other calls.
void activity_use_board(struct activity_board *shared);

// Around each call into a library that damaged input can crash or hang. Activities nest, and are
// cheap to enter again. For one thread at a time.
#define ACTIVITY(kind, path)                                                                       \
    SCOPED(activity_leave)                                                                         \
    __attribute__((unused)) struct activity outer_activity = activity_enter(kind, path)
struct activity activity_enter(enum activity_kind kind, const char *path);
void activity_leave(const struct activity *outer);

bool activity_is_under_way(void);

// Whether an earlier attempt died in this activity. If so, do without it; the user is told.
bool activity_is_banned(enum activity_kind kind, const char *path);

// Long work inside one activity calls this at least once a second, from any thread.
void activity_beat(void);

// Around a wait that may rightly be long, such as a download.
void activity_wait_begin(void);
void activity_wait_end(void);

// Set once part of the answer is out, since a new attempt would repeat it.
void activity_forbid_retry(bool forbidden);
