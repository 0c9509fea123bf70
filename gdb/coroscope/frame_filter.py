"""Adds the awaiting coroutines to GDB's own backtraces: in the CLI, in MI and in DAP."""

from __future__ import annotations

import contextlib
import functools
import sys
from collections.abc import Iterable, Iterator
from types import FrameType
from typing import Any

import gdb
import gdb.frames
from gdb.FrameDecorator import FrameDecorator

from . import addresses, changes, dap, inferior, printers, selection, style, threads, values
from .command import plain_errors
from .selection import THREAD, Frame, Place


class _Name(str):
    """The CLI and MI want a string or a gdb.Symbol, and DAP only this much of a symbol."""

    @property
    def print_name(self) -> str:
        return str(self)


class _Variable:
    def __init__(self, variable: values.Variable) -> None:
        self._variable = variable

    def symbol(self) -> _Name:
        return _Name(style.printable(self._variable.name))

    def value(self) -> gdb.Value:
        variable = self._variable
        if variable.value is None or variable.is_inferred or variable.is_rust:
            return printers.text_value(variable.marked_text)
        return variable.value


def _unless_lost(frame: gdb.Frame, variable: Any) -> object:
    """Once a filter is enabled, GDB gives even an optimised-out object to its pretty-printer, which
    then fails."""
    symbol = variable.symbol()
    try:
        value = frame.read_var(symbol)
        if value.type.strip_typedefs().code != gdb.TYPE_CODE_STRUCT or not value.is_optimized_out:
            return variable
    except (gdb.error, ValueError):
        return variable
    # A printer may fail as it is made, too.
    with contextlib.suppress(gdb.error):
        if gdb.default_visualizer(value) is None:
            return variable
    return _Variable(values.Variable(symbol.name, "locals", None, "<optimized out>", False))


def _variables_of(coroutine: Frame | None) -> list[values.Variable]:
    with contextlib.suppress(gdb.GdbError), plain_errors():
        return values.read_scope(coroutine).variables if coroutine else []
    return []


class _Native(FrameDecorator):
    def __init__(
        self, frame: FrameDecorator, awaiters: list[_Awaiter], coroutine: Frame | None
    ) -> None:
        """`coroutine` is the one that it runs, if an IDE is to see that in its place."""
        super().__init__(frame)
        self.coroutine = coroutine
        self._awaiters = awaiters
        self._was_named = False

    def function(self) -> object:
        """As in an unfiltered backtrace, which leaves out the parameters' types."""
        self._was_named = True
        frame = self.inferior_frame()
        return frame.name() if frame.function() else super().function()

    @functools.cached_property
    def _arguments(self) -> list[values.Variable]:
        """GCC's resume function has only the frame for an argument, and the real ones as locals."""
        return [each for each in _variables_of(self.coroutine) if each.group == "arguments"]

    def frame_args(self) -> list[object]:
        if self.coroutine:
            return [_Variable(each) for each in self._arguments]
        return [_unless_lost(self.inferior_frame(), each) for each in super().frame_args() or ()]

    def frame_locals(self) -> list[object]:
        """MI lists the variables of a frame given by its number, which an awaiter lacks. So in
        such a listing, the one that names no function, each awaiter is one more of this frame's."""
        awaiters = [] if self._was_named else self._awaiters
        arguments = {each.name for each in self._arguments}
        own = [
            _unless_lost(self.inferior_frame(), each)
            for each in super().frame_locals() or ()
            if each.symbol().name not in arguments
        ]
        return [*own, *(each.as_variable() for each in awaiters)]


class _Awaiter(FrameDecorator):
    """It shares the GDB frame of the coroutine that it awaits, so it gets no number."""

    def __init__(self, beside: gdb.Frame, frame: Frame) -> None:
        super().__init__(beside)
        self.coroutine = frame

    def function(self) -> str:
        return style.printable(f"[async] {self.coroutine.function}")

    def address(self) -> int | None:
        # It has no pc, but DAP must be given one.
        return self.coroutine.entry if style.uses_machine_interface() else None

    def filename(self) -> str | None:
        return self.coroutine.file and style.printable(self.coroutine.file)

    def line(self) -> int | None:
        return self.coroutine.line

    def elided(self) -> None:
        return None

    @functools.cached_property
    def _variables(self) -> list[values.Variable]:
        return _variables_of(self.coroutine)

    def as_variable(self) -> _Variable:
        """Its name is an expression, from which an IDE can make a variable object."""
        address = addresses.text(self.coroutine.address or 0)
        argument = f'"{address}"' if "/" in address else address
        name, text = f"$coro_frame({argument})", values.summary(self._variables)
        return _Variable(values.Variable(name, "locals", None, text, False))

    def frame_args(self) -> list[_Variable]:
        return [_Variable(v) for v in self._variables if v.group == "arguments"]

    def frame_locals(self) -> list[_Variable]:
        return [_Variable(v) for v in self._variables if v.group == "locals"]


def _awaiters() -> dict[Place, list[Frame]]:
    """The selected thread's awaiting coroutines, by the native frame that they come after. For an
    IDE, the one that the frame runs comes first."""
    found: dict[Place, list[Frame]] = {}
    place = None
    for frame in selection.read_chain(THREAD).frames:
        place = frame.native or place
        is_shown = frame.address and frame.is_stackless and style.uses_machine_interface()
        if place and (not frame.native or is_shown):
            found.setdefault(place, []).append(frame)
    return found


def _is_being_listed() -> bool:
    caller: FrameType | None = sys._getframe()
    while caller and caller.f_globals.get("__name__") != "gdb.command.frame_filters":
        caller = caller.f_back
    return caller is not None


class _Filter:
    name = "coroscope"
    # Before the usual 100, so that a filter that hides frames does not hide the awaiters' anchor.
    priority = 150

    def __init__(self) -> None:
        self._is_switched_on = True
        self._awaiters: dict[Place, list[Frame]] = {}

    @property
    def enabled(self) -> bool:
        """GDB prints a backtrace a little differently once any filter is enabled. This one is only
        when it has something to add, unless `info frame-filter` asks."""
        if _is_being_listed():
            return self._is_switched_on
        self._awaiters = {}
        with contextlib.suppress(gdb.GdbError), plain_errors():
            self._prepare()
        return bool(self._awaiters)

    @enabled.setter
    def enabled(self, value: bool) -> None:
        self._is_switched_on = value

    def _prepare(self) -> None:
        dap.install()
        is_live = inferior.identity().kind in ("native", "remote")
        if is_live:
            changes.note_memory()
        try:
            self._awaiters = _awaiters() if self._is_switched_on else {}
        finally:
            # A handle's printer will want the other threads when it is no longer safe to read them.
            if is_live and (self._awaiters or len(list(gdb.frames.return_list("all"))) > 1):
                threads.remember_others()

    def filter(self, decorators: Iterable[FrameDecorator]) -> Iterator[FrameDecorator]:
        return _insert(decorators, dict(self._awaiters))


def _insert(
    decorators: Iterable[FrameDecorator], awaiters: dict[Place, list[Frame]]
) -> Iterator[FrameDecorator]:
    for decorator in decorators:
        real = decorator.inferior_frame()
        due: list[Frame] = []
        place = None
        with contextlib.suppress(gdb.error):
            place = selection.place_of(real) if awaiters else None
            # GDB hides an inlined function until its first instruction has run.
            for anchor in [a for a in awaiters if place and a[:2] == place[:2] and a >= place]:
                due += awaiters.pop(anchor)
        added = [_Awaiter(real, frame) for frame in due if not frame.native]
        running = next((frame for frame in due if frame.native == place and frame.native), None)
        # Another filter's work is left alone, and DAP's own decorator unless there is a need.
        is_plain = type(decorator) is FrameDecorator
        is_gdbs = type(decorator).__module__ == FrameDecorator.__module__
        yield _Native(decorator, added, running) if is_plain or (is_gdbs and running) else decorator
        yield from added


def register() -> None:
    gdb.frame_filters[_Filter.name] = _Filter()
