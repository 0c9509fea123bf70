// What do the tables say of one address, on any processor? The search table leads to the one
// description that holds it. The host is given that alone, so a large file costs no more than a
// small one.
#include "base/activity.h"
#include "base/arena.h"
#include "unwind/records.h"
#include "unwind/rule.h"

#define RECORD_LIMIT MIB

static bool read_bytes(const struct unwind_host *host, const struct table *table, uint64_t address,
                       void *out, size_t size)
{
    return table_read_window(table, address, out, size) ||
           code_read(host->code, address, out, size);
}

// What follows the length of the record at an address. The bytes are kept in `store`.
static struct cursor read_record(const struct unwind_host *host, const struct table *table,
                                 uint64_t address, struct arena *store)
{
    uint32_t length;
    if (!read_bytes(host, table, address, &length, sizeof(length)) || length > RECORD_LIMIT)
        return (struct cursor){.failed = true};
    uint8_t *bytes = arena_allocate(store, length, 1);
    return read_bytes(host, table, address + sizeof(length), bytes, length)
               ? cursor_over(bytes, length)
               : (struct cursor){.failed = true};
}

// The address of the last description that starts at or before pc, or 0.
static uint64_t search(const struct unwind_host *host, const struct table *table, uint64_t pc)
{
    int64_t wanted = (int64_t)(pc - (table->is_built ? table->module.range.start : table->base));
    uint64_t low = 0, high = table->count, found = 0;
    while (low < high) {
        uint64_t middle = low + (high - low) / 2;
        struct table_entry entry;
        if (!read_bytes(host, table, table->address + middle * sizeof(entry), &entry,
                        sizeof(entry)))
            return 0;
        if (entry.code <= wanted) {
            found = table->base + entry.description;
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return found;
}

static void append_record(struct text *section, const void *head, size_t head_size,
                          struct cursor middle, struct cursor instructions)
{
    static const uint8_t no_operations[WORD_SIZE];
    size_t size = head_size + middle.left + instructions.left;
    uint32_t length = align_up(size + sizeof(length), WORD_SIZE) - sizeof(length);
    text_append_bytes(section, &length, sizeof(length));
    text_append_bytes(section, head, head_size);
    text_append_bytes(section, middle.next, middle.left);
    text_append_bytes(section, instructions.next, instructions.left);
    text_append_bytes(section, no_operations, length - size);
}

struct rule row_rule(const struct unwind_host *host, const struct table *table, uint64_t pc)
{
    ACTIVITY(ACTIVITY_UNWINDING, table->module.path);
    SCOPED(arena_deinit) struct arena store = {0};
    uint64_t address = search(host, table, pc);
    if (!address)
        return (struct rule){STEP_NO_TABLES};
    struct cursor description = read_record(host, table, address, &store);
    uint64_t back = cursor_unsigned(&description, 4);
    struct common_entry common =
        parse_common_entry(read_record(host, table, address + 4 - back, &store));
    struct range code = take_code_range(&description, &common, address);
    if (common.has_augmentation_data)
        cursor_take(&description, cursor_uleb128(&description));
    if (description.failed || common.instructions.failed)
        return (struct rule){STEP_BAD_TABLES};
    // A signal's frame is known by its code.
    if (!range_holds(code, pc) || common.is_for_signal)
        return (struct rule){STEP_NO_TABLES};

    // The two records, as a .debug_frame for code at address 0. It has no augmentations, since they
    // do not bear on the rows, and libdwarf refuses some.
    SCOPED(text_deinit) struct text section = {0};
    const uint8_t common_head[] = {0xff, 0xff, 0xff, 0xff, common.version, '\0'};
    const uint32_t common_offset = 0;
    const uint64_t place[] = {0, code.end - code.start};
    append_record(&section, common_head, sizeof(common_head), common.factors, common.instructions);
    append_record(&section, &common_offset, sizeof(common_offset),
                  cursor_over(place, sizeof(place)), description);
    struct rule rule = {0};
    enum layout_result result =
        host->frame_row(cursor_over(section.chars, section.length), pc - code.start,
                        common.return_column, &rule.layout);
    rule.result = result == LAYOUT_FOUND       ? STEP_CALLER
                  : result == LAYOUT_OUTERMOST ? STEP_OUTERMOST
                                               : STEP_NO_TABLES;
    return rule;
}
