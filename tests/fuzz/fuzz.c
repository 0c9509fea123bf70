#include "fuzz.h"

#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

const char *fuzz_file(const void *bytes, size_t size)
{
    static int fd = -1;
    static char path[32];
    if (fd < 0) {
        fd = memfd_create("input", MFD_CLOEXEC);
        snprintf(path, sizeof(path), "/dev/fd/%d", fd);
    }
    bool written = ftruncate(fd, (off_t)size) == 0 && pwrite(fd, bytes, size, 0) == (ssize_t)size;
    assert(written);
    return path;
}

bool fuzz_accepts(struct error *error)
{
    if (!error)
        return true;
    assert(error->message[0] != '\0');
    error_free(error);
    return false;
}
