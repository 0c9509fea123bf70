"""Breakpoints and stepping, on live inferiors."""

import os
import re
import shutil
import signal

import pytest

from support.build import build, check_run, line_of
from support.debugger import debugger
from support.shop import Shop, each_cxx_build, each_debugger, each_model, every_build


def stop_in_second_client(gdb):
    """Leaves price selected, on its first line, with the first and third clients on each side."""
    gdb("break *note if $rdi == 200", "run", "delete", "coro up")
    return gdb.coroutine()["address"]


def assert_at(gdb, said, shop, mark, address):
    assert re.search(rf"^{shop.line(mark)}\t.*@{mark}$", said, re.MULTILINE), said
    frame = gdb.coroutine()
    assert (frame["address"], frame["line"]) == (address, shop.line(mark))


@every_build
def test_steps_follow_one_instance_from_thread_to_thread(shop):
    with shop.debug("threads") as gdb:
        price = stop_in_second_client(gdb)
        _, checkout, serve = (f["address"] for f in gdb.frames() if f["kind"] == "coroutine")
        assert_at(gdb, gdb("coro next"), shop, "price-await", price)
        thread = gdb.value("print $_thread")
        assert_at(gdb, gdb("coro next"), shop, "price-after", price)
        assert gdb.value("print $_thread") != thread
        assert_at(gdb, gdb("coro next 2"), shop, "price-call", price)
        assert_at(gdb, gdb("coro next"), shop, "price-late", price)
        assert_at(gdb, gdb("coro next 2"), shop, "checkout-after", checkout)

        gdb("coro finish")
        frame = gdb.coroutine()
        assert frame["address"] == serve
        assert frame["line"] in (shop.line("serve-await"), shop.line("serve-after"))
        assert "has finished, and no other awaits it" in gdb("coro finish")
        assert gdb.breakpoints() == []


def step_until_in(gdb, callee, caller):
    """Optimised code passes its lines in any order, but there is no stop in other code."""
    for _ in range(20):
        said = gdb("coro step")
        if re.search(rf"^#\d +{callee} +\[", said, re.MULTILINE):
            return said
        assert gdb.coroutine()["function"] == caller
        assert re.findall(r"^#\d +(\S+)", said, re.MULTILINE) in ([], ["note"], [caller]), said
    raise AssertionError(said)


@every_build
def test_step_enters_awaits_and_calls_and_finish_gives_the_result(shop):
    with shop.debug("threads") as gdb:
        gdb("break *note if $rdi == 2", "run", "delete", "coro up")
        assert "@checkout-await" not in step_until_in(gdb, "checkout", shop.serve)
        checkout = gdb.coroutine()["address"]
        assert re.search("@price-(start|first)", step_until_in(gdb, "price", "checkout"))
        price, awaiter = [f["address"] for f in gdb.frames() if f["kind"] == "coroutine"][:2]
        assert awaiter == checkout
        while "@price-await" not in gdb("coro next"):
            assert gdb.coroutine()["line"] < shop.line("price-await")
        # An awaiter's methods are no place to stop.
        assert_at(gdb, gdb("coro step"), shop, "price-after", price)
        assert re.search("^#0 +note ", gdb("coro step"), re.MULTILINE)
        assert gdb.coroutine()["address"] == price
        said = gdb("coro finish")
        assert re.search(r"Value returned is (\$\d+ = )?193$", said, re.MULTILINE), said
        assert gdb.coroutine()["address"] == checkout and gdb.breakpoints() == []


@pytest.mark.parametrize(
    ("compiler", "level", "version"),
    [
        ("gcc", "-O0", "gdb-13"),
        pytest.param("gcc", "-O2", "gdb-18", marks=pytest.mark.matrix),
        pytest.param("clang-19", "-O0", "gdb-18", marks=pytest.mark.matrix),
        pytest.param("clang-19", "-O2", "gdb-18", marks=pytest.mark.matrix),
    ],
)
def test_step_and_finish_through_asio(compiler, level, version):
    source = "gdb/relay.cc"
    with debugger(build(source, compiler, level), version=version) as gdb:
        gdb("break *see if $edi == -2", "run", "delete", "coro up")
        assert "@client-await" in gdb("coro next")
        assert "@fetch-first" in gdb("coro step")
        assert "@see" in gdb("coro step") and gdb.value("print value") == "2"
        is_lost = (compiler, level) == ("clang-19", "-O2")  # it describes no inlined argument
        assert "Value returned is " + ("<optimised out>" if is_lost else '"page 2"') in gdb(
            "coro finish"
        )
        while gdb.coroutine()["line"] < line_of(source, "client-spawn"):
            gdb("coro next")
        assert "@fetch-first" in gdb("coro step")
        assert gdb.value("coro print id") == "102"
        assert 'It ended with std::range_error: "too far"' in gdb("coro finish")


@every_build
def test_break_stops_on_resuming_from_a_label_or_of_an_instance(shop):
    landing = shop.line("price-again"), shop.line("price-call")
    with shop.debug() as gdb:
        assert "Breakpoint 1 at" in gdb(f"coro break price:{shop.second_label}")
        assert "Breakpoint 1, " in gdb("run")
        assert gdb.coroutine()["line"] in landing
        assert gdb.value("print last_noted") == "2"
        assert "Breakpoint 1, " in gdb("continue")
        assert "already hit 2 times" in gdb("info breakpoints")

        gdb("delete", "tbreak between_turns", "run")
        waiting = gdb.json("coro list --function price")["coroutines"]
        address = waiting[1]["address"]
        gdb(f"coro break {address}")
        assert "Temporary breakpoint" in gdb("continue")
        assert gdb.coroutine()["address"] == address
        assert gdb.coroutine()["line"] in (shop.line("price-await"), shop.line("price-after"))

        # It is running now, so where it will resume is not yet known.
        gdb(f"coro break {address}")
        assert "Temporary breakpoint" in gdb("continue")
        assert gdb.coroutine()["address"] == address
        assert gdb.coroutine()["line"] in landing
        assert gdb.breakpoints() == []
        assert "exited normally" in gdb("continue")


@each_model
def test_break_takes_lines_conditions_and_another_load_address(shop):
    with shop.debug() as gdb:
        gdb("set disable-randomization off")
        assert "it can from" in gdb("coro break price:nowhere")
        assert "no coroutine is called cost" in gdb("coro break cost:await_1")
        gdb(f"coro break price:{shop.line('price-await')} if id == 3")
        for _ in range(2):
            assert "Breakpoint 1, " in gdb("run")
            assert gdb.value("coro print amount") == "300"
        assert "exited normally" in gdb("continue")
        gdb("disable 1")
        assert "exited normally" in gdb("run")


def start_of(shop, symbol):
    """The function that callers call. GDB may take its name for the resume function's too."""
    rows = [line.split() for line in check_run(["nm", "--defined-only", shop.program]).splitlines()]
    addresses = {name: int(address, 16) for address, _, name in rows}
    return f"*(char *) &main + {addresses[symbol] - addresses['main']}"


@each_cxx_build
def test_next_goes_from_start_up_code_to_the_first_line(shop):
    with shop.debug("audit") as gdb:
        gdb(f"tbreak {start_of(shop, '_Z5auditi')}", "run")
        assert "@audit-first" in gdb("coro next")
        assert "@audit-await" in gdb("coro next")
        assert "@audit-after" in gdb("coro next")
        assert gdb.value("print last_noted") == "300"
        assert "has finished, and no other awaits it" in gdb("coro next")
        assert gdb.breakpoints() == []

        gdb(f"break {start_of(shop, '_ZN6server5serveEi')}", "ignore $bpnum 1", "run", "delete")
        assert "@serve-first" in gdb("coro next")
        assert gdb.value("print last_noted") == "100"


@each_model
def test_a_step_says_what_ended_it_and_leaves_no_breakpoint(shop):
    with shop.debug("destroy") as gdb:
        price = stop_in_second_client(gdb)
        assert f"price at {price} was destroyed" in gdb("coro next 2")
        assert gdb.breakpoints() == []

        gdb("set args exit")
        stop_in_second_client(gdb)
        assert "The program ended before" in gdb("coro finish")
        assert gdb.breakpoints() == []

        gdb("set args plain")
        stop_in_second_client(gdb)
        gdb("break between_turns", "break note if 0")
        said = gdb("coro next 3")
        assert re.search("Breakpoint .*between_turns.*Stopped before", said, re.DOTALL), said
        assert len(gdb.breakpoints()) == 2


@each_model
def test_next_runs_until_a_selected_suspended_coroutine_goes_on(shop):
    with shop.debug() as gdb:
        gdb("tbreak between_turns", "run")
        checkout = gdb.json("coro list --function checkout")["coroutines"][1]["address"]
        gdb(f"coro select {checkout}")
        assert_at(gdb, gdb("coro next"), shop, "checkout-after", checkout)
        assert "#0  checkout" in gdb("coro frame")


@each_model
def test_a_breakpoint_on_an_instance_goes_with_it(shop):
    with shop.debug("destroy") as gdb:
        gdb("tbreak between_turns", "run")
        price = gdb.json("coro list --function price")["coroutines"][0]["address"]
        gdb(f"coro break {price}")
        said = gdb("continue")
        assert "was destroyed before it resumed" in said and "exited normally" in said
        assert gdb.breakpoints() == []


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_generators_that_nest_or_reuse_an_address_are_told_apart(compiler):
    with debugger(build("gdb/generators.c", compiler, "-O2", corolib=True)) as gdb:
        gdb("tbreak *note if $rdi == 3", "run", "coro up")
        outer = gdb.coroutine()["address"]
        # Deeper instances run the same lines meanwhile.
        for mark in "drain", "yield", "after":
            assert f"@{mark}" in gdb("coro next")
            assert gdb.coroutine()["address"] == outer
        said = gdb(f"coro break {outer}", "continue")
        assert "was destroyed before it resumed" in said and "exited normally" in said


@each_debugger
def test_next_changes_threads_in_non_stop_mode_too(shop):
    with shop.debug("threads") as gdb:
        gdb("set non-stop on", "tbreak *note if $rdi == 200", "run", "thread 2", "coro up")
        assert "@price-after" in gdb("coro next 2")
        assert gdb.value("coro print id") == "2"


@each_debugger
def test_ctrl_c_ends_a_step(shop):
    with shop.debug("stall") as gdb:
        stop_in_second_client(gdb)
        inferior = int(gdb("python print(gdb.selected_inferior().pid)"))
        gdb.send("coro next 2")
        gdb.read_until("stalled")
        os.kill(inferior, signal.SIGINT)
        assert re.search("SIGINT.*Stopped before", gdb.answer(), re.DOTALL)
        assert gdb.breakpoints() == []


@each_debugger
def test_in_a_plain_function_the_commands_are_gdbs_own(shop):
    with shop.debug() as gdb:
        assert "not being run" in gdb("coro next")
        gdb("break between_turns", "run")
        assert re.match(rf"{shop.line('between') + 1}\t}}", gdb("coro next"))
        assert "main (" in gdb("coro finish")


@each_debugger
def test_break_follows_a_library_through_new_runs_and_builds(shop, tmp_path):
    def install(level):
        built = build("gdb/shop.c", "gcc", level, ["-shared", "-fPIC"], corolib=True)
        (tmp_path / "libshop.so").unlink(missing_ok=True)
        shutil.copy(built, tmp_path / "libshop.so")

    install("-O0")
    check_run(["gcc", f"-Wl,-rpath,{tmp_path}", "-L.", "-lshop", "-o", "shop"], cwd=tmp_path)
    with debugger(tmp_path / "shop", version=shop.version) as gdb:
        assert "once it is loaded" in gdb("coro break price:second_turn")
        gdb("set breakpoint pending on", "start", "coro break price:second_turn if id == 2")
        for level in "-O0", "-O2":
            install(level)
            assert re.search(r"Breakpoint \d+, .*price", gdb("run"))
            assert gdb.value("coro print amount") == "200"
            assert "exited normally" in gdb("continue")


@each_debugger
def test_break_follows_a_program_that_is_built_anew(shop, tmp_path):
    program = shutil.copy(shop.program, tmp_path)
    with debugger(program, version=shop.version) as gdb:
        gdb("coro break price:second_turn if id == 2", "run", "kill")
        os.unlink(program)
        shutil.copy(Shop("corolib", "gcc", "-O2").program, program)
        os.utime(program, (0, 1))
        assert "Breakpoint 2, " in gdb("run")
        assert gdb.value("coro print amount") == "200"


@each_cxx_build
def test_break_comes_before_the_calls_of_a_coroutine_on_one_line(shop):
    with debugger(build("gdb/terse.cpp", shop.compiler, shop.level), version=shop.version) as gdb:
        gdb("coro break child", "run")
        assert gdb.value("print last_noted") == "0"
        gdb("continue")
        assert gdb.value("print last_noted") == "1"


@each_cxx_build
def test_lost_values_print_with_no_error_and_no_call_into_the_inferior(shop):
    with debugger(build("gdb/terse.cpp", shop.compiler, shop.level), version=shop.version) as gdb:
        said = gdb("break stop_here", "run", "bt full")
        assert "[async] parent" in said and "lost=" in said
        assert gdb.value("print {1, 2, 3}") == "{1, 2, 3}"
