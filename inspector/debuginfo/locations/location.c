// Where are a variable's bytes? Puts them together from the pieces that its DWARF expression names.
#include "debuginfo/location.h"

#include "debuginfo/locations/clang_pointers.h"
#include "debuginfo/locations/expression.h"
#include "debuginfo/types/type_node.h"

#define ASSEMBLED_LIMIT (64 * KIB)

// An object that is put together from pieces.
struct assembly {
    uint8_t *bytes, *known;
    uint64_t size;
    uint64_t next_bit, known_bits;
};

static struct assembly assembly_for(struct arena *arena, uint64_t size)
{
    size = size <= ASSEMBLED_LIMIT ? size : 0;
    return (struct assembly){arena_allocate(arena, size, 1), arena_allocate(arena, size, 1), size};
}

static void add_bits(struct assembly *assembly, struct cursor source, uint64_t first,
                     uint64_t count)
{
    count = min_u64(count, assembly->size * 8 - assembly->next_bit);
    for (uint64_t i = 0; i < count && first + i < source.left * 8 && first + i >= first; i++) {
        uint64_t from = first + i, to = assembly->next_bit + i;
        assembly->bytes[to / 8] |= (source.next[from / 8] >> from % 8 & 1) << to % 8;
        assembly->known[to / 8] |= 1 << to % 8;
        assembly->known_bits++;
    }
    assembly->next_bit += count;
}

static struct location assembled(const struct assembly *assembly, enum location_kind if_empty)
{
    if (assembly->known_bits == 0)
        return (struct location){if_empty};
    return (struct location){
        .kind = LOCATION_BYTES,
        .bytes = assembly->bytes,
        .known = assembly->known_bits < assembly->size * 8 ? assembly->known : NULL,
        .size = assembly->size,
    };
}

static struct cursor piece_bytes(const struct evaluation *evaluation, struct piece *piece)
{
    switch (piece->kind) {
    case PIECE_REGISTER:
        return register_bytes(&evaluation->activation->registers, piece->number);
    case PIECE_VALUE:
        return cursor_over(&piece->number, sizeof(piece->number));
    case PIECE_BYTES:
        return piece->bytes;
    case PIECE_MEMORY: {
        size_t size = min_u64((piece->bit_offset + piece->bit_size + 7) / 8, ASSEMBLED_LIMIT);
        void *bytes = arena_allocate(evaluation->arena, size, 1);
        if (evaluation_read(evaluation, piece->number, bytes, size))
            return cursor_over(bytes, size);
        piece->kind = PIECE_UNREADABLE;
        return (struct cursor){0};
    }
    default:
        return (struct cursor){0};
    }
}

static struct location locate(const struct evaluation *evaluation, const struct attribute *location,
                              const struct attribute *constant, const struct type *type);

static const struct location *locate_pointee(const struct evaluation *evaluation,
                                             const struct piece *pointer)
{
    struct die die;
    if (evaluation->depth > 2 || !die_read_merged(pointer->pointee, &die))
        return NULL;
    struct evaluation inner = *evaluation;
    inner.depth++;
    struct location whole = locate(&inner, die_attribute(&die, DW_AT_location),
                                   die_attribute(&die, DW_AT_const_value), die_type(&die));
    uint64_t offset = pointer->number;
    if (whole.kind == LOCATION_MEMORY) {
        whole.address += offset;
    } else if (whole.kind == LOCATION_BYTES && offset < whole.size) {
        whole.bytes += offset;
        whole.known = whole.known ? whole.known + offset : NULL;
        whole.size -= offset;
    } else {
        return NULL;
    }
    return arena_copy(evaluation->arena, &whole, 1, sizeof(whole));
}

static struct location locate_by_expression(const struct evaluation *evaluation,
                                            struct cursor expression, const struct type *type)
{
    size_t position = 0;
    struct piece piece = machine_run(evaluation, expression, &position);
    if (piece.is_whole && piece.kind == PIECE_MEMORY)
        return (struct location){LOCATION_MEMORY, piece.number};
    if (piece.is_whole && piece.kind == PIECE_POINTER)
        return (struct location){LOCATION_OPTIMISED_OUT,
                                 .pointee = locate_pointee(evaluation, &piece)};

    bool in_register = piece.is_whole && piece.kind == PIECE_REGISTER;
    unsigned register_number = in_register ? piece.number : 0;
    uint64_t size = type_size(type);
    struct assembly assembly = assembly_for(
        evaluation->arena, size == 0 && piece.kind == PIECE_BYTES ? piece.bytes.left : size);
    enum location_kind if_empty = LOCATION_OPTIMISED_OUT;
    for (;; piece = machine_run(evaluation, expression, &position)) {
        struct cursor bytes = piece_bytes(evaluation, &piece);
        add_bits(&assembly, bytes, piece.bit_offset, piece.is_whole ? UINT64_MAX : piece.bit_size);
        if (piece.kind == PIECE_UNREADABLE)
            if_empty = LOCATION_UNREADABLE;
        if (position >= expression.left || assembly.next_bit == assembly.size * 8)
            break;
    }
    struct location location = assembled(&assembly, if_empty);
    location.in_register = in_register;
    location.register_number = register_number;
    return location;
}

static struct location locate_constant(struct arena *arena, const struct attribute *constant,
                                       const struct type *type)
{
    struct assembly assembly = assembly_for(arena, type_size(type));
    const char *string = attribute_string(constant);
    int64_t number = attribute_constant(constant, type);
    int64_t wide[] = {number, constant->form == DW_FORM_sdata && number < 0 ? -1 : 0};
    struct cursor bytes = {0};
    if (constant->block)
        bytes = cursor_over(constant->block, constant->number);
    else if (string && type_unalias(type)->kind == TYPE_ARRAY)
        bytes = cursor_over(string, strlen(string) + 1);
    else if (form_is_constant(constant->form))
        bytes = cursor_over(wide, sizeof(wide));
    add_bits(&assembly, bytes, 0, UINT64_MAX);
    return assembled(&assembly, LOCATION_OPTIMISED_OUT);
}

static struct location locate(const struct evaluation *evaluation, const struct attribute *location,
                              const struct attribute *constant, const struct type *type)
{
    struct evaluation own = *evaluation;
    own.unit = location->unit;
    struct cursor expression;
    if (attribute_expression(location, evaluation->activation->pc, &expression))
        return locate_by_expression(&own, expression, type);
    if (!location->form && constant->form)
        return locate_constant(evaluation->arena, constant, type);
    return (struct location){LOCATION_OPTIMISED_OUT};
}

struct location variable_locate_as_stated(const struct scope_variable *variable,
                                          const struct activation *activation, struct arena *arena)
{
    const struct variable_node *node = node_of_variable(variable);
    unsigned steps = 0;
    struct evaluation evaluation = {
        .function = scope_outermost(variable->scope),
        .activation = activation,
        .arena = arena,
        .steps = &steps,
    };
    return locate(&evaluation, &node->location, &node->constant, variable->type);
}

struct location variable_locate(const struct scope_variable *variable,
                                const struct activation *activation, struct arena *arena)
{
    struct location stated = variable_locate_as_stated(variable, activation, arena);
    return settle_clang_pointer(variable, stated, activation, arena);
}
