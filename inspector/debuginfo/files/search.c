#include "debuginfo/files/search.h"

#include <isa-l/crc.h>

#include "base/activity.h"
#include "base/verbose.h"
#include "base/warning.h"
#include "debuginfo/files/download.h"
#include "debuginfo/files/search_paths.h"
#include "target/modules/elf_file.h"

// How to tell the right file.
struct identity {
    struct build_id id;
    bool has_checksum, is_supplementary;
    uint32_t checksum;
};

static struct debug_file *keep(struct image *image, struct debug_file *file)
{
    if (file)
        vector_push(&image->files, file);
    return file;
}

struct debug_file *image_own_file(struct image *image)
{
    if (!image->sought_own) {
        image->sought_own = true;
        Elf *elf = module_elf(image->module);
        image->own =
            keep(image, debug_file_borrow(image, elf, module_local_path(image->module), false));
    }
    return image->own;
}

static uint32_t checksum_of(Elf *elf)
{
    size_t size = 0;
    const unsigned char *bytes = (unsigned char *)elf_rawfile(elf, &size);
    uint32_t checksum = 0;
    for (size_t done = 0; done < size; done += 16 * MIB) {
        checksum = crc32_gzip_refl(checksum, bytes + done, min_u64(size - done, 16 * MIB));
        activity_beat();
    }
    return checksum;
}

static bool read_id(struct cursor *cursor, uint64_t size, struct build_id *out)
{
    out->size = size <= BUILD_ID_LIMIT ? size : 0;
    return out->size > 0 && cursor_copy(cursor, out->bytes, size);
}

// DWARF 5's form of the link, which the shared file has too. Returns the name in it, or NULL.
static const char *read_supplement(struct debug_file *file, struct build_id *id)
{
    struct cursor link = section_read(&file->sections[SECTION_SUP], 0, UINT64_MAX);
    cursor_take(&link, 3); // the version, and which side this is
    const char *name = cursor_string(&link);
    return read_id(&link, cursor_uleb128(&link), id) ? name : NULL;
}

static bool is_right_file(struct debug_file *file, const struct identity *wanted)
{
    ACTIVITY(ACTIVITY_DEBUG_INFO, file->path);
    struct build_id id = {0};
    bool has_id = wanted->is_supplementary ? read_supplement(file, &id) != NULL
                                           : elf_build_id(file->elf, &id);
    if (has_id && wanted->id.size > 0)
        return build_id_equal(&id, &wanted->id);
    return wanted->has_checksum && checksum_of(file->elf) == wanted->checksum;
}

// A file that has no DWARF is kept for its symbols only if no other is found.
static struct debug_file *open_right_file(struct image *image, struct places *places,
                                          const struct identity *wanted)
{
    verbose("looking for debug info of %s", image->module->path);
    struct debug_file *best = NULL;
    const char *other_build = NULL;
    for (size_t i = 0; i <= places->count && !(best && best->info); i++) {
        SCOPED_FREE char *downloaded = i == places->count ? download_debug_file(&wanted->id) : NULL;
        const char *path = i < places->count ? places->items[i] : downloaded;
        struct debug_file *file = path ? debug_file_open(image, path, false) : NULL;
        if (!file)
            continue;
        if (!is_right_file(file, wanted)) {
            verbose("  %s: from another build", path);
            if (file->info && !other_build)
                other_build = file->path;
        } else if (!best || file->info || (file->symtab && !best->symtab)) {
            struct debug_file *worse = best;
            best = file;
            file = worse;
        }
        debug_file_close(file);
    }
    if (other_build && !(best && best->info))
        warning_add("%s is from another build than %s (build id %s), and is not used; get the "
                    "debug file of that build",
                    other_build, image->module->path,
                    build_id_text(&image->module->build_id).chars);
    return keep(image, best);
}

static void add_by_build_id(struct places *places, const struct places *directories,
                            const struct build_id *id)
{
    struct build_id_text hex = build_id_text(id);
    if (id->size > 1)
        vector_each (directory, directories)
            places_add(places, "%s/.build-id/%.2s/%s.debug", *directory, hex.chars, hex.chars + 2);
}

static void add_by_name(struct places *places, const struct places *directories,
                        struct image *image, const char *name)
{
    SCOPED(places_deinit) struct places homes = {0};
    places_add_module_directories(&homes, image->debuginfo->target, image->module);
    vector_each (home, &homes) {
        places_add(places, "%s/%s", *home, name);
        places_add(places, "%s/.debug/%s", *home, name);
    }
    const char *path = image->module->path;
    vector_each (directory, directories) {
        places_add(places, "%s/%.*s%s", *directory, (int)(path_name(path) - path), path, name);
        places_add(places, "%s/%s", *directory, name);
    }
}

static struct debug_file *find_separate_file(struct image *image, struct debug_file *own)
{
    struct identity wanted = {.id = image->module->build_id};
    if (own && wanted.id.size == 0)
        elf_build_id(own->elf, &wanted.id);
    SCOPED(places_deinit) struct places directories = {0}, places = {0};
    places_add_debug_directories(&directories, image->debuginfo->target);
    add_by_build_id(&places, &directories, &wanted.id);
    if (own) {
        struct cursor link = section_read(&own->sections[SECTION_DEBUGLINK], 0, UINT64_MAX);
        const char *name = cursor_string(&link);
        cursor_take(&link, link.left % sizeof(wanted.checksum));
        wanted.has_checksum = cursor_copy(&link, &wanted.checksum, sizeof(wanted.checksum));
        if (wanted.has_checksum)
            add_by_name(&places, &directories, image, path_name(name));
    }
    // With no link, the build id still tells a file under a usual name, or an unstripped copy.
    if (wanted.id.size > 0) {
        const char *name = path_name(image->module->path);
        SCOPED_FREE char *usual = must_format("%s.debug", name);
        add_by_name(&places, &directories, image, usual);
        vector_each (directory, &directories)
            places_add(&places, "%s/%s", *directory, name);
    }
    return open_right_file(image, &places, &wanted);
}

struct debug_file *image_debug_file(struct image *image)
{
    if (!image->sought_debug) {
        image->sought_debug = true;
        struct debug_file *own = image_own_file(image);
        image->debug = own && own->info ? own : find_separate_file(image, own);
        if (image->debug && image->debug->info)
            verbose("debug info of %s: using %s", image->module->path, image->debug->path);
        else
            verbose("debug info of %s: none found", image->module->path);
    }
    return image->debug;
}

bool image_has_dwarf(struct image *image)
{
    return image_debug_file(image) && image->debug->info;
}

static struct debug_file *find_shared_file(struct image *image, struct debug_file *file)
{
    struct identity wanted = {0};
    struct cursor link = section_read(&file->sections[SECTION_ALTLINK], 0, UINT64_MAX);
    const char *name = cursor_string(&link);
    if (!name || !read_id(&link, link.left, &wanted.id)) {
        name = read_supplement(file, &wanted.id);
        wanted.is_supplementary = true;
    }
    if (!name)
        return NULL;
    const struct target *target = image->debuginfo->target;
    SCOPED(places_deinit) struct places directories = {0}, places = {0};
    places_add_debug_directories(&directories, target);
    add_by_build_id(&places, &directories, &wanted.id);
    places_add_rooted(&places, target, name);
    places_add_directory_of(&directories, file->path);
    SCOPED_FREE char *real = realpath(file->path, NULL);
    if (real)
        places_add_directory_of(&directories, real);
    places_add_tails(&places, &directories, name);
    struct debug_file *shared = open_right_file(image, &places, &wanted);
    if (!shared)
        warning_add("%s keeps part of its debug info in %s, which is missing, so names and types "
                    "are too; give that file's folder with --debug-dir",
                    file->path, name);
    return shared;
}

struct debug_file *image_shared_file(struct image *image)
{
    if (!image->sought_shared) {
        image->sought_shared = true;
        image->shared = image_debug_file(image) ? find_shared_file(image, image->debug) : NULL;
    }
    return image->shared;
}
