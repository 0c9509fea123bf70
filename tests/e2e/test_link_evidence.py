"""Links follow from structure and code, through objects that are no coroutines, at any width."""

import pytest

from support.awaiting import marked_awaiters, named_links, shown
from support.build import BASIC_BUILDS, LIBCXX, build
from support.cores import crash
from support.renaming import renamed
from support.run import coro, coro_json, coroutines

INDIRECT = "links/indirect.cc"
FUTURES = "links/futures.cc"
WAITERS = "links/waiters.cc"
NEWER_BUILDS = [
    pytest.param(compiler, level, flags, marks=pytest.mark.matrix)
    for compiler, level, flags in [
        ("gcc-15", "-O2", []),
        ("clang-19", "-O2", LIBCXX),
        ("clang-22", "-O2", []),
    ]
]
every_build = pytest.mark.parametrize(
    ("compiler", "level", "flags"), [*((*each, []) for each in BASIC_BUILDS), *NEWER_BUILDS]
)


def links_of(program):
    """Each function, those that await it, and whether that is marked as inferred."""
    return sorted(
        (each["function"], names, "awaited_by" in each["inferred"])
        for each, names in named_links(crash(program))
    )


def reasons(function, core):
    (found,) = [each for each in coroutines("-c", core) if each["function"] == function]
    answer = coro_json("explain", found["address"], "-c", core)
    return [each["text"] for each in answer["reasons"] if each["about"] == "awaited_by"]


@every_build
@pytest.mark.parametrize("source", [INDIRECT, FUTURES])
def test_links_through_other_objects(source, compiler, level, flags):
    expected = marked_awaiters(source)
    links = links_of(build(source, compiler, level, flags))
    assert {function for function, _, _ in links} == set(expected)
    assert [link for link in links if link[1] != expected[link[0]]] == []


@pytest.mark.parametrize("source", [INDIRECT, FUTURES])
def test_show_needs_no_scan_to_agree(source):
    core = crash(build(source, "gcc"))
    for each in coroutines("-c", core):
        alone = coro_json("show", each["address"], "-c", core)["coroutine"]
        assert alone["awaited_by"] == each["awaited_by"], each["function"]


@pytest.mark.parametrize(
    ("compiler", "level", "seed"),
    [
        ("gcc", "-O2", 0),
        pytest.param("clang", "-O2", 1, marks=pytest.mark.matrix),
        pytest.param("gcc", "-O0", 2, marks=pytest.mark.matrix),
        pytest.param("clang-19", "-O2", 3, marks=pytest.mark.matrix),
    ],
)
@pytest.mark.parametrize("source", ["links/styles.cc", "links/senders.cc", INDIRECT, FUTURES])
def test_names_decide_no_link(source, compiler, level, seed):
    original = links_of(build(source, compiler, level))
    assert links_of(build(renamed(source, seed), compiler, level)) == original


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_a_chain_names_what_it_could_not_follow(compiler):
    core = crash(build(INDIRECT, compiler))
    assert (
        "report_to_user, which could not be followed"
        in shown("unfollowed", "-c", core)["broken_link"]
    )
    assert coro("bt", "--all", "-c", core).stdout.count("could not be followed") == 1


def test_explain_gives_the_links_that_stand_and_those_dropped():
    core = crash(build(INDIRECT, "gcc"))
    stands = reasons("handed", core)[0]
    assert stands.startswith("awaited by handing at 0x") and "`result_receiver`" in stands
    assert stands.endswith("this coroutine resumes it when it finishes")
    (dropped,) = [text for text in reasons("watcher", core) if "customer" in text]
    assert dropped.startswith("dropped") and "does not use that pointer" in dropped
    assert "no coroutine is known to await it" in reasons("auditor", core)[0]


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_a_waiter_does_not_wait_for_its_executor(compiler):
    core = crash(build(WAITERS, compiler))
    objects = {"knocker": "<front_door>", "ringer": "<front_bell>"}
    for each in coroutines("-c", core):
        if each["function"] in objects:
            wait = coro_json("show", each["address"], "-c", core)["coroutine"]["waits_for"]
            assert objects[each["function"]] in wait["description"]


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_every_waiter_of_a_shared_task_is_linked(compiler):
    count = 5000
    core = crash(build(WAITERS, compiler), str(count))
    links = {each["function"]: names for each, names in named_links(core)}
    assert links["in_vector"] == ["vector_waiter"] * count
    assert links["in_list"] == ["list_waiter"] * count
    assert coro("stats", "-c", core).stderr == ""


def test_only_a_library_awaits_the_tasks_that_it_is_yet_to_get_to(tmp_path):
    core = crash(build(WAITERS, "gcc"))
    (tmp_path / "toolkit.rules").write_text("library toolkit namespace toolkit\n")

    def queued(*options):
        links = named_links(core, *options)
        return sorted(
            (names, "awaited_by" in each["inferred"])
            for each, names in links
            if each["function"] == "queued"
        )

    parent = ["toolkit::in_turn"]
    assert queued() == [([], False), ([], False), (parent, False)]
    assert queued("--rules", tmp_path / "toolkit.rules") == [
        (parent, False),
        (parent, True),
        (parent, True),
    ]
