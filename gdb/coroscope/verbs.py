"""The reporting verbs. The engine says which there are, and runs them as it does for the shell."""

from __future__ import annotations

import functools
import re
from collections.abc import Iterable
from typing import Any

import gdb

from . import addresses, engine, expression, selection
from .command import Command, completions, errors_reported

_TAKE_A_COROUTINE = "bt", "show", "explain", "refs"
_MODIFIERS = {"--full", "-f", "--json", "--raw", "--depth", "--library-frames", "--rules"}
_FULL_OR_COUNT = re.compile(r"full|[1-9]\d{0,2}")
_STATES = "unstarted", "suspended", "running", "finished"

# By verb: each option, and the name of its argument if it takes one.
options: dict[str, dict[str, str | None]] = {}


def _operand_places(verb: str, words: list[str]) -> list[int]:
    places = []
    for at, word in enumerate(words):
        is_argument = at > 0 and _takes_value(verb, words[at - 1])
        is_habit = verb == "bt" and _FULL_OR_COUNT.fullmatch(word)  # as GDB's own `bt` has them
        if not word.startswith("-") and not is_argument and not is_habit:
            places.append(at)
    return places


def _name_coroutine(verb: str, words: list[str]) -> list[str]:
    """Fills in the selected coroutine, and works out one that is given as an expression."""
    places = _operand_places(verb, words)[:1]
    if "--context" in words[:-1]:
        places.append(words.index("--context") + 1)
    for at in places:
        words[at] = expression.coroutine_name(words[at])
    if places or not all(map(_only_modifies, words)):
        return words
    if verb == "bt":
        chain = selection.chosen_chain()
        return words if chain == selection.THREAD else [*words, chain]
    address = selection.current()[1].address
    return [*words, addresses.text(address)] if address else words


def _only_modifies(word: str) -> bool:
    return not word.startswith("-") or word.partition("=")[0] in _MODIFIERS


def _takes_value(verb: str, option: str) -> bool:
    return bool(options[verb].get(option))


def _run(verb: str, argument: str) -> None:
    words = gdb.string_to_argv(argument)
    engine.run_verb([verb, *(_name_coroutine(verb, words) if verb in _TAKE_A_COROUTINE else words)])


def function_names() -> list[str]:
    return list(engine.query("functions")["functions"])


def known_addresses() -> list[str]:
    """Those in the selected chain: a scan would be too slow for the Tab key."""
    return [hex(frame.address) for frame in selection.current()[0].frames if frame.address]


def complete(verb: str, text: str, word: str) -> Iterable[str] | int:
    *earlier, typed = text.split(" ")
    previous = earlier[-1] if earlier else ""
    if previous == "--function":
        return completions(function_names(), text, word)
    if previous == "--state":
        return completions(_STATES, text, word)
    if _takes_value(verb, previous):
        return int(gdb.COMPLETE_FILENAME) if "FILE" in str(options[verb][previous]) else []
    if verb in _TAKE_A_COROUTINE and typed.startswith("0"):
        return completions(known_addresses(), text, word)
    return completions((name for name in options[verb] if name.startswith("--")), text, word)


def _add(verb: Any) -> None:
    name, summary = verb["name"], verb["summary"]
    options[name] = {
        spelling: option["argument"]
        for option in verb["options"]
        for spelling in (f"--{option['name']}", f"-{option['letter']}")
    }
    Command(
        name,
        functools.partial(_run, name),
        gdb.COMMAND_STACK,
        help_text=f"{summary[0].upper()}{summary[1:]}.\n"
        + verb["help"].replace(f"{summary}\n", "", 1).rstrip(),
        completer=functools.partial(complete, name),
    )


def register() -> None:
    with errors_reported():
        for verb in engine.query("verbs")["verbs"]:
            _add(verb)
