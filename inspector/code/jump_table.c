#include "code/jump_table.h"

enum {
    // Tables lie in the order of their functions, so the next one is named by code that follows.
    NEIGHBOUR_REACH = 64 * KIB,
};

// The large code model loads each address as a number.
static bool names_address(const struct instruction *instruction)
{
    const struct operand *source = &instruction->source;
    if (source->kind == OPERAND_NUMBER)
        return instruction->operation == OP_MOVE && instruction->target.size == WORD_SIZE;
    return source->kind == OPERAND_MEMORY && source->base == NO_REGISTER && source->number;
}

static void note_address(void *named, uint64_t place, uint64_t loaded)
{
    (void)place;
    vector_push((struct address_vector *)named, loaded);
}

// Adds what the code in a range loads, as far as it can be read.
static void search_code(const struct flow *flow, struct range range, struct address_vector *named)
{
    SCOPED_FREE uint8_t *bytes = must_allocate(range.end - range.start, 1);
    uint64_t end = range.start;
    for (uint64_t next; end < range.end; end = next) {
        next = min_u64(align_down(end, PAGE_BYTES) + PAGE_BYTES, range.end);
        if (!code_read(flow->code, end, bytes + (end - range.start), next - end))
            break;
    }
    architecture.find_addresses(bytes, end - range.start, range.start, note_address, named);
}

static bool names_addresses_in_two_steps(void)
{
    return architecture.longest_instruction < WORD_SIZE;
}

// The first of two steps names a page, where nothing need start.
static void list_own_addresses(const struct flow *flow, struct table_finder *finder)
{
    if (names_addresses_in_two_steps()) {
        vector_each (range, &flow->ranges)
            search_code(
                flow,
                (struct range){range->start,
                               min_u64(range->end, vector_last(&flow->steps)->instruction.address)},
                &finder->named);
    } else {
        vector_each (step, &flow->steps)
            if (names_address(&step->instruction))
                vector_push(&finder->named, step->instruction.source.number);
    }
    vector_sort(&finder->named, compare_leading_u64);
    finder->has_own = true;
}

// Any byte is a likely entry of a table of bytes, so one that is read past its end does not show
// it.
static void list_neighbours_addresses(const struct flow *flow, struct table_finder *finder)
{
    uint64_t end = flow->ranges.items[0].end;
    search_code(flow, (struct range){end, end + NEIGHBOUR_REACH}, &finder->named);
    vector_sort(&finder->named, compare_leading_u64);
    finder->has_neighbours = true;
}

// The comparison that decides a branch at the end of a block, if it is with a number; else NULL.
static const struct instruction *comparison_before(const struct flow *flow, uint32_t branch)
{
    for (uint32_t i = branch; i-- > flow_block_of(flow, branch)->first;) {
        const struct instruction *check = &flow->steps.items[i].instruction;
        if (check->sets_flags)
            return check->source.kind == OPERAND_NUMBER ? check : NULL;
    }
    return NULL;
}

// The check is just before the table's block, and branches away from it; or it branches to it.
static size_t checked_cases(const struct flow *flow, const struct block *block)
{
    uint32_t last = block->first - 1;
    if (block->predecessors.count == 1)
        last = flow->blocks.items[block->predecessors.items[0]].end - 1;
    const struct instruction *branch =
        last < flow->steps.count ? &flow->steps.items[last].instruction : NULL;
    if (!branch || branch->operation != OP_BRANCH || branch->condition != IF_BELOW_OR_EQUAL ||
        branch->is_negated != (last + 1 == block->first))
        return 0;
    const struct instruction *check = comparison_before(flow, last);
    return check ? truncate_to(check->source.number, check->left.size) + 1 : 0;
}

// The step that loads the entry, or NULL. Fills in how the entry is used.
static const struct step *find_load(struct flow *flow, const struct step *jump,
                                    struct jump_table *out)
{
    *out = (struct jump_table){.scale = 1};
    if (jump->instruction.source.kind != OPERAND_REGISTER)
        return jump;
    uint32_t number;
    if (!term_step(jump->effect.stored, &number))
        return NULL;
    out->base = jump->effect.stored.offset;
    const struct instruction *sum = &flow->steps.items[number].instruction;
    if (sum->operation == OP_ADD && sum->source.kind == OPERAND_REGISTER &&
        sum->left.kind == OPERAND_REGISTER) {
        struct machine_state before = flow_machine_at(flow, number).state;
        struct term base = before.registers[sum->left.base];
        *out = (struct jump_table){.base = base.offset, sum->source.scale, sum->source.is_signed};
        if (!term_is_constant(base) || !term_step(before.registers[sum->source.base], &number))
            return NULL;
    }
    const struct step *load = &flow->steps.items[number];
    out->is_signed |= load->instruction.source.size >= sizeof(uint32_t) ||
                      load->instruction.operation == OP_MOVE_SIGNED;
    return load;
}

bool jump_table_read(struct flow *flow, struct table_finder *finder, uint32_t block,
                     struct jump_table *out)
{
    const struct block *own = &flow->blocks.items[block];
    const struct step *load = find_load(flow, &flow->steps.items[own->end - 1], out);
    if (!load || !load->instruction.reads_memory)
        return false;
    out->start = load->effect.place.offset;
    out->entry_size = load->instruction.source.size;
    out->checked_cases = checked_cases(flow, own);
    if (out->entry_size == 0 || out->entry_size > WORD_SIZE)
        return false;
    if (!finder->has_own)
        list_own_addresses(flow, finder);
    if (!finder->has_neighbours && out->entry_size < sizeof(uint32_t) && out->checked_cases == 0)
        list_neighbours_addresses(flow, finder);
    const struct address_vector *named = &finder->named;
    size_t below = count_up_to(named->items, named->count, sizeof(uint64_t), 0, out->start);
    bool is_sure = out->checked_cases > 0 && names_addresses_in_two_steps();
    out->end = below < named->count && !is_sure ? named->items[below] : UINT64_MAX;
    // An address that was made in two steps is known for what it is by the load alone.
    return (below > 0 && named->items[below - 1] == out->start) ||
           (names_addresses_in_two_steps() && load->effect.place.origin == ORIGIN_CONSTANT &&
            load->effect.place.is_indexed);
}

bool jump_table_case(const struct flow *flow, const struct jump_table *table, size_t index,
                     uint64_t *out)
{
    uint64_t at = table->start + index * table->entry_size, entry = 0;
    if (at >= table->end || !code_read(flow->code, at, &entry, table->entry_size))
        return false;
    *out =
        table->base +
        table->scale * (table->is_signed ? (uint64_t)extend_from(entry, table->entry_size) : entry);
    return true;
}
