// ELF files that are not loaded in the target, such as separate debug files.
#pragma once

#include "target/module.h"

// NULL unless it is a regular ELF file, of any type, for this processor. It holds no descriptor.
// Release it with elf_end().
Elf *elf_file_open(const char *path);

// From the note sections.
bool elf_build_id(Elf *elf, struct build_id *out);
