"""The commands that make a budget, change its limits, top it up and cancel it."""

from datetime import datetime, timedelta
from typing import Literal

from budgetstore.errors import BudgetOverflowError, ConflictError, InvalidInputError, NotFoundError
from budgetstore.rules import posting
from budgetstore.rules.budgets import adjusting, top_ups
from budgetstore.rules.core import nodes
from budgetstore.rules.core.command import BudgetCommand
from budgetstore.rules.core.ledger import Ledger
from budgetstore.rules.core.state import Details, Outcome
from budgetstore.rules.credits import keeping
from budgetstore.rules.limits import capacity, windows
from budgetstore.rules.limits.window import WindowBound
from budgetstore.values import checks, limit_names
from budgetstore.values.checks import MAX_AMOUNT, Duration
from budgetstore.values.instants import FOREVER
from budgetstore.values.limits import Limits, StoredLimits, merged, same_limits, stored_limits
from budgetstore.values.paths import BudgetRef
from budgetstore.values.vocabulary import EventKind

IfExists = Literal["verify", "keep", "update"]


class SetLimits(BudgetCommand):
    """`budget.set_limits`."""

    event_id: str
    limits: StoredLimits

    def __init__(self, budget: BudgetRef, limits: Limits, *, event_id: str | None = None) -> None:
        self._on(budget)
        self.event_id = self._repeatable(event_id, f"budget:{self.place.id}:limits")
        self.limits = stored_limits(limits)

    def decide(self, ledger: Ledger) -> Outcome:
        """A change that changes nothing is written only if the caller named it, for replay."""
        place, event_id, now = self.place, self.event_id, ledger.now
        recorded = ledger.recorded(event_id, self.account)
        node = ledger.lineage((place,), self.limits, now)[-1]
        kind, details = EventKind.LIMITS_SET, {"limits": self.limits}
        if recorded is not None:
            same = recorded.place == place and recorded.kind is kind
            same = same and same_limits(recorded.details["limits"], self.limits)
            return posting.replay(ledger, recorded, same=same)
        changed = nodes.evolved(node, kind, place, details)
        if self._stem is not None and changed.stored_limits == node.stored_limits:
            return Outcome()
        ledger.require_lock()  # others open the old limits' windows without a word
        ledger.put_node(changed)
        entry = posting.note(ledger, kind, event_id, place, details)
        adjusting.follow_limits(ledger, node, changed, self.limits, event_id)
        keeping.follow_allowances(ledger, changed)
        return Outcome(entry)


class CreateBudget(SetLimits):
    """`store.create_budget`, or `child` for a path with a parent."""

    def __init__(
        self,
        budget: BudgetRef,
        *,
        limits: Limits | None = None,
        deadline: datetime | None = None,
        timeout: Duration | None = None,
        if_exists: IfExists = "verify",
    ) -> None:
        self._on(budget)
        self.limits = {} if limits is None else stored_limits(limits)
        self.deadline = None if deadline is None else checks.instant("deadline", deadline)
        self.timeout = None if timeout is None else checks.duration("timeout", timeout)
        self.if_exists = checks.choice("if_exists", if_exists, "verify", "keep", "update")
        self.event_id = self._repeatable(None, f"budget:{self.place.id}:limits")

    def decide(self, ledger: Ledger) -> Outcome:
        place, deadline, updating = self.place, self.deadline, self.if_exists == "update"
        ledger.expect((place,), self.limits if updating else (), ledger.now)
        event_id = f"budget:{place.id}:create"
        ledger.recorded(event_id, self.account)  # so that the first read looks for it too
        limits = merged({}, self.limits)
        made_with = {"limits": limits, "deadline": deadline, "timeout": self.timeout}
        existing = ledger.node_if_any(place)
        if existing is not None:
            if updating:
                return super().decide(ledger)
            if self.if_exists == "verify" and not _same(existing.made_with, made_with):
                raise ConflictError(
                    f"budget {place.path!r} exists and was made with other arguments; "
                    "pass if_exists='keep' to use it as it is, or 'update' to apply these limits"
                )
            return Outcome()
        if place.ancestors and ledger.node_if_any(place.ancestors[-1]) is None:
            raise NotFoundError("budget", place.ancestors[-1].path)
        if self.timeout is not None:
            deadline = min(ledger.now + self.timeout, FOREVER if deadline is None else deadline)
        kind, details = EventKind.BUDGET_CREATED, {"made_with": made_with, "deadline": deadline}
        posting.step_id(ledger, event_id, self.account)
        ledger.put_node(node := nodes.evolved(None, kind, place, details))
        entry = posting.note(ledger, kind, event_id, place, details)
        keeping.follow_allowances(ledger, node)
        return Outcome(entry)


def _same(recorded: Details, given: Details) -> bool:
    limits = given["limits"]
    return {**recorded, "limits": limits} == given and same_limits(recorded["limits"], limits)


class TopUp(BudgetCommand):
    """`budget.top_up`."""

    event_id: str

    def __init__(
        self,
        budget: BudgetRef,
        resource: str,
        amount: int,
        *,
        request_id: str,
        per: str | timedelta | None = None,
    ) -> None:
        self._on(budget)
        self.request_id = checks.text("request_id", request_id)
        self.event_id = top_ups.top_up_id(self.place, self.request_id)
        self.resource = checks.text("resource", resource)
        self.amount = checks.amount("amount", amount)
        self.per = None if per is None else limit_names.name_of(limit_names.checked_per(per))

    def decide(self, ledger: Ledger) -> Outcome:
        place, resource, amount, per = self.place, self.resource, self.amount, self.per
        recorded = ledger.recorded(self.event_id, self.account)
        node = ledger.lineage((place,), (resource,), ledger.now)[-1]
        if recorded is not None:
            asked = {"resource": resource, "amount": amount} | ({"per": per} if per else {})
            same = recorded.kind is EventKind.TOP_UP and asked.items() <= recorded.details.items()
            return posting.replay(ledger, recorded, same=same)
        meter = windows.in_force(ledger, node, resource, ledger.now)
        bounds = {
            bound.name: bound
            for bound in capacity.ceilings(node, meter, ledger.now)
            if isinstance(bound, WindowBound) and bound.enforced and per in (None, bound.name)
        }
        if not bounds:
            which = f"{per} limit" if per else "limit"
            problem = f"{resource!r} has no {which} on {place.path!r} that can be topped up"
            advice = "; a balance takes `credit`" if resource in node.wallets else ""
            raise InvalidInputError("resource", problem + advice)
        if len(bounds) > 1:
            periods = ", ".join(sorted(map(repr, bounds)))
            raise InvalidInputError(
                "per", f"must choose among the limits on {resource!r}: {periods}"
            )
        [bound] = bounds.values()
        if bound.limit + amount > MAX_AMOUNT:
            raise BudgetOverflowError(resource)
        event_id, details = self.event_id, {"amount": amount}
        entry = adjusting.raise_limit(ledger, node, event_id, meter, bound.span, details)
        adjusting.arm_alerts(ledger, node, resource, {bound.name} if amount else set(), event_id)
        return Outcome(entry)


class Cancel(BudgetCommand):
    """`budget.cancel`. Descendants are not touched: every admission reads its whole lineage."""

    event_id: str

    def __init__(self, budget: BudgetRef) -> None:
        self._on(budget)
        self.event_id = f"budget:{self.place.id}:cancel"

    def decide(self, ledger: Ledger) -> Outcome:
        kind, place = EventKind.BUDGET_CANCELLED, self.place
        recorded = ledger.recorded(self.event_id, self.account)
        node = ledger.lineage((place,), (), ledger.now)[-1]
        if node.cancelled:
            return Outcome(recorded, replayed=True)
        posting.step_id(ledger, self.event_id, self.account)
        ledger.put_node(nodes.evolved(node, kind, place, {}))
        return Outcome(posting.note(ledger, kind, self.event_id, place, {}))
