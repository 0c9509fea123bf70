#include "target/modules/elf_image.h"

#include <stdio.h>

#include "target/backend.h"

enum {
    SEGMENT_LIMIT = 128,
    NOTE_SEGMENT_LIMIT = 8,
    NOTE_SIZE_LIMIT = 4 * KIB,
    HEAD_SIZE = KIB, // usually holds all that is needed, so one read serves
};

#define ADDRESS_LIMIT (UINT64_C(1) << 57)

struct build_id_text build_id_text(const struct build_id *id)
{
    struct build_id_text text = {"none"};
    for (size_t i = 0; i < id->size; i++)
        snprintf(text.chars + 2 * i, 3, "%02x", id->bytes[i]);
    return text;
}

bool build_id_equal(const struct build_id *a, const struct build_id *b)
{
    return a->size == b->size && memcmp(a->bytes, b->bytes, a->size) == 0;
}

const struct architecture *elf_processor(const Elf64_Ehdr *header)
{
    bool is_usual =
        header->e_ident[EI_CLASS] == ELFCLASS64 && header->e_ident[EI_DATA] != ELFDATA2MSB;
    return is_usual ? processor_of_machine(header->e_machine) : NULL;
}

const char *elf_machine_name(const Elf64_Ehdr *header)
{
    static const struct {
        uint16_t machine;
        const char *name;
    } names[] = {
        {EM_386, "i386 (32-bit x86)"},
        {EM_X86_64, "x32 (x86-64 with 32-bit pointers)"},
        {EM_AARCH64, "AArch64 with 32-bit pointers or big-endian words"},
        {EM_ARM, "32-bit ARM"},
        {EM_RISCV, "RISC-V"},
        {EM_PPC, "PowerPC"},
        {EM_PPC64, "PowerPC64"},
        {EM_S390, "s390"},
        {EM_MIPS, "MIPS"},
        {EM_SPARCV9, "SPARC"},
        {EM_LOONGARCH, "LoongArch"},
    };
    bool big_endian = header->e_ident[EI_DATA] == ELFDATA2MSB;
    uint16_t machine = big_endian ? __builtin_bswap16(header->e_machine) : header->e_machine;
    if (elf_processor(header))
        return elf_processor(header)->name;
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (names[i].machine == machine)
            return names[i].name;
    return "an unknown architecture";
}

const char *elf_foreign_machine(const Elf64_Ehdr *header)
{
    bool is_own = elf_processor(header) && header->e_machine == architecture.elf_machine;
    return is_own ? NULL : elf_machine_name(header);
}

bool note_next(struct cursor *notes, size_t alignment, struct note *out)
{
    Elf64_Nhdr header;
    if (notes->left == 0 || !cursor_copy(notes, &header, sizeof(header)))
        return false;
    uint64_t owner_room = align_up(sizeof(header) + header.n_namesz, alignment) - sizeof(header);
    out->type = header.n_type;
    out->owner = cursor_over(cursor_take(notes, owner_room), header.n_namesz);
    out->contents = cursor_over(cursor_take(notes, header.n_descsz), header.n_descsz);
    cursor_take(notes, min_u64(notes->left, -(uint64_t)header.n_descsz % alignment));
    return !notes->failed;
}

static bool note_is_from(const struct note *note, const char *owner)
{
    size_t size = strlen(owner) + 1;
    return note->owner.left == size && memcmp(note->owner.next, owner, size) == 0;
}

// A whole file, or the start of an image in the target.
struct source {
    const uint8_t *head;
    size_t head_size;
    struct target *target;
    uint64_t address;
};

static bool source_read(const struct source *source, uint64_t offset, void *out, size_t size)
{
    struct cursor head = cursor_over(source->head, source->head_size);
    cursor_take(&head, offset);
    return cursor_copy(&head, out, size) ||
           (source->target &&
            target_read_block(source->target, source->address + offset, out, size) == size);
}

static bool find_build_id(struct cursor notes, size_t alignment, struct build_id *out)
{
    for (struct note note; note_next(&notes, alignment, &note);) {
        if (note.type == NT_GNU_BUILD_ID && note_is_from(&note, "GNU")) {
            out->size = min_u64(note.contents.left, BUILD_ID_LIMIT);
            return cursor_copy(&note.contents, out->bytes, out->size);
        }
    }
    return false;
}

bool notes_find_build_id(struct cursor notes, uint64_t alignment, struct build_id *out)
{
    notes.left = min_u64(notes.left, NOTE_SIZE_LIMIT);
    // mold puts notes of both alignments in one segment.
    return find_build_id(notes, 4, out) || (alignment == 8 && find_build_id(notes, 8, out));
}

static void read_build_id(const struct source *source, struct elf_image *image)
{
    size_t tried = 0;
    vector_each (segment, &image->segments) {
        if (segment->p_type != PT_NOTE || tried++ >= NOTE_SEGMENT_LIMIT)
            continue;
        uint8_t notes[NOTE_SIZE_LIMIT];
        size_t size = min_u64(segment->p_filesz, sizeof(notes));
        uint64_t offset = source->target ? segment->p_vaddr - image->span.start : segment->p_offset;
        if (source_read(source, offset, notes, size) &&
            notes_find_build_id(cursor_over(notes, size), segment->p_align, &image->build_id))
            return;
    }
}

static bool measure_span(struct elf_image *image)
{
    image->span = (struct range){UINT64_MAX, 0};
    vector_each (segment, &image->segments) {
        if (segment->p_type != PT_LOAD)
            continue;
        if ((segment->p_vaddr | segment->p_memsz | segment->p_offset | segment->p_filesz) >=
            ADDRESS_LIMIT)
            return false;
        image->span.start = min_u64(image->span.start, align_down(segment->p_vaddr, PAGE_BYTES));
        image->span.end =
            max_u64(image->span.end, align_up(segment->p_vaddr + segment->p_memsz, PAGE_BYTES));
    }
    return image->span.start < image->span.end;
}

static bool parse(const struct source *source, struct elf_image *image)
{
    Elf64_Ehdr *header = &image->header;
    if (source->head_size < sizeof(*header) || memcmp(source->head, ELFMAG, SELFMAG) != 0)
        return false;
    memcpy(header, source->head, sizeof(*header));
    if (elf_foreign_machine(header) || (header->e_type != ET_EXEC && header->e_type != ET_DYN) ||
        header->e_phentsize != sizeof(Elf64_Phdr) || header->e_phnum == 0 ||
        header->e_phnum > SEGMENT_LIMIT)
        return false;
    image->segments.items = must_resize(NULL, header->e_phnum, sizeof(Elf64_Phdr));
    image->segments.count = image->segments.capacity = header->e_phnum;
    if (!source_read(source, header->e_phoff, image->segments.items,
                     header->e_phnum * sizeof(Elf64_Phdr)) ||
        !measure_span(image)) {
        elf_image_deinit(image);
        return false;
    }
    read_build_id(source, image);
    return true;
}

bool elf_image_from_file(const struct mapped_file *file, struct elf_image *out)
{
    return parse(&(struct source){.head = file->bytes, .head_size = file->size}, out);
}

bool elf_image_from_memory(struct target *target, uint64_t address, struct elf_image *out)
{
    uint8_t head[HEAD_SIZE];
    size_t size = target_read_block(target, address, head, sizeof(head));
    return parse(&(struct source){head, size, target, address}, out);
}

void elf_image_deinit(struct elf_image *image)
{
    vector_deinit(&image->segments);
    *image = (struct elf_image){0};
}

const Elf64_Phdr *elf_image_segment(const struct elf_image *image, uint32_t type)
{
    vector_each (segment, &image->segments)
        if (segment->p_type == type)
            return segment;
    return NULL;
}

const Elf64_Phdr *elf_image_load_at(const struct elf_image *image, uint64_t address)
{
    const Elf64_Phdr *last = NULL;
    vector_each (segment, &image->segments)
        if (segment->p_type == PT_LOAD && address >= align_down(segment->p_vaddr, PAGE_BYTES) &&
            address < align_up(segment->p_vaddr + segment->p_memsz, PAGE_BYTES))
            last = segment;
    return last;
}

uint8_t *elf_image_bytes_at(const Elf64_Phdr *load, const struct mapped_file *file,
                            uint64_t address, size_t *size)
{
    // The loader maps whole pages, and clears the end of the last only where zeros follow.
    uint64_t end = align_down(address, PAGE_BYTES) + PAGE_BYTES;
    if (load->p_filesz < load->p_memsz)
        end = min_u64(end, load->p_vaddr + load->p_filesz);
    uint64_t offset = load->p_offset + (address - load->p_vaddr);
    if (load->p_filesz == 0 || address >= end || offset >= file->size)
        return NULL;
    *size = min_u64(end - address, file->size - offset);
    return file->bytes + offset;
}
