#include "model/corolib/waits.h"

#include <inttypes.h>
#include <time.h>

#include "model/corolib/tasks.h"
#include "runtime/awaited.h"

struct inquiry {
    struct corolib *corolib;
    const coro_reason *reason;
    struct arena *arena;
    struct text *text; // NULL if no description is wanted
    struct wait *wait;
};

static void set_blockers(struct inquiry *inquiry, const uint64_t *addresses, size_t count)
{
    if (count > 0)
        inquiry->wait->blockers = arena_copy(inquiry->arena, addresses, count, sizeof(*addresses));
    inquiry->wait->blocker_count = count;
}

static bool read_object(struct inquiry *inquiry, void *out, size_t size)
{
    return target_read(inquiry->corolib->target, inquiry->wait->object, out, size);
}

// By the name that the program gave it, or else by the variable that it is part of.
static void describe_object(struct inquiry *inquiry, const char *noun)
{
    _Static_assert(offsetof(coro_mutex, name) == 0 && offsetof(coro_waker, name) == 0, "");
    uint64_t address = inquiry->wait->object;
    const char *name = NULL;
    if (read_object(inquiry, &name, sizeof(name)))
        name = corolib_string(inquiry->corolib, name, inquiry->arena);
    text_append(inquiry->text, noun);
    if (name)
        text_format(inquiry->text, " \"%s\"", name);
    text_format(inquiry->text, " 0x%" PRIx64, address);
    const struct symbol *symbol =
        name ? NULL : debuginfo_symbol_at(inquiry->corolib->base.context->debuginfo, address);
    if (symbol && symbol->address == address)
        text_format(inquiry->text, " <%s>", symbol->name);
    else if (symbol)
        text_format(inquiry->text, " <%s+%" PRIu64 ">", symbol->name, address - symbol->address);
}

static void blocked_by(struct inquiry *inquiry, const struct corolib_task *task)
{
    uint64_t outermost = corolib_task_outermost(inquiry->corolib, task);
    set_blockers(inquiry, &outermost, 1);
    if (!inquiry->text)
        return;
    const char *name = corolib_task_name(task, inquiry->arena);
    if (name)
        text_format(inquiry->text, "task \"%s\"", name);
    else
        text_format(inquiry->text, "the task of 0x%" PRIx64, outermost);
}

static void say(struct inquiry *inquiry, const char *words)
{
    if (inquiry->text)
        text_append(inquiry->text, words);
}

static void inquire_mutex(struct inquiry *inquiry)
{
    coro_mutex mutex;
    struct corolib_task holder;
    if (inquiry->text)
        describe_object(inquiry, "mutex");
    if (!read_object(inquiry, &mutex, sizeof(mutex)) || !mutex.holder)
        return;
    say(inquiry, ", held by ");
    struct target *target = inquiry->corolib->target;
    if (corolib_task_at(inquiry->corolib, ADDRESS(mutex.holder), &holder) &&
        holder.fields.id == mutex.holder_id) {
        blocked_by(inquiry, &holder);
    } else if (target->lacks_memory &&
               !target_read(target, holder.address, &holder.fields, sizeof(holder.fields))) {
        say(inquiry, "a task that the core lacks");
    } else {
        say(inquiry, "a task that has ended");
        inquiry->wait->is_abandoned = true;
    }
}

static void inquire_join(struct inquiry *inquiry)
{
    struct corolib_task task;
    say(inquiry, "the end of ");
    if (corolib_task_at(inquiry->corolib, inquiry->wait->object, &task))
        blocked_by(inquiry, &task);
    else
        say(inquiry, "a task that is gone");
}

static void inquire_scope(struct inquiry *inquiry)
{
    coro_scope scope;
    SCOPED(vector_deinit) struct address_vector children = {0};
    if (!read_object(inquiry, &scope, FIRST_SCOPE_SIZE))
        return;
    corolib_scope_children(inquiry->corolib, &scope, &children);
    set_blockers(inquiry, children.items, children.count);
    if (TARGET_FLAG(scope.decided)) // the rest are cancelled, and have yet to end
        inquiry->wait->kind = WAIT_JOIN;
    if (inquiry->text)
        text_format(inquiry->text, "the end of %s%zu %stask%s in its scope",
                    inquiry->wait->kind == WAIT_FIRST ? "one of " : "", children.count,
                    TARGET_FLAG(scope.decided) ? "cancelled " : "", plural(children.count));
}

static void describe_channel(struct inquiry *inquiry, const char *noun)
{
    coro_channel channel;
    describe_object(inquiry, noun);
    if (read_object(inquiry, &channel, sizeof(channel)) && channel.capacity > 0)
        text_format(inquiry->text, ", which holds %zu of %zu", channel.count, channel.capacity);
}

static void describe_time(struct inquiry *inquiry, int64_t milliseconds)
{
    struct text *text = inquiry->text;
    struct tm parts;
    char date[64];
    if (gmtime_r(&(time_t){milliseconds / 1000}, &parts) &&
        strftime(date, sizeof(date), "%F %T", &parts) > 0)
        text_format(text, "%s.%03d UTC", date, abs((int)(milliseconds % 1000)));
    else
        text_append(text, "an unknown time");
    if (milliseconds != INT64_MAX)
        runtimes_format_time_left(inquiry->corolib->base.context->runtimes, CLOCK_OF_WALL,
                                  (__int128)milliseconds * 1000000, text);
}

// For the kinds that have no blockers.
static void describe_plain(struct inquiry *inquiry)
{
    static const char *const operations[] = {"data to read", "room to write", "a client",
                                             "a connection"};
    const coro_reason *reason = inquiry->reason;
    switch (reason->kind) {
    case CORO_WAIT_WAKER:
        return describe_object(inquiry, "waker");
    case CORO_WAIT_EVENT:
        return describe_object(inquiry, "event");
    case CORO_WAIT_SEMAPHORE:
        return describe_object(inquiry, "a permit of semaphore");
    case CORO_WAIT_SEND:
        return describe_channel(inquiry, "room in channel");
    case CORO_WAIT_RECEIVE:
        return describe_channel(inquiry, "an item from channel");
    case CORO_WAIT_TIMER:
        text_append(inquiry->text, "a timer, due at ");
        return describe_time(inquiry, reason->detail);
    case CORO_WAIT_READ ... CORO_WAIT_CONNECT:
        text_format(inquiry->text, "%s on descriptor %" PRId64,
                    operations[reason->kind - CORO_WAIT_READ], reason->detail);
        return runtimes_format_descriptor_end(inquiry->corolib->base.context->runtimes,
                                              (int)reason->detail, inquiry->text);
    default:
        text_format(inquiry->text, "0x%" PRIx64, inquiry->wait->object);
    }
}

static enum wait_kind kind_of(coro_wait_kind kind)
{
    static const enum wait_kind kinds[] = {
        [CORO_WAIT_MUTEX] = WAIT_MUTEX,
        [CORO_WAIT_EVENT] = WAIT_EVENT,
        [CORO_WAIT_SEMAPHORE] = WAIT_SEMAPHORE,
        [CORO_WAIT_SEND] = WAIT_CHANNEL,
        [CORO_WAIT_RECEIVE] = WAIT_CHANNEL,
        [CORO_WAIT_JOIN] = WAIT_JOIN,
        [CORO_WAIT_ALL] = WAIT_JOIN,
        [CORO_WAIT_FIRST] = WAIT_FIRST,
        [CORO_WAIT_TIMER] = WAIT_TIMER,
        [CORO_WAIT_READ] = WAIT_DESCRIPTOR,
        [CORO_WAIT_WRITE] = WAIT_DESCRIPTOR,
        [CORO_WAIT_ACCEPT] = WAIT_DESCRIPTOR,
        [CORO_WAIT_CONNECT] = WAIT_DESCRIPTOR,
    };
    return (unsigned)kind < COUNT_OF(kinds) ? kinds[kind] : WAIT_UNKNOWN;
}

// A task that another thread has woken stays as it was until its own thread looks.
static bool is_ready(struct corolib *corolib, const coro_task *task)
{
    uint64_t waker = ADDRESS(task->reason.object), waiter;
    return task->state == CORO_TASK_READY ||
           (task->state == CORO_TASK_WAITING && task->reason.kind == CORO_WAIT_WAKER &&
            target_read_word(corolib->target, waker + offsetof(coro_waker, waiter), &waiter) &&
            waiter == waker);
}

static void inquire_task(struct inquiry *inquiry, const struct corolib_task *task)
{
    struct wait *wait = inquiry->wait;
    wait->kind = kind_of(inquiry->reason->kind);
    wait->object = ADDRESS(inquiry->reason->object);
    if (wait->kind == WAIT_MUTEX)
        inquire_mutex(inquiry);
    else if (inquiry->reason->kind == CORO_WAIT_JOIN)
        inquire_join(inquiry);
    else if (wait->kind == WAIT_JOIN || wait->kind == WAIT_FIRST)
        inquire_scope(inquiry);
    else if (inquiry->text)
        describe_plain(inquiry);

    // Neither cancellation nor a timeout ends the wait for a waker that cannot be withdrawn.
    coro_waker waker;
    bool only_a_wake_ends_it = inquiry->reason->kind == CORO_WAIT_WAKER &&
                               read_object(inquiry, &waker, sizeof(waker)) && !waker.withdraw;
    wait->needs_pointer = only_a_wake_ends_it && task->fields.allocated_size > 0;
    int64_t deadline = wait->kind == WAIT_TIMER || only_a_wake_ends_it
                           ? 0
                           : corolib_task_deadline(inquiry->corolib, task);
    wait->has_timeout = deadline || wait->kind == WAIT_TIMER;
    wait->deadline = (uint64_t)(wait->kind == WAIT_TIMER ? inquiry->reason->detail : deadline);
    if (deadline && inquiry->text) {
        text_append(inquiry->text, "; it times out at ");
        describe_time(inquiry, deadline);
    }
    if (TARGET_FLAG(task->fields.cancelled))
        say(inquiry, " (its task is cancelled)");
}

bool corolib_wait(struct model *model, const struct coroutine *coroutine, bool describe,
                  struct arena *arena, struct wait *out)
{
    SCOPED(text_deinit) struct text text = {0};
    struct corolib_task task;
    struct inquiry inquiry = {corolib_of(model), &task.fields.reason, arena,
                              describe ? &text : NULL, out};
    if (coroutine->memo[MEMO_CHILD]) {
        out->kind = WAIT_COROUTINE;
        out->reason = REASON(RECORD, "its suspend point's record names the child");
        out->object = coroutine->memo[MEMO_CHILD];
        set_blockers(&inquiry, &out->object, 1);
        return true;
    }
    if (corolib_point_of(coroutine->point)->record.kind == CORO_POINT_YIELD ||
        !corolib_task_above(inquiry.corolib, coroutine, &task))
        return false;
    if (is_ready(inquiry.corolib, &task.fields)) {
        out->kind = WAIT_READY;
        say(&inquiry, "its turn to run");
    } else if (task.fields.state == CORO_TASK_WAITING) {
        inquire_task(&inquiry, &task);
    } else {
        return false;
    }
    out->reason = REASON(RECORD, "its task's record says so");
    out->description = arena_string(arena, text.chars);
    return true;
}
