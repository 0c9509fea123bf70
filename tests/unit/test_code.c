// The decoders, the machine and the data-flow analysis, on small pieces of each processor's code.
#include <elf.h>
#include <string.h>

#include "code/calls.h"
#include "code/flow.h"
#include "code/frame_layout.h"
#include "code/getter.h"
#include "code_samples.h"
#include "unit.h"

enum {
    START = 0x10000,
    OBJECT = START + 0x800,
};

static uint8_t memory[PAGE_BYTES];

static bool read_memory(void *context, uint64_t address, void *out, size_t size)
{
    (void)context;
    bool is_inside = size <= sizeof(memory) && address - START <= sizeof(memory) - size;
    if (is_inside)
        memcpy(out, memory + (address - START), size);
    return is_inside;
}

static bool is_code(void *context, uint64_t address)
{
    (void)context;
    return address - START < sizeof(memory);
}

static const struct symbol *no_symbol(void *context, uint64_t address)
{
    (void)context, (void)address;
    return NULL;
}

static const char *no_import(void *context, uint64_t slot)
{
    (void)context, (void)slot;
    return NULL;
}

static const struct code_host code = {read_memory, is_code, no_symbol, no_import};

static void load_bytes(unsigned machine, const void *bytes, size_t size)
{
    architecture = *processor_of_machine(machine);
    memset(memory, 0, sizeof(memory));
    memcpy(memory, bytes, size);
}

#define LOAD(sample)                                                                               \
    load_bytes(sizeof((sample)[0]) == 1 ? EM_X86_64 : EM_AARCH64, sample, sizeof(sample))

static struct machine start_machine(struct map *slots)
{
    return (struct machine){&code, slots, .state = machine_entry(NO_REGISTER, 0)};
}

static void constants_are_computed(void **state)
{
    (void)state;
    static const uint64_t expected[] = {
        0x5555555512345555, 0x23,       0xfffffffd, -3,   0x23 - 12, 0xffffffd0,
        0x5500550012005500, 0xfffffff2, 1,          0x24, 0x23,      0};
    LOAD(arm_sums);
    SCOPED(map_deinit) struct map slots = {0};
    struct machine machine = start_machine(&slots);
    struct instruction instruction;
    struct effect effect;
    uint32_t step = 0;
    for (uint64_t at = START; at < START + sizeof(arm_sums); at += instruction.length)
        assert_true(machine_execute(&machine, at, &step, &instruction, &effect));
    for (size_t i = 0; i < COUNT_OF(expected); i++) {
        assert_true(term_is_constant(machine.state.registers[i]));
        assert_int_equal(machine.state.registers[i].offset, expected[i]);
    }
    // A product is not modelled, so it is known only by the step that made it.
    assert_true(term_step(machine.state.registers[12], &step));
}

static void branches_on_registers_keep_the_flags(void **state)
{
    (void)state;
    static const enum decision expected[] = {BRANCH_NOT_TAKEN, BRANCH_TAKEN,     BRANCH_NOT_TAKEN,
                                             BRANCH_TAKEN,     BRANCH_NOT_TAKEN, BRANCH_UNKNOWN};
    LOAD(arm_tests);
    SCOPED(map_deinit) struct map slots = {0};
    struct machine machine = start_machine(&slots);
    struct instruction instruction;
    struct effect effect;
    size_t branches = 0;
    for (uint32_t step = 0; step < COUNT_OF(arm_tests);) {
        assert_true(machine_execute(&machine, START + 4 * step, &step, &instruction, &effect));
        if (instruction.operation == OP_BRANCH)
            assert_int_equal(machine_decide(&machine, &instruction), expected[branches++]);
    }
    assert_int_equal(branches, COUNT_OF(expected));
}

static void pairs_and_indexing_are_parts(void **state)
{
    (void)state;
    static const struct {
        enum operation operation;
        unsigned base;
        int offset;
        unsigned size;
        uint32_t clobbers;
        bool reads, writes;
    } expected[] = {
        {OP_MOVE, 0, 16, 8, 1 << 1, true}, // first, since the other replaces the base
        {OP_MOVE, 0, 8, 8, 1 << 0, true},      {OP_MOVE, 3, -4, 4, 0, false, true},
        {OP_ADDRESS, 3, -4, 8, 1 << 3},        {OP_MOVE_SIGNED, 5, 0, 2, 1 << 4, true},
        {OP_ADDRESS, 5, 6, 8, 1 << 5},         {OP_OTHER, 8, 0, 8, 1 << 7, true, true},
        {OP_OTHER, 9, 32, 16, 0, false, true}, {OP_OTHER, 9, 48, 16, 0, false, true},
    };
    LOAD(arm_indexing);
    size_t next = 0;
    for (uint64_t at = START; at < START + sizeof(arm_indexing); at += 4) {
        struct instruction parts[PART_LIMIT];
        size_t count = code_parts_at(&code, at, parts);
        for (size_t i = 0; i < count; i++, next++) {
            const struct operand *place = instruction_memory(&parts[i]);
            assert_in_range(next, 0, COUNT_OF(expected) - 1);
            assert_int_equal(parts[i].operation, expected[next].operation);
            assert_int_equal(place->base, expected[next].base);
            assert_int_equal(place->number, expected[next].offset);
            assert_int_equal(place->size, expected[next].size);
            assert_int_equal(parts[i].clobbers, expected[next].clobbers);
            assert_int_equal(parts[i].reads_memory, expected[next].reads);
            assert_int_equal(parts[i].writes_memory, expected[next].writes);
        }
    }
    assert_int_equal(next, COUNT_OF(expected));
}

// Offsets in a sample.
struct resume {
    uint64_t size, cases[2], stores_frame, stores_index;
};

static void check_resume(struct resume resume)
{
    struct flow flow;
    assert_true(flow_read(&flow, &code, &(struct symbol){START, resume.size},
                          (struct flow_start){architecture.arguments[0]}));
    assert_int_equal(flow.first_table_cases, 2);
    const struct index_vector *cases = &flow_block_of(&flow, flow.entry)->successors;
    assert_int_equal(cases->count, 2);
    for (size_t i = 0; i < 2; i++)
        assert_int_equal(flow.blocks.items[cases->items[i]].first,
                         flow_step_at(&flow, START + resume.cases[i]));

    // The frame is still known after a call and a loop.
    const struct step *step = &flow.steps.items[flow_step_at(&flow, START + resume.stores_frame)];
    step += step[1].instruction.part;
    assert_true(term_equals(step->effect.place, (struct term){ORIGIN_FRAME, .offset = 24}));
    assert_true(term_equals(step->effect.stored, (struct term){ORIGIN_FRAME}));

    // Where the cases join, the index is neither's constant; along each, it is its own.
    uint32_t store = flow_step_at(&flow, START + resume.stores_index);
    assert_true(step_writes_frame(&flow.steps.items[store]));
    assert_false(term_is_constant(flow.steps.items[store].effect.stored));
    uint64_t stored = 0;
    vector_each (before, &flow_block_of(&flow, store)->predecessors) {
        uint32_t last = flow.blocks.items[*before].end - 1;
        struct machine machine = flow_machine_at(&flow, last);
        machine_step(&machine, &flow.steps.items[last].instruction, last);
        stored |=
            1U << machine_step(&machine, &flow.steps.items[store].instruction, store).stored.offset;
    }
    assert_int_equal(stored, 1 << 1 | 1 << 2);

    // The stack is balanced at the return.
    uint32_t end = flow_step_at(&flow, START + resume.size - 1);
    assert_true(term_equals(flow_machine_at(&flow, end).state.registers[architecture.sp],
                            (struct term){ORIGIN_STACK}));
    flow_deinit(&flow);
}

static void a_frame_is_followed_through_a_table_and_a_loop(void **state)
{
    (void)state;
    LOAD(x86_resume);
    check_resume((struct resume){0x34, {0x18, 0x1f}, 0x26, 0x2f});
    LOAD(arm_resume);
    check_resume((struct resume){0x58, {0x2c, 0x34}, 0x40, 0x48});
}

static void check_layout(uint64_t return_offset, unsigned saved, int32_t slot, int32_t return_slot)
{
    struct frame_layout layout;
    assert_int_equal(frame_layout_from_code(&code, START + return_offset, true, &layout),
                     LAYOUT_FOUND);
    assert_int_equal(layout.base, architecture.sp);
    assert_int_equal(layout.offset, 48);
    assert_true(layout.saved >> saved & 1 && layout.kept >> architecture.frame_pointer & 1);
    assert_int_equal(layout.slots[saved], slot);
    assert_int_equal(layout.slots[architecture.pc], return_slot);
}

static void a_frames_layout_is_read_from_either_end(void **state)
{
    (void)state;
    const unsigned rbx = 3, x19 = 19;
    // Each is preceded by padding, so that its start can be told.
    const uint64_t padding = 4;
    uint8_t x86[4 + sizeof(x86_frames)] = {0x90, 0x90, 0x90, 0x90};
    memcpy(x86 + padding, x86_frames, sizeof(x86_frames));
    LOAD(x86);
    check_layout(padding + 0x09, rbx, -24, -8);
    check_layout(padding + 0x17, rbx, -24, -8);
    uint32_t arm[1 + COUNT_OF(arm_frames)] = {0xd503201f};
    memcpy(arm + 1, arm_frames, sizeof(arm_frames));
    LOAD(arm);
    check_layout(padding + 0x0c, x19, -24, -16);
    check_layout(padding + 0x20, x19, -24, -16);
}

static void check_getter(uint64_t stub, uint64_t fetch, uint64_t slot)
{
    const uint64_t words[] = {1, 0x1234};
    uint64_t result;
    memcpy(memory + (OBJECT - START), words, sizeof(words));
    assert_int_equal(stub_at(&code, START + stub).slot, START + slot);
    assert_int_equal(skip_stubs(&code, START + stub), START + fetch);
    assert_true(getter_result(&code, START, OBJECT, &result));
    assert_int_equal(result, words[1]);
    assert_false(getter_result(&code, START, 0, &result));
}

static void a_getter_is_followed_through_a_stub(void **state)
{
    (void)state;
    LOAD(x86_getter);
    check_getter(0x13, 0x19, 0x1e);
    LOAD(arm_getter);
    check_getter(0x18, 0x28, 0x30);
}

static void check_switches(size_t size)
{
    struct instruction parts[PART_LIMIT];
    size_t index = 0;
    for (uint64_t at = START; at < START + size; at += parts[0].length, index++) {
        size_t count = code_parts_at(&code, at, parts);
        assert_true(count > 0);
        for (size_t i = 0; i < count; i++)
            assert_int_equal(instruction_loads_stack_pointer(&parts[i]), index < 3);
    }
}

static void a_switch_of_stacks_is_seen(void **state)
{
    (void)state;
    LOAD(x86_stacks);
    check_switches(sizeof(x86_stacks));
    LOAD(arm_stacks);
    check_switches(sizeof(arm_stacks));
}

static void check_random_code(uint64_t seed)
{
    for (size_t at = 0; at < sizeof(memory); at += sizeof(seed)) {
        uint64_t word = next_random(&seed);
        memcpy(memory + at, &word, sizeof(word));
    }
    struct flow flow;
    assert_true(flow_read(&flow, &code, &(struct symbol){START, sizeof(memory)},
                          (struct flow_start){architecture.arguments[0]}));
    vector_each (step, &flow.steps) {
        const struct instruction *part = &step->instruction;
        assert_int_equal(flow_step_at(&flow, part->address), step - flow.steps.items - part->part);
        assert_true(part->part == 0 || (part->operation < OP_CALL && !step->starts_block));
        assert_true(part->target.kind != OPERAND_REGISTER ||
                    part->target.base < architecture.general_count);
        assert_int_equal((uint64_t)(part->clobbers | part->uses) >> architecture.general_count, 0);
    }
    flow_deinit(&flow);
    struct frame_layout layout;
    if (frame_layout_from_code(&code, START + sizeof(memory) / 2, true, &layout) == LAYOUT_FOUND)
        assert_in_range(layout.base, 0, architecture.general_count - 1);
}

static void any_bytes_give_consistent_steps(void **state)
{
    (void)state;
    for (size_t i = 0; processor_at(i); i++) {
        architecture = *processor_at(i);
        for (uint64_t seed = 1; seed <= 100; seed++)
            check_random_code(seed * UINT64_C(0x9e3779b97f4a7c15));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(constants_are_computed),
        cmocka_unit_test(branches_on_registers_keep_the_flags),
        cmocka_unit_test(pairs_and_indexing_are_parts),
        cmocka_unit_test(a_frame_is_followed_through_a_table_and_a_loop),
        cmocka_unit_test(a_frames_layout_is_read_from_either_end),
        cmocka_unit_test(a_getter_is_followed_through_a_stub),
        cmocka_unit_test(a_switch_of_stacks_is_seen),
        cmocka_unit_test(any_bytes_give_consistent_steps),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
