// What does memory hold on one path of a dry run? What the path has stored, and beneath that
// whatever is settled in the target. Private to dry_run.c.
#pragma once

#include "code/dry_run.h"

// Stores are a list, newest first, so that the two ways of a branch share what came before.
struct dry_store;

struct dry_memory {
    const struct dry_question *question;
    const struct code_host *code;
    struct range stack;
    struct arena *arena;
    const struct dry_store *stores;
};

// False if the value is not known. The size is a word's at most.
bool dry_memory_read(const struct dry_memory *memory, uint64_t address, size_t size, uint64_t *out);

// `value` is NULL if it is not known. Only the frame and the stack keep what is written to them.
void dry_memory_write(struct dry_memory *memory, uint64_t address, size_t size,
                      const uint64_t *value);

bool dry_memory_is_private(const struct dry_memory *memory, uint64_t address);

// Whether a value leads to what the run is about: to watched memory, the frame or the stack.
bool dry_memory_leads_on(const struct dry_memory *memory, uint64_t value);

// What else may have changed memory. Values that lead on are taken to stay.
enum dry_change {
    CHANGE_BY_CALLEE,  // anything in the range
    CHANGE_BY_RESUMER, // what the path stored there, unless it is settled
    CHANGE_BY_LOOP,    // all that the path stored there
};

void dry_memory_forget(struct dry_memory *memory, struct range range, enum dry_change change);
