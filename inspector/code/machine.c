#include "code/machine.h"

// Aligning the stack pointer moves it by an unknown amount, so its slots get an area of their own.
static const int64_t realigned_stack = -(INT64_C(1) << 40);

static struct term constant(uint64_t number, bool is_probed)
{
    return (struct term){.origin = ORIGIN_CONSTANT, .offset = number, .is_probed = is_probed};
}

static bool is_constant(struct term term)
{
    return term.origin == ORIGIN_CONSTANT && !term.is_indexed;
}

static struct term term_of_step(uint32_t step, unsigned number)
{
    return (struct term){.origin = ORIGIN_STEP + step * ORIGINS_PER_STEP + number};
}

static struct term term_of_join(uint32_t step, unsigned number)
{
    return term_of_step(step, GENERAL_REGISTERS + number);
}

static struct term moved(struct term term, uint64_t distance)
{
    term.offset = (uint64_t)term.offset + distance;
    term.is_stale = false;
    return term;
}

struct machine_state machine_entry(unsigned frame_register, int64_t frame_offset)
{
    struct machine_state state = {0};
    for (unsigned i = 0; i < GENERAL_REGISTERS; i++)
        state.registers[i].origin = ORIGIN_ENTRY + i;
    state.registers[architecture.sp].origin = ORIGIN_STACK;
    if (frame_register != NO_REGISTER)
        state.registers[frame_register] = (struct term){ORIGIN_FRAME, .offset = frame_offset};
    return state;
}

static bool is_lasting(struct term term)
{
    return !term.is_indexed &&
           (term_is_frame(term) || (term.origin >= ORIGIN_ENTRY && term.origin < ORIGIN_STEP));
}

// The origin is in the low byte, and the offset above it.
static struct term lasting_slot(const struct machine *machine, int64_t offset)
{
    const struct map_entry *entry = map_find(machine->frame_slots, offset);
    return entry ? (struct term){entry->number & 0xff, .offset = (int64_t)entry->number >> 8}
                 : (struct term){0};
}

static struct term slot_in(const struct machine *machine, const struct machine_state *state,
                           int64_t offset)
{
    for (size_t i = 0; i < state->recent_count; i++)
        if (state->recent[i].offset == offset)
            return state->recent[i].term;
    return lasting_slot(machine, offset);
}

struct term machine_slot(const struct machine *machine, int64_t offset)
{
    return slot_in(machine, &machine->state, offset);
}

static void forget_slot(struct machine_state *state, size_t i)
{
    memmove(&state->recent[i], &state->recent[i + 1],
            (--state->recent_count - i) * sizeof(state->recent[0]));
}

static void remember_slot(const struct machine *machine, struct machine_state *state,
                          int64_t offset, struct term term)
{
    for (size_t i = 0; i < state->recent_count; i++)
        if (state->recent[i].offset == offset)
            forget_slot(state, i);
    if (is_lasting(term) && term_equals(term, lasting_slot(machine, offset)))
        return;
    if (state->recent_count == RECENT_SLOTS) {
        // An override must stay, and so must the probed index, which is stored first.
        size_t oldest = 0;
        while (oldest < RECENT_SLOTS - 1 &&
               (state->recent[oldest].term.is_probed ||
                map_find(machine->frame_slots, state->recent[oldest].offset)))
            oldest++;
        forget_slot(state, oldest);
    }
    state->recent[state->recent_count++] = (struct stack_slot){offset, term};
}

static void note_lasting(struct machine *machine, int64_t offset, struct term term)
{
    if (is_lasting(term) && !map_find(machine->frame_slots, offset))
        map_insert(machine->frame_slots, offset)->number = (uint64_t)term.offset << 8 | term.origin;
}

static void store_slot(struct machine *machine, int64_t offset, struct term term)
{
    note_lasting(machine, offset, term);
    remember_slot(machine, &machine->state, offset, term);
}

static struct term add_terms(struct term a, struct term b)
{
    if (is_constant(a) || (term_is_frame(b) && !is_constant(b) && !term_is_frame(a))) {
        struct term swapped = a;
        a = b;
        b = swapped;
    }
    struct term sum = moved(a, is_constant(b) ? b.offset : 0);
    sum.is_probed |= b.is_probed;
    sum.is_indexed |= !is_constant(b);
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
    if (is_constant(index))
        index.offset = (uint64_t)index.offset * operand->scale;
    if (is_constant(index) || operand->scale == 1)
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
    if (machine->probe.size == 0)
        return (struct term){0};
    if (term_is_frame(place) && (uint64_t)place.offset == machine->probe.offset)
        return constant(machine->probe.value, true);
    uint64_t number = 0;
    if (is_constant(place) && place.is_probed && size <= sizeof(number) &&
        target_read(machine->target, place.offset, &number, size))
        return constant(number, true);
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
    if (is_constant(term))
        term.offset = truncate_to(term.offset, operand->size);
    else if (operand->size < WORD_SIZE && (term_is_frame(term) || term.origin == ORIGIN_STACK))
        return (struct term){0};
    return term;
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
    machine->flags = (__typeof__(machine->flags)){
        true, is_probed, result == 0, carry, extend_from(result, size) < 0, overflow};
    return constant(result, is_probed);
}

// The result of arithmetic, or an unset term.
static struct term compute(struct machine *machine, const struct instruction *instruction,
                           struct term place)
{
    const struct operand *target = &instruction->target, *source = &instruction->source;
    struct term left = fetch(machine, target, place), right = fetch(machine, source, place);
    enum operation operation = instruction->operation;
    bool is_same = target->kind == OPERAND_REGISTER && source->kind == OPERAND_REGISTER &&
                   target->base == source->base;
    if (operation == OP_XOR && is_same)
        left = right = constant(0, false);
    // A frame is never at address 0.
    if (term_is_frame(left) &&
        (operation == OP_TEST ? is_same
                              : operation == OP_COMPARE && term_equals(right, constant(0, false))))
        return compute_constants(machine, OP_COMPARE, constant(1, false), constant(0, false),
                                 WORD_SIZE);
    if (is_constant(left) && is_constant(right))
        return compute_constants(machine, operation, left, right, target->size);
    if (operation == OP_AND && left.origin == ORIGIN_STACK)
        return moved(left, realigned_stack);
    // Clang adds to a pointer that it knows to be aligned with an OR.
    if (operation == OP_OR && term_is_frame(left) && is_constant(right))
        return moved(left, right.offset);
    if (operation == OP_SUBTRACT && is_constant(right))
        return moved(left, -(uint64_t)right.offset);
    if (operation == OP_ADD) {
        struct term sum = add_terms(left, right);
        return !sum.is_indexed || term_is_frame(sum) ? sum : (struct term){0};
    }
    return (struct term){0};
}

static void adopt_frame(struct machine *machine, struct term place)
{
    struct machine_state *state = &machine->state;
    for (size_t i = 0; i < GENERAL_REGISTERS + state->recent_count; i++) {
        struct term *term = i < GENERAL_REGISTERS ? &state->registers[i]
                                                  : &state->recent[i - GENERAL_REGISTERS].term;
        if (term->origin == place.origin)
            *term = (struct term){ORIGIN_FRAME, .offset = (uint64_t)term->offset - place.offset};
    }
    // Unoptimised code goes back to these for the frame.
    for (size_t i = 0; i < state->recent_count; i++)
        note_lasting(machine, state->recent[i].offset, state->recent[i].term);
}

static void put(struct machine *machine, const struct instruction *instruction, uint32_t step,
                struct term result, struct effect *effect)
{
    const struct operand *target = &instruction->target;
    if (result.origin == ORIGIN_UNSET)
        result = term_of_step(step, target->kind == OPERAND_REGISTER ? target->base : 0);
    if (target->kind == OPERAND_REGISTER) {
        if (is_constant(result))
            result.offset = truncate_to(result.offset, target->size);
        machine->state.registers[target->base] = result;
    } else if (instruction->writes_memory) {
        effect->stored = result;
        if (machine->header_word && is_constant(result) &&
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

struct effect machine_step(struct machine *machine, const struct instruction *instruction,
                           uint32_t step)
{
    const struct operand *memory = instruction_memory(instruction);
    struct effect effect = {.place = memory ? address_of(machine, memory) : (struct term){0}};
    struct term *stack = &machine->state.registers[architecture.sp];
    struct term result = {0};
    if (instruction->sets_flags)
        machine->flags.are_known = false;

    switch (instruction->operation) {
    case OP_NOTHING:
    case OP_BRANCH:
    case OP_RETURN:
    case OP_TRAP:
        return effect;
    case OP_JUMP:
        effect.stored = fetch(machine, &instruction->source, effect.place);
        return effect;
    case OP_CALL:
        // A compiler that knows the callee keeps values in any register, so none is dropped.
        effect.stored = fetch(machine, &instruction->source, effect.place);
        for (unsigned i = 0; i < GENERAL_REGISTERS; i++)
            machine->state.registers[i].is_stale = true;
        clobber(machine, 1U << result_register, step);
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
        if (instruction->operation == OP_MOVE_SIGNED && is_constant(result))
            result.offset = extend_from(result.offset, instruction->source.size);
        break;
    case OP_SELECT:
        if (machine->assumption != BRANCH_UNKNOWN)
            result = fetch(machine,
                           machine->assumption == BRANCH_TAKEN ? &instruction->source
                                                               : &instruction->target,
                           effect.place);
        break;
    case OP_SET:
        if (machine->assumption != BRANCH_UNKNOWN)
            result = constant(machine->assumption == BRANCH_TAKEN, false);
        break;
    case OP_ADDRESS:
        if (!effect.place.is_indexed || term_is_frame(effect.place))
            result = effect.place;
        break;
    case OP_OTHER:
        clobber(machine, instruction->clobbers, step);
        if (instruction->writes_memory)
            put(machine, instruction, step, result, &effect);
        return effect;
    default:
        result = compute(machine, instruction, effect.place);
    }
    clobber(machine, instruction->clobbers, step);
    put(machine, instruction, step, result, &effect);
    return effect;
}

enum decision machine_decide(const struct machine *machine, const struct instruction *branch)
{
    __typeof__(machine->flags) flags = machine->flags;
    if (!flags.are_known || branch->condition == IF_OTHER)
        return BRANCH_UNKNOWN;
    const bool holds[] = {
        [IF_EQUAL] = flags.zero,
        [IF_BELOW] = flags.carry,
        [IF_BELOW_OR_EQUAL] = flags.carry || flags.zero,
        [IF_LESS] = flags.negative != flags.overflow,
        [IF_LESS_OR_EQUAL] = flags.negative != flags.overflow || flags.zero,
        [IF_NEGATIVE] = flags.negative,
    };
    return holds[branch->condition] != branch->is_negated ? BRANCH_TAKEN : BRANCH_NOT_TAKEN;
}

static bool is_anchor(struct term term)
{
    return (term_is_frame(term) && term.offset == 0) || term.origin == ORIGIN_STACK;
}

// Nothing says which calls never return, so the code after one is joined as if it did. The frame
// and stack pointers must survive that. Likewise a loop: a transfer to another frame of the same
// type becomes one.
static bool join_term(struct term *into, struct term other, struct term joined, bool is_loop)
{
    struct term before = *into;
    if (other.origin == ORIGIN_UNSET || (is_anchor(before) && (other.is_stale || is_loop)))
        return false;
    if (term_equals(before, other)) {
        into->is_stale &= other.is_stale;
        into->is_indexed |= other.is_indexed;
    } else if (before.origin == ORIGIN_UNSET || (is_anchor(other) && before.is_stale)) {
        *into = other;
    } else {
        *into = joined;
    }
    return !term_equals(before, *into) || before.is_stale != into->is_stale;
}

bool machine_join(const struct machine *machine, struct machine_state *into, uint32_t step,
                  bool is_loop)
{
    const struct machine_state *state = &machine->state;
    bool changed = false;
    for (unsigned i = 0; i < GENERAL_REGISTERS; i++)
        changed |=
            join_term(&into->registers[i], state->registers[i], term_of_join(step, i), is_loop);

    struct term unknown = term_of_join(step, architecture.sp);
    for (size_t i = into->recent_count; i-- > 0;) {
        struct stack_slot *slot = &into->recent[i];
        if (term_equals(slot->term, unknown) ||
            term_equals(slot->term, machine_slot(machine, slot->offset)))
            continue;
        changed = true;
        if (map_find(machine->frame_slots, slot->offset))
            slot->term = unknown;
        else
            forget_slot(into, i);
    }
    for (size_t i = 0; i < state->recent_count && into->recent_count < RECENT_SLOTS; i++) {
        const struct stack_slot *slot = &state->recent[i];
        struct term kept = slot_in(machine, into, slot->offset);
        if (is_lasting(kept) && !term_equals(kept, slot->term)) {
            remember_slot(machine, into, slot->offset, unknown);
            changed = true;
        }
    }
    return changed;
}
