#include "model/rust/waits.h"

#include <inttypes.h>

#include "model/rust/fields.h"
#include "model/rust/joins.h"
#include "model/rust/locks.h"
#include "model/rust/states.h"
#include "model/rust/unplaced.h"
#include "runtime/awaited.h"

enum {
    DESCRIBED_BRANCH_LIMIT = 4,
    ANCESTOR_LIMIT = 64,
    NANOSECONDS = 1000 * 1000 * 1000,
};

// One thing that an await polls.
struct branch {
    struct wait wait;
    struct text words; // left empty if no description is wanted
    struct address_vector blockers;
};

struct question {
    struct rust *rust;
    const struct coroutine *coroutine;
    bool describe;
};

static void branch_deinit(struct branch *branch)
{
    text_deinit(&branch->words);
    vector_deinit(&branch->blockers);
}

static PRINTF_LIKE(3, 4) void say(const struct question *question, struct branch *branch,
                                  const char *format, ...)
{
    if (question->describe)
        text_format_rest(&branch->words, format);
}

static void say_object(const struct question *question, struct branch *branch, const char *words,
                       uint64_t address)
{
    branch->wait.object = address;
    say(question, branch, "%s%s", words, address ? " " : "");
    if (question->describe && address)
        value_format_address(question->rust->base.context->values, address, &branch->words);
}

static bool owner_of(struct rust *rust, const struct coroutine *coroutine, struct coroutine *out)
{
    struct frame_finder *finder = rust->base.context->finder;
    uint64_t owner = coroutine->memo[0];
    return owner && finder->at(finder, owner, out);
}

// "svc::refund in task 12", by the user's own function nearest to it.
static void say_coroutine(const struct question *question, struct branch *branch,
                          struct coroutine coroutine)
{
    struct rust *rust = question->rust;
    if (!question->describe)
        return;
    struct coroutine own = coroutine;
    for (int depth = 0; point_library(own.point); depth++) {
        if (depth == ANCESTOR_LIMIT || !owner_of(rust, &own, &own)) {
            own = coroutine;
            break;
        }
    }
    name_shorten(own.point->type->function ?: "??", &branch->words);
    const struct task_kind *kind = coroutine.memo[1] ? task_kind_at(rust, coroutine.memo[1]) : NULL;
    if (kind && task_id(rust, kind, coroutine.memo[1]))
        say(question, branch, " in task %" PRIu64, task_id(rust, kind, coroutine.memo[1]));
}

// An argument, which a library's function keeps even where it has no more use for it.
static struct object argument_named(struct rust *rust, const struct coroutine *coroutine,
                                    const char *name)
{
    struct rust_point *point = rust_point_of(coroutine);
    point_read_slots(rust, point);
    for (size_t i = 0; i < point->slot_count; i++)
        if (same_string(point->slots[i].name, name))
            return object_at(point->slots[i].type,
                             coroutine_start(coroutine) + point->slots[i].offset);
    return no_object;
}

static bool has_timer_above(struct rust *rust, struct coroutine coroutine)
{
    SCOPED(value_walk_deinit) struct value_walk walk = {rust, rust->target->reader};
    for (int depth = 0; depth < ANCESTOR_LIMIT && owner_of(rust, &coroutine, &coroutine); depth++)
        walk_polled(&walk, &coroutine);
    vector_each (find, &walk)
        if (find->plan->resource && find->plan->resource->kind == RESOURCE_TIMER &&
            !find->is_joined)
            return true;
    return false;
}

static void read_holders(const struct question *question, uint64_t semaphore, struct branch *branch)
{
    struct rust *rust = question->rust;
    size_t count = 0;
    for (const struct lock_claim *claim = claims_on(rust, semaphore); claim; claim = claim->next) {
        bool is_self =
            claim->kind != HOLDS_GUARD && claim->coroutine.address == question->coroutine->address;
        if (!claim->is_inferred && !is_self && !is_being_polled(rust, &claim->coroutine))
            branch->wait.unpolled = claim->coroutine.address;
        if (claim->kind == IS_FIRST_IN_LINE || is_self)
            continue;
        if (!claim->is_inferred && branch->wait.kind == WAIT_MUTEX)
            vector_push(&branch->blockers, claim->coroutine.address);
        if (++count > DESCRIBED_BRANCH_LIMIT)
            continue;
        say(question, branch, "%s%sheld by ", count > 1 ? " and " : ", ",
            claim->is_inferred ? "probably " : "");
        say_coroutine(question, branch, claim->coroutine);
    }
    if (count > DESCRIBED_BRANCH_LIMIT)
        say(question, branch, " and %zu more", count - DESCRIBED_BRANCH_LIMIT);
    if (count == 0 && branch->wait.kind == WAIT_MUTEX)
        say(question, branch, ", whose guard is in no suspended future");
}

// tokio's locks and bounded channels are all semaphores, told apart by the function that waits.
static void read_acquire(const struct question *question, struct object acquire, uint64_t semaphore,
                         struct branch *branch)
{
    static const struct {
        const char *module, *words, *object;
        enum wait_kind kind;
    } users[] = {
        {"tokio::sync::mutex::", "mutex", "*", WAIT_MUTEX},
        {"tokio::sync::rwlock::", "read-write lock", "*", WAIT_MUTEX},
        {"tokio::sync::mpsc::", "room in channel", "*.inner.*.data", WAIT_CHANNEL},
        {"", "semaphore", "*", WAIT_SEMAPHORE},
    };
    struct rust *rust = question->rust;
    size_t user = 0;
    while (!starts_with(question->coroutine->point->type->function ?: "", users[user].module))
        user++;
    struct object whole =
        field_of(rust, argument_named(rust, question->coroutine, "self"), users[user].object);
    bool is_part = whole.type && semaphore - whole.location.address < type_size(whole.type);
    branch->wait.kind = users[user].kind;
    say_object(question, branch, users[user].words, is_part ? whole.location.address : semaphore);
    enum lock_claim_kind place = place_in_line(rust, acquire);
    if (place != IS_IN_LINE && !is_being_polled(rust, question->coroutine))
        branch->wait.unpolled = question->coroutine->address;
    if (place == WAS_HANDED_LOCK)
        say(question, branch, ", which it has been given");
    else if (branch->wait.kind != WAIT_CHANNEL)
        read_holders(question, semaphore, branch);
    branch->wait.has_timeout = has_timer_above(rust, *question->coroutine);
}

static void read_timer(const struct question *question, struct object deadline,
                       struct branch *branch)
{
    struct rust *rust = question->rust;
    branch->wait.kind = WAIT_TIMER;
    branch->wait.has_timeout = true;
    say(question, branch, "a timer");
    uint64_t nanoseconds =
        question->describe ? field_number(rust, deadline, "tv_nsec") : NANOSECONDS;
    if (deadline.type && nanoseconds < NANOSECONDS)
        runtimes_format_time_left(rust->base.context->runtimes, CLOCK_OF_STEADY,
                                  (__int128)field_number(rust, deadline, "tv_sec") * NANOSECONDS +
                                      nanoseconds,
                                  &branch->words);
}

static void say_descriptor(const struct question *question, struct object number,
                           const char *readiness, struct branch *branch)
{
    branch->wait.kind = WAIT_DESCRIPTOR;
    int32_t descriptor;
    if (!question->describe || !number.type ||
        !target_read(question->rust->target, number.location.address, &descriptor,
                     sizeof(descriptor))) {
        say(question, branch, "a descriptor%s", readiness);
        return;
    }
    say(question, branch, "descriptor %d%s", descriptor, readiness);
    runtimes_format_descriptor_end(question->rust->base.context->runtimes, descriptor,
                                   &branch->words);
}

// The socket is the `self` of one of the functions that led here, and shares this record.
static struct object descriptor_of_readiness(struct rust *rust, struct coroutine coroutine,
                                             uint64_t readiness)
{
    for (int depth = 0; depth < ANCESTOR_LIMIT && owner_of(rust, &coroutine, &coroutine); depth++) {
        struct object self = argument_named(rust, &coroutine, "self");
        SCOPED(value_walk_deinit) struct value_walk walk = {rust, rust->target->reader};
        if (self.type && starts_with(self.type->name ?: "", "&"))
            walk_value(&walk, plan_for(rust, self.type, POLLED_THINGS), POLLED_THINGS,
                       self.location.address);
        vector_each (find, &walk)
            if (find->plan->resource && find->plan->resource->kind == RESOURCE_DESCRIPTOR &&
                field_of(rust, find_object(find), "shared.*.readiness").location.address ==
                    readiness)
                return field_of(rust, find_object(find), find->plan->resource->subject);
    }
    return no_object;
}

static void read_tasks(const struct question *question, const struct address_vector *tasks,
                       bool is_set, struct branch *branch)
{
    struct rust *rust = question->rust;
    SCOPED(vector_deinit) struct coroutine_vector coroutines = {0};
    branch->wait.kind = is_set ? WAIT_FIRST : WAIT_JOIN;
    vector_each (task, tasks) {
        coroutines.count = 0;
        if (*task)
            coroutines_of_task(rust, *task, &coroutines);
        if (coroutines.count > 0)
            vector_push(&branch->blockers, coroutines.items[0].address);
    }
    if (is_set) {
        say(question, branch, "any of %zu task%s to end", tasks->count, plural(tasks->count));
    } else if (coroutines.count > 0) {
        // An executor may wrap the user's future in one of its own.
        size_t own = 0;
        while (own + 1 < coroutines.count && point_library(coroutines.items[own].point))
            own++;
        say_coroutine(question, branch, coroutines.items[own]);
        say(question, branch, " to end");
    } else {
        const struct task_kind *kind = tasks->count ? task_kind_at(rust, tasks->items[0]) : NULL;
        say(question, branch, "a %stask to end",
            kind && strstr(kind->stand_in.base.function ?: "", "BlockingTask<") ? "blocking " : "");
    }
}

// Which of a resource's wakers are set, and may be this task's: a bit for each.
static unsigned wakers_set(const struct question *question, const struct find *find)
{
    struct rust *rust = question->rust;
    unsigned bits = 0;
    for (size_t i = 0;
         i < COUNT_OF(find->plan->resource->wakers) && find->plan->resource->wakers[i]; i++) {
        uint64_t data =
            waker_data(rust, field_of(rust, find_object(find), find->plan->resource->wakers[i]));
        bits |=
            (unsigned)(data && (data == question->coroutine->memo[1] || !task_kind_at(rust, data)))
            << i;
    }
    return bits;
}

// False if it is only held, and not waited on.
static bool read_resource(const struct question *question, const struct find *find,
                          struct branch *branch)
{
    static const char *const readiness[] = {"", " to be readable", " to be writable",
                                            " to be readable or writable"};
    struct rust *rust = question->rust;
    const struct resource *resource = find->plan->resource;
    unsigned wakers = wakers_set(question, find);
    if (resource->wakers[0] && wakers == 0)
        return false;
    struct object subject =
        resource->subject ? field_of(rust, find_object(find), resource->subject) : no_object;
    SCOPED(vector_deinit) struct address_vector tasks = {0};
    switch (resource->kind) {
    case RESOURCE_TIMER:
        read_timer(question, subject, branch);
        break;
    case RESOURCE_ACQUIRE:
        read_acquire(question, find_object(find), subject.location.address, branch);
        break;
    case RESOURCE_EVENT:
    case RESOURCE_CHANNEL:
        branch->wait.kind = resource->kind == RESOURCE_EVENT ? WAIT_EVENT : WAIT_CHANNEL;
        say_object(question, branch, resource->words, subject.location.address);
        break;
    case RESOURCE_DESCRIPTOR:
        say_descriptor(question, subject, readiness[wakers], branch);
        break;
    case RESOURCE_READINESS:
        say_descriptor(question,
                       question->describe ? descriptor_of_readiness(rust, *question->coroutine,
                                                                    subject.location.address)
                                          : no_object,
                       " to be ready", branch);
        break;
    case RESOURCE_TASK:
    case RESOURCE_TASK_SET:
        tasks_of_find(rust, find, &tasks);
        read_tasks(question, &tasks, resource->kind == RESOURCE_TASK_SET, branch);
        break;
    case RESOURCE_NOTHING:
    case RESOURCE_GUARD:
        say(question, branch, "a future that is never ready");
        break;
    }
    return true;
}

static bool read_wait(const struct question *question, unsigned depth, struct branch *out);

// A library's own async functions are looked through, to what the user would say is waited for.
static bool read_child(const struct question *question, const struct find *find, unsigned depth,
                       struct branch *branch)
{
    struct coroutine child;
    if (!coroutine_of_find(question->rust->target->reader, find, question->coroutine, &child))
        return false;
    if (depth < ANCESTOR_LIMIT && child.state == COROUTINE_SUSPENDED &&
        point_library(child.point) &&
        read_wait(&(struct question){question->rust, &child, question->describe}, depth + 1,
                  branch))
        return true;
    branch->wait.kind = WAIT_COROUTINE;
    vector_push(&branch->blockers, child.address);
    if (question->describe)
        name_shorten(child.point->type->function, &branch->words);
    return true;
}

// What a plain await of one thing, with or without a timeout, waits for stays its kind.
static void add_branch(const struct question *question, struct branch *all,
                       const struct branch *next, size_t count, bool is_joined)
{
    if (count < DESCRIBED_BRANCH_LIMIT)
        say(question, all, "%s%s",
            count == 0  ? ""
            : is_joined ? "; and "
                        : "; or ",
            text_string(&next->words));
    bool has_timeout = is_joined ? false : all->wait.has_timeout || next->wait.has_timeout;
    uint64_t unpolled = all->wait.unpolled ?: next->wait.unpolled;
    bool is_only_timer = count == 0 || all->wait.kind == WAIT_TIMER;
    if (is_only_timer)
        all->wait = next->wait;
    else if (next->wait.kind != WAIT_TIMER)
        all->wait = (struct wait){is_joined ? WAIT_JOIN : WAIT_FIRST,
                                  .may_end_alone = all->wait.may_end_alone ||
                                                   (!is_joined && (all->blockers.count == 0 ||
                                                                   next->blockers.count == 0))};
    all->wait.has_timeout = count == 0 ? next->wait.has_timeout : has_timeout;
    all->wait.unpolled = unpolled;
    vector_each (blocker, &next->blockers)
        vector_push(&all->blockers, *blocker);
}

static bool read_wait(const struct question *question, unsigned depth, struct branch *out)
{
    SCOPED(value_walk_deinit)
    struct value_walk walk = {question->rust, question->rust->target->reader};
    walk_polled(&walk, question->coroutine);
    size_t count = 0;
    bool is_joined = true;
    vector_each (find, &walk)
        is_joined &= find->is_joined;
    vector_each (find, &walk) {
        SCOPED(branch_deinit) struct branch branch = {0};
        struct question part = *question;
        part.describe &= count < DESCRIBED_BRANCH_LIMIT;
        if (find->plan->async ? read_child(&part, find, depth, &branch)
                              : read_resource(&part, find, &branch))
            add_branch(question, out, &branch, count++, is_joined);
    }
    if (count > DESCRIBED_BRANCH_LIMIT)
        say(question, out, "; %s %zu more", is_joined ? "and" : "or",
            count - DESCRIBED_BRANCH_LIMIT);
    // A branch of a select! that is not known here may end it too.
    if (count == 1 && argument_named(question->rust, question->coroutine, "disabled").type)
        out->wait.may_end_alone = true;
    return count > 0;
}

bool rust_wait(struct model *model, const struct coroutine *coroutine, bool describe,
               struct arena *arena, struct wait *out)
{
    struct rust *rust = rust_of(model);
    struct question question = {rust, coroutine, describe};
    SCOPED(branch_deinit) struct branch all = {0};
    uint64_t joined = task_joined_by_unplaced(rust, coroutine);
    if (joined)
        read_tasks(&question, &(struct address_vector){&joined, 1}, false, &all);
    bool is_known = joined || read_wait(&question, 0, &all);
    uint64_t header = coroutine->memo[1];
    const struct task_kind *kind = header ? task_kind_at(rust, header) : NULL;
    all.wait.has_no_waker =
        kind && kind->runtime->status(kind, rust->target->reader, header).has_no_waker;
    if (coroutine->flags & RUST_IS_QUEUED && all.wait.kind != WAIT_COROUTINE &&
        !all.wait.unpolled) {
        say(&question, &all,
            is_known ? "; its task has been woken, and waits for its turn to run"
                     : "its turn to run");
        all.wait = (struct wait){WAIT_READY};
        all.blockers.count = 0;
    } else if (!is_known && all.wait.has_no_waker) {
        say(&question, &all, "a future that has kept no waker");
    } else if (!is_known) {
        return false;
    }
    *out = all.wait;
    out->description = describe ? arena_string(arena, text_string(&all.words)) : NULL;
    if (!(out->may_end_alone && out->kind == WAIT_FIRST)) {
        out->blockers = arena_copy(arena, all.blockers.items, all.blockers.count, sizeof(uint64_t));
        out->blocker_count = all.blockers.count;
    }
    return true;
}
