"""The store: the handle that everything else comes from."""

import logging
from collections.abc import Callable
from copy import copy
from dataclasses import replace
from datetime import date, datetime, timedelta
from typing import TYPE_CHECKING, Any, Self, TypeVar

from sqlalchemy import URL, Connection, Engine
from sqlalchemy.orm import Session, scoped_session

from budgetstore.api.budget import AsyncBudget, Budget, BudgetMaker
from budgetstore.api.calls.grants import GrantCalls
from budgetstore.api.calls.operators import OperatorCalls
from budgetstore.api.calls.reads import PAGE, ReadCalls
from budgetstore.api.faces import Awaiting, Blocking, call
from budgetstore.api.joining import borrower
from budgetstore.api.reaper import AsyncReaper, Reaper
from budgetstore.errors import InvalidInputError
from budgetstore.rules.core.state import Acting, DefaultTtl
from budgetstore.rules.plans.creation import IfExists
from budgetstore.storage.engines import open_database
from budgetstore.values import checks
from budgetstore.values.checks import Duration
from budgetstore.values.grants import DEFAULT_AUTHORITY, Authority
from budgetstore.values.instants import ONE_SECOND
from budgetstore.values.limits import Limits
from budgetstore.values.paths import checked_place, child_place
from budgetstore.vocabulary import AuthorityProfile, GuaranteeLevel, MeteringProfile
from budgetstore.work.backlog import Backlog
from budgetstore.work.context import Context
from budgetstore.work.executor import Executor
from budgetstore.work.identity import Identity
from budgetstore.work.memory import Memory
from budgetstore.work.waiting.tasks import Tasks
from budgetstore.work.waiting.threads import Threads

if TYPE_CHECKING:
    from sqlalchemy.ext.asyncio import (
        AsyncConnection,
        AsyncEngine,
        AsyncSession,
        async_scoped_session,
    )

logging.getLogger("budgetstore").addHandler(logging.NullHandler())
B = TypeVar("B")
_A_DAY = timedelta(hours=24)


class StoreCalls(GrantCalls, ReadCalls, OperatorCalls, BudgetMaker[B]):
    guarantee_level = GuaranteeLevel.SINGLE_NODE_ATOMIC
    authority_profile = AuthorityProfile.AUTHORITATIVE_HOLD_EVENT
    metering_profile = MeteringProfile.MAX_COST_PREAUTHORIZE_THEN_RECONCILE_ACTUAL

    def __init__(
        self,
        url_or_engine: "str | URL | Engine | AsyncEngine",
        *,
        schema: str | None = None,
        authority: Authority | None = None,
        clock: Callable[[], datetime] | None = None,
        lock_timeout: Duration = 5.0,
        default_ttl: Duration | None = _A_DAY,
        pool_size: int | None = None,
    ) -> None:
        """Nothing is connected or created until the first call."""
        if clock is not None and not callable(clock):
            raise InvalidInputError("clock", "must be a function that returns an aware datetime")
        authority = DEFAULT_AUTHORITY if authority is None else authority
        identity = Identity(checks.instance("authority", authority, Authority))
        ttl = None
        if default_ttl is not None:
            ttl = DefaultTtl(checks.duration("default_ttl", default_ttl), default_ttl is _A_DAY)
        seconds = checks.duration("lock_timeout", lock_timeout) / ONE_SECOND
        runtime = Tasks() if isinstance(self, Awaiting) else Threads()
        database = open_database(
            url_or_engine, schema, seconds, pool_size, runtime.sleep, is_async=runtime.is_async
        )
        context = Context(database, identity, Memory(), clock, ttl)
        self._executor = Executor(context, runtime, Backlog(runtime))

    @classmethod
    def of(cls, budget: B) -> Self:
        """The store that a budget came from, in the same transaction if the budget is joined."""
        kind = AsyncBudget if issubclass(cls, Awaiting) else Budget
        if not isinstance(budget, kind):
            raise InvalidInputError(
                "budget", f"must be a {kind.__name__}, not {checks.shown(budget)}"
            )
        store = cls.__new__(cls)
        store._executor = budget._executor
        return store

    def __repr__(self) -> str:
        url = self._executor.context.database.engine.url
        return f"<{type(self).__name__} {url.set(query={})!r}>"

    @property
    def authority(self) -> Authority:
        """The authority that is recorded on this store's writes. `claim` changes it."""
        return self._executor.context.identity.current

    def acting(self, actor: str, reason: str | None = None) -> Self:
        """The same API, with this actor and reason on the events of every change that it makes.

        Its budgets, holds, leases and joined handles carry them too. A call's own `reason` comes
        before this one. It does not touch the database.
        """
        acting = Acting(checks.text("actor", actor), checks.reason(reason))
        handle = copy(self)
        handle._executor = replace(self._executor, acting=acting)
        return handle

    @call
    def create_budget(
        self,
        name: str,
        *,
        limits: Limits | None = None,
        deadline: datetime | None = None,
        timeout: Duration | None = None,
        if_exists: IfExists = "verify",
        plan: str | None = None,
        tz: str | None = None,
        anchor: date | None = None,
        each_child: str | None = None,
        seats: int | None = None,
    ) -> B:
        """Commit the root of a budget tree.

        If the budget exists, `if_exists="verify"` raises ConflictError unless it was made with the
        same arguments, and "keep" changes nothing. "update" applies `limits` as `set_limits` would,
        and any other option that is given, except that a deadline never changes.

        `tz` and `anchor` set the default calendar for this budget, its plan and its descendants.
        `each_child` names a plan for the children, which are then created on first use. `seats`
        multiplies the limits that are `per_seat`, and starts at 1. Raises NotFoundError for an
        unknown plan.
        """
        return self._make(
            child_place(None, name),
            limits=limits,
            deadline=deadline,
            timeout=timeout,
            if_exists=if_exists,
            plan=plan,
            tz=tz,
            anchor=anchor,
            each_child=each_child,
            seats=seats,
        )

    def budget(self, path: str) -> B:
        """A handle for a path such as "acme/research". It does not check that the budget exists."""
        return self._budget_at(checked_place("path", path))

    @call
    def budgets(self, *, after: str | None = None, limit: int = PAGE) -> list[B]:
        """Read a page of the root budgets, sorted by name and starting after `after`."""
        return self._list(None, after, limit)

    @call
    def close(self) -> None:
        """Commit any delayed settlements, and close the connections that only this store uses.

        A settlement that still fails is logged, not raised. On a handle from `using` or `acting`
        it does nothing.
        """
        executor = self._executor
        if executor.context.borrow is None and executor.acting is None:
            try:
                executor.backlog.close()
            finally:
                executor.runtime.shielded(executor.context.database.close)

    def _joined(self, given: object) -> Self:
        joined = copy(self)
        joined._executor = self._executor.joining(borrower(given, self._executor))
        return joined


class BudgetStore(StoreCalls[Budget], Blocking):
    """Budgets in a SQLite or PostgreSQL database. One store can serve every thread.

    Besides the errors in its own docstring, any call may raise InvalidInputError, SchemaError,
    FencedError, BusyError or StorageError. A call that commits may also raise ClockError, or
    OutcomeUnknownError if the commit may or may not have happened.
    """

    @property
    def engine(self) -> Engine:
        return self._executor.context.database.engine

    def using(self, transaction: Session | scoped_session[Any] | Connection) -> Self:
        """The same API inside your transaction: its writes commit or roll back with yours.

        Its locks are held until your transaction ends. Calls that a rollback must not erase, such
        as `spend`, raise TransactionError. So do `migrate`, `claim`, `prune` and the like.
        """
        return self._joined(transaction)

    def reaper(self, every: Duration = 30) -> Reaper:
        """A reaper that runs `reap_expired` in a thread. Use `with`, or `start` and `stop`."""
        return Reaper(self._executor, every)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class AsyncBudgetStore(StoreCalls[AsyncBudget], Awaiting):
    """`BudgetStore`, for asyncio. Every call that touches the database is awaited."""

    @property
    def engine(self) -> "AsyncEngine":
        from sqlalchemy.ext.asyncio import AsyncEngine

        return AsyncEngine(self._executor.context.database.engine)

    def using(
        self, transaction: "AsyncSession | async_scoped_session[Any] | AsyncConnection"
    ) -> Self:
        """The same API inside your transaction, as `BudgetStore.using`."""
        return self._joined(transaction)

    def reaper(self, every: Duration = 30) -> AsyncReaper:
        """A reaper that runs `reap_expired` in a task. Use `async with`, or `start` and `stop`."""
        return AsyncReaper(self._executor, every)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()
