// All that is read from a program's file: symbols, units, line programs, range and location lists,
// DWARF expressions and types; corolib's records; and the code of C++ coroutines.
#include "fuzz.h"
#include "value/value.h"

enum {
    FUNCTION_LIMIT = 100,
    SCOPE_LIMIT = 1000,
};

struct tour {
    struct value_context values;
    struct arena arena;
    size_t scopes;
};

// Every register points into the program, so that expressions and pointers lead somewhere.
static void visit_variable(struct tour *tour, const struct scope_variable *variable)
{
    SCOPED(vector_deinit) struct formula_vector formulas = {0};
    variable_formulas(variable, &formulas);
    type_spelling(variable->type);
    uint64_t somewhere = tour->values.target->program->end - 4 * KIB;
    struct activation caller = {.cfa = somewhere, .thread_pointer = somewhere};
    for (unsigned number = 0; number < architecture.register_count; number++)
        registers_set(&caller.registers, number, somewhere);
    for (size_t i = 0; i < min_u64(formulas.count, 4); i++) {
        caller.pc = formulas.items[i].code.start;
        struct activation activation = caller;
        activation.caller = &caller;
        struct object object = {variable->type,
                                variable_locate(variable, &activation, &tour->arena)};
        SCOPED(text_deinit) struct text value = {0};
        value_format(&tour->values, object, &value);
    }
}

static void visit_scope(struct tour *tour, const struct scope *scope)
{
    if (!scope || tour->scopes++ > SCOPE_LIMIT)
        return;
    const struct source_frame *frames;
    if (scope->range_count > 0)
        debuginfo_frames_at(tour->values.debuginfo, scope->ranges[0].start, &frames);
    const struct scope_variable *const *variables;
    for (size_t i = 0, count = scope_variables(scope, &variables); i < count; i++)
        visit_variable(tour, variables[i]);
    const struct scope *const *children;
    for (size_t i = 0, count = scope_children(scope, &children); i < count; i++)
        visit_scope(tour, children[i]);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct target *target;
    if (!fuzz_accepts(
            target_open(&(struct target_options){.program = fuzz_file(data, size)}, &target)))
        return 0;
    struct inspection *inspection = inspection_create(target);
    fuzz_command(inspection, (const char *[]){"types", NULL});
    struct tour tour = {inspection->values};
    const struct symbol *symbols;
    size_t count = debuginfo_symbols(inspection->debuginfo, target->program, &symbols);
    for (size_t i = 0; i < min_u64(count, FUNCTION_LIMIT); i++)
        if (symbols[i].is_function)
            visit_scope(&tour, debuginfo_function_at(inspection->debuginfo, symbols[i].address));
    arena_deinit(&tour.arena);
    inspection_destroy(inspection);
    return 0;
}

// Chooses a section first, so that small ones get their share, and padding gets none.
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t size_limit, unsigned seed)
{
    Elf64_Ehdr header;
    if (size < sizeof(header))
        return LLVMFuzzerMutate(data, size, size_limit);
    memcpy(&header, data, sizeof(header));
    Elf64_Shdr section = {.sh_offset = 0, .sh_size = size};
    uint64_t place = header.e_shoff + rand_r(&seed) % (header.e_shnum + 1) * sizeof(section);
    if (seed % 2 && place < size - sizeof(section))
        memcpy(&section, data + place, sizeof(section));
    place = section.sh_offset + rand_r(&seed) % max_u64(section.sh_size, 1);
    if (seed % 2 || place >= size)
        fuzz_mutate_in_place(data, size, place);
    else
        LLVMFuzzerMutate(data + place, 1, 1);
    return size;
}
