#include "model/cxx/running/rethrow.h"

#include "code/calls.h"
#include "model/cxx/catalog.h"
#include "model/cxx/running/exception.h"
#include "model/cxx/running/remains.h"

enum {
    DEPTH_LIMIT = 64,
    SEARCHED_BYTES = 16 * KIB, // of one frame
    PROMISE_REACH = 512,       // a promise is at the start of its frame, and small
};

struct search {
    struct cxx_model *model;
    struct target *target;
    uint64_t exception;
    struct map seen;
};

// A frame that the exception came through, or the native frame that took it from the outermost.
struct carrier {
    struct range bytes;
    struct cxx_type *type; // NULL if unknown
    struct range promise;  // whose pointers lead outwards
};

static struct range promise_of(const struct remains *frame)
{
    const struct cxx_type *type = cxx_type_of(frame->types[0]);
    struct cxx_slot promise = type->promise;
    if (frame->type_count == 1 && promise.type && promise.offset)
        return (struct range){frame->address + promise.offset,
                              frame->address + promise.offset + type_size(promise.type)};
    return (struct range){frame->address + CXX_HEADER_SIZE,
                          frame->address + min_u64(type->base.size, PROMISE_REACH)};
}

static struct carrier carrier_of(const struct remains *frame)
{
    struct carrier carrier = {{frame->address, frame->address + frame->types[0]->size}};
    if (frame->type_count == 1) {
        carrier.type = cxx_type_of(frame->types[0]);
        carrier.promise = carrier.type->promise.type ? promise_of(frame) : carrier.promise;
    }
    return carrier;
}

static bool names_parent(const struct search *search, const struct remains *child,
                         const struct carrier *parent)
{
    return holds_pointer_into(search->target, promise_of(child), parent->bytes);
}

// Whether a frame lies at an address whose promise has the exception.
static bool carries(struct search *search, uint64_t address, const struct carrier *parent,
                    struct remains *out)
{
    struct range exception = {search->exception, search->exception + 1};
    const struct region *region = target_region_at(search->target, address);
    return region && region->writable && !map_find(&search->seen, address) &&
           !holds_pointer_into(search->target, parent->promise,
                               (struct range){address, address + 1}) &&
           holds_pointer_into(search->target, (struct range){address, address + PROMISE_REACH},
                              exception) &&
           remains_identify(search->model, address, parent->type, out) &&
           holds_pointer_into(search->target, promise_of(out), exception);
}

// A task may point to its frame or to its promise, and an elided frame lies in its parent.
static bool find_child(struct search *search, const struct carrier *parent, struct remains *out)
{
    uint64_t word, end = min_u64(parent->bytes.end, parent->bytes.start + SEARCHED_BYTES);
    for (uint64_t at = parent->bytes.start; at < end && target_read_word(search->target, at, &word);
         at += WORD_SIZE) {
        if (carries(search, word, parent, out) ||
            carries(search, word - CXX_HEADER_SIZE, parent, out) ||
            (catalog_destroyed_by(search->model, word) &&
             carries(search, at - CXX_DESTROY_WORD, parent, out)))
            return true;
    }
    return false;
}

// For a parent that cleared its handle. `holders` are the words that point to the exception.
static bool find_child_among(struct search *search, const struct address_vector *holders,
                             const struct carrier *parent, struct remains *out)
{
    vector_each (holder, holders)
        for (uint64_t back = CXX_HEADER_SIZE; back < PROMISE_REACH; back += WORD_SIZE)
            if (holds_pointer_into(search->target,
                                   (struct range){*holder - back, *holder + PROMISE_REACH},
                                   parent->bytes) &&
                carries(search, *holder - back, parent, out) && names_parent(search, out, parent))
                return true;
    return false;
}

// The co_await whose awaiter leads to a child or, failing that, the only one; else NULL. One child
// after another may get the same address, and then the last that leads there is the likeliest.
static const struct suspend_point *point_awaiting(const struct search *search,
                                                  const struct carrier *parent, uint64_t child,
                                                  bool *is_inferred)
{
    const struct cxx_point *only = NULL, *leading = NULL;
    size_t count = 0, leading_count = 0;
    for (size_t i = 0; parent->type && i < parent->type->point_count; i++) {
        const struct cxx_point *point = &parent->type->points[i];
        if (point->kind != CXX_POINT_AWAIT || point->copy_distance > 0)
            continue;
        only = point;
        count++;
        uint64_t start = parent->bytes.start + point->awaiter.offset;
        if (point->awaiter.type && point->awaiter.offset &&
            holds_pointer_into(search->target,
                               (struct range){start, start + type_size(point->awaiter.type)},
                               (struct range){child, child + CXX_HEADER_SIZE + 1})) {
            leading = point;
            leading_count++;
        }
    }
    *is_inferred = leading_count > 1;
    return leading ? &leading->base : count == 1 ? &only->base : NULL;
}

static bool is_await(const struct suspend_point *point)
{
    return point && CONTAINER_OF(point, struct cxx_point, base)->kind == CXX_POINT_AWAIT;
}

// `last` is where the first parent suspended last. A child names its parent only if that suspended
// for it.
static void follow_children(struct search *search, struct carrier parent,
                            const struct suspend_point *last, const struct address_vector *holders,
                            struct exception_path *out)
{
    struct remains child;
    while (out->frames.count < DEPTH_LIMIT) {
        map_add(&search->seen, parent.bytes.start);
        if (!find_child(search, &parent, &child) &&
            !find_child_among(search, holders, &parent, &child))
            break;
        struct remains *outer = out->frames.count > 0 ? vector_last(&out->frames) : NULL;
        *(outer ? &outer->point : &out->rethrown_at) =
            is_await(last) && names_parent(search, &child, &parent)
                ? last
                : point_awaiting(search, &parent, child.address,
                                 outer ? &outer->is_point_inferred : &out->is_inferred);
        last = child.point;
        child.point = NULL;
        vector_push(&out->frames, child);
        parent = carrier_of(&child);
    }
}

static bool is_in_handler(const struct model_context *context, const struct native_frame *native)
{
    static const char handler[] = "unhandled_exception";
    uint64_t pc = native->activation->pc;
    const struct source_frame *frames;
    for (size_t i = debuginfo_frames_at(context->debuginfo, pc, &frames); i-- > 0;)
        if (frames[i].function && ends_with(frames[i].function, handler))
            return true;
    const struct symbol *callee = debuginfo_symbol_at(
        context->debuginfo, call_target(debuginfo_code(context->debuginfo), pc + 1));
    return callee && strstr(callee->name, handler);
}

// What a function outside any coroutine holds: a task that it took the result of may be among it.
static void follow_from_stack(struct search *search, const struct activation *activation,
                              const struct address_vector *holders, struct exception_path *out)
{
    for (unsigned depth = 0; activation && depth < DEPTH_LIMIT && out->frames.count == 0; depth++) {
        struct carrier caller = {{registers_sp(&activation->registers), activation->cfa}};
        follow_children(search, caller, NULL, holders, out);
        uint64_t word;
        struct remains first;
        for (unsigned i = 0; i < architecture.general_count && out->frames.count == 0; i++) {
            if (!registers_get(&activation->registers, i, &word) ||
                !carries(search, word, &caller, &first))
                continue;
            struct carrier parent = carrier_of(&first);
            const struct suspend_point *last = first.point;
            first.point = NULL;
            vector_push(&out->frames, first);
            follow_children(search, parent, last, holders, out);
        }
        activation = activation->caller;
    }
}

bool rethrow_find_path(struct model *model, const struct native_frame *native,
                       const struct coroutine *running, bool may_scan, struct exception_path *out)
{
    const struct model_context *context = model->context;
    bool has_escaped = running && is_in_handler(context, native);
    struct thrown thrown =
        native->thread ? exception_find(context, native->thread) : (struct thrown){0};
    if (!thrown.object || !thrown.was_rethrown)
        return thrown.object && has_escaped;
    struct search search = {cxx_model_of(model), context->target, thrown.object};
    SCOPED(vector_deinit) struct address_vector holders = {0};
    if (may_scan)
        context->finder->holders(context->finder, &(struct address_vector){&thrown.object, 1},
                                 &holders);
    holders.count = min_u64(holders.count, DEPTH_LIMIT);
    if (running && running->address) {
        struct carrier parent =
            carrier_of(&(struct remains){running->address, 1, {running->point->type}});
        follow_children(&search, parent, running->point, &holders, out);
        if (has_escaped && out->frames.count == 0 && is_await(running->point)) {
            out->rethrown_at = running->point;
            out->is_inferred = true;
        }
    } else {
        follow_from_stack(&search, native->activation, &holders, out);
    }
    map_deinit(&search.seen);
    return has_escaped || out->frames.count > 0;
}

const struct reason *rethrow_correct_line(struct cxx_model *model, const struct native_frame *frame,
                                          struct claim *claim)
{
    if (claim->kind != CLAIM_RUNNING || !frame->thread || !frame->thread->signal ||
        !is_in_handler(model->base.context, frame))
        return NULL;
    struct exception_path path = {0};
    rethrow_find_path(&model->base, frame, &claim->coroutine, false, &path);
    vector_deinit(&path.frames);
    if (!path.rethrown_at || !point_located(path.rethrown_at)->place.line)
        return NULL;
    claim->line = path.rethrown_at->place.line;
    claim->coroutine.flags &= ~(uint32_t)COROUTINE_LINE_INFERRED;
    if (path.is_inferred || point_line_is_doubtful(path.rethrown_at))
        claim->coroutine.flags |= COROUTINE_LINE_INFERRED;
    return path.is_inferred
               ? REASON(UNCONFIRMED, "an exception was rethrown, most likely by the co_await there")
               : REASON(AGREEMENT, "the frame that it awaited there still holds the exception");
}
