#include "debuginfo/locations/clang_pointers.h"

#include "base/text.h"

enum {
    VISIT_LIMIT = 256
};

// What starts at the address, in the variables around the pointer.
struct evidence {
    const struct type *pointee;
    bool has_pointee, has_pointer;
    size_t visits;
};

static bool is_pointer(const struct type *type)
{
    enum type_kind kind = type_unalias(type)->kind;
    return kind == TYPE_POINTER || kind == TYPE_REFERENCE;
}

static void examine(struct evidence *evidence, const struct type *type, uint64_t offset)
{
    type = type_strip(type);
    if (offset >= type_size(type) || ++evidence->visits > VISIT_LIMIT)
        return;
    evidence->has_pointer |= offset == 0 && is_pointer(type);
    evidence->has_pointee |=
        offset == 0 && same_string(type_spelling(type), type_spelling(evidence->pointee));
    if (type->kind == TYPE_ARRAY)
        examine(evidence, type_target(type), offset % max_u64(type_size(type_target(type)), 1));
    const struct member *members;
    for (size_t i = type_members(type, &members); i-- > 0;)
        if (!members[i].is_virtual_base && members[i].offset <= offset)
            examine(evidence, members[i].type, offset - members[i].offset);
}

// The innermost coroutine around a scope, or NULL.
static const struct scope *coroutine_around(const struct scope *scope)
{
    for (; scope; scope = scope->parent) {
        const struct scope_variable *const *variables;
        for (size_t i = scope_variables(scope, &variables); i-- > 0;)
            if (same_string(variables[i]->name, "__promise"))
                return scope_function(scope);
    }
    return NULL;
}

struct location settle_clang_pointer(const struct scope_variable *variable, struct location stated,
                                     const struct activation *activation, struct arena *arena)
{
    if (stated.kind != LOCATION_MEMORY || !is_pointer(variable->type) ||
        activation_has_on_stack(activation, stated.address))
        return stated;
    const struct scope *coroutine = coroutine_around(variable->scope);
    if (!coroutine)
        return stated;

    struct evidence evidence = {type_unalias(type_target(type_unalias(variable->type)))};
    for (const struct scope *scope = variable->scope; scope; scope = scope->parent) {
        const struct scope_variable *const *others;
        // Pointers of inlined functions are as doubtful, and the frame's type is made up.
        for (size_t i = scope_variables(scope, &others); i-- > 0;) {
            if (others[i] == variable || same_string(others[i]->name, "__coro_frame") ||
                (is_pointer(others[i]->type) && scope_function(scope) != coroutine))
                continue;
            struct location other = variable_locate_as_stated(others[i], activation, arena);
            if (other.kind == LOCATION_MEMORY && other.address <= stated.address)
                examine(&evidence, others[i]->type, stated.address - other.address);
        }
    }
    if (evidence.has_pointee && !evidence.has_pointer)
        return (struct location){LOCATION_BYTES,
                                 .bytes = arena_copy(arena, &stated.address, 1, WORD_SIZE),
                                 .size = WORD_SIZE};
    bool is_stored = evidence.has_pointer || scope_function(variable->scope) == coroutine;
    return is_stored && !evidence.has_pointee ? stated : (struct location){LOCATION_OPTIMISED_OUT};
}
