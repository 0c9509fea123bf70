"""Generates async Rust programs that know their answer.

Each function does a few things that end, and then waits for ever in one of many ways. What is
pending, where, with which variables and under which parent follows from the text alone.
"""

import random
from dataclasses import dataclass, field

from support.paths import FIXTURES

_PRELUDE = """\
#![allow(unused)]
use futures::stream::{FuturesUnordered, StreamExt};
use futures::FutureExt;
use std::future::Future;
use std::hint::black_box;
use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::Duration;
const HOUR: Duration = Duration::from_secs(3600);
struct Wrapper<F> { polls: u32, inner: Option<Pin<Box<F>>> }
impl<F: Future> Future for Wrapper<F> {
    type Output = F::Output;
    fn poll(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<F::Output> {
        self.polls += 1;
        self.inner.as_mut().unwrap().as_mut().poll(context)
    }
}
async fn ends(tag: u64) -> u64 { let s = tag.to_string(); YIELD.await; black_box(s); tag }
async fn is_cancelled(tag: u64) { SLEEP.await; black_box(tag); }
"""

# The words that differ between the runtimes.
_WORDS = {
    "tokio": {"YIELD": "tokio::task::yield_now()", "SLEEP": "tokio::time::sleep(HOUR)"},
    "smol": {"YIELD": "smol::future::yield_now()", "SLEEP": "smol::Timer::after(HOUR)"},
}

# How a function waits for its children, {0} and {1}, all on one line.
_ONE_CHILD = [
    "{0}.await;",
    "Box::pin({0}).await;",
    "black_box({0}.boxed()).await;",
    "Wrapper {{ polls: 0, inner: Some(Box::pin({0})) }}.await;",
    "{0}.map(black_box).fuse().await;",
    "{{ let mut lent = std::pin::pin!({0}); lent.as_mut().await; }}",
    "{{ let mut lent = {0}.boxed(); (&mut lent).await; }}",
    "futures::stream::once({0}).collect::<Vec<_>>().await;",
    "{0}.boxed().shared().await;",
]
_TWO_CHILDREN = [
    "futures::join!({0}, ends(1), {1});",
    "futures::future::join({0}, {1}).await;",
    "futures::future::select({0}.boxed(), {1}.boxed()).await;",
    "futures::future::join_all(vec![{0}.boxed(), async {{}}.boxed(), {1}.boxed()]).await;",
    "FuturesUnordered::from_iter([{0}.left_future(), {1}.right_future()]).next().await;",
    "futures::stream::iter([{0}.boxed(), {1}.boxed()]).buffered(2).next().await;",
]
_BY_RUNTIME = {
    "tokio": [
        "tokio::time::timeout(HOUR, {0}).await;",
        "tokio::spawn({0}).await;",
        "tokio::join!({0}, async {{}}, {1});",
        "tokio::select! {{ _ = {0} => {{}} _ = SLEEP => {{}} _ = {1} => {{}} }}",
        "{{ let mut set = tokio::task::JoinSet::new(); set.spawn({0}); set.spawn({1});"
        " set.join_next().await; }}",
        "FuturesUnordered::from_iter([tokio::spawn({0}), tokio::spawn({1})]).next().await;",
    ],
    "smol": ["smol::spawn({0}).await;", "smol::future::zip({0}, {1}).await;"],
}
_SPAWN = {"tokio": "tokio::spawn({});", "smol": "smol::spawn({}).detach();"}
_CANCEL = {
    "tokio": "{ let task = tokio::spawn(is_cancelled(0)); YIELD.await; task.abort(); task.await; }",
    "smol": "{ let task = smol::spawn(is_cancelled(0)); YIELD.await; task.cancel().await; }",
}
_MAIN = {
    "multi": "tokio::runtime::Builder::new_multi_thread().worker_threads(2).enable_all()"
    ".build().unwrap().block_on(root(0));",
    "current": "tokio::runtime::Builder::new_current_thread().enable_all()"
    ".build().unwrap().block_on(root(0));",
    "local": "tokio::task::LocalSet::new().block_on(&tokio::runtime::Builder::new_current_thread()"
    ".enable_all().build().unwrap(), root(0));",
    "smol": "smol::block_on(root(0));",
}


@dataclass
class Pending:
    """One future. Its `tag` variable tells it from all others."""

    function: str
    parent: "Pending | None"
    tag: int
    line: int = 0
    alive: dict = field(default_factory=dict)  # values, by name
    moved: list = field(default_factory=list)


class Program:
    def __init__(self, seed, scheduler, tasks=6):
        self._random = random.Random(seed)
        self._runtime = "smol" if scheduler == "smol" else "tokio"
        self._lines = _PRELUDE.splitlines()
        self.pending = []
        root = self._add("root", None)
        spawns = [_SPAWN[self._runtime].format(self._call(None, 3)) for _ in range(tasks)]
        self._write(root, "async fn root(tag: u64) {", spawns, 3)
        self._lines += [
            f'#[path = "{FIXTURES}/rust/rest.rs"] mod rest;',
            "fn main() { rest::abort_once_at_rest();",
            _MAIN[scheduler] + " }",
        ]
        self.text = "\n".join(self._lines) + "\n"
        for word, meaning in _WORDS[self._runtime].items():
            self.text = self.text.replace(word, meaning)

    def _add(self, name, parent):
        self.pending.append(Pending(name, parent, len(self.pending)))
        return self.pending[-1]

    def _call(self, parent, depth):
        """Writes a function, and returns the expression that calls it."""
        name = f"f{len(self.pending)}"
        future = self._add(name, parent)
        tag = f"black_box({future.tag})"
        form = self._random.choice(["plain", "plain", "generic", "method"])
        if form == "plain":
            future.alive["given"] = f'"{name}"'
            self._write(future, f"async fn {name}(tag: u64, given: String) {{", [], depth)
            return f'{name}({tag}, "{name}".into())'
        if form == "generic":
            self._write(future, f"async fn {name}<T: Send>(tag: u64, _: T) {{", [], depth)
            return f"{name}({tag}, 1u8)"
        future.function = f"S{name}::{name}"
        opening = f"struct S{name}; impl S{name} {{ async fn {name}(&self, tag: u64) {{"
        self._write(future, opening, [], depth, "}}")
        return f"S{name}.{name}({tag})"

    def _prologue_line(self, future, name):
        text = f"{name} of {future.tag}"
        make = f'let {name} = String::from("{text}");'
        kind = self._random.randrange(8)
        if kind == 0:
            return "ends(black_box(7)).await;"
        if kind == 1:
            return _CANCEL[self._runtime]
        if kind == 2:
            future.moved.append(name)
            return f"{make} black_box(&{name}); drop({name});"
        if kind == 3:
            future.moved.append(name)
            return f"let {name} = is_cancelled(1).boxed(); black_box(&{name}); drop({name});"
        is_dropped = kind == 4
        if is_dropped:
            future.moved.append(name)
        else:
            future.alive[name] = f'"{text}"'
        condition = str(is_dropped).lower()
        return f"{make} if black_box({condition}) {{ drop({name}); }}" if kind <= 5 else make

    def _write(self, future, opening, first_lines, depth, closing="}"):
        if depth == 0 or self._random.random() < 0.15:
            wait = "SLEEP.await;"
        else:
            form = self._random.choice(_ONE_CHILD + _TWO_CHILDREN + _BY_RUNTIME[self._runtime])
            count = 2 if "{1}" in form else 1
            wait = form.format(*(self._call(future, depth - 1) for _ in range(count)))
        count = self._random.randrange(4)
        self._lines += [opening, *first_lines]
        self._lines += [self._prologue_line(future, f"v{i}") for i in range(count)]
        self._lines.append(wait)
        future.line = len(self._lines)
        future.alive["tag"] = str(future.tag)
        self._lines += ["ends(black_box(tag)).await;", closing]
