"""The store's calls on grants and holds. Each is one commit unless it says otherwise."""

from collections.abc import Iterable, Mapping
from datetime import datetime

from budgetstore.api.faces import Handle, call
from budgetstore.api.hold import HoldCalls, hold_call, new_handle, read_hold
from budgetstore.api.waiting import admit_when_room
from budgetstore.errors import BudgetStoreError, InvalidInputError
from budgetstore.operations import reapers
from budgetstore.rules import views
from budgetstore.rules.holds import admission, settlement, transitions
from budgetstore.rules.ledger.command import Command
from budgetstore.values import checks
from budgetstore.values.checks import Amounts, Duration
from budgetstore.values.grants import Grant
from budgetstore.values.paths import BudgetRef
from budgetstore.values.records import Decision, Reaped
from budgetstore.work.executor import ERASES_A_PAID_CALL


class GrantCalls(Handle):
    @hold_call
    def spend(
        self,
        grant: Grant,
        request_id: str,
        *,
        exposure: int | None = None,
        budget: BudgetRef | None = None,
        ttl: Duration | None = None,
        tags: Mapping[str, str] | None = None,
        wait: Duration = 0,
    ) -> HoldCalls[int]:
        """Commit a captured hold for a call about to be made, and return the hold's handle.

        While only other open holds are in the way, it tries again for up to `wait`. Raises
        BudgetExceededError if refused, TransactionError on a joined handle, and
        DuplicateRequestError for a request id that was admitted before and not released.
        """
        request = admission.SpendGrant(
            grant, request_id, exposure=exposure, budget=budget, ttl=ttl, tags=tags
        )
        return admit_when_room(self._executor, request, wait)

    @hold_call
    def attach(self, hold_id: str) -> HoldCalls:
        """A handle on an existing hold, from any process. Commits nothing. Raises NotFoundError."""
        return new_handle(self._executor, read_hold(self._executor, hold_id))

    @call
    def authorize(
        self,
        grant: Grant,
        request_id: str,
        *,
        exposure: int | None = None,
        budget: BudgetRef | None = None,
        ttl: Duration | None = None,
        event_id: str | None = None,
        tags: Mapping[str, str] | None = None,
    ) -> Decision:
        """Commit a hold of `exposure` and one invocation, or commit the refusal.

        A refusal is a false Decision, not an error. `exposure` defaults to the grant's cap on one
        call. With `budget`, the hold also counts there, as "cost" and "invocations".
        Raises ConflictError if the request comes again with other arguments, and what
        `budget.consume` does for a budget that has ended.
        """
        request = admission.Authorize(
            grant,
            request_id,
            exposure=exposure,
            budget=budget,
            ttl=ttl,
            event_id=event_id,
            tags=tags,
        )
        return views.decision(self._executor.admit(request))

    @call
    def capture(self, hold_id: str, *, event_id: str | None = None) -> Decision:
        """Commit that the call is being dispatched. A hold of 0 closes as reconciled.

        Raises InvariantError if the hold is captured or closed, and HoldExpiredError once reaped.
        """
        return self._decide(transitions.Capture(hold_id, event_id=event_id))

    @call
    def release(self, hold_id: str, amount: int | Amounts, *, event_id: str) -> Decision:
        """Commit the release of part or all of an uncaptured hold. The invocation still counts.

        Raises InvariantError if the hold is captured, closed, or holds less than `amount`.
        """
        return self._decide(transitions.Release(hold_id, amount, event_id=event_id))

    @call
    def reverse(
        self, hold_id: str, amount: int | Amounts | None = None, *, event_id: str | None = None
    ) -> Decision:
        """Commit the undoing of an uncaptured hold: its amount and its invocation come back.

        Raises InvariantError if `amount` is given and is not exactly what is still held.
        """
        return self._decide(transitions.Reverse(hold_id, amount, event_id=event_id))

    @call
    def cancel_before_dispatch(self, hold_id: str, *, event_id: str | None = None) -> Decision:
        """Commit the undoing of a captured hold: its amount and its invocation come back.

        Raises InvariantError if the hold is not captured, or is closed.
        """
        return self._decide(transitions.CancelBeforeDispatch(hold_id, event_id=event_id))

    @call
    def reconcile(
        self,
        hold_id: str,
        realized: int | Amounts,
        *,
        exposed: int | Amounts | None = None,
        event_id: str | None = None,
    ) -> Decision:
        """Commit the real cost of a captured hold, and free the rest.

        Raises InvariantError, and changes nothing, if the hold is not captured, if `exposed` is
        not what is still held, or if `realized` is more than that.
        """
        return self._decide(
            settlement.Reconcile(hold_id, realized, exposed=exposed, event_id=event_id)
        )

    @call
    def mark_reserved(
        self, hold_id: str, until: datetime, *, event_id: str | None = None
    ) -> Decision:
        """Commit the deadline at which `reap_expired` may close an open hold.

        Raises InvariantError if the hold is closed, and HoldExpiredError once reaped.
        """
        return self._decide(transitions.MarkReserved(hold_id, until, event_id=event_id))

    @call
    def correct(
        self, hold_id: str, actual: int | Amounts, *, event_id: str, reason: str | None = None
    ) -> Decision:
        """Commit a refund that lowers a settled hold's charge to `actual`, in its original window.

        Omitted resources do not change. It needs a reason, here or from `acting`. Raises
        InvariantError for an open hold or a higher amount.
        """
        return self._decide(settlement.Correct(hold_id, actual, event_id=event_id, reason=reason))

    @call
    def apply(self, commands: Iterable[Command]) -> list[Decision | BudgetStoreError]:
        """Commit many commands at once, and return their results in order.

        Each command succeeds or fails by itself, and sees the effects of those before it. A refusal
        (a false Decision) or an error is returned in the list. A failure to commit is raised.
        """
        batch = [*map(_prepared, checks.items("commands", commands, checks.MAX_COMMANDS))]
        if sum(each.counters for each in batch if not each.error) > checks.MAX_BATCH_COUNTERS:
            problem = f"would move over {checks.MAX_BATCH_COUNTERS:,} counters at once; split them"
            raise InvalidInputError("commands", problem)
        if any(command.dispatches for command in batch):
            self._executor.require_unjoined("spend", ERASES_A_PAID_CALL)
        outcomes = self._executor.decide_all([each for each in batch if not each.error])
        results = (each.error or views.decision(each) for each in outcomes)
        return [command.error or next(results) for command in batch]

    @call
    def reap_expired(self, now: datetime | None = None) -> int:
        """Close the open holds whose deadline has come, committing in batches, and count them.

        Each is charged in full, except that a budget's uncaptured hold is released. Raises
        TransactionError on a joined handle.
        """
        return reapers.reap_expired(self._executor, now)

    @call
    def reap_orphaned(
        self, realized: Mapping[str, int | Amounts], *, older_than: Duration
    ) -> Reaped:
        """Close the open holds older than `older_than`, committing in batches.

        A hold is spared while a deadline that its caller chose is still ahead. A hold in `realized`
        is charged that amount. Any other is charged in full if captured, and reversed if not.
        Raises TransactionError on a joined handle.
        """
        return reapers.reap_orphaned(self._executor, realized, older_than)


def _prepared(command: Command) -> Command:
    if not isinstance(command, Command):
        raise InvalidInputError("commands", f"holds {checks.shown(command)}, which is no Command")
    return command.for_one_use()
