#include "unwind/records.h"

uint64_t take_pointer(struct cursor *cursor, uint8_t encoding, uint64_t here)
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

struct common_entry parse_common_entry(struct cursor record)
{
    cursor_take(&record, 4); // id
    struct common_entry common = {.version = cursor_unsigned(&record, 1)};
    const char *augmentation = cursor_string(&record) ?: "";
    common.factors = record;
    cursor_uleb128(&record); // code alignment
    cursor_sleb128(&record); // data alignment
    common.return_column =
        common.version == 1 ? cursor_unsigned(&record, 1) : cursor_uleb128(&record);
    common.factors.left -= record.left;
    common.has_augmentation_data = augmentation[0] == 'z';
    if (common.has_augmentation_data) {
        uint64_t size = cursor_uleb128(&record);
        struct cursor data = record;
        cursor_take(&record, size);
        for (const char *letter = augmentation + 1; *letter; letter++) {
            common.is_for_signal |= *letter == 'S';
            if (*letter == 'R')
                common.code_encoding = cursor_unsigned(&data, 1);
            if (*letter == 'L')
                cursor_take(&data, 1);
            if (*letter == 'P')
                take_pointer(&data, cursor_unsigned(&data, 1), 0);
        }
    }
    common.instructions = record;
    return common;
}

struct range take_code_range(struct cursor *description, const struct common_entry *common,
                             uint64_t address)
{
    uint64_t start = take_pointer(description, common->code_encoding, address + 8);
    uint64_t length = take_pointer(description, common->code_encoding & POINTER_FORMAT_MASK, 0);
    return (struct range){start, start + length};
}
