#include "unwind/stitch.h"

#include "base/map.h"

struct stitcher {
    const struct await_graph *graph;
    struct stitch_vector *out;
    struct map shown;     // each coroutine's index in `out`, by address
    enum trace_link owed; // by frames that were left out, or by the last chain, to the next frame
    bool owes_awaiter;    // the next coroutine awaits the last one
};

static void show(struct stitcher *stitcher, struct stitch_frame frame)
{
    if (frame.coroutine.address != 0)
        map_insert(&stitcher->shown, frame.coroutine.address)->number = stitcher->out->count;
    if (frame.link == TRACE_CALLED_BY)
        frame.link = stitcher->owed;
    if (frame.coroutine.handle && stitcher->owes_awaiter)
        frame.link = TRACE_AWAITED_BY;
    if (frame.coroutine.handle)
        stitcher->owes_awaiter = frame.is_polled;
    vector_push(stitcher->out, frame);
    stitcher->owed =
        frame.coroutine.handle && !frame.is_polled ? TRACE_RESUMED_BY : TRACE_CALLED_BY;
}

static const struct map_entry *find_shown(const struct stitcher *stitcher,
                                          struct stitch_coroutine coroutine)
{
    return coroutine.handle ? map_find(&stitcher->shown, coroutine.address) : NULL;
}

// False if the frame is only left over from a transfer of control.
static bool show_chain(struct stitcher *stitcher, struct stitch_frame frame)
{
    const struct await_graph *graph = stitcher->graph;
    // It runs again further in, or it awaits what does.
    if (find_shown(stitcher, frame.coroutine))
        return false;
    struct stitch_coroutine awaiter = graph->awaiter(graph->context, frame.coroutine);
    const struct map_entry *known = find_shown(stitcher, awaiter);
    // It has yielded or returned to its awaiter, which runs further in.
    if (known && stitcher->out->items[known->number].native)
        return false;

    size_t first = stitcher->out->count;
    show(stitcher, frame);
    for (; awaiter.handle; awaiter = graph->awaiter(graph->context, awaiter)) {
        known = find_shown(stitcher, awaiter);
        if (known && known->number >= first)
            graph->cycle(graph->context, awaiter);
        if (known)
            break;
        show(stitcher, (struct stitch_frame){.coroutine = awaiter, .link = TRACE_AWAITED_BY});
    }
    return true;
}

void stitch(const struct stitch_frame *frames, size_t count, const struct await_graph *graph,
            struct stitch_vector *out)
{
    struct stitcher stitcher = {.graph = graph, .out = out};
    for (const struct stitch_frame *frame = frames; count > 0; frame++, count--) {
        bool is_shown = !frame->is_hidden;
        if (is_shown && frame->coroutine.address != 0 && !frame->is_polled)
            is_shown = show_chain(&stitcher, *frame);
        else if (is_shown)
            show(&stitcher, *frame);
        if (!is_shown && frame->link != TRACE_CALLED_BY)
            stitcher.owed = frame->link;
    }
    map_deinit(&stitcher.shown);
}
