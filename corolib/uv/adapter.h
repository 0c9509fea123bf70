/* Shared between the adapter's files. */
#ifndef COROLIB_UV_ADAPTER_H
#define COROLIB_UV_ADAPTER_H

#include <corolib/uv.h>

#define OWNER_OF(pointer, type, member) ((type *)(void *)((char *)(pointer)-offsetof(type, member)))

/* Bytes that came while no task was reading. */
struct backlog {
    char *bytes;
    size_t start, end, capacity;
};

struct coro_stream {
    union {
        uv_handle_t handle;
        uv_stream_t stream;
        uv_tcp_t tcp;
        uv_pipe_t pipe;
    };
    uv_connect_t connection;
    coro_task *reader; /* or the task that accepts or connects */
    uv_buf_t buffer;   /* the reader's */
    struct backlog backlog;
    int end; /* UV_EOF, or the error that follows the backlog */
    bool is_reading;
    bool has_client; /* libuv holds one, to be accepted */
    struct hangup_guard *guard;
};

/* The loop of a scheduler, which must be a coro_uv's. */
CORO_HIDDEN_ uv_loop_t *coro_uv_loop_(coro_scheduler *scheduler);
CORO_HIDDEN_ uv_loop_t *coro_uv_current_loop_(void);

/* NULL if it cannot be allocated. */
CORO_HIDDEN_ coro_stream *coro_stream_create_(uv_loop_t *loop, uv_handle_type type);
/* Makes the running task the stream's reader. */
CORO_HIDDEN_ coro_wait coro_stream_block_(coro_stream *stream, coro_wait_kind kind, void *data,
                                          bool (*withdraw)(coro_task *task));
CORO_HIDDEN_ bool coro_stream_withdraw_(coro_task *task);

static inline void ready_reader(coro_stream *stream, int status)
{
    coro_task *task = stream->reader;
    stream->reader = NULL;
    coro_ready(task, status);
}

#endif
