// A program or library by itself, as it would be just after loading.
#include <gelf.h>

#include "base/activity.h"
#include "target/backend.h"
#include "target/modules/module_file.h"

// Away from 0, so that a null pointer leads nowhere.
#define LOAD_ADDRESS UINT64_C(0x555555554000)

static uint8_t *bytes_at(const struct target *target, uint64_t linked, size_t *size)
{
    const Elf64_Phdr *load = elf_image_load_at(&target->program->file->image, linked);
    return load ? elf_image_bytes_at(load, target->state, linked, size) : NULL;
}

static size_t program_read(struct target *target, uint64_t address, void *buffer, size_t size)
{
    const struct module *program = target->program;
    size_t done = 0;
    while (done < size) {
        uint64_t linked = address + done - program->bias;
        const Elf64_Phdr *load = elf_image_load_at(&program->file->image, linked);
        size_t part;
        const uint8_t *bytes = bytes_at(target, linked, &part);
        if (bytes) {
            part = min_u64(part, size - done);
            memcpy((char *)buffer + done, bytes, part);
        } else if (load && (load->p_filesz > 0 ? linked >= load->p_vaddr + load->p_filesz
                                               : load->p_flags & PF_W)) {
            part = min_u64(PAGE_BYTES - linked % PAGE_BYTES, size - done);
            memset((char *)buffer + done, 0, part);
        } else {
            break;
        }
        done += part;
    }
    return done;
}

static void program_data_ranges(struct target *target, struct range_vector *out)
{
    (void)target;
    (void)out;
}

static void program_close(struct target *target)
{
    file_unmap(target->state);
    free(target->state);
}

static const struct target_backend program_backend = {
    .read = program_read,
    .data_ranges = program_data_ranges,
    .close = program_close,
};

// Stores a pointer to a linked address or, with none, moves the one that is there.
static void relocate(struct target *target, uint64_t place, const uint64_t *linked)
{
    size_t size;
    uint8_t *bytes = bytes_at(target, place, &size);
    uint64_t value;
    if (!bytes || size < sizeof(value))
        return;
    memcpy(&value, linked ? (const void *)linked : bytes, sizeof(value));
    value += target->program->bias;
    memcpy(bytes, &value, sizeof(value));
}

static void apply_listed(struct target *target, Elf_Data *entries, Elf_Data *symbols)
{
    GElf_Rela entry;
    for (int i = 0; gelf_getrela(entries, i, &entry); i++) {
        uint64_t type = GELF_R_TYPE(entry.r_info), value = entry.r_addend;
        GElf_Sym symbol;
        if (type == architecture.relocations.relative) {
            relocate(target, entry.r_offset, &value);
        } else if ((type == architecture.relocations.absolute ||
                    type == architecture.relocations.global_data ||
                    type == architecture.relocations.jump_slot) &&
                   gelf_getsym(symbols, GELF_R_SYM(entry.r_info), &symbol) &&
                   symbol.st_shndx != SHN_UNDEF) {
            value += symbol.st_value;
            relocate(target, entry.r_offset, &value);
        }
    }
}

// An even word is a place. An odd one has a bit for each of the 63 words that follow.
static void apply_packed(struct target *target, const Elf_Data *entries)
{
    struct cursor cursor = cursor_over(entries->d_buf, entries->d_size);
    uint64_t place = 0;
    for (uint64_t word; cursor_copy(&cursor, &word, sizeof(word));) {
        bool is_bitmap = word & 1;
        if (!is_bitmap)
            relocate(target, word, NULL);
        for (unsigned bit = 1; is_bitmap && bit < 64; bit++)
            if (word >> bit & 1)
                relocate(target, place + (bit - 1) * WORD_SIZE, NULL);
        place = is_bitmap ? place + 63 * WORD_SIZE : word + WORD_SIZE;
    }
}

static void apply_relocations(struct target *target)
{
    Elf *elf = module_elf(target->program);
    if (!elf || activity_is_banned(ACTIVITY_DEBUG_INFO, target->options.program))
        return;
    ACTIVITY(ACTIVITY_DEBUG_INFO, target->options.program);
    // Sections of a damaged file may all cover the same bytes.
    uint64_t budget = target->program->file->contents.size;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        GElf_Shdr header;
        if (!gelf_getshdr(section, &header) || !(header.sh_flags & SHF_ALLOC) ||
            (header.sh_type != SHT_RELA && header.sh_type != SHT_RELR) || header.sh_size > budget)
            continue;
        budget -= header.sh_size;
        Elf_Data *entries = elf_getdata(section, NULL);
        if (entries && header.sh_type == SHT_RELA)
            apply_listed(target, entries, elf_getdata(elf_getscn(elf, header.sh_link), NULL));
        else if (entries)
            apply_packed(target, entries);
    }
}

static void add_regions(struct target *target)
{
    const struct module *program = target->program;
    uint64_t covered = 0;
    vector_each (load, &program->file->image.segments) {
        uint64_t start = max_u64(align_down(program->bias + load->p_vaddr, PAGE_BYTES), covered);
        uint64_t end = align_up(program->bias + load->p_vaddr + load->p_memsz, PAGE_BYTES);
        if (load->p_type != PT_LOAD || start >= end)
            continue;
        vector_push(&target->regions,
                    (struct region){
                        .start = start,
                        .end = covered = end,
                        .readable = true,
                        .writable = load->p_flags & PF_W,
                        .executable = load->p_flags & PF_X,
                        .path = program->path,
                        .offset = load->p_offset + (start - program->bias - load->p_vaddr),
                    });
    }
}

struct error *program_open(struct target *target)
{
    const char *path = target->options.program;
    // A second mapping, so that relocating it leaves libelf's untouched.
    struct mapped_file *memory = target->state = NEW(struct mapped_file);
    target->backend = &program_backend;
    struct module *program = target->program = module_create(target, LOAD_ADDRESS, path, NULL);
    vector_push(&target->modules, program);
    target->module_generation++;
    bool is_mapped = file_map(path, memory);
    const Elf64_Ehdr *header = (const void *)memory->bytes;
    if (is_mapped && memory->size >= sizeof(*header) && elf_processor(header))
        architecture = *elf_processor(header);
    TRY(module_use_file(program, path));
    if (program->file->image.header.e_type == ET_EXEC) {
        program->start -= program->bias;
        program->end -= program->bias;
        program->bias = 0;
    }
    if (!is_mapped)
        return error_new("cannot read %s again; give -e a file that is not being changed", path);
    add_regions(target);
    apply_relocations(target);
    return NULL;
}
