// What a suspended C++ coroutine waits for, as far as its awaiter tells.
#pragma once

#include "model/cxx/links/plan.h"

// Finds the pointer in an awaiter to the object that it waits on.
void waits_plan_awaiter(const struct type *awaiter, struct awaiter_plan *plan);

enum wait_kind kind_by_name(const struct type *type);
