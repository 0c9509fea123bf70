#include "model/cxx/links/walk.h"

#include "base/names.h"
#include "model/cxx/catalog.h"
#include "model/cxx/links/code_evidence.h"
#include "model/cxx/links/resolve.h"
#include "model/cxx/links/search.h"

enum {
    HOP_LIMIT = 2,         // a shared state, and a latch or a promise that it points to
    BRANCH_LIMIT = 64,     // objects that are off any list or chain
    VISIT_LIMIT = 1 << 24, // a list may have a node for every coroutine
    UNTYPED_WORDS = 6,     // of an object with no type: a function or two, and a few pointers
};

// Libraries keep flags in the bits of a pointer that no address uses.
#define ADDRESS_MASK ((UINT64_C(1) << 48) - WORD_SIZE)

void walk_deinit(struct walk *walk)
{
    vector_deinit(&walk->visits);
    map_deinit(&walk->seen);
}

static struct cxx_model *model_of(const struct walk *walk)
{
    return cxx_model_of(coroutine_model(walk->child));
}

// Whether the word is surely a continuation, so that it is a fault if it leads nowhere.
static bool is_relied_on(const struct walk *walk, const struct member_path *path)
{
    return path->hops == 0 && !path->is_in_union && !path->is_guessed &&
           (path->is_ruled || (path->end == TO_FRAME && plan_of(walk->child)->handle_count == 1)) &&
           !rests_at_yield(walk->child) && walk->child->state != COROUTINE_UNSTARTED;
}

// Why a continuation is no live frame; NULL if it is something else that can be resumed.
static const char *explain_miss(struct walk *walk, const struct member_path *path, uint64_t pointer)
{
    const struct model_context *context = walk->links->context;
    uint64_t frame = pointer - (path->end == TO_PROMISE ? CXX_HEADER_SIZE : 0), resume, destroy;
    bool is_readable = target_read_word(context->target, frame + CXX_RESUME_WORD, &resume) &&
                       target_read_word(context->target, frame + CXX_DESTROY_WORD, &destroy);
    if ((is_readable && catalog_destroyed_by(model_of(walk), destroy)) ||
        (!target_module_at(context->target, pointer) &&
         heap_block_at(context->heap, pointer).status == HEAP_FREE))
        return LINK_DESTROYED;
    return is_readable && (path->end != TO_FRAME || target_module_at(context->target, resume))
               ? NULL
               : "its continuation is not a live coroutine";
}

// The no-op coroutine is a global.
static bool is_no_op(struct walk *walk, const struct member_path *path, uint64_t pointer)
{
    if (path->end != TO_FRAME || !target_module_at(walk->links->context->target, pointer))
        return false;
    walk->links->idle_handle = pointer;
    return true;
}

static const struct visit *visit_at(const struct walk *walk, uint32_t index)
{
    static const struct visit promise = {.from = NO_VISIT};
    return index == NO_VISIT ? &promise : &walk->visits.items[index];
}

// Whether a pointer is the next step in a chain: of the kind that the promise has, or a handle.
static bool continues_chain(const struct visit *from, const struct member_path *path)
{
    if (!path)
        return from->is_callback;
    if (path->pointee)
        return path->pointee_name == from->interface && !path->is_many;
    return from->is_callback && !path->promise_name && !path->is_many;
}

static void offer(struct walk *walk, uint32_t index, const struct member_path *path,
                  struct found_word word, uint64_t first_of_list, const struct coroutine *parent)
{
    const struct visit *from = visit_at(walk, index);
    struct candidate candidate = {walk->child, parent, ROUTE_PROMISE,
                                  word,        path,   .first_of_list = first_of_list};
    if (index == NO_VISIT) {
        candidate.first_place = walk->child->address + path_first_offset(path);
        candidate.first_pointer = word.pointer;
        candidate.is_ruled = path->is_ruled;
        if (candidate_points_inside(&candidate) &&
            (path->is_ruled || resolve_is_callable(walk->links, word.pointer)))
            candidate.route = ROUTE_CONTINUATIONS;
    } else {
        bool is_chain = continues_chain(from, path);
        candidate.route = is_chain || from->is_argument ? ROUTE_CONTINUATIONS : ROUTE_SHARED;
        candidate.holder = from->object;
        candidate.entered_at = from->word.pointer;
        candidate.first_place = from->first.place;
        candidate.first_pointer = from->first.pointer;
        candidate.is_ruled = from->is_ruled && is_chain && path;
        candidate.is_in_list = from->is_in_list || (path && path->is_many);
        candidate.is_owned = from->is_owned;
    }
    enum link_strength before = walk->strength;
    walk->strength = walk->offer(walk, &candidate);
    if (walk->strength > before)
        walk->best_visit = index;
}

static bool has_pointer_to(struct links *links, const struct type *type, uint64_t name)
{
    struct path_list paths = plan_pointers(links, type);
    for (size_t i = 0; i < paths.count; i++)
        if (paths.items[i].pointee && !paths.items[i].is_many &&
            paths.items[i].pointee_name == name)
            return true;
    return false;
}

static void plan_visit(struct walk *walk, uint32_t index, const struct member_path *path,
                       struct found_word word)
{
    const struct visit *from = visit_at(walk, index);
    struct visit next = *from;
    next.from = index;
    next.is_argument = false;
    next.is_hand_made = path->end == TO_FRAME;
    next.word = word;
    next.object = object_at(path->pointee, word.pointer);
    next.is_owned = path->is_owner;
    next.is_node = path->pointee && !path->pointee->is_declaration &&
                   has_pointer_to(walk->links, path->pointee, path->pointee_name);
    next.is_in_list |= path->is_many && index != NO_VISIT;
    if (index == NO_VISIT) {
        next.first =
            (struct found_word){word.pointer, walk->child->address + path_first_offset(path)};
        next.interface = path->pointee_name;
        next.is_ruled = path->is_ruled;
        next.is_callback = path->is_ruled || path->end == TO_FRAME || path->end == TO_PROMISE;
        next.is_argument = lies_in_frame(word.pointer, walk->child);
        next.hops = !next.is_argument;
    } else if (continues_chain(from, path) && (path->pointee || path->end == TO_FRAME)) {
        next.is_callback = true;
        next.hops = 1;
    } else if (next.is_node && walk->strength != LINK_DROPPED) {
        next.is_callback = false; // one waiter was found, and the rest of its list may have more
    } else {
        // What else a callback points to is its own business, if it has a pointer to the next.
        if (from->hops == HOP_LIMIT || (!path->pointee && !from->is_callback) ||
            (from->is_callback && !path->is_owner && from->has_next))
            return;
        next.is_callback = false;
        next.hops++;
    }
    if (walk->visits.count < VISIT_LIMIT && map_add(&walk->seen, word.pointer))
        vector_push(&walk->visits, next);
}

// One number among several is as likely to be an id, unless the code reads it at the end.
static bool may_be_pointer(struct walk *walk, uint32_t index, const struct member_path *path,
                           struct found_word word)
{
    return !path->is_number ||
           (index == NO_VISIT && target_region_at(walk->links->context->target, word.pointer) &&
            (plan_of(walk->child)->number_count == 1 ||
             code_reads_at_finish(walk->links, walk->child, word.place)));
}

// A union may have some other member in use, and leftovers in the bytes of this one.
static bool is_other_member(const struct member_path *path, const struct coroutine *parent)
{
    const struct type *promise = cxx_type_of(parent->point->type)->promise.type;
    uint64_t name = path->end == TO_PROMISE ? path->pointee_name : path->promise_name;
    return path->is_in_union && name && promise && !is_or_derives_from(promise, name);
}

// A promise may keep a reference to an argument, such as the receiver of a sender. It may also keep
// one to the current awaiter, which leads to what the coroutine waits for, not to who waits for it.
static bool may_be_argument(const struct coroutine *child, const struct member_path *path)
{
    const struct type *awaiter = cxx_point_of(child)->awaiter.type;
    return path->end == TO_OBJECT && awaiter && !has_part(awaiter, path->pointee_name);
}

static void follow_word(struct walk *walk, uint32_t index, const struct member_path *path,
                        struct found_word word, uint64_t first_of_list)
{
    struct links *links = walk->links;
    if (word.pointer == links->idle_handle || !may_be_pointer(walk, index, path, word))
        return;
    bool is_relied = index == NO_VISIT && is_relied_on(walk, path);
    struct coroutine parent;
    bool is_found =
        (path->end == TO_FRAME && links_resolve(links, word.pointer, TO_FRAME, &parent)) ||
        resolve_frame_around(model_of(walk), word.pointer, &parent);
    bool is_direct = is_found && designates(word.pointer, &parent);
    if (is_found && parent.address == walk->child->address) {
        if (index == NO_VISIT && word.pointer == parent.address && !path->is_guessed)
            offer(walk, index, path, word, 0, &parent);
        else if (index == NO_VISIT && !is_direct && may_be_argument(walk->child, path))
            plan_visit(walk, index, path, word);
        return;
    }
    if (is_found && parent.state == COROUTINE_FINISHED) {
        if (is_relied && is_direct)
            walk->fault = "its continuation has finished";
        return;
    }
    if (is_direct && is_other_member(path, &parent))
        return;
    if (is_found && (is_direct || !path->is_guessed))
        offer(walk, index, path, word, first_of_list, &parent);
    if (is_direct || path->is_guessed)
        return;
    const char *fault = is_relied && !is_found ? explain_miss(walk, path, word.pointer) : NULL;
    if (fault != LINK_DESTROYED && !is_found && is_no_op(walk, path, word.pointer))
        return;
    if (fault)
        walk->fault = fault;
    else
        plan_visit(walk, index, path, word);
}

// A path that starts at any word of the frame may come back into that frame by chance.
static bool is_sound_guess(struct walk *walk, struct found_word word)
{
    struct coroutine holder;
    return !resolve_frame_around(model_of(walk), word.place, &holder) ||
           holder.address != walk->child->address;
}

static void follow_paths(struct walk *walk, uint32_t index, struct path_list paths, uint64_t start)
{
    SCOPED(vector_deinit) struct found_word_vector words = {0};
    for (const struct member_path *path = paths.items; path && path < paths.items + paths.count;
         path++) {
        bool may_add = path->is_many || path->is_ruled || path->end == TO_OBJECT;
        if (walk->strength == LINK_MUTUAL && !may_add && index == NO_VISIT)
            continue;
        words.count = 0;
        path_words(path, walk->links->context->target, start, &words);
        walk->words_read += words.count;
        vector_each (word, &words)
            if (!path->is_guessed || is_sound_guess(walk, *word))
                follow_word(walk, index, path, *word, path->is_many ? words.items[0].pointer : 0);
    }
}

// An object of no known type counts only as far as it points straight to a coroutine.
static void follow_untyped(struct walk *walk, uint32_t index)
{
    const struct model_context *context = walk->links->context;
    uint64_t start = walk->visits.items[index].word.pointer,
             end = start + UNTYPED_WORDS * WORD_SIZE;
    struct heap_block block = heap_block_at(context->heap, start);
    if (block.status == HEAP_FREE)
        return;
    if (block.status == HEAP_ALLOCATED)
        end = min_u64(end, block.start + block.size);
    struct found_word word = {0, start};
    for (; word.place < end && target_read_word(context->target, word.place, &word.pointer);
         word.place += WORD_SIZE) {
        struct coroutine parent;
        word.pointer &= ADDRESS_MASK;
        if (word.pointer && resolve_frame_around(model_of(walk), word.pointer, &parent) &&
            parent.address != walk->child->address && parent.state != COROUTINE_FINISHED)
            offer(walk, index, NULL, word, 0, &parent);
    }
}

// Finding a type that this unit does not define would slow a crash backtrace.
static bool is_worth_digging(struct walk *walk, const struct visit *visit)
{
    return !plan_of(walk->child)->has_own_handle || visit->is_callback ||
           code_reads_at_finish(walk->links, walk->child, visit->first.place);
}

static void enter(struct walk *walk, uint32_t index)
{
    struct links *links = walk->links;
    struct visit *visit = &walk->visits.items[index];
    const struct type *declared = visit->object.type;
    bool is_defined = declared && !declared->is_declaration;
    if (walk->strength >= LINK_CERTAIN && !visit->is_node)
        return;
    bool is_callable = resolve_is_callable(links, visit->word.pointer);
    if ((!is_defined || is_callable) && !is_worth_digging(walk, visit))
        return;
    struct object whole = is_callable ? resolve_true_type(links, visit->word.pointer) : no_object;
    if (whole.type)
        visit->object = whole;
    bool is_first = visit->from == NO_VISIT;
    visit->is_callback |= is_first && (is_callable || visit->is_node);
    if (!visit->object.type) {
        visit->is_callback |=
            is_first && code_reads_at_finish(links, walk->child, visit->first.place);
        follow_untyped(walk, index);
        return;
    }
    visit->has_next = has_pointer_to(links, visit->object.type, visit->interface);
    follow_paths(walk, index, plan_pointers(links, visit->object.type),
                 visit->object.location.address);
}

static const char *describe_stop(struct walk *walk, const struct visit *last)
{
    struct links *links = walk->links;
    uint64_t function = 0;
    target_read_word(links->context->target, last->word.pointer, &function);
    struct map_entry *entry =
        map_insert(&links->stop_texts, last->object.type ? (uintptr_t)last->object.type : function);
    if (entry->pointer)
        return entry->pointer;
    const struct symbol *symbol = debuginfo_symbol_at(links->context->debuginfo, function);
    const char *name = last->object.type ? type_spelling(last->object.type)
                       : symbol ? debuginfo_source_name(links->context->debuginfo, symbol->name)
                                : NULL;
    SCOPED(text_deinit) struct text text = {0};
    text_append(&text, !name               ? "it continues into an object of unknown type"
                       : last->object.type ? "it continues into an object of type "
                                           : "it continues into ");
    name_shorten(name ?: "", &text);
    text_append(&text, ", which could not be followed to a coroutine");
    return entry->pointer = arena_string(&links->arena, text.chars);
}

// A pointer to an interface is a continuation if the child calls it when it finishes, and has no
// handle to resume instead. One that a member of the promise keeps is that member's business.
static bool is_continuation(struct walk *walk, const struct visit *visit)
{
    const struct link_plan *plan = plan_of(walk->child);
    for (size_t i = 0; i < plan->paths.count; i++) {
        const struct member_path *path = &plan->paths.items[i];
        if (walk->child->address + path_first_offset(path) != visit->first.place)
            continue;
        if (is_relied_on(walk, path))
            return true;
        if (path->is_nested || path->is_owner)
            return false;
    }
    return !plan->has_own_handle && walk->child->state != COROUTINE_UNSTARTED &&
           resolve_is_callable(walk->links, visit->first.pointer) &&
           (visit->is_hand_made ||
            code_calls_at_finish(walk->links, walk->child, visit->first.pointer));
}

void walk_paths(struct walk *walk, struct path_list paths)
{
    struct links *links = walk->links;
    uint32_t first = walk->visits.count;
    follow_paths(walk, NO_VISIT, paths, walk->child->address);
    // Any number of frames may point to one scheduler, which is searched only for the first.
    uint64_t key = (uintptr_t)plan_of(walk->child);
    uint32_t own_count = walk->visits.count, branches = 0;
    for (uint32_t i = first; i < own_count; i++)
        key = hash_mix(key, walk->visits.items[i].word.pointer);
    const struct map_entry *barren = map_find(&links->barren, key);
    if (barren)
        walk->fault = walk->fault ?: barren->pointer;
    if (barren || own_count == first)
        return;

    enum link_strength before = walk->strength;
    for (uint32_t i = first; i < walk->visits.count; i++)
        if (walk->visits.items[i].is_callback || walk->visits.items[i].is_node ||
            branches++ < BRANCH_LIMIT)
            enter(walk, i);
    const char *stop = NULL;
    for (uint32_t i = walk->visits.count; walk->strength == LINK_DROPPED && !stop && i-- > first;)
        if (walk->visits.items[i].is_callback && is_continuation(walk, &walk->visits.items[i]))
            stop = describe_stop(walk, &walk->visits.items[i]);
    walk->fault = walk->fault ?: stop;
    if (before == LINK_DROPPED && walk->strength == LINK_DROPPED && walk->words_read >= LONG_LIST)
        map_insert(&links->barren, key)->pointer = (void *)stop;
}
