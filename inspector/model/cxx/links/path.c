#include "model/cxx/links/path.h"

#include "base/map.h"
#include "value/container.h"

enum {
    BRANCH_LIMIT = 1 << 24, // elements and nodes, on one path from one frame
    LOW_BITS = WORD_SIZE - 1,
};

const struct path_draft fresh_draft = {0};

struct walk {
    const struct member_path *path;
    struct target *target;
    size_t branches_left;
    struct found_word_vector *out;
};

static bool is_met(const struct member_step *step, struct reader *reader, uint64_t address)
{
    uint64_t value = 0;
    return reader_read(reader, address + step->offset, &value, min_u64(step->size, WORD_SIZE)) &&
           (value == step->value) != step->is_negated;
}

// Libraries keep flags in the low bits of a pointer.
static uint64_t load(struct reader *reader, uint64_t address)
{
    uint64_t word;
    return reader_word(reader, address, &word) ? word & ~(uint64_t)LOW_BITS : 0;
}

uint64_t path_word(const struct member_path *path, struct reader *reader, uint64_t start)
{
    uint64_t address = start;
    for (size_t i = 0; i < path->step_count && address; i++) {
        const struct member_step *step = &path->steps[i];
        if (step->kind == STEP_LOAD)
            address = load(reader, address + step->offset);
        else if (step->kind != STEP_REQUIRE || !is_met(step, reader, address))
            return 0;
    }
    return address;
}

uint64_t path_first_offset(const struct member_path *path)
{
    const struct member_step *step = path->steps;
    while (step->kind == STEP_REQUIRE)
        step++;
    return step->offset;
}

struct path_list path_list_keep(struct arena *arena, const struct path_vector *paths)
{
    return (struct path_list){
        paths->count ? arena_copy(arena, paths->items, paths->count, sizeof(*paths->items)) : NULL,
        paths->count};
}

static void walk_from(struct walk *walk, size_t index, uint64_t address);

static bool branch(struct walk *walk, size_t index, uint64_t address)
{
    if (walk->branches_left == 0)
        return false;
    walk->branches_left--;
    walk_from(walk, index + 1, address);
    return true;
}

static void walk_elements(struct walk *walk, size_t index, struct object whole)
{
    SCOPED(container_deinit) struct container container;
    bool is_valid = container_read(walk->target, whole, walk->branches_left, &container);
    if (!is_valid)
        walk->branches_left -= min_u64(container.first.count, walk->branches_left);
    for (size_t i = 0; is_valid && i < container.first.count; i++)
        branch(walk, index, container.first.items[i] + container.mapped_offset);
}

static void walk_from(struct walk *walk, size_t index, uint64_t address)
{
    const struct member_step *step = &walk->path->steps[index];
    struct reader *reader = walk->target->reader;
    uint64_t place = address + step->offset, word;
    SCOPED(map_deinit) struct map seen = {0};
    switch (step->kind) {
    case STEP_LOAD:
        word = load(reader, place);
        if (word && index + 1 == walk->path->step_count)
            vector_push(walk->out, (struct found_word){word, place});
        else if (word)
            walk_from(walk, index + 1, word);
        break;
    case STEP_REQUIRE:
        if (is_met(step, reader, address))
            walk_from(walk, index + 1, address);
        break;
    case STEP_ELEMENTS:
        walk_elements(walk, index, object_at(step->container, place));
        break;
    case STEP_ARRAY:
        for (uint64_t i = 0; i < step->count && branch(walk, index, place); i++)
            place += step->size;
        break;
    case STEP_CHAIN:
        while (address && map_add(&seen, address) && branch(walk, index, address))
            address = load(reader, address + step->offset);
        break;
    }
}

void path_words(const struct member_path *path, struct target *target, uint64_t start,
                struct found_word_vector *out)
{
    walk_from(&(struct walk){path, target, BRANCH_LIMIT, out}, 0, start);
}

uint64_t type_name_hash(const struct type *type)
{
    return hash_string(type_spelling(type_unalias(type)));
}

void draft_add(struct path_draft *draft, struct member_step step)
{
    draft->is_too_long |= draft->path.step_count == MEMBER_STEP_LIMIT;
    if (!draft->is_too_long)
        draft->steps[draft->path.step_count++] = step;
    draft->path.is_many |= step.kind != STEP_LOAD && step.kind != STEP_REQUIRE;
}

struct object draft_follow(struct path_draft *draft, struct object pointer)
{
    const struct type *pointee = type_target(type_unalias(pointer.type));
    draft_add(draft, (struct member_step){STEP_LOAD, pointer.location.address});
    draft->path.hops++;
    draft->path.holder_name = type_name_hash(pointee);
    return object_at(pointee, 0);
}

struct object draft_elements(struct path_draft *draft, struct object array_or_container)
{
    const struct type *type = type_unalias(array_or_container.type);
    uint64_t offset = array_or_container.location.address;
    if (type->kind == TYPE_ARRAY) {
        const struct type *element = type_target(type);
        draft_add(draft,
                  (struct member_step){STEP_ARRAY, offset, object_size(element), type->count});
        return object_at(element, 0);
    }
    draft_add(draft, (struct member_step){STEP_ELEMENTS, offset, .container = type});
    return object_at(container_mapped(type) ?: container_element(type), 0);
}

void draft_require(struct path_draft *draft, struct object integer, uint64_t value, bool is_negated)
{
    draft_add(draft, (struct member_step){STEP_REQUIRE, integer.location.address,
                                          object_size(integer.type), .value = value,
                                          .is_negated = is_negated});
}

void draft_finish(struct path_draft draft, uint64_t offset, enum pointer_kind end,
                  struct arena *arena, struct path_vector *out)
{
    draft_add(&draft, (struct member_step){STEP_LOAD, offset});
    if (draft.is_too_long)
        return;
    draft.path.end = end;
    draft.path.pointee_name = draft.path.pointee ? type_name_hash(draft.path.pointee) : 0;
    draft.path.steps = arena_copy(arena, draft.steps, draft.path.step_count, sizeof(*draft.steps));
    vector_push(out, draft.path);
}
