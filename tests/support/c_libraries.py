"""Builds fixtures that run on other C libraries than the system's."""

import pytest

from support.build import build, cached, check_run
from support.paths import ROOT, TOOLS

_OLD = ["2.17", "2.28", "2.34", "2.39"]
# Debian's unstable suite moves on; TOOLS/debian-sid/versions says which glibc was met.
_NEW = ["trixie", "sid"]
C_LIBRARIES = ["system", "musl"] + [
    pytest.param(name, marks=pytest.mark.matrix) for name in ["musl-static", *_OLD, *_NEW]
]


def debian_libraries(suite):
    folder = TOOLS / f"debian-{suite}/usr/lib/x86_64-linux-gnu"
    assert folder.exists(), f"{folder} is missing; run `make deps-all`"
    return folder


def _loaded_from(folder):
    return f"-Wl,--dynamic-linker={folder}/ld-linux-x86-64.so.2,--disable-new-dtags,-rpath,{folder}"


def link_flags(library):
    """For a glibc that is no older than the system's."""
    return [] if library == "system" else [_loaded_from(debian_libraries(library))]


def _linker(library):
    if library.startswith("musl"):
        return ["musl-gcc", *(["-static"] if library == "musl-static" else [])]
    if library not in _OLD:
        return ["gcc", *link_flags(library)]
    root = TOOLS / f"glibc-{library}/x86_64-conda-linux-gnu/sysroot"
    assert root.exists(), f"{root} is missing; run `make deps-all`"
    folders = [f"-B{root}/usr/lib64", f"-L{root}/usr/lib64", f"-L{root}/lib64"]
    return ["gcc", f"--sysroot={root}", *folders, _loaded_from(root / "lib64")]


def build_on(library, source, compiler="gcc", corolib=False):
    """A program that uses nothing of the C++ runtime.

    It is compiled with the system's headers, whose types have the same sizes in all of them.
    """
    flags = ["-c", "-fPIC", "-fno-exceptions", "-DOWN_OPERATOR_NEW", f"-I{ROOT}/corolib/include"]
    sources = [source, *(sorted((ROOT / "corolib/src").glob("*.c")) if corolib else [])]
    objects = [build(each, compiler, flags=flags) for each in sources]
    command = [*_linker(library), *objects, "-pthread", "-o", objects[0].name]
    folder = cached(
        f"{objects[0].name}-{library}", command, lambda out: check_run(command, cwd=out)
    )
    return folder / objects[0].name
