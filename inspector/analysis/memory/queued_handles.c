#include "analysis/memory/queued_handles.h"

#include "analysis/threads/stacks.h"
#include "debuginfo/globals.h"
#include "value/content.h"
#include "value/standard.h"

enum {
    RECENT_POINTS = 64,
    DWARF_LIMIT = 64 * MIB, // of one module: about a tenth of a second
    OBJECT_LIMIT = 200000,
    FRAMES_PER_POINT = 256,
    TYPE_DEPTH_LIMIT = 24,
    DEPTH_LIMIT = 32,
};

struct tour {
    struct inspection *inspection;
    const struct snapshot *snapshot;
    void (*visit)(void *context, const struct queued_handle *);
    void *context;
    struct map promising; // by type: 2 if it can lead to a handle
    struct map seen;      // objects behind pointers
    struct text name;
    uint64_t budget;
    unsigned depth;
    bool has_cursor; // an integer lies beside the object in hand, and may say where its entries
                     // start
};

// One with a promise's type is most often kept to destroy the frame, and not to resume it.
static bool is_handle(const struct type *type)
{
    type = type_unalias(type);
    return same_string(type->name, "coroutine_handle<void>") && is_in_standard_library(type);
}

static bool can_lead_to_handle(struct tour *tour, const struct type *type, unsigned depth)
{
    type = type_unalias(type);
    const struct map_entry *known = map_find(&tour->promising, (uintptr_t)type);
    if (known || depth > TYPE_DEPTH_LIMIT)
        return known && known->number == 2;
    map_insert(&tour->promising, (uintptr_t)type)->number = 1;
    bool can = is_handle(type);
    if (type->kind == TYPE_POINTER || type->kind == TYPE_REFERENCE || type->kind == TYPE_ARRAY) {
        can = can_lead_to_handle(tour, type_target(type), depth + 1);
    } else if (type->kind == TYPE_STRUCT && is_in_standard_library(type)) {
        can |= type->name && strstr(type->name, "coroutine_handle<void>");
        const struct template_argument *arguments;
        for (size_t i = can || type->is_declaration ? 0 : type_template_arguments(type, &arguments);
             i-- > 0;)
            can |=
                !arguments[i].has_value && can_lead_to_handle(tour, arguments[i].type, depth + 1);
    } else if (type->kind == TYPE_STRUCT && !type->is_declaration) {
        const struct member *members;
        for (size_t i = type_members(type, &members); i-- > 0;)
            can |= can_lead_to_handle(tour, members[i].type, depth + 1);
    }
    map_insert(&tour->promising, (uintptr_t)type)->number = 1 + can;
    return can;
}

static void check(struct tour *tour, struct object handle, struct queued_handle entry)
{
    entry.queue = text_string(&tour->name);
    if (object_bytes(tour->inspection->target, handle, &entry.handle, WORD_SIZE) && entry.handle &&
        snapshot_find(tour->snapshot, entry.handle) == NO_COROUTINE)
        tour->visit(tour->context, &entry);
}

// The handle in a record such as a timer's. A deadline beside it is no reason to skip it.
static struct object handle_in(struct object record, bool *has_companion)
{
    const struct member *members;
    struct object handle = no_object;
    size_t count =
        type_unalias(record.type)->kind == TYPE_STRUCT ? type_members(record.type, &members) : 0;
    size_t others = 0;
    for (size_t i = 0; i < count; i++) {
        const struct type *type = type_unalias(members[i].type);
        if (is_handle(type))
            handle = object_field(record, &members[i]);
        else if (members[i].name)
            others += type->kind == TYPE_INTEGER || type->kind == TYPE_FLOAT ||
                              is_standard(type, "time_point") || is_standard(type, "duration")
                          ? 1
                          : 2;
    }
    *has_companion = others > 1;
    return handle;
}

static void walk_object(struct tour *tour, struct object object, const char *step);

static void walk_entry(struct tour *tour, struct object value, bool is_in_array)
{
    struct queued_handle entry = {.is_in_array = is_in_array};
    tour->budget -= tour->budget > 0;
    if (!value.type)
        return;
    struct object handle = is_handle(value.type) ? value : handle_in(value, &entry.has_companion);
    if (handle.type && !(is_in_array && tour->has_cursor))
        check(tour, handle, entry);
    else if (!handle.type)
        walk_object(tour, value, "[...]");
}

// A node of a list that is threaded through awaiters has a handle, and a link to the next.
static bool find_link(const struct type *node, struct member *out)
{
    const struct member *members;
    for (size_t i = 0, count = node->kind == TYPE_STRUCT && !node->is_declaration
                                   ? type_members(node, &members)
                                   : 0;
         i < count; i++) {
        const struct type *type = type_unalias(members[i].type);
        *out = members[i];
        if (type->kind == TYPE_POINTER && type_unalias(type_target(type)) == node)
            return true;
    }
    return false;
}

// False if the pointer is not the head of such a list.
static bool walk_list(struct tour *tour, struct object node)
{
    struct target *target = tour->inspection->target;
    struct member link;
    bool has_companion;
    if (!node.type || !find_link(type_unalias(node.type), &link) ||
        !handle_in(node, &has_companion).type)
        return false;
    for (; tour->budget > 0 && node.type && node.location.address &&
           map_add(&tour->seen, node.location.address);
         tour->budget--) {
        uint64_t frame = 0, address = node.location.address;
        struct heap_block block = heap_block_at(tour->inspection->heap, address);
        if (block.status == HEAP_FREE) {
            // The awaiter went with its frame, and what it links to is not to be trusted.
            if (object_bytes(target, handle_in(node, &has_companion), &frame, WORD_SIZE) &&
                frame >= block.start && frame < address)
                check(tour, handle_in(node, &has_companion), (struct queued_handle){0});
            break;
        }
        node = object_dereference(target, object_field(node, &link));
    }
    return true;
}

static void walk_members(struct tour *tour, const struct items *items)
{
    bool has_cursor = false;
    vector_each (item, items)
        has_cursor |= item->value.type && (type_unalias(item->value.type)->kind == TYPE_INTEGER ||
                                           is_standard(type_unalias(item->value.type), "atomic"));
    const struct type *head = NULL;
    vector_each (item, items) {
        const struct type *type = item->value.type ? type_unalias(item->value.type) : NULL;
        // A list's tail comes after its head, and is often left as it was when the list empties.
        const struct type *pointee =
            type && type->kind == TYPE_POINTER ? type_unalias(type_target(type)) : NULL;
        struct member link;
        if (pointee && pointee == head)
            continue;
        head = pointee && find_link(pointee, &link) ? pointee : head;
        SCOPED_FREE char *step =
            must_format("%s%s", item->name ? "." : "", item->name ? item->name : "");
        tour->has_cursor = has_cursor;
        walk_object(tour, item->value, step);
    }
}

static void walk_content(struct tour *tour, struct object object)
{
    const struct value_context *values = &tour->inspection->values;
    struct content content = content_of(values, object);
    SCOPED(vector_deinit) struct items items = {0};
    bool is_vector = is_standard(type_strip(object.type), "vector");
    switch (content.kind) {
    case CONTENT_INNER:
        // An adaptor pops what it has handed out, even from a vector.
        tour->has_cursor &= !is_standard(type_strip(object.type), "priority_queue");
        walk_object(tour, content.object, "");
        break;
    case CONTENT_POINTER:
    case CONTENT_OWNER:
    case CONTENT_REFERENCE:
        tour->has_cursor = false;
        if (content.address &&
            !(content.kind == CONTENT_POINTER && walk_list(tour, content.object)) &&
            map_add(&tour->seen, content.address) && !is_freed(values, content.address))
            walk_object(tour, content.object, "");
        break;
    case CONTENT_ARRAY:
        for (uint64_t i = 0; content.object.type && i < content.count && tour->budget > 0; i++) {
            struct object element =
                object_at(content.object.type,
                          content.object.location.address + i * object_size(content.object.type));
            // A plain array is most often a ring, with old entries in it.
            if (is_vector)
                walk_entry(tour, element, true);
            else
                walk_object(tour, element, "[...]");
        }
        break;
    case CONTENT_LIST:
    case CONTENT_MAP:
    case CONTENT_RECORD:
        if (!content.read_items(values, &content, tour->budget, &items))
            break;
        if (content.kind == CONTENT_RECORD)
            walk_members(tour, &items);
        for (size_t i = 0; content.kind != CONTENT_RECORD && i < items.count && tour->budget > 0;
             i++)
            walk_entry(tour, items.items[i].value, is_vector);
        break;
    default:
        break;
    }
}

static void walk_object(struct tour *tour, struct object object, const char *step)
{
    tour->budget -= tour->budget > 0;
    if (!object.type || tour->budget == 0 || tour->depth == DEPTH_LIMIT || is_handle(object.type) ||
        !can_lead_to_handle(tour, object.type, 0))
        return;
    size_t length = tour->name.length;
    text_append(&tour->name, step);
    tour->depth++;
    walk_content(tour, object);
    tour->depth--;
    text_truncate(&tour->name, length);
}

static void walk_root(struct tour *tour, struct object object, const char *name)
{
    tour->has_cursor = false;
    if (name && (object.location.kind != LOCATION_MEMORY || !object.type ||
                 map_add(&tour->seen, object.location.address)))
        walk_object(tour, object, name);
}

// An awaiter's links are to its neighbours, and may be stale. False if no variable is of use.
static bool walk_variables(struct tour *tour, const struct variable_vector *variables)
{
    bool is_promising = false;
    vector_each (variable, variables) {
        const struct type *type = variable->object.type;
        struct member link;
        if (!type || variable->is_inferred || variable->role == VARIABLE_PROMISE ||
            is_handle(type) || !can_lead_to_handle(tour, type, 0))
            continue;
        type = type_unalias(type);
        if (find_link(type->kind == TYPE_POINTER ? type_unalias(type_target(type)) : type, &link))
            continue;
        is_promising = true;
        walk_root(tour, variable->object, variable->name);
    }
    return is_promising;
}

static void walk_threads_and_frames(struct tour *tour)
{
    struct inspection *inspection = tour->inspection;
    SCOPED(arena_deinit) struct arena arena = {0};
    SCOPED(vector_deinit) struct variable_vector variables = {0};
    SCOPED(map_deinit) struct map counts = {0};
    vector_each (thread, &inspection->target->threads) {
        const struct trace *trace = trace_thread(inspection->tracer, thread);
        for (const struct trace_frame *frame = trace->frames;
             frame < trace->frames + trace->frame_count; frame++) {
            if (frame->coroutine || frame->library ||
                map_insert(&counts, frame->native->activation->pc)->number++ >= FRAMES_PER_POINT)
                continue;
            variables.count = 0;
            trace_frame_variables(frame, &arena, &variables);
            walk_variables(tour, &variables);
        }
    }
    const struct suspend_point *done[RECENT_POINTS] = {0};
    for (uint32_t i = 0; i < tour->snapshot->count && tour->budget > 0; i++) {
        const struct coroutine *frame = &tour->snapshot->coroutines[i];
        size_t recent = hash_scramble((uintptr_t)frame->point) % RECENT_POINTS;
        if (frame->point == done[recent] || frame->state != COROUTINE_SUSPENDED ||
            coroutine_is_stackful(frame) || frame->flags & COROUTINE_STATE_INFERRED)
            continue;
        struct map_entry *count = map_insert(&counts, (uintptr_t)frame->point);
        if (count->number++ >= FRAMES_PER_POINT) {
            done[recent] = frame->point;
            continue;
        }
        variables.count = 0;
        coroutine_variables(frame, NULL, &arena, &variables);
        if (!walk_variables(tour, &variables))
            count->number = FRAMES_PER_POINT;
    }
}

bool visit_dead_queued_handles(struct inspection *inspection,
                               void (*visit)(void *context, const struct queued_handle *),
                               void *context)
{
    struct tour tour = {inspection, inspection_snapshot(inspection), visit, context,
                        .budget = OBJECT_LIMIT};
    SCOPED(vector_deinit) struct global_vector globals = {0};
    vector_each (module, &inspection->target->modules)
        if (*module == inspection->target->program || !module_is_runtime(*module))
            debuginfo_globals(inspection->debuginfo, *module, DWARF_LIMIT, &globals);
    vector_each (global, &globals)
        walk_root(&tour, object_at(global->type, global->address), global->name);
    walk_threads_and_frames(&tour);
    map_deinit(&tour.promising);
    map_deinit(&tour.seen);
    text_deinit(&tour.name);
    return tour.budget > 0;
}
