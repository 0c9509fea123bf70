// The dynamic linker's list of what it loaded. It names the modules where nothing else does: the
// kernel leaves the list of mapped files out of a core if it is long, and GDB writes it last.
#pragma once

#include "target/modules/elf_image.h"

struct linked_object {
    uint64_t bias;
    char *path;
};

struct linked_object_vector {
    VECTOR_OF(struct linked_object);
};

// Whether a loaded image is a program, not a library.
bool link_map_is_program(struct target *target, const struct elf_image *image, uint64_t bias);

// Appends the name that a loaded library gives itself, if it does.
bool link_map_own_name(struct target *target, const struct elf_image *image, uint64_t bias,
                       struct text *out);

// The libraries, in the order of their biases.
void link_map_read(struct target *target, const struct elf_image *program, uint64_t bias,
                   struct linked_object_vector *out);
void link_map_deinit(struct linked_object_vector *objects);
