"""What `coro finish` reports: the value that a coroutine returned, or the exception that left it.

Each library keeps a result in its own way, so it is read as the body hands it to the promise.
"""

from __future__ import annotations

import contextlib

import gdb

from . import expression, selection, style, values
from .follower import Follower, ask
from .selection import THREAD

_SIMPLE = gdb.TYPE_CODE_INT, gdb.TYPE_CODE_FLT, gdb.TYPE_CODE_BOOL, gdb.TYPE_CODE_ENUM
_SIMPLE_OR_POINTER = (*_SIMPLE, gdb.TYPE_CODE_PTR)
_LOST = "<optimised out>"


class Outcome:
    def __init__(self, follower: Follower) -> None:
        self._follower, self._address = follower, follower.address
        facts = ask("endings", hex(self._address))
        self._returns: set[int] = set(facts["returns"])
        self._catches: set[int] = set(facts["catches"])
        self._text: str | None = None
        self._value: gdb.Value | None = None
        self._exception: str | None = None

    def addresses(self) -> set[int]:
        return self._returns | self._catches

    def _read_argument(self) -> None:
        frames = selection.read_chain(THREAD).frames
        own = next((frame for frame in frames if frame.address == self._address), None)
        callee = frames[own.number - 1] if own and own.number > 0 else None
        if not callee or not callee.native or "::return_value" not in callee.function:
            return
        self._text = self._text or _LOST
        scope = values.read_scope(callee)
        if scope.awaits_prologue:
            return
        given = [
            each for each in scope.variables if each.group == "arguments" and each.name != "this"
        ]
        if not given or given[0].text.endswith(_LOST):
            return
        self._text, value = given[0].text, given[0].value
        if self._text.startswith("@0x"):  # where the temporary lay is of no interest
            self._text = self._text.partition(": ")[2]
        # Anything larger is about to be moved from, so it stays out of the value history.
        with contextlib.suppress(gdb.error), expression.language_of(scope.block):
            if value is not None and value.type.strip_typedefs().code in _SIMPLE_OR_POINTER:
                value.fetch_lazy()
                self._value = value

    def on_hit(self, pc: int) -> bool:
        if self._follower.address != self._address:
            return False
        if pc in self._returns and self._text in (None, _LOST):
            self._read_argument()
        elif pc in self._catches and self._follower.runs_here():
            self._exception = ask("caught", pc)["text"]
        return False

    def report(self) -> gdb.Value | None:
        """Prints it, and returns the value if GDB has one."""
        ending = self._follower.ending
        exception, text = self._exception or ending.get("error"), ending.get("result", self._text)
        if exception:
            gdb.write(f"It ended with {style.printable(exception)}\n")
            return None
        if self._value is not None:
            gdb.write(f"Value returned is ${gdb.add_history(self._value)} = {text}\n")
        elif text:
            gdb.write(f"Value returned is {style.printable(text)}\n")
        return self._value
