"""Loads coroscope into GDB: `source PREFIX/share/coroscope/gdb/coroscope-gdb.py`."""


def _load_coroscope(script: str) -> None:
    # GDB runs this file in the user's own namespace, so nothing is left there, or on sys.path.
    import importlib.util
    import os
    import sys

    if "coroscope" in sys.modules:
        return
    path = os.path.join(os.path.dirname(os.path.realpath(script)), "coroscope", "__init__.py")
    spec = importlib.util.spec_from_file_location("coroscope", path)
    assert spec and spec.loader
    sys.modules["coroscope"] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(sys.modules["coroscope"])


_load_coroscope(__file__)
del _load_coroscope
