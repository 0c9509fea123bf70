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

// Appends the notes that matter from one segment of a file. The others, which are most of a
// thread's, are not even read. False if they are damaged or cut short.
bool core_notes_gather(int fd, struct range place, struct text *out);

void core_notes_parse(struct core_notes *notes, struct cursor bytes);
void core_notes_deinit(struct core_notes *notes);
