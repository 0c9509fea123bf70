"""Makes an IDE's hovers, watches and step buttons mean the coroutine that it shows.

GDB's DAP server has no hooks for this, so a few of its functions are wrapped.
"""

from __future__ import annotations

import contextlib
import functools
import sys
from collections.abc import Iterator
from typing import Any, Callable

import gdb

from . import command, expression, printers, selection, stepping, values
from .selection import Frame

_STEPS = {"next": stepping.step_over, "step": stepping.step_into, "finish": stepping.step_out}


class _IdeStepping(gdb.Parameter):
    """When on, an IDE's step buttons act as `coro next`, `coro step` and `coro finish` do inside a
    coroutine. It needs GDB's DAP interface."""

    set_doc = "Set whether an IDE's steps follow the coroutine."
    show_doc = "Show whether an IDE's steps follow the coroutine."

    def __init__(self) -> None:
        super().__init__("coro-ide-stepping", gdb.COMMAND_RUNNING, gdb.PARAM_BOOLEAN)
        self.value = True


def _module(name: str) -> Any:
    return sys.modules[f"gdb.dap.{name}"]


def _wrap(module: Any, name: str, wrapper: Callable[..., Any]) -> None:
    if hasattr(module, name):
        setattr(module, name, functools.partial(wrapper, getattr(module, name)))


@contextlib.contextmanager
def _errors_for_the_ide() -> Iterator[None]:
    try:
        with command.user_request():
            yield
    except gdb.GdbError as error:
        raise getattr(_module("startup"), "DAPException", gdb.error)(str(error)) from None


def _choose(frame_id: int | None) -> Frame | None:
    """Selects the frame that the IDE names, and returns it if it is a coroutine's."""
    selection.choose(None)
    if frame_id is None:
        return None
    decorator = _module("frames").frame_for_id(frame_id)
    decorator.inferior_frame().select()
    frame: Frame | None = getattr(decorator, "coroutine", None)
    selection.choose(frame)
    return frame


def _evaluate(original: Any, text: str, frame_id: int | None, *rest: Any) -> Any:
    frame = _choose(frame_id)
    if not frame:
        return original(text, frame_id, *rest)
    with contextlib.ExitStack() as bindings:
        with _errors_for_the_ide():
            scope = values.read_scope(frame)
            variable = scope.by_name.get(text.strip())
            if variable and (variable.value is None or variable.is_inferred):  # as the pane has it
                value = printers.text_value(variable.marked_text)
                return _module("evaluate").EvaluateResult(value).to_object()
            rewritten = bindings.enter_context(expression.in_frame(frame, scope, text))
        return original(rewritten, frame_id, *rest)


def _repl(original: Any, text: str, frame_id: int | None) -> Any:
    frame = _choose(frame_id)
    return original(command.as_ours(text) if frame and not frame.native else text, frame_id)


def _set_expression(original: Any, **arguments: Any) -> Any:
    """On the DAP thread. Both sides are rewritten as one assignment would be."""

    def assign() -> Any:
        if not _choose(arguments.get("frameId")):
            return None
        text = f"{arguments['expression']} = {arguments['value']}"
        result = _module("evaluate")._evaluate(text, arguments["frameId"], arguments.get("format"))
        return {("value" if key == "result" else key): each for key, each in result.items()}

    server = _module("server")
    send = (
        getattr(server, "send_gdb_with_response", None) or _module("startup").send_gdb_with_response
    )
    return send(assign) or original(**arguments)


def _step_unseen(step: Callable[[], stepping.Result]) -> None:
    """The IDE hears of the last stop alone, since it would show each of the others."""
    events = _module("events")
    stops: list[gdb.StopEvent] = []
    theirs = (gdb.events.stop, events._on_stop), (gdb.events.cont, events._cont)
    note_stop = stops.append
    for registry, handler in theirs:
        registry.disconnect(handler)
    gdb.events.stop.connect(note_stop)
    events.inferior_running = True
    result = stepping.Result(False)
    try:
        with command.errors_reported(), command.user_request():
            result = step()
    finally:
        gdb.events.stop.disconnect(note_stop)
        for registry, handler in theirs:
            registry.connect(handler)
        events.inferior_running = False
    if not gdb.selected_inferior().pid:
        return
    if stops and result.was_interrupted:
        events._on_stop(stops[-1])
        return
    if result.value is not None and hasattr(_module("scopes"), "set_finish_value"):
        _module("scopes").set_finish_value(result.value)
    thread = gdb.selected_thread().global_num
    _module("server").send_event(
        "stopped", {"reason": "step", "threadId": thread, "allThreadsStopped": True}
    )


def _is_in_coroutine(name: str) -> bool:
    with contextlib.suppress(gdb.GdbError), command.user_request():
        gdb.newest_frame().select()
        selection.choose(None)
        frame = selection.current()[1]
        return frame.is_stackless or (name != "finish" and stepping.is_start_up(frame))
    return False


def _execute(original: Any, text: str, *rest: Any, **options: Any) -> None:
    name = text.rstrip(" &")
    if name in _STEPS and gdb.parameter("coro-ide-stepping") and _is_in_coroutine(name):
        # Afterwards, so that the request is answered while the program runs.
        gdb.post_event(functools.partial(_step_unseen, _STEPS[name]))
    else:
        original(text, *rest, **options)


_is_installed = False


def install(_event: object = None) -> None:
    """The server may start after the extension is loaded, but does before any frame is shown."""
    global _is_installed
    if _is_installed or "gdb.dap.next" not in sys.modules:
        return
    _is_installed = True
    _wrap(_module("evaluate"), "_evaluate", _evaluate)
    _wrap(_module("evaluate"), "_repl", _repl)
    _wrap(_module("next"), "exec_and_expect_stop", _execute)
    requests = _module("server")._commands
    if "setExpression" in requests:
        requests["setExpression"] = functools.partial(_set_expression, requests["setExpression"])


def register() -> None:
    _IdeStepping()
    gdb.events.stop.connect(install)
