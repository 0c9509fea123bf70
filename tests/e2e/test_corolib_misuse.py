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
LOCAL = "Move a plain local into CORO_DECLARE"
# The body, what follows it, and words that the first error must hold. Where they depend on the
# compiler they are GCC's and then Clang's: a library has no say in a few of their messages.
MISUSES = {
    "unlisted label": (PAUSE + "CORO_PAUSE(there);", "", "list_in_CORO_BEGIN_the_label_there"),
    "unused label": ("", "", "await_at_or_drop_from_CORO_BEGIN_here"),
    "label twice": (PAUSE + PAUSE, "", ("a label of its own", "redefinition of label")),
    "plain local": ("int n = get();" + PAUSE + "use(n);", "", LOCAL),
    "plain local, assigned": (
        "int n; n = get();" + PAUSE + "use(n);",
        "",
        ("uninitialized", LOCAL),
    ),
    "plain counter": ("for (int i = 0; i < get(); i++)" + PAUSE, "", LOCAL),
    "counter, await": ('for (int i = 0; i < 3; i++) CORO_AWAIT(here, child, i, "");', "", LOCAL),
    "counter, wait": ("for (int i = 0; i < 3; i++) CORO_WAIT(here, coro_lock(0));", "", LOCAL),
    "plain pointer": ("int *p = &self->error;" + PAUSE + "*p = 1;", "", LOCAL),
    "variable array": (
        "int a[get()];" + PAUSE + "use(a[0]);",
        "",
        (LOCAL, "variable length array"),
    ),
    "plain return": (PAUSE + "return 1;", "", "use_CORO_RETURN"),
    "empty return": (PAUSE + "return;", "", ("use_CORO_RETURN", "should return a value")),
    "no result": (PAUSE + "CORO_RETURN();", "", "if, and only if"),
    "missing argument": ("CORO_AWAIT(here, child, 1);", "", "as_in_its_CORO_DECLARE"),
    "undeclared child": ("CORO_AWAIT(here, other);", "", "add_CORO_EMBED_to_CORO_DECLARE"),
    "awaited generator": ("CORO_AWAIT(here, numbers);", "", "CORO_FOR_EACH"),
    "awaited wait": ("CORO_AWAIT(here, coro_lock(0));", "", "write CORO_WAIT(label, call)"),
    "awaited send": ("CORO_AWAIT(here, coro_send(0, &self->error));", "", "write CORO_WAIT("),
    "awaited wait's name": ("CORO_AWAIT(here, coro_lock, 0);", "", "write CORO_WAIT("),
    "awaited call": ("CORO_AWAIT(here, get());", "", "or CORO_WAIT(label, call)"),
    "yield, no generator": ("CORO_YIELD(here, 1);", "", "CORO_GENERATOR"),
    "wait on no wait": ("CORO_WAIT(here, get());", "", "CORO_CHECK"),
    "wait on a coroutine": ('CORO_WAIT(here, child, 1, "");', "", "takes CORO_AWAIT"),
    "pause in clean-up": ("", "CORO_FINALLY {" + PAUSE + "}", "cannot suspend"),
    "tail with clean-up": (PAUSE + "CORO_TAIL_AWAIT(other);", FINALLY, "use_CORO_AWAIT"),
    "tail in try": (
        PAUSE + "CORO_TRY { CORO_TAIL_AWAIT(other); } CORO_CATCH(self->error) {}",
        "",
        "use CORO_AWAIT",
    ),
    "tail, other result": (PAUSE + "CORO_TAIL_AWAIT(longer);", "", "same result"),
}
SCREENFUL = 55  # lines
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
def test_the_first_error_names_the_fix(compiler):
    faults = {}
    for name, (body, after, words) in MISUSES.items():
        done = compile_body(compiler, body, after, ["-O2"])
        first = "error: ".join(done.stderr.split("error: ")[:2])
        advice = words if isinstance(words, str) else words[compiler.startswith("clang")]
        if done.returncode == 0 or advice not in first or first.count("\n") > SCREENFUL:
            faults[name] = first
    assert faults == {}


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
