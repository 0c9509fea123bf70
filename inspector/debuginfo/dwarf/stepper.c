#include "debuginfo/dwarf/stepper.h"

#include <dwarf.h>

// Sizes that are not a plain count of bytes.
enum {
    SIZE_LEB128 = 100,
    SIZE_STRING,
    SIZE_BLOCK,
    SIZE_INDIRECT,
    SIZE_UNKNOWN,
};

struct form {
    uint16_t name, form;
    uint8_t size;
};

struct abbreviation {
    uint64_t code;
    uint32_t first_form, form_count;
    uint32_t first_varying, leading_size; // the forms before the first varying one, summed
    uint16_t tag;
    bool has_children, has_code, is_declaration;
};

// Read only as far as the codes that are asked for.
struct abbreviations {
    VECTOR_OF(struct abbreviation);
    struct {
        VECTOR_OF(struct form);
    } forms;
    struct map out_of_order; // the index of each code that is not its index plus one
    struct cursor unread;
};

static uint8_t form_size(uint64_t form, uint8_t offset_size)
{
    switch (form) {
    case DW_FORM_flag_present:
    case DW_FORM_implicit_const:
        return 0;
    case DW_FORM_data1:
    case DW_FORM_ref1:
    case DW_FORM_flag:
    case DW_FORM_strx1:
    case DW_FORM_addrx1:
        return 1;
    case DW_FORM_data2:
    case DW_FORM_ref2:
    case DW_FORM_strx2:
    case DW_FORM_addrx2:
        return 2;
    case DW_FORM_strx3:
    case DW_FORM_addrx3:
        return 3;
    case DW_FORM_data4:
    case DW_FORM_ref4:
    case DW_FORM_ref_sup4:
    case DW_FORM_strx4:
    case DW_FORM_addrx4:
        return 4;
    case DW_FORM_addr:
    case DW_FORM_data8:
    case DW_FORM_ref8:
    case DW_FORM_ref_sig8:
    case DW_FORM_ref_sup8:
        return 8;
    case DW_FORM_data16:
        return 16;
    case DW_FORM_ref_addr:
    case DW_FORM_strp:
    case DW_FORM_line_strp:
    case DW_FORM_strp_sup:
    case DW_FORM_sec_offset:
    case DW_FORM_GNU_ref_alt:
    case DW_FORM_GNU_strp_alt:
        return offset_size;
    case DW_FORM_sdata:
    case DW_FORM_udata:
    case DW_FORM_ref_udata:
    case DW_FORM_strx:
    case DW_FORM_addrx:
    case DW_FORM_loclistx:
    case DW_FORM_rnglistx:
    case DW_FORM_GNU_addr_index:
    case DW_FORM_GNU_str_index:
        return SIZE_LEB128;
    case DW_FORM_string:
        return SIZE_STRING;
    case DW_FORM_block:
    case DW_FORM_block1:
    case DW_FORM_block2:
    case DW_FORM_block4:
    case DW_FORM_exprloc:
        return SIZE_BLOCK;
    case DW_FORM_indirect:
        return SIZE_INDIRECT;
    default:
        return SIZE_UNKNOWN;
    }
}

// For inner loops, where nearly all numbers take one byte.
static inline uint64_t short_uleb128(struct cursor *cursor)
{
    if (cursor->left == 0 || *cursor->next >= 0x80)
        return cursor_uleb128(cursor);
    cursor->left--;
    return *cursor->next++;
}

static bool read_abbreviation(struct abbreviations *table, const struct unit *unit)
{
    enum {
        FORM_LIMIT = 256
    };
    struct cursor *cursor = &table->unread;
    struct abbreviation read = {.code = short_uleb128(cursor), .first_form = table->forms.count};
    read.tag = short_uleb128(cursor);
    read.has_children = cursor_unsigned(cursor, 1);
    while (read.code != 0 && read.tag != 0 && !cursor->failed && read.form_count < FORM_LIMIT) {
        uint64_t name = short_uleb128(cursor), form = short_uleb128(cursor);
        if (name == 0 && form == 0) {
            if (read.code != table->count + 1)
                map_insert(&table->out_of_order, read.code)->number = table->count;
            vector_push(table, read);
            return true;
        }
        if (form == DW_FORM_implicit_const)
            cursor_sleb128(cursor);
        bool is_wide = form == DW_FORM_ref_addr && unit->version == 2;
        uint8_t size = form_size(form, is_wide ? WORD_SIZE : unit->offset_size);
        vector_push(&table->forms, (struct form){name, form, size});
        if (read.first_varying == read.form_count++ && size < SIZE_LEB128) {
            read.first_varying++;
            read.leading_size += size;
        }
        read.has_code |= name == DW_AT_low_pc || name == DW_AT_ranges;
        read.is_declaration |= name == DW_AT_declaration || name == DW_AT_signature;
    }
    *cursor = (struct cursor){.failed = true};
    return false;
}

static inline const struct abbreviation *find_abbreviation(struct stepper *stepper, uint64_t code)
{
    struct abbreviations *table = stepper->table;
    do {
        if (code <= table->count && table->items[code - 1].code == code)
            return &table->items[code - 1];
        const struct map_entry *index = map_find(&table->out_of_order, code);
        if (index)
            return &table->items[index->number];
    } while (read_abbreviation(table, stepper->unit));
    return NULL;
}

void abbreviations_destroy(struct abbreviations *table)
{
    vector_deinit(&table->forms);
    map_deinit(&table->out_of_order);
    vector_deinit(table);
    free(table);
}

struct stepper stepper_at(struct unit *unit, uint32_t offset)
{
    if (!unit->abbreviations) {
        uint64_t start = unit->shares[SECTION_ABBREV].start + unit->abbreviations_offset;
        uint64_t key = start << 2 | (unit->offset_size == 8) << 1 | (unit->version == 2);
        struct map_entry *slot = map_insert(&unit->file->abbreviations, key);
        if (!slot->pointer) {
            struct abbreviations *table = slot->pointer = NEW(struct abbreviations);
            table->unread = unit_read(unit, SECTION_ABBREV, unit->abbreviations_offset);
        }
        unit->abbreviations = slot->pointer;
    }
    struct stepper stepper = {unit, unit->abbreviations, cursor_over(unit->bytes, unit->size)};
    cursor_take(&stepper.cursor, offset);
    return stepper;
}

static uint64_t block_size(struct cursor *cursor, unsigned form)
{
    size_t width = form == DW_FORM_block1 ? 1 : form == DW_FORM_block2 ? 2 : 4;
    return form == DW_FORM_block || form == DW_FORM_exprloc ? short_uleb128(cursor)
                                                            : cursor_unsigned(cursor, width);
}

static struct attribute read_form(struct cursor *cursor, struct unit *unit, struct form form)
{
    if (form.size == SIZE_INDIRECT) {
        form.form = cursor_uleb128(cursor);
        form.size = form_size(form.form, unit->offset_size);
    }
    struct attribute value = {.name = form.name, .form = form.form, .unit = unit};
    if (form.size <= sizeof(value.number))
        value.number = cursor_unsigned(cursor, form.size);
    else if (form.size < SIZE_LEB128)
        cursor_take(cursor, form.size);
    else if (form.size == SIZE_LEB128)
        value.number =
            form.form == DW_FORM_sdata ? (uint64_t)cursor_sleb128(cursor) : short_uleb128(cursor);
    else if (form.size == SIZE_STRING)
        value.string = cursor_string(cursor);
    else if (form.size == SIZE_BLOCK)
        value.block = cursor_take(cursor, value.number = block_size(cursor, form.form));
    else
        *cursor = (struct cursor){.failed = true};
    return value;
}

bool stepper_next(struct stepper *stepper, struct raw_entry *out)
{
    struct cursor *cursor = &stepper->cursor;
    if (cursor->left == 0)
        return false;
    *out = (struct raw_entry){.offset = cursor->next - stepper->unit->bytes};
    uint64_t code = short_uleb128(cursor);
    if (code == 0)
        return !cursor->failed;
    const struct abbreviation *shape = find_abbreviation(stepper, code);
    if (!shape) {
        *cursor = (struct cursor){.failed = true};
        return false;
    }
    out->tag = shape->tag;
    out->has_children = shape->has_children;
    out->has_code = shape->has_code;
    out->is_declaration = shape->is_declaration;
    out->values = cursor->next;
    out->first_form = shape->first_form;
    out->form_count = shape->form_count;

    uint64_t pending = shape->leading_size;
    for (uint32_t i = shape->first_varying; i < shape->form_count; i++) {
        struct form form = stepper->table->forms.items[shape->first_form + i];
        if (form.size < SIZE_LEB128) {
            pending += form.size;
        } else {
            cursor_take(cursor, pending);
            pending = 0;
            read_form(cursor, stepper->unit, form);
        }
    }
    cursor_take(cursor, pending);
    return !cursor->failed;
}

void stepper_attributes(const struct stepper *stepper, const struct raw_entry *entry,
                        struct attribute *attributes, size_t count)
{
    struct unit *unit = stepper->unit;
    struct cursor cursor = cursor_over(entry->values, unit->bytes + unit->size - entry->values);
    for (size_t i = 0, found = 0; i < entry->form_count && found < count; i++) {
        struct form form = stepper->table->forms.items[entry->first_form + i];
        size_t slot = 0;
        while (slot < count && attributes[slot].name != form.name)
            slot++;
        if (slot < count) {
            attributes[slot] = read_form(&cursor, unit, form);
            found++;
        } else if (form.size < SIZE_LEB128) {
            cursor_take(&cursor, form.size);
        } else {
            read_form(&cursor, unit, form);
        }
    }
}

static void skip_children(struct stepper *stepper, const struct raw_entry *entry)
{
    if (!entry->has_children)
        return;
    struct attribute sibling = {.name = DW_AT_sibling};
    stepper_attributes(stepper, entry, &sibling, 1);
    uint64_t here = stepper->unit->size - stepper->cursor.left;
    if (form_is_local_reference(sibling.form) && sibling.number > here) {
        cursor_take(&stepper->cursor, sibling.number - here);
        return;
    }
    struct raw_entry below;
    for (size_t depth = 1; depth > 0 && stepper_next(stepper, &below);)
        depth += below.tag == 0 ? -1 : below.has_children;
}

unsigned entry_peek(struct entry entry, struct attribute *attributes, size_t count)
{
    struct stepper stepper = stepper_at(entry.unit, entry.offset);
    struct raw_entry raw;
    if (!stepper_next(&stepper, &raw) || raw.tag == 0)
        return 0;
    stepper_attributes(&stepper, &raw, attributes, count);
    return raw.tag;
}

const char *entry_name(struct entry entry)
{
    struct attribute name = {.name = DW_AT_name};
    entry_peek(entry, &name, 1);
    return attribute_string(&name);
}

struct children children_of(struct entry parent)
{
    struct children children = {0};
    if (parent.unit) {
        children.stepper = stepper_at(parent.unit, parent.offset);
        if (!stepper_next(&children.stepper, &children.last) || !children.last.has_children)
            children.stepper.cursor.left = 0;
        children.last.has_children = false;
    }
    return children;
}

bool children_next(struct children *children)
{
    skip_children(&children->stepper, &children->last);
    if (!stepper_next(&children->stepper, &children->last) || children->last.tag == 0)
        return false;
    children->entry = (struct entry){children->stepper.unit, children->last.offset};
    children->tag = children->last.tag;
    return true;
}
