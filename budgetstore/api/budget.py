"""Budget handles. A handle is only a path: every call goes to the database."""

from collections.abc import Awaitable, Iterable, Mapping
from datetime import date, datetime
from functools import partial
from typing import Any, Generic, TypeVar

from budgetstore.api import running
from budgetstore.api.calls.reads import PAGE, BudgetJournalCalls
from budgetstore.api.faces import Awaiting, Blocking, Handle, call
from budgetstore.api.hold import HoldCalls, admit_hold, hold_call
from budgetstore.api.joining import pin_session
from budgetstore.api.waiting import admit_when_room
from budgetstore.errors import BudgetExceededError
from budgetstore.leases.lease import AsyncLease, Lease
from budgetstore.operations.files_and_progress import Progress, checked_progress
from budgetstore.operations.reports import history, spending
from budgetstore.operations.reports.report import Spending
from budgetstore.operations.retention import erasing
from budgetstore.operations.statements import statement
from budgetstore.operations.statements.statement import Statement
from budgetstore.rules import views
from budgetstore.rules.budgets.changes import Cancel, SetLimits, TopUp
from budgetstore.rules.budgets.credits import Credit, Revoke
from budgetstore.rules.budgets.freeing import Free
from budgetstore.rules.credits.views import balance
from budgetstore.rules.holds.admission import Consume, Reserve, Spend
from budgetstore.rules.holds.fitting import TrySpend
from budgetstore.rules.holds.recording import Record
from budgetstore.rules.plans.commands import Resume, Rewind, Suspend
from budgetstore.rules.plans.creation import CreateBudget, IfExists
from budgetstore.rules.plans.moving import SetPlan, SetSeats
from budgetstore.storage.queries import budgets
from budgetstore.storage.transaction import Intent
from budgetstore.values import checks, limit_names
from budgetstore.values.calendars import zone_name
from budgetstore.values.checks import Amounts, Duration
from budgetstore.values.credits import DEFAULT_PRIORITY, Balance
from budgetstore.values.groupings import (
    checked_grouping,
    checked_range,
    checked_selection,
    checked_top,
)
from budgetstore.values.limits import Declared, Limits
from budgetstore.values.paths import BudgetRef, Place, child_place
from budgetstore.values.records import Decision, Snapshot, Window
from budgetstore.vocabulary import Per
from budgetstore.work.executor import Executor

B = TypeVar("B")
L = TypeVar("L")
T = TypeVar("T")


class BudgetMaker(Handle, Generic[B]):
    """Creates and lists budgets: a store does so for roots, and a budget for its children."""

    def _budget_at(self, place: Place) -> B:
        kind = AsyncBudget if self._executor.runtime.is_async else Budget
        return kind(self._executor, place)  # type: ignore[return-value]

    def _make(self, place: Place, **options: Any) -> B:
        self._decide(CreateBudget(place.path, **options))
        return self._budget_at(place)

    def _list(self, parent: Place | None, after: str | None, limit: int) -> list[B]:
        start, size = "" if after is None else checks.text("after", after), checks.page_size(limit)
        self._require_budget(parent)
        places = self._executor.transact(
            Intent.LIST, lambda tx, _: budgets.children(tx, parent, start, size)
        )
        return [*map(self._budget_at, places)]


class BudgetCalls(BudgetMaker[B], BudgetJournalCalls, Generic[B, L]):
    def __init__(self, executor: Executor, place: Place) -> None:
        self._executor = pin_session(executor)
        self._place = place

    @property
    def path(self) -> str:
        return self._place.path

    @property
    def name(self) -> str:
        return self._place.name

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.path!r}>"

    def __eq__(self, other: object) -> bool:
        same_store = isinstance(other, BudgetCalls) and other._executor is self._executor
        return same_store and self.path == getattr(other, "path", None)

    def __hash__(self) -> int:
        return hash(self.path)

    @call
    def child(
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
        """Commit a budget below this one, as `store.create_budget` does for a root.

        Its limits are a ceiling, not an allocation: siblings compete for what is above them.
        With no `plan` it is on this budget's `each_child`, if any. Raises NotFoundError if this
        budget, or a plan that is named, does not exist.
        """
        return self._make(
            child_place(self._place, name),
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

    @call
    def children(self, *, after: str | None = None, limit: int = PAGE) -> list[B]:
        """Read a page of this budget's children, sorted by name and starting after `after`."""
        return self._list(self._place, after, limit)

    @call
    def consume(
        self,
        amounts: Amounts,
        *,
        request_id: str | None = None,
        also: Iterable[BudgetRef] = (),
        tags: Mapping[str, str] | None = None,
    ) -> Decision:
        """Commit a charge whose size is already known. The same request id again is a replay.

        Raises BudgetExceededError, BudgetCancelledError, BudgetSuspendedError or
        DeadlineExceededError.
        """
        command = Consume(self, amounts, request_id=request_id, also=also, tags=tags)
        return self._decide(command).raise_if_denied()

    @call
    def record(
        self,
        amounts: Amounts,
        *,
        request_id: str,
        at: datetime | None = None,
        also: Iterable[BudgetRef] = (),
        tags: Mapping[str, str] | None = None,
    ) -> Decision:
        """Commit usage that has already happened, now or `at` an earlier time.

        Nothing refuses it, and what does not fit is owed. The same request id again is a replay.
        Raises InvalidInputError if `at` is in the future, and HistoryPrunedError if it was pruned.
        """
        command = Record(self, amounts, request_id=request_id, at=at, also=also, tags=tags)
        return self._decide(command)

    @hold_call
    def reserve(
        self,
        amounts: Amounts,
        *,
        request_id: str | None = None,
        ttl: Duration | None = None,
        also: Iterable[BudgetRef] = (),
        tags: Mapping[str, str] | None = None,
        wait: Duration = 0,
    ) -> HoldCalls[Amounts]:
        """Commit a hold for work that may not happen. If never settled, the hold is released.

        While only other open holds are in the way, it tries again for up to `wait`. Raises what
        `consume` does, DuplicateRequestError for a request id already admitted, and
        TransactionError for a `wait` on a joined handle.
        """
        request = Reserve(self, amounts, request_id=request_id, ttl=ttl, also=also, tags=tags)
        return admit_when_room(self._executor, request, wait)

    @hold_call
    def spend(
        self,
        amounts: Amounts,
        *,
        request_id: str | None = None,
        ttl: Duration | None = None,
        also: Iterable[BudgetRef] = (),
        tags: Mapping[str, str] | None = None,
        wait: Duration = 0,
    ) -> HoldCalls[Amounts]:
        """Commit a captured hold for a call about to be made. If never settled, it is all charged.

        It waits as `reserve` does. Raises what that does, and TransactionError on a joined handle.
        """
        request = Spend(self, amounts, request_id=request_id, ttl=ttl, also=also, tags=tags)
        return admit_when_room(self._executor, request, wait)

    @call
    def _try_spend(self, request: TrySpend) -> HoldCalls[Amounts] | BudgetExceededError:
        """For model metering. The refusal is returned, so that a trace shows no error."""
        try:
            return admit_hold(self._executor, request)
        except BudgetExceededError as refusal:
            return refusal

    def lease(
        self,
        block: Amounts,
        *,
        ttl: Duration = 30,
        also: Iterable[BudgetRef] = (),
        tags: Mapping[str, str] | None = None,
    ) -> L:
        """Spend in memory from blocks of this size, for calls too small for a commit each.

        The lease commits a hold when it takes a block, and the charge when the block ends. If the
        process crashes, its whole block is charged. If the budget is cancelled, the lease stops
        within `ttl`. Raises TransactionError on a joined handle.
        """
        kind = AsyncLease if self._executor.runtime.is_async else Lease
        return kind(self._executor, self, block, ttl, also, tags)  # type: ignore[return-value]

    @call
    def set_limits(self, limits: Limits, *, event_id: str | None = None) -> Decision:
        """Commit new limits for the resources named. Usage, top-ups and omitted options are kept.

        Raises HistoryPrunedError if a new window covers calls that release 0.1 or 0.2 pruned.
        """
        return self._decide(SetLimits(self, limits, event_id=event_id))

    @call
    def limits(self) -> dict[str, list[Declared]]:
        """Read the limits set on this budget itself, in the form that `set_limits` takes."""
        return self._executor.view(self._place.account, partial(views.limits, place=self._place))

    @call
    def top_up(
        self, resource: str, amount: int, *, request_id: str, per: Per | Duration | None = None
    ) -> Decision:
        """Commit an increase to a limit: for the current window, or for good on a lifetime limit.

        Raises InvalidInputError if there is no such limit, or `per` is needed to choose one, and
        ConflictError if the request id comes again with other arguments.
        """
        return self._decide(TopUp(self, resource, amount, request_id=request_id, per=per))

    @call
    def free(
        self, amounts: Amounts, *, request_id: str, also: Iterable[BudgetRef] = ()
    ) -> Decision:
        """Commit a decrease in the lifetime usage of this budget and its ancestors.

        Use it when something is given back, such as a deleted file. Windows do not change.
        Raises InvariantError for more than this budget itself has in use, and ConflictError if the
        request id comes again with other arguments.
        """
        return self._decide(Free(self, amounts, request_id=request_id, also=also))

    @call
    def credit(
        self,
        resource: str,
        amount: int,
        *,
        request_id: str,
        expires: datetime | None = None,
        starts: datetime | None = None,
        priority: int = DEFAULT_PRIORITY,
        price: int = 0,
    ) -> Decision:
        """Commit a lot of credit, usable from `starts` until `expires`. It pays any debt first.

        `price` is what the customer paid for it, in the unit of `cost`. Raises
        InvalidInputError if the resource has no Allowance here or `expires` has passed, and
        ConflictError if the request id comes again with anything but its dates changed.
        """
        command = Credit(
            self,
            resource,
            amount,
            request_id=request_id,
            expires=expires,
            starts=starts,
            priority=priority,
            price=price,
        )
        return self._decide(command)

    @call
    def revoke(self, request_id: str, amount: int | None = None, *, debt: bool = False) -> Decision:
        """Commit the removal of a credit or top-up, or of `amount` of a credit in all.

        What was already spent stays spent, or with `debt` is owed. A repeat, or a smaller `amount`,
        is a replay. Raises NotFoundError if this budget has had nothing with that request id.
        """
        return self._decide(Revoke(self, request_id, amount, debt=debt))

    @call
    def rewind(self) -> Decision:
        """Commit a repair that undoes the resets, expiries and plan moves caused by a fast clock.

        It repairs this budget and its ancestors, taking this store's clock to be right. If nothing
        is dated in the future, it writes nothing.
        """
        return self._decide(Rewind(self))

    @call
    def balance(self, resource: str, *, at: datetime | None = None) -> Balance:
        """Read this budget's own lots of credit and its debt, ignoring its ancestors' limits.

        A balance `at` a past time has `net`, as `available` or `debt`, and nothing else. Raises
        InvalidInputError if the resource has never had an Allowance here, or `at` is in the future.
        """
        place, name = self._place, checks.text("resource", resource)
        if at is not None:
            return statement.past_balance(self._executor, place, name, checks.instant("at", at))
        return self._executor.view(place.account, partial(balance, place=place, resource=name))

    @call
    def statement(
        self,
        resource: str,
        *,
        since: datetime | None = None,
        until: datetime | None = None,
        tz: str | None = None,
    ) -> Statement:
        """Read how the balance changed from `since` up to `until`. It writes nothing.

        Usage is one line a day, in `tz` or else the budget's own zone. Raises InvalidInputError if
        the resource has never had an Allowance here, or for over 100,000 lines.
        """
        asked = checks.text("resource", resource), *checked_range(since, until), zone_name(tz)
        return statement.statement(self._executor, self._place, *asked)

    @call
    def set_plan(
        self,
        name: str | None,
        *,
        seats: int | None = None,
        at: datetime | None = None,
        restart: bool = False,
        as_of: datetime | None = None,
        event_id: str | None = None,
    ) -> Decision:
        """Commit this budget's move to another plan, or to no plan, now or `at` a later time.

        Any move scheduled earlier is replaced. Usage, credits, the calendar and the budget's
        own limits are kept, and its seats unless given. `restart` begins a new cycle now, as an
        early reset. If a move with a later `as_of` has been seen, the decision is `ignored`.

        Raises NotFoundError for an unknown plan, and InvalidInputError for a `restart` that has
        neither an `event_id` nor an `as_of` by which to tell a repeat.
        """
        command = SetPlan(
            self, name, seats=seats, at=at, restart=restart, as_of=as_of, event_id=event_id
        )
        return self._decide(command)

    @call
    def set_seats(self, seats: int, *, event_id: str | None = None) -> Decision:
        """Commit the number by which this budget's `per_seat` limits are multiplied.

        More seats apply at once. Fewer apply at each limit's next reset, or at once to a limit
        that has none. The plan, and any move that is scheduled, are kept.
        """
        return self._decide(SetSeats(self, seats, event_id=event_id))

    @call
    def suspend(self, reason: str | None = None, *, event_id: str | None = None) -> Decision:
        """Commit a pause: work here and below raises BudgetSuspendedError until `resume`.

        Open holds can still settle, and credit can be added.
        """
        return self._decide(Suspend(self, reason, event_id=event_id))

    @call
    def resume(self, *, event_id: str | None = None) -> Decision:
        """Commit the end of this budget's suspension. A suspended ancestor still stops its work."""
        return self._decide(Resume(self, event_id=event_id))

    @call
    def erase(self, *, request_id: str, progress: Progress | None = None) -> None:
        """Erase the names, request ids, tags and reasons here and below, committing in batches.

        What was spent still counts against the ancestors, and the name can be used again. A repeat
        finishes an interrupted erasure, and otherwise does nothing. Raises InvariantError while a
        hold is open, NotFoundError for an unknown budget, and TransactionError on a joined handle.
        """
        erasing.erase(self._executor, self._place, request_id, checked_progress(progress))

    @call
    def cancel(self) -> Decision:
        """Commit the permanent end of this budget and all below it. Open holds can still settle."""
        return self._decide(Cancel(self))

    @call
    def remaining(self, resource: str) -> int | None:
        """Read what is left under the tightest limit here or above, or None if there is no limit.

        Nothing is held, so another caller may spend the amount before you do.
        """
        name = checks.text("resource", resource)
        look = partial(views.remaining, place=self._place, resource=name)
        return self._executor.view(self._place.account, look)

    @call
    def snapshot(self) -> Snapshot:
        """Read the figures of every resource limited here or above, or used here or below."""
        return self._executor.view(self._place.account, partial(views.snapshot, place=self._place))

    @call
    def spending(
        self,
        *,
        by: str | Iterable[str] = (),
        capability_id: str | None = None,
        tags: Mapping[str, str] | None = None,
        since: datetime | None = None,
        until: datetime | None = None,
        tz: str = "UTC",
        depth: int | None = None,
        top: int | None = None,
        resource: str | None = None,
        also: bool = True,
    ) -> Spending:
        """`store.spending` for this budget, all below it, and calls that named them in `also`.

        It writes nothing, and raises the same errors.
        """
        selection = checked_selection(capability_id, self, tags, since, until, also)
        grouping = checked_grouping(by, tz, depth)
        largest = checked_top(top, resource, grouping)
        self._require_budget(selection.place)
        return spending.spending(self._executor, selection, grouping, largest)

    @call
    def history(
        self,
        resource: str,
        *,
        per: Per | Duration | None = None,
        before: datetime | None = None,
        limit: int = PAGE,
    ) -> list[Window]:
        """Read the ended windows and allowance periods that had any usage, newest first."""
        place, name, size = self._place, checks.text("resource", resource), checks.page_size(limit)
        period = None if per is None else limit_names.name_of(limit_names.checked_per(per))
        ended_by = self._executor.context.now()
        if before is not None:
            ended_by = min(ended_by, checks.instant("before", before) - 1)
        return history.ended_windows(self._executor, place, name, period, ended_by, size)


class Budget(BudgetCalls["Budget", Lease], Blocking):
    """A node of a budget tree. What it spends counts against every budget above it.

    Any call raises NotFoundError if the budget does not exist, and may raise the errors that
    `BudgetStore` lists. Calls that only read commit nothing.
    """


class AsyncBudget(BudgetCalls["AsyncBudget", AsyncLease], Awaiting):
    """`Budget`, for async code."""

    async def run(self, awaitable: Awaitable[T], *, poll_interval: Duration = 0.5) -> T:
        """Await some work, and cancel it if this budget is cancelled, suspended or out of time.

        Commits nothing, and polls the budget every `poll_interval`. Raises BudgetCancelledError,
        BudgetSuspendedError or DeadlineExceededError, even if the work has just finished. If the
        budget has ended already, the work is never started.
        """
        return await running.run_within(self._executor, self._place, awaitable, poll_interval)
