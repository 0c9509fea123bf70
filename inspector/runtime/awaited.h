// What a library's own records, or the rules for its types, say that a coroutine waits for; and how
// that is put in words. The models find the coroutine, and ask here.
#pragma once

#include "runtime/runtimes.h"

// One thing that is waited for. A plain value.
struct awaited {
    enum wait_kind kind;
    uint64_t object;          // 0 if unknown
    const struct type *type;  // of the object, which it is then called by; or NULL
    const char *words;        // that it is called by otherwise; of a descriptor, "to be readable"
    int descriptor;           // -1 if unknown
    struct object time;       // a timer's deadline, or else its duration; with no type if unknown
    uint64_t steady_deadline; // in nanoseconds, if there is no object for it; else 0
    bool is_steady;           // its clock is the steady one under another name
    // Of a fiber that waits, and of the one that it waits for: the library's records, or 0.
    uint64_t own_record, blocker_record;
    const struct reason *reason;
};

enum {
    DESCRIBED_LIMIT = 4,
};

// All that one chain waits for at once, as in a read with a timeout. Start from {0}.
struct awaited_set {
    const struct awaited *first[DESCRIBED_LIMIT]; // borrowed
    size_t count;
    bool has_timeout;
};

void awaited_set_add(struct runtimes *runtimes, struct awaited_set *set,
                     const struct awaited *awaited);

// With a description, in the arena, if there is an arena. False if the set is empty.
bool awaited_set_wait(struct runtimes *runtimes, const struct awaited_set *set, struct arena *arena,
                      struct wait *out);
struct wait awaited_wait(struct runtimes *runtimes, const struct awaited *awaited,
                         struct arena *arena);

// For a model that has words of its own. They append what clocks.h and descriptors.h say.
void runtimes_format_time_left(struct runtimes *runtimes, enum clock_kind clock, __int128 deadline,
                               struct text *out);
void runtimes_format_descriptor_end(struct runtimes *runtimes, int descriptor, struct text *out);

// A suspended frame of any kind, as far as its wait goes.
struct waiting_frame {
    const char *function;  // must outlive the runtimes; may be NULL
    struct object awaiter; // with no type if there is none; unreadable if its place is not known
    // Called only if they are needed. Bytes go in the arena.
    void (*variables)(const struct waiting_frame *frame, struct arena *arena,
                      struct variable_vector *out);
};

// By the `awaiter` rules, and by the code of a library that has any.
bool runtimes_read_awaiter(struct runtimes *runtimes, const struct waiting_frame *frame,
                           struct awaited *out);

// False if that would fail for every frame of a function with such an awaiter, which may be NULL.
bool runtimes_knows_awaiter(struct runtimes *runtimes, const char *function,
                            const struct type *awaiter);

// Whether a `call` rule names a function. Quick the second time.
bool runtimes_knows_call(struct runtimes *runtimes, const char *function);
// By those rules. What it gives may borrow from the arena.
bool runtimes_read_call(struct runtimes *runtimes, const struct waiting_frame *frame,
                        struct arena *arena, struct awaited *out);

// The awaiter inside all that the rules say only wrap another.
struct object runtimes_unwrap_awaiter(struct runtimes *runtimes, struct object awaiter);

// The rest is for a library's code.

struct waitable {
    struct object object;
    struct object around; // the struct that it is a member of; with no type if there is none
};

struct waitable_vector {
    VECTOR_OF(struct waitable);
};

// Appends the objects in one, or a few pointers from it, that an `awaiter` rule knows.
void runtimes_find_waitables(struct runtimes *runtimes, struct object start,
                             struct waitable_vector *out);

// Like object_by_vtable(), but quick the second time, and only for an object's first vtable.
struct object runtimes_object_by_vtable(struct runtimes *runtimes, uint64_t address);

// By the `awaiter` rule for one object alone.
bool runtimes_read_waitable(struct runtimes *runtimes, struct object object, struct awaited *out);
