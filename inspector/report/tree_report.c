#include "report/tree_report.h"

#include <inttypes.h>

#include "report/site_report.h"

enum {
    INDENT_LIMIT = 40, // levels; deeper ones are numbered
    DOT_LINE_LIMIT = 400,
};

static void format_tasks(const struct tree_node *node, struct text *out)
{
    const struct tree_tasks *tasks = node->tasks;
    for (size_t i = 0; tasks && i < tasks->name_count; i++)
        text_format(out, "%s\"%s\"", i > 0 ? ", " : (node->count > 1 ? "tasks " : "task "),
                    tasks->names[i]);
    if (tasks && tasks->has_more_names)
        text_append(out, ", ...");
    if (tasks && tasks->spawned_at.file) {
        text_append(out, tasks->name_count > 0 ? ", spawned at " : "spawned at ");
        format_place(tasks->spawned_at, out);
    }
}

static const char *link_name(const struct tree_node *node)
{
    if (node->parent == NO_NODE)
        return NULL;
    return node->spawned_count == 0             ? "awaits"
           : node->spawned_count == node->count ? "spawned"
                                                : "awaits or spawned";
}

static void print_node(struct output *output, struct inspection *inspection,
                       const struct tree_node *node)
{
    if (node->spawned_count > 0) {
        output_styled(output, STYLE_FAINT, link_name(node));
        output_spaces(output, 1);
    }
    if (node->count > 1)
        output_format(output, "%" PRIu32 " x ", node->count);
    if (node->folded) {
        print_operation(output, node->operation, node->folded);
        if (node->inferred_count > 0)
            output_format(output, " (state of %" PRIu32 " inferred)", node->inferred_count);
    } else {
        print_function(output, node->sample->point->type->function);
        output_spaces(output, 1);
        print_site(output, inspection, node->sample, node->count, node->inferred_count);
    }
    if (node->count == 1) {
        output_spaces(output, 1);
        output_address(output, node->sample->address);
    }
    if (node->parent != NO_NODE && node->sample->flags & COROUTINE_LINKS_INFERRED)
        output_string(output, " (link inferred)");
    SCOPED(text_deinit) struct text tasks = {0};
    format_tasks(node, &tasks);
    output_spaces(output, tasks.length > 0 ? 2 : 0);
    output_styled(output, STYLE_PLAIN, text_string(&tasks));
    if (node->broken_reason)
        output_format(output, "  (%s)", node->broken_reason);
    output_string(output, "\n");
}

void print_tree(struct output *output, struct inspection *inspection, const struct tree *tree)
{
    if (tree->nodes.count == 0)
        output_string(output, "No coroutines.\n");
    char margin[INDENT_LIMIT * 3];
    vector_each (node, &tree->nodes) {
        size_t level = min_u64(node->depth, INDENT_LIMIT), width = level > 0 ? 3 * (level - 1) : 0;
        if (node->levels_skipped > 0) {
            output_bytes(output, margin, width);
            output_format(output, ":  %" PRIu32 " levels left out; --full shows them\n",
                          node->levels_skipped);
        }
        if (level > 0) {
            output_bytes(output, margin, width);
            output_string(output, node->is_last ? "`- " : "|- ");
            memset(margin + width, ' ', 3);
            margin[width] = node->is_last ? ' ' : '|';
        }
        if (node->depth >= INDENT_LIMIT)
            output_format(output, "(level %" PRIu32 ") ", node->depth);
        print_node(output, inspection, node);
    }
}

// In a quoted label, Graphviz gives a meaning to backslashes and to HTML entities.
static void put_dot_line(struct output *output, const struct text *line)
{
    SCOPED(text_deinit) struct text printable = {0};
    text_append_escaped(&printable, text_string(line), min_u64(line->length, DOT_LINE_LIMIT), 0);
    for (const char *at = text_string(&printable); *at; at++) {
        if (*at == '"' || *at == '\\')
            output_string(output, "\\");
        output_bytes(output, at, 1);
        if (*at == '&')
            output_string(output, "amp;");
    }
    if (line->length > 0)
        output_string(output, "\\n");
}

static void print_dot_node(struct output *output, struct inspection *inspection,
                           const struct tree_node *node, size_t id)
{
    struct coroutine typical = typical_of(node->sample, node->count, node->inferred_count);
    SCOPED(coroutine_cells_deinit) struct coroutine_cells cells;
    coroutine_cells_init(&cells, inspection, &typical);
    SCOPED(text_deinit) struct text tasks = {0};
    format_tasks(node, &tasks);
    text_format(&cells.label, " %s", text_string(&cells.place));
    if (node->folded) {
        text_truncate(&cells.function, 0);
        text_truncate(&cells.label, 0);
        operation_format(node->operation, node->folded, &cells.function);
    }

    output_format(output, "  n%zu [label=\"", id);
    if (node->count > 1)
        output_format(output, "%" PRIu32 " x ", node->count);
    put_dot_line(output, &cells.function);
    put_dot_line(output, &cells.label);
    put_dot_line(output, &tasks);
    output_format(output, "\"%s%s];\n", node->count > 1 ? ", shape=box3d" : "",
                  typical.state == COROUTINE_RUNNING ? ", penwidth=2" : "");
    if (node->parent == NO_NODE)
        return;
    output_format(output, "  n%" PRIu32 " -> n%zu [label=\" ", node->parent, id);
    if (node->levels_skipped > 0)
        output_format(output, "through %" PRIu32 " levels\", style=dotted];\n",
                      node->levels_skipped);
    else
        output_format(output, "%s\"%s];\n", link_name(node),
                      node->spawned_count > 0 ? ", style=dashed" : "");
}

void print_tree_as_dot(struct output *output, struct inspection *inspection,
                       const struct tree *tree)
{
    output_string(output, "digraph coroutines {\n"
                          "  node [shape=box, fontname=\"sans-serif\", fontsize=11];\n"
                          "  edge [fontname=\"sans-serif\", fontsize=9];\n");
    for (size_t i = 0; i < tree->nodes.count; i++)
        print_dot_node(output, inspection, &tree->nodes.items[i], i);
    output_string(output, "}\n");
}

static void json_put_tasks(struct json *json, const struct tree_tasks *tasks)
{
    json_begin_object(json, "tasks");
    json_begin_array(json, "names");
    for (size_t i = 0; i < tasks->name_count; i++)
        json_put_string(json, NULL, tasks->names[i]);
    json_end_array(json);
    json_put_bool(json, "more_names", tasks->has_more_names);
    json_put_place(json, tasks->spawned_at);
    json_end_object(json);
}

void json_put_tree(struct json *json, struct inspection *inspection, const struct tree *tree)
{
    json_begin_array(json, "nodes");
    vector_each (node, &tree->nodes) {
        struct coroutine typical = typical_of(node->sample, node->count, node->inferred_count);
        json_begin_object(json, NULL);
        json_put_number(json, "id", node - tree->nodes.items + 1);
        json_put_known(json, "parent", node->parent == NO_NODE ? 0 : node->parent + 1);
        json_put_string(json, "link", link_name(node));
        json_put_number(json, "count", node->count);
        json_put_number(json, "inferred_count", node->inferred_count);
        json_put_number(json, "levels_skipped", node->levels_skipped);
        json_put_address(json, "address", typical.address);
        json_put_shared_keys(json, inspection, &typical);
        if (node->broken_reason)
            json_put_string(json, "broken", node->broken_reason);
        if (node->tasks)
            json_put_tasks(json, node->tasks);
        json_end_object(json);
    }
    json_end_array(json);
}
