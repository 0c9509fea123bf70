"""`coro locals`, `coro print` and `$coro_frame`."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Iterable
from typing import Any

import gdb

from . import addresses, engine, expression, printers, selection, style, values
from .command import Command, require_no_argument, user_request
from .values import Variable

_NUMBERS = gdb.TYPE_CODE_INT, gdb.TYPE_CODE_FLT
_PRINT_OPTIONS = re.compile(r"(-\w.*?\s--(?:\s+|$))?(/\w*\s*)?")


def _format(variable: Variable) -> str:
    if variable.value is None or variable.is_rust:
        return variable.text
    try:
        return style.format_value(variable.value)
    except gdb.error:
        return variable.text


def _locals(argument: str) -> None:
    """Print the arguments and locals of the selected frame.
    Usage: coro locals
    For a coroutine, only those that are alive at its suspend point are shown."""
    require_no_argument("locals", argument)
    _, frame = selection.current()
    if frame.address is None and selection.real_frame(frame):
        gdb.execute("info args -q")
        gdb.execute("info locals -q")
        return
    scope = values.read_scope(frame)
    shown = [variable for variable in scope.variables if variable.group != "frame"]
    with expression.language_of(scope.block):
        for variable in shown:
            name = style.styled("variable", style.printable(variable.name))
            doubt = f"  {style.styled('metadata', values.INFERRED)}" if variable.is_inferred else ""
            gdb.write(f"{name} = {_format(variable)}{doubt}\n")
    if scope.note or not shown:
        gdb.write(f"{style.styled('metadata', style.printable(scope.note or 'No locals.'))}\n")


def _print_as_rust(frame: selection.Frame, text: str) -> bool:
    """False for a number, which GDB keeps in its history, and for what only GDB can compute."""
    with contextlib.suppress(gdb.error, gdb.GdbError):
        if expression.evaluate(text, frame).type.strip_typedefs().code in _NUMBERS:
            return False
    try:
        address = addresses.text(frame.address or 0)
        (result,) = engine.verb_json(["show", address, text])["variables"]
    except gdb.GdbError:
        return False
    gdb.set_convenience_variable("_coro_text", printers.text_value(result["value"]))
    gdb.execute("print $_coro_text")
    gdb.set_convenience_variable("_coro_text", None)
    return True


def _print(argument: str) -> None:
    """Print the value of an expression in the selected frame.
    Usage: coro print [OPTION... --] [/FMT] EXPRESSION
    As `print`, with the variables of the selected coroutine or fiber frame in scope."""
    _, frame = selection.current()
    if frame.address is None and selection.real_frame(frame):
        gdb.execute(f"print {argument}")
        return
    options = _PRINT_OPTIONS.match(argument)
    assert options
    text = argument[options.end() :]
    scope = values.read_scope(frame)
    variable = scope.by_name.get(text)
    if variable and variable.is_inferred:
        gdb.write(f"coro: warning: {text} is inferred: it may be dead or out of date\n", gdb.STDERR)
    is_rust = any(each.is_rust for each in scope.variables)
    if is_rust and not options[0] and _print_as_rust(frame, text):
        return
    if variable and variable.value is None:
        gdb.write(f"{text} = {variable.text}\n")
        return
    with expression.in_frame(frame, scope, text) as rewritten:
        gdb.execute(f"print {options[0]} {rewritten}")


def _complete_expression(text: str, word: str) -> Iterable[str] | int:
    names = [variable.name for variable in values.read_scope(selection.current()[1]).variables]
    is_member = text[: len(text) - len(word)].endswith((".", "->"))
    found = [] if is_member else [name for name in names if name.startswith(word)]
    return found or int(gdb.COMPLETE_EXPRESSION)


def _typed_frame(facts: Any) -> gdb.Value:
    kind = values.find_type(facts["type"], values.block_at(facts)) if "type" in facts else None
    if kind is not None:
        return values.value_at(addresses.in_memory(facts["address"]), kind)
    gdb.write(
        "coro: warning: GDB has no type for this frame; `coro print` can compute with it\n",
        gdb.STDERR,
    )
    chain = selection.read_chain(addresses.text(facts["address"]))
    frames = [frame for frame in chain.frames if frame.address == chain.address] + chain.frames
    return printers.text_value(values.summary(values.read_scope(frames[0]).variables))


class _FrameFunction(gdb.Function):
    """$coro_frame - the frame of a coroutine, with its type.
    Usage: $coro_frame(ADDRESS)
    ADDRESS is a number, a pointer, a handle, or a string with a unique tail of the address."""

    def __init__(self) -> None:
        super().__init__("coro_frame")

    def invoke(self, *arguments: gdb.Value) -> gdb.Value:
        with user_request():
            if len(arguments) != 1:
                raise gdb.GdbError("coro: $coro_frame takes one argument, a coroutine's address")
            (argument,) = arguments
            is_string = argument.type.strip_typedefs().code == gdb.TYPE_CODE_ARRAY
            name = argument.string() if is_string else hex(selection.address_in(argument))
            answer = engine.query("frame-type", name)
            return _typed_frame(answer)


def register() -> None:
    Command("locals", _locals, gdb.COMMAND_STACK)
    Command("print", _print, gdb.COMMAND_DATA, completer=_complete_expression)
    _FrameFunction()
