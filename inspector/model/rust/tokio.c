// What is in the header of a tokio task? Its layout comes from the DWARF of Cell<T, S>. With less
// debug info, the header is as C would lay it out, and the vtable has the other offsets.
#include "model/rust/fields.h"
#include "model/rust/tasks.h"

enum state_bit {
    RUNNING = 1 << 0,
    COMPLETE = 1 << 1,
    NOTIFIED = 1 << 2,
    JOIN_INTEREST = 1 << 3,
    JOIN_WAKER = 1 << 4,
    REFERENCE_SHIFT = 6,
};

enum {
    // Far more wakers than a task has, and far less than an address that has overwritten the count.
    REFERENCE_LIMIT = 1 << 24,
    VTABLE_WORDS_READ = 16,
    CELL_SIZE_LIMIT = 1 << 30,
};

struct plain_header {
    uint64_t state, queue_next, vtable, owner;
};

struct plain_trailer {
    uint64_t links[2], waker[2];
};

// What follows the vtable's functions.
struct vtable_offsets {
    uint64_t trailer, scheduler, id;
};

static const struct type *cell_among(struct rust *rust, const struct scope *scope)
{
    const struct scope_variable *const *variables;
    for (size_t i = scope_variables(scope, &variables); i-- > 0;) {
        struct object cell = type_is(variables[i]->type, "tokio::runtime::task::harness::Harness")
                                 ? pointer_in(rust, variables[i]->type)
                                 : no_object;
        if (cell.type)
            return type_target(cell.type);
    }
    const struct scope *const *children;
    const struct type *cell = NULL;
    for (size_t i = scope_children(scope, &children); i-- > 0 && !cell;)
        cell = children[i]->kind == SCOPE_BLOCK ? cell_among(rust, children[i]) : NULL;
    return cell;
}

static const struct type *cell_type(struct rust *rust, const struct scope *poll)
{
    const struct type *cell = cell_among(rust, scope_origin(poll) ?: poll);
    const char *name = scope_function_info(poll)->name;
    if (cell || !name || !scope_type_argument(poll, 0))
        return cell;
    SCOPED(text_deinit) struct text path = {0};
    text_format(&path, "tokio::runtime::task::core::Cell%s", name + name_stem_length(name));
    return debuginfo_find_type(rust->debuginfo, poll->entry, path.chars);
}

static bool describe_cell(struct rust *rust, struct task_kind *kind, const struct type *cell)
{
    struct object stage = field_in(rust, cell, "core.<Stage>");
    struct object future = field_of(rust, stage, "Running.__0");
    if (!future.type)
        return false;
    kind->size = type_size(cell);
    kind->state_offset = field_in(rust, cell, "header.state").location.address;
    kind->vtable_offset = field_in(rust, cell, "header.vtable").location.address;
    kind->owner_offset = field_in(rust, cell, "header.owner_id").location.address;
    kind->id_offset = field_in(rust, cell, "core.task_id").location.address;
    kind->previous_offset = field_in(rust, cell, "trailer.owned.prev").location.address;
    kind->next_offset = field_in(rust, cell, "trailer.owned.next").location.address;
    kind->joiner = field_in(rust, cell, "trailer.waker.<Waker>");
    kind->stage = stage.type;
    kind->stages = type_variants(stage.type);
    kind->stage_size = kind->stages->discriminant.type
                           ? min_u64(type_size(kind->stages->discriminant.type), WORD_SIZE)
                           : 0;
    for (const struct variant *each = kind->stages->items;
         each < kind->stages->items + kind->stages->count; each++) {
        if (same_string(each->member.name, "Running"))
            kind->running_stage = each;
        if (same_string(each->member.name, "Finished"))
            kind->finished_stage = each;
    }
    kind->stage_offset = stage.location.address;
    kind->future = future.type;
    kind->future_offset = future.location.address;
    struct member core, place;
    if (type_find_member(cell, "core", &core) && type_find_member(core.type, "spawned_at", &place))
        kind->spawn_place_offset = core.offset + place.offset;
    return true;
}

static void describe(struct rust *rust, struct task_kind *kind, const struct scope *poll)
{
    const struct type *cell = poll ? cell_type(rust, poll) : NULL;
    if (cell && describe_cell(rust, kind, cell))
        return;
    struct vtable_offsets offsets;
    for (size_t i = 0; i < VTABLE_WORDS_READ; i++) {
        if (!target_read(rust->target, kind->vtable + i * WORD_SIZE, &offsets, sizeof(offsets)))
            return;
        if (!target_module_at(rust->target, offsets.trailer))
            break;
    }
    if (offsets.trailer > CELL_SIZE_LIMIT || offsets.id >= offsets.trailer ||
        offsets.scheduler >= offsets.id)
        return;
    kind->size = offsets.trailer + sizeof(struct plain_trailer);
    kind->vtable_offset = offsetof(struct plain_header, vtable);
    kind->owner_offset = offsetof(struct plain_header, owner);
    kind->id_offset = offsets.id;
}

static bool has_stage(const struct task_kind *kind, struct reader *reader, uint64_t header,
                      const struct variant *stage)
{
    if (!kind->stage)
        return true;
    uint64_t value = 0;
    if (!reader_read(reader, header + kind->stages->discriminant.offset + kind->stage_offset,
                     &value, kind->stage_size))
        return false;
    return variant_of_value(kind->stages, value) == stage;
}

static bool is_listed(const struct task_kind *kind, struct reader *reader, uint64_t header)
{
    uint64_t links[2], vtable, back;
    if (!kind->next_offset || !reader_word(reader, header + kind->next_offset, &links[0]) ||
        !reader_word(reader, header + kind->previous_offset, &links[1]))
        return false;
    // Where a neighbour keeps its links depends on its type, so one of the same kind is asked.
    const uint64_t back_offsets[] = {kind->previous_offset, kind->next_offset};
    for (size_t i = 0; i < COUNT_OF(links); i++)
        if (links[i] && reader_word(reader, links[i] + kind->vtable_offset, &vtable) &&
            vtable == kind->vtable && reader_word(reader, links[i] + back_offsets[i], &back) &&
            back == header)
            return true;
    return false;
}

// A freed task was complete, had no references left and had given up its future. The copy that is
// built on the spawner's stack has no owner, and neither has a blocking task.
static struct task_status status(const struct task_kind *kind, struct reader *reader,
                                 uint64_t header)
{
    uint64_t state, owner;
    if (!reader_word(reader, header + kind->state_offset, &state) ||
        !reader_word(reader, header + kind->owner_offset, &owner))
        return (struct task_status){TASK_DEAD};
    uint64_t references = state >> REFERENCE_SHIFT;
    if (references == 0 || references > REFERENCE_LIMIT || owner == 0 || owner > UINT32_MAX)
        return (struct task_status){TASK_DEAD};
    struct task_status status = {.has_joiner = (state & (JOIN_INTEREST | JOIN_WAKER)) ==
                                               (JOIN_INTEREST | JOIN_WAKER)};
    if (state & COMPLETE) {
        status.stage =
            state & JOIN_INTEREST && has_stage(kind, reader, header, kind->finished_stage)
                ? TASK_FINISHED
                : TASK_DEAD;
    } else if (has_stage(kind, reader, header, kind->running_stage)) {
        status.stage = state & RUNNING ? TASK_RUNNING : TASK_PENDING;
        status.is_queued = (state & (NOTIFIED | RUNNING)) == NOTIFIED;
        status.is_listed = is_listed(kind, reader, header);
        // The runtime's list has one reference, and the handle another.
        status.has_no_waker =
            !(state & (NOTIFIED | RUNNING)) && references == 1u + !!(state & JOIN_INTEREST);
    }
    return status;
}

const struct task_runtime tokio_runtime = {
    .name = "tokio",
    .poll_symbols = {"5tokio7runtime4task3raw", "3raw4poll"},
    .frame_prefix = "tokio::runtime::task::",
    .frame_word = "::poll",
    .describe = describe,
    .status = status,
};
