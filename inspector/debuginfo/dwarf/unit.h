// One unit of DWARF. Each is read alone, so that a look-up costs nothing for the others.
#pragma once

#include "debuginfo/image.h"

enum {
    FOLDED_LIMIT = 256 // functions at one address
};

// An entry, or none if `unit` is NULL.
struct entry {
    struct unit *unit;
    uint32_t offset; // from the start of the unit
};

struct attribute {
    uint16_t name;
    uint16_t form;   // 0 if it is absent
    uint64_t number; // or a block's size
    const char *string;
    const uint8_t *block;
    struct unit *unit; // where it is written
};

struct unit {
    struct debug_file *file;
    struct unit_section *section;
    uint64_t offset;      // in the section
    const uint8_t *bytes; // from the start of its header
    uint32_t size;
    uint32_t root, type; // offsets of its first entry and, in a type unit, of its type
    uint8_t version, offset_size;
    uint64_t abbreviations_offset;
    uint64_t signature; // of its type, or the id that pairs a skeleton with its split unit
    struct range shares[SECTION_KIND_COUNT]; // its part of each section of a .dwp
    struct unit *skeleton;                   // of a split unit

    // See unit_bases().
    bool has_bases;
    struct unit_bases {
        uint64_t address, addr, str_offsets, rnglists, loclists, split_ranges;
        uint64_t language; // dwz states none, so that of the first unit to refer to it is used
        bool is_skeleton;
    } bases;

    // What other files keep for it, each made on first use.
    struct unit *split;
    bool sought_split;
    struct abbreviations *abbreviations;
    struct library_handle *handle;
    struct outline *outline;
    struct line_table *lines;
    struct map types, scopes, names; // by offset
};

// Frees all that was read from a file's units. NULL is allowed.
void debug_file_drop_units(struct debug_file *file);
void unit_warn_damaged(const struct unit *unit);

// Each is NULL if there is none.
struct unit *unit_at(struct unit_section *section, uint64_t offset);
struct entry entry_in_section(struct unit_section *section, uint64_t offset);

bool unit_offset_numbered(struct unit_section *section, size_t number, uint64_t *out);

// Appends them all. Not for a .dwp, whose units must be reached through its indexes.
void debug_file_units(struct debug_file *file, struct unit_vector *out);

static inline struct entry unit_root(struct unit *unit)
{
    return (struct entry){unit, unit->root};
}

static inline struct image *unit_image(const struct unit *unit)
{
    return unit->file->image;
}

static inline bool same_entry(struct entry a, struct entry b)
{
    return a.unit == b.unit && a.offset == b.offset;
}

// From `offset` to the end of the unit's share of a section.
struct cursor unit_read(struct unit *unit, enum section_kind kind, uint64_t offset);

// What its root says that indexes and offsets count from.
const struct unit_bases *unit_bases(struct unit *unit);

bool unit_is_c(struct unit *unit);
bool unit_is_rust(struct unit *unit);

// An entry of the address table, as the file has it; 0 if there is none.
uint64_t unit_indexed_address(struct unit *unit, uint64_t index);

// An address as the file has it; 0 if the attribute is none.
uint64_t attribute_address(const struct attribute *attribute);

// A string in any form, whether it was peeked at or read; NULL if the attribute is none.
const char *attribute_string(const struct attribute *attribute);

struct entry attribute_entry(const struct attribute *attribute);

bool form_is_address(unsigned form);
bool form_is_local_reference(unsigned form);
