#include <stdio.h>

#include "command/command.h"
#include "engine/engine.h"

int engine_serve(void)
{
    fputs("coro: the engine answers no request yet\n", stderr);
    return EXIT_UNUSABLE;
}
