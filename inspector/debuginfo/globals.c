#include "debuginfo/globals.h"

#include "base/activity.h"
#include "debuginfo/dwarf/names.h"
#include "debuginfo/dwarf/split.h"
#include "debuginfo/dwarf/stepper.h"
#include "debuginfo/files/search.h"
#include "debuginfo/locations/expression.h"
#include "debuginfo/types/type_node.h"

enum {
    THREAD_LIMIT = 256,
    LONGEST_LOCATION = 2 + WORD_SIZE, // an address or an offset, and an operation or two
};

// 0 if it has none for that thread.
static uint64_t address_of(const struct attribute *location, const struct thread *thread)
{
    unsigned steps = 0;
    size_t position = 0;
    SCOPED(arena_deinit) struct arena arena = {0};
    struct activation activation = {.pc = unit_image(location->unit)->module->start,
                                    .thread_pointer = thread ? thread->thread_pointer : 0};
    struct evaluation evaluation = {location->unit, NULL, &activation, &arena, .steps = &steps};
    struct piece piece =
        machine_run(&evaluation, cursor_over(location->block, location->number), &position);
    return piece.kind == PIECE_MEMORY && piece.is_whole ? piece.number : 0;
}

static void add_global(struct target *target, struct entry entry, const struct attribute *location,
                       struct global_vector *out)
{
    uint8_t first = location->block[0], last = location->block[location->number - 1];
    bool is_per_thread = last == DW_OP_form_tls_address || last == DW_OP_GNU_push_tls_address;
    bool is_fixed = first == DW_OP_addr || first == DW_OP_addrx || first == DW_OP_GNU_addr_index;
    size_t count = is_per_thread ? min_u64(target->threads.count, THREAD_LIMIT) : is_fixed;
    for (size_t i = 0; i < count; i++) {
        const struct thread *thread = is_per_thread ? &target->threads.items[i] : NULL;
        uint64_t address = address_of(location, thread);
        const struct region *region = target_region_at(target, address);
        struct die die;
        if (region && region->writable && die_read_merged(entry, &die) &&
            die_string(&die, DW_AT_name))
            vector_push(out, (struct global){entry_qualified_name(die.origin), die_type(&die),
                                             address, thread});
    }
}

void debuginfo_globals(struct debuginfo *debuginfo, struct module *module, uint64_t byte_limit,
                       struct global_vector *out)
{
    struct image *image = debuginfo_image(debuginfo, module);
    SCOPED(vector_deinit) struct unit_vector units = {0};
    if (image_has_dwarf(image))
        debug_file_units(image->debug, &units);
    uint64_t size = 0;
    for (size_t i = 0; i < units.count && size < byte_limit; i++) {
        struct unit *unit = unit_contents(units.items[i]);
        size += unit->size;
        struct stepper stepper = stepper_at(unit, unit->root);
        for (struct raw_entry entry; stepper_next(&stepper, &entry);) {
            struct attribute location = {DW_AT_location};
            if (entry.tag != DW_TAG_variable)
                continue;
            stepper_attributes(&stepper, &entry, &location, 1);
            if (location.block && location.number > 1 && location.number <= LONGEST_LOCATION)
                add_global(debuginfo->target, (struct entry){unit, entry.offset}, &location, out);
            activity_beat();
        }
    }
}
