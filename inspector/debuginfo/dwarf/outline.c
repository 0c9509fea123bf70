#include "debuginfo/dwarf/outline.h"

#include <dwarf.h>

#include "base/activity.h"
#include "debuginfo/dwarf/lists.h"
#include "debuginfo/dwarf/names.h"
#include "debuginfo/dwarf/stepper.h"

struct container {
    uint64_t offset;
    uint32_t end;    // UINT32_MAX while it is being stepped through
    uint32_t parent; // an index plus one, or 0
    uint32_t depth;
};

struct outline {
    struct stepper stepper;
    struct {
        VECTOR_OF(struct container);
    } containers;
    uint32_t innermost; // an index plus one, or 0
    uint32_t depth;
    struct spans functions;
};

void outline_destroy(struct outline *outline)
{
    if (!outline)
        return;
    vector_deinit(&outline->containers);
    spans_deinit(&outline->functions);
    free(outline);
}

static struct outline *outline_of(struct unit *unit)
{
    if (!unit->outline) {
        unit->outline = NEW(struct outline);
        unit->outline->stepper = stepper_at(unit, unit->root);
    }
    return unit->outline;
}

void stepper_ranges(const struct stepper *stepper, const struct raw_entry *entry,
                    struct range_vector *out)
{
    struct attribute code[] = {{DW_AT_low_pc}, {DW_AT_high_pc}, {DW_AT_ranges}};
    stepper_attributes(stepper, entry, code, COUNT_OF(code));
    ranges_read(&code[0], &code[1], &code[2], out);
}

static void track_nesting(struct outline *outline, const struct raw_entry *entry)
{
    if (entry->has_children) {
        outline->depth++;
        if (entry->tag == DW_TAG_subprogram || entry->tag == DW_TAG_namespace ||
            tag_is_record(entry->tag)) {
            vector_push(
                &outline->containers,
                (struct container){entry->offset, UINT32_MAX, outline->innermost, outline->depth});
            outline->innermost = outline->containers.count;
        }
    } else if (entry->tag == 0 && outline->depth > 0) {
        struct container *open =
            outline->innermost ? &outline->containers.items[outline->innermost - 1] : NULL;
        if (open && open->depth == outline->depth) {
            open->end = entry->offset;
            outline->innermost = open->parent;
        }
        outline->depth--;
    }
}

// Steps up to an offset, or to the first function that holds `pc`, and returns that one's offset.
static uint32_t advance(struct outline *outline, uint32_t offset, uint64_t pc)
{
    SCOPED(vector_deinit) struct range_vector ranges = {0};
    struct stepper *stepper = &outline->stepper;
    struct raw_entry entry = {0};
    uint32_t found = 0;
    while (!found && entry.offset < offset && stepper_next(stepper, &entry)) {
        track_nesting(outline, &entry);
        if (entry.tag != DW_TAG_subprogram || !entry.has_code)
            continue;
        ranges.count = 0;
        stepper_ranges(stepper, &entry, &ranges);
        vector_each (range, &ranges) {
            spans_add(&outline->functions, *range, entry.offset);
            if (range_holds(*range, pc))
                found = entry.offset;
        }
        activity_beat();
    }
    if (stepper->cursor.failed)
        unit_warn_damaged(stepper->unit);
    return found;
}

struct entry outline_function_at(struct unit *unit, uint64_t pc)
{
    struct outline *outline = outline_of(unit);
    uint64_t offset;
    if (!spans_find(&outline->functions, pc, &offset, 1))
        offset = advance(outline, UINT32_MAX, pc);
    return (struct entry){offset ? unit : NULL, offset};
}

size_t outline_functions_at(struct unit *unit, uint64_t pc, uint64_t offsets[FOLDED_LIMIT])
{
    struct outline *outline = outline_of(unit);
    advance(outline, UINT32_MAX, 0);
    return spans_find(&outline->functions, pc, offsets, FOLDED_LIMIT);
}

struct entry outline_parent(struct entry entry)
{
    struct outline *outline = outline_of(entry.unit);
    if (entry.unit->size - outline->stepper.cursor.left < entry.offset)
        advance(outline, entry.offset, 0);
    const struct container *around = vector_floor(&outline->containers, offset, entry.offset - 1);
    while (around && around->end < entry.offset)
        around = around->parent ? &outline->containers.items[around->parent - 1] : NULL;
    return around ? (struct entry){entry.unit, around->offset} : (struct entry){0};
}
