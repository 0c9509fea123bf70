"""`coro break`.

The breakpoint that the user sees is where resuming from the point reaches the body. Code may also
get there without having suspended, so a trap at the resume function's entry tells which it is.
"""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterable
from typing import Any

import gdb

from . import engine, expression, navigation, selection, style, traps, verbs
from .command import Command, completions
from .traps import Site, Trap

_PAGE = 4096
_REQUEST = re.compile(r"(?P<where>.+?)(?:\s+if\s+(?P<condition>.+))?")
_FUNCTION_AND_LABEL = re.compile(r"(?P<function>.+?)(?:(?<!:):(?!:)\s*(?P<label>[^:]+))?")
_TEMPLATE_ARGUMENTS = re.compile(r"<[^<>]*>")
_LISTED_LIMIT = 12


def _shift(kind: Any) -> int | None:
    """From the engine's addresses to GDB's, which may differ while there is no process. None if
    GDB does not agree on where the type's symbol is."""
    if not re.fullmatch(r"[\w.$]+", kind["symbol"] or ""):
        return None
    try:
        shift: int = int(gdb.parse_and_eval(f"&'{kind['symbol']}'")) - kind["symbol_address"]
    except gdb.error:
        return None
    return None if (shift if gdb.selected_inferior().pid else shift % _PAGE) else shift


def _landing(kind: Any, point: Any) -> int:
    is_safe = traps.is_safe(point["landing"] + (_shift(kind) or 0))
    return int(point["landing"] if is_safe else kind["site"]["entry"])


def _location(kind: Any, address: int) -> str:
    """By a symbol if that can be, so that it holds when the program is run again."""
    if _shift(kind) is not None:
        return f"*(char *) &'{kind['symbol']}' {address - kind['symbol_address']:+}"
    if not gdb.selected_inferior().pid:
        raise gdb.GdbError(f"coro: {kind['function']} has no symbol; `start` the program first")
    return f"*{address:#x}"


class _Visible(gdb.Breakpoint):
    def __init__(self, location: str, should_stop: Callable[[], bool], is_temporary: bool) -> None:
        self._should_stop = should_stop
        super().__init__(location, temporary=is_temporary)

    def stop(self) -> bool:
        return traps.decide(self._should_stop)


class _Watch:
    """One breakpoint of the user's, with the traps that serve it."""

    def __init__(
        self, kind: Any, point: Any, condition: str | None, instance: int | None = None
    ) -> None:
        """With no point, it is for whichever the instance will next resume from."""
        self.kind, self.point, self.condition, self.instance = kind, point, condition, instance
        self.is_spent = False
        self._site = Site(kind["site"])
        self._resuming: set[gdb.InferiorThread] = set()
        self.traps: list[gdb.Breakpoint] = []

        entry = self._site.entry
        landings = {_landing(kind, each) for each in ([point] if point else kind["points"])}
        shown = _landing(kind, point) if point else entry
        self._lands_at_entry = entry in landings
        decide = self._on_entry if shown == entry else self._on_landing
        self.visible = _Visible(_location(kind, shown), decide, instance is not None)
        _watches.append(self)
        if shown != entry:
            self.traps.append(Trap(_location(kind, entry), self._on_entry))
        for address in landings - {shown, entry}:
            self.traps.append(Trap(_location(kind, address), self._on_unlisted_landing))
        for address in self._site.destroy_entries if instance else ():
            self.traps.append(Trap(f"*{address:#x}", self._on_destroy))

    def _rests_at_point(self, frame: int) -> bool:
        point = self.point
        data = gdb.selected_inferior().read_memory(frame + point["mark_offset"], point["mark_size"])
        moved = gdb.newest_frame().pc() - self._site.entry if point["mark_is_address"] else 0
        return bool(int.from_bytes(data, "little") == point["mark"] + moved)

    def _on_destroy(self) -> bool:
        if self._site.frame() == self.instance and not self.is_spent:
            self.is_spent = True
            gdb.write(
                f"Breakpoint {self.visible.number} is deleted: coroutine {self.instance:#x} "
                "was destroyed before it resumed.\n"
            )
        return False

    def _on_entry(self) -> bool:
        self._resuming.discard(gdb.selected_thread())
        if self.is_spent or not self.visible.is_valid() or not self.visible.enabled:
            return False
        if self._site.is_destroying():
            return self._on_destroy()
        frame = self._site.frame()
        has_mark = self.point and self.point["mark_size"]
        if frame == self.instance if self.instance else not has_mark or self._rests_at_point(frame):
            self._resuming.add(gdb.selected_thread())
        return self._lands_at_entry and self._on_landing()

    def _on_landing(self) -> bool:
        thread = gdb.selected_thread()
        if thread not in self._resuming:
            return False
        self._resuming.remove(thread)
        return not self.condition or bool(expression.evaluate(self.condition))

    def _on_unlisted_landing(self) -> bool:
        if not self._on_landing():
            return False
        self.is_spent = True
        _announcements.append(f"\nTemporary breakpoint {self.visible.number}, ")
        return True


_watches: list[_Watch] = []
_announcements: list[str] = []


def _sweep(_event: object = None) -> None:
    """GDB allows no breakpoint to be deleted from the stop() of one, or while it deletes one."""
    for watch in list(_watches):
        if watch.is_spent or not watch.visible.is_valid():
            _watches.remove(watch)
            traps.delete_all([watch.visible, *watch.traps])


def _on_stop(_event: gdb.StopEvent) -> None:
    def announce() -> bool:
        gdb.write(_announcements.pop())
        navigation.show(selection.current()[1])
        return True

    while _announcements:
        traps.decide(announce)
    _sweep()


def _on_exit(_event: gdb.Event) -> None:
    for watch in _watches:
        watch.is_spent |= watch.instance is not None
    _sweep()


def _without_template_arguments(name: str) -> str:
    shorter = _TEMPLATE_ARGUMENTS.sub("", name)
    return name if shorter == name else _without_template_arguments(shorter)


def _matching_functions(wanted: str) -> list[str]:
    """As `break` has it, namespaces and template arguments may be left out."""
    return [
        name
        for name in sorted(set(verbs.function_names()))
        for spelling in {name, _without_template_arguments(name)}
        if spelling == wanted or spelling.endswith(f"::{wanted}")
    ]


def _kinds(function: str) -> list[Any]:
    names = _matching_functions(function)
    return [kind for name in names for kind in engine.query("points", name)["types"]]


def _place(point: Any) -> str:
    return f"{os.path.basename(point['file'])}:{point['line']}" if point["file"] else "?"


def _break_at_label(function: str, label: str | None, condition: str | None) -> None:
    kinds = _kinds(function)
    if not kinds:
        hint = "" if gdb.selected_inferior().pid else ", and a library's once it is loaded"
        raise gdb.GdbError(
            f"coro: no coroutine is called {function}; `coro types` lists them{hint}"
        )
    points = [(kind, point) for kind in kinds for point in kind["points"]]
    chosen = [(k, p) for k, p in points if label in (None, p["label"], str(p["line"]))]
    if not chosen:
        known = list(dict.fromkeys(f"{p['label']} ({_place(p)})" for _, p in points))
        listed = ", ".join(known[:_LISTED_LIMIT]) + (", ..." if known[_LISTED_LIMIT:] else "")
        raise gdb.GdbError(
            style.printable(f"coro: {function} cannot resume from {label}; it can from {listed}")
        )
    for kind, point in chosen:
        _Watch(kind, point, condition)
        what = f"{kind['function']} resumes from [{point['label']}] at {_place(point)}"
        gdb.write(f"It stops when {style.printable(what)}.\n")


def _break_at_instance(name: str, condition: str | None) -> None:
    if gdb.selected_inferior().connection and gdb.selected_inferior().connection.type == "core":
        raise gdb.GdbError("The program is not being run.")
    answer = engine.query("instance", name, warn=True)
    address = answer["address"]
    if answer["state"] == "finished" or not answer["types"]:
        why = "has finished" if answer["types"] else "is a fiber; use `break` on a line"
        raise gdb.GdbError(f"coro: {address:#x} {why}")
    (kind,) = answer["types"]
    # With a condition, it may be any later resumption that stops.
    points = [point for point in kind["points"] if point["current"] and not condition]
    _Watch(kind, points[0] if points else None, condition, address)
    gdb.write(f"It stops when {style.printable(kind['function'])} at {address:#x} next resumes.\n")


def _break(argument: str) -> None:
    """Stop when a coroutine resumes.
    Usage: coro break FUNCTION[:LABEL] [if CONDITION]
           coro break ADDRESS [if CONDITION]
    The first form stops whenever an instance resumes from that suspend point, which is named
    by its label or its line; with no LABEL, from any. `coro types` lists the labels.
    The second stops once, when that one coroutine next resumes.
    CONDITION sees the coroutine's variables. Use `delete`, `disable` and `commands` as usual."""
    request = _REQUEST.fullmatch(argument)
    if not request:
        raise gdb.GdbError("coro: break takes FUNCTION:LABEL or ADDRESS; see `help coro break`")
    where, condition = request["where"], request["condition"]
    parts = _FUNCTION_AND_LABEL.fullmatch(where)
    assert parts
    function = parts["function"].strip("'\" ")
    could_be_address = selection.is_literal_name(where) or where.startswith("$")
    if could_be_address and (where[0].isdigit() or not _matching_functions(function)):
        _break_at_instance(expression.coroutine_name(where), condition)
    else:
        _break_at_label(function, parts["label"], condition)


def _complete(text: str, word: str) -> Iterable[str]:
    if text.startswith("0"):
        return completions(verbs.known_addresses(), text, word)
    function, colon, _ = text.rpartition(":")
    if not colon or function.endswith(":"):
        return completions(verbs.function_names(), text, word)
    labels = (point["label"] for kind in _kinds(function) for point in kind["points"])
    return completions((f"{function}:{label}" for label in labels), text, word)


def register() -> None:
    Command("break", _break, gdb.COMMAND_BREAKPOINTS, completer=_complete)
    gdb.events.stop.connect(_on_stop)
    gdb.events.exited.connect(_on_exit)
    gdb.events.before_prompt.connect(_sweep)
