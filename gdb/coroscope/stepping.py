"""`coro next`, `coro step` and `coro finish`."""

from __future__ import annotations

import enum
import functools
from typing import NamedTuple

import gdb

from . import inferior, navigation, selection, style, traps
from .command import Command, parse_count, require_no_argument
from .entering import Entrances
from .follower import Follower, Plan, ask, read_plan
from .outcome import Outcome
from .selection import THREAD, Frame

_START_UP_INSTRUCTION_LIMIT = 400
_INLINE_DEPTH_LIMIT = 16


class _Kind(enum.Enum):
    """By GDB's command for a plain function."""

    OVER = "next"
    INTO = "step"
    OUT = "finish"


class Result(NamedTuple):
    is_as_asked: bool
    was_interrupted: bool = False
    value: gdb.Value | None = None  # that was returned


class _Interrupted(Exception):
    """The inferior stopped or ended for a reason that GDB has told the user."""


def _counts() -> dict[int, tuple[int, int]]:
    return {each.number: (each.hit_count, each.ignore_count) for each in gdb.breakpoints()}


def _resume(command: str, quietly: bool = False) -> None:
    """Returns only if nothing but the command itself, or a trap, stopped the inferior."""
    stops: list[gdb.StopEvent] = []
    before, note_stop = _counts(), stops.append
    gdb.events.stop.connect(note_stop)
    try:
        gdb.execute(f"with suppress-cli-notifications on -- {command}" if quietly else command)
    finally:
        gdb.events.stop.disconnect(note_stop)
    # In non-stop mode, GDB does not switch to the thread that stopped.
    if stops and stops[-1].inferior_thread:
        stops[-1].inferior_thread.switch()
    # An event lists the breakpoints whose conditions failed too, and those that are now deleted.
    listed = getattr(stops[-1], "breakpoints", ()) if stops else ()
    is_users = any(
        not each.is_valid()
        or (each.number in before and before[each.number] == (each.hit_count - 1, 0))
        for each in listed
        if not isinstance(each, traps.Trap)
    )
    has_ended = not gdb.selected_inferior().pid
    if not stops or has_ended or is_users or isinstance(stops[-1], gdb.SignalEvent):
        if quietly and not has_ended:
            gdb.execute("frame")
        raise _Interrupted


class _Run:
    """Runs the inferior until a follower is done, or the one who watches with it wants a stop."""

    def __init__(self, follower: Follower, watcher: Entrances | Outcome | None) -> None:
        self._follower, self._watcher = follower, watcher
        self._is_wanted = False
        self._traps: dict[int, traps.Trap] = {}
        self._needed: set[int] = set()
        self._wants_other_traps = False

    def _addresses(self) -> set[int]:
        return self._follower.addresses() | (self._watcher.addresses() if self._watcher else set())

    def _should_stop(self, address: int) -> bool:
        follower = self._follower
        if not follower.is_done and address in follower.addresses():
            follower.on_hit(address)
        if not follower.is_done and self._watcher:
            self._is_wanted |= self._watcher.on_hit(address)
        # GDB allows no change to breakpoints from here, so that takes a silent stop.
        self._wants_other_traps |= self._addresses() != self._needed
        return follower.is_done or self._is_wanted or self._wants_other_traps

    def _set_traps(self) -> None:
        needed = self._needed = self._addresses()
        for address in self._traps.keys() - needed:
            traps.delete_all([self._traps[address]])
            del self._traps[address]
        for address in filter(traps.is_safe, needed - self._traps.keys()):
            should_stop = functools.partial(self._should_stop, address)
            self._traps[address] = traps.Trap(f"*{address:#x}", should_stop)
        self._wants_other_traps = False

    def _take_call(self, entrances: Entrances) -> Frame | None:
        """GDB's `step` knows the way through a PLT and a prologue. It first goes into each function
        that is inlined here, without moving."""
        pc = gdb.newest_frame().pc()
        for _ in range(_INLINE_DEPTH_LIMIT):
            entrances.is_at_call = False
            frame = entrances.entered()
            if frame and not entrances.is_hidden_from_gdb(frame):
                return frame
            has_moved = gdb.newest_frame().pc() != pc
            is_call = entrances.calls_at(pc) and not has_moved
            if self._follower.is_done or entrances.child or not (frame or is_call):
                return None
            _resume("step", quietly=True)
            if entrances.is_at_call:  # it was stepped over, as far as the next one
                pc = gdb.newest_frame().pc()
        return None

    def until_done(self) -> Frame | None:
        """The frame of the function that was entered, if that is what ended it."""
        entrances = self._watcher if isinstance(self._watcher, Entrances) else None
        try:
            self._set_traps()
            if entrances:
                entrances.on_hit(gdb.newest_frame().pc())
            while not self._follower.is_done and not (entrances and entrances.child):
                if entrances and entrances.is_at_call:
                    self._set_traps()
                    frame = self._take_call(entrances)
                    if frame:
                        return frame
                    continue
                self._is_wanted = False
                self._set_traps()
                _resume("continue")
                if not (self._wants_other_traps or self._is_wanted or self._follower.is_done):
                    raise _Interrupted
            return None
        finally:
            traps.delete_all(self._traps.values())


def _report(with_frame: bool) -> None:
    frame = selection.current()[1]
    if with_frame:
        navigation.announce(frame)
    navigation.print_source_line(frame)


def _select_innermost(address: int) -> None:
    """GDB may have selected a function that is inlined at the start of the line."""
    for frame in selection.read_chain(THREAD).frames:
        if frame.address == address and frame.native:
            navigation.select(frame)


@functools.lru_cache(maxsize=None)
def _warn_of_skipped_lines(function: str) -> None:
    gdb.write(
        f"coro: warning: this GDB misreads the debug info of {style.printable(function)}, so steps "
        "skip some of its lines; use a newer GDB, or build with -O0\n",
        gdb.STDERR,
    )


def _follow(address: int, plan: Plan, kind: _Kind, has_moved: bool = False) -> Result:
    follower = Follower(address, plan, kind is _Kind.OUT)
    if kind is not _Kind.OUT and not all(map(traps.is_safe, plan.stops)):
        _warn_of_skipped_lines(plan.function)
    entrances = Entrances(follower) if kind is _Kind.INTO else None
    outcome = Outcome(follower) if kind is _Kind.OUT else None
    entered = _Run(follower, entrances or outcome).until_done()
    if entrances and entrances.child and not follower.is_done:
        return _follow(entrances.child, read_plan(entrances.child), _Kind.OVER, has_moved=True)
    if entered:
        navigation.select(entered)
    elif follower.news:
        gdb.write(f"{style.printable(follower.news)}\n")
    else:
        _select_innermost(follower.address)
    _report(has_moved or follower.has_moved or bool(entered or follower.news))
    return Result(not follower.news, value=outcome.report() if outcome else None)


class _StartUp:
    """Steps through a coroutine's start-up code, to learn which frame it makes."""

    def __init__(self, plan: Plan) -> None:
        assert plan.activation
        self._plan, self._activation = plan, plan.activation
        self._entered: int | None = None

    def _on_entry(self) -> bool:
        if gdb.selected_thread() == self._activation.thread:
            self._entered = self._plan.site.frame()
        return self._entered is not None

    def _search(self) -> int | None:
        plan, newest = self._plan, None
        unmade: set[int] = set()
        for count in range(_START_UP_INSTRUCTION_LIMIT):
            pc = gdb.newest_frame().pc()
            if self._entered or (count > 0 and pc in plan.stops):
                return self._entered
            held = ask("held", plan.site.entry)
            if made := unmade.intersection(held["frames"]):
                return made.pop()
            # If none is made in sight, the step began after that, and the last one used is ours.
            newest = newest if newest in held["frames"] else next(iter(held["frames"]), newest)
            unmade.update(held["others"])
            if pc in plan.exits and plan.site.activation().cfa == self._activation.cfa:
                break
            _resume("nexti", quietly=True)
        if newest is None:
            raise gdb.GdbError(
                f"coro: the frame of {plan.function} was optimised away, or was not made here; "
                "set a breakpoint in its body"
            )
        return int(newest)

    def find_frame(self) -> int | None:
        """None if the body's first line comes first."""
        trap = traps.Trap(f"*{self._plan.site.entry:#x}", self._on_entry)
        try:
            return self._search()
        finally:
            traps.delete_all([trap])
            if self._entered:
                self._plan.activation = self._plan.site.activation()


def _start_up(plan: Plan, kind: _Kind) -> Result:
    address = _StartUp(plan).find_frame()
    if address is None and kind is not _Kind.OUT:
        _report(False)
        return Result(True)
    kind = _Kind.OVER if kind is _Kind.INTO else kind
    return _follow(address or selection.current()[1].address or 0, plan, kind)


def is_start_up(frame: Frame) -> bool:
    return bool(frame.native) and "site" in ask("start", frame.chain, frame.number)


def _step_plainly(frame: Frame, kind: _Kind) -> Result:
    if frame.chain != THREAD:
        raise gdb.GdbError(
            "coro: a suspended fiber cannot be stepped; use `coro select` to leave it, or set "
            "a breakpoint on the line that you want"
        )
    try:
        _resume(kind.value)
    except _Interrupted:
        return Result(False, was_interrupted=True)
    innermost = selection.current()[1]
    is_starting = kind is _Kind.INTO and is_start_up(innermost)
    return _step(innermost, _Kind.OVER) if is_starting else Result(True)


def _step(frame: Frame, kind: _Kind) -> Result:
    """`frame` is a coroutine's, or else GDB's command does the step."""
    if (
        frame.address is not None
        and not frame.is_stackless
        and frame.file
        and frame.file.endswith(".rs")
    ):
        raise gdb.GdbError(
            "coro: a Rust future has no resume function to follow it by; use `break` on a line, "
            "or GDB's own `next` as far as its next await"
        )
    start = ask("start", frame.chain, frame.number) if frame.native else {}
    try:
        if "site" in start:
            return _start_up(Plan(start), kind)
        if frame.address and frame.is_stackless:
            return _follow(frame.address, read_plan(frame.address), kind)
    except _Interrupted:
        what = "The program ended" if not gdb.selected_inferior().pid else "Stopped"
        gdb.write(f"{what} before the step in {style.printable(frame.function)} was complete.\n")
        return Result(False, was_interrupted=True)
    return _step_plainly(frame, kind)


def step_over() -> Result:
    return _step(selection.current()[1], _Kind.OVER)


def step_into() -> Result:
    return _step(selection.current()[1], _Kind.INTO)


def step_out() -> Result:
    chain, selected = selection.current()
    frame = next((f for f in chain.frames[selected.number :] if f.is_stackless), selected)
    if frame.is_stackless:
        gdb.write("Run till exit from ")
        navigation.announce(frame)
    return _step(frame, _Kind.OUT)


def _require_process() -> None:
    if inferior.identity().kind in ("core", "program"):
        raise gdb.GdbError("The program is not being run.")


def _next(argument: str) -> None:
    """Step to the next line of the selected coroutine, across a suspension if need be.
    Usage: coro next [COUNT]
    Other instances of the function pass through, and it may resume on another thread.
    From its start-up code this goes to the body's first line; from its last line, to the
    coroutine that awaits it. In a plain function it is `next`."""
    _require_process()
    for _ in range(parse_count("next", argument, 1)):
        if not step_over().is_as_asked:
            break


def _into(argument: str) -> None:
    """Step into what the selected coroutine calls or awaits, or else to its next line.
    Usage: coro step [COUNT]
    From an await this goes to the first line of the awaited coroutine's body. Start-up code,
    libraries, and the methods of promises and awaiters are passed over."""
    _require_process()
    for _ in range(parse_count("step", argument, 1)):
        if not step_into().is_as_asked:
            break


def _finish(argument: str) -> None:
    """Run until the coroutine that awaits the selected one continues, and print the result.
    Usage: coro finish
    In a plain function, the coroutine that called it counts as selected; with none, it is
    `finish`. If nothing awaits the coroutine, this runs until it ends."""
    require_no_argument("finish", argument)
    _require_process()
    step_out()


def register() -> None:
    Command("next", _next, gdb.COMMAND_RUNNING, repeats=True)
    Command("step", _into, gdb.COMMAND_RUNNING, repeats=True)
    Command("finish", _finish, gdb.COMMAND_RUNNING, repeats=True)
