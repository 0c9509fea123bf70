"""A coroutine's address. One that shares it with an outer one has a suffix, as in 0x5610a0/2,
which the engine keeps in the top byte of the number."""

from __future__ import annotations

_SUFFIX_SHIFT = 56


def in_memory(address: int) -> int:
    return address & ((1 << _SUFFIX_SHIFT) - 1)


def text(address: int) -> str:
    suffix = address >> _SUFFIX_SHIFT
    return f"{in_memory(address):#x}/{suffix}" if suffix else f"{address:#x}"
