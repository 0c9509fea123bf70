#include "value/object.h"

#include "base/cursor.h"
#include "value/standard.h"

enum {
    MEMBER_NAME_LIMIT = 256,
    ARRAY_RANK_LIMIT = 16,
    BIT_FIELD_LIMIT = 128,
};

const struct object no_object = {.location.kind = LOCATION_UNREADABLE};

uint64_t object_size(const struct type *type)
{
    uint64_t count = 1;
    for (int rank = 0; type && rank < ARRAY_RANK_LIMIT; rank++) {
        type = type_unalias(type);
        if (type->kind != TYPE_ARRAY)
            return count * (standard_declared_size(type) ?: type_size(type));
        count *= type->count;
        type = type_target(type);
    }
    return 0;
}

struct object object_part_elsewhere(struct object whole, const struct type *type, uint64_t offset)
{
    struct location location = whole.location;
    location.pointee = NULL;
    if (location.kind == LOCATION_BYTES && offset >= location.size) {
        location = (struct location){.kind = LOCATION_OPTIMISED_OUT};
    } else if (location.kind == LOCATION_BYTES) {
        location.bytes += offset;
        location.known = location.known ? location.known + offset : NULL;
        location.size -= offset;
    }
    return (struct object){.type = type, .location = location};
}

struct object object_member(struct object object, const char *path)
{
    while (*path) {
        char name[MEMBER_NAME_LIMIT] = {0};
        size_t length = strcspn(path, ".");
        if (!object.type || length >= sizeof(name))
            return no_object;
        memcpy(name, path, length);
        struct member member;
        if (!type_find_member(object.type, name, &member))
            return no_object;
        object = object_field(object, &member);
        path += length + (path[length] == '.');
    }
    return object;
}

struct object object_element(struct object array, uint64_t index)
{
    const struct type *type = array.type ? type_unalias(array.type) : NULL;
    if (!type || type->kind != TYPE_ARRAY)
        return no_object;
    const struct type *element = type_target(type);
    return object_part(array, element, index * object_size(element));
}

struct object object_dereference(struct target *target, struct object pointer)
{
    const struct type *type = pointer.type ? type_unalias(pointer.type) : NULL;
    if (!type || (type->kind != TYPE_POINTER && type->kind != TYPE_REFERENCE))
        return no_object;
    uint64_t address = 0;
    enum object_status status = object_read(target, pointer, &address, sizeof(address));
    struct object pointee = object_at(type_target(type), address);
    if (status == OBJECT_OPTIMISED_OUT)
        pointee.location.kind = LOCATION_OPTIMISED_OUT;
    else if (address == 0 || status == OBJECT_UNREADABLE)
        pointee.location.kind = LOCATION_UNREADABLE;
    return pointee;
}

// Reads the bytes that hold the bits from `first` up to `end`, all of which must be known.
static enum object_status read_bits(struct target *target, struct location location, void *out,
                                    size_t first, size_t end)
{
    size_t size = (end + 7) / 8;
    if (location.kind == LOCATION_MEMORY)
        return target_read(target, location.address, out, size) ? OBJECT_KNOWN : OBJECT_UNREADABLE;
    if (location.kind == LOCATION_UNREADABLE)
        return OBJECT_UNREADABLE;
    if (location.kind != LOCATION_BYTES || size > location.size)
        return OBJECT_OPTIMISED_OUT;
    for (size_t bit = first; location.known && bit < end; bit++)
        if (!(location.known[bit / 8] >> bit % 8 & 1))
            return OBJECT_OPTIMISED_OUT;
    memcpy(out, location.bytes, size);
    return OBJECT_KNOWN;
}

enum object_status object_read_elsewhere(struct target *target, struct object object, void *out,
                                         size_t size)
{
    if (object.bit_size == 0)
        return read_bits(target, object.location, out, 0, size * 8);

    uint8_t bytes[BIT_FIELD_LIMIT / 8 + 1];
    size_t end = (size_t)object.bit_offset + object.bit_size;
    if (end > sizeof(bytes) * 8)
        return OBJECT_UNREADABLE;
    enum object_status status = read_bits(target, object.location, bytes, object.bit_offset, end);
    memset(out, 0, size);
    for (size_t bit = 0; status == OBJECT_KNOWN && bit < object.bit_size && bit < size * 8; bit++) {
        size_t from = object.bit_offset + bit;
        ((uint8_t *)out)[bit / 8] |= (bytes[from / 8] >> from % 8 & 1) << bit % 8;
    }
    return status;
}

bool object_integer(struct target *target, struct object object, uint64_t *out)
{
    if (!object.type)
        return false;
    const struct type *type = type_unalias(object.type);
    switch (type->kind) {
    case TYPE_BOOL:
    case TYPE_INTEGER:
    case TYPE_CHARACTER:
    case TYPE_ENUM:
    case TYPE_POINTER:
    case TYPE_REFERENCE:
        break;
    default:
        return false;
    }
    uint64_t value = 0, size = type_size(type);
    if (size == 0 || size > sizeof(value) || !object_bytes(target, object, &value, size))
        return false;
    unsigned bits = object.bit_size > 0 ? object.bit_size : size * 8;
    *out = type->is_signed ? (uint64_t)sign_extend(value, bits) : value;
    return true;
}
