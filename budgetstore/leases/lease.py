"""Lease handles. For speed, an async call starts a greenlet only if it needs the database."""

from collections.abc import Iterable, Mapping
from typing import Any, Self

from sqlalchemy.util import greenlet_spawn

from budgetstore.errors import InvalidInputError
from budgetstore.leases.hold import AsyncLeaseHold, LeaseHold
from budgetstore.leases.supply import Supply
from budgetstore.rules.core.state import Quantities
from budgetstore.values import checks
from budgetstore.values.checks import MAX_DURATION, Amounts, Duration
from budgetstore.values.instants import ONE_SECOND
from budgetstore.values.paths import BudgetRef
from budgetstore.work.executor import Executor
from budgetstore.work.handles import PendingHold, settle_without_masking

_SHORTEST_TTL = 0.01


class _LeaseCalls:
    def __init__(
        self,
        executor: Executor,
        budget: Any,  # a Budget or an AsyncBudget
        block: Amounts,
        ttl: Duration,
        also: Iterable[BudgetRef],
        tags: Mapping[str, str] | None,
    ) -> None:
        executor.require_unjoined("lease", "a rollback would erase a block that was spent from")
        size = checks.amounts("block", block)
        if not any(size.values()):
            raise InvalidInputError("block", "must have more than 0 of some resource")
        lifetime = checks.duration("ttl", ttl)
        if not _SHORTEST_TTL <= lifetime / ONE_SECOND <= MAX_DURATION.total_seconds() / 2:
            raise InvalidInputError("ttl", f"must be from {_SHORTEST_TTL} seconds to 50 years")
        options = {"also": checks.items("also", also, checks.MAX_ALSO), "tags": checks.tags(tags)}
        self._supply = Supply(executor, budget, size, lifetime, **options)

    def __repr__(self) -> str:
        return f"<{type(self).__name__} in blocks of {self._supply.size!r}>"

    def _checked_amounts(self, amounts: Amounts) -> Quantities:
        need, size = checks.amounts("amounts", amounts), self._supply.size
        for resource in need:
            if resource not in size:
                problem = f"names {resource!r}, which is not in the lease's block (0 is enough)"
                raise InvalidInputError("amounts", problem)
        return need


class Lease(_LeaseCalls):
    """Spends from a block in memory. One lease can serve every thread.

    Entering `with` takes the first block, and leaving it closes the lease.
    """

    def consume(self, amounts: Amounts) -> None:
        """Charge the block, in memory. The charge is committed when the block settles.

        Raises what `Budget.consume` does, if a new block is needed and cannot be had.
        """
        need = self._checked_amounts(amounts)
        if not self._supply.draw(need, 0):
            self._supply.renew(need, 0)

    def spend(self, amounts: Amounts) -> LeaseHold:
        """Hold part of the block, in memory, for a call to come. Raises what `consume` does."""
        need, supply = self._checked_amounts(amounts), self._supply
        return LeaseHold(supply, supply.draw(need, 1) or supply.renew(need, 1), need)

    def close(self) -> None:
        """Commit what was spent, and free the rest. A block with inner holds settles after them.

        Raises BusyError or StorageError if the database fails. The lease then keeps trying in the
        background, and `close` may be called again.
        """
        self._supply.close()

    def __enter__(self) -> Self:
        self.consume({})
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        settle_without_masking(self._supply.close, error)


class AsyncLease(_LeaseCalls):
    """`Lease`, for the tasks of one event loop."""

    async def consume(self, amounts: Amounts) -> None:
        need = self._checked_amounts(amounts)
        if not self._supply.draw(need, 0):
            await greenlet_spawn(self._supply.renew, need, 0)

    def spend(self, amounts: Amounts) -> PendingHold[AsyncLeaseHold]:
        return PendingHold(self._spend(amounts))

    async def _spend(self, amounts: Amounts) -> AsyncLeaseHold:
        need, supply = self._checked_amounts(amounts), self._supply
        block = supply.draw(need, 1) or await greenlet_spawn(supply.renew, need, 1)
        return AsyncLeaseHold(supply, block, need)

    async def close(self) -> None:
        await greenlet_spawn(self._supply.close)

    async def __aenter__(self) -> Self:
        await self.consume({})
        return self

    async def __aexit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        await greenlet_spawn(settle_without_masking, self._supply.close, error)
