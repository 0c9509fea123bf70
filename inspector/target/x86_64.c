// How the kernel lays out a thread's registers on this processor.
#include "processor/x86_64/x86_64.h"
#include "target/backend.h"

void thread_set_registers(struct thread *thread, const struct user_regs_struct *registers)
{
    const uint64_t values[] = {
        [X86_RAX] = registers->rax, [X86_RDX] = registers->rdx, [X86_RCX] = registers->rcx,
        [X86_RBX] = registers->rbx, [X86_RSI] = registers->rsi, [X86_RDI] = registers->rdi,
        [X86_RBP] = registers->rbp, [X86_RSP] = registers->rsp, [X86_R8] = registers->r8,
        [X86_R9] = registers->r9,   [X86_R10] = registers->r10, [X86_R11] = registers->r11,
        [X86_R12] = registers->r12, [X86_R13] = registers->r13, [X86_R14] = registers->r14,
        [X86_R15] = registers->r15, [X86_RIP] = registers->rip,
    };
    for (unsigned number = 0; number < COUNT_OF(values); number++)
        registers_set(&thread->registers, number, values[number]);
    thread->thread_pointer = registers->fs_base;
    thread->syscall = (int64_t)registers->orig_rax < 0 ? -1 : (int64_t)registers->orig_rax;
}
