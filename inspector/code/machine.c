#include "code/machine.h"

#include "code/state.h"

// Aligning the stack pointer moves it by an unknown amount, so its slots get an area of their own.
static const int64_t realigned_stack = -(INT64_C(1) << 40);

static struct term constant(uint64_t number, bool is_probed)
{
    return (struct term){.origin = ORIGIN_CONSTANT, .offset = number, .is_probed = is_probed};
}

static struct term moved(struct term term, uint64_t distance)
{
    term.offset = (uint64_t)term.offset + distance;
    term.is_stale = false;
    return term;
}

static struct term add_terms(struct term a, struct term b)
{
    if (term_is_constant(a) || (term_is_frame(b) && !term_is_constant(b) && !term_is_frame(a))) {
        struct term swapped = a;
        a = b;
        b = swapped;
    }
    struct term sum = moved(a, term_is_constant(b) ? b.offset : 0);
    sum.is_probed |= b.is_probed;
    sum.is_indexed |= !term_is_constant(b);
    return sum;
}

static struct term address_of(const struct machine *machine, const struct operand *operand)
{
    const struct term *registers = machine->state.registers;
    struct term address = constant(operand->number, false);
    if (operand->base != NO_REGISTER)
        address = add_terms(registers[operand->base], address);
    if (operand->index == NO_REGISTER)
        return address;
    struct term index = registers[operand->index];
    if (term_is_constant(index))
        index.offset = (uint64_t)index.offset * operand->scale;
    if (term_is_constant(index) || operand->scale == 1)
        return add_terms(address, index);
    address.is_indexed = true;
    return address;
}

static struct term load(const struct machine *machine, struct term place, unsigned size)
{
    if (place.is_indexed)
        return (struct term){0};
    if (place.origin == ORIGIN_STACK)
        return machine_slot(machine, place.offset);
    if (machine->probe.size > 0 && term_is_frame(place) &&
        (uint64_t)place.offset == machine->probe.offset)
        return constant(machine->probe.value, true);
    uint64_t number = 0;
    bool may_read = machine->reads_any_word || (machine->probe.size > 0 && place.is_probed);
    if (term_is_constant(place) && may_read && size <= sizeof(number) &&
        code_read(machine->code, place.offset, &number, size))
        return constant(number, place.is_probed);
    return (struct term){0};
}

static struct term fetch(const struct machine *machine, const struct operand *operand,
                         struct term place)
{
    struct term term = {0};
    if (operand->kind == OPERAND_NUMBER)
        return constant(operand->number, false);
    if (operand->kind == OPERAND_REGISTER)
        term = moved(machine->state.registers[operand->base], 0);
    else if (operand->kind == OPERAND_MEMORY)
        term = load(machine, place, operand->size);
    if (term_is_constant(term))
        term.offset = truncate_to(term.offset, operand->size);
    else if (operand->size < WORD_SIZE && (term_is_frame(term) || term.origin == ORIGIN_STACK))
        return (struct term){0};
    if (operand->kind != OPERAND_REGISTER)
        return term;
    if (term_is_constant(term)) {
        uint64_t number =
            operand->is_signed ? extend_from(term.offset, operand->size) : term.offset;
        term.offset = number * operand->scale;
    } else if (operand->scale != 1) {
        return (struct term){0};
    }
    return moved(term, operand->number);
}

static struct term compute_constants(struct machine *machine, enum operation operation,
                                     struct term left, struct term right, unsigned size)
{
    uint64_t a = truncate_to(left.offset, size), b = truncate_to(right.offset, size), result = 0;
    bool carry = false, overflow = false;
    switch (operation) {
    case OP_ADD:
        result = truncate_to(a + b, size);
        carry = result < a;
        overflow = extend_from(~(a ^ b) & (a ^ result), size) < 0;
        break;
    case OP_SUBTRACT:
    case OP_COMPARE:
        result = truncate_to(a - b, size);
        carry = a < b;
        overflow = extend_from((a ^ b) & (a ^ result), size) < 0;
        break;
    case OP_OR:
        result = a | b;
        break;
    case OP_XOR:
        result = a ^ b;
        break;
    case OP_SHIFT_LEFT:
        result = truncate_to(a << (b & 63), size);
        break;
    case OP_SHIFT_RIGHT:
        result = a >> (b & 63);
        break;
    case OP_TEST_BIT:
        carry = a >> (b & (8 * size - 1) & 63) & 1;
        break;
    default:
        result = a & b;
    }
    bool is_probed = left.is_probed || right.is_probed;
    machine->flags = (struct machine_flags){
        true, is_probed, result == 0, carry, extend_from(result, size) < 0, overflow};
    return constant(result, is_probed);
}

// The result of arithmetic, or an unset term.
static struct term compute(struct machine *machine, const struct instruction *instruction,
                           struct term place)
{
    const struct operand *first = &instruction->left, *source = &instruction->source;
    struct term left = fetch(machine, first, place), right = fetch(machine, source, place);
    enum operation operation = instruction->operation;
    bool is_same = first->kind == OPERAND_REGISTER && operand_is_register(source, first->base) &&
                   source->scale == 1;
    if (operation == OP_XOR && is_same)
        left = right = constant(0, false);
    // A frame is never at address 0.
    if (term_is_frame(left) &&
        (operation == OP_TEST ? is_same
                              : operation == OP_COMPARE && term_equals(right, constant(0, false))))
        return compute_constants(machine, OP_COMPARE, constant(1, false), constant(0, false),
                                 WORD_SIZE);
    if (term_is_constant(left) && term_is_constant(right))
        return compute_constants(machine, operation, left, right, first->size);
    if (operation == OP_AND && left.origin == ORIGIN_STACK)
        return moved(left, realigned_stack);
    // Taking a tag off either end of a frame's address leaves the address. The compiler may count
    // on operator new to align it to two words.
    if (operation == OP_AND && term_equals(left, (struct term){ORIGIN_FRAME}) &&
        term_is_constant(right) &&
        (right.offset | architecture.tag_mask | (2 * WORD_SIZE - 1)) == UINT64_MAX)
        return left;
    // Clang adds to a pointer that it knows to be aligned with an OR.
    if (operation == OP_OR && term_is_frame(left) && term_is_constant(right))
        return moved(left, right.offset);
    if (operation == OP_SUBTRACT && term_is_constant(right))
        return moved(left, -(uint64_t)right.offset);
    if (operation == OP_ADD) {
        struct term sum = add_terms(left, right);
        return !sum.is_indexed || term_is_frame(sum) ? sum : (struct term){0};
    }
    return (struct term){0};
}

static void put(struct machine *machine, const struct instruction *instruction, uint32_t step,
                struct term result, struct effect *effect)
{
    const struct operand *target = &instruction->target;
    if (result.origin == ORIGIN_UNSET)
        result = term_of_step(step, target->kind == OPERAND_REGISTER ? target->base : 0);
    if (target->kind == OPERAND_REGISTER) {
        if (term_is_constant(result))
            result.offset = truncate_to(result.offset, target->size);
        machine->state.registers[target->base] = result;
    } else if (instruction->writes_memory) {
        effect->stored = result;
        if (machine->header_word && term_is_constant(result) &&
            (uint64_t)result.offset == machine->header_word &&
            effect->place.origin >= ORIGIN_STACK) {
            adopt_frame(machine, effect->place);
            effect->place = (struct term){ORIGIN_FRAME};
        } else if (effect->place.origin == ORIGIN_STACK && !effect->place.is_indexed) {
            store_slot(machine, effect->place.offset, result);
        }
    }
}

static void clobber(struct machine *machine, unsigned registers, uint32_t step)
{
    for (; registers; registers &= registers - 1) {
        unsigned number = __builtin_ctz(registers);
        machine->state.registers[number] = term_of_step(step, number);
    }
}

// A branch that tests a register is decided as if a comparison had gone before.
static void test_register(struct machine *machine, const struct instruction *branch)
{
    struct instruction test = {
        .operation = OP_COMPARE, .left = branch->left, .source = {OPERAND_NUMBER}};
    if (branch->condition == IF_BIT_CLEAR) {
        test.operation = OP_TEST;
        test.source.number = UINT64_C(1) << branch->tested_bit;
    }
    machine->flags_before_test = machine->flags;
    machine->has_tested_register = true;
    machine->flags.are_known = false;
    compute(machine, &test, (struct term){0});
}

// The result of a conditional move or set, or an unset term.
static struct term choose(const struct machine *machine, const struct instruction *instruction,
                          struct term place)
{
    enum decision decision = machine_decide(machine, instruction);
    bool is_probed = decision != BRANCH_UNKNOWN && machine->flags.are_probed;
    if (decision == BRANCH_UNKNOWN)
        decision = machine->assumption;
    if (decision == BRANCH_UNKNOWN)
        return (struct term){0};
    bool holds = decision == BRANCH_TAKEN;
    struct term result =
        instruction->operation == OP_SET
            ? constant(holds, false)
            : fetch(machine, holds ? &instruction->source : &instruction->left, place);
    result.is_probed |= is_probed && term_is_constant(result);
    return result;
}

struct effect machine_step(struct machine *machine, const struct instruction *instruction,
                           uint32_t step)
{
    const struct operand *memory = instruction_memory(instruction);
    struct effect effect = {.place = memory ? address_of(machine, memory) : (struct term){0}};
    struct term *stack = &machine->state.registers[architecture.sp];
    struct term result = {0};
    if (machine->has_tested_register)
        machine->flags = machine->flags_before_test;
    machine->has_tested_register = false;
    if (instruction->sets_flags)
        machine->flags.are_known = false;

    switch (instruction->operation) {
    case OP_BRANCH:
        if (instruction->condition >= IF_ZERO)
            test_register(machine, instruction);
        return effect;
    case OP_NOTHING:
    case OP_RETURN:
    case OP_TRAP:
        return effect;
    case OP_JUMP:
        effect.stored = fetch(machine, &instruction->source, effect.place);
        return effect;
    case OP_CALL:
        // A compiler that knows the callee keeps values in any register, so none is dropped.
        effect.stored = fetch(machine, &instruction->source, effect.place);
        for (unsigned i = 0; i < architecture.general_count; i++)
            machine->state.registers[i].is_stale = true;
        clobber(machine,
                register_bit(architecture.result) | register_bit(architecture.link_register), step);
        machine->flags.are_known = false;
        return effect;
    case OP_PUSH:
        result = fetch(machine, &instruction->source, effect.place);
        *stack = moved(*stack, -WORD_SIZE);
        if (stack->origin == ORIGIN_STACK && term_is_frame(result))
            store_slot(machine, stack->offset, result);
        return effect;
    case OP_POP:
        result = load(machine, *stack, WORD_SIZE);
        *stack = moved(*stack, WORD_SIZE);
        put(machine, instruction, step, result, &effect);
        return effect;
    case OP_COMPARE:
    case OP_TEST:
    case OP_TEST_BIT:
        compute(machine, instruction, effect.place);
        return effect;
    case OP_MOVE:
    case OP_MOVE_SIGNED:
        result = fetch(machine, &instruction->source, effect.place);
        if (instruction->operation == OP_MOVE_SIGNED && term_is_constant(result))
            result.offset = extend_from(result.offset, instruction->source.size);
        break;
    case OP_SELECT:
    case OP_SET:
        result = choose(machine, instruction, effect.place);
        break;
    case OP_ADDRESS:
        if (!effect.place.is_indexed || term_is_frame(effect.place))
            result = effect.place;
        break;
    case OP_SYSTEM_CALL:
        clobber(machine, register_bit(architecture.result), step);
        __attribute__((fallthrough));
    case OP_OTHER:
        clobber(machine, instruction->clobbers, step);
        if (instruction->writes_memory)
            put(machine, instruction, step, result, &effect);
        return effect;
    default: {
        struct machine_flags before = machine->flags;
        result = compute(machine, instruction, effect.place);
        if (!instruction->sets_flags)
            machine->flags = before;
    }
    }
    clobber(machine, instruction->clobbers, step);
    put(machine, instruction, step, result, &effect);
    return effect;
}

bool machine_execute(struct machine *machine, uint64_t address, uint32_t *step,
                     struct instruction *out, struct effect *effect)
{
    struct instruction parts[PART_LIMIT];
    size_t count = code_parts_at(machine->code, address, parts);
    for (size_t i = 0; i < count; i++) {
        struct effect latest = machine_step(machine, &parts[i], (*step)++);
        if (i == 0 || !out->writes_memory) {
            *out = parts[i];
            *effect = latest;
        }
    }
    return count > 0;
}

enum decision machine_decide(const struct machine *machine, const struct instruction *branch)
{
    struct machine_flags flags = machine->flags;
    if (!flags.are_known || branch->condition == IF_OTHER)
        return BRANCH_UNKNOWN;
    const bool holds[] = {
        [IF_EQUAL] = flags.zero,
        [IF_BELOW] = flags.carry,
        [IF_BELOW_OR_EQUAL] = flags.carry || flags.zero,
        [IF_LESS] = flags.negative != flags.overflow,
        [IF_LESS_OR_EQUAL] = flags.negative != flags.overflow || flags.zero,
        [IF_NEGATIVE] = flags.negative,
        [IF_ZERO] = flags.zero,
        [IF_BIT_CLEAR] = flags.zero,
    };
    return holds[branch->condition] != branch->is_negated ? BRANCH_TAKEN : BRANCH_NOT_TAKEN;
}
