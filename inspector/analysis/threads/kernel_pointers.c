#include "analysis/threads/kernel_pointers.h"

#include <dirent.h>
#include <stdio.h>
#include <unistd.h>

enum {
    IMPORT_NAMES_LIMIT = 64 * MIB
};

static void read_epoll_data(pid_t pid, const char *descriptor, struct address_vector *out)
{
    SCOPED_FREE char *path = must_format("/proc/%d/fdinfo/%s", (int)pid, descriptor);
    FILE *file = fopen(path, "re");
    if (!file)
        return;
    // "tfd:        5 events:       19 data:     55d0c840  pos:0 ino:7 sdev:e"
    for (char line[256]; fgets(line, sizeof(line), file);) {
        const char *data = starts_with(line, "tfd:") ? strstr(line, "data:") : NULL;
        if (data)
            vector_push(out, strtoull(data + strlen("data:"), NULL, 16));
    }
    fclose(file);
}

void kernel_pointers_read(struct target *target, struct kernel_pointers *out)
{
    SCOPED_FREE char *path = must_format("/proc/%d/fd", (int)target->pid);
    DIR *descriptors = target->kind == TARGET_PROCESS ? opendir(path) : NULL;
    *out = (struct kernel_pointers){.has_epoll_data = descriptors != NULL};
    if (!descriptors)
        return;
    for (struct dirent *entry; (entry = readdir(descriptors));) {
        char link[32] = "";
        if (readlinkat(dirfd(descriptors), entry->d_name, link, sizeof(link) - 1) > 0 &&
            strcmp(link, "anon_inode:[eventpoll]") == 0)
            read_epoll_data(target->pid, entry->d_name, &out->values);
    }
    closedir(descriptors);
}

static bool calls(struct inspection *inspection, struct module *module, const char *function)
{
    struct range names;
    if (module == inspection->target->program &&
        debuginfo_find_symbol(inspection->debuginfo, module, function))
        return true; // linked statically
    if (!module_section(module, ".dynstr", &names) || names.end - names.start > IMPORT_NAMES_LIMIT)
        return false;
    SCOPED_FREE char *bytes = must_allocate(names.end - names.start, 1);
    size_t size =
        target_read_block(inspection->target, names.start, bytes, names.end - names.start);
    return memmem(bytes, size, function, strlen(function) + 1) != NULL;
}

// A library's event loop keeps a table of all that it registers, so the kernel's pointer is never
// the only one.
static bool uses_epoll_by_hand(struct inspection *inspection, struct module *module)
{
    return calls(inspection, module, "epoll_ctl") &&
           !runtimes_has_event_loop(&inspection->runtimes, module);
}

const char *kernel_pointers_hidden(struct inspection *inspection,
                                   const struct kernel_pointers *known)
{
    struct target *target = inspection->target;
    vector_each (region, &target->regions) {
        if (region->path && strstr(region->path, "[io_uring]"))
            return "io_uring";
        if (region->path && starts_with(region->path, "/[aio]"))
            return "asynchronous I/O";
    }
    vector_each (module, &target->modules) {
        // These define the functions, and do not call them.
        if (module_is_runtime(*module) || starts_with(path_name((*module)->path), "librt"))
            continue;
        if (!known->has_epoll_data && uses_epoll_by_hand(inspection, *module))
            return "epoll";
        if (calls(inspection, *module, "timer_create"))
            return "POSIX timers";
    }
    return NULL;
}
