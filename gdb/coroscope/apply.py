"""`coro apply`."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import gdb

from . import engine, navigation, selection, verbs
from .command import Command, as_ours

_WORD = re.compile(r"""\s*((?:"(?:\\.|[^"\\])*"|'[^']*'|\\.|\S)+)\s*""")
_BATCH = 200
_FLAGS = "-q", "-c", "-s"
_USAGE = "coro: apply takes a filter and a command, as in `coro apply --function serve print id`"


class _Request(NamedTuple):
    filter: list[str]
    addresses: list[str]
    flags: set[str]
    command: str


def _split(text: str) -> tuple[str, str]:
    """The first word, unquoted, and the rest as it was typed."""
    match = _WORD.match(text)
    if not match:
        raise gdb.GdbError(_USAGE)
    return gdb.string_to_argv(match[1])[0], text[match.end() :]


def _parse(text: str) -> _Request:
    words: list[str] = []
    addresses: list[str] = []
    flags: set[str] = set()
    has_filter = False
    while not has_filter or text.startswith(("-", "0x")):
        word, text = _split(text)
        if word in _FLAGS:
            flags.add(word)
            continue
        has_filter = True
        if word == "--":
            break
        if word.startswith("0x"):
            addresses.append(word)
        elif verbs.options["list"].get(word):
            value, text = _split(text)
            words += [word, value]
        elif word not in ("all", "--all"):
            words += [word] if word.startswith("-") else ["--function", word]
    if not text or (words and addresses):
        raise gdb.GdbError(_USAGE)
    return _Request(words, addresses, flags, as_ours(text))


def _queries(address: str, request: _Request) -> Iterator[tuple[str | int, ...]]:
    """What the engine is likely to be asked about a suspended coroutine."""
    yield "frames", address
    if "-q" not in request.flags or request.command.startswith("coro frame"):
        yield "print-frame", address, 0
    if request.command.startswith(("coro print", "coro locals")):
        yield "variables", address, 0


def _apply_to(address: str, request: _Request) -> None:
    frame = navigation.select_coroutine(address)
    start = int(address.partition("/")[0], 16)
    gdb.set_convenience_variable("_coro", gdb.parse_and_eval(f"(void *) {start}"))
    try:
        output = gdb.execute(request.command, to_string=True) if "-s" in request.flags else None
    except gdb.error:
        return
    if output == "":
        return
    if "-q" not in request.flags:
        navigation.announce(frame)
    try:
        gdb.write(output) if output else gdb.execute(request.command)
    except gdb.error as error:
        if "-c" not in request.flags or str(error) == "Quit":
            raise
        gdb.write(f"{error}\n")


def _apply(argument: str) -> None:
    """Run a command in each coroutine that matches a filter.
    Usage: coro apply FILTER [FLAG]... [--] COMMAND
    FILTER is `all`, a function's name, some whole addresses, or any options of `coro list`:
    --function, --state, --label, --file, --where.
    COMMAND runs with the coroutine selected and its address in $_coro. `print`, `locals`, `bt`
    and `frame` stand for coro's own.

    Flags:
      -q  Do not print which coroutine it is.
      -c  Print an error and continue.
      -s  Skip a coroutine for which COMMAND fails or prints nothing."""
    request = _parse(argument)
    addresses = request.addresses or [
        found["address"] for found in engine.verb_json(["list", *request.filter])["coroutines"]
    ]
    if not addresses:
        gdb.write("No coroutine matches.\n", gdb.STDERR)
    try:
        for start in range(0, len(addresses), _BATCH):
            batch = addresses[start : start + _BATCH]
            engine.fetch_ahead([each for address in batch for each in _queries(address, request)])
            for address in batch:
                with selection.kept():
                    _apply_to(address, request)
    finally:
        engine.fetch_ahead([])


def _complete(text: str, word: str) -> Iterable[str] | int:
    return verbs.complete("list", text, word)


def register() -> None:
    Command("apply", _apply, gdb.COMMAND_STACK, completer=_complete)
