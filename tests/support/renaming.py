"""Gives the types and members of a fixture other names, which suggest the wrong things."""

import random
import re

from support.awaiting import marked_awaiters
from support.build import generated
from support.paths import FIXTURES

# What the language, the standard library and the tests' own marks need.
FIXED = """
    auto bool break case char class const constexpr else explicit false final for if inline int
    long namespace new noexcept nullptr operator override reinterpret_cast return static
    static_cast struct template this true union unsigned using virtual void volatile while
    co_await co_return co_yield main gnu noinline std promise_type get_return_object
    initial_suspend final_suspend return_void yield_value unhandled_exception await_ready
    await_suspend await_resume from_promise from_address address promise resume destroy push_back
    pop_back back size empty get load exchange fetch_sub AWAITED name _child _parent _top
"""
SUGGESTIVE = """
    continuation waiter caller parent child owner next prev self result value current root callee
    latch count remaining group scope scheduler executor mutex channel queue promise state cancel
    x
"""
WORD = re.compile(r"(?<!std::)\b[A-Za-z_]\w*")


def whole_text(source, seen):
    """A fixture's code, with its own headers in place and no comments."""

    def included(match):
        header = f"links/{match[1].removeprefix('links/')}"
        return "" if header in seen else whole_text(header, seen)

    seen.add(source)
    text = re.sub(r"//.*|#pragma once", "", (FIXTURES / source).read_text())
    return re.sub(r'#include "(.*)"', included, text)


def renamed(source, seed):
    """The path of a copy in which only the coroutines keep their names."""
    text = whole_text(source, set())
    kept = {*FIXED.split(), *marked_awaiters(source), *re.findall(r"^AWAITED\((\w+)", text, re.M)}
    kept.update(re.findall(r"\b(\w+_top|doomed)\(\)", text))
    chance = random.Random(f"{source} {seed}")
    names: dict[str, str] = {}

    def new_name(match):
        if match[0] in kept:
            return match[0]
        return names.setdefault(match[0], f"{chance.choice(SUGGESTIVE.split())}_{len(names)}")

    lines = [
        line if line.startswith("#include") else WORD.sub(new_name, line)
        for line in text.replace("#define", "#\0").splitlines()
    ]
    return generated("renamed.cc", "\n".join(lines).replace("#\0", "#define") + "\n")
