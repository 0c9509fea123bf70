// Pointers that a program has handed to the kernel, to get them back with an event.
#pragma once

#include "snapshot/inspection.h"

struct kernel_pointers {
    struct address_vector values; // the caller frees them
    bool has_epoll_data;
};

// Those that can be read: a live process's epoll data. It must still be paused.
void kernel_pointers_read(struct target *target, struct kernel_pointers *out);

// The name of an interface through which the kernel may hold more, such as "epoll"; or NULL.
const char *kernel_pointers_hidden(struct inspection *inspection,
                                   const struct kernel_pointers *known);
