// Where does a ucontext_t that glibc has saved, or that makecontext() has made up, go on?
#pragma once

#include "code/host.h"
#include "processor/registers.h"

// Only the registers that a call preserves are known.
struct registers ucontext_caller(const struct code_host *code,
                                 const struct saved_ucontext *context);
