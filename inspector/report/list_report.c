#include "report/list_report.h"

#include "base/map.h"

enum {
    ADDRESS_WIDTH = 14,
    STATE_WIDTH = 10,
    WIDTH_LIMIT = 44,
};

// Coroutines with the same key look the same but for their addresses, so that part of their
// lines is made once.
static uint64_t look_key(const struct coroutine *coroutine)
{
    if (coroutine->state == COROUTINE_RUNNING)
        return coroutine->address | UINT64_C(1) << 63;
    uint64_t doubts = coroutine->flags & COROUTINE_DOUBTS;
    return (uintptr_t)coroutine->point | (doubts << 2 | coroutine->state) << 56;
}

struct widths {
    size_t function, label, place;
};

static const char *label_of(const struct coroutine *coroutine)
{
    const char *label = point_located(coroutine->point)->label;
    return label && coroutine->state != COROUTINE_RUNNING ? label : "-";
}

static void widen(size_t *width, const char *cell)
{
    *width = max_u64(*width, min_u64(count_characters(cell), WIDTH_LIMIT));
}

// Measures each look, and leaves a coroutine that has it in the map.
static struct widths find_looks(struct inspection *inspection, const struct listing *listing,
                                struct map *looks)
{
    const struct snapshot *snapshot = inspection_snapshot(inspection);
    struct widths widths = {strlen("FUNCTION"), strlen("LABEL"), strlen("WHERE")};
    vector_each (listed, &listing->coroutines) {
        struct coroutine *coroutine = &snapshot->coroutines[listed->index];
        struct map_entry *entry = map_insert(looks, look_key(coroutine));
        if (entry->pointer)
            continue;
        entry->pointer = coroutine;
        SCOPED(coroutine_cells_deinit) struct coroutine_cells cells;
        coroutine_cells_init(&cells, inspection, coroutine);
        widen(&widths.function, text_string(&cells.function));
        widen(&widths.label, label_of(coroutine));
        widen(&widths.place, text_string(&cells.place));
    }
    return widths;
}

static char *render_look(const struct output *like, struct inspection *inspection,
                         const struct coroutine *coroutine, const struct widths *widths,
                         struct arena *arena)
{
    SCOPED(coroutine_cells_deinit) struct coroutine_cells cells;
    coroutine_cells_init(&cells, inspection, coroutine);
    struct output look = {.palette = like->palette, .is_held = true};
    bool is_inferred = coroutine->flags & COROUTINE_STATE_INFERRED;
    const char *state = coroutine_state_name(coroutine->state);
    output_spaces(&look, 2);
    output_column(&look, STYLE_PLAIN, arena_format(arena, "%s%s", state, is_inferred ? "?" : ""),
                  STATE_WIDTH);
    output_column(&look, STYLE_FUNCTION, text_string(&cells.function), widths->function);
    output_column(&look, STYLE_LABEL, label_of(coroutine), widths->label);
    output_column(&look, STYLE_FILE, cells.place.length ? cells.place.chars : "-", widths->place);
    char *rendered = arena_string(arena, look.buffer.chars);
    text_deinit(&look.buffer);
    return rendered;
}

// A chain's outermost frame says all about its task; the others only name it.
static size_t address_width(uint64_t address)
{
    size_t digits = (67 - (size_t)__builtin_clzll(address_in_memory(address) | 1)) / 4;
    unsigned suffix = address_suffix(address);
    return strlen("0x") + digits + (suffix ? strlen("/2") + (suffix > 9) + (suffix > 99) : 0);
}

static void print_task(struct output *output, const struct task_info *task, bool is_outermost,
                       struct text *scratch)
{
    text_truncate(scratch, 0);
    format_task(is_outermost ? task : &(struct task_info){.name = task->name, .id = task->id},
                scratch);
    output_spaces(output, is_outermost ? ADDRESS_WIDTH + 1 : 2);
    output_styled(output, STYLE_PLAIN, scratch->chars);
}

static const char *next_value(const char **cursor)
{
    const char *value = *cursor;
    *cursor += strlen(value) + 1;
    return value;
}

// Returns the widths of the columns, and appends their headings.
static size_t *measure_values(const struct listing *listing, struct arena *arena,
                              struct text *headings)
{
    size_t *widths = arena_allocate(arena, listing->expression_count, sizeof(*widths));
    const char *cursor = listing->values.chars;
    for (size_t row = 0; row < listing->coroutines.count; row++)
        for (size_t i = 0; i < listing->expression_count; i++)
            widen(&widths[i], next_value(&cursor));
    for (size_t i = 0; i < listing->expression_count; i++) {
        widen(&widths[i], listing->expressions[i]);
        text_format(headings, "%-*s  ", (int)widths[i], listing->expressions[i]);
    }
    return widths;
}

void print_listing(struct output *output, struct inspection *inspection,
                   const struct listing *listing)
{
    const struct snapshot *snapshot = inspection_snapshot(inspection);
    SCOPED(map_deinit) struct map looks = {0};
    SCOPED(arena_deinit) struct arena arena = {0};
    SCOPED(text_deinit) struct text scratch = {0};
    struct widths widths = find_looks(inspection, listing, &looks);
    map_each (look, &looks)
        look->pointer = render_look(output, inspection, look->pointer, &widths, &arena);

    SCOPED(text_deinit) struct text headings = {0};
    const size_t *value_widths = measure_values(listing, &arena, &headings);
    const char *cursor = listing->values.chars;
    size_t width = ADDRESS_WIDTH;
    vector_each (listed, &listing->coroutines)
        width = max_u64(width, address_width(snapshot->coroutines[listed->index].address));
    output_styled(output, STYLE_HEADING,
                  arena_format(&arena, "%-*s  %-*s  %-*s  %-*s  %-*s  %s%s", (int)width, "ADDRESS",
                               STATE_WIDTH, "STATE", (int)widths.function, "FUNCTION",
                               (int)widths.label, "LABEL", (int)widths.place, "WHERE",
                               text_string(&headings),
                               listing->tasks.count ? "AWAITED BY      TASK" : "AWAITED BY"));
    output_string(output, "\n");
    vector_each (listed, &listing->coroutines) {
        const struct coroutine *coroutine = &snapshot->coroutines[listed->index];
        uint32_t parent = snapshot->parents[listed->index];
        output_address(output, coroutine->address);
        output_spaces(output, width - min_u64(address_width(coroutine->address), width));
        output_string(output, map_get(&looks, look_key(coroutine)));
        for (size_t i = 0; i < listing->expression_count; i++)
            output_column(output, STYLE_PLAIN, next_value(&cursor), value_widths[i]);
        if (parent == NO_COROUTINE)
            output_string(output, "-");
        else
            output_address(output, snapshot->coroutines[parent].address);
        if (parent != NO_COROUTINE && coroutine->flags & COROUTINE_LINKS_INFERRED)
            output_string(output, " (inferred)");
        if (parent != NO_COROUTINE && snapshot->marks[listed->index] & SNAPSHOT_MORE_PARENTS)
            output_string(output, " and others");
        if (listed->task != NO_TASK)
            print_task(output, &listing->tasks.items[listed->task], parent == NO_COROUTINE,
                       &scratch);
        if (snapshot->marks[listed->index] & SNAPSHOT_PROBABLY_DEAD)
            output_string(output, "  (probably dead)");
        output_string(output, "\n");
    }
}

static const char *shared_keys(struct inspection *inspection, const struct coroutine *coroutine,
                               struct map *looks, struct arena *arena)
{
    struct map_entry *entry = map_insert(looks, look_key(coroutine));
    if (!entry->pointer) {
        struct output keys = {.is_held = true};
        json_put_shared_keys(&(struct json){&keys, .needs_comma = true}, inspection, coroutine);
        entry->pointer = arena_string(arena, keys.buffer.chars);
        text_deinit(&keys.buffer);
    }
    return entry->pointer;
}

void json_put_listing(struct json *json, struct inspection *inspection,
                      const struct listing *listing)
{
    const struct snapshot *snapshot = inspection_snapshot(inspection);
    SCOPED(map_deinit) struct map looks = {0};
    SCOPED(arena_deinit) struct arena arena = {0};
    SCOPED(vector_deinit) struct address_vector awaiters = {0};
    const char *cursor = listing->values.chars;
    json_begin_array(json, "coroutines");
    vector_each (listed, &listing->coroutines) {
        const struct coroutine *coroutine = &snapshot->coroutines[listed->index];
        json_begin_object(json, NULL);
        json_put_address(json, "address", coroutine->address);
        output_string(json->output, shared_keys(inspection, coroutine, &looks, &arena));
        awaiters.count = 0;
        snapshot_awaiters(snapshot, listed->index, &awaiters);
        json_put_addresses(json, "awaited_by", awaiters.items, awaiters.count);
        if (snapshot->marks[listed->index] & SNAPSHOT_PROBABLY_DEAD)
            json_put_bool(json, "probably_dead", true);
        if (listed->task != NO_TASK)
            json_put_task(json, &listing->tasks.items[listed->task]);
        if (listing->expression_count > 0) {
            json_begin_array(json, "variables");
            for (size_t i = 0; i < listing->expression_count; i++)
                json_put_literal(json, NULL, next_value(&cursor));
            json_end_array(json);
        }
        json_end_object(json);
    }
    json_end_array(json);
}
