"""How the extension behaves as a guest in GDB: loading, help, terminals, failures, MI and DAP."""

import os
import pty
import re
import shutil
import signal
import subprocess
from pathlib import Path

import pytest

from support.build import build, check_run
from support.cores import GDB_BATCH, crash
from support.debugger import (
    DEBUGGERS,
    EXTENSION,
    debugger,
    environment,
    gdb_command,
    started,
)
from support.paths import BUILD, CORO, FIXTURES, ROOT
from support.run import coro
from support.shop import Shop, each_debugger, each_model


@each_debugger
def test_help_completion_and_misuse(shop):
    with shop.debug("crash") as gdb:
        listed = re.findall(r"^coro (\w+) -- \w", gdb("help coro"), re.MULTILINE)
        assert {"bt", "list", "show", "types", "select", "frame", "up", "down"} <= set(listed)
        assert {"locals", "print", "break", "next", "finish", "apply"} <= set(listed)
        assert "--all" in gdb("help coro bt") and "--all" in gdb("coro bt --help")
        assert "price" in gdb("coro types")
        for name in set(listed) - {"types", "diff", "record"}:
            assert len(gdb(f"coro {name}").splitlines()) == 1, name

        gdb("run", "coro frame 2")
        completed = {
            "coro fin": "coro finish",
            "coro bt --fu": "coro bt --full",
            "coro list --state su": "coro list --state suspended",
            "coro list --function che": "coro list --function checkout",
            "coro break pri": "coro break price",
            "coro break price:se": "coro break price:second_turn",
            "coro print 1 + cust": "coro print 1 + customer",
            "coro print last_no": "coro print last_noted",
        }
        assert {text: gdb(f"complete {text}").strip() for text in completed} == completed

        misuses = ["nothing", "bt --nothing", "bt -c core", "bt 0x1", "show zzz", "frame x", "up x"]
        misuses += ["select 0x1", "select 1.5", "locals x", "print (", "print *0", "break :"]
        misuses += ["apply --state odd bt", "apply '", "next x", "finish 1", "print/zz id"]
        for misuse in misuses:
            said = gdb(f"coro {misuse}")
            assert len(said.splitlines()) == 1 and "Python" not in said, (misuse, said)


def test_one_line_loads_it_and_a_second_does_no_harm(tmp_path):
    shop = Shop("corolib", "gcc", "-O0")
    (tmp_path / "gdbinit").write_text(f"source {EXTENSION}\n" * 2)
    core = crash(shop.program, "crash")
    said = check_run([*GDB_BATCH, "-ix", tmp_path / "gdbinit", "-ex", "bt", shop.program, core])
    assert said.count("[async] checkout") == 1


def test_with_no_program_or_no_engine_it_says_so(tmp_path):
    with debugger() as gdb:
        assert "GDB has no program" in gdb("coro bt")
        assert gdb("bt") == "No stack.\n"
    copy = shutil.copytree(EXTENSION.parent, tmp_path / "share/coroscope/gdb")
    with started(["gdb", "-nx", "-q", "-ix", copy / EXTENSION.name]) as gdb:
        assert f"cannot run {tmp_path}/bin/coro" in gdb("print 1")


def test_names_that_are_not_ascii_work_in_the_c_locale(tmp_path):
    source = shutil.copytree(FIXTURES / "gdb", tmp_path / "dé jà'vu") / "shop.c"
    program = build(source, "gcc", "-O0", corolib=True, name="café")
    commands = ["-ex", "coro frame 2", "-ex", "bt", program, crash(program, "crash")]
    said = coro("gdb", "-nx", "-batch", *commands, env={"LC_ALL": "C"})
    assert "@checkout-await" in said.stdout and "Python" not in said.stderr
    assert re.search(r"\[async] checkout .*dé jà'vu/shop.c", said.stdout)


def engine_of(gdb):
    (supervisor,) = [
        child for child in gdb.children() if Path(f"/proc/{child}/exe").resolve() == CORO.resolve()
    ]
    return int(Path(f"/proc/{supervisor}/task/{supervisor}/children").read_text())


@each_debugger
def test_gdb_outlives_the_engine_and_can_interrupt_it(shop):
    with shop.debug("crash") as gdb:
        expected = gdb("run", "coro bt")
        os.kill(engine_of(gdb), signal.SIGKILL)
        assert "the engine died" in gdb("coro bt")
        assert gdb("coro bt") == expected

        os.kill(engine_of(gdb), signal.SIGSTOP)
        gdb("python import threading, signal, os, coroscope.channel as channel")
        # The timer starts once GDB waits for the engine, so the interrupt cannot come too early.
        gdb("python receive = channel.Channel.receive")
        interrupt = "threading.Timer(0, os.kill, [os.getpid(), signal.SIGINT]).start()"
        gdb(f"python channel.Channel.receive = lambda self: {interrupt} or receive(self)")
        assert "Quit" in gdb("coro bt")
        gdb("python channel.Channel.receive = receive")
        assert gdb("coro bt") == expected


@each_debugger
def test_each_inferior_has_its_own_coroutines(shop):
    other = Shop("cxx", "gcc", "-O2")
    with shop.debug("crash") as gdb:
        gdb("run", "coro frame 3", f"add-inferior -exec {other.program}", "inferior 2")
        assert "not running" in gdb("coro bt")
        gdb("tbreak between_turns", "run")
        assert {each["model"] for each in gdb.json("coro list")["coroutines"]} == {"cxx"}
        gdb("inferior 1")
        assert {each["model"] for each in gdb.json("coro list")["coroutines"]} == {"corolib"}
        assert "#2  checkout" in gdb("coro frame 2")


@each_debugger
def test_a_terminal_gets_gdbs_styles_and_pager(shop):
    ours, theirs = pty.openpty()
    settings = ["-ex", "set width 200", "-ex", "set style function foreground red"]
    command = gdb_command(*settings, shop.program, crash(shop.program, "crash"))
    terminal = {"stdin": theirs, "stdout": theirs, "stderr": theirs}
    with started(command, env={**environment(shop.version), "TERM": "xterm"}, **terminal) as gdb:
        os.close(theirs)
        gdb.process.stdin, gdb.process.stdout = open(ours, "wb"), open(os.dup(ours), "rb")  # noqa: SIM115

        def ask(command):
            gdb.write(f"{command}\n")
            return gdb.read_until("<prompt>")

        gdb.write("set prompt <pro\\155pt>\n")
        gdb.read_until("<prompt>")
        assert re.search("\033\\[31[;0-9]*mcheckout", ask("coro bt"))
        assert " checkout " in ask("pipe coro bt | cat")
        ask("set style enabled off")
        assert " checkout " in ask("coro bt")

        ask("set height 6")
        gdb.write("coro bt --all --full\n")
        gdb.read_until("--Type <RET> for more.*?--")
        assert "Quit" in ask("q")
        assert "#2  checkout" in ask("coro frame 2")


@each_model
def test_mi_lists_the_awaiters_with_their_variables(shop):
    command = gdb_command("-i=mi", shop.program, crash(shop.program, "crash"))
    with started(command, env=environment(shop.version)) as gdb:

        def ask(command):
            gdb.write(f"7{command}\n")
            return gdb.read_until(r"\n7\^.*?\n").rpartition("7^")[2]

        assert "async" not in ask("-stack-list-frames")
        ask("-enable-frame-filters")
        line = shop.line("checkout-await")
        assert re.search(
            rf'"\[async] checkout",file="[^"]*",line="{line}"', ask("-stack-list-frames")
        )
        assert '{name="id",value="2"},{name="customer"' in ask("-stack-list-arguments 1")
        listed = ask("-stack-list-variables --thread 1 --frame 1 --all-values")
        awaiter = re.search(r'name="([^"]*)",value="{id = 2, .*? fee = 42', listed)
        assert re.search('type="[^"]*[fF]rame', ask(f"-var-create - * {awaiter[1]}"))


@pytest.mark.matrix
def test_an_older_gdb_gets_one_clear_line():
    said = coro("gdb", "-nx", "-batch", env=environment("gdb-11"))
    (line,) = said.stderr.splitlines()
    assert "needs GDB 12" in line and "this is GDB 11" in line


@pytest.mark.matrix
def test_python_3_8_runs_the_extension():
    """No GDB 12 is packaged with it, so this is GDB 11, told what it cannot say itself."""
    shop = Shop("cxx", "gcc", "-O0")
    identity = f"Identity('native', 1, gdb.selected_inferior().pid, '{shop.program}', '', '')"
    commands = ["python gdb.VERSION = '12.1'", f"source {EXTENSION}", "run"]
    commands += [f"python import coroscope.inferior as i; i._identity = lambda: i.{identity}"]
    commands += ["bt", "coro up 2"]
    commands += ["coro apply --where 'id == 3' -q frame", "complete coro print f", "coro list"]
    words = [word for command in commands for word in ("-ex", command)]
    said = check_run(
        [DEBUGGERS["gdb-11"], "-nx", "-batch", *words, "--args", shop.program, "crash"]
    )
    assert "[async] checkout" in said and "coro print fee" in said and "AWAITED BY" in said


def test_a_program_that_is_linked_with_corolib_loads_it():
    demo, share = BUILD / "demo/demo", BUILD / "share/coroscope"
    assert "has been declined" in subprocess.getoutput(f"gdb -nx -batch {demo}")
    trusting = ["-iex", f"add-auto-load-safe-path {share}"]
    assert "suspend" in check_run([*GDB_BATCH, *trusting, "-ex", "coro types", demo])


def test_the_session_in_the_manual_is_true():
    def plain(text):
        text = re.sub(
            r"(?m)^(\[Thread debugging|Using host|Starting program|warning: Source).*", "", text
        )
        text = re.sub(r" *// @.*|/\S*/(?=[\w.]+[:,])", "", text)
        return re.sub(r"0x[0-9a-f]+|(?<=Thread )\d+|(?<=coroutine:)\d+", "N", text).split()

    session = re.search(r"```console\n(.*?)```", (ROOT / "docs/gdb.md").read_text(), re.DOTALL)
    steps = [step.partition("\n") for step in session[1].split("(gdb) ")[1:]]
    assert len(steps) > 8
    with debugger(Shop("cxx", "gcc", "-O0").program) as gdb:
        for command, _, expected in steps:
            # With GCC 14, the first stop after an await is on the next line.
            moved = expected.replace(
                ":27\n27\t    int total = co_await price(id);\nValue",
                ":28\n28\t    note(total + fee);\nValue",
            )
            assert plain(gdb(command)) in (plain(expected), plain(moved)), command
