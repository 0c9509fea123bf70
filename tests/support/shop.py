"""The fixture that the GDB tests share, in corolib and in C++, and the builds to try it in."""

from dataclasses import dataclass

import pytest

from support.build import BASIC_BUILDS, build, line_of
from support.debugger import debugger
from support.paths import FIXTURES

SOURCES = {"corolib": "gdb/shop.c", "cxx": "gdb/shop.cpp"}


@dataclass(frozen=True)
class Shop:
    model: str
    compiler: str
    level: str
    version: str = "gdb-13"

    def __str__(self):
        return f"{self.model}-{self.compiler}{self.level}-{self.version}"

    @property
    def program(self):
        return build(SOURCES[self.model], self.compiler, self.level, corolib=not self.is_cxx)

    @property
    def source(self):
        return FIXTURES / SOURCES[self.model]

    @property
    def is_cxx(self):
        return self.model == "cxx"

    @property
    def keeps_locals(self):
        """Clang's optimiser keeps few of a C++ coroutine's variables."""
        return not (self.is_cxx and self.compiler.startswith("clang") and self.level == "-O2")

    @property
    def serve(self):
        return "server::serve" if self.is_cxx else "serve"

    @property
    def second_label(self):
        """That of price's second suspend point."""
        return "await_2" if self.is_cxx else "second_turn"

    def line(self, mark):
        return line_of(SOURCES[self.model], mark)

    def debug(self, mode="plain", *options):
        return debugger(*options, "--args", self.program, mode, version=self.version)


def _cases(quick, wide):
    marked = [pytest.param(shop, marks=pytest.mark.matrix) for shop in wide]
    return pytest.mark.parametrize("shop", [*quick, *marked], ids=str)


_NEWER = [("gcc-15", "-O0"), ("gcc-15", "-O2"), ("clang-19", "-O2"), ("clang-22", "-O0")]
_NEWER += [("clang-22", "-O2")]
_OLDEST = Shop("cxx", "gcc", "-O0", "gdb-12")
every_build = _cases(
    [Shop(model, *how) for model in SOURCES for how in BASIC_BUILDS],
    [
        _OLDEST,
        Shop("corolib", "gcc", "-O2", "gdb-18"),
        *(Shop("cxx", *how, "gdb-18") for how in _NEWER),
    ],
)
each_model = _cases(
    [Shop("corolib", "gcc", "-O2"), Shop("cxx", "gcc", "-O2")],
    [_OLDEST, Shop("corolib", "clang", "-O0", "gdb-18"), Shop("cxx", "clang", "-O0", "gdb-18")],
)
each_debugger = _cases(
    [Shop("corolib", "gcc", "-O0")],
    [Shop("corolib", "gcc", "-O0", each) for each in ("gdb-12", "gdb-18")],
)
each_cxx_build = _cases(
    [Shop("cxx", *how) for how in BASIC_BUILDS], [Shop("cxx", *how, "gdb-18") for how in _NEWER]
)
