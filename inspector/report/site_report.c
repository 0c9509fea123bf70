#include "report/site_report.h"

#include <inttypes.h>

struct coroutine typical_of(const struct coroutine *sample, uint64_t count, uint64_t inferred_count)
{
    struct coroutine typical = *sample;
    if (inferred_count < count)
        typical.flags &= ~(uint32_t)COROUTINE_STATE_INFERRED;
    return typical;
}

void print_site(struct output *output, struct inspection *inspection,
                const struct coroutine *sample, uint64_t count, uint64_t inferred_count)
{
    struct coroutine typical = typical_of(sample, count, inferred_count);
    SCOPED(text_deinit) struct text label = {0}, place = {0};
    format_label(&typical, &label);
    format_coroutine_place(inspection, &typical, &place);
    output_styled(output, STYLE_LABEL, text_string(&label));
    output_spaces(output, place.length > 0);
    output_styled(output, STYLE_FILE, text_string(&place));
    if (inferred_count > 0 && inferred_count < count)
        output_format(output, " (state of %" PRIu64 " inferred)", inferred_count);
}

void print_function(struct output *output, const char *function)
{
    SCOPED(text_deinit) struct text name = {0};
    format_function(function, &name);
    output_styled(output, STYLE_FUNCTION, text_string(&name));
}

void print_operation(struct output *output, struct library_operation operation, uint64_t count)
{
    SCOPED(text_deinit) struct text name = {0};
    operation_format(operation, count, &name);
    output_styled(output, STYLE_FAINT, name.chars);
}

void print_size_column(struct output *output, uint64_t bytes)
{
    SCOPED(text_deinit) struct text size = {0};
    format_size(bytes, &size);
    output_format(output, "%*s  ", SIZE_COLUMN_WIDTH, bytes ? size.chars : "?");
}
