#include <unistd.h>

#include "debuginfo/files/search_paths.h"
#include "target/file.h"

#define SOURCE_LIMIT (64 * MIB)

struct source {
    const char *path, *text;
    size_t size;
};

static bool read_source(struct arena *arena, const char *path, struct source *out)
{
    SCOPED(file_close) int fd = file_open_regular(path);
    off_t size = fd >= 0 ? lseek(fd, 0, SEEK_END) : -1;
    if (size <= 0 || (uint64_t)size > SOURCE_LIMIT)
        return false;
    char *text = arena_allocate(arena, size + 1, 1);
    out->size = file_read_at(fd, 0, text, size);
    out->text = text;
    return true;
}

static void find_source(struct debuginfo *debuginfo, struct source *source)
{
    const struct target *target = debuginfo->target;
    SCOPED(places_deinit) struct places directories = {0}, places = {0};
    places_add_rooted(&places, target, source->path);
    places_add_debug_directories(&directories, target);
    places_add(&directories, ".");
    if (target->program)
        places_add_module_directories(&directories, target, target->program);
    places_add_tails(&places, &directories, source->path);
    vector_each (place, &places)
        if (read_source(&debuginfo->arena, *place, source))
            return;
}

const char *debuginfo_source_text(struct debuginfo *debuginfo, const char *file, size_t *size)
{
    *size = 0;
    if (!file)
        return NULL;
    struct map_entry *slot = map_insert(&debuginfo->sources, hash_string(file));
    struct source *source = slot->pointer;
    if (!source || strcmp(source->path, file) != 0) {
        source = slot->pointer = ARENA_NEW(&debuginfo->arena, struct source);
        source->path = arena_string(&debuginfo->arena, file);
        find_source(debuginfo, source);
    }
    *size = source->size;
    return source->text;
}
