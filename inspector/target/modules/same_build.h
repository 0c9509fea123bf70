// Whether a file is the very build that a module was loaded from.
#pragma once

#include "target/modules/module_file.h"

// NULL if it is, and then `image` is filled. Else the reason why not, which the caller frees.
char *find_build_mismatch(const struct module *module, const char *path,
                          const struct mapped_file *file, struct elf_image *image);
