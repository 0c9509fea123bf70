// Evaluates DWARF's locations on the symbolic machine. Each thing that a location can be made of
// gets a number that no target has, by which it is known again in the result.
#include "model/cxx/body/body.h"

enum tag {
    TAG_FRAME = 0x1f, // an address in the frame
    TAG_STACK = 0x2f,
    TAG_REGISTER = 0x3f, // what a register holds
    TAG_STACK_SLOT = 0x4f,
    TAG_FRAME_SLOT = 0x5f,
    TAG_SHIFT = 56,
    // What is held has its name above these bits, so that arithmetic on it shows.
    CHECK_BITS = 16,
    CHECK = 0x5a5a,
};

static const uint64_t bias = UINT64_C(1) << (TAG_SHIFT - 1); // leaves room for negative offsets

struct evaluation {
    struct machine machine;
    bool has_read_stack;
};

static uint64_t tagged(enum tag tag, int64_t number)
{
    uint64_t payload =
        tag >= TAG_REGISTER ? (uint64_t)number << CHECK_BITS | CHECK : (uint64_t)number;
    return ((uint64_t)tag << TAG_SHIFT) + ((bias + payload) & (2 * bias - 1));
}

static bool has_tag(uint64_t word, enum tag tag, int64_t *number)
{
    *number = (int64_t)((word & (2 * bias - 1)) - bias) >> (tag >= TAG_REGISTER ? CHECK_BITS : 0);
    return word == tagged(tag, *number);
}

static uint64_t word_for(struct term term, enum tag holder, int64_t number)
{
    if (term.is_indexed || (!term_is_frame(term) && term.origin != ORIGIN_STACK))
        return tagged(holder, number);
    return tagged(term_is_frame(term) ? TAG_FRAME : TAG_STACK, term.offset);
}

static bool read_memory(void *context, uint64_t address, void *out, size_t size)
{
    struct evaluation *evaluation = context;
    int64_t offset;
    bool is_stack = has_tag(address, TAG_STACK, &offset);
    if (!is_stack && !has_tag(address, TAG_FRAME, &offset))
        return false;
    evaluation->has_read_stack |= is_stack;
    for (size_t done = 0; done < size; done += WORD_SIZE, offset += WORD_SIZE) {
        uint64_t word =
            is_stack ? word_for(machine_slot(&evaluation->machine, offset), TAG_STACK_SLOT, offset)
                     : tagged(TAG_FRAME_SLOT, offset);
        memcpy((char *)out + done, &word, min_u64(size - done, sizeof(word)));
    }
    return true;
}

static struct whereabouts of_word(const struct machine *machine, uint64_t word)
{
    int64_t number;
    if (has_tag(word, TAG_FRAME_SLOT, &number))
        return (struct whereabouts){.offset = number > 0 ? number : 0};
    if (has_tag(word, TAG_FRAME, &number))
        return (struct whereabouts){.value = {ORIGIN_FRAME, .offset = number}};
    if (has_tag(word, TAG_STACK, &number))
        return (struct whereabouts){.value = {ORIGIN_STACK, .offset = number}};
    if (has_tag(word, TAG_STACK_SLOT, &number))
        return (struct whereabouts){.value = machine_slot(machine, number)};
    if (has_tag(word, TAG_REGISTER, &number) && (uint64_t)number < architecture.general_count)
        return (struct whereabouts){.value = machine->state.registers[number]};
    return (struct whereabouts){
        .value = {word >> TAG_SHIFT ? ORIGIN_UNSET : ORIGIN_CONSTANT, .offset = word}};
}

struct whereabouts part_locate(struct part *part, const struct scope_variable *variable,
                               size_t piece, uint32_t step)
{
    struct evaluation evaluation = {flow_machine_at(&part->flow, step)};
    const struct machine *machine = &evaluation.machine;
    struct activation activation = {.pc = part->flow.steps.items[step].instruction.address,
                                    .cfa = tagged(TAG_STACK, WORD_SIZE),
                                    .read = read_memory,
                                    .read_context = &evaluation};
    for (unsigned i = 0; i < architecture.general_count; i++)
        registers_set(&activation.registers, i,
                      word_for(machine->state.registers[i], TAG_REGISTER, i));
    SCOPED(arena_deinit) struct arena scratch = {0};
    struct location location = variable_locate(variable, &activation, &scratch);

    struct whereabouts found = {0};
    uint64_t word, known = UINT64_MAX, start = piece * WORD_SIZE;
    bool is_by_stack = evaluation.has_read_stack;
    if (location.in_register && location.register_number < architecture.general_count &&
        piece == 0) {
        found.value = machine->state.registers[location.register_number];
    } else if (location.kind == LOCATION_MEMORY &&
               read_memory(&evaluation, location.address + start, &word, sizeof(word))) {
        found = of_word(machine, word);
    } else if (location.kind == LOCATION_BYTES && location.size >= start + sizeof(word)) {
        memcpy(&word, location.bytes + start, sizeof(word));
        if (location.known)
            memcpy(&known, location.known + start, sizeof(known));
        found = known == UINT64_MAX ? of_word(machine, word) : found;
    }
    found.is_whole = location.kind == LOCATION_MEMORY;
    found.is_by_stack = is_by_stack;
    return found;
}

struct whereabouts part_locate_this(struct part *part, const struct scope *method, uint32_t step)
{
    const struct scope_variable *const *variables;
    if (scope_variables(method, &variables) == 0 || !same_string(variables[0]->name, "this"))
        return (struct whereabouts){0};
    return part_locate(part, variables[0], 0, step);
}

uint32_t part_first_touch(struct part *part, struct cxx_slot object, int line)
{
    uint64_t size = type_size(object.type);
    for (uint32_t i = 0; i < part->flow.steps.count; i++) {
        const struct step *step = &part->flow.steps.items[i];
        if ((line && part->annotations[i].place.line != line) ||
            flow_block_of(&part->flow, i)->is_unreached)
            continue;
        struct term place = step_writes_frame(step) ? step->effect.place : (struct term){0};
        if (step->instruction.operation == OP_CALL)
            place = flow_machine_at(&part->flow, i).state.registers[architecture.arguments[0]];
        if (term_is_frame(place) && !place.is_stale && place.offset - object.offset < size)
            return i;
    }
    return NO_STEP;
}
