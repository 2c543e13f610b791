"""The commands that change a budget's limits, top it up and cancel it."""

from budgetstore.errors import BudgetOverflowError, InvalidInputError
from budgetstore.rules import posting
from budgetstore.rules.budgets import adjusting, seats, top_ups
from budgetstore.rules.core import nodes
from budgetstore.rules.core.state import Outcome
from budgetstore.rules.core.terms import stored_terms
from budgetstore.rules.credits import catching_up
from budgetstore.rules.ledger.command import BudgetCommand
from budgetstore.rules.ledger.ledger import Ledger
from budgetstore.rules.limits import alerts, capacity, windows
from budgetstore.rules.limits.kinds.fixed import FixedBound
from budgetstore.values import checks, limit_names
from budgetstore.values.checks import MAX_AMOUNT, Duration
from budgetstore.values.limits import Limits, StoredLimits, same_limits, stored_limits
from budgetstore.values.paths import BudgetRef
from budgetstore.vocabulary import EventKind, Per


class SetLimits(BudgetCommand):
    """The command for `budget.set_limits`, which changes only the limits that it names."""

    limits: StoredLimits

    def __init__(self, budget: BudgetRef, limits: Limits, *, event_id: str | None = None) -> None:
        self._set_target(budget)
        self.event_id = self._id_or_fresh(event_id, f"budget:{self.place.id}:limits")
        self.limits = stored_limits(limits)

    def decide(self, ledger: Ledger) -> Outcome:
        """A call that changes nothing is recorded only if it has an event id, to allow replay."""
        place, event_id = self.place, self.event_id
        recorded = ledger.find_event(event_id, self.account)
        node = ledger.budget(place, self.limits)
        kind, details = EventKind.LIMITS_SET, {"limits": self.limits, "inheriting": True}
        if recorded is not None:
            same = recorded.place == place and recorded.kind is kind
            same = same and same_limits(recorded.details["limits"], self.limits)
            return posting.replay(ledger, recorded, same=same)
        changed = nodes.apply_event(node, kind, place, details)
        if self._id_prefix is not None and changed.stored_limits == node.stored_limits:
            return Outcome()
        ledger.require_lock()  # or other workers could go on opening windows of the old limits
        terms = seats.with_peaks(node, changed.stored_limits, node.terms, ledger.now, ledger.now)
        if terms != node.terms:  # a period that keeps a higher number of seats has moved
            details["terms"] = stored_terms(terms)
        event = ledger.change_budget(kind, event_id, place, details)
        changed = ledger.nodes[place.id]
        adjusting.adjust_to_limits(ledger, node, changed, self.limits, event_id)
        catching_up.update_allowances(ledger, changed, asked=True)
        return Outcome(event)


class TopUp(BudgetCommand):
    """The command for `budget.top_up`, which raises a limit for its current window only."""

    def __init__(
        self,
        budget: BudgetRef,
        resource: str,
        amount: int,
        *,
        request_id: str,
        per: Per | Duration | None = None,
    ) -> None:
        self._set_target(budget)
        self.request_id = checks.text("request_id", request_id)
        self.event_id = top_ups.top_up_id(self.place, self.request_id)
        self.resource = checks.text("resource", resource)
        self.amount = checks.amount("amount", amount)
        self.per = None if per is None else limit_names.name_of(limit_names.checked_per(per))

    def decide(self, ledger: Ledger) -> Outcome:
        place, resource, amount, per = self.place, self.resource, self.amount, self.per
        recorded = ledger.find_event(self.event_id, self.account)
        node = ledger.budget(place, (resource,))
        if recorded is not None:
            asked = {"resource": resource, "amount": amount} | ({"per": per} if per else {})
            same = recorded.kind is EventKind.TOP_UP and asked.items() <= recorded.details.items()
            return posting.replay(ledger, recorded, same=same)
        meter = windows.open_windows(ledger, node, resource, ledger.now)
        bounds = {
            bound.name: bound
            for bound in capacity.ceilings(node, meter, ledger.now)
            if isinstance(bound, FixedBound) and bound.enforced and per in (None, bound.name)
        }
        if not bounds:
            which = f"{per} limit" if per else "limit"
            problem = f"{resource!r} has no {which} on {place.path!r} that can be topped up"
            advice = "; a balance takes `credit`" if resource in node.wallets else ""
            raise InvalidInputError("resource", problem + advice)
        if len(bounds) > 1:
            periods = ", ".join(sorted(map(repr, bounds)))
            problem = f"must choose among the limits on {resource!r}: {periods}"
            raise InvalidInputError("per", problem)
        [bound] = bounds.values()
        if bound.limit + amount > MAX_AMOUNT:
            raise BudgetOverflowError(resource)
        event_id, details = self.event_id, {"amount": amount}
        event = adjusting.raise_limit(ledger, node, event_id, meter, bound.counter, details)
        alerts.rearm(ledger, node, resource, {bound.name} if amount else set(), event_id)
        return Outcome(event)


class Cancel(BudgetCommand):
    """The command for `budget.cancel`. Descendants stop too, as admission checks ancestors."""

    def __init__(self, budget: BudgetRef) -> None:
        self._set_target(budget)
        self.event_id = f"budget:{self.place.id}:cancel"

    def decide(self, ledger: Ledger) -> Outcome:
        recorded = ledger.find_event(self.event_id, self.account)
        if ledger.budget(self.place).cancelled:
            return Outcome(recorded, replayed=True)
        event_id = posting.step_id(ledger, self.event_id, self.account)
        return Outcome(ledger.change_budget(EventKind.BUDGET_CANCELLED, event_id, self.place, {}))
