"""Writes random corolib programs that know their own answer: see fixtures/corolib/ledger.h."""

import random
from dataclasses import dataclass, field

# For each type: how zero reads, and a literal that reads the same in C and from `coro show`.
TYPES = {
    "int": ("0", lambda dice: str(dice.randint(-(2**31) + 1, 2**31 - 1))),
    "long": ("0", lambda dice: str(dice.randint(-(2**62), 2**62))),
    "unsigned short": ("0", lambda dice: str(dice.randint(1, 65535))),
    "bool": ("false", lambda dice: "true"),
    "double": ("0", lambda dice: f"{dice.randint(-999, 999)}.25"),
    "enum colour": ("RED", lambda dice: dice.choice(["GREEN", "BLUE"])),
}
DEPTH_LIMIT = 7


@dataclass
class Coroutine:
    name: str
    is_generator: bool
    has_finally: bool
    variables: list
    labels: list = field(default_factory=list)
    members: dict = field(default_factory=dict)


class Program:
    def __init__(self, seed, count=7):
        self.dice = random.Random(seed)
        self.coroutines = {}
        self.plain_names = [f"step{i}" for i in range(count) if i % 3 != 1]
        text = ['#include "corolib/ledger.h"']
        text += [f"CORO_FORWARD(long, {name});" for name in self.plain_names]
        written = [
            self._coroutine(f"step{i}" if i % 3 != 1 else f"items{i}") for i in range(count)
        ] + [self._coroutine("task_main")]
        text += [declaration for declaration, _ in written] + [body for _, body in written]
        self.source = "\n".join([*text, self._starter(), '#include "corolib/driver.h"', ""])

    def zeros(self, function):
        return [TYPES[kind][0] for kind in self.coroutines[function].variables]

    def _starter(self):
        frames = " ".join(f"struct {name}_frame {name};" for name in self.plain_names)
        cases = "".join(
            f"    case {i}:\n"
            f'        CORO_INIT(&room->{name}, {name}, call(root, "{name}"));\n        break;\n'
            for i, name in enumerate(self.plain_names)
        )
        return (
            f"union any_frame {{ {frames} }};\n"
            "static coro_header *make_bare(int root, union any_frame *room)\n{\n"
            f"    switch (roll({len(self.plain_names)})) {{\n{cases}    }}\n"
            "    return (coro_header *)room;\n}"
        )

    def _coroutine(self, name):
        is_generator, is_task = name.startswith("items"), name == "task_main"
        variables = [self.dice.choice(list(TYPES)) for _ in range(self.dice.randint(1, 4))]
        has_finally = is_generator or is_task or self.dice.random() < 0.6
        this = Coroutine(name, is_generator, has_finally, variables)
        body = self._block(this, 0, in_try=is_task)
        if is_task:
            this.members["error"] = "int error"
            body = ["CORO_TRY {", *body, "} CORO_CATCH(self->error) {}"]
        body = ["STEP();", *body, "STEP();", "" if is_generator else "CORO_RETURN(self->id);"]
        self.coroutines[name] = this

        members = [f"{kind} v{i}" for i, kind in enumerate(variables)] + [*this.members.values()]
        macro = "CORO_GENERATOR" if is_generator else "CORO_DECLARE"
        declaration = f"static {macro}(long, {name}, (int id), {{ {'; '.join(members)}; }});"
        text = [f"CORO_BEGIN({', '.join([name, *this.labels])})", "{", *body, "}"]
        if has_finally:
            text += ["CORO_FINALLY", "{", "ME.has_ended = true;"]
            text += ["coro_destroy(&self->source.header);"] * ("source" in this.members)
            text += ["instances[ME.parent].child = 0;"] * is_task + ["}"]
        return declaration, "\n".join([*text, "CORO_END;"])

    def _label(self, this, stem):
        this.labels.append(f"{stem}_{len(this.labels)}")
        return this.labels[-1]

    def _suspension(self, this, stem, macro, arguments="", before=""):
        label = self._label(this, stem)
        return f"AT({label}); {before}{macro}({label}{arguments}); STEP();"

    def _block(self, this, depth, in_try):
        makers = [self._assign, self._pause, self._await, self._await, self._rarely]
        makers += [self._yield, self._delegate] if this.is_generator else []
        makers += [self._consume] if this.has_finally else []
        makers += [self._loop, self._switch, self._try] if depth < 2 else []
        count = self.dice.randint(5, 8) if depth == 0 else self.dice.randint(1, 2)
        chosen = [self.dice.choice(makers) for _ in range(count)]
        return [line for make in chosen for line in make(this, depth, in_try)]

    def _assign(self, this, *_):
        index = self.dice.randrange(len(this.variables))
        return [f"SET({index}, {TYPES[this.variables[index]][1](self.dice)});", "STEP();"]

    def _pause(self, this, *_):
        return [self._suspension(this, "pause", "CORO_PAUSE")]

    def _yield(self, this, *_):
        return [self._suspension(this, "yield", "CORO_YIELD", ", 1")]

    def _call(self, this, macro, candidates):
        callee = self.dice.choice(candidates)
        embeds = callee in self.coroutines and self.dice.random() < 0.6
        this.members.setdefault(callee, f"CORO_{'EMBED' if embeds else 'ALLOCATE'}({callee})")
        arguments = f', {callee}, call(self->id, "{callee}")'
        return [
            f"if (ME.depth < {DEPTH_LIMIT}) {{",
            self._suspension(this, "await", macro, arguments),
            "}",
        ]

    def _await(self, this, *_):
        return self._call(this, "CORO_AWAIT", self.plain_names)

    def _generators(self):
        return [name for name, each in self.coroutines.items() if each.is_generator]

    def _delegate(self, this, *_):
        return self._call(this, "CORO_YIELD_FROM", [*self._generators(), this.name])

    def _consume(self, this, *_):
        if not self._generators() or "source" in this.members:
            return []
        name = self.dice.choice(self._generators())
        this.members["source"] = f"struct {name}_frame source"
        advance = "ME.is_consuming = true; "
        return [
            "coro_destroy(&self->source.header);",
            f'CORO_INIT(&self->source, {name}, own(self->id, "{name}", &self->source));',
            "while (!coro_finished(&self->source.header) && roll(5)) {",
            self._suspension(this, "next", "CORO_AWAIT_NEXT", ", source", advance),
            "}",
        ]

    def _rarely(self, this, _, in_try):
        choices = ["CORO_FAIL(-EIO);"]
        if not this.has_finally and not in_try:
            callee = self.dice.choice(self.plain_names)
            tail = f'CORO_TAIL_AWAIT({callee}, tail_call(self->id, "{callee}"));'
            choices += [f"if (ME.depth < {DEPTH_LIMIT}) {tail}"] * 3
        if self.dice.random() < 0.3:
            wait = self._suspension(this, "wait", "CORO_WAIT", ", coro_event_wait(&never)")
            choices = [f"if (coro_current()) {{ {wait} }}"]
        return ["if (roll(3) == 0) {", self.dice.choice(choices), "}"]

    def _loop(self, this, depth, in_try):
        i = f"self->i{depth}"
        this.members[i] = f"int i{depth}"
        return [f"for ({i} = 0; {i} < 2; {i}++) {{", *self._block(this, depth + 1, in_try), "}"]

    def _switch(self, this, depth, in_try):
        first, second = (self._block(this, depth + 1, in_try) for _ in range(2))
        return ["switch (roll(2)) {", "case 0:;", *first, "break;", "default:;", *second, "}"]

    def _try(self, this, depth, in_try):
        this.members["error"] = "int error"
        attempt, recovery = self._block(this, depth + 1, True), self._block(this, depth + 1, in_try)
        return ["CORO_TRY {", *attempt, "} CORO_CATCH(self->error) {", "STEP();", *recovery, "}"]
