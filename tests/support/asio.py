"""The program whose coroutines wait in each of Asio's queues."""

import pytest

from support.boost import NEWEST_BOOST
from support.build import build

QUEUES = "runtimes/queues.cc"
WORKERS = 1000

each_queues = pytest.mark.parametrize(
    ("compiler", "flags"),
    [("gcc", []), pytest.param("clang-19", NEWEST_BOOST, marks=pytest.mark.matrix)],
)


def queues_program(compiler="gcc", flags=()):
    return build(QUEUES, compiler, "-O2", [*flags, "-lboost_context"])
