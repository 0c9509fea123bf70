// What a core's notes say of its process.
#pragma once

#include "base/cursor.h"
#include "target/backend.h"

// Start from {0}. Paths and vector registers point into the bytes that were parsed.
struct core_notes {
    struct thread_vector threads; // the one that dumped the core first
    struct region_vector files;   // as listed: neither sorted nor checked
    struct auxv auxv;
    pid_t pid;
    char name[16];
    bool damaged;
};

// Adds what one segment of notes holds.
void core_notes_parse(struct core_notes *notes, struct cursor bytes);
void core_notes_deinit(struct core_notes *notes);
