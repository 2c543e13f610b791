"""The commands that suspend a budget, resume it and rewind it."""

from msgspec.structs import replace

from budgetstore.rules import posting
from budgetstore.rules.budgets import seats
from budgetstore.rules.core.state import Node, Outcome, StoredEvent
from budgetstore.rules.core.terms import Terms
from budgetstore.rules.credits import catching_up, rewinding
from budgetstore.rules.credits.rewinding import is_ahead
from budgetstore.rules.ledger.command import BudgetCommand
from budgetstore.rules.ledger.ledger import Ledger
from budgetstore.rules.plans import missed_changes, steps
from budgetstore.rules.plans.steps import Step
from budgetstore.values import checks
from budgetstore.values.paths import BudgetRef
from budgetstore.vocabulary import EventKind


class _Suspension(BudgetCommand):
    """Suspends or resumes one budget. Descendants follow, as admission checks ancestors."""

    kind: EventKind

    def decide(self, ledger: Ledger) -> Outcome:
        place, kind = self.place, self.kind
        details = {"reason": ledger.reason} if kind is EventKind.BUDGET_SUSPENDED else {}
        recorded = ledger.find_event(self.event_id, self.account)
        node = ledger.budget(place)
        if recorded is not None:
            same = (recorded.kind, recorded.place) == (kind, place)
            same = same and self.reason in (None, recorded.reason)
            return posting.replay(ledger, recorded, same=same)
        if self._id_prefix is not None and node.suspension == details:
            return Outcome()
        return Outcome(ledger.change_budget(kind, self.event_id, place, details))


class Suspend(_Suspension):
    """The command for `budget.suspend`, which stops admissions until the budget is resumed."""

    kind = EventKind.BUDGET_SUSPENDED

    def __init__(
        self, budget: BudgetRef, reason: str | None = None, *, event_id: str | None = None
    ) -> None:
        self._set_target(budget)
        self.event_id = self._id_or_fresh(event_id, f"budget:{self.place.id}:suspend")
        self.reason = checks.reason(reason)


class Resume(_Suspension):
    """The command for `budget.resume`, which ends a suspension."""

    kind = EventKind.BUDGET_RESUMED

    def __init__(self, budget: BudgetRef, *, event_id: str | None = None) -> None:
        self._set_target(budget)
        self.event_id = self._id_or_fresh(event_id, f"budget:{self.place.id}:resume")


class Rewind(BudgetCommand):
    """The command for `budget.rewind`. It writes nothing if no clock was ahead.

    It undoes the resets, expiries and plan changes that a fast clock caused.
    """

    def __init__(self, budget: BudgetRef) -> None:
        self._set_target(budget)

    def decide(self, ledger: Ledger) -> Outcome:
        """Rewind the ancestors too, since a call with the wrong clock also wrote to them."""
        lineage = ledger.lineage((self.place,), (), ledger.now)
        events = [event for node in lineage for event in _rewind_budget(ledger, node)]
        return Outcome(events[-1] if events else None)


def _rewind_budget(ledger: Ledger, node: Node) -> list[StoredEvent]:
    place, terms, now = node.place, node.terms, ledger.now
    ahead = sorted(name for name, wallet in node.wallets.items() if is_ahead(wallet.as_of, now))
    ledger.expect((place,), ahead, now)
    events = [rewinding.rewind(ledger, ledger.meter(place, resource, now)) for resource in ahead]
    node = ledger.nodes.get(place.id, node)

    def came_early(instant: int | None) -> bool:
        return is_ahead(instant, now) or (bool(ahead) and instant is not None and instant > now)

    moved_early = came_early(terms.last_plan_until)
    if moved_early or any(came_early(peak.until) for peak in terms.ended_peaks):
        back = seats.rewound(_before_move(ledger, terms) if moved_early else terms, now)
        events.append(missed_changes.apply_steps(ledger, node, [Step("rewound", now, back)]))
    with ledger.as_of(now):
        catching_up.update_allowances(ledger, ledger.nodes.get(place.id, node))
    return events


def _before_move(ledger: Ledger, terms: Terms) -> Terms:
    """Undo the last scheduled move, and schedule it again unless another has been since."""
    back = steps.on_seats(steps.on_plan(terms, ledger.plans, terms.last_plan), terms.last_seats)
    plan, at, count = terms.next_plan, terms.next_plan_at, terms.next_seats
    if at is None:
        plan, at = terms.plan, terms.last_plan_until
        count = None if terms.last_seats is None else terms.seats
    back = replace(back, last_plan=None, last_plan_until=None, last_seats=None)
    return replace(back, next_plan=plan, next_plan_at=at, next_seats=count)
