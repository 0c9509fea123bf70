// The inferior that GDB has selected, as a target.
#pragma once

#include "base/arena.h"
#include "target/debugger/channel.h"
#include "target/target.h"

// Asks GDB what it is debugging. A core on this machine, or a program that is not running, is
// opened as the shell would open it. The channel and the arena must outlive the target, and there
// can be only one such target at a time.
MUST_CHECK struct error *debugger_open(struct channel *channel, struct arena *arena,
                                       struct target **out);
