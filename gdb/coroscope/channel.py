"""The engine's process, and the pipes to it. inspector/target/debugger/channel.h has the format."""

from __future__ import annotations

import contextlib
import fcntl
import os
import select
import struct
import subprocess
from collections.abc import Sequence
from typing import Union

Word = Union[bytes, memoryview, str, int]

_PREFIX = os.path.realpath(os.path.join(os.path.realpath(__file__), *[os.pardir] * 5))
PROGRAM = os.path.join(_PREFIX, "bin", "coro")
_PIPE_SIZE = 1 << 20
_SET_PIPE_SIZE = 1031
_LOOK_FOR_INTERRUPT_MILLISECONDS = 100


class EngineDied(Exception):
    """Its message is what the engine last said, if anything."""


def _encode(word: Word) -> bytes | memoryview:
    return str(word).encode(errors="surrogateescape") if isinstance(word, (str, int)) else word


class Channel:
    def __init__(self) -> None:
        # Nothing reads this until the engine is dead, so a write to it must not wait.
        self._complaints, its_stderr = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)
        try:
            # In a session of its own, Ctrl-C at GDB's terminal does not reach it.
            self._process = subprocess.Popen(
                [PROGRAM, "engine"],
                bufsize=0,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=its_stderr,
                start_new_session=True,
            )
        except OSError as error:
            os.close(self._complaints)
            raise EngineDied(f"cannot run {PROGRAM}: {error.strerror}") from None
        finally:
            os.close(its_stderr)
        assert self._process.stdin and self._process.stdout
        self._to_engine = self._process.stdin
        self._from_engine = self._process.stdout
        self._poll = select.poll()
        self._poll.register(self._from_engine, select.POLLIN)
        with contextlib.suppress(OSError):
            fcntl.fcntl(self._to_engine, _SET_PIPE_SIZE, _PIPE_SIZE)

    def close(self) -> None:
        # GDB reaps every child while an inferior runs, and Popen knows not to signal one that is.
        self._process.kill()
        self._process.wait()
        self._to_engine.close()
        self._from_engine.close()
        os.close(self._complaints)

    def _died(self) -> EngineDied:
        said = ""
        with contextlib.suppress(BlockingIOError):
            said = os.read(self._complaints, 1 << 16).decode(errors="replace")
        return EngineDied(said.strip().replace("coro: ", "", 1))

    def send(self, words: Sequence[Word]) -> None:
        parts = [_encode(word) for word in words]
        header = struct.pack(f"<{len(parts) + 1}I", len(parts), *map(len, parts))
        left = memoryview(b"".join([header, *parts]))
        try:
            while left:
                left = left[os.write(self._to_engine.fileno(), left) :]
        except BrokenPipeError:
            raise self._died() from None

    def _read(self, size: int) -> bytes:
        data = b""
        while len(data) < size:
            # Python notices Ctrl-C only between calls.
            while not self._poll.poll(_LOOK_FOR_INTERRUPT_MILLISECONDS):
                pass
            part = os.read(self._from_engine.fileno(), size - len(data))
            if not part:
                raise self._died()
            data += part
        return data

    def receive(self) -> list[bytes]:
        (count,) = struct.unpack("<I", self._read(4))
        return [self._read(size) for size in struct.unpack(f"<{count}I", self._read(4 * count))]
