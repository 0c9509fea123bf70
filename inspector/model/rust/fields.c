#include "model/rust/fields.h"

// `step` points into a constant path, so its address names it.
static struct object take_step(struct rust *rust, struct object whole, const char *step)
{
    uint64_t key = hash_mix((uintptr_t)whole.type, (uintptr_t)step);
    const struct object *part = map_get(&rust->fields, key);
    if (!part) {
        struct object found =
            find_field(whole.type, arena_substring(&rust->arena, step, strcspn(step, ".")));
        part = map_insert(&rust->fields, key)->pointer =
            arena_copy(&rust->arena, &found, 1, sizeof(found));
    }
    return part->type ? object_at(part->type, whole.location.address + part->location.address)
                      : no_object;
}

struct object field_of(struct rust *rust, struct object whole, const char *path)
{
    for (const char *step = path; whole.type && *step; step += *step == '.') {
        whole = take_step(rust, whole, step);
        uint64_t address;
        if (*step == '*' && whole.type)
            whole = target_read_word(rust->target, whole.location.address, &address) && address
                        ? object_at(type_target(whole.type), address)
                        : no_object;
        step += strcspn(step, ".");
    }
    return whole;
}

struct object field_in(struct rust *rust, const struct type *type, const char *path)
{
    return field_of(rust, object_at(type, 0), path);
}

uint64_t field_number(struct rust *rust, struct object whole, const char *path)
{
    struct object field = field_of(rust, whole, path);
    uint64_t number = 0;
    return field.type && target_read(rust->target, field.location.address, &number,
                                     min_u64(type_size(field.type), sizeof(number)))
               ? number
               : 0;
}

struct object pointer_in(struct rust *rust, const struct type *type)
{
    return take_step(rust, object_at(type, 0), "*");
}

const struct type *receiver_of(struct rust *rust, const struct scope *function)
{
    const struct scope_variable *const *variables;
    if (!function || scope_variables(scope_origin(function) ?: function, &variables) == 0 ||
        !variables[0]->is_parameter)
        return NULL;
    struct object pointer = pointer_in(rust, variables[0]->type);
    return pointer.type ? type_target(pointer.type) : NULL;
}
