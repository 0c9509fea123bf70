"""Loads coroscope into GDB: `source PREFIX/share/coroscope/gdb/coroscope-gdb.py`.

Even Python 2 can read this file, so that an old GDB gets a plain refusal.
"""


def _load_coroscope(script):
    # type: (str) -> None
    # GDB runs this file in the user's own namespace, so nothing is left there, or on sys.path.
    import os
    import re
    import sys

    import gdb

    major = re.search(r"(\d+)\.", gdb.VERSION)
    if (major and int(major.group(1)) < 12) or sys.hexversion < 0x03080000:
        gdb.write(
            "coro: the extension needs GDB 12 with Python 3.8, or later, and this is GDB "
            + gdb.VERSION
            + " with Python "
            + sys.version.split()[0]
            + "; name another in CORO_GDB, or use coro from a shell\n",
            gdb.STDERR,
        )
        return
    if "coroscope" in sys.modules:
        return

    import importlib.util

    # Programs that are linked with corolib name this script. It has run, so GDB need not warn that
    # it dare not run it.
    if (
        script.isprintable()
        and os.pathsep not in script
        and gdb.parameter("auto-load safe-path") != os.sep
    ):
        gdb.execute(f"add-auto-load-safe-path {os.path.realpath(script)}")
    path = os.path.join(os.path.dirname(os.path.realpath(script)), "coroscope", "__init__.py")
    spec = importlib.util.spec_from_file_location("coroscope", path)
    assert spec and spec.loader
    sys.modules["coroscope"] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(sys.modules["coroscope"])


_load_coroscope(__file__)
del _load_coroscope
