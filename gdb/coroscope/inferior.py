"""What GDB is debugging, and the answers to the engine's questions about it.

inspector/target/debugger/debugger.c asks them.
"""

from __future__ import annotations

import functools
import os
import re
from typing import TYPE_CHECKING, NamedTuple

import gdb

from . import remote, style, threads
from .channel import Word

if TYPE_CHECKING:
    import tempfile

_PAGE = 4096
_ON_TARGET = "target:"


class Identity(NamedTuple):
    """An engine serves one of these for as long as it lives."""

    kind: str  # "native", "remote", "core" or "program"
    connection: int
    pid: int
    program: str
    sysroot: str
    debug_directories: str


def _path_on_target(path: str) -> str:
    return path[len(_ON_TARGET) :] if path.startswith(_ON_TARGET) else path


def identity() -> Identity:
    try:
        return _identity()
    except UnicodeError:
        style.allow_utf8()
        return _identity()


def _identity() -> Identity:
    inferior = gdb.selected_inferior()
    connection = inferior.connection if inferior.pid else None
    kind = connection.type if connection else "program"
    program, sysroot = inferior.progspace.filename or "", gdb.parameter("sysroot") or ""
    return Identity(
        kind if kind in ("native", "core", "program") else "remote",
        connection.num if connection else 0,
        inferior.pid,
        _path_on_target(program),
        _path_on_target(sysroot),
        gdb.parameter("debug-file-directory") or "",
    )


def _core_path() -> str:
    if hasattr(gdb.Inferior, "corefile"):  # since GDB 18
        return str(gdb.selected_inferior().corefile.filename)
    described = gdb.execute("info target", to_string=True)
    match = re.search(r"^Local core dump file:\s+`(.*?)',\s+file type", described, re.M | re.S)
    return match[1] if match else ""


@functools.lru_cache(maxsize=None)
def _download_folder() -> tempfile.TemporaryDirectory[str]:
    import tempfile  # slow to import, and seldom needed

    return tempfile.TemporaryDirectory(prefix="coroscope-")


def _objfiles(build_id: str) -> list[gdb.Objfile]:
    """Those that may be the module, whose build id has an "x" before it. The engine checks."""
    return [
        objfile
        for objfile in gdb.current_progspace().objfiles()
        if objfile.filename and not objfile.owner and f"x{objfile.build_id or ''}" == build_id
    ]


class Answers:
    """For as long as the inferior does not change."""

    def __init__(self, subject: Identity, selected_thread_only: bool) -> None:
        self._subject = subject
        self.selected_thread_only = selected_thread_only
        self._proc_files: dict[tuple[str, str], bytes] = {}

    def to(self, question: str) -> list[Word]:
        """An empty answer means that GDB cannot tell."""
        name, *arguments = question.split()
        for _attempt in range(2):
            try:
                return list(getattr(self, f"_{name}")(*arguments))
            except UnicodeError:
                style.allow_utf8()
            except (gdb.error, OSError):
                break
        return []

    def _target(self) -> list[Word]:
        subject = self._subject
        core = _core_path() if subject.kind == "core" else ""
        folders = filter(None, subject.debug_directories.split(os.pathsep))
        return [subject.kind, subject.pid, core, subject.program, subject.sysroot, *folders]

    def _selected(self) -> list[Word]:
        thread = threads.selected()
        return [threads.kernel_id(thread)] if thread else []

    def _architecture(self) -> list[Word]:
        return [re.sub(r":intel$", "", gdb.selected_inferior().architecture().name())]

    def _threads(self, prefix: str, count: str, halves: str, *words: str) -> list[Word]:
        vectors = tuple(f"{prefix}{number}" for number in range(int(count)))
        registers = threads.Registers(words, vectors, tuple(halves.split(".")))
        return threads.describe(registers, self.selected_thread_only)

    def _memory(self, address_text: str, size_text: str) -> list[Word]:
        """As many of the leading bytes as can be read."""
        address, end = int(address_text), int(address_text) + int(size_text)
        read = gdb.selected_inferior().read_memory
        try:
            return [memoryview(read(address, end - address)).cast("B")]
        except gdb.MemoryError:
            data = bytearray()
        try:
            while (at := address + len(data)) < end:
                data += read(at, min(_PAGE - at % _PAGE, end - at))
        except gdb.MemoryError:
            pass
        return [bytes(data)]

    def _proc(self, thread: str, name: str, offset: str, size: str) -> list[Word]:
        path = f"/proc/{thread}/{name}"
        if self._subject.kind == "remote":
            if (path, offset) not in self._proc_files:
                self._proc_files[path, offset] = remote.read_proc_file(path, int(offset), int(size))
            return [self._proc_files[path, offset]]
        with open(path, "rb") as file:
            return [file.read()]  # only a remote pagemap is asked for in part

    def _files(self, build_id: str, is_program: str) -> list[Word]:
        paths = [_path_on_target(objfile.filename) for objfile in _objfiles(build_id)]
        return [*paths, self._subject.program] if int(is_program) else list(paths)

    def _fetch(self, build_id: str) -> list[Word]:
        for objfile in _objfiles(build_id):
            path = _path_on_target(objfile.filename)
            copy = os.path.join(_download_folder().name, build_id)
            if not os.path.exists(copy):
                if not path.isprintable():  # a newline would start another command
                    continue
                quoted = re.sub(r"([^\w/.])", r"\\\1", path)
                gdb.execute(f"remote get {quoted} {copy}.part", to_string=True)
                os.rename(f"{copy}.part", copy)
            return [copy]
        return []
