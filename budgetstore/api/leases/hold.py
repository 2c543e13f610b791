"""An inner hold: part of a lease's block, held and settled in memory."""

import logging
from collections.abc import Callable
from functools import partial
from typing import Self

from sqlalchemy.util import greenlet_spawn

from budgetstore.api.hold import without_masking
from budgetstore.api.leases.block import Block, Excess
from budgetstore.api.leases.supply import Quantities, Supply
from budgetstore.errors import BudgetStoreError, InvariantError
from budgetstore.rules.core.lifecycle import nonzero
from budgetstore.rules.holds.overage import OVERAGES, Overage, exceeded, judge
from budgetstore.values import checks
from budgetstore.values.checks import Amounts

logger = logging.getLogger("budgetstore")
Sequel = Callable[[], None] | None  # what is left to do that may wait or raise; usually nothing


class _LeaseHoldCalls:
    __slots__ = ("_actual", "_block", "_held", "_open", "_overage", "_supply")

    def __init__(self, supply: Supply, block: Block, held: Quantities) -> None:
        self._supply = supply
        self._block = block
        self._held = self._actual = held
        self._overage = "raise"
        self._open = [None]  # popped by whichever thread settles it

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self._held!r} of {self._block.hold.id!r}>"

    def __del__(self) -> None:
        if self._open:  # so it stays charged in full, and its block does not wait for ever
            self._block.dropped_holds.append(None)

    def report(self, actual: Amounts, *, overage: Overage = "raise") -> None:
        """Note the cost so far. Leaving the `with` commits the last report."""
        self._actual = self._held  # if the figure is unusable, the call was still made
        if overage != "raise":
            checks.choice("overage", overage, *OVERAGES)
        self._actual, self._overage = checks.counts("actual", actual), overage

    def _entered(self) -> Self:
        if not self._open:
            raise _already_settled()
        return self

    def _settle(self, actual: Quantities) -> Sequel:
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

    def _settle_above_the_hold(self, actual: Quantities) -> Sequel:
        held, actual = self._held, nonzero(actual)
        used, counted, charged, fault = judge(actual, held, self._overage)
        unaccounted = nonzero({name: n - charged[name] for name, n in used.items()})
        owed = nonzero({name: n - charged[name] for name, n in counted.items()})
        excess = Excess(unaccounted, "raise" if owed else "waive") if unaccounted else None
        error = fault or (exceeded(actual, held, unaccounted, owed) if unaccounted else None)
        has_to_write = self._supply.put_back(self._block, held, charged, excess)
        return partial(self._finish, has_to_write, error)

    def _finish(self, has_to_write: bool, error: Exception | None) -> None:
        if has_to_write:
            try:
                self._supply.settle_finished()
            except BudgetStoreError as failure:  # the figure is safe in the block
                logger.warning("block %r will be settled later: %r", self._block.hold.id, failure)
        if error is not None:
            raise error

    def _leave(self, failure: BaseException | None) -> Sequel:
        sequel = self._settle(self._actual) if self._open else None
        return sequel and partial(without_masking, sequel, failure)


class LeaseHold(_LeaseHoldCalls):
    """Leaving `with` unsettled commits the last `report`, or else all that is held."""

    __slots__ = ()

    def commit(self, actual: Amounts, *, overage: Overage = "raise") -> None:
        """Charge the real cost to the block, and give it back the rest.

        An actual above the hold is treated as by `Hold.commit`, with the same errors. Raises
        InvariantError if the hold is settled already.
        """
        self.report(actual, overage=overage)
        if sequel := self._settle(self._actual):
            sequel()

    def commit_all(self) -> None:
        """Charge everything that is held."""
        self.commit(self._held)

    def release(self) -> None:
        """Give everything back to the block, as the call was never made."""
        self.commit({})

    def __enter__(self) -> Self:
        return self._entered()

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if sequel := self._leave(error):
            sequel()


class AsyncLeaseHold(_LeaseHoldCalls):
    """`LeaseHold`, for async code."""

    __slots__ = ()

    async def commit(self, actual: Amounts, *, overage: Overage = "raise") -> None:
        self.report(actual, overage=overage)
        if sequel := self._settle(self._actual):
            await greenlet_spawn(sequel)

    async def commit_all(self) -> None:
        await self.commit(self._held)

    async def release(self) -> None:
        await self.commit({})

    async def __aenter__(self) -> Self:
        return self._entered()

    async def __aexit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if sequel := self._leave(error):
            await greenlet_spawn(sequel)


def _already_settled() -> InvariantError:
    return InvariantError("this hold of a lease is settled already, and covers no more work")
