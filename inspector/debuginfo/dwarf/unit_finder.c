#include "debuginfo/dwarf/unit_finder.h"

#include "debuginfo/dwarf/lists.h"
#include "debuginfo/dwarf/outline.h"
#include "debuginfo/dwarf/stepper.h"
#include "debuginfo/files/search.h"

// Copies of an inline function may all claim the address of the one that was kept. Linkers keep
// the first, so the first unit wins. Both sources are read in order, only as far as the answer.
struct unit_finder {
    struct spans units;
    struct cursor tables; // what is unread of .debug_aranges
    size_t next_unit;
};

void unit_finder_destroy(struct unit_finder *finder)
{
    if (!finder)
        return;
    spans_deinit(&finder->units);
    free(finder);
}

static uint64_t read_table(struct image *image, struct cursor *tables, struct range_vector *out)
{
    const uint8_t *start = tables->next;
    uint8_t offset_size;
    struct cursor table = cursor_table(tables, &offset_size);
    cursor_take(&table, 2); // the version
    uint64_t unit = cursor_unsigned(&table, offset_size);
    if (cursor_unsigned(&table, 2) != WORD_SIZE) // and no segments
        return unit;
    cursor_take(&table, -(size_t)(table.next - start) % sizeof(struct range));
    for (struct range range; cursor_copy(&table, &range, sizeof(range));) {
        range.end += range.start;
        if (image_place_code(image, &range))
            vector_push(out, range);
    }
    return unit;
}

// The tables first, then the units' roots: Clang writes no tables, or incomplete ones.
static bool read_next_unit(struct image *image, struct range_vector *ranges, uint64_t *offset)
{
    struct unit_finder *finder = image->unit_finder;
    if (finder->tables.left > 0) {
        *offset = read_table(image, &finder->tables, ranges);
        return true;
    }
    if (finder->next_unit == 0)
        debug_file_prepare(image->debug->info, image->debug->info->section.size);
    if (!unit_offset_numbered(image->debug->info, finder->next_unit, offset))
        return false;
    finder->next_unit++;
    struct unit *unit = unit_at(image->debug->info, *offset);
    if (unit && unit->type == 0) {
        struct stepper stepper = stepper_at(unit, unit->root);
        struct raw_entry root;
        if (stepper_next(&stepper, &root) && root.has_code)
            stepper_ranges(&stepper, &root, ranges);
    }
    return true;
}

// Reads on until `limit` units are known to hold the address, and returns how many do.
static size_t find_offsets(struct image *image, uint64_t pc, uint64_t *offsets, size_t limit)
{
    struct debug_file *file = image_debug_file(image);
    if (!image_has_dwarf(image) || !range_holds(file->code, pc - image->module->bias))
        return 0;
    if (!image->unit_finder) {
        image->unit_finder = NEW(struct unit_finder);
        image->unit_finder->tables = section_read(&file->sections[SECTION_ARANGES], 0, UINT64_MAX);
    }
    struct spans *units = &image->unit_finder->units;
    SCOPED(vector_deinit) struct range_vector ranges = {0};
    size_t count = spans_find(units, pc, offsets, limit);
    for (uint64_t offset; count < limit && read_next_unit(image, &ranges, &offset);
         ranges.count = 0) {
        bool holds = false;
        vector_each (range, &ranges) {
            spans_add(units, *range, offset);
            holds |= range_holds(*range, pc);
        }
        if (holds)
            offsets[count++] = offset;
    }
    return count;
}

struct unit *image_unit_at(struct image *image, uint64_t pc)
{
    uint64_t offset;
    return find_offsets(image, pc, &offset, 1) ? unit_at(image->debug->info, offset) : NULL;
}

void image_units_at(struct image *image, uint64_t pc, struct unit_vector *out)
{
    uint64_t offsets[FOLDED_LIMIT];
    size_t count = find_offsets(image, pc, offsets, image->debug->is_from_gold ? FOLDED_LIMIT : 1);
    for (size_t i = 0; i < count; i++) {
        struct unit *unit =
            i == 0 || offsets[i] != offsets[i - 1] ? unit_at(image->debug->info, offsets[i]) : NULL;
        if (unit)
            vector_push(out, unit);
    }
}

bool image_prepare_unit(struct image *image, uint64_t pc)
{
    struct debug_file *file = image_debug_file(image);
    if (!image_has_dwarf(image) || !file->info->section.inflation)
        return false;
    uint64_t offset;
    if (find_offsets(image, pc, &offset, 1))
        debug_file_prepare(file->info, offset);
    return true;
}
