"""Who awaits whom in C++, with no configuration."""

import re

import pytest

from support.awaiting import marked_awaiters, named_links, shown
from support.build import BASIC_BUILDS, LIBCXX, build, is_clang_14
from support.cores import crash
from support.paths import FIXTURES
from support.run import coro, coro_json, coroutines

SOURCE = "links/styles.cc"
WRAPPERS = ["links/wrappers.cc", "links/lock.cc"]
NEWER_BUILDS = [
    pytest.param(compiler, level, flags, marks=pytest.mark.matrix)
    for compiler, level, flags in [
        ("gcc-15", "-O2", []),
        ("clang-19", "-O0", LIBCXX),
        ("clang-19", "-O2", LIBCXX),
        ("clang-22", "-O2", []),
    ]
]
every_build = pytest.mark.parametrize(
    ("compiler", "level", "flags"), [*((*each, []) for each in BASIC_BUILDS), *NEWER_BUILDS]
)


def expected_awaiters():
    text = (FIXTURES / SOURCE).read_text()
    expected = marked_awaiters(SOURCE)
    for style in re.findall(r"^AWAITED\((\w+),", text, re.MULTILINE):
        expected[f"{style}_child"] = [f"{style}_parent"]
        expected[f"{style}_parent"] = [f"{style}_top"]
        expected[f"{style}_top"] = []
    return expected


@every_build
def test_every_style_of_link(compiler, level, flags):
    core = crash(build(SOURCE, compiler, level, flags))
    expected = expected_awaiters()
    links = named_links(core)
    if is_clang_14(compiler) and level == "-O2":
        # Clang 14 keeps nothing of this awaiter in the frame, so either child may be the one.
        expected["abandoned"] = ["impatient"]
        assert all("awaited_by" in each["inferred"] for each, by in links if by == ["impatient"])
    assert {each["function"] for each, _ in links} == set(expected)
    wrong = {
        each["function"]: names for each, names in links if names != expected[each["function"]]
    }
    assert wrong == {}
    assert "destroyed" in shown("orphan", "-c", core)["broken_link"]


def test_links_are_certain_where_the_awaiter_confirms_them():
    links = named_links(crash(build(SOURCE, "gcc")))
    assert [each["function"] for each, _ in links if "awaited_by" in each["inferred"]] == []


def test_show_gives_the_same_links_without_a_scan():
    core = crash(build(SOURCE, "gcc"))
    for each in coroutines("-c", core):
        if each["function"] in ("fanned_branch", "in_vector", "yielded", "promise_child", "helper"):
            alone = coro_json("show", each["address"], "-c", core)["coroutine"]
            assert alone["awaited_by"] == each["awaited_by"]


def test_show_names_what_is_waited_on():
    core = crash(build(SOURCE, "gcc"))
    wait = shown("listener", "-c", core)["waits_for"]
    assert wait["kind"] == "event"
    assert wait["description"] == f"event {wait['object']} <the_event>"
    child = shown("owned_awaited", "-c", core)
    assert shown("owner", "-c", core)["waits_for"]["coroutines"] == [child["address"]]


@every_build
def test_an_object_that_is_its_own_awaiter_is_what_is_waited_on(compiler, level, flags):
    source = "links/events.cc"
    core = crash(build(source, compiler, level, flags))
    numbers = dict(re.findall(r"^task (\S+?)\(.* // (\d)$", (FIXTURES / source).read_text(), re.M))
    one_of_each = {each["function"]: each["address"] for each in coroutines("-c", core)}
    assert set(one_of_each) == set(numbers)
    for function, address in one_of_each.items():
        answer = coro_json("show", address, "-c", core)
        assert answer["coroutine"]["waits_for"]["kind"] == "event", function
        (awaiter,) = [each["value"] for each in answer["variables"] if each["name"] == "awaiter"]
        assert f"{{number = {numbers[function]}, is_set = false" in awaiter, function
    assert "41 wait on event" in coro("stats", "-c", core).stdout


@every_build
def test_a_go_between_does_not_split_a_chain(compiler, level, flags):
    core = crash(build(WRAPPERS, compiler, level, flags))
    _, chain = coro_json("bt", "--all", "-c", core)["backtraces"]
    assert [frame["function"] for frame in chain["frames"]] == ["transfer", "go_between", "serve"]


@pytest.mark.parametrize(("compiler", "level"), [("gcc", "-O2"), ("clang", "-O0")])
def test_a_wrapped_awaiter_names_what_is_waited_on(compiler, level):
    wait = shown("transfer", "-c", crash(build(WRAPPERS, compiler, level)))["waits_for"]
    assert wait["description"] == f"mutex {wait['object']} <accounts>"


@every_build
def test_a_task_that_continues_into_an_awaiter_is_awaited(compiler, level, flags):
    source = "links/senders.cc"
    expected = marked_awaiters(source)
    links = named_links(crash(build(source, compiler, level, flags)))
    assert {each["function"] for each, _ in links} == set(expected)
    for each, names in links:
        assert names == expected[each["function"]], each


@pytest.mark.matrix
def test_nested_standard_generators():
    source = "links/standard.cc"
    links = named_links(crash(build(source, "gcc-15", flags=["-std=c++23"])))
    assert {each["function"]: names for each, names in links} == marked_awaiters(source)


def test_links_are_inferred_without_debug_info():
    links = named_links(crash(build(SOURCE, "gcc", "-O0", ["-g0"])))
    found = {each["function"]: (names, each["inferred"]) for each, names in links}
    assert found["plain_child"][0] == ["plain_parent"] and "awaited_by" in found["plain_child"][1]
    assert found["plain_top"][0] == found["owned_started"][0] == []


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_a_handler_in_anothers_promise_is_no_link(compiler, tmp_path):
    rules = tmp_path / "job.rules"
    rules.write_text("promise job_base awaited-by nothing\nhandler ticket resumes holder\n")
    core = crash(build("links/foreign_handler.cc", compiler, "-O0"))
    found = {each["function"]: each for each in coroutines("-c", core, "--rules", rules)}
    assert found["clerk"]["awaited_by"] == [found["customer"]["address"]]
    assert found["onlooker"]["awaited_by"] == []
