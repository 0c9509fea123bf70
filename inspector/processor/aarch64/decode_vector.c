// Turns AArch64's vector and floating-point instructions into neutral ones. Few of them touch a
// general register or the flags; of the rest, only copying and clearing are told apart.
#include "processor/aarch64/decoding.h"

void aarch64_decode_vector(struct decoding *decoding)
{
    struct operand target = vector_operand(field(decoding, RD, 5), VECTOR_REGISTER_SIZE);
    struct operand source = NO_OPERAND;
    enum vector_operation operation = VECTOR_OTHER;
    bool compares = matches(decoding, 0x5f203c00, 0x1e202000) || // fcmp
                    matches(decoding, 0x5f200c00, 0x1e200400);   // fccmp
    if (compares) {
        target = NO_OPERAND;
    } else if (matches(decoding, 0x5f20fc00, 0x1e200000) ||
               matches(decoding, 0x5f200000, 0x1e000000)) {
        unsigned conversion = field(decoding, 16, 3), size = bit(decoding, 31) ? 8 : 4;
        source = vector_operand(field(decoding, RN, 5), size);
        if (conversion == 2 || conversion == 3 || conversion == 7)
            source = register_or_zero(decoding, RN, size);
        else
            target = register_or_zero(decoding, RD, size);
        if (matches(decoding, 0x7fbefc00, 0x1e260000)) // fmov, of a word or a half
            operation = VECTOR_COPY;
    } else if (matches(decoding, 0xbfe08400, 0x0e000400)) {
        unsigned copy = field(decoding, 11, 4);
        if (copy == 1 || copy == 3) // dup, ins
            source = register_or_zero(decoding, RN, WORD_SIZE);
        else if (copy == 5 || copy == 7) // smov, umov
            target = register_or_zero(decoding, RD, WORD_SIZE);
    } else if (matches(decoding, 0xffbffc00, 0x1e204000)) { // fmov
        source = vector_operand(field(decoding, RN, 5), bit(decoding, 22) ? 8 : 4);
        operation = VECTOR_COPY;
    } else if (matches(decoding, 0xbfe0fc00, 0x0ea01c00) &&
               field(decoding, RN, 5) == field(decoding, RM, 5)) { // mov
        source = vector_operand(field(decoding, RN, 5), 8U << bit(decoding, 30));
        operation = VECTOR_COPY;
    } else if (matches(decoding, 0x9fffffe0, 0x0f00e400) ||
               matches(decoding, 0xbfffffe0, 0x0f000400)) { // movi #0
        operation = VECTOR_CLEAR;
    }
    struct instruction *part = aarch64_add_part(decoding, OP_OTHER, target, NO_OPERAND, source);
    part->vector_operation = operation;
    part->sets_flags = compares;
}

// Of the scalable extension's, those that count lanes write a general register.
void aarch64_decode_scalable(struct decoding *decoding)
{
    struct operand target = vector_operand(field(decoding, RD, 5), VECTOR_REGISTER_SIZE);
    if (matches(decoding, 0xff20f000, 0x04205000)) // addvl, addpl, rdvl
        target = register_or_sp(decoding, RD, WORD_SIZE);
    else if (matches(decoding, 0xff20e000, 0x0420e000) || // cntb, incb and the like
             matches(decoding, 0xff38c000, 0x25208000) || // cntp
             matches(decoding, 0xff38e800, 0x25288800) || // incp, decp
             matches(decoding, 0xff2ee000, 0x0520a000))   // lasta, clasta and the like
        target = register_or_zero(decoding, RD, WORD_SIZE);
    aarch64_add_part(decoding, OP_OTHER, target, NO_OPERAND, NO_OPERAND)->sets_flags = true;
}
