"""A report's figures by key. A store remembers large ones, and brings them up to date when asked.

Sums are exact integers, so the update is too: add the new calls and refusals, and for each older
call that has changed, take away what it was and add what it is.
"""

from collections.abc import Callable, Hashable, Iterable, Iterator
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
_EVENTS_FOR_A_CALL = 8  # reading this many unseen events takes as long as adding up one call
CALLS, REFUSALS = ("calls", ""), ("refusals", "")

Totals = dict[tuple[str, str], dict[Key, int]]  # by figure and resource, and then key; never 0


@dataclass(frozen=True)
class _Kept:
    since: int
    until: int
    mark: changes.Mark
    totals: Totals


class Adder:
    """Adds up reports in one transaction. Make it before the transaction begins.

    What other callers remember after that could be newer than the transaction can see.
    """

    def __init__(self, executor: Executor) -> None:
        self._executor, self._memory = executor, executor.context.memory.reports
        self._known = self._memory.copy()

    def totals(
        self, tx: Transaction, chosen: Selection, grouping: Grouping, only: Place | None = None
    ) -> Totals:
        """With `only`, just the rows of that budget. The caller must not change the result."""
        kind = chosen.capability_id, chosen.place, (*sorted(chosen.tags.items()),), grouping, only
        totals, mark = None, None
        old = self._nearest(kind, chosen)
        if old and (source := changes.source(tx)) and (news := changes.since(tx, old.mark, source)):
            unseen, mark = news
            if unseen.about <= _EVENTS_FOR_A_CALL * max(_size(old.totals), WORTH_KEEPING):
                differences = _differences(tx, old, unseen, chosen, grouping, only)
                totals = self._added(old.totals, differences, grouping)
        if totals is None:
            totals = self._added({}, ReportSums(tx, chosen, grouping, only).sums(), grouping)
        if _size(totals) >= WORTH_KEEPING:
            if mark is None and (source := changes.source(tx)):
                mark = changes.mark(tx, source)
            if mark is not None:
                kept = _Kept(chosen.since, chosen.until, mark, totals)
                self._memory.put(
                    (kind, chosen.since, chosen.until), kept, sum(map(len, totals.values()))
                )
        return totals

    def _nearest(self, kind: Hashable, chosen: Selection) -> _Kept | None:
        """The remembered report whose range is most like this one, such as yesterday's."""

        def distance(kept: _Kept) -> int:
            return abs(kept.since - chosen.since) + abs(kept.until - chosen.until)

        alike = (kept for key, kept in self._known.items() if key[0] == kind)
        nearest = min(alike, key=distance, default=None)
        length = max(0, min(chosen.until, self._executor.context.now()) - chosen.since)
        return nearest if nearest and distance(nearest) <= length // 2 else None

    def _added(self, totals: Totals, sums: Iterable[Sum], grouping: Grouping) -> Totals:
        found = [*islice(sums, groupings.MAX_FIGURES + 1)]
        if len(found) > groupings.MAX_FIGURES:
            raise too_large(groupings.MAX_FIGURES, "figures")
        return self._executor.runtime.offload(_plus, totals, found, grouping) if found else totals


def _size(totals: Totals) -> int:
    return sum(totals.get(CALLS, {}).values()) + sum(totals.get(REFUSALS, {}).values())


def _differences(
    tx: Transaction,
    old: _Kept,
    unseen: changes.Unseen,
    chosen: Selection,
    grouping: Grouping,
    only: Place | None,
) -> Iterator[Sum]:
    """First bring the old range up to date, and then move each of its ends."""

    def during(since: int, until: int, among: changes.Unseen | None = None) -> ReportSums:
        return ReportSums(tx, replace(chosen, since=since, until=until), grouping, only, among)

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
