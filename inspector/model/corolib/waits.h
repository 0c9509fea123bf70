// What a suspended corolib coroutine waits for.
#pragma once

#include "model/model.h"

bool corolib_wait(struct model *model, const struct coroutine *coroutine, bool describe,
                  struct arena *arena, struct wait *out);
