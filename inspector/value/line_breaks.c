#include "value/line_breaks.h"

enum {
    INDENT = 2,
    LEAST_ROOM = 24, // however deep the indent, a line gets this many columns
    SHORT_ITEM = 20, // in a list with no names, items up to this wide share a line
};

struct writer {
    const char *line;
    size_t length, at;
    const struct break_marks *marks;
    size_t next; // mark
    size_t width, column;
    struct text *out;
};

static size_t columns_between(const struct writer *writer, size_t start, size_t end)
{
    size_t count = 0;
    for (size_t i = start; i < end; i++)
        count += (writer->line[i] & 0xc0) != 0x80;
    return count;
}

static void copy_up_to(struct writer *writer, size_t end)
{
    text_append_bytes(writer->out, writer->line + writer->at, end - writer->at);
    writer->column += columns_between(writer, writer->at, end);
    writer->at = end;
}

static void new_line(struct writer *writer, size_t indent)
{
    if (ends_with(text_string(writer->out), " "))
        text_truncate(writer->out, writer->out->length - 1);
    text_format(writer->out, "\n%*s", (int)indent, "");
    writer->column = indent;
}

// Whether the text up to an offset fits, with the bracket and the comma that may follow.
static bool fits(const struct writer *writer, size_t end, size_t indent)
{
    return writer->column + columns_between(writer, writer->at, end) + strlen("},") <=
           max_u64(writer->width, indent + LEAST_ROOM);
}

// The index of the mark that ends the item which starts before the mark at `index`.
static size_t item_end(const struct writer *writer, size_t index)
{
    for (size_t depth = 0; index + 1 < writer->marks->count; index++) {
        enum break_kind kind = writer->marks->items[index].kind;
        if (depth == 0 && (kind == BREAK_ITEM || kind == BREAK_CLOSE))
            break;
        depth += (size_t)((kind == BREAK_OPEN) - (kind == BREAK_CLOSE));
    }
    return index;
}

// One character, or one escape, which must stay whole.
static size_t glyph_length(const char *text)
{
    size_t length = 1;
    if (text[0] == '\\')
        return text[1] == 'u' ? 6 : text[1] == 'U' ? 10 : text[1] >= '0' && text[1] <= '7' ? 4 : 2;
    while ((text[length] & 0xc0) == 0x80)
        length++;
    return length;
}

static void write_string(struct writer *writer, size_t indent)
{
    size_t end = writer->marks->items[writer->next++].offset;
    size_t least = writer->column + LEAST_ROOM;
    while (writer->at < end) {
        size_t after = min_u64(writer->at + glyph_length(writer->line + writer->at), end);
        if (!fits(writer, after, indent) && writer->column >= least) {
            text_append_char(writer->out, '"');
            new_line(writer, indent + INDENT);
            text_append_char(writer->out, '"');
            least = ++writer->column + 1;
        }
        copy_up_to(writer, after);
    }
}

static void write_list(struct writer *writer, size_t indent);

// Writes up to the mark at `last`, which it does not pass.
static void write_item(struct writer *writer, size_t last, size_t indent)
{
    while (writer->next < last) {
        struct break_mark mark = writer->marks->items[writer->next++];
        copy_up_to(writer, mark.offset);
        if (mark.kind == BREAK_OPEN)
            write_list(writer, indent);
        else if (mark.kind == BREAK_QUOTE)
            write_string(writer, indent);
    }
    copy_up_to(writer,
               last < writer->marks->count ? writer->marks->items[last].offset : writer->length);
}

// From after an opening brace to before the closing one.
static void write_list(struct writer *writer, size_t indent)
{
    const struct break_mark *marks = writer->marks->items;
    size_t close = writer->next - 1, start = writer->at;
    bool is_dense = true;
    do {
        close = item_end(writer, close + 1);
        size_t end = marks[close].offset;
        is_dense &= (end - start <= SHORT_ITEM || marks[close].kind == BREAK_CLOSE) &&
                    !memmem(writer->line + start, end - start, " = ", strlen(" = ")) &&
                    !memmem(writer->line + start, end - start, ": ", strlen(": "));
        start = end;
    } while (marks[close].kind == BREAK_ITEM);

    if (fits(writer, marks[close].offset, indent)) {
        copy_up_to(writer, marks[close].offset);
        writer->next = close + 1;
        return;
    }
    for (bool is_first = true; writer->next <= close; is_first = false) {
        size_t last = item_end(writer, writer->next);
        if (is_first || !is_dense || !fits(writer, marks[last].offset - strlen(", "), indent))
            new_line(writer, indent + INDENT);
        write_item(writer, last, indent + INDENT);
        writer->next = last + 1;
    }
    new_line(writer, indent);
    writer->at += writer->line[writer->at] == ' '; // as in Rust's " }"
}

void break_lines(const struct text *line, const struct break_marks *marks,
                 const struct value_layout *layout, struct text *out)
{
    struct writer writer = {.line = text_string(line),
                            .length = line->length,
                            .marks = marks,
                            .width = layout->width,
                            .column = layout->column,
                            .out = out};
    write_item(&writer, marks->count, layout->indent);
}
