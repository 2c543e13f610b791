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
        """Commit a new plan, or replace a whole plan. Budgets on it change at their next call.

        An unchanged plan writes nothing. Raises NotFoundError if `each_child` names no plan.
        """
        return plans.define(self._executor, name, limits, each_child)

    @call
    def plans(self, *, history: bool = False) -> list[Plan]:
        """Read the latest revision of each plan, by name, or with `history` every revision."""
        return plans.listed(self._executor, history=checks.instance("history", history, bool))


class MemberCalls(Handle):
    _place: Place

    @call
    def set_plan(
        self, name: str | None, *, at: datetime | None = None, event_id: str | None = None
    ) -> Decision:
        """Commit this budget's move to another plan, or to no plan, now or `at` a later time.

        Any move scheduled earlier is replaced. Usage, credits, the calendar and the budget's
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
        """Commit the end of this budget's suspension. A suspended ancestor still stops its work."""
        return self._decide(Resume(self._place.path, event_id=event_id))

    @call
    def erase(self, *, request_id: str, progress: Progress | None = None) -> None:
        """Erase the names, request ids, tags and reasons here and below, committing in batches.

        What was spent still counts against the ancestors, and the name can be used again. A repeat
        finishes an interrupted erasure, and otherwise does nothing. Raises InvariantError while a
        hold is open, NotFoundError for an unknown budget, and TransactionError on a joined handle.
        """
        erasing.erase(self._executor, self._place, request_id, checked_progress(progress))
