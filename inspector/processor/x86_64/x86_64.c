#include "processor/x86_64/x86_64.h"

#include <elf.h>

const struct architecture x86_64_architecture = {
    .name = "x86-64",
    .elf_machine = EM_X86_64,
    .register_count = X86_RIP + 1,
    .general_count = X86_R15 + 1,
    .pc = X86_RIP,
    .sp = X86_RSP,
    .frame_pointer = X86_RBP,
    .register_names = {"rax", "rdx", "rcx", "rbx", "rsi", "rdi", "rbp", "rsp", "r8", "r9", "r10",
                       "r11", "r12", "r13", "r14", "r15", "rip"},
    .callee_saved =
        1 << X86_RBX | 1 << X86_RBP | 1 << X86_R12 | 1 << X86_R13 | 1 << X86_R14 | 1 << X86_R15,
    .arguments = {X86_RDI, X86_RSI, X86_RDX, X86_RCX, X86_R8, X86_R9},
    .syscall_arguments = {X86_RDI, X86_RSI, X86_RDX, X86_R10, X86_R8, X86_R9},
    .first_vector = X86_XMM0,
    .vector_count = 16,
    .red_zone = 128,
    .result = X86_RAX,
    .link_register = NO_REGISTER,
    .sigreturn = 15,
    .decode = x86_64_decode,
    .find_addresses = x86_64_find_addresses,
    .shortest_instruction = 1,
    .longest_instruction = 15,
    .call_lengths = {5, 6, 2, 3, 7, 4, 8},
};
