// What does DWARF say of an async function or block: its name, its awaits and their members?
// During a scan these need `model_preparation`.
#pragma once

#include "model/rust/rust.h"

bool is_async_state(const struct type *type);
bool is_async_body(const struct scope *scope);

// The record of an async state, the same for every unit's copy. NULL if its DWARF has no states.
struct rust_type *async_type_of(struct rust *rust, const struct type *state);

// The same for the state that a body runs. NULL if its parameter is not described.
struct rust_type *async_type_of_body(struct rust *rust, const struct scope *body);

// Gives a type its points, with nothing known of them.
void rust_type_init(struct rust *rust, struct rust_type *type, const char *name, uint64_t size,
                    size_t point_count);

// "svc::serve::{async_block#1}" from "svc::serve::{async_fn#0}::{async_block_env#1}<T>".
const char *async_name_from_path(struct rust *rust, const char *path, const char *symbol);

// Fills in the point's slots, once.
void point_read_slots(struct rust *rust, struct rust_point *point);

struct function_index *rust_functions(struct rust *rust);

void rust_locate(struct model *model, struct suspend_point *base);
void rust_layout(struct model *model, const struct coroutine_type *base, struct arena *arena,
                 struct coroutine_layout *out);

// Where an async state keeps a variable of its body across any await; NULL if it does not.
const struct slot *slot_of_variable(struct rust *rust, struct rust_type *type,
                                    const struct scope_variable *variable);
