// Whether bytes that look like a frame are one. Clang leaves a destroyed frame as it was, so this
// takes the word of the allocator, or of the frame that an elided one lies in.
#include "model/cxx/catalog.h"
#include "model/cxx/liveness/elision.h"
#include "model/cxx/liveness/frames.h"
#include "model/cxx/liveness/release.h"
#include "model/cxx/liveness/stack_words.h"

enum {
    HOLDER_REACH = 256 * KIB,
    SIBLING_LIMIT = 256,
    BLOCK_SLACK = 32, // the most that malloc adds to a request
};

enum verdict {
    DEAD,
    UNDECIDED,
    ALIVE,
};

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

static enum verdict judge_in_holder(struct model *model, const struct coroutine *child,
                                    const struct coroutine *holder)
{
    const struct cxx_point *point = cxx_point_of(holder);
    struct cxx_type *type = cxx_type_of(point->base.type);
    bool has_ended = child->state == COROUTINE_FINISHED;
    if (point->kind == CXX_POINT_FINAL)
        return DEAD;
    size_t ordinal = point->kind == CXX_POINT_UNKNOWN ? 0 : point - type->points;
    struct elided_use use = elision_at(type, ordinal, child->address - holder->address,
                                       cxx_type_of(child->point->type));
    if (!use.is_ever_made)
        return DEAD;
    // The index of a coroutine that runs is out of date.
    if (point->kind == CXX_POINT_UNKNOWN || stacks_may_run(cxx_model_of(model), holder))
        return has_ended ? DEAD : UNDECIDED;
    if (!use.is_made || (has_ended && !use.is_needed && !use.is_temporary))
        return DEAD;
    // The use may be of another object that has taken its place.
    if (has_ended && use.may_be_ended)
        return UNDECIDED;
    // A parent need not touch a child again that has no result, but the child names its parent.
    SCOPED(vector_deinit) struct address_vector awaiters = {0};
    struct coroutine copy = *child;
    if (!use.is_needed)
        model->ops->awaiters(model, &copy, &awaiters);
    return (use.is_needed || awaiters.count > 0) && !(holder->flags & COROUTINE_STATE_INFERRED)
               ? ALIVE
               : UNDECIDED;
}

// Outside malloc's memory, the two words may be a constant or a spilled copy.
static enum verdict judge_outside_heap(const struct target *target,
                                       const struct coroutine *coroutine)
{
    const struct cxx_release *release = &cxx_type_of(coroutine->point->type)->release;
    const struct region *region = target_region_at(target, coroutine->address);
    const struct thread *thread = target_stack_owner(target, coroutine->address);
    bool is_elided = coroutine->flags & COROUTINE_EMBEDDED;
    if (!region || !region->writable || target_is_dead_stack(target, coroutine->address))
        return DEAD;
    const struct cxx_point *point = cxx_point_of(coroutine);
    if ((thread || region->path) && point->kind == CXX_POINT_UNKNOWN &&
        !cxx_type_of(point->base.type)->has_unseen_stores)
        return DEAD;
    enum stack_verdict use =
        is_elided && thread ? stacks_judge_elided(coroutine, thread) : STACK_MADE;
    if (is_elided && coroutine->state == COROUTINE_FINISHED)
        return use == STACK_IN_USE ? UNDECIDED : DEAD;
    if (is_elided)
        return use == STACK_IN_USE ? ALIVE : use == STACK_MADE ? UNDECIDED : DEAD;
    bool is_from_malloc = release->frees && !release->keeps && !release->is_doubtful;
    return is_from_malloc && (thread || region->path) ? DEAD : UNDECIDED;
}

// These write a link over the first word of what is freed. The last link of a list is 0.
static bool overwrites_header(const char *allocator)
{
    return allocator && (strstr(allocator, "tcmalloc") || strstr(allocator, "mimalloc"));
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
    bool is_mapped =
        (block.start + block.size) % PAGE_BYTES == 0 && block.start % PAGE_BYTES == CXX_HEADER_SIZE;
    return block.size <=
           type->release.prefix + type->base.size + (is_mapped ? PAGE_BYTES : 0) + BLOCK_SLACK;
}

// The header of a frame that was freed survives in whatever part of a later block is not written.
static enum verdict judge_in_block(const struct coroutine *coroutine, struct heap_block block)
{
    const struct cxx_type *type = cxx_type_of(coroutine->point->type);
    struct cxx_model *model = cxx_model_of(type->base.model);
    if (!starts_block(coroutine, block) ||
        (type->release.is_exact && type->is_size_certain && !fills_block(coroutine, block)))
        return DEAD;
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
            return UNDECIDED;
        return fills ? ALIVE : DEAD;
    }
    return ALIVE;
}

// GCC marks what it destroys, so only stray words that never were a frame are left to fear.
static enum verdict judge_marked(const struct target *target, const struct coroutine *coroutine,
                                 struct heap_block block)
{
    const struct cxx_type *type = cxx_type_of(coroutine->point->type);
    if (type->frame_type || block.status == HEAP_ALLOCATED)
        return ALIVE;
    const struct region *region = target_region_at(target, coroutine->address);
    if (region && !region->path && !target_stack_owner(target, coroutine->address))
        return ALIVE;
    return coroutine->state == COROUTINE_FINISHED ? DEAD : judge_outside_heap(target, coroutine);
}

static enum verdict judge_allocated(const struct model_context *context,
                                    const struct coroutine *coroutine, struct heap_block block)
{
    const struct cxx_type *type = cxx_type_of(coroutine->point->type);
    const struct cxx_release *release = &type->release;
    bool has_ended = coroutine->state == COROUTINE_FINISHED;
    if (release->marks_index)
        return judge_marked(context->target, coroutine, block);
    enum verdict owning = block.status == HEAP_ALLOCATED ? judge_in_block(coroutine, block) : DEAD;
    if (block.status == HEAP_ALLOCATED && release->frees && !release->keeps)
        return release->is_doubtful && (owning == DEAD || !fills_block(coroutine, block))
                   ? UNDECIDED
                   : owning;
    if (owning == ALIVE && release_deleter_frees(coroutine))
        return ALIVE;
    enum verdict verdict =
        block.status == HEAP_UNKNOWN ? judge_outside_heap(context->target, coroutine) : UNDECIDED;
    if (verdict == DEAD || has_ended)
        return verdict;
    if (release->marks)
        return block.status == HEAP_UNKNOWN || owning == ALIVE || !release->frees ? ALIVE
                                                                                  : UNDECIDED;
    return release->frees && !release->keeps && !release->is_doubtful && release->prefix == 0 &&
                   overwrites_header(heap_foreign_allocator(context->heap))
               ? ALIVE
               : UNDECIDED;
}

static enum verdict judge(struct model *model, const struct coroutine *coroutine)
{
    const struct model_context *context = model->context;
    bool is_elided = coroutine->flags & COROUTINE_EMBEDDED;
    struct heap_block block = heap_block_at(context->heap, coroutine->address);
    if (block.status == HEAP_FREE)
        return DEAD;
    if (!is_elided)
        return judge_allocated(context, coroutine, block);
    // A holder lies in the same block.
    uint64_t reach =
        block.status == HEAP_ALLOCATED ? coroutine->address - block.start : HOLDER_REACH;
    struct coroutine living;
    enum holder holder =
        find_holder(cxx_model_of(model), coroutine->address, min_u64(reach, HOLDER_REACH), &living);
    if (holder == HOLDER_ALIVE)
        return judge_in_holder(model, coroutine, &living);
    // Its holder's header is gone, unless the block is a fiber's stack.
    bool may_be_stack =
        holder == HOLDER_NONE && block.size >= 16 * KIB && coroutine->state != COROUTINE_FINISHED;
    if (block.status == HEAP_ALLOCATED)
        return may_be_stack ? UNDECIDED : DEAD;
    enum verdict verdict = judge_outside_heap(context->target, coroutine);
    return holder == HOLDER_DEAD && verdict == UNDECIDED ? DEAD : verdict;
}

bool cxx_confirm(struct model *model, struct coroutine *coroutine)
{
    enum verdict verdict = judge(model, coroutine);
    if (verdict == UNDECIDED)
        coroutine->flags |= COROUTINE_STATE_INFERRED;
    return verdict != DEAD;
}
