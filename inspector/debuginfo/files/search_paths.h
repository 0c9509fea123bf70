// Lists of the paths at which a file may be, best first.
#pragma once

#include "debuginfo/image.h"

struct places {
    VECTOR_OF(char *);
};

void places_deinit(struct places *places);
void places_add(struct places *places, const char *format, ...) PRINTF_LIKE(2, 3);

// Under the target's root, then as it is.
void places_add_rooted(struct places *places, const struct target *target, const char *path);

// The user's folders of debug files, then the system's.
void places_add_debug_directories(struct places *places, const struct target *target);

// The folder of a module's file: where it is now, and where the target had it.
void places_add_module_directories(struct places *places, const struct target *target,
                                   struct module *module);

void places_add_directory_of(struct places *places, const char *path);

// For a file that has moved: ever shorter tails of its path, under each of the directories.
void places_add_tails(struct places *places, const struct places *directories, const char *path);
