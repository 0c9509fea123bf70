// What is at the other end of a live process's descriptor: a peer, a path or a pipe?
#pragma once

#include "base/arena.h"
#include "base/map.h"
#include "base/text.h"
#include "target/target.h"

// The process's sockets. They are kept from pause to pause, since reading them takes the kernel
// some milliseconds. Start from {0}.
struct socket_table {
    struct map by_inode;
    struct arena arena;
    bool is_current; // clear it when the target has run: an unknown socket then has it read again
};

void socket_table_deinit(struct socket_table *table);

// Whether /proc describes the target: it is a live process, and not a remote debugger's.
bool runs_on_this_machine(const struct target *target);

// Appends " (TCP from 10.0.0.7:41234 to ...)" or " (/var/log/x)", or nothing if that is not known.
// The text is untrusted.
void format_descriptor_end(struct socket_table *table, const struct target *target, int descriptor,
                           struct text *out);
