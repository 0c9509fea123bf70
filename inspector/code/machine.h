// A processor that computes with symbols, to learn what a function does with its frame.
#pragma once

#include "base/map.h"
#include "code/host.h"

enum origin {
    ORIGIN_UNSET, // no path has given it a value yet
    ORIGIN_CONSTANT,
    ORIGIN_FRAME,
    ORIGIN_STACK,     // the stack pointer on entry
    ORIGIN_ENTRY,     // plus a register: what it held on entry
    ORIGIN_STEP = 64, // and above: see term_of_step() and term_of_join()
    ORIGINS_PER_STEP = 2 * GENERAL_REGISTERS,
};

// A value: something unknown but named, plus a constant.
struct term {
    uint32_t origin;
    bool is_stale;   // there was a call since, which may have clobbered it or not returned
    bool is_probed;  // a constant that depends on the probe
    bool is_indexed; // an address with a variable part that is left out
    int64_t offset;
};

enum {
    RECENT_SLOTS = 8
};

struct stack_slot {
    int64_t offset;
    struct term term;
};

struct machine_state {
    struct term registers[GENERAL_REGISTERS];
    struct stack_slot recent[RECENT_SLOTS]; // the last stores to the stack, oldest first
    size_t recent_count;
};

enum decision {
    BRANCH_UNKNOWN,
    BRANCH_TAKEN,
    BRANCH_NOT_TAKEN,
};

// What one instruction did.
struct effect {
    struct term place;  // the address of its memory operand
    struct term stored; // what it wrote there; for a jump or call, where it went
};

// `carry` is set by a subtraction that borrows.
struct machine_flags {
    bool are_known, are_probed, zero, carry, negative, overflow;
};

struct machine {
    const struct code_host *code;
    // Stack slots that hold an argument or a pointer into the frame. At -O0 there are too many for
    // each state to list; a state overrides those that get reused.
    struct map *frame_slots;
    // Storing this constant makes the place the frame. 0 if the frame is an argument.
    uint64_t header_word;
    // With a size, loads from this field of the frame give `value`, and constant tables are read.
    struct {
        uint64_t offset, value;
        unsigned size;
    } probe;
    bool reads_any_word; // a load from a known address gives what is there now

    // What conditional moves and sets take a condition to be that is not known. By default their
    // result is unknown.
    enum decision assumption;

    struct machine_state state;
    // After a branch that tests a register, `flags` tell of that test until the next step.
    struct machine_flags flags, flags_before_test;
    bool has_tested_register;
};

// The state on entry, with a pointer `frame_offset` bytes into the frame in one register, or none.
struct machine_state machine_entry(unsigned frame_register, int64_t frame_offset);

// `step` is the instruction's number, which names what it computes.
struct effect machine_step(struct machine *machine, const struct instruction *instruction,
                           uint32_t step);

// Decodes the instruction at an address and takes a step for each part, counting them in `step`.
// Gives the part that writes memory, or else the last, with its effect. False if there is none.
bool machine_execute(struct machine *machine, uint64_t address, uint32_t *step,
                     struct instruction *out, struct effect *effect);

// Which way a branch goes. Ask just after its step.
enum decision machine_decide(const struct machine *machine, const struct instruction *branch);

// What a stack slot holds, or an unset term.
struct term machine_slot(const struct machine *machine, int64_t offset);

// Joins the machine's state into that before a step. Returns whether that changed.
bool machine_join(const struct machine *machine, struct machine_state *into, uint32_t step,
                  bool is_loop);

static inline struct term term_constant(uint64_t number)
{
    return (struct term){.origin = ORIGIN_CONSTANT, .offset = number};
}

static inline bool term_is_constant(struct term term)
{
    return term.origin == ORIGIN_CONSTANT && !term.is_indexed;
}

static inline struct term term_plus(struct term term, uint64_t distance)
{
    term.offset = (uint64_t)term.offset + distance;
    return term;
}

static inline bool term_is_frame(struct term term)
{
    return term.origin == ORIGIN_FRAME;
}

static inline bool term_equals(struct term a, struct term b)
{
    return a.origin == b.origin && a.offset == b.offset;
}

// Whether a term is the result of one instruction, and which.
static inline bool term_step(struct term term, uint32_t *step)
{
    *step = (term.origin - ORIGIN_STEP) / ORIGINS_PER_STEP;
    return term.origin >= ORIGIN_STEP && term.origin % ORIGINS_PER_STEP < GENERAL_REGISTERS;
}

// The low bytes of a number.
static inline uint64_t truncate_to(uint64_t number, unsigned size)
{
    return size >= sizeof(number) ? number : number & ((UINT64_C(1) << 8 * size) - 1);
}

static inline int64_t extend_from(uint64_t number, unsigned size)
{
    unsigned unused = size > 0 && size < sizeof(number) ? 64 - 8 * size : 0;
    return (int64_t)(number << unused) >> unused;
}
