#include "model/cxx/links/siblings.h"

#include "model/cxx/links/resolve.h"
#include "model/models.h"
#include "value/container.h"
#include "value/standard.h"

struct inquiry {
    struct links *links;
    struct cxx_model *model;
    bool (*awaits)(struct links *links, struct coroutine *child, uint64_t parent);
};

static void read_container(const struct inquiry *inquiry, const struct coroutine *parent,
                           struct cxx_slot slot)
{
    struct links *links = inquiry->links;
    struct path_list paths = plan_pointers(links, slot.type);
    SCOPED(vector_deinit) struct found_word_vector words = {0};
    for (size_t i = 0; i < paths.count; i++)
        if (paths.items[i].pointee || paths.items[i].promise_name)
            path_words(&paths.items[i], links->context->target, parent->address + slot.offset,
                       &words);
    SCOPED(vector_deinit) struct address_vector children = {0};
    bool awaits_one = false;
    vector_each (word, &words) {
        struct coroutine child;
        if (resolve_frame_around(inquiry->model, word->pointer, &child) &&
            designates(word->pointer, &child) && child.address != parent->address) {
            awaits_one = awaits_one || inquiry->awaits(links, &child, parent->address);
            vector_push(&children, child.address);
        }
    }
    for (size_t i = 0; awaits_one && i < children.count; i++)
        map_insert(&links->siblings, children.items[i])->number = parent->address;
}

static void read_type(const struct inquiry *inquiry, struct cxx_type *type)
{
    struct frame_finder *finder = inquiry->links->context->finder;
    SCOPED(vector_deinit) struct coroutine_vector frames = {0};
    cxx_read_variables(type);
    for (size_t i = 0; i < type->variable_count; i++) {
        struct cxx_slot slot = type->variables[i].slot;
        if (type->variables[i].role != VARIABLE_ARGUMENT || !slot.offset ||
            type_unalias(slot.type)->is_declaration ||
            !(container_element(slot.type) || is_standard(slot.type, "tuple")))
            continue;
        if (frames.count == 0)
            finder->all_of_type(finder, &type->base, &frames);
        vector_each (frame, &frames)
            if (frame->state == COROUTINE_SUSPENDED)
                read_container(inquiry, frame, slot);
    }
}

uint64_t sibling_parent(struct links *links, const struct coroutine *child,
                        bool (*awaits)(struct links *links, struct coroutine *child,
                                       uint64_t parent))
{
    if (!links->has_siblings && links->context->finder->around) {
        links->has_siblings = true;
        struct inquiry inquiry = {links, cxx_model_of(coroutine_model(child)), awaits};
        // Reading a frame may add types.
        for (size_t i = 0; i < inquiry.model->types.count; i++) {
            struct cxx_type *type = inquiry.model->types.items[i];
            if (type->is_prepared && type->plan && point_library(&type->final_point.base))
                read_type(&inquiry, type);
        }
    }
    const struct map_entry *entry = map_find(&links->siblings, child->address);
    return entry ? entry->number : 0;
}
