"""`coro frame`, `up`, `down` and `select`."""

from __future__ import annotations

import contextlib
import os

import gdb

from . import engine, expression, selection, threads, verbs
from .command import Command, completions, parse_count
from .selection import THREAD, Frame


def print_source_line(frame: Frame) -> None:
    """As `frame` does, so that `list` goes on from there."""
    if not frame.file or not frame.line or not frame.file.isprintable():
        return
    quote = "'" if '"' in frame.file else '"'
    # GDB may know the file by a relative name only, and always by a tail of its path.
    for file in frame.file, os.path.normpath(frame.file), os.path.basename(frame.file):
        with contextlib.suppress(gdb.error):
            gdb.execute(f"list {quote}{file}{quote}:{frame.line},{frame.line}")
            return


def select(frame: Frame) -> None:
    real = selection.real_frame(frame)
    if real:
        # Unlike Frame.select(), the command tells an IDE.
        gdb.execute(f"select-frame level {real.level()}", to_string=True)
    selection.choose(frame)


def announce(frame: Frame) -> None:
    engine.print_query(
        "print-frame", frame.chain, frame.number, selected_thread_only=frame.chain == THREAD
    )


def show(frame: Frame) -> None:
    announce(frame)
    print_source_line(frame)


def select_coroutine(name: str) -> Frame:
    chain = selection.read_chain(name, warn=True)
    if not chain.frames:
        raise gdb.GdbError(f"coro: the stack of {name} cannot be read; see `coro bt {name}`")
    frames = chain.frames
    for thread in gdb.selected_inferior().threads() if chain.thread else ():
        if threads.kernel_id(thread) == chain.thread:
            thread.switch()
            frames = selection.read_chain(THREAD).frames
    frame = next((frame for frame in frames if frame.address == chain.address), frames[0])
    select(frame)
    return frame


def _frame(argument: str) -> None:
    """Select and print a frame of the logical backtrace.
    Usage: coro frame [N]
    N is its number in `coro bt`. With no N, print the selected frame.
    A native frame becomes GDB's selected frame too."""
    chain, frame = selection.current()
    number = parse_count("frame", argument.lstrip("#"), frame.number)
    if not 0 <= number < len(chain.frames):
        raise gdb.GdbError(f"No frame at level {number}; the last is {len(chain.frames) - 1}.")
    select(chain.frames[number])
    show(chain.frames[number])


def _move(distance: int) -> None:
    chain, frame = selection.current()
    number = min(max(frame.number + distance, 0), len(chain.frames) - 1)
    if number == frame.number and distance > 0:
        raise gdb.GdbError("Initial frame selected; you can't go up.")
    if number == frame.number and distance < 0:
        raise gdb.GdbError("Bottom (innermost) frame selected; you can't go down.")
    select(chain.frames[number])
    show(chain.frames[number])


def _up(argument: str) -> None:
    """Select and print the frame that awaits, called or resumed this one.
    Usage: coro up [COUNT]"""
    _move(parse_count("up", argument, 1))


def _down(argument: str) -> None:
    """Select and print the frame that this one awaits, called or resumed.
    Usage: coro down [COUNT]"""
    _move(-parse_count("down", argument, 1))


def _select(argument: str) -> None:
    """Switch to another coroutine's chain, or a fiber's stack.
    Usage: coro select [ADDRESS]
    ADDRESS is a frame's address, a unique tail of it, or an expression such as a handle.
    With none, go back to the selected thread. So does running the program, or selecting
    another thread or frame with GDB's own commands."""
    if argument:
        show(select_coroutine(expression.coroutine_name(argument)))
    else:
        selection.choose(None)
        show(selection.current()[1])


def register() -> None:
    Command("frame", _frame, gdb.COMMAND_STACK)
    Command("up", _up, gdb.COMMAND_STACK, repeats=True)
    Command("down", _down, gdb.COMMAND_STACK, repeats=True)
    Command(
        "select",
        _select,
        gdb.COMMAND_STACK,
        completer=lambda text, word: completions(verbs.known_addresses(), text, word),
    )
