#include "model/cxx/links/waits_asio.h"

#include "model/cxx/links/search.h"
#include "value/container.h"
#include "value/dynamic.h"
#include "value/standard.h"

enum {
    LIST_LIMIT = 1 << 22,
    ANCESTOR_LIMIT = 256,
    DESCRIBED_LIMIT = 4,
    HANDLER_HOP_LIMIT = 1,
};

// One pending operation.
struct pending {
    enum wait_kind kind;
    uint64_t object;
    int descriptor;
    unsigned queue;         // the reactor's: for reading, writing, or urgent data
    struct object deadline; // a timer's
    bool is_endless;        // a timer that is only ever cancelled
};

struct chain_waits {
    const struct pending *first[DESCRIBED_LIMIT];
    size_t count;
    bool has_timeout;
};

struct reactors {
    struct links *links;
    struct target *target;
    struct arena arena;
    struct map waits;    // by frame: its chain_waits
    struct map handlers; // by an operation's completion function: a path_list from the operation
    struct map seen;     // nodes of any list, which damage may have made cyclic
};

void reactors_destroy(struct reactors *reactors)
{
    if (!reactors)
        return;
    arena_deinit(&reactors->arena);
    map_deinit(&reactors->waits);
    map_deinit(&reactors->handlers);
    map_deinit(&reactors->seen);
    free(reactors);
}

static uint64_t integer_of(struct reactors *reactors, struct object object, const char *paths)
{
    uint64_t value = 0;
    object_integer(reactors->target, object_any_member(object, paths), &value);
    return value;
}

// The node that a member points to; one with no type at the end of the list.
static struct object next_node(struct reactors *reactors, struct object object, const char *path)
{
    struct object node = object_dereference(reactors->target, object_member(object, path));
    bool is_new = node.location.kind == LOCATION_MEMORY && reactors->seen.count < LIST_LIMIT &&
                  map_add(&reactors->seen, node.location.address);
    return is_new ? node : no_object;
}

// An operation's type is known from the function that completes it, a static member.
static struct path_list handler_paths(struct reactors *reactors, uint64_t function)
{
    struct path_list *known = map_get(&reactors->handlers, function);
    if (known)
        return *known;
    struct links *links = reactors->links;
    const struct scope *scope = debuginfo_function_at(links->context->debuginfo, function);
    struct object operation = object_at(scope ? scope_function_info(scope)->owner : NULL, 0);
    // The queue points to a base, which is not always the first.
    operation.location.address -= object_member(operation, "func_").location.address - WORD_SIZE;
    struct object handler = object_member(operation, "handler_");

    SCOPED(vector_deinit) struct path_vector paths = {0};
    struct rule_site site = rule_site_at(links, function, &paths);
    rules_apply_to_handlers(&site, &fresh_draft, handler);
    struct search search = {.hop_limit = HANDLER_HOP_LIMIT, .arena = &links->arena, .out = &paths};
    if (paths.count == 0)
        search_paths(&search, &fresh_draft, handler);
    struct path_list list = path_list_keep(links, &paths);
    map_insert(&reactors->handlers, function)->pointer =
        arena_copy(&reactors->arena, &list, 1, sizeof(list));
    return list;
}

static void add_to_chain(struct reactors *reactors, struct coroutine coroutine,
                         const struct pending *pending)
{
    SCOPED(vector_deinit) struct address_vector parents = {0};
    for (int i = 0; i < ANCESTOR_LIMIT; i++) {
        struct map_entry *entry = map_insert(&reactors->waits, coroutine.address);
        if (!entry->pointer)
            entry->pointer = ARENA_NEW(&reactors->arena, struct chain_waits);
        struct chain_waits *waits = entry->pointer;
        if (waits->count < DESCRIBED_LIMIT)
            waits->first[waits->count] = pending;
        waits->count++;
        waits->has_timeout |= pending->kind == WAIT_TIMER && !pending->is_endless;

        parents.count = 0;
        links_awaiters(reactors->links, &coroutine, &parents);
        if (parents.count == 0 ||
            !links_resolve(reactors->links, parents.items[0], TO_FRAME, &coroutine))
            return;
    }
}

static void read_operation(struct reactors *reactors, struct object operation,
                           const struct pending *pending)
{
    struct path_list paths = handler_paths(reactors, integer_of(reactors, operation, "func_"));
    for (const struct member_path *path = paths.items; path && path < paths.items + paths.count;
         path++) {
        // A handler that no rule knows must hold the handle itself, or point to an awaiter.
        SCOPED(vector_deinit) struct found_word_vector words = {0};
        if (path->is_ruled || (path->end == TO_FRAME && !path->is_many))
            path_words(path, reactors->target, operation.location.address, &words);
        struct coroutine coroutine;
        if (words.count > 0 &&
            links_resolve(reactors->links, words.items[0].pointer, path->end, &coroutine) &&
            (path->is_ruled || path->hops == 0 ||
             words.items[0].place - coroutine.address < coroutine.point->type->size)) {
            add_to_chain(reactors, coroutine, pending);
            return;
        }
    }
}

static void read_queue(struct reactors *reactors, struct object queue, struct pending pending)
{
    for (struct object operation = next_node(reactors, queue, "front_"); operation.type;
         operation = next_node(reactors, operation, "next_"))
        read_operation(reactors, operation,
                       arena_copy(&reactors->arena, &pending, 1, sizeof(pending)));
}

static void read_descriptors(struct reactors *reactors, struct object reactor)
{
    for (struct object state = next_node(reactors, reactor, "registered_descriptors_.live_list_");
         state.type; state = next_node(reactors, state, "next_")) {
        struct object queues = object_member(state, "op_queue_");
        struct pending pending = {WAIT_DESCRIPTOR, state.location.address,
                                  (int)integer_of(reactors, state, "descriptor_")};
        for (; queues.type && pending.queue < min_u64(type_unalias(queues.type)->count, 3);
             pending.queue++)
            read_queue(reactors, object_element(queues, pending.queue), pending);
    }
}

static void read_timers(struct reactors *reactors, struct object reactor)
{
    for (struct object base = next_node(reactors, reactor, "timer_queues_.first_"); base.type;
         base = next_node(reactors, base, "next_")) {
        struct object queue = object_dynamic(reactors->links->context->values, base);
        SCOPED(container_deinit) struct container heap;
        if (!container_read(reactors->target, object_member(queue, "heap_"), LIST_LIMIT, &heap))
            continue;
        vector_each (address, &heap.first) {
            struct object entry = object_at(heap.element, *address);
            struct object timer = next_node(reactors, entry, "timer_");
            if (!timer.type)
                break;
            struct pending pending = {WAIT_TIMER, timer.location.address,
                                      .deadline = object_member(entry, "time_")};
            pending.is_endless =
                integer_of(reactors, pending.deadline, "__d.__r|__d_.__rep_") == INT64_MAX;
            read_queue(reactors, object_member(timer, "op_queue_"), pending);
        }
    }
}

static bool is_reactor_vtable(const char *name)
{
    return starts_with(name, "_ZTVN") && ends_with(name, "13epoll_reactorE");
}

static void add_vtable(void *vtables, const struct symbol *symbol)
{
    vector_push((struct address_vector *)vtables, symbol->address + VTABLE_HEADER_SIZE);
}

static void read_reactors(struct reactors *reactors)
{
    const struct model_context *context = reactors->links->context;
    SCOPED(vector_deinit) struct address_vector vtables = {0}, found = {0};
    vector_each (module, &context->target->modules)
        debuginfo_visit_symbols(context->debuginfo, *module, is_reactor_vtable, add_vtable,
                                &vtables);
    if (vtables.count == 0)
        return;
    vector_sort(&vtables, compare_leading_u64);
    context->finder->holders(context->finder, &vtables, &found);
    vector_sort(&found, compare_leading_u64);
    vector_each (address, &found) {
        struct heap_block block = heap_block_at(context->heap, *address);
        if (block.status == HEAP_FREE ||
            (block.status == HEAP_ALLOCATED && block.start != *address))
            continue;
        struct object reactor = object_by_vtable(context->values, *address);
        struct object scheduler =
            object_dereference(context->target, object_member(reactor, "scheduler_"));
        // A copy of the vtable's address on a stack has no scheduler that points back.
        uint64_t task = integer_of(reactors, scheduler, "task_");
        if (!reactor.type || task - *address >= type_size(reactor.type))
            continue;
        read_descriptors(reactors, reactor);
        read_timers(reactors, reactor);
        read_queue(reactors, object_member(scheduler, "op_queue_"), (struct pending){WAIT_READY});
    }
}

static void describe_pending(const struct value_context *values, const struct pending *pending,
                             struct text *out)
{
    static const char *const needs[] = {"be readable", "be writable", "have urgent data"};
    if (pending->kind == WAIT_DESCRIPTOR) {
        text_format(out, "descriptor %d to %s", pending->descriptor, needs[pending->queue]);
    } else if (pending->kind == WAIT_READY) {
        text_append(out, "its turn to run");
    } else if (pending->is_endless) {
        text_append(out, "a timer that never expires");
    } else {
        text_append(out, "a timer with deadline ");
        value_format(values, pending->deadline, out);
    }
}

bool reactors_find_wait(struct links *links, const struct coroutine *coroutine, bool describe,
                        struct arena *arena, struct wait *out)
{
    if (!links->reactors) {
        links->reactors = NEW(struct reactors);
        *links->reactors = (struct reactors){links, links->context->target};
        read_reactors(links->reactors);
    }
    const struct chain_waits *waits = map_get(&links->reactors->waits, coroutine->address);
    if (!waits)
        return false;
    *out = (struct wait){.kind = waits->first[0]->kind,
                         .object = waits->first[0]->object,
                         .has_timeout = waits->has_timeout};
    if (!describe)
        return true;
    SCOPED(text_deinit) struct text text = {0};
    for (size_t i = 0; i < min_u64(waits->count, DESCRIBED_LIMIT); i++) {
        text_append(&text, i > 0 ? "; " : "");
        describe_pending(links->context->values, waits->first[i], &text);
    }
    if (waits->count > DESCRIBED_LIMIT)
        text_format(&text, "; and %zu more", waits->count - DESCRIBED_LIMIT);
    out->description = arena_string(arena, text.chars);
    return true;
}
