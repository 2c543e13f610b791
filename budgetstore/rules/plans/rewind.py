"""The command that undoes the resets, expiries and plan changes that a fast clock caused."""

from msgspec.structs import replace

from budgetstore.rules.core.state import Node, Outcome, StoredEvent
from budgetstore.rules.credits import catching_up, rewinding
from budgetstore.rules.credits.rewinding import is_ahead
from budgetstore.rules.ledger.command import BudgetCommand
from budgetstore.rules.ledger.ledger import Ledger
from budgetstore.rules.plans import missed_changes, steps
from budgetstore.rules.plans.steps import Step
from budgetstore.values.paths import BudgetRef


class Rewind(BudgetCommand):
    """The command for `budget.rewind`. It writes nothing if no clock was ahead."""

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
