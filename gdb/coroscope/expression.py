"""Lets GDB evaluate an expression in a frame that it does not have.

Each name that belongs to the frame is replaced with a convenience variable that leads to it.
"""

from __future__ import annotations

import contextlib
import re
from collections.abc import Iterator

import gdb

from . import selection, values
from .selection import Frame
from .values import Scope

_TOKENS = re.compile(
    r"""
      (?:L|u8?|U)?"(?:\\.|[^"\\])*" | (?:L|u8?|U)?'(?:\\.|[^'\\])*'
    | \$[\w$]*
    | \.?\d(?:[eEpP][-+]|[\w.])*
    | (?:\.|->|::|\b(?:struct|class|union|enum)\b)\s*(?:[^\W\d]\w*)?
    | (?P<name>[^\W\d]\w*)\b(?!\s*::)
    | \w+
    """,
    re.VERBOSE,
)
_HOLD_A_FRAME = gdb.TYPE_CODE_PTR, gdb.TYPE_CODE_STRUCT
_C_FILES = ".c", ".h"


def _lookup(name: str, block: gdb.Block | None) -> tuple[gdb.Symbol | None, bool]:
    """The symbol, and whether the name is that of a member of `this`."""
    try:
        symbol, is_member = gdb.lookup_symbol(name, block) if block else gdb.lookup_symbol(name)
    except gdb.error:
        return None, False
    return symbol, is_member


def _has_member(kind: gdb.Type, name: str) -> bool:
    kind = kind.strip_typedefs()
    return kind.code in (gdb.TYPE_CODE_STRUCT, gdb.TYPE_CODE_UNION) and any(
        field.name == name
        or ((field.is_base_class or not field.name) and _has_member(field.type, name))
        for field in kind.fields()
    )


class _Binder:
    def __init__(self, frame: Frame, scope: Scope) -> None:
        self._frame, self._scope = frame, scope
        self._is_real = selection.real_frame(frame) is not None
        self.bound: list[str] = []

    def _bind(self, value: gdb.Value) -> str:
        name = f"_coro_{len(self.bound)}"
        self.bound.append(name)
        # GDB would give an array that is not in memory an address by calling malloc().
        is_copy = value.type.strip_typedefs().code == gdb.TYPE_CODE_ARRAY and not value.is_lazy
        # Through its address it stays an lvalue, for `&`, assignments and member functions.
        address = None if is_copy else value.address
        gdb.set_convenience_variable(name, value if address is None else address)
        return f"${name}" if address is None else f"(*${name})"

    def _member_of_this(self, name: str) -> str | None:
        this = self._scope.by_name.get("this")
        if not this or this.value is None:
            return None
        owner = this.value.type.strip_typedefs()
        if owner.code != gdb.TYPE_CODE_PTR:
            return None
        owner = owner.target().strip_typedefs().unqualified()
        # GDB's Python lists no member functions, but can look one up by its whole name.
        method = owner.name and _lookup(f"{owner.name}::{name}", self._scope.block)[0]
        is_method = method and method.is_function and not owner.name.endswith(name)
        is_member = _has_member(owner, name) or is_method
        return f"{self._bind(this.value)}->{name}" if is_member else None

    def replace(self, name: str) -> str:
        variable = self._scope.by_name.get(name)
        if variable and variable.value is not None:
            return self._bind(variable.value)
        if variable:
            raise gdb.GdbError(f"coro: GDB cannot compute with {name}, which is {variable.text}")
        symbol, _ = _lookup(name, self._scope.block)
        is_local = symbol and symbol.needs_frame
        member = None if is_local else self._member_of_this(name)
        if member or self._is_real:
            return member or name
        if symbol and not is_local and (symbol.is_variable or symbol.is_constant):
            return self._bind(symbol.value())
        # GDB would take it from its own selected frame, which is another function's.
        theirs, is_their_member = _lookup(name, None)
        is_theirs = is_their_member or (theirs and theirs.is_valid() and _is_in_function(theirs))
        if is_local or is_theirs:
            raise gdb.GdbError(
                f'No symbol "{name}" is alive in {self._frame.function} at this point; '
                "`coro locals` lists those that are."
            )
        return name


def _is_in_function(symbol: gdb.Symbol) -> bool:
    return bool(symbol.needs_frame or symbol.is_argument)


def _language(block: gdb.Block | None) -> str:
    while block and not block.function:
        block = block.superblock
    if not block or gdb.parameter("language") not in ("auto", "local"):
        return str(gdb.parameter("language"))
    function = block.function
    is_c = function.symtab.filename.endswith(_C_FILES) and function.linkage_name[:2] != "_Z"
    return "c" if is_c else "c++"


def _current_language() -> str | None:
    return str(gdb.current_language()) if hasattr(gdb, "current_language") else None  # GDB 13


@contextlib.contextmanager
def language_of(block: gdb.Block | None) -> Iterator[None]:
    """GDB's selected frame may be in C, as in libc, while the coroutine is in C++."""
    before, wanted = gdb.parameter("language"), _language(block)
    if wanted in (before, _current_language()):
        yield
        return
    gdb.execute(f"set language {wanted}", to_string=True)
    try:
        yield
    finally:
        gdb.execute(f"set language {before}", to_string=True)


@contextlib.contextmanager
def in_frame(frame: Frame, scope: Scope, text: str) -> Iterator[str]:
    """The expression as GDB must be given it, inside the block."""
    binder = _Binder(frame, scope)
    try:
        with language_of(scope.block):
            yield _TOKENS.sub(lambda m: binder.replace(m["name"]) if m["name"] else m[0], text)
    finally:
        for name in binder.bound:
            gdb.set_convenience_variable(name, None)


def evaluate(text: str, frame: Frame) -> gdb.Value:
    if frame.address is None and selection.real_frame(frame):
        return gdb.parse_and_eval(text)
    with in_frame(frame, values.read_scope(frame), text) as rewritten:
        value = gdb.parse_and_eval(rewritten)
        value.fetch_lazy()
        return value


def is_hex(text: str) -> bool:
    return bool(re.fullmatch(r"(0[xX])?[0-9a-fA-F]+(/\d+)?", text))


def coroutine_name(text: str) -> str:
    """What the engine calls a coroutine that the user names by hex digits or by an expression."""
    if not is_hex(text):
        return hex(selection.address_in(evaluate(text, selection.current()[1])))
    # A task or a handle may be called `a` or `fade`.
    with contextlib.suppress(gdb.error, gdb.GdbError):
        value = evaluate(text, selection.current()[1]) if text[0].isalpha() else None
        if value is not None and value.type.strip_typedefs().code in _HOLD_A_FRAME:
            return hex(selection.address_in(value))
    return text
