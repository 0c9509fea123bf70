"""Printers for handles: what the coroutine is, and where it stands."""

from __future__ import annotations

import re
from typing import Any

import gdb
import gdb.printing

from . import changes, engine, inferior, selection, style
from .command import plain_errors

_STANDARD_HANDLE = re.compile(r"std::(\w+::)*coroutine_handle<.*>")
_COROLIB_HEADER, _COROLIB_TASK = "coro_header", "coro_task"
# GDB 12 ends with an internal error if threads are even listed while it prints a frame.
_MUST_LEAVE_THREADS_ALONE = gdb.VERSION.startswith("12.") or " 12." in gdb.VERSION
_TEXT_MARK = b"\0coroscope\0"


class _Text:
    def __init__(self, text: str) -> None:
        self._text = style.printable(text)

    def to_string(self) -> str:
        return self._text


def text_value(text: str) -> gdb.Value:
    """A value that prints as the text, for where GDB wants one and cannot be given the real one."""
    data = _TEXT_MARK + text.encode()
    return gdb.Value(
        data, gdb.selected_inferior().architecture().integer_type(8).array(len(data) - 1)
    )


def _marked_text(value: gdb.Value, kind: gdb.Type) -> str | None:
    # Asking for its address would make GDB copy it to the inferior, with a call of malloc().
    if kind.objfile is not None or kind.target().sizeof != 1 or kind.sizeof < len(_TEXT_MARK):
        return None
    if any(int(value[i]) != byte for i, byte in enumerate(_TEXT_MARK)):
        return None
    return bytes(int(value[i]) & 0xFF for i in range(len(_TEXT_MARK), kind.sizeof)).decode()


def _describe(address: int) -> Any:
    # This is no user_request(): a container of handles needs only one reading of the threads.
    if not _MUST_LEAVE_THREADS_ALONE or inferior.identity().kind == "core":
        return engine.query("describe", address)
    found = engine.query("describe", address, selected_thread_only=True)
    if changes.threads_started > 1:  # one of the others may be running it
        found["text"] = found["text"].replace(", suspended", ", last suspended", 1)
    return found


def _standard_handle(value: gdb.Value) -> str:
    address = selection.address_in(value)
    return f"{address:#x} <{_describe(address)['text']}>" if address else "0x0"


def _starts_with_header(kind: gdb.Type) -> bool:
    first = kind.fields()[:1] if kind.code == gdb.TYPE_CODE_STRUCT else []
    return any(field.type.strip_typedefs().tag == _COROLIB_HEADER for field in first)


def _corolib_handle(value: gdb.Value, target: gdb.Type) -> str | None:
    # An IDE opens a pointer to show its members only if it has no printer.
    is_typed = _starts_with_header(target) and not style.uses_machine_interface()
    if not (is_typed or target.tag == _COROLIB_HEADER) or not int(value):
        return None
    is_task = target.tag == _COROLIB_TASK
    found = _describe(int(value["leaf"] if is_task else value))
    task = f'task "{value["name"].string(errors="replace")}": ' if is_task else ""
    return f"{int(value):#x} <{task}{found['text']}>" if found["live"] else None


def _text_for(value: gdb.Value) -> str | None:
    kind = value.type.strip_typedefs()
    if kind.code == gdb.TYPE_CODE_PTR:
        return _corolib_handle(value, kind.target().strip_typedefs())
    if kind.code == gdb.TYPE_CODE_ARRAY:
        return _marked_text(value, kind)
    return _standard_handle(value) if _STANDARD_HANDLE.fullmatch(kind.tag or "") else None


class _Printers(gdb.printing.PrettyPrinter):
    def __call__(self, value: gdb.Value) -> _Text | None:
        try:
            with plain_errors():
                text = _text_for(value)
        except gdb.GdbError:
            return None
        return None if text is None else _Text(text)


def register() -> None:
    gdb.printing.register_pretty_printer(None, _Printers("coroscope"), replace=True)
