#include "unwind/table.h"

#include "base/cursor.h"

// How .eh_frame encodes a pointer: a format in the low bits, and what it is relative to above.
enum pointer_encoding {
    POINTER_NATIVE = 0x00,
    POINTER_UNSIGNED_4 = 0x03,
    POINTER_UNSIGNED_8 = 0x04,
    POINTER_SIGNED_4 = 0x0b,
    POINTER_SIGNED_8 = 0x0c,
    POINTER_FORMAT_MASK = 0x0f,
    POINTER_FROM_ITSELF = 0x10,
    POINTER_FROM_HEADER = 0x30,
    POINTER_BASE_MASK = 0x70,
};

#define SECTION_LIMIT GIB

// `here` is the address of the cursor's next byte.
static uint64_t take_pointer(struct cursor *cursor, uint8_t encoding, uint64_t here)
{
    uint64_t base = (encoding & POINTER_BASE_MASK) == POINTER_FROM_ITSELF ? here : 0;
    switch (encoding & POINTER_FORMAT_MASK) {
    case POINTER_UNSIGNED_4:
        return base + cursor_unsigned(cursor, 4);
    case POINTER_SIGNED_4:
        return base + (uint64_t)cursor_signed(cursor, 4);
    case POINTER_NATIVE:
    case POINTER_UNSIGNED_8:
    case POINTER_SIGNED_8:
        return base + cursor_unsigned(cursor, 8);
    default:
        cursor->failed = true;
        return 0;
    }
}

static bool use_header(struct table *table, const struct unwind_host *host)
{
    struct range header = table->module.eh_frame_hdr;
    uint8_t bytes[20];
    size_t size = min_u64(header.end - header.start, sizeof(bytes));
    if (size == 0 || !host->read(host->context, header.start, bytes, size))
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

// How the descriptions that share a common entry (a CIE) encode the address of their code.
static uint8_t code_encoding(struct cursor common)
{
    cursor_take(&common, 4); // id
    uint8_t version = cursor_unsigned(&common, 1);
    const char *augmentation = cursor_string(&common);
    if (!augmentation || augmentation[0] != 'z')
        return POINTER_NATIVE;
    cursor_uleb128(&common); // code alignment
    cursor_sleb128(&common); // data alignment
    if (version == 1)        // return address column
        cursor_take(&common, 1);
    else
        cursor_uleb128(&common);
    cursor_uleb128(&common); // augmentation size
    for (const char *letter = augmentation + 1; *letter; letter++) {
        if (*letter == 'R')
            return cursor_unsigned(&common, 1);
        if (*letter == 'L')
            cursor_take(&common, 1);
        if (*letter == 'P')
            take_pointer(&common, cursor_unsigned(&common, 1), 0);
    }
    return POINTER_NATIVE;
}

static int compare_entries(const void *a, const void *b)
{
    int32_t first = ((const struct table_entry *)a)->code;
    int32_t second = ((const struct table_entry *)b)->code;
    return (first > second) - (first < second);
}

static void index_section(struct table *table, const struct unwind_host *host)
{
    uint64_t start = table->module.eh_frame.start, size = table->module.eh_frame.end - start;
    if (size == 0 || size > SECTION_LIMIT)
        return;
    SCOPED_FREE uint8_t *bytes = must_allocate(size, 1);
    if (!host->read(host->context, start, bytes, size))
        return;
    for (struct cursor section = cursor_over(bytes, size); section.left > 0;) {
        uint64_t offset = size - section.left;
        struct cursor record = take_record(&section);
        uint64_t back = cursor_unsigned(&record, 4);
        if (back == 0 || back > offset + 4)
            continue;
        uint64_t common_offset = offset + 4 - back;
        struct cursor common = cursor_over(bytes + common_offset, size - common_offset);
        uint8_t encoding = code_encoding(take_record(&common));
        uint64_t code = take_pointer(&record, encoding, start + offset + 8);
        uint64_t length = take_pointer(&record, encoding & POINTER_FORMAT_MASK, 0);
        if (!record.failed && length > 0 && range_holds(table->module.range, code))
            vector_push(&table->built, {(int32_t)(code - start), (int32_t)offset});
    }
    vector_sort(&table->built, compare_entries);
    table->base = start;
    table->address = TABLE_WINDOW;
    table->count = table->built.count;
}

void table_init(struct table *table, const struct unwind_host *host,
                const struct unwind_module *module)
{
    *table = (struct table){.module = *module};
    if (!use_header(table, host))
        index_section(table, host);
}

void table_deinit(struct table *table)
{
    vector_deinit(&table->built);
}

bool table_read_window(const struct table *table, uint64_t address, uint64_t *out)
{
    uint64_t index = (address - TABLE_WINDOW) / sizeof(struct table_entry);
    if (index >= table->built.count)
        return false;
    memcpy(out, &table->built.items[index], sizeof(*out));
    return true;
}
