// fibers COUNT DEPTH: aborts with that many fibers suspended, in one of the styles of switches.h.
#undef _FORTIFY_SOURCE
#include "../fixtures/fiber/switches.h"

enum {
    STACK_SIZE = 16 * 1024
};

static struct context scheduler, *current;
static long depth;

__attribute__((noinline)) static void descend(long left)
{
    if (left > 1)
        descend(left - 1);
    else
        SWITCH(current, &scheduler);
    __asm__ volatile("" ::: "memory");
}

static void serve(void)
{
    descend(depth - 1);
    abort();
}

int main(__attribute__((unused)) int count, char **arguments)
{
    long fibers = strtol(arguments[1], NULL, 10);
    depth = strtol(arguments[2], NULL, 10);
    struct context *contexts = calloc(fibers, sizeof(*contexts));
    for (current = contexts; current < contexts + fibers; current++)
        enter(&scheduler, current, malloc(STACK_SIZE), STACK_SIZE, serve);
    abort();
}
