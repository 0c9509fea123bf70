// Picks the shape of each type, and reads the kinds that C itself has.

#include "value/content.h"

#include <inttypes.h>

#include "value/dynamic.h"
#include "value/printer.h"

enum {
    BASE_DEPTH_LIMIT = 64,
    MEMBER_VISIT_LIMIT = 4096, // a damaged type may be its own base many times over
};

static const uint64_t address_space = UINT64_C(1) << 48;

struct content content_unknown(const char *why)
{
    return (struct content){CONTENT_UNKNOWN, .words = why};
}

struct content content_missing(enum object_status status)
{
    return content_unknown(missing_text(status));
}

struct content content_none(const char *words)
{
    return (struct content){CONTENT_NONE, .words = words};
}

struct content content_inner(struct object object)
{
    return (struct content){CONTENT_INNER, object};
}

bool is_freed(const struct value_context *context, uint64_t address)
{
    if (context->wanted_heap)
        *context->wanted_heap = true;
    return context->heap && heap_block_at(context->heap, address).status == HEAP_FREE;
}

struct content content_string(const struct value_context *context, struct object first,
                              unsigned width, uint64_t count)
{
    bool is_in_memory = first.location.kind == LOCATION_MEMORY;
    if (count >= address_space || (count > 0 && is_in_memory && first.location.address == 0))
        return content_unknown("<invalid string>");
    if (count > 0 && is_in_memory && is_freed(context, first.location.address))
        return content_unknown("<freed>");
    return (struct content){CONTENT_STRING, first, .count = count, .width = width};
}

struct content content_array(const struct value_context *context, struct object first,
                             uint64_t count)
{
    uint8_t byte;
    if (count >= address_space || (count > 0 && !object_bytes(context->target, first, &byte, 1)))
        return content_unknown("<invalid container>");
    if (count > 0 && first.location.kind == LOCATION_MEMORY &&
        is_freed(context, first.location.address))
        return content_unknown("<freed>");
    return (struct content){CONTENT_ARRAY, first, .count = count};
}

// A base that is read by its content stays a member of its own. Others are merged with the rest.
static bool is_merged(const struct value_context *context, const struct member *member)
{
    const struct member *inner;
    if (!member->is_base || member->is_virtual_base)
        return false;
    if (!is_in_standard_library(member->type))
        return !has_own_shape(context, member->type);
    return is_standard(member->type, "exception") ||
           (!standard_declared_size(member->type) && type_members(member->type, &inner) == 0);
}

// GCC puts two underscores before the name of a capture.
static const char *source_name(const struct type *type, const struct member *member)
{
    if (!member->name)
        return member->is_base ? type_spelling(member->type) : NULL;
    bool is_capture =
        starts_with(member->name, "__") && ends_with(type_spelling(type_unalias(type)), "{lambda}");
    return member->name + (is_capture ? strlen("__") : 0);
}

static void add_members(const struct value_context *context, struct object object, unsigned depth,
                        unsigned *visits, struct items *out)
{
    const struct member *members;
    size_t count = type_members(object.type, &members);
    for (size_t i = 0; i < count && ++*visits < MEMBER_VISIT_LIMIT; i++) {
        const struct member *member = &members[i];
        struct object field = object_field(object, member);
        bool is_vtable = member->name && starts_with(member->name, "_vptr");
        if (is_vtable || (!member->name && member->bit_size > 0))
            continue;
        if (depth < BASE_DEPTH_LIMIT && is_merged(context, member))
            add_members(context, field, depth + 1, visits, out);
        else
            vector_push(out, (struct item){source_name(object.type, member), .value = field,
                                           .is_opaque = member->is_virtual_base});
    }
}

static bool read_members(const struct value_context *context, const struct content *content,
                         __attribute__((unused)) size_t limit, struct items *out)
{
    add_members(context, content->object, 0, &(unsigned){0}, out);
    return true;
}

struct content content_members(struct object object)
{
    return (struct content){CONTENT_RECORD, object, .read_items = read_members};
}

// Its members are not asked for yet: finding a definition may read a whole module.
static struct content read_record(__attribute__((unused)) const struct value_context *context,
                                  __attribute__((unused)) const struct shape *shape,
                                  struct object object)
{
    return content_members(object);
}

static struct content read_scalar(__attribute__((unused)) const struct value_context *context,
                                  __attribute__((unused)) const struct shape *shape,
                                  struct object object)
{
    return (struct content){CONTENT_SCALAR, object};
}

static struct content read_array(__attribute__((unused)) const struct value_context *context,
                                 const struct shape *shape, struct object array)
{
    struct object first = object_element(array, 0);
    uint64_t count = type_unalias(array.type)->count;
    if (count == 0 && array.location.kind == LOCATION_MEMORY) // its length is not known
        return (struct content){CONTENT_POINTER, first, array.location.address,
                                .print = print_bare_address};
    if (shape->width > 0)
        return (struct content){CONTENT_STRING, first, .count = count, .width = shape->width,
                                .extent = STRING_IN_BUFFER};
    return (struct content){CONTENT_ARRAY, first, .count = count};
}

static struct content read_pointer(const struct value_context *context, const struct shape *shape,
                                   struct object pointer)
{
    uint64_t address;
    enum object_status status = object_read(context->target, pointer, &address, sizeof(address));
    if (status != OBJECT_KNOWN)
        return content_missing(status);
    return (struct content){shape->layout, object_at(shape->parts[0].type, address), address,
                            .width = address ? shape->width : 0, .extent = STRING_TERMINATED};
}

// The Itanium ABI: a data member's offset, or -1; a function's address, or 1 more than its
// offset in the vtable.
static void print_member_pointer(struct printer *printer, const struct content *content)
{
    const struct type *member = type_target(type_unalias(content->object.type));
    bool is_function = type_unalias(member)->kind == TYPE_FUNCTION;
    uint64_t word = content->address;
    if (word == (is_function ? 0 : UINT64_MAX))
        text_append(printer->out, "nullptr");
    else if (!is_function)
        text_format(printer->out, "<member at offset %" PRIu64 ">", word);
    else if (word & 1)
        text_format(printer->out, "<virtual function %" PRIu64 ">", word / WORD_SIZE);
    else
        print_address(printer, word);
}

static struct content read_other(const struct value_context *context,
                                 __attribute__((unused)) const struct shape *shape,
                                 struct object object)
{
    enum type_kind kind = type_unalias(object.type)->kind;
    if (kind == TYPE_FUNCTION)
        return (struct content){CONTENT_POINTER, no_object, object.location.address};
    if (kind != TYPE_MEMBER_POINTER)
        return kind == TYPE_VOID ? content_none("void") : content_unknown("<unknown type>");
    uint64_t word;
    enum object_status status = object_read(context->target, object, &word, sizeof(word));
    return status == OBJECT_KNOWN
               ? (struct content){CONTENT_WORDS, object, word, .print = print_member_pointer}
               : content_missing(status);
}

// A class that only adds functions to a base which a rule describes is read as that base.
static bool shape_by_rule(const struct value_context *context, const struct type *type,
                          struct shape *out)
{
    const struct member *members;
    for (int depth = 0; context->shape_by_rule && depth < BASE_DEPTH_LIMIT; depth++) {
        if (context->shape_by_rule(context->rules, type, out)) {
            if (depth > 0)
                *out = (struct shape){read_part, {object_at(type, 0)}};
            return true;
        }
        if (type_unalias(type)->is_declaration || type_members(type, &members) != 1 ||
            !members[0].is_base || members[0].is_virtual_base || members[0].offset != 0)
            break;
        type = members[0].type;
    }
    return false;
}

struct content read_part(__attribute__((unused)) const struct value_context *context,
                         const struct shape *shape, struct object object)
{
    return content_inner(shape_part(shape, 0, object));
}

// Each is asked about structs and unions, and returns false for one that it does not know.
static bool (*const recognisers[])(const struct value_context *context, const struct type *type,
                                   struct shape *out) = {
    shape_by_rule,
    rust_shape,
    standard_shape,
    corolib_shape,
};

static struct shape find_shape(const struct value_context *context, const struct type *given)
{
    const struct type *type = type_unalias(given);
    struct shape shape = {0};
    if (type->kind != TYPE_STRUCT && rust_shape(context, type, &shape))
        return shape;
    switch (type->kind) {
    case TYPE_BOOL:
    case TYPE_INTEGER:
    case TYPE_CHARACTER:
    case TYPE_FLOAT:
    case TYPE_COMPLEX:
    case TYPE_ENUM:
        return (struct shape){read_scalar};
    case TYPE_POINTER:
    case TYPE_REFERENCE: {
        const struct type *pointee = type_target(type);
        bool is_reference =
            type->kind == TYPE_REFERENCE && type_unalias(pointee)->kind != TYPE_FUNCTION;
        return (struct shape){read_pointer,
                              {object_at(pointee, 0)},
                              is_reference ? 0 : character_width(pointee),
                              is_reference ? CONTENT_REFERENCE : CONTENT_POINTER};
    }
    case TYPE_ARRAY:
        return (struct shape){read_array, .width = character_width(type_target(type))};
    case TYPE_STRUCT:
    case TYPE_UNION:
        for (size_t i = 0; i < COUNT_OF(recognisers); i++)
            if (recognisers[i](context, given, &shape))
                return shape;
        return (struct shape){read_record};
    default:
        return (struct shape){read_other};
    }
}

static const struct shape *shape_of(const struct value_context *context, const struct type *type)
{
    struct shape_cache *cache = context->shapes;
    struct shape *shape = map_get(&cache->by_type, (uintptr_t)type);
    if (!shape) {
        shape = ARENA_NEW(&cache->arena, struct shape);
        *shape = find_shape(context, type);
        map_insert(&cache->by_type, (uintptr_t)type)->pointer = shape;
    }
    return shape;
}

void shape_cache_deinit(struct shape_cache *cache)
{
    map_deinit(&cache->by_type);
    arena_deinit(&cache->arena);
    *cache = (struct shape_cache){0};
}

bool has_own_shape(const struct value_context *context, const struct type *type)
{
    return shape_of(context, type)->read != read_record;
}

static void print_implicit_pointer(struct printer *printer, const struct content *content)
{
    text_format(printer->out, "%s -> ", content->words);
    print_object(printer, content->object);
}

// The optimiser may do away with a pointer, but not with what it points to.
static struct content read_optimised_out(struct object object)
{
    struct content content = content_missing(OBJECT_OPTIMISED_OUT);
    const struct location *place = object.location.pointee;
    const struct type *type = place && object.type ? type_unalias(object.type) : NULL;
    if (!type || place->kind == LOCATION_OPTIMISED_OUT)
        return content;
    if (type->kind == TYPE_REFERENCE)
        return content_inner((struct object){type_target(type), *place});
    if (type->kind == TYPE_POINTER && character_width(type_target(type)) == 0) {
        content.object = (struct object){type_target(type), *place};
        content.print = print_implicit_pointer;
    }
    return content;
}

struct content content_of(const struct value_context *context, struct object object)
{
    if (object.location.kind == LOCATION_OPTIMISED_OUT)
        return read_optimised_out(object);
    if (!object.type || object.location.kind == LOCATION_UNREADABLE)
        return content_missing(OBJECT_UNREADABLE);
    const struct shape *shape = shape_of(context, object.type);
    return shape->read(context, shape, object);
}

struct content content_behind(const struct value_context *context, const struct content *pointer)
{
    if (is_freed(context, pointer->address))
        return content_unknown("<freed>");
    return content_of(context, object_dynamic(context, pointer->object));
}
