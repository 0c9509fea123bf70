#include "model/cxx/links/resolve.h"

#include "code/host.h"
#include "model/cxx/catalog.h"
#include "value/dynamic.h"

extern const struct model_ops cxx_model;

enum {
    PROMISE_REACH = 256,     // how far into a frame a pointer to a promise or its base may point
    AWAITER_REACH = 8 * KIB, // and one to an awaiter, if there has been no scan
};

static bool frame_at(struct links *links, uint64_t address, struct coroutine *out)
{
    struct frame_finder *finder = links->context->finder;
    return finder->at(finder, address, out) && coroutine_model(out)->ops == &cxx_model;
}

bool links_resolve(struct links *links, uint64_t pointer, enum pointer_kind end,
                   struct coroutine *out)
{
    if (end != TO_PROMISE && frame_at(links, pointer, out))
        return true;
    uint64_t reach = end == TO_PROMISE ? PROMISE_REACH : end == TO_FRAME ? 0 : CXX_HEADER_SIZE;
    for (uint64_t back = CXX_HEADER_SIZE; back <= reach; back += WORD_SIZE)
        if (frame_at(links, pointer - back, out))
            return designates(pointer, out);
    return false;
}

bool resolve_frame_around(struct cxx_model *model, uint64_t address, struct coroutine *out)
{
    const struct model_context *context = model->base.context;
    if (context->finder->around)
        return context->finder->around(context->finder, address, out) &&
               coroutine_model(out) == &model->base;
    uint64_t word;
    if (frame_at(model->links, address, out))
        return true;
    for (uint64_t back = CXX_HEADER_SIZE;
         back <= AWAITER_REACH &&
         target_read_word(context->target, address - back + CXX_DESTROY_WORD, &word);
         back += WORD_SIZE) {
        if (!catalog_destroyed_by(model, word) || !frame_at(model->links, address - back, out))
            continue;
        if (back < out->point->type->size)
            return true;
        if (!(out->flags & COROUTINE_EMBEDDED))
            break;
    }
    return false;
}

bool resolve_is_callable(struct links *links, uint64_t address)
{
    struct target *target = links->context->target;
    const struct code_host *code = debuginfo_code(links->context->debuginfo);
    uint64_t word;
    return target_read_word(target, address, &word) && target_module_at(target, word) &&
           (code_holds(code, word) ||
            (target_read_word(target, word, &word) && code_holds(code, word)));
}

struct object resolve_true_type(struct links *links, uint64_t address)
{
    uint64_t vtable;
    if (!target_read_word(links->context->target, address, &vtable) ||
        !target_module_at(links->context->target, vtable))
        return no_object;
    struct object *known = map_get(&links->true_types, vtable); // as if the base were at 0
    if (!known) {
        struct object whole = object_by_vtable(links->context->values, address);
        whole.location.address -= address;
        known = arena_copy(&links->arena, &whole, 1, sizeof(whole));
        map_insert(&links->true_types, vtable)->pointer = known;
    }
    return known->type ? object_at(known->type, known->location.address + address) : no_object;
}

uint64_t frame_find_pointer(struct links *links, const struct coroutine *holder, struct range part,
                            struct range wanted)
{
    uint64_t word, end = min_u64(part.end, part.start + SEARCHED_BYTES_LIMIT);
    for (uint64_t offset = part.start; offset < end; offset += WORD_SIZE)
        if (target_read_word(links->context->target, holder->address + offset, &word) &&
            range_holds(wanted, word))
            return offset;
    return 0;
}
