#include "debuginfo/dwarf/die.h"

#include "base/activity.h"
#include "debuginfo/dwarf/libdwarf_handles.h"
#include "debuginfo/dwarf/stepper.h"

enum {
    MERGE_LIMIT = 8
};

bool form_is_constant(unsigned form)
{
    return (form >= DW_FORM_data2 && form <= DW_FORM_data8) || form == DW_FORM_data1 ||
           form == DW_FORM_sdata || form == DW_FORM_udata || form == DW_FORM_implicit_const ||
           form == DW_FORM_flag || form == DW_FORM_flag_present;
}

static int decode_block(Dwarf_Attribute source, struct attribute *out)
{
    Dwarf_Block *block;
    int status = dwarf_formblock(source, &block, NULL);
    if (status == DW_DLV_OK) {
        out->block = block->bl_data;
        out->number = block->bl_len;
        dwarf_dealloc(library_unit(out->unit)->debug, block, DW_DLA_BLOCK);
    }
    return status;
}

// Offsets and indexes are left as numbers, since they may lead out of libdwarf's one unit.
static int decode(struct entry entry, Dwarf_Attribute source, struct attribute *out)
{
    Dwarf_Unsigned *number = (Dwarf_Unsigned *)&out->number;
    switch (out->form) {
    case DW_FORM_addr:
        return dwarf_formaddr(source, number, NULL);
    case DW_FORM_addrx:
    case DW_FORM_addrx1 ... DW_FORM_addrx4:
    case DW_FORM_GNU_addr_index:
        return dwarf_get_debug_addr_index(source, number, NULL);
    case DW_FORM_strx:
    case DW_FORM_strx1 ... DW_FORM_strx4:
    case DW_FORM_GNU_str_index:
        return dwarf_get_debug_str_index(source, number, NULL);
    case DW_FORM_string:
    case DW_FORM_strp:
    case DW_FORM_line_strp:
        out->form = DW_FORM_string;
        return dwarf_formstring(source, (char **)&out->string, NULL);
    case DW_FORM_sdata:
    case DW_FORM_implicit_const:
        return dwarf_formsdata(source, (Dwarf_Signed *)number, NULL);
    case DW_FORM_data1:
    case DW_FORM_data2 ... DW_FORM_data8:
    case DW_FORM_udata:
    case DW_FORM_loclistx:
    case DW_FORM_rnglistx:
        return dwarf_formudata(source, number, NULL);
    case DW_FORM_flag:
    case DW_FORM_flag_present: {
        Dwarf_Bool flag = false;
        int status = dwarf_formflag(source, &flag, NULL);
        *number = flag != 0;
        return status;
    }
    case DW_FORM_ref_sup4:
    case DW_FORM_ref_sup8: // libdwarf steps over these, but has no call that reads them
        return entry_peek(entry, out, 1) ? DW_DLV_OK : DW_DLV_ERROR;
    case DW_FORM_ref_sig8:
        return dwarf_formsig8(source, (Dwarf_Sig8 *)number, NULL);
    case DW_FORM_data16: {
        Dwarf_Form_Data16 *bytes = ARENA_NEW(unit_image(out->unit)->arena, Dwarf_Form_Data16);
        out->block = (const uint8_t *)bytes;
        *number = sizeof(*bytes);
        return dwarf_formdata16(source, bytes, NULL);
    }
    case DW_FORM_exprloc:
        return dwarf_formexprloc(source, number, (Dwarf_Ptr *)&out->block, NULL);
    case DW_FORM_block:
    case DW_FORM_block1:
    case DW_FORM_block2:
    case DW_FORM_block4:
        return decode_block(source, out);
    default:
        return dwarf_global_formref(source, number, NULL);
    }
}

// What belongs to one entry alone, and is not handed on to those that refer to it.
static bool is_own(unsigned name)
{
    switch (name) {
    case DW_AT_declaration:
    case DW_AT_low_pc:
    case DW_AT_high_pc:
    case DW_AT_ranges:
    case DW_AT_entry_pc:
        return true;
    default:
        return false;
    }
}

// Returns the entry's tag, or 0. `next` is what it is a copy or a definition of.
static unsigned add_attributes(struct entry entry, struct die *die, struct attribute *next)
{
    struct unit *unit = entry.unit;
    if (!unit)
        return 0;
    ACTIVITY(ACTIVITY_DEBUG_INFO, unit->file->path);
    Dwarf_Die source = library_die(entry);
    if (!source)
        return 0;
    Dwarf_Half tag = 0;
    Dwarf_Attribute *list = NULL;
    Dwarf_Signed count = 0;
    dwarf_tag(source, &tag, NULL);
    if (!library_check(unit, dwarf_attrlist(source, &list, &count, NULL)))
        count = 0;
    bool is_merged = die->tag != 0;
    struct attribute *previous = NULL;
    for (Dwarf_Signed i = 0; i < count; i++) {
        struct attribute read = {.unit = unit};
        dwarf_whatattr(list[i], &read.name, NULL);
        dwarf_whatform(list[i], &read.form, NULL);
        bool is_link = read.name == DW_AT_abstract_origin || read.name == DW_AT_specification;
        bool is_new = read.name != DW_AT_sibling && die->count < ATTRIBUTE_LIMIT &&
                      !(is_merged && (is_own(read.name) || die_has(die, read.name)));
        struct attribute *kept = NULL;
        if (read.name >= AT_THIRD_BYTE && read.name < AT_THIRD_BYTE + THIRD_BYTE_NUMBERS) {
            if (previous && library_check(unit, decode(entry, list[i], &read)))
                previous->number |= read.number << 16;
        } else if ((is_link || is_new) && library_check(unit, decode(entry, list[i], &read))) {
            if (is_link)
                *next = read;
            if (is_new)
                *(kept = &die->attributes[die->count++]) = read;
        }
        previous = kept;
        dwarf_dealloc_attribute(list[i]);
    }
    if (count > 0)
        dwarf_dealloc(library_unit(unit)->debug, list, DW_DLA_LIST);
    dwarf_dealloc_die(source);
    die->origin = entry;
    return tag;
}

static bool read_entries(struct entry entry, struct die *out, size_t merge_limit)
{
    struct attribute next = {0};
    out->tag = out->count = 0;
    out->origin = entry;
    out->tag = add_attributes(entry, out, &next);
    for (size_t merged = 0; next.form && merged < merge_limit; merged++) {
        entry = attribute_entry(&next);
        next.form = 0;
        add_attributes(entry, out, &next);
    }
    return out->tag != 0;
}

bool die_read(struct entry entry, struct die *out)
{
    return read_entries(entry, out, 0);
}

bool die_read_merged(struct entry entry, struct die *out)
{
    return read_entries(entry, out, MERGE_LIMIT);
}

const struct attribute *die_attribute(const struct die *die, unsigned name)
{
    static const struct attribute absent;
    for (size_t i = 0; i < die->count; i++)
        if (die->attributes[i].name == name)
            return &die->attributes[i];
    return &absent;
}

uint64_t die_number(const struct die *die, unsigned name)
{
    const struct attribute *attribute = die_attribute(die, name);
    return form_is_constant(attribute->form) ? attribute->number : 0;
}

const char *die_linkage_name(const struct die *die)
{
    const char *name = die_string(die, DW_AT_linkage_name);
    return name ? name : die_string(die, DW_AT_MIPS_linkage_name);
}
