// The bytes of one ELF section. A compressed one is inflated only as far as it is read.
#pragma once

#include <gelf.h>
#include <stdatomic.h>

#include "base/cursor.h"

struct section {
    const uint8_t *bytes; // never moves; NULL if the section is absent
    uint64_t size;
    _Atomic uint64_t ready; // how many leading bytes may be read
    struct inflation *inflation;
    const char *name, *path; // for warnings; borrowed
};

// The ELF file must outlive it. A section that cannot be used is warned of, and left absent.
void section_init(struct section *section, Elf *elf, const Elf64_Shdr *header, const char *name,
                  const char *path);
void section_deinit(struct section *section);

// Makes the bytes before `end` ready, as far as there are any.
void section_prepare(struct section *section, uint64_t end);

// Has another thread do so, if it is worth one. Reads wait only for the bytes that they need.
void section_prepare_ahead(struct section *section, uint64_t end);

// For a pass that touches a little of everything: unmaps the part that it has left behind, which
// stays readable. The kernel may map megabytes of the page cache for each touch.
void section_leave_behind(const struct section *section, uint64_t start, uint64_t end);

// At most `size` bytes from `offset`.
static inline struct cursor section_read(struct section *section, uint64_t offset, uint64_t size)
{
    if (offset >= section->size)
        return (struct cursor){.failed = true};
    uint64_t end = offset + min_u64(size, section->size - offset);
    if (end > section->ready)
        section_prepare(section, end);
    end = min_u64(end, section->ready);
    if (offset > end)
        return (struct cursor){.failed = true};
    return cursor_over(section->bytes + offset, end - offset);
}

// Reads the length that starts a unit or table, and returns what it covers.
struct cursor cursor_table(struct cursor *cursor, uint8_t *offset_size);

// The contents of the table at `offset`, after its length.
struct cursor section_table(struct section *section, uint64_t offset, uint8_t *offset_size);
