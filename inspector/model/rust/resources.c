#include "model/rust/resources.h"

#include "model/rust/fields.h"

static const struct resource resources[] = {
    {"tokio::time::sleep::Sleep", RESOURCE_TIMER, .subject = "deadline"},
    {"async_io::Timer", RESOURCE_TIMER, .subject = "when"},
    {"tokio::sync::batch_semaphore::Acquire", RESOURCE_ACQUIRE, .subject = "semaphore.*"},
    {"tokio::sync::notify::Notified", RESOURCE_EVENT, "Notify", "notify.*"},
    {"tokio::sync::notify::OwnedNotified", RESOURCE_EVENT, "Notify", "notify.*.data"},
    {"event_listener::EventListener", RESOURCE_EVENT, "event"},
    {"tokio::sync::mpsc::chan::Rx",
     RESOURCE_CHANNEL,
     "a message from channel",
     "inner.*.data",
     {"inner.*.rx_waker.<Waker>"}},
    {"tokio::sync::oneshot::Receiver", RESOURCE_CHANNEL, "the message of oneshot channel",
     "inner.*.data"},
    {"tokio::sync::broadcast::Recv", RESOURCE_CHANNEL, "a message from broadcast channel",
     "receiver.*.shared.*.data"},
    {"futures_channel::oneshot::Receiver",
     RESOURCE_CHANNEL,
     "the message of oneshot channel",
     "inner.*.data",
     {"inner.*.rx_task.<Waker>"}},
    {"futures_channel::mpsc::Receiver",
     RESOURCE_CHANNEL,
     "a message from channel",
     "inner.*.data",
     {"inner.*.recv_task.<Waker>"}},
    {"futures_channel::mpsc::UnboundedReceiver",
     RESOURCE_CHANNEL,
     "a message from channel",
     "inner.*.data",
     {"inner.*.recv_task.<Waker>"}},
    {"async_channel::Recv", RESOURCE_CHANNEL, "a message from channel",
     "receiver.*.channel.*.data"},
    {"async_channel::Send", RESOURCE_CHANNEL, "room in channel", "sender.*.channel.*.data"},
    {"tokio::io::poll_evented::PollEvented",
     RESOURCE_DESCRIPTOR,
     NULL,
     "io.fd",
     {"shared.*.reader.<Waker>", "shared.*.writer.<Waker>"}},
    {"tokio::runtime::io::scheduled_io::Readiness", RESOURCE_READINESS,
     .subject = "scheduled_io.*.readiness"},
    {"async_io::Async", RESOURCE_DESCRIPTOR, .subject = "io.fd"},
    {"tokio::runtime::task::join::JoinHandle", RESOURCE_TASK, .subject = "*"},
    {"async_task::task::Task", RESOURCE_TASK, .subject = "*"},
    {"tokio::task::join_set::JoinSet", RESOURCE_TASK_SET, .subject = "lists.*.data"},
    {"core::future::pending::Pending", RESOURCE_NOTHING},
    {"futures_util::future::pending::Pending", RESOURCE_NOTHING},

    {"tokio::sync::mutex::MutexGuard", RESOURCE_GUARD, .subject = "lock.*.s"},
    {"tokio::sync::mutex::OwnedMutexGuard", RESOURCE_GUARD, .subject = "lock.*.s"},
    {"tokio::sync::mutex::MappedMutexGuard", RESOURCE_GUARD, .subject = "s.*"},
    {"tokio::sync::mutex::OwnedMappedMutexGuard", RESOURCE_GUARD, .subject = "lock.*.s"},
    {"tokio::sync::rwlock::read_guard::RwLockReadGuard", RESOURCE_GUARD, .subject = "s.*"},
    {"tokio::sync::rwlock::write_guard::RwLockWriteGuard", RESOURCE_GUARD, .subject = "s.*"},
    {"tokio::sync::rwlock::owned_read_guard::OwnedRwLockReadGuard", RESOURCE_GUARD,
     .subject = "lock.*.s"},
    {"tokio::sync::rwlock::owned_write_guard::OwnedRwLockWriteGuard", RESOURCE_GUARD,
     .subject = "lock.*.s"},
    {"tokio::sync::semaphore::SemaphorePermit", RESOURCE_GUARD, .subject = "sem.*.ll_sem"},
    {"tokio::sync::semaphore::OwnedSemaphorePermit", RESOURCE_GUARD, .subject = "sem.*.ll_sem"},
};

const struct resource *resource_of(const struct type *type, enum quarry quarry)
{
    if (quarry == OWNED_FUTURES || type->kind != TYPE_STRUCT || !type->name)
        return NULL;
    for (const struct resource *each = resources; each < resources + COUNT_OF(resources); each++) {
        bool is_sought = each->kind == RESOURCE_ACQUIRE ||
                         (each->kind == RESOURCE_GUARD) == (quarry == HELD_LOCKS);
        if (is_sought && type_is(type, each->type))
            return each;
    }
    return NULL;
}
