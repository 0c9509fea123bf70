#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "base/vector.h"
#include "engine/engine.h"

struct error *engine_launch_gdb(size_t count, char *const *arguments)
{
    SCOPED_FREE char *self = realpath("/proc/self/exe", NULL);
    if (!self)
        return error_new("cannot tell where coro is installed: %s; mount /proc", strerror(errno));
    int bin_length = (int)(strrchr(self, '/') - self);
    SCOPED_FREE char *wanted =
        must_format("%.*s/../share/coroscope/gdb/coroscope-gdb.py", bin_length, self);
    SCOPED_FREE char *script = realpath(wanted, NULL);
    if (!script)
        return error_new("the GDB extension is not at %s; install coroscope again", wanted);

    char *gdb = getenv("CORO_GDB");
    if (!gdb || !*gdb)
        gdb = "gdb";
    // Ours come first: after --args the rest belongs to the program. With -ix the commands exist
    // before any of the user's own run.
    char *ours[] = {gdb, "-ix", script};
    SCOPED_FREE char **words = must_allocate(COUNT_OF(ours) + count + 1, sizeof(char *));
    memcpy(words, ours, sizeof(ours));
    for (size_t i = 0; i < count; i++)
        words[COUNT_OF(ours) + i] = arguments[i];
    execvp(gdb, words);
    return error_new("cannot run %s: %s; install GDB, or name it in CORO_GDB", gdb,
                     strerror(errno));
}
