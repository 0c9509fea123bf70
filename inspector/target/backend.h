// What a kind of target provides, and the help that it gets. For this folder only.
#pragma once

#include "target/target.h"

struct path_vector {
    VECTOR_OF(char *);
};

// Only `read` and `close` are required.
struct target_backend {
    // As target_read_block(): from any thread, and the count of leading bytes read.
    size_t (*read)(struct target *target, uint64_t address, void *buffer, size_t size);

    // Refills target->threads and target->regions, then calls target_find_modules(). What they
    // point to (paths, vector registers) is the backend's. The main reader is emptied for it.
    struct error *(*pause)(struct target *target);
    void (*resume)(struct target *target);

    // As target_begin_search(). False if the scan must cover all of target_data_ranges().
    bool (*begin_search)(struct target *target, struct range_vector *out);

    // The bytes of a range around the address, if they are at hand until the target resumes.
    const uint8_t *(*lend)(struct target *target, uint64_t address, struct range *out);

    // As target_data_ranges(). Without it, every region that region_may_hold_data() is whole.
    void (*data_ranges)(struct target *target, struct range_vector *out);

    // Appends places where a module's file may be, which the caller frees. They are tried after
    // the sysroot but before the module's own path, and checked against the build id. From any
    // thread.
    void (*suggest_files)(struct target *target, const struct module *module,
                          struct path_vector *out);

    // Frees target->state.
    void (*close)(struct target *target);
};

// An empty target, which target_close() frees.
struct target *target_create(enum target_kind kind, const struct target_options *options,
                             const struct target_backend *backend, void *state);

// From the auxiliary vector; each is 0 if unknown.
struct auxv {
    uint64_t program_headers; // AT_PHDR
    uint64_t entry;           // AT_ENTRY
    uint64_t vdso;            // AT_SYSINFO_EHDR
    uint64_t page_size;       // AT_PAGESZ
    uint64_t program_name;    // AT_EXECFN
};

struct auxv auxv_parse(const void *bytes, size_t size);

// Brings modules, program and module_generation up to date, from the regions' paths and offsets
// or, where no region has a path, from the dynamic linker's list. Modules that are still loaded
// keep their identity. It fails only if options.program is not the target's program.
MUST_CHECK struct error *target_find_modules(struct target *target, const struct auxv *auxv);

// Writable, and no device.
bool region_may_hold_data(const struct region *region);

// Its pages hold zeros until the process touches them.
bool region_is_private_anonymous(const struct region *region);

// How many leading bytes of a local process's memory were read, or -1 if it is gone or forbidden.
ssize_t process_read_memory(pid_t id, uint64_t address, void *buffer, size_t size);

// Fills an empty target of each kind. On failure, it is still fit to be closed.
MUST_CHECK struct error *core_open(struct target *target);
MUST_CHECK struct error *process_open(struct target *target);
MUST_CHECK struct error *program_open(struct target *target);
