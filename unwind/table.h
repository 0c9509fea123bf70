// Finds a module's call-frame information, as a search table of the kind that libunwind takes.
#pragma once

#include "base/text.h"
#include "unwind/host.h"

// No target has memory here. What the walker builds itself is served to libunwind at this address.
#define TABLE_WINDOW UINT64_C(0x4000000000000000)

enum table_source {
    TABLE_EH_FRAME,
    TABLE_DEBUG_FRAME,
    TABLE_SOURCE_COUNT,
};

// Offsets to a function's code, and to its description.
struct table_entry {
    int32_t code, description;
};

// Its entries are sorted.
struct table {
    struct unwind_module module;
    uint64_t base; // of the offsets
    bool is_built; // by the walker, so that code is counted from the module's start instead
    uint64_t address, count; // of the entries
    struct text window;      // the bytes at TABLE_WINDOW
};

// The count is 0 if the module has no usable information of that kind.
void table_init(struct table *table, const struct unwind_host *host,
                const struct unwind_module *module, enum table_source source);
void table_deinit(struct table *table);

bool table_read_window(const struct table *table, uint64_t address, void *out, size_t size);
