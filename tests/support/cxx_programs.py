"""Seeded random C++20 coroutine programs.

One seed gives two sources with the same line numbers. The plain one is what a user would write.
The traced one wraps each operand so that, when run, it prints where every coroutine is suspended
and what its variables hold.
"""

import random
from collections.abc import Callable
from dataclasses import dataclass

AWAITERS = ("Echo", "Park", "Park", "Maybe", "Remote")
LAZY_TYPES = ("Task<>", "Task<>", "Task<Aligned>", "Task<Prefixed>")
LONG_BODY_POINTS = 262
# From here on, programs also have buffers, locks, references and the like. Earlier seeds are kept
# as they are, since tests name some of them for what their programs once showed.
FIRST_SEED_WITH_OBJECTS = 5000
# And from here on, results and variables that other code writes.
FIRST_SEED_WITH_WRITERS = 6000


@dataclass
class Function:
    name: str  # As a backtrace should give it, or a part of that for a lambda.
    call: str  # With {} for the argument.
    awaitable: bool
    steps: int


class Writer:
    """Writes one source. Tracing changes the text but draws the same random numbers."""

    def __init__(self, seed: int, traced: bool) -> None:
        self.has_objects = seed >= FIRST_SEED_WITH_OBJECTS
        self.has_writers = seed >= FIRST_SEED_WITH_WRITERS
        self.awaiters = AWAITERS + ("Delivered", "Fetched") * self.has_writers
        self.random = random.Random(seed)
        self.traced = traced
        self.lines: list[str] = []
        self.functions: list[Function] = []
        self.alive: dict[str, str] = {}  # Each variable in scope, and its value as an integer.
        self.serial = 0
        self.indent = 0
        self.steps = 0
        self.in_template = False
        self.is_bare = False  # No calls, so that optimisers merge suspend points and drop lines.

    def put(self, text: str) -> None:
        self.lines += ["    " * self.indent + line for line in text.split("\n")]

    def fresh(self) -> int:
        self.serial += 1
        return self.serial

    def number(self) -> str:
        value = self.random.choice(list(self.alive.values()))
        return f"{value} + {self.fresh()}" if self.is_bare else f"mix({value}, {self.fresh()})"

    def condition(self) -> str:
        salt = self.fresh()
        return f"budget & {1 << salt % 9}" if self.is_bare else f"coin(seed, {salt})"

    def trace(self, operand: str) -> str:
        site = self.fresh()
        self.steps += 1
        if not self.traced:
            return operand
        formats = " ".join(f"{name}=%ld" for name in self.alive)
        variables = f'describe("{formats}", {", ".join(self.alive.values())})'
        return f"traced(__LINE__, {site}, {variables}, {operand})"

    def start(self, function: Function, argument: str) -> str:
        call = function.call.format(argument)
        return f'(next_name = "{function.name}", {call})' if self.traced else call

    def operand(self, argument: str | None = None) -> str:
        children = [f for f in self.functions if f.awaitable and f.steps < 12]
        if argument is None and children and self.random.random() < 0.2:
            child = self.random.choice(children)
            self.steps += child.steps
            return self.trace(self.start(child, f"seed + {self.fresh()}"))
        argument = argument or self.random.choice([self.number(), "seed", f"{self.fresh()}L"])
        awaiter = "Echo" if self.is_bare else self.random.choice(self.awaiters)
        return self.trace(f"{awaiter}{{{argument}}}")

    def wait(self, argument: str | None = None) -> str:
        return f"co_await {self.operand(argument)}"

    def declare(self, template: str, value: str = "{}", prefix: str = "v") -> None:
        """Only names that start with v are assigned to later."""
        name = f"{prefix}{self.fresh()}"
        self.put(template.replace("@", name))
        self.alive[name] = value.format(name)

    def block(self, opening: str, depth: int, extra: str | None = None, closing: str = "}") -> None:
        outer = dict(self.alive)
        if extra:
            self.alive[extra] = extra
        self.put(opening)
        self.indent += 1
        self.statements(self.random.randint(1, 3), depth + 1)
        self.indent -= 1
        self.put(closing)
        self.alive = outer

    # Simple statements.

    def local(self) -> None:
        if self.random.random() < 0.5:
            self.declare(f"long @ = {self.number()};")
        else:
            self.declare(f"Guard @({self.number()});", "{}.value")

    def buffer(self) -> None:
        size = self.random.choice([24, 64, 64, 500, 1024])
        self.declare(f"char @[{size}];\nfill(@, {self.number()});", "atol({})", "text")
        name = list(self.alive)[-1]
        self.put(f"co_await {self.trace(f'Read{{{name}}}')};")

    def lock(self) -> None:
        self.declare(f"Lock @(cell({self.number()}));", "offset_of({}.cell)", "lock")

    def reference(self) -> None:
        if self.random.random() < 0.5:
            self.declare(f"const long &@ = cell({self.number()}).value;", prefix="reference")
        else:
            self.declare(f"Cell *@ = &cell({self.number()});", "offset_of({})", "pointer")

    def constant(self) -> None:
        qualifier = self.random.choice(["const ", ""])
        prefix = "constant" if qualifier else "v"
        self.declare(f"{qualifier}long @ = {self.fresh()};", prefix=prefix)

    def narrow(self) -> None:
        kind = self.random.choice(["int", "unsigned", "short", "double"])
        self.declare(f"{kind} @ = {self.number()} % 30000;", "long({})", "narrow")

    def escaped(self) -> None:
        self.declare(f"long @ = {self.number()};\nkeep(&@);")

    def poked(self) -> None:
        value = self.random.choice([self.number(), "seed", "0"])
        self.declare(f"long @;\nkeep(&@);\n@ = {value};\npoke();")
        self.declare(f"long @ = {list(self.alive)[-1]};")

    def small_object(self) -> None:
        template, value = self.random.choice(
            [
                (f"Span @{{{self.number()}, {self.number()}}};", "{}.length"),
                (f"Remembered @({self.number()});", "{}.value"),
                (f"Remembered @ = remember(Remembered({self.number()}));", "{}.value"),
            ]
        )
        self.declare(template, value)

    def assignment(self) -> None:
        name = self.random.choice([n for n in self.alive if n[0] in "vb"])
        self.put(f"{self.alive[name]} = {self.number()};")

    def plain_await(self) -> None:
        self.put(f"{self.wait()};")

    def bare_await(self) -> None:
        self.put(f"co_await {self.trace('std::suspend_always{}')};")

    def initialiser(self) -> None:
        gap = self.random.choice([" ", " ", "\n    "])
        self.declare(f"long @ ={gap}{self.wait()};")

    def named_awaiter(self) -> None:
        self.declare(f"Park @{{{self.number()}}};", "{}.value")
        self.put(f"co_await {self.trace(list(self.alive)[-1])};")

    def yield_value(self) -> None:
        number = self.number()
        operand = self.trace(f"Echo{{{number}}}")
        self.put(f"co_yield {operand if self.traced else f'Yielded{{{number}}}'};")

    def macro(self) -> None:
        self.put(f"{self.random.choice(['LOCAL_AWAIT', 'HEADER_AWAIT'])}({self.operand()});")

    def nested(self) -> None:
        gap = self.random.choice(["", "\n    "])
        self.put(f"{self.wait(gap + self.wait())};")

    def several(self) -> None:
        glue = self.random.choice(["; ", " + ", " +\n    "])
        self.put(f"sink = {self.wait()}{glue}{self.wait()};")

    def decoy(self) -> None:
        self.put(
            self.random.choice(
                [
                    "// co_await is only mentioned here",
                    'sink = sizeof("co_await { ");',
                    "co_await std::suspend_never{};",
                ]
            )
        )

    # Compound statements.

    def branch(self, depth: int) -> None:
        test = self.random.choice([self.condition(), None]) or f"({self.wait()}) & 1"
        self.block(f"if ({test}) {{", depth)
        if self.random.random() < 0.6:
            self.block("else {", depth)

    def loop(self, depth: int) -> None:
        name = f"i{self.fresh()}"
        header = self.random.randrange(5)
        before = self.steps
        first = f"({self.wait()}) * 0" if header == 0 else "0"
        self.alive[name] = name
        limit = f"2 + ({self.wait()}) * 0" if header == 1 else "1 + coin(seed, 0)"
        step = f"{name} += 1 + ({self.wait()}) * 0" if header == 2 else f"{name}++"
        del self.alive[name]
        gap = self.random.choice([" ", "\n     "])
        self.block(f"for (long {name} = {first};{gap}{name} < {limit};{gap}{step}) {{", depth, name)
        self.steps += self.steps - before

    def guarded(self, depth: int) -> None:
        closing = f"    throw_if({self.condition()});\n}} catch (int) {{\n    sink = 0;\n}}"
        self.block("try {", depth, closing=closing)

    def cases(self, depth: int) -> None:
        self.put(f"switch (mix(seed, {self.fresh()}) % 3) {{")
        for label in ("case 0", "case 1", "default"):
            self.block(f"{label}: {{", depth + 1, closing="    break;\n}")
        self.put("}")

    def scope(self, depth: int) -> None:
        if self.in_template:
            self.block(f"if constexpr (sizeof(T) == {self.random.choice([1, 4])}) {{", depth)
        else:
            self.block("{", depth)

    def statements(self, count: int, depth: int) -> None:
        simple: list[Callable[[], None]] = [
            *[self.local, self.plain_await, self.initialiser] * 3,
            *[self.assignment, self.bare_await, self.named_awaiter, self.yield_value],
            *[self.macro, self.nested, self.several, self.decoy],
        ]
        if self.has_objects:
            simple += [self.buffer, self.lock, self.reference, self.constant, self.narrow]
            simple += [self.escaped, self.small_object, self.small_object, self.assignment]
        if self.has_writers:
            simple.append(self.poked)
        compound = [self.branch, self.loop, self.loop, self.guarded, self.cases, self.scope]
        for _ in range(count):
            if depth < 2 and self.random.random() < 0.3:
                self.random.choice(compound)(depth)
            else:
                self.random.choice(simple)()

    # Functions.

    def body(self, write: Callable[[], None]) -> None:
        self.alive = {"seed": "seed", "budget": "budget"}
        self.steps = 0
        self.indent += 1
        write()
        self.put(f"co_return {' + '.join(self.alive.values())};")
        self.indent -= 1

    def function(self, size: int) -> None:
        name = f"f{self.fresh()}"
        result = self.random.choice([*LAZY_TYPES, "Eager", "Detached"])
        signature = "(long seed, long budget)"
        opening, closing, shown, call = self.random.choice(
            [
                (f"{result} {name}{signature}\n{{", "}", name, name),
                (f"static {result} {name}{signature} {{", "}", name, name),
                (
                    f"namespace app {{ struct S{name} {{\n{result} run{signature} {{",
                    f"}} }}; }} app::S{name} {name};",
                    f"app::S{name}::run",
                    f"{name}.run",
                ),
                (
                    f"template <class T>\n{result} {name}{signature} {{",
                    "}",
                    f"{name}<int>",
                    f"{name}<int>",
                ),
                (f"auto {name} = []{signature} -> {result} {{", "};", "operator()", name),
            ]
        )
        self.in_template = opening.startswith("template")
        self.is_bare = self.random.random() < 0.25
        self.put(opening)
        self.body(lambda: self.statements(size, 0))
        self.put(closing + "\n")
        self.functions.append(
            Function(shown, call + "({0}, mix({0}, 0))", result in LAZY_TYPES, self.steps)
        )

    def long_function(self) -> None:
        def write() -> None:
            for _ in range(LONG_BODY_POINTS):
                awaiter = self.random.choice(AWAITERS)
                self.put(f"co_await {self.trace(f'{awaiter}{{{self.fresh()}L}}')};")

        self.put("Task<> long_body(long seed, long budget)\n{")
        self.body(write)
        self.put("}\n")
        self.functions.append(
            Function("long_body", "long_body({0}, mix({0}, 0))", False, self.steps)
        )

    def program(self, functions: int, long_body: bool) -> str:
        self.put('#include "runtime.h"\n#define LOCAL_AWAIT(operand) sink = co_await operand\n')
        for number in range(functions):
            self.function(2 if number < functions // 4 else self.random.randint(3, 9))
        if long_body:
            self.long_function()
        self.put("static void spawn(long base)\n{")
        for function in self.functions:
            self.put(f"    for (int k = 0; k < {function.steps + 3}; k++)")
            self.put(f"        drive(k, [=] {{ return {self.start(function, 'base + k')}; }});")
        self.put("}\n\nint main()\n{\n    return run(spawn);\n}")
        return "\n".join(self.lines) + "\n"


def generate(seed: int, traced: bool, functions: int = 12, long_body: bool = False) -> str:
    """The plain or the traced source of a seed."""
    return Writer(seed, traced).program(functions, long_body)
