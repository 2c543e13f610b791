"""Defining plans and listing them. A plan's members take on a new revision later, when used."""

from msgspec.structs import replace

from budgetstore.errors import InvalidInputError, NotFoundError
from budgetstore.operations import fencing
from budgetstore.rules.core.effective_limits import declared_limits
from budgetstore.rules.core.state import Fence
from budgetstore.rules.core.terms import Revision
from budgetstore.storage.queries import plans
from budgetstore.storage.queries.fence import change_fence
from budgetstore.storage.rows import conversions
from budgetstore.storage.transaction import Intent, Transaction
from budgetstore.values import checks
from budgetstore.values.instants import to_datetime
from budgetstore.values.limits import Limits, merged, stored_limits
from budgetstore.values.records import Plan
from budgetstore.values.text.jsontext import to_json
from budgetstore.work.executor import Executor

# Plans are bounded because every process keeps all their revisions in memory, and because an idle
# member applies all the revisions that it has missed in a single call.
MAX_REVISIONS, MAX_REVISIONS_OF_ONE = 10_000, 2_000
MAX_CHARACTERS = 4_000_000
MAX_LIMITS = 256


def define(executor: Executor, name: str, limits: Limits, each_child: str | None) -> Plan:
    name, stored = checks.text("name", name), merged({}, stored_limits(limits), inheriting=False)
    child = None if each_child is None else checks.text("each_child", each_child)
    first = Revision(name, 1, executor.checked_now(), stored, child, *(executor.acting or ()))
    require_bounded(first, 0, 0)

    def add(tx: Transaction, fence: Fence) -> Revision:
        new = first
        if last := plans.latest(tx, name):
            if last.defines_as(first):
                return last
            since = max(first.defined_at, last.defined_at)
            new = replace(first, revision=last.revision + 1, defined_at=since)
        if child and child != name and plans.latest(tx, child) is None:
            raise NotFoundError("plan", child)
        require_bounded(new, *plans.size(tx))
        tx.repository.put(tx, tx.repository.tables.plans, [conversions.PLAN.record(new)])
        change_fence(tx, fence)
        return new

    # Start-up code usually defines an unchanged plan, which then needs no lock or write access.
    last = executor.transact(Intent.READ, lambda tx, _: plans.latest(tx, name))
    if last is None or not last.defines_as(first):
        last = fencing.change(executor, add)
    return _record(last)


def require_bounded(new: Revision, revisions: int, characters: int) -> None:
    """Refuse a revision that passes a bound, given the size of all the earlier revisions."""
    if sum(map(len, new.limits.values())) > MAX_LIMITS:
        raise InvalidInputError("limits", f"are more than the {MAX_LIMITS} that a plan may have")
    if new.revision > MAX_REVISIONS_OF_ONE:
        problem = f"has had its {MAX_REVISIONS_OF_ONE:,} revisions; move its members to a new plan"
        raise InvalidInputError("name", problem)
    if revisions >= MAX_REVISIONS:
        raise InvalidInputError("name", f"would make over {MAX_REVISIONS:,} revisions of plans")
    if characters + len(to_json(new.limits)) > MAX_CHARACTERS:
        raise InvalidInputError("limits", f"would take plans past {MAX_CHARACTERS:,} characters")


def listed(executor: Executor, *, history: bool) -> list[Plan]:
    found = executor.transact(Intent.READ, lambda tx, _: plans.every(tx))
    return [_record(each) for its in found.values() for each in (its if history else its[-1:])]


def _record(plan: Revision) -> Plan:
    limits = {name: [*its.values()] for name, its in declared_limits(plan.limits).items()}
    when = to_datetime(plan.defined_at)
    return Plan(plan.name, plan.revision, when, limits, plan.each_child, plan.actor, plan.reason)
