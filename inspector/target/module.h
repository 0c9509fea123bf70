// The program, a shared library or the vdso, as loaded in the target, which owns it.
#pragma once

#include <libelf.h>

#include "base/vector.h"

enum {
    BUILD_ID_LIMIT = 64
};

struct build_id {
    size_t size; // 0 if there is none
    uint8_t bytes[BUILD_ID_LIMIT];
};

// In hex, or "none".
struct build_id_text {
    char chars[2 * BUILD_ID_LIMIT + 1];
};

struct build_id_text build_id_text(const struct build_id *id);
bool build_id_equal(const struct build_id *a, const struct build_id *b);

struct module {
    uint64_t start, end;
    uint64_t bias;            // add to an address in the file to get one in the target
    const char *path;         // as the target names it; untrusted
    struct build_id build_id; // as the target has it
    struct module_file *file;
};

struct module_vector {
    VECTOR_OF(struct module *);
};

// The module's file, opened on first use and owned by the module. NULL if it is missing or is
// another build, which is warned of once.
Elf *module_elf(struct module *module);

// The name of that file on this machine, or NULL. The vdso's is "[vdso]".
const char *module_local_path(struct module *module);

// Whether it is part of the C or C++ runtime, by its name. NULL is not.
bool module_is_runtime(const struct module *module);

// Where a loaded section lies in the target.
bool module_section(struct module *module, const char *name, struct range *out);

// Where the first program header of a type, such as PT_GNU_EH_FRAME, lies in the target. This
// needs no file.
bool module_segment(struct module *module, uint32_t type, struct range *out);
