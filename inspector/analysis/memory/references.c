#include "analysis/memory/references.h"

#include <inttypes.h>

#include "analysis/memory/pointer_names.h"
#include "analysis/threads/kernel_pointers.h"
#include "debuginfo/globals.h"
#include "heap/address_set.h"

enum {
    ATTEMPT_LIMIT = 64,
    RETRIED_VISIT_LIMIT = 1 << 22, // in all attempts
};

// A word that no variable accounts for is often left over from earlier, so a path from a variable
// is preferred, even if it is longer.
enum root_grade {
    ROOT_VARIABLE,
    ROOT_OTHER,
    ROOT_GRADE_COUNT,
};

struct root {
    struct pointer pointer;
    enum root_grade grade;
    struct reference_step step;
    struct object object; // the variable, on a stack
};

// An object that the search has come to.
struct visit {
    struct heap_object object;
    struct pointer pointer; // by which it came
    size_t from;            // a visit, or a root if `is_first`
    bool is_first;
};

struct search {
    struct inspection *inspection;
    struct heap_graph graph;
    struct reference_path *path;
    struct range goal;
    struct {
        VECTOR_OF(struct root);
    } roots;
    struct {
        VECTOR_OF(struct visit);
    } visits;
    struct map seen_blocks, seen_frames; // an address set, and indexes
    struct map banned;                   // pointers, by where they lie
    struct global_vector globals;
    struct map modules; // those whose globals are listed
    uint64_t left_over; // a pointer of the last path that is in no element of its container, or 0
    bool is_found;      // by the last visit
};

void reference_path_deinit(struct reference_path *path)
{
    arena_deinit(&path->arena);
    vector_deinit(path);
}

// A variable in memory stands for each pointer in it; one in a register is a pointer or nothing.
static void add_variable(struct search *search, const struct thread *thread,
                         const struct trace_frame *frame, const struct variable *variable)
{
    struct object object = variable->object;
    struct root root = {.step = {HELD_BY_THREAD, variable->name, frame->function, thread->id},
                        .object = object};
    if (!object.type || variable->is_inferred)
        return;
    if (object.location.kind != LOCATION_MEMORY) {
        if (object_bytes(search->inspection->target, object, &root.pointer.value, WORD_SIZE))
            vector_push(&search->roots, root);
        return;
    }
    uint64_t start = object.location.address;
    uint64_t size =
        type_unalias(object.type)->kind == TYPE_REFERENCE ? WORD_SIZE : object_size(object.type);
    SCOPED(vector_deinit) struct pointer_vector pointers = {0};
    heap_graph_pointers_of(&search->graph,
                           (struct heap_object){{start, start + size}, NO_COROUTINE}, &pointers);
    vector_each (pointer, &pointers) {
        root.pointer = *pointer;
        if (libc_stack_owner(search->inspection->libc, start))
            vector_push(&search->roots, root);
    }
}

static void add_thread(struct search *search, const struct thread *thread)
{
    struct inspection *inspection = search->inspection;
    const struct trace *trace = trace_thread(inspection->tracer, thread);
    for (const struct trace_frame *frame = trace->frames;
         frame < trace->frames + trace->frame_count; frame++) {
        if (frame->coroutine && frame->native)
            vector_push(&search->roots,
                        (struct root){{0, coroutine_start(frame->coroutine)},
                                      .step = {HELD_BY_THREAD, .thread = thread->id}});
        if (frame->coroutine || is_in_runtime(inspection, frame))
            continue;
        SCOPED(vector_deinit) struct variable_vector variables = {0};
        trace_frame_variables(frame, &search->path->arena, &variables);
        vector_each (variable, &variables)
            add_variable(search, thread, frame, variable);
    }
    if (trace->host)
        vector_push(&search->roots, (struct root){{0, trace->host->address},
                                                  .step = {HELD_BY_THREAD, .thread = thread->id}});
    for (unsigned i = 0; i < architecture.general_count; i++) {
        struct root root = {.grade = ROOT_OTHER, .step = {HELD_BY_THREAD, .thread = thread->id}};
        root.step.expression =
            arena_format(&search->path->arena, "$%s", architecture.register_names[i]);
        if (registers_get(&thread->registers, i, &root.pointer.value))
            vector_push(&search->roots, root);
    }
}

static struct root root_at(struct search *search, struct pointer pointer)
{
    struct inspection *inspection = search->inspection;
    struct root root = {pointer, ROOT_OTHER, {HELD_BY_MEMORY}};
    const struct module *module = target_module_at(inspection->target, pointer.source);
    if (module) {
        root.step.kind = HELD_BY_GLOBAL;
        root.grade = module == inspection->target->program || !module_is_runtime(module)
                         ? ROOT_VARIABLE
                         : ROOT_OTHER;
        return root;
    }
    const struct thread *owner = libc_stack_owner(inspection->libc, pointer.source);
    vector_each (thread, &inspection->target->threads) {
        if (range_holds(libc_thread_storage(inspection->libc, thread), pointer.source))
            return (struct root){pointer, ROOT_VARIABLE, {HELD_BY_GLOBAL, .thread = thread->id}};
    }
    if (owner)
        root.step = (struct reference_step){HELD_BY_THREAD, .thread = owner->id};
    return root;
}

static void gather_roots(struct search *search, const struct kernel_pointers *kernel)
{
    SCOPED(vector_deinit) struct pointer_vector pointers = {0};
    heap_graph_roots(&search->graph, &pointers);
    vector_each (pointer, &pointers)
        vector_push(&search->roots, root_at(search, *pointer));
    vector_each (thread, &search->inspection->target->threads)
        add_thread(search, thread);
    vector_each (value, &kernel->values)
        vector_push(&search->roots, (struct root){{0, *value}, .step.kind = HELD_BY_KERNEL});
}

static void come_to(struct search *search, struct pointer pointer, size_t from, bool is_first)
{
    struct heap_object object;
    if (search->is_found || map_find(&search->banned, pointer.source) ||
        !heap_graph_object_at(&search->graph, pointer.value, &object) ||
        !(object.frame == NO_COROUTINE ? address_set_add(&search->seen_blocks, object.range.start)
                                       : map_add(&search->seen_frames, object.frame)))
        return;
    vector_push(&search->visits, (struct visit){object, pointer, from, is_first});
    search->is_found = object.frame != NO_COROUTINE && object.range.start == search->goal.start;
}

static void search_from(struct search *search, enum root_grade grade)
{
    size_t next = search->visits.count;
    for (size_t i = 0; i < search->roots.count; i++)
        if (search->roots.items[i].grade == grade)
            come_to(search, search->roots.items[i].pointer, i, true);
    SCOPED(vector_deinit) struct pointer_vector pointers = {0};
    for (; next < search->visits.count && !search->is_found; next++) {
        pointers.count = 0;
        heap_graph_pointers_of(&search->graph, search->visits.items[next].object, &pointers);
        vector_each (pointer, &pointers)
            come_to(search, *pointer, next, false);
    }
}

static void find_global(struct search *search, struct root *root)
{
    struct inspection *inspection = search->inspection;
    uint64_t source = root->pointer.source;
    struct module *module = target_module_at(inspection->target, source);
    module = module ? module : inspection->target->program;
    if (module && map_add(&search->modules, (uintptr_t)module))
        debuginfo_globals(inspection->debuginfo, module, UINT64_MAX, &search->globals);
    vector_each (global, &search->globals) {
        root->object = object_at(global->type, global->address);
        root->step.expression = global->name;
        if (object_holds(root->object, source))
            return;
    }
    const struct symbol *symbol = debuginfo_symbol_at(inspection->debuginfo, source);
    root->object = no_object;
    root->step.expression =
        symbol ? debuginfo_demangle(inspection->debuginfo, symbol->name, false) : NULL;
    if (symbol && source != symbol->address)
        root->step.expression = arena_format(&search->path->arena, "%s+%" PRIu64,
                                             root->step.expression, source - symbol->address);
}

// Gives the step the innermost frame around the pointer, and returns its variable that holds it.
static struct object find_in_frame(struct search *search, uint64_t source,
                                   struct reference_step *step)
{
    const struct snapshot *snapshot = search->graph.snapshot;
    uint32_t inner = snapshot_find_holder(snapshot, source);
    step->frame = inner != NO_COROUTINE ? &snapshot->coroutines[inner] : step->frame;
    const struct running_coroutine *running =
        tracer_find_running(search->inspection->tracer, step->frame->address);
    SCOPED(vector_deinit) struct variable_vector variables = {0};
    coroutine_variables(step->frame, running ? running->frame->native : NULL, &search->path->arena,
                        &variables);
    vector_each (variable, &variables) {
        if (!variable->is_inferred && object_holds(variable->object, source)) {
            step->expression = variable->name;
            return variable->object;
        }
    }
    return no_object;
}

// Adds one step for the pointers from `at` on that the variable's type accounts for.
static size_t add_step(struct search *search, struct reference_step step, struct object variable,
                       const struct pointer_vector *pointers, size_t at, size_t end)
{
    size_t count = 1;
    bool is_left_over;
    SCOPED(text_deinit) struct text name = {0};
    if (variable.type && step.expression) {
        text_append(&name, step.expression);
        count = name_pointers(&search->inspection->values, variable, &pointers->items[at], end - at,
                              &name, &is_left_over);
        if (is_left_over && !search->left_over)
            search->left_over = pointers->items[end - 1].source;
        step.expression = arena_string(&search->path->arena, name.chars);
    }
    step.source = pointers->items[at + count - 1].source;
    step.value = pointers->items[at + count - 1].value;
    vector_push(search->path, step);
    return count;
}

static void describe_path(struct search *search)
{
    size_t length = 1;
    for (const struct visit *at = vector_last(&search->visits); !at->is_first;
         at = &search->visits.items[at->from])
        length++;
    // The pointer of each number leads to the object of that number.
    SCOPED(vector_deinit)
    struct pointer_vector pointers = {must_allocate(length, sizeof(struct pointer)), length,
                                      length};
    SCOPED_FREE struct heap_object *objects = must_allocate(length, sizeof(*objects));
    const struct visit *visit = vector_last(&search->visits);
    for (size_t i = length; i-- > 0; visit = i > 0 ? &search->visits.items[visit->from] : visit) {
        pointers.items[i] = visit->pointer;
        objects[i] = visit->object;
    }
    struct root root = search->roots.items[visit->from];
    if (root.step.kind == HELD_BY_GLOBAL)
        find_global(search, &root);
    for (size_t at = 0; at < length;) {
        size_t end = at + 1; // a name does not go on through a frame
        while (end < length && objects[end - 1].frame == NO_COROUTINE)
            end++;
        struct reference_step step =
            at == 0 ? root.step
                    : (struct reference_step){HELD_BY_BLOCK, .block = objects[at - 1].range};
        struct object variable = at == 0 ? root.object : no_object;
        if (at > 0 && objects[at - 1].frame != NO_COROUTINE) {
            step = (struct reference_step){
                HELD_BY_FRAME, .frame = &search->graph.snapshot->coroutines[objects[at - 1].frame]};
            variable = find_in_frame(search, pointers.items[at].source, &step);
        }
        at += add_step(search, step, variable, &pointers, at, end);
    }
}

// A container keeps what it has popped in its spare room. Such a pointer keeps nothing alive, so
// the search is made again without it.
static void search_until_sound(struct search *search)
{
    size_t visit_count = 0;
    for (unsigned attempt = 0; attempt < ATTEMPT_LIMIT && visit_count < RETRIED_VISIT_LIMIT;
         attempt++) {
        search->visits.count = search->path->count = search->left_over = 0;
        search->is_found = false;
        for (enum root_grade grade = 0; grade < ROOT_GRADE_COUNT; grade++)
            search_from(search, grade);
        map_deinit(&search->seen_blocks);
        map_deinit(&search->seen_frames);
        if (search->is_found)
            describe_path(search);
        if (!search->left_over)
            return;
        map_add(&search->banned, search->left_over);
        visit_count += search->visits.count;
    }
}

void find_reference_path(struct inspection *inspection, uint32_t frame, struct reference_path *out)
{
    struct search search = {inspection, .path = out};
    struct kernel_pointers kernel;
    kernel_pointers_read(inspection->target, &kernel);
    heap_graph_init(&search.graph, inspection);
    out->is_estimate = inspection->target->may_be_torn;
    uint64_t start = coroutine_start(&search.graph.snapshot->coroutines[frame]);
    struct heap_object goal = {{start}, frame};
    heap_graph_object_at(&search.graph, start, &goal);
    search.goal = goal.range;
    // A frame that lies on a stack or in a global needs no pointer.
    struct root own = root_at(&search, (struct pointer){start, start});
    if (own.step.kind != HELD_BY_MEMORY)
        vector_push(&search.roots, own);
    gather_roots(&search, &kernel);
    search_until_sound(&search);
    heap_graph_deinit(&search.graph);
    vector_deinit(&search.roots);
    vector_deinit(&search.visits);
    vector_deinit(&kernel.values);
    vector_deinit(&search.globals);
    map_deinit(&search.banned);
    map_deinit(&search.modules);
}
