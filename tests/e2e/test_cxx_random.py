"""Generated C++ programs, against the truth that a second build of each one prints."""

import pytest

from support.build import BASIC_BUILDS, COMPILERS
from support.cxx_score import LEVELS, Score, score_frames, score_variables, subject


def score_everything(cases):
    """With the source, and without it."""
    present, absent = Score(), Score()
    for case in cases:
        present.add(score_frames(case))
        present.add(score_variables(case))
        absent.add(score_frames(case, with_source=False))
    return present, absent


def check(cases):
    present, absent = score_everything(cases)
    assert present.faults + absent.faults == []
    assert present.answered() >= 0.99
    assert absent.answered() >= 0.95
    assert present.lines["right"] >= 0.95 * present.lines.total(), present.misses


@pytest.mark.parametrize("compiler, level", BASIC_BUILDS)
def test_a_random_program(compiler, level):
    check([subject(101, compiler, level)])


@pytest.mark.matrix
@pytest.mark.parametrize("level", LEVELS)
@pytest.mark.parametrize("compiler", COMPILERS)
def test_a_random_program_with_a_long_function(compiler, level):
    check([subject(104, compiler, level)])


HARDENING = "-fcf-protection=full -fstack-protector-all -fstack-clash-protection"


@pytest.mark.matrix
@pytest.mark.parametrize("flags", [HARDENING, "-fno-plt", "-mcmodel=large -fno-pie -no-pie"])
@pytest.mark.parametrize("compiler", ["gcc", "clang", "clang-19"])
def test_flags_that_change_how_functions_are_called(compiler, flags):
    check([subject(901, compiler, "-O2", *flags.split())])


@pytest.mark.matrix
@pytest.mark.parametrize(
    ("seed", "compiler", "level"),
    [
        pytest.param(902, "gcc", "-O2", id="initialiser-on-the-next-line"),
        pytest.param(905, "clang", "-O2", id="sum-put-off-past-a-suspension"),
        pytest.param(906, "clang-22", "-O2", id="result-known-before-its-await"),
        pytest.param(1001, "clang", "-O2", id="member-kept-apart-in-a-loop"),
        pytest.param(1025, "gcc", "-O2", id="discarded-branch-before-a-macro"),
        pytest.param(1037, "clang-22", "-O1", id="elided-frame-in-shared-storage"),
        pytest.param(1038, "clang", "-O2", id="merged-awaits-in-a-peeled-loop"),
        pytest.param(1154, "clang-19", "-O2", id="macro-beside-a-dropped-await"),
        pytest.param(1130, "clang-22", "-O2", id="stale-header-inside-a-holder"),
        pytest.param(3002, "clang", "-O2", id="sum-put-off-in-a-loop"),
        pytest.param(3018, "clang-22", "-Os", id="location-by-the-stack-in-optimised-code"),
    ],
)
def test_programs_that_mislead(seed, compiler, level):
    assert score_everything([subject(seed, compiler, level)])[0].faults == []


@pytest.mark.matrix
def test_a_finished_temporary_that_is_never_read_again():
    assert score_frames(subject(3019, "clang-22", "-O2")).faults == []
