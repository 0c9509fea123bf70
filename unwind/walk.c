#include "unwind/walk.h"

#include <inttypes.h>

enum {
    DEPTH_LIMIT = 1 << 24,
    STACK_CHANGE_LIMIT = 64,
};

void walker_init(struct walker *walker, struct unwind_host host)
{
    walker->host = host;
    walker->cfi = cfi_create(&walker->host);
}

void walker_deinit(struct walker *walker)
{
    cfi_destroy(walker->cfi);
}

struct walk walk_start(struct walker *walker, const struct registers *registers, bool is_in_call)
{
    return (struct walk){
        .registers = *registers,
        .pc = registers_pc(registers) - is_in_call,
        .walker = walker,
        .is_in_call = is_in_call,
        .lowest_sp = registers_sp(registers),
    };
}

static bool stop(struct walk *walk, enum walk_end end)
{
    walk->end = end;
    return false;
}

// A caller lies higher on the same stack, or on another stack altogether.
static bool makes_progress(struct walk *walk, uint64_t sp, uint64_t caller_sp)
{
    if (caller_sp > sp || (caller_sp == sp && !walk->is_in_call))
        return true;
    if (caller_sp >= walk->lowest_sp || walk->stack_changes == STACK_CHANGE_LIMIT)
        return false;
    walk->stack_changes++;
    walk->lowest_sp = caller_sp;
    return true;
}

bool walk_next(struct walk *walk)
{
    if (walk->depth == DEPTH_LIMIT)
        return stop(walk, WALK_TOO_DEEP);
    const struct unwind_host *host = &walk->walker->host;
    struct cfi *cfi = walk->walker->cfi;
    struct registers caller = walk->registers;
    struct step step = cfi_step(cfi, walk->pc, walk->is_in_call, &caller);
    walk->last_cfa = step.result == STEP_CALLER ? registers_sp(&caller) : 0;
    if (step.result == STEP_OUTERMOST)
        return stop(walk, WALK_WHOLE);
    if (step.result != STEP_CALLER && step.result != STEP_INTERRUPTED) {
        walk->failure = step;
        return stop(walk, WALK_STEP_FAILED);
    }

    // A signal can strike anywhere, such as at the wild target of a call.
    bool is_in_call = step.result == STEP_CALLER;
    uint64_t pc = registers_pc(&caller) - is_in_call;
    if (is_in_call && !cfi_knows(cfi, pc) && !code_holds(host->code, pc)) {
        walk->failure.fault = pc + 1;
        return stop(walk, WALK_WILD_RETURN);
    }
    if (!makes_progress(walk, registers_sp(&walk->registers), registers_sp(&caller)))
        return stop(walk, WALK_LOOP);
    if (step.is_by_frame_pointer)
        walk->callee = walk->registers;
    walk->registers = caller;
    walk->callee_pc = walk->pc;
    walk->pc = pc;
    walk->is_in_call = is_in_call;
    walk->is_interrupted = !is_in_call;
    walk->is_by_frame_pointer = step.is_by_frame_pointer;
    walk->depth++;
    return true;
}

static void describe_missing_tables(const struct walk *walk, struct text *out)
{
    const struct unwind_host *host = &walk->walker->host;
    struct unwind_module module = {0};
    uint64_t pc = registers_pc(&walk->registers);
    if (!code_holds(host->code, walk->pc))
        text_format(
            out, "0x%" PRIx64 " is not code, and no call led there; the stack may be corrupt", pc);
    else if (!host->module_at(host->context, walk->pc, &module))
        text_format(out, "the code at 0x%" PRIx64 " is in no file and has no unwind tables", pc);
    else if (!module.path)
        text_format(out, "the unwind tables are in %s, which is missing; try --sysroot or --exe",
                    module.name);
    else
        text_format(out, "%s has no usable unwind tables for 0x%" PRIx64, module.name, pc);
}

void walk_describe_end(const struct walk *walk, struct text *out)
{
    uint64_t fault = walk->failure.fault;
    if (walk->end == WALK_TOO_DEEP)
        text_format(out, "the stack is more than %d frames deep", DEPTH_LIMIT);
    else if (walk->end == WALK_LOOP)
        text_append(out, "the next frame lies inside this one; the stack may be corrupt");
    else if (walk->end == WALK_WILD_RETURN)
        text_format(out, "the return address 0x%" PRIx64 " is not code; the stack may be corrupt",
                    fault);
    else if (walk->failure.result == STEP_UNREADABLE)
        text_format(out, "the memory at 0x%" PRIx64 " cannot be read", fault);
    else if (walk->failure.result == STEP_UNKNOWN_REGISTER && fault < architecture.register_count)
        text_format(out, "the next frame is found through %s, whose value is not known",
                    architecture.register_names[fault]);
    else
        describe_missing_tables(walk, out);
}
