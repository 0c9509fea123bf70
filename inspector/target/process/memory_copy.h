// Parts of a live process's memory as they were at one pause. A copy of all that a core would hold
// lets the process run on while it is inspected; a smaller one spares a system call for each read.
#pragma once

#include "target/target.h"

struct copied_piece {
    struct range range;
    uint8_t *bytes; // in the room
};

// Start from {0}. `id` below is any live thread's.
struct memory_copy {
    uint8_t *room;
    uint64_t room_size;
    struct {
        VECTOR_OF(struct copied_piece);
    } pieces;      // sorted; none until the copy is taken
    bool is_whole; // so nothing more is read from the process
};

// Appends, in order, what a whole copy must hold.
void memory_copy_list_whole(struct target *target, pid_t id, struct range_vector *out);

// Sets room aside while the process runs, so that the pause takes no page faults. Does nothing if
// that much memory cannot easily be spared.
void memory_copy_reserve(struct memory_copy *copy, uint64_t size);

// Takes sorted ranges, if they fit the room. Returns whether all of them were read.
bool memory_copy_take(struct memory_copy *copy, pid_t id, const struct range_vector *ranges);

// The piece that holds an address, or NULL.
const struct copied_piece *memory_copy_find(const struct memory_copy *copy, uint64_t address);

// As target_read_block(), from a whole copy. `memory` is /proc/PID/mem, for code that has no file.
size_t memory_copy_read(const struct memory_copy *copy, struct target *target, int memory,
                        uint64_t address, void *buffer, size_t size);

// Empties it. A small room is kept for the next pause.
void memory_copy_drop(struct memory_copy *copy);
void memory_copy_deinit(struct memory_copy *copy);
