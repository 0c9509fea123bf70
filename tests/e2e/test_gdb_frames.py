"""Backtraces, navigation and evaluation in GDB, on cores and live inferiors."""

import contextlib
import re

import pytest

from support.build import build, line_of
from support.cores import crash
from support.debugger import DEBUGGERS, debugger
from support.run import coro
from support.shop import each_debugger, each_model, every_build

# By itself, only the system's GDB loads these, and only for a library on this machine.
LOAD_PRINTERS = [
    *("-iex", "python import sys; sys.path.append('/usr/share/gcc/python')"),
    *("-iex", "python import libstdcxx.v6; libstdcxx.v6.register_libstdcxx_printers(None)"),
]


def in_gdb(shop, *arguments):
    printers = LOAD_PRINTERS if shop.is_cxx else []
    return debugger(*printers, shop.program, *arguments, version=shop.version)


def core_in_gdb(shop):
    return in_gdb(shop, crash(shop.program, "crash"))


def check_navigation(gdb, shop):
    """In the crash: discount, price, checkout and serve, then the frames that resumed them."""
    assert "can't go down" in gdb("coro down")
    assert gdb.value("coro print native_only") == "200"
    assert re.fullmatch(r"#1  price .*\n\d+\t.*@price-call\n", gdb("coro up"))
    assert "in price" in gdb("frame")
    assert re.fullmatch(r"#2  checkout .*\n\d+\t.*@checkout-await\n", gdb("coro up"))
    if shop.keeps_locals:
        assert {"id = 2", "fee = 42"} <= set(gdb("coro locals").splitlines())
        assert gdb.value("coro print items").endswith("{2, 3, 4}")
        assert gdb.value("coro print/x fee + id") == "0x2c"
        assert gdb.value("print $ + 1") == "45"
    assert gdb.value("coro print customer").endswith('"customer"')
    assert gdb.value("coro print rate") == "7"
    assert 'No symbol "amount"' in gdb("coro print amount")
    assert re.match(rf"#3  {shop.serve} .*\n.*@serve-await", gdb("coro frame 3"))
    assert "No frame at level 99" in gdb("coro frame 99")
    assert "main" in gdb("coro up 99")
    assert re.search(r"\bmain \(", gdb("frame"))
    assert "can't go up" in gdb("coro up")
    assert "#0  discount" in gdb("frame 0", "coro frame")

    (other,) = gdb.json("coro list --function price --state suspended")["coroutines"]
    assert re.match(r"#0  price .*\n.*@price-again", gdb(f"coro select {other['address'][-5:]}"))
    assert gdb.value("coro print id") == "3"
    assert 'No symbol "native_only"' in gdb("coro print native_only")
    assert [frame["function"] for frame in gdb.frames()] == ["price", "checkout", shop.serve]
    assert "#1  checkout" in gdb("coro up")
    assert "#0  discount" in gdb("coro select")


def check_plain_backtrace(gdb, shop):
    lines = gdb("bt").splitlines()
    assert re.match(r"#1 .* price", lines[1])
    assert re.fullmatch(
        rf'\[async] checkout \(id.*=2, customer=.*"customer"\) at .*:{shop.line("checkout-await")}',
        lines[2],
    )
    assert re.fullmatch(rf"\[async] {shop.serve} .* at .*:{shop.line('serve-await')}", lines[3])
    assert lines[4].startswith("#2 ")


@every_build
def test_a_core_can_be_navigated(shop):
    with core_in_gdb(shop) as gdb:
        check_navigation(gdb, shop)
        check_plain_backtrace(gdb, shop)


@contextlib.contextmanager
def through_gdbserver(shop):
    server = DEBUGGERS[shop.version] + "server"
    with in_gdb(shop) as gdb:
        gdb(f"target remote | {server} - {shop.program} crash", "continue")
        yield gdb


@each_model
def test_gdbserver_gives_what_a_core_of_the_same_stop_does(shop, tmp_path):
    with through_gdbserver(shop) as gdb:
        check_navigation(gdb, shop)
        check_plain_backtrace(gdb, shop)
        gdb(f"gcore {tmp_path}/core")
        assert gdb("coro list --json") == coro("list", "--json", "-c", tmp_path / "core").stdout


@each_model
def test_every_verb_answers_as_in_the_shell(shop):
    core = crash(shop.program, "crash")
    with core_in_gdb(shop) as gdb:
        address = gdb.frames()[2]["address"]
        asked = ["bt", "bt --all --full", "list --state suspended --json", "types", "tree"]
        for words in [*asked, f"show {address}", f"bt {address}", "stats", "doctor"]:
            shell = coro(*words.split(), "-c", core, status=None)
            assert gdb(f"coro {words}") == shell.stdout + shell.stderr
        assert gdb("coro frame 2", "coro show") == gdb(f"coro show {address}")


@each_model
def test_apply_runs_a_command_in_each_match(shop):
    with core_in_gdb(shop) as gdb:
        gdb("coro frame 3")
        said = gdb("coro apply --function checkout coro print fee")
        assert sorted(re.findall(r"#\d  checkout .*\n\$\d+ = (\d+)", said)) == ["42", "43"]
        assert "#3 " in gdb("coro frame")
        assert re.fullmatch(r"\$\d+ = 300\n", gdb("coro apply price --state suspended -q p amount"))
        assert len(re.findall(r"\$\d+ = 4[23]", gdb("coro apply all -s p fee"))) == 2
        assert gdb("coro apply --state suspended -c p nothing").count("No symbol") == 5
        assert gdb("coro apply all p nothing").count("No symbol") == 1
        assert "No coroutine matches" in gdb("coro apply --label none bt")
        assert "takes a filter and a command" in gdb("coro apply all")


@each_model
def test_frames_and_handles_print(shop):
    with core_in_gdb(shop) as gdb:
        (price,) = gdb.json("coro list --function price --state suspended")["coroutines"]
        address = price["address"]
        assert re.search(r"\bamount\w* = 300", gdb.value(f"print $coro_frame({address})"))
        assert gdb.value(f"print $coro_frame({address}).id") == "3"
        assert gdb.value(f'print (long) &$coro_frame("{address[-5:]}")') == str(int(address, 16))
        assert "coro: " in gdb("print $coro_frame(1)")

        handle = "ready" if shop.is_cxx else f"(coro_header *) {address}"
        where = rf"\[{shop.second_label}] at shop.c\w*:{shop.line('price-again')}"
        assert re.search(rf"{address} <price, suspended {where}>", gdb.value(f"print {handle}"))
        gdb("coro frame 2")
        awaiter = "promise.continuation" if shop.is_cxx else "self->header.continuation"
        assert f"<{shop.serve}, suspended" in gdb.value(f"coro print {awaiter}")
        assert f"#0  {shop.serve}" in gdb(f"coro select {awaiter}")


@each_model
def test_another_threads_coroutine_is_seen_running_and_can_be_selected(shop, tmp_path):
    def check(main_thread):
        gdb(f"thread {main_thread}")
        assert gdb.frames()[-1]["function"] == "main"
        assert re.match(r"#1  price  \[running]", gdb(f"coro select {address}"))
        assert "in price" in gdb("frame")

    with shop.debug("threads") as gdb:
        gdb("break discount", "run")
        address = gdb.coroutine()["address"]
        # libstdc++'s printers fail on a vector that is partly optimised out.
        gdb("disable pretty-printer .* libstdc")
        # In GDB 13 a printer must not switch threads while a filtered frame is printed.
        assert "<price, running" in gdb("thread apply all bt full")
        check(1)
        gdb(f"gcore {tmp_path}/core", "kill", f"core-file {tmp_path}/core")
        check(2)


@each_debugger
def test_nothing_stale_is_shown(shop, tmp_path):
    with shop.debug() as gdb:
        gdb("break between_turns", "run")
        price = gdb.json("coro list --function price")["coroutines"][0]
        address = price["address"]
        assert price["label"] == "first_turn"
        gdb(f"coro select {address}", f"dump binary value {tmp_path}/frame $coro_frame({address})")
        gdb("coro print amount = 5")
        assert "amount = 5" in gdb("coro show")
        gdb("set $may_call = 1", "call note(1)", "set $may_call = 0")
        assert "#0  price" in gdb("coro frame")
        gdb("continue")
        assert "#0  between_turns" in gdb("coro frame")
        assert gdb.json(f"coro show {address}")["coroutine"]["label"] == "second_turn"
        # GDB tells Python nothing of this write.
        gdb(f"restore {tmp_path}/frame binary {address}")
        assert gdb.json(f"coro show {address}")["coroutine"]["label"] == "first_turn"


@each_debugger
def test_the_frame_filter_changes_nothing_without_awaiters_or_when_off(shop):
    with shop.debug("crash") as gdb:
        gdb("tbreak between_turns", "run")
        assert gdb("bt full") == gdb("bt -no-filters full")
        assert gdb("bt 1") == gdb("bt -no-filters 1")
        assert re.search(r"Yes +coroscope", gdb("info frame-filter"))
        gdb("continue")
        assert re.search(r"\[async] checkout.*\n +items = \{2, 3, 4}\n +fee = 42", gdb("bt full"))
        gdb("disable frame-filter global coroscope")
        assert "async" not in gdb("bt")
        gdb("enable frame-filter global coroscope")
        assert "async" in gdb("bt")


@pytest.mark.parametrize("compiler, level", [("gcc", "-O2"), ("clang", "-O0")])
def test_a_fibers_frames_can_be_navigated_in_a_core(compiler, level):
    program = build("gdb/fiber.c", compiler, level)
    with debugger(program, crash(program)) as gdb:
        registers = gdb("info registers")
        (fiber,) = gdb.json("coro list")["coroutines"]
        gdb(f"coro select {fiber['address']}")
        functions = [frame["function"] for frame in gdb.frames()]
        said = gdb(f"coro frame {functions.index('wait_for_order')}")
        assert f"\n{line_of('gdb/fiber.c', 'switch')}\t" in said
        assert gdb.value("coro print order->quantity * 2") == "24"
        assert "@call" in gdb("coro up")
        assert {"table = 7", 'order = {dish = "soup", quantity = 12}'} <= set(
            gdb("coro locals").splitlines()
        )
        assert gdb.value("coro print/x table + order.quantity") == "0x13"
        assert "wait_for_order" in gdb("coro down")
        assert gdb("info registers") == registers


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_names_resolve_as_they_do_in_the_source(compiler):
    program = build("gdb/scopes.cpp", compiler, "-O0")
    with debugger(program, crash(program)) as gdb:

        def select(function):
            (found,) = gdb.json(f"coro list --function {function}")["coroutines"]
            gdb(f"coro select {found['address']}")
            return found["address"]

        address = select("stock")
        expected = {"shelves": "4", "this->shelves + shelf": "6", "limit": "30", "shadowed": "2"}
        expected |= {"box.shelf": "9", "total": "77", "&total == &::depot::grand_total": "true"}
        expected |= {"sizeof(box)": "8", '"shelf"': '"shelf"', "-pretty off -- box.weight": "1.5"}
        assert {text: gdb.value(f"coro print {text}") for text in expected} == expected
        assert re.search(r"\bshelf\w* = 2", gdb.value(f"print $coro_frame({address})"))
        select("operator")
        assert gdb.value("coro print captured + own") == "11"
