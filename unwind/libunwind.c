// libunwind takes microseconds over a step, and thousands of stacks pass through the same few
// places. So each place is stepped with made-up registers and memory, which shows where its frame
// keeps things. If that is at fixed offsets, as it nearly always is, later steps are a few loads.
#include "unwind/rule.h"

#if defined(__x86_64__)
#include <elf.h>
#include <libunwind-x86_64.h>
#include <string.h>

#include "base/activity.h"

// Exported by every release, but in no public header.
#define search_unwind_table UNW_OBJ(dwarf_search_unwind_table)
int search_unwind_table(unw_addr_space_t space, unw_word_t pc, unw_dyn_info_t *table,
                        unw_proc_info_t *out, int needs_instructions, void *context);

// Made-up registers point above PROBE_BASE, where each word holds its own address, marked.
#define PROBE_BASE UINT64_C(0x5000000000000000)
#define PROBE_MARK UINT64_C(0x2000000000000000)
#define PROBE_SPACING (UINT64_C(1) << 40)

struct libunwind {
    const struct unwind_host *host;
    unw_addr_space_t space;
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
    if (table_read_window(request->table, address, value, sizeof(*value)) ||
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

static struct step run_libunwind(struct libunwind *libunwind, const struct table *table,
                                 uint64_t pc, bool is_probe, struct registers *registers)
{
    ACTIVITY(ACTIVITY_UNWINDING, table->module.path);
    struct request request = {libunwind->host, table, *registers, is_probe, {STEP_BAD_TABLES}};
    registers_set(&request.registers, architecture.pc, pc);
    unw_cursor_t cursor;
    int status = unw_init_remote(&cursor, libunwind->space, &request);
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

// Rounds differ in every low bit, so that an expression that aligns or scales shows.
static struct rule probe(struct libunwind *libunwind, const struct table *table, uint64_t pc,
                         unsigned round)
{
    struct registers before = {0};
    uint64_t middle = PROBE_SPACING / 2 - round;
    for (unsigned number = 0; number < architecture.register_count; number++)
        registers_set(&before, number, PROBE_BASE + number * PROBE_SPACING + middle);
    struct registers after = before;
    struct rule rule = {.result = run_libunwind(libunwind, table, pc, true, &after).result};
    if (rule.result != STEP_CALLER) {
        rule.is_irregular = rule.result != STEP_OUTERMOST && rule.result != STEP_NO_TABLES;
        return rule;
    }
    uint64_t cfa = registers_sp(&after);
    if (cfa - PROBE_BASE >= REGISTER_LIMIT * PROBE_SPACING)
        return (struct rule){.is_irregular = true};
    rule.layout.base = (cfa - PROBE_BASE) / PROBE_SPACING;
    rule.layout.offset = (int64_t)(cfa - before.values[rule.layout.base]);
    for (unsigned number = 0; number < architecture.register_count; number++) {
        uint64_t value;
        if (number == architecture.sp || !registers_get(&after, number, &value))
            continue;
        int64_t slot = (int64_t)((value ^ PROBE_MARK) - cfa);
        if (value == before.values[number]) {
            rule.layout.kept |= UINT64_C(1) << number;
        } else if (slot == (int32_t)slot) {
            rule.layout.saved |= UINT64_C(1) << number;
            rule.layout.slots[number] = (int32_t)slot;
        } else {
            rule.is_irregular = true;
        }
    }
    return rule;
}

static bool same_layout(const struct frame_layout *a, const struct frame_layout *b)
{
    return a->base == b->base && a->offset == b->offset && a->kept == b->kept &&
           a->saved == b->saved && memcmp(a->slots, b->slots, sizeof(a->slots)) == 0;
}

struct rule libunwind_rule(struct libunwind *libunwind, const struct table *table, uint64_t pc)
{
    struct rule rule = probe(libunwind, table, pc, 0);
    if (rule.result == STEP_CALLER && !rule.is_irregular) {
        struct rule again = probe(libunwind, table, pc, 1);
        rule.is_irregular = again.result != STEP_CALLER || again.is_irregular ||
                            !same_layout(&rule.layout, &again.layout) ||
                            !(rule.layout.saved >> architecture.pc & 1);
    }
    return rule;
}

struct step libunwind_step(struct libunwind *libunwind, const struct table *table, uint64_t pc,
                           struct registers *registers)
{
    return run_libunwind(libunwind, table, pc, false, registers);
}

struct libunwind *libunwind_create(const struct unwind_host *host)
{
    if (architecture.elf_machine != EM_X86_64)
        return NULL;
    unw_accessors_t accessors = {
        .find_proc_info = find_procedure,
        .put_unwind_info = release_procedure,
        .get_dyn_info_list_addr = find_generated_code,
        .access_mem = access_memory,
        .access_reg = access_register,
    };
    struct libunwind *libunwind = NEW(struct libunwind);
    *libunwind = (struct libunwind){host, unw_create_addr_space(&accessors, 0)};
    if (!libunwind->space)
        out_of_memory();
    return libunwind;
}

void libunwind_destroy(struct libunwind *libunwind)
{
    unw_destroy_addr_space(libunwind->space);
    free(libunwind);
}
#endif
