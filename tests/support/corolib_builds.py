"""corolib and its examples, as the Makefile builds them with other compilers and flags."""

import os

from support.build import COMPILERS, cached, check_run
from support.paths import ROOT

ADDRESS_SANITIZER = ["-O1", "-fsanitize=address,undefined", "-fno-sanitize-recover=all"]


def make(*words):
    """Runs the Makefile on its own, whatever make the tests run under."""
    environment = {name: value for name, value in os.environ.items() if "MAKE" not in name}
    return check_run(["make", "-s", "-C", ROOT, *words], env=environment)


def corolib_build(compiler, flags, goals=("lib/libcorolib.a", "lib/libcorolib-uv.a")):
    """A build folder that holds the goals."""
    settings = [f"CC={COMPILERS[compiler][0]}", f"CFLAGS=-g {' '.join(flags)}", "WERROR=1"]
    files = sorted(path for path in (ROOT / "corolib").rglob("*") if path.is_file())
    return cached(
        "corolib-build",
        [*settings, *goals, *files],
        lambda out: make(f"BUILD={out}", *settings, *(out / goal for goal in goals)),
    )


def sanitized_build():
    """The libraries and kv-server, under ASan and UBSan."""
    return corolib_build("gcc", ADDRESS_SANITIZER, ["examples/kv-server"])
