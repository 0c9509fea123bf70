// Which futures or resources are in this value now? Follows a plan through the target's memory.
// Any thread may walk, with its own reader.
#pragma once

#include "model/rust/plan.h"

enum ownership {
    OWNERSHIP_CERTAIN,
    OWNERSHIP_UNKNOWN, // the variable that it was reached by may have been moved from
    OWNERSHIP_MOVED,   // it was, unless it is pinned there: a future that has started cannot move
};

struct find {
    const struct plan *plan; // a PLAN_ASYNC or a PLAN_RESOURCE
    uint64_t address;
    enum ownership ownership;
    bool is_in_place; // no pointer was followed on the way
    bool is_in_list;  // of a FuturesUnordered, which unlinks the future that it is polling
    bool is_joined;   // it is a branch of a join
};

// Start from {rust, reader}. It can be used again and again.
struct value_walk {
    struct rust *rust;
    struct reader *reader;
    VECTOR_OF(struct find); // appended to
    bool is_trial;          // the address may be wrong, so what is met there is not reported
    bool met_unknown_type;  // of a trait object
    size_t pointers_followed;
    struct map seen;
};

void value_walk_deinit(struct value_walk *walk);

// The plan may be NULL.
void walk_value(struct value_walk *walk, const struct plan *plan, enum quarry quarry,
                uint64_t address);

// The true type of a value that is just a boxed trait object; else NULL. The plan may be NULL.
const struct type *boxed_type(struct rust *rust, struct reader *reader, const struct plan *plan,
                              uint64_t address);

// Through the members that an async state has at a point; for POLLED_THINGS, from what it awaits.
void walk_state(struct value_walk *walk, struct rust_point *point, enum quarry quarry,
                uint64_t address);

static inline struct object find_object(const struct find *find)
{
    return object_at(find->plan->type, find->address);
}

// The point that an async state's own discriminant names; NULL if it names none.
static inline struct rust_point *stored_point(struct reader *reader, const struct rust_type *type,
                                              uint64_t address)
{
    uint32_t index = 0;
    uint8_t byte;
    if (type->state_size == 1 && reader_read(reader, address + type->state_offset, &byte, 1))
        index = byte;
    else if (!reader_read(reader, address + type->state_offset, &index, type->state_size))
        return NULL;
    return index < type->point_count ? &type->points[index] : NULL;
}

// The coroutine for a future that was found. False if it has ended, or is only a moved-from copy.
// The parent may be a stand-in with no address, for a task: it passes on its flags and memo[1].
bool coroutine_of_find(struct reader *reader, const struct find *find,
                       const struct coroutine *parent, struct coroutine *out);

// Appends the coroutines for the walk's finds, which it uses up, and all that those own.
void add_coroutines(struct value_walk *walk, const struct coroutine *parent,
                    struct coroutine_vector *out);
