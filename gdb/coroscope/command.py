"""The `coro` prefix, and what its commands share."""

from __future__ import annotations

import contextlib
import re
import sys
from collections.abc import Iterable, Iterator
from typing import Callable

import gdb

from . import engine, style

# Given the text before the cursor and the word that is being typed.
Completer = Callable[[str, str], "Iterable[str] | int"]

# GDB's own commands of these names would not see the coroutine.
_OURS = re.compile(r"(?:(p|print)|(bt|backtrace|where)|(locals|info locals)|(f|frame))(?![\w-])")

_depth = 0


def as_ours(text: str) -> str:
    """The command that does for the selected coroutine what one of GDB's does for a frame."""
    ours = _OURS.match(text)
    if not ours or not ours.lastindex:
        return text
    return f"coro {('print', 'bt', 'locals', 'frame')[ours.lastindex - 1]}{text[ours.end() :]}"


@contextlib.contextmanager
def plain_errors() -> Iterator[None]:
    """Turns any error into the one kind that GDB prints with no word of Python."""
    try:
        yield
    except gdb.GdbError:
        raise
    except KeyboardInterrupt:
        raise gdb.GdbError("Quit") from None
    except gdb.error as error:
        raise gdb.GdbError(str(error)) from None
    except Exception as error:
        raise gdb.GdbError(
            f"coro: internal error ({error!r}); please report it with the command that you ran"
        ) from None


@contextlib.contextmanager
def errors_reported() -> Iterator[None]:
    """For where GDB calls us and would print a traceback, as in an event's handler."""
    try:
        with plain_errors():
            yield
    except gdb.GdbError as error:
        gdb.write(f"{error}\n", gdb.STDERR)


@contextlib.contextmanager
def user_request() -> Iterator[None]:
    """Around each way in from GDB. One inside another, as under `apply`, reads nothing anew."""
    global _depth
    with plain_errors():
        if _depth == 0:
            engine.distrust_live_inferior()
        _depth += 1
        try:
            yield
        finally:
            _depth -= 1


def _dedent(docstring: str) -> str:
    """Python does this itself since 3.13. Importing a module for it would slow GDB's start."""
    return docstring if sys.version_info >= (3, 13) else docstring.replace("\n    ", "\n")


class Command(gdb.Command):
    def __init__(
        self,
        name: str,
        run: Callable[[str], None],
        category: int,
        *,
        help_text: str | None = None,
        completer: Completer | None = None,
        repeats: bool = False,
    ) -> None:
        """The help is the docstring of `run` unless given. `repeats`: on an empty line."""
        self.__doc__ = help_text or _dedent(str(run.__doc__))
        self._run, self._completer, self._repeats = run, completer, repeats
        super().__init__(f"coro {name}", category)

    def invoke(self, argument: str, from_tty: bool) -> None:
        if not self._repeats:
            self.dont_repeat()
        if _depth == 0:
            style.from_terminal = from_tty
        with user_request():
            if argument in ("--help", "-h"):
                gdb.write(f"{self.__doc__}\n")
            else:
                self._run(argument)

    def complete(self, text: str, word: str | None) -> list[str] | int:
        try:
            found = self._completer(text, word or "") if self._completer else gdb.COMPLETE_NONE
            return found if isinstance(found, int) else sorted(set(found))
        except (Exception, KeyboardInterrupt):
            return []


def completions(candidates: Iterable[str], text: str, word: str) -> Iterator[str]:
    """Those that continue the last argument, of which GDB takes only a part for the word."""
    typed = text.rpartition(" ")[2]
    for candidate in candidates:
        if candidate.startswith(typed):
            yield candidate[len(typed) - len(word) :]


def require_no_argument(name: str, argument: str) -> None:
    if argument:
        raise gdb.GdbError(f"coro: {name} takes no argument; see `help coro {name}`")


def parse_count(name: str, argument: str, default: int) -> int:
    try:
        return int(gdb.parse_and_eval(argument)) if argument else default
    except gdb.error:
        raise gdb.GdbError(f"coro: {name} takes a number; see `help coro {name}`") from None


class _Prefix(gdb.Command):
    """Inspect, navigate and step through coroutines.
    Start with `coro bt` for the selected thread, or `coro bt --all` for everything that waits.
    A coroutine is named by its frame's address, a unique tail of that, or an expression."""

    def __init__(self) -> None:
        super().__init__("coro", gdb.COMMAND_STACK, gdb.COMPLETE_NONE, True)

    def invoke(self, argument: str, from_tty: bool) -> None:
        self.dont_repeat()
        first, _, rest = argument.partition(" ")
        with plain_errors():
            if first in ("", "help", "--help", "-h"):
                gdb.execute(f"help coro {rest}")
            elif first == "--version":
                gdb.write(f"coro (coroscope) {engine.query('verbs')['version']}\n")
            else:
                raise gdb.GdbError(f'Undefined coro command: "{first}".  Try "help coro".')


def register() -> None:
    _Prefix()
