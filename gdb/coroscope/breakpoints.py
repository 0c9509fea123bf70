"""`coro break`, and the upkeep of its breakpoints from stop to stop and run to run."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable
from typing import Any, NamedTuple

import gdb

from . import addresses, engine, expression, inferior, navigation, selection, style, traps, verbs
from .command import Command, completions, errors_reported
from .watch import Watch, module_stamp

_REQUEST = re.compile(r"(?P<where>.+?)(?:\s+if\s+(?P<condition>.+))?")
_FUNCTION_AND_LABEL = re.compile(r"(?P<function>.+?)(?:(?<!:):(?!:)\s*(?P<label>[^:]+))?")
_TEMPLATE_ARGUMENTS = re.compile(r"<[^<>]*>")
_NO_RESUME_FUNCTION = (
    "has no one place where it resumes, as is so of a fiber and of a Rust future; "
    "use `break` on a line"
)
_LISTED_LIMIT = 12


class _Postponed(NamedTuple):
    """A breakpoint that is to be set anew when its module is next loaded."""

    watch: Watch
    commands: str
    is_enabled: bool


_watches: list[Watch] = []
_postponed: list[_Postponed] = []


def _sweep(_event: object = None) -> None:
    """GDB allows no breakpoint to be deleted from the stop() of one, or while it deletes one."""
    for watch in list(_watches):
        if watch.is_spent or not watch.visible.is_valid():
            _watches.remove(watch)
            traps.delete_all([watch.visible, *watch.traps])


def _postpone(watch: Watch, why: str) -> None:
    gdb.write(f"Breakpoint {watch.visible.number} will be set anew, {why}.\n")
    _postponed.append(_Postponed(watch, watch.visible.commands or "", watch.visible.enabled))
    watch.is_spent = True


def _on_stop(_event: gdb.StopEvent) -> None:
    for watch in [watch for watch in _watches if watch.has_stopped]:
        watch.has_stopped = False
        with errors_reported():
            frame = selection.running_coroutine() or selection.current()[1]
            navigation.select(frame)
            if watch.is_spent:  # a trap made the stop, and GDB has said nothing
                gdb.write(f"\nTemporary breakpoint {watch.visible.number}, ")
                navigation.show(frame)
    _sweep()


def _on_exit(event: gdb.ExitedEvent) -> None:
    _sweep()
    for watch in [watch for watch in _watches if watch.inferior == event.inferior]:
        if watch.instance is not None:
            watch.is_spent = True
        # GDB would disable it on the next run, at whose start the library is not yet there.
        elif watch.module[0] not in (None, event.inferior.progspace.filename):
            _postpone(watch, "when its library is next loaded")
    _sweep()


def _on_new_objfile(event: gdb.NewObjFileEvent) -> None:
    if not _watches and not _postponed:
        return
    name, _ = stamp = module_stamp(event.new_objfile)
    for watch in _watches:
        # An offset from a symbol holds only for the build that it was worked out for.
        is_out_of_date = watch.module[0] == name and watch.module != stamp
        if is_out_of_date and watch.point and watch.visible.is_valid():
            _postpone(watch, "since its code has changed")
    _sweep()
    for old in [each for each in _postponed if each.watch.module[0] == name]:
        _postponed.remove(old)
        function, label = old.watch.kind["function"], old.watch.point["label"]
        with errors_reported():
            for new in _break_at_label(function, label, old.watch.condition):
                new.visible.commands, new.visible.enabled = old.commands, old.is_enabled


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


def _break_at_label(function: str, label: str | None, condition: str | None) -> list[Watch]:
    kinds = _kinds(function)
    if not kinds and _matching_functions(function):
        raise gdb.GdbError(style.printable(f"coro: {function} {_NO_RESUME_FUNCTION}"))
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
        _watches.append(Watch(kind, point, condition))
        what = f"{kind['function']} resumes from [{point['label']}] at {_place(point)}"
        gdb.write(f"It stops when {style.printable(what)}.\n")
    return _watches[-len(chosen) :]


def _break_at_instance(name: str, condition: str | None) -> None:
    if inferior.identity().kind == "core":
        raise gdb.GdbError("The program is not being run.")
    answer = engine.query("instance", name, warn=True)
    address = answer["address"]
    if answer["state"] == "finished" or not answer["types"]:
        why = "has finished" if answer["types"] else _NO_RESUME_FUNCTION
        raise gdb.GdbError(f"coro: {addresses.text(address)} {why}")
    (kind,) = answer["types"]
    # With a condition, it may be any later resumption that stops.
    points = [point for point in kind["points"] if point["current"] and not condition]
    _watches.append(Watch(kind, points[0] if points else None, condition, address))
    _watches[-1].has_started = answer["state"] != "unstarted"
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
    could_be_address = expression.is_hex(where) or where.startswith("$")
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
    gdb.events.new_objfile.connect(_on_new_objfile)
    gdb.events.exited.connect(_on_exit)
    gdb.events.before_prompt.connect(_sweep)
