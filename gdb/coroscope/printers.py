"""Printers for handles: what the coroutine is, and where it stands."""

from __future__ import annotations

import contextlib
import re

import gdb
import gdb.printing

from . import engine, selection, style
from .command import plain_errors

_STANDARD_HANDLE = re.compile(r"std::(\w+::)*coroutine_handle<.*>")
_COROLIB_HEADER = "coro_header"


class _Handle:
    def __init__(self, address: int) -> None:
        self._address = address

    def to_string(self) -> str:
        # Not a user_request(): a container of handles needs only one reading of the threads.
        try:
            with plain_errors():
                text = self._address and engine.query("describe", self._address)["text"]
        except gdb.GdbError:
            return hex(self._address)
        if not self._address:
            return "0x0"
        return f"{self._address:#x} <{style.printable(text)}>"


class _Printers(gdb.printing.PrettyPrinter):
    def __call__(self, value: gdb.Value) -> _Handle | None:
        kind = value.type.strip_typedefs()
        if kind.code == gdb.TYPE_CODE_PTR:
            is_handle = kind.target().strip_typedefs().tag == _COROLIB_HEADER
        else:
            is_handle = bool(kind.tag and _STANDARD_HANDLE.fullmatch(kind.tag))
        if is_handle:
            with contextlib.suppress(gdb.error, gdb.GdbError):
                return _Handle(selection.address_in(value))
        return None


def register() -> None:
    gdb.printing.register_pretty_printer(None, _Printers("coroscope"), replace=True)
