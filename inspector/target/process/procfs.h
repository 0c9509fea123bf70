// Reads and parses the text files of /proc.
#pragma once

#include "target/target.h"

struct id_vector {
    VECTOR_OF(pid_t);
};

// Replaces the text with a whole file, whose path is relative to an open folder. Sets errno.
bool procfs_read(int folder, struct text *out, const char *format, ...) PRINTF_LIKE(3, 4);

// The number after `key` at the start of a line of a file; `otherwise` if there is none.
uint64_t procfs_number(int folder, const char *path, const char *key, uint64_t otherwise);

// Replaces the ids with those of the threads in a process's folder.
bool procfs_list_threads(int folder, struct id_vector *out);

// Appends a region for each line of `maps`. The text is cut up, and the paths point into it.
void procfs_parse_maps(char *text, struct region_vector *out);

// How much of a mapping holds anything, in bytes.
struct usage {
    uint64_t start;
    uint64_t resident, swapped;
};

struct usage_vector {
    VECTOR_OF(struct usage);
};

void procfs_parse_smaps(const char *text, struct usage_vector *out);

struct task_status {
    char state; // as in ps
    pid_t process, parent, tracer;
    uint64_t thread_count;
    uint64_t switches;             // how often it has left a processor
    uint64_t users[3], groups[3];  // real, effective and saved
    uint64_t permitted, effective; // capabilities
    bool has_memory, has_seccomp_filter;
};

struct task_status procfs_parse_status(const char *text);

// The status of one thread of the process whose folder is open. Its state is 'X' if it is gone.
struct task_status procfs_thread_status(int folder, pid_t id);

static inline bool task_has_ended(const struct task_status *status)
{
    return status->state == 'Z' || status->state == 'X';
}

// Sets the few registers that `syscall` gives for a thread that is not running.
void procfs_parse_syscall(const char *text, struct thread *thread);
