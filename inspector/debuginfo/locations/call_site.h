// What a function was passed, where its caller's DWARF still tells.
#pragma once

#include "debuginfo/locations/expression.h"

struct passed_value {
    struct entry parameter; // one that the compiler stopped passing; or else:
    uint64_t register_number;
    bool is_pointee; // not the register's value, but what it pointed to
};

bool value_on_entry(const struct evaluation *evaluation, struct passed_value wanted, uint64_t *out);
