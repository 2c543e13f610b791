"""Bringing a budget up to date with its plan, its seats, its ancestors' calendar and the clock.

No background job does this. `Ledger.lineage` raises `OutOfDate`, and `up_to_date` then applies each
missed change at the instant when it was due, so an idle budget gets the same history as a busy one.
A child of a budget with `each_child` is created on first use in the same way.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

from msgspec.structs import replace

from budgetstore.rules import posting
from budgetstore.rules.budgets import adjusting, seats
from budgetstore.rules.core.nodes import calendar_event_id, creation_id
from budgetstore.rules.core.state import Details, Node, Outcome, StoredEvent
from budgetstore.rules.core.terms import NO_TERMS, Peak, Terms, restored_terms, stored_terms
from budgetstore.rules.credits import catching_up
from budgetstore.rules.ledger.facts import NotLoaded, OutOfDate
from budgetstore.rules.ledger.ledger import Ledger
from budgetstore.rules.limits import windows
from budgetstore.rules.plans import steps
from budgetstore.rules.plans.steps import Step
from budgetstore.values import ids
from budgetstore.values.paths import Place, lineage_of
from budgetstore.vocabulary import EventKind

T = TypeVar("T")
_MADE_WITH_NOTHING: Details = {"limits": {}, "deadline": None, "timeout": None}


def up_to_date(ledger: Ledger, rule: Callable[[Ledger], T]) -> T:
    """Run a rule, first updating or creating any budget that it finds out of date or missing.

    A command that writes nothing, such as a replay, discards those updates. A refused command
    creates no child.
    """
    start = savepoint = ledger.savepoint()
    childless = None
    while True:
        try:
            result = rule(ledger)
            break
        except OutOfDate as stale:
            ledger.roll_back(savepoint)
            for place in lineage_of(stale.places):
                if (node := ledger.node_if_any(place)) is not None:
                    catch_up(ledger, node)
                elif ledger.terms_above(place).each_child:
                    childless = ledger.savepoint() if childless is None else childless
                    create_budget(ledger, place, _MADE_WITH_NOTHING, None, NO_TERMS)
            savepoint = ledger.savepoint()
    if savepoint != start and isinstance(result, Outcome):
        if result.event is None or result.replayed:
            ledger.roll_back(start)
        elif childless is not None and not result.event.allowed:
            _keep_only_the_refusal(ledger, childless, result.event)
    return result


def _keep_only_the_refusal(ledger: Ledger, savepoint: int, refusal: StoredEvent) -> None:
    """Undo the creation of children, but keep the refusal, renumbered to follow what remains."""
    ledger.roll_back(savepoint)
    refusal.commit_index = ledger.next_index
    if refusal.hold_id and type(refusal.event_id) is ids.Provisional:
        refusal.event_id = ids.refusal_event(refusal.hold_id, refusal.commit_index)
    if refusal.grant:
        refusal.usage = ledger.grant(refusal.grant.account).believed
    ledger.put_event(refusal)


def create_budget(
    ledger: Ledger, place: Place, made_with: Details, deadline: int | None, terms: Terms
) -> StoredEvent:
    """Create a budget. If `terms` give no plan, zone or anchor, those come from its parent."""
    parent = ledger.terms_above(place)
    if terms.plan is None:
        terms = steps.on_plan(terms, ledger.plans, parent.each_child)
    terms = steps.on_calendar(terms, terms.own_calendar, parent.calendar, ledger.now)
    terms = replace(terms, moves=0, parent_moves=parent.moves)
    details: dict[str, object] = {"made_with": made_with, "deadline": deadline}
    if terms != NO_TERMS:
        details |= {"plan": terms.plan, "terms": stored_terms(terms)}
    if terms.seats != NO_TERMS.seats:
        details["seats"] = terms.seats
    kind, event_id, assuming = EventKind.BUDGET_CREATED, creation_id(place), ledger.assuming
    posting.step_id(ledger, event_id, place.account)
    ledger.assuming = assuming  # the write checks that id, so it needs no read first
    event = ledger.change_budget(kind, event_id, place, details)
    catching_up.update_allowances(ledger, ledger.nodes[place.id])
    return event


def catch_up(ledger: Ledger, node: Node) -> None:
    moves = _missed_calendars(ledger, node)
    missed = [*steps.missed(node.terms, moves, ledger.plans, ledger.now)]
    if missed or _peak_ended_by(node, ledger.now):
        apply_steps(ledger, node, missed)
    catching_up.advance_wallets(ledger, ledger.nodes.get(node.place.id, node))


def _missed_calendars(ledger: Ledger, node: Node) -> list[Terms]:
    """The parent's terms after each calendar change that this budget has not yet applied."""
    terms, parent = node.terms, ledger.terms_above(node.place)
    if not terms.lag_calendar_of(parent):
        return []
    numbers = range(terms.parent_moves + 1, parent.moves)
    event_ids = (calendar_event_id(node.place.ancestors[-1], number) for number in numbers)
    earlier = ledger.load_events(node.place.account, *event_ids)
    return [*(restored_terms(event.details["terms"]) for event in earlier if event), parent]


def apply_steps(
    ledger: Ledger,
    node: Node,
    taken: Sequence[Step],
    event_id: str | None = None,
    asked: Details | None = None,
) -> StoredEvent:
    """Apply each step at its instant, and return the last event. Only one may use `event_id`."""
    place = node.place
    resources = sorted({*node.limits, *(name for step in taken for name in step.terms.limits)})
    for step in taken:
        ledger.expect((place,), resources, step.since)
    ledger.require_lock()  # or other workers could go on opening windows of the old limits
    complete = True
    for step in _with_ends_of_peaks(ledger, node, taken):
        with ledger.as_of(step.since):
            before = ledger.nodes.get(place.id, node)
            event = _record_step(ledger, before, step, event_id, asked or {})
            try:
                _adjust_to_step(ledger, before, resources, step, event)
            except NotLoaded:
                complete = False  # carry on, so that one query loads what every step needs
    if not complete:
        raise NotLoaded
    return event


def _with_ends_of_peaks(ledger: Ledger, node: Node, taken: Sequence[Step]) -> Iterator[Step]:
    """The steps, and among them one for each reset at which fewer seats take effect.

    A step can add or move such a reset, so apply each step before asking for the next.
    """

    def ends_of_peaks(by: int) -> Iterator[Step]:
        while peak := _peak_ended_by(current := ledger.nodes.get(node.place.id, node), by):
            yield Step("fewer_seats", peak.until, current.terms)

    for step in taken:
        # A move that is scheduled for the reset ends the peak itself, so rollover is capped once.
        yield from ends_of_peaks(step.since - (step.cause == "scheduled"))
        yield step
    yield from ends_of_peaks(ledger.now)


def _peak_ended_by(node: Node, instant: int) -> Peak | None:
    peaks = node.terms.peaks
    return peaks[0] if peaks and peaks[0].until <= instant else None


def changes_terms(node: Node, step: Step) -> bool:
    return replace(_terms_after(node, step), ended_peaks=node.terms.ended_peaks) != node.terms


def _terms_after(node: Node, step: Step) -> Terms:
    """The step's terms with their peaks, which depend on the budget's own limits and wallets."""
    if step.cause == "rewound":  # the count that a wrong clock brought was never seen
        node = replace(node, terms=step.terms)
    seen_by = step.since if step.seats_from is None else min(step.since, step.seats_from - 1)
    terms = seats.with_peaks(node, node.stored_limits, step.terms, step.since, seen_by)
    return replace(terms, ended_peaks=[]) if step.asked else terms


def _record_step(
    ledger: Ledger, node: Node, step: Step, event_id: str | None, asked: Details
) -> StoredEvent:
    place, kind, terms = node.place, EventKind.PLAN_SET, _terms_after(node, step)
    details = {"cause": step.cause, "since": step.since, "plan": terms.plan, **asked}
    details["terms"] = stored_terms(terms)
    if not asked and (terms.seats != node.terms.seats or step.cause == "fewer_seats"):
        details["seats"] = terms.seats
    if terms.moves != node.terms.moves:
        event_id = calendar_event_id(place, terms.moves)
    event_id = event_id or f"budget:{place.id}:plan:{ids.fresh()}"
    return ledger.change_budget(kind, event_id, place, details)


def _adjust_to_step(
    ledger: Ledger, before: Node, resources: Sequence[str], step: Step, cause: StoredEvent
) -> None:
    after, scheduled = ledger.nodes[before.place.id], step.cause in ("scheduled", "fewer_seats")
    asked, restart = step.asked, step.cause == "restart"
    for resource in resources if restart else ():
        windows.cut_short(ledger, before, after, resource)
    adjusting.adjust_to_limits(ledger, before, after, resources, cause.event_id)
    catching_up.update_allowances(ledger, after, asked=asked, scheduled=scheduled, restart=restart)
