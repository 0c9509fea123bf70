// An await in a loop is one label, however often it is passed: the counter is in the frame.
#include <corolib.h>
#include <stdio.h>

static CORO_DECLARE(int, sum_ticks, (int count), {
    int i;
    int sum;
});

CORO_BEGIN(sum_ticks, await_tick)
{
    for (self->i = 1; self->i <= self->count; self->i++) {
        CORO_PAUSE(await_tick);
        self->sum += self->i;
    }
    CORO_RETURN(self->sum);
}
CORO_END;

int main(void)
{
    struct sum_ticks_frame ticks;
    CORO_INIT(&ticks, sum_ticks, 3);
    for (int status = CORO_SUSPENDED; status == CORO_SUSPENDED;) {
        puts("tick");
        status = coro_resume(&ticks.header);
    }
    printf("%d\n", ticks.result);
    coro_destroy(&ticks.header);
    return 0;
}
