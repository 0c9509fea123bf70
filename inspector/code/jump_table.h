// Where can a jump by a table go? Private to this folder.
#pragma once

#include "code/flow.h"

// A table ends where the next thing starts that some code names. Start from {0}.
struct table_finder {
    struct address_vector named; // sorted
    bool has_own, has_neighbours;
};

// A case goes to base + entry * scale.
struct jump_table {
    uint64_t start, end; // the end is only a bound
    unsigned entry_size;
    uint64_t base, scale;
    bool is_signed;
    size_t checked_cases; // how many the code lets through, or 0 if it does not check
};

// For the jump that ends a block, once the block has been run. False if it goes by no table.
bool jump_table_read(struct flow *flow, struct table_finder *finder, uint32_t block,
                     struct jump_table *out);

bool jump_table_case(const struct flow *flow, const struct jump_table *table, size_t index,
                     uint64_t *out);
