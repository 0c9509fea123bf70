"""The reporting verbs. The engine says which there are, and runs them as it does for the shell."""

from __future__ import annotations

import functools
from collections.abc import Iterable
from typing import Any

import gdb

from . import engine, expression, selection
from .command import Command, completions, errors_reported

_TAKE_A_COROUTINE = "bt", "show", "explain"
_MODIFY_BT = {"--full", "-f", "--json"}
_STATES = "unstarted", "suspended", "running", "finished"

# By verb: each option, and the name of its argument if it takes one.
options: dict[str, dict[str, str | None]] = {}


def _name_coroutine(verb: str, words: list[str]) -> list[str]:
    """Fills in the selected coroutine, and works out one that is given as an expression."""
    if set(words) <= _MODIFY_BT | {"--raw"}:
        if verb == "bt":
            chain = selection.chosen_chain()
            return words if chain == selection.THREAD else [*words, chain]
        address = selection.current()[1].address
        return [*words, hex(address)] if address else words
    if verb == "bt" and words[0] == "full":  # as GDB's own has it
        return _name_coroutine(verb, ["--full", *words[1:]])
    for at, word in enumerate(words):
        is_argument = at > 0 and words[at - 1].startswith("-") and _takes_value(verb, words[at - 1])
        if not word.startswith("-") and (not is_argument or words[at - 1] == "--context"):
            words[at] = expression.coroutine_name(word)
    return words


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
