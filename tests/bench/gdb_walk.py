"""The peer: a GDB script that merges await chains, given the list of their innermost frames.

It is the fastest that we could write: it makes no gdb.Value for a frame, but reads the raw bytes
that it needs at once. It is told the layouts, which coro has to work out.
"""

import collections
import struct

import gdb

read = gdb.selected_inferior().read_memory
# GCC's and Clang's frames: the resume function, the destroy function, and then the continuation.
# It does not read the index, so unlike coro it cannot tell two awaits in one function apart.
cxx_words = struct.Struct("Q8xQ").unpack
corolib_words = struct.Struct("QQ").unpack


def cxx_chain(frame, end):
    chain = []
    while frame != end:
        resume, frame = cxx_words(read(frame, 24))
        chain.append(resume)
    return tuple(chain)


def corolib_chain(frame, _):
    chain, previous = [], 0
    while frame != previous:
        previous = frame
        state, frame = corolib_words(read(frame, 16))
        chain.append(state)
    return tuple(chain)


is_corolib = gdb.lookup_static_symbol("coro_header") is not None
chain = corolib_chain if is_corolib else cxx_chain
end = 0 if is_corolib else int(gdb.parse_and_eval("(unsigned long)chain_end"))
count = int(gdb.parse_and_eval("leaf_count"))
leaves = struct.unpack(f"{count}Q", read(int(gdb.parse_and_eval("leaves")), 8 * count))
groups = collections.Counter(chain(leaf, end) for leaf in leaves)
print(f"{sum(size for frames, size in groups.items() if len(frames) == 3)} chains of 3")
