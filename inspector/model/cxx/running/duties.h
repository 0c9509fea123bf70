// What is a native frame doing to a C++ coroutine? The model's table for `doctor`.
#pragma once

#include "model/postmortem.h"

extern const struct postmortem_ops cxx_postmortem;
