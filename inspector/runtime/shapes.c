#include "runtime/shapes.h"

#include "runtime/objects.h"

static struct content read_text(const struct value_context *context, const struct rule *rule,
                                struct object whole, struct object start)
{
    const struct type *type = type_unalias(start.type);
    bool is_array = type->kind == TYPE_ARRAY;
    struct object first =
        is_array ? object_element(start, 0) : object_dereference(context->target, start);
    if (!first.type)
        return content_members(whole);
    uint64_t offset = 0;
    if (rule->offset.count > 0 &&
        !read_wrapped_word(context->target, path_follow(context->rules, whole, rule->offset),
                           &offset))
        return content_missing(OBJECT_UNREADABLE);
    first = object_part(first, first.type, offset);
    // Bytes, and what a void pointer leads to, count as narrow characters.
    unsigned width = (unsigned)rule->width ?: character_width(first.type) ?: 1;
    if (rule->length.count == 0)
        return (struct content){CONTENT_STRING, first, .count = type->count, .width = width,
                                .extent = is_array ? STRING_IN_BUFFER : STRING_TERMINATED};
    uint64_t length;
    struct object count = path_follow(context->rules, whole, rule->length);
    if (!read_wrapped_word(context->target, count, &length))
        return content_missing(object_read(context->target, count, &length, 1));
    if (is_array && length > type->count)
        return content_unknown("<invalid string>");
    return content_string(context, first, width, length);
}

static struct content read_by_rule(const struct value_context *context, const struct shape *shape,
                                   struct object object)
{
    (void)shape;
    struct object whole;
    const struct rule *rule = runtimes_rule_for(context->rules, RULE_PRINT, object, &whole);
    if (!rule || rule->path.count == 0)
        return content_members(object);
    struct object end = path_follow(context->rules, whole, rule->path);
    if (rule->form == PRINT_TEXT)
        return read_text(context, rule, whole, end);
    struct content content = content_inner(end);
    content.before = rule->form == PRINT_DESCRIPTOR ? "descriptor " : NULL;
    return content;
}

bool runtimes_shape(void *runtimes, const struct type *type, struct shape *out)
{
    *out = (struct shape){read_by_rule};
    return runtimes_knows_type(runtimes, RULE_PRINT, type);
}
