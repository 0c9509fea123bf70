// Finds a module's call-frame information, as a search table of the kind that libunwind takes.
#pragma once

#include "unwind/host.h"

// No target has memory here. What the walker builds itself is served to libunwind at this address.
#define TABLE_WINDOW UINT64_C(0x4000000000000000)

struct table_entry {
    int32_t code, description; // offsets from the table's base
};

struct table {
    struct unwind_module module;
    uint64_t base;
    uint64_t address, count; // of its entries
    struct {
        VECTOR_OF(struct table_entry);
    } built; // where the module has no search table of its own
};

// The count is 0 if the module has no usable information.
void table_init(struct table *table, const struct unwind_host *host,
                const struct unwind_module *module);
void table_deinit(struct table *table);

// Reads from TABLE_WINDOW.
bool table_read_window(const struct table *table, uint64_t address, uint64_t *out);
