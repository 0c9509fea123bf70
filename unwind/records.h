// The heads of the two kinds of record in .eh_frame: a common entry (CIE), and the description of
// one function (FDE). The instructions that follow are for the libraries to read.
#pragma once

#include "base/cursor.h"
#include "base/vector.h"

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

// `here` is the address of the cursor's next byte.
uint64_t take_pointer(struct cursor *cursor, uint8_t encoding, uint64_t here);

// The cursors point into the record.
struct common_entry {
    uint8_t version;
    uint8_t code_encoding; // of the addresses in its descriptions
    bool has_augmentation_data, is_for_signal;
    unsigned return_column;
    struct cursor factors; // the two alignments and the return column, as they are encoded
    struct cursor instructions;
};

// From what follows the record's length.
struct common_entry parse_common_entry(struct cursor record);

// Takes the code's range from a description that is at `address`, just past its first two fields.
struct range take_code_range(struct cursor *description, const struct common_entry *common,
                             uint64_t address);
