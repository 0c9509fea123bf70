#include "debuginfo/dwarf/unit.h"

#include <dwarf.h>

#include "base/activity.h"
#include "base/warning.h"
#include "debuginfo/dwarf/libdwarf_handles.h"
#include "debuginfo/dwarf/lines.h"
#include "debuginfo/dwarf/outline.h"
#include "debuginfo/dwarf/split.h"
#include "debuginfo/dwarf/stepper.h"
#include "debuginfo/files/search.h"

static void unit_destroy(struct unit *unit)
{
    if (!unit)
        return;
    library_close(unit->handle);
    outline_destroy(unit->outline);
    line_table_destroy(unit->lines);
    map_deinit(&unit->types);
    map_deinit(&unit->scopes);
    map_deinit(&unit->names);
    free(unit);
}

void debug_file_drop_units(struct debug_file *file)
{
    if (!file)
        return;
    vector_each (units, &file->unit_sections) {
        map_each (unit, &(*units)->units)
            unit_destroy(unit->pointer);
        map_deinit(&(*units)->units);
    }
    map_each (table, &file->abbreviations)
        abbreviations_destroy(table->pointer);
    map_deinit(&file->abbreviations);
    map_deinit(&file->type_units);
}

void unit_warn_damaged(const struct unit *unit)
{
    warning_add("%s has damaged or unknown DWARF, so some names and lines may be missing; "
                "copy it again, or build it with DWARF 4 or 5",
                unit->file->path);
}

static bool read_header(struct unit *unit)
{
    struct section *section = &unit->section->section;
    debug_file_prepare(unit->section, unit->offset);
    struct cursor cursor = section_table(section, unit->offset, &unit->offset_size);
    if (cursor.failed || cursor.left > INT32_MAX)
        return false;
    unit->bytes = section->bytes + unit->offset;
    unit->size = cursor.next + cursor.left - unit->bytes;

    uint64_t version = cursor_unsigned(&cursor, 2), address_size;
    unsigned kind = unit->section->holds_types ? DW_UT_type : DW_UT_compile;
    if (version >= 5) {
        kind = cursor_unsigned(&cursor, 1);
        address_size = cursor_unsigned(&cursor, 1);
        unit->abbreviations_offset = cursor_unsigned(&cursor, unit->offset_size);
    } else {
        unit->abbreviations_offset = cursor_unsigned(&cursor, unit->offset_size);
        address_size = cursor_unsigned(&cursor, 1);
    }
    if (kind != DW_UT_compile && kind != DW_UT_partial)
        unit->signature = cursor_unsigned(&cursor, 8);
    if (kind == DW_UT_type || kind == DW_UT_split_type)
        unit->type = cursor_unsigned(&cursor, unit->offset_size);
    unit->version = version;
    unit->root = unit->size - cursor.left;
    return !cursor.failed && version >= 2 && version <= 5 && address_size == WORD_SIZE;
}

struct unit *unit_at(struct unit_section *section, uint64_t offset)
{
    struct map_entry *known = map_find(&section->units, offset);
    if (known)
        return known->pointer;
    struct unit *unit = NEW(struct unit);
    *unit = (struct unit){.file = section->file, .section = section, .offset = offset};
    if (!read_header(unit)) {
        unit_warn_damaged(unit);
        free(unit);
        unit = NULL;
    }
    return map_insert(&section->units, offset)->pointer = unit;
}

static bool list_another(struct unit_section *section)
{
    uint8_t offset_size;
    struct cursor body = section_table(&section->section, section->listed_end, &offset_size);
    if (body.failed || body.left == 0)
        return false;
    if (section->starts.count > 0)
        section_leave_behind(&section->section, *vector_last(&section->starts),
                             section->listed_end);
    vector_push(&section->starts, section->listed_end);
    section->listed_end = body.next + body.left - section->section.bytes;
    activity_beat();
    return true;
}

bool unit_offset_numbered(struct unit_section *section, size_t number, uint64_t *out)
{
    while (number >= section->starts.count)
        if (!list_another(section))
            return false;
    *out = section->starts.items[number];
    return true;
}

void debug_file_units(struct debug_file *file, struct unit_vector *out)
{
    vector_each (section, &file->unit_sections) {
        uint64_t offset;
        for (size_t i = 0; unit_offset_numbered(*section, i, &offset); i++) {
            struct unit *unit = unit_at(*section, offset);
            if (unit)
                vector_push(out, unit);
        }
    }
}

struct entry entry_in_section(struct unit_section *section, uint64_t offset)
{
    if (!section || offset >= section->section.size)
        return (struct entry){0};
    debug_file_prepare(section, offset);
    while (offset >= section->listed_end)
        if (!list_another(section))
            return (struct entry){0};
    size_t count = count_up_to(section->starts.items, section->starts.count, 8, 0, offset);
    struct unit *unit = unit_at(section, section->starts.items[count - 1]);
    return (struct entry){unit, unit ? offset - unit->offset : 0};
}

static void list_type_units(struct debug_file *file)
{
    file->has_listed_type_units = true;
    SCOPED(vector_deinit) struct unit_vector units = {0};
    debug_file_units(file, &units);
    vector_each (unit, &units)
        if ((*unit)->type != 0 && !map_find(&file->type_units, (*unit)->signature))
            map_insert(&file->type_units, (*unit)->signature)->pointer = *unit;
}

static struct entry entry_with_signature(struct debug_file *file, uint64_t signature)
{
    struct unit *unit;
    if (file->sections[SECTION_TU_INDEX].bytes) {
        unit = package_unit(file, SECTION_TU_INDEX, signature);
    } else {
        if (!file->has_listed_type_units)
            list_type_units(file);
        unit = map_get(&file->type_units, signature);
    }
    return (struct entry){unit, unit ? unit->type : 0};
}

struct cursor unit_read(struct unit *unit, enum section_kind kind, uint64_t offset)
{
    struct range share = unit->shares[kind];
    uint64_t size = share.end > 0 ? share.end - share.start : UINT64_MAX;
    if (offset >= size)
        return (struct cursor){.failed = true};
    return section_read(&unit->file->sections[kind], share.start + offset, size - offset);
}

const struct unit_bases *unit_bases(struct unit *unit)
{
    if (unit->has_bases)
        return &unit->bases;
    unit->has_bases = true;
    enum {
        LOW_PC,
        ADDR,
        GNU_ADDR,
        STR_OFFSETS,
        RNGLISTS,
        LOCLISTS,
        GNU_RANGES,
        DWO_NAME,
        GNU_DWO_NAME,
        GNU_DWO_ID,
        LANGUAGE,
    };
    struct attribute root[] = {
        [LOW_PC] = {DW_AT_low_pc},
        [ADDR] = {DW_AT_addr_base},
        [GNU_ADDR] = {DW_AT_GNU_addr_base},
        [STR_OFFSETS] = {DW_AT_str_offsets_base},
        [RNGLISTS] = {DW_AT_rnglists_base},
        [LOCLISTS] = {DW_AT_loclists_base},
        [GNU_RANGES] = {DW_AT_GNU_ranges_base},
        [DWO_NAME] = {DW_AT_dwo_name},
        [GNU_DWO_NAME] = {DW_AT_GNU_dwo_name},
        [GNU_DWO_ID] = {DW_AT_GNU_dwo_id},
        [LANGUAGE] = {DW_AT_language},
    };
    entry_peek(unit_root(unit), root, COUNT_OF(root));
    struct unit_bases *bases = &unit->bases;
    *bases = (struct unit_bases){
        .addr = root[ADDR].number | root[GNU_ADDR].number,
        .str_offsets = root[STR_OFFSETS].number,
        .rnglists = root[RNGLISTS].number,
        .loclists = root[LOCLISTS].number,
        .split_ranges = root[GNU_RANGES].number,
        .language = root[LANGUAGE].number,
        .is_skeleton = !unit->file->is_split && (root[DWO_NAME].form || root[GNU_DWO_NAME].form),
    };
    if (unit->file->is_split && unit->version >= 5) {
        // Just past the header of each table.
        uint64_t length_size = unit->offset_size == 8 ? 12 : 4;
        bases->str_offsets = length_size + 4;
        bases->rnglists = bases->loclists = length_size + 8;
    }
    if (root[GNU_DWO_ID].form)
        unit->signature = root[GNU_DWO_ID].number;
    bases->address = attribute_address(&root[LOW_PC]);
    return bases;
}

bool unit_is_c(struct unit *unit)
{
    const uint64_t c17 = 0x2c, c23 = 0x3e; // too new for some dwarf.h
    uint64_t language = unit_bases(unit)->language;
    return language == DW_LANG_C89 || language == DW_LANG_C || language == DW_LANG_C99 ||
           language == DW_LANG_C11 || language == c17 || language == c23;
}

bool unit_is_rust(struct unit *unit)
{
    return unit_bases(unit)->language == DW_LANG_Rust;
}

uint64_t unit_indexed_address(struct unit *unit, uint64_t index)
{
    if (unit->skeleton)
        unit = unit->skeleton;
    struct cursor slot = section_read(&unit->file->sections[SECTION_ADDR],
                                      unit_bases(unit)->addr + index * WORD_SIZE, WORD_SIZE);
    return cursor_unsigned(&slot, WORD_SIZE);
}

bool form_is_address(unsigned form)
{
    return form == DW_FORM_addr || form == DW_FORM_addrx || form == DW_FORM_GNU_addr_index ||
           (form >= DW_FORM_addrx1 && form <= DW_FORM_addrx4);
}

bool form_is_local_reference(unsigned form)
{
    return form >= DW_FORM_ref1 && form <= DW_FORM_ref_udata;
}

uint64_t attribute_address(const struct attribute *attribute)
{
    if (!form_is_address(attribute->form))
        return 0;
    return attribute->form == DW_FORM_addr
               ? attribute->number
               : unit_indexed_address(attribute->unit, attribute->number);
}

static const char *string_in(struct debug_file *file, enum section_kind kind, uint64_t offset)
{
    if (!file)
        return NULL;
    struct cursor cursor = section_read(&file->sections[kind], offset, UINT64_MAX);
    return cursor_string(&cursor);
}

const char *attribute_string(const struct attribute *attribute)
{
    struct unit *unit = attribute->unit;
    switch (attribute->form) {
    case DW_FORM_string:
        return attribute->string;
    case DW_FORM_strp:
        return string_in(unit->file, SECTION_STR, attribute->number);
    case DW_FORM_line_strp:
        return string_in(unit->file, SECTION_LINE_STR, attribute->number);
    case DW_FORM_GNU_strp_alt:
    case DW_FORM_strp_sup:
        return string_in(image_shared_file(unit_image(unit)), SECTION_STR, attribute->number);
    case DW_FORM_strx:
    case DW_FORM_strx1 ... DW_FORM_strx4:
    case DW_FORM_GNU_str_index: {
        uint64_t slot = unit_bases(unit)->str_offsets + attribute->number * unit->offset_size;
        struct cursor cursor = unit_read(unit, SECTION_STR_OFFSETS, slot);
        uint64_t offset = cursor_unsigned(&cursor, unit->offset_size);
        return cursor.failed ? NULL : string_in(unit->file, SECTION_STR, offset);
    }
    default:
        return NULL;
    }
}

static struct entry entry_elsewhere(struct unit *referrer, struct debug_file *file, uint64_t offset)
{
    struct entry entry = entry_in_section(file ? file->info : NULL, offset);
    if (entry.unit && unit_bases(entry.unit)->language == 0)
        entry.unit->bases.language = unit_bases(referrer)->language;
    return entry;
}

struct entry attribute_entry(const struct attribute *attribute)
{
    struct unit *unit = attribute->unit;
    switch (attribute->form) {
    case DW_FORM_ref1 ... DW_FORM_ref_udata:
        return (struct entry){attribute->number < unit->size ? unit : NULL, attribute->number};
    case DW_FORM_ref_addr:
        return entry_elsewhere(unit, unit->file, attribute->number);
    case DW_FORM_ref_sig8:
        return entry_with_signature(unit->file, attribute->number);
    case DW_FORM_GNU_ref_alt:
    case DW_FORM_ref_sup4:
    case DW_FORM_ref_sup8:
        return entry_elsewhere(unit, image_shared_file(unit_image(unit)), attribute->number);
    default:
        return (struct entry){0};
    }
}
