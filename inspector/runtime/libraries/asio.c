// Which operations are pending in Asio? Each lies in a queue of one of its services, which a
// scan finds by their vtables.
#include <signal.h>

#include "base/names.h"
#include "runtime/libraries.h"
#include "runtime/pending.h"
#include "value/container.h"
#include "value/dynamic.h"
#include "value/standard.h"

enum {
    NODE_LIMIT = 1 << 22, // of all lists together
};

struct reading {
    struct runtimes *runtimes;
    struct target *target;
    struct map seen; // nodes of any list, which damage may have made cyclic
    struct map
        operations; // by completion function: the whole operation, as an offset from its base
};

static uint64_t integer_of(struct reading *reading, struct object object, const char *paths)
{
    uint64_t value = 0;
    object_integer(reading->target, object_any_member(object, paths), &value);
    return value;
}

static struct object pointee_of(struct reading *reading, struct object object, const char *paths)
{
    return object_dereference(reading->target, object_any_member(object, paths));
}

// The node that a pointer leads to; one with no type at the end of the list.
static struct object node_at(struct reading *reading, struct object pointer)
{
    struct object node = object_dereference(reading->target, pointer);
    bool is_new = node.location.kind == LOCATION_MEMORY && reading->seen.count < NODE_LIMIT &&
                  map_add(&reading->seen, node.location.address);
    return is_new ? node : no_object;
}

static struct object next_node(struct reading *reading, struct object object, const char *paths)
{
    return node_at(reading, object_any_member(object, paths));
}

#define each_node(node, reading, owner, first)                                                     \
    for (struct object node = next_node(reading, owner, first); (node).type;                       \
         (node) = next_node(reading, node, "next_"))

// An operation's type is known from the function that completes it, a static member.
static struct object whole_operation(struct reading *reading, struct object base)
{
    uint64_t function = integer_of(reading, base, "func_");
    reading->runtimes->cast_pc = function;
    struct map_entry *entry = map_insert(&reading->operations, function);
    if (!entry->pointer) {
        const struct scope *scope =
            debuginfo_function_at(reading->runtimes->values->debuginfo, function);
        struct object whole = object_at(scope ? scope_function_info(scope)->owner : NULL, 0);
        // The queue points to a base, which is not always the first.
        if (whole.type)
            whole.location.address =
                object_member(object_at(base.type, 0), "func_").location.address -
                object_member(whole, "func_").location.address;
        entry->pointer = arena_copy(&reading->runtimes->pause.arena, &whole, 1, sizeof(whole));
    }
    const struct object *whole = entry->pointer;
    return object_part(*whole, whole->type, base.location.address);
}

static void add_operation(struct reading *reading, struct object operation, struct awaited awaited)
{
    awaited.reason = REASON(RECORD, "the operation that will resume it lies in that queue of Asio");
    const struct awaited *kept =
        arena_copy(&reading->runtimes->pause.arena, &awaited, 1, sizeof(awaited));
    if (operation.type)
        pending_add(reading->runtimes, object_member(operation, "handler_"), kept);
    else
        pending_add_untyped(reading->runtimes, operation.location.address, kept);
}

static void read_queue(struct reading *reading, struct object queue, struct awaited awaited)
{
    each_node(base, reading, queue, "front_")
    {
        struct object operation = whole_operation(reading, base);
        uint64_t descriptor;
        if (awaited.kind == WAIT_DESCRIPTOR &&
            object_integer(reading->target, object_any_member(operation, "socket_|descriptor_"),
                           &descriptor))
            awaited.descriptor = (int)descriptor;
        add_operation(reading, operation, awaited);
    }
}

// With io_uring, only the operations know their descriptor.
static void read_descriptors(struct reading *reading, struct object service)
{
    static const char *const needs[] = {"to be readable", "to be writable", "to have urgent data"};
    each_node(state, reading, service,
              "registered_descriptors_.live_list_|registered_io_objects_.live_list_")
    {
        struct object queues = object_any_member(state, "op_queue_|queues_");
        struct awaited awaited = {WAIT_DESCRIPTOR, state.location.address, .descriptor = -1};
        if (object_member(state, "descriptor_").type)
            awaited.descriptor = (int)integer_of(reading, state, "descriptor_");
        size_t count = queues.type ? min_u64(type_unalias(queues.type)->count, COUNT_OF(needs)) : 0;
        for (size_t i = 0; i < count; i++) {
            struct object queue = object_element(queues, i),
                          inner = object_member(queue, "op_queue_");
            awaited.words = needs[i];
            read_queue(reading, inner.type ? inner : queue, awaited);
        }
    }
}

static void read_timers(struct reading *reading, struct object service)
{
    each_node(base, reading, service, "timer_queues_.first_")
    {
        struct object queue = object_dynamic(reading->runtimes->values, base);
        SCOPED(container_deinit) struct container heap;
        if (!container_read(reading->target, object_member(queue, "heap_"), NODE_LIMIT, &heap))
            continue;
        vector_each (address, &heap.first) {
            struct object entry = object_at(heap.element, *address);
            struct object timer = next_node(reading, entry, "timer_");
            if (!timer.type)
                break;
            read_queue(reading, object_member(timer, "op_queue_"),
                       (struct awaited){WAIT_TIMER, timer.location.address,
                                        .time = object_member(entry, "time_")});
        }
    }
}

static void read_reactor(struct reading *reading, struct object service)
{
    read_descriptors(reading, service);
    read_timers(reading, service);
}

static void read_channels(struct reading *reading, struct object service)
{
    each_node(channel, reading, service, "impl_list_")
    {
        // The program's channel is a pointer to this service, and then what the list links.
        uint64_t address = channel.location.address, word;
        if (target_read_word(reading->target, address - WORD_SIZE, &word) &&
            word == service.location.address)
            address -= WORD_SIZE;
        each_node(base, reading, channel, "waiters_.front_")
        {
            struct object operation = whole_operation(reading, base);
            bool sends = operation.type && name_has_stem(operation.type->name, "channel_send_op");
            add_operation(
                reading, operation,
                (struct awaited){WAIT_CHANNEL, address,
                                 .words = sends ? "room in channel" : "an item from channel"});
        }
    }
}

// A set has one registration for each of its signals, and they share its queue.
static void read_signals(struct reading *reading, struct object service)
{
    struct object table = object_member(service, "registrations_");
    for (size_t i = 0; table.type && i < min_u64(type_unalias(table.type)->count, NSIG); i++) {
        for (struct object first = node_at(reading, object_element(table, i)); first.type;
             first = next_node(reading, first, "next_in_table_")) {
            SCOPED(text_deinit) struct text words = {0};
            struct object each = first;
            for (int count = 0; each.location.kind == LOCATION_MEMORY && count < NSIG; count++) {
                int number = (int)integer_of(reading, each, "signal_number_");
                text_append(&words, count > 0 ? " or " : "");
                format_signal(number, &words);
                each = pointee_of(reading, each, "next_in_set_");
            }
            struct arena *arena = &reading->runtimes->pause.arena;
            read_queue(reading, pointee_of(reading, first, "queue_"),
                       (struct awaited){.words = arena_string(arena, words.chars)});
        }
    }
}

// The name that is being looked up at this moment is in no queue.
static void read_resolver(struct reading *reading, struct object service)
{
    struct object scheduler = object_member(service, "work_scheduler_");
    struct object pointee = pointee_of(reading, scheduler, "p_");
    read_queue(reading, object_member(pointee.type ? pointee : scheduler, "op_queue_"),
               (struct awaited){.words = "a host's name to be looked up"});
}

static void read_ready(struct reading *reading, struct object service)
{
    read_queue(reading, object_member(service, "op_queue_"), (struct awaited){WAIT_READY});
}

static const struct {
    const char *pattern; // of the service's vtable
    void (*read)(struct reading *reading, struct object service);
} readers[] = {
    {"*6detail13epoll_reactorE", read_reactor},
    {"*6detail16io_uring_serviceE", read_reactor},
    {"*6detail15channel_serviceI*", read_channels},
    {"*6detail18signal_set_serviceE", read_signals},
    {"*6detail16resolver_serviceI*", read_resolver},
    {"*6detail20resolver_thread_poolE", read_resolver},
    {"*6detail9schedulerE", read_ready},
};

// COUNT_OF(readers) if there is none.
static size_t reader_for(const char *vtable)
{
    bool is_asio = starts_with(vtable, "_ZTVN5boost4asio") || starts_with(vtable, "_ZTVN4asio");
    size_t index = is_asio ? 0 : COUNT_OF(readers);
    while (index < COUNT_OF(readers) && !pattern_matches(readers[index].pattern, vtable))
        index++;
    return index;
}

static bool is_service_vtable(const char *name)
{
    return reader_for(name) < COUNT_OF(readers);
}

static void add_vtable(void *vtables, const struct symbol *symbol)
{
    vector_push((struct address_vector *)vtables, symbol->address + VTABLE_HEADER_SIZE);
}

static void read_service(struct reading *reading, uint64_t address)
{
    const struct value_context *values = reading->runtimes->values;
    struct object service = runtimes_object_by_vtable(reading->runtimes, address);
    // A mere copy of the vtable's address, as on a stack, is not followed by a key to its type.
    uint64_t key =
        integer_of(reading, service, "key_.type_info_") | integer_of(reading, service, "key_.id_");
    uint64_t vtable;
    if (!target_module_at(reading->target, key) ||
        !target_read_word(reading->target, address, &vtable) ||
        heap_block_at(values->heap, address).status == HEAP_FREE)
        return;
    const struct symbol *symbol = debuginfo_symbol_at(values->debuginfo, vtable);
    if (symbol && is_service_vtable(symbol->name))
        readers[reader_for(symbol->name)].read(reading, service);
}

static void read_queues(struct runtimes *runtimes)
{
    const struct value_context *values = runtimes->values;
    SCOPED(vector_deinit) struct address_vector vtables = {0}, found = {0};
    vector_each (module, &values->target->modules)
        debuginfo_visit_symbols(values->debuginfo, *module, is_service_vtable, add_vtable,
                                &vtables);
    if (vtables.count == 0)
        return;
    vector_sort(&vtables, compare_leading_u64);
    runtimes->find_holders(values->context, &vtables, &found);
    vector_sort(&found, compare_leading_u64);
    struct reading reading = {runtimes, values->target};
    vector_each (address, &found)
        read_service(&reading, *address);
    map_deinit(&reading.seen);
    map_deinit(&reading.operations);
}

static bool hides_handler(const struct type *type)
{
    return name_has_stem(type_unalias(type)->name, "any_completion_handler");
}

// The function that destroys the handler is a template, whose argument is the handler's type.
static const struct type *hidden_type(struct debuginfo *debuginfo, uint64_t destroy)
{
    const struct scope *scope = debuginfo_function_at(debuginfo, destroy);
    const char *function = scope ? scope_function_info(scope)->qualified_name : NULL;
    const char *end =
        function ? strstr(function, "any_completion_handler_destroy_fn::impl<") : NULL;
    if (!end)
        return NULL;
    SCOPED_FREE char *name = must_format("%.*sany_completion_handler_impl%s", (int)(end - function),
                                         function, strchr(end, '<'));
    return debuginfo_find_type(debuginfo, destroy, name);
}

static struct object hidden_handler(struct runtimes *runtimes, struct object erased)
{
    struct reading reading = {runtimes, runtimes->values->target};
    uint64_t destroy =
        integer_of(&reading, pointee_of(&reading, erased, "fn_table_"), "destroy_fn_");
    if (!map_find(&runtimes->types_by_code, destroy))
        map_insert(&runtimes->types_by_code, destroy)->pointer =
            (void *)hidden_type(runtimes->values->debuginfo, destroy);
    struct object holder = object_at(map_get(&runtimes->types_by_code, destroy),
                                     integer_of(&reading, erased, "impl_"));
    return object_member(holder, "handler_");
}

const struct library_code asio_code = {
    .read_queues = read_queues,
    .hides_handler = hides_handler,
    .hidden_handler = hidden_handler,
};
