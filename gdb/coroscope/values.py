"""A frame's variables as GDB's values. The engine says where each is and how to find its type."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from typing import Any, NamedTuple

import gdb

from . import engine
from .selection import THREAD, Frame

INFERRED = "(inferred)"
_TARGET = -1
_REFERENCES = gdb.TYPE_CODE_REF, gdb.TYPE_CODE_RVALUE_REF
_AGGREGATES = gdb.TYPE_CODE_STRUCT, gdb.TYPE_CODE_UNION
_TAGS = "struct ", "union ", "enum ", "class "


class Variable(NamedTuple):
    name: str
    group: str  # "arguments", "locals", or "frame" for a pointer to the frame itself
    value: gdb.Value | None  # None if it is optimised out, or GDB lacks its type
    text: str  # as `coro show` gives it
    is_inferred: bool
    is_rust: bool = False  # then the text is better than GDB, which prints a collection's insides

    @property
    def marked_text(self) -> str:
        return f"{self.text} {INFERRED}" if self.is_inferred else self.text


class Scope(NamedTuple):
    variables: list[Variable]
    by_name: dict[str, Variable]  # the innermost of each name
    block: gdb.Block | None  # where other names are looked up
    note: str | None  # on what is missing
    awaits_prologue: bool  # its arguments have not been stored where debug info has them


def _blocks(place: Any) -> list[gdb.Block]:
    """Those of one function that hold an address, innermost first: not what it has inlined."""
    functions: list[list[gdb.Block]] = [[]]
    with contextlib.suppress(RuntimeError):
        block = gdb.current_progspace().block_for_pc(place["pc"])
        while block and not block.is_static:
            functions[-1].append(block)
            functions += [[]] if block.function else []
            block = block.superblock
    outermost_first = functions[-2::-1]
    return next(iter(outermost_first[place["inline_depth"] :]), [])


def block_at(place: Any) -> gdb.Block | None:
    return next(iter(_blocks(place)), None)


def _start_of(route: Any) -> gdb.Type:
    for block in _blocks(route):
        for symbol in block:
            if symbol.name == route["variable"] and symbol.line in (route["line"], 0):
                return symbol.type
    raise LookupError


def _follow(route: Any) -> gdb.Type:
    found = _start_of(route)
    for step in route["steps"]:
        found = found.strip_typedefs()
        if step == _TARGET:
            found = found.target()
        else:
            found = [field for field in found.fields() if hasattr(field, "bitpos")][step].type
    return found


def _named(name: str, block: gdb.Block | None) -> gdb.Type:
    # C++ knows a struct only without its keyword, and C only with it.
    for spelling in name, name.partition(" ")[2] if name.startswith(_TAGS) else name:
        with contextlib.suppress(gdb.error):
            return gdb.lookup_type(spelling, block) if block else gdb.lookup_type(spelling)
    raise LookupError


def _build(shape: list[Any], block: gdb.Block | None) -> gdb.Type:
    outer, *inner = shape
    if outer["name"]:
        with contextlib.suppress(LookupError):
            found = _named(outer["name"], block)
            if found.sizeof == outer["size"] or outer["kind"] == "void":
                return found
    if outer["kind"] == "alias":
        return _build(inner, block)
    if outer["kind"] == "array":
        return _build(inner, block).array(outer["count"] - 1)
    if outer["kind"] == "reference":
        return _build(inner, block).reference()
    if outer["kind"] == "integer":
        architecture = gdb.selected_inferior().architecture()
        return architecture.integer_type(8 * outer["size"], outer["signed"])
    if outer["kind"] == "void":
        return gdb.lookup_type("void")
    if outer["kind"] == "pointer":
        try:
            return _build(inner, block).pointer()
        except LookupError:
            return gdb.lookup_type("void").pointer()
    raise LookupError


def _candidates(description: Any, block: gdb.Block | None) -> Iterator[gdb.Type]:
    for route in description["routes"]:
        with contextlib.suppress(LookupError, RuntimeError, TypeError):
            yield _follow(route)
    with contextlib.suppress(LookupError, RuntimeError, ValueError):
        yield _build(description["shape"], block)


def _agrees(kind: gdb.Type, description: Any) -> bool:
    """A type that the compiler only declared has no size in GDB."""
    if not kind.sizeof == description["shape"][0]["size"] > 0:
        return False
    kind = kind.strip_typedefs()
    return not description["has_members"] or (kind.code in _AGGREGATES and bool(kind.fields()))


_types: dict[tuple[str, int], gdb.Type | None] = {}
gdb.events.new_objfile.connect(lambda _: _types.clear())
gdb.events.clear_objfiles.connect(lambda _: _types.clear())


def find_type(description: Any, block: gdb.Block | None) -> gdb.Type | None:
    key = str(description), block.start if block else 0
    if key not in _types:
        found = (each for each in _candidates(description, block) if _agrees(each, description))
        _types[key] = next(found, None)
    return _types[key]


def value_at(address: int, kind: gdb.Type) -> gdb.Value:
    if kind.strip_typedefs().code in _REFERENCES:
        return value_at(address, kind.strip_typedefs().target().pointer()).dereference()
    return gdb.Value(address).cast(kind.pointer()).dereference()


def _value(facts: Any, block: gdb.Block | None) -> gdb.Value | None:
    if "address" not in facts and "bytes" not in facts:
        return None
    kind = find_type(facts["type"], block)
    if kind is None:
        return None
    try:
        if "address" in facts:
            return value_at(facts["address"], kind)
        value = gdb.Value(bytes.fromhex(facts["bytes"]), kind)
        return value.referenced_value() if kind.strip_typedefs().code in _REFERENCES else value
    except gdb.error:
        return None


def summary(variables: list[Variable]) -> str:
    return (
        "{"
        + ", ".join(f"{v.name} = {v.marked_text}" for v in variables if v.group != "frame")
        + "}"
    )


def read_scope(frame: Frame) -> Scope:
    answer = engine.query(
        "variables", frame.chain, frame.number, selected_thread_only=frame.chain == THREAD
    )
    block = block_at(answer)
    variables = [
        Variable(v["name"], v["group"], _value(v, block), v["text"], v["inferred"], v["is_rust"])
        for v in answer["variables"]
    ]
    # A coroutine's come outermost first. A native frame has its arguments, then the innermost.
    arguments = [variable for variable in variables if variable.group == "arguments"]
    others = [variable for variable in variables if variable.group != "arguments"]
    rising = arguments + (others if frame.is_stackless else others[::-1])
    return Scope(
        variables,
        {each.name: each for each in rising},
        block,
        answer["note"],
        answer["awaits_prologue"],
    )
