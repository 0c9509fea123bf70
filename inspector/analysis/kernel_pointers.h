// Pointers that a program has handed to the kernel, to get them back with an event.
#pragma once

#include "snapshot/inspection.h"

// Appends those that can be read: a live process's epoll data.
void read_kernel_pointers(struct target *target, struct address_vector *out);

// The name of an interface through which the kernel may hold more, such as "epoll"; or NULL.
const char *hidden_kernel_pointers(struct inspection *inspection);
