#include "model/cxx/variables/uses.h"

#include "base/names.h"
#include "code/callee.h"

enum {
    MEMBER_LIMIT = 256, // that are looked at for one question, since a damaged type may hold itself
    WIDEST_STORE = 64,
};

struct gatherer {
    const struct cxx_type *type;
    struct flow *flow;
    const struct part *part; // NULL for the destroy function
    struct frame_uses *uses;
};

static void add(const struct gatherer *gatherer, uint32_t step, struct term place,
                struct frame_use use)
{
    const struct annotation *annotation =
        gatherer->part ? &gatherer->part->annotations[step] : NULL;
    if (!term_is_frame(place) || place.offset < CXX_HEADER_SIZE ||
        (uint64_t)place.offset >= gatherer->type->base.size ||
        (annotation && gatherer->part->scope && gatherer->part->scope->parent &&
         !annotation->block))
        return;
    use.offset = place.offset;
    use.part = gatherer->part;
    use.step = step;
    if (annotation && !use.block) {
        use.position = use.kind == USE_COMPUTE ? use.position : position_of(annotation->place);
        use.block = annotation->block;
    }
    vector_push(gatherer->uses, use);
}

static enum use_kind kind_of_parameter(const struct scope *function,
                                       const struct scope_variable *parameter)
{
    if (!same_string(parameter->name, "this") || !makes_or_ends(function))
        return USE_ADDRESS;
    return scope_function_info(function)->name[0] == '~' ? USE_DESTROY : USE_CONSTRUCT;
}

static const struct type *pointee_of(const struct type *pointer)
{
    const struct type *pointee = type_unalias(type_target(type_unalias(pointer)));
    return pointee->kind == TYPE_VOID ? NULL : pointee;
}

// Without DWARF, the symbol of a constructor or destructor still names its class.
static void add_named_call(const struct gatherer *gatherer, uint32_t step, struct term self)
{
    const char *symbol = flow_callee_name(gatherer->flow, step);
    const char *name =
        symbol ? debuginfo_source_name(cxx_context(gatherer->type)->debuginfo, symbol) : "";
    const char *method = name_unqualified(name);
    if (method - name <= 2)
        return;
    const char *class_name = arena_substring(cxx_arena(gatherer->type), name, method - 2 - name);
    const char *own_name = name_unqualified(class_name);
    size_t length = name_stem_length(own_name);
    if (*method == '~' ||
        (name_stem_length(method) == length && memcmp(method, own_name, length) == 0))
        add(gatherer, step, self,
            (struct frame_use){.kind = *method == '~' ? USE_DESTROY : USE_CONSTRUCT,
                               .class_name = class_name});
}

// The callee's own DWARF says which register has which parameter on entry.
static void add_typed_call(const struct gatherer *gatherer, uint32_t step,
                           const struct machine *machine)
{
    const struct model_context *context = cxx_context(gatherer->type);
    const struct symbol *symbol = flow_callee(gatherer->flow, step);
    const struct scope *callee =
        symbol && target_module_at(context->target, symbol->address) == gatherer->type->module
            ? debuginfo_function_at(context->debuginfo, symbol->address)
            : NULL;
    struct term first = machine->state.registers[architecture.arguments[0]];
    const struct scope_variable *const *parameters;
    size_t count = callee ? scope_variables(callee, &parameters) : 0;
    if (!first.is_stale && term_is_frame(first))
        add_named_call(gatherer, step, first);
    struct term place = machine->state.registers[architecture.result_address];
    bool may_take_result = term_is_frame(place) && !place.is_stale && !place.is_indexed;
    const struct type *result = callee && may_take_result ? scope_result_type(callee) : NULL;
    if (result && type_size(result) > 2 * WORD_SIZE)
        add(gatherer, step, place, (struct frame_use){.kind = USE_CONSTRUCT, .type = result});
    for (size_t i = 0; i < count; i++) {
        SCOPED(vector_deinit) struct formula_vector formulas = {0};
        if (parameters[i]->is_parameter)
            variable_formulas(parameters[i], &formulas);
        const struct formula *at_entry = formulas.items;
        if (!at_entry || at_entry->code.start != symbol->address ||
            at_entry->base != FROM_REGISTER || at_entry->is_too_complex ||
            at_entry->load_count > 0 || at_entry->addend ||
            at_entry->register_number >= architecture.general_count)
            continue;
        struct term argument = machine->state.registers[at_entry->register_number];
        if (!argument.is_stale && !argument.is_indexed && !at_entry->is_address &&
            type_is_pointer(parameters[i]->type))
            add(gatherer, step, argument,
                (struct frame_use){.kind = kind_of_parameter(callee, parameters[i]),
                                   .type = pointee_of(parameters[i]->type)});
    }
}

static bool is_arithmetic(const struct instruction *instruction)
{
    if (instruction->operation == OP_COMPARE)
        return instruction->source.kind != OPERAND_NUMBER || instruction->source.number != 0;
    return instruction->operation == OP_OTHER
               ? instruction->vector_operation != VECTOR_COPY
               : instruction->operation >= OP_ADDRESS && instruction->operation <= OP_SHIFT_RIGHT;
}

// Takes in an instruction. `cleared` has a bit for each vector register that is known to be zero.
static bool stores_constant(const struct instruction *instruction, struct term stored,
                            uint64_t *cleared)
{
    if (instruction->operation == OP_CALL)
        *cleared = 0;
    uint64_t target = UINT64_C(1) << instruction->target.vector;
    *cleared =
        instruction->vector_operation == VECTOR_CLEAR ? *cleared | target : *cleared & ~target;
    return instruction->source.vector ? *cleared >> instruction->source.vector & 1
                                      : term_is_constant(stored);
}

static void read_step(const struct gatherer *gatherer, uint32_t number, struct machine *machine,
                      struct term new_frame, uint64_t *cleared)
{
    const struct instruction *instruction = &gatherer->flow->steps.items[number].instruction;
    const struct frame_use handed_out = {.kind = USE_ADDRESS};
    size_t before = gatherer->uses->count;
    for (uint32_t left = flow_calls(gatherer->flow, number) ? architecture.passed_registers : 0;
         left; left &= left - 1)
        if (!machine->state.registers[__builtin_ctz(left)].is_stale)
            add(gatherer, number, machine->state.registers[__builtin_ctz(left)], handed_out);
    if (gatherer->uses->count > before)
        add_typed_call(gatherer, number, machine);

    bool calculates = is_arithmetic(instruction);
    for (uint32_t used = calculates ? instruction->uses : 0; used; used &= used - 1)
        map_add(&gatherer->uses->calculated,
                flow_loaded_from(gatherer->flow, machine->state.registers[__builtin_ctz(used)]));
    struct effect effect = machine_step(machine, instruction, number);
    effect.place = term_in_new_frame(new_frame, effect.place);
    if (calculates && instruction->reads_memory && term_is_frame(effect.place))
        map_add(&gatherer->uses->calculated, effect.place.offset);
    const struct operand *memory = instruction_memory(instruction);
    bool is_constant = stores_constant(instruction, effect.stored, cleared);
    if (instruction->reads_memory && memory)
        add(gatherer, number, effect.place,
            (struct frame_use){.size = memory->size, .kind = USE_READ});
    if (instruction->writes_memory && memory) {
        add(gatherer, number, effect.place,
            (struct frame_use){.size = memory->size,
                               .kind = USE_WRITE,
                               .is_constant = is_constant,
                               .constant = instruction->source.vector ? 0 : effect.stored.offset});
        if (effect.place.origin != ORIGIN_STACK)
            add(gatherer, number, term_in_new_frame(new_frame, effect.stored), handed_out);
    }
    if (effect.place.is_indexed)
        add(gatherer, number, effect.place, handed_out);
    if ((instruction->operation == OP_ADDRESS || instruction->operation == OP_ADD) &&
        instruction->target.kind == OPERAND_REGISTER)
        add(gatherer, number, machine->state.registers[instruction->target.base],
            (struct frame_use){.kind = USE_COMPUTE});
}

static void read_code(const struct gatherer *gatherer)
{
    vector_each (block, &gatherer->flow->blocks) {
        struct machine machine = flow_machine_at(gatherer->flow, block->first);
        struct term new_frame = flow_new_frame(gatherer->flow, block);
        uint64_t cleared = 0;
        for (uint32_t i = block->first; i < block->end; i++)
            read_step(gatherer, i, &machine, new_frame, &cleared);
    }
}

// Clang writes "the pointer is frame + 32" just as "the pointer lies at frame + 32". The first is
// meant if the code takes that address, or one inside the pointee.
static void add_inlined_parameter(const struct gatherer *gatherer, const struct frame_uses *known,
                                  const struct scope *call, const struct scope_variable *parameter)
{
    SCOPED(vector_deinit) struct formula_vector formulas = {0};
    variable_formulas(parameter, &formulas);
    vector_each (formula, &formulas) {
        uint32_t step = flow_step_at(gatherer->flow, formula->code.start);
        if (step == NO_STEP)
            continue;
        struct machine machine = flow_machine_at(gatherer->flow, step);
        struct term place =
            term_plus(formula_resolve(formula, gatherer->flow, &machine), formula->addend);
        if (formula->load_count > 0 || !term_is_frame(place) || place.is_indexed)
            continue;
        const struct type *pointee = pointee_of(parameter->type);
        enum use_kind kind = kind_of_parameter(call, parameter);
        if (!formula->is_address || kind != USE_ADDRESS ||
            uses_take_address(known, place.offset, 1))
            add(gatherer, step, place,
                (struct frame_use){.kind = kind,
                                   .type = pointee,
                                   .position = position_of(call->call),
                                   .block = call->parent});
        return;
    }
}

static void read_inlined(const struct gatherer *gatherer, const struct frame_uses *known,
                         const struct scope *scope)
{
    const struct scope *const *children;
    for (size_t i = 0, count = scope ? scope_children(scope, &children) : 0; i < count; i++) {
        const struct scope_variable *const *parameters;
        if (children[i]->kind == SCOPE_BLOCK)
            read_inlined(gatherer, known, children[i]);
        else
            for (size_t k = 0, n = scope_variables(children[i], &parameters); k < n; k++)
                if (parameters[k]->is_parameter && type_is_pointer(parameters[k]->type))
                    add_inlined_parameter(gatherer, known, children[i], parameters[k]);
    }
}

// Code that several paths share reaches their spill slots through a pointer. So an address that is
// only computed shows an object only if the word there is not also loaded, as a spilled one is.
static void drop_spill_addresses(struct frame_uses *uses)
{
    size_t kept = 0;
    for (size_t first = 0, end = 0; first < uses->count; first = end) {
        bool is_read = false, is_handed_out = false;
        for (; end < uses->count && uses->items[end].offset == uses->items[first].offset; end++) {
            is_read |= uses->items[end].kind == USE_READ;
            is_handed_out |= uses->items[end].kind >= USE_ADDRESS;
        }
        for (size_t i = first; i < end; i++)
            if (uses->items[i].kind != USE_COMPUTE || is_handed_out || !is_read)
                uses->items[kept++] = uses->items[i];
    }
    uses->count = kept;
}

void uses_read(struct body *body, struct frame_uses *out)
{
    const struct cxx_type *type = body->type;
    struct debuginfo *debuginfo = cxx_context(type)->debuginfo;
    // The arguments' destructors may be called only here.
    SCOPED(flow_deinit) struct flow destroy = {0};
    if (type->destroy.address && type->compiler->ramp_holds_body)
        flow_read(&destroy, debuginfo_code(debuginfo), &type->destroy,
                  (struct flow_start){architecture.arguments[0]});
    struct gatherer gatherers[] = {{type, &body->resume.flow, &body->resume, out},
                                   {type, &body->ramp.flow, &body->ramp, out},
                                   {type, &destroy, NULL, out}};
    vector_reserve(out, 1);
    for (size_t i = 0; i < COUNT_OF(gatherers); i++)
        read_code(&gatherers[i]);
    vector_sort(out, compare_leading_u64);
    drop_spill_addresses(out);

    struct frame_uses typed = {0};
    const struct scope *scopes[] = {
        body->resume.scope, body->ramp.scope,
        destroy.steps.count ? debuginfo_function_at(debuginfo, type->destroy.address) : NULL};
    for (size_t i = 0; i < COUNT_OF(gatherers); i++) {
        gatherers[i].uses = &typed;
        read_inlined(&gatherers[i], out, scopes[i]);
    }
    vector_each (use, &typed)
        vector_push(out, *use);
    uses_deinit(&typed);
    vector_sort(out, compare_leading_u64);
}

void uses_deinit(struct frame_uses *uses)
{
    vector_deinit(&uses->exposed);
    map_deinit(&uses->calculated);
    vector_deinit(uses);
}

const struct frame_use *uses_from(const struct frame_uses *uses, uint64_t offset)
{
    return uses->items +
           (offset ? count_up_to(uses->items, uses->count, sizeof(*uses->items), 0, offset - 1)
                   : 0);
}

bool uses_take_address(const struct frame_uses *uses, uint64_t start, uint64_t size)
{
    uses_each(use, uses, start, size) if (use->kind >= USE_COMPUTE) return true;
    return false;
}

// The compiler would not load what it knows, so other code must change such a word.
static bool is_only_initialised(const struct frame_uses *uses, uint64_t offset)
{
    const struct frame_use *first = NULL;
    uint64_t start = offset - min_u64(offset, WIDEST_STORE - 1);
    uses_each(use, uses, start, offset + 1 - start)
    {
        if (use->kind != USE_WRITE || use->offset + use->size <= offset)
            continue;
        first = first ?: use;
        if (!use->is_constant || use->constant != first->constant)
            return false;
    }
    return first != NULL;
}

bool uses_look_spilled(const struct frame_uses *uses, uint64_t offset)
{
    bool is_read = false, is_written = false;
    uses_each(use, uses, offset, 1)
    {
        is_read |= use->kind == USE_READ;
        is_written |= use->kind == USE_WRITE;
    }
    return is_read && is_written && !uses_take_address(uses, offset, 1) &&
           !is_only_initialised(uses, offset);
}

// An object of unknown type is taken to reach up to the next word that looks like a spill slot.
static uint64_t end_of_object(const struct frame_uses *uses, const struct frame_use *use,
                              uint64_t frame_size)
{
    if (use->type && type_is_object(use->type) && type_size(use->type) > 0)
        return use->offset + type_size(use->type);
    uint64_t tried = use->offset;
    uses_each(next, uses, use->offset + 1, frame_size)
    {
        if (next->offset != tried &&
            (uses_look_spilled(uses, next->offset) || uses_take_address(uses, next->offset, 1)))
            return next->offset;
        tried = next->offset;
    }
    return frame_size;
}

void uses_find_exposed(struct frame_uses *uses, const struct cxx_type *type,
                       struct range_vector *objects)
{
    uint64_t last_untyped = 0, last_read = 0;
    vector_each (use, uses) {
        if (use->kind == USE_READ && use->offset != last_read &&
            use->offset != type->index_offset && is_only_initialised(uses, last_read = use->offset))
            vector_push(objects, (struct range){use->offset, use->offset + use->size});
        bool is_typed = use->type && type_is_object(use->type);
        if (use->kind < USE_COMPUTE || (!is_typed && use->offset == last_untyped))
            continue;
        last_untyped = is_typed ? last_untyped : use->offset;
        vector_push(objects,
                    (struct range){use->offset, end_of_object(uses, use, type->base.size)});
    }
    vector_sort(objects, compare_leading_u64);
    vector_each (object, objects) {
        struct range_vector *exposed = &uses->exposed;
        if (exposed->count > 0 && object->start < vector_last(exposed)->end)
            vector_last(exposed)->end = max_u64(vector_last(exposed)->end, object->end);
        else
            vector_push(exposed, *object);
    }
}

const struct range *uses_exposed_at(const struct frame_uses *uses, uint64_t offset)
{
    const struct range *range = vector_floor(&uses->exposed, start, offset);
    return range && offset < range->end ? range : NULL;
}

static bool has_at(const struct type *outer, uint64_t offset, const struct type *inner,
                   size_t *budget)
{
    if (offset == 0 && (inner ? same_type(outer, inner) : type_is_pointer(outer)))
        return true;
    if (offset >= max_u64(type_size(outer), 1) || *budget == 0)
        return false;
    --*budget;
    outer = type_strip(outer);
    if (outer->kind == TYPE_ARRAY)
        return has_at(type_target(outer), offset % max_u64(type_size(type_target(outer)), 1), inner,
                      budget);
    const struct member *members;
    for (size_t i = 0, count = type_members(outer, &members); i < count; i++)
        if (members[i].offset <= offset &&
            has_at(members[i].type, offset - members[i].offset, inner, budget))
            return true;
    return false;
}

bool type_has_at(const struct type *outer, uint64_t offset, const struct type *inner)
{
    size_t budget = MEMBER_LIMIT;
    return has_at(outer, offset, inner, &budget);
}
