#include "debuginfo/files/search_paths.h"

#define SYSTEM_DEBUG_DIRECTORY "/usr/lib/debug"

enum {
    TAIL_LIMIT = 32
};

void places_deinit(struct places *places)
{
    vector_each (place, places)
        free(*place);
    vector_deinit(places);
}

void places_add(struct places *places, const char *format, ...)
{
    struct text path = {0};
    text_format_rest(&path, format);
    vector_each (place, places) {
        if (same_string(*place, path.chars)) {
            text_deinit(&path);
            return;
        }
    }
    vector_push(places, path.chars ? path.chars : must_copy_string(""));
}

void places_add_rooted(struct places *places, const struct target *target, const char *path)
{
    if (path[0] == '/')
        places_add(places, "%s%s", target_root(target), path);
    places_add(places, "%s", path);
}

void places_add_debug_directories(struct places *places, const struct target *target)
{
    for (const char *const *given = target->options.debug_directories; given && *given; given++)
        places_add(places, "%s", *given);
    places_add_rooted(places, target, SYSTEM_DEBUG_DIRECTORY);
}

void places_add_directory_of(struct places *places, const char *path)
{
    int length = (int)(path_name(path) - path);
    if (length == 0)
        places_add(places, ".");
    else
        places_add(places, "%.*s", length - 1, path);
}

void places_add_module_directories(struct places *places, const struct target *target,
                                   struct module *module)
{
    const char *local = module_local_path(module);
    if (local) {
        places_add_directory_of(places, local);
        SCOPED_FREE char *real = realpath(local, NULL);
        if (real)
            places_add_directory_of(places, real);
    }
    SCOPED_FREE char *rooted = must_format("%s%s", target_root(target), module->path);
    places_add_directory_of(places, rooted);
}

void places_add_tails(struct places *places, const struct places *directories, const char *path)
{
    for (size_t count = 0; path && count < TAIL_LIMIT; count++, path = strchr(path, '/')) {
        path += strspn(path, "/");
        vector_each (directory, directories)
            places_add(places, "%s/%s", *directory, path);
    }
}
