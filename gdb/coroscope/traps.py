"""Breakpoints that the user does not see, and what a hit at a coroutine's entry points means."""

from __future__ import annotations

import contextlib
import enum
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import gdb

from . import threads
from .command import errors_reported

_RETURN_ADDRESS_SIZE = 8


def decide(should_stop: Callable[[], bool]) -> bool:
    """For a breakpoint's stop(), from which GDB would print a traceback. An error stops."""
    with errors_reported():
        return should_stop()
    return True


class Trap(gdb.Breakpoint):
    def __init__(self, location: str, should_stop: Callable[[], bool]) -> None:
        self._should_stop = should_stop
        self._inferior = gdb.selected_inferior()
        super().__init__(location, internal=True)
        self.silent = True

    def stop(self) -> bool:
        return gdb.selected_inferior() == self._inferior and decide(self._should_stop)


def is_safe(address: int) -> bool:
    """Where GCC has inlined a resume function into its start-up code, GDB 13 takes some of the
    one's blocks for the other's. If that has a cold part, a breakpoint there ends GDB with an
    internal error."""
    blocks = []
    with contextlib.suppress(RuntimeError):
        block = gdb.current_progspace().block_for_pc(address)
        while block and not block.is_static:
            blocks.append(block)
            block = block.superblock
    if all(block.start <= address < block.end for block in blocks):
        return True
    ends = blocks[-1].start, blocks[-1].end - 1
    return not any(".cold" in gdb.execute(f"info symbol {at}", to_string=True) for at in ends)


def delete_all(breakpoints: Iterable[gdb.Breakpoint]) -> None:
    """Even if Ctrl-C comes meanwhile."""
    left = list(breakpoints)
    while left:
        try:
            if left[-1].is_valid():
                left[-1].delete()
            left.pop()
        except KeyboardInterrupt:
            continue


def stack_pointer() -> int:
    return threads.register(gdb.newest_frame(), "sp")


class Activation(NamedTuple):
    """One call of a function."""

    thread: gdb.InferiorThread
    cfa: int  # the canonical frame address
    return_address: int


class Event(enum.Enum):
    RESUMED = enum.auto()
    DESTROYED = enum.auto()


class Site:
    """Where the coroutines of one type are resumed and destroyed."""

    def __init__(self, facts: Any) -> None:
        self.entry: int = facts["entry"]
        self.destroy_entries: list[int] = facts["destroy_entries"]
        self._facts = facts

    def addresses(self) -> set[int]:
        return {self.entry, *self.destroy_entries}

    def frame(self) -> int:
        """At one of the addresses: the frame that is being entered."""
        return threads.untagged(threads.register(gdb.newest_frame(), self._facts["frame_register"]))

    def activation(self) -> Activation:
        """Of the innermost function, at its first instruction or its last."""
        cfa, link = stack_pointer(), self._facts.get("link_register")
        if link:
            caller = threads.register(gdb.newest_frame(), link)
            return Activation(gdb.selected_thread(), cfa, caller)
        pushed = gdb.selected_inferior().read_memory(cfa, _RETURN_ADDRESS_SIZE)
        return Activation(
            gdb.selected_thread(), cfa + _RETURN_ADDRESS_SIZE, int.from_bytes(pushed, "little")
        )

    def is_destroying(self) -> bool:
        """At `entry`."""
        name = self._facts.get("mode_register")
        mode = threads.register(gdb.newest_frame(), name) & 0xFFFFFFFF if name else None
        return name is not None and mode == self._facts["destroy_mode"]

    def event(self, pc: int, coroutine: int) -> Event | None:
        if pc not in self.addresses() or self.frame() != coroutine:
            return None
        return Event.DESTROYED if pc != self.entry or self.is_destroying() else Event.RESUMED
