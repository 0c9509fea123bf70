#include "target/backend.h"

struct error *process_open(struct target *target)
{
    return error_new("cannot attach to process %d; take its core with gcore", target->options.pid);
}
