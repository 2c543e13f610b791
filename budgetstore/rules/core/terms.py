"""A budget's terms: the limits of its plan, its seats, and its ancestors' time zone and anchor.

Each budget stores its own copy, which only an event on that budget changes. So redefining a plan
touches none of its budgets. Each budget finds at its next call that its copy is out of date.
"""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from msgspec import Struct, ValidationError, convert, to_builtins

from budgetstore.errors import SchemaTooNewError
from budgetstore.values.instants import BEGINNING, TOLERANCE
from budgetstore.values.limits import StoredLimits


class Revision(Struct, frozen=True):
    """One definition of a plan. Revisions are numbered from 1, and never change."""

    name: str
    revision: int
    defined_at: int
    limits: StoredLimits
    each_child: str | None
    actor: str | None = None
    reason: str | None = None

    def defines_as(self, other: "Revision") -> bool:
        return (self.limits, self.each_child) == (other.limits, other.each_child)


Plans = Mapping[str, Sequence[Revision]]  # each plan's revisions, oldest first
NO_PLANS: Plans = {}


def by_name(revisions: Iterable[Revision]) -> Plans:
    plans: dict[str, list[Revision]] = {}
    for each in sorted(revisions, key=lambda each: (each.name, each.revision)):
        plans.setdefault(each.name, []).append(each)
    return plans


class Calendar(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    tz: str | None = None
    anchor: str | None = None  # in the form that `calendars.stored_anchor` gives
    restarted_at: int = BEGINNING  # the anchor's instant, if a restart set it

    def under(self, above: "Calendar") -> "Calendar":
        anchored = self if self.anchor else above
        return Calendar(self.tz or above.tz, anchored.anchor, anchored.restarted_at)

    def last_restart(self, now: int) -> int:
        """`restarted_at`, unless a clock far ahead wrote it. Then it is only an anchor."""
        return self.restarted_at if self.restarted_at <= now + TOLERANCE else BEGINNING


NO_CALENDAR = Calendar()


class Peak(Struct, frozen=True, order=True, forbid_unknown_fields=True):
    """A higher number of seats that one limit keeps until its period ends."""

    until: int
    resource: str
    limit: str  # the limit's name
    seats: int
    seen_at: int  # the last instant at which the budget had that many


class Terms(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    plan: str | None = None
    revision: int = 0
    limits: StoredLimits = {}
    plan_each_child: str | None = None
    next_plan: str | None = None
    next_plan_at: int | None = None
    # After a scheduled change of plan: the previous plan and when it ended, for `rewind` to undo.
    last_plan: str | None = None
    last_plan_until: int | None = None
    own_each_child: str | None = None
    own_calendar: Calendar = NO_CALENDAR
    calendar: Calendar = NO_CALENDAR  # `own_calendar`, with its gaps filled from the parent's
    calendar_since: int = 0
    moves: int = 0  # how many times `calendar` has changed; those events' ids use this number
    parent_moves: int = 0  # how many of the parent's calendar changes this budget has applied
    seats: int = 1
    next_seats: int | None = None  # set if the scheduled change of plan names a count
    last_seats: int | None = None  # what such a change replaced, for `rewind` to undo
    peaks: list[Peak] = []  # the soonest to end is first
    ended_peaks: list[Peak] = []  # those that ended since a caller's last change, for `rewind`
    as_of: int = BEGINNING  # the latest that any move has had
    restart_as_of: int = BEGINNING  # that of the last move which began a new cycle

    @property
    def each_child(self) -> str | None:
        return self.own_each_child or self.plan_each_child

    def are_behind(self, parent: "Terms", plans: Plans, now: int) -> bool:
        return (
            (self.plan is not None and len(plans.get(self.plan, ())) > self.revision)
            or (self.next_plan_at is not None and self.next_plan_at <= now)
            or (bool(self.peaks) and self.peaks[0].until <= now)
            or self.lag_calendar_of(parent)
        )

    def lag_calendar_of(self, parent: "Terms") -> bool:
        """Whether the parent's calendar has changed. Release 0.2 stored no count of changes."""
        inherited = self.own_calendar.under(parent.calendar)
        return self.parent_moves != parent.moves or self.calendar != inherited


NO_TERMS = Terms()


def stored_terms(terms: Terms) -> dict[str, Any]:
    """The terms as JSON data. Empty fields are left out, so equal terms are stored alike."""
    return {} if terms is NO_TERMS else {k: v for k, v in to_builtins(terms).items() if v != {}}


def restored_terms(stored: Mapping[str, Any] | None) -> Terms:
    try:
        return convert(stored, Terms) if stored else NO_TERMS
    except ValidationError as error:
        raise SchemaTooNewError(unknown=f"a budget's terms ({error})") from None
