"""Runs coro as a user would."""

import json
import os
import subprocess

from support.cores import TIMEOUT
from support.paths import CORO


def coro(*arguments, status=0, env=None, program=CORO, **options):
    """The finished process, whose exit status must be `status` unless that is None."""
    done = subprocess.run(
        [str(program), *map(str, arguments)],
        capture_output=True,
        text=True,
        timeout=TIMEOUT,
        env={**os.environ, **(env or {})},
        check=False,
        **options,
    )
    assert "Sanitizer" not in done.stderr and "runtime error:" not in done.stderr, done.stderr
    assert status in (None, done.returncode), f"{done.returncode}: {done.stdout}{done.stderr}"
    return done


def coro_json(*arguments, **options):
    answer = json.loads(coro(*arguments, "--json", **options).stdout)
    assert answer["schema"] == 1
    return answer


def coroutines(*arguments, **options):
    """What `coro list` finds."""
    return coro_json("list", *arguments, **options)["coroutines"]


def frames(*arguments, **options):
    """The frames of the one backtrace that `coro bt` gives."""
    (backtrace,) = coro_json("bt", *arguments, **options)["backtraces"]
    return backtrace["frames"]


def variables(address, *arguments, **options):
    """The values that `coro show` gives, by name."""
    shown = coro_json("show", address, *arguments, **options)
    return {variable["name"]: variable["value"] for variable in shown["variables"]}
