"""Runs fixtures, and takes their cores."""

import contextlib
import os
import resource
import subprocess
from dataclasses import dataclass
from pathlib import Path

from support.build import cached, check_run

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


def _kernel_writes_cores():
    pattern = Path("/proc/sys/kernel/core_pattern").read_text()
    unlimited = resource.getrlimit(resource.RLIMIT_CORE)[1] == resource.RLIM_INFINITY
    return unlimited and pattern.startswith("core") and "/" not in pattern


def _dump_by_kernel(command, folder, environment):
    with open(folder / "output", "w") as output:
        shell = ["sh", "-c", 'ulimit -c unlimited && exec env "$@"', "sh", *environment, *command]
        subprocess.run(shell, cwd=folder, stdout=output, timeout=TIMEOUT, check=False)
    for core in folder.glob("core*"):
        core.rename(folder / "core")


def _dump_by_gdb(command, folder, environment):
    steps = [f"set environment {setting}" for setting in environment]
    steps += ["set disable-randomization off", "handle SIGUSR1 SIGUSR2 SIGALRM nostop"]
    steps += ["set exec-wrapper sh -c 'exec \"$@\" >output' sh", "run", "gcore core"]
    options = [word for step in steps for word in ("-ex", step)]
    check_run([*GDB_BATCH, *options, "--args", *command], cwd=folder, timeout=TIMEOUT)


def crash(program, *arguments, env=None, gcore=False):
    """The Core of a program that dies of a signal. It is shared: copy it to change it.

    The kernel writes it, unless `gcore` is set or this system sends cores elsewhere.
    """
    command = [str(program), *map(str, arguments)]
    environment = [f"{name}={value}" for name, value in (env or {}).items()]
    dump = _dump_by_kernel if _kernel_writes_cores() and not gcore else _dump_by_gdb

    def make(folder):
        dump(command, folder, environment)
        assert (folder / "core").exists(), f"{command} left no core"

    inputs = [Path(program), *command, *environment, dump.__name__]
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
