"""Requests to the engine, of which each inferior has its own. See inspector/engine/server.c."""

from __future__ import annotations

import contextlib
import json
import os
from collections.abc import Sequence
from typing import Any, Callable

import gdb

from . import changes, inferior, style, threads
from .channel import Channel, EngineDied, Word

_UNUSABLE = 2
_SEPARATOR = "\x1e"

Sink = Callable[[str], None]


class _Engine:
    def __init__(self, subject: inferior.Identity) -> None:
        self.subject = subject
        self.channel = Channel()
        self._has_greeted = False
        # What its last reading of the inferior was good for.
        self._moment: object = None
        self._answers = inferior.Answers(subject, True)

    def _freshness(self, selected_thread_only: bool) -> str:
        thread = threads.selected()
        moment = changes.contents, thread
        # No event tells one hit of a breakpoint that does not stop from the next.
        if thread and thread.is_running():
            changes.note_contents()
        if moment == self._moment and (
            selected_thread_only or not self._answers.selected_thread_only
        ):
            return "hold" if _fetched_at == changes.contents and _fetched else "keep"
        self._moment = moment
        is_partial = selected_thread_only and self.subject.kind != "core"
        self._answers = inferior.Answers(self.subject, is_partial)
        return "read"

    def request(
        self, words: Sequence[Word], selected_thread_only: bool, results: Sink, warn: bool
    ) -> tuple[int, list[str]]:
        """The exit status and the messages. An error in `results` is raised at the end."""
        request = [self._freshness(selected_thread_only), _directory(), *words]
        unfinished_line, messages, refusal = b"", b"", None
        self.channel.send(request)
        while True:
            kind, body = self.channel.receive()
            if kind == b"hello" and self._has_greeted:
                self.channel.send(request)
            elif kind == b"hello":
                self._has_greeted = True
            elif kind == b"ask":
                self.channel.send(self._answers.to(body.decode()))
            elif kind == b"messages":
                messages += body
            elif kind == b"results" and not refusal:
                lines, newline, unfinished_line = (unfinished_line + body).rpartition(b"\n")
                try:
                    if warn and messages:  # what limits an answer comes before it
                        gdb.write(messages.decode(errors="replace"), gdb.STDERR)
                        messages = b""
                    results((lines + newline).decode(errors="replace"))
                except (KeyboardInterrupt, gdb.error) as error:  # "q" at the pager
                    refusal = error
            elif kind == b"done" and refusal:
                raise _Refused from refusal
            elif kind == b"done":
                return int(body), messages.decode(errors="replace").splitlines()


class _Refused(Exception):
    """The output was not wanted, but the engine is ready for another request."""


_engines: dict[int, _Engine] = {}


def _directory() -> str:
    try:
        return os.getcwd()
    except OSError:
        return os.sep


def _discard(inferior_number: int) -> None:
    engine = _engines.pop(inferior_number, None)
    if engine:
        engine.channel.close()


def _request(words: Sequence[Word], selected_thread_only: bool, results: Sink, warn: bool) -> None:
    number, subject = gdb.selected_inferior().num, inferior.identity()
    if number in _engines and _engines[number].subject != subject:
        _discard(number)
    try:
        if number not in _engines:
            _engines[number] = _Engine(subject)
        status, messages = _engines[number].request(words, selected_thread_only, results, warn)
    except _Refused as refused:
        raise refused.__cause__ or refused from None
    except EngineDied as death:
        _discard(number)
        reason = f": {death}" if str(death) else ""
        raise gdb.GdbError(
            f"coro: the engine died{reason}; the next command starts a new one"
        ) from None
    except BaseException:  # such as Ctrl-C: it is left in the middle of its answer
        _discard(number)
        raise
    error = "coro: the engine refused"
    if status == _UNUSABLE and messages:  # indented lines point at a mistake
        first = max((at for at, line in enumerate(messages) if line[:1] != " "), default=0)
        messages, error = messages[:first], "\n".join(messages[first:])
    for message in messages if warn else ():
        gdb.write(f"{message}\n", gdb.STDERR)
    if status == _UNUSABLE:
        raise gdb.GdbError(error)


def distrust_live_inferior() -> None:
    """Before each of the user's commands: `restore`, `return` and others change it unannounced."""
    if inferior.identity().kind != "core":
        changes.note_contents()


def run_verb(words: Sequence[Word]) -> None:
    _request(["verb", *style.look(), *words], False, gdb.write, True)


# Answers that were fetched ahead of need, and the value of `changes.contents` that they hold for.
_fetched: dict[tuple[Word, ...], str] = {}
_fetched_at = -1


def fetch_ahead(queries: Sequence[tuple[Word, ...]]) -> None:
    """Asks them all at once, since a round trip costs more than an answer. Any that fails is left
    to fail again when it is needed."""
    global _fetched, _fetched_at
    words = [word for name, *rest in queries for word in (_SEPARATOR, name, "--", *rest)][1:]
    parts: list[str] = []
    with contextlib.suppress(gdb.GdbError):
        if words:
            _request(["query", *style.look(), *words], False, parts.append, False)
    answers = "".join(parts).split(_SEPARATOR)
    if not all(map(str.isascii, parts)):
        style.allow_utf8()
    _fetched = {words: answer for words, answer in zip(queries, answers) if answer}
    _fetched_at = changes.contents


def _already_fetched(words: tuple[Word, ...]) -> str | None:
    return _fetched.get(words) if _fetched_at == changes.contents else None


def print_query(*words: Word, selected_thread_only: bool) -> None:
    answer = _already_fetched(words)
    if answer:
        gdb.write(answer)
        return
    _request(["query", *style.look(), *words], selected_thread_only, gdb.write, False)


def _json(words: Sequence[Word], selected_thread_only: bool, warn: bool) -> Any:
    parts: list[str] = []
    _request(words, selected_thread_only, parts.append, warn)
    if not all(map(str.isascii, parts)):
        style.allow_utf8()
    return json.loads("".join(parts))


def verb_json(words: Sequence[Word]) -> Any:
    return _json(["verb", *style.PLAIN_LOOK, *words, "--json"], False, True)


def query(*words: Word, selected_thread_only: bool = False, warn: bool = False) -> Any:
    """With `selected_thread_only`, what other threads are running may be taken for suspended."""
    answer = _already_fetched(words)
    if answer:
        return json.loads(answer)
    name, *operands = words
    return _json(["query", *style.PLAIN_LOOK, name, "--", *operands], selected_thread_only, warn)


def _forget_program(event: gdb.Event) -> None:
    """With no process, the engine reads the program's file, which may have been built anew."""
    for number, engine in list(_engines.items()):
        if engine.subject.kind == "program":
            _discard(number)


gdb.events.new_objfile.connect(_forget_program)
gdb.events.inferior_deleted.connect(lambda event: _discard(event.inferior.num))
gdb.events.exited.connect(lambda event: _discard(event.inferior.num))
gdb.events.before_prompt.connect(distrust_live_inferior)
