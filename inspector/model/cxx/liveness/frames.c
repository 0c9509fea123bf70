#include "model/cxx/liveness/frames.h"

#include "model/cxx/catalog.h"
#include "model/cxx/links/links.h"

void cxx_markers(struct model *base, struct marker_vector *out)
{
    struct cxx_model *model = cxx_model_of(base);
    catalog_read_all(model);
    map_each (entry, &model->by_destroy)
        vector_push(out, (struct marker){entry->key, entry->key, base, entry->pointer});
    // Any function of a stripped module may turn out to destroy frames. Its marker has no types.
    model->unrecognised.base.model = base;
    model->unrecognised.unknown_point.base.type = &model->unrecognised.base;
    vector_each (module, &base->context->target->modules) {
        if (!debuginfo_is_stripped(base->context->debuginfo, *module))
            continue;
        vector_each (start, debuginfo_function_starts(base->context->debuginfo, *module))
            if (!map_find(&model->by_destroy, *start))
                vector_push(out, (struct marker){*start, *start, base});
    }
}

static void prepare_all(const struct cxx_type_vector *types)
{
    vector_each (type, types)
        cxx_prepare(*type);
}

void cxx_prepare_marker(struct model *model, struct marker *marker)
{
    (void)model;
    if (marker->data)
        prepare_all(marker->data);
}

static inline bool read_index(const struct cxx_type *type, uint64_t address, struct reader *reader,
                              uint64_t *index)
{
    uint8_t narrow = 0;
    uint16_t wide = 0;
    bool is_read = type->index_size == 0 ||
                   (type->index_size == 1
                        ? reader_read(reader, address + type->index_offset, &narrow, sizeof(narrow))
                        : reader_read(reader, address + type->index_offset, &wide, sizeof(wide)));
    *index = type->index_size == 0 ? cxx_index_of_ordinal(type, 0) : narrow | wide;
    return is_read;
}

// GCC 12 keeps a handle to the frame in it, and GCC 15 counts who is using it.
static bool has_live_members(const struct cxx_type *type, uint64_t address, struct reader *reader)
{
    uint64_t self;
    uint16_t users;
    if (type->self_offset &&
        (!reader_word(reader, address + type->self_offset, &self) || self != address))
        return false;
    return !type->refcount_offset ||
           (reader_read(reader, address + type->refcount_offset, &users, sizeof(users)) &&
            users >= 1 && users <= 2);
}

static inline const struct cxx_point *find_point(const struct cxx_type *type, uint64_t index,
                                                 bool has_ended)
{
    size_t ordinal = cxx_ordinal_of_index(type, index);
    if (has_ended) {
        // If an exception leaves the body, GCC sets the index to 0.
        bool has_escaped = type->compiler->marks_destruction && index == 0 && type->frame_type;
        // Without an index of its own, a frame that has ended keeps the last that was stored, and
        // one that starts at once may have ended before any was.
        bool may_have_any_index = type->has_unseen_stores ||
                                  (!type->compiler->keeps_all_points && type->point_count > 0 &&
                                   type->points[0].kind != CXX_POINT_INITIAL);
        bool is_final = type->has_final_index
                            ? ordinal == type->point_count
                            : may_have_any_index || (!type->compiler->keeps_all_points &&
                                                     ordinal <= type->point_count);
        return has_escaped || (is_final && !type->frees_itself) ? &type->final_point : NULL;
    }
    if (ordinal < type->point_count)
        return &type->points[ordinal];
    // Where it took a reading of the code to find the index, the header is the better witness.
    return (type->has_unseen_stores || !type->compiler->keeps_all_points) && ordinal != SIZE_MAX
               ? &type->unknown_point
               : NULL;
}

static inline void fill(const struct cxx_point *point, uint64_t address, uint64_t destroy,
                        struct coroutine *out)
{
    const struct cxx_type *type = cxx_type_of(point->base.type);
    out->address = address;
    out->point = &(point - point->copy_distance)->base;
    out->state = point->kind == CXX_POINT_INITIAL ? COROUTINE_UNSTARTED
                 : point->kind == CXX_POINT_FINAL ? COROUTINE_FINISHED
                                                  : COROUTINE_SUSPENDED;
    out->flags = (destroy != type->destroy.address ? COROUTINE_EMBEDDED : 0) |
                 (type->hidden_twin ? COROUTINE_FUNCTION_INFERRED : 0) |
                 point->copy_distance * COROUTINE_MODEL_FLAG;
}

// Of several types, a linker has folded the destroy functions, and perhaps the resume functions.
static inline bool decode(const struct cxx_type_vector *types, uint64_t address, uint64_t destroy,
                          struct reader *reader, struct coroutine *out)
{
    uint64_t resume, index;
    if (!reader_word(reader, address + CXX_RESUME_WORD, &resume))
        return false;
    const struct cxx_type *found = NULL;
    vector_each (each, types) {
        const struct cxx_type *type = *each;
        if ((resume && resume != type->resume.address) ||
            !read_index(type, address, reader, &index))
            continue;
        const struct cxx_point *point = find_point(type, index, resume == 0);
        if (!point || !has_live_members(type, address, reader))
            continue;
        if (found)
            out->flags |= COROUTINE_FUNCTION_INFERRED;
        if (!found || (type->owns_debug_info && !found->owns_debug_info)) {
            uint32_t doubt = found ? COROUTINE_FUNCTION_INFERRED : 0;
            fill(point, address, destroy, out);
            out->flags |= doubt;
            found = type;
        }
    }
    if (!found)
        return false;
    if (!found->release.marks_index || found->release.is_custom || !found->frame_type ||
        resume == 0)
        out->flags |= COROUTINE_UNCONFIRMED;
    if ((found->is_start_inferred && out->state == COROUTINE_UNSTARTED) ||
        (found->recognised && !reason_is_certain(found->recognised)))
        out->flags |= COROUTINE_STATE_INFERRED;
    links_remember(found->plan, reader, out);
    return true;
}

bool cxx_decode(const struct marker *marker, uint64_t address, uint64_t word, struct reader *reader,
                struct coroutine *out)
{
    address -= CXX_DESTROY_WORD;
    if (marker->data)
        return decode(marker->data, address, word, reader, out);
    // Reading the code has to wait for confirm(). The two functions are in one module.
    uint64_t resume;
    *out =
        (struct coroutine){address, &cxx_model_of(marker->model)->unrecognised.unknown_point.base,
                           .flags = COROUTINE_UNCONFIRMED};
    return reader_word(reader, address, &resume) &&
           (resume == 0 || (resume != word && resume - word + GIB < 2 * GIB));
}

bool cxx_decode_at(struct model *model, uint64_t address, struct coroutine *out)
{
    struct target *target = model->context->target;
    uint64_t resume, destroy;
    if (address % WORD_SIZE != 0 ||
        !target_read_word(target, address + CXX_DESTROY_WORD, &destroy) ||
        !target_read_word(target, address + CXX_RESUME_WORD, &resume))
        return false;
    const struct cxx_type_vector *types = catalog_with_header(cxx_model_of(model), resume, destroy);
    if (!types)
        return false;
    prepare_all(types);
    return decode(types, address, destroy, target->reader, out);
}

const struct reason *cxx_why_no_frame(struct model *model, uint64_t address)
{
    struct reader *reader = model->context->target->reader;
    uint64_t words[2], index;
    const struct cxx_type_vector *types = reader_read(reader, address, words, sizeof(words))
                                              ? catalog_destroyed_by(cxx_model_of(model), words[1])
                                              : NULL;
    if (!types)
        return NULL;
    vector_each (type, types) {
        if (words[0] && words[0] != (*type)->resume.address)
            continue;
        if (!read_index(*type, address, reader, &index))
            return REASON(RECORD, "its index cannot be read");
        return find_point(*type, index, words[0] == 0)
                   ? REASON(RECORD, "the members by which the compiler tracks it say it has ended")
                   : REASON(RECORD, "its index is that of no place where a live frame can rest");
    }
    return REASON(RECORD,
                  "its first word is not its resume function, as when free() overwrites it");
}

bool cxx_decode_running(const struct cxx_type_vector *types, uint64_t address,
                        struct coroutine *out)
{
    struct model *model = types->items[0]->base.model;
    struct reader *reader = model->context->target->reader;
    uint64_t resume, destroy, index;
    if (address % WORD_SIZE != 0 || !reader_word(reader, address + CXX_RESUME_WORD, &resume) ||
        !reader_word(reader, address + CXX_DESTROY_WORD, &destroy))
        return false;
    const struct cxx_type_vector *twins = catalog_destroyed_by(cxx_model_of(model), destroy);
    struct cxx_type *found = NULL;
    size_t count = 0;
    for (size_t i = 0; twins && i < twins->count; i++) {
        struct cxx_type *twin = twins->items[i];
        bool shares_code = false;
        vector_each (type, types)
            shares_code |= (*type)->resume.address == twin->resume.address ||
                           (*type)->destroy.address == destroy;
        if (!shares_code || (resume && resume != twin->resume.address))
            continue;
        cxx_prepare(twin);
        if (count++ == 0 || (twin->owns_debug_info && !found->owns_debug_info))
            found = twin;
    }
    if (!found || !read_index(found, address, reader, &index))
        return false;
    fill(find_point(found, index, false) ?: &found->unknown_point, address, destroy, out);
    out->state = COROUTINE_RUNNING;
    out->flags |= found->compiler->marks_destruction && index % 2 ? CXX_BEING_DESTROYED : 0;
    out->flags |= count > 1 ? COROUTINE_FUNCTION_INFERRED : 0;
    links_remember(found->plan, reader, out);
    return true;
}
