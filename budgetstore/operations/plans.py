"""Defining plans, listing them, and checking them for `verify` and import."""

from budgetstore.errors import InvalidInputError, NotFoundError
from budgetstore.rules.core.merging import parsed_limits
from budgetstore.rules.core.state import Fence
from budgetstore.rules.core.terms import Revision
from budgetstore.storage import maintenance, plans, rows
from budgetstore.storage.transaction import Intent, Transaction
from budgetstore.values import checks
from budgetstore.values.instants import to_datetime
from budgetstore.values.limits import Limits, StoredLimits, merged, stored_limits
from budgetstore.values.records import Plan
from budgetstore.work.executor import Executor

# Every process keeps all revisions in memory, and every member a copy of one.
MAX_REVISIONS = 20_000
MAX_LIMITS = 256


def define(executor: Executor, name: str, limits: Limits, each_child: str | None) -> Plan:
    name, stored = checks.text("name", name), checked_limits(merged({}, stored_limits(limits)))
    child = None if each_child is None else checks.text("each_child", each_child)

    def unchanged(last: Revision) -> bool:
        return (last.limits, last.each_child) == (stored, child)

    def add(tx: Transaction, _: Fence) -> Revision:
        fence = plans.lock(tx)
        last, now = plans.latest(tx, name), executor.context.now()
        if last and unchanged(last):
            return last
        if child not in (None, name) and plans.latest(tx, str(child)) is None:
            raise NotFoundError("plan", str(child))
        if plans.count(tx) >= MAX_REVISIONS:
            raise InvalidInputError("name", f"would make over {MAX_REVISIONS:,} revisions of plans")
        number, since = (last.revision + 1, max(now, last.defined_at)) if last else (1, now)
        new = Revision(name, number, since, stored, child)
        tx.repository.put(tx, tx.repository.tables.plans, [rows.PLAN.record(new)])
        maintenance.change_fence(tx, fence)
        return new

    # Start-up code mostly repeats itself, and for that it needs no lock and no right to write.
    last = executor.transact(Intent.READ, lambda tx, _: plans.latest(tx, name))
    return _record(last if last and unchanged(last) else executor.transact(Intent.WRITE, add))


def checked_limits(stored: StoredLimits) -> StoredLimits:
    if sum(map(len, stored.values())) > MAX_LIMITS:
        raise InvalidInputError("limits", f"are more than the {MAX_LIMITS} that a plan may have")
    return stored


def listed(executor: Executor, *, history: bool) -> list[Plan]:
    found = executor.transact(Intent.READ, lambda tx, _: plans.every(tx))
    return [_record(each) for its in found.values() for each in (its if history else its[-1:])]


def _record(plan: Revision) -> Plan:
    limits = {name: [*its.values()] for name, its in parsed_limits(plan.limits).items()}
    return Plan(plan.name, plan.revision, to_datetime(plan.defined_at), limits, plan.each_child)
