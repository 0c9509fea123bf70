// Walks this process's own stack from every instruction of some code, by single-stepping it.
#include <alloca.h>
#include <link.h>
#include <signal.h>
#include <string.h>
#include <sys/uio.h>
#include <unistd.h>

#include "code/calls.h"
#include "processor/x86_64/x86_64.h"
#include "unit.h"
#include "unwind/saved.h"
#include "unwind/walk.h"

#define STEPPED __attribute__((noinline, no_sanitize("address", "undefined")))

// step_through(function) calls it with the trap flag set, and with each callee-saved register
// holding its own DWARF number. bare_leaf() has no unwind tables, and leaves rdi alone.
void step_through(void (*function)(void));
void bare_leaf(void);
extern const char stepped_return[], bare_leaf_end[], bare_return[];
__asm__(".text\n"
        "step_through:\n"
        "push %rbx; push %rbp; push %r12; push %r13; push %r14; push %r15; push %rax\n"
        "mov $3, %ebx; mov $6, %ebp; mov $12, %r12d; mov $13, %r13d; mov $14, %r14d\n"
        "mov $15, %r15d\n"
        "pushf; orl $0x100, (%rsp); popf\n"
        "call *%rdi\n"
        "stepped_return:\n"
        "pop %rax; pop %r15; pop %r14; pop %r13; pop %r12; pop %rbp; pop %rbx; ret\n"
        "call bare_leaf\n"
        "bare_return:\n"
        "bare_leaf: mov $1, %al; xor %r9d, %r9d; ret\n"
        "bare_leaf_end:\n");

static bool read_memory(void *context, uint64_t address, void *out, size_t size)
{
    (void)context;
    // NOLINTNEXTLINE(performance-no-int-to-ptr): the address is this process's.
    struct iovec from = {(void *)address, size};
    return process_vm_readv(getpid(), &(struct iovec){out, size}, 1, &from, 1, 0) == (ssize_t)size;
}

static struct {
    VECTOR_OF(struct unwind_module);
} modules;

static int add_module(struct dl_phdr_info *info, size_t size, void *context)
{
    (void)size, (void)context;
    struct unwind_module module = {.path = info->dlpi_name, .name = info->dlpi_name};
    for (size_t i = 0; i < info->dlpi_phnum; i++) {
        const ElfW(Phdr) *header = &info->dlpi_phdr[i];
        uint64_t start = info->dlpi_addr + header->p_vaddr;
        if (header->p_type == PT_GNU_EH_FRAME)
            module.eh_frame_hdr = (struct range){start, start + header->p_memsz};
        if (header->p_type == PT_LOAD && header->p_flags & PF_X)
            module.range = (struct range){start, start + header->p_memsz};
    }
    vector_push(&modules, module);
    return 0;
}

static bool module_at(void *context, uint64_t address, struct unwind_module *out)
{
    (void)context;
    vector_each (module, &modules) {
        if (range_holds(module->range, address)) {
            *out = *module;
            return true;
        }
    }
    return false;
}

static bool is_code(void *context, uint64_t address)
{
    return module_at(context, address, &(struct unwind_module){0});
}

static const struct symbol *symbol_at(void *context, uint64_t address)
{
    (void)context;
    static struct symbol bare;
    bare = (struct symbol){(uintptr_t)bare_leaf, (uintptr_t)bare_leaf_end - (uintptr_t)bare_leaf,
                           "bare_leaf", true};
    return address - bare.address < bare.size ? &bare : NULL;
}

// NOLINTNEXTLINE(readability-non-const-parameter): the host sets the type.
static const uint8_t *debug_frame(void *context, uint64_t address, size_t *size)
{
    (void)context, (void)address, (void)size;
    return NULL;
}

static struct walker walker;
static size_t steps, wrong_steps;

static bool walks_to_the_start(const struct registers *registers)
{
    struct walk walk = walk_start(&walker, registers, false);
    while (registers_pc(&walk.registers) != (uintptr_t)stepped_return)
        if (!walk_next(&walk))
            return false;
    for (unsigned number = 0; number < architecture.register_count; number++)
        if (architecture.callee_saved >> number & 1 && walk.registers.values[number] != number)
            return false;
    return walk.registers.known == (architecture.callee_saved | 1 << X86_RSP | 1 << X86_RIP);
}

static void on_step(int number, siginfo_t *info, void *context)
{
    (void)number, (void)info;
    const greg_t trap_flag = 0x100;
    struct registers registers = ucontext_registers(context);
    if (registers_pc(&registers) == (uintptr_t)stepped_return) {
        ((ucontext_t *)context)->uc_mcontext.gregs[REG_EFL] &= ~trap_flag;
        return;
    }
    steps++;
    wrong_steps += !ucontext_is_from_signal(context) || !walks_to_the_start(&registers);
}

static volatile int size = 40;

STEPPED static void saves_every_register(void)
{
    __asm__ volatile("xor %%ebx, %%ebx; xor %%r12d, %%r12d; xor %%r13d, %%r13d\n"
                     "xor %%r14d, %%r14d; xor %%r15d, %%r15d" ::
                         : "rbx", "r12", "r13", "r14", "r15");
}

STEPPED static void allocates(void)
{
    char *bytes = alloca(size);
    saves_every_register();
    __asm__ volatile("" : : "r"(bytes) : "memory");
}

STEPPED static void calls_everything(void)
{
    allocates();
    bare_leaf();
    // The first call goes through the linker's stub and, if binding is lazy, its resolver.
    size += getpagesize() == 0;
}

static void every_instruction_unwinds(void **state)
{
    (void)state;
    struct sigaction action = {.sa_sigaction = on_step, .sa_flags = SA_SIGINFO};
    assert_int_equal(sigaction(SIGTRAP, &action, NULL), 0);
    step_through(calls_everything);
    assert_true(steps > 40);
    assert_int_equal(wrong_steps, 0);
}

static void calls_are_read_from_the_code(void **state)
{
    (void)state;
    const struct code_host *host = walker.host.code;
    uint64_t after_call = (uintptr_t)bare_return;
    assert_true(follows_call(host, (uintptr_t)stepped_return));
    assert_false(follows_call(host, (uintptr_t)bare_leaf_end));
    assert_int_equal(call_target(host, after_call), (uintptr_t)bare_leaf);
    assert_true(call_can_reach(host, after_call, (uintptr_t)bare_leaf + 2));
    assert_false(call_can_reach(host, after_call, (uintptr_t)allocates));
    assert_true(call_can_reach(host, (uintptr_t)stepped_return, (uintptr_t)allocates));

    uint64_t preserved = call_preserves(host, after_call);
    assert_int_equal(preserved & (1 << X86_RDI | 1 << X86_RAX | 1 << X86_R9), 1 << X86_RDI);
    assert_int_equal(call_preserves(host, (uintptr_t)stepped_return), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_instruction_unwinds),
        cmocka_unit_test(calls_are_read_from_the_code),
    };
    const struct code_host code = {read_memory, is_code, symbol_at};
    dl_iterate_phdr(add_module, NULL);
    walker_init(&walker, (struct unwind_host){&code, module_at, debug_frame});
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    walker_deinit(&walker);
    vector_deinit(&modules);
    return failures;
}
