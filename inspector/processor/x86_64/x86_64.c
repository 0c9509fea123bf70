// The table for x86-64, from its System V ABI, and Linux's and glibc's headers for it.
#include "processor/x86_64/x86_64.h"

#include <elf.h>

#include "processor/registers.h"

// Where a ucontext_t has each of its general registers.
#define IN_GREGS(index) IN_WORD(5 + (index))

static enum system_call system_call(int64_t number)
{
    switch (number) {
    case 219:
        return SYSCALL_RESTART;
    case 202:
        return SYSCALL_FUTEX;
    case 34:  // pause
    case 35:  // nanosleep
    case 130: // rt_sigsuspend
    case 230: // clock_nanosleep
        return SYSCALL_SLEEP;
    case 23:
    case 270: // pselect6
        return SYSCALL_SELECT;
    case 7:
    case 271: // ppoll
        return SYSCALL_POLL;
    case 0 ... 1:   // read, write
    case 19 ... 20: // readv, writev
    case 42 ... 47: // connect, accept, sendto, recvfrom, sendmsg, recvmsg
    case 61:        // wait4
    case 73:        // flock
    case 288:       // accept4
        return SYSCALL_IO;
    case 60:
        return SYSCALL_EXIT;
    case 15:
        return SYSCALL_SIGRETURN;
    default:
        return SYSCALL_OTHER;
    }
}

// The kernel alone stores the segment selectors: those of 64-bit user code and its stack.
static bool is_from_signal(const struct saved_ucontext *context)
{
    const size_t selectors = 18;
    return context->rest[selectors] == UINT64_C(0x002b000000000033);
}

// glibc saves the x87 environment with an instruction that fills the unused halves of its first
// words with ones. The status word between them keeps this apart from small negative numbers.
static bool is_x87_environment(uint64_t word, uint64_t next)
{
    const uint32_t unused_bits = 0xffffe0c0, as_saved = 0xffff0040, all_empty = 0xffffffff;
    return (word & unused_bits) == as_saved && (uint32_t)next == all_empty;
}

const struct architecture x86_64_architecture = {
    .name = "x86-64",

    .elf_machine = EM_X86_64,
    .library_folder = "/usr/lib/x86_64-linux-gnu",
    .relocations = {R_X86_64_RELATIVE, R_X86_64_64, R_X86_64_GLOB_DAT, R_X86_64_JUMP_SLOT},

    .register_count = X86_RIP + 1,
    .general_count = X86_R15 + 1,
    .register_names = {"rax", "rdx", "rcx", "rbx", "rsi", "rdi", "rbp", "rsp", "r8", "r9", "r10",
                       "r11", "r12", "r13", "r14", "r15", "rip"},
    .pc = X86_RIP,
    .sp = X86_RSP,
    .frame_pointer = X86_RBP,
    .first_vector = X86_XMM0,
    .vector_count = 16,

    .callee_saved =
        1 << X86_RBX | 1 << X86_RBP | 1 << X86_R12 | 1 << X86_R13 | 1 << X86_R14 | 1 << X86_R15,
    .arguments = {X86_RDI, X86_RSI, X86_RDX, X86_RCX, X86_R8, X86_R9},
    .passed_registers =
        1 << X86_RDI | 1 << X86_RSI | 1 << X86_RDX | 1 << X86_RCX | 1 << X86_R8 | 1 << X86_R9,
    .result = X86_RAX,
    .result_address = X86_RDI,
    .link_register = NO_REGISTER,
    .red_zone = 128,

    .page_size = 4 * KIB,

    .thread_notes = {NT_PRSTATUS, NT_FPREGSET},
    .status_slots = {[X86_R15] = IN_WORD(0),
                     [X86_R14] = IN_WORD(1),
                     [X86_R13] = IN_WORD(2),
                     [X86_R12] = IN_WORD(3),
                     [X86_RBP] = IN_WORD(4),
                     [X86_RBX] = IN_WORD(5),
                     [X86_R11] = IN_WORD(6),
                     [X86_R10] = IN_WORD(7),
                     [X86_R9] = IN_WORD(8),
                     [X86_R8] = IN_WORD(9),
                     [X86_RAX] = IN_WORD(10),
                     [X86_RCX] = IN_WORD(11),
                     [X86_RDX] = IN_WORD(12),
                     [X86_RSI] = IN_WORD(13),
                     [X86_RDI] = IN_WORD(14),
                     [X86_RIP] = IN_WORD(16),
                     [X86_RSP] = IN_WORD(19)},
    .status_words = 27,
    .syscall_slot = IN_WORD(15),        // orig_rax
    .thread_pointer_slot = IN_WORD(21), // fs_base
    .vectors_offset = 160,

    .system_call = system_call,
    .syscall_number = X86_RAX,
    .syscall_arguments = {X86_RDI, X86_RSI, X86_RDX, X86_R10, X86_R8, X86_R9},

    .jmp_buf.slots = {[X86_RBX] = IN_WORD(0),
                      [X86_RBP] = IN_WORD(1),
                      [X86_R12] = IN_WORD(2),
                      [X86_R13] = IN_WORD(3),
                      [X86_R14] = IN_WORD(4),
                      [X86_R15] = IN_WORD(5),
                      [X86_RSP] = IN_WORD(6),
                      [X86_RIP] = IN_WORD(7)},
    .jmp_buf.mangled = 1 << X86_RBP | 1 << X86_RSP | 1 << X86_RIP,
    .jmp_buf.rotation = 17,
    .ucontext.slots = {[X86_R8] = IN_GREGS(0),
                       [X86_R9] = IN_GREGS(1),
                       [X86_R10] = IN_GREGS(2),
                       [X86_R11] = IN_GREGS(3),
                       [X86_R12] = IN_GREGS(4),
                       [X86_R13] = IN_GREGS(5),
                       [X86_R14] = IN_GREGS(6),
                       [X86_R15] = IN_GREGS(7),
                       [X86_RDI] = IN_GREGS(8),
                       [X86_RSI] = IN_GREGS(9),
                       [X86_RBP] = IN_GREGS(10),
                       [X86_RBX] = IN_GREGS(11),
                       [X86_RDX] = IN_GREGS(12),
                       [X86_RAX] = IN_GREGS(13),
                       [X86_RCX] = IN_GREGS(14),
                       [X86_RSP] = IN_GREGS(15),
                       [X86_RIP] = IN_GREGS(16)},
    .ucontext.is_from_signal = is_from_signal,
    .ucontext.mark = {UINT64_C(0xffff0000ffff0000), UINT64_C(0xffff7fffffff1fff), 424,
                      is_x87_environment},

    .decode = x86_64_decode,
    .find_addresses = x86_64_find_addresses,
    .find_stack_loads = x86_64_find_stack_loads,
    .shortest_instruction = 1,
    .longest_instruction = 15,
    .call_lengths = {5, 6, 2, 3, 7, 4, 8},

    .gdb = {"i386:x86-64", "orig_rax", "fs_base", "-", "xmm", "v2_int64"},
};
