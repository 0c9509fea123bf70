#include "model/cxx/variables/occupancy.h"

// The blocks of the resume function and then those of the ramp.
struct node {
    uint64_t *writes, *uses, *kills; // what the block does; it uses these before it kills them
    uint64_t *erases;                // by events
    uint64_t *written;               // at its end
    uint64_t *needed;                // at its start
};

// Control goes on here, perhaps by way of a suspension and the block with its store.
struct edge {
    uint32_t from, to, through;
};

struct graph {
    struct body *body;
    const struct frame_area *parts;
    size_t count, words;
    int line; // of the step that is being read
    struct node *nodes;
    size_t node_count;
    struct {
        VECTOR_OF(struct edge);
    } edges;
};

enum access {
    ACCESS_READ = 1 << 0,
    ACCESS_WRITE = 1 << 1,
    ACCESS_ESCAPE = 1 << 2,
};

static void note_access(const struct graph *graph, struct node *node, struct term place,
                        uint64_t size, unsigned access)
{
    if (!term_is_frame(place) || place.offset < CXX_HEADER_SIZE)
        return;
    struct range touched = {place.offset, place.offset + max_u64(size, 1)};
    for (size_t i = 0; i < graph->count; i++) {
        struct range part = graph->parts[i].offsets;
        if (touched.start >= part.end || touched.end <= part.start)
            continue;
        uint64_t bit = UINT64_C(1) << i % 64;
        if (access & (ACCESS_READ | ACCESS_ESCAPE))
            node->uses[i / 64] |= bit & ~node->kills[i / 64];
        if (access & (ACCESS_WRITE | ACCESS_ESCAPE) &&
            (graph->line == 0 || graph->line >= graph->parts[i].first_line))
            node->writes[i / 64] |= bit;
        if (access == ACCESS_WRITE && !place.is_indexed && range_holds(touched, part.start))
            node->kills[i / 64] |= bit;
    }
}

static void read_block(struct graph *graph, struct part *part, const struct block *block,
                       struct node *node)
{
    struct flow *flow = &part->flow;
    struct machine machine = flow_machine_at(flow, block->first);
    for (uint32_t i = block->first; i < block->end; i++) {
        const struct instruction *instruction = &flow->steps.items[i].instruction;
        graph->line = part->annotations[i].place.line;
        bool passes = flow_calls(flow, i);
        for (uint32_t left = passes ? architecture.passed_registers : 0; left; left &= left - 1) {
            struct term argument = machine.state.registers[__builtin_ctz(left)];
            if (!argument.is_stale)
                note_access(graph, node, argument, 1, ACCESS_ESCAPE);
        }
        struct effect effect = machine_step(&machine, instruction, i);
        const struct operand *memory = instruction_memory(instruction);
        if (memory)
            note_access(graph, node, effect.place, memory->size,
                        (instruction->reads_memory ? ACCESS_READ : 0) |
                            (instruction->writes_memory ? ACCESS_WRITE : 0));
        if (instruction->writes_memory && effect.place.origin != ORIGIN_STACK)
            note_access(graph, node, effect.stored, 1, ACCESS_ESCAPE);
    }
}

static uint32_t node_of(const struct graph *graph, const struct part *part, uint32_t step)
{
    return part->flow.steps.items[step].block +
           (part == &graph->body->ramp ? graph->body->resume.flow.blocks.count : 0);
}

static void add_part(struct graph *graph, struct part *part)
{
    vector_each (block, &part->flow.blocks) {
        uint32_t from = node_of(graph, part, block->first);
        read_block(graph, part, block, &graph->nodes[from]);
        vector_each (index, &block->successors) {
            const struct block *next = &part->flow.blocks.items[*index];
            if (!block->is_dispatch && !next->is_dispatch)
                vector_push(&graph->edges,
                            (struct edge){from, node_of(graph, part, next->first), from});
        }
    }
}

static void build(struct graph *graph)
{
    struct body *body = graph->body;
    graph->node_count = body->resume.flow.blocks.count + body->ramp.flow.blocks.count;
    graph->nodes = arena_allocate(&body->arena, graph->node_count + 1, sizeof(*graph->nodes));
    for (size_t i = 0; i < graph->node_count; i++) {
        size_t words = graph->words;
        uint64_t *bits = arena_allocate(&body->arena, 6 * words, sizeof(*bits));
        graph->nodes[i] = (struct node){bits,
                                        bits + words,
                                        bits + 2 * words,
                                        bits + 3 * words,
                                        bits + 4 * words,
                                        bits + 5 * words};
        memset(graph->nodes[i].written, 0xff, words * sizeof(*bits));
    }
    add_part(graph, &body->resume);
    add_part(graph, &body->ramp);
    vector_each (site, &body->sites)
        if (site->ordinal < body->point_count && body->entries[site->ordinal] != NO_STEP)
            vector_push(&graph->edges,
                        (struct edge){node_of(graph, site->part, site->last_step),
                                      node_of(graph, &body->resume, body->entries[site->ordinal]),
                                      node_of(graph, site->part, site->store)});
}

static int compare_events(const void *a, const void *b)
{
    return compare_u64(((const struct occupancy_event *)a)->step,
                       ((const struct occupancy_event *)b)->step);
}

static void add_events(const struct graph *graph, struct occupancy_event_vector *events)
{
    vector_sort(events, compare_events);
    vector_each (event, events) {
        struct node *node = &graph->nodes[node_of(graph, event->where, event->step)];
        uint64_t bit = UINT64_C(1) << event->part % 64;
        size_t word = event->part / 64;
        node->writes[word] =
            event->is_written ? node->writes[word] | bit : node->writes[word] & ~bit;
        node->erases[word] |= bit;
    }
}

// Nothing is written at the start: Clang's ramp or, for GCC, the initial point.
static void seed(struct graph *graph)
{
    struct body *body = graph->body;
    bool has_ramp = body->first_site[1] > 0 && body->ramp.flow.steps.count > 0;
    struct part *part = has_ramp ? &body->ramp : &body->resume;
    uint32_t step = has_ramp ? body->ramp.flow.entry : body->entries[0];
    if (step != NO_STEP) {
        struct node *start = &graph->nodes[node_of(graph, part, step)];
        memcpy(start->written, start->writes, graph->words * sizeof(uint64_t));
    }
    for (size_t i = 0; i < graph->node_count; i++)
        memcpy(graph->nodes[i].needed, graph->nodes[i].uses, graph->words * sizeof(uint64_t));
}

static uint64_t leaving(const struct node *from, const struct node *through, size_t word)
{
    return (from->written[word] & ~through->erases[word]) | through->writes[word];
}

static bool relax(const struct graph *graph, const struct edge *edge)
{
    struct node *from = &graph->nodes[edge->from], *to = &graph->nodes[edge->to];
    const struct node *through = &graph->nodes[edge->through];
    bool changed = false;
    for (size_t i = 0; i < graph->words; i++) {
        uint64_t arriving = leaving(from, through, i);
        uint64_t written = to->written[i] & ((arriving & ~to->erases[i]) | to->writes[i]);
        uint64_t needed = from->needed[i] | (to->needed[i] & ~from->kills[i]);
        changed |= written != to->written[i] || needed != from->needed[i];
        to->written[i] = written;
        from->needed[i] = needed;
    }
    return changed;
}

struct occupancy occupancy_read(struct body *body, const struct frame_area *parts, size_t count,
                                struct occupancy_event_vector *events)
{
    struct graph graph = {body, parts, count, .words = count / 64 + 1};
    build(&graph);
    add_events(&graph, events);
    seed(&graph);
    for (bool changed = true; changed;) {
        changed = false;
        for (size_t i = 0; i < graph.edges.count; i++) {
            changed |= relax(&graph, &graph.edges.items[i]);
            changed |= relax(&graph, &graph.edges.items[graph.edges.count - 1 - i]);
        }
    }
    vector_deinit(&graph.edges);

    size_t words = graph.words;
    struct occupancy occupancy = {
        count, words, arena_allocate(&body->arena, body->point_count * words, sizeof(uint64_t)),
        arena_allocate(&body->arena, body->point_count * words, sizeof(uint64_t))};
    memset(occupancy.written, 0xff, body->point_count * words * sizeof(uint64_t));
    for (size_t ordinal = 0; ordinal < body->point_count; ordinal++) {
        body_each_site(site, body, ordinal) for (size_t i = 0; i < words; i++)
            occupancy.written[ordinal * words + i] &=
            leaving(&graph.nodes[node_of(&graph, site->part, site->last_step)],
                    &graph.nodes[node_of(&graph, site->part, site->store)], i);
        if (body->entries[ordinal] != NO_STEP)
            memcpy(&occupancy.needed[ordinal * words],
                   graph.nodes[node_of(&graph, &body->resume, body->entries[ordinal])].needed,
                   words * sizeof(uint64_t));
    }
    return occupancy;
}
