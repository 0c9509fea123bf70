// A service of corolib coroutines, for the benchmark.
#include "service.h"

#include <corolib.h>

static CORO_DECLARE(void, read_request, (long client, uint64_t *buffer));

CORO_BEGIN(read_request, await_header, await_body)
{
    if (self->client < 0)
        end_service();
    add_leaf(self);
    if (self->client % 4 == 0)
        CORO_PAUSE(await_header);
    else
        CORO_PAUSE(await_body);
    self->buffer[0] = self->client;
}
CORO_END;

CORO_FORWARD(void, handle_request);
static CORO_DECLARE(void, handle_request, (long client, uint64_t *buffer, long depth), {
    CORO_ALLOCATE(handle_request);
    CORO_ALLOCATE(read_request);
});

CORO_BEGIN(handle_request, await_inner, await_request)
{
    if (self->depth > 1)
        CORO_AWAIT(await_inner, handle_request, self->client, self->buffer, self->depth - 1);
    else
        CORO_AWAIT(await_request, read_request, self->client, self->buffer);
}
CORO_END;

static CORO_DECLARE(void, serve_client, (long client), {
    uint64_t *buffer;
    CORO_ALLOCATE(handle_request);
});

CORO_BEGIN(serve_client, await_reply)
{
    self->buffer = make_ballast();
    CORO_AWAIT(await_reply, handle_request, self->client, self->buffer, service.depth - 2);
    free(self->buffer);
}
CORO_END;

int main(__attribute__((unused)) int argc, char **argv)
{
    start_service(argv);
    struct serve_client_frame **clients = calloc(service.chains + 1, sizeof(void *));
    for (long client = 0; client <= service.chains; client++) {
        clients[client] = CORO_NEW(serve_client, client < service.chains ? client : -1);
        coro_resume(&clients[client]->header);
    }
    free(clients);
}
