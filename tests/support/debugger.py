"""Drives a real GDB, with the extension loaded, one command at a time."""

import contextlib
import json
import os
import re
import select
import signal
import subprocess
import tempfile
from pathlib import Path

from support.cores import TIMEOUT
from support.paths import CORO, TOOLS

DEBUGGERS = {
    "gdb-13": "gdb",
    "gdb-18": str(TOOLS / "gdb/bin/gdb"),
    "gdb-multiarch": "gdb-multiarch",
}
DEBUGGERS |= {old: str(TOOLS / old / "bin/gdb") for old in ("gdb-11", "gdb-12")}
EXTENSION = CORO.parent.parent / "share/coroscope/gdb/coroscope-gdb.py"
_SETTINGS = ["confirm off", "width 0", "height 0", "print thread-events off", "prompt"]
# libc's debug info, where it is installed, takes longer to load than most tests take to run.
_SETTINGS += ["debug-file-directory", "python print-stack full"]
# The extension must never run the inferior's code. A test that does so itself sets $may_call.
_REPORT_CALLS = (
    "python gdb.events.inferior_call.connect("
    "lambda _: gdb.convenience_variable('may_call') or print('Inferior call'))"
)
_NEVER_SAID = "Traceback|Python Exception|internal.error|Sanitizer|Inferior call"
_END = "<end of the answer>\n"


class Debugger:
    def __init__(self, process):
        self.process = process
        self._unread = b""

    def write(self, data):
        self.process.stdin.write(data.encode())
        self.process.stdin.flush()

    def read_until(self, pattern):
        """All that GDB says, up to the end of the first match of a regular expression."""
        while not (match := re.search(pattern.encode(), self._unread, re.DOTALL)):
            assert select.select([self.process.stdout], [], [], TIMEOUT)[0], self._unread
            more = os.read(self.process.stdout.fileno(), 1 << 16)
            assert more, f"GDB ended: {self._unread.decode(errors='replace')}"
            self._unread += more
        said, self._unread = self._unread[: match.end()], self._unread[match.end() :]
        text = said.decode(errors="replace")
        assert not re.search(_NEVER_SAID, text), text
        return text

    def send(self, command):
        self.write(f"{command}\necho {_END[:-1]}\\n\n")

    def answer(self):
        return self.read_until(_END).removesuffix(_END)

    def __call__(self, *commands):
        """What the last of the commands printed."""
        for command in commands:
            self.send(command)
            said = self.answer()
        return said

    def json(self, command):
        said = self(f"{command} --json")
        return json.JSONDecoder().raw_decode(said)[0]

    def value(self, command):
        """What a `print` of any kind printed, less its number in the history."""
        said = self(command)
        match = re.search(r"^\$\d+ = (.*)", said, re.MULTILINE | re.DOTALL)
        assert match, f"{command}: {said}"
        return match[1].strip()

    def frames(self):
        return self.json("coro bt")["backtraces"][0]["frames"]

    def coroutine(self):
        """The innermost coroutine on the selected thread."""
        return next(frame for frame in self.frames() if frame["kind"] == "coroutine")

    def breakpoints(self):
        """Every one that is not GDB's own housekeeping, the hidden ones too."""
        return re.findall(r"^(-?\d+) +breakpoint", self("maint info breakpoints"), re.MULTILINE)

    def children(self):
        """The ids of the processes that GDB has started."""
        tasks = Path(f"/proc/{self.process.pid}/task").glob("*/children")
        return [int(word) for task in tasks for word in task.read_text().split()]


@contextlib.contextmanager
def started(command, **options):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    # The folder takes any core that an inferior leaves.
    with (
        tempfile.TemporaryDirectory() as folder,
        subprocess.Popen([*map(str, command)], cwd=folder, **{**pipes, **options}) as process,
    ):
        try:
            yield Debugger(process)
        finally:
            # Unlike SIGKILL, this lets GDB end its inferiors.
            process.send_signal(signal.SIGTERM)


def gdb_command(*arguments):
    settings = [word for setting in _SETTINGS for word in ("-iex", f"set {setting}")]
    return [CORO, "gdb", "-nx", "-q", *settings, "-iex", _REPORT_CALLS, *arguments]


def environment(version):
    return {**os.environ, "CORO_GDB": DEBUGGERS[version]}


@contextlib.contextmanager
def debugger(*arguments, version="gdb-13"):
    with started(gdb_command(*arguments), env=environment(version)) as gdb:
        gdb("echo")  # past what it says on starting
        yield gdb
