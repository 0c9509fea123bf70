"""Loads coroscope into GDB: `source PREFIX/share/coroscope/gdb/coroscope-gdb.py`."""


def _load_coroscope(script: str) -> None:
    # GDB runs this file in the user's own namespace, so nothing is left there, or on sys.path.
    import importlib.util
    import os
    import sys

    import gdb

    if "coroscope" in sys.modules:
        return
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
