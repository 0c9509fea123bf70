#include "target/process/procfs.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "target/file.h"

bool procfs_read(int folder, struct text *out, const char *format, ...)
{
    char path[64];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(path, sizeof(path), format, arguments);
    va_end(arguments);

    text_truncate(out, 0);
    text_append(out, "");
    SCOPED(file_close) int fd = openat(folder, path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return false;
    for (;;) {
        char block[16 * KIB];
        ssize_t count = read(fd, block, sizeof(block));
        if (count > 0)
            text_append_bytes(out, block, count);
        else if (count == 0 || errno != EINTR)
            return count == 0;
    }
}

bool procfs_list_threads(int folder, struct id_vector *out)
{
    out->count = 0;
    int fd = openat(folder, "task", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    DIR *listing = fd < 0 ? NULL : fdopendir(fd);
    if (!listing) {
        file_close(&fd);
        return false;
    }
    for (const struct dirent *entry; (entry = readdir(listing));)
        if (entry->d_name[0] != '.')
            vector_push(out, (pid_t)strtol(entry->d_name, NULL, 10));
    closedir(listing);
    return out->count > 0;
}

// "start-end rwxp offset major:minor inode   path"
static bool parse_mapping(char *line, struct region *out)
{
    char *next;
    out->start = strtoull(line, &next, 16);
    if (*next != '-')
        return false;
    out->end = strtoull(next + 1, &next, 16);
    if (strnlen(next, 6) < 6 || out->start >= out->end)
        return false;
    out->readable = next[1] == 'r';
    out->writable = next[2] == 'w';
    out->executable = next[3] == 'x';
    out->shared = next[4] == 's';
    out->offset = strtoull(next + 5, &next, 16);
    next += strspn(next, " ");
    next += strcspn(next, " ");
    out->inode = strtoull(next, &next, 10);
    next += strspn(next, " ");
    // A name in brackets, such as [heap], is no file's.
    out->path = *next != '\0' && *next != '[' ? next : NULL;
    return true;
}

void procfs_parse_maps(char *text, struct region_vector *out)
{
    for (char *line; (line = strsep(&text, "\n"));) {
        struct region region = {0};
        if (!parse_mapping(line, &region))
            continue;
        // The file is made a page at a time, so it can overlap itself if the process runs on.
        while (out->count > 0 && vector_last(out)->end > region.start)
            out->count--;
        vector_push(out, region);
    }
}

static const char *next_line(const char *line)
{
    const char *end = strchr(line, '\n');
    return end ? end + 1 : NULL;
}

// What follows the key, if the line starts with it.
static const char *after(const char *line, const char *key)
{
    return starts_with(line, key) ? line + strlen(key) : NULL;
}

uint64_t procfs_number(int folder, const char *path, const char *key, uint64_t otherwise)
{
    SCOPED(text_deinit) struct text text = {0};
    procfs_read(folder, &text, "%s", path);
    for (const char *line = text.chars, *value; line; line = next_line(line)) {
        if ((value = after(line, key))) {
            char *end;
            uint64_t number = strtoull(value, &end, 10);
            return end > value ? number : otherwise;
        }
    }
    return otherwise;
}

void procfs_parse_smaps(const char *text, struct usage_vector *out)
{
    for (const char *line = text, *value; line; line = next_line(line)) {
        char *end;
        uint64_t start = strtoull(line, &end, 16);
        if (*end == '-')
            vector_push(out, (struct usage){.start = start});
        else if (out->count == 0)
            continue;
        else if ((value = after(line, "Rss:")) || (value = after(line, "Shared_Hugetlb:")) ||
                 (value = after(line, "Private_Hugetlb:")))
            vector_last(out)->resident += strtoull(value, NULL, 10) * KIB;
        else if ((value = after(line, "Swap:")))
            vector_last(out)->swapped = strtoull(value, NULL, 10) * KIB;
    }
}

static void parse_numbers(const char *text, int base, uint64_t *out, size_t count)
{
    char *next = (char *)text;
    for (size_t i = 0; i < count; i++)
        out[i] = strtoull(next, &next, base);
}

struct task_status procfs_parse_status(const char *text)
{
    struct task_status status = {.state = 'X'};
    for (const char *line = text, *value; line; line = next_line(line)) {
        if ((value = after(line, "State:\t")))
            status.state = *value;
        else if ((value = after(line, "Tgid:")))
            status.process = (pid_t)strtol(value, NULL, 10);
        else if ((value = after(line, "PPid:")))
            status.parent = (pid_t)strtol(value, NULL, 10);
        else if (after(line, "VmSize:"))
            status.has_memory = true;
        else if ((value = after(line, "TracerPid:")))
            status.tracer = (pid_t)strtol(value, NULL, 10);
        else if ((value = after(line, "Threads:")))
            parse_numbers(value, 10, &status.thread_count, 1);
        else if ((value = after(line, "voluntary_ctxt_switches:")) ||
                 (value = after(line, "nonvoluntary_ctxt_switches:")))
            status.switches += strtoull(value, NULL, 10);
        else if ((value = after(line, "Uid:")))
            parse_numbers(value, 10, status.users, COUNT_OF(status.users));
        else if ((value = after(line, "Gid:")))
            parse_numbers(value, 10, status.groups, COUNT_OF(status.groups));
        else if ((value = after(line, "CapPrm:")))
            parse_numbers(value, 16, &status.permitted, 1);
        else if ((value = after(line, "CapEff:")))
            parse_numbers(value, 16, &status.effective, 1);
        else if ((value = after(line, "Seccomp:")))
            status.has_seccomp_filter = strtol(value, NULL, 10) != 0;
    }
    return status;
}

struct task_status procfs_thread_status(int folder, pid_t id)
{
    SCOPED(text_deinit) struct text text = {0};
    procfs_read(folder, &text, "task/%d/status", id);
    return procfs_parse_status(text_string(&text));
}

// "running", or "-1 sp pc", or "number" and six arguments before the "sp pc".
void procfs_parse_syscall(const char *text, struct thread *thread)
{
    char *next;
    long number = strtol(text, &next, 10);
    if (next == text)
        return;
    size_t argument_count = number < 0 ? 0 : COUNT_OF(architecture.syscall_arguments);
    uint64_t values[COUNT_OF(architecture.syscall_arguments) + 2];
    parse_numbers(next, 16, values, argument_count + 2);
    if (values[argument_count + 1] == 0)
        return;
    for (size_t i = 0; i < argument_count; i++)
        registers_set(&thread->registers, architecture.syscall_arguments[i], values[i]);
    registers_set(&thread->registers, architecture.sp, values[argument_count]);
    registers_set(&thread->registers, architecture.pc, values[argument_count + 1]);
    thread->syscall = number < 0 ? -1 : number;
}
