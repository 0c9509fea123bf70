// Where are the tasks, and which are alive? Each task's header points to a vtable, of which there
// is one for each type of future. tokio.c and smol.c read the two kinds of header.
#pragma once

#include "model/rust/walk.h"

enum task_stage {
    TASK_DEAD, // or no task at all
    TASK_PENDING,
    TASK_RUNNING,
    TASK_FINISHED, // and its handle has yet to take the result
};

struct task_status {
    enum task_stage stage;
    bool is_queued, has_joiner;
    bool is_listed;    // its neighbours in the runtime's list point back to it
    bool has_no_waker; // its count of references leaves none for a waker
};

// The tasks with one vtable. Offsets are from the header, and 0 for what is unknown or absent.
struct task_kind {
    const struct task_runtime *runtime;
    uint64_t vtable;
    const struct symbol *poll;
    bool is_prepared;
    atomic_bool was_seen; // the scan has found one alive

    uint64_t size; // 0 if it is no vtable of tasks
    uint64_t vtable_offset, state_offset, owner_offset, id_offset, spawn_place_offset;
    uint64_t previous_offset, next_offset, future_offset, stage_offset;
    const struct type *future, *stage; // NULL with too little debug info
    const struct variants *stages;
    const struct variant *running_stage, *finished_stage;
    unsigned stage_size;   // of the discriminant
    bool is_kept_by_waker; // its executor has a waker that it will not use
    struct object joiner;  // the Waker of whoever awaits it
    const struct plan *plan;
    struct rust_type stand_in; // what is listed if there is no async state to list
    // If the future is a boxed trait object: copies of this kind, named for what is in the box.
    _Atomic(struct task_kind *) next_copy;
    const struct type *boxed;
};

struct task_runtime {
    const char *name;
    const char *poll_symbols[2]; // a symbol that holds both is the function that polls a task
    unsigned poll_slot;          // its place in the vtable
    const char *frame_prefix, *frame_word; // a function with these in its name is polling a task
    // Fills in the layout, from the function's description if there is one.
    void (*describe)(struct rust *rust, struct task_kind *kind, const struct scope *poll);
    struct task_status (*status)(const struct task_kind *kind, struct reader *reader,
                                 uint64_t header);
};

extern const struct task_runtime tokio_runtime, smol_runtime;

// The runtime whose function for polling a task this is, or NULL. Quick.
const struct task_runtime *runtime_polling_in(const char *function);

// The kind of the task with this header, alive or not; NULL if there is none. For the main thread.
const struct task_kind *task_kind_at(struct rust *rust, uint64_t header);

bool task_is_running(struct rust *rust, uint64_t header);

// The stand-in for a task that is alive.
bool task_decode(const struct task_kind *kind, struct reader *reader, uint64_t header,
                 struct coroutine *out);

static inline const struct task_kind *task_kind_of(const struct coroutine *stand_in)
{
    return CONTAINER_OF(rust_type_of(stand_in), struct task_kind, stand_in);
}

// Stands for a task as the parent of its outermost futures: see coroutine_of_find().
struct coroutine task_as_parent(const struct coroutine *stand_in);

uint64_t task_id(struct rust *rust, const struct task_kind *kind,
                 uint64_t header); // 0 if it has none

// For model_ops.
void rust_markers(struct model *model, struct marker_vector *out);
void rust_prepare(struct model *model, struct marker *marker);
bool rust_decode(const struct marker *marker, uint64_t address, uint64_t word,
                 struct reader *reader, struct coroutine *out);
void rust_children(struct model *model, const struct coroutine *parent, struct reader *reader,
                   struct coroutine_vector *out);
bool rust_task(struct model *model, const struct coroutine *coroutine, struct arena *arena,
               struct task_info *out);
