// A real frame is its own continuation, or its continuation leads back to it. The library clears
// the state of each frame that it ends or frees, so the allocator need only be asked about frames
// in the program's own storage.
#include "model/corolib/frames.h"

#include <inttypes.h>

enum {
    // Deeper embedding is settled by the allocator's records.
    EMBEDDING_LIMIT = 16,
    CACHE_LINE = 64,
};

struct corolib_header corolib_header_at(struct corolib *corolib, struct reader *reader,
                                        uint64_t address)
{
    uint64_t words[2];
    if (address % WORD_SIZE != 0 || !reader_read(reader, address, words, sizeof(words)))
        return (struct corolib_header){address};
    return (struct corolib_header){address, words[1], records_point_at(corolib, words[0])};
}

static uint64_t word_at(struct reader *reader, uint64_t address)
{
    uint64_t word;
    return reader_word(reader, address, &word) ? word : 0;
}

// Where a child that is embedded would lie, or 0.
static uint64_t slot_of(struct reader *reader, const struct corolib_header *parent)
{
    switch (parent->point->record.kind) {
    case CORO_POINT_AWAIT:
    case CORO_POINT_DELEGATE:
    case CORO_POINT_NEXT:
        return parent->address + parent->point->record.child_offset;
    case CORO_POINT_TASK:
        return word_at(reader, parent->address + offsetof(coro_task, root));
    default:
        return 0;
    }
}

uint64_t corolib_child_of(struct reader *reader, const struct corolib_header *parent)
{
    const coro_point *record = &parent->point->record;
    if (record->kind == CORO_POINT_FORWARD)
        return parent->continuation;
    if (record->kind == CORO_POINT_NEXT_INDIRECT)
        return word_at(reader, parent->address + record->child_offset);
    uint64_t slot = slot_of(reader, parent);
    if (!slot || record->kind == CORO_POINT_NEXT)
        return slot;
    uint64_t link = word_at(reader, slot + offsetof(coro_header, continuation));
    return link == parent->address ? slot : link;
}

static bool is_allocated_task(struct reader *reader, uint64_t task)
{
    uint32_t size;
    return reader_read(reader, task + offsetof(coro_task, allocated_size), &size, sizeof(size)) &&
           size > 0;
}

// Whether the outermost frame or task that holds this frame is in the program's own storage.
static bool is_borrowed(struct corolib *corolib, struct reader *reader, uint64_t frame,
                        struct corolib_header parent)
{
    for (unsigned depth = 0; depth < EMBEDDING_LIMIT && parent.point; depth++) {
        coro_point_kind kind = parent.point->record.kind;
        if (kind == CORO_POINT_NEXT_INDIRECT)
            return true;
        if (slot_of(reader, &parent) != frame)
            return false;
        if (kind == CORO_POINT_TASK)
            return !is_allocated_task(reader, parent.address);
        if (parent.continuation == parent.address)
            return true;
        frame = parent.address;
        parent = corolib_header_at(corolib, reader, parent.continuation);
    }
    return true;
}

// The flags that follow from the frame's continuation; none if that does not lead back to it.
static uint32_t read_link(struct corolib *corolib, struct reader *reader,
                          const struct coroutine *frame)
{
    struct corolib_header parent =
        corolib_header_at(corolib, reader, frame->memo[MEMO_CONTINUATION]);
    if (!parent.point || corolib_child_of(reader, &parent) != frame->address)
        return 0;
    uint32_t flags = COROLIB_LINKED;
    if (parent.point->record.kind == CORO_POINT_TASK)
        flags |= COROLIB_TASK_ROOT;
    else if (parent.point->record.kind == CORO_POINT_FORWARD)
        flags |= COROLIB_OUTERMOST;
    else if (slot_of(reader, &parent) == frame->address)
        flags |= COROUTINE_EMBEDDED;
    return is_borrowed(corolib, reader, frame->address, parent) ? flags | COROLIB_BORROWED : flags;
}

static enum coroutine_state state_at(coro_point_kind kind)
{
    if (kind == CORO_POINT_FINISHED || kind == CORO_POINT_FAILED)
        return COROUTINE_FINISHED;
    return kind == CORO_POINT_START ? COROUTINE_UNSTARTED : COROUTINE_SUSPENDED;
}

static bool decode_header(struct corolib *corolib, struct reader *reader,
                          const struct corolib_header *header, bool reads_link,
                          struct coroutine *out)
{
    if (!header->point || !header->point->base.type)
        return false;
    uint64_t child = corolib_child_of(reader, header);
    *out = (struct coroutine){
        .address = header->address,
        .point = &header->point->base,
        .memo = {header->continuation, child},
        .state = state_at(header->point->record.kind),
    };
    if (header->continuation == header->address)
        out->flags = COROLIB_LINKED | COROLIB_OUTERMOST | COROLIB_BORROWED;
    else if (reads_link)
        out->flags = read_link(corolib, reader, out);
    if ((out->flags & (COROLIB_LINKED | COROLIB_BORROWED)) != COROLIB_LINKED)
        out->flags |= COROUTINE_UNCONFIRMED;
    return true;
}

bool corolib_decode(const struct marker *marker, uint64_t address, uint64_t word,
                    struct reader *reader, struct coroutine *out)
{
    struct corolib_header header = {address, .point = record_table_point(marker->data, word)};
    if (!reader_word(reader, address + offsetof(coro_header, continuation), &header.continuation))
        return false;
    // A distant parent would cost a read of its own, which is seldom needed in the end.
    bool is_near = header.continuation - reader->window_start < reader->window_size;
    return decode_header(corolib_of(marker->model), reader, &header, is_near, out);
}

bool corolib_decode_at(struct model *model, uint64_t address, struct coroutine *out)
{
    struct corolib *corolib = corolib_of(model);
    struct reader *reader = corolib->target->reader;
    struct corolib_header header = corolib_header_at(corolib, reader, address);
    return decode_header(corolib, reader, &header, true, out);
}

// Whether a live frame or task at `address` has its child at `frame`.
static bool holds(struct corolib *corolib, uint64_t address, uint64_t frame)
{
    struct reader *reader = corolib->target->reader;
    struct corolib_header holder = corolib_header_at(corolib, reader, address);
    if (!holder.point || slot_of(reader, &holder) != frame)
        return false;
    struct frame_finder *finder = corolib->base.context->finder;
    return holder.point->base.type ? finder->at(finder, address, &(struct coroutine){0})
                                   : holder.continuation == address;
}

// With a broken link, only its child or its holder can tell a frame from a stray word.
static bool has_relative(struct corolib *corolib, const struct coroutine *coroutine)
{
    uint64_t address = coroutine->address;
    struct corolib_header child =
        corolib_header_at(corolib, corolib->target->reader, coroutine->memo[MEMO_CHILD]);
    if (child.point && child.continuation == address)
        return true;
    for (uint64_t alignment = WORD_SIZE; alignment <= CACHE_LINE; alignment *= 2)
        if (holds(corolib,
                  address -
                      align_up(task_size_in(corolib_point_of(coroutine->point)->record.version),
                               alignment),
                  address))
            return true;
    records_read_all(corolib);
    map_each (offset, &corolib->slot_offsets)
        if (holds(corolib, address - offset->key, address))
            return true;
    return false;
}

struct liveness {
    bool is_alive;
    const struct reason *reason;
};

static bool fills_block(const struct coroutine *coroutine, const struct heap_block *block)
{
    return block->start == coroutine->address && block->size >= coroutine->point->type->size;
}

static struct liveness judge_liveness(struct corolib *corolib, struct coroutine *coroutine)
{
    struct heap_block block = heap_block_at(corolib->base.context->heap, coroutine->address);
    if (block.status == HEAP_FREE)
        return (struct liveness){false, REASON(RECORD, "the allocator has its memory as free")};
    if (block.status == HEAP_UNKNOWN &&
        libc_is_dead_stack(corolib->base.context->libc, coroutine->address))
        return (struct liveness){false,
                                 REASON(RECORD, "the function on whose stack it lay has returned")};
    if (!(coroutine->flags & COROLIB_LINKED) && !fills_block(coroutine, &block))
        coroutine->flags |= read_link(corolib, corolib->target->reader, coroutine);
    if (coroutine->flags & COROLIB_LINKED)
        return (struct liveness){true,
                                 REASON(AGREEMENT, "corolib clears the state of each frame that it "
                                                   "ends, and its continuation leads back to it")};
    if (fills_block(coroutine, &block))
        return (struct liveness){
            true, REASON(AGREEMENT, "it starts a block that is allocated, and large enough")};
    if (has_relative(corolib, coroutine))
        return (struct liveness){
            true, REASON(AGREEMENT, "its child, or the frame that holds it, points to it")};
    return (struct liveness){
        false, REASON(AGREEMENT, "no frame or task leads to it, so the word is a stray copy")};
}

bool corolib_confirm(struct model *model, struct coroutine *coroutine)
{
    return judge_liveness(corolib_of(model), coroutine).is_alive;
}

bool corolib_is_plainly_alive(const struct coroutine *coroutine, const struct heap_block *block,
                              __attribute__((unused)) bool is_alone)
{
    return coroutine->flags & COROLIB_LINKED || fills_block(coroutine, block);
}

void corolib_explain_absence(struct model *model, uint64_t address, struct explanation *out)
{
    struct coroutine frame;
    if (corolib_decode_at(model, address, &frame))
        explain(out, ABOUT_STATE, judge_liveness(corolib_of(model), &frame).reason,
                "it has a state of corolib's %s, but is no live frame",
                frame.point->type->function);
}

static const char *why_broken(struct model *model, const struct coroutine *coroutine)
{
    uint64_t continuation = coroutine->memo[MEMO_CONTINUATION], state;
    if (!target_read_word(model->context->target, continuation, &state))
        return "its continuation is a wild pointer";
    if (coroutine->flags & COROLIB_LINKED || state == 0 ||
        heap_block_at(model->context->heap, continuation).status == HEAP_FREE)
        return LINK_DESTROYED;
    return "its continuation is not a live coroutine";
}

bool corolib_is_plain_link(struct model *model, struct coroutine *child,
                           const struct coroutine *parent)
{
    (void)model;
    return parent->memo[MEMO_CHILD] == child->address;
}

bool corolib_is_plain_root(__attribute__((unused)) struct model *model,
                           const struct coroutine *coroutine)
{
    return coroutine->flags & (COROLIB_TASK_ROOT | COROLIB_OUTERMOST);
}

const char *corolib_awaiters(struct model *model, struct coroutine *coroutine,
                             struct address_vector *out)
{
    if (!coroutine->address || corolib_is_plain_root(model, coroutine))
        return NULL;
    uint64_t continuation = coroutine->memo[MEMO_CONTINUATION];
    struct frame_finder *finder = model->context->finder;
    struct coroutine parent;
    if (!(coroutine->flags & COROUTINE_EMBEDDED)) {
        if (!finder->at(finder, continuation, &parent)) {
            coroutine->flags |=
                read_link(corolib_of(model), model->context->target->reader, coroutine);
            return corolib_is_plain_root(model, coroutine) ? NULL : why_broken(model, coroutine);
        }
        // A continuation that was overwritten is still where the program would go.
        if (coroutine_model(&parent) != model || parent.memo[MEMO_CHILD] != coroutine->address)
            coroutine->flags |= COROUTINE_LINKS_INFERRED;
    }
    vector_push(out, continuation);
    return NULL;
}

static void explain_link(struct model *model, struct coroutine *coroutine, struct explanation *out)
{
    SCOPED(vector_deinit) struct address_vector awaiters = {0};
    const char *broken = corolib_awaiters(model, coroutine, &awaiters);
    if (broken)
        explain(out, ABOUT_AWAITED_BY, NULL, "nothing: %s", broken);
    else if (awaiters.count == 0)
        explain(out, ABOUT_AWAITED_BY,
                coroutine->flags & COROLIB_TASK_ROOT
                    ? REASON(RECORD, "its continuation is the task that it runs as")
                    : REASON(RECORD, "its continuation marks it as the outermost of its chain"),
                "nothing");
    else
        explain(
            out, ABOUT_AWAITED_BY,
            coroutine->flags & COROUTINE_LINKS_INFERRED
                ? REASON(UNCONFIRMED, "that is its continuation, but that frame has another child")
                : REASON(AGREEMENT, "that is its continuation, and that frame has it as its child"),
            "0x%" PRIx64, awaiters.items[0]);
}

void corolib_explain_frame(struct model *model, struct coroutine coroutine, struct explanation *out)
{
    if (coroutine.state != COROUTINE_RUNNING)
        explain(out, ABOUT_STATE,
                REASON(RECORD, "its first word points to corolib's record of that state"),
                "it is %s", coroutine_state_name(coroutine.state));
    explain(out, ABOUT_STATE, judge_liveness(corolib_of(model), &coroutine).reason, "it is alive");
    explain_link(model, &coroutine, out);
}
