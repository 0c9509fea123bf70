#include "model/cxx/stripped.h"

#include "code/flow.h"

enum {
    HEAD_BYTES = 96, // of a function: enough for a prologue and the first look at the index
    HEAD_STEPS = 24, // the same in instructions
    CLANG_FUNCTIONS_AFTER_RESUME = 2, // it emits the destroy and the cleanup function next
};

// Returns how many of the module's functions start at or before the address.
static size_t find_function(const struct cxx_model *model, uint64_t address, struct symbol *out)
{
    const struct model_context *context = model->base.context;
    struct module *module = target_module_at(context->target, address);
    *out = (struct symbol){0};
    if (!debuginfo_is_stripped(context->debuginfo, module))
        return 0;
    const struct address_vector *starts = debuginfo_function_starts(context->debuginfo, module);
    size_t count = count_up_to(starts->items, starts->count, sizeof(uint64_t), 0, address);
    struct range code = {0};
    if (count == starts->count)
        module_section(module, ".text", &code);
    uint64_t end = count < starts->count ? starts->items[count] : code.end;
    if (count == 0 || address >= end)
        return 0;
    *out = (struct symbol){starts->items[count - 1], end - starts->items[count - 1], "", true};
    return count;
}

struct symbol stripped_function_at(const struct cxx_model *model, uint64_t address)
{
    struct symbol function;
    find_function(model, address, &function);
    return function;
}

bool stripped_functions_of(const struct cxx_model *model, uint64_t resume, uint64_t destroy,
                           struct symbol functions[2])
{
    struct target *target = model->base.context->target;
    if (!find_function(model, destroy, &functions[1]) || functions[1].address != destroy)
        return false;
    // Both compilers put the resume function just before.
    functions[0] = stripped_function_at(model, resume ?: destroy - 1);
    return functions[0].address && resume != destroy &&
           (!resume || functions[0].address == resume) &&
           target_module_at(target, functions[0].address) == target_module_at(target, destroy);
}

static void read_function(struct flow *flow, const struct cxx_model *model, struct symbol function,
                          uint64_t size_limit)
{
    function.size = min_u64(function.size, size_limit);
    flow_read(flow, debuginfo_code(model->base.context->debuginfo), &function,
              (struct flow_start){architecture.arguments[0]});
}

// The first read of the frame, if it is of a field as narrow as an index; else NULL.
static const struct step *first_narrow_read(const struct flow *flow)
{
    vector_each (step, &flow->steps) {
        const struct operand *memory = instruction_memory(&step->instruction);
        if (step->instruction.reads_memory && memory && term_is_frame(step->effect.place) &&
            memory->size <= sizeof(uint16_t))
            return step->effect.place.offset >= CXX_HEADER_SIZE && !step->effect.place.is_indexed
                       ? step
                       : NULL;
    }
    return NULL;
}

static bool uses_lowest_bit(const struct step *step, enum operation operation)
{
    const struct instruction *instruction = &step->instruction;
    if (instruction->condition == IF_BIT_CLEAR)
        return operation == OP_TEST && instruction->tested_bit == 0;
    return (instruction->operation == operation ||
            (operation == OP_TEST && instruction->operation == OP_AND)) &&
           instruction->source.kind == OPERAND_NUMBER && instruction->source.number == 1;
}

// The destroy function sets the lowest bit of a 16-bit index, and the resume function tests it.
static bool are_gccs(const struct cxx_model *model, const struct symbol functions[2])
{
    int64_t offsets[2] = {0, -1};
    for (size_t i = 0; i < 2; i++) {
        SCOPED(flow_deinit) struct flow flow;
        read_function(&flow, model, functions[i], HEAD_BYTES);
        const struct step *read = first_narrow_read(&flow);
        if (!read || instruction_memory(&read->instruction)->size != cxx_gcc.index_size)
            return false;
        for (const struct step *step = read; step < flow.steps.items + flow.steps.count; step++)
            if (uses_lowest_bit(step, i == 0 ? OP_TEST : OP_OR))
                offsets[i] = read->effect.place.offset;
    }
    return offsets[0] == offsets[1];
}

// At its final suspend, the resume function clears the word that points to it. One that never gets
// there still stores new numbers in the index that it starts by reading.
static const struct reason *are_clangs(const struct cxx_model *model,
                                       const struct symbol functions[2])
{
    struct symbol unused;
    if (find_function(model, functions[1].address, &unused) -
            find_function(model, functions[0].address, &unused) >
        CLANG_FUNCTIONS_AFTER_RESUME)
        return NULL;
    SCOPED(flow_deinit) struct flow flow;
    read_function(&flow, model, functions[0], UINT64_MAX);
    const struct step *read = first_narrow_read(&flow);
    bool clears_header = false, stores_narrow = false, sets_index = false;
    vector_each (step, &flow.steps) {
        struct effect effect = step->effect;
        unsigned size = step->instruction.target.size;
        if (!step_writes_frame(step) || effect.place.is_indexed)
            continue;
        if (effect.place.offset < CXX_HEADER_SIZE &&
            (effect.place.offset != CXX_RESUME_WORD ||
             (size == WORD_SIZE && !term_equals(effect.stored, term_constant(0)))))
            return NULL;
        clears_header |= effect.place.offset == CXX_RESUME_WORD;
        stores_narrow |= size <= sizeof(uint16_t);
        sets_index |= read && term_equals(effect.place, read->effect.place) &&
                      term_is_constant(effect.stored) && effect.stored.offset != 0;
    }
    if (clears_header && stores_narrow)
        return REASON(CODE, "the first function in its header clears that word and sets an index, "
                            "as a coroutine's does when it ends");
    if (clears_header || (sets_index && read - flow.steps.items < HEAD_STEPS))
        return REASON(UNCONFIRMED, "the first function in its header acts like a coroutine's, but "
                                   "a hand-written state machine could too");
    return NULL;
}

const struct cxx_compiler *stripped_compiler_of(const struct cxx_model *model,
                                                const struct symbol functions[2],
                                                const struct reason **why)
{
    *why = REASON(
        CODE,
        "the two functions in its header set and test the lowest bit of an index, as GCC's do");
    if (are_gccs(model, functions))
        return &cxx_gcc;
    *why = are_clangs(model, functions);
    return *why ? &cxx_clang : NULL;
}
