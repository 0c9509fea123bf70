#include "report/probably_dead_report.h"

#include <inttypes.h>

void print_probably_dead(struct output *output, uint64_t count)
{
    if (count > 0)
        output_format(output,
                      "\nNot counted: %" PRIu64
                      " frame%s probably dead, since nothing points to %s. "
                      "`coro list` shows %s.\n",
                      count, count == 1 ? " that is" : "s that are", count == 1 ? "it" : "them",
                      count == 1 ? "it" : "them");
}
