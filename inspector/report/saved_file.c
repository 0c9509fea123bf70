#include "report/saved_file.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <signal.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "report/output.h"

static struct error *cannot_write(const char *path, int number)
{
    return error_new("cannot write %s: %s; give another file with -o", path, strerror(number));
}

static bool is_same_file(const struct stat *status, const char *path)
{
    struct stat other;
    return path && stat(path, &other) == 0 && other.st_dev == status->st_dev &&
           other.st_ino == status->st_ino;
}

// A symbolic link stays, and the file behind it is replaced.
static char *final_path(const char *path)
{
    char *resolved = realpath(path, NULL);
    return resolved ? resolved : must_copy_string(path);
}

struct error *check_can_save(const char *path, const struct target *target)
{
    struct stat status;
    if (!*path)
        return error_new("-o needs a file's name; give one");
    if (stat(path, &status) == 0) {
        if (S_ISDIR(status.st_mode))
            return cannot_write(path, EISDIR);
        bool is_input = is_same_file(&status, target->options.core) ||
                        is_same_file(&status, target->options.program);
        vector_each (module, &target->modules)
            is_input |= is_same_file(&status, (*module)->path);
        if (is_input)
            return error_new("%s is being inspected; give another file with -o", path);
        if (access(path, W_OK) != 0)
            return cannot_write(path, errno);
        if (!S_ISREG(status.st_mode))
            return NULL;
    }
    SCOPED_FREE char *final = final_path(path);
    return access(dirname(final), W_OK | X_OK) == 0 ? NULL : cannot_write(path, errno);
}

// These return 0 or errno.
static int write_content(int descriptor, const struct text *content)
{
    struct output output = output_to_descriptor(descriptor);
    return output.deliver(&output, text_string(content), content->length) ? 0 : errno;
}

static int write_in_place(const char *path, const struct text *content)
{
    int descriptor = open(path, O_WRONLY | O_APPEND | O_CLOEXEC | O_NOCTTY);
    if (descriptor < 0)
        return errno;
    int failure = write_content(descriptor, content);
    close(descriptor);
    return failure;
}

static int replace(const char *path, const struct text *content, mode_t mode)
{
    SCOPED_FREE char *final = final_path(path), *folder = must_copy_string(final);
    SCOPED_FREE char *temporary = must_format("%s/.coro-XXXXXX", dirname(folder));
    int descriptor = mkostemp(temporary, O_CLOEXEC);
    if (descriptor < 0)
        return errno;
    int failure = write_content(descriptor, content);
    // Some file systems keep no modes; the file then stays private.
    (void)fchmod(descriptor, mode);
    if (!failure && fsync(descriptor) != 0 && errno != EINVAL)
        failure = errno;
    if (close(descriptor) != 0 && !failure)
        failure = errno;
    if (!failure && rename(temporary, final) != 0)
        failure = errno;
    if (failure)
        unlink(temporary);
    return failure;
}

// With no signal in between, which would leave the temporary file behind.
static int replace_undisturbed(const char *path, const struct text *content, mode_t mode)
{
    sigset_t all, original;
    sigfillset(&all);
    sighandler_t on_size_limit = signal(SIGXFSZ, SIG_IGN);
    sigdelset(&all, SIGXFSZ);
    pthread_sigmask(SIG_BLOCK, &all, &original);
    int failure = replace(path, content, mode);
    pthread_sigmask(SIG_SETMASK, &original, NULL);
    signal(SIGXFSZ, on_size_limit);
    return failure;
}

struct error *save_file(const char *path, const struct text *content, bool is_secret)
{
    mode_t mask = umask(0);
    umask(mask);
    struct stat status;
    bool exists = stat(path, &status) == 0;
    mode_t mode = (exists ? status.st_mode : ~mask) & (is_secret ? 0600 : 0666);
    // A name for standard output must not lead to replacing the file that the shell opened.
    bool is_stream = exists && (!S_ISREG(status.st_mode) || strcmp(path, "/dev/stdout") == 0 ||
                                starts_with(path, "/dev/fd/") || starts_with(path, "/proc/"));
    int failure =
        is_stream ? write_in_place(path, content) : replace_undisturbed(path, content, mode);
    return failure ? cannot_write(path, failure) : NULL;
}
