#include "model/rust/moves.h"

#include "code/callee.h"
#include "model/rust/machine_code.h"
#include "model/rust/states.h"

enum {
    FLAG_LIMIT = 64,
    DROP_STEP_LIMIT = 1 << 17,
    VISIT_LIMIT = 16,
    TYPE_NESTING_LIMIT = 64,
};

// The code that drops one state, run with only its discriminant and drop flags known.
struct drop_run {
    struct flow flow;
    const struct rust_type *type;
    const struct rust_point *point;
    uint64_t flags;
    bool *is_dropped;
    bool is_lost;             // at a jump that could not be followed
    struct map paths, visits; // by step, with and without the registers
    VECTOR_OF(struct branch); // yet to be followed
};

struct branch {
    uint32_t step;
    struct machine machine;
};

static bool known_byte(const struct drop_run *run, uint64_t offset, uint8_t *out)
{
    if (offset - run->type->state_offset < run->type->state_size) {
        *out = run->point->index >> 8 * (offset - run->type->state_offset);
        return true;
    }
    for (size_t i = 0, flag = 0; i < run->point->slot_count && flag < FLAG_LIMIT; i++) {
        const struct slot *slot = &run->point->slots[i];
        *out = run->flags >> flag & 1;
        if (slot->kind == SLOT_DROP_FLAG && slot->offset == offset)
            return true;
        flag += slot->kind == SLOT_DROP_FLAG;
    }
    return false;
}

static void note_touch(struct drop_run *run, struct term place, uint64_t size)
{
    for (size_t i = 0; i < run->point->slot_count && term_is_frame(place); i++) {
        const struct slot *slot = &run->point->slots[i];
        run->is_dropped[i] |= (uint64_t)place.offset < slot->offset + slot->size &&
                              slot->offset < place.offset + size;
    }
}

// Takes a step, in which a load of the discriminant or of a flag gives its value.
static struct effect take_step(struct drop_run *run, struct machine *machine, uint32_t step)
{
    const struct instruction *instruction = &run->flow.steps.items[step].instruction;
    const struct operand *memory = instruction_memory(instruction);
    if (!memory || !instruction->reads_memory)
        return machine_step(machine, instruction, step);
    struct machine trial = *machine;
    struct term place = machine_step(&trial, instruction, step).place;
    uint64_t value = 0;
    bool is_known = term_is_frame(place) && memory->size <= sizeof(value);
    for (unsigned i = 0; i < memory->size && is_known; i++)
        is_known = known_byte(run, place.offset + i, (uint8_t *)&value + i);
    if (!is_known)
        note_touch(run, place, memory->size ?: 1);
    machine->probe.offset = is_known ? (uint64_t)place.offset : UINT64_MAX;
    machine->probe.value = value;
    return machine_step(machine, instruction, step);
}

// A callee that is given a member's address drops it. To free or overwrite the future itself is not
// to drop the member at its start; Rust's allocator is given the size too.
static void note_call(struct drop_run *run, const struct machine *machine, uint32_t step)
{
    struct term argument = machine->state.registers[architecture.arguments[0]];
    struct term size = machine->state.registers[architecture.arguments[1]];
    const char *callee = flow_callee_name(&run->flow, step) ?: "";
    bool has_size =
        term_is_constant(size) && !size.is_stale && (uint64_t)size.offset >= run->type->base.size;
    if (!argument.is_stale && !(argument.offset == 0 && has_size) && !same_string(callee, "free") &&
        !same_string(callee, "memcpy"))
        note_touch(run, argument, 1);
}

// Paths that end alike are merged by the compiler, with the member's offset in a register. So a
// step is taken again where such a register differs, though not for every turn of a loop.
static bool is_new_path(struct drop_run *run, const struct machine *machine, uint32_t step)
{
    uint64_t key = hash_scramble(step + 1);
    for (unsigned i = 0; i < architecture.general_count; i++) {
        struct term term = machine->state.registers[i];
        if ((term_is_frame(term) || term_is_constant(term)) &&
            (uint64_t)term.offset < run->type->base.size)
            key = hash_mix(hash_mix(key, i), term.offset);
    }
    return map_add(&run->paths, key) && map_insert(&run->visits, step)->number++ < VISIT_LIMIT;
}

static void follow_branch(struct drop_run *run, struct branch branch)
{
    struct flow *flow = &run->flow;
    struct machine *machine = &branch.machine;
    for (uint32_t step = branch.step;
         step < flow->steps.count && is_new_path(run, machine, step);) {
        const struct instruction *instruction = &flow->steps.items[step].instruction;
        bool is_call = flow_calls(flow, step);
        if (is_call)
            note_call(run, machine, step);
        struct effect effect = take_step(run, machine, step);
        run->is_lost |= run->paths.count > DROP_STEP_LIMIT;
        if (run->is_lost || instruction->operation >= OP_RETURN ||
            flow->steps.items[step].never_returns || (is_call && instruction->operation == OP_JUMP))
            return;
        if (instruction->operation == OP_JUMP && term_is_constant(effect.stored)) {
            step = flow_step_at(flow, effect.stored.offset);
        } else if (instruction->operation == OP_JUMP) {
            // A table of jumps, by the variant of some member.
            vector_each (next, &flow_block_of(flow, step)->successors)
                vector_push(run, (struct branch){flow->blocks.items[*next].first, *machine});
            return;
        } else if (instruction->operation == OP_BRANCH) {
            enum decision decision = machine_decide(machine, instruction);
            uint32_t taken = flow_step_at(flow, instruction_destination(instruction));
            if (decision != BRANCH_NOT_TAKEN && taken == NO_STEP)
                note_call(run, machine, step);
            if (decision == BRANCH_UNKNOWN)
                vector_push(run, (struct branch){taken, *machine});
            step = decision == BRANCH_TAKEN ? taken : step + 1;
        } else {
            step++;
        }
    }
}

// In an inlined copy, the future is wherever the discriminant is loaded from.
static bool start_inlined(struct drop_run *run, const struct scope *drop, struct branch *out)
{
    out->step = find_state_load(&run->flow, drop, run->type);
    if (out->step == NO_STEP)
        return false;
    out->machine = flow_machine_at(&run->flow, out->step);
    struct term state = run->flow.steps.items[out->step].effect.place;
    for (unsigned i = 0; i < architecture.general_count; i++) {
        struct term *term = &out->machine.state.registers[i];
        if (term->origin == state.origin)
            *term = (struct term){ORIGIN_FRAME, .is_stale = term->is_stale,
                                  .offset = term->offset - state.offset +
                                            (int64_t)run->type->state_offset};
    }
    return !state.is_indexed;
}

static bool run_drop(struct rust *rust, struct drop_run *run)
{
    const struct scope *drop = function_index_drop(rust_functions(rust), run->type->type);
    if (!drop || !read_function(rust, drop->ranges[0].start, &run->flow))
        return false;
    struct branch first = {run->flow.entry, flow_machine_at(&run->flow, run->flow.entry)};
    if (drop->kind == SCOPE_FUNCTION)
        first.machine.state.registers[architecture.arguments[0]] = (struct term){ORIGIN_FRAME};
    else if (!start_inlined(run, drop, &first))
        return false;
    first.machine.probe.size = 1;
    first.machine.probe.offset = UINT64_MAX;
    vector_push(run, first);
    while (run->count > 0 && !run->is_lost)
        follow_branch(run, run->items[--run->count]);
    // If even what is awaited is not dropped, this copy was compiled for another state.
    for (size_t i = 0; i < run->point->slot_count; i++) {
        const struct slot *slot = &run->point->slots[i];
        run->is_lost |= slot->kind == SLOT_AWAITEE && !run->is_dropped[i] &&
                        starts_with(slot->type->name ?: "", "Pin<alloc::boxed::Box<");
    }
    return !run->is_lost;
}

const struct moves *moves_at(struct rust *rust, struct reader *reader, struct rust_point *point,
                             uint64_t address)
{
    uint64_t flags = 0;
    for (size_t i = 0, flag = 0; i < point->slot_count && flag < FLAG_LIMIT; i++) {
        uint8_t byte = 0;
        if (point->slots[i].kind != SLOT_DROP_FLAG)
            continue;
        reader_read(reader, address + point->slots[i].offset, &byte, 1);
        flags |= (uint64_t)(byte & 1) << flag++;
    }
    for (const struct moves *known = point->moves; known; known = known->next)
        if (known->flags == flags)
            return known;

    pthread_mutex_lock(&model_preparation);
    struct drop_run run = {
        .type = CONTAINER_OF(point->base.type, struct rust_type, base),
        .point = point,
        .flags = flags,
        .is_dropped = arena_allocate(&rust->arena, point->slot_count, sizeof(bool)),
    };
    struct moves *moves = ARENA_NEW(&rust->arena, struct moves);
    *moves = (struct moves){run_drop(rust, &run), run.is_dropped, flags, point->moves};
    point->moves = moves;
    pthread_mutex_unlock(&model_preparation);
    flow_deinit(&run.flow);
    map_deinit(&run.paths);
    map_deinit(&run.visits);
    free(run.items);
    return moves;
}

static bool needs_drop(struct rust *rust, const struct type *type, unsigned depth)
{
    const struct map_entry *known = map_find(&rust->needs_drop, (uintptr_t)type);
    if (known || depth > TYPE_NESTING_LIMIT)
        return known && known->number;
    const char *name = type->name ?: "";
    bool needs = starts_with(name, "alloc::boxed::Box<") || starts_with(name, "Unique<") ||
                 starts_with(name, "Arc<") || starts_with(name, "Rc<");
    if (type->kind == TYPE_ARRAY)
        needs = needs_drop(rust, type_target(type), depth + 1);
    if (type->kind == TYPE_STRUCT && !starts_with(name, "ManuallyDrop<")) {
        const struct variants *variants = type_variants(type);
        const struct member *members;
        needs = needs || function_index_knows_drop(rust_functions(rust), type);
        for (size_t i = type_members(type, &members); i-- > 0 && !needs;)
            needs = needs_drop(rust, members[i].type, depth + 1);
        for (size_t i = 0; i < variants->count && !needs; i++)
            needs = needs_drop(rust, variants->items[i].member.type, depth + 1);
    }
    map_insert(&rust->needs_drop, (uintptr_t)type)->number = needs;
    return needs;
}

bool type_needs_drop(struct rust *rust, const struct type *type)
{
    return needs_drop(rust, type, 0);
}
