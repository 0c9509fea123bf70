// std::basic_string, by each library's ABI: Clang leaves out the debug info of std::string.

#include "value/printer.h"

#include "base/names.h"

static const uint64_t length_limit = UINT64_C(1) << 40;

struct string {
    struct object first;
    uint64_t length, capacity;
};

// The pointer, the length, and then either the capacity or the characters themselves.
static bool read_gnu(struct object object, const uint64_t *words, unsigned width,
                     struct string *out)
{
    uint64_t local_capacity = (2 * WORD_SIZE - 1) / width;
    bool is_local = object.location.kind == LOCATION_MEMORY
                        ? words[0] == object.location.address + 2 * WORD_SIZE
                        : words[1] <= local_capacity;
    *out =
        (struct string){object_at(NULL, words[0]), words[1], is_local ? local_capacity : words[2]};
    return is_local || out->capacity > local_capacity;
}

// One pointer, to characters that follow the length, the capacity and a count of users.
static bool read_gnu_shared(struct target *target, uint64_t pointer, struct string *out)
{
    out->first = object_at(NULL, pointer);
    return target_read_word(target, pointer - 3 * WORD_SIZE, &out->length) &&
           target_read_word(target, pointer - 2 * WORD_SIZE, &out->capacity);
}

// The lowest bit says that it is long: capacity, length, pointer. Else the first byte has the
// length.
static bool read_llvm(struct object object, const uint64_t *words, unsigned width,
                      struct string *out)
{
    uint64_t local_capacity = (3 * WORD_SIZE - 1) / width - 1;
    if (words[0] & 1)
        *out = (struct string){object_at(NULL, words[2]), words[1], words[0] - 2};
    else
        *out = (struct string){object_part(object, NULL, width), (uint8_t)words[0] >> 1,
                               local_capacity};
    return out->capacity >= local_capacity;
}

struct content standard_string_at(const struct value_context *context, struct object object,
                                  enum string_layout layout, unsigned width)
{
    struct target *target = context->target;
    uint64_t words[3] = {0};
    enum object_status status =
        object_read(target, object, words, layout == STRING_GNU_SHARED ? WORD_SIZE : sizeof(words));
    if (status != OBJECT_KNOWN)
        return content_missing(status);
    struct string string;
    bool is_valid = layout == STRING_GNU    ? read_gnu(object, words, width, &string)
                    : layout == STRING_LLVM ? read_llvm(object, words, width, &string)
                                            : read_gnu_shared(target, words[0], &string);
    uint32_t terminator = 0;
    is_valid = is_valid && string.length <= string.capacity && string.capacity < length_limit &&
               object_bytes(target, object_part(string.first, NULL, string.length * width),
                            &terminator, width) &&
               terminator == 0;
    return is_valid ? content_string(context, string.first, width, string.length)
                    : content_unknown("<invalid string>");
}

static struct content read_string(const struct value_context *context, const struct shape *shape,
                                  struct object object)
{
    return standard_string_at(context, shape_part(shape, 0, object), shape->layout, shape->width);
}

bool string_shape(struct object object, struct shape *out)
{
    static const struct {
        const char *prefix;
        unsigned width;
    } characters[] = {
        {"<char,", 1}, {"<char8_t,", 1}, {"<char16_t,", 2}, {"<char32_t,", 4}, {"<wchar_t,", 4}};
    const struct type *type = type_unalias(object.type);
    unsigned width = 0;
    for (size_t i = 0; i < COUNT_OF(characters); i++)
        if (starts_with(type->name + name_stem_length(type->name), characters[i].prefix))
            width = characters[i].width;

    enum string_layout layout;
    struct object part;
    switch (standard_declared_size(type)) {
    case 4 * WORD_SIZE:
        layout = STRING_GNU;
        break;
    case 3 * WORD_SIZE:
        layout = STRING_LLVM;
        break;
    case WORD_SIZE:
        layout = STRING_GNU_SHARED;
        break;
    default: // it has an allocator of its own, which may take room
        layout = object_member(object, "_M_string_length").type ? STRING_GNU : STRING_LLVM;
        part = object_any_member(object, "_M_dataplus._M_p|__r_|__rep_");
        if (!part.type ||
            (layout == STRING_LLVM && !starts_with(type_spelling(type), "std::__1::")))
            return false;
        object = part;
    }
    *out = (struct shape){read_string, {object}, width, layout};
    return width > 0;
}

static struct content read_view(const struct value_context *context, const struct shape *shape,
                                struct object object)
{
    uint64_t address = 0, length = 0;
    enum object_status status =
        object_read(context->target, shape_part(shape, 0, object), &address, sizeof(address))
            ?: object_read(context->target, shape_part(shape, 1, object), &length, sizeof(length));
    if (status != OBJECT_KNOWN)
        return content_missing(status);
    if (length >= length_limit || (length > 0 && address == 0))
        return content_unknown("<invalid string_view>");
    return content_string(context, object_at(NULL, address), shape->width, length);
}

bool string_view_shape(struct object object, struct shape *out)
{
    struct object pointer = standard_view_start(object), count = standard_view_length(object);
    unsigned width = pointer.type ? character_width(type_target(type_unalias(pointer.type))) : 0;
    *out = (struct shape){read_view, {pointer, count}, width};
    return width > 0 && count.type;
}
