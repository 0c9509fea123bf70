// libunwind takes microseconds over a step, and thousands of stacks pass through the same few
// places. So each place is stepped with made-up registers and memory, which shows where its frame
// keeps things. If that is at fixed offsets, as it nearly always is, later steps are a few loads.
#include "unwind/cfi.h"

#include <libunwind-x86_64.h>
#include <string.h>

#include "base/activity.h"
#include "base/arena.h"
#include "base/map.h"
#include "unwind/table.h"

// Exported by every release, but in no public header.
#define search_unwind_table UNW_OBJ(dwarf_search_unwind_table)
int search_unwind_table(unw_addr_space_t space, unw_word_t pc, unw_dyn_info_t *table,
                        unw_proc_info_t *out, int needs_instructions, void *context);

// Made-up registers point above PROBE_BASE, where each word holds its own address, marked.
#define PROBE_BASE UINT64_C(0x5000000000000000)
#define PROBE_MARK UINT64_C(0x2000000000000000)
#define PROBE_SPACING (UINT64_C(1) << 40)

// How to step from one place.
struct rule {
    enum step_result result;
    const struct table *table;
    bool is_irregular; // each step must go through libunwind
    // The canonical frame address, which is the caller's stack pointer.
    unsigned base;
    int64_t offset;
    uint64_t kept, saved;          // a bit for each register
    int64_t slots[REGISTER_LIMIT]; // of those saved, from the canonical frame address
};

struct cfi {
    const struct unwind_host *host;
    unw_addr_space_t space;
    struct map tables; // by the start of their module, plus their source
    struct map rules;  // by pc
    struct arena arena;
};

// One call of libunwind.
struct request {
    const struct unwind_host *host;
    const struct table *table;
    struct registers registers;
    bool is_probe;
    struct step failure;
};

static int find_procedure(unw_addr_space_t space, unw_word_t pc, unw_proc_info_t *out,
                          int needs_instructions, void *context)
{
    struct request *request = context;
    const struct table *table = request->table;
    unw_dyn_info_t info = {
        .start_ip = table->module.range.start,
        .end_ip = table->module.range.end,
        .format = table->is_built ? UNW_INFO_FORMAT_IP_OFFSET : UNW_INFO_FORMAT_REMOTE_TABLE,
        .u.rti = {.segbase = table->base, .table_len = table->count, .table_data = table->address},
    };
    int status = search_unwind_table(space, pc, &info, out, needs_instructions, context);
    if (status != -UNW_ENOINFO)
        return status;
    // Told that there is no information, libunwind would guess.
    request->failure.result = STEP_NO_TABLES;
    return -UNW_EINVAL;
}

static void release_procedure(unw_addr_space_t space, unw_proc_info_t *info, void *context)
{
    (void)space, (void)info, (void)context;
}

// NOLINTNEXTLINE(readability-non-const-parameter): libunwind sets the type.
static int find_generated_code(unw_addr_space_t space, unw_word_t *out, void *context)
{
    (void)space, (void)out, (void)context;
    return -UNW_ENOINFO;
}

static int access_memory(unw_addr_space_t space, unw_word_t address, unw_word_t *value,
                         int is_write, void *context)
{
    (void)space;
    struct request *request = context;
    if (is_write)
        return -UNW_EINVAL;
    if (request->is_probe && address >= PROBE_BASE) {
        *value = address ^ PROBE_MARK;
        return 0;
    }
    if (table_read_window(request->table, address, value) ||
        code_word(request->host->code, address, value))
        return 0;
    request->failure = (struct step){STEP_UNREADABLE, address};
    return -UNW_EINVAL;
}

static int access_register(unw_addr_space_t space, unw_regnum_t number, unw_word_t *value,
                           int is_write, void *context)
{
    (void)space;
    struct request *request = context;
    if (!is_write && registers_get(&request->registers, (uint64_t)number, value))
        return 0;
    request->failure = (struct step){STEP_UNKNOWN_REGISTER, (uint64_t)number};
    return -UNW_EBADREG;
}

static struct step run_libunwind(struct cfi *cfi, const struct table *table, uint64_t pc,
                                 bool is_probe, struct registers *registers)
{
    ACTIVITY(ACTIVITY_UNWINDING, table->module.path);
    struct request request = {cfi->host, table, *registers, is_probe, {STEP_BAD_TABLES}};
    registers_set(&request.registers, architecture.pc, pc);
    unw_cursor_t cursor;
    int status = unw_init_remote(&cursor, cfi->space, &request);
    if (status < 0 || (status = unw_step(&cursor)) < 0)
        return request.failure;
    if (status == 0)
        return (struct step){STEP_OUTERMOST};

    bool is_signal = unw_is_signal_frame(&cursor) > 0;
    *registers = (struct registers){0};
    for (unsigned number = 0; number < architecture.register_count; number++) {
        bool survives = is_signal || number == architecture.pc || number == architecture.sp ||
                        (architecture.callee_saved >> number & 1);
        unw_word_t value;
        if (survives && unw_get_reg(&cursor, (unw_regnum_t)number, &value) == 0)
            registers_set(registers, number, value);
    }
    return (struct step){is_signal ? STEP_INTERRUPTED : STEP_CALLER};
}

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

// Rounds differ in every low bit, so that an expression that aligns or scales shows.
static struct rule probe(struct cfi *cfi, const struct table *table, uint64_t pc, unsigned round)
{
    struct registers before = {0};
    uint64_t middle = PROBE_SPACING / 2 - round;
    for (unsigned number = 0; number < architecture.register_count; number++)
        registers_set(&before, number, PROBE_BASE + number * PROBE_SPACING + middle);
    struct registers after = before;
    struct rule rule = {.result = run_libunwind(cfi, table, pc, true, &after).result};
    if (rule.result != STEP_CALLER) {
        rule.is_irregular = rule.result != STEP_OUTERMOST && rule.result != STEP_NO_TABLES;
        return rule;
    }
    uint64_t cfa = registers_sp(&after);
    if (cfa - PROBE_BASE >= REGISTER_LIMIT * PROBE_SPACING)
        return (struct rule){.is_irregular = true};
    rule.base = (cfa - PROBE_BASE) / PROBE_SPACING;
    rule.offset = (int64_t)(cfa - before.values[rule.base]);
    for (unsigned number = 0; number < architecture.register_count; number++) {
        uint64_t value;
        if (number == architecture.sp || !registers_get(&after, number, &value))
            continue;
        int64_t slot = (int64_t)((value ^ PROBE_MARK) - cfa);
        if (value == before.values[number]) {
            rule.kept |= UINT64_C(1) << number;
        } else if (slot == (int32_t)slot) {
            rule.saved |= UINT64_C(1) << number;
            rule.slots[number] = slot;
        } else {
            rule.is_irregular = true;
        }
    }
    return rule;
}

static bool same_rule(const struct rule *a, const struct rule *b)
{
    return a->result == b->result && a->is_irregular == b->is_irregular && a->base == b->base &&
           a->offset == b->offset && a->kept == b->kept && a->saved == b->saved &&
           memcmp(a->slots, b->slots, sizeof(a->slots)) == 0;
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
        any_table |= table != NULL;
        struct rule rule = table ? probe(cfi, table, pc, 0) : none;
        if (rule.result == STEP_NO_TABLES)
            continue;
        if (rule.result == STEP_CALLER && !rule.is_irregular) {
            struct rule again = probe(cfi, table, pc, 1);
            rule.is_irregular = !same_rule(&rule, &again);
        }
        rule.table = table;
        return map_insert(&cfi->rules, pc)->pointer =
                   arena_copy(&cfi->arena, &rule, 1, sizeof(rule));
    }
    // Wild addresses are not worth remembering.
    if (any_table)
        map_insert(&cfi->rules, pc)->pointer = (void *)&none;
    return &none;
}

struct step cfi_step(struct cfi *cfi, uint64_t pc, struct registers *registers)
{
    const struct rule *rule = rule_at(cfi, pc);
    if (rule->is_irregular)
        return run_libunwind(cfi, rule->table, pc, false, registers);
    if (rule->result != STEP_CALLER)
        return (struct step){rule->result};

    uint64_t cfa, return_address;
    if (!registers_get(registers, rule->base, &cfa))
        return (struct step){STEP_UNKNOWN_REGISTER, rule->base};
    cfa += (uint64_t)rule->offset;
    uint64_t return_slot = cfa + (uint64_t)rule->slots[architecture.pc];
    if (!code_word(cfi->host->code, return_slot, &return_address))
        return (struct step){STEP_UNREADABLE, return_slot};

    registers->known &= rule->kept;
    registers->vectors = NULL;
    for (uint64_t left = rule->saved & architecture.callee_saved; left; left &= left - 1) {
        unsigned number = (unsigned)__builtin_ctzll(left);
        uint64_t value;
        if (code_word(cfi->host->code, cfa + (uint64_t)rule->slots[number], &value))
            registers_set(registers, number, value);
    }
    registers_set(registers, architecture.pc, return_address);
    registers_set(registers, architecture.sp, cfa);
    return (struct step){STEP_CALLER};
}

bool cfi_knows(const struct cfi *cfi, uint64_t pc)
{
    const struct rule *rule = map_get(&cfi->rules, pc);
    return rule && rule->result == STEP_CALLER;
}

struct cfi *cfi_create(const struct unwind_host *host)
{
    unw_accessors_t accessors = {
        .find_proc_info = find_procedure,
        .put_unwind_info = release_procedure,
        .get_dyn_info_list_addr = find_generated_code,
        .access_mem = access_memory,
        .access_reg = access_register,
    };
    struct cfi *cfi = NEW(struct cfi);
    cfi->host = host;
    cfi->space = unw_create_addr_space(&accessors, 0);
    if (!cfi->space)
        out_of_memory();
    return cfi;
}

void cfi_destroy(struct cfi *cfi)
{
    map_each (entry, &cfi->tables)
        table_deinit(entry->pointer);
    map_deinit(&cfi->tables);
    map_deinit(&cfi->rules);
    arena_deinit(&cfi->arena);
    unw_destroy_addr_space(cfi->space);
    free(cfi);
}
