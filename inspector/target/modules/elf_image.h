// The program headers and build id of an ELF image, in a file or in the target's memory. libelf
// cannot read the latter, nor be called from the scan's threads.
#pragma once

#include <elf.h>

#include "base/cursor.h"
#include "target/file.h"
#include "target/target.h"

struct elf_image {
    Elf64_Ehdr header;
    struct {
        VECTOR_OF(Elf64_Phdr);
    } segments;
    struct range span; // whole pages, at the addresses that it was linked for
    struct build_id build_id;
};

// False unless it is a program or library for this processor. `out` must start as {0}.
bool elf_image_from_file(const struct mapped_file *file, struct elf_image *out);
bool elf_image_from_memory(struct target *target, uint64_t address, struct elf_image *out);
void elf_image_deinit(struct elf_image *image);

// The first of a type, or NULL.
const Elf64_Phdr *elf_image_segment(const struct elf_image *image, uint32_t type);

// The segment that the loader maps at a linked address's page, or NULL.
const Elf64_Phdr *elf_image_load_at(const struct elf_image *image, uint64_t address);

// The file's bytes for a linked address, up to the end of its page at most. NULL if there are none.
uint8_t *elf_image_bytes_at(const Elf64_Phdr *load, const struct mapped_file *file,
                            uint64_t address, size_t *size);

// The processor that an ELF header is for, or NULL if it is none that can be read.
const struct architecture *elf_processor(const Elf64_Ehdr *header);
const char *elf_machine_name(const Elf64_Ehdr *header);

// NULL if an ELF header is for the target's processor; else the name of the one that it is for.
const char *elf_foreign_machine(const Elf64_Ehdr *header);

struct note {
    uint32_t type;
    struct cursor owner, contents;
};

// False at the end, which leaves `failed` set if it came too soon.
bool note_next(struct cursor *notes, size_t alignment, struct note *out);
bool notes_find_build_id(struct cursor notes, uint64_t alignment, struct build_id *out);
