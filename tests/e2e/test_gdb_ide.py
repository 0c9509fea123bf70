"""What an IDE sees and does, over DAP."""

import contextlib
import json
import subprocess
from pathlib import Path

import pytest

from support.debugger import environment, gdb_command, started
from support.shop import Shop

pytestmark = pytest.mark.matrix
SHOPS = [Shop(model, "gcc", "-O0", "gdb-18") for model in ("corolib", "cxx")]
SHOPS += [Shop("cxx", "clang", "-O0", "gdb-18"), Shop("cxx", "gcc", "-O2", "gdb-18")]
each_shop = pytest.mark.parametrize("shop", SHOPS, ids=str)


class Ide:
    def __init__(self, gdb):
        self._gdb = gdb
        self.thread = None
        self.stops, self.presses = [], 0

    def send(self, command, **arguments):
        body = json.dumps({"seq": 1, "type": "request", "command": command, "arguments": arguments})
        self._gdb.write(f"Content-Length: {len(body)}\r\n\r\n{body}")

    def wait_for(self, key, name):
        while True:
            size = int(self._gdb.read_until(r"Content-Length: \d+\r\n\r\n").split()[-1])
            message = json.loads(self._gdb.read_until(f".{{{size}}}"))
            if message.get("event") == "stopped":
                self.stops.append(message["body"]["reason"])
                self.thread = message["body"]["threadId"]
            if message.get(key) == name:
                return message

    def ask(self, command, **arguments):
        self.send(command, **arguments)
        answer = self.wait_for("command", command)
        assert answer["success"], answer
        return answer.get("body")

    def frames(self):
        return self.ask("stackTrace", threadId=self.thread)["stackFrames"]

    def pane(self, frame, name):
        (scope,) = [
            s for s in self.ask("scopes", frameId=frame["id"])["scopes"] if s["name"] == name
        ]
        found = self.ask("variables", variablesReference=scope["variablesReference"])
        return {each["name"]: each["value"] for each in found["variables"]}

    def evaluate(self, frame, text, context="hover"):
        return self.ask("evaluate", expression=text, frameId=frame["id"], context=context)["result"]

    def press(self, button):
        """The line at which it stops."""
        self.presses += 1
        self.send(button, threadId=self.thread)
        self.wait_for("event", "stopped")
        return self.frames()[0]["line"]


@contextlib.contextmanager
def ide_at(shop, mark):
    """Stopped at a line, in the second client."""
    command, env = gdb_command("-i=dap"), environment(shop.version)
    with started(command, env=env, stderr=subprocess.DEVNULL) as gdb:
        ide = Ide(gdb)
        ide.ask("initialize")
        ide.send("launch", program=str(shop.program), args=["plain"])
        source = {"path": str(shop.source)}
        ide.ask("setBreakpoints", source=source, breakpoints=[{"line": shop.line(mark)}])
        ide.send("configurationDone")
        ide.wait_for("event", "stopped")
        while ide.evaluate(ide.frames()[0], "id") != "2":
            ide.press("continue")
        ide.ask("setBreakpoints", source=source, breakpoints=[])
        ide.stops, ide.presses = [], 0
        yield ide


@each_shop
def test_panes_hovers_and_watches_agree_in_every_frame(shop):
    with ide_at(shop, "price-after") as ide:
        price, checkout = ide.frames()[:2]
        assert (checkout["name"], checkout["line"]) == (
            "[async] checkout",
            shop.line("checkout-await"),
        )
        assert Path(checkout["source"]["path"]).exists()
        assert ide.pane(price, "Arguments") == {"id": "2"}
        assert ide.pane(checkout, "Locals")["fee"] == "42"

        # Now the two frames' `id` differ.
        assert (
            ide.ask("setExpression", expression="id", value="7", frameId=checkout["id"])["value"]
            == "7"
        )
        assert ide.evaluate(checkout, "id") == ide.pane(checkout, "Arguments")["id"] == "7"
        assert ide.evaluate(checkout, "id + fee", "watch") == "49"
        assert ide.evaluate(checkout, "print id", "repl").endswith(" = 7\n")
        assert ide.evaluate(price, "id") == "2"
        ide.send("evaluate", expression="amount", frameId=checkout["id"], context="hover")
        assert not ide.wait_for("command", "evaluate")["success"]


@each_shop
def test_the_step_buttons_follow_the_coroutine(shop):
    with ide_at(shop, "serve-first") as ide:
        for await_mark, callee in ("serve-await", "checkout"), ("checkout-await", "price"):
            while ide.press("next") != shop.line(await_mark):
                pass
            ide.press("stepIn")
            assert ide.frames()[0]["name"].startswith(callee)
        while ide.press("next") != shop.line("price-await"):
            pass
        assert ide.press("next") == shop.line("price-after")
        assert ide.evaluate(ide.frames()[0], "id") == "2"
        assert ide.press("stepOut") in (shop.line("checkout-await"), shop.line("checkout-after"))
        assert set(ide.stops) == {"step"} and len(ide.stops) == ide.presses


def test_a_setting_gives_the_buttons_back_to_gdb():
    shop = SHOPS[1]
    with ide_at(shop, "price-await") as ide:
        ide.evaluate(ide.frames()[0], "set coro-ide-stepping off", "repl")
        ide.press("next")
        ide.press("next")
        assert ide.frames()[0]["line"] != shop.line("price-after")


def test_a_breakpoint_ends_a_step():
    shop = SHOPS[1]
    with ide_at(shop, "price-await") as ide:
        ide.ask("setFunctionBreakpoints", breakpoints=[{"name": "between_turns"}])
        assert ide.press("next") == shop.line("between") and ide.stops == ["breakpoint"]
