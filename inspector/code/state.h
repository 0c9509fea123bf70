// What the machine's two files share. Private to this folder.
#pragma once

#include "code/machine.h"

// What a step leaves in a register.
static inline struct term term_of_step(uint32_t step, unsigned number)
{
    return (struct term){.origin = ORIGIN_STEP + step * ORIGINS_PER_STEP + number};
}

void store_slot(struct machine *machine, int64_t offset, struct term term);

// From now on, whatever points where `place` does points to the frame.
void adopt_frame(struct machine *machine, struct term place);
