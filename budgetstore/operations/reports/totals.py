"""A report's figures by key. A store remembers large ones, and brings them up to date when asked.

Sums are exact integers, so the update is too: add the new calls and refusals, and for each older
call that has changed, take away what it was and add what it is.
"""

from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cache
from itertools import islice
from typing import Any

from budgetstore.operations.reports.report import Key
from budgetstore.rules.core.periods import Calendar, window_of
from budgetstore.storage.queries import changes
from budgetstore.storage.queries.spending import ReportSums, Sum, too_large
from budgetstore.storage.transaction import Transaction
from budgetstore.values import groupings, ids
from budgetstore.values.calendars import in_zone
from budgetstore.values.groupings import GRANT, PERIODS, Grouping, Selection
from budgetstore.values.paths import Place
from budgetstore.work.executor import Executor

WORTH_KEEPING = 2_000  # calls and refusals; fewer are quick to add up again
_EVENTS_FOR_A_CALL = 8  # with more unseen events than this for each call, a report starts again
_MOST_BUDGETS = 100  # past this many, a report of the top budgets drops the former leaders
CALLS, REFUSALS = ("calls", ""), ("refusals", "")

Totals = dict[tuple[str, str], dict[Key, int]]  # by figure and resource, and then key; never 0


@dataclass(frozen=True)
class _Kept:
    since: int
    until: int
    only: Sequence[Place]
    mark: changes.Mark
    totals: Totals


class Adder:
    """Adds up reports in one transaction. Make it before the transaction begins.

    What other callers remember after that could be newer than the transaction can see.
    """

    def __init__(self, executor: Executor) -> None:
        self._executor, self._memory = executor, executor.context.memory.reports
        self._known, self._kept_any = self._memory.copy(), False
        self._last_mark = next((each.mark for each in reversed(self._known.values())), None)

    def totals(
        self, tx: Transaction, chosen: Selection, grouping: Grouping, only: Sequence[Place] = ()
    ) -> Totals:
        """With `only`, the rows of those budgets and maybe of a few more. Do not change it."""
        tags = tuple(sorted(chosen.tags.items()))
        kind = chosen.capability_id, chosen.place, chosen.also, tags, grouping, bool(only)
        old = self._nearest(kind, chosen)
        kept = old and self._updated(tx, old, chosen, grouping)
        totals, covered = (kept.totals, kept.only) if kept else ({}, ())
        if not (only or kept):
            totals = self._added(totals, ReportSums(tx, chosen, grouping).sums(), grouping)
        newcomers = [place for place in only if place not in covered]
        for place in newcomers:
            totals = self._added(totals, ReportSums(tx, chosen, grouping, [place]).sums(), grouping)
        # The top budgets take a few queries each, so they are kept if their ranking was.
        is_large = self._kept_any if only else _size(totals) >= WORTH_KEEPING
        if mark := kept.mark if kept else is_large and changes.mark(tx, self._last_mark):
            kept = _Kept(chosen.since, chosen.until, (*covered, *newcomers), mark, totals)
            figures = sum(map(len, totals.values()))
            self._memory.put((kind, chosen.since, chosen.until), kept, figures)
            self._kept_any, self._last_mark = True, mark
        return totals

    def _updated(
        self, tx: Transaction, old: _Kept, chosen: Selection, grouping: Grouping
    ) -> _Kept | None:
        """None if it cannot be done, or if starting again is quicker."""
        if len(old.only) > _MOST_BUDGETS or (news := changes.since(tx, old.mark)) is None:
            return None
        unseen, mark = news
        if unseen.about > _EVENTS_FOR_A_CALL * max(_size(old.totals), WORTH_KEEPING):
            return None
        totals = self._added(old.totals, _differences(tx, old, unseen, chosen, grouping), grouping)
        return replace(old, mark=mark, totals=totals)

    def _nearest(self, kind: Hashable, chosen: Selection) -> _Kept | None:
        """The remembered report whose range is most like this one, such as yesterday's."""

        def distance(kept: _Kept) -> int:
            return abs(kept.since - chosen.since) + abs(kept.until - chosen.until)

        alike = (kept for key, kept in self._known.items() if key[0] == kind)
        if (nearest := min(alike, key=distance, default=None)) is None:
            return None
        length = max(0, min(chosen.until, self._executor.context.now()) - chosen.since)
        return nearest if distance(nearest) <= length // 2 else None

    def _added(self, totals: Totals, sums: Iterable[Sum], grouping: Grouping) -> Totals:
        found = [*islice(sums, groupings.MAX_FIGURES + 1)]
        if len(found) > groupings.MAX_FIGURES:
            raise too_large(groupings.MAX_FIGURES, "figures")
        return self._executor.runtime.offload(_plus, totals, found, grouping) if found else totals


def _size(totals: Totals) -> int:
    return sum(totals.get(CALLS, {}).values()) + sum(totals.get(REFUSALS, {}).values())


def _differences(
    tx: Transaction, old: _Kept, unseen: changes.Unseen, chosen: Selection, grouping: Grouping
) -> Iterator[Sum]:
    """First bring the old range up to date, and then move each of its ends."""

    def during(since: int, until: int, among: changes.Unseen | None = None) -> ReportSums:
        return ReportSums(tx, replace(chosen, since=since, until=until), grouping, old.only, among)

    if unseen.about:
        yield from (news := during(old.since, old.until, unseen)).sums()
        for before, after in changes.holds_changed(tx, unseen):
            yield from _negated(news.of_hold(before))
            yield from news.of_hold(after)
    for start, end in ((chosen.since, old.since), (old.until, chosen.until)):
        if start < end:
            yield from during(start, end).sums()
        elif end < start:
            yield from _negated(during(end, start).sums())


def _negated(sums: Iterable[Sum]) -> Iterator[Sum]:
    return (each._replace(amount=-each.amount) for each in sums)


def _plus(old: Totals, sums: Iterable[Sum], grouping: Grouping) -> Totals:
    key_of, totals = _key_maker(grouping), {name: {**by_key} for name, by_key in old.items()}
    for group, figure, resource, amount in sums:
        by_key, key = totals.setdefault((figure, resource), {}), key_of(group)
        if total := by_key.get(key, 0) + amount:
            by_key[key] = total
        else:
            by_key.pop(key, None)
    return {name: by_key for name, by_key in totals.items() if by_key}


def _key_maker(grouping: Grouping) -> Callable[[tuple[Any, ...]], Key]:
    if not (grouping.periods or GRANT in grouping.by):
        return tuple

    @cache
    def start_of(per: str, at: int) -> datetime:
        return in_zone(window_of(Calendar(per, grouping.tz), at)[0], grouping.tz)

    def key_of(group: tuple[Any, ...]) -> Key:
        texts = iter(group)
        return tuple(
            start_of(name, group[-1]) if name in PERIODS else _grant_label(name, next(texts))
            for name in grouping.by
        )

    return key_of


def _grant_label(grouping: str, value: str | None) -> str | None:
    return "{}:{}".format(*ids.grant_of(value)) if value and grouping == GRANT else value
