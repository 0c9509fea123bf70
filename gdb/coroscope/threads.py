"""The registers of a live inferior's threads, in the order that the engine reads them."""

from __future__ import annotations

import contextlib
import signal
from collections.abc import Iterator, Sequence

import gdb

from .channel import Word

ARCHITECTURE = "i386:x86-64"
_SYSTEM_CALL, _THREAD_POINTER = "orig_rax", "fs_base"
_VECTORS = [f"xmm{number}" for number in range(16)]
_WORD = (1 << 64) - 1

_DEBUGGER_SIGNALS = {signal.SIGTRAP, signal.SIGSTOP, signal.SIGINT}
_FAULTS = {signal.SIGSEGV, signal.SIGBUS, signal.SIGILL, signal.SIGFPE}


def kernel_id(thread: gdb.InferiorThread) -> int:
    # Some remote stubs give it as the thread id, and none as the LWP.
    pid, lwp, tid = thread.ptid
    return int(lwp or tid or pid)


def register(frame: gdb.Frame, name: str) -> int:
    return int(frame.read_register(name)) & _WORD


@contextlib.contextmanager
def selection_kept() -> Iterator[None]:
    thread = gdb.selected_thread()
    frame = gdb.selected_frame() if thread and thread.is_stopped() else None
    try:
        yield
    finally:
        if thread and thread.is_valid():
            thread.switch()
        if frame and frame.is_valid():
            frame.select()


def _known_register(frame: gdb.Frame, name: str, unknown: Word = "") -> Word:
    try:
        return register(frame, name)
    except (gdb.error, ValueError):
        return unknown


def _vectors(frame: gdb.Frame) -> bytes:
    try:
        halves = [frame.read_register(name)["v2_int64"] for name in _VECTORS]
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


def _describe(thread: gdb.InferiorThread, names: Sequence[str]) -> list[Word]:
    thread.switch()
    frame = gdb.newest_frame()
    return [
        kernel_id(thread),
        thread.name or "",
        *_signal(),
        _known_register(frame, _SYSTEM_CALL, -1),
        _known_register(frame, _THREAD_POINTER),
        *(_known_register(frame, name) for name in names),
        _vectors(frame),
    ]


def describe(names: Sequence[str], selected_only: bool) -> list[Word]:
    """How many threads are running, then each stopped one, the selected one first."""
    selected = gdb.selected_thread()
    others = (
        [] if selected_only else [t for t in gdb.selected_inferior().threads() if t != selected]
    )
    stopped = sorted((thread for thread in others if thread.is_stopped()), key=lambda t: t.num)
    running = sum(thread.is_running() for thread in others)
    try:
        # While a breakpoint's condition is tested, its thread is said to run but can be read.
        words = _describe(selected, names) if selected else []
    except gdb.error:
        words, running = [], running + 1
    if stopped:
        with selection_kept():
            words += (word for thread in stopped for word in _describe(thread, names))
    return [running, *words]
