// Two awaits in a row make three states: the start and two labels.
#include <corolib.h>
#include <stdio.h>

static CORO_DECLARE(int, fetch, (int key));

CORO_BEGIN(fetch, await_network)
{
    CORO_PAUSE(await_network);
    CORO_RETURN(self->key * 10);
}
CORO_END;

static CORO_DECLARE(int, add_two, (int a, int b), {
    int first;
    CORO_EMBED(fetch);
});

CORO_BEGIN(add_two, await_first, await_second)
{
    CORO_AWAIT(await_first, fetch, self->a);
    self->first = self->fetch.result;
    CORO_AWAIT(await_second, fetch, self->b);
    CORO_RETURN(self->first + self->fetch.result);
}
CORO_END;

int main(void)
{
    struct add_two_frame frame;
    CORO_INIT(&frame, add_two, 1, 2);
    do
        puts("resuming");
    while (coro_resume(&frame.header) == CORO_SUSPENDED);
    printf("%d\n", frame.result);
    coro_destroy(&frame.header);
    return 0;
}
