#include "target/file.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/openat2.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

int file_open_regular(const char *path)
{
    struct stat status;
    if (stat(path, &status) != 0)
        return -1;
    if (!S_ISREG(status.st_mode)) {
        errno = S_ISDIR(status.st_mode) ? EISDIR : ENODEV;
        return -1;
    }
    return open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
}

char *file_resolve_under(const char *root, const char *path)
{
    SCOPED(file_close) int folder = open(root, O_PATH | O_DIRECTORY | O_CLOEXEC);
    struct open_how how = {.flags = O_PATH | O_CLOEXEC, .resolve = RESOLVE_IN_ROOT};
    SCOPED(file_close) int fd = (int)syscall(SYS_openat2, folder, path, &how, sizeof(how));
    SCOPED_FREE char *link = must_format("/proc/self/fd/%d", fd);
    return realpath(link, NULL);
}

void file_close(const int *fd)
{
    int number = errno;
    if (*fd >= 0)
        close(*fd);
    errno = number;
}

size_t file_read_at(int fd, uint64_t offset, void *buffer, size_t size)
{
    size_t done = 0;
    while (done < size) {
        ssize_t count = pread(fd, (char *)buffer + done, size - done, (off_t)(offset + done));
        if (count > 0)
            done += count;
        else if (count == 0 || errno != EINTR)
            break;
    }
    return done;
}

void file_list_data(int fd, struct range within, struct range_vector *out)
{
    for (uint64_t at = within.start; at < within.end; at = vector_last(out)->end) {
        off_t start = lseek(fd, (off_t)at, SEEK_DATA);
        // ENXIO says that only holes are left; any other failure says nothing.
        if (start < 0 ? errno == ENXIO : (uint64_t)start >= within.end)
            return;
        off_t end = start < 0 ? -1 : lseek(fd, start, SEEK_HOLE);
        vector_push(out, (struct range){start < 0 ? at : (uint64_t)start,
                                        end > start ? min_u64(end, within.end) : within.end});
    }
}

bool file_map(const char *path, struct mapped_file *out)
{
    SCOPED(file_close) int fd = file_open_regular(path);
    struct stat status;
    if (fd < 0 || fstat(fd, &status) != 0)
        return false;
    if (status.st_size == 0) {
        errno = ENODATA;
        return false;
    }
    void *bytes =
        mmap(NULL, status.st_size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_NORESERVE, fd, 0);
    if (bytes == MAP_FAILED)
        return false;
    *out = (struct mapped_file){bytes, status.st_size};
    return true;
}

void file_unmap(struct mapped_file *file)
{
    if (file->bytes)
        munmap(file->bytes, file->size);
    *file = (struct mapped_file){0};
}

const char *file_failure(int number)
{
    return number == ENODEV    ? "it is not a regular file"
           : number == ENODATA ? "it is empty"
           : number == ENOMEM  ? "it is larger than ulimit -v allows; raise that limit"
                               : strerror(number);
}
