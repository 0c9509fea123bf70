#include "target/process/spare_memory.h"

#include <fcntl.h>

#include "target/file.h"
#include "target/process/procfs.h"

// What one version of control groups calls things.
struct hierarchy {
    const char *controllers; // as in /proc/self/cgroup
    const char *mount;
    const char *limits[2];
    const char *usage;
    const char *cached[2]; // in memory.stat
};

static const struct hierarchy hierarchies[] = {
    {"::", "", {"memory.max", "memory.high"}, "memory.current", {"active_file ", "inactive_file "}},
    {":memory:",
     "/memory",
     {"memory.limit_in_bytes", "memory.memsw.limit_in_bytes"},
     "memory.usage_in_bytes",
     {"total_active_file ", "total_inactive_file "}},
};

static uint64_t spare_in_group(const struct hierarchy *hierarchy, const char *path)
{
    SCOPED(file_close) int group = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    uint64_t limit = UINT64_MAX, used = procfs_number(group, hierarchy->usage, "", 0);
    for (size_t i = 0; i < COUNT_OF(hierarchy->limits); i++)
        limit = min_u64(limit, procfs_number(group, hierarchy->limits[i], "", UINT64_MAX));
    for (size_t i = 0; i < COUNT_OF(hierarchy->cached); i++)
        used -= min_u64(used, procfs_number(group, "memory.stat", hierarchy->cached[i], 0));
    return limit - min_u64(used, limit);
}

// A container may see its own group as the root, so that only the last step finds it.
static uint64_t spare_in_hierarchy(const struct hierarchy *hierarchy, const char *root,
                                   const char *memberships)
{
    const char *name = strstr(memberships, hierarchy->controllers);
    if (!name)
        return UINT64_MAX;
    name += strlen(hierarchy->controllers);
    uint64_t spare = UINT64_MAX;
    for (int length = (int)strcspn(name, "\n"); length >= 0; length--) {
        if (name[length] != '/' && name[length] != '\n')
            continue;
        SCOPED_FREE char *path =
            must_format("%s/sys/fs/cgroup%s%.*s", root, hierarchy->mount, length, name);
        spare = min_u64(spare, spare_in_group(hierarchy, path));
    }
    return spare;
}

uint64_t spare_memory(const char *root)
{
    SCOPED_FREE char *path = must_format("%s/proc", root);
    SCOPED(file_close) int proc = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    uint64_t spare = procfs_number(proc, "meminfo", "MemAvailable:", 0) * KIB;
    SCOPED(text_deinit) struct text memberships = {0};
    procfs_read(proc, &memberships, "self/cgroup");
    for (size_t i = 0; i < COUNT_OF(hierarchies); i++)
        spare = min_u64(spare, spare_in_hierarchy(&hierarchies[i], root, memberships.chars));
    return spare;
}
