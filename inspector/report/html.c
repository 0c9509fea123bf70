#include "report/html.h"

#include <string.h>

static void escape_markup(struct output *output, const char *text)
{
    while (*text) {
        size_t plain = strcspn(text, "<>&\"'");
        output_bytes(output, text, plain);
        text += plain;
        if (*text)
            output_format(output, "&#%d;", *text++);
    }
}

// One line, for an element's content or a quoted attribute.
static void html_text(struct output *output, const char *untrusted)
{
    SCOPED(text_deinit) struct text printable = {0};
    text_append_escaped(&printable, untrusted, strlen(untrusted), 0);
    escape_markup(output, text_string(&printable));
}

void html_element(struct output *output, const char *opening, const char *untrusted,
                  const char *closing)
{
    output_string(output, opening);
    html_text(output, untrusted);
    output_string(output, closing);
}

void html_preformatted(struct output *output, struct output *lines)
{
    output_string(output, "<pre>");
    escape_markup(output, text_string(&lines->buffer));
    output_string(output, "</pre>\n");
    text_deinit(&lines->buffer);
}

void html_json_script(struct output *output, const char *id, struct output *json)
{
    output_format(output, "<script type=\"application/json\" id=\"%s\">", id);
    // In a script only "<" can end it or change how it is parsed, and JSON has that only in
    // strings.
    for (const char *text = text_string(&json->buffer); *text;) {
        size_t plain = strcspn(text, "<");
        output_bytes(output, text, plain);
        text += plain;
        if (*text)
            output_format(output, "\\u%04x", *text++);
    }
    output_string(output, "</script>\n");
    text_deinit(&json->buffer);
}
