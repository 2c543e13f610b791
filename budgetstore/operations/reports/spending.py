"""Where the money went: calls added up by period, budget, grant and tag."""

from collections.abc import Callable, Iterable
from datetime import datetime
from functools import cache
from itertools import islice
from typing import Any

from budgetstore.errors import HistoryPrunedError
from budgetstore.operations.reports.report import Key, Spending, SpendingRow
from budgetstore.rules.core.periods import Calendar, window_of
from budgetstore.rules.core.state import Fence
from budgetstore.storage.queries import journal_state
from budgetstore.storage.queries.spending import ReportSums, Sum, made_at, too_large
from budgetstore.storage.transaction import Intent, Transaction
from budgetstore.values import groupings, ids
from budgetstore.values.calendars import in_zone
from budgetstore.values.groupings import GRANT, PERIODS, Grouping, Selection
from budgetstore.values.instants import to_datetime
from budgetstore.values.units import Resources
from budgetstore.work.executor import Executor


def spending(executor: Executor, selection: Selection, grouping: Grouping) -> Spending:
    def add_up(tx: Transaction, fence: Fence) -> tuple[list[Sum], Resources]:
        _require_unpruned(tx, selection)
        sums = [*islice(ReportSums(tx, selection, grouping).sums(), groupings.MAX_FIGURES + 1)]
        if len(sums) > groupings.MAX_FIGURES:
            raise too_large(groupings.MAX_FIGURES, "figures")
        if tx.joined or not tx.repository.reads_one_instant:
            # The sums may lack calls that a prune removed after the first check.
            _require_unpruned(tx, selection)
        return sums, fence.units

    sums, units = executor.transact(Intent.REPORT, add_up)
    rows = executor.runtime.offload(_rows, sums, grouping)
    return Spending(grouping.by, grouping.tz, rows, units)


def _require_unpruned(tx: Transaction, selection: Selection) -> None:
    complete_from = journal_state.pruned_until(tx, journal_state.journal(tx))
    if selection.since >= min(complete_from, selection.until):
        return
    if selection.place is not None:
        created = made_at(tx, selection.place)
        if created is None or created >= complete_from:
            return
    raise HistoryPrunedError(
        f"calls before {to_datetime(complete_from).isoformat()} have been pruned, so the totals "
        "would be short; give that time, or a later one, as since"
    )


def _rows(sums: Iterable[Sum], grouping: Grouping) -> list[SpendingRow]:
    key_of = _key_maker(grouping)
    totals: dict[Key, dict[tuple[str, str], int]] = {}
    for group, figure, resource, amount in sums:
        if amount:
            figures = totals.setdefault(key_of(group), {})
            figures[figure, resource] = figures.get((figure, resource), 0) + amount
    if len(totals) > groupings.MAX_ROWS:
        raise too_large(groupings.MAX_ROWS, "rows")
    if not grouping.by:
        totals.setdefault((), {})
    in_order = sorted(totals, key=lambda key: [(part is None, part) for part in key])
    return [_row(key, totals.pop(key)) for key in in_order]


def _row(key: Key, figures: dict[tuple[str, str], int]) -> SpendingRow:
    calls, refusals = figures.pop(("calls", ""), 0), figures.pop(("refusals", ""), 0)
    by_resource: dict[str, dict[str, int]] = {"amounts": {}, "unaccounted": {}, "owed": {}}
    for (figure, resource), amount in sorted(figures.items()):
        by_resource[figure][resource] = amount
    return SpendingRow(key, calls, refusals, **by_resource)


def _key_maker(grouping: Grouping) -> Callable[[tuple[Any, ...]], Key]:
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
