// Registers that a program saved in its own memory.
#include <inttypes.h>

#include "trace/tracer.h"
#include "unwind/saved.h"

static bool has_stack(struct tracer *tracer, const struct registers *registers)
{
    const struct region *region =
        target_region_at(tracer->context->target, registers_sp(registers));
    return region && region->writable;
}

static bool is_plausible(struct tracer *tracer, const struct registers *registers)
{
    const struct code_host *host = tracer->walker.host.code;
    return has_stack(tracer, registers) && code_holds(host, registers_pc(registers));
}

static bool read_jmp_buf(struct tracer *tracer, uint64_t address, struct registers *out)
{
    struct target *target = tracer->context->target;
    struct saved_jmp_buf buffer;
    uint64_t guard = 0;
    if (!target_read(target, address, &buffer, sizeof(buffer)))
        return false;
    libc_pointer_guard(tracer->context->libc, &guard);
    *out = jmp_buf_registers(&buffer, guard);
    return is_plausible(tracer, out);
}

static bool read_ucontext(struct tracer *tracer, uint64_t address, struct registers *out)
{
    struct saved_ucontext context;
    if (!target_read(tracer->context->target, address, &context, sizeof(context)))
        return false;
    *out = ucontext_is_from_signal(&context) ? ucontext_registers(&context)
                                             : ucontext_caller(tracer->walker.host.code, &context);
    // A signal may have struck because the pc, or the stack pointer, was wild.
    return is_plausible(tracer, out) || ucontext_is_from_signal(&context);
}

struct error *tracer_read_context(struct tracer *tracer, uint64_t address, struct registers *out)
{
    uint64_t word;
    if (!target_read_word(tracer->context->target, address, &word))
        return error_new("the memory at 0x%" PRIx64 " cannot be read; give the address of a "
                         "ucontext_t or a jmp_buf",
                         address);
    // Mangled words come right by chance far less often than plain ones, so they are tried first.
    if (read_jmp_buf(tracer, address, out) || read_ucontext(tracer, address, out))
        return NULL;
    return error_new("0x%" PRIx64 " holds no ucontext_t or jmp_buf whose stack and code "
                     "still exist; check the address, or give --registers pc=...,sp=...",
                     address);
}
