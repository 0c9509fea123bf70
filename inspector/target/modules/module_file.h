// A module's private half: its headers, and the search for its file. For this folder only.
#pragma once

#include "target/modules/elf_image.h"

#define VDSO_NAME "[vdso]"

struct module_file {
    struct target *target;
    struct elf_image loaded; // as the target has it or, if `from_file`, as the file has
    bool from_file;          // the target's copy of the headers is missing

    _Atomic bool searched; // the rest is set by module_find_file()
    char *local_path;      // NULL if there is no file
    struct mapped_file contents;
    struct elf_image image;
    char *complaint; // why there is no file, or why it is in doubt

    bool elf_tried;
    Elf *elf;
};

// Takes the image over. With none, the module has no extent until module_find_file() succeeds.
struct module *module_create(struct target *target, uint64_t start, const char *path,
                             struct elf_image *loaded);
void module_destroy(struct module *module);
void module_adopt_image(struct module *module, struct elf_image *loaded);

// Searches on the first call. From any thread.
bool module_find_file(struct module *module);

// Uses the file that the user named, and no other.
MUST_CHECK struct error *module_use_file(struct module *module, const char *path);

void module_repeat_warning(const struct module *module);

// Reads what the modules' files hold for read-only segments, and returns the count of leading
// bytes. From any thread.
size_t modules_read_files(struct target *target, uint64_t address, void *buffer, size_t size);
