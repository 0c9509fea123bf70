// Which of the objects that an awaiter points to is the one waited for? An awaiter for a mutex may
// also point to the executor that is to resume it. It is the object that keeps the waiter.
#pragma once

#include "model/coroutine.h"

struct waited_object {
    const struct type *type; // NULL if the awaiter points to nothing that could be waited for
    uint64_t offset;         // of the pointer to it
    bool is_wrapped;         // that pointer is in another awaiter, which this one refers to
    uint64_t wrapped_offset; // of that reference
    enum wait_kind kind;
    bool is_listed;        // it has a list of such awaiters
    unsigned choice_count; // of the objects that it was chosen from
};

// The best guess from types alone.
struct waited_object waited_object_of(const struct type *awaiter);

// What the name of a type suggests. It labels a wait, and decides no link.
enum wait_kind kind_by_name(const struct type *type);
