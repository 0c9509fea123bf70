// Numbers, characters and enums.

#include <elf.h>
#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>

#include "value/printer.h"

#if LDBL_MANT_DIG == 113
typedef long double quad;
#else
typedef __float128 quad;
#endif

#if !__HAVE_FLOAT128
// glibc has these, but declares them only to GCC.
int strfromf128(char *out, size_t size, const char *format, quad value);
quad strtof128(const char *text, char **end);
#endif

typedef unsigned __int128 widest;

static void print_unsigned(struct text *out, widest value)
{
    const uint64_t nineteen_digits = UINT64_C(10000000000000000000);
    if (value <= UINT64_MAX) {
        text_format(out, "%" PRIu64, (uint64_t)value);
        return;
    }
    print_unsigned(out, value / nineteen_digits);
    text_format(out, "%019" PRIu64, (uint64_t)(value % nineteen_digits));
}

static widest low_bits(widest value, unsigned bits)
{
    return bits >= 128 ? value : value & (((widest)1 << bits) - 1);
}

static void print_integer(struct text *out, widest value, unsigned bits, bool is_signed)
{
    if (is_signed && value >> (bits - 1) & 1) {
        text_append_char(out, '-');
        value = low_bits(-value, bits);
    }
    print_unsigned(out, value);
}

static bool is_one_bit(uint64_t value)
{
    return value != 0 && (value & (value - 1)) == 0;
}

// Flags are single bits, or unions of them. An enum that counts 0, 1, 2, 3 is no set of flags.
static bool are_flags(const struct enumerator *enumerators, size_t count, unsigned bits)
{
    uint64_t single = 0, all = 0;
    size_t unions = 0;
    for (size_t i = 0; i < count; i++) {
        uint64_t value = low_bits((uint64_t)enumerators[i].value, bits);
        all |= value;
        if (is_one_bit(value))
            single |= value;
        else if (value != 0)
            unions++;
    }
    size_t flags = __builtin_popcountll(single);
    bool counts_up = single == 3 && (unions > 0 || count > flags);
    bool counts_to_four = single == 7 && unions == 1 && enumerators[count - 1].value == 4;
    return flags >= 2 && all == single && unions < flags && !counts_up && !counts_to_four;
}

static void print_enum(struct printer *printer, const struct type *type, widest value,
                       unsigned bits)
{
    const struct enumerator *enumerators;
    size_t count = type_enumerators(type, &enumerators);
    unsigned type_bits = type_size(type) * 8;
    bool is_negative = type->is_signed && value >> (bits - 1) & 1;
    uint64_t rest = low_bits(is_negative ? value | ~low_bits(-1, bits) : value, type_bits);
    for (size_t i = 0; i < count; i++) {
        if (low_bits((uint64_t)enumerators[i].value, type_bits) == rest) {
            print_name(printer, enumerators[i].name);
            return;
        }
    }
    const char *separator = "";
    bool is_flags = are_flags(enumerators, count, type_bits);
    for (size_t i = 0; is_flags && i < count; i++) {
        uint64_t flag = low_bits((uint64_t)enumerators[i].value, type_bits);
        if (!is_one_bit(flag) || !(rest & flag))
            continue;
        text_append(printer->out, separator);
        print_name(printer, enumerators[i].name);
        separator = " | ";
        rest &= ~flag;
    }
    if (!*separator)
        print_integer(printer->out, value, bits, type->is_signed);
    else if (rest != 0)
        text_format(printer->out, " | 0x%" PRIx64, rest);
}

enum float_format {
    FLOAT_UNKNOWN,
    FLOAT_HALF,
    FLOAT_BRAIN,
    FLOAT_SINGLE,
    FLOAT_DOUBLE,
    FLOAT_EXTENDED,
    FLOAT_QUAD,
};

static enum float_format float_format(const char *name, uint64_t size)
{
    name = name ? name : "";
    if (strstr(name, "Decimal"))
        return FLOAT_UNKNOWN;
    switch (size) {
    case 2:
        return strstr(name, "bf16") ? FLOAT_BRAIN : FLOAT_HALF;
    case 4:
        return FLOAT_SINGLE;
    case 8:
        return FLOAT_DOUBLE;
    case 16:
        return strstr(name, "128") || architecture.elf_machine != EM_X86_64 ? FLOAT_QUAD
                                                                            : FLOAT_EXTENDED;
    default:
        return FLOAT_UNKNOWN;
    }
}

enum {
    // The x87 format: 64 bits of digits, the first of them explicit, then a quad's sign and
    // exponent.
    EXTENDED_BYTES = 10,
    EXTENDED_DIGITS = 18,
    QUAD_FRACTION_BITS = 112,
    EXTRA_QUAD_BITS = QUAD_FRACTION_BITS - 63,
};

union float_bytes {
    widest bits;
    float as_single;
    double as_double;
    quad as_quad;
};

static float widen_half(unsigned bits)
{
    int exponent = bits >> 10 & 0x1f, fraction = bits & 0x3ff;
    float size = exponent == 0x1f ? (fraction ? NAN : INFINITY)
                 : exponent == 0  ? ldexpf(fraction, -24)
                                  : ldexpf(fraction + 0x400, exponent - 25);
    return bits >> 15 ? -size : size;
}

// To a format that any machine can compute with.
static void widen(union float_bytes *number, enum float_format format)
{
    if (format == FLOAT_HALF)
        number->as_single = widen_half(number->bits);
    else if (format == FLOAT_BRAIN)
        number->bits <<= 16;
    else if (format == FLOAT_EXTENDED)
        number->bits = number->bits >> 64 << QUAD_FRACTION_BITS | (number->bits & INT64_MAX)
                                                                      << EXTRA_QUAD_BITS;
}

// Writes the number with so many digits, and says whether that reads back as the same number.
static bool round_trips(char *text, size_t size, enum float_format format, union float_bytes number,
                        int digits)
{
    char pattern[16];
    switch (format) {
    case FLOAT_DOUBLE:
        snprintf(text, size, "%.*g", digits, number.as_double);
        return strtod(text, NULL) == number.as_double;
    case FLOAT_EXTENDED:
    case FLOAT_QUAD: {
        snprintf(pattern, sizeof(pattern), "%%.%dg", digits);
        strfromf128(text, size, pattern, number.as_quad);
        union float_bytes again = {.as_quad = strtof128(text, NULL)};
        if (format == FLOAT_EXTENDED)
            again.bits = (again.bits + ((widest)1 << (EXTRA_QUAD_BITS - 1))) >>
                         EXTRA_QUAD_BITS << EXTRA_QUAD_BITS;
        return again.as_quad == number.as_quad;
    }
    default:
        snprintf(text, size, "%.*g", digits, number.as_single);
        return strtof(text, NULL) == number.as_single;
    }
}

static void print_float(struct printer *printer, struct object object, const char *name,
                        uint64_t size)
{
    enum {
        QUAD_DIGITS = 33,
        MOST_EXTRA_DIGITS = 3,
    };
    enum float_format format = float_format(name, size);
    union float_bytes number = {0};
    if (format == FLOAT_UNKNOWN) {
        text_append(printer->out, "<unknown number format>");
        return;
    }
    if (!read_or_print_why(printer, object, &number,
                           format == FLOAT_EXTENDED ? EXTENDED_BYTES : size))
        return;
    widen(&number, format);

    int digits = format == FLOAT_DOUBLE     ? DBL_DIG
                 : format == FLOAT_EXTENDED ? EXTENDED_DIGITS
                 : format == FLOAT_QUAD     ? QUAD_DIGITS
                                            : FLT_DIG;
    char text[64];
    for (int extra = 0; extra <= MOST_EXTRA_DIGITS; extra++)
        if (round_trips(text, sizeof(text), format, number, digits + extra))
            break;
    text_append(printer->out, text);
}

static void print_complex(struct printer *printer, struct object object, const struct type *type)
{
    uint64_t half = type_size(type) / 2;
    print_float(printer, object, type->name, half);
    text_append(printer->out, " + ");
    print_float(printer, object_part(object, type, half), type->name, half);
    text_append_char(printer->out, 'i');
}

bool number_read(struct target *target, struct object scalar, struct number *out)
{
    const struct type *type = type_strip(scalar.type);
    uint64_t size = type_size(type);
    union float_bytes number = {0};
    enum float_format format =
        type->kind == TYPE_FLOAT ? float_format(type->name, size) : FLOAT_UNKNOWN;
    if (size == 0 || size > sizeof(number.bits) || type->kind == TYPE_COMPLEX ||
        (type->kind == TYPE_FLOAT && format == FLOAT_UNKNOWN) ||
        object_read_number(target, scalar, &number,
                           format == FLOAT_EXTENDED ? EXTENDED_BYTES : size) != OBJECT_KNOWN)
        return false;
    *out = (struct number){.is_float = type->kind == TYPE_FLOAT};
    if (out->is_float) {
        widen(&number, format);
        out->real = format == FLOAT_DOUBLE     ? number.as_double
                    : format >= FLOAT_EXTENDED ? (long double)number.as_quad
                                               : number.as_single;
        return true;
    }
    unsigned unused = 128 - (scalar.bit_size > 0 ? min_u64(scalar.bit_size, size * 8) : size * 8);
    out->integer =
        type->is_signed ? (__int128)(number.bits << unused) >> unused : (__int128)number.bits;
    return type->is_signed || out->integer >= 0;
}

void print_scalar(struct printer *printer, struct object object)
{
    const struct type *type = type_strip(object.type);
    uint64_t size = type_size(type);
    if (type->kind == TYPE_FLOAT) {
        print_float(printer, object, type->name, size);
        return;
    }
    if (type->kind == TYPE_COMPLEX) {
        print_complex(printer, object, type);
        return;
    }
    widest value = 0;
    if (size == 0 || size > sizeof(value)) {
        text_append(printer->out, "<unknown number format>");
        return;
    }
    if (!read_or_print_why(printer, object, &value, size))
        return;

    unsigned bits = object.bit_size > 0 ? min_u64(object.bit_size, size * 8) : size * 8;
    unsigned width = object.bit_size > 0 ? 0 : character_width(object.type);
    if (type->kind == TYPE_ENUM)
        print_enum(printer, type, value, bits);
    else if (type->kind == TYPE_BOOL && value <= 1)
        text_append(printer->out, value ? "true" : "false");
    else
        print_integer(printer->out, value, bits, type->is_signed);
    if (width > 0) {
        text_append_char(printer->out, ' ');
        print_character(printer, value, width);
    }
}
