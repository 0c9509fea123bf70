// What is a task called when there is no async state to name it: it has finished, its future is
// written by hand, or the program has too little debug info?
#pragma once

#include "model/rust/tasks.h"

// NULL if it cannot be told. It lasts as long as the model.
const char *task_name(struct rust *rust, const struct task_kind *kind);

// The same from the spelling of a future's type.
const char *future_name(struct rust *rust, const char *spelling);
