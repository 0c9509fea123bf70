#include "code/footprint.h"

#include <string.h>

#include "base/text.h"
#include "code/callee.h"
#include "code/calls.h"
#include "code/state.h"

enum {
    STEP_LIMIT = 24000,     // in all: a few milliseconds
    CALL_STEP_LIMIT = 3000, // for one call, so that a long one leaves time for those after it
    CALL_DEPTH_LIMIT = 16,  // unoptimised code takes ten calls to get a handle out of an atomic
    WORD_LIMIT = 256,
    JOIN_LIMIT = 4,
    IMPORT_DEPTH_LIMIT = 4, // loads that lead from the frame to a value at the start
    TRACED_ARGUMENTS = 3,   // later registers mostly hold what earlier code left there
    CALLEE_STACK_GAP = 256, // keeps a callee's slots apart from its caller's red zone
};

struct path {
    uint64_t pc;
    struct machine machine;
};

struct path_stack {
    VECTOR_OF(struct path);
};

struct reader_state {
    const struct footprint_question *question;
    const struct code_host *code;
    struct footprint *out;
    struct map words;  // by the origin of a term
    struct map memory; // by place: one more than an index into `held`. All paths share it.
    struct {
        VECTOR_OF(struct term);
    } held;
    uint32_t step, last_step;
    unsigned depth;
};

static struct term unknown(struct reader_state *reader)
{
    return term_of_step(reader->step++, 0);
}

static struct reckoning reckon(const struct reader_state *reader, struct term term)
{
    if (term.is_indexed)
        return (struct reckoning){WORD_UNKNOWN, INT64_MIN};
    const struct map_entry *entry = map_find(&reader->words, term.origin);
    return (struct reckoning){entry ? entry->number : WORD_UNKNOWN, term.offset};
}

static uint64_t key_of(struct term place)
{
    return hash_mix(place.origin, place.offset);
}

static void hold(struct reader_state *reader, struct term place, struct term value)
{
    vector_push(&reader->held, value);
    map_insert(&reader->memory, key_of(place))->number = reader->held.count;
}

static struct term load(struct reader_state *reader, struct term place, unsigned size)
{
    const struct map_entry *entry = map_find(&reader->memory, key_of(place));
    if (entry && !place.is_indexed)
        return reader->held.items[entry->number - 1];
    struct term value = unknown(reader);
    struct reckoning where = reckon(reader, place);
    if (where.word == WORD_UNKNOWN)
        return value;
    if (reader->out->words.count == WORD_LIMIT) {
        reader->out->is_partial = true;
        return value;
    }
    map_insert(&reader->words, value.origin)->number = reader->out->words.count;
    vector_push(&reader->out->words, (struct loaded_word){where, size >= WORD_SIZE});
    hold(reader, place, value);
    return value;
}

static struct loaded_word *word_of(const struct reader_state *reader, struct term term)
{
    uint32_t word = reckon(reader, term).word;
    return word >= FIRST_LOADED_WORD ? &reader->out->words.items[word] : NULL;
}

// An atomic instruction that adds and one that exchanges look alike, but for what they are given.
static bool may_subtract(const struct machine_state *before, const struct instruction *instruction,
                         const struct reader_state *reader)
{
    for (uint32_t uses = instruction->uses; uses; uses &= uses - 1) {
        struct term term = before->registers[__builtin_ctz(uses)];
        if (term_is_constant(term) ? (int32_t)term.offset != -1
                                   : reckon(reader, term).word != WORD_UNKNOWN)
            return false;
    }
    return instruction->uses != 0;
}

static bool counts_down(const struct reader_state *reader, const struct machine_state *before,
                        const struct instruction *instruction, struct term old, struct term stored)
{
    const struct operand *source = &instruction->source;
    if (!instruction->reads_memory)
        return stored.origin == old.origin && (int32_t)(stored.offset - old.offset) == -1;
    if (instruction->operation == OP_OTHER)
        return may_subtract(before, instruction, reader);
    struct term amount = source->kind == OPERAND_REGISTER ? before->registers[source->base]
                                                          : term_constant(source->number);
    return term_is_constant(amount) &&
           (instruction->operation == OP_SUBTRACT
                ? amount.offset == 1
                : instruction->operation == OP_ADD && (int32_t)amount.offset == -1);
}

static void write_memory(struct reader_state *reader, const struct machine_state *before,
                         const struct instruction *instruction, struct effect effect)
{
    struct term place = effect.place, stored = effect.stored;
    for (uint32_t uses = instruction->operation == OP_OTHER ? instruction->uses : 0; uses;
         uses &= uses - 1)
        if (term_is_frame(before->registers[__builtin_ctz(uses)]))
            stored = before->registers[__builtin_ctz(uses)]; // as an atomic exchange does
    if (place.origin == ORIGIN_STACK) {
        hold(reader, place, stored);
        return;
    }
    if (term_is_frame(stored))
        vector_push(&reader->out->stores,
                    (struct frame_store){reckon(reader, place), stored.offset});
    const struct map_entry *entry = map_find(&reader->memory, key_of(place));
    struct term old = entry ? reader->held.items[entry->number - 1] : (struct term){0};
    struct loaded_word *word = word_of(reader, old);
    if (word && counts_down(reader, before, instruction, old, stored))
        word->is_counted_down = true;
    // What is there now is wanted, and not the null that one path leaves behind for another.
    else if (term_is_frame(place) && reckon(reader, stored).word >= WORD_FRAME)
        hold(reader, place, stored);
}

// Returns where a call or a jump goes.
static struct term take_step(struct reader_state *reader, struct machine *machine,
                             const struct instruction *instruction)
{
    struct machine_state before = machine->state;
    struct term *registers = machine->state.registers;
    const struct operand *target = &instruction->target, *source = &instruction->source;
    struct effect effect = machine_step(machine, instruction, reader->step++);
    const struct operand *memory = instruction_memory(instruction);
    struct term loaded = {0};
    if (memory && instruction->reads_memory) {
        int32_t entry;
        bool is_case = instruction->operation == OP_MOVE_SIGNED && memory->size == sizeof(entry) &&
                       memory->index != NO_REGISTER && term_is_constant(effect.place) &&
                       code_read(reader->code, effect.place.offset, &entry, sizeof(entry));
        loaded = is_case ? term_constant(entry) : load(reader, effect.place, memory->size);
        if (memory->size > WORD_SIZE) {
            struct term next = effect.place;
            next.offset += WORD_SIZE;
            load(reader, next, WORD_SIZE);
        }
        // The flow knows which slots of the stack held the frame before the start.
        if (effect.place.origin == ORIGIN_STACK && reader->depth == 0 &&
            !map_find(&reader->memory, key_of(effect.place)) &&
            term_is_frame(machine_slot(machine, effect.place.offset)))
            loaded = machine_slot(machine, effect.place.offset);
    }
    if (memory && instruction->writes_memory)
        write_memory(reader, &before, instruction, effect);

    enum operation operation = instruction->operation;
    if (operation == OP_CALL)
        machine->state = before;
    if (operation >= OP_CALL)
        return loaded.origin ? loaded : effect.stored;
    if (operation == OP_OTHER && loaded.origin && instruction->writes_memory) {
        for (uint32_t set = instruction->clobbers; set; set &= set - 1)
            registers[__builtin_ctz(set)] = loaded;
    } else if (target->kind != OPERAND_REGISTER) {
        return effect.stored;
    } else if (loaded.origin && (operation == OP_MOVE || operation == OP_MOVE_SIGNED)) {
        registers[target->base] = loaded;
    } else if (operation == OP_AND || operation == OP_SELECT) {
        // The one takes a tag off a pointer, and the other chooses between a handle and none.
        struct term left = instruction->left.kind == OPERAND_REGISTER
                               ? before.registers[instruction->left.base]
                               : loaded;
        struct term right =
            source->kind == OPERAND_REGISTER ? before.registers[source->base] : loaded;
        if (word_of(reader, left) || word_of(reader, right))
            registers[target->base] = word_of(reader, left) ? left : right;
    }
    return effect.stored;
}

static struct term run(struct reader_state *reader, struct path_stack *paths);

// Another module's C functions, and its operators new and delete, resume no coroutine.
static uint64_t function_to_enter(const struct reader_state *reader, uint64_t destination,
                                  const char **name)
{
    const struct code_host *code = reader->code;
    struct stub stub = stub_at(code, destination);
    uint64_t function = stub.slot ? stub.destination : destination;
    const struct symbol *symbol = code->symbol_at(code->context, function);
    *name = stub.slot ? code->import_at(code->context, stub.slot) : symbol ? symbol->name : NULL;
    bool is_plain = *name && (starts_with(*name, "_Zd") || starts_with(*name, "_Zn") ||
                              (stub.slot && !starts_with(*name, "_Z")));
    return is_plain || (stub.slot && (!symbol || symbol->address != function)) ? 0 : function;
}

// Returns whether the callee may return.
static bool call(struct reader_state *reader, struct machine *machine, struct term destination)
{
    struct term *registers = machine->state.registers;
    const char *name = NULL;
    uint64_t function = 0;
    struct loaded_word *pointer = word_of(reader, destination);
    if (term_is_constant(destination))
        function = function_to_enter(reader, destination.offset, &name);
    else if (pointer && pointer->place.word == WORD_ZERO)
        name = reader->code->import_at(reader->code->context, pointer->place.offset);
    if (!term_is_constant(destination) && !name) {
        reader->out->may_resume |= !pointer || pointer->place.offset == 0;
        if (pointer)
            pointer->is_called = true;
    }

    bool is_traced = false, is_watched = false;
    for (size_t i = 0; i < TRACED_ARGUMENTS; i++) {
        struct term argument = registers[architecture.arguments[i]];
        is_traced |= reckon(reader, argument).word >= WORD_FRAME || argument.origin == ORIGIN_STACK;
        is_watched |=
            term_is_frame(argument) && range_holds(reader->question->watched, argument.offset);
    }
    struct term result = unknown(reader);
    if (function && is_traced && reader->depth < CALL_DEPTH_LIMIT) {
        SCOPED(vector_deinit) struct path_stack paths = {0};
        vector_push(&paths, (struct path){function, *machine});
        paths.items[0].machine.state.registers[architecture.sp].offset -= CALLEE_STACK_GAP;
        if (reader->depth++ == 0)
            reader->last_step = reader->step + CALL_STEP_LIMIT;
        result = run(reader, &paths);
        reader->depth--;
    } else {
        reader->out->is_partial |= is_watched && !(name && starts_with(name, "_Zd"));
    }
    // A compiler that knows the callee may keep values in these, and in the first even the frame.
    for (size_t i = 0; i < COUNT_OF(architecture.arguments); i++) {
        struct term *argument = &registers[architecture.arguments[i]];
        if (!function || (i == 0 && !term_equals(*argument, (struct term){ORIGIN_FRAME})))
            *argument = unknown(reader);
    }
    registers[architecture.result] = result;
    return !function_never_returns(name);
}

static bool is_tail_call(const struct reader_state *reader, uint64_t destination)
{
    const struct symbol *symbol = reader->code->symbol_at(reader->code->context, destination);
    if (!symbol)
        return stub_at(reader->code, destination).slot != 0;
    return symbol->address == destination && !strstr(symbol->name, ".cold");
}

// Follows one path to its end, and adds those that branch off. Returns whether it returned.
static bool follow(struct reader_state *reader, struct path *path, struct path_stack *paths,
                   struct map *seen)
{
    uint32_t first_step = reader->question->flow->steps.count;
    while (map_add(seen, path->pc)) {
        if (reader->step - first_step > STEP_LIMIT ||
            (reader->depth > 0 && reader->step > reader->last_step)) {
            reader->out->is_partial = true;
            return false;
        }
        struct instruction parts[PART_LIMIT];
        size_t count = code_parts_at(reader->code, path->pc, parts);
        if (count == 0 || parts[0].operation == OP_TRAP)
            return false;
        struct term destination = {0};
        for (size_t i = 0; i < count; i++)
            destination = take_step(reader, &path->machine, &parts[i]);
        enum operation operation = parts[0].operation;
        uint64_t direct = operation == OP_JUMP && term_is_constant(destination)
                              ? (uint64_t)destination.offset
                              : instruction_destination(&parts[0]);
        path->pc += parts[0].length;
        if (operation == OP_RETURN)
            return true;
        if (operation == OP_BRANCH && direct)
            vector_push(paths, (struct path){direct, path->machine});
        else if (operation == OP_CALL && !call(reader, &path->machine, destination))
            return false;
        else if (operation == OP_JUMP && (!direct || is_tail_call(reader, direct)))
            return call(reader, &path->machine, destination);
        else if (operation == OP_JUMP)
            path->pc = direct;
    }
    return false;
}

// Returns what the function does: of several results, the one that says most.
static struct term run(struct reader_state *reader, struct path_stack *paths)
{
    SCOPED(map_deinit) struct map seen = {0};
    struct term result = unknown(reader);
    while (paths->count > 0) {
        struct path path = paths->items[--paths->count];
        if (!follow(reader, &path, paths, &seen))
            continue;
        reader->out->returns |= reader->depth == 0;
        struct term returned = path.machine.state.registers[architecture.result];
        if (reckon(reader, result).word < WORD_FRAME)
            result = returned;
    }
    return result;
}

// Gives a value from before the start its meaning, if it was loaded from somewhere known.
static struct term import(struct reader_state *reader, struct term term, int depth)
{
    uint32_t number;
    const struct flow *flow = reader->question->flow;
    if (!term_step(term, &number) || number >= flow->steps.count || depth == IMPORT_DEPTH_LIMIT)
        return term;
    const struct step *step = &flow->steps.items[number];
    if (step->instruction.operation != OP_MOVE || !step->instruction.reads_memory)
        return term;
    struct term value =
        load(reader, import(reader, step->effect.place, depth + 1), step->instruction.source.size);
    value.offset += term.offset;
    return value;
}

// Where paths join, one may bring the frame's address, and another the frame's copy of it.
static void import_joined(struct reader_state *reader, uint32_t start, struct term *registers)
{
    struct flow *flow = reader->question->flow;
    const struct index_vector *earlier = &flow_block_of(flow, start)->predecessors;
    for (size_t i = 0; earlier->count > 1 && i < min_u64(earlier->count, JOIN_LIMIT); i++) {
        uint32_t last = flow->blocks.items[earlier->items[i]].end - 1;
        struct machine machine = flow_machine_at(flow, last);
        machine_step(&machine, &flow->steps.items[last].instruction, last);
        for (unsigned number = 0; number < architecture.general_count; number++) {
            struct term term = machine.state.registers[number];
            if (reckon(reader, registers[number]).word == WORD_UNKNOWN && !term.is_stale &&
                term_equals(term, (struct term){ORIGIN_FRAME}))
                registers[number] = term;
        }
    }
}

void footprint_read(struct footprint *out, const struct footprint_question *question)
{
    struct flow *flow = question->flow;
    struct reader_state reader = {question, flow->code, out, .step = flow->steps.count};
    for (int i = 0; i < FIRST_LOADED_WORD; i++)
        vector_push(&out->words, (struct loaded_word){0});
    map_insert(&reader.words, ORIGIN_CONSTANT)->number = WORD_ZERO;
    map_insert(&reader.words, ORIGIN_FRAME)->number = WORD_FRAME;
    if (question->self_offset)
        hold(&reader, (struct term){ORIGIN_FRAME, .offset = question->self_offset},
             (struct term){ORIGIN_FRAME});

    SCOPED(vector_deinit) struct path_stack paths = {0};
    vector_each (start, question->starts) {
        struct path path = {flow->steps.items[*start].instruction.address,
                            flow_machine_at(flow, *start)};
        path.machine.header_word = 0;
        struct term *registers = path.machine.state.registers;
        for (unsigned i = 0; i < architecture.general_count; i++)
            registers[i] = import(&reader, registers[i], 0);
        import_joined(&reader, *start, registers);
        vector_push(&paths, path);
    }
    out->is_partial = flow->steps.count == 0;
    run(&reader, &paths);
    map_deinit(&reader.words);
    map_deinit(&reader.memory);
    vector_deinit(&reader.held);
}

void footprint_deinit(struct footprint *footprint)
{
    vector_deinit(&footprint->words);
    vector_deinit(&footprint->stores);
}
