// An ELF file that may hold DWARF: a module's own, its debug file, a dwz file, a .dwo or a .dwp.
#pragma once

#include "base/map.h"
#include "base/vector.h"
#include "debuginfo/files/section.h"

enum section_kind {
    SECTION_INFO,
    SECTION_TYPES,
    SECTION_ABBREV,
    SECTION_STR,
    SECTION_STR_OFFSETS,
    SECTION_LINE,
    SECTION_LINE_STR,
    SECTION_ADDR,
    SECTION_RANGES,
    SECTION_RNGLISTS,
    SECTION_LOC,
    SECTION_LOCLISTS,
    SECTION_ARANGES,
    SECTION_FRAME,
    SECTION_CU_INDEX,
    SECTION_TU_INDEX,
    SECTION_SUP,
    SECTION_DEBUGLINK,
    SECTION_ALTLINK,
    SECTION_KIND_COUNT
};

struct unit_vector {
    VECTOR_OF(struct unit *);
};

// A .debug_info or .debug_types. A .dwo may have many of each.
struct unit_section {
    struct section section;
    bool holds_types;
    struct debug_file *file;
    struct map units;             // by offset: those read so far
    struct address_vector starts; // of the leading units, as far as they are listed
    uint64_t listed_end;
};

struct debug_file {
    struct image *image;
    Elf *elf;
    const char *path;
    bool owns_elf;
    bool is_split; // a .dwo or .dwp
    bool is_from_gold;
    struct section sections[SECTION_KIND_COUNT]; // but for those with units
    struct {
        VECTOR_OF(struct unit_section *);
    } unit_sections;
    struct unit_section *info; // the first .debug_info, or NULL
    Elf_Scn *symtab, *dynsym;
    struct range code; // around its executable sections, in file addresses

    struct map abbreviations; // by offset
    struct map type_units;    // by signature
    bool has_listed_type_units;
};

// NULL if it is no ELF file. One that is banned gives only its symbols, and a split one only its
// .dwo sections.
struct debug_file *debug_file_open(struct image *image, const char *path, bool is_split);
struct debug_file *debug_file_borrow(struct image *image, Elf *elf, const char *path,
                                     bool is_split);
// If any of its units were read, debug_file_drop_units() comes first.
void debug_file_close(struct debug_file *file);

const char *section_kind_name(enum section_kind kind, bool is_split);

// Starts to inflate, on other threads, a section of units up to `end` and what those units need.
void debug_file_prepare(struct unit_section *units, uint64_t end);
