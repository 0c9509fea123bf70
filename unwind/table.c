#include "unwind/table.h"

#include "unwind/records.h"

#define SECTION_LIMIT GIB

static bool use_header(struct table *table, const struct unwind_host *host)
{
    struct range header = table->module.eh_frame_hdr;
    uint8_t bytes[20];
    size_t size = min_u64(header.end - header.start, sizeof(bytes));
    if (size == 0 || !code_read(host->code, header.start, bytes, size))
        return false;
    struct cursor cursor = cursor_over(bytes, size);
    uint8_t version = cursor_unsigned(&cursor, 1);
    uint8_t section_encoding = cursor_unsigned(&cursor, 1);
    uint8_t count_encoding = cursor_unsigned(&cursor, 1);
    uint8_t entry_encoding = cursor_unsigned(&cursor, 1);
    take_pointer(&cursor, section_encoding, 0);
    uint64_t count = take_pointer(&cursor, count_encoding, 0);
    if (cursor.failed || version != 1 || entry_encoding != (POINTER_FROM_HEADER | POINTER_SIGNED_4))
        return false;
    table->base = header.start;
    table->address = header.start + size - cursor.left;
    table->count = min_u64(count, (header.end - table->address) / sizeof(struct table_entry));
    return true;
}

// Takes one record, and gives what follows its length. Fails at the end of the section.
static struct cursor take_record(struct cursor *section)
{
    uint64_t length = cursor_unsigned(section, 4);
    const uint8_t *bytes = cursor_take(section, length);
    return bytes ? cursor_over(bytes, length) : (struct cursor){.failed = true};
}

static int compare_entries(const void *a, const void *b)
{
    int32_t first = ((const struct table_entry *)a)->code;
    int32_t second = ((const struct table_entry *)b)->code;
    return (first > second) - (first < second);
}

// Appends a search table to the window, for a section in .eh_frame's format that is at `start`.
static void index_section(struct table *table, const uint8_t *bytes, size_t size, uint64_t start)
{
    struct range module = table->module.range;
    SCOPED(vector_deinit) struct {
        VECTOR_OF(struct table_entry);
    } entries = {0};
    for (struct cursor section = cursor_over(bytes, size); section.left > 0;) {
        uint64_t offset = size - section.left;
        struct cursor record = take_record(&section);
        uint64_t back = cursor_unsigned(&record, 4);
        if (back == 0 || back > offset + 4)
            continue;
        uint64_t common_offset = offset + 4 - back;
        struct cursor common = cursor_over(bytes + common_offset, size - common_offset);
        struct common_entry entry = parse_common_entry(take_record(&common));
        struct range code = take_code_range(&record, &entry, start + offset);
        // The description of a function that the linker dropped is left pointing at the very start.
        if (!record.failed && code.end != code.start && code.start != module.start &&
            range_holds(module, code.start))
            vector_push(&entries, {(int32_t)(code.start - module.start), (int32_t)offset});
    }
    if (entries.count == 0)
        return;
    vector_sort(&entries, compare_entries);
    table->is_built = true;
    table->base = start;
    table->address = TABLE_WINDOW + table->window.length;
    table->count = entries.count;
    text_append_bytes(&table->window, entries.items, entries.count * sizeof(struct table_entry));
}

static void use_eh_frame(struct table *table, const struct unwind_host *host)
{
    uint64_t start = table->module.eh_frame.start, size = table->module.eh_frame.end - start;
    if (size == 0 || size > SECTION_LIMIT)
        return;
    SCOPED_FREE uint8_t *bytes = must_allocate(size, 1);
    if (code_read(host->code, start, bytes, size))
        index_section(table, bytes, size, start);
}

// Version 4 of a common entry adds two sizes after the augmentation, which libunwind cannot read.
static void lower_version(uint8_t *version, size_t size)
{
    if (size < 4 || version[0] != 4 || version[1] != '\0')
        return;
    version[0] = 3;
    memmove(version + 2, version + 4, size - 4);
    memset(version + size - 2, 0, 2);
}

// libunwind reads another process's tables only in .eh_frame's format, which differs in a few
// fields.
static void rewrite_as_eh_frame(uint8_t *bytes, size_t size, uint64_t bias)
{
    for (struct cursor section = cursor_over(bytes, size); section.left > 0;) {
        size_t id_offset = size - section.left + 4;
        struct cursor record = take_record(&section);
        uint32_t id = cursor_unsigned(&record, 4);
        if (record.failed)
            continue;
        uint8_t *fields = bytes + id_offset + sizeof(id);
        if (id == UINT32_MAX) {
            lower_version(fields, record.left);
        } else {
            uint64_t code = cursor_unsigned(&record, sizeof(code)) + bias;
            if (!record.failed)
                memcpy(fields, &code, sizeof(code));
        }
        id = id == UINT32_MAX ? 0 : (uint32_t)id_offset - id;
        memcpy(bytes + id_offset, &id, sizeof(id));
    }
}

static void use_debug_frame(struct table *table, const struct unwind_host *host)
{
    size_t size = 0;
    const uint8_t *bytes = host->debug_frame(host->context, table->module.range.start, &size);
    if (!bytes || size == 0 || size > SECTION_LIMIT)
        return;
    SCOPED_FREE uint8_t *copy = must_allocate(align_up(size, sizeof(uint64_t)), 1);
    memcpy(copy, bytes, size);
    rewrite_as_eh_frame(copy, size, table->module.bias);
    text_append_bytes(&table->window, copy, align_up(size, sizeof(uint64_t)));
    index_section(table, copy, size, TABLE_WINDOW);
}

void table_init(struct table *table, const struct unwind_host *host,
                const struct unwind_module *module, enum table_source source)
{
    *table = (struct table){.module = *module};
    if (source == TABLE_DEBUG_FRAME)
        use_debug_frame(table, host);
    else if (!use_header(table, host))
        use_eh_frame(table, host);
}

void table_deinit(struct table *table)
{
    text_deinit(&table->window);
}

bool table_read_window(const struct table *table, uint64_t address, void *out, size_t size)
{
    uint64_t offset = address - TABLE_WINDOW;
    if (offset >= table->window.length || table->window.length - offset < size)
        return false;
    memcpy(out, table->window.chars + offset, size);
    return true;
}
