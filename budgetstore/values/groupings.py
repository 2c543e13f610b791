"""The checked arguments of a spending report: which calls, and how to group them."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import datetime

from budgetstore.errors import InvalidInputError
from budgetstore.values import checks
from budgetstore.values.calendars import zone_name
from budgetstore.values.instants import BEGINNING, FOREVER
from budgetstore.values.paths import BudgetRef, Place, place_for

PERIODS = ("hour", "day", "week", "month")
BUDGET, GRANT, TAG = "budget", "grant", "tag:"
MAX_GROUPINGS = len(PERIODS) + 2 + checks.MAX_TAGS
MAX_ROWS = 500_000
MAX_FIGURES = 4 * MAX_ROWS  # the most amounts that all of a report's rows may hold together


@dataclass(frozen=True)
class Selection:
    """Which calls to list or add up. `since` is inclusive, and `until` is not."""

    capability_id: str | None
    place: Place | None
    tags: Mapping[str, str]
    since: int
    until: int
    also: bool = True  # whether a report has calls that only their `also` puts under `place`


@dataclass(frozen=True)
class Grouping:
    by: tuple[str, ...]
    tz: str
    depth: int | None

    @property
    def periods(self) -> list[str]:
        return [name for name in self.by if name in PERIODS]


@dataclass(frozen=True)
class Top:
    """How many of the largest spenders to keep. With no resource, the report's main one decides."""

    count: int
    resource: str | None


EVERYTHING = Selection(None, None, {}, BEGINNING, FOREVER)


def checked_selection(
    capability_id: str | None,
    budget: BudgetRef | None,
    tags: Mapping[str, str] | None,
    since: datetime | None,
    until: datetime | None,
    also: bool = True,
) -> Selection:
    start, end = checked_range(since, until)
    return Selection(
        None if capability_id is None else checks.text("capability_id", capability_id),
        None if budget is None else place_for("budget", budget),
        checks.tags(tags),
        start,
        end,
        checks.instance("also", also, bool),
    )


def checked_range(since: datetime | None, until: datetime | None) -> tuple[int, int]:
    start = BEGINNING if since is None else checks.instant("since", since)
    end = FOREVER if until is None else checks.instant("until", until)
    if end < start:
        raise InvalidInputError("until", f"({until}) is before since ({since})")
    return start, end


def checked_grouping(by: str | Iterable[str], tz: str, depth: int | None) -> Grouping:
    given = [by] if isinstance(by, str) else checks.items("by", by, MAX_GROUPINGS)
    names = tuple(checks.text("by", each, len(TAG) + checks.MAX_NAME_LENGTH) for each in given)
    for name in names:
        if name not in (*PERIODS, BUDGET, GRANT) and (name == TAG or not name.startswith(TAG)):
            raise InvalidInputError(
                "by", f"takes {', '.join(PERIODS)}, budget, grant and tag:KEY, not {name!r}"
            )
        if names.count(name) > 1:
            raise InvalidInputError("by", f"has {name!r} twice")
    if depth is not None and BUDGET not in names:
        raise InvalidInputError("depth", 'cuts budgets\' paths, so it needs "budget" in by')
    if depth is not None and not checks.count("depth", depth):
        raise InvalidInputError("depth", "must be at least 1, which is the root")
    return Grouping(names, zone_name(tz) or "UTC", depth and min(depth, checks.MAX_DEPTH))


def checked_top(top: int | None, resource: str | None, grouping: Grouping) -> Top | None:
    if top is None:
        if resource is not None:
            raise InvalidInputError("resource", "says what to rank by, so it needs top")
        return None
    if not checks.count("top", top):
        raise InvalidInputError("top", "must be at least 1")
    if len(grouping.periods) == len(grouping.by):
        raise InvalidInputError("top", "ranks spenders, so by needs budget, grant or tag:KEY")
    return Top(min(top, MAX_ROWS), None if resource is None else checks.text("resource", resource))
