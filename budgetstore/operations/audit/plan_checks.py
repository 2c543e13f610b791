"""Checks on stored plans, and on each budget's copy of its plan, for `verify` and import."""

from collections.abc import Iterator

from budgetstore.operations.damage import require
from budgetstore.operations.plans import require_bounded
from budgetstore.rules.core.effective_limits import declared_limits
from budgetstore.rules.core.terms import Revision, Terms
from budgetstore.storage.rows import conversions
from budgetstore.storage.rows.tables import Record
from budgetstore.values import checks
from budgetstore.values.text.jsontext import to_json


class PlanChecks:
    """Give it all plans in key order, and then the events. Each check raises one of DAMAGE."""

    def __init__(self) -> None:
        self._revisions: dict[tuple[str, int], Revision] = {}
        self._characters = 0

    def add(self, record: Record) -> None:
        plan = conversions.PLAN.state(record)
        require_bounded(plan, len(self._revisions), self._characters)
        self._characters += len(to_json(plan.limits))
        self._revisions[checks.text("name", plan.name), plan.revision] = plan
        follows = plan.revision == 1 or (plan.name, plan.revision - 1) in self._revisions
        require(follows, f"revision {plan.revision} follows no other")
        checks.actor(plan.actor)
        checks.reason(plan.reason)
        declared_limits(plan.limits)  # raises now for anything that would break a member's call

    def require_copy(self, terms: Terms) -> None:
        plan = self._revisions.get((terms.plan or "", terms.revision))
        require(plan or terms.plan is None, f"there is no such revision of plan {terms.plan!r}")
        defined = (plan.limits, plan.each_child) if plan else ({}, None)
        require((terms.limits, terms.plan_each_child) == defined, "its terms are not its plan's")
        for name in filter(None, (terms.next_plan, terms.own_each_child)):
            require((name, 1) in self._revisions, f"there is no plan {name!r}")

    def missing(self) -> Iterator[str]:
        for name in sorted({plan.each_child or plan.name for plan in self._revisions.values()}):
            if (name, 1) not in self._revisions:
                yield f"plan {name!r} is missing"
