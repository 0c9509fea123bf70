#include "debuginfo/dwarf/lists.h"

#include "debuginfo/dwarf/die.h"

enum item {
    ITEM_END,
    ITEM_RANGE,
    ITEM_OTHER,
};

// GCC's, for views among the items.
#define DW_LLE_VIEW_PAIR 9

bool image_place_code(struct image *image, struct range *range)
{
    struct range code = image->debug->code;
    if (range->start < max_u64(code.start, 2) || range->end < range->start || range->end > code.end)
        return false;
    range->start += image->module->bias;
    range->end += image->module->bias;
    return true;
}

static struct list_reader open_list(const struct attribute *list, bool has_expressions)
{
    struct unit *unit = list->unit, *skeleton = unit->skeleton ? unit->skeleton : unit;
    struct list_reader reader = {
        .unit = unit,
        .base = unit_bases(skeleton)->address,
        .has_expressions = has_expressions,
    };
    uint64_t offset = list->number;
    if (unit->version >= 5) {
        enum section_kind kind = has_expressions ? SECTION_LOCLISTS : SECTION_RNGLISTS;
        if (list->form == DW_FORM_rnglistx || list->form == DW_FORM_loclistx) {
            const struct unit_bases *bases = unit_bases(unit);
            uint64_t table = has_expressions ? bases->loclists : bases->rnglists;
            struct cursor slot = unit_read(unit, kind, table + offset * unit->offset_size);
            offset = table + cursor_unsigned(&slot, unit->offset_size);
            if (slot.failed)
                return reader;
        }
        reader.cursor = unit_read(unit, kind, offset);
    } else if (has_expressions) {
        reader.cursor = unit_read(unit, SECTION_LOC, offset);
    } else {
        offset += unit->skeleton ? unit_bases(skeleton)->split_ranges : 0;
        reader.cursor = unit_read(skeleton, SECTION_RANGES, offset);
    }
    return reader;
}

struct list_reader location_list_open(const struct attribute *list)
{
    return open_list(list, true);
}

// Offsets from a discarded function's address must not land in real code.
static void set_from_base(struct list_reader *reader, uint64_t start, uint64_t end)
{
    reader->range = reader->base_is_discarded
                        ? (struct range){0}
                        : (struct range){reader->base + start, reader->base + end};
}

static void set_base(struct list_reader *reader, uint64_t base)
{
    reader->base = base;
    reader->base_is_discarded = base > INT64_MAX || (base <= 1 && reader->unit->version >= 5);
}

static enum item read_address_pair(struct list_reader *reader)
{
    uint64_t start = cursor_unsigned(&reader->cursor, WORD_SIZE);
    uint64_t end = cursor_unsigned(&reader->cursor, WORD_SIZE);
    if (start == 0 && end == 0)
        return ITEM_END;
    if (start == UINT64_MAX) {
        set_base(reader, end);
        return ITEM_OTHER;
    }
    set_from_base(reader, start, end);
    return ITEM_RANGE;
}

static uint64_t read_indexed(struct list_reader *reader)
{
    return unit_indexed_address(reader->unit, cursor_uleb128(&reader->cursor));
}

static enum item read_tagged_item(struct list_reader *reader)
{
    struct cursor *cursor = &reader->cursor;
    struct range *range = &reader->range;
    unsigned kind = cursor_unsigned(cursor, 1);
    // Range lists number their kinds as location lists do, less the default location.
    if (!reader->has_expressions && kind >= DW_LLE_default_location)
        kind++;
    switch (kind) {
    case DW_LLE_base_addressx:
        set_base(reader, read_indexed(reader));
        return ITEM_OTHER;
    case DW_LLE_base_address:
        set_base(reader, cursor_unsigned(cursor, WORD_SIZE));
        return ITEM_OTHER;
    case DW_LLE_startx_endx:
        range->start = read_indexed(reader);
        range->end = read_indexed(reader);
        return ITEM_RANGE;
    case DW_LLE_startx_length:
        range->start = read_indexed(reader);
        range->end = range->start + (reader->unit->version >= 5 ? cursor_uleb128(cursor)
                                                                : cursor_unsigned(cursor, 4));
        return ITEM_RANGE;
    case DW_LLE_offset_pair: {
        uint64_t start = cursor_uleb128(cursor);
        set_from_base(reader, start, cursor_uleb128(cursor));
        return ITEM_RANGE;
    }
    case DW_LLE_default_location: // no compiler writes it
        *range = (struct range){0};
        return ITEM_RANGE;
    case DW_LLE_start_end:
        range->start = cursor_unsigned(cursor, WORD_SIZE);
        range->end = cursor_unsigned(cursor, WORD_SIZE);
        return ITEM_RANGE;
    case DW_LLE_start_length:
        range->start = cursor_unsigned(cursor, WORD_SIZE);
        range->end = range->start + cursor_uleb128(cursor);
        return ITEM_RANGE;
    case DW_LLE_VIEW_PAIR:
        cursor_uleb128(cursor);
        cursor_uleb128(cursor);
        return ITEM_OTHER;
    default:
        return ITEM_END;
    }
}

bool list_reader_next(struct list_reader *reader)
{
    struct unit *unit = reader->unit;
    struct cursor *cursor = &reader->cursor;
    bool is_tagged = unit->version >= 5 || (unit->file->is_split && reader->has_expressions);
    for (;;) {
        enum item item = is_tagged ? read_tagged_item(reader) : read_address_pair(reader);
        if (item == ITEM_RANGE && reader->has_expressions) {
            uint64_t size =
                unit->version >= 5 ? cursor_uleb128(cursor) : cursor_unsigned(cursor, 2);
            reader->expression = cursor_part(cursor, size);
        }
        if (item == ITEM_END || cursor->failed)
            return false;
        if (item == ITEM_RANGE && image_place_code(unit_image(unit), &reader->range))
            return true;
    }
}

void ranges_read(const struct attribute *low, const struct attribute *high,
                 const struct attribute *list, struct range_vector *out)
{
    if (list->form) {
        for (struct list_reader reader = open_list(list, false); list_reader_next(&reader);)
            vector_push(out, reader.range);
    } else if (low->form) {
        struct range range = {.start = attribute_address(low)};
        range.end =
            form_is_address(high->form) ? attribute_address(high) : range.start + high->number;
        if (image_place_code(unit_image(low->unit), &range))
            vector_push(out, range);
    }
}
