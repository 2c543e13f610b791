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

from budgetstore.api.leases.block import Block, Shortage
from budgetstore.api.leases.waiting import InTasks, InThreads
from budgetstore.errors import (
    BudgetExceededError,
    BudgetOverflowError,
    HoldExpiredError,
    InvariantError,
    ReservationExceededError,
)
from budgetstore.storage import forks
from budgetstore.values.instants import FOREVER, ONE_SECOND, to_instant
from budgetstore.work.executor import Executor

logger = logging.getLogger("budgetstore")
Quantities = Mapping[str, int]

_SHRINKS = 4  # beyond one for each resource; then others are racing us, and we ask for the least


class Supply:
    def __init__(
        self, executor: Executor, spend: Callable[..., Any], size: Quantities, ttl: int
    ) -> None:
        self.size = size
        self._executor = executor
        self._now = executor.context.now
        self._spend = spend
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
        """Take `need` from the current block, with no I/O. None if it cannot give that."""
        with self._mutex:
            block = self._current
            if block is None or not block.is_usable(self._now()):
                return None
            left = block.left
            for resource, amount in need.items():
                if amount > left[resource]:
                    return None
            for resource, amount in need.items():
                left[resource] -= amount
            block.open_holds += holds
            return block

    def renew(self, need: Quantities, holds: int) -> Block:
        """Take `need` from a new block, unless another caller has just brought one."""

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

    def put_back(self, block: Block, held: Quantities, used: Quantities) -> bool:
        """Close an inner hold. True if its block was waiting only for that, to settle."""
        with self._mutex:
            left = block.left
            for resource, amount in held.items():
                left[resource] += amount - used.get(resource, 0)
                if left[resource] < 0 and block is self._current:
                    self._current = None
            block.open_holds -= 1
            return block is not self._current and block.is_idle

    def settle_finished(self) -> None:
        self._executor.runtime.shielded(self._tend_in_turn)

    def journal_excess(self, excess: Quantities) -> None:
        """Record what an inner hold did not cover as unaccounted: an overage on a hold of 0."""
        result = self._waiting.result

        def journal() -> None:
            hold = result(self._spend(dict.fromkeys(excess, 0), ttl=self._hold_ttl))
            with suppress(ReservationExceededError):
                result(hold.commit(excess))

        self._executor.runtime.shielded(journal)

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
                    if amount > most:
                        raise shortage.error(amount, most)

    def _left_to_draw(self, resource: str, now: int) -> int:
        block = self._current
        return block.left[resource] if block is not None and block.is_usable(now) else 0

    def _take(self, need: Quantities, holds: int) -> Block:
        taken_at = self._now()
        hold, size = self._largest_hold(need)
        ends_at = FOREVER if hold.valid_until is None else to_instant(hold.valid_until)
        # The caller's share was admitted with the hold, however soon the block ends.
        left = {resource: amount - need.get(resource, 0) for resource, amount in size.items()}
        usable_until = min(taken_at + self._ttl, ends_at)
        block = Block(hold, size, left, taken_at, usable_until, taken_at, holds)
        with self._mutex:
            self._current = block
            self._unsettled.append(block)
            for resource, shortage in self._shortages.items():
                shortage.room -= size[resource]
        if not self._timed:
            self._waiting.start_timer(min(self._ttl / 4, ONE_SECOND) / ONE_SECOND, self._tick)
            self._timed = True
        return block

    def _largest_hold(self, need: Quantities) -> tuple[Any, Quantities]:
        least = {resource: need.get(resource, 0) for resource in self.size}
        size = {resource: max(amount, least[resource]) for resource, amount in self.size.items()}
        shrinks = len(size) + _SHRINKS
        while True:
            try:
                return self._waiting.result(self._spend(size, ttl=self._hold_ttl)), size
            except BudgetExceededError as refusal:
                resource, remaining = refusal.resource, refusal.remaining
                if remaining < least[resource] or size[resource] == least[resource]:
                    raise self._remember(refusal).error(least[resource], remaining) from None
                shrinks -= 1
                size = {**size, resource: remaining} if shrinks > 0 else least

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
            retired = [block for block in self._unsettled if block is not self._current]
        for block in retired:
            if block.is_idle:
                self._settle(block)
            elif now - block.extended_at >= self._ttl:
                with suppress(HoldExpiredError):  # reaped already; settling will correct that
                    self._waiting.result(block.hold.extend(self._hold_ttl))
                block.extended_at = now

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
