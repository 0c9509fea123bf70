// What the walker asks of whoever holds the memory.
#pragma once

#include "base/cursor.h"
#include "code/frame_layout.h"

// A program or library. Ranges are where it is loaded, and empty for what it lacks.
struct unwind_module {
    const char *path; // its file on this machine; NULL if missing. Must outlive the unwinder.
    const char *name; // for messages, likewise
    struct range range;
    uint64_t bias; // add to an address in the file to get one in memory
    struct range eh_frame_hdr, eh_frame;
};

struct unwind_host {
    const struct code_host *code; // reads any memory
    bool (*module_at)(void *context, uint64_t address, struct unwind_module *out);
    // The .debug_frame of the module that holds an address, or NULL. Asked only when needed.
    const uint8_t *(*debug_frame)(void *context, uint64_t address, size_t *size);
    void *context;
    // Reads one row of a .debug_frame that has one description. Needed where libunwind is no use.
    enum layout_result (*frame_row)(struct cursor section, uint64_t pc, unsigned return_column,
                                    struct frame_layout *out);
};
