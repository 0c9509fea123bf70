// The machine runs along the code's paths, with nothing known but the names of the registers. One
// path is enough, since a compiler gives a frame the same shape however it is reached.
#include "code/frame_layout.h"

#include "code/state.h"

enum {
    STEP_LIMIT = 4096,     // for all paths from one place
    STORE_LIMIT = 16,      // words of the stack that a path remembers: enough for a prologue
    START_REACH = 1024,    // how far back to look for the start of a function with no symbol
    START_LIMIT = 24,      // places to try there
    FRAME_LIMIT = 1 << 28, // bytes; also tells a stack pointer that was realigned
};

struct path {
    struct machine machine;
    uint64_t address;
    struct {
        struct term place, value;
    } stores[STORE_LIMIT];
    size_t store_count;
    struct term sp_at_call; // the highest at any; unset if there was none
    bool has_strayed;       // by a branch or a call
};

struct path_vector {
    VECTOR_OF(struct path);
};

struct search {
    const struct code_host *code;
    uint64_t goal; // where the paths are to arrive; 0 if they are to return
    bool is_in_call;
    // Paths that have passed a call wait until the others are done: the call may not return.
    struct path_vector ready, after_calls;
    struct map seen, slots;
    struct {
        VECTOR_OF(struct term);
    } loaded_from; // by step: the place on the stack that it loaded, or an unset term
    enum layout_result result;
    struct frame_layout layout;
};

// The register whose first value a term is counted from, or NO_REGISTER.
static unsigned base_of(struct term term)
{
    if (term.is_indexed || term.offset <= -FRAME_LIMIT || term.offset >= FRAME_LIMIT)
        return NO_REGISTER;
    if (term.origin == ORIGIN_STACK)
        return architecture.sp;
    return term.origin >= ORIGIN_ENTRY && term.origin < ORIGIN_STEP ? term.origin - ORIGIN_ENTRY
                                                                    : NO_REGISTER;
}

static bool is_on_stack(struct term place)
{
    return base_of(place) == architecture.sp || base_of(place) == architecture.frame_pointer;
}

static size_t find_store(const struct path *path, struct term place)
{
    size_t i = 0;
    while (i < path->store_count && !term_equals(path->stores[i].place, place))
        i++;
    return i;
}

static void store(struct path *path, struct term place, struct term value)
{
    size_t i = find_store(path, place);
    if (!is_on_stack(place) || i == STORE_LIMIT)
        return;
    path->store_count += i == path->store_count;
    path->stores[i].place = place;
    path->stores[i].value = value;
}

static struct term load(struct search *search, const struct path *path, struct term place)
{
    size_t i = find_store(path, place);
    if (i < path->store_count)
        return path->stores[i].value;
    vector_push(&search->loaded_from, place);
    return term_of_step(search->loaded_from.count - 1, 0);
}

static void take_step(struct search *search, struct path *path, const struct instruction *part)
{
    struct term *registers = path->machine.state.registers, top = registers[architecture.sp];
    struct term pushed =
        part->source.kind == OPERAND_REGISTER ? registers[part->source.base] : (struct term){0};
    vector_push(&search->loaded_from, (struct term){0});
    struct effect effect = machine_step(&path->machine, part, search->loaded_from.count - 1);
    bool moves_word = part->operation == OP_MOVE && part->source.size == WORD_SIZE;
    if (part->operation == OP_PUSH)
        store(path, registers[architecture.sp], pushed);
    else if (part->writes_memory &&
             (moves_word || find_store(path, effect.place) < path->store_count))
        store(path, effect.place, moves_word ? effect.stored : (struct term){0});
    else if (part->operation == OP_POP && part->target.kind == OPERAND_REGISTER)
        registers[part->target.base] = load(search, path, top);
    else if (moves_word && part->reads_memory && part->target.kind == OPERAND_REGISTER)
        registers[part->target.base] = load(search, path, effect.place);
}

// Notes that the caller's register `number` is the word at a place, if that can be said.
static bool note_slot(struct frame_layout *layout, unsigned number, struct term place,
                      struct term cfa)
{
    if (place.origin != cfa.origin || base_of(place) == NO_REGISTER ||
        number >= COUNT_OF(layout->slots))
        return false;
    layout->saved |= UINT64_C(1) << number;
    layout->slots[number] = (int32_t)(place.offset - cfa.offset);
    return true;
}

static struct term source_of(const struct search *search, struct term value)
{
    uint32_t step;
    return term_step(value, &step) && value.offset == 0 ? search->loaded_from.items[step]
                                                        : (struct term){0};
}

// The path leaves the function: what its registers hold now is what the caller gets.
static bool read_return(struct search *search, const struct path *path, struct frame_layout *out)
{
    const struct term *registers = path->machine.state.registers;
    struct term cfa = registers[architecture.sp], address;
    if (architecture.link_register == NO_REGISTER) {
        // It has run on from a call that never returns, through the whole of the next function.
        if (term_equals(cfa, path->sp_at_call))
            return false;
        address = load(search, path, cfa);
        cfa.offset += WORD_SIZE;
    } else {
        address = registers[architecture.link_register];
    }
    *out = (struct frame_layout){base_of(cfa), cfa.offset, .return_register = NO_REGISTER};
    if (!is_on_stack(cfa))
        return false;
    for (uint64_t left = architecture.callee_saved; left; left &= left - 1) {
        unsigned number = __builtin_ctzll(left);
        if (base_of(registers[number]) == number && registers[number].offset == 0)
            out->kept |= left & -left;
        else
            note_slot(out, number, source_of(search, registers[number]), cfa);
    }
    if (note_slot(out, architecture.pc, source_of(search, address), cfa))
        return true;
    out->return_register = base_of(address);
    return out->return_register != NO_REGISTER && address.offset == 0 &&
           (!search->is_in_call || architecture.callee_saved >> out->return_register & 1);
}

// Where the path has stored what a register held on entry; or an unset term.
static struct term place_of_entry_value(const struct path *path, unsigned number)
{
    for (size_t i = 0; i < path->store_count; i++)
        if (term_equals(path->stores[i].value, (struct term){ORIGIN_ENTRY + number}))
            return path->stores[i].place;
    return (struct term){0};
}

// The path has come from the function's start: what the registers held then is the caller's.
static enum layout_result read_arrival(const struct search *search, const struct path *path,
                                       struct frame_layout *out)
{
    const struct term *registers = path->machine.state.registers;
    unsigned link = architecture.link_register, fp = architecture.frame_pointer;
    struct term cfa = {ORIGIN_STACK, .offset = link == NO_REGISTER ? WORD_SIZE : 0};
    bool has_frame_pointer = registers[fp].origin == ORIGIN_STACK &&
                             term_equals(registers[fp], place_of_entry_value(path, fp));
    unsigned base = has_frame_pointer ? fp : architecture.sp;
    // The ABI has the first frame clear the frame pointer, which no callee may do unsaved.
    if (term_equals(registers[fp], term_constant(0)) && !place_of_entry_value(path, fp).origin)
        return LAYOUT_OUTERMOST;
    if (base_of(registers[base]) != architecture.sp || registers[base].offset > 0)
        return LAYOUT_UNKNOWN;
    *out = (struct frame_layout){base, cfa.offset - registers[base].offset,
                                 .return_register = NO_REGISTER};
    for (uint64_t left = architecture.callee_saved; left; left &= left - 1) {
        unsigned number = __builtin_ctzll(left);
        // One that was saved may have been changed on another path.
        if (note_slot(out, number, place_of_entry_value(path, number), cfa))
            continue;
        if (!term_equals(registers[number], (struct term){ORIGIN_ENTRY + number}))
            return LAYOUT_UNKNOWN; // so this was no function's start
        out->kept |= UINT64_C(1) << number;
    }
    struct term slot =
        link == NO_REGISTER ? (struct term){ORIGIN_STACK} : place_of_entry_value(path, link);
    if (note_slot(out, architecture.pc, slot, cfa))
        return LAYOUT_FOUND;
    out->return_register = link;
    return search->is_in_call ? LAYOUT_UNKNOWN : LAYOUT_FOUND;
}

// A jump through the GOT is a tail call, for which the frame is gone as it is at a return.
static bool leaves_function(const struct instruction *instruction)
{
    const struct operand *to = &instruction->source;
    bool is_by_stub = operand_fixed_address(to) ||
                      (to->kind == OPERAND_REGISTER && architecture.stub_registers >> to->base & 1);
    return instruction->operation == OP_RETURN || (instruction->operation == OP_JUMP && is_by_stub);
}

static bool ends_thread(const struct path *path, const struct instruction *instruction)
{
    struct term number = path->machine.state.registers[architecture.syscall_number];
    return instruction->operation == OP_SYSTEM_CALL && term_is_constant(number) &&
           architecture.system_call(number.offset) == SYSCALL_EXIT;
}

static void note_call(struct path *path)
{
    struct term sp = path->machine.state.registers[architecture.sp];
    if (sp.origin != path->sp_at_call.origin || sp.offset > path->sp_at_call.offset)
        path->sp_at_call = sp;
}

// Takes one instruction. False if the path ends or must wait.
static bool advance(struct search *search, struct path *path)
{
    struct instruction parts[PART_LIMIT];
    size_t count = code_parts_at(search->code, path->address, parts);
    if (count == 0)
        return false;
    const struct instruction *last = &parts[count - 1];
    if (ends_thread(path, last)) {
        if (!search->goal && !path->has_strayed)
            search->result = LAYOUT_OUTERMOST;
        return false;
    }
    if (leaves_function(last)) {
        if (!search->goal && read_return(search, path, &search->layout))
            search->result = LAYOUT_FOUND;
        return false;
    }
    for (size_t i = 0; i < count; i++)
        take_step(search, path, &parts[i]);
    path->address += last->length;
    struct path other;
    switch (last->operation) {
    case OP_CALL:
        note_call(path);
        path->has_strayed = true;
        vector_push(&search->after_calls, *path);
        return false;
    case OP_BRANCH:
        path->has_strayed = true;
        other = *path;
        other.address = instruction_destination(last);
        vector_push(&search->ready, other);
        return true;
    case OP_JUMP:
        path->address = instruction_destination(last);
        return path->address != 0;
    default:
        return last->operation != OP_TRAP;
    }
}

static enum layout_result run(const struct code_host *code, uint64_t from, uint64_t goal,
                              bool is_in_call, struct frame_layout *out)
{
    struct search search = {code, goal, is_in_call};
    struct path path = {{code, &search.slots, .state = machine_entry(NO_REGISTER, 0)}, from};
    if (is_in_call && !goal)
        note_call(&path);
    vector_push(&search.ready, path);
    for (size_t waited = 0;
         search.result == LAYOUT_UNKNOWN && search.loaded_from.count < STEP_LIMIT;) {
        if (search.ready.count == 0 && waited == search.after_calls.count)
            break;
        path = search.ready.count > 0 ? search.ready.items[--search.ready.count]
                                      : search.after_calls.items[waited++];
        while (path.address != goal && search.loaded_from.count < STEP_LIMIT &&
               map_add(&search.seen, path.address) && advance(&search, &path))
            continue;
        if (goal && path.address == goal) {
            search.result = read_arrival(&search, &path, &search.layout);
            break;
        }
    }
    *out = search.layout;
    vector_deinit(&search.ready);
    vector_deinit(&search.after_calls);
    vector_deinit(&search.loaded_from);
    map_deinit(&search.seen);
    map_deinit(&search.slots);
    return search.result;
}

// A function comes after code that does not run on into it, or after padding.
static bool may_start_function(const struct code_host *code, uint64_t address)
{
    struct instruction before;
    for (unsigned length = architecture.shortest_instruction;
         length <= architecture.longest_instruction; length += architecture.shortest_instruction)
        if (code_instruction_at(code, address - length, &before) && before.length == length &&
            (before.operation == OP_NOTHING ||
             (before.operation >= OP_CALL && before.operation != OP_BRANCH)))
            return true;
    return false;
}

// For a function that never returns and has no symbol. The nearest start that has made a frame is
// taken: one from the middle of the function has not, or has lost a register that it must keep.
static enum layout_result try_starts(const struct code_host *code, uint64_t address,
                                     struct frame_layout *out)
{
    const int64_t call_alignment = 16;
    unsigned tries = 0;
    for (uint64_t start = address - architecture.shortest_instruction;
         address - start <= START_REACH && tries < START_LIMIT && code_holds(code, start);
         start -= architecture.shortest_instruction) {
        if (!may_start_function(code, start))
            continue;
        tries++;
        if (run(code, start, address, true, out) == LAYOUT_FOUND &&
            (out->base != architecture.sp || out->offset % call_alignment == 0))
            return LAYOUT_FOUND;
    }
    return LAYOUT_UNKNOWN;
}

enum layout_result frame_layout_from_code(const struct code_host *code, uint64_t address,
                                          bool is_in_call, struct frame_layout *out)
{
    struct range function = code_function_at(code, address - is_in_call);
    enum layout_result result =
        function.start ? run(code, function.start, address, is_in_call, out) : LAYOUT_UNKNOWN;
    if (result == LAYOUT_UNKNOWN)
        result = run(code, address, 0, is_in_call, out);
    return result == LAYOUT_UNKNOWN && is_in_call && !function.start
               ? try_starts(code, address, out)
               : result;
}
