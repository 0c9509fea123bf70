"""Compiles fixtures once each, however many tests and workers ask for them."""

import fcntl
import hashlib
import os
import re
import shutil
import subprocess
from pathlib import Path

from support.paths import BUILD, FIXTURES, ROOT, TOOLS

_CONDA_GCC = str(TOOLS / "gcc/bin/x86_64-conda-linux-gnu-")
# The C and C++ drivers. Tests outside the matrix use only the first two.
COMPILERS = {
    "gcc": ("gcc", "g++"),
    "clang": ("clang", "clang++"),
    "gcc-15": (_CONDA_GCC + "gcc", _CONDA_GCC + "g++"),
    "clang-19": ("clang-19", "clang++-19"),
    "clang-22": ("clang-22", "clang++-22"),
}
ARM64 = TOOLS / "arm64"
ARM64_LIBRARIES = [ARM64 / f"root/{top}/aarch64-linux-gnu" for top in ("lib", "usr/lib")]
# Compilers for AArch64, with the flags that they need.
CROSS_COMPILERS = {
    "gcc-arm64": ("aarch64-linux-gnu-gcc", "aarch64-linux-gnu-g++"),
    **{
        f"{name}-arm64": (*drivers, "--target=aarch64-linux-gnu")
        for name, drivers in COMPILERS.items()
        if name.startswith("clang")
    },
}
BASIC_BUILDS = [(compiler, level) for compiler in ("gcc", "clang") for level in ("-O0", "-O2")]

_LIBCXX = TOOLS / "libcxx/usr/lib"
# Flags that make Clang 19 or later use libc++.
LIBCXX = [
    "-nostdinc++",
    f"-isystem{_LIBCXX}/llvm-19/include/c++/v1",
    "-stdlib=libc++",
    f"-L{_LIBCXX}/llvm-19/lib",
    f"-Wl,--disable-new-dtags,-rpath,{_LIBCXX}/llvm-19/lib",
]


def cached(name, inputs, make):
    """The folder that `make(folder)` filled. `inputs` are the strings and files that decide it."""
    digest = hashlib.sha256()
    for item in inputs:
        digest.update(str(item).encode() + b"\0")
        if isinstance(item, Path):
            digest.update(item.read_bytes())
    folder = BUILD / "fixtures" / f"{name}-{digest.hexdigest()[:12]}"
    folder.parent.mkdir(parents=True, exist_ok=True)
    with open(f"{folder}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (folder / ".done").exists():
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir()
            make(folder)
            (folder / ".done").touch()
    return folder


def check_run(command, **options):
    """Runs a tool that must succeed, and returns its output."""
    command = [str(word) for word in command]
    done = subprocess.run(command, capture_output=True, text=True, errors="replace", **options)
    assert done.returncode == 0, f"{' '.join(command)}\n{done.stdout}{done.stderr}"
    return done.stdout


def _local_headers(source, seen):
    for name in re.findall(r'#\s*include "(.*)"', source.read_text()):
        for header in (source.parent / name, FIXTURES / name):
            if header.exists() and header.resolve() not in seen:
                seen.add(header.resolve())
                _local_headers(header, seen)
    return seen


def _driver(compiler, is_cxx):
    """With CORO_ARM64 set, any test builds its programs for AArch64."""
    name = f"{compiler}-arm64" if os.environ.get("CORO_ARM64") else compiler
    words = CROSS_COMPILERS.get(name) or CROSS_COMPILERS.get(compiler) or COMPILERS[compiler]
    return [words[is_cxx], *words[2:]]


def is_clang_14(compiler):
    return compiler == "clang" and check_run(["clang", "-dumpversion"]).startswith("14.")


def _library_flags(command):
    is_cross = any("aarch64" in str(word) for word in command[:2])
    return [f"-L{ARM64_LIBRARIES[1]}", f"-Wl,-rpath-link,{ARM64_LIBRARIES[1]}"] if is_cross else []


def _corolib_objects(compiler, level):
    sources = sorted((ROOT / "corolib/src").glob("*.c"))
    command = [*_driver(compiler, False), "-std=gnu11", "-g", level, "-fPIC", "-c"]
    command += [f"-I{ROOT}/corolib/include", *sources]
    headers = sorted([*ROOT.glob("corolib/include/**/*.h"), *ROOT.glob("corolib/src/*.h")])
    folder = cached("corolib", command + headers, lambda out: check_run(command, cwd=out))
    return [folder / f"{source.stem}.o" for source in sources]


def build(sources, compiler="gcc", level="-O2", flags=(), corolib=False, name=None):
    """The path of a program (or, with -shared, a library) built with -g.

    Sources are whole paths or relative to tests/fixtures. Flags come last, so they may name
    libraries; one that is a Path counts as an input. The result is shared: copy it to change it.
    """
    sources = [FIXTURES / s for s in ([sources] if isinstance(sources, (str, Path)) else sources)]
    is_cxx = any(source.suffix != ".c" for source in sources)
    command = [*_driver(compiler, is_cxx), "-std=c++20" if is_cxx else "-std=gnu11", "-g", level]
    command += ["-pthread", f"-I{FIXTURES}", *sources]
    if corolib:
        command += [f"-I{ROOT}/corolib/include", *_corolib_objects(compiler, level)]
    name = name or sources[0].stem
    command += [*flags, *_library_flags(command), "-o", name]
    headers = sorted(set().union(*(_local_headers(source, set()) for source in sources)))
    return cached(name, command + headers, lambda out: check_run(command, cwd=out)) / name


def generated(name, text):
    """The path of a source file with this text."""
    return cached("source", [name, text], lambda out: (out / name).write_text(text)) / name


def line_of(source, mark):
    """The number of the one line of a fixture that holds `@mark`, usually in a comment."""
    pattern = re.compile(rf"@{re.escape(mark)}(?![\w-])")
    lines = (FIXTURES / source).read_text().splitlines()
    (number,) = [number for number, line in enumerate(lines, 1) if pattern.search(line)]
    return number
