"""The peer: a GDB script that merges await chains, given the list of their innermost frames.

It looks up each type once, and reads three fields of each frame.
"""

import collections
import functools

import gdb

WORDS = gdb.lookup_type("unsigned long").pointer()


@functools.cache
def frame_pointer_type(resume):
    """From GCC's resume function; None for the no-op coroutine that ends a chain."""
    block = gdb.block_for_pc(resume)
    while block and not block.superblock.is_static:
        block = block.superblock
    return next((symbol.type for symbol in block or () if symbol.name == "frame_ptr"), None)


def cxx_chain(frame):
    while (pointer := frame_pointer_type(resume := int(frame.cast(WORDS)[0]))) is not None:
        fields = frame.cast(pointer).dereference()
        yield resume, int(fields["_Coro_resume_index"])
        frame = fields["_Coro_promise"]["continuation"]["_M_fr_ptr"]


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
