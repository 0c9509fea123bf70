#include "debuginfo/spans.h"

enum {
    SCANS_WORTH_A_SORT = 64
};

void spans_deinit(struct spans *spans)
{
    free(spans->items);
    free(spans->reach);
}

void spans_add(struct spans *spans, struct range range, uint64_t value)
{
    vector_push(spans, (struct span){range, value});
}

static void sort(struct spans *spans)
{
    vector_sort(spans, compare_leading_u64);
    spans->reach = must_resize(spans->reach, spans->count, sizeof(uint64_t));
    uint64_t reach = 0;
    for (size_t i = 0; i < spans->count; i++)
        spans->reach[i] = reach = max_u64(reach, spans->items[i].range.end);
    spans->sorted_count = spans->count;
    spans->scanned = 0;
}

static size_t keep_lowest(uint64_t *values, size_t count, size_t limit, uint64_t value)
{
    if (count == limit && value >= values[count - 1])
        return count;
    size_t slot = count < limit ? count++ : count - 1;
    for (; slot > 0 && values[slot - 1] > value; slot--)
        values[slot] = values[slot - 1];
    values[slot] = value;
    return count;
}

size_t spans_find(struct spans *spans, uint64_t address, uint64_t *values, size_t limit)
{
    spans->scanned += spans->count - spans->sorted_count;
    if (spans->scanned > SCANS_WORTH_A_SORT * spans->count)
        sort(spans);

    size_t count = 0;
    size_t i = count_up_to(spans->items, spans->sorted_count, sizeof(struct span), 0, address);
    for (; i > 0 && spans->reach[i - 1] > address; i--)
        if (address < spans->items[i - 1].range.end)
            count = keep_lowest(values, count, limit, spans->items[i - 1].value);
    for (i = spans->sorted_count; i < spans->count; i++)
        if (range_holds(spans->items[i].range, address))
            count = keep_lowest(values, count, limit, spans->items[i].value);
    return count;
}
