"""The store's calls on grants and holds. Each is one commit unless it says otherwise."""

from collections.abc import Iterable, Mapping
from datetime import datetime

from budgetstore.api.faces import Handle, call
from budgetstore.api.hold import HoldCalls, admitted, handle_on, hold_call
from budgetstore.errors import BudgetStoreError, InvalidInputError
from budgetstore.operations import reapers
from budgetstore.rules import views
from budgetstore.rules.holds import admission, settlement, transitions
from budgetstore.rules.ledger.command import Command, account_of_hold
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
    ) -> HoldCalls[int]:
        """Commit an authorize and its capture, and return the hold's handle.

        Raises BudgetExceededError if refused, and DuplicateRequestError if the request id is
        already admitted. A refused or released attempt does not use the id up.
        """
        request = admission.SpendGrant(
            grant, request_id, exposure=exposure, budget=budget, ttl=ttl, tags=tags
        )
        return admitted(self._executor, request)

    @hold_call
    def attach(self, hold_id: str) -> HoldCalls:
        """A handle on a hold that any process made. Raises NotFoundError."""
        account, _ = account_of_hold(checks.identifier("hold_id", hold_id))
        hold = self._executor.view(account, lambda ledger: ledger.hold(hold_id, account))
        return handle_on(self._executor, hold)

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

        Raises InvariantError if it is captured or closed, and HoldExpiredError once reaped.
        """
        return self._decide(transitions.Capture(hold_id, event_id=event_id))

    @call
    def release(self, hold_id: str, amount: int | Amounts, *, event_id: str) -> Decision:
        """Commit giving back part or all of an uncaptured hold. The invocation stays spent.

        Raises InvariantError if it is captured, closed, or holds less than `amount`.
        """
        return self._decide(transitions.Release(hold_id, amount, event_id=event_id))

    @call
    def reverse(
        self, hold_id: str, amount: int | Amounts | None = None, *, event_id: str | None = None
    ) -> Decision:
        """Commit giving back an uncaptured hold whole, with its invocation.

        Raises InvariantError if `amount` is given and is not exactly the remainder.
        """
        return self._decide(transitions.Reverse(hold_id, amount, event_id=event_id))

    @call
    def cancel_before_dispatch(self, hold_id: str, *, event_id: str | None = None) -> Decision:
        """Commit giving back a captured hold whole, with its invocation.

        Raises InvariantError if it is not captured, or is closed.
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
        not its remainder, or if `realized` is more than that.
        """
        return self._decide(
            settlement.Reconcile(hold_id, realized, exposed=exposed, event_id=event_id)
        )

    @call
    def mark_reserved(
        self, hold_id: str, until: datetime, *, event_id: str | None = None
    ) -> Decision:
        """Commit the deadline at which `reap_expired` may close an open hold.

        Raises InvariantError if it is closed, and HoldExpiredError once reaped.
        """
        return self._decide(transitions.MarkReserved(hold_id, until, event_id=event_id))

    @call
    def correct(
        self, hold_id: str, actual: int | Amounts, *, event_id: str, reason: str
    ) -> Decision:
        """Commit a refund that lowers a settled hold to `actual`, in the hold's own window.

        Resources left out stay as they are. Raises InvariantError for an open hold or a raise.
        """
        return self._decide(settlement.Correct(hold_id, actual, event_id=event_id, reason=reason))

    @call
    def apply(self, commands: Iterable[Command]) -> list[Decision | BudgetStoreError]:
        """Commit many commands at once, and return their results in order.

        Each is decided as if alone, and sees those before it. Its refusal (a false Decision) or
        its error is returned in its place. Only a failure of the commit itself is raised.
        """
        batch = [*map(_prepared, checks.items("commands", commands, checks.MAX_COMMANDS))]
        if sum(each.counters for each in batch if not each.error) > checks.MAX_BATCH_COUNTERS:
            problem = f"would move over {checks.MAX_BATCH_COUNTERS:,} counters at once; split them"
            raise InvalidInputError("commands", problem)
        if any(command.dispatches for command in batch):
            self._executor.require_unjoined("spend", ERASES_A_PAID_CALL)
        outcomes = iter(self._executor.decide_all([each for each in batch if not each.error]))
        return [command.error or views.result(next(outcomes)) for command in batch]

    @call
    def reap_expired(self, now: datetime | None = None) -> int:
        """Close the open holds whose deadline has come, in batches, and count them.

        They are charged their worst case, except that a budget's uncaptured hold is released.
        """
        return reapers.reap_expired(self._executor, now)

    @call
    def reap_orphaned(
        self, realized: Mapping[str, int | Amounts], *, older_than: Duration
    ) -> Reaped:
        """Close the open holds at least this old with no chosen deadline still ahead, in batches.

        A hold in `realized` is charged that much. Any other is charged its worst case if it was
        captured, and reversed if not.
        """
        return reapers.reap_orphaned(self._executor, realized, older_than)


def _prepared(command: Command) -> Command:
    if not isinstance(command, Command):
        raise InvalidInputError("commands", f"holds {checks.shown(command)}, which is no Command")
    return command.for_one_use()
