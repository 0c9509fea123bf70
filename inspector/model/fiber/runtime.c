#include "model/stackful.h"

bool is_runtime_module(const struct module *module)
{
    static const char *const prefixes[] = {
        "libc.so",    "libc-2.",    "libpthread.so", "libpthread-2.", "libm.so",
        "ld-linux",   "ld-2.",      "libstdc++.so",  "libgcc_s.so",   "libc++.so",
        "libasan.so", "libtsan.so", "linux-vdso",    "libc++abi.so",  "[vdso]",
    };
    for (size_t i = 0; module && module->path && i < COUNT_OF(prefixes); i++)
        if (starts_with(path_name(module->path), prefixes[i]))
            return true;
    return false;
}
