#include "model/cxx/running/remains.h"

#include "code/callee.h"
#include "model/cxx/body/body.h"
#include "model/cxx/catalog.h"

enum {
    TYPE_LIMIT = 2000,  // each takes about a millisecond to read
    MERGED_SIZE = 128,  // a smaller free block is no merger of several
    PROMISE_WORDS = 16, // how far into a frame the handle of its parent is looked for
};

// What speaks for a type. A larger sum wins, so each outweighs all that come before it.
enum fit {
    FIT_POSSIBLE = 1 << 0,
    FIT_SIZE = 1 << 1,   // its block has a size that the allocator may give for the type's
    FIT_TIGHT = 1 << 2,  // and with no room to spare
    FIT_MAKER = 1 << 3,  // the frame that awaited it calls this function
    FIT_SELF = 1 << 4,   // its own address is where this type keeps it
    FIT_HEADER = 1 << 5, // it still names one of the type's functions
};

struct search {
    struct target *target;
    uint64_t address, header[2];
    struct heap_block block;
    struct map made; // the types whose frames the maker's code makes
};

// `own` is the resume function whose address this code stores in any case, or 0.
static void note_made_in(struct search *search, struct cxx_model *model, const struct flow *flow,
                         uint64_t own)
{
    for (uint32_t i = 0; i < flow->steps.count; i++) {
        // An inlined ramp shows by the address of the resume function.
        const struct effect *effect = &flow->steps.items[i].effect;
        if ((uint64_t)effect->stored.offset != own)
            map_add(&search->made, effect->stored.offset);
        if ((uint64_t)effect->place.offset != own)
            map_add(&search->made, effect->place.offset);
        const struct symbol *callee = flow_calls(flow, i) ? flow_callee(flow, i) : NULL;
        const struct cxx_type_vector *types =
            callee && catalog_role(callee->name) == CXX_ROLE_NONE
                ? catalog_named(model, callee->name, callee->address)
                : NULL;
        for (size_t k = 0; types && k < types->count; k++)
            map_add(&search->made, types->items[k]->resume.address);
    }
}

static void note_made(struct search *search, struct cxx_model *model, struct cxx_type *maker)
{
    struct body body;
    body_read(&body, maker);
    note_made_in(search, model, &body.resume.flow, 0);
    note_made_in(search, model, &body.ramp.flow, maker->resume.address);
    body_deinit(&body);
}

// The point at which the frame last suspended; NULL if the index is of none.
static const struct cxx_point *last_point(const struct search *search, const struct cxx_type *type)
{
    uint64_t index = cxx_index_of_ordinal(type, 0);
    if (type->index_size > 0) {
        index = 0;
        if (!target_read(search->target, search->address + type->index_offset, &index,
                         min_u64(type->index_size, sizeof(index))))
            return NULL;
    }
    if (type->compiler->marks_destruction)
        index &= ~UINT64_C(1);
    size_t ordinal = cxx_ordinal_of_index(type, index);
    if (ordinal < type->point_count)
        return &type->points[ordinal] - type->points[ordinal].copy_distance;
    bool is_final = ordinal == type->point_count || index == 0;
    return is_final ? &type->final_point : NULL;
}

static unsigned fit_of(const struct search *search, struct cxx_type *type)
{
    uint64_t destroy = search->header[1], self;
    if (search->header[0] == type->resume.address ||
        (destroy && (destroy == type->destroy.address || destroy == type->cleanup)))
        return FIT_HEADER;
    cxx_prepare(type);
    if (!type->base.size || !last_point(search, type))
        return 0;
    unsigned fit = FIT_POSSIBLE | (map_find(&search->made, type->resume.address) ? FIT_MAKER : 0);
    struct heap_block block = search->block;
    uint64_t end = search->address + type->base.size, block_end = block.start + block.size;
    // Old Clangs describe a frame as a little larger than it is.
    if (!type->compiler->keeps_all_variables && end > block_end &&
        end - block_end <= CXX_HEADER_SIZE)
        end = block_end;
    if (block.status == HEAP_FREE && end > block_end)
        return 0;
    bool starts_block = block.start + type->release.prefix == search->address;
    if (block.status == HEAP_FREE && starts_block && block_end - end <= block.slack)
        fit |= FIT_SIZE | (block_end - end < CXX_HEADER_SIZE ? FIT_TIGHT : 0);
    if (block.status == HEAP_FREE && !starts_block &&
        (block.size < MERGED_SIZE || search->address % CXX_HEADER_SIZE != 0) && !type->self_offset)
        return 0;
    if (!type->self_offset)
        return block.status == HEAP_FREE ? fit : 0;
    bool holds_self =
        target_read_word(search->target, search->address + type->self_offset, &self) &&
        self == search->address;
    return holds_self ? fit | FIT_SELF : 0;
}

static void choose_types(struct cxx_model *model, const struct search *search, struct remains *out)
{
    const struct cxx_type_vector *types = catalog_destroyed_by(model, search->header[1]);
    types = types ? types : &model->types;
    unsigned best = FIT_POSSIBLE;
    *out = (struct remains){search->address};
    for (size_t i = 0; types->count <= TYPE_LIMIT && i < types->count; i++) {
        unsigned fit = fit_of(search, types->items[i]);
        if (fit > best)
            out->type_count = 0;
        best = fit > best ? fit : best;
        if (fit == best && out->type_count++ < REMAINS_TYPE_LIMIT) {
            cxx_prepare(types->items[i]);
            out->types[out->type_count - 1] = &types->items[i]->base;
        }
    }
    // Any freed block that is large enough would do for some type.
    if (best == FIT_POSSIBLE)
        out->type_count = 0;
    out->is_certain = best >= FIT_MAKER;
}

static bool read_alike(const struct search *search, const struct cxx_type *a,
                       const struct cxx_type *b)
{
    const struct cxx_point *first = last_point(search, a), *second = last_point(search, b);
    return a->declared.line && a->declared.line == b->declared.line &&
           same_string(a->declared.file, b->declared.file) && first && second &&
           first->base.place.line == second->base.place.line;
}

static void merge_instances(const struct search *search, struct remains *remains)
{
    if (remains->type_count > REMAINS_TYPE_LIMIT)
        return;
    size_t kept = 0;
    for (size_t i = 0; i < remains->type_count; i++) {
        size_t k = 0;
        while (k < kept &&
               !read_alike(search, cxx_type_of(remains->types[k]), cxx_type_of(remains->types[i])))
            k++;
        if (k == kept)
            remains->types[kept++] = remains->types[i];
    }
    remains->is_any_instance = kept < remains->type_count;
    remains->type_count = kept;
}

static bool begin(const struct model_context *context, uint64_t address, struct search *out)
{
    *out = (struct search){context->target, address};
    if (address % WORD_SIZE != 0 ||
        !target_read(context->target, address, out->header, sizeof(out->header)))
        return false;
    out->block = heap_block_at(context->heap, address);
    return true;
}

// The frame that awaited this one: the promise has its handle, and it has this one's.
static void note_made_by_parent(struct cxx_model *model, struct search *search)
{
    for (uint64_t i = 0, word; i < PROMISE_WORDS; i++) {
        struct search other;
        struct remains parent;
        if (!target_read_word(search->target, search->address + CXX_HEADER_SIZE + i * WORD_SIZE,
                              &word) ||
            word == search->address || !begin(model->base.context, word, &other))
            continue;
        choose_types(model, &other, &parent);
        for (size_t k = 0; k < min_u64(parent.type_count, REMAINS_TYPE_LIMIT); k++)
            if (holds_pointer_into(
                    search->target, (struct range){word, word + parent.types[k]->size},
                    (struct range){search->address, search->address + CXX_HEADER_SIZE + 1}))
                note_made(search, model, cxx_type_of(parent.types[k]));
    }
}

bool holds_pointer_into(struct target *target, struct range bytes, struct range wanted)
{
    uint64_t word;
    for (uint64_t at = bytes.start; at < bytes.end && target_read_word(target, at, &word);
         at += WORD_SIZE)
        if (range_holds(wanted, word))
            return true;
    return false;
}

bool remains_identify(struct cxx_model *model, uint64_t address, struct cxx_type *maker,
                      struct remains *out)
{
    struct search search;
    *out = (struct remains){address};
    if (!begin(model->base.context, address, &search))
        return false;
    catalog_read_all(model);
    if (maker)
        note_made(&search, model, maker);
    choose_types(model, &search, out);
    if (!maker && (out->type_count > 1 || (out->type_count == 1 && !out->is_certain))) {
        note_made_by_parent(model, &search);
        choose_types(model, &search, out);
    }
    map_deinit(&search.made);
    merge_instances(&search, out);
    const struct cxx_point *point =
        out->type_count == 1 ? last_point(&search, cxx_type_of(out->types[0])) : NULL;
    out->point = point && point->kind != CXX_POINT_FINAL ? &point->base : NULL;
    return out->type_count > 0;
}
