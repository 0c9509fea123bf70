// Finds a module's file on this machine.
#include "target/modules/module_file.h"

#include <dirent.h>
#include <errno.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "base/verbose.h"
#include "base/warning.h"
#include "target/backend.h"
#include "target/modules/same_build.h"

#define VDSO_SIZE_LIMIT MIB

enum {
    NEIGHBOUR_LIMIT = 2000,
    RENAMED_MODULE_LIMIT = 500, // with more, listing folders for each would take too long
};

// Makes a file the module's and returns NULL, or says why not. Takes the mapping over.
static char *try_contents(struct module *module, const char *path, struct mapped_file contents)
{
    struct module_file *file = module->file;
    struct elf_image image = {0};
    char *reason = find_build_mismatch(module, path, &contents, &image);
    if (reason) {
        elf_image_deinit(&image);
        file_unmap(&contents);
        return reason;
    }
    file->local_path = must_copy_string(path);
    file->contents = contents;
    file->image = image;
    struct elf_image copy = {0};
    if (file->from_file && elf_image_from_file(&contents, &copy))
        module_adopt_image(module, &copy);
    return NULL;
}

static char *describe_unreadable(const char *path)
{
    return must_format("cannot read %s: %s", path, file_failure(errno));
}

// Keeps the first reason for refusing a file that exists.
static bool try_path(struct module *module, const char *path, char **first_reason)
{
    struct mapped_file contents;
    bool mapped = file_map(path, &contents);
    if (!mapped && (errno == ENOENT || errno == ENOTDIR || starts_with(path, "/proc/"))) {
        verbose("  %s: %s", path, strerror(errno));
        return false;
    }
    char *reason = mapped ? try_contents(module, path, contents) : describe_unreadable(path);
    verbose("  %s: %s", path, reason ? reason : "used");
    if (*first_reason)
        free(reason);
    else
        *first_reason = reason;
    return module->file->local_path != NULL;
}

static void add_beside(struct path_vector *paths, const char *neighbour, const char *name)
{
    if (neighbour)
        vector_push(
            paths, must_format("%.*s%s", (int)(path_name(neighbour) - neighbour), neighbour, name));
}

static void add_under_root(struct path_vector *paths, const char *root, const char *path)
{
    char *resolved = file_resolve_under(root, path);
    if (resolved)
        vector_push(paths, resolved);
    vector_push(paths, must_format("%s%s%s", root, path[0] == '/' ? "" : "/", path));
    // Systems differ in whether /lib and /bin are links into /usr.
    vector_push(paths, starts_with(path, "/usr/") ? must_format("%s%s", root, path + strlen("/usr"))
                                                  : must_format("%s/usr%s", root, path));
    vector_push(paths, must_format("%s/lib64/%s", root, path_name(path)));
    vector_push(paths, must_format("%s/%s", root, path_name(path)));
}

static void list_candidates(const struct module *module, struct path_vector *paths)
{
    struct target *target = module->file->target;
    const struct target_options *options = &target->options;
    if (options->sysroot)
        add_under_root(paths, options->sysroot, module->path);
    if (target->backend->suggest_files)
        target->backend->suggest_files(target, module, paths);
    // This machine's own file may stand in for another's only if it is provably the same.
    if (!options->sysroot || module->build_id.size > 0)
        vector_push(paths, must_copy_string(module->path));
    const char *name = path_name(module->path);
    // A core that has lost its notes may give a library's name, but not its folder.
    const char *const usual[] = {architecture.library_folder, "/usr/lib64", "/usr/lib"};
    for (size_t i = 0; i < COUNT_OF(usual) && name == module->path; i++)
        vector_push(paths, must_format("%s%s/%s", target_root(target), usual[i], name));
    add_beside(paths, options->program, name);
    add_beside(paths, options->core, name);
    struct build_id_text id = build_id_text(&module->build_id);
    for (const char *const *folder = options->debug_directories; folder && *folder; folder++) {
        if (module->build_id.size > 0)
            vector_push(paths,
                        must_format("%s/.build-id/%.2s/%s", *folder, id.chars, id.chars + 2));
        vector_push(paths, must_format("%s/%s", *folder, name));
    }
}

// Tries the files in the same folder as `path` whose names start with a stem.
static void try_neighbours(struct module *module, const char *path, const char *stem)
{
    int length = (int)(path_name(path) - path);
    SCOPED_FREE char *folder = must_format("%.*s.", length, path);
    DIR *listing = module->file->local_path ? NULL : opendir(folder);
    if (!listing)
        return;
    const struct dirent *entry;
    for (int i = 0; i < NEIGHBOUR_LIMIT && !module->file->local_path && (entry = readdir(listing));
         i++) {
        if (!starts_with(entry->d_name, stem))
            continue;
        SCOPED_FREE char *neighbour = must_format("%.*s%s", length, path, entry->d_name);
        SCOPED_FREE char *reason = NULL;
        try_path(module, neighbour, &reason);
    }
    closedir(listing);
}

// With a build id to go by, the name may differ. A copy of libz.so.1.2.13 is usually made under the
// name of its link, libz.so.1, and a program that came with its core may be called anything.
static void try_other_names(struct module *module, const struct path_vector *paths)
{
    const struct target *target = module->file->target;
    const char *name = path_name(module->path);
    SCOPED_FREE char *stem = must_format("%.*s", (int)strcspn(name, ".-"), name);
    if (module == target->program && target->options.core)
        try_neighbours(module, target->options.core, "");
    else if (strstr(name, ".so") && target->modules.count <= RENAMED_MODULE_LIMIT)
        vector_each (path, paths)
            try_neighbours(module, *path, stem);
}

// Headers can stay the same through a small change, so with no build id the date is a hint.
static void doubt_if_newer(struct module *module, const char *core)
{
    struct module_file *file = module->file;
    struct stat built, dumped;
    if (stat(module->path, &built) != 0 || stat(core, &dumped) != 0 ||
        built.st_mtime <= dumped.st_mtime)
        return;
    file->complaint = must_format("%s has no build id and is newer than the core, so it may be "
                                  "another build; if it is the same, name it with -e",
                                  file->local_path);
    module_repeat_warning(module);
}

// The vdso has no file, but all of it is in memory.
static void copy_vdso(struct module *module)
{
    const Elf64_Ehdr *header = &module->file->loaded.header;
    size_t size = max_u64(module->end - module->start,
                          header->e_shoff + header->e_shnum * sizeof(Elf64_Shdr));
    if (size > VDSO_SIZE_LIMIT)
        return;
    struct mapped_file copy = {
        mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), size};
    if (copy.bytes == MAP_FAILED)
        out_of_memory();
    if (target_read_block(module->file->target, module->start, copy.bytes, size) == size)
        free(try_contents(module, VDSO_NAME, copy));
    else
        file_unmap(&copy);
}

static void complain_of_absence(struct module *module, const char *reason)
{
    const struct target *target = module->file->target;
    const char *remedy = module == target->program ? "name the right program with -e"
                         : target->kind == TARGET_PROCESS
                             ? "run as root, who may read a file that was replaced while in use"
                             : "pass --sysroot with a copy of that machine's files";
    module->file->complaint =
        reason ? must_format("%s, so it is not used; %s", reason, remedy)
               : must_format("cannot find %s (build id %s), so its functions and coroutines are "
                             "missing; %s",
                             module->path, build_id_text(&module->build_id).chars, remedy);
    module_repeat_warning(module);
}

static void search(struct module *module)
{
    struct module_file *file = module->file;
    SCOPED(vector_deinit) struct path_vector paths = {0};
    SCOPED_FREE char *reason = NULL;
    verbose("looking for %s (build id %s)", module->path, build_id_text(&module->build_id).chars);
    list_candidates(module, &paths);
    for (size_t i = 0; i < paths.count && !file->local_path; i++)
        try_path(module, paths.items[i], &reason);
    const char *core = module == file->target->program ? file->target->options.core : NULL;
    if (module->build_id.size > 0)
        try_other_names(module, &paths);
    else if (core && same_string(file->local_path, module->path))
        doubt_if_newer(module, core);
    vector_each (path, &paths)
        free(*path);
    if (!file->local_path && file->target->fetch_file && module->build_id.size > 0) {
        SCOPED_FREE char *fetched = file->target->fetch_file(&module->build_id);
        if (fetched)
            try_path(module, fetched, &reason);
    }
    // Without its headers, a mapping may be of any file; the caller decides whether to complain.
    if (!file->local_path && !file->from_file)
        complain_of_absence(module, reason);
}

bool module_find_file(struct module *module)
{
    // Recursive, because the search reads the target's memory, which may come back here.
    static pthread_mutex_t lock = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
    static bool searching;
    struct module_file *file = module->file;
    if (file->searched)
        return file->local_path != NULL;
    pthread_mutex_lock(&lock);
    if (!file->searched && !searching) {
        searching = true;
        if (strcmp(module->path, VDSO_NAME) == 0)
            copy_vdso(module);
        else
            search(module);
        searching = false;
        file->searched = true;
    }
    pthread_mutex_unlock(&lock);
    return file->local_path != NULL;
}

struct error *module_use_file(struct module *module, const char *path)
{
    module->file->searched = true;
    struct mapped_file contents;
    SCOPED_FREE char *reason = file_map(path, &contents) ? try_contents(module, path, contents)
                                                         : describe_unreadable(path);
    verbose("the program, from -e: %s: %s", path, reason ? reason : "used");
    if (!reason)
        return NULL;
    if (module->file->target->kind == TARGET_PROGRAM)
        return error_new("%s; give -e the program's file", reason);
    return error_new("%s; give -e the very build of %s that was running", reason, module->path);
}
