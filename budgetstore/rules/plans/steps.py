"""Working out each change to a budget's plan or calendar. Nothing here touches a ledger."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from budgetstore.errors import NotFoundError
from budgetstore.rules.core.terms import Calendar, Plans, Revision, Terms
from budgetstore.values.instants import BEGINNING, FOREVER


class Step(NamedTuple):
    cause: str
    since: int
    terms: Terms
    asked: bool = False  # true if a caller is making the change now
    # If set, periods that start at or after this instant never saw the old number of seats.
    seats_from: int | None = None


def revisions_of(plans: Plans, name: str) -> Sequence[Revision]:
    if name not in plans:
        raise NotFoundError("plan", name)
    return plans[name]


def on_plan(terms: Terms, plans: Plans, name: str | None, before: int = FOREVER) -> Terms:
    """The terms on this plan's last revision `before` an instant, with no change scheduled."""
    terms = replace(terms, next_plan=None, next_plan_at=None, next_seats=None)
    if name != terms.plan:
        terms = replace(terms, last_plan=None, last_plan_until=None, last_seats=None)
    if name is None:
        return replace(terms, plan=None, revision=0, limits={}, plan_each_child=None)
    revisions = revisions_of(plans, name)
    in_force = (each for each in reversed(revisions) if each.defined_at < before)
    return _on_revision(terms, next(in_force, revisions[0]))


def on_seats(terms: Terms, seats: int | None) -> Terms:
    """The terms with this number of seats, or as they are if none is given."""
    return terms if seats in (None, terms.seats) else replace(terms, seats=seats, last_seats=None)


def _on_revision(terms: Terms, to: Revision) -> Terms:
    return replace(
        terms, plan=to.name, revision=to.revision, limits=to.limits, plan_each_child=to.each_child
    )


def on_calendar(terms: Terms, own: Calendar, above: Calendar, since: int) -> Terms:
    calendar = own.under(above)
    if calendar == terms.calendar:
        return replace(terms, own_calendar=own)
    moves = terms.moves + 1
    return replace(terms, own_calendar=own, calendar=calendar, calendar_since=since, moves=moves)


def missed(terms: Terms, moves: Sequence[Terms], plans: Plans, now: int) -> Iterator[Step]:
    """Each change that a budget's terms have missed, oldest first.

    `moves` has the parent's terms after each calendar change that the budget has not yet applied.
    """
    latest, followed = BEGINNING, 0
    while due := _next_steps(terms, moves[followed : followed + 1], plans, now):
        step = min(due, key=lambda step: step.since)
        terms, followed = step.terms, followed + (step.cause in ("calendar", "restart"))
        latest = min(max(latest, step.since), now)  # another clock may have dated it after now
        if step.cause == "restart":  # but a new cycle cannot begin before its anchor
            latest = max(latest, terms.calendar.last_restart(now))
        yield step._replace(since=latest)


def _next_steps(terms: Terms, next_move: Sequence[Terms], plans: Plans, now: int) -> list[Step]:
    """The next missed change of each kind. A scheduled plan is first, so it wins a tie."""
    due = []
    if (at := terms.next_plan_at) is not None and at <= now:
        moved = on_seats(on_plan(terms, plans, terms.next_plan, before=at), terms.next_seats)
        last_seats = None if terms.next_seats is None else terms.seats
        moved = replace(moved, last_plan=terms.plan, last_plan_until=at, last_seats=last_seats)
        due.append(Step("scheduled", at, moved, seats_from=at))
    if terms.plan is not None:
        for revision in plans.get(terms.plan, ())[terms.revision : terms.revision + 1]:
            due.append(Step("revised", revision.defined_at, _on_revision(terms, revision)))
    for parent in next_move:
        moved = on_calendar(terms, terms.own_calendar, parent.calendar, parent.calendar_since)
        moved = replace(moved, parent_moves=parent.moves)
        since = parent.calendar_since
        if moved.calendar.last_restart(now) > terms.calendar.last_restart(now):
            due.append(Step("restart", since, moved, seats_from=since))
        else:
            due.append(Step("calendar", since, moved))
    return due
