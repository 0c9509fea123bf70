"""The registers of a live inferior's threads, by the names that the engine asks for."""

from __future__ import annotations

import contextlib
import signal
from collections.abc import Iterator
from typing import NamedTuple

import gdb

from . import changes
from .channel import Word

_WORD = (1 << 64) - 1

_DEBUGGER_SIGNALS = {signal.SIGTRAP, signal.SIGSTOP, signal.SIGINT}
_FAULTS = {signal.SIGSEGV, signal.SIGBUS, signal.SIGILL, signal.SIGFPE}


class Registers(NamedTuple):
    """Those that the engine wants, as its table of the processor names them."""

    words: tuple[str, ...]
    vectors: tuple[str, ...]
    halves: tuple[str, ...]  # the members that lead from a vector to its two words


def selected() -> gdb.InferiorThread | None:
    try:
        return gdb.selected_thread()
    except SystemError:  # in non-stop mode, it may have exited
        return None


def kernel_id(thread: gdb.InferiorThread) -> int:
    # Some remote stubs give it as the thread id, and none as the LWP.
    pid, lwp, tid = thread.ptid
    return int(lwp or tid or pid)


def register(frame: gdb.Frame, name: str) -> int:
    return int(frame.read_register(name)) & _WORD


def untagged(pointer: int) -> int:
    """Without its top byte, which no address uses."""
    return pointer & _WORD >> 8


@contextlib.contextmanager
def selection_kept() -> Iterator[None]:
    thread = selected()
    frame = gdb.selected_frame() if thread and thread.is_stopped() else None
    try:
        yield
    finally:
        if thread and thread.is_valid():
            thread.switch()
        if frame and frame.is_valid():
            frame.select()


def _known_register(frame: gdb.Frame, name: str) -> Word:
    try:
        return register(frame, name)
    except (gdb.error, ValueError):
        return ""


def _vectors(frame: gdb.Frame, wanted: Registers) -> bytes:
    try:
        halves = [frame.read_register(name) for name in wanted.vectors]
        for member in wanted.halves:
            halves = [vector[member] for vector in halves]
        return b"".join((int(h[i]) & _WORD).to_bytes(8, "little") for h in halves for i in (0, 1))
    except (gdb.error, ValueError):
        return b""


def _signal() -> list[Word]:
    """Its number and the faulting address, unless it is only how a debugger stops a thread."""
    try:
        details = gdb.convenience_variable("_siginfo")
        number = int(details["si_signo"])
        if number in _FAULTS and int(details["si_code"]) in range(1, 0x80):
            return [number, int(details["_sifields"]["_sigfault"]["si_addr"])]
        return [0 if number in _DEBUGGER_SIGNALS else number, ""]
    except (gdb.error, TypeError):
        return [0, ""]


def _describe(thread: gdb.InferiorThread, wanted: Registers) -> list[Word]:
    if thread != selected():
        thread.switch()
    frame = gdb.newest_frame()
    return [
        kernel_id(thread),
        thread.name or "",
        *_signal(),
        *(_known_register(frame, name) for name in wanted.words),
        _vectors(frame, wanted),
    ]


_remembered: dict[int, list[Word]] = {}
_remembered_at = -1
_wanted: Registers | None = None  # as the engine last asked


def remember_others() -> list[list[Word]]:
    """Describes the stopped threads that are not selected, reading each once until it changes.

    That takes switching to it, which GDB 13 does not survive while it prints a filtered frame."""
    global _remembered_at
    if not _wanted:
        return []
    if _remembered_at != changes.other_threads:
        _remembered.clear()
        _remembered_at = changes.other_threads
    current = selected()
    others = [t for t in gdb.selected_inferior().threads() if t != current and t.is_stopped()]
    unread = [thread for thread in others if thread.global_num not in _remembered]
    if unread:
        with selection_kept():
            _remembered.update((thread.global_num, _describe(thread, _wanted)) for thread in unread)
    return [_remembered[thread.global_num] for thread in sorted(others, key=lambda t: int(t.num))]


def describe(registers: Registers, selected_only: bool) -> list[Word]:
    """How many threads are running, then each stopped one, the selected one first."""
    global _wanted
    if registers != _wanted:
        _remembered.clear()
        _wanted = registers
    current = selected()
    wanted = [current] if selected_only else gdb.selected_inferior().threads()
    described = []
    # While a breakpoint's condition is tested, its thread is said to run but can be read.
    with contextlib.suppress(gdb.error):
        described += [_describe(current, registers)] if current else []
    described += [] if selected_only else remember_others()
    return [len(wanted) - len(described), *(word for each in described for word in each)]
