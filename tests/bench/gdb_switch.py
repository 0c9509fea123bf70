"""The peer for fibers: a GDB script that loads each one's registers into a live process."""

import collections
import time

import gdb

# Their places in a ucontext_t.
SAVED = {"r12": 4, "r13": 5, "r14": 6, "r15": 7, "rbp": 10, "rbx": 11, "rsp": 15, "rip": 16}


def backtrace():
    frame = gdb.newest_frame()
    while frame:
        yield frame.pc()
        frame = frame.older()


start = time.perf_counter()
contexts = gdb.parse_and_eval("contexts")
groups = collections.Counter()
for index in range(int(gdb.parse_and_eval("$fibers"))):
    saved = contexts[index]["uc_mcontext"]["gregs"]
    for name, place in SAVED.items():
        gdb.execute(f"set ${name} = {int(saved[place])}")
    groups[tuple(backtrace())] += 1
print(f"{max(groups.values())} fibers in {time.perf_counter() - start}")
