"""C++ frames: their names, lines and variables, and which of them are alive."""

import shutil

import pytest

from support.build import BASIC_BUILDS, build, check_run, line_of
from support.cores import crash
from support.paths import FIXTURES
from support.run import coro, coro_json, coroutines, frames, variables


def matrix(*values):
    return [pytest.param(value, marks=pytest.mark.matrix) for value in values]


NEWER = [
    pytest.param(compiler, level, marks=pytest.mark.matrix)
    for compiler in ("gcc-15", "clang-19", "clang-22")
    for level in ("-O0", "-O2")
]
each_build = pytest.mark.parametrize("compiler, level", BASIC_BUILDS + NEWER)
each_family = pytest.mark.parametrize("compiler", ["gcc", "clang"])
CONTENTS = "cxx_frames/contents.cpp"
CRASHES = "cxx_frames/crashes.cpp"
MEMORY = "cxx_frames/memory.cpp"
ELIDED = "cxx_frames/elided.cpp"
FOLDED = "cxx_frames/folded.cpp"

# By the name that contents.cpp reports: the end of the function's name, and the state.
EXPECTED = {
    "unstarted": ("scopes", "unstarted"),
    "inner": ("scopes", "suspended"),
    "loop": ("scopes", "suspended"),
    "yield": ("scopes", "suspended"),
    "finished": ("scopes", "finished"),
    "member": ("shop::Till::count", "suspended"),
    "template": ("shop::weigh<long>", "suspended"),
    "lambda": ("::operator()", "suspended"),
    "eager": ("eager", "suspended"),
    "spread": ("spread", "suspended"),
    "bare": ("bare", "suspended"),
    "borrow": ("borrow", "suspended"),
    "endless": ("endless", "suspended"),
}


def reported(core):
    return [tuple(line.split()) for line in core.output.splitlines()]


def listed(core, *arguments):
    return {found["address"]: found for found in coroutines("-c", core, *arguments)}


def check_contents(core, *arguments, with_lines=True):
    addresses, found = dict(reported(core)), listed(core, *arguments)
    assert set(found) == set(addresses.values())
    for name, (function, state) in EXPECTED.items():
        coroutine = found[addresses[name]]
        assert coroutine["function"].endswith(function)
        assert coroutine["state"] == state or (not with_lines and "state" in coroutine["inferred"])
        if with_lines and state == "suspended":
            assert (coroutine["line"], coroutine["inferred"]) == (line_of(CONTENTS, name), [])
        elif not with_lines:
            assert coroutine["line"] is None
    return {name: found[address] for name, address in addresses.items()}


@each_build
def test_each_kind_has_its_name_state_and_line(compiler, level):
    found = check_contents(crash(build(CONTENTS, compiler, level)))
    labels = [found[name]["label"] for name in ("unstarted", "inner", "loop", "yield", "finished")]
    assert labels == ["start", "await_1", "await_2", "yield_3", "final"]
    assert found["unstarted"]["line"] == line_of(CONTENTS, "scopes")


@each_build
def test_variables_are_those_alive_at_the_point(compiler, level):
    core = crash(build(CONTENTS, compiler, level))
    addresses = dict(reported(core))
    arguments = {"id": "7", "owner": '"alice"', "note": '"fragile"', "promise": ""}
    before = {**arguments, "before": '"alice\'s order"'}
    expected = {
        "unstarted": arguments,
        "inner": {**before, "gone": '"fragile is out of scope"'},
        "loop": {**before, "round": "1", "doubled": "2"},
        "yield": {**before, "later": '"alice\'s orderfragile"'},
        "finished": arguments,
        "member": {"this": "0x", "bonus": "50", "promise": "", "awaiter": "1"},
        "borrow": {"shared": "64", "promise": "", "awaiter": "64" if level == "-O0" else ""},
        "lambda": {"limit": "41", "tag": '"rush"', "extra": "8", "promise": "", "awaiter": "4"},
    }
    for name, values in expected.items():
        shown = variables(addresses[name], "-c", core)
        assert set(shown) - {"awaiter"} == set(values) - {"awaiter"}, name
        assert {key: shown[key] for key in values if values[key] not in shown[key]} == {}, name


@each_family
def test_symbols_alone_give_names_and_states(compiler, tmp_path):
    core = crash(build(CONTENTS, compiler))
    check_run(["objcopy", "--strip-debug", core.program, tmp_path / "bare"])
    check_contents(core, "-e", tmp_path / "bare", with_lines=False)


@pytest.mark.matrix
@pytest.mark.parametrize(
    "compiler, flags",
    [
        ("gcc", ["-flto"]),
        ("gcc", ["-flto", "-flto-partition=max"]),
        ("gcc", ["-fno-pie", "-no-pie", "-fno-exceptions"]),
        ("gcc", ["-fstack-protector-all", "-fcf-protection", "-fno-plt"]),
        ("clang", ["-flto", "-fuse-ld=lld"]),
        ("clang", ["-flto=thin", "-fuse-ld=lld"]),
        ("clang", ["-static"]),
        ("clang-19", ["-fno-pie", "-no-pie", "-fno-exceptions"]),
    ],
)
def test_build_options_change_nothing(compiler, flags):
    check_contents(crash(build(CONTENTS, compiler, "-O2", flags)))


@pytest.mark.parametrize("compiler", ["gcc", "clang", *matrix("gcc-15", "clang-19", "clang-22")])
def test_an_edited_source_is_not_believed(compiler, tmp_path):
    for name in ("contents.cpp", "task.h"):
        shutil.copy(FIXTURES / "cxx_frames" / name, tmp_path)
    source = tmp_path / "contents.cpp"
    remap = f"-fdebug-prefix-map={FIXTURES}/cxx_frames=/proc/self/cwd"
    core = crash(build(CONTENTS, compiler, "-O2", [remap]))
    source.write_text(source.read_text().replace("Task bare()\n{\n", "Task bare()\n{\n\n"))
    found = {each["address"]: each for each in coroutines("-c", core, cwd=tmp_path)}
    for name, address in reported(core):
        if EXPECTED[name][1] == "suspended" and "line" not in found[address]["inferred"]:
            assert found[address]["line"] in (line_of(CONTENTS, name), None)


# Each crash's frames above main: (function, mark of its line, whether it is a coroutine).
STACKS = {
    "chain": [("leaf", "leaf", True), ("middle", "middle", True), ("root", "root", True)],
    "eager": [("hasty", "hasty", True), ("calls_hasty", "calls-hasty", True)],
    "eager-parent": [("leaf", "leaf", True), ("hasty_parent", "hasty-parent", True)],
    "destroy": [("Bomb::~Bomb", "bomb", False), ("armed", None, True)],
    "suspend": [("Faulty::await_suspend", "faulty", False), ("suspending", "suspending", True)],
    "generator": [("numbers", "numbers", True), ("consumer", "consumer", True)],
}


@each_build
@pytest.mark.parametrize("way", STACKS)
def test_a_crash_shows_each_coroutine_once(compiler, level, way):
    core = crash(build(CRASHES, compiler, level), way)
    trace = [
        frame
        for frame in frames("-c", core)
        if (frame["file"] or "").endswith("crashes.cpp") and frame["function"] != "main"
    ]
    expected = [("fault", "fault", False), *STACKS[way]]
    assert [(frame["function"], frame["kind"] == "coroutine") for frame in trace] == [
        (function, is_coroutine) for function, _, is_coroutine in expected
    ]
    for frame, (_, mark, _) in zip(trace, expected):
        assert mark is None or frame["line"] == line_of(CRASHES, mark)
    chain = [frame["address"] for frame in trace if frame["kind"] == "coroutine"]
    assert set(listed(core)) == set(chain)
    assert listed(core)[chain[0]]["state"] == "running"
    assert all(address == chain[-1] for _, address in reported(core))


@each_build
def test_a_frame_is_found_though_its_address_is_in_no_register(compiler, level):
    core = crash(build(CRASHES, compiler, level), "abort")
    addresses = dict(reported(core))
    doomed, parent = [frame for frame in frames("-c", core) if frame["kind"] == "coroutine"]
    assert (doomed["function"], doomed["line"]) == ("doomed", line_of(CRASHES, "doomed"))
    assert (parent["address"], parent["line"]) == (
        addresses["root"],
        line_of(CRASHES, "awaits-doomed"),
    )
    assert listed(core)[addresses["bystander"]]["state"] == "unstarted"


@each_build
def test_a_running_frame_has_its_variables_so_far(compiler, level):
    core = crash(build(CRASHES, compiler, level), "chain")
    (leaf,) = coroutines("-c", core, "--state", "running")
    shown = variables(leaf["address"], "-c", core)
    assert set(shown) == {"depth", "sum", "promise"}
    assert shown["sum"] == "23" or (level, shown["sum"]) == ("-O2", "<optimised out>")


def check_memory(core, is_exact):
    """A frame that was destroyed may appear only where that cannot be told, and then marked."""
    alive = {address for name, address in reported(core) if name == "alive"}
    found = listed(core)
    certain = {address for address in found if "state" not in found[address]["inferred"]}
    assert certain <= alive <= set(found)
    assert not is_exact or certain == set(found)


@each_build
@pytest.mark.parametrize(
    "memory", ["malloc", "mapped", "detached", "linked", "silent", "bump", "overflowing"]
)
def test_destroyed_frames_do_not_appear(compiler, level, memory):
    is_exact = compiler.startswith("gcc") or memory in ("malloc", "mapped", "detached")
    check_memory(crash(build(MEMORY, compiler, level), memory), is_exact)


@each_build
@pytest.mark.parametrize("memory", ["named-free", "named-pool"])
def test_frames_that_name_their_deleter(compiler, level, memory):
    is_exact = compiler.startswith("gcc") or (memory, level) == ("named-free", "-O2")
    check_memory(crash(build(MEMORY, compiler, level), memory), is_exact)


@pytest.mark.matrix
@pytest.mark.parametrize("compiler", ["gcc", "gcc-15", "clang", "clang-22"])
@pytest.mark.parametrize("memory", ["malloc", "detached"])
@pytest.mark.parametrize("library", ["jemalloc.so.2", "tcmalloc_minimal.so.4", "mimalloc.so.2"])
def test_other_allocators(compiler, memory, library):
    preload = check_run(["gcc", f"-print-file-name=lib{library}"]).strip()
    assert preload.startswith("/"), f"lib{library} is not installed"
    core = crash(build(MEMORY, compiler), memory, env={"LD_PRELOAD": preload})
    check_memory(core, is_exact=True)


@pytest.mark.parametrize("compiler", ["clang", *matrix("clang-19", "clang-22")])
def test_elided_frames_live_as_long_as_their_place(compiler):
    core = crash(build(ELIDED, compiler))
    addresses, found = dict(reported(core)), listed(core)
    assert set(found) == {address for name, address in addresses.items() if name != "dead"}
    marks = {"waiting": "parent", "moved-on": "after", "on-stack": "counter"}
    marks |= {name: name for name in ("child", "single", "step", "descend")}
    for name, mark in marks.items():
        coroutine = found[addresses[name]]
        assert (coroutine["line"], coroutine["inferred"]) == (line_of(ELIDED, mark), []), name
    assert found[addresses["child"]]["awaited_by"] == [addresses["waiting"]]
    assert variables(addresses["step"], "-c", core)["id"] == "3"
    for name, is_elided in {"step": True, "on-stack": True, "waiting": False}.items():
        shown = coro("show", addresses[name], "-c", core).stdout
        assert ("allocation elided" in shown) == is_elided


@pytest.mark.parametrize(
    "compiler, linker",
    [("clang", "lld"), ("gcc", "gold"), pytest.param("clang-22", "gold", marks=pytest.mark.matrix)],
)
def test_folded_coroutines_are_named_right_or_marked(compiler, linker):
    flags = ["-ffunction-sections", f"-fuse-ld={linker}", "-Wl,--icf=all"]
    core = crash(build(FOLDED, compiler, "-O2", flags))
    addresses, found = dict(reported(core)), listed(core)
    assert set(found) == set(addresses.values())
    for name, address in addresses.items():
        coroutine = found[address]
        if name == "cousin" or "function" not in coroutine["inferred"]:
            assert (coroutine["function"], coroutine["line"]) == (name, line_of(FOLDED, name))
        else:
            shown = coro("show", address, "-c", core).stdout
            assert "first_twin" in shown and "second_twin" in shown and "cousin" not in shown


@each_build
def test_types_need_only_the_program(compiler, level):
    types = coro_json("types", "-e", build(CONTENTS, compiler, level))["types"]
    (scopes,) = [each for each in types if each["function"] == "scopes"]
    lines = [point["line"] for point in scopes["suspend_points"]][:-1]
    assert lines == [line_of(CONTENTS, mark) for mark in ("scopes", "inner", "loop", "yield")]


@each_build
def test_a_call_in_a_statement_that_awaits_has_that_line(compiler, level):
    program = build("cxx_frames/calls.cpp", compiler, level)
    count = int(check_run([program, 0]))
    assert count > 10
    for call in range(1, count + 1):
        core = crash(program, call)
        (subject,) = [each for each in frames("-c", core) if each["function"] == "subject"]
        assert subject["line"] == int(core.output.split()[0]), call
