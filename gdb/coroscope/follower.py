"""Decides, hit by hit, when one coroutine has come to its next line or its awaiter has gone on.

A coroutine is known by its frame's address at the entry of its resume function. From there until
that function returns, it is known by its thread and its place on the stack.
"""

from __future__ import annotations

from typing import Any

import gdb

from . import engine, selection
from .selection import THREAD
from .traps import Activation, Event, Site, stack_pointer

# Other instances may pass the line breakpoints this often before those are taken out. That costs a
# stop, which `display` and an IDE would show.
_PATIENCE = 40


class Plan:
    """The places to watch in one coroutine's code."""

    def __init__(self, facts: Any, stops_on_same_line: bool = False) -> None:
        self.function: str = facts["function"]
        self.site = Site(facts["site"])
        skipped = {0} if stops_on_same_line else {0, facts["line"]}
        self.stops = {address for address, line in facts["stops"] if line not in skipped}
        # In the function around an inlined copy, which has no return of its own.
        self.surroundings = {address for address, line in facts["stops"] if line == 0}
        self.returns = set(facts["returns"])
        self.exits = self.returns | set(facts["jumps"])
        self.activation = facts["cfa"] and Activation(
            gdb.selected_thread(), facts["cfa"], facts["return_address"]
        )


def ask(*words: str | int) -> Any:
    return engine.query(*words, selected_thread_only=True)


def read_plan(address: int, line: int = 0, stops_on_same_line: bool = False) -> Plan:
    return Plan(ask("follow", hex(address), line), stops_on_same_line)


class Follower:
    def __init__(self, address: int, plan: Plan, to_the_end: bool) -> None:
        """With `to_the_end`, the coroutine's own lines do not count."""
        self.is_done = False
        self.news: str | None = None  # why it is done, unless all went as asked
        self.has_moved = False  # to another activation than the one that it began in
        self.ending: dict[str, str] = {}  # its "result" or "error", if its frame tells
        self._to_the_end = to_the_end
        self._needless_hits = 0
        self._caller: selection.Place | None = None
        self._watch(address, plan)

    def _watch(self, address: int, plan: Plan) -> None:
        self.address, self.plan = address, plan
        self._activation: Activation | None = plan.activation or None
        self._awaiter: tuple[int, Site] | None = None
        # After a tail call, such as the one that frees the frame, the end shows only on returning.
        caller = self._activation and self._activation.return_address
        self._return_sites = {caller} if caller else set()
        self._has_started = self._was_seen = False
        self._look()

    def _look(self) -> str | None:
        """Its state as its frame has it: None if that is gone, "replaced" if it is another's."""
        rest = ask("rest", self.address)
        state = rest.get("state")
        if not state:
            return None
        is_same_type = rest["site"]["entry"] == self.plan.site.entry
        if not is_same_type or (state == "unstarted" and self._has_started):
            return "replaced"
        self._was_seen = True
        self.ending = self.ending or rest.get("ending", {})
        # While start-up code runs, the frame's state may not have been written yet.
        self._has_started |= state != "unstarted" and not self._activation
        if "awaiter" in rest:
            self._awaiter = rest["awaiter"]["address"], Site(rest["awaiter"]["site"])
        return str(state)

    def _has_ended(self) -> bool:
        return self._look() in ("finished", "replaced", None)

    def addresses(self) -> set[int]:
        """Where breakpoints are needed now."""
        if self._caller:
            return {self._caller.pc}
        plan, is_patient = self.plan, self._needless_hits < _PATIENCE
        needed = plan.site.addresses() | (self._awaiter[1].addresses() if self._awaiter else set())
        if self._activation or is_patient:
            needed |= plan.exits | self._return_sites | (set() if self._to_the_end else plan.stops)
        return needed | (plan.surroundings if is_patient else set())

    def _conclude(self, news: str | None = None) -> None:
        self.is_done, self.news = True, news

    def _conclude_destroyed(self, what: str) -> None:
        self._conclude(f"{what} {self.plan.function} at {self.address:#x} was destroyed first.")

    def _pass_to_awaiter(self, address: int, is_entering: bool) -> None:
        line = ask("rest", address).get("line")
        if line is None:
            self._conclude_destroyed("The awaiter of coroutine")
            return
        stops_on_same_line = self._to_the_end and is_entering
        self._to_the_end, self.has_moved = False, True
        self._watch(address, read_plan(address, line, stops_on_same_line))
        if is_entering:
            self._activation = self.plan.site.activation()

    def _on_end(self) -> None:
        if self._awaiter:
            self._pass_to_awaiter(self._awaiter[0], False)
            return
        self.news = f"Coroutine {self.plan.function} has finished, and no other awaits it."
        activation, self.has_moved = self._activation, True
        is_here = activation and activation.thread == gdb.selected_thread()
        frames = selection.read_chain(THREAD).frames if is_here else []
        callers = [f.native for f in frames if f.native and activation and f.cfa > activation.cfa]
        self._caller, self.is_done = callers[0] if callers else None, not callers

    def _on_awaiter(self, address: int, event: Event) -> None:
        if event is Event.RESUMED and (self._to_the_end or self._has_ended()):
            self._pass_to_awaiter(address, True)
        elif event is Event.DESTROYED and self._to_the_end:
            self._conclude_destroyed("The awaiter of coroutine")
        elif event is Event.DESTROYED:
            self._awaiter = None

    def _on_own_entry(self, event: Event) -> None:
        state = self._look()
        if event is Event.DESTROYED and state == "finished":
            self._on_end()
        elif event is Event.DESTROYED or state == "replaced":
            self._conclude_destroyed("Coroutine")
        else:
            self._activation = self.plan.site.activation()
            self.has_moved = True

    def _is_ours(self, activation: Activation) -> bool:
        """Copies that were inlined in one function share its place on the stack."""
        frames = selection.read_chain(THREAD).frames
        here = [f for f in frames if f.cfa == activation.cfa == frames[0].cfa]
        running = {f.address for f in here if f.function == self.plan.function and f.address}
        return bool(here) and (not running or self.address in running)

    def runs_here(self) -> bool:
        """Whether the selected thread is in this instance's own code."""
        activation = self._activation
        return bool(
            activation and activation.thread == gdb.selected_thread() and self._is_ours(activation)
        )

    def _leave(self) -> None:
        self._activation = None
        if self._has_ended():
            self._on_end()

    def _in_own_thread(self, pc: int, activation: Activation) -> None:
        plan = self.plan
        if pc == plan.site.entry and plan.site.activation().cfa >= activation.cfa:
            self._activation = None  # it left by a jump or an exception, and this is another
        elif pc in plan.stops and not self._to_the_end and self._is_ours(activation):
            self._conclude()
        elif pc in plan.exits and plan.site.activation().cfa == activation.cfa:
            if self._has_ended():
                self._on_end()
            elif pc in plan.returns:
                self._leave()
            else:
                self._return_sites.add(plan.site.activation().return_address)
        elif pc in self._return_sites and stack_pointer() == activation.cfa:
            self._leave()
        elif pc in plan.surroundings:
            self._needless_hits += 1
            if self._has_ended() and self._was_seen:
                self._activation = None
                self._on_end()

    def on_hit(self, pc: int) -> None:
        activation = self._activation
        is_own_thread = activation and activation.thread == gdb.selected_thread()
        if self._caller:
            self.is_done = bool(is_own_thread) and stack_pointer() >= self._caller.sp
        elif self._awaiter and (event := self._awaiter[1].event(pc, self._awaiter[0])):
            self._on_awaiter(self._awaiter[0], event)
        elif event := self.plan.site.event(pc, self.address):
            self._on_own_entry(event)
        elif activation and is_own_thread:
            self._in_own_thread(pc, activation)
        else:
            self._needless_hits += 1
