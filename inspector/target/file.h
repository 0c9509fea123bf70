// Files whose names or contents are untrusted.
#pragma once

#include "base/vector.h"

// A descriptor for reading, or -1 with errno set. Anything but a regular file is refused unopened,
// since opening a device or a pipe can block or have effects.
int file_open_regular(const char *path);

// Where a path leads if `root` is taken for "/", also by the symbolic links on the way. The caller
// frees it. NULL if it leads nowhere.
char *file_resolve_under(const char *root, const char *path);

// For SCOPED(file_close) int fd. A negative one is ignored.
void file_close(const int *fd);

// Returns how many leading bytes were read.
size_t file_read_at(int fd, uint64_t offset, void *buffer, size_t size);

// Appends the stretches of a file that are no holes, as far as they lie `within` some offsets.
void file_list_data(int fd, struct range within, struct range_vector *out);

// A private copy-on-write mapping of a whole regular file. It holds no descriptor.
struct mapped_file {
    uint8_t *bytes;
    size_t size;
};

bool file_map(const char *path, struct mapped_file *out); // sets errno
void file_unmap(struct mapped_file *file);

// Why one of these calls failed, from its errno.
const char *file_failure(int number);
