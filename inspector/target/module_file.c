// Finds a module's file on this machine, and makes sure that it is the same build.
#include "target/module_file.h"

#include <errno.h>
#include <pthread.h>
#include <sys/mman.h>

#include "base/warning.h"
#include "target/backend.h"

#define VDSO_SIZE_LIMIT MIB

// Whether the file starts as the target's image does: the best check where there is no build id.
static bool same_first_page(const struct module *module, const struct mapped_file *file,
                            const struct elf_image *image)
{
    const Elf64_Ehdr *ours = &image->header, *theirs = &module->file->loaded.header;
    // Stripping removes sections; a rebuild keeps their number but moves their table.
    if (ours->e_entry != theirs->e_entry ||
        (ours->e_shnum == theirs->e_shnum && ours->e_shoff != theirs->e_shoff))
        return false;
    const Elf64_Phdr *first = elf_image_segment(image, PT_LOAD);
    uint64_t size = min_u64(min_u64(first->p_filesz, file->size), TARGET_PAGE);
    // A debugger's breakpoints, and relocations, change the target's copy.
    if (first->p_flags & (PF_W | PF_X))
        size = min_u64(size, ours->e_phoff + image->segments.count * sizeof(Elf64_Phdr));
    uint8_t page[TARGET_PAGE];
    size = target_read_block(module->file->target, module->start, page, size);
    return size <= sizeof(*ours) ||
           memcmp(page + sizeof(*ours), file->bytes + sizeof(*ours), size - sizeof(*ours)) == 0;
}

// Whether each of the file's segments is mapped where it would be: the only check left when the
// target's copy of the headers is missing.
static bool same_layout(const struct module *module, const struct elf_image *image)
{
    uint64_t bias = module->start - image->span.start;
    vector_each (segment, &image->segments) {
        if (segment->p_type != PT_LOAD || segment->p_filesz == 0)
            continue;
        uint64_t last = bias + segment->p_vaddr + segment->p_filesz - 1;
        const struct region *region = target_region_at(module->file->target, last);
        if (!region || !region->path ||
            region->offset + (last - region->start) != segment->p_offset + segment->p_filesz - 1)
            return false;
    }
    return image->span.end - image->span.start <= UINT64_MAX - module->start;
}

static const char *target_noun(const struct target *target)
{
    return target->kind == TARGET_CORE ? "core" : "process";
}

// NULL if the file is the module's; else why not, which the caller frees.
static char *find_mismatch(const struct module *module, const char *path,
                           const struct mapped_file *file, const struct elf_image *image)
{
    const char *noun = target_noun(module->file->target);
    bool same = module->file->from_file     ? same_layout(module, image)
                : module->build_id.size > 0 ? build_id_equal(&module->build_id, &image->build_id)
                                            : same_first_page(module, file, image);
    if (same)
        return NULL;
    if (module->build_id.size == 0 && (module->file->from_file || image->build_id.size == 0))
        return must_format("%s is not the build that the %s ran: their headers differ, and the "
                           "%s has no build id for it",
                           path, noun, noun);
    return must_format("%s is not the build that the %s ran: its build id is %s, and the %s has %s",
                       path, noun, build_id_text(&image->build_id).chars, noun,
                       build_id_text(&module->build_id).chars);
}

static char *describe_non_program(const char *path, const struct mapped_file *file)
{
    const Elf64_Ehdr *header = (const Elf64_Ehdr *)file->bytes;
    if (file->size < sizeof(*header) || memcmp(header, ELFMAG, SELFMAG) != 0)
        return must_format("%s is not an ELF program or library", path);
    if (elf_foreign_machine(header))
        return must_format("%s is for %s, not %s", path, elf_foreign_machine(header),
                           architecture.name);
    return must_format("%s is %s", path,
                       header->e_type == ET_CORE  ? "a core (for -c), not a program"
                       : header->e_type == ET_REL ? "an object file, not a linked program"
                                                  : "damaged: its program headers make no sense");
}

// Makes a file the module's and returns NULL, or says why not. Takes the mapping over.
static char *try_contents(struct module *module, const char *path, struct mapped_file contents)
{
    struct module_file *file = module->file;
    struct elf_image image = {0};
    char *reason = !elf_image_from_file(&contents, &image) ? describe_non_program(path, &contents)
                   : file->target->kind == TARGET_PROGRAM
                       ? NULL
                       : find_mismatch(module, path, &contents, &image);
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
    if (!mapped && (errno == ENOENT || errno == ENOTDIR || starts_with(path, "/proc/")))
        return false;
    char *reason = mapped ? try_contents(module, path, contents) : describe_unreadable(path);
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
    const char *remedy = module == target->program
                             ? "name the right program with -e"
                             : "pass --sysroot with a copy of that machine's files";
    module->file->complaint =
        reason ? must_format("%s; it is not used, so %s", reason, remedy)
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
    list_candidates(module, &paths);
    vector_each (path, &paths) {
        if (!file->local_path)
            try_path(module, *path, &reason);
        free(*path);
    }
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
    if (!reason)
        return NULL;
    if (module->file->target->kind == TARGET_PROGRAM)
        return error_new("%s; give -e the program's file", reason);
    return error_new("%s; give -e the very build of %s that was running", reason, module->path);
}
