"""Runs fixtures, and takes their cores."""

import contextlib
import os
import subprocess
from dataclasses import dataclass
from pathlib import Path

from support import arm64
from support.build import cached, check_run
from support.paths import ROOT

TIMEOUT = 180
GDB_BATCH = ["gdb", "-nx", "-q", "-batch"]


@dataclass
class Core:
    path: Path
    program: Path
    # What the program printed before it died; it must flush.
    output: str

    def __str__(self):
        return str(self.path)


def crash(program, *arguments, env=None, gcore=False):
    """The Core of a program that dies of a signal. It is shared: copy it to change it.

    The kernel writes it, unless `gcore` is set or this system sends cores elsewhere.
    """
    command = [str(program), *map(str, arguments)]
    environment = [f"{name}={value}" for name, value in (env or {}).items()]

    def make(folder):
        if arm64.is_arm64(program):
            arm64.dump_cores({folder: ["env", *environment, *command]})
            return
        dump = ["sh", ROOT / "tests/support/dump-core.sh", folder, "env", *environment, *command]
        check_run(dump, timeout=TIMEOUT, env={**os.environ, "WITH_GDB": with_gdb})

    with_gdb = "1" if gcore else os.environ.get("WITH_GDB", "")
    inputs = [Path(program), *command, *environment, with_gdb]
    folder = cached(f"{Path(program).name}-core", inputs, make)
    return Core(folder / "core", Path(program), (folder / "output").read_text(errors="replace"))


@contextlib.contextmanager
def running(program, *arguments, env=None, ready="ready"):
    """A live process, once it has printed a line that starts with `ready`.

    What it printed up to there is in its `output`. It is killed on leaving the block.
    """
    with subprocess.Popen(
        [str(program), *map(str, arguments)],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
        env={**os.environ, **(env or {})},
    ) as process:
        try:
            process.output = ""
            for line in process.stdout:
                process.output += line
                if line.startswith(ready):
                    break
            else:
                raise AssertionError(f"{program} ended before it was ready: {process.output}")
            yield process
        finally:
            process.kill()


def gcore(process, path):
    """Writes the core of a live process with GDB."""
    check_run([*GDB_BATCH, "-p", process.pid, "-ex", f"gcore {path}"], timeout=TIMEOUT)
    return Core(path, Path(process.args[0]), process.output)
