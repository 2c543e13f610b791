"""The commands that put a budget on a plan, suspend it, resume it and rewind it."""

from datetime import datetime

from msgspec.structs import replace

from budgetstore.rules import posting
from budgetstore.rules.core.state import Node, Outcome, StoredEvent
from budgetstore.rules.core.terms import stored_terms
from budgetstore.rules.credits import catching_up, rewinding
from budgetstore.rules.credits.rewinding import is_ahead
from budgetstore.rules.ledger.command import BudgetCommand
from budgetstore.rules.ledger.ledger import Ledger
from budgetstore.rules.plans import missed_changes, steps
from budgetstore.rules.plans.steps import Step
from budgetstore.values import checks
from budgetstore.values.paths import BudgetRef
from budgetstore.vocabulary import EventKind


class SetPlan(BudgetCommand):
    """The command for `budget.set_plan`, which changes plan now or schedules a change."""

    def __init__(
        self,
        budget: BudgetRef,
        name: str | None,
        *,
        at: datetime | None = None,
        event_id: str | None = None,
    ) -> None:
        self._set_target(budget)
        self.event_id = self._id_or_fresh(event_id, f"budget:{self.place.id}:plan")
        self.name = None if name is None else checks.text("name", name)
        self.at = None if at is None else checks.instant("at", at)

    def decide(self, ledger: Ledger) -> Outcome:
        """A call that changes nothing is recorded only if it has an event id, to allow replay."""
        name, at, now = self.name, self.at, ledger.now
        recorded = ledger.find_event(self.event_id, self.account)
        node = ledger.budget(self.place)
        asked = {"cause": "set", "plan": name, "at": at}
        if recorded is not None:
            same = recorded.place == self.place and asked.items() <= recorded.details.items()
            return posting.replay(ledger, recorded, same=same)
        terms = steps.on_plan(node.terms, ledger.plans, name)
        later = at is not None and at > now and name != node.terms.plan
        if later:
            terms = replace(node.terms, next_plan=name, next_plan_at=at)
        if self._id_prefix is not None and terms == node.terms:
            return Outcome()
        if later:
            details = asked | {"terms": stored_terms(terms)}
            kind = EventKind.PLAN_SCHEDULED
            return Outcome(ledger.change_budget(kind, self.event_id, self.place, details))
        step = Step("set", now, terms)
        return Outcome(missed_changes.apply_steps(ledger, node, [step], self.event_id, asked))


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
    moved_at = terms.last_plan_until
    if is_ahead(moved_at, now) or (ahead and moved_at is not None and moved_at > now):
        back = steps.on_plan(terms, ledger.plans, terms.last_plan)
        if terms.next_plan_at is None:
            back = replace(back, next_plan=terms.plan, next_plan_at=moved_at)
        else:  # a plan change scheduled since then replaces the one that came too early
            back = replace(back, next_plan=terms.next_plan, next_plan_at=terms.next_plan_at)
        events.append(missed_changes.apply_steps(ledger, node, [Step("rewound", now, back)]))
    with ledger.as_of(now):
        catching_up.update_allowances(ledger, ledger.nodes.get(place.id, node))
    return events
