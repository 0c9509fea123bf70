// Turns AArch64's loads and stores into neutral instructions.
#include "processor/aarch64/decoding.h"

enum indexing {
    INDEX_NONE,
    INDEX_AFTER, // the base is moved after the access
    INDEX_BEFORE,
};

// As both the pairs and the single registers encode it.
static const enum indexing indexings[4] = {INDEX_NONE, INDEX_AFTER, INDEX_NONE, INDEX_BEFORE};

struct access {
    unsigned size;
    bool is_load, is_signed, is_vector;
    unsigned register_size; // of the register that a load fills
};

static void transfer(struct decoding *decoding, struct access access, unsigned register_field,
                     struct operand place)
{
    struct operand value = register_or_zero(decoding, register_field,
                                            access.is_load ? access.register_size : access.size);
    enum operation operation = access.is_signed ? OP_MOVE_SIGNED : OP_MOVE;
    if (access.is_vector) {
        operation = OP_OTHER;
        value = vector_operand(field(decoding, register_field, 5), access.size);
    }
    aarch64_add_part(decoding, operation, access.is_load ? value : place, NO_OPERAND,
                     access.is_load ? place : value)
        ->vector_operation = access.is_vector ? VECTOR_COPY : VECTOR_OTHER;
}

static struct operand place_at(const struct decoding *decoding, int64_t offset, unsigned size)
{
    return memory_operand(field(decoding, RN, 5), offset, size);
}

static void move_base(struct decoding *decoding, enum indexing indexing, int64_t offset)
{
    if (indexing != INDEX_NONE)
        aarch64_add_part(decoding, OP_ADDRESS, register_or_sp(decoding, RN, WORD_SIZE), NO_OPERAND,
                         place_at(decoding, offset, WORD_SIZE));
}

static void decode_pair(struct decoding *decoding)
{
    unsigned kind = field(decoding, 30, 2);
    struct access access = {.is_load = bit(decoding, 22), .is_vector = bit(decoding, 26)};
    bool stores_tag = !access.is_vector && kind == 1 && !access.is_load;
    access.size = access.is_vector ? 4U << kind : kind == 2 || stores_tag ? 8 : 4;
    access.is_signed = !access.is_vector && kind == 1 && access.is_load;
    access.register_size = kind == 0 ? 4 : 8;
    enum indexing indexing = indexings[field(decoding, 23, 2)];
    int64_t offset = signed_field(decoding, 15, 7) * (stores_tag ? 16 : access.size);
    int64_t first = indexing == INDEX_AFTER ? 0 : offset;
    // A load that replaces its own base must come last.
    bool is_swapped = access.is_load && field(decoding, RD, 5) == field(decoding, RN, 5);
    for (unsigned i = 0; i < 2; i++) {
        bool is_second = i != is_swapped;
        transfer(decoding, access, is_second ? RA : RD,
                 place_at(decoding, first + (is_second ? access.size : 0), access.size));
    }
    move_base(decoding, indexing, offset);
}

// Reads and writes one place at once. `source` is the value that goes in, or is combined with it.
static struct instruction *update(struct decoding *decoding, unsigned size, unsigned value_field,
                                  unsigned result_field)
{
    struct instruction *part =
        aarch64_add_part(decoding, OP_OTHER, place_at(decoding, 0, size), NO_OPERAND,
                         register_or_zero(decoding, value_field, min_u64(size, WORD_SIZE)));
    part->reads_memory = true;
    part->clobbers |= operand_bit(register_or_zero(decoding, result_field, WORD_SIZE));
    return part;
}

static struct access plain_access(const struct decoding *decoding, bool is_load)
{
    unsigned size = 1U << field(decoding, 30, 2);
    return (struct access){size, is_load, .register_size = size == 8 ? 8 : 4};
}

static void decode_single(struct decoding *decoding)
{
    unsigned kind = field(decoding, 22, 2), mode = field(decoding, 10, 2);
    struct access access = plain_access(decoding, kind != 0);
    bool has_register_offset = !bit(decoding, 24) && bit(decoding, 21);
    if (has_register_offset && mode == 0) {
        bool only_loads = field(decoding, 12, 4) == 0xc; // ldapr
        if (only_loads)
            transfer(decoding, plain_access(decoding, true), RD,
                     place_at(decoding, 0, access.size));
        else
            update(decoding, access.size, RM, RD);
        return;
    }
    if (has_register_offset && mode != 2) { // ldraa, ldrab
        int64_t offset = (field(decoding, 12, 9) - (bit(decoding, 22) ? 512L : 0)) * WORD_SIZE;
        transfer(decoding, plain_access(decoding, true), RD, place_at(decoding, offset, WORD_SIZE));
        move_base(decoding, indexings[mode] == INDEX_BEFORE ? INDEX_BEFORE : INDEX_NONE, offset);
        return;
    }
    if (bit(decoding, 26)) {
        access = (struct access){kind & 2 ? 16 : access.size, kind & 1, .is_vector = true};
    } else if (kind >= 2 && access.size == WORD_SIZE) { // a prefetch
        aarch64_add_part(decoding, OP_OTHER, NO_OPERAND, NO_OPERAND, NO_OPERAND);
        return;
    } else if (kind >= 2) {
        access.is_signed = true;
        access.register_size = kind == 2 ? 8 : 4;
    }

    struct operand place = place_at(decoding, 0, access.size);
    enum indexing indexing = INDEX_NONE;
    int64_t offset = signed_field(decoding, 12, 9);
    if (has_register_offset) {
        place.index = register_or_zero(decoding, RM, WORD_SIZE).base;
        place.scale = bit(decoding, 12) ? access.size : 1;
    } else if (bit(decoding, 24) && bit(decoding, 29)) {
        place.number = (int64_t)field(decoding, 10, 12) * access.size;
    } else {
        indexing = indexings[mode];
        place.number = indexing == INDEX_AFTER ? 0 : offset;
    }
    transfer(decoding, access, RD, place);
    move_base(decoding, indexing, offset);
}

static void decode_literal(struct decoding *decoding)
{
    unsigned kind = field(decoding, 30, 2);
    struct access access = {kind == 1 ? 8 : 4, true, kind == 2, false, kind == 0 ? 4 : 8};
    if (bit(decoding, 26) || kind == 3)
        access = (struct access){4U << kind, true, .is_vector = true};
    uint64_t address = decoding->address + signed_field(decoding, 5, 19) * INSTRUCTION_SIZE;
    transfer(decoding, access, RD, memory_operand(NO_REGISTER, address, access.size));
}

// Exclusive and ordered accesses, and compare-and-swap.
static void decode_exclusive(struct decoding *decoding)
{
    struct access access = plain_access(decoding, bit(decoding, 22));
    bool is_ordered = bit(decoding, 23), is_double = bit(decoding, 21);
    if (is_double && (is_ordered || !bit(decoding, 31))) {
        unsigned size = is_ordered ? access.size : 8U << bit(decoding, 30);
        struct instruction *swap = update(decoding, size, RD, RM);
        swap->uses |= swap->clobbers;
        if (!is_ordered) { // each register is the first of two
            swap->clobbers |= swap->clobbers << 1 & ~register_bit(A64_SP);
            swap->uses |= swap->uses << 1 & ~register_bit(A64_SP);
        }
        return;
    }
    transfer(decoding, access, RD, place_at(decoding, 0, access.size));
    if (is_double)
        transfer(decoding, access, RA, place_at(decoding, access.size, access.size));
    if (!is_ordered && !access.is_load) // whether it succeeded
        aarch64_add_part(decoding, OP_OTHER, register_or_zero(decoding, RM, 4), NO_OPERAND,
                         NO_OPERAND);
}

// ld1 to ld4 and st1 to st4, of whole vectors or of one lane.
static void decode_structures(struct decoding *decoding)
{
    static const uint8_t vector_counts[16] = {4, 0, 4, 0, 3, 0, 3, 1, 2, 0, 2};
    unsigned count = vector_counts[field(decoding, 12, 4)],
             size = count * (8U << bit(decoding, 30));
    if (bit(decoding, 24)) {
        unsigned lane = field(decoding, 14, 2);
        lane = lane == 3 ? field(decoding, 10, 2) : lane + (lane == 2 && bit(decoding, 10));
        count = 1 + bit(decoding, 21) + 2 * bit(decoding, 13);
        size = (1U << lane) * count;
    }
    transfer(decoding, (struct access){size, bit(decoding, 22), .is_vector = true}, RD,
             place_at(decoding, 0, size));
    decoding->parts[0].vector_operation = VECTOR_OTHER;
    for (unsigned i = 1; i < count && bit(decoding, 22); i++)
        aarch64_add_part(decoding, OP_OTHER,
                         vector_operand(field(decoding, RD, 5) + i, VECTOR_REGISTER_SIZE),
                         NO_OPERAND, NO_OPERAND);
    struct operand base = register_or_sp(decoding, RN, WORD_SIZE);
    if (bit(decoding, 23) && field(decoding, RM, 5) == A64_SP)
        move_base(decoding, INDEX_AFTER, size);
    else if (bit(decoding, 23))
        aarch64_add_part(decoding, OP_ADD, base, base, register_or_zero(decoding, RM, WORD_SIZE));
}

void aarch64_decode_memory(struct decoding *decoding)
{
    if (matches(decoding, 0x3a000000, 0x28000000)) {
        decode_pair(decoding);
    } else if (matches(decoding, 0x3a000000, 0x38000000) ||
               matches(decoding, 0x3f200c00, 0x19000000)) { // ldapur, stlur
        decode_single(decoding);
    } else if (matches(decoding, 0x3b000000, 0x18000000)) {
        decode_literal(decoding);
    } else if (matches(decoding, 0x3f000000, 0x08000000)) {
        decode_exclusive(decoding);
    } else if (matches(decoding, 0xbe000000, 0x0c000000)) {
        decode_structures(decoding);
    } else { // copying, filling and tagging, which may move any of their registers
        struct instruction *part =
            aarch64_add_part(decoding, OP_OTHER, register_or_zero(decoding, RD, WORD_SIZE),
                             register_or_zero(decoding, RN, WORD_SIZE), NO_OPERAND);
        if (matches(decoding, 0x3b200c00, 0x19000400))
            part->uses |= operand_bit(register_or_zero(decoding, RM, WORD_SIZE)) | part->clobbers;
        part->clobbers |= part->uses;
        part->sets_flags = true;
    }
}
