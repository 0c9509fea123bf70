// Turns AArch64 instructions into neutral ones. All are four bytes long, and name their registers
// in the same few fields, so one that the machine does not model still tells what it changes.
#include <string.h>

#include "processor/aarch64/decoding.h"

enum {
    // How far after an adrp to look for the add that completes its address, in instructions.
    // Compilers hoist the first out of loops, and schedule much between the two.
    PAGE_REACH = 64,
    SCALE_SHIFT_LIMIT = 7, // an operand's scale has eight bits
};

struct instruction *aarch64_add_part(struct decoding *decoding, enum operation operation,
                                     struct operand target, struct operand left,
                                     struct operand source)
{
    struct instruction *part = &decoding->parts[decoding->count];
    *part = (struct instruction){
        .address = decoding->address,
        .target = target.kind == OPERAND_NUMBER ? NO_OPERAND : target,
        .left = left,
        .source = source,
        .clobbers = operand_bit(target),
        .uses = operand_bit(left) | operand_bit(source),
        .length = INSTRUCTION_SIZE,
        .part = decoding->count++,
        .operation = operation,
        .reads_memory = source.kind == OPERAND_MEMORY && operation != OP_ADDRESS,
        .writes_memory = target.kind == OPERAND_MEMORY,
    };
    if (operation == OP_ADDRESS)
        part->uses |= register_bit(source.base);
    return part;
}

static struct instruction *add_bare(struct decoding *decoding, enum operation operation)
{
    return aarch64_add_part(decoding, operation, NO_OPERAND, NO_OPERAND, NO_OPERAND);
}

static unsigned width(const struct decoding *decoding)
{
    return bit(decoding, 31) ? 8 : 4;
}

static struct operand general(const struct decoding *decoding, unsigned first)
{
    return register_or_zero(decoding, first, width(decoding));
}

static uint64_t low_bits(unsigned count)
{
    return count >= 64 ? UINT64_MAX : (UINT64_C(1) << count) - 1;
}

static void set_condition(struct instruction *part, unsigned code)
{
    static const struct {
        uint8_t condition;
        bool is_negated;
    } pairs[8] = {
        {IF_EQUAL},
        {IF_BELOW, true},
        {IF_NEGATIVE},
        {IF_OTHER},
        {IF_BELOW_OR_EQUAL, true},
        {IF_LESS, true},
        {IF_LESS_OR_EQUAL, true},
        {IF_OTHER},
    };
    part->condition = pairs[code >> 1].condition;
    part->is_negated = pairs[code >> 1].is_negated != (code & 1);
}

// One that sets the flags and drops its result is a comparison or a test.
static void add_arithmetic(struct decoding *decoding, enum operation operation,
                           struct operand target, struct operand left, struct operand source,
                           bool sets_flags)
{
    if (sets_flags && field(decoding, RD, 5) == A64_SP) {
        target = NO_OPERAND;
        operation = operation == OP_SUBTRACT ? OP_COMPARE
                    : operation == OP_AND    ? OP_TEST
                                             : operation;
    }
    aarch64_add_part(decoding, operation, target, left, source)->sets_flags = sets_flags;
}

static void add_move(struct decoding *decoding, enum operation operation, struct operand target,
                     struct operand source)
{
    aarch64_add_part(decoding, operation, target, NO_OPERAND, source);
}

static uint64_t relative_address(const struct decoding *decoding)
{
    uint64_t distance = signed_field(decoding, 5, 19) * 4 + field(decoding, 29, 2);
    return bit(decoding, 31) ? align_down(decoding->address, 4 * KIB) + distance * 4 * KIB
                             : decoding->address + distance;
}

static void decode_add_number(struct decoding *decoding)
{
    unsigned size = width(decoding);
    int64_t number = (int64_t)field(decoding, 10, 12) << (bit(decoding, 22) ? 12 : 0);
    number = bit(decoding, 30) ? -number : number;
    struct operand target = register_or_sp(decoding, RD, size);
    struct operand left = register_or_sp(decoding, RN, size);
    // The neutral flags are those of a subtraction.
    if (bit(decoding, 29))
        add_arithmetic(decoding, OP_SUBTRACT, target, left, number_operand(-number, size), true);
    else if (number == 0 && (target.base == A64_SP || left.base == A64_SP))
        add_move(decoding, OP_MOVE, target, left);
    else if (size == WORD_SIZE)
        add_move(decoding, OP_ADDRESS, target, memory_operand(left.base, number, size));
    else
        aarch64_add_part(decoding, OP_ADD, target, left, number_operand(number, size));
}

// A run of ones, rotated, and repeated to fill the word.
static uint64_t bit_pattern(const struct decoding *decoding)
{
    unsigned ones = field(decoding, 10, 6), code = bit(decoding, 22) << 6 | (~ones & 63);
    unsigned period = 1U << (31 - __builtin_clz(code | 1));
    unsigned rotation = field(decoding, 16, 6) % period;
    uint64_t pattern = low_bits(ones % period + 1);
    if (rotation)
        pattern = (pattern >> rotation | pattern << (period - rotation)) & low_bits(period);
    for (; period < 64; period *= 2)
        pattern |= pattern << period;
    return pattern & low_bits(8 * width(decoding));
}

static const uint8_t logical_operations[4] = {OP_AND, OP_OR, OP_XOR, OP_AND};

static void decode_logical_number(struct decoding *decoding)
{
    unsigned kind = field(decoding, 29, 2);
    struct operand target = register_or_sp(decoding, RD, width(decoding));
    struct operand left = general(decoding, RN);
    uint64_t pattern = bit_pattern(decoding);
    if (kind == 1 && left.kind == OPERAND_NUMBER) {
        add_move(decoding, OP_MOVE, target, number_operand(pattern, target.size));
    } else if (kind == 0 &&
               (pattern == UINT8_MAX || pattern == UINT16_MAX || pattern == UINT32_MAX)) {
        left.size = __builtin_popcountll(pattern) / 8;
        add_move(decoding, OP_MOVE, target, left);
    } else {
        add_arithmetic(decoding, logical_operations[kind], target, left,
                       number_operand(pattern, target.size), kind == 3);
    }
}

// target = (source `first` a) `second` b
static void add_two(struct decoding *decoding, unsigned source, enum operation first, uint64_t a,
                    enum operation second, uint64_t b)
{
    struct operand target = general(decoding, RD);
    unsigned size = width(decoding);
    aarch64_add_part(decoding, first, target, general(decoding, source), number_operand(a, size));
    aarch64_add_part(decoding, second, target, target, number_operand(b, size));
}

static void decode_move_wide(struct decoding *decoding)
{
    unsigned kind = field(decoding, 29, 2), shift = 16 * field(decoding, 21, 2);
    uint64_t number = (uint64_t)field(decoding, 5, 16) << shift;
    if (kind == 3)
        add_two(decoding, RD, OP_AND, ~((uint64_t)UINT16_MAX << shift), OP_OR, number);
    else
        add_move(decoding, OP_MOVE, general(decoding, RD),
                 number_operand(kind == 0 ? ~number : number, width(decoding)));
}

static void decode_bit_field(struct decoding *decoding)
{
    unsigned kind = field(decoding, 29, 2), bits = 8 * width(decoding);
    unsigned rotation = field(decoding, 16, 6), last = field(decoding, 10, 6);
    struct operand target = general(decoding, RD), source = general(decoding, RN);
    if (kind != 1 && rotation == 0 && (last == 7 || last == 15 || last == 31)) {
        source.size = (last + 1) / 8;
        add_move(decoding, kind == 0 ? OP_MOVE_SIGNED : OP_MOVE, target, source);
    } else if (kind != 2) {
        aarch64_add_part(decoding, OP_OTHER, target, kind == 1 ? target : NO_OPERAND, source);
    } else if (last == bits - 1) {
        aarch64_add_part(decoding, OP_SHIFT_RIGHT, target, source, number_operand(rotation, 1));
    } else if (last + 1 == rotation) {
        aarch64_add_part(decoding, OP_SHIFT_LEFT, target, source,
                         number_operand(bits - rotation, 1));
    } else if (last >= rotation) {
        add_two(decoding, RN, OP_SHIFT_RIGHT, rotation, OP_AND, low_bits(last - rotation + 1));
    } else {
        add_two(decoding, RN, OP_AND, low_bits(last + 1), OP_SHIFT_LEFT, bits - rotation);
    }
}

static void decode_with_number(struct decoding *decoding)
{
    switch (field(decoding, 23, 3)) {
    case 0:
    case 1:
        add_move(decoding, OP_ADDRESS, register_or_zero(decoding, RD, WORD_SIZE),
                 memory_operand(NO_REGISTER, relative_address(decoding), WORD_SIZE));
        break;
    case 2:
        decode_add_number(decoding);
        break;
    case 3: // with a tag
        add_move(decoding, OP_OTHER, register_or_sp(decoding, RD, WORD_SIZE),
                 register_or_sp(decoding, RN, WORD_SIZE));
        break;
    case 4:
        decode_logical_number(decoding);
        break;
    case 5:
        decode_move_wide(decoding);
        break;
    case 6:
        decode_bit_field(decoding);
        break;
    default:
        aarch64_add_part(decoding, OP_OTHER, general(decoding, RD), general(decoding, RN),
                         general(decoding, RM));
    }
}

// Logic, addition and subtraction, whose last register may be shifted or extended.
static void decode_shifted(struct decoding *decoding)
{
    bool is_logical = !bit(decoding, 24), is_extended = !is_logical && bit(decoding, 21);
    bool sets_flags = is_logical ? field(decoding, 29, 2) == 3 : bit(decoding, 29);
    enum operation operation = is_logical          ? logical_operations[field(decoding, 29, 2)]
                               : bit(decoding, 30) ? OP_SUBTRACT
                                                   : OP_ADD;
    struct operand target = general(decoding, RD), left = general(decoding, RN);
    struct operand source = general(decoding, RM);
    unsigned shift = field(decoding, 10, is_extended ? 3 : 6);
    if (is_extended) {
        target = register_or_sp(decoding, RD, width(decoding));
        left = register_or_sp(decoding, RN, width(decoding));
        source.size = min_u64(1U << field(decoding, 13, 2), source.size);
        source.is_signed = bit(decoding, 15);
    }
    bool is_left_shift = is_extended || shift == 0 || field(decoding, 22, 2) == 0;
    if (!is_left_shift || shift > SCALE_SHIFT_LIMIT || (is_logical && bit(decoding, 21)) ||
        (operation == OP_ADD && sets_flags))
        operation = OP_OTHER;
    else
        source.scale = 1U << shift;
    if (operation == OP_OR && left.kind == OPERAND_NUMBER && shift == 0)
        add_move(decoding, OP_MOVE, target, source);
    else
        add_arithmetic(decoding, operation, target, left, source, sets_flags);
}

static void decode_select(struct decoding *decoding)
{
    bool inverts = bit(decoding, 30), increments = bit(decoding, 10);
    struct operand chosen = general(decoding, RN), other = general(decoding, RM);
    unsigned condition = field(decoding, 12, 4);
    other.number = (int64_t)increments - inverts;
    enum operation operation = inverts && other.kind != OPERAND_NUMBER ? OP_OTHER : OP_SELECT;
    if (chosen.kind == OPERAND_NUMBER && other.kind == OPERAND_NUMBER && other.number == 1) {
        operation = OP_SET;
        condition ^= 1;
    }
    set_condition(aarch64_add_part(decoding, operation, general(decoding, RD), other, chosen),
                  condition);
}

static void decode_with_registers(struct decoding *decoding)
{
    struct operand target = general(decoding, RD), left = general(decoding, RN);
    struct operand source = general(decoding, RM);
    if (!bit(decoding, 28)) {
        decode_shifted(decoding);
    } else if (matches(decoding, 0x3fe00000, 0x1a800000)) {
        decode_select(decoding);
    } else if (matches(decoding, 0x1fe00000, 0x1a400000)) { // ccmp, ccmn
        aarch64_add_part(decoding, OP_OTHER, NO_OPERAND, left,
                         bit(decoding, 11) ? NO_OPERAND : source)
            ->sets_flags = true;
    } else if (matches(decoding, 0x7fe0f800, 0x1ac02000)) {
        aarch64_add_part(decoding, bit(decoding, 10) ? OP_SHIFT_RIGHT : OP_SHIFT_LEFT, target, left,
                         source);
    } else if (matches(decoding, 0xffff0000, 0xdac10000)) {
        add_bare(decoding, OP_NOTHING); // a signed pointer still leads to the same place
    } else if (matches(decoding, 0x5fe00000, 0x5ac00000)) {
        add_move(decoding, OP_OTHER, target, left);
    } else {
        struct instruction *part = aarch64_add_part(decoding, OP_OTHER, target, left, source);
        part->sets_flags = bit(decoding, 29);
        part->uses |= bit(decoding, 24) ? operand_bit(general(decoding, RA)) : 0;
    }
}

static struct instruction *add_branch(struct decoding *decoding, enum operation operation,
                                      struct operand tested, unsigned first, unsigned width)
{
    uint64_t to = decoding->address + signed_field(decoding, first, width) * INSTRUCTION_SIZE;
    return aarch64_add_part(decoding, operation, NO_OPERAND, tested, number_operand(to, WORD_SIZE));
}

static void decode_branch_to_register(struct decoding *decoding)
{
    static const uint8_t operations[8] = {OP_JUMP, OP_CALL, OP_RETURN, OP_TRAP,
                                          OP_TRAP, OP_TRAP, OP_TRAP,   OP_TRAP};
    enum operation operation = operations[field(decoding, 21, 3)];
    struct operand to = register_or_zero(decoding, RN, WORD_SIZE);
    if (operation == OP_RETURN && bit(decoding, 11)) // retaa, retab
        to = (struct operand){OPERAND_REGISTER, WORD_SIZE, A64_LR, NO_REGISTER, 1};
    add_move(decoding, operation, NO_OPERAND, to);
}

static void decode_control(struct decoding *decoding)
{
    struct operand value = register_or_zero(decoding, RD, WORD_SIZE);
    if (matches(decoding, 0x7c000000, 0x14000000)) {
        add_branch(decoding, bit(decoding, 31) ? OP_CALL : OP_JUMP, NO_OPERAND, 0, 26);
    } else if (matches(decoding, 0xff000000, 0x54000000)) {
        set_condition(add_branch(decoding, OP_BRANCH, NO_OPERAND, 5, 19), field(decoding, 0, 4));
    } else if (matches(decoding, 0x7c000000, 0x34000000)) {
        bool tests_bit = bit(decoding, 25);
        struct instruction *part =
            add_branch(decoding, OP_BRANCH, general(decoding, RD), 5, tests_bit ? 14 : 19);
        part->condition = tests_bit ? IF_BIT_CLEAR : IF_ZERO;
        part->tested_bit = 32 * bit(decoding, 31) + field(decoding, 19, 5);
        part->is_negated = bit(decoding, 24);
    } else if (matches(decoding, 0xfe000000, 0xd6000000)) {
        decode_branch_to_register(decoding);
    } else if (matches(decoding, 0xffe0001f, 0xd4000001)) {
        add_bare(decoding, OP_SYSTEM_CALL)->clobbers = register_bit(0);
    } else if (matches(decoding, 0xfffff01f, 0xd503201f)) {
        add_bare(decoding, OP_NOTHING); // hints, among them bti and the signing of x30
    } else if (matches(decoding, 0xffe00000, 0xd5200000)) {
        add_move(decoding, OP_OTHER, value, NO_OPERAND); // mrs
    } else if (matches(decoding, 0xffe00000, 0xd5000000)) {
        aarch64_add_part(decoding, OP_OTHER, NO_OPERAND, NO_OPERAND, value)->sets_flags =
            field(decoding, 12, 4) == 4; // msr to the processor's state, and not a barrier
    } else {
        add_bare(decoding, OP_TRAP);
    }
    if (decoding->parts[0].operation == OP_CALL)
        decoding->parts[0].clobbers = register_bit(A64_LR);
}

size_t aarch64_decode(const uint8_t *bytes, size_t size, uint64_t address,
                      struct instruction parts[PART_LIMIT])
{
    struct decoding decoding = {.address = address, .parts = parts};
    if (size < INSTRUCTION_SIZE || address % INSTRUCTION_SIZE != 0)
        return 0;
    memcpy(&decoding.word, bytes, INSTRUCTION_SIZE);
    unsigned group = field(&decoding, 25, 4);
    if ((group & 0xe) == 0x8)
        decode_with_number(&decoding);
    else if ((group & 0xe) == 0xa)
        decode_control(&decoding);
    else if ((group & 0x5) == 0x4)
        aarch64_decode_memory(&decoding);
    else if ((group & 0x7) == 0x5)
        decode_with_registers(&decoding);
    else if ((group & 0x7) == 0x7)
        aarch64_decode_vector(&decoding);
    else if (group == 0x2 || (group == 0 && bit(&decoding, 31)))
        aarch64_decode_scalable(&decoding);
    else
        add_bare(&decoding, OP_TRAP);
    return decoding.count;
}

void aarch64_find_stack_loads(const uint8_t *bytes, size_t size, uint64_t address,
                              address_visitor *visit, void *context)
{
    for (size_t at = -address % INSTRUCTION_SIZE; at + INSTRUCTION_SIZE <= size;
         at += INSTRUCTION_SIZE) {
        struct decoding decoding;
        memcpy(&decoding.word, bytes + at, INSTRUCTION_SIZE);
        // add sp, xN, #number, which is also how a move is written
        if (matches(&decoding, 0xff80001f, 0x9100001f) && field(&decoding, RN, 5) < A64_FP)
            visit(context, address + at, 0);
    }
}

void aarch64_find_addresses(const uint8_t *bytes, size_t size, uint64_t address,
                            address_visitor *visit, void *context)
{
    struct {
        uint64_t page, place;
    } latest[GENERAL_REGISTERS] = {0}; // adrp, for each register
    for (size_t at = -address % INSTRUCTION_SIZE; at + INSTRUCTION_SIZE <= size;
         at += INSTRUCTION_SIZE) {
        struct decoding decoding = {.address = address + at};
        memcpy(&decoding.word, bytes + at, INSTRUCTION_SIZE);
        if (matches(&decoding, 0x9f000000, 0x10000000)) { // adr
            visit(context, decoding.address, relative_address(&decoding));
        } else if (matches(&decoding, 0x9f000000, 0x90000000)) { // adrp
            latest[field(&decoding, RD, 5)].page = relative_address(&decoding);
            latest[field(&decoding, RD, 5)].place = decoding.address;
        } else if (matches(&decoding, 0xffc00000, 0x91000000)) { // add
            unsigned base = field(&decoding, RN, 5);
            if (latest[base].place &&
                decoding.address - latest[base].place <= (uint64_t)PAGE_REACH * INSTRUCTION_SIZE)
                visit(context, decoding.address, latest[base].page + field(&decoding, 10, 12));
            latest[field(&decoding, RD, 5)].place = 0;
        }
    }
}
