// What is in the header of a task of async-task, on which smol and async-std run? Its layout comes
// from the DWARF of RawTask<F, T, S>, and from the TaskLayout that its vtable points to.
#include "model/rust/fields.h"
#include "model/rust/tasks.h"

enum state_bit {
    SCHEDULED = 1 << 0,
    RUNNING = 1 << 1,
    COMPLETED = 1 << 2,
    CLOSED = 1 << 3,
    HAS_HANDLE = 1 << 4,
    AWAITER = 1 << 5,
    REFERENCE_SHIFT = 8,
};

enum {
    // Far more wakers than a task has, and far less than an address that has overwritten the count.
    REFERENCE_LIMIT = 1 << 24,
    RUN_SLOT = 5,
};

// As rustc orders the header's fields, for a program with too little debug info.
struct plain_header {
    uint64_t vtable, state, awaiter[2];
};

static void describe(struct rust *rust, struct task_kind *kind, const struct scope *poll)
{
    kind->size = sizeof(struct plain_header);
    kind->vtable_offset = offsetof(struct plain_header, vtable);
    kind->state_offset = offsetof(struct plain_header, state);
    const struct type *raw = poll ? scope_function_info(poll)->owner : NULL;
    struct object header = raw ? field_in(rust, raw, "header") : no_object;
    struct object future = raw ? field_in(rust, raw, "future") : no_object;
    struct object vtable =
        header.type ? field_in(rust, type_target(header.type), "vtable") : no_object;
    if (!future.type || !vtable.type)
        return;
    kind->vtable_offset = vtable.location.address;
    kind->state_offset = field_in(rust, type_target(header.type), "state").location.address;
    kind->joiner = field_in(rust, type_target(header.type), "awaiter.<Waker>");
    struct object layout =
        field_of(rust, object_at(type_target(vtable.type), kind->vtable), "layout_info.*");
    kind->future_offset = field_number(rust, layout, "offset_f");
    if (kind->future_offset) {
        kind->future = type_target(future.type);
        kind->size = kind->future_offset + type_size(kind->future);
        // It keeps a waker for each task, only to wake them all when it is dropped.
        kind->is_kept_by_waker = strstr(type_spelling(kind->future), "async_executor::");
    }
}

// A task is freed once it has neither references nor a handle. One that is closed has no future,
// or is about to lose it.
static struct task_status status(const struct task_kind *kind, struct reader *reader,
                                 uint64_t header)
{
    uint64_t state;
    if (!reader_word(reader, header + kind->state_offset, &state))
        return (struct task_status){TASK_DEAD};
    uint64_t references = state >> REFERENCE_SHIFT;
    if (state & CLOSED || references > REFERENCE_LIMIT ||
        (!(state & HAS_HANDLE) && (references == 0 || state & COMPLETED)))
        return (struct task_status){TASK_DEAD};
    return (struct task_status){
        .stage = state & COMPLETED ? TASK_FINISHED
                 : state & RUNNING ? TASK_RUNNING
                                   : TASK_PENDING,
        .is_queued = (state & (SCHEDULED | RUNNING)) == SCHEDULED,
        .has_joiner = state & AWAITER,
        .has_no_waker =
            !(state & (SCHEDULED | RUNNING | COMPLETED)) && references == kind->is_kept_by_waker,
    };
}

const struct task_runtime smol_runtime = {
    .name = "async-task",
    .poll_symbols = {"10async_task3raw", "3run"},
    .poll_slot = RUN_SLOT,
    .frame_prefix = "async_task::raw::RawTask",
    .frame_word = "::run",
    .describe = describe,
    .status = status,
};
