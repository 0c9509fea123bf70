#include "value/dynamic.h"

enum {
    SLOT_LIMIT = 32,
    BASE_LIMIT = 32,
};

// The demangler and the compiler spell template arguments differently, so those are left aside.
static bool is_named(const struct type *type, const char *name)
{
    SCOPED(text_deinit) struct text a = {0}, b = {0};
    name_drop_arguments(type_spelling(type), &a);
    name_drop_arguments(name, &b);
    return same_string(a.chars, b.chars);
}

struct object object_by_vtable(const struct value_context *context, uint64_t address)
{
    static const char prefix[] = "vtable for ";
    struct debuginfo *debuginfo = context->debuginfo;
    uint64_t vtable, to_whole, function;
    if (!target_read_word(context->target, address, &vtable) ||
        !target_read_word(context->target, vtable - VTABLE_HEADER_SIZE, &to_whole))
        return no_object;
    const struct symbol *symbol = debuginfo_symbol_at(debuginfo, vtable);
    const char *name = symbol ? debuginfo_demangle(debuginfo, symbol->name, true) : "";
    if (!symbol || !starts_with(name, prefix))
        return no_object;
    name += strlen(prefix);

    // A unit that has the code of its virtual functions has the type.
    uint64_t slots = symbol->address + VTABLE_HEADER_SIZE, end = symbol->address + symbol->size;
    for (uint64_t slot = slots; slot < min_u64(end, slots + SLOT_LIMIT * WORD_SIZE);
         slot += WORD_SIZE) {
        const struct scope *scope = target_read_word(context->target, slot, &function) &&
                                            target_module_at(context->target, function) ==
                                                target_module_at(context->target, vtable)
                                        ? debuginfo_function_at(debuginfo, function)
                                        : NULL;
        const struct type *owner = scope ? scope_function_info(scope)->owner : NULL;
        const struct type *type = owner && is_named(owner, name) ? owner
                                  : scope ? debuginfo_find_type(debuginfo, function, name)
                                          : NULL;
        if (type)
            return object_at(type, address + to_whole);
    }
    return no_object;
}

static bool has_vtable(const struct type *type, unsigned *visits)
{
    const struct member *members;
    size_t count = ++*visits < BASE_LIMIT ? type_members(type, &members) : 0;
    for (size_t i = 0; i < count; i++)
        if (members[i].offset == 0 && !members[i].is_virtual_base &&
            (members[i].is_base ? has_vtable(members[i].type, visits)
                                : starts_with(members[i].name ?: "", "_vptr")))
            return true;
    return false;
}

bool type_has_vtable(const struct type *type)
{
    return type_unalias(type)->kind == TYPE_STRUCT && has_vtable(type, &(unsigned){0});
}

struct object object_dynamic(const struct value_context *context, struct object object)
{
    if (!object.type || object.location.kind != LOCATION_MEMORY || !type_has_vtable(object.type))
        return object;
    struct object whole = object_by_vtable(context, object.location.address);
    return whole.type ? whole : object;
}
