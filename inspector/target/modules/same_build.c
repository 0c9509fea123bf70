#include "target/modules/same_build.h"

#include "target/backend.h"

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
    uint64_t size = min_u64(min_u64(first->p_filesz, file->size), PAGE_BYTES);
    // A debugger's breakpoints, and relocations, change the target's copy.
    if (first->p_flags & (PF_W | PF_X))
        size = min_u64(size, ours->e_phoff + image->segments.count * sizeof(Elf64_Phdr));
    uint8_t page[PAGE_BYTES];
    size = target_read_block(module->file->target, module->start, page, size);
    return size <= sizeof(*ours) ||
           memcmp(page + sizeof(*ours), file->bytes + sizeof(*ours), size - sizeof(*ours)) == 0;
}

// Whether each of the file's segments is mapped where it would be: for when the target's copy of
// the headers is missing.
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

// The dynamic section says where the code ends and how large several tables are. It is written to
// on loading, so even a core that has no headers holds it, unless it was cut off.
static bool same_dynamic_section(const struct module *module, const struct mapped_file *file,
                                 const struct elf_image *image)
{
    const Elf64_Phdr *dynamic = elf_image_segment(image, PT_DYNAMIC);
    if (!dynamic)
        return true;
    uint64_t bias = module->start - image->span.start;
    Elf64_Dyn ours, theirs[64];
    size_t size = target_read_block(module->file->target, bias + dynamic->p_vaddr, theirs,
                                    min_u64(dynamic->p_filesz, sizeof(theirs)));
    struct cursor entries = cursor_over(file->bytes, file->size);
    cursor_take(&entries, dynamic->p_offset);
    for (size_t i = 0; i < size / sizeof(ours) && cursor_copy(&entries, &ours, sizeof(ours)); i++) {
        uint64_t shift = theirs[i].d_un.d_val - ours.d_un.d_val;
        if (ours.d_tag != theirs[i].d_tag ||
            (ours.d_tag != DT_DEBUG && shift != 0 && shift != bias))
            return false;
    }
    return true;
}

static char *compare(const struct module *module, const char *path, const struct mapped_file *file,
                     const struct elf_image *image)
{
    const char *noun = module->file->target->kind == TARGET_CORE ? "core" : "process";
    bool same;
    if (module->build_id.size > 0)
        same = build_id_equal(&module->build_id, &image->build_id);
    else
        same = (module->file->from_file ? same_layout(module, image)
                                        : same_first_page(module, file, image)) &&
               same_dynamic_section(module, file, image);
    if (same)
        return NULL;
    if (module->build_id.size == 0 && (module->file->from_file || image->build_id.size == 0))
        return must_format("%s is not the build in the %s: their headers differ, and the "
                           "%s has no build id for it",
                           path, noun, noun);
    return must_format("%s is not the build in the %s: its build id is %s, and the %s has %s", path,
                       noun, build_id_text(&image->build_id).chars, noun,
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

// Such a file has the program's build id and perhaps its program headers, but none of its code.
static bool holds_only_debug_info(const struct mapped_file *file, const Elf64_Ehdr *header)
{
    struct cursor sections = cursor_over(file->bytes, file->size);
    cursor_take(&sections, header->e_shoff);
    Elf64_Shdr section;
    for (size_t i = 0; i < header->e_shnum && cursor_copy(&sections, &section, sizeof(section));
         i++)
        if (section.sh_flags & SHF_EXECINSTR)
            return section.sh_type == SHT_NOBITS;
    return false;
}

char *find_build_mismatch(const struct module *module, const char *path,
                          const struct mapped_file *file, struct elf_image *image)
{
    if (!elf_image_from_file(file, image))
        return describe_non_program(path, file);
    if (holds_only_debug_info(file, &image->header))
        return must_format("%s holds only debug info (for --debug-dir), and no code", path);
    return module->file->target->kind == TARGET_PROGRAM ? NULL : compare(module, path, file, image);
}
