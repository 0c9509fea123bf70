#include "code/held_locks.h"

#include "base/text.h"
#include "code/callee.h"

enum action {
    ACTION_NONE,
    ACTION_TAKES,
    ACTION_RELEASES,
};

// A call that takes or releases the lock that is its first argument.
struct lock_call {
    enum action action;
    struct term lock;
};

struct function {
    struct flow flow;
    struct lock_call *calls; // for each step
};

static enum action action_of(const char *callee)
{
    static const struct {
        const char *name;
        enum action action;
    } known[] = {
        {"pthread_mutex_lock", ACTION_TAKES},
        {"pthread_mutex_unlock", ACTION_RELEASES},
        {"pthread_rwlock_rdlock", ACTION_TAKES},
        {"pthread_rwlock_wrlock", ACTION_TAKES},
        {"pthread_rwlock_unlock", ACTION_RELEASES},
        {"mtx_lock", ACTION_TAKES},
        {"mtx_unlock", ACTION_RELEASES},
        {"_ZNSt5mutex4lockEv", ACTION_TAKES},
        {"_ZNSt5mutex6unlockEv", ACTION_RELEASES},
        {"_ZNSt3__15mutex4lockEv", ACTION_TAKES},
        {"_ZNSt3__15mutex6unlockEv", ACTION_RELEASES},
    };
    // A library that is linked statically has them under a second name.
    callee = starts_with(callee, "__pthread_") ? callee + strlen("__") : callee;
    for (size_t i = 0; i < COUNT_OF(known); i++)
        if (same_string(callee, known[i].name))
            return known[i].action;
    return ACTION_NONE;
}

static void read_function(struct function *out, const struct code_host *code,
                          const struct symbol *symbol)
{
    flow_read(&out->flow, code, symbol, (struct flow_start){NO_REGISTER});
    out->calls = must_allocate(out->flow.steps.count, sizeof(*out->calls));
    for (uint32_t step = 0; step < out->flow.steps.count; step++) {
        const char *callee =
            flow_calls(&out->flow, step) ? flow_callee_name(&out->flow, step) : NULL;
        if (callee && (out->calls[step].action = action_of(callee)) != ACTION_NONE)
            out->calls[step].lock =
                flow_machine_at(&out->flow, step).state.registers[architecture.arguments[0]];
    }
}

// The value that a term has in a call that is in progress, if some register still tells it; else 0.
static uint64_t value_of(struct term term, const struct machine *now,
                         const struct registers *registers)
{
    if (term.is_indexed || term.origin == ORIGIN_UNSET)
        return 0;
    if (term.origin == ORIGIN_CONSTANT)
        return (uint64_t)term.offset;
    uint64_t value;
    for (unsigned number = 0; number < GENERAL_REGISTERS; number++) {
        struct term held = now->state.registers[number];
        if ((number == architecture.sp || architecture.callee_saved >> number & 1) &&
            held.origin == term.origin && !held.is_indexed &&
            registers_get(registers, number, &value))
            return value - held.offset + term.offset;
    }
    return 0;
}

// Walks backwards from a step. A release of a lock that is not known may be of this one.
static bool holds(struct function *function, uint32_t step, const struct machine *now,
                  const struct registers *registers, uint64_t lock)
{
    struct flow *flow = &function->flow;
    SCOPED(vector_deinit) struct index_vector ends = {0}; // of the runs of steps to look at
    vector_push(&ends, step);
    flow_begin_visit(flow);
    for (bool is_first = true; ends.count > 0; is_first = false) {
        uint32_t at = ends.items[--ends.count];
        const struct block *block = flow_block_of(flow, is_first ? at : at - 1);
        bool is_taken = false;
        while (!is_taken && at-- > block->first) {
            const struct lock_call *call = &function->calls[at];
            uint64_t value = call->action ? value_of(call->lock, now, registers) : 0;
            if (call->action == ACTION_RELEASES && (value == lock || value == 0))
                return false;
            is_taken = call->action == ACTION_TAKES && value == lock;
        }
        if (is_taken)
            continue;
        if (block->predecessors.count == 0 || block == flow_block_of(flow, flow->entry))
            return false;
        vector_each (before, &block->predecessors)
            if (flow_visit(flow, *before))
                vector_push(&ends, flow->blocks.items[*before].end);
    }
    return true;
}

bool find_held_locks(const struct code_host *code, const struct symbol *symbol, uint64_t pc,
                     const struct registers *registers, struct address_vector *out)
{
    struct function function;
    read_function(&function, code, symbol);
    uint32_t step = flow_step_at(&function.flow, pc);
    bool takes_any = false;
    for (uint32_t i = 0; i < function.flow.steps.count; i++) {
        if (function.calls[i].action != ACTION_TAKES)
            continue;
        takes_any = true;
        if (step == NO_STEP)
            break;
        struct machine now = flow_machine_at(&function.flow, step);
        uint64_t lock = value_of(function.calls[i].lock, &now, registers);
        if (lock && holds(&function, step, &now, registers, lock))
            vector_push(out, lock);
    }
    flow_deinit(&function.flow);
    free(function.calls);
    return takes_any;
}
