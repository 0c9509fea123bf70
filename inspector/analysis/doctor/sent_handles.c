#include "analysis/doctor/sent_handles.h"

#include "code/calls.h"

enum {
    FUNCTION_LIMIT = 400, // that are read for one suspend point
    LONGEST_FUNCTION = 64 * KIB,
};

struct search {
    struct inspection *inspection;
    const struct code_host *code;
    struct address_vector calls; // the addresses of instructions
    struct map seen;             // functions
};

static bool is_send(const char *name)
{
    static const char *const names[] = {"write",   "writev", "send",     "sendto",       "sendmsg",
                                        "mq_send", "msgsnd", "sigqueue", "eventfd_write"};
    for (size_t i = 0; name && i < COUNT_OF(names); i++)
        if (strcmp(name, names[i]) == 0)
            return true;
    return false;
}

static void add_calls_in(struct search *search, uint64_t function)
{
    struct range range = code_function_at(search->code, function);
    if (search->seen.count >= FUNCTION_LIMIT || range.end - range.start > LONGEST_FUNCTION ||
        !map_add(&search->seen, range.start))
        return;
    struct instruction next;
    for (uint64_t at = range.start; at < range.end && code_instruction_at(search->code, at, &next);
         at += next.length)
        if (next.operation == OP_CALL ||
            (next.operation == OP_JUMP && !range_holds(range, instruction_destination(&next))))
            vector_push(&search->calls, at);
}

static bool sends(struct search *search, uint64_t call)
{
    const struct code_host *code = search->code;
    struct instruction instruction;
    if (!code_instruction_at(code, call, &instruction))
        return false;
    uint64_t function = instruction_destination(&instruction);
    struct stub stub = function ? stub_at(code, function)
                                : (struct stub){.slot = operand_fixed_address(&instruction.source)};
    if (stub.slot && is_send(code->import_at(code->context, stub.slot)))
        return true;
    function = stub.slot ? stub.destination : function;
    const struct symbol *symbol = code->symbol_at(code->context, function);
    const struct module *module = target_module_at(search->inspection->target, function);
    if (symbol && module &&
        (module == search->inspection->target->program || !module_is_runtime(module)))
        add_calls_in(search, function);
    return symbol && is_send(symbol->name);
}

bool may_send_handle(struct examination *examination, const struct suspend_point *point)
{
    struct inspection *inspection = examination->inspection;
    struct search search = {inspection, debuginfo_code(inspection->debuginfo)};
    struct model *model = point->type->model;
    struct resume_site site;
    if (model->ops->postmortem && model->ops->postmortem->suspending_calls)
        model->ops->postmortem->suspending_calls(model, point, &search.calls);
    else if (model->ops->resume_site && model->ops->resume_site(model, point->type, &site))
        add_calls_in(&search, site.entry);
    bool is_found = false;
    for (size_t i = 0; i < search.calls.count && !is_found; i++)
        is_found = sends(&search, search.calls.items[i]);
    vector_deinit(&search.calls);
    map_deinit(&search.seen);
    return is_found;
}
