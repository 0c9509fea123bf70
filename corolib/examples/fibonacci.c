// A generator keeps its locals between values, and runs only when the next is wanted.
#include <corolib.h>
#include <stdio.h>

static CORO_GENERATOR(long, fibonacci, (long limit), { long current, next; });

CORO_BEGIN(fibonacci, yield_number)
{
    for (self->next = 1; self->current <= self->limit;) {
        CORO_YIELD(yield_number, self->current);
        long sum = self->current + self->next;
        self->current = self->next;
        self->next = sum;
    }
}
CORO_END;

int main(void)
{
    struct fibonacci_frame numbers;
    CORO_INIT(&numbers, fibonacci, 5);
    puts("Fibonacci numbers up to 5:");
    while (CORO_NEXT(&numbers) == CORO_SUSPENDED)
        printf("%ld\n", numbers.value);
    coro_destroy(&numbers.header);
    return 0;
}
