// What do the machine's registers and stack slots hold, and what still holds where paths join?
#include "code/state.h"

#include <string.h>

static struct term term_of_join(uint32_t step, unsigned number)
{
    return term_of_step(step, GENERAL_REGISTERS + number);
}

struct machine_state machine_entry(unsigned frame_register, int64_t frame_offset)
{
    struct machine_state state = {0};
    for (unsigned i = 0; i < architecture.general_count; i++)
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

void store_slot(struct machine *machine, int64_t offset, struct term term)
{
    note_lasting(machine, offset, term);
    remember_slot(machine, &machine->state, offset, term);
}

void adopt_frame(struct machine *machine, struct term place)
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
    for (unsigned i = 0; i < architecture.general_count; i++)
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
