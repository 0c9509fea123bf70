/* Reading, writing and closing. Once read from, a stream goes on reading into a backlog: that
 * spares two system calls a request, and is how a hang-up is noticed. */
#include "adapter.h"

#include <string.h>

enum {
    FIRST_BACKLOG = 512,
    BACKLOG_LIMIT = 64 * 1024,
    GUARDED_BACKLOG_LIMIT = 1024 * 1024,
};

/* Apart from the stream, since either may end first. */
struct hangup_guard {
    coro_guard guard;
    coro_scope *scope;
    coro_stream *stream;
};

/* A write that the kernel did not take at once. It has its own copy, so the writer can go. */
struct pending_write {
    uv_write_t request;
    coro_task *writer;
    size_t size;
    char bytes[];
};

coro_stream *coro_stream_create_(uv_loop_t *loop, uv_handle_type type)
{
    coro_stream *stream = CORO_ALLOCATE_(coro_stream);
    if (!stream)
        return NULL;
    memset(stream, 0, sizeof *stream);
    if (type == UV_TCP) {
        uv_tcp_init(loop, &stream->tcp);
        uv_tcp_nodelay(&stream->tcp, 1);
    } else {
        uv_pipe_init(loop, &stream->pipe, 0);
    }
    return stream;
}

static int descriptor_of(const coro_stream *stream)
{
    uv_os_fd_t descriptor = -1;
    uv_fileno(&stream->handle, &descriptor);
    return descriptor;
}

bool coro_stream_withdraw_(coro_task *task)
{
    ((coro_stream *)task->reason.object)->reader = NULL;
    return true;
}

coro_wait coro_stream_block_(coro_stream *stream, coro_wait_kind kind, void *data,
                             bool (*withdraw)(coro_task *task))
{
    stream->reader = coro_current();
    return coro_block((coro_reason){kind, stream, descriptor_of(stream), data, withdraw});
}

static void drop_backlog(struct backlog *backlog)
{
    if (backlog->bytes)
        coro_release(backlog->bytes, backlog->capacity);
    *backlog = (struct backlog){0};
}

static bool make_room(struct backlog *backlog, size_t limit)
{
    size_t used = backlog->end - backlog->start;
    if (backlog->end < backlog->capacity)
        return true;
    if (used >= limit)
        return false;
    size_t capacity = FIRST_BACKLOG;
    while (capacity <= used)
        capacity *= 2;
    char *bytes = coro_allocate(capacity, 1);
    if (!bytes)
        return false;
    if (used)
        memcpy(bytes, backlog->bytes + backlog->start, used);
    drop_backlog(backlog);
    *backlog = (struct backlog){bytes, 0, used, capacity};
    return true;
}

static void offer_buffer(uv_handle_t *handle, size_t suggested, uv_buf_t *out)
{
    (void)suggested;
    coro_stream *stream = (coro_stream *)handle;
    struct backlog *backlog = &stream->backlog;
    if (stream->reader)
        *out = stream->buffer;
    else if (make_room(backlog, stream->guard ? GUARDED_BACKLOG_LIMIT : BACKLOG_LIMIT))
        *out = (uv_buf_t){backlog->bytes + backlog->end, backlog->capacity - backlog->end};
    else
        *out = (uv_buf_t){0};
}

static int why_deaf(const coro_stream *stream)
{
    if (stream->end)
        return -ECONNRESET;
    return stream->backlog.end - stream->backlog.start < GUARDED_BACKLOG_LIMIT ? -ENOMEM : -ENOBUFS;
}

static void on_read(uv_stream_t *handle, ssize_t count, const uv_buf_t *buffer)
{
    (void)buffer;
    coro_stream *stream = (coro_stream *)handle;
    if (count < 0) {
        uv_read_stop(handle);
        stream->is_reading = false;
        if (count != UV_ENOBUFS)
            stream->end = (int)count;
    }
    if (count != 0 && stream->reader) {
        *(size_t *)stream->reader->reason.data = count > 0 ? (size_t)count : 0;
        ready_reader(stream, count > 0 || count == UV_EOF ? 0 : (int)count);
    } else if (count > 0) {
        stream->backlog.end += (size_t)count;
    }
    if (count < 0 && stream->guard)
        coro_scope_interrupt(stream->guard->scope, why_deaf(stream));
}

static int start_reading(coro_stream *stream)
{
    int error = stream->is_reading ? 0 : uv_read_start(&stream->stream, offer_buffer, on_read);
    stream->is_reading = !error;
    return error;
}

coro_wait coro_read(coro_stream *stream, void *buffer, size_t size, size_t *count)
{
    if (coro_cancelled())
        return coro_done(-ECANCELED);
    if (stream->reader || size == 0)
        return coro_done(stream->reader ? -EBUSY : -EINVAL);
    coro_require_lasting(buffer);
    struct backlog *backlog = &stream->backlog;
    size_t kept = backlog->end - backlog->start;
    *count = kept < size ? kept : size;
    if (kept) {
        memcpy(buffer, backlog->bytes + backlog->start, *count);
        backlog->start += *count;
        if (backlog->start == backlog->end)
            drop_backlog(backlog);
        return coro_done(0);
    }
    if (stream->end)
        return coro_done(stream->end == UV_EOF ? 0 : stream->end);
    int error = start_reading(stream);
    if (error)
        return coro_done(error);
    stream->buffer = (uv_buf_t){buffer, size};
    return coro_stream_block_(stream, CORO_WAIT_READ, count, coro_stream_withdraw_);
}

static void free_write(struct pending_write *pending)
{
    coro_release(pending, sizeof *pending + pending->size);
}

static void on_written(uv_write_t *request, int status)
{
    struct pending_write *pending = OWNER_OF(request, struct pending_write, request);
    if (pending->writer)
        coro_ready(pending->writer, status == UV_ECANCELED ? -EBADF : status);
    free_write(pending);
}

static bool withdraw_write(coro_task *task)
{
    ((struct pending_write *)task->reason.data)->writer = NULL;
    return true;
}

coro_wait coro_write(coro_stream *stream, const void *bytes, size_t size)
{
    if (coro_cancelled())
        return coro_done(-ECANCELED);
    int taken = size ? uv_try_write(&stream->stream, &(uv_buf_t){(char *)bytes, size}, 1) : 0;
    if (taken < 0 && taken != UV_EAGAIN)
        return coro_done(taken);
    size_t rest = taken > 0 ? size - (size_t)taken : size;
    if (rest == 0)
        return coro_done(0);

    struct pending_write *pending =
        coro_allocate(sizeof *pending + rest, _Alignof(struct pending_write));
    if (!pending)
        return coro_done(-ENOMEM);
    *pending = (struct pending_write){.writer = coro_current(), .size = rest};
    memcpy(pending->bytes, (const char *)bytes + (size - rest), rest);
    int error = uv_write(&pending->request, &stream->stream, &(uv_buf_t){pending->bytes, rest}, 1,
                         on_written);
    if (error) {
        free_write(pending);
        return coro_done(error);
    }
    return coro_block(
        (coro_reason){CORO_WAIT_WRITE, stream, descriptor_of(stream), pending, withdraw_write});
}

static void release_guard(coro_guard *base)
{
    struct hangup_guard *guard = OWNER_OF(base, struct hangup_guard, guard);
    if (guard->stream)
        guard->stream->guard = NULL;
    coro_release(guard, sizeof *guard);
}

int coro_guard_hangup(coro_scope *scope, coro_stream *stream)
{
    if (stream->guard)
        return -EBUSY;
    struct hangup_guard *guard = CORO_ALLOCATE_(struct hangup_guard);
    if (!guard)
        return -ENOMEM;
    *guard = (struct hangup_guard){{.release = release_guard}, scope, stream};
    stream->guard = guard;
    coro_scope_add_guard(scope, &guard->guard);
    if (stream->end || start_reading(stream))
        coro_scope_interrupt(scope, -ECONNRESET);
    return 0;
}

int coro_stream_shutdown(coro_stream *stream)
{
    return shutdown(descriptor_of(stream), SHUT_WR) == 0 ? 0 : -errno;
}

static void free_stream(uv_handle_t *handle)
{
    coro_stream *stream = (coro_stream *)handle;
    drop_backlog(&stream->backlog);
    coro_release(stream, sizeof *stream);
}

void coro_stream_close(coro_stream *stream)
{
    if (!stream)
        return;
    if (stream->reader)
        ready_reader(stream, -EBADF);
    if (stream->guard)
        stream->guard->stream = NULL;
    uv_close(&stream->handle, free_stream);
}
