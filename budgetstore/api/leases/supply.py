"""Keeping a lease in blocks: taking them, drawing on them, and settling them.

There are two locks. The mutex guards the figures in memory, and is never held across I/O. The
turn lets one caller at a time go to the database, so that a crowd takes one block.
"""

import logging
from collections.abc import Callable, Mapping
from contextlib import suppress
from datetime import timedelta
from threading import Lock
from typing import Any

from budgetstore.api.leases.block import Block, Excess, Shortage
from budgetstore.api.leases.waiting import InTasks, InThreads
from budgetstore.errors import (
    BudgetCancelledError,
    BudgetExceededError,
    BudgetOverflowError,
    HoldExpiredError,
    InvariantError,
    ReservationExceededError,
)
from budgetstore.rules.core.lifecycle import nonzero
from budgetstore.rules.limits.kinds.bound import room_needed
from budgetstore.storage.connections import forks
from budgetstore.values.instants import FOREVER, ONE_SECOND, to_instant
from budgetstore.values.text.spelling import ExactNames
from budgetstore.work.executor import Executor

logger = logging.getLogger("budgetstore")
Quantities = Mapping[str, int]

_SHRINKS = 4  # beyond one for each resource; then others are racing us, and we ask for the least


class Supply:
    def __init__(
        self,
        executor: Executor,
        spend: Callable[..., Any],
        reserve: Callable[..., Any],
        size: Quantities,
        ttl: int,
    ) -> None:
        self.size = size
        self._executor = executor
        self._now = executor.context.now
        self._spend, self._reserve = spend, reserve
        self._ttl = ttl
        self._hold_ttl = timedelta(microseconds=2 * ttl)
        self._closed = False
        self.after_fork_in_child()
        forks.watch(self)

    def after_fork_in_child(self) -> None:
        """The parent's blocks stay the parent's, to spend from and to settle."""
        self._mutex = Lock()
        self._waiting = InTasks() if self._executor.runtime.is_async else InThreads()
        self._current: Block | None = None
        self._unsettled: list[Block] = []
        self._shortages: dict[str, Shortage] = {}
        self._timed = False

    def draw(self, need: Quantities, holds: int) -> Block | None:
        """Take `need` from the current block, with no I/O. None if it cannot give that.

        `holds` is 1 for an inner hold, whose zeros are amounts not known yet, and 0 for a charge.
        """
        with self._mutex:
            block = self._current
            if block is None or not block.is_usable(self._now()):
                return None
            left = block.left
            for resource, amount in need.items():
                if amount > left[resource]:
                    return None
                if not amount and holds and not block.has_room_for_unknown(resource):
                    return None
            for resource, amount in need.items():
                left[resource] -= amount
            block.open_holds += holds
            return block

    def renew(self, need: Quantities, holds: int) -> Block:
        """Take `need` from a new block, unless another caller has just brought one."""
        if not holds:
            need = nonzero(need)

        def take() -> Block:
            if block := self.draw(need, holds):
                return block
            self._require_hope(need)
            with self._mutex:
                # One with inner holds cannot settle yet, so it serves until there is another.
                if self._current is not None and self._current.is_idle:
                    self._current = None
            self._tend()
            return self._take(need, holds)

        self._require_hope(need)
        return self._waiting.in_turn(take, self._executor.context.database.lock_timeout)

    def put_back(
        self, block: Block, held: Quantities, used: Quantities, excess: Excess | None = None
    ) -> bool:
        """Close an inner hold. True if there is now something to write.

        A block ends once more has been counted than it holds, so that the budget is asked again.
        """
        with self._mutex:
            left, overrun = block.left, False
            for resource, amount in held.items():
                left[resource] += amount - used.get(resource, 0)
                if left[resource] < 0:
                    overrun = True
            block.open_holds -= 1
            if excess is not None:
                block.excesses.append(excess)
            if overrun and not block.is_idle:  # the block cannot settle yet, but this must count
                beyond = {resource: -amount for resource, amount in left.items() if amount < 0}
                block.excesses.append(Excess(beyond, "charge"))
                left.update(dict.fromkeys(beyond, 0))
            if block is self._current and (overrun or (excess and excess.overage != "waive")):
                self._current = None
            return overrun or excess is not None or (block is not self._current and block.is_idle)

    def settle_finished(self) -> None:
        self._executor.runtime.shielded(self._tend_in_turn)

    def close(self) -> None:
        self._closed = True
        self.settle_finished()

    def _require_hope(self, need: Quantities) -> None:
        """Raise what the database would, if that is known without asking."""
        if self._closed:
            raise InvariantError("this lease is closed; take another with budget.lease()")
        with self._mutex:
            now = self._now()
            for resource, amount in need.items():
                shortage = self._shortages.get(resource)
                if shortage is not None and now < shortage.until:
                    ours = sum(block.left[resource] for block in self._unsettled if block.is_idle)
                    most = max(0, shortage.room + ours, self._left_to_draw(resource, now))
                    if room_needed(amount) > most:
                        raise shortage.error(amount, most)

    def _left_to_draw(self, resource: str, now: int) -> int:
        block = self._current
        return block.left[resource] if block is not None and block.is_usable(now) else 0

    def _take(self, need: Quantities, holds: int) -> Block:
        taken_at = self._now()
        hold, size = self._largest_hold(need)
        ends_at = FOREVER if hold.valid_until is None else to_instant(hold.valid_until)
        # The caller's share was admitted with the hold, however soon the block ends.
        left = {resource: size.get(resource, 0) - need.get(resource, 0) for resource in self.size}
        usable_until = min(taken_at + self._ttl, ends_at)
        block = Block(hold, size, left, taken_at, usable_until, taken_at, holds)
        with self._mutex:
            self._current = block
            self._unsettled.append(block)
            for resource, shortage in self._shortages.items():
                shortage.room -= size.get(resource, 0)
        if not self._timed:
            self._waiting.start_timer(min(self._ttl / 4, ONE_SECOND) / ONE_SECOND, self._tick)
            self._timed = True
        return block

    def _largest_hold(self, need: Quantities) -> tuple[Any, Quantities]:
        size: Quantities = {name: max(n, need.get(name, 0)) for name, n in self.size.items()}
        shrinks = len(size) + _SHRINKS
        while True:
            try:
                return self._waiting.result(self._spend(size, ttl=self._hold_ttl)), size
            except BudgetExceededError as refusal:
                resource, remaining = refusal.resource, refusal.remaining
                if resource in need:
                    least = need[resource]
                    if remaining < room_needed(least) or size[resource] == least:
                        raise self._remember(refusal).error(least, remaining) from None
                shrinks -= 1
                if shrinks <= 0:
                    size = need
                elif remaining:
                    size = {**size, resource: remaining}
                else:  # it is used up, but this call can do without it
                    size = {name: n for name, n in size.items() if name != resource}
                size = ExactNames(size)  # the whole block has passed the check of its names

    def _remember(self, refusal: BudgetExceededError) -> Shortage:
        until = self._now() + min(self._ttl, ONE_SECOND)
        if refusal.resets_at is not None:
            until = min(until, to_instant(refusal.resets_at))
        shortage = Shortage(refusal.with_traceback(None), until, refusal.remaining)
        with self._mutex:
            self._shortages[refusal.resource] = shortage
        return shortage

    def _tend(self) -> None:
        """Settle each block that is finished with, and extend those that inner holds keep open."""
        with self._mutex:
            now = self._now()
            if self._current is not None and (self._closed or not self._current.is_usable(now)):
                self._current = None
            blocks = [(block, block is not self._current) for block in self._unsettled]
        for block, retired in blocks:
            with self._mutex:
                finished = retired and block.is_idle  # and so it can gain no further excess
            while block.excesses:
                self._write_excess(block.excesses[0])
                del block.excesses[0]
            if finished:
                self._settle(block)
            elif retired and now - block.extended_at >= self._ttl:
                with suppress(HoldExpiredError):  # reaped already; settling will correct that
                    self._waiting.result(block.hold.extend(self._hold_ttl))
                block.extended_at = now

    def _write_excess(self, excess: Excess) -> None:
        """The money is spent, so this takes a `reserve` of nothing, which no budget refuses."""
        result = self._waiting.result
        try:
            if excess.hold is None:
                nothing = dict.fromkeys(excess.amounts, 0)
                excess.hold = result(self._reserve(nothing, ttl=self._hold_ttl))
            with suppress(ReservationExceededError):  # the inner hold raises its own
                result(excess.hold.commit(excess.amounts, overage=excess.overage))
        except (InvariantError, BudgetOverflowError, BudgetCancelledError) as error:
            # Somebody else settled it, or it is too large, or the budget has been erased.
            logger.error("recording an excess of %r raised %r", excess.amounts, error)

    def _settle(self, block: Block) -> None:
        with self._mutex:
            spent = block.spent
        try:
            self._waiting.result(block.hold.commit(spent, overage="charge"))
        except (InvariantError, BudgetOverflowError) as error:
            # Somebody else settled it, or it was charged in full. Trying again changes neither.
            logger.error("block %r spent %r, but settling raised %r", block.hold.id, spent, error)
        with self._mutex:
            self._unsettled.remove(block)
            for resource, shortage in self._shortages.items():
                shortage.room += block.left[resource]

    def _tend_in_turn(self) -> None:
        self._waiting.in_turn(self._tend)
        if self._closed and not self._unsettled:
            self._waiting.stop_timer()

    def _tick(self) -> bool:
        def tend() -> bool:
            try:
                self._tend()
            except Exception:
                logger.exception("settling a lease's block failed")
                if self._closed:  # so that the timer ends; an expired hold is a reaper's job
                    since = self._now() - 2 * self._ttl
                    self._unsettled = [b for b in self._unsettled if b.extended_at > since]
            self._timed = bool(self._unsettled)
            return self._timed

        return self._waiting.in_turn(tend)
