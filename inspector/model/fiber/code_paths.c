#include "model/fiber/code_paths.h"

#include "code/calls.h"
#include "code/machine.h"

enum {
    // A switch, a wrapper of one and a fiber's trampoline are all far shorter.
    INSTRUCTION_LIMIT = 600,
};

struct code_path {
    uint64_t address;
    struct machine_state state;
    struct term places[REGISTER_LIMIT]; // where each of the caller's registers has been stored
    struct term sp_place;               // likewise the stack pointer, if not on the stack
    int64_t saved_sp, last_sp;          // offsets from the stack pointer on entry
    bool has_called, has_left;
    bool hands_sp_over; // to the other stack, in a register
};

struct exploration {
    struct fibers *fibers;
    struct machine machine;
    struct map seen;
    struct {
        VECTOR_OF(struct code_path);
    } pending;
    struct {
        VECTOR_OF(struct call_site);
    } calls;
    struct code_paths result;
    uint32_t step;
};

static struct code_path path_at_entry(uint64_t address)
{
    return (struct code_path){address, machine_entry(NO_REGISTER, 0)};
}

// Where a call pushes its return address, that goes by the name of pc.
static unsigned return_register(void)
{
    return architecture.link_register == NO_REGISTER ? architecture.pc : architecture.link_register;
}

static void note_store(struct code_path *path, struct term place, struct term value)
{
    if (place.is_indexed || value.is_indexed)
        return;
    unsigned number = value.origin - ORIGIN_ENTRY;
    if (number < REGISTER_LIMIT && value.offset == 0 && !path->places[number].origin)
        path->places[number] = place;
    // Some routines save the stack pointer that their caller will have after the return.
    bool is_sp = value.origin == ORIGIN_STACK &&
                 (value.offset == path->last_sp || value.offset == path->last_sp + WORD_SIZE);
    if (is_sp && place.origin != ORIGIN_STACK) {
        path->sp_place = place;
        path->saved_sp = value.offset;
    }
}

static bool is_sp_in_register(const struct code_path *path, const struct machine_state *state)
{
    for (unsigned number = 0; number < architecture.general_count; number++)
        if (number != architecture.frame_pointer &&
            term_equals(state->registers[number],
                        (struct term){ORIGIN_STACK, .offset = path->last_sp}))
            return true;
    return false;
}

static struct effect take_step(struct exploration *exploration, struct code_path *path,
                               const struct instruction *part)
{
    struct machine *machine = &exploration->machine;
    struct term *registers = machine->state.registers, sp = registers[architecture.sp];
    struct term source =
        part->source.kind == OPERAND_REGISTER ? registers[part->source.base] : (struct term){0};
    if (sp.origin == ORIGIN_STACK)
        path->last_sp = sp.offset;
    struct effect effect = machine_step(machine, part, exploration->step++);
    struct term read = part->operation == OP_POP ? sp
                       : part->reads_memory      ? effect.place
                                                 : (struct term){0};
    if (architecture.link_register == NO_REGISTER && part->target.kind == OPERAND_REGISTER &&
        term_equals(read, (struct term){ORIGIN_STACK}))
        registers[part->target.base] = (struct term){ORIGIN_ENTRY + architecture.pc};

    bool loads_sp =
        instruction_loads_stack_pointer(part) && registers[architecture.sp].origin != ORIGIN_STACK;
    if (part->operation == OP_PUSH)
        note_store(path, registers[architecture.sp], source);
    else if (part->writes_memory && part->target.size == WORD_SIZE)
        note_store(path, effect.place, loads_sp ? sp : effect.stored); // an exchange does both
    if (loads_sp && sp.origin == ORIGIN_STACK && !path->has_left) {
        path->has_left = true;
        path->hands_sp_over = is_sp_in_register(path, &machine->state);
    }
    return effect;
}

static struct saved_place saved_place(const struct code_path *path, struct term place)
{
    if (place.origin == ORIGIN_STACK)
        return (struct saved_place){SAVED_ON_STACK, place.offset};
    if (place.origin && place.origin == path->sp_place.origin)
        return (struct saved_place){SAVED_IN_RECORD, place.offset - path->sp_place.offset};
    return (struct saved_place){SAVED_NOWHERE};
}

static void note_saving(struct exploration *exploration, const struct code_path *path)
{
    exploration->result.loads_stack_pointer |= path->has_left;
    if (exploration->result.saving || (!path->sp_place.origin && !path->hands_sp_over))
        return;
    struct saving saving = {path->sp_place.origin ? path->saved_sp : path->last_sp,
                            .switches = path->has_left};
    for (unsigned number = 0; number < architecture.general_count; number++) {
        if (architecture.callee_saved >> number & 1)
            saving.registers[number] = saved_place(path, path->places[number]);
        saving.uses_record |= saving.registers[number].in == SAVED_IN_RECORD;
    }
    struct saved_place *pc = &saving.registers[architecture.pc];
    *pc = saved_place(path, path->places[return_register()]);
    if (saving.switches && architecture.link_register == NO_REGISTER && pc->in != SAVED_IN_RECORD)
        *pc = (struct saved_place){SAVED_ON_STACK, 0};
    if (saving.switches ? pc->in != SAVED_NOWHERE : pc->in == SAVED_IN_RECORD && !path->has_called)
        exploration->result.saving =
            arena_copy(&exploration->fibers->arena, &saving, 1, sizeof(saving));
}

uint64_t direct_callee(struct fibers *fibers, uint64_t return_address)
{
    const struct code_host *code = fibers_code(fibers);
    struct instruction call;
    if (!call_before(code, return_address, &call))
        return 0;
    uint64_t slot = operand_fixed_address(&call.source);
    return slot && !code->import_at(code->context, slot) ? 0 : call_target(code, return_address);
}

// Returns whether the path goes on after the call.
static bool note_call(struct exploration *exploration, const struct instruction *call)
{
    const struct code_host *code = exploration->machine.code;
    uint64_t next = call->address + call->length, called = instruction_destination(call);
    uint64_t slot = called ? stub_at(code, called).slot : operand_fixed_address(&call->source);
    const struct symbol *symbol = called && !slot ? code->symbol_at(code->context, called) : NULL;
    const char *name = slot ? code->import_at(code->context, slot) : symbol ? symbol->name : NULL;
    bool never_returns =
        function_never_returns(name) || code_function_at(code, call->address).end == next;
    vector_push(&exploration->calls,
                {next, direct_callee(exploration->fibers, next), never_returns});
    return !never_returns;
}

// Returns whether the path goes on. It has by then moved to where it does.
static bool change_course(struct exploration *exploration, struct code_path *path,
                          const struct instruction *last, struct effect effect)
{
    struct code_paths *result = &exploration->result;
    struct machine *machine = &exploration->machine;
    bool is_at_entry_depth =
        term_equals(machine->state.registers[architecture.sp], (struct term){ORIGIN_STACK});
    path->state = machine->state;
    if (last->operation == OP_BRANCH) {
        vector_push(&exploration->pending, *path);
        vector_last(&exploration->pending)->address = instruction_destination(last);
        return true;
    }
    if (path->has_left || last->operation == OP_RETURN) {
        result->may_return |= !path->has_left;
        result->may_return_without_call |= !path->has_left && !path->has_called;
        note_saving(exploration, path);
        return false;
    }
    if (last->operation == OP_CALL) {
        path->has_called = true;
        return note_call(exploration, last);
    }
    if (last->operation == OP_JUMP && !term_is_constant(effect.stored)) {
        result->may_return = true;
        result->jumps_through_pointer |= is_at_entry_depth;
    }
    if (last->operation != OP_JUMP || !term_is_constant(effect.stored))
        return false;
    // Before a tail call the caller's registers are put back, in ways that the machine may not see.
    if (is_at_entry_depth && !path->sp_place.origin)
        *path = path_at_entry(0);
    path->address = effect.stored.offset;
    machine->state = path->state;
    return true;
}

static void follow(struct exploration *exploration, struct code_path path)
{
    exploration->machine.state = path.state;
    while (map_add(&exploration->seen, path.address)) {
        struct instruction parts[PART_LIMIT];
        size_t count = code_parts_at(exploration->machine.code, path.address, parts);
        if (count == 0 || exploration->seen.count > INSTRUCTION_LIMIT) {
            exploration->result.may_return = true;
            return;
        }
        struct effect effect;
        for (size_t i = 0; i < count; i++)
            effect = take_step(exploration, &path, &parts[i]);
        path.address += parts->length;
        if (parts->operation >= OP_CALL && !change_course(exploration, &path, parts, effect))
            return;
    }
}

const struct code_paths *code_paths_from(struct fibers *fibers, uint64_t address)
{
    struct code_paths *paths = map_get(&fibers->code_paths, address);
    if (paths)
        return paths;
    SCOPED(map_deinit) struct map slots = {0};
    struct exploration exploration = {
        fibers, {.code = fibers_code(fibers), .frame_slots = &slots, .reads_any_word = true}};
    vector_push(&exploration.pending, path_at_entry(address));
    while (exploration.pending.count > 0)
        follow(&exploration, exploration.pending.items[--exploration.pending.count]);

    paths = arena_copy(&fibers->arena, &exploration.result, 1, sizeof(*paths));
    paths->call_count = exploration.calls.count;
    paths->calls = arena_copy(&fibers->arena, exploration.calls.items, paths->call_count,
                              sizeof(*paths->calls));
    map_deinit(&exploration.seen);
    vector_deinit(&exploration.pending);
    vector_deinit(&exploration.calls);
    return map_insert(&fibers->code_paths, address)->pointer = paths;
}

const struct call_site *code_paths_call(const struct code_paths *paths, uint64_t return_address)
{
    for (size_t i = 0; i < paths->call_count; i++)
        if (paths->calls[i].return_address == return_address)
            return &paths->calls[i];
    return NULL;
}
