#include <gelf.h>

#include "base/activity.h"
#include "base/warning.h"
#include "target/backend.h"
#include "target/modules/module_file.h"

void module_adopt_image(struct module *module, struct elf_image *loaded)
{
    module->bias = module->start - loaded->span.start;
    module->end = module->bias + loaded->span.end;
    module->build_id = loaded->build_id;
    module->file->loaded = *loaded;
    *loaded = (struct elf_image){0};
}

struct module *module_create(struct target *target, uint64_t start, const char *path,
                             struct elf_image *loaded)
{
    struct module *module = NEW(struct module);
    *module = (struct module){
        .start = start,
        .end = start,
        .path = must_copy_string(path),
        .file = NEW(struct module_file),
    };
    module->file->target = target;
    module->file->from_file = !loaded;
    if (loaded)
        module_adopt_image(module, loaded);
    return module;
}

void module_destroy(struct module *module)
{
    struct module_file *file = module->file;
    elf_end(file->elf);
    file_unmap(&file->contents);
    elf_image_deinit(&file->image);
    elf_image_deinit(&file->loaded);
    free(file->local_path);
    free(file->complaint);
    free(file);
    free((char *)module->path);
    free(module);
}

void module_repeat_warning(const struct module *module)
{
    if (module->file->complaint)
        warning_add("%s", module->file->complaint);
}

const char *module_local_path(struct module *module)
{
    return module_find_file(module) ? module->file->local_path : NULL;
}

Elf *module_elf(struct module *module)
{
    struct module_file *file = module->file;
    if (file->elf_tried || !module_find_file(module))
        return file->elf;
    file->elf_tried = true;
    ACTIVITY(ACTIVITY_DEBUG_INFO, file->local_path);
    elf_version(EV_CURRENT);
    file->elf = elf_memory((char *)file->contents.bytes, file->contents.size);
    const Elf64_Ehdr *header = &file->image.header;
    if (!file->elf || header->e_shoff > file->contents.size ||
        header->e_shnum * sizeof(Elf64_Shdr) > file->contents.size - header->e_shoff) {
        free(file->complaint);
        file->complaint = must_format("%s is cut short or damaged, so its symbols are missing; "
                                      "copy it again",
                                      file->local_path);
        module_repeat_warning(module);
    }
    return file->elf;
}

bool module_is_runtime(const struct module *module)
{
    static const char *const prefixes[] = {
        "libc.so",      "libc-2.",   "libpthread.so", "libpthread-2.",
        "libm.so",      "ld-linux",  "ld-2.",         "libstdc++.so",
        "libgcc_s.so",  "libc++.so", "libasan.so",    "libtsan.so",
        "libc++abi.so", "ld-musl",   "libc.musl",     VDSO_NAME,
    };
    for (size_t i = 0; module && i < COUNT_OF(prefixes); i++)
        if (starts_with(path_name(module->path), prefixes[i]))
            return true;
    return false;
}

static bool place(const struct module *module, uint64_t address, uint64_t size, struct range *out)
{
    uint64_t start = address + module->bias;
    if (start < module->start || start > module->end || size > module->end - start)
        return false;
    *out = (struct range){start, start + size};
    return true;
}

bool module_section(struct module *module, const char *name, struct range *out)
{
    Elf *elf = module_elf(module);
    if (!elf)
        return false;
    ACTIVITY(ACTIVITY_DEBUG_INFO, module->file->local_path);
    size_t names;
    if (elf_getshdrstrndx(elf, &names) != 0)
        return false;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        GElf_Shdr header;
        if (gelf_getshdr(section, &header) && header.sh_flags & SHF_ALLOC &&
            same_string(elf_strptr(elf, names, header.sh_name), name))
            return place(module, header.sh_addr, header.sh_size, out);
    }
    return false;
}

bool module_segment(struct module *module, uint32_t type, struct range *out)
{
    const Elf64_Phdr *segment = elf_image_segment(&module->file->loaded, type);
    return segment && place(module, segment->p_vaddr, segment->p_memsz, out);
}

static size_t read_page(struct module *module, uint64_t address, void *buffer, size_t size)
{
    const struct module_file *file = module->file;
    address -= module->bias;
    const Elf64_Phdr *load = elf_image_load_at(&file->loaded, address);
    if (!load || load->p_flags & PF_W || !module_find_file(module))
        return 0;
    // Stripping may have moved the segment within the file.
    load = elf_image_load_at(&file->image, address);
    size_t available;
    const uint8_t *bytes =
        load ? elf_image_bytes_at(load, &file->contents, address, &available) : NULL;
    if (!bytes)
        return 0;
    size = min_u64(size, available);
    memcpy(buffer, bytes, size);
    return size;
}

size_t modules_read_files(struct target *target, uint64_t address, void *buffer, size_t size)
{
    size_t done = 0;
    for (size_t part = 1; done < size && part > 0; done += part) {
        struct module *module = target_module_at(target, address + done);
        part = module ? read_page(module, address + done, (char *)buffer + done, size - done) : 0;
    }
    return done;
}
