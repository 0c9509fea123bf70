#include "model/explanation.h"

#include "base/text.h"

void explain(struct explanation *out, enum topic about, const struct reason *reason,
             const char *conclusion, ...)
{
    if (!out)
        return;
    SCOPED(text_deinit) struct text text = {0};
    text_format_rest(&text, conclusion);
    if (reason)
        text_format(&text, ": %s", reason->text);
    vector_push(out, ((struct explained){about, arena_string(out->arena, text.chars), reason}));
}
