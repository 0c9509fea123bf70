"""AArch64: programs run under a real arm64 kernel, and are read both here and there."""

import contextlib
import json
import os
import shlex
import subprocess
import tty
from functools import cache

import pytest
from test_cxx_random import check as check_score
from test_cxx_random import score_everything
from test_fiber_runtimes import SOURCE as RUNTIME
from test_fiber_runtimes import STYLES, chains, own_lines, recorded
from test_fibers import BOOST, BOOST_LIBRARIES, CONTEXTS, check_core, witnessed
from test_walk import FAULTS, UNTABLED, backtrace, marked, places

from support import arm64
from support.build import ARM64_LIBRARIES, build, check_run, line_of
from support.cores import Core, crash
from support.cxx_score import score_variables, subject
from support.debugger import debugger
from support.paths import BUILD, ROOT
from support.run import coro, coro_json, coroutines, variables
from support.shop import Shop

pytestmark = pytest.mark.matrix

SERVICE = "arm64/service.cc"
A_KEY, B_KEY = "-mbranch-protection=standard", "-mbranch-protection=pac-ret+leaf+b-key"
GCC, CLANG = "gcc-arm64", "clang-arm64"


def service(compiler=GCC, *flags):
    return build(SERVICE, compiler, "-O2", flags)


def printed(output, kind):
    """The fixture's rows of one kind, by their first word."""
    rows = [line.split() for line in output.splitlines()]
    return {int(row[1]): row[2:] for row in rows if row[0] == kind}


def untagged(address):
    return hex(int(address, 16) & (1 << 56) - 1)


def check_list(listed, output, running=None):
    expected = {}
    for number, addresses in printed(output, "chain").items():
        leaf, root = map(untagged, addresses)
        state, mark = ("running", "fetch-fails") if number == running else ("suspended", "fetch")
        expected[leaf] = ("fetch", state, line_of(SERVICE, mark), [root])
        expected[root] = ("serve", "suspended", line_of(SERVICE, "serve"), [])
    assert len(expected) == 6
    assert expected == {
        each["address"]: (each["function"], each["state"], each["line"], each["awaited_by"])
        for each in listed
    }
    assert [each["inferred"] for each in listed] == [[]] * 6


def check_crash(trace):
    own = [
        place for place in places(trace["frames"]) if place[0] != "drive" and "::" not in place[0]
    ]
    assert own == marked(SERVICE, "fail", "fetch-fails", "serve", "main")
    assert trace["end_reason"] is None


def check_deadlock(diagnosis):
    assert [finding["kind"] for finding in diagnosis["findings"]].count("deadlock") == 1


def check_service(core, *options):
    target = ["-c", core, *options]
    check_list(coroutines(*target), core.output, running=2)
    check_crash(backtrace(core, *options))
    check_deadlock(coro_json("doctor", *target, status=1))
    traces = coro_json("bt", "--all", *target)["backtraces"]
    assert [trace["end_reason"] for trace in traces] == [None] * len(traces)
    # The address is given as the program printed it, with any tag.
    shown = variables(printed(core.output, "chain")[1][0], *target)
    assert shown["share"] == "0.1"
    assert shown["packed"] == printed(core.output, "packed")[1][0]
    assert "1, 2" in shown["items"]


@pytest.mark.parametrize(
    "how",
    [(GCC,), (GCC, A_KEY, "-DTAGGED"), (CLANG, B_KEY), (CLANG, "-DTAGGED"), (GCC, "-static")],
    ids=" ".join,
)
def test_a_core_is_read_here(how):
    check_service(crash(service(*how), "crash"))


def arm64_core(folder, program):
    return Core(folder / "core", program, (folder / "output").read_text())


def test_an_uncaught_exception_is_named():
    core = crash(service(GCC, A_KEY), "throw")
    assert 'std::range_error: "too far"' in coro("bt", "-c", core).stdout


def test_the_other_machines_files_are_found_under_a_sysroot(tmp_path):
    script = f"""
        mkdir -p /srv /lib/aarch64-linux-gnu; cp {service()} /srv/service
        cp {ARM64_LIBRARIES[0]}/* {ARM64_LIBRARIES[1]}/* /lib/aarch64-linux-gnu
        LD_LIBRARY_PATH= /srv/service crash >output
        mkdir -p root/lib; cp -r /srv root; cp -r /lib/aarch64-linux-gnu root/lib
    """
    arm64.run(script, [service()], tmp_path)
    core = arm64_core(tmp_path, service())
    check_service(core, "--sysroot", tmp_path / "root")
    assert "--sysroot" in coro("bt", "-c", core, status=None).stderr


def test_every_verb_answers(tmp_path):
    core = crash(service(), "crash")
    leaf = untagged(printed(core.output, "chain")[1][0])
    for words in (
        ["tree"],
        ["stats"],
        ["types"],
        ["explain", leaf],
        ["list", "--where", "id == 3"],
    ):
        assert "fetch" in coro(*words, "-c", core).stdout, words
    assert "leaves" in coro("refs", leaf, "-c", core).stdout
    assert "fetch" in coro("types", "-e", core.program).stdout
    coro("report", "-c", core, "-o", tmp_path / "page.html")
    assert "fetch" in (tmp_path / "page.html").read_text()
    # The two cores are of different processors, and hold the same chains.
    said = coro("diff", crash(build(SERVICE), "crash"), core).stdout
    assert said.startswith("6 coroutines before, 6 after (+0).\nNo suspend point grew.")


@pytest.mark.parametrize(
    ("seed", "compiler", "level", "flags"),
    [
        (101, GCC, "-O2", [A_KEY]),
        (101, GCC, "-O0", []),
        (101, CLANG, "-O0", [B_KEY]),
        (201, "clang-19-arm64", "-O2", []),
    ],
)
def test_a_random_program(seed, compiler, level, flags):
    check_score([subject(seed, compiler, level, *flags)])


@pytest.mark.parametrize(
    ("seed", "compiler", "level"),
    [
        pytest.param(5000, CLANG, "-O1", id="reload-credited-to-an-earlier-yield"),
        pytest.param(5000, CLANG, "-O2", id="peeled-loop-before-a-discarded-branch"),
        pytest.param(5102, "clang-19-arm64", "-O2", id="copy-in-an-awaiter-and-unrolled-sum"),
        pytest.param(5201, "clang-19-arm64", "-O1", id="register-named-before-its-load"),
        pytest.param(5403, CLANG, "-O1", id="spill-credited-to-an-earlier-yield"),
        pytest.param(5401, "clang-22-arm64", "-O2", id="result-left-in-a-reused-awaiter"),
        pytest.param(5503, "clang-19-arm64", "-O2", id="awaiter-in-a-gap-of-the-buffers-size"),
        pytest.param(5600, CLANG, "-O1", id="result-of-an-elided-child"),
        pytest.param(5602, "clang-22-arm64", "-O2", id="temporary-of-the-same-type"),
        pytest.param(5707, CLANG, "-O1", id="one-member-spilled"),
        pytest.param(6001, "clang-19-arm64", "-O2", id="written-by-other-code"),
        pytest.param(6006, "clang-19-arm64", "-O2", id="slot-named-after-its-reuse"),
        pytest.param(6012, CLANG, "-O1", id="index-credited-to-an-earlier-yield"),
        pytest.param(6016, "clang-22-arm64", "-O1", id="unused-register-named-before-its-load"),
        pytest.param(6022, CLANG, "-Os", id="addition-put-off-from-the-first-line"),
        pytest.param(6024, CLANG, "-O2", id="old-copy-of-a-small-object"),
        pytest.param(6024, "clang-19-arm64", "-O1", id="register-named-before-an-addition"),
        pytest.param(6025, "clang-22-arm64", "-O2", id="assignment-hoisted-from-a-later-branch"),
        pytest.param(6040, CLANG, "-O1", id="two-elided-frames-made-by-one-code"),
        pytest.param(6053, "clang-19-arm64", "-O1", id="place-named-before-the-header"),
        pytest.param(6061, CLANG, "-O2", id="dropped-await-before-a-constexpr-branch"),
        pytest.param(6078, "clang-19-arm64", "-O1", id="slot-named-before-its-store"),
        pytest.param(6078, CLANG, "-O3", id="copy-in-place-of-a-dropped-await"),
        pytest.param(6080, "clang-19-arm64", "-Os", id="table-read-past-the-final-index"),
        pytest.param(7000, "clang-19-arm64", "-O1", id="reload-credited-to-an-assignment"),
    ],
)
def test_programs_that_mislead(seed, compiler, level):
    assert score_everything([subject(seed, compiler, level)])[0].faults == []


def test_arguments_that_are_saved_before_the_frames_header():
    score = score_variables(subject(5300, "clang-19-arm64", "-O2"))
    assert score.faults == []
    assert score.variables["right"] > 0.8 * score.variables.total()


@pytest.mark.parametrize(
    "flags", [[B_KEY], ["-fno-asynchronous-unwind-tables", "-fno-unwind-tables"]], ids=" ".join
)
def test_a_signals_handler_is_left(flags):
    trace = backtrace(crash(build(FAULTS, GCC, "-O2", flags), "signalled"))
    assert places(trace["frames"]) == marked(
        FAULTS, "handler", "interrupted", "signalled", "run", "main"
    )


@pytest.mark.parametrize("way", ["generated-bare", "generated-dynamic"])
def test_generated_code_is_walked_through(way):
    trace = backtrace(crash(build(UNTABLED, CLANG), way))
    assert {*marked(UNTABLED, "fail", "inner", "main")} <= {*places(trace["frames"])}


def test_ucontext_fibers():
    """A switch leaves no trace on the stack there, so some that have ended can only be doubted."""
    core = crash(build(CONTEXTS, GCC, "-O2", [A_KEY]), "zoo")
    live = {fiber.address: fiber for fiber in witnessed(core.output).values()}
    found = {fiber["address"]: fiber for fiber in coroutines("-c", core)}
    for address, fiber in live.items():
        state = "suspended" if fiber.offsets else "unstarted"
        assert (found[address]["state"], found[address]["size"]) == (state, fiber.size)
    assert all("state" in found[address]["inferred"] for address in found.keys() - live.keys())


def test_boost_fibers():
    check_core(crash(build(BOOST, GCC, "-O2", BOOST_LIBRARIES), "zoo"), BOOST)


@pytest.mark.parametrize("style", STYLES)
def test_fibers_of_an_unknown_runtime(style):
    core = crash(build(RUNTIME, GCC, "-O2", [f"-D{style}"]), 1)
    assert sorted(map(own_lines, chains(core))) == sorted(recorded(core, "suspended"))


@cache
def native_coro():
    """Built for arm64, with corolib and its examples."""
    folder = BUILD / "arm64"
    headers = [arm64.ROOT / "usr/include", arm64.ROOT / "usr/include/aarch64-linux-gnu"]
    settings = {
        "BUILD": os.path.relpath(folder, ROOT),
        "CC": "aarch64-linux-gnu-gcc",
        "AR": "aarch64-linux-gnu-ar",
        "CFLAGS": "-O1",
        "WERROR": "1",
        "CPPFLAGS": " ".join(f"-idirafter {each}" for each in headers),
        "LDFLAGS": f"-L{ARM64_LIBRARIES[1]} -Wl,-rpath-link,{':'.join(map(str, ARM64_LIBRARIES))}",
    }
    check_run(
        ["make", "-j2", "all", *(f"{name}={value}" for name, value in settings.items())], cwd=ROOT
    )
    return folder / "bin/coro"


@pytest.mark.xdist_group("native")
@pytest.mark.parametrize("pages", ["4k", "16k"])
def test_coro_runs_there_on_cores_and_live_processes(pages, tmp_path):
    program, shop = service(GCC, A_KEY, "-DTAGGED"), Shop("corolib", GCC, "-O2").program
    foreign = crash(build(SERVICE, flags=["-static"]), "crash")
    script = f"""
        coro() {{ name=$1; shift; {native_coro()} "$@" --json >$name.json; }}
        {program} crash >output; coro bt bt -c core; coro list list -c core
        {program} wait >live & pid=$!; {shop} stall >stalled & shop=$!
        until grep -q ready live && [ -s stalled ]; do sleep 1; done
        coro live list -p $pid; coro doctor doctor -p $pid; coro unstopped list --no-stop -p $pid
        coro shop list -p $shop; coro foreign bt -c {foreign}
        grep -m1 KernelPageSize /proc/$pid/smaps >pages
    """
    console = arm64.run(
        script, [native_coro(), program, shop, foreign.path, foreign.program], tmp_path, pages=pages
    )

    def answer(name):
        text = (tmp_path / f"{name}.json").read_text()
        assert text, console
        return json.loads(text)

    assert f" {pages[:-1]} kB" in (tmp_path / "pages").read_text()
    core = arm64_core(tmp_path, program)
    check_service(core)
    check_list(answer("list")["coroutines"], core.output, running=2)
    check_crash(answer("bt")["backtraces"][0])
    check_crash(answer("foreign")["backtraces"][0])
    for name in ("live", "unstopped"):
        listed = [each | {"inferred": []} for each in answer(name)["coroutines"]]
        check_list(
            listed if name == "unstopped" else answer(name)["coroutines"],
            (tmp_path / "live").read_text(),
        )
    check_deadlock(answer("doctor"))
    functions = sorted(each["function"] for each in answer("shop")["coroutines"])
    assert functions == ["checkout"] * 3 + ["price"] * 3 + ["serve"] * 3


def test_gdb_on_a_core():
    core = crash(service(GCC, A_KEY, "-DTAGGED"), "crash")
    with debugger(core.program, core, version="gdb-multiarch") as gdb:
        check_crash(gdb.json("coro bt")["backtraces"][0])
        assert "serve" in gdb("bt")
        assert "serve" in gdb("coro up", "coro up")
        assert gdb.value("coro print id") == "2"


@contextlib.contextmanager
def remote(folder, program, *arguments):
    """The terminal on which a gdbserver in the machine waits, with the program."""
    words = shlex.join(map(str, [program, *arguments]))
    script = f"stty raw -echo; echo ready; gdbserver - {words} 2>log"
    server = arm64.ROOT / "usr/bin/gdbserver"
    command = arm64.machine(folder, f"PATH=$PATH:{server.parent}; {script}", [server, program])
    near, far = os.openpty()
    tty.setraw(far)
    with subprocess.Popen(command, stdin=near, stdout=near) as machine:
        os.close(near)
        try:
            said = b""
            while b"ready\n" not in said:
                said += os.read(far, 1)
            yield os.ttyname(far)
        finally:
            machine.kill()
            os.close(far)


@pytest.mark.parametrize("model", ["corolib", "cxx"])
def test_gdb_steps_through_a_coroutine_there(model, tmp_path):
    shop = Shop(model, GCC, "-O2")
    options = ["-iex", "set remotetimeout 120", "-iex", "set sysroot /", shop.program]
    with (
        remote(tmp_path, shop.program, "plain") as line,
        debugger(*options, version="gdb-multiarch") as gdb,
    ):
        gdb(f"target remote {line}", "break *note if $x0 == 200", "continue", "delete", "coro up")
        price = gdb.coroutine()["address"]
        for mark in ("price-await", "price-after"):
            gdb("coro next")
            assert (gdb.coroutine()["address"], gdb.coroutine()["line"]) == (price, shop.line(mark))
        assert len(gdb.json("coro list")["coroutines"]) == 9
