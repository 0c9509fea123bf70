#include "analysis/doctor/crash.h"

#include <signal.h>

#include "code/machine.h"

enum {
    NAMED_TYPE_LIMIT = 3
};

static bool has_aborted(const struct trace *trace)
{
    const struct trace_frame *end = trace->frames + trace->frame_count;
    for (const struct trace_frame *frame = trace->frames; frame < end && frame->library; frame++)
        if (frame->function &&
            (ends_with(frame->function, "raise") || ends_with(frame->function, "abort") ||
             ends_with(frame->function, "kill")))
            return true;
    return false;
}

static bool can_touch(struct target *target, uint64_t address, bool writes)
{
    const struct region *region = target_region_at(target, address);
    return region && (writes ? region->writable : region->readable);
}

// The kernel gives no address for some faults, and it is lost if a handler raises the signal again.
// A signal that came from outside finds the thread at an instruction that is sound.
static bool would_fault(struct inspection *inspection, const struct registers *registers,
                        uint64_t *touched)
{
    SCOPED(map_deinit) struct map slots = {0};
    struct machine machine = {.code = debuginfo_code(inspection->debuginfo),
                              .frame_slots = &slots,
                              .reads_any_word = true};
    for (unsigned i = 0; i < architecture.general_count; i++)
        machine.state.registers[i] = term_constant(registers->values[i]);
    struct instruction instruction;
    struct effect effect;
    uint32_t step = 0;
    *touched = registers_pc(registers);
    if (!code_holds(machine.code, *touched) ||
        !machine_execute(&machine, *touched, &step, &instruction, &effect) ||
        instruction.operation == OP_TRAP)
        return true;
    *touched = effect.place.offset;
    if (term_is_constant(effect.place) && (instruction.reads_memory || instruction.writes_memory) &&
        !can_touch(inspection->target, *touched, instruction.writes_memory))
        return true;
    *touched = registers_sp(registers) - WORD_SIZE;
    if ((instruction.operation == OP_PUSH || instruction.operation == OP_CALL) &&
        !can_touch(inspection->target, *touched, true))
        return true;
    *touched = effect.stored.offset;
    return (instruction.operation == OP_CALL || instruction.operation == OP_JUMP) &&
           term_is_constant(effect.stored) && !code_holds(machine.code, *touched);
}

bool find_crash(struct examination *examination, const struct thread *thread, struct crash *out)
{
    if (!thread->signal)
        return false;
    struct inspection *inspection = examination->inspection;
    const struct trace *trace = trace_thread(inspection->tracer, thread);
    *out = (struct crash){trace, trace->frames, trace->frames + trace->frame_count,
                          thread->fault_address, thread->has_fault_address};
    if (trace->frame_count == 0 || !trace->frames[0].native)
        return false;
    if (out->is_fault)
        return true;
    if (!has_aborted(trace)) {
        out->is_fault = (thread->signal == SIGSEGV || thread->signal == SIGBUS) &&
                        would_fault(inspection, &thread->registers, &out->touched);
        return out->is_fault;
    }
    for (const struct trace_frame *frame = out->frame; frame < out->end && !out->is_fault;
         frame++) {
        out->is_fault =
            frame->link == TRACE_INTERRUPTED && frame->native &&
            would_fault(inspection, &frame->native->activation->registers, &out->touched);
        out->frame = out->is_fault ? frame : out->frame;
    }
    return true;
}

const struct trace_frame *users_frame_from(const struct trace *trace,
                                           const struct trace_frame *frame)
{
    const struct trace_frame *end = trace->frames + trace->frame_count;
    for (const struct trace_frame *at = frame; at < end; at++)
        if (!at->library && at->function)
            return at;
    return frame < end ? frame : end - 1;
}

void add_pointer_arguments(struct examination *examination, const struct trace_frame *frame,
                           struct address_vector *out)
{
    SCOPED(vector_deinit) struct variable_vector variables = {0};
    trace_frame_variables(frame, examination->arena, &variables);
    vector_each (variable, &variables) {
        uint64_t word;
        const struct type *type = variable->object.type ? type_strip(variable->object.type) : NULL;
        bool is_pointer = type && (type->kind == TYPE_POINTER ||
                                   (type->kind == TYPE_STRUCT && type_size(type) == WORD_SIZE));
        if (variable->role == VARIABLE_ARGUMENT && is_pointer && !variable->is_inferred &&
            object_bytes(examination->inspection->target, variable->object, &word, sizeof(word)))
            vector_push(out, word);
    }
}

static const char *function_of(struct examination *examination, const struct remains *remains,
                               size_t index)
{
    const char *function = remains->types[index]->function;
    if (!remains->is_any_instance || !function)
        return function;
    SCOPED(text_deinit) struct text name = {0};
    name_drop_arguments(function, &name);
    return arena_string(examination->arena, text_string(&name));
}

const char *name_remains(struct examination *examination, const struct remains *remains)
{
    if (remains->type_count == 0 || remains->type_count > NAMED_TYPE_LIMIT)
        return "a coroutine";
    SCOPED(text_deinit) struct text name = {0};
    for (size_t i = 0; i < remains->type_count; i++)
        text_format(&name, "%s%s", i > 0 ? " or " : "",
                    short_name(examination, function_of(examination, remains, i)));
    if (!remains->is_certain && remains->type_count == 1)
        text_append(&name, " (going by its size)");
    return arena_string(examination->arena, text_string(&name));
}

void cite_remains(struct examination *examination, struct finding *finding,
                  const struct remains *remains, const char *remark)
{
    struct evidence evidence = {.destroyed = remains->address, .remark = remark};
    if (remains->type_count == 1)
        evidence.function = function_of(examination, remains, 0);
    if (remains->point) {
        evidence.place = point_located(remains->point)->place;
        evidence.is_line_inferred =
            remains->is_point_inferred || point_line_is_doubtful(remains->point);
    }
    vector_push(&finding->evidence, evidence);
}
