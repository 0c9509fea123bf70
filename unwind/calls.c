#include "unwind/calls.h"

#include "base/x86_64.h"
#include "unwind/instruction.h"

enum {
    CALL_SIZE_LIMIT = 8,
    STUB_LIMIT = 4,       // stubs in a row
    TAIL_CALL_LIMIT = 16, // functions to look through
    SHORT_FUNCTION = 1024,
    LONGEST_FUNCTION = 64 * 1024,
};

bool call_before(const struct unwind_host *host, uint64_t address, struct instruction *out)
{
    static const uint8_t sizes[] = {5, 6, 2, 3, 7, 4, CALL_SIZE_LIMIT};
    if (!host->is_code(host->context, address - 1))
        return false;
    for (size_t i = 0; i < COUNT_OF(sizes); i++)
        if (instruction_within(host, address - sizes[i], sizes[i], out) &&
            out->code.length == sizes[i] && instruction_is(out, ZYDIS_MNEMONIC_CALL) &&
            // The last bytes of an indirect call and what precedes it can look like a direct one.
            (!direct_target(out) || host->is_code(host->context, direct_target(out))))
            return true;
    return false;
}

bool follows_call(const struct unwind_host *host, uint64_t address)
{
    struct instruction call;
    return call_before(host, address, &call);
}

// Follows a pointer at a fixed address too.
static uint64_t branch_target(const struct unwind_host *host, const struct instruction *branch)
{
    uint64_t target = operand_address(branch, 0);
    if (target == 0 || direct_target(branch))
        return target;
    return host_word(host, target, &target) ? target : 0;
}

// Where the code at an address jumps to at once, or 0.
static uint64_t stub_target(const struct unwind_host *host, uint64_t address)
{
    struct instruction first;
    if (!instruction_at(host, address, &first) ||
        (instruction_is(&first, ZYDIS_MNEMONIC_ENDBR64) &&
         !instruction_at(host, address + first.code.length, &first)))
        return 0;
    return instruction_is(&first, ZYDIS_MNEMONIC_JMP) ? branch_target(host, &first) : 0;
}

uint64_t skip_stubs(const struct unwind_host *host, uint64_t address)
{
    for (unsigned i = 0; i < STUB_LIMIT; i++) {
        uint64_t target = stub_target(host, address);
        if (target == 0)
            break;
        address = target;
    }
    return address;
}

uint64_t call_target(const struct unwind_host *host, uint64_t return_address)
{
    struct instruction call;
    uint64_t target = call_before(host, return_address, &call) ? branch_target(host, &call) : 0;
    return target ? skip_stubs(host, target) : 0;
}

// The functions that a call may end up in.
struct reach {
    struct range functions[TAIL_CALL_LIMIT];
    size_t count;
};

// False if it cannot be told where the address leads.
static bool add_function(const struct unwind_host *host, uint64_t address, struct reach *reach)
{
    for (size_t i = 0; i < reach->count; i++)
        if (range_holds(reach->functions[i], address))
            return true;
    struct range function = host->function_at(host->context, address);
    // Only a linker's stub, which has no symbol, jumps through a pointer that cannot change.
    if (function.start == function.end)
        function = host->function_at(host->context, stub_target(host, address));
    uint64_t size = function.end - function.start;
    if (size == 0 || size > LONGEST_FUNCTION || reach->count == TAIL_CALL_LIMIT)
        return false;
    reach->functions[reach->count++] = function;
    return true;
}

// The same for a direct branch, but not through a stub, whose resolver changes registers.
static bool add_own_function(const struct unwind_host *host, const struct instruction *branch,
                             struct reach *reach)
{
    uint64_t target = direct_target(branch);
    return range_holds(host->function_at(host->context, target), target) &&
           add_function(host, target, reach);
}

static bool is_jump(const struct instruction *instruction)
{
    ZydisInstructionCategory category = instruction->code.meta.category;
    return category == ZYDIS_CATEGORY_COND_BR || category == ZYDIS_CATEGORY_UNCOND_BR;
}

// As a retpoline does, to jump by returning.
static bool replaces_return_address(const struct instruction *instruction)
{
    const ZydisDecodedOperand *to = &instruction->operands[0];
    return instruction_is(instruction, ZYDIS_MNEMONIC_MOV) &&
           to->type == ZYDIS_OPERAND_TYPE_MEMORY && to->mem.base == ZYDIS_REGISTER_RSP;
}

// False if it cannot be told where the function jumps to.
static bool add_tail_calls(const struct unwind_host *host, struct range function,
                           struct reach *reach)
{
    struct instruction next;
    bool may_run_on = true, has_new_return = false;
    for (uint64_t at = function.start; at < function.end; at += next.code.length) {
        if (!instruction_at(host, at, &next))
            return false;
        ZydisInstructionCategory category = next.code.meta.category;
        if (is_jump(&next) &&
            (!direct_target(&next) || !add_function(host, direct_target(&next), reach)))
            return false;
        if (category == ZYDIS_CATEGORY_RET && has_new_return)
            return false;
        has_new_return = replaces_return_address(&next);
        if (!instruction_is(&next, ZYDIS_MNEMONIC_NOP))
            may_run_on = category != ZYDIS_CATEGORY_RET && category != ZYDIS_CATEGORY_UNCOND_BR &&
                         category != ZYDIS_CATEGORY_CALL &&
                         !instruction_is(&next, ZYDIS_MNEMONIC_UD2);
    }
    return !may_run_on;
}

bool call_can_reach(const struct unwind_host *host, uint64_t return_address, uint64_t pc)
{
    struct instruction call;
    if (!call_before(host, return_address, &call))
        return false;
    struct reach reach = {.count = 0};
    if (!direct_target(&call) || !add_function(host, direct_target(&call), &reach))
        return true;
    for (size_t i = 0; i < reach.count; i++)
        if (range_holds(reach.functions[i], pc) ||
            !add_tail_calls(host, reach.functions[i], &reach))
            return true;
    return false;
}

static uint64_t registers_written(const struct instruction *instruction)
{
    static const ZydisRegister scratch[] = {
        [X86_RAX] = ZYDIS_REGISTER_RAX, [X86_RDX] = ZYDIS_REGISTER_RDX,
        [X86_RCX] = ZYDIS_REGISTER_RCX, [X86_RSI] = ZYDIS_REGISTER_RSI,
        [X86_RDI] = ZYDIS_REGISTER_RDI, [X86_R8] = ZYDIS_REGISTER_R8,
        [X86_R9] = ZYDIS_REGISTER_R9,   [X86_R10] = ZYDIS_REGISTER_R10,
        [X86_R11] = ZYDIS_REGISTER_R11,
    };
    uint64_t written = 0;
    for (size_t i = 0; i < instruction->code.operand_count; i++) {
        const ZydisDecodedOperand *operand = &instruction->operands[i];
        if (operand->type != ZYDIS_OPERAND_TYPE_REGISTER ||
            !(operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE))
            continue;
        ZydisRegister whole =
            ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, operand->reg.value);
        for (size_t number = 0; number < COUNT_OF(scratch); number++)
            written |= (uint64_t)(whole != ZYDIS_REGISTER_NONE && whole == scratch[number])
                       << number;
    }
    return written;
}

uint64_t call_preserves(const struct unwind_host *host, uint64_t return_address)
{
    struct instruction next;
    struct reach reach = {.count = 0};
    if (!call_before(host, return_address, &next) || !add_own_function(host, &next, &reach))
        return 0;
    uint64_t preserved = 1 << X86_RAX | 1 << X86_RDX | 1 << X86_RCX | 1 << X86_RSI | 1 << X86_RDI |
                         1 << X86_R8 | 1 << X86_R9 | 1 << X86_R10 | 1 << X86_R11;
    bool has_new_return = false;
    for (size_t i = 0; i < reach.count; i++) {
        for (uint64_t at = reach.functions[i].start; at < reach.functions[i].end && preserved;
             at += next.code.length) {
            if (!instruction_at(host, at, &next))
                return 0;
            ZydisInstructionCategory category = next.code.meta.category;
            if (category == ZYDIS_CATEGORY_SYSCALL ||
                (category == ZYDIS_CATEGORY_RET && has_new_return) ||
                ((category == ZYDIS_CATEGORY_CALL || is_jump(&next)) &&
                 !add_own_function(host, &next, &reach)))
                return 0;
            has_new_return = replaces_return_address(&next);
            preserved &= ~registers_written(&next);
        }
    }
    return preserved;
}

struct range code_addresses_taken(const struct unwind_host *host, uint64_t function)
{
    struct range taken = {0};
    struct instruction next;
    for (uint64_t at = function;
         at < function + SHORT_FUNCTION && instruction_at(host, at, &next) &&
         !instruction_is(&next, ZYDIS_MNEMONIC_RET);
         at += next.code.length) {
        uint64_t address = 0;
        if (instruction_is(&next, ZYDIS_MNEMONIC_LEA))
            address = operand_address(&next, 1);
        else if (instruction_is(&next, ZYDIS_MNEMONIC_MOV) &&
                 next.operands[1].type == ZYDIS_OPERAND_TYPE_IMMEDIATE)
            address = next.operands[1].imm.value.u;
        if (address == 0 || !host->is_code(host->context, address))
            continue;
        taken.start = taken.end ? min_u64(taken.start, address) : address;
        taken.end = max_u64(taken.end, address + 1);
    }
    return taken;
}
