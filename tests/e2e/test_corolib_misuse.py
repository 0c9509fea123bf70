"""Misuse of corolib fails to compile where a compiler can tell, or aborts with a message."""

import resource
import signal
import subprocess

import pytest

from support.build import COMPILERS, build
from support.paths import ROOT

PROGRAM = """
#include <corolib.h>
void use(int);
int get(void);
static CORO_DECLARE(int, child, (int key, const char *name));
CORO_BEGIN(child) { CORO_RETURN(self->key); } CORO_END;
CORO_DECLARE(int, other, (void));
CORO_DECLARE(long, longer, (void));
CORO_GENERATOR(int, numbers, (void));
CORO_DECLARE(int, parent, (void), { int error; CORO_EMBED(child); CORO_EMBED(numbers); });
CORO_BEGIN(parent, here)
{
    %s
    CORO_RETURN(0);
}
%s
CORO_END;
"""
PAUSE = "CORO_PAUSE(here);"
FINALLY = "CORO_FINALLY { use(1); }"
# The body, what follows it, and words of which the error must hold one.
MISUSES = {
    "unlisted label": (PAUSE + "CORO_PAUSE(there);", "", ["coro_at_there"]),
    "unused label": ("", "", ["here"]),
    "label twice": (PAUSE + PAUSE, "", ["duplicate label", "redefinition of label"]),
    "plain local": ("int n = get();" + PAUSE + "use(n);", "", ["initializ"]),
    "plain local, assigned": ("int n; n = get();" + PAUSE + "use(n);", "", ["initializ"]),
    "plain counter": ("for (int i = 0; i < get(); i++)" + PAUSE, "", ["initializ"]),
    "plain pointer": ("int *p = &self->error;" + PAUSE + "*p = 1;", "", ["initializ"]),
    "variable array": ("int a[get()];" + PAUSE + "use(a[0]);", "", ["variabl", "cannot jump"]),
    "plain return": (PAUSE + "return 1;", "", ["incompatible"]),
    "empty return": (PAUSE + "return;", "", ["return-type", "return-mismatch"]),
    "no result": (PAUSE + "CORO_RETURN();", "", ["if, and only if"]),
    "missing argument": ("CORO_AWAIT(here, child, 1);", "", ["too few arguments"]),
    "undeclared child": ("CORO_AWAIT(here, other);", "", ["no member named"]),
    "awaited generator": ("CORO_AWAIT(here, numbers);", "", ["CORO_FOR_EACH"]),
    "yield, no generator": ("CORO_YIELD(here, 1);", "", ["delegation"]),
    "wait on no wait": ("CORO_WAIT(here, get());", "", ["initializ"]),
    "pause in clean-up": ("", "CORO_FINALLY {" + PAUSE + "}", ["cannot suspend"]),
    "tail with clean-up": (PAUSE + "CORO_TAIL_AWAIT(other);", FINALLY, ["skip_CORO_FINALLY"]),
    "tail in try": (
        PAUSE + "CORO_TRY { CORO_TAIL_AWAIT(other); } CORO_CATCH(self->error) {}",
        "",
        ["cannot leave"],
    ),
    "tail, other result": (PAUSE + "CORO_TAIL_AWAIT(longer);", "", ["same result"]),
}
CORRECT = "{ int n = get(); use(n); }" + 'CORO_AWAIT(here, child, 1, "a"); int m = get(); use(m);'
STRICT = ["-Wall", "-Wextra", "-Wshadow", "-Wconversion", "-Wcast-align", "-Wundef", "-Werror"]


def compile_body(compiler, body, after, flags):
    command = [COMPILERS[compiler][0], *flags, f"-I{ROOT}/corolib/include", "-xc", "-", "-S", "-o-"]
    return subprocess.run(command, input=PROGRAM % (body, after), capture_output=True, text=True)


EVERY_COMPILER = [
    name if name in ("gcc", "clang") else pytest.param(name, marks=pytest.mark.matrix)
    for name in COMPILERS
]


@pytest.mark.parametrize("compiler", EVERY_COMPILER)
def test_misuse_fails_to_compile(compiler):
    unnoticed = []
    for name, (body, after, words) in MISUSES.items():
        errors = compile_body(compiler, body, after, ["-O2"]).stderr.splitlines()
        if not any(word in line for line in errors if "error" in line for word in words):
            unnoticed.append(name)
    assert unnoticed == []


@pytest.mark.parametrize("compiler", EVERY_COMPILER)
@pytest.mark.parametrize("standard", ["c11", "gnu2x"])
def test_correct_use_compiles_without_a_warning(compiler, standard):
    done = compile_body(compiler, CORRECT, FINALLY, ["-O2", f"-std={standard}", *STRICT])
    assert (done.returncode, done.stderr) == (0, "")


ABORTS = {
    "resume-finished": "idler (frame 0x",
    "resume-destroyed": "destroyed or never initialised",
    "next-finished": "resumed after it had finished",
    "next-destroyed": "destroyed or never initialised",
    "next-pauses": "consume the generator with CORO_FOR_EACH",
    "destroy-child": "is awaited",
    "wait-outside-task": "only a coroutine in a task",
    "no-result": "without CORO_RETURN",
    "positive-error": "not negative",
    "plain-local": "pointer to a plain local",
    "bare-wait": "outside CORO_WAIT",
    "item-size": "not that of its channel",
    "foreign-unlock": "does not hold",
    "closed-scope": "not open",
    "double-wake": "woken twice",
}


@pytest.mark.parametrize("misuse", ABORTS)
def test_misuse_aborts_with_a_message(misuse):
    done = subprocess.run(
        [build("corolib/misuse.c", corolib=True), misuse],
        capture_output=True,
        text=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_CORE, (0, 0)),
    )
    assert done.returncode == -signal.SIGABRT
    assert done.stderr.startswith("corolib: ") and ABORTS[misuse] in done.stderr
