"""Hold handles. A hold is settled by an explicit call, or else on leaving its `with`."""

from collections.abc import Callable, Mapping
from datetime import datetime
from enum import IntEnum, auto
from functools import partial
from typing import TYPE_CHECKING, Any, Concatenate, Generic, Self, TypeVar, overload

from budgetstore.api.faces import Awaiting, Blocking, Handle, P, as_coroutine, call, call_decorator
from budgetstore.api.joining import pin_session
from budgetstore.errors import BudgetStoreError, InvalidInputError, InvariantError, TransactionError
from budgetstore.rules import views
from budgetstore.rules.core.state import Hold as HoldState
from budgetstore.rules.core.state import Outcome, accounts_of
from budgetstore.rules.holds.admission import Grow
from budgetstore.rules.holds.overage import Overage
from budgetstore.rules.holds.request import Request
from budgetstore.rules.holds.settlement import Commit, CommitAll, Leave, Withdraw
from budgetstore.rules.holds.transitions import Dispatch, Extend
from budgetstore.rules.ledger.command import Command, account_of_hold
from budgetstore.values import checks
from budgetstore.values.checks import Amounts, Duration
from budgetstore.values.instants import FOREVER, to_datetime
from budgetstore.values.records import Decision, Denial
from budgetstore.work.executor import ERASES_A_PAID_CALL, Executor
from budgetstore.work.handles import PendingHold, settle_without_masking

T = TypeVar("T")
# The type of a hold's actual cost: `Hold[int]` on a grant, and `Hold[Amounts]` on a budget.
if TYPE_CHECKING:
    import typing_extensions

    Actual = typing_extensions.TypeVar("Actual", bound=int | Amounts, default=Any)
else:
    Actual = TypeVar("Actual")


class _Stage(IntEnum):
    """What the user has done with this handle so far. The stage never goes back."""

    HOLDING = auto()
    CAPTURING = auto()  # `capture` was called but has not succeeded, so no paid call was made
    DISPATCHED = auto()
    REPORTED = auto()  # the user has given an actual cost, even if an invalid one
    SETTLED = auto()


class HoldCalls(Handle, Generic[Actual]):
    """Amounts are ints on a grant's hold, and mappings on a budget's."""

    def __init__(self, executor: Executor, hold: HoldState, admission: Outcome | None) -> None:
        dispatched = admission is not None and hold.captured
        self._admission = admission
        self._executor = pin_session(executor)
        self.id = hold.hold_id
        self._key = hold.hold_id, hold.admitted_at
        self._accounts = accounts_of(hold.grant, hold.places)
        # `spend` closes a grant's hold of 0 at once, so leaving has nothing to settle.
        self._closed_by_spend = dispatched and hold.closed_by_capture
        self._stage = _Stage.DISPATCHED if dispatched else _Stage.HOLDING
        self._on_exit: Command | None = None  # the settlement to commit on leaving the `with`
        self._in_with = False  # if so, leaving the `with` will retry a settlement that failed
        self._tags: Mapping[str, str] = {}  # the tags of all reports so far

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.id!r}>"

    @property
    def warnings(self) -> tuple[Denial, ...]:
        """The refusals that trial limits (`enforce=False`) would have given this hold."""
        return views.decision(self._admission).warnings if self._admission else ()

    @property
    def valid_until(self) -> datetime | None:
        """The earliest end of a window or budget that admitted the hold. None after `attach`."""
        until = self._admission.valid_until if self._admission else None
        return None if until == FOREVER else to_datetime(until)

    @call
    def commit(
        self, actual: Actual, *, overage: Overage = "raise", tags: Mapping[str, str] | None = None
    ) -> Decision:
        """Commit the real cost and free the rest. The same actual again is a replay.

        An actual above the hold charges what was held and raises ReservationExceededError. The
        excess is owed, so it counts against the limits, unless overage="waive". With
        overage="charge" the excess is consumed as far as there is room, and nothing is raised.
        UnknownResourceError and BudgetOverflowError charge the whole hold. The charge is committed
        before any of these three errors is raised. Raises InvariantError if the hold was released,
        or was settled to another amount.
        """
        return self._settle(self._note_actual(actual, overage, tags))

    @call
    def commit_all(self) -> Decision:
        """Commit a charge of everything that is held. Raises InvariantError as `commit` does."""
        self._advance_to(_Stage.REPORTED)
        self._on_exit = CommitAll(self.id)
        return self._settle(self._on_exit)

    def report(
        self, actual: Actual, *, overage: Overage = "raise", tags: Mapping[str, str] | None = None
    ) -> None:
        """Note the cost so far, with no I/O. Leaving the `with` commits the last report.

        Raises InvalidInputError for a bad amount, and leaving then charges the whole hold.
        """
        self._note_actual(actual, overage, tags)

    @call
    def capture(self) -> Decision:
        """Commit that the call is being dispatched, after which leaving charges in full.

        Raises DuplicateRequestError if the hold is captured already, HoldExpiredError once it is
        reaped, and TransactionError on a joined handle.
        """
        self._executor.require_unjoined("a handle's capture()", ERASES_A_PAID_CALL)
        self._advance_to(_Stage.CAPTURING)
        outcome = self._executor.admit(Dispatch(self.id), self._accounts, undo=True)
        if self._stage < _Stage.REPORTED:
            self._stage, self._on_exit = _Stage.DISPATCHED, None  # forget a release that failed
        return views.decision(outcome)

    @call
    def release(self) -> Decision:
        """Commit that the call was never dispatched. The amounts and the invocation come back.

        Raises InvariantError if the hold has been charged.
        """
        withdrawal = Withdraw(self.id)
        if self._stage < _Stage.REPORTED:
            self._on_exit = withdrawal
        outcome = self._retry_if_interrupted(
            partial(self._executor.decide, withdrawal, self._accounts)
        )
        self._advance_to(_Stage.SETTLED)
        return views.decision(outcome)

    @call
    def extend(self, ttl: Duration, *, event_id: str | None = None) -> Decision:
        """Commit a new deadline, `ttl` from now. Raises HoldExpiredError once reaped."""
        command = Extend(self.id, ttl, event_id=event_id)
        return views.decision(self._executor.decide(command, self._accounts))

    @call
    def grow(self, amounts: Amounts, *, event_id: str | None = None) -> Decision:
        """Commit an addition to a budget's hold. BudgetExceededError leaves the hold as it was."""
        command = Grow(self.id, amounts, event_id=event_id)
        return views.decision(self._executor.admit(command, self._accounts)).raise_if_denied()

    def _advance_to(self, stage: _Stage) -> None:
        self._stage = max(self._stage, stage)

    def _note_actual(
        self, actual: int | Amounts, overage: Overage, tags: Mapping[str, str] | None
    ) -> Command:
        # Even with an invalid amount the paid call was made, so leaving must then charge in full.
        self._advance_to(_Stage.REPORTED)
        self._on_exit = None
        commit = Commit(self.id, actual, overage=overage, tags=tags)
        if commit.error is not None:
            raise commit.error
        self._on_exit = commit = commit.after(self._tags)
        self._tags = commit.tags
        return commit

    def _settle(self, command: Command) -> Decision:
        return self._retry_if_interrupted(partial(self._try_to_settle, command))

    def _retry_if_interrupted(self, settle: Callable[[], T]) -> T:
        """After an interrupt such as Ctrl-C, try once more, so the hold is not charged in full."""
        try:
            return settle()
        except BudgetStoreError:
            raise
        except BaseException as interrupt:
            executor = self._executor
            # No retry is needed if the `with` will do it, if a cancelled task has already waited
            # for its commit, or if the caller owns the transaction.
            if not (self._in_with or executor.runtime.is_async or executor.context.borrow):
                settle_without_masking(settle, interrupt, self.id)
            raise

    def _try_to_settle(self, command: Command) -> Decision:
        try:
            outcome = self._executor.settle(self._key, command, self._accounts)
        except BudgetStoreError as error:
            error.hold_id, error.actual = self.id, getattr(command, "actual", None)
            if not self._in_with:
                self._executor.settle_later(self._key, command, self._accounts, error)
            raise
        if isinstance(outcome.error, InvalidInputError):
            self._on_exit = None
        else:
            self._advance_to(_Stage.SETTLED)
        if outcome.error is not None:
            raise outcome.error
        return views.decision(outcome)

    def _enter(self) -> Self:
        if self._executor.context.borrow is not None:
            error = TransactionError(
                f"`with` cannot join your transaction, because {ERASES_A_PAID_CALL}. The hold is "
                "still open in it: commit, then use store.attach(hold_id), without using()"
            )
            error.hold_id = self.id
            raise error
        if self._stage is _Stage.SETTLED:
            raise InvariantError(f"hold {self.id!r} is settled and covers no more work", self.id)
        self._in_with = True
        return self

    @call
    def _leave(self, failure: BaseException | None) -> None:
        self._in_with = False
        settle_without_masking(self._settle_on_exit, failure, self.id)

    def _settle_on_exit(self) -> None:
        try:
            if self._on_exit is not None and self._stage is not _Stage.SETTLED:
                self._settle(self._on_exit)
        finally:
            # `Leave` is also needed if the report was rejected, such as an int on a budget's hold.
            is_closed = self._stage is _Stage.SETTLED or self._closed_by_spend
            if self._on_exit is None and not is_closed:
                # At any other stage this is None, and the stored hold says if it was dispatched.
                dispatched = {_Stage.CAPTURING: False, _Stage.REPORTED: True}.get(self._stage)
                self._settle(Leave(self.id, dispatched))


class Hold(HoldCalls[Actual], Blocking):
    """A hold on a grant, which is a `Hold[int]`, or on a budget, which is a `Hold[Amounts]`.

    Leaving `with` unsettled, for any reason, commits the last `report`. With no report, it
    charges a captured hold in full and releases one that is not.
    """

    def __enter__(self) -> Self:
        return self._enter()

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        self._leave(error)


class AsyncHold(HoldCalls[Actual], Awaiting):
    """`Hold`, for async code. No cancellation stops `async with` from settling it."""

    async def __aenter__(self) -> Self:
        return self._enter()

    async def __aexit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        await self._leave(error)


if TYPE_CHECKING:

    class hold_call(Generic[P, Actual]):
        """A `call` that returns a hold. Its async form can also be entered with `async with`."""

        def __init__(self, method: Callable[Concatenate[Any, P], HoldCalls[Actual]]) -> None: ...
        @overload
        def __get__(
            self, on: Awaiting, owner: Any
        ) -> Callable[P, PendingHold[AsyncHold[Actual]]]: ...
        @overload
        def __get__(self, on: Blocking, owner: Any) -> Callable[P, Hold[Actual]]: ...
        def __get__(self, on: Any, owner: Any) -> Any: ...

else:

    @call_decorator
    def hold_call(method: Callable[..., AsyncHold]) -> Callable[..., PendingHold[AsyncHold]]:
        coroutine = as_coroutine(method)
        return lambda *arguments, **options: PendingHold(coroutine(*arguments, **options))


def new_handle(executor: Executor, hold: HoldState, admission: Outcome | None = None) -> HoldCalls:
    return (AsyncHold if executor.runtime.is_async else Hold)(executor, hold, admission)


def read_hold(executor: Executor, hold_id: str) -> HoldState:
    account, _ = account_of_hold(checks.identifier("hold_id", hold_id))
    return executor.view(account, lambda ledger: ledger.hold(hold_id, account))


def admit_hold(executor: Executor, request: Request) -> HoldCalls:
    """Commit a `spend` or `reserve` and return its handle, or raise BudgetExceededError."""
    if request.dispatches:
        executor.require_unjoined("spend", ERASES_A_PAID_CALL)
    outcome = executor.admit(request, undo=True)
    if outcome.hold is None:
        views.decision(outcome).raise_if_denied()
    assert outcome.hold is not None
    return new_handle(executor, outcome.hold, outcome)
