"""Bringing a budget up to date with its plan and its ancestors, and making a child on first use.

No other rule knows of either. `Ledger.lineage` raises `Behind`, and `up_to_date` makes the change
as a call to `set_limits` or `child` would have, and then runs the rule again.
"""

from collections.abc import Callable, Sequence
from typing import TypeVar

from budgetstore.rules import posting
from budgetstore.rules.budgets import adjusting
from budgetstore.rules.core import nodes
from budgetstore.rules.core.facts import Behind
from budgetstore.rules.core.ledger import Ledger
from budgetstore.rules.core.notes import note
from budgetstore.rules.core.state import Details, Entry, Node, Outcome
from budgetstore.rules.core.terms import NO_TERMS, Terms, stored_terms
from budgetstore.rules.credits import keeping
from budgetstore.rules.limits import windows
from budgetstore.rules.plans import steps
from budgetstore.rules.plans.steps import Step
from budgetstore.values import ids
from budgetstore.values.limits import Limit
from budgetstore.values.paths import Place, lineage_of
from budgetstore.values.vocabulary import EventKind

T = TypeVar("T")
_MADE_WITH_NOTHING: Details = {"limits": {}, "deadline": None, "timeout": None}


def up_to_date(ledger: Ledger, rule: Callable[[Ledger], T]) -> T:
    """Run a rule on budgets that are not behind. Only a mutation that goes ahead makes a child."""
    childless = None
    while True:
        savepoint = ledger.savepoint()
        try:
            result = rule(ledger)
            break
        except Behind as behind:
            ledger.roll_back(savepoint)
            for place in lineage_of(behind.places):
                if (node := ledger.node_if_any(place)) is not None:
                    _catch_up(ledger, node)
                elif ledger.terms_above(place).each_child:
                    childless = ledger.savepoint() if childless is None else childless
                    make(ledger, place, _MADE_WITH_NOTHING, None, NO_TERMS)
    if childless is not None and isinstance(result, Outcome):
        _unmake_unless_used(ledger, childless, result)
    return result


def _unmake_unless_used(ledger: Ledger, savepoint: int, outcome: Outcome) -> None:
    entry = outcome.entry
    if entry is None or outcome.replayed:
        ledger.roll_back(savepoint)
    elif not entry.allowed:  # the refusal alone is kept, in the place of the first event undone
        ledger.roll_back(savepoint)
        entry.commit_index = ledger.next_index
        if entry.hold_id and type(entry.event_id) is ids.Provisional:
            entry.event_id = ids.refusal_event(entry.hold_id, entry.commit_index)
        if entry.grant:
            entry.usage = ledger.grant(entry.grant.account).believed
        ledger.put_entry(entry)


def creation_id(place: Place) -> str:
    return f"budget:{place.id}:create"


def make(
    ledger: Ledger, place: Place, made_with: Details, deadline: int | None, terms: Terms
) -> Entry:
    """Make a budget. What `terms` leave open, it has from its parent."""
    parent = ledger.terms_above(place)
    if terms.plan is None:
        terms = steps.on_plan(terms, ledger.plans, parent.each_child)
    terms = steps.on_calendar(terms, terms.own_calendar, parent, ledger.now)
    details: dict[str, object] = {"made_with": made_with, "deadline": deadline}
    if terms != NO_TERMS:
        details |= {"plan": terms.plan, "terms": stored_terms(terms)}
    kind, event_id, assuming = EventKind.BUDGET_CREATED, creation_id(place), ledger.assuming
    posting.step_id(ledger, event_id, place.account)
    ledger.assuming = assuming  # the guard checks that id, so it is not worth a read
    ledger.put_node(node := nodes.evolved(None, kind, place, details))
    entry = note(ledger, kind, event_id, place, details)
    keeping.follow_allowances(ledger, node)
    return entry


def _catch_up(ledger: Ledger, node: Node) -> None:
    parent = ledger.terms_above(node.place)
    if missed := [*steps.missed(node.terms, parent, ledger.plans, ledger.now)]:
        take(ledger, node, missed)


def take(
    ledger: Ledger,
    node: Node,
    taken: Sequence[Step],
    event_id: str | None = None,
    asked: Details | None = None,
) -> Entry:
    """Journal each step, and give the last one's event. `event_id` is for a single step."""
    place, kind = node.place, EventKind.PLAN_SET
    resources = sorted({*node.limits, *(name for step in taken for name in step.terms.limits)})
    ledger.expect((place,), resources, taken[0].since)
    ledger.require_lock()  # others open the old limits' windows without a word
    for cause, since, terms in taken:
        details = {"cause": cause, "since": since, "plan": terms.plan, **(asked or {})}
        details["terms"] = stored_terms(terms)
        after = nodes.evolved(ledger.node_if_any(place), kind, place, details)
        ledger.put_node(after)
        entry = note(ledger, kind, event_id or _fresh_id(place), place, details)
        for resource in resources:
            _mark_ended_windows(ledger, after, resource, since)
        keeping.follow_allowances(ledger, after, since)
    # Nobody is there to choose a shorter period, so its own limits too count what is unpruned.
    after = ledger.nodes[place.id]
    adjusting.follow_limits(ledger, node, after, resources, entry.event_id, lenient=True)
    return entry


def _fresh_id(place: Place) -> str:
    return f"budget:{place.id}:plan:{ids.fresh()}"


def _mark_ended_windows(ledger: Ledger, node: Node, resource: str, since: int) -> None:
    """A window that ended while the budget was idle still has the limit that it ended with."""
    meter = ledger.meter(node.place, resource, since)
    for span in meter.windows(since):
        if span.ends_at <= ledger.now:
            limit, amount = node.limits.get(resource, {}).get(span.per), None
            if isinstance(limit, Limit) and limit.form in ("calendar", "first_use"):
                amount = limit.amount if span.key in windows.keys_of(limit, meter, since) else None
            if span.window_limit != amount:
                ledger.revise(node, meter, span, window_limit=amount)
