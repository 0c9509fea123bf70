"""Colours as GDB's `set style` has them, where they will reach a terminal."""

from __future__ import annotations

import functools
import os
import re
import sys

import gdb

_COLOURS = ["black", "red", "green", "yellow", "blue", "magenta", "cyan", "white"]
_INTENSITIES = {"bold": "\033[1m", "dim": "\033[2m"}
# GDB's name for each of `enum style` in inspector/report/output.h, or else a sequence.
_STYLES = ["", "title", "function", "filename", "address", "variable", "\033[35m", "metadata"]
_STYLES += ["highlight"]
PLAIN_LOOK = ["0"] + [""] * len(_STYLES)
_WIDTH_WITH_NO_SCREEN = 100

# Whether the command that is running was typed, rather than called by a script.
from_terminal = False
_width_at_prompt: int | None = None


@functools.lru_cache(maxsize=None)
def uses_machine_interface() -> bool:
    with open("/proc/self/cmdline", errors="replace") as file:
        options = file.read().partition("\0--args\0")[0]
    return "gdb.dap" in sys.modules or bool(
        re.search(r"\0--?(i|ui|interp\w*)[=\0](mi|dap)", options)
    )


def _is_captured() -> bool:
    # The only sign of `pipe` and of `to_string` is that GDB lifts the width meanwhile.
    return gdb.parameter("width") is None and (_width_at_prompt is not None or not from_terminal)


def _is_enabled() -> bool:
    return (
        bool(gdb.parameter("style enabled"))
        and os.isatty(1)
        and os.environ.get("TERM", "dumb") != "dumb"
        and not os.environ.get("NO_COLOR")
        and not uses_machine_interface()
        and not _is_captured()
    )


def _colour(name: str, is_foreground: bool) -> str:
    colour = gdb.parameter(f"style {name} {'foreground' if is_foreground else 'background'}")
    if not isinstance(colour, str):  # a gdb.Color, since GDB 17
        return "" if colour.is_none else str(colour.escape_sequence(is_foreground))
    base = 30 if is_foreground else 40
    return f"\033[{base + _COLOURS.index(colour)}m" if colour in _COLOURS else ""


def _sequence(name: str) -> str:
    if not name.isalpha():
        return name
    intensity = _INTENSITIES.get(gdb.parameter(f"style {name} intensity"), "")
    return intensity + _colour(name, True) + _colour(name, False)


def look() -> list[str]:
    """The width at which the engine breaks long values, and then its palette."""
    width = gdb.parameter("width") or _width_at_prompt or _WIDTH_WITH_NO_SCREEN
    return [
        str(width),
        *([_sequence(name) for name in _STYLES] if _is_enabled() else PLAIN_LOOK[1:]),
    ]


def styled(name: str, text: str) -> str:
    sequence = _sequence(name) if _is_enabled() else ""
    return f"{sequence}{text}\033[m" if sequence else text


def format_value(value: gdb.Value) -> str:
    return str(value.format_string(styling=_is_enabled(), deref_refs=True))


def printable(text: str) -> str:
    """Text from the inferior, with whatever a terminal would obey made into an escape."""
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def allow_utf8() -> None:
    """In the C locale, GDB's Python fails on any name that is not ASCII. Call this for one."""
    if gdb.parameter("host-charset") == "auto" and gdb.host_charset() == "ANSI_X3.4-1968":
        gdb.execute("set host-charset UTF-8")


def _note_width() -> None:
    global _width_at_prompt
    _width_at_prompt = gdb.parameter("width")


gdb.events.before_prompt.connect(_note_width)
