// corolib's frames, as members of others. Only their model knows which of their locals are alive.

#include "value/printer.h"

static bool is_header(const struct type *type)
{
    return same_string(type_unalias(type)->name, "coro_header");
}

static bool starts_with_header(const struct type *type)
{
    const struct member *members;
    type = type_unalias(type);
    return type->kind == TYPE_STRUCT && !type->is_declaration && type_members(type, &members) > 0 &&
           is_header(members[0].type);
}

bool is_corolib_frame(const struct type *type)
{
    return is_header(type) || starts_with_header(type);
}

static void print_frame(struct printer *printer, const struct content *content)
{
    struct object frame = content->object;
    struct object result = object_member(frame, "result");
    uint64_t state;
    if (same_string(type_unalias(frame.type)->name, "coro_task")) {
        text_append(printer->out, "task ");
        print_object(printer, object_member(frame, "name"));
        struct object failure = object_member(frame, "failure");
        uint64_t status;
        if (failure.type &&
            object_integer(printer->target, object_member(frame, "state"), &state) &&
            object_integer(printer->target, object_member(frame, "status"), &status) && !state &&
            status) {
            text_append(printer->out, " failed ");
            print_object(printer, failure);
        }
    } else if (!print_coroutine_at(printer, frame.location.address)) {
        text_append(printer->out, "<no coroutine>");
        if (object_size(result.type) > 0 &&
            object_integer(printer->target, object_member(frame, "header.state"), &state) &&
            state == 0) {
            text_append(printer->out, " {result = ");
            print_object(printer, result);
            text_append_char(printer->out, '}');
        }
    }
}

static struct content read_frame(__attribute__((unused)) const struct value_context *context,
                                 __attribute__((unused)) const struct shape *shape,
                                 struct object frame)
{
    return (struct content){CONTENT_WORDS, frame, .print = print_frame};
}

bool corolib_shape(__attribute__((unused)) const struct value_context *context,
                   const struct type *type, struct shape *out)
{
    *out = (struct shape){read_frame};
    return starts_with_header(type);
}
