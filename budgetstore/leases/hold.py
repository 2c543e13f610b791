"""An inner hold: part of a lease's block, held and settled in memory."""

import logging
from collections.abc import Callable
from functools import partial
from typing import Self

from sqlalchemy.util import greenlet_spawn

from budgetstore.errors import BudgetStoreError, InvariantError
from budgetstore.leases.block import Block, Excess
from budgetstore.leases.supply import Supply
from budgetstore.rules.core.lifecycle import nonzero
from budgetstore.rules.core.state import Quantities
from budgetstore.rules.holds.overage import OVERAGES, Overage, exceeded, judge
from budgetstore.values import checks
from budgetstore.values.checks import Amounts
from budgetstore.work.handles import settle_without_masking

logger = logging.getLogger("budgetstore")
# The part of a settlement that may wait for the database or raise. Usually there is none, and an
# async caller then saves the cost of a greenlet.
FollowUp = Callable[[], None] | None


class _LeaseHoldCalls:
    __slots__ = ("_actual", "_block", "_held", "_open", "_overage", "_supply")

    def __init__(self, supply: Supply, block: Block, held: Quantities) -> None:
        self._supply = supply
        self._block = block
        self._held = self._actual = held
        self._overage = "raise"
        self._open = [None]  # `pop` is atomic, so only one thread can settle this hold

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self._held!r} of {self._block.hold.id!r}>"

    def __del__(self) -> None:
        if self._open:  # a dropped hold stays charged in full, and must not keep its block open
            self._block.dropped_holds.append(None)

    def report(self, actual: Amounts, *, overage: Overage = "raise") -> None:
        """Note the cost so far, with no I/O. Leaving the `with` commits the last report."""
        self._actual = self._held  # if a check below fails, the hold is charged in full
        if overage != "raise":
            checks.choice("overage", overage, *OVERAGES)
        self._actual, self._overage = checks.counts("actual", actual), overage

    def _entered(self) -> Self:
        if not self._open:
            raise _already_settled()
        return self

    def _settle(self, actual: Quantities) -> FollowUp:
        try:
            self._open.pop()
        except IndexError:
            raise _already_settled() from None
        held = self._held
        for resource, amount in actual.items():
            if amount > held.get(resource, 0):
                return self._settle_above_the_hold(actual)
        if self._supply.put_back(self._block, held, actual):
            return partial(self._finish, True, None)
        return None

    def _settle_above_the_hold(self, actual: Quantities) -> FollowUp:
        held, actual = self._held, nonzero(actual)
        used, counted, charged, fault = judge(actual, held, self._overage)
        unaccounted = nonzero({name: n - charged[name] for name, n in used.items()})
        owed = nonzero({name: n - charged[name] for name, n in counted.items()})
        excess = Excess(unaccounted, "raise" if owed else "waive") if unaccounted else None
        error: Exception | None = fault
        if unaccounted and not fault:
            error = exceeded(actual, held, unaccounted, owed, self._block.units)
        has_to_write = self._supply.put_back(self._block, held, charged, excess)
        return partial(self._finish, has_to_write, error)

    def _finish(self, has_to_write: bool, error: Exception | None) -> None:
        if has_to_write:
            try:
                self._supply.settle_finished()
            except BudgetStoreError as failure:  # the block keeps the charge; the timer retries
                logger.warning("block %r will be settled later: %r", self._block.hold.id, failure)
        if error is not None:
            raise error

    def _leave(self, failure: BaseException | None) -> FollowUp:
        follow_up = self._settle(self._actual) if self._open else None
        return follow_up and partial(settle_without_masking, follow_up, failure)


class LeaseHold(_LeaseHoldCalls):
    """Part of a lease's block. Leaving `with` commits the last `report`, or else the whole hold."""

    __slots__ = ()

    def commit(self, actual: Amounts, *, overage: Overage = "raise") -> None:
        """Charge the real cost to the block, in memory, and free the rest of this hold.

        An actual above the hold is treated as by `Hold.commit`, with the same errors. Raises
        InvariantError if the hold is settled already.
        """
        self.report(actual, overage=overage)
        if follow_up := self._settle(self._actual):
            follow_up()

    def commit_all(self) -> None:
        """Charge the block all that is held. Raises InvariantError if settled already."""
        self.commit(self._held)

    def release(self) -> None:
        """Return all that is held to the block. Raises InvariantError if settled already."""
        self.commit({})

    def __enter__(self) -> Self:
        return self._entered()

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if follow_up := self._leave(error):
            follow_up()


class AsyncLeaseHold(_LeaseHoldCalls):
    """`LeaseHold`, for async code."""

    __slots__ = ()

    async def commit(self, actual: Amounts, *, overage: Overage = "raise") -> None:
        self.report(actual, overage=overage)
        if follow_up := self._settle(self._actual):
            await greenlet_spawn(follow_up)

    async def commit_all(self) -> None:
        await self.commit(self._held)

    async def release(self) -> None:
        await self.commit({})

    async def __aenter__(self) -> Self:
        return self._entered()

    async def __aexit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if follow_up := self._leave(error):
            await greenlet_spawn(follow_up)


def _already_settled() -> InvariantError:
    return InvariantError("this hold of a lease is settled already, and covers no more work")
