#include "model/cxx/links.h"

#include "model/cxx/cxx.h"
#include "value/standard.h"

struct links {
    const struct model_context *context;
    struct arena arena;
};

struct link_plan {
    uint64_t offsets[2];
    size_t count;
};

struct error *links_create(const struct model_context *context, struct links **out)
{
    *out = NEW(struct links);
    (*out)->context = context;
    return NULL;
}

void links_destroy(struct links *links)
{
    arena_deinit(&links->arena);
    free(links);
}

void links_forget(struct links *links)
{
    (void)links;
}

static void find_handles(struct link_plan *plan, const struct type *type, uint64_t offset,
                         int depth)
{
    const struct member *members;
    if (is_standard(type, "coroutine_handle") && plan->count < COUNT_OF(plan->offsets))
        plan->offsets[plan->count++] = offset;
    else if (type && depth < 8)
        for (size_t i = 0, count = type_members(type, &members); i < count; i++)
            find_handles(plan, members[i].type, offset + members[i].offset, depth + 1);
}

const struct link_plan *links_plan(struct links *links, const struct type *promise,
                                   uint64_t promise_offset)
{
    struct link_plan *plan = ARENA_NEW(&links->arena, struct link_plan);
    find_handles(plan, promise, promise_offset, 0);
    return plan;
}

void links_remember(const struct link_plan *plan, struct reader *reader,
                    struct coroutine *coroutine)
{
    for (size_t i = 0; i < COUNT_OF(coroutine->memo); i++)
        if (i >= plan->count ||
            !reader_word(reader, coroutine->address + plan->offsets[i], &coroutine->memo[i]))
            coroutine->memo[i] = 0;
}

const char *links_awaiters(struct links *links, struct coroutine *coroutine,
                           struct address_vector *out)
{
    struct frame_finder *finder = links->context->finder;
    for (size_t i = 0; i < COUNT_OF(coroutine->memo); i++) {
        struct coroutine parent;
        uint64_t address = coroutine->memo[i];
        if (address && address != coroutine->address && finder->at(finder, address, &parent)) {
            vector_push(out, address);
            break;
        }
    }
    return NULL;
}

bool links_wait(struct links *links, const struct coroutine *coroutine, struct arena *arena,
                struct wait *out)
{
    (void)links, (void)coroutine, (void)arena, (void)out;
    return false;
}

bool exception_describe(const struct model_context *context, const struct thread *thread,
                        struct text *out)
{
    (void)context, (void)thread, (void)out;
    return false;
}

const struct link_plan *links_prepare(struct links *links, const struct cxx_type *type)
{
    return links_plan(links, type->promise.type, type->promise.offset);
}

bool links_find_wait(struct links *links, const struct coroutine *coroutine, bool describe,
                     struct arena *arena, struct wait *out)
{
    return describe && links_wait(links, coroutine, arena, out);
}
