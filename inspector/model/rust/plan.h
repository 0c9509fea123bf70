// How does one get from a value of some type to the futures, or resources, in it? A plan is worked
// out once from DWARF, and holds only the parts that can lead to one. During a scan these
// functions need `model_preparation`; a finished plan may be read by any thread.
#pragma once

#include "model/rust/resources.h"

enum plan_kind {
    PLAN_ASYNC,    // found: `async`
    PLAN_RESOURCE, // found: `resource`
    PLAN_FIELDS,   // each of `parts`
    PLAN_ENUM,     // the one of `parts` whose variant is active
    PLAN_POINTER,  // parts[0], behind the pointer
    PLAN_DYNAMIC,  // whatever the vtable in `second` says is behind the pointer
    PLAN_ARRAY,    // `count` times parts[0]
    PLAN_SLICE,    // parts[0] behind the pointer, as many times as `second` says
    PLAN_RING,     // the same, but from the index in `head`, round to that in `capacity`
    PLAN_TABLE,    // parts[0] in each used bucket of a hash table; `second` is one less than all
    PLAN_LIST,     // parts[0] in each node; `second` is the link in a node
};

struct part {
    uint64_t offset;
    struct plan *plan;
    const struct variant *variant;
};

struct plan {
    enum plan_kind kind;
    const struct type *type;
    struct rust_type *async;
    const struct resource *resource;
    struct part *parts; // by offset
    size_t part_count;
    const struct variants *variants;
    uint64_t pointer, second, head, capacity; // offsets
    uint64_t size;                            // of the discriminant, or of an element
    uint64_t count;
    bool needs_all; // it is part of a join, which waits for every branch
    bool leads_to_quarry;
};

// NULL if the type can hold nothing of the kind.
const struct plan *plan_for(struct rust *rust, const struct type *type, enum quarry quarry);

// The type that a trait object's vtable belongs to; NULL if it is unknown.
const struct type *type_of_vtable(struct rust *rust, uint64_t vtable);

// The slots of a point that have plans.
struct slot_plan {
    uint64_t offset;
    size_t slot;
    const struct plan *plan;
};

struct slot_plans {
    const struct slot_plan *items; // by offset
    size_t count;
    bool has_hidden_slots;
};

const struct slot_plans *plan_slots(struct rust *rust, struct rust_point *point,
                                    enum quarry quarry);
