// Thousands of stacks pass through the same few places, so how to step from each is worked out
// once. After that, a step is a few loads.
#include "unwind/cfi.h"

#include "base/activity.h"
#include "base/arena.h"
#include "base/map.h"
#include "unwind/rule.h"
#include "unwind/untabled.h"

struct cfi {
    const struct unwind_host *host;
    struct libunwind *libunwind; // or NULL
    struct map tables;           // by the start of their module, plus their source
    struct map rules;            // by pc
    struct map code_rules;       // by twice the pc, plus one in a call
    struct arena arena;
};

static const struct table *table_at(struct cfi *cfi, uint64_t pc, enum table_source source)
{
    struct unwind_module module = {0};
    if (!cfi->host->module_at(cfi->host->context, pc, &module) || !range_holds(module.range, pc))
        return NULL;
    struct table *table = map_get(&cfi->tables, module.range.start + source);
    if (!table) {
        table = ARENA_NEW(&cfi->arena, struct table);
        if (!module.path || !activity_is_banned(ACTIVITY_UNWINDING, module.path))
            table_init(table, cfi->host, &module, source);
        map_insert(&cfi->tables, module.range.start + source)->pointer = table;
    }
    return table->count > 0 ? table : NULL;
}

static const struct rule *rule_at(struct cfi *cfi, uint64_t pc)
{
    static const struct rule none = {.result = STEP_NO_TABLES};
    const struct rule *known = map_get(&cfi->rules, pc);
    if (known)
        return known;
    bool any_table = false;
    for (enum table_source source = 0; source < TABLE_SOURCE_COUNT; source++) {
        const struct table *table = table_at(cfi, pc, source);
        if (!table)
            continue;
        any_table = true;
        struct rule rule = HAS_LIBUNWIND && cfi->libunwind
                               ? libunwind_rule(cfi->libunwind, table, pc)
                               : row_rule(cfi->host, table, pc);
        if (rule.result == STEP_NO_TABLES)
            continue;
        rule.table = table;
        return map_insert(&cfi->rules, pc)->pointer =
                   arena_copy(&cfi->arena, &rule, 1, sizeof(rule));
    }
    // Wild addresses are not worth remembering.
    if (any_table)
        map_insert(&cfi->rules, pc)->pointer = (void *)&none;
    return &none;
}

static const struct rule *code_rule_at(struct cfi *cfi, uint64_t pc, bool is_in_call)
{
    struct map_entry *entry = map_insert(&cfi->code_rules, 2 * pc + is_in_call);
    if (entry->pointer)
        return entry->pointer;
    struct rule *rule = entry->pointer = ARENA_NEW(&cfi->arena, struct rule);
    activity_beat();
    enum layout_result result =
        frame_layout_from_code(cfi->host->code, pc + is_in_call, is_in_call, &rule->layout);
    rule->result = result == LAYOUT_FOUND       ? STEP_CALLER
                   : result == LAYOUT_OUTERMOST ? STEP_OUTERMOST
                                                : STEP_NO_TABLES;
    return rule;
}

static struct step apply(const struct code_host *code, const struct rule *rule,
                         struct registers *registers)
{
    const struct frame_layout *layout = &rule->layout;
    if (rule->result != STEP_CALLER)
        return (struct step){rule->result};
    uint64_t cfa, return_address;
    if (!registers_get(registers, layout->base, &cfa))
        return (struct step){STEP_UNKNOWN_REGISTER, layout->base};
    cfa += (uint64_t)layout->offset;
    uint64_t return_slot = cfa + (uint64_t)layout->slots[architecture.pc];
    if (!(layout->saved >> architecture.pc & 1)) {
        if (!registers_get(registers, layout->return_register, &return_address))
            return (struct step){STEP_UNKNOWN_REGISTER, layout->return_register};
    } else if (!code_word(code, return_slot, &return_address)) {
        return (struct step){STEP_UNREADABLE, return_slot};
    }
    return_address = unsigned_return(return_address);
    // A thread may start with its link register cleared.
    if (return_address == 0 && architecture.link_register != NO_REGISTER)
        return (struct step){STEP_OUTERMOST};
    if (!rule->table && !is_return_address(code, return_address))
        return (struct step){STEP_NO_TABLES};

    registers->known &= layout->kept;
    registers->vectors = NULL;
    for (uint64_t left = layout->saved & architecture.callee_saved; left; left &= left - 1) {
        unsigned number = (unsigned)__builtin_ctzll(left);
        uint64_t value;
        if (code_word(code, cfa + (uint64_t)layout->slots[number], &value))
            registers_set(registers, number, value);
    }
    registers_set(registers, architecture.pc, return_address);
    registers_set(registers, architecture.sp, cfa);
    return (struct step){STEP_CALLER};
}

void cfi_mend_stack_pointer(struct cfi *cfi, struct registers *caller)
{
    const struct rule *rule = rule_at(cfi, registers_pc(caller) - 1);
    const struct frame_layout *layout = &rule->layout;
    unsigned fp = architecture.frame_pointer;
    if (architecture.link_register == NO_REGISTER || rule->result != STEP_CALLER ||
        layout->base != architecture.sp || !(layout->saved >> fp & 1))
        return;
    uint64_t sp = caller->values[fp] - (uint64_t)layout->slots[fp] - (uint64_t)layout->offset;
    if (sp > registers_sp(caller))
        registers_set(caller, architecture.sp, sp);
}

static struct step step_without_tables(struct cfi *cfi, uint64_t pc, bool is_in_call,
                                       struct registers *registers)
{
    const struct code_host *code = cfi->host->code;
    struct unwind_module module = {0};
    if (step_from_signal(code, registers))
        return (struct step){STEP_INTERRUPTED};
    if (!code_holds(code, pc))
        return (struct step){!is_in_call && step_from_wild_call(code, registers) ? STEP_CALLER
                                                                                 : STEP_NO_TABLES};
    // Code that cannot be seen may well keep no frame pointer, and its file can still be found.
    if (cfi->host->module_at(cfi->host->context, pc, &module) && !module.path)
        return (struct step){STEP_NO_TABLES};
    struct step step = apply(code, code_rule_at(cfi, pc, is_in_call), registers);
    if (step.result == STEP_CALLER || step.result == STEP_OUTERMOST)
        return step;
    if (!step_by_frame_pointer(code, registers))
        return (struct step){STEP_NO_TABLES};
    cfi_mend_stack_pointer(cfi, registers);
    return (struct step){STEP_CALLER, .is_by_frame_pointer = true};
}

struct step cfi_step(struct cfi *cfi, uint64_t pc, bool is_in_call, struct registers *registers)
{
    const struct rule *rule = rule_at(cfi, pc);
    if (HAS_LIBUNWIND && rule->is_irregular)
        return libunwind_step(cfi->libunwind, rule->table, pc, registers);
    return rule->result == STEP_NO_TABLES ? step_without_tables(cfi, pc, is_in_call, registers)
                                          : apply(cfi->host->code, rule, registers);
}

bool cfi_knows(const struct cfi *cfi, uint64_t pc)
{
    const struct rule *rule = map_get(&cfi->rules, pc);
    return rule && rule->result == STEP_CALLER;
}

struct cfi *cfi_create(const struct unwind_host *host)
{
    struct cfi *cfi = NEW(struct cfi);
    cfi->host = host;
    cfi->libunwind = HAS_LIBUNWIND ? libunwind_create(host) : NULL;
    return cfi;
}

void cfi_destroy(struct cfi *cfi)
{
    map_each (entry, &cfi->tables)
        table_deinit(entry->pointer);
    map_deinit(&cfi->tables);
    map_deinit(&cfi->rules);
    map_deinit(&cfi->code_rules);
    arena_deinit(&cfi->arena);
    if (HAS_LIBUNWIND && cfi->libunwind)
        libunwind_destroy(cfi->libunwind);
    free(cfi);
}
