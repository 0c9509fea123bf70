/* corolib: stackless coroutines for C that a debugger can read. See corolib(3). */
#ifndef COROLIB_H
#define COROLIB_H

#include "corolib/frame.h"
#include "corolib/sync.h"
#include "corolib/syntax.h"
#include "corolib/task.h"

#endif
