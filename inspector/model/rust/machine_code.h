// What does a function's code tell where DWARF is silent: where a future lies, and what a call was
// given? During a scan these need `model_preparation`.
#pragma once

#include "code/flow.h"
#include "model/rust/rust.h"

// The function that holds an address. False if its code is not to be had.
bool read_function(struct rust *rust, uint64_t pc, struct flow *out);

// The step at which an inlined body or drop_in_place of an async state loads its discriminant,
// which is the first thing that either does. NO_STEP if there is none.
uint32_t find_state_load(const struct flow *flow, const struct scope *scope,
                         const struct rust_type *type);

// What a term of the flow is worth in an activation of that function. False if it cannot be told.
bool term_value(struct rust *rust, struct flow *flow, const struct activation *activation,
                struct term term, uint64_t *out);

// Which of a poll function's argument registers has the future on entry: 1 if the first is for a
// result that is returned in memory, else 0.
unsigned future_argument(struct rust *rust, const struct scope *poll);
