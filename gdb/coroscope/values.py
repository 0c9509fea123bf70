"""A frame's variables as GDB's values. The engine says where each is and how to find its type."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from typing import Any, NamedTuple

import gdb

from . import engine
from .selection import THREAD, Frame

_TARGET = -1
_REFERENCES = gdb.TYPE_CODE_REF, gdb.TYPE_CODE_RVALUE_REF
_TAGS = "struct ", "union ", "enum ", "class "


class Variable(NamedTuple):
    name: str
    group: str  # "arguments", "locals", or "frame" for a pointer to the frame itself
    value: gdb.Value | None  # None if it is optimised out, or GDB lacks its type
    text: str  # as `coro show` gives it
    is_inferred: bool


class Scope(NamedTuple):
    variables: list[Variable]
    block: gdb.Block | None  # where other names are looked up
    note: str | None  # on what is missing


def block_at(pc: int) -> gdb.Block | None:
    try:
        return gdb.current_progspace().block_for_pc(pc)
    except RuntimeError:
        return None


def _start_of(route: Any) -> gdb.Type:
    block = block_at(route["pc"])
    while block and not block.is_static:
        for symbol in block:
            if symbol.name == route["variable"] and symbol.line in (route["line"], 0):
                return symbol.type
        block = block.superblock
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


def find_type(description: Any, block: gdb.Block | None) -> gdb.Type | None:
    """The first whose size agrees: a type that the compiler only declared has none in GDB."""
    size = description["shape"][0]["size"]
    return next((t for t in _candidates(description, block) if t.sizeof == size > 0), None)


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


def read_scope(frame: Frame) -> Scope:
    answer = engine.query(
        "variables", frame.chain, frame.number, selected_thread_only=frame.chain == THREAD
    )
    block = block_at(answer["pc"])
    variables = [
        Variable(v["name"], v["group"], _value(v, block), v["text"], v["inferred"])
        for v in answer["variables"]
    ]
    return Scope(variables, block, answer["note"])
