// The program under inspection: its memory, threads and modules, whether they come from a core
// file, a live process or a debugger. Read-only. For one thread at a time, unless noted.
#pragma once

#include <sys/types.h>

#include "base/error.h"
#include "base/memory_set.h"
#include "base/vector.h"
#include "processor/registers.h"
#include "target/module.h"
#include "target/reader.h"

enum {
    // Threads that read a live process within one page table fight over its lock.
    PAGE_TABLE_SPAN = 2 * MIB,
};

struct thread {
    int id;                     // the kernel's thread id
    char name[16];              // untrusted; empty if unknown
    struct registers registers; // few or none are known of a thread that could not be stopped
    uint64_t thread_pointer;
    int64_t syscall; // the system call that it is in, or -1
    bool was_asleep; // in that call, and not just passing through
    int signal;      // the signal that stopped it or dumped the core, or 0
    bool has_fault_address;
    uint64_t fault_address;
};

struct thread_vector {
    VECTOR_OF(struct thread);
};

// One mapping.
struct region {
    uint64_t start, end;
    bool readable, writable, executable;
    bool shared;      // with other processes; a core does not tell
    bool guessed;     // the permissions: a core by GDB has none for what it leaves out
    const char *path; // as the target names the mapped file; NULL if anonymous
    uint64_t offset;  // in that file
    uint64_t inode;   // that file's; only a process tells
};

struct region_vector {
    VECTOR_OF(struct region);
};

enum target_kind {
    TARGET_CORE,
    TARGET_PROCESS,
    TARGET_DEBUGGER,
    TARGET_PROGRAM, // a program's file alone: no threads, and nothing to scan
};

// All strings are borrowed, and must outlive the target.
struct target_options {
    const char *core;
    pid_t pid;
    const char *program;
    const char *sysroot;
    const char *const *debug_directories; // ends with NULL; may be NULL
    bool no_stop, no_copy, full_pause;
};

// Others read the public fields, and only this folder writes them.
struct target {
    enum target_kind kind;
    struct target_options options;
    pid_t pid;                    // 0 if unknown
    struct thread_vector threads; // the crashed or selected one first; see target_pause()
    struct region_vector regions; // sorted
    struct module_vector modules; // sorted
    struct module *program;       // among the modules; NULL if unknown
    uint64_t module_generation;   // changes whenever a module comes or goes
    bool may_be_torn;             // memory is read while the program runs
    bool has_tags;                // some pointer that was read had a tag
    bool lacks_memory;            // a core was cut short, damaged or filtered
    struct reader *reader;        // for the main thread

    // Of a live process: see live.h.
    bool is_rehearsing;       // it runs on, and what is read will not be printed
    bool is_searched_in_part; // a scan covers only what the rehearsal noted, and the stacks
    bool has_run_unseen;      // so that part may lack new frames, and pointers that have moved
    struct memory_set noted;  // by the last rehearsal

    // Optional, and for others to set: the path, which is then freed, of a file with this build id.
    char *(*fetch_file)(const struct build_id *id);

    const char *root;                 // the sysroot, or a process's own root
    struct architecture architecture; // the global one is a copy, from each pause on
    const struct target_backend *backend;
    void *state;                   // the backend's
    struct range_vector data;      // what target_data_ranges() found in this pause
    struct module_vector unloaded; // kept until the target is closed
};

// Opens the core, the process or else the program that the options name. A process runs on until
// target_pause(), but its modules and their read-only memory can be used at once.
MUST_CHECK struct error *target_open(const struct target_options *options, struct target **out);
void target_close(struct target *target);

// Makes threads, regions and memory current, and keeps them so until target_resume(): a live
// process is stopped meanwhile. Pointers to threads and regions last until the next pause.
// Modules last until the target is closed, even once unloaded.
MUST_CHECK struct error *target_pause(struct target *target);
void target_resume(struct target *target);

// For a live process that is searched in part: lets it run on, and has scans cover all of it again.
void target_search_on(struct target *target);

// Memory changes as it is read, so what looks damaged need not be.
static inline bool target_is_moving(const struct target *target)
{
    return target->may_be_torn || target->is_rehearsing;
}

// Appends, in order, what a scan must cover. A live process may be copied first, and run on: reads
// then give what it held in the pause, until target_resume(), but its files in /proc move on.
void target_begin_search(struct target *target, struct range_vector *out);

// In a rehearsal: the answer depends on this memory, so the scans of the pause must cover it. Reads
// through a reader are noted by themselves, unless they are of a lent block. From any thread.
void target_note(struct target *target, struct range range);

// Appends, in order, the most recently used part of each thread's stack.
void target_stack_tops(const struct target *target, struct range_vector *out);

// The prefix under which the target's files are on this machine; "" if there is none.
static inline const char *target_root(const struct target *target)
{
    return target->root ? target->root : "";
}

const struct region *target_region_at(const struct target *target, uint64_t address);
struct module *target_module_at(const struct target *target, uint64_t address);

// Appends, in order, the writable memory that may hold anything but zeros: no holes of a sparse
// core, no pages that a process never touched, no devices. Ranges are word-aligned.
void target_data_ranges(struct target *target, struct range_vector *out);

// Reads without a cache, from any thread. Returns how many leading bytes were read.
// Read-only file mappings that a core leaves out come from the module's file.
size_t target_read_block(struct target *target, uint64_t address, void *buffer, size_t size);

// The same, but with any tags left on pointers: see tags.h. For what is printed as a number.
size_t target_read_with_tags(struct target *target, uint64_t address, void *buffer, size_t size);

// Small reads, cached, for the main thread. False unless every byte was read.
static inline bool target_read(struct target *target, uint64_t address, void *out, size_t size)
{
    return reader_read(target->reader, address, out, size);
}

static inline bool target_read_word(struct target *target, uint64_t address, uint64_t *out)
{
    return target_read(target, address, out, sizeof(*out));
}
