#!/bin/sh
# dump-core.sh FOLDER PROGRAM [ARGUMENT]...
# Runs a program that dies of a signal, in FOLDER, and leaves its `core` and its `output` there.
# The kernel writes the core, unless it would send it elsewhere or WITH_GDB is set.
cd "$1" || exit
shift
rm -f core core.[0-9]*

if [ -z "${WITH_GDB:-}" ] && grep -qxE 'core(\.%p)?' /proc/sys/kernel/core_pattern &&
    ulimit -c unlimited 2>/dev/null; then
    "$@" >output
    for core in core.[0-9]*; do [ ! -f "$core" ] || mv "$core" core; done
else
    gdb -nx -q -batch -iex 'set debuginfod enabled off' -ex 'set disable-randomization off' \
        -ex 'handle SIGUSR1 SIGUSR2 nostop' -ex run -ex 'gcore core' \
        --args /bin/sh -c 'exec "$@" >output' sh "$@" >gdb.log 2>&1
fi
[ -f core ] || { echo "$* left no core in $PWD" >&2; exit 1; }
