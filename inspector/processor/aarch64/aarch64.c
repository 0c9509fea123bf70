// The table for AArch64, from its procedure call standard, and Linux's and glibc's headers for it.
#include "processor/aarch64/aarch64.h"

#include <elf.h>

#include "processor/registers.h"

enum {
    UCONTEXT_X0 = 23, // in words
    SIGINFO_SIZE = 128,
};

// Slots for registers that follow each other.
#define TWO(index) IN_WORD(index), IN_WORD((index) + 1)
#define EIGHT(index) TWO(index), TWO((index) + 2), TWO((index) + 4), TWO((index) + 6)
#define X0_TO_PC(index)                                                                            \
    EIGHT(index), EIGHT((index) + 8), EIGHT((index) + 16), EIGHT((index) + 24),                    \
        IN_WORD((index) + 32)

static enum system_call system_call(int64_t number)
{
    switch (number) {
    case 128:
        return SYSCALL_RESTART;
    case 98:
        return SYSCALL_FUTEX;
    case 101: // nanosleep
    case 115: // clock_nanosleep
    case 133: // rt_sigsuspend
        return SYSCALL_SLEEP;
    case 72:
        return SYSCALL_SELECT;
    case 73:
        return SYSCALL_POLL;
    case 32:          // flock
    case 63 ... 66:   // read, write, readv, writev
    case 202 ... 203: // accept, connect
    case 206 ... 207: // sendto, recvfrom
    case 211 ... 212: // sendmsg, recvmsg
    case 242:         // accept4
    case 260:         // wait4
        return SYSCALL_IO;
    case 93:
        return SYSCALL_EXIT;
    case 139:
        return SYSCALL_SIGRETURN;
    default:
        return SYSCALL_OTHER;
    }
}

// The kernel and glibc write the same record for the vectors. But glibc's getcontext() and
// swapcontext() clear x0 and copy the link register to pc, and makecontext() clears x29.
static bool is_from_signal(const struct saved_ucontext *context)
{
    struct registers saved = registers_from_slots(aarch64_architecture.ucontext.slots, context);
    return context->rest[COUNT_OF(context->rest) - 1] == VECTOR_RECORD_HEADER &&
           saved.values[A64_FP] != 0 &&
           (saved.values[0] != 0 || saved.values[A64_PC] != saved.values[A64_LR]);
}

const struct architecture aarch64_architecture = {
    .name = "AArch64",

    .elf_machine = EM_AARCH64,
    .library_folder = "/usr/lib/aarch64-linux-gnu",
    .relocations = {R_AARCH64_RELATIVE, R_AARCH64_ABS64, R_AARCH64_GLOB_DAT, R_AARCH64_JUMP_SLOT},

    .register_count = A64_PC + 1,
    .general_count = A64_SP + 1,
    .register_names = {"x0",  "x1",  "x2",  "x3",  "x4",  "x5",  "x6",  "x7",  "x8",  "x9",  "x10",
                       "x11", "x12", "x13", "x14", "x15", "x16", "x17", "x18", "x19", "x20", "x21",
                       "x22", "x23", "x24", "x25", "x26", "x27", "x28", "x29", "x30", "sp",  "pc"},
    .pc = A64_PC,
    .sp = A64_SP,
    .frame_pointer = A64_FP,
    .first_vector = A64_V0,
    .vector_count = 32,

    .callee_saved = (1 << A64_LR) - (1 << A64_X19),
    .arguments = {0, 1, 2, 3, 4, 5},
    .passed_registers = (1 << 9) - 1,
    .result = 0,
    .result_address = 8,
    .link_register = A64_LR,
    .stub_registers = 1 << A64_X16 | 1 << A64_X17,

    .page_size = 4 * KIB,
    .signature_mask = UINT64_C(0x007f000000000000), // no address is there unless a program asks
    .tag_mask = UINT64_C(0xff00000000000000),
    .thread_data_offset = 16,

    .thread_notes = {NT_PRSTATUS, NT_FPREGSET, NT_ARM_TLS, NT_ARM_PAC_MASK},
    .status_slots = {X0_TO_PC(0)},
    .status_words = 34,
    .thread_pointer_note = NT_ARM_TLS,
    .signature_note = NT_ARM_PAC_MASK,

    .system_call = system_call,
    .syscall_number = 8,
    .syscall_arguments = {0, 1, 2, 3, 4, 5},

    .jmp_buf.slots =
        {[A64_X19] = EIGHT(0), TWO(8), IN_WORD(10), [A64_SP] = IN_WORD(13), [A64_PC] = IN_WORD(11)},
    .jmp_buf.mangled = UINT64_C(1) << A64_SP | UINT64_C(1) << A64_PC,
    .ucontext.slots = {X0_TO_PC(UCONTEXT_X0)},
    .ucontext.is_from_signal = is_from_signal,
    .ucontext.mark = {VECTOR_RECORD_HEADER, VECTOR_RECORD_HEADER,
                      sizeof(struct saved_ucontext) - WORD_SIZE},
    .ucontext.signal_offset = SIGINFO_SIZE,

    .decode = aarch64_decode,
    .find_addresses = aarch64_find_addresses,
    .find_stack_loads = aarch64_find_stack_loads,
    .shortest_instruction = 4,
    .longest_instruction = 4,
    .call_lengths = {4},

    .gdb = {"aarch64", "-", "tpidr", "pauth_cmask", "v", "d.u"},
};
