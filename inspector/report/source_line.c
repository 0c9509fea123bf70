#include "report/source_line.h"

#include "debuginfo/source.h"

enum {
    LINE_LIMIT = 160 // bytes; a longer line is cut between two characters
};

bool source_line(struct debuginfo *debuginfo, struct source_place place, struct text *out)
{
    size_t length, at = 0;
    const char *text = source_line_at(debuginfo, place, &length);
    if (!text)
        return false;
    for (; at < length && (at < LINE_LIMIT || (text[at] & 0xc0) == 0x80); at++)
        text_append_char(out, text[at] == '\t' ? ' ' : text[at]);
    text_append(out, at < length ? "..." : "");
    return length > 0;
}
