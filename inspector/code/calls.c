#include "code/calls.h"

#include <string.h>

#include "base/text.h"
#include "code/machine.h"

enum {
    STUB_LENGTH_LIMIT = 8, // instructions
    STUB_LIMIT = 4,        // stubs in a row
    TAIL_CALL_LIMIT = 16,  // functions to look through
    SHORT_FUNCTION = 1024,
    LONGEST_FUNCTION = 64 * 1024,
};

bool call_before(const struct code_host *code, uint64_t address, struct instruction *out)
{
    if (address % architecture.shortest_instruction != 0 || !code_holds(code, address - 1))
        return false;
    for (const uint8_t *length = architecture.call_lengths; *length; length++) {
        uint8_t bytes[LONGEST_INSTRUCTION];
        struct instruction parts[PART_LIMIT];
        if (!code_read(code, address - *length, bytes, *length) ||
            architecture.decode(bytes, *length, address - *length, parts) == 0)
            continue;
        *out = parts[0];
        // The last bytes of an indirect call and what precedes it can look like a direct one.
        uint64_t callee = instruction_destination(out);
        if (out->length == *length && out->operation == OP_CALL &&
            (!callee || code_holds(code, callee)))
            return true;
    }
    return false;
}

bool follows_call(const struct code_host *code, uint64_t address)
{
    struct instruction call;
    return call_before(code, address, &call);
}

// Follows a pointer at a fixed address too.
static uint64_t branch_target(const struct code_host *code, const struct instruction *branch)
{
    uint64_t slot = operand_fixed_address(&branch->source), target;
    return slot && code_word(code, slot, &target) ? target : instruction_destination(branch);
}

struct stub stub_at(const struct code_host *code, uint64_t address)
{
    SCOPED(map_deinit) struct map slots = {0};
    struct machine machine = {.code = code,
                              .frame_slots = &slots,
                              .reads_any_word = true,
                              .state = machine_entry(NO_REGISTER, 0)};
    struct instruction next;
    struct effect effect;
    uint64_t slot = 0;
    for (uint32_t step = 0;
         step < STUB_LENGTH_LIMIT && machine_execute(&machine, address, &step, &next, &effect);
         address += next.length) {
        if (next.reads_memory)
            slot = term_is_constant(effect.place) ? effect.place.offset : 0;
        if (next.operation == OP_JUMP)
            return (struct stub){term_is_constant(effect.stored) ? effect.stored.offset : 0, slot};
        bool prepares = next.clobbers && !(next.clobbers & ~architecture.stub_registers);
        if (next.operation != OP_NOTHING && !prepares)
            break;
    }
    return (struct stub){0};
}

uint64_t skip_stubs(const struct code_host *code, uint64_t address)
{
    for (unsigned i = 0; i < STUB_LIMIT; i++) {
        uint64_t target = stub_at(code, address).destination;
        if (target == 0)
            break;
        address = target;
    }
    return address;
}

uint64_t call_target(const struct code_host *code, uint64_t return_address)
{
    struct instruction call;
    uint64_t target = call_before(code, return_address, &call) ? branch_target(code, &call) : 0;
    return target ? skip_stubs(code, target) : 0;
}

// The functions that a call may end up in.
struct reach {
    struct range functions[TAIL_CALL_LIMIT];
    size_t count;
};

// False if it cannot be told where the address leads.
static bool add_function(const struct code_host *code, uint64_t address, struct reach *reach)
{
    for (size_t i = 0; i < reach->count; i++)
        if (range_holds(reach->functions[i], address))
            return true;
    struct range function = code_function_at(code, address);
    // Only a linker's stub, which has no symbol, jumps through a pointer that cannot change.
    if (function.start == function.end)
        function = code_function_at(code, stub_at(code, address).destination);
    uint64_t size = function.end - function.start;
    if (size == 0 || size > LONGEST_FUNCTION || reach->count == TAIL_CALL_LIMIT)
        return false;
    reach->functions[reach->count++] = function;
    return true;
}

// The same for a direct branch, but not through a stub, whose resolver changes registers.
static bool add_own_function(const struct code_host *code, const struct instruction *branch,
                             struct reach *reach)
{
    uint64_t target = instruction_destination(branch);
    return range_holds(code_function_at(code, target), target) && add_function(code, target, reach);
}

static bool is_jump(const struct instruction *instruction)
{
    return instruction->operation == OP_JUMP || instruction->operation == OP_BRANCH;
}

// As a retpoline does, to jump by returning.
static bool replaces_return_address(const struct instruction *instruction)
{
    const struct operand *to = &instruction->target;
    return architecture.link_register == NO_REGISTER && instruction->operation == OP_MOVE &&
           to->kind == OPERAND_MEMORY && to->base == architecture.sp;
}

// False if it cannot be told where the function jumps to.
static bool add_tail_calls(const struct code_host *code, struct range function, struct reach *reach)
{
    struct instruction next;
    bool may_run_on = true, has_new_return = false;
    for (uint64_t at = function.start; at < function.end; at += next.length) {
        if (!code_instruction_at(code, at, &next))
            return false;
        if (is_jump(&next) && (!instruction_destination(&next) ||
                               !add_function(code, instruction_destination(&next), reach)))
            return false;
        if (next.operation == OP_RETURN && has_new_return)
            return false;
        has_new_return = replaces_return_address(&next);
        if (next.operation != OP_NOTHING)
            may_run_on = next.operation < OP_CALL || next.operation == OP_BRANCH;
    }
    return !may_run_on;
}

bool call_can_reach(const struct code_host *code, uint64_t return_address, uint64_t pc)
{
    struct instruction call;
    if (!call_before(code, return_address, &call))
        return false;
    struct reach reach = {.count = 0};
    if (!instruction_destination(&call) ||
        !add_function(code, instruction_destination(&call), &reach))
        return true;
    for (size_t i = 0; i < reach.count; i++)
        if (range_holds(reach.functions[i], pc) ||
            !add_tail_calls(code, reach.functions[i], &reach))
            return true;
    return false;
}

uint64_t call_preserves(const struct code_host *code, uint64_t return_address)
{
    struct instruction next;
    struct reach reach = {.count = 0};
    if (!call_before(code, return_address, &next) || !add_own_function(code, &next, &reach))
        return 0;
    uint64_t preserved =
        ((UINT64_C(1) << architecture.general_count) - 1) &
        ~(architecture.callee_saved | architecture.stub_registers | register_bit(architecture.sp) |
          register_bit(architecture.link_register));
    bool has_new_return = false;
    for (size_t i = 0; i < reach.count; i++) {
        for (uint64_t at = reach.functions[i].start; at < reach.functions[i].end && preserved;
             at += next.length) {
            if (!code_instruction_at(code, at, &next))
                return 0;
            if (next.operation == OP_SYSTEM_CALL ||
                (next.operation == OP_RETURN && has_new_return) ||
                ((next.operation == OP_CALL || is_jump(&next)) &&
                 !add_own_function(code, &next, &reach)))
                return 0;
            has_new_return = replaces_return_address(&next);
            preserved &= ~(uint64_t)next.clobbers;
        }
    }
    return preserved;
}

struct range code_addresses_taken(const struct code_host *code, uint64_t function)
{
    struct range taken = {0};
    SCOPED(map_deinit) struct map slots = {0};
    struct machine machine = {code, &slots, .reads_any_word = true,
                              .state = machine_entry(NO_REGISTER, 0)};
    struct instruction next;
    struct effect effect;
    uint32_t step = 0;
    for (uint64_t at = function;
         at < function + SHORT_FUNCTION && machine_execute(&machine, at, &step, &next, &effect) &&
         next.operation != OP_RETURN;
         at += next.length) {
        struct term value = next.target.kind == OPERAND_REGISTER
                                ? machine.state.registers[next.target.base]
                                : effect.stored;
        bool takes =
            (next.operation == OP_ADDRESS || next.operation == OP_MOVE) && term_is_constant(value);
        // The first of the two steps that make an address names only a page.
        bool is_page =
            architecture.longest_instruction < WORD_SIZE && value.offset % PAGE_BYTES == 0;
        uint64_t address = takes && !is_page ? value.offset : 0;
        if (address == 0 || !code_holds(code, address))
            continue;
        taken.start = taken.end ? min_u64(taken.start, address) : address;
        taken.end = max_u64(taken.end, address + 1);
    }
    return taken;
}

bool function_never_returns(const char *name)
{
    static const char *const names[] = {
        "abort",           "exit",        "__assert_fail", "__stack_chk_fail",
        "_Unwind_Resume",  "__cxa_throw", "__cxa_rethrow", "__clang_call_terminate",
        "_ZSt9terminatev",
    };
    if (!name)
        return false;
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (strcmp(name, names[i]) == 0)
            return true;
    if (starts_with(name, "_ZSt") || starts_with(name, "_ZNSt"))
        return strstr(name, "__throw_") || strstr(name, "__glibcxx_assert_fail") ||
               strstr(name, "17rethrow_exception");
    return starts_with(name, "__asan_report_") && !ends_with(name, "_noabort");
}
