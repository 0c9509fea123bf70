// Works out which modules a target has loaded, and which of them is the program.
#include <inttypes.h>
#include <limits.h>

#include "base/map.h"
#include "base/warning.h"
#include "target/backend.h"
#include "target/modules/link_map.h"
#include "target/modules/module_file.h"

#define DELETED_SUFFIX " (deleted)"

enum {
    MODULE_LIMIT = 32768,
    COPY_LIMIT = 16, // of one file: as many as the dynamic linker has namespaces
};

struct survey {
    struct target *target;
    const struct auxv *auxv;
    struct module_vector found;
    struct map copies; // by a hash of the path; at the limit for a file that is no module
    size_t unverified;
};

static void rename_module(struct module *module, const char *path)
{
    free((char *)module->path);
    module->path = must_copy_string(path);
}

static bool has_room_for(struct survey *survey, const char *path)
{
    return survey->found.count < MODULE_LIMIT &&
           (!*path || map_insert(&survey->copies, hash_string(path))->number++ < COPY_LIMIT);
}

static struct module *add_module(struct survey *survey, uint64_t start, const char *path,
                                 struct elf_image *image)
{
    SCOPED_FREE char *name = must_copy_string(path);
    if (ends_with(name, DELETED_SUFFIX))
        name[strlen(name) - strlen(DELETED_SUFFIX)] = '\0';
    struct module *module = module_create(survey->target, start, name, image);
    vector_push(&survey->found, module);
    return module;
}

static bool fits(uint64_t start, const struct elf_image *image)
{
    return start % PAGE_BYTES == 0 && image->span.end - image->span.start <= UINT64_MAX - start &&
           (image->header.e_type == ET_DYN || start == image->span.start);
}

// A program may also map an ELF file just to read it, as symbolizers do.
static bool is_loaded(const struct target *target, const struct region *first,
                      const struct elf_image *image)
{
    uint64_t bias = first->start - image->span.start;
    vector_each (segment, &image->segments) {
        // A debug file has the headers of the code, and none of its bytes.
        if (segment->p_type == PT_LOAD && segment->p_flags & PF_X && segment->p_filesz == 0 &&
            segment->p_memsz > 0)
            return false;
        if (segment->p_type != PT_LOAD || segment->p_filesz == 0)
            continue;
        uint64_t last = bias + segment->p_vaddr + segment->p_filesz - 1;
        const struct region *region = target_region_at(target, last);
        if (segment->p_flags & PF_X && (!region || (!region->executable && !region->guessed)))
            return false;
        if (segment->p_flags & PF_W && segment->p_offset > 0 &&
            (!region || region == first || !same_string(region->path, first->path)))
            return false;
    }
    return true;
}

// A core lacks the headers if it is cut short, or if coredump_filter left them out.
static struct error *add_from_file(struct survey *survey, const struct region *first)
{
    struct target *target = survey->target;
    const struct region *next = first + 1;
    uint8_t byte;
    if (target->kind != TARGET_CORE || next == target->regions.items + target->regions.count ||
        !same_string(next->path, first->path) || first->start % PAGE_BYTES != 0 ||
        target_read_block(target, first->start, &byte, 1) == 1 ||
        !has_room_for(survey, first->path))
        return NULL;
    struct module *module = add_module(survey, first->start, first->path, NULL);
    bool is_program = first == target_region_at(target, survey->auxv->program_headers);
    if (target->options.program && is_program)
        TRY(module_use_file(module, target->options.program));
    if (module_find_file(module)) {
        survey->unverified++;
        return NULL;
    }
    if (first->executable || next->executable || is_program)
        warning_add("cannot find a build of %s that fits the core, so its functions and coroutines "
                    "are missing; name the program with -e, or that machine's files with --sysroot",
                    module->path);
    map_insert(&survey->copies, hash_string(first->path))->number = COPY_LIMIT;
    survey->found.count--;
    module_destroy(module);
    return NULL;
}

static bool is_within_last(const struct survey *survey, uint64_t address)
{
    return survey->found.count > 0 && address < (*vector_last(&survey->found))->end;
}

static struct error *survey_mapped_files(struct survey *survey)
{
    vector_each (region, &survey->target->regions) {
        if (!region->path || region->offset != 0 || region->shared ||
            is_within_last(survey, region->start))
            continue;
        SCOPED(elf_image_deinit) struct elf_image image = {0};
        if (!elf_image_from_memory(survey->target, region->start, &image))
            TRY(add_from_file(survey, region));
        else if (fits(region->start, &image) && is_loaded(survey->target, region, &image) &&
                 has_room_for(survey, region->path))
            add_module(survey, region->start, region->path, &image);
    }
    return NULL;
}

static struct module *add_from_memory(struct survey *survey, uint64_t start, const char *path)
{
    SCOPED(elf_image_deinit) struct elf_image image = {0};
    if (!elf_image_from_memory(survey->target, start, &image) || !fits(start, &image) ||
        !has_room_for(survey, path))
        return NULL;
    return add_module(survey, start, path, &image);
}

static bool is_program(struct target *target, const struct module *module)
{
    return link_map_is_program(target, &module->file->loaded, module->bias);
}

static struct module *pick_program(struct target *target, const struct module_vector *modules,
                                   const struct auxv *auxv)
{
    struct module *entered = NULL;
    vector_each (module, modules)
        if (range_holds((struct range){(*module)->start, (*module)->end}, auxv->entry))
            entered = *module;
    const struct elf_image *image = entered ? &entered->file->loaded : NULL;
    if (image && (elf_image_segment(image, PT_INTERP) || is_program(target, entered)))
        return entered;
    // The entry is unknown, or is the dynamic linker's, which was run by name.
    vector_each (module, modules)
        if (is_program(target, *module))
            return *module;
    return entered;
}

// The kernel puts the name that the program was run by at the very top of the first stack.
static uint64_t find_program_name(struct target *target)
{
    const struct region *stack = vector_floor(&target->regions, start, INT64_MAX);
    char top[PATH_MAX];
    if (!stack || !target_read(target, stack->end - WORD_SIZE - sizeof(top), top, sizeof(top)) ||
        top[sizeof(top) - 1] != '\0')
        return 0;
    const char *before = memrchr(top, '\0', sizeof(top) - 1);
    return before ? stack->end - WORD_SIZE - (top + sizeof(top) - (before + 1)) : 0;
}

static void name_program(struct survey *survey, struct module *program)
{
    struct target *target = survey->target;
    uint64_t address =
        survey->auxv->program_name ? survey->auxv->program_name : find_program_name(target);
    SCOPED(text_deinit) struct text name = {0};
    if (reader_string(target->reader, address, PATH_MAX, &name) == STRING_WHOLE && name.length > 0)
        rename_module(program, name.chars);
    else
        rename_module(program, target->options.program ? target->options.program : "the program");
}

static void name_library(struct target *target, struct module *library,
                         const struct linked_object *object)
{
    SCOPED(text_deinit) struct text name = {0};
    if (object && object->bias == library->bias)
        text_append(&name, object->path);
    else if (!link_map_own_name(target, &library->file->loaded, library->bias, &name))
        text_format(&name, "the library at %#" PRIx64, library->start);
    rename_module(library, starts_with(name.chars, "linux-vdso.so") ? VDSO_NAME : name.chars);
}

// With no list of mapped files: whatever starts with an ELF header, named by the dynamic linker.
static void survey_memory(struct survey *survey)
{
    struct target *target = survey->target;
    if (survey->auxv->program_headers)
        add_from_memory(survey, align_down(survey->auxv->program_headers, PAGE_BYTES), "");
    if (survey->found.count == 0) {
        vector_each (region, &target->regions)
            if (!region->writable && region->start != survey->auxv->vdso &&
                !is_within_last(survey, region->start))
                add_from_memory(survey, region->start, "");
    }
    struct module *program = pick_program(target, &survey->found, survey->auxv);
    SCOPED(link_map_deinit) struct linked_object_vector objects = {0};
    if (program) {
        name_program(survey, program);
        link_map_read(target, &program->file->loaded, program->bias, &objects);
    }
    SCOPED(map_deinit) struct map named = {0};
    vector_each (module, &survey->found) {
        map_add(&named, (*module)->bias);
        if (*module != program)
            name_library(target, *module, vector_floor(&objects, bias, (*module)->bias));
    }
    vector_each (object, &objects)
        if (object->bias != survey->auxv->vdso && map_add(&named, object->bias))
            add_from_memory(survey, object->bias, object->path);
}

static int compare_modules(const void *a, const void *b)
{
    return compare_u64((*(struct module *const *)a)->start, (*(struct module *const *)b)->start);
}

static bool same_module(const struct module *a, const struct module *b)
{
    // A file that is renamed while loaded is still the same.
    return a->start == b->start && a->end == b->end && build_id_equal(&a->build_id, &b->build_id) &&
           (a->build_id.size > 0 || strcmp(a->path, b->path) == 0);
}

// Replaces the target's modules, keeping those that it already had.
static void install(struct target *target, struct module_vector *found)
{
    vector_sort(found, compare_modules);
    struct module_vector modules = {0};
    size_t kept = 0;
    vector_each (item, found) {
        struct module *module = *item, *old = target_module_at(target, module->start);
        if (modules.count > 0 && module->start < (*vector_last(&modules))->end) {
            module_destroy(module);
        } else if (old && same_module(old, module)) {
            module_destroy(module);
            vector_push(&modules, old);
            kept++;
        } else {
            vector_push(&modules, module);
        }
    }
    found->count = 0;
    SCOPED(vector_deinit) struct module_vector before = target->modules;
    target->modules = modules;
    vector_each (old, &before)
        if (target_module_at(target, (*old)->start) != *old)
            vector_push(&target->unloaded, *old);
    if (kept != before.count || kept != modules.count)
        target->module_generation++;
}

// A core by GDB has no permissions for the mappings that it leaves out.
static void settle_permissions(struct target *target)
{
    vector_each (region, &target->regions) {
        const struct module *module =
            region->guessed ? target_module_at(target, region->start) : NULL;
        const Elf64_Phdr *load =
            module ? elf_image_load_at(&module->file->loaded, region->end - 1 - module->bias)
                   : NULL;
        if (load) {
            region->executable = load->p_flags & PF_X;
            region->writable = load->p_flags & PF_W;
        }
    }
}

static bool names_any_file(const struct target *target)
{
    vector_each (region, &target->regions)
        if (region->path)
            return true;
    return false;
}

struct error *target_find_modules(struct target *target, const struct auxv *auxv)
{
    const uint64_t largest_page = 256 * KIB; // on any processor that Linux runs on
    if (__builtin_popcountll(auxv->page_size) == 1 && auxv->page_size >= PAGE_BYTES &&
        auxv->page_size <= largest_page)
        architecture.page_size = auxv->page_size;
    struct survey survey = {.target = target, .auxv = auxv};
    struct error *error = NULL;
    if (names_any_file(target))
        error = survey_mapped_files(&survey);
    else
        survey_memory(&survey);
    if (auxv->vdso)
        add_from_memory(&survey, auxv->vdso, VDSO_NAME);
    install(target, &survey.found);
    vector_deinit(&survey.found);
    map_deinit(&survey.copies);
    TRY(error);

    settle_permissions(target);
    target->program = pick_program(target, &target->modules, auxv);
    // A core's gaps could not be read until now.
    reader_forget(target->reader);
    if (survey.unverified > 0)
        warning_add(
            "the core lacks the build ids of %zu of its files, which were matched by name and "
            "layout only; make sure that they are the builds that ran",
            survey.unverified);
    const char *named = target->options.program;
    if (named && !target->program)
        warning_add("cannot tell where the program was loaded, so %s is not used", named);
    else if (named && !target->program->file->local_path)
        return module_use_file(target->program, named);
    return NULL;
}
