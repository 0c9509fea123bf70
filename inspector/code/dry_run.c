#include "code/dry_run.h"

#include <string.h>

#include "base/text.h"
#include "code/callee.h"
#include "code/calls.h"
#include "code/dry_memory.h"
#include "code/machine.h"

enum {
    STEP_LIMIT = 40000, // for all paths together: a few milliseconds
    PATH_STEP_LIMIT = 4000,
    CALL_DEPTH_LIMIT = 12,
    SUSPENSION_LIMIT = 12, // a path that suspends more often is taken to go round for ever
    // A branch is taken with exact values this often, and then once for all the other times.
    EXACT_FORKS = 3,
    OBJECT_REACH = 64,     // how far past a pointer a callee is taken to read or write
    STACK_REACH = 1 * MIB, // on either side of the stack pointer
    // Unoptimised code calls even an empty function. To enter it shows that it changes nothing.
    TRIVIAL_FUNCTION = 32,
    LONGEST_THROWER = 2 * KIB,
    FORMAT_LIMIT = 256,
};

// No process has this address.
static const uint64_t empty_stack = UINT64_C(0x7a7a) << 48;

struct decoded {
    struct instruction parts[PART_LIMIT];
    size_t count;
};

struct caller {
    const struct caller *outer;
    uint64_t call, return_address;
    uint64_t hash; // of all the calls that lead here
    unsigned depth;
    struct term registers[GENERAL_REGISTERS];
};

struct path {
    struct machine machine;
    const struct dry_store *stores;
    const struct caller *caller;
    uint64_t pc;
    uint32_t fresh; // the registers that were set since the last call, and that nothing has read
    unsigned steps, suspensions;
    bool has_new_label;
};

struct run {
    struct dry_runner *runner;
    const struct dry_question *question;
    struct dry_answer answer;
    struct dry_memory memory; // of the path that is being followed
    struct code_host view;    // gives the machine that memory
    struct map slots, forks;
    struct {
        VECTOR_OF(struct path);
    } pending;
    uint32_t steps;
    struct arena arena;
};

void dry_runner_deinit(struct dry_runner *runner)
{
    map_deinit(&runner->instructions);
    map_deinit(&runner->returns);
    arena_deinit(&runner->arena);
}

static const struct decoded *decode(struct dry_runner *runner, uint64_t address)
{
    struct map_entry *entry = map_insert(&runner->instructions, address);
    if (!entry->pointer) {
        struct decoded *decoded = entry->pointer = ARENA_NEW(&runner->arena, struct decoded);
        decoded->count = code_parts_at(runner->code, address, decoded->parts);
    }
    return entry->pointer;
}

// A short function with no way out but its calls only throws or aborts.
static bool can_return(struct dry_runner *runner, uint64_t function)
{
    const struct map_entry *known = map_find(&runner->returns, function);
    if (known)
        return known->number;
    struct range range = code_function_at(runner->code, function);
    bool can = range.start != function || range.end - range.start > LONGEST_THROWER;
    struct instruction next;
    for (uint64_t at = range.start; !can && at < range.end; at += next.length) {
        if (!code_instruction_at(runner->code, at, &next))
            return true;
        bool jumps = next.operation == OP_JUMP || next.operation == OP_BRANCH;
        can = next.operation == OP_RETURN ||
              (jumps && !range_holds(range, instruction_destination(&next)));
    }
    map_insert(&runner->returns, function)->number = can;
    return can;
}

static bool read_for_machine(void *context, uint64_t address, void *out, size_t size)
{
    uint64_t value;
    if (size > WORD_SIZE || !dry_memory_read(context, address, size, &value))
        return false;
    memcpy(out, &value, size);
    return true;
}

// An address with an unknown index counts by its known part.
static bool is_watched(const struct run *run, struct term term)
{
    return run->question->is_watched(run->question->context, term.offset);
}

static void note_use(struct run *run, const struct path *path, uint64_t address, const char *callee)
{
    if (run->answer.uses)
        return;
    run->answer.uses = true;
    run->answer.address = address;
    run->answer.callee = callee;
    run->answer.pc = path->pc;
    for (const struct caller *caller = path->caller; caller; caller = caller->outer)
        run->answer.pc = caller->call;
}

static void enter(struct run *run, struct path *path, const struct registers *registers)
{
    path->machine = (struct machine){.code = &run->view,
                                     .frame_slots = &run->slots,
                                     .reads_any_word = true,
                                     .state = machine_entry(NO_REGISTER, 0)};
    struct term *terms = path->machine.state.registers;
    terms[architecture.sp] = term_constant(run->memory.stack.start + STACK_REACH);
    uint64_t value;
    for (unsigned i = 0; i < architecture.general_count; i++)
        if (registers_get(registers, i, &value))
            terms[i] = term_constant(value);
    path->pc = registers_pc(registers);
    path->has_new_label = false;
}

// The functions below return whether the path goes on.

static bool finish(struct run *run, struct path *path)
{
    const struct dry_question *question = run->question;
    uint64_t label;
    if (path->has_new_label && ++path->suspensions < SUSPENSION_LIMIT &&
        dry_memory_read(&run->memory, question->label.address, question->label.size, &label) &&
        question->label.can_resume(question->context, truncate_to(label, question->label.size))) {
        dry_memory_forget(&run->memory, question->frame, CHANGE_BY_RESUMER);
        enter(run, path, &question->label.registers);
        return true;
    }
    run->answer.avoids = true;
    return false;
}

static bool leave_function(struct run *run, struct path *path)
{
    const struct caller *caller = path->caller;
    if (!caller)
        return finish(run, path);
    for (unsigned i = 0; i < architecture.general_count; i++)
        if (architecture.callee_saved >> i & 1 || i == architecture.sp)
            path->machine.state.registers[i] = caller->registers[i];
    path->pc = caller->return_address;
    path->caller = caller->outer;
    path->fresh = 0;
    return true;
}

static bool concerns_run(const struct run *run, struct term argument)
{
    uint64_t address = argument.offset, word;
    if (is_watched(run, argument))
        return true;
    if (!term_is_constant(argument) || !dry_memory_is_private(&run->memory, address))
        return false;
    if (run->question->follows_frame)
        return true;
    for (uint64_t at = address; at < address + OBJECT_REACH; at += WORD_SIZE)
        if (dry_memory_read(&run->memory, at, WORD_SIZE, &word) &&
            is_watched(run, term_constant(word)))
            return true;
    return false;
}

// To print an address is not to use what is there.
static bool prints_address(const struct run *run, const struct path *path, const char *name)
{
    if (name && strstr(name, "_M_insertIPKv"))
        return true;
    for (size_t i = 0; name && strstr(name, "printf") && i < COUNT_OF(architecture.arguments);
         i++) {
        struct term format = path->machine.state.registers[architecture.arguments[i]];
        char text[FORMAT_LIMIT] = "";
        for (size_t at = 0; term_is_constant(format) && at + 1 < sizeof(text); at++)
            if (!read_for_machine((void *)&run->memory, format.offset + at, &text[at], 1) ||
                !text[at])
                break;
        if (strstr(text, "%p"))
            return true;
    }
    return false;
}

// For a callee that is not entered. A register may hold a pointer only by chance, so any but the
// first counts as an argument only if it was loaded for nothing else.
static bool pass_over_call(struct run *run, struct path *path, const char *name)
{
    struct term *registers = path->machine.state.registers;
    for (size_t i = 0; i < COUNT_OF(architecture.arguments); i++) {
        struct term argument = registers[architecture.arguments[i]];
        if (i > 0 && !(path->fresh & register_bit(architecture.arguments[i])))
            continue;
        if (is_watched(run, argument) && !prints_address(run, path, name)) {
            note_use(run, path, argument.offset, name ? name : "??");
            return false;
        }
        uint64_t address = argument.offset;
        if (!term_is_constant(argument) || !dry_memory_is_private(&run->memory, address))
            continue;
        dry_memory_forget(&run->memory, (struct range){address, address + OBJECT_REACH},
                          CHANGE_BY_CALLEE);
        if (address != run->question->frame.start)
            dry_memory_write(&run->memory, address, 1, NULL);
    }
    return true;
}

// A compiler that knows the callee keeps values in any register, so pointers that matter are kept.
static void forget_scratch(struct run *run, struct path *path)
{
    uint64_t dropped = register_bit(architecture.result) | register_bit(architecture.arguments[0]);
    for (unsigned i = 0; i < architecture.general_count; i++) {
        struct term *term = &path->machine.state.registers[i];
        if (!(architecture.callee_saved >> i & 1) && i != architecture.sp &&
            (dropped >> i & 1 || !dry_memory_is_private(&run->memory, term->offset)))
            *term = (struct term){ORIGIN_ENTRY + i};
    }
    path->fresh = 0;
}

static void push_caller(struct run *run, struct path *path, uint64_t return_address)
{
    const struct caller *outer = path->caller;
    struct caller *caller = ARENA_NEW(&run->arena, struct caller);
    *caller =
        (struct caller){outer, path->pc, return_address,
                        hash_mix(outer ? outer->hash : 0, path->pc), outer ? outer->depth + 1 : 1};
    memcpy(caller->registers, path->machine.state.registers, sizeof(caller->registers));
    path->caller = caller;
    if (architecture.link_register == NO_REGISTER)
        path->machine.state.registers[architecture.sp].offset -= WORD_SIZE;
}

struct callee {
    uint64_t function; // 0 if it is not known
    const char *name;  // may be NULL
    bool is_own;       // it can be entered
};

// `slot` is the word that the destination was taken from, or 0.
static struct callee callee_at(const struct run *run, uint64_t destination, uint64_t slot)
{
    const struct code_host *code = run->runner->code;
    struct stub stub = destination ? stub_at(code, destination) : (struct stub){0};
    slot = stub.slot ? stub.slot : slot;
    struct callee callee = {stub.slot ? stub.destination : destination};
    const struct symbol *symbol =
        callee.function ? code->symbol_at(code->context, callee.function) : NULL;
    callee.name = slot ? code->import_at(code->context, slot) : NULL;
    callee.name = callee.name || !symbol ? callee.name : symbol->name;
    callee.is_own = symbol && run->question->may_enter(run->question->context, callee.function);
    return callee;
}

static bool comes_back(struct run *run, struct callee callee, uint64_t return_address)
{
    bool is_last = return_address &&
                   code_function_at(run->runner->code, return_address - 1).end == return_address;
    if (!is_last && !function_never_returns(callee.name) &&
        (!callee.is_own || can_return(run->runner, callee.function)))
        return true;
    run->answer.throws = true;
    return false;
}

// `return_address` is 0 for a tail call.
static bool call(struct run *run, struct path *path, struct callee callee, uint64_t return_address)
{
    struct range code =
        callee.is_own ? code_function_at(run->runner->code, callee.function) : (struct range){0};
    bool is_wanted = code.end > code.start && code.end - code.start <= TRIVIAL_FUNCTION;
    for (size_t i = 0; i < COUNT_OF(architecture.arguments); i++)
        is_wanted |= concerns_run(run, path->machine.state.registers[architecture.arguments[i]]);
    if (is_wanted && callee.is_own && (!path->caller || path->caller->depth < CALL_DEPTH_LIMIT)) {
        if (return_address)
            push_caller(run, path, return_address);
        path->pc = callee.function;
        return true;
    }
    if (!pass_over_call(run, path, callee.name) || !comes_back(run, callee, return_address))
        return false;
    forget_scratch(run, path);
    path->pc = return_address;
    return return_address || leave_function(run, path);
}

// A function's cold part has a symbol of its own.
static bool is_local_jump(const struct run *run, uint64_t from, uint64_t to)
{
    const struct code_host *code = run->runner->code;
    const struct symbol *symbol = code->symbol_at(code->context, to);
    if (!symbol)
        return !stub_at(code, to).slot;
    return symbol->address != to || strstr(symbol->name, ".cold") ||
           strstr(symbol->name, ".actor.part") || from - to < symbol->size;
}

static bool jump(struct run *run, struct path *path, const struct instruction *instruction,
                 uint64_t destination)
{
    if (destination && is_local_jump(run, path->pc, destination)) {
        path->pc = destination;
        return true;
    }
    // With the stack as it was on entry, this is a tail call; else it is a switch.
    struct term sp = path->machine.state.registers[architecture.sp];
    uint64_t entry_sp = path->caller ? (uint64_t)path->caller->registers[architecture.sp].offset
                                     : run->memory.stack.start + STACK_REACH;
    if (!destination && (uint64_t)sp.offset + WORD_SIZE < entry_sp) {
        run->answer.is_cut = true;
        return false;
    }
    return call(run, path, callee_at(run, destination, operand_fixed_address(&instruction->source)),
                0);
}

// Makes a path stand for all that come to the same place.
static void generalise(struct run *run, struct path *path)
{
    for (unsigned i = 0; i < architecture.general_count; i++)
        if (!dry_memory_leads_on(&run->memory, path->machine.state.registers[i].offset))
            path->machine.state.registers[i] = (struct term){ORIGIN_ENTRY + i};
    dry_memory_forget(&run->memory, (struct range){0, UINT64_MAX}, CHANGE_BY_LOOP);
}

static bool branch(struct run *run, struct path *path, const struct instruction *instruction)
{
    enum decision decision = machine_decide(&path->machine, instruction);
    if (decision == BRANCH_UNKNOWN) {
        uint64_t place =
            hash_mix(hash_mix(path->caller ? path->caller->hash : 0, path->pc), path->suspensions);
        uint64_t earlier = map_insert(&run->forks, place)->number++;
        if (earlier > EXACT_FORKS)
            return false;
        if (earlier == EXACT_FORKS)
            generalise(run, path);
        vector_push(&run->pending, *path);
        vector_last(&run->pending)->pc += instruction->length;
        vector_last(&run->pending)->stores = run->memory.stores;
    }
    if (decision != BRANCH_NOT_TAKEN)
        return jump(run, path, instruction, instruction_destination(instruction));
    path->pc += instruction->length;
    return true;
}

static bool access_memory(struct run *run, struct path *path, const struct instruction *instruction,
                          struct effect effect)
{
    const struct dry_question *question = run->question;
    bool counts =
        instruction->writes_memory || (instruction->reads_memory && !question->ignores_reads);
    if (counts && is_watched(run, effect.place)) {
        note_use(run, path, effect.place.offset, NULL);
        return false;
    }
    if (!instruction->writes_memory || !instruction_memory(instruction))
        return true;
    uint64_t address = effect.place.offset, value = effect.stored.offset;
    if (term_is_constant(effect.place)) {
        dry_memory_write(&run->memory, address, instruction_memory(instruction)->size,
                         term_is_constant(effect.stored) ? &value : NULL);
        path->has_new_label |= question->label.size > 0 && address == question->label.address;
    }
    if (!is_watched(run, effect.stored) || dry_memory_is_private(&run->memory, address))
        return true;
    run->answer.escapes = true;
    if (question->counts_escapes)
        note_use(run, path, value, NULL);
    return !question->counts_escapes;
}

static bool take_step(struct run *run, struct path *path, const struct instruction *instruction)
{
    struct term *registers = path->machine.state.registers;
    const struct operand *source = &instruction->source;
    struct term result = registers[architecture.result];
    struct effect effect = machine_step(&path->machine, instruction, run->steps++);
    if (!access_memory(run, path, instruction, effect))
        return false;
    uint64_t destination = term_is_constant(effect.stored) ? effect.stored.offset : 0;
    switch (instruction->operation) {
    case OP_CALL:
        registers[architecture.result] = result;
        return call(run, path, callee_at(run, destination, operand_fixed_address(source)),
                    path->pc + instruction->length);
    case OP_JUMP:
        return jump(run, path, instruction, destination);
    case OP_BRANCH:
        return branch(run, path, instruction);
    case OP_RETURN:
        return leave_function(run, path);
    case OP_TRAP:
        run->answer.throws = true;
        return false;
    case OP_PUSH: {
        bool is_known =
            source->kind == OPERAND_REGISTER && term_is_constant(registers[source->base]);
        uint64_t value = is_known ? registers[source->base].offset : 0;
        dry_memory_write(&run->memory, registers[architecture.sp].offset, WORD_SIZE,
                         is_known ? &value : NULL);
        return true;
    }
    default:
        path->fresh = (path->fresh & ~instruction->uses) | instruction->clobbers;
        return true;
    }
}

static void follow(struct run *run, struct path *path)
{
    run->memory.stores = path->stores;
    for (;;) {
        const struct decoded *decoded = decode(run->runner, path->pc);
        if (decoded->count == 0 || ++path->steps > PATH_STEP_LIMIT || run->steps > STEP_LIMIT) {
            run->answer.is_cut = true;
            return;
        }
        for (size_t i = 0; i < decoded->count; i++)
            if (!take_step(run, path, &decoded->parts[i]))
                return;
        if (decoded->parts[0].operation < OP_CALL)
            path->pc += decoded->parts[0].length;
    }
}

struct dry_answer dry_run(struct dry_runner *runner, const struct dry_question *question)
{
    uint64_t sp = empty_stack;
    registers_get(&question->start, architecture.sp, &sp);
    struct run run = {runner, question};
    run.memory = (struct dry_memory){
        question, runner->code, {sp - STACK_REACH, sp + STACK_REACH}, &run.arena};
    run.view = (struct code_host){.read = read_for_machine, .context = &run.memory};
    struct path path = {0};
    enter(&run, &path, &question->start);
    struct instruction last;
    if (!question->starts_after_call || !call_before(runner->code, path.pc, &last) ||
        comes_back(&run, callee_at(&run, instruction_destination(&last), 0), path.pc))
        follow(&run, &path);
    while (run.pending.count > 0 && !(run.answer.uses && run.answer.avoids)) {
        path = run.pending.items[--run.pending.count];
        follow(&run, &path);
    }
    vector_deinit(&run.pending);
    map_deinit(&run.slots);
    map_deinit(&run.forks);
    arena_deinit(&run.arena);
    return run.answer;
}
