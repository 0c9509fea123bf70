// A compiler may only declare the types of nodes, so their layout is taken from each library's ABI.

#include "value/container.h"

#include "base/map.h"
#include "value/standard.h"

enum {
    TREE_HEIGHT_LIMIT = 128,
};

static const uint64_t byte_limit = UINT64_C(1) << 48; // of an address space

struct reading {
    struct target *target;
    struct object object;
    size_t limit;
    uint64_t size, alignment; // of an element
    struct container *out;
    bool failed;
};

static uint64_t word_at(struct reading *reading, uint64_t address)
{
    uint64_t word = 0;
    reading->failed |=
        address % WORD_SIZE != 0 || !target_read_word(reading->target, address, &word);
    return word;
}

static uint64_t word_of(struct reading *reading, struct object object, unsigned index)
{
    uint64_t word = 0;
    struct object part = object_part(object, NULL, index * WORD_SIZE);
    reading->failed |= !object_bytes(reading->target, part, &word, sizeof(word));
    return word;
}

static uint64_t member_word(struct reading *reading, const char *paths)
{
    return word_of(reading, object_any_member(reading->object, paths), 0);
}

static bool wants_more(const struct reading *reading)
{
    size_t found = reading->out->first.count;
    return !reading->failed && found < reading->limit && found < reading->out->count;
}

static void add_node(struct reading *reading, uint64_t node, unsigned header_size)
{
    vector_push(&reading->out->first, node + align_up(header_size, reading->alignment));
}

static void read_run(struct reading *reading, uint64_t start, uint64_t count)
{
    uint8_t byte;
    reading->out->count = count;
    reading->out->is_contiguous = true;
    reading->failed |= count > byte_limit / reading->size ||
                       (count > 0 && !target_read(reading->target, start, &byte, 1));
    while (wants_more(reading))
        vector_push(&reading->out->first, start + reading->out->first.count * reading->size);
}

struct object vector_pointers(struct object vector)
{
    return object_any_member(vector, "_M_impl._M_start|__begin_");
}

bool vector_pointers_agree(const uint64_t pointers[3], uint64_t element_size)
{
    uint64_t start = pointers[0], end = pointers[1], capacity = pointers[2];
    return start <= end && end <= capacity && capacity <= byte_limit &&
           (start != 0 || capacity == 0) && (end - start) % element_size == 0 &&
           (capacity - start) % element_size == 0;
}

static void read_vector(struct reading *reading)
{
    uint64_t pointers[3] = {0};
    reading->failed |= !object_bytes(reading->target, vector_pointers(reading->object), pointers,
                                     sizeof(pointers)) ||
                       !vector_pointers_agree(pointers, reading->size);
    read_run(reading, pointers[0], (pointers[1] - pointers[0]) / reading->size);
}

static void read_view(struct reading *reading)
{
    const struct template_argument *arguments;
    struct object count = standard_view_length(reading->object);
    uint64_t start = member_word(reading, "_M_ptr|_M_array|__data_|__begin_");
    if (!count.type && type_template_arguments(reading->object.type, &arguments) == 2)
        read_run(reading, start, arguments[1].value);
    else
        read_run(reading, start, word_of(reading, count, 0));
}

// `skipped` elements of the block that `map` points to come before the first.
static void read_blocks(struct reading *reading, uint64_t map, uint64_t skipped, uint64_t per_block)
{
    for (uint64_t i = skipped; wants_more(reading); i++) {
        uint64_t block = word_at(reading, map + i / per_block * WORD_SIZE);
        vector_push(&reading->out->first, block + i % per_block * reading->size);
    }
}

static void read_deque(struct reading *reading)
{
    uint64_t size = reading->size;
    struct object map = object_member(reading->object, "__map_");
    if (map.type) {
        uint64_t per_block = size < 256 ? 4096 / size : 16;
        uint64_t begin = word_of(reading, map, 1), end = word_of(reading, map, 2);
        uint64_t skipped = member_word(reading, "__start_");
        uint64_t count = reading->out->count = member_word(reading, "__size_");
        reading->failed |= begin > end || end > byte_limit || count > byte_limit ||
                           skipped > byte_limit ||
                           skipped + count > (end - begin) / WORD_SIZE * per_block;
        read_blocks(reading, begin, skipped, per_block);
        return;
    }
    // Two iterators, each of the element, its block's start and end, and its place in the map.
    uint64_t per_block = size < 512 ? 512 / size : 1, nodes[2], places[2];
    struct object iterators = object_member(reading->object, "_M_impl._M_start");
    for (unsigned i = 0; i < 2; i++) {
        uint64_t block = word_of(reading, iterators, 4 * i + 1);
        nodes[i] = word_of(reading, iterators, 4 * i + 3);
        places[i] = (word_of(reading, iterators, 4 * i) - block) / size;
        reading->failed |= word_at(reading, nodes[i]) != block || places[i] >= per_block;
    }
    uint64_t end = (nodes[1] - nodes[0]) / WORD_SIZE * per_block + places[1];
    reading->failed |= nodes[0] > nodes[1] || end < places[0];
    reading->out->count = end - places[0];
    read_blocks(reading, nodes[0], places[0], per_block);
}

static void read_list(struct reading *reading)
{
    struct object head = object_any_member(reading->object, "_M_impl._M_node|__end_");
    unsigned forward = object_member(reading->object, "__end_").type ? WORD_SIZE : 0;
    uint64_t end = head.location.address, node = end, next;
    struct container *out = reading->out;
    while ((next = word_at(reading, node + forward)) != end && !reading->failed &&
           out->first.count < reading->limit) {
        reading->failed |= word_at(reading, next + (WORD_SIZE - forward)) != node;
        add_node(reading, node = next, 2 * WORD_SIZE);
    }
    out->count = out->first.count;
    out->is_count_known = next == end;
}

// Nodes that each start with a pointer to the next. Returns the one after the last that is added.
static uint64_t read_chain(struct reading *reading, uint64_t node, unsigned header_size)
{
    SCOPED(map_deinit) struct map seen = {0};
    for (; node && wants_more(reading); node = word_at(reading, node)) {
        reading->failed |= !map_add(&seen, node);
        add_node(reading, node, header_size);
    }
    return node;
}

static void read_forward_list(struct reading *reading)
{
    reading->out->count = UINT64_MAX;
    uint64_t rest =
        read_chain(reading, member_word(reading, "_M_impl._M_head|__before_begin_"), WORD_SIZE);
    reading->out->count = reading->out->first.count;
    reading->out->is_count_known = rest == 0;
}

static void read_hash_table(struct reading *reading)
{
    struct container *out = reading->out;
    bool has_hash_first = object_member(reading->object, "__table_").type;
    uint64_t first =
        member_word(reading, "_M_h._M_before_begin|__table_.__p1_|__table_.__first_node_");
    out->count = member_word(reading, "_M_h._M_element_count|__table_.__p2_|__table_.__size_");
    uint64_t rest = read_chain(reading, first, has_hash_first ? 2 * WORD_SIZE : WORD_SIZE);
    reading->failed |= (rest == 0) != (out->first.count == out->count);
}

struct tree_layout {
    const char *head, *count;
    unsigned root, parent, left, right, header_size;
};

static const struct tree_layout gnu_tree = {
    "_M_t._M_impl._M_header", "_M_t._M_impl._M_node_count", 8, 8, 16, 24, 32};
static const struct tree_layout llvm_tree = {
    "__tree_.__pair1_|__tree_.__end_node_", "__tree_.__pair3_|__tree_.__size_", 0, 16, 0, 8, 25};

static void read_subtree(struct reading *reading, const struct tree_layout *layout, uint64_t node,
                         uint64_t parent, unsigned height)
{
    if (!node || reading->failed || reading->out->first.count >= reading->limit)
        return;
    uint64_t left = word_at(reading, node + layout->left);
    uint64_t right = word_at(reading, node + layout->right);
    reading->failed |= word_at(reading, node + layout->parent) != parent ||
                       height > TREE_HEIGHT_LIMIT || (left && left == right);
    read_subtree(reading, layout, left, node, height + 1);
    if (reading->out->first.count < reading->limit)
        add_node(reading, node, layout->header_size);
    read_subtree(reading, layout, right, node, height + 1);
}

static void read_tree(struct reading *reading)
{
    const struct tree_layout *layout =
        object_member(reading->object, "_M_t").type ? &gnu_tree : &llvm_tree;
    uint64_t head = object_any_member(reading->object, layout->head).location.address;
    reading->out->count = member_word(reading, layout->count);
    read_subtree(reading, layout, word_at(reading, head + layout->root), head, 0);
    reading->failed |= reading->out->first.count != min_u64(reading->out->count, reading->limit);
}

static const struct kind {
    const char *name;
    void (*read)(struct reading *reading);
    bool is_map;
} kinds[] = {
    {"vector", read_vector},
    {"span", read_view},
    {"initializer_list", read_view},
    {"deque", read_deque},
    {"list", read_list},
    {"forward_list", read_forward_list},
    {"set", read_tree},
    {"multiset", read_tree},
    {"map", read_tree, true},
    {"multimap", read_tree, true},
    {"unordered_set", read_hash_table},
    {"unordered_multiset", read_hash_table},
    {"unordered_map", read_hash_table, true},
    {"unordered_multimap", read_hash_table, true},
};

static const struct kind *kind_of(const struct type *type)
{
    for (size_t i = 0; i < COUNT_OF(kinds); i++)
        if (is_standard(type, kinds[i].name))
            return &kinds[i];
    return NULL;
}

// In C++23 GCC may give a container no template arguments, though its base has them.
static const struct type *container_argument(const struct type *type, size_t index)
{
    const struct template_argument *arguments;
    const struct member *members;
    if (type_template_arguments(type, &arguments) == 0 && type_members(type, &members) > 0 &&
        members[0].is_base)
        type = members[0].type;
    return type_argument(type, index);
}

const struct type *container_element(const struct type *type)
{
    const struct kind *kind = kind_of(type);
    const struct type *element = kind ? container_argument(type, 0) : NULL;
    if (!element)
        return NULL;
    bool is_packed = kind->read == read_vector && type_unalias(element)->kind == TYPE_BOOL;
    bool has_sizes =
        object_size(element) > 0 && (!kind->is_map || object_size(type_argument(type, 1)) > 0);
    return has_sizes && !is_packed ? element : NULL;
}

const struct type *container_mapped(const struct type *type)
{
    const struct kind *kind = kind_of(type);
    return kind && kind->is_map ? type_argument(type, 1) : NULL;
}

static uint64_t alignment_of(const struct type *type)
{
    return standard_declared_size(type) ? WORD_SIZE : type_alignment(type);
}

bool container_read(struct target *target, struct object object, size_t limit,
                    struct container *out)
{
    *out = (struct container){.element = container_element(object.type), .is_count_known = true};
    if (!out->element)
        return false;
    struct reading reading = {
        target, object, limit, object_size(out->element), alignment_of(out->element), out};
    out->mapped = container_mapped(object.type);
    if (out->mapped) {
        out->mapped_offset = align_up(reading.size, alignment_of(out->mapped));
        reading.alignment = max_u64(reading.alignment, alignment_of(out->mapped));
    }
    kind_of(object.type)->read(&reading);
    return !reading.failed && out->count <= byte_limit;
}

void container_deinit(struct container *container)
{
    vector_deinit(&container->first);
}
