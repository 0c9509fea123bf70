// Whether bytes that look like a frame are one. Clang leaves a destroyed frame as it was, so this
// takes the word of the allocator, or of the frame that an elided one lies in.
#include "model/cxx/liveness/liveness.h"

#include "model/cxx/catalog.h"
#include "model/cxx/liveness/elision.h"
#include "model/cxx/liveness/frames.h"
#include "model/cxx/liveness/release.h"
#include "model/cxx/liveness/stack_words.h"

enum {
    HOLDER_REACH = 256 * KIB,
    SIBLING_LIMIT = 256,
    SMALLEST_STACK = 16 * KIB, // of a fiber
};

struct verdict {
    bool is_alive;
    const struct reason *reason;
};

#define ALIVE(kind, text) ((struct verdict){true, REASON(kind, text)})
#define DEAD(kind, text) ((struct verdict){false, REASON(kind, text)})
#define UNDECIDED(text) ALIVE(UNCONFIRMED, text)

static bool is_surely_alive(struct verdict verdict)
{
    return verdict.is_alive && reason_is_certain(verdict.reason);
}

enum holder {
    HOLDER_NONE,
    HOLDER_DEAD,
    HOLDER_ALIVE,
};

// The frame that has an elided one inside it. A stale header may lie between the two.
static enum holder find_holder(struct cxx_model *model, uint64_t address, uint64_t reach,
                               struct coroutine *out)
{
    struct target *target = model->base.context->target;
    struct frame_finder *finder = model->base.context->finder;
    enum holder found = HOLDER_NONE;
    uint64_t word;
    size_t siblings = 0;
    for (uint64_t back = CXX_HEADER_SIZE; back <= reach && siblings < SIBLING_LIMIT;
         back += WORD_SIZE) {
        if (!target_read_word(target, address - back + CXX_DESTROY_WORD, &word))
            break;
        const struct cxx_type_vector *types = map_get(&model->by_destroy, word);
        if (!types || !target_read_word(target, address - back + CXX_RESUME_WORD, &word))
            continue;
        siblings++;
        vector_each (type, types) {
            if (word && word != (*type)->resume.address)
                continue;
            cxx_prepare(*type);
            if (back >= (*type)->base.size)
                continue;
            if (finder->at(finder, address - back, out))
                return HOLDER_ALIVE;
            found = HOLDER_DEAD;
        }
    }
    return found;
}

static struct verdict judge_in_holder(struct model *model, const struct coroutine *child,
                                      const struct coroutine *holder)
{
    const struct cxx_point *point = cxx_point_of(holder);
    struct cxx_type *type = cxx_type_of(point->base.type);
    bool has_ended = child->state == COROUTINE_FINISHED;
    if (point->kind == CXX_POINT_FINAL)
        return DEAD(RECORD, "it lies inside another frame, which has finished");
    size_t ordinal = point->kind == CXX_POINT_UNKNOWN ? 0 : point - type->points;
    struct elided_use use = elision_at(type, ordinal, child->address - holder->address,
                                       cxx_type_of(child->point->type));
    if (!use.is_ever_made)
        return DEAD(CODE, "it lies inside another frame, whose code never makes it there");
    // The index of a coroutine that runs is out of date.
    if (point->kind == CXX_POINT_UNKNOWN || stacks_may_run(cxx_model_of(model), holder))
        return has_ended ? DEAD(UNCONFIRMED, "it has finished, inside a frame that has run on")
                         : UNDECIDED("it lies inside another frame, whose place is not known");
    if (!use.is_made || (has_ended && !use.is_needed && !use.is_temporary))
        return DEAD(CODE, "it lies inside another frame, which has no use for it where it now is");
    if (has_ended && use.may_be_ended)
        return UNDECIDED("the frame that it lies in uses that memory, but perhaps for an object "
                         "that has taken its place");
    if (holder->flags & COROUTINE_STATE_INFERRED)
        return UNDECIDED("it lies inside another frame, which may be dead");
    if (use.is_needed)
        return ALIVE(CODE, "it lies inside a live frame, which has made it and will use it");
    // A parent need not touch a child again that has no result, but the child names its parent.
    SCOPED(vector_deinit) struct address_vector awaiters = {0};
    struct coroutine copy = *child;
    model->ops->awaiters(model, &copy, &awaiters);
    return awaiters.count > 0
               ? ALIVE(AGREEMENT, "it lies inside a live frame, which has made it and awaits it")
               : UNDECIDED("it lies inside a live frame, which has made it but does not use it");
}

static bool goes_to_allocator(const struct cxx_release *release)
{
    return release->frees && !release->keeps && !release->is_doubtful;
}

// Even if it is not known which allocator that is.
static bool comes_from_allocator(const struct cxx_release *release)
{
    return release->frees && !release->keeps && (!release->is_doubtful || !release->is_custom);
}

// Outside the allocator's memory, the two words may be a constant or a spilled copy.
static struct verdict judge_outside_heap(const struct model_context *context,
                                         const struct coroutine *coroutine)
{
    const struct cxx_point *point = cxx_point_of(coroutine);
    const struct cxx_type *type = cxx_type_of(point->base.type);
    const struct region *region = target_region_at(context->target, coroutine->address);
    const struct thread *thread = libc_stack_owner(context->libc, coroutine->address);
    if (!region || !region->writable)
        return DEAD(RECORD, "its memory cannot be written");
    if (libc_is_dead_stack(context->libc, coroutine->address))
        return DEAD(RECORD, "it lies on a part of a thread's stack that is no longer in use");
    if ((thread || region->path) && point->kind == CXX_POINT_UNKNOWN && !type->has_unseen_stores)
        return DEAD(CODE, "its function never stores the index that it has");
    if (!(coroutine->flags & COROUTINE_EMBEDDED))
        return (thread && comes_from_allocator(&type->release)) ||
                       (goes_to_allocator(&type->release) && region->path &&
                        heap_is_readable(context->heap))
                   ? DEAD(CODE, "such frames come from the allocator, and this memory does not")
                   : UNDECIDED("its memory is not that of an allocator whose records can be read, "
                               "and destroying it would leave it looking the same");
    enum stack_verdict use = thread ? stacks_judge_elided(coroutine, thread) : STACK_MADE;
    bool has_ended = coroutine->state == COROUTINE_FINISHED;
    if (use == STACK_IN_USE)
        return has_ended ? UNDECIDED("it has finished, and a function that has it on its stack "
                                     "still uses that memory")
                         : ALIVE(CODE, "a function has made it on its stack, and will use it");
    if (use == STACK_NOT_MADE)
        return DEAD(CODE, "it lies on a stack, where no function that is active makes it");
    return has_ended ? DEAD(UNCONFIRMED, "it has finished, and nothing is seen to use it")
                     : UNDECIDED("it has no allocation of its own, and nothing is seen to use it");
}

static bool starts_block(const struct coroutine *coroutine, struct heap_block block)
{
    const struct cxx_type *type = cxx_type_of(coroutine->point->type);
    return !(coroutine->flags & COROUTINE_EMBEDDED) &&
           block.start + type->release.prefix == coroutine->address &&
           block.size > type->release.prefix + type->index_offset;
}

static bool fills_block(const struct coroutine *coroutine, struct heap_block block)
{
    const struct cxx_type *type = cxx_type_of(coroutine->point->type);
    return block.size <= type->release.prefix + type->base.size + block.slack;
}

// The header of a frame that was freed survives in whatever part of a later block is not written.
static bool fits_block(const struct coroutine *coroutine, struct heap_block block)
{
    const struct cxx_type *type = cxx_type_of(coroutine->point->type);
    return starts_block(coroutine, block) &&
           (!type->release.is_exact || !type->is_size_certain || fills_block(coroutine, block));
}

static struct verdict judge_in_block(const struct coroutine *coroutine, struct heap_block block)
{
    const struct cxx_type *type = cxx_type_of(coroutine->point->type);
    struct cxx_model *model = cxx_model_of(type->base.model);
    if (!fits_block(coroutine, block))
        return DEAD(RECORD, "its memory is now part of a block that was allocated for other data");
    // Decoding a rival may add a prefix.
    for (size_t i = 0; i < model->prefixes.count; i++) {
        uint64_t prefix = model->prefixes.items[i];
        struct coroutine rival;
        if (prefix == type->release.prefix ||
            !cxx_decode_at(&model->base, block.start + prefix, &rival) ||
            !starts_block(&rival, block))
            continue;
        bool fills = fills_block(coroutine, block);
        if (fills == fills_block(&rival, block))
            return UNDECIDED("its block is allocated, but another frame fits that block as well");
        if (!fills)
            return DEAD(RECORD, "its block has the size of another frame that lies in it");
        break;
    }
    return ALIVE(RECORD, "the allocator's records have its block as allocated");
}

static struct verdict judge_by_index(void)
{
    return ALIVE(RECORD, "its index is that of a suspend point, and destroying it changes that");
}

// GCC marks what it destroys, so only stray words that never were a frame are left to fear.
static struct verdict judge_marked(const struct model_context *context,
                                   const struct coroutine *coroutine, struct heap_block block)
{
    const struct region *region = target_region_at(context->target, coroutine->address);
    if (cxx_type_of(coroutine->point->type)->frame_type || block.status == HEAP_ALLOCATED ||
        (region && !region->path && !libc_stack_owner(context->libc, coroutine->address)))
        return judge_by_index();
    return coroutine->state == COROUTINE_FINISHED
               ? DEAD(UNCONFIRMED, "on a stack or among globals, a zero and a function's address "
                                   "are likelier to be stray words than a finished frame")
               : judge_outside_heap(context, coroutine);
}

// Whether destroying the frame would have freed this block.
static bool frees_block(const struct coroutine *coroutine, struct heap_block block)
{
    const struct cxx_release *release = &cxx_type_of(coroutine->point->type)->release;
    return release->frees && !release->keeps &&
           (!release->is_doubtful ||
            (starts_block(coroutine, block) && fills_block(coroutine, block)));
}

static struct verdict judge_allocated(const struct model_context *context,
                                      const struct coroutine *coroutine, struct heap_block block)
{
    const struct cxx_release *release = &cxx_type_of(coroutine->point->type)->release;
    if (release->marks_index)
        return judge_marked(context, coroutine, block);
    bool owns_block = false;
    struct verdict verdict;
    if (block.status == HEAP_ALLOCATED) {
        verdict = judge_in_block(coroutine, block);
        owns_block = is_surely_alive(verdict);
        if (frees_block(coroutine, block) || (owns_block && release_deleter_frees(coroutine)))
            return verdict;
        verdict = UNDECIDED("its block is allocated, but destroying it may keep the memory for "
                            "another frame, as a pool does");
        if (release->frees && !release->keeps)
            return verdict;
    } else {
        verdict = judge_outside_heap(context, coroutine);
    }
    if (verdict.is_alive && coroutine->state != COROUTINE_FINISHED && release->marks &&
        (block.status == HEAP_UNKNOWN || owns_block || !release->frees))
        return ALIVE(CODE, "its first words are whole, and destroying it overwrites them");
    return verdict;
}

static struct verdict judge_elided(struct model *model, const struct coroutine *coroutine,
                                   struct heap_block block)
{
    // A holder lies in the same block.
    uint64_t reach =
        block.status == HEAP_ALLOCATED ? coroutine->address - block.start : HOLDER_REACH;
    struct coroutine living;
    enum holder holder =
        find_holder(cxx_model_of(model), coroutine->address, min_u64(reach, HOLDER_REACH), &living);
    if (holder == HOLDER_ALIVE)
        return judge_in_holder(model, coroutine, &living);
    struct verdict orphan = DEAD(RECORD, "it was made inside another frame, which is dead");
    if (block.status == HEAP_ALLOCATED)
        return holder == HOLDER_NONE && block.size >= SMALLEST_STACK &&
                       coroutine->state != COROUTINE_FINISHED
                   ? UNDECIDED("it lies in a block that may be a fiber's stack")
                   : orphan;
    struct verdict verdict = judge_outside_heap(model->context, coroutine);
    return holder == HOLDER_DEAD && verdict.is_alive && !is_surely_alive(verdict) ? orphan
                                                                                  : verdict;
}

static struct verdict judge(struct model *model, const struct coroutine *coroutine)
{
    const struct cxx_release *release = &cxx_type_of(coroutine->point->type)->release;
    bool starts_own_block = !(coroutine->flags & COROUTINE_EMBEDDED) &&
                            comes_from_allocator(release) && release->prefix == 0;
    struct heap_block block = (starts_own_block ? heap_block_from : heap_block_at)(
        model->context->heap, coroutine->address);
    if (block.status == HEAP_FREE)
        return DEAD(RECORD, "the allocator's records show that its block was freed");
    return coroutine->flags & COROUTINE_EMBEDDED
               ? judge_elided(model, coroutine, block)
               : judge_allocated(model->context, coroutine, block);
}

bool cxx_confirm(struct model *model, struct coroutine *coroutine)
{
    struct verdict verdict = judge(model, coroutine);
    if (!reason_is_certain(verdict.reason))
        coroutine->flags |= COROUTINE_STATE_INFERRED;
    return verdict.is_alive;
}

bool cxx_is_plainly_alive(const struct coroutine *coroutine, const struct heap_block *block,
                          bool is_alone)
{
    return is_alone && fits_block(coroutine, *block) && frees_block(coroutine, *block);
}

static struct verdict verdict_on(struct model *model, const struct coroutine *decoded)
{
    return decoded->flags & COROUTINE_UNCONFIRMED ? judge(model, decoded) : judge_by_index();
}

void cxx_explain_state(struct model *model, uint64_t address, struct explanation *out)
{
    struct coroutine coroutine = {0};
    if (!cxx_decode_at(model, address, &coroutine))
        return;
    const struct reason *reason = verdict_on(model, &coroutine).reason;
    explain(out, ABOUT_STATE, reason, reason_is_certain(reason) ? "alive" : "perhaps dead");
    if (coroutine.flags & COROUTINE_STATE_INFERRED)
        explain(
            out, ABOUT_STATE,
            REASON(UNCONFIRMED, "its index is the first, but that may be a later suspend point"),
            "perhaps started");
}

void cxx_explain_absence(struct model *model, uint64_t address, struct explanation *out)
{
    struct coroutine coroutine = {0};
    if (!cxx_decode_at(model, address, &coroutine)) {
        const struct reason *refusal = cxx_why_no_frame(model, address);
        if (refusal)
            explain(out, ABOUT_STATE, refusal, "it starts like a C++ frame, but is no live one");
        return;
    }
    struct verdict verdict = verdict_on(model, &coroutine);
    // That is the one way for a frame that passes here not to be listed.
    if (verdict.is_alive)
        verdict = DEAD(AGREEMENT, "its block is allocated, but only an empty container or a "
                                  "thread's cache of free blocks points to it");
    explain(out, ABOUT_STATE, verdict.reason, "it is what is left of a frame of %s",
            coroutine.point->type->function ?: "??");
}
