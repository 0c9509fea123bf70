// Opens a core however it is stored.
#pragma once

#include <elf.h>

#include "base/error.h"

// A descriptor of the plain ELF bytes, which the caller closes. A core that is compressed, in an
// archive or on a pipe is unpacked into a temporary file, which never has a name.
MUST_CHECK struct error *core_file_open(const char *path, int *out);

// Fails unless the bytes start an ELF core for this processor.
MUST_CHECK struct error *core_check_header(const char *path, const void *bytes, size_t size);

// Calls visit() for each program header that the file holds. False if some are missing.
bool core_visit_segments(int fd, const Elf64_Ehdr *header,
                         void (*visit)(void *context, const Elf64_Phdr *segment), void *context);
