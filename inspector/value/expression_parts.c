// Which part of an object does `.name`, `[index]`, `.size()` or `*` mean? Each sees through
// pointers, references and wrappers, so `.` and `->` are the same.

#include "value/dynamic.h"
#include "value/expression_operand.h"
#include "value/printer.h"

enum {
    HOP_LIMIT = 32,       // pointers and wrappers in a row
    ITEM_LIMIT = 1 << 20, // walked in a list or a map
};

static const char too_large[] = "<too large to search>";

struct operand node_mistake(struct evaluator *evaluator, struct node *node, const char *format, ...)
{
    if (!node->mistake && !node->made_sense) {
        SCOPED(text_deinit) struct text message = {0};
        text_format_rest(&message, format);
        node->mistake = arena_string(&evaluator->expression->arena, message.chars);
    }
    return (struct operand){OPERAND_ABSENT};
}

const char *name_of_type(struct evaluator *evaluator, const struct type *type)
{
    struct expression *expression = evaluator->expression;
    struct map_entry *entry = map_insert(&expression->type_names, (uintptr_t)type);
    if (!entry->pointer) {
        SCOPED(text_deinit) struct text name = {0};
        name_shorten(type ? type_spelling(type) : "this", &name);
        entry->pointer = arena_string(&expression->arena, text_string(&name));
    }
    return entry->pointer;
}

struct content plain_content(const struct value_context *context, struct object object,
                             bool through_owners)
{
    struct content content = content_of(context, object);
    for (int hops = 0; hops < HOP_LIMIT; hops++) {
        const char *variant = content.variant;
        if (content.kind == CONTENT_REFERENCE || (through_owners && content.kind == CONTENT_OWNER))
            content = is_freed(context, content.address) ? content_unknown("<freed>")
                                                         : content_of(context, content.object);
        else if (content.kind == CONTENT_INNER)
            content = content_of(context, content.object);
        else
            break;
        content.variant = variant ? variant : content.variant;
    }
    return content;
}

static struct operand found(struct node *node, struct object object)
{
    node->made_sense = true;
    return (struct operand){OPERAND_OBJECT, .object = object};
}

// GCC puts two underscores before a lambda's captures, and rustc before a tuple's indexes.
static const struct member *find_member(struct evaluator *evaluator, struct node *node,
                                        const struct type *type)
{
    struct map_entry *entry = map_find(&node->members, (uintptr_t)type);
    if (entry)
        return entry->pointer;
    struct arena *arena = &evaluator->expression->arena;
    enum type_kind kind = type_unalias(type)->kind;
    struct member member, *kept = NULL;
    if (kind == TYPE_STRUCT || kind == TYPE_UNION) {
        if (type_find_member(type, node->text, &member) ||
            type_find_member(type, arena_format(arena, "__%s", node->text), &member))
            kept = arena_copy(arena, &member, 1, sizeof(member));
        SCOPED(vector_deinit) struct items items = {0};
        struct content record = content_members(object_at(type, 0));
        if (!kept && record.read_items(evaluator->context, &record, ITEM_LIMIT, &items))
            vector_each (item, &items)
                node_suggest(node, item->name);
    }
    return map_insert(&node->members, (uintptr_t)type)->pointer = kept;
}

// The type alone may show that there is no such member, though the value is not known.
static struct operand member_of_unknown(struct evaluator *evaluator, struct node *node,
                                        const struct type *type, const char *why)
{
    for (int hops = 0; type && hops < HOP_LIMIT; hops++) {
        enum type_kind kind = type_unalias(type)->kind;
        if (kind != TYPE_POINTER && kind != TYPE_REFERENCE)
            break;
        type = type_target(type_unalias(type));
    }
    const struct member *member = type ? find_member(evaluator, node, type) : NULL;
    if (member && why == missing_text(OBJECT_OPTIMISED_OUT))
        return found(node, (struct object){member->type, .location.kind = LOCATION_OPTIMISED_OUT});
    enum type_kind kind = type ? type_unalias(type)->kind : TYPE_UNKNOWN;
    bool may_have_it = kind == TYPE_UNKNOWN || ((kind == TYPE_STRUCT || kind == TYPE_UNION) &&
                                                (has_own_shape(evaluator->context, type) ||
                                                 type_size(type) == 0 || type_has_vtable(type)));
    if (!member && !may_have_it)
        return node_mistake(evaluator, node, "%s has no member '%s'", name_of_type(evaluator, type),
                            node->text);
    node->made_sense |= member != NULL;
    return why ? operand_unknown(why) : (struct operand){OPERAND_ABSENT};
}

struct operand member_of(struct evaluator *evaluator, struct node *node, struct object object)
{
    const struct value_context *context = evaluator->context;
    bool is_behind_pointer = false;
    for (int hops = 0; hops < HOP_LIMIT && object.type; hops++) {
        if (object.type == node->last_record && object.location.kind == LOCATION_MEMORY)
            return found(node, object_field(object, node->last_member));
        struct content content = content_of(context, object);
        switch (content.kind) {
        case CONTENT_UNKNOWN:
            if (!content.object.type)
                return member_of_unknown(evaluator, node, object.type, content.words);
            object = content.object;
            continue;
        case CONTENT_NONE:
            return (struct operand){OPERAND_ABSENT};
        case CONTENT_POINTER:
        case CONTENT_REFERENCE:
        case CONTENT_OWNER:
            if (!content.object.type)
                break;
            if (content.address == 0 || is_freed(context, content.address))
                return member_of_unknown(evaluator, node, content.object.type,
                                         content.address ? "<freed>" : NULL);
            is_behind_pointer = true;
            object = content.object;
            continue;
        case CONTENT_INNER:
            if (!content.variant && find_member(evaluator, node, object.type))
                break;
            object = content.object;
            continue;
        case CONTENT_RECORD:
            object = content.object;
            break;
        default:
            break;
        }
        const struct member *member = find_member(evaluator, node, object.type);
        if (!member && is_behind_pointer) {
            object = object_dynamic(context, object);
            member = find_member(evaluator, node, object.type);
        }
        if (member && !has_own_shape(context, object.type) &&
            type_unalias(object.type)->kind == TYPE_STRUCT) {
            node->last_record = object.type;
            node->last_member = member;
        }
        if (member)
            return found(node, object_field(object, member));
        if (content.kind == CONTENT_RECORD && type_strip(object.type)->is_declaration)
            return operand_unknown("<incomplete type>");
        break;
    }
    return node_mistake(evaluator, node, "%s has no member '%s'",
                        name_of_type(evaluator, object.type), node->text);
}

// A pointer to a container stands for the container.
static struct content container_behind(const struct value_context *context, struct object object)
{
    struct content content = plain_content(context, object, true);
    if (content.kind != CONTENT_POINTER || !content.address || !content.object.type ||
        !has_own_shape(context, content.object.type) ||
        type_unalias(content.object.type)->kind != TYPE_STRUCT)
        return content;
    return is_freed(context, content.address) ? content_unknown("<freed>")
                                              : plain_content(context, content.object, true);
}

static struct operand value_for_key(struct evaluator *evaluator, struct node *node,
                                    const struct content *map, struct operand key)
{
    SCOPED(vector_deinit) struct items items = {0};
    if (!map->read_items(evaluator->context, map, ITEM_LIMIT, &items))
        return operand_unknown("<invalid container>");
    vector_each (item, &items) {
        struct operand is_same = compare_operands(
            evaluator, node, (struct operand){OPERAND_OBJECT, .object = item->key}, key);
        if (is_same.kind != OPERAND_TRUTH)
            return is_same;
        if (is_same.number.integer)
            return found(node, item->value);
    }
    return items.count >= ITEM_LIMIT ? operand_unknown(too_large)
                                     : (struct operand){OPERAND_ABSENT};
}

static struct operand item_at(struct evaluator *evaluator, struct node *node,
                              const struct content *list, uint64_t index)
{
    SCOPED(vector_deinit) struct items items = {0};
    if (index >= ITEM_LIMIT)
        return operand_unknown(too_large);
    if (!list->read_items(evaluator->context, list, index + 1, &items))
        return operand_unknown("<invalid container>");
    return index < items.count ? found(node, items.items[index].value)
                               : (struct operand){OPERAND_ABSENT};
}

static struct operand character_at(struct target *target, const struct content *string,
                                   uint64_t index)
{
    uint32_t unit = 0;
    enum object_status status = object_read(
        target, object_part(string->object, NULL, index * string->width), &unit, string->width);
    return status == OBJECT_KNOWN ? operand_integer(unit) : operand_unknown(missing_text(status));
}

struct operand element_of(struct evaluator *evaluator, struct node *node, struct object object,
                          struct operand index)
{
    const struct value_context *context = evaluator->context;
    struct content content = plain_content(context, object, false);
    if (content.kind == CONTENT_OWNER)
        content = plain_content(context, object, true);
    if (content.kind == CONTENT_UNKNOWN)
        return operand_unknown(content.words);
    if (content.kind == CONTENT_MAP)
        return value_for_key(evaluator, node, &content, index);
    if ((index = number_of(evaluator, node, index)).kind != OPERAND_NUMBER)
        return index;
    bool is_pointer = content.kind == CONTENT_POINTER && object_size(content.object.type) > 0;
    if (index.number.is_float ||
        (!is_pointer && content.kind != CONTENT_ARRAY && content.kind != CONTENT_STRING &&
         content.kind != CONTENT_LIST && content.kind != CONTENT_NONE))
        return node_mistake(evaluator, node, "%s cannot be indexed in this way",
                            name_of_type(evaluator, object.type));
    node->made_sense = true;
    uint64_t at = (uint64_t)index.number.integer;
    if (content.kind == CONTENT_LIST && index.number.integer >= 0)
        return item_at(evaluator, node, &content, at);
    if (is_pointer ? content.address == 0 : at >= content.count)
        return (struct operand){OPERAND_ABSENT};
    if (is_pointer && is_freed(context, content.address))
        return operand_unknown("<freed>");
    if (content.kind == CONTENT_STRING)
        return character_at(context->target, &content, at);
    const struct type *element = content.object.type;
    return found(node, object_part(content.object, element, at * object_size(element)));
}

static struct operand count_items(const struct value_context *context,
                                  const struct content *content)
{
    SCOPED(vector_deinit) struct items first = {0}, all = {0};
    if (!content->read_items(context, content, 1, &first) ||
        (!first.total && !content->read_items(context, content, ITEM_LIMIT, &all)))
        return operand_unknown("<invalid container>");
    return all.count >= ITEM_LIMIT ? operand_unknown(too_large)
                                   : operand_integer(first.total ? first.total : all.count);
}

static struct operand count_characters_of(struct evaluator *evaluator, const struct content *string)
{
    struct text *text = &evaluator->expression->scratch[0];
    text_truncate(text, 0);
    struct string_reading reading =
        string_read(evaluator->context->target, string, ITEM_LIMIT, text);
    return reading.status != OBJECT_KNOWN ? operand_unknown(missing_text(reading.status))
           : reading.is_cut
               ? operand_unknown(too_large)
               : operand_integer(string->width == 1 ? text->length
                                                    : count_characters(text_string(text)));
}

struct operand size_of(struct evaluator *evaluator, struct node *node, struct object object)
{
    struct content content = container_behind(evaluator->context, object);
    bool is_text =
        content.kind == CONTENT_STRING || (content.kind == CONTENT_POINTER && content.width);
    if (content.kind == CONTENT_UNKNOWN)
        return operand_unknown(content.words);
    if (content.kind == CONTENT_NONE || (content.kind == CONTENT_POINTER && !content.address))
        return (struct operand){OPERAND_ABSENT};
    if (!is_text && content.kind != CONTENT_ARRAY && content.kind != CONTENT_LIST &&
        content.kind != CONTENT_MAP)
        return node_mistake(evaluator, node, "%s is no string or container that coro can read",
                            name_of_type(evaluator, object.type));
    node->made_sense = true;
    if (content.kind == CONTENT_ARRAY || (is_text && content.extent == STRING_COUNTED))
        return operand_integer(content.count);
    return is_text ? count_characters_of(evaluator, &content)
                   : count_items(evaluator->context, &content);
}

struct operand pointee_of(struct evaluator *evaluator, struct node *node, struct object object)
{
    const struct value_context *context = evaluator->context;
    struct content outer = content_of(context, object);
    struct content content = plain_content(context, object, false);
    if (content.kind == CONTENT_UNKNOWN)
        return content.object.type ? found(node, content.object) : operand_unknown(content.words);
    bool is_pointer = content.kind == CONTENT_POINTER || content.kind == CONTENT_OWNER;
    if (content.kind == CONTENT_NONE || (is_pointer && content.address == 0))
        return (struct operand){OPERAND_ABSENT};
    if (is_pointer && content.object.type)
        return is_freed(context, content.address)
                   ? operand_unknown("<freed>")
                   : found(node, object_dynamic(context, content.object));
    if (outer.kind == CONTENT_INNER || outer.kind == CONTENT_REFERENCE)
        return found(node, outer.object);
    return node_mistake(evaluator, node, "%s is no pointer to an object",
                        name_of_type(evaluator, object.type));
}
