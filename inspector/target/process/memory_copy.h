// A live process's memory as it was at one pause, so that the process can run on while it is
// inspected. It holds what a core would.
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
    } pieces; // sorted; none until the copy is taken
};

// Sets room aside while the process runs, so that the pause takes no page faults. False if that
// much memory cannot easily be spared.
bool memory_copy_reserve(struct memory_copy *copy, struct target *target, pid_t id);

// The process must be paused. False, with the copy released, if it has outgrown the room or not
// all of it can be read.
bool memory_copy_take(struct memory_copy *copy, struct target *target, pid_t id);

static inline bool memory_copy_is_taken(const struct memory_copy *copy)
{
    return copy->pieces.count > 0;
}

// As target_read_block(). `memory` is the process's /proc/PID/mem, for code that has no file.
size_t memory_copy_read(const struct memory_copy *copy, struct target *target, int memory,
                        uint64_t address, void *buffer, size_t size);

void memory_copy_release(struct memory_copy *copy);
