"""Boost.Asio with real sockets, and Boost.Cobalt."""

import pytest

from support.awaiting import marked_awaiters, shown
from support.boost import NEWEST_BOOST
from support.build import build, line_of
from support.cores import crash, running
from support.run import coro, coro_json, coroutines, frames

SERVER = "asio/server.cc"
matrix = pytest.mark.matrix
each_server = pytest.mark.parametrize(
    ("compiler", "level", "flags"),
    [
        ("gcc", "-O2", []),
        pytest.param("clang", "-O2", [], marks=matrix),
        pytest.param("clang-19", "-O2", [], marks=matrix),
        pytest.param("gcc-15", "-O2", NEWEST_BOOST, marks=matrix),
        pytest.param("clang-22", "-O0", NEWEST_BOOST, marks=matrix),
    ],
)


def own_frames(found):
    """The function and line of those that are not the library's."""
    return [
        (each["function"], each["line"]) for each in found if (each["file"] or "").endswith(SERVER)
    ]


def printed_numbers(output):
    return dict(line.split() for line in output.splitlines() if " " in line)


@each_server
def test_chains_pass_through_co_spawn_and_operators(compiler, level, flags):
    core = crash(build(SERVER, compiler, level, flags))
    backtraces = coro_json("bt", "--all", "-c", core)["backtraces"]
    chains = [
        own_frames(each["frames"])
        for each in backtraces
        if each["frames"][0]["kind"] == "coroutine"
    ]
    expected = [
        [("accept_clients", "accept")],
        [("flush_cache", "flush"), ("maintain", "spawn")],
        [("read_request", "read"), ("session", "race")],
        [("time_out", "timer"), ("session", "race")],
    ]
    assert sorted(chains) == [
        [(name, line_of(SERVER, mark)) for name, mark in chain] for chain in expected
    ]


@each_server
def test_show_gives_the_descriptor_or_deadline(compiler, level, flags):
    core = crash(build(SERVER, compiler, level, flags))
    numbers = printed_numbers(core.output)
    reading = f"descriptor {numbers['session']} to be readable"
    timing = f"a timer with deadline {numbers['deadline']}s on the steady clock"
    expected = {
        "accept_clients": ("descriptor", f"descriptor {numbers['acceptor']} to be readable"),
        "read_request": ("descriptor", reading),
        "time_out": ("timer", timing),
        "session": ("descriptor", f"{reading}; {timing}"),
        "maintain": ("timer", "a timer that never expires"),
    }
    waits = {name: shown(name, "-c", core)["waits_for"] for name in expected}
    assert {name: (wait["kind"], wait["description"]) for name, wait in waits.items()} == expected


def test_a_live_server():
    with running(build(SERVER), "stay") as server:
        address = shown("read_request", "-p", server.pid)["address"]
        text = coro("show", address, "-p", server.pid).stdout
    assert f"descriptor {printed_numbers(server.output)['session']} to be readable" in text


def test_an_exception_in_a_spawned_coroutine():
    core = crash(build(SERVER), "throw")
    assert 'std::runtime_error: "the cache is gone"' in coro("bt", "-c", core).stdout
    stitched = own_frames(each for each in frames("-c", core) if each["kind"] == "coroutine")
    assert stitched == [
        ("flush_cache", line_of(SERVER, "throw")),
        ("maintain", line_of(SERVER, "spawn")),
    ]


@matrix
@pytest.mark.parametrize(("compiler", "level"), [("gcc-15", "-O2"), ("clang-19", "-O2")])
def test_cobalt(compiler, level):
    source = "asio/cobalt.cc"
    core = crash(
        build(source, compiler, level, [*NEWEST_BOOST, "-lboost_cobalt", "-lboost_container"])
    )
    expected = marked_awaiters(source)
    found = {each["address"]: each for each in coroutines("-c", core)}

    def own_awaiters(coroutine):
        for parent in (found[address] for address in coroutine["awaited_by"]):
            yield from (
                [parent["function"]] if parent["function"] in expected else own_awaiters(parent)
            )

    own = [each for each in found.values() if each["function"] in expected]
    assert {each["function"]: sorted(own_awaiters(each)) for each in own} == expected
    assert "deadline 2000000001s" in shown("sleep_long", "-c", core)["waits_for"]["description"]
    assert shown("reading", "-c", core)["waits_for"]["kind"] == "channel"
