"""The store's calls on plans, and a budget's on its plan, its suspension and its erasure."""

from datetime import datetime

from budgetstore.api.faces import Handle, call
from budgetstore.operations import plans
from budgetstore.operations.files_and_progress import Progress, checked_progress
from budgetstore.operations.retention import erasing
from budgetstore.rules.plans.commands import Resume, SetPlan, Suspend
from budgetstore.values import checks
from budgetstore.values.limits import Limits
from budgetstore.values.paths import Place
from budgetstore.values.records import Decision, Plan


class PlanCalls(Handle):
    @call
    def define_plan(self, name: str, limits: Limits, *, each_child: str | None = None) -> Plan:
        """Commit a plan, or replace it whole. It binds every member from that member's next call.

        Unchanged, it writes nothing. Raises NotFoundError if `each_child` names no plan.
        """
        return plans.define(self._executor, name, limits, each_child)

    @call
    def plans(self, *, history: bool = False) -> list[Plan]:
        """The plans by name, as last defined, or with `history` every revision of each."""
        return plans.listed(self._executor, history=checks.instance("history", history, bool))


class MemberCalls(Handle):
    _place: Place

    @call
    def set_plan(
        self, name: str | None, *, at: datetime | None = None, event_id: str | None = None
    ) -> Decision:
        """Commit a move to another plan, or to none, now or at a later instant.

        It replaces any move that was still to come. Usage, credits, the calendar and the budget's
        own limits are kept. Raises NotFoundError for an unknown plan.
        """
        return self._decide(SetPlan(self._place.path, name, at=at, event_id=event_id))

    @call
    def suspend(self, reason: str | None = None, *, event_id: str | None = None) -> Decision:
        """Commit a pause: work here and below raises BudgetSuspendedError until `resume`.

        Open holds can still settle, and credit can be added.
        """
        return self._decide(Suspend(self._place.path, reason, event_id=event_id))

    @call
    def resume(self, *, event_id: str | None = None) -> Decision:
        """Commit the end of this budget's own suspension. An ancestor's stays."""
        return self._decide(Resume(self._place.path, event_id=event_id))

    @call
    def erase(self, *, request_id: str, progress: Progress | None = None) -> None:
        """Remove the names, request ids, tags and reasons here and below, batch by batch.

        What was spent still counts above, and the name is free. A repeat finishes an erasure that
        was interrupted, and otherwise does nothing. Raises InvariantError while a hold is open,
        NotFoundError for an unknown budget, and TransactionError on a joined handle.
        """
        erasing.erase(self._executor, self._place, request_id, checked_progress(progress))
