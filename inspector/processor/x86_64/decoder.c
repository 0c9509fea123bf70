// Turns x86-64 instructions into neutral ones, with Zydis.
#include <Zydis/Zydis.h>
#include <string.h>

#include "processor/x86_64/x86_64.h"

static const uint8_t operations[ZYDIS_MNEMONIC_MAX_VALUE + 1] = {
    [ZYDIS_MNEMONIC_NOP] = OP_NOTHING,
    [ZYDIS_MNEMONIC_ENDBR64] = OP_NOTHING,
    [ZYDIS_MNEMONIC_SYSCALL] = OP_SYSTEM_CALL,
    [ZYDIS_MNEMONIC_CDQE] = OP_MOVE_SIGNED,
    [ZYDIS_MNEMONIC_MOV] = OP_MOVE,
    [ZYDIS_MNEMONIC_MOVZX] = OP_MOVE,
    [ZYDIS_MNEMONIC_MOVSX] = OP_MOVE_SIGNED,
    [ZYDIS_MNEMONIC_MOVSXD] = OP_MOVE_SIGNED,
    [ZYDIS_MNEMONIC_LEA] = OP_ADDRESS,
    [ZYDIS_MNEMONIC_ADD] = OP_ADD,
    [ZYDIS_MNEMONIC_INC] = OP_ADD,
    [ZYDIS_MNEMONIC_SUB] = OP_SUBTRACT,
    [ZYDIS_MNEMONIC_DEC] = OP_SUBTRACT,
    [ZYDIS_MNEMONIC_AND] = OP_AND,
    [ZYDIS_MNEMONIC_OR] = OP_OR,
    [ZYDIS_MNEMONIC_XOR] = OP_XOR,
    [ZYDIS_MNEMONIC_SHL] = OP_SHIFT_LEFT,
    [ZYDIS_MNEMONIC_SHR] = OP_SHIFT_RIGHT,
    [ZYDIS_MNEMONIC_CMP] = OP_COMPARE,
    [ZYDIS_MNEMONIC_TEST] = OP_TEST,
    [ZYDIS_MNEMONIC_BT] = OP_TEST_BIT,
    [ZYDIS_MNEMONIC_PUSH] = OP_PUSH,
    [ZYDIS_MNEMONIC_POP] = OP_POP,
    [ZYDIS_MNEMONIC_CALL] = OP_CALL,
    [ZYDIS_MNEMONIC_JMP] = OP_JUMP,
    [ZYDIS_MNEMONIC_RET] = OP_RETURN,
    [ZYDIS_MNEMONIC_UD2] = OP_TRAP,
    [ZYDIS_MNEMONIC_INT3] = OP_TRAP,
    [ZYDIS_MNEMONIC_HLT] = OP_TRAP,
};

// By the low four bits of a conditional jump's opcode, less the lowest, which negates it.
static const uint8_t conditions[8] = {
    IF_OTHER,    IF_BELOW, IF_EQUAL, IF_BELOW_OR_EQUAL,
    IF_NEGATIVE, IF_OTHER, IF_LESS,  IF_LESS_OR_EQUAL,
};

static uint8_t general_register(ZydisRegister name)
{
    static const uint8_t numbers[] = {
        X86_RAX, X86_RCX, X86_RDX, X86_RBX, X86_RSP, X86_RBP, X86_RSI, X86_RDI,
        X86_R8,  X86_R9,  X86_R10, X86_R11, X86_R12, X86_R13, X86_R14, X86_R15,
    };
    ZydisRegister whole = ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, name);
    bool is_general = whole >= ZYDIS_REGISTER_RAX && whole <= ZYDIS_REGISTER_R15;
    return is_general ? numbers[whole - ZYDIS_REGISTER_RAX] : NO_REGISTER;
}

static struct operand convert(const ZydisDecodedOperand *operand, uint64_t next)
{
    struct operand out = {
        .size = operand->size / 8, .base = NO_REGISTER, .index = NO_REGISTER, .scale = 1};
    if (operand->type == ZYDIS_OPERAND_TYPE_REGISTER) {
        ZydisRegister name = operand->reg.value;
        out.base = general_register(name);
        if (out.base != NO_REGISTER && (name < ZYDIS_REGISTER_AH || name > ZYDIS_REGISTER_BH))
            out.kind = OPERAND_REGISTER;
        ZydisRegisterClass class = ZydisRegisterGetClass(name);
        if (class == ZYDIS_REGCLASS_XMM || class == ZYDIS_REGCLASS_YMM ||
            class == ZYDIS_REGCLASS_ZMM)
            out.vector = ZydisRegisterGetId(name) + 1;
    } else if (operand->type == ZYDIS_OPERAND_TYPE_IMMEDIATE) {
        out.kind = OPERAND_NUMBER;
        out.number = operand->imm.value.u + (operand->imm.is_relative ? next : 0);
    } else if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY &&
               operand->mem.segment != ZYDIS_REGISTER_FS) {
        out.kind = OPERAND_MEMORY;
        out.base = general_register(operand->mem.base);
        out.index = general_register(operand->mem.index);
        out.scale = operand->mem.scale;
        out.number = (uint64_t)operand->mem.disp.value +
                     (operand->mem.base == ZYDIS_REGISTER_RIP ? next : 0);
    }
    return out;
}

static void note_effects(const ZydisDecodedOperand *operand, struct instruction *out)
{
    bool writes = operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE;
    if (operand->type == ZYDIS_OPERAND_TYPE_REGISTER) {
        uint32_t bit = register_bit(general_register(operand->reg.value));
        // Pushing, calling and the like take the stack's two pointers only to reach memory.
        bool is_for_memory = operand->visibility == ZYDIS_OPERAND_VISIBILITY_HIDDEN &&
                             bit & (1 << X86_RSP | 1 << X86_RBP);
        if (operand->actions & ZYDIS_OPERAND_ACTION_MASK_READ && !is_for_memory)
            out->uses |= bit;
        if (writes)
            out->clobbers |= bit;
        out->sets_flags |= writes && operand->reg.value == ZYDIS_REGISTER_RFLAGS;
    } else if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY &&
               operand->mem.type == ZYDIS_MEMOP_TYPE_AGEN) {
        out->uses |= register_bit(general_register(operand->mem.base)) |
                     register_bit(general_register(operand->mem.index));
    } else if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY &&
               operand->mem.base != ZYDIS_REGISTER_NONE &&
               operand->visibility == ZYDIS_OPERAND_VISIBILITY_HIDDEN &&
               out->operation == OP_OTHER && writes) {
        out->target = convert(operand, 0); // a string instruction
        out->writes_memory = true;
    } else if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY &&
               operand->visibility != ZYDIS_OPERAND_VISIBILITY_HIDDEN) {
        out->writes_memory |= writes;
        out->reads_memory |= (operand->actions & ZYDIS_OPERAND_ACTION_MASK_READ) != 0;
    }
}

// mov %rbp, %rsp; pop %rbp
static size_t decode_leave(struct instruction *parts)
{
    const struct operand sp = {OPERAND_REGISTER, WORD_SIZE, X86_RSP, NO_REGISTER, 1};
    const struct operand fp = {OPERAND_REGISTER, WORD_SIZE, X86_RBP, NO_REGISTER, 1};
    struct instruction move = {
        parts->address,      sp, sp, fp, .clobbers = 1 << X86_RSP, .length = parts->length,
        .operation = OP_MOVE};
    struct instruction pop = {parts->address,
                              fp,
                              fp,
                              .clobbers = 1 << X86_RSP | 1 << X86_RBP,
                              .length = parts->length,
                              .part = 1,
                              .operation = OP_POP};
    parts[0] = move;
    parts[1] = pop;
    return 2;
}

static enum vector_operation vector_operation_of(const ZydisDecodedInstruction *decoded,
                                                 const ZydisDecodedOperand *operands)
{
    size_t count = decoded->operand_count_visible;
    switch (decoded->mnemonic) {
    case ZYDIS_MNEMONIC_MOVAPS:
    case ZYDIS_MNEMONIC_MOVAPD:
    case ZYDIS_MNEMONIC_MOVUPS:
    case ZYDIS_MNEMONIC_MOVUPD:
    case ZYDIS_MNEMONIC_MOVDQA:
    case ZYDIS_MNEMONIC_MOVDQU:
    case ZYDIS_MNEMONIC_MOVSS:
    case ZYDIS_MNEMONIC_MOVSD:
    case ZYDIS_MNEMONIC_MOVD:
    case ZYDIS_MNEMONIC_MOVQ:
    case ZYDIS_MNEMONIC_MOVLPS:
    case ZYDIS_MNEMONIC_VMOVAPS:
    case ZYDIS_MNEMONIC_VMOVAPD:
    case ZYDIS_MNEMONIC_VMOVUPS:
    case ZYDIS_MNEMONIC_VMOVUPD:
    case ZYDIS_MNEMONIC_VMOVDQA:
    case ZYDIS_MNEMONIC_VMOVDQU:
    case ZYDIS_MNEMONIC_VMOVSS:
    case ZYDIS_MNEMONIC_VMOVSD:
    case ZYDIS_MNEMONIC_VMOVD:
    case ZYDIS_MNEMONIC_VMOVQ:
        return count == 2 ? VECTOR_COPY : VECTOR_OTHER;
    case ZYDIS_MNEMONIC_XORPS:
    case ZYDIS_MNEMONIC_XORPD:
    case ZYDIS_MNEMONIC_PXOR:
    case ZYDIS_MNEMONIC_VXORPS:
    case ZYDIS_MNEMONIC_VXORPD:
    case ZYDIS_MNEMONIC_VPXOR:
        return operands[count - 1].type == ZYDIS_OPERAND_TYPE_REGISTER &&
                       operands[count - 1].reg.value == operands[count - 2].reg.value
                   ? VECTOR_CLEAR
                   : VECTOR_OTHER;
    default:
        return VECTOR_OTHER;
    }
}

size_t x86_64_decode(const uint8_t *bytes, size_t size, uint64_t address,
                     struct instruction parts[PART_LIMIT])
{
    struct instruction *out = &parts[0];
    ZydisDecoder decoder;
    ZydisDecoderContext context;
    ZydisDecodedInstruction decoded;
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
    ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    if (ZYAN_FAILED(ZydisDecoderDecodeInstruction(&decoder, &context, bytes, size, &decoded)) ||
        ZYAN_FAILED(ZydisDecoderDecodeOperands(&decoder, &context, &decoded, operands,
                                               decoded.operand_count)))
        return 0;

    *out = (struct instruction){
        .address = address, .length = decoded.length, .operation = operations[decoded.mnemonic]};
    if (out->operation == OP_NOTHING)
        return 1;
    if (decoded.mnemonic == ZYDIS_MNEMONIC_LEAVE)
        return decode_leave(parts);
    ZydisInstructionCategory category = decoded.meta.category;
    if (category == ZYDIS_CATEGORY_COND_BR || category == ZYDIS_CATEGORY_CMOV ||
        category == ZYDIS_CATEGORY_SETCC) {
        out->operation = category == ZYDIS_CATEGORY_COND_BR ? OP_BRANCH
                         : category == ZYDIS_CATEGORY_CMOV  ? OP_SELECT
                                                            : OP_SET;
        out->condition = decoded.opcode < 0xe0 ? conditions[decoded.opcode >> 1 & 7] : IF_OTHER;
        out->is_negated = decoded.opcode & 1;
    }

    uint64_t next = address + decoded.length;
    size_t visible = decoded.mnemonic == ZYDIS_MNEMONIC_CDQE ? decoded.operand_count
                                                             : decoded.operand_count_visible;
    if (visible > 0)
        out->target = convert(&operands[0], next);
    // Of several sources, the one in memory matters.
    for (size_t i = 1; i < visible && out->source.kind != OPERAND_MEMORY; i++)
        out->source = convert(&operands[i], next);
    if (visible == 1 && (out->operation == OP_ADD || out->operation == OP_SUBTRACT)) {
        out->source = (struct operand){.kind = OPERAND_NUMBER, .size = 1, .number = 1};
    } else if (visible == 1 && out->operation >= OP_PUSH && out->operation != OP_POP) {
        out->source = out->target;
        out->target = (struct operand){0};
    }
    out->left = out->target;
    out->vector_operation = vector_operation_of(&decoded, operands);
    for (size_t i = 0; i < decoded.operand_count; i++)
        note_effects(&operands[i], out);
    return 1;
}

void x86_64_find_addresses(const uint8_t *bytes, size_t size, uint64_t address,
                           address_visitor *visit, void *context)
{
    for (size_t i = 0; i + 7 <= size; i++) {
        if ((bytes[i] & 0xf8) != 0x48)
            continue;
        int32_t number;
        memcpy(&number, bytes + i + 3, sizeof(number));
        if (bytes[i + 1] == 0x8d && (bytes[i + 2] & 0xc7) == 0x05) // lea number(%rip), reg
            visit(context, address + i, address + i + 7 + number);
        else if (bytes[i + 1] == 0xc7 && bytes[i + 2] < 8) // movq $number, (reg)
            visit(context, address + i, number);
    }
}
