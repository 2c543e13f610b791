"""A lease's supply of blocks: taking them from the budget, drawing on them, and settling them.

Calls draw on the current block. An earlier block is retired, and settles after its inner holds.
There are two locks. `_mutex` guards the figures in memory, and is never held across I/O. `_turn`
lets one caller at a time go to the database, so that many callers share one new block.
"""

import logging
from collections.abc import Callable
from contextlib import suppress
from datetime import timedelta
from functools import partial
from threading import Lock
from typing import Any, TypeVar

from sqlalchemy.util import await_only

from budgetstore.errors import (
    BudgetCancelledError,
    BudgetExceededError,
    BudgetOverflowError,
    BusyError,
    HoldExpiredError,
    InvariantError,
    ReservationExceededError,
)
from budgetstore.leases.block import Block, Excess, Shortage
from budgetstore.rules.core.lifecycle import nonzero
from budgetstore.rules.core.state import Quantities
from budgetstore.rules.limits.kinds.bound import room_needed
from budgetstore.storage.connections import forks
from budgetstore.values.instants import FOREVER, ONE_SECOND, to_instant
from budgetstore.values.text.spelling import ExactNames
from budgetstore.work.executor import Executor
from budgetstore.work.waiting.runtime import Timer

logger = logging.getLogger("budgetstore")
T = TypeVar("T")

# A refused block is asked for again at a smaller size: once for each resource, and this many times
# more in case other processes are spending. After that the lease asks only for what the call needs.
_EXTRA_SHRINKS = 4


class Supply(forks.PerProcess):
    def __init__(
        self, executor: Executor, budget: Any, size: Quantities, ttl: int, **options: object
    ) -> None:
        self.size = size
        self._runtime, self._database = executor.runtime, executor.context.database
        self._now, self._memory = executor.context.now, executor.context.memory
        self._ttl, self._hold_ttl = ttl, timedelta(microseconds=2 * ttl)
        self._spend = partial(budget.spend, ttl=self._hold_ttl, **options)
        self._reserve = partial(budget.reserve, ttl=self._hold_ttl, **options)
        # The calls of an async budget, and of its holds, return awaitables.
        self._wait_for: Any = await_only if self._runtime.is_async else lambda result: result
        self._tick_seconds = min(ttl / ONE_SECOND / 4, 1)
        self._closed = False
        super().__init__()

    def after_fork_in_child(self) -> None:
        """A forked child starts with no blocks. Only the parent spends and settles its own."""
        self._mutex = Lock()
        self._turn = self._runtime.new_lock()
        self._current: Block | None = None
        self._unsettled: list[Block] = []
        self._shortages: dict[str, Shortage] = {}
        self._timer: Timer | None = None
        self._is_ticking = False

    def draw(self, need: Quantities, holds: int) -> Block | None:
        """Take `need` from the current block, with no I/O. Return None if `need` does not fit.

        `holds` is the number of inner holds to open: 1 for `spend`, and 0 for `consume`.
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
        """Take `need` from a new block, unless another caller has just taken a block with room."""
        if not holds:
            need = nonzero(need)

        def take() -> Block:
            if block := self.draw(need, holds):
                return block
            self._raise_recent_refusal(need)
            with self._mutex:
                # A block with open holds cannot be settled, so calls that fit keep using it.
                if self._current is not None and self._current.is_idle:
                    self._current = None
            self._settle_retired()
            return self._take_block(need, holds)

        self._raise_recent_refusal(need)
        return self._in_turn(take, self._database.lock_timeout)

    def put_back(
        self, block: Block, held: Quantities, used: Quantities, excess: Excess | None = None
    ) -> bool:
        """Close an inner hold. Return True if the caller should now call `settle_finished`.

        An overage that the block cannot cover retires the block, so the next call asks the budget.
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
            # Other inner holds keep the block open, so record the overage now, on its own hold.
            if overrun and not block.is_idle:
                beyond = {resource: -amount for resource, amount in left.items() if amount < 0}
                block.excesses.append(Excess(beyond, "charge"))
                left.update(dict.fromkeys(beyond, 0))
            if block is self._current and (overrun or (excess and excess.overage != "waive")):
                self._current = None
            return overrun or excess is not None or (block is not self._current and block.is_idle)

    def settle_finished(self) -> None:
        def settle() -> None:
            self._in_turn(self._settle_retired)
            if self._closed and not self._unsettled and (timer := self._timer):
                timer.stop()

        self._runtime.shielded(settle)

    def close(self) -> None:
        self._closed = True
        self.settle_finished()

    def _in_turn(self, work: Callable[[], T], timeout: float = -1) -> T:
        # A signal handler can raise just after `acquire`, or on entry to any Python function. So
        # the lock is taken inside the `try`, and is released without `suppress`.
        try:
            if not self._turn.acquire(timeout=timeout):
                raise BusyError("the lease's next block did not come in time; try again")
            return work()
        finally:
            try:  # noqa: SIM105
                self._turn.release()
            except RuntimeError:  # this caller never got the lock
                pass

    def _raise_recent_refusal(self, need: Quantities) -> None:
        """Raise if the lease is closed, or if a recent refusal shows that `need` cannot fit."""
        if self._closed:
            raise InvariantError("this lease is closed; take another with budget.lease()")
        with self._mutex:
            now, current = self._now(), self._current
            to_draw = current.left if current and current.is_usable(now) else {}
            for resource, amount in need.items():
                shortage = self._shortages.get(resource)
                if shortage is not None and now < shortage.until:
                    ours = sum(block.left[resource] for block in self._unsettled if block.is_idle)
                    most = max(0, shortage.room + ours, to_draw.get(resource, 0))
                    if room_needed(amount) > most:
                        raise shortage.error_for(amount, most)

    def _take_block(self, need: Quantities, holds: int) -> Block:
        taken_at = self._now()
        hold, size = self._hold_what_fits(need)
        ends_at = FOREVER if hold.valid_until is None else to_instant(hold.valid_until)
        # Subtract the caller's `need` now, so the call succeeds even if the block expires at once.
        left = {resource: size.get(resource, 0) - need.get(resource, 0) for resource in self.size}
        usable_until = min(taken_at + self._ttl, ends_at)
        block = Block(hold, size, left, taken_at, usable_until, taken_at, self._memory.units, holds)
        with self._mutex:
            self._current = block
            self._unsettled.append(block)
            for resource, shortage in self._shortages.items():
                shortage.room -= size.get(resource, 0)
        if not self._is_ticking:
            start_timer = self._runtime.start_timer
            self._timer = start_timer("budgetstore-lease", self._tick_seconds, self._tick)
            self._is_ticking = True
        return block

    def _hold_what_fits(self, need: Quantities) -> tuple[Any, Quantities]:
        """Hold a full block, or the largest that fits and covers `need`. Return its size too."""
        size: Quantities = {name: max(n, need.get(name, 0)) for name, n in self.size.items()}
        shrinks = len(size) + _EXTRA_SHRINKS
        while True:
            try:
                return self._wait_for(self._spend(size)), size
            except BudgetExceededError as refusal:
                resource, remaining = refusal.resource, refusal.remaining
                # Give up only at the call's own size, since `retry_at` depends on the amount.
                least = need.get(resource, 0)
                if resource in need and size[resource] == least:
                    raise self._remember_refusal(refusal).error_for(least, remaining) from None
                shrinks -= 1
                if shrinks <= 0:
                    size = need
                elif remaining or resource in need:
                    size = {**size, resource: max(remaining, least)}
                else:  # the budget has none of this resource left, but this call needs none
                    size = {name: n for name, n in size.items() if name != resource}
                size = ExactNames(size)  # the full block has passed the check for misspelt names

    def _remember_refusal(self, refusal: BudgetExceededError) -> Shortage:
        until = self._now() + min(self._ttl, ONE_SECOND)
        if refusal.resets_at is not None:
            until = min(until, to_instant(refusal.resets_at))
        shortage = Shortage(refusal.with_traceback(None), until, refusal.remaining)
        with self._mutex:
            self._shortages[refusal.resource] = shortage
        return shortage

    def _settle_retired(self) -> None:
        """Settle the retired blocks. Extend those that cannot settle, as inner holds are open."""
        with self._mutex:
            now = self._now()
            if self._current is not None and (self._closed or not self._current.is_usable(now)):
                self._current = None
            blocks = [(block, block is not self._current) for block in self._unsettled]
        for block, retired in blocks:
            with self._mutex:
                finished = retired and block.is_idle  # such a block can gain no more excess
            while block.excesses:
                self._write_excess(block.excesses[0])
                del block.excesses[0]
            if finished:
                self._settle(block)
            elif retired and now - block.extended_at >= self._ttl:
                # If a reaper has charged the block in full, settling it will correct the charge.
                with suppress(HoldExpiredError):
                    self._wait_for(block.hold.extend(self._hold_ttl))
                block.extended_at = now

    def _write_excess(self, excess: Excess) -> None:
        """Record money already spent, by committing it on a `reserve` of 0, which always fits."""
        try:
            if excess.hold is None:
                excess.hold = self._wait_for(self._reserve(dict.fromkeys(excess.amounts, 0)))
            with suppress(ReservationExceededError):  # the inner hold raises this error to the user
                self._wait_for(excess.hold.commit(excess.amounts, overage=excess.overage))
        except (InvariantError, BudgetOverflowError, BudgetCancelledError) as error:
            # No retry can help with a settled hold, an overflowing amount or an erased budget.
            logger.error("recording an excess of %r raised %r", excess.amounts, error)

    def _settle(self, block: Block) -> None:
        with self._mutex:
            spent = {resource: size - block.left[resource] for resource, size in block.size.items()}
        try:
            self._wait_for(block.hold.commit(spent, overage="charge"))
        except (InvariantError, BudgetOverflowError) as error:
            # A retry cannot help. Another caller has settled the hold, or a figure passed 64 bits
            # and the whole hold has been charged.
            logger.error("block %r spent %r, but settling raised %r", block.hold.id, spent, error)
        with self._mutex:
            self._unsettled.remove(block)
            for resource, shortage in self._shortages.items():
                shortage.room += block.left[resource]

    def _tick(self) -> float | None:
        def settle() -> float | None:
            try:
                self._settle_retired()
            except Exception:
                logger.exception("settling a lease's block failed")
                if self._closed:  # leave expired blocks to a reaper, so that this timer can end
                    since = self._now() - 2 * self._ttl
                    self._unsettled = [b for b in self._unsettled if b.extended_at > since]
            self._is_ticking = bool(self._unsettled)
            return self._tick_seconds if self._is_ticking else None

        return self._in_turn(settle)
