"""`coro next` and `coro finish`."""

from __future__ import annotations

import functools

import gdb

from . import inferior, navigation, selection, style, traps
from .command import Command, parse_count, require_no_argument
from .follower import Activation, Follower, Plan, ask, read_plan
from .selection import THREAD, Frame

_START_UP_INSTRUCTION_LIMIT = 400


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
    """Runs the inferior until a follower is done."""

    def __init__(self, follower: Follower) -> None:
        self._follower = follower
        self._traps: dict[int, traps.Trap] = {}
        self._needed: set[int] = set()
        self._wants_other_traps = False

    def _should_stop(self, address: int) -> bool:
        if not self._follower.is_done:
            self._follower.on_hit(address)
        # GDB allows no change to breakpoints from here, so that takes a silent stop.
        self._wants_other_traps |= self._follower.addresses() != self._needed
        return self._follower.is_done or self._wants_other_traps

    def _set_traps(self) -> None:
        needed = self._needed = self._follower.addresses()
        for address in self._traps.keys() - needed:
            traps.delete_all([self._traps[address]])
            del self._traps[address]
        for address in filter(traps.is_safe, needed - self._traps.keys()):
            should_stop = functools.partial(self._should_stop, address)
            self._traps[address] = traps.Trap(f"*{address:#x}", should_stop)
        self._wants_other_traps = False

    def until_done(self) -> None:
        try:
            while not self._follower.is_done:
                self._set_traps()
                _resume("continue")
                if not self._wants_other_traps and not self._follower.is_done:
                    raise _Interrupted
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


@functools.cache
def _warn_of_skipped_lines(function: str) -> None:
    gdb.write(
        f"coro: warning: this GDB misreads the debug info of {style.printable(function)}, so steps "
        "skip some of its lines; use a newer GDB, or build with -O0\n",
        gdb.STDERR,
    )


def _follow(address: int, plan: Plan, to_the_end: bool) -> bool:
    """Whether all went as asked."""
    follower = Follower(address, plan, to_the_end)
    if not to_the_end and not all(map(traps.is_safe, plan.stops)):
        _warn_of_skipped_lines(plan.function)
    _Run(follower).until_done()
    if follower.news:
        gdb.write(f"{style.printable(follower.news)}\n")
    else:
        _select_innermost(follower.address)
    _report(follower.has_moved or bool(follower.news))
    return not follower.news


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
        plan, newest, unmade = self._plan, None, set[int]()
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
            if pc in plan.exits and traps.entry_cfa() == self._activation.cfa:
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
                self._plan.activation = Activation(self._activation.thread, traps.entry_cfa())


def _start_up(plan: Plan, to_the_end: bool) -> bool:
    address = _StartUp(plan).find_frame()
    if address is None and not to_the_end:
        _report(False)
        return True
    return _follow(address or selection.current()[1].address or 0, plan, to_the_end)


def _step(frame: Frame, to_the_end: bool) -> bool:
    """Whether all went as asked. `frame` is a coroutine's, or else GDB's command does the step."""
    start = ask("start", frame.chain, frame.number) if frame.native else {}
    try:
        if "site" in start:
            return _start_up(Plan(start), to_the_end)
        if frame.address and frame.is_stackless:
            return _follow(frame.address, read_plan(frame.address), to_the_end)
    except _Interrupted:
        what = "The program ended" if not gdb.selected_inferior().pid else "Stopped"
        gdb.write(f"{what} before the step in {style.printable(frame.function)} was complete.\n")
        return False
    if frame.chain != THREAD:
        raise gdb.GdbError(
            "coro: a suspended fiber cannot be stepped; use `coro select` to leave it, or set "
            "a breakpoint on the line that you want"
        )
    try:
        _resume("finish" if to_the_end else "next")
    except _Interrupted:
        return False
    return True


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
        if not _step(selection.current()[1], False):
            break


def _finish(argument: str) -> None:
    """Run until the coroutine that awaits the selected one continues.
    Usage: coro finish
    In a plain function, the coroutine that called it counts as selected; with none, it is
    `finish`. If nothing awaits the coroutine, this runs until it ends."""
    require_no_argument("finish", argument)
    _require_process()
    chain, selected = selection.current()
    frame = next((f for f in chain.frames[selected.number :] if f.is_stackless), selected)
    if frame.is_stackless:
        gdb.write("Run till exit from ")
        navigation.announce(frame)
    _step(frame, True)


def register() -> None:
    Command("next", _next, gdb.COMMAND_RUNNING, repeats=True)
    Command("finish", _finish, gdb.COMMAND_RUNNING, repeats=True)
