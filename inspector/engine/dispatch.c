#include "engine/dispatch.h"

#include "code/machine.h"

enum {
    PATH_LIMIT = 8192
};

bool type_resume_site(const struct coroutine_type *type, struct resume_site *out)
{
    *out = (struct resume_site){0};
    return type->model->ops->resume_site && type->model->ops->resume_site(type->model, type, out);
}

bool point_resume_mark(const struct suspend_point *point, struct point_mark *out)
{
    struct model *model = point->type->model;
    return model->ops->point_mark && model->ops->point_mark(model, point, out);
}

struct move {
    uint64_t next;       // 0 if that is not certain
    bool is_by_the_mark; // the point decided it
};

// Where the machine goes after an instruction that it has run.
static struct move move_after(const struct machine *machine, const struct instruction *instruction,
                              struct term goal)
{
    uint64_t following = instruction->address + instruction->length;
    if (instruction->operation == OP_RETURN || instruction->operation == OP_TRAP)
        return (struct move){0};
    if (instruction->operation == OP_JUMP)
        return goal.origin == ORIGIN_CONSTANT && !goal.is_indexed
                   ? (struct move){goal.offset, goal.is_probed}
                   : (struct move){0};
    if (instruction->operation != OP_BRANCH)
        return (struct move){following};
    enum decision decision = machine_decide(machine, instruction);
    if (decision == BRANCH_UNKNOWN)
        return (struct move){0};
    return (struct move){decision == BRANCH_TAKEN ? (uint64_t)instruction->source.number
                                                  : following,
                         machine->flags.are_probed};
}

struct dispatch dispatch_follow(const struct code_host *code, const struct scope *function,
                                const struct suspend_point *point, bool is_ordinary)
{
    struct dispatch dispatch = {0};
    struct resume_site site;
    struct point_mark mark;
    if (!type_resume_site(point->type, &site) || !point_resume_mark(point, &mark))
        return dispatch;
    SCOPED(map_deinit) struct map frame_slots = {0};
    struct machine machine = {
        .code = code,
        .frame_slots = &frame_slots,
        .probe = {.offset = mark.offset, .value = mark.value, .size = mark.size},
        .state = machine_entry(site.frame_register, 0),
    };
    if (site.destroys_through_entry && is_ordinary)
        machine.state.registers[site.mode_register] = (struct term){.origin = ORIGIN_CONSTANT};

    SCOPED(map_deinit) struct map seen = {0};
    bool has_called = false;
    uint32_t steps = 0;
    for (uint64_t address = site.entry; map_add(&seen, address) && seen.count < PATH_LIMIT;) {
        vector_push(&dispatch.path, address);
        struct instruction instruction;
        struct effect effect;
        if (!function || !machine_execute(&machine, address, &steps, &instruction, &effect))
            break;
        struct move move = move_after(&machine, &instruction, effect.stored);
        if (!scope_holds(function, move.next))
            break;
        has_called |= instruction.operation == OP_CALL;
        if (move.is_by_the_mark && !has_called && !map_find(&seen, move.next))
            dispatch.chosen_at = dispatch.path.count;
        address = move.next;
    }
    return dispatch;
}

void dispatch_deinit(struct dispatch *dispatch)
{
    vector_deinit(&dispatch->path);
}
