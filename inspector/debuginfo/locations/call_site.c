#include "debuginfo/locations/call_site.h"

#include "debuginfo/dwarf/stepper.h"

enum {
    TAIL_CALLEE_LIMIT = 64
};

struct call_site {
    struct entry entry;
    uint64_t return_address;
    bool is_tail_call;
};

static const struct attribute *either(const struct die *die, unsigned standard, unsigned gnu)
{
    return die_attribute(die, die_has(die, standard) ? standard : gnu);
}

static struct debuginfo *debuginfo_of(const struct scope *scope)
{
    return unit_image(node_of_scope(scope)->entry.unit)->debuginfo;
}

static size_t call_sites_of(const struct scope *function, const struct call_site **out)
{
    struct scope_node *node = node_of_scope(function);
    if (!node->call_sites) {
        SCOPED(vector_deinit) struct {
            VECTOR_OF(struct call_site);
        } sites = {0};
        struct unit *unit = node->entry.unit;
        struct stepper stepper = stepper_at(unit, node->entry.offset);
        struct raw_entry entry;
        for (ptrdiff_t depth = 0; stepper_next(&stepper, &entry) &&
                                  (depth += entry.tag == 0 ? -1 : entry.has_children) > 0;) {
            if (entry.tag != DW_TAG_call_site && entry.tag != DW_TAG_GNU_call_site)
                continue;
            struct attribute own[] = {{DW_AT_call_return_pc},
                                      {DW_AT_low_pc},
                                      {DW_AT_call_tail_call},
                                      {DW_AT_GNU_tail_call}};
            stepper_attributes(&stepper, &entry, own, COUNT_OF(own));
            uint64_t address =
                attribute_address(&own[own[0].form ? 0 : 1]) + unit_image(unit)->module->bias;
            vector_push(&sites, (struct call_site){
                                    {unit, entry.offset}, address, own[2].form || own[3].form});
        }
        node->call_sites =
            arena_copy(unit_image(unit)->arena, sites.items, sites.count, sizeof(*sites.items));
        node->call_site_count = sites.count;
    }
    *out = node->call_sites;
    return node->call_site_count;
}

// The address of the function that a direct call names, or 0.
static uint64_t named_callee(const struct die *site)
{
    struct entry callee = attribute_entry(either(site, DW_AT_call_origin, DW_AT_abstract_origin));
    const struct scope *scope = function_scope(callee);
    if (scope && scope->range_count > 0)
        return scope->entry;
    struct die die;
    if (!die_read_merged(callee, &die))
        return 0;
    const char *name =
        die_linkage_name(&die) ? die_linkage_name(&die) : die_string(&die, DW_AT_name);
    struct image *image = unit_image(callee.unit);
    const struct symbol *symbol =
        name ? debuginfo_find_symbol(image->debuginfo, image->module, name) : NULL;
    if (name && !symbol)
        symbol = debuginfo_find_symbol(image->debuginfo, NULL, name);
    return symbol ? symbol->address : 0;
}

// If tail calls can lead back to a function, its caller's call may not be the one that entered it.
static bool may_reenter(const struct scope *function)
{
    const struct scope *reached[TAIL_CALLEE_LIMIT] = {function};
    size_t count = 1;
    for (size_t next = 0; next < count; next++) {
        const struct call_site *sites;
        for (size_t i = call_sites_of(reached[next], &sites); i-- > 0;) {
            struct die site;
            if (!sites[i].is_tail_call)
                continue;
            uint64_t address = die_read(sites[i].entry, &site) ? named_callee(&site) : 0;
            const struct scope *callee = debuginfo_function_at(debuginfo_of(function), address);
            if (address == 0 || callee == function || count == TAIL_CALLEE_LIMIT)
                return true;
            // One with no DWARF in another module, such as free(), does not know this function.
            if (!callee && debuginfo_image_at(debuginfo_of(function), address) ==
                               unit_image(node_of_scope(function)->entry.unit))
                return true;
            size_t seen = 0;
            while (seen < count && reached[seen] != callee)
                seen++;
            if (callee && seen == count)
                reached[count++] = callee;
        }
    }
    return false;
}

static bool evaluate(const struct evaluation *caller, const struct attribute *attribute,
                     uint64_t *out)
{
    struct cursor expression;
    return attribute_expression(attribute, caller->activation->pc, &expression) &&
           machine_value(caller, expression, out);
}

// The call must lead straight to the function: a tail call between them leaves no frame.
static struct entry find_call(const struct evaluation *caller, const struct scope *callee)
{
    const struct call_site *sites;
    for (size_t i = call_sites_of(caller->function, &sites); i-- > 0;) {
        struct die site;
        if (sites[i].is_tail_call || sites[i].return_address != caller->activation->pc + 1 ||
            !die_read(sites[i].entry, &site))
            continue;
        uint64_t address = named_callee(&site);
        if (address == 0 &&
            !evaluate(caller, either(&site, DW_AT_call_target, DW_AT_GNU_call_site_target),
                      &address))
            break;
        if (address == callee->entry && !may_reenter(callee))
            return sites[i].entry;
    }
    return (struct entry){0};
}

static bool describes(const struct die *parameter, struct passed_value wanted)
{
    if (wanted.parameter.unit)
        return same_entry(
            attribute_entry(either(parameter, DW_AT_call_parameter, DW_AT_abstract_origin)),
            wanted.parameter);
    const struct attribute *location = die_attribute(parameter, DW_AT_location);
    struct cursor expression = cursor_over(location->block, location->block ? location->number : 0);
    uint64_t operation = cursor_unsigned(&expression, 1);
    uint64_t number =
        operation == DW_OP_regx ? cursor_uleb128(&expression) : operation - DW_OP_reg0;
    return expression.left == 0 && (operation == DW_OP_regx || number < 32) &&
           number == wanted.register_number;
}

bool value_on_entry(const struct evaluation *evaluation, struct passed_value wanted, uint64_t *out)
{
    const struct activation *activation = evaluation->activation;
    struct evaluation caller = *evaluation;
    caller.activation = activation->caller;
    caller.depth++;
    caller.function = activation->caller ? debuginfo_function_at(debuginfo_of(evaluation->function),
                                                                 activation->caller->pc)
                                         : NULL;
    if (!caller.function)
        return false;
    caller.unit = node_of_scope(caller.function)->entry.unit;
    children_each (child, find_call(&caller, evaluation->function)) {
        struct die parameter;
        if (!die_read(child.entry, &parameter) || !describes(&parameter, wanted))
            continue;
        return evaluate(
            &caller,
            wanted.is_pointee
                ? either(&parameter, DW_AT_call_data_value, DW_AT_GNU_call_site_data_value)
                : either(&parameter, DW_AT_call_value, DW_AT_GNU_call_site_value),
            out);
    }
    return false;
}
