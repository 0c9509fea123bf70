// Where a call or a jump leads: directly, through the PLT or the GOT, or by a known register.
#pragma once

#include "code/flow.h"

// The function that a step leads to; NULL if unknown, as is another module's until it is called.
const struct symbol *flow_callee(const struct flow *flow, uint32_t step);

// Its name, which is known even then. NULL if unknown.
const char *flow_callee_name(const struct flow *flow, uint32_t step);

// Whether a step calls one of those.
bool flow_call_never_returns(const struct flow *flow, uint32_t step);
