"""The peer: a GDB script that merges await chains, given the list of their innermost frames.

It looks up each type once, and reads three fields of each frame.
"""

import collections
import functools

import gdb

WORDS = gdb.lookup_type("unsigned long").pointer()
# The resume function's variable, then the index and the promise, for GCC and for Clang.
CXX_NAMES = [
    ("frame_ptr", "_Coro_resume_index", "_Coro_promise"),
    ("__coro_frame", "__coro_index", "__promise"),
]


@functools.cache
def cxx_layout(resume):
    block = gdb.block_for_pc(resume)
    while block and not block.superblock.is_static:
        block = block.superblock
    for symbol in block or ():
        for variable, index, promise in CXX_NAMES:
            if symbol.name == variable:
                is_pointer = symbol.type.strip_typedefs().code == gdb.TYPE_CODE_PTR
                return symbol.type if is_pointer else symbol.type.pointer(), index, promise
    return None


def cxx_chain(frame):
    while layout := cxx_layout(resume := int(frame.cast(WORDS).dereference())):
        pointer, index, promise = layout
        fields = frame.cast(pointer).dereference()
        yield resume, int(fields[index])
        frame = fields[promise]["continuation"]["_M_fr_ptr"]


def corolib_chain(frame):
    frame = frame.cast(HEADER)
    while True:
        yield int(frame["state"])
        following = frame["continuation"]
        if following == frame:
            return
        frame = following


is_corolib = gdb.lookup_static_symbol("coro_header") is not None
HEADER = gdb.lookup_type("coro_header").pointer() if is_corolib else None
chain = corolib_chain if is_corolib else cxx_chain
leaves = gdb.parse_and_eval("leaves")
count = int(gdb.parse_and_eval("leaf_count"))
groups = collections.Counter(tuple(chain(leaves[i])) for i in range(count))
for frames, size in groups.most_common():
    print(f"{size} chains of {len(frames)}")
