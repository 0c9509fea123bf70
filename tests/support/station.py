"""The station fixture, and checks of coro's answers against what it printed."""

import re

from support.build import build, line_of
from support.run import coro_json

SOURCE = "target/station.cc"


def station(*flags):
    return build(SOURCE, flags=["-rdynamic", "-Wl,--build-id", *flags])


def plugin(*flags):
    flags = ["-shared", "-fPIC", "-Wl,--build-id", *flags]
    return build("target/plugin.cc", flags=flags, name="plugin.so")


def announced(output):
    """The function of each frame, by address."""
    return dict(re.findall(r"^frame (\S+) (\S+)$", output, re.MULTILINE))


def listed(*target, **options):
    """The function of each frame that coro finds, by address; and the warnings, as one text."""
    answer = coro_json("list", *target, **options)
    found = {coroutine["address"]: coroutine["function"] for coroutine in answer["coroutines"]}
    return found, "\n".join(answer["warnings"])


def check_crash(core, *target, **options):
    """Checks the whole answer on a station's core, however `target` delivers it."""
    assert listed(*target, **options) == (announced(core.output), "")
    answer = coro_json("bt", *target, **options)
    frames = answer["backtraces"][0]["frames"]
    assert [frame["function"] for frame in frames[:3]] == ["derail", "switch_points", "dispatch"]
    assert frames[0]["line"] == line_of(SOURCE, "fault")
    assert "main" in [frame["function"] for frame in frames]
    assert answer["warnings"] == []
