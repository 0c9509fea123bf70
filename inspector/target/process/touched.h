// Which of a live process's writable memory may hold anything. Reading the rest would cost time,
// and would make the process use page tables and, for shared memory, real pages.
#pragma once

#include "target/target.h"

// As target_data_ranges(). `id` is any live thread's.
void touched_ranges(struct target *target, pid_t id, struct range_vector *out);

// Likewise for private memory that the process cannot write, and that comes from no file.
void touched_read_only_ranges(struct target *target, pid_t id, struct range_vector *out);

// As touched_ranges(), for a process on another machine, given a way to read its /proc/PID/pagemap,
// which returns how many leading bytes it read. Memory that it does not answer for is taken whole.
typedef size_t pagemap_reader(void *context, uint64_t offset, void *buffer, size_t size);
void touched_ranges_remotely(struct target *target, pagemap_reader *read, void *context,
                             struct range_vector *out);

// The path under which the kernel offers a region's file, even a deleted one. The caller frees it.
// Only root may open it.
char *mapped_file_path(pid_t id, const struct region *region);
