// What the walker asks of whoever holds the memory.
#pragma once

#include "base/vector.h"

// A program or library. Ranges are where it is loaded, and empty for what it lacks.
struct unwind_module {
    const char *path; // its file on this machine; NULL if missing. Must outlive the unwinder.
    const char *name; // for messages, likewise
    struct range range;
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
    void *context;
};

static inline bool host_word(const struct unwind_host *host, uint64_t address, uint64_t *out)
{
    return host->read(host->context, address, out, sizeof(*out));
}
