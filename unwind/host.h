// What the walker asks of whoever holds the memory.
#pragma once

#include "base/vector.h"

// A program or library. Ranges are where it is loaded, and empty for what it lacks.
struct unwind_module {
    const char *path; // its file on this machine; NULL if missing. Must outlive the unwinder.
    const char *name; // for messages, likewise
    struct range range;
    uint64_t bias; // add to an address in the file to get one in memory
    struct range eh_frame_hdr, eh_frame;
};

struct unwind_host {
    // False unless every byte was read.
    bool (*read)(void *context, uint64_t address, void *out, size_t size);
    bool (*module_at)(void *context, uint64_t address, struct unwind_module *out);
    // Whether the address is in memory that can be executed.
    bool (*is_code)(void *context, uint64_t address);
    // The code of the function that holds an address, by its symbol; empty if there is none.
    struct range (*function_at)(void *context, uint64_t address);
    // The .debug_frame of the module that holds an address, or NULL. Asked only when needed.
    const uint8_t *(*debug_frame)(void *context, uint64_t address, size_t *size);
    void *context;
};

static inline bool host_word(const struct unwind_host *host, uint64_t address, uint64_t *out)
{
    return host->read(host->context, address, out, sizeof(*out));
}
