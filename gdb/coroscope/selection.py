"""Logical backtraces, how their frames match GDB's, and which of them the user has selected."""

from __future__ import annotations

import contextlib
import itertools
from collections.abc import Iterator
from typing import Any, NamedTuple

import gdb

from . import addresses, changes, engine, threads

THREAD = "thread"


class Place(NamedTuple):
    """What tells one native frame from all others, in GDB's stack and in the engine's."""

    pc: int
    sp: int
    inline_depth: int


class Frame(NamedTuple):
    chain: str  # THREAD, or a coroutine's address
    number: int
    function: str
    file: str | None
    line: int | None
    native: Place | None  # None in a suspended coroutine
    cfa: int  # the canonical frame address; 0 if there is none
    entry: int  # of a stackless coroutine's resume function; else 0
    address: int | None  # None unless it is a coroutine; 0 if its frame was not found
    is_worth_entering: bool  # a step should stop in it
    runs_coroutines: bool  # it is a method of a promise or an awaiter

    @property
    def is_stackless(self) -> bool:
        return self.entry != 0


class Chain(NamedTuple):
    frames: list[Frame]
    thread: int | None  # the kernel's id of the thread that runs it
    address: int | None  # of the coroutine that it was named by


def _frame(chain: str, number: int, facts: Any) -> Frame:
    native = Place(**facts["native"]) if "native" in facts else None
    source = facts["function"], facts["file"], facts["line"]
    coroutine = facts.get("entry", 0), facts.get("address")
    kinds = facts.get("is_worth_entering", False), facts.get("runs_coroutines", False)
    return Frame(chain, number, *source, native, facts["cfa"], *coroutine, *kinds)


def read_chain(name: str, warn: bool = False) -> Chain:
    answer = engine.query("frames", name, selected_thread_only=name == THREAD, warn=warn)
    name = addresses.text(answer["address"]) if answer["address"] else name
    frames = [_frame(name, number, facts) for number, facts in enumerate(answer["frames"])]
    return Chain(frames, answer["thread"], answer["address"])


def place_of(frame: gdb.Frame) -> Place | None:
    """None for a frame that GDB has made up to stand for a tail call."""
    depth = 0
    while frame.type() == gdb.INLINE_FRAME:
        frame, depth = frame.older(), depth + 1
    if frame.type() == gdb.TAILCALL_FRAME:
        return None
    return Place(frame.pc(), threads.register(frame, "sp"), depth)


def gdb_frames(frame: gdb.Frame | None) -> Iterator[gdb.Frame]:
    while frame:
        yield frame
        frame = frame.older()


def real_frame(frame: Frame) -> gdb.Frame | None:
    """GDB's own, if it has one: it has none on a fiber's stack, or before an inlined call."""
    if not frame.native or frame.chain != THREAD:
        return None
    pc = frame.native.pc
    candidates = itertools.chain([gdb.selected_frame()], gdb_frames(gdb.newest_frame()))
    return next((f for f in candidates if f.pc() == pc and place_of(f) == frame.native), None)


class _Choice(NamedTuple):
    chain: str
    number: int
    circumstances: object


_choice: _Choice | None = None


def _circumstances() -> object:
    """A choice lasts until the inferior runs, or the user selects another thread or frame."""
    thread = threads.selected()
    frame = gdb.selected_frame() if thread and thread.is_stopped() else None
    return changes.runs, thread, frame and frame.level()


def choose(frame: Frame | None) -> None:
    global _choice
    _choice = _Choice(frame.chain, frame.number, _circumstances()) if frame else None


def _valid_choice() -> _Choice | None:
    if _choice and _choice.circumstances != _circumstances():
        choose(None)
    return _choice


def chosen_chain() -> str:
    choice = _valid_choice()
    return choice.chain if choice else THREAD


def _nearest(frames: list[Frame]) -> Frame:
    """The frame for GDB's selected one or, if `coro bt` leaves that out, for one further out."""
    by_place = {frame.native: frame for frame in frames if frame.native}
    places = map(place_of, gdb_frames(gdb.selected_frame()))
    return next((by_place[place] for place in places if place in by_place), frames[0])


def current() -> tuple[Chain, Frame]:
    choice = _valid_choice()
    try:
        chain = read_chain(choice.chain if choice else THREAD)
    except gdb.GdbError:
        choose(None)
        raise
    if not chain.frames:
        raise gdb.GdbError("coro: this thread's stack cannot be read; try `coro bt --all`")
    if choice and choice.number < len(chain.frames):
        return chain, chain.frames[choice.number]
    return chain, _nearest(chain.frames)


def running_coroutine() -> Frame | None:
    """The one whose code the selected thread is at, perhaps in a function that it has inlined."""
    frames = read_chain(THREAD).frames
    return next((f for f in frames if f.is_stackless and f.cfa == frames[0].cfa), None)


@contextlib.contextmanager
def kept() -> Iterator[None]:
    """Puts both the logical selection and GDB's own back afterwards."""
    global _choice
    choice = _valid_choice()
    try:
        with threads.selection_kept():
            yield
    finally:
        _choice = choice


def address_in(value: gdb.Value) -> int:
    """The frame that a number, a pointer or a handle names, or that a typed frame is."""
    while True:
        kind = value.type.strip_typedefs()
        if kind.code in (gdb.TYPE_CODE_REF, gdb.TYPE_CODE_RVALUE_REF):
            value = value.referenced_value()
            continue
        if kind.code != gdb.TYPE_CODE_STRUCT:
            return int(value)
        members = [field for field in kind.fields() if hasattr(field, "bitpos")]
        members = [field for field in members if not field.is_base_class or field.type.fields()]
        if len(members) != 1:
            if value.address is None:
                raise gdb.GdbError("coro: that is no coroutine's frame, address or handle")
            return int(value.address)
        value = value[members[0]]
