"""Where the money went: calls added up by period, budget, grant and tag."""

from collections import Counter
from dataclasses import replace
from heapq import nlargest

from budgetstore.errors import HistoryPrunedError
from budgetstore.operations.reports.report import Key, Spending, SpendingRow, default_resource
from budgetstore.operations.reports.totals import CALLS, REFUSALS, Adder, Totals
from budgetstore.rules.core.state import Fence
from budgetstore.storage.queries import journal_state
from budgetstore.storage.queries.spending import made_at, too_large
from budgetstore.storage.transaction import Intent, Transaction
from budgetstore.values import groupings
from budgetstore.values.groupings import BUDGET, PERIODS, Grouping, Selection, Top
from budgetstore.values.instants import to_datetime
from budgetstore.values.paths import place_of
from budgetstore.values.units import Resources
from budgetstore.work.executor import Executor

_ONE_BY_ONE = 50  # up to this many top budgets are each added up by period through their own index


def spending(
    executor: Executor, selection: Selection, grouping: Grouping, top: Top | None = None
) -> Spending:
    adder = Adder(executor)

    def add_up(tx: Transaction, fence: Fence) -> tuple[Totals, list[Key] | None, Resources]:
        _require_unpruned(tx, selection)
        if top is None:
            totals, largest = adder.totals(tx, selection, grouping), None
        else:
            totals, largest = _of_the_largest(tx, adder, selection, grouping, top)
        if tx.joined or not tx.repository.reads_one_instant:
            # The sums may lack calls that a prune removed after the first check.
            _require_unpruned(tx, selection)
        return totals, largest, fence.units

    totals, largest, units = executor.transact(Intent.REPORT, add_up)
    rows = executor.runtime.offload(_rows, totals, grouping, largest)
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


def _of_the_largest(
    tx: Transaction, adder: Adder, selection: Selection, grouping: Grouping, top: Top
) -> tuple[Totals, list[Key]]:
    """Totals that have the top spenders' rows, and those spenders' keys without any period."""
    names = tuple(name for name in grouping.by if name not in PERIODS)
    if grouping.periods and (BUDGET not in names or top.count > _ONE_BY_ONE):
        totals = adder.totals(tx, selection, grouping)
        overall: Totals = {name: Counter() for name in totals}
        for name, amounts in totals.items():
            for key, amount in amounts.items():
                overall[name][_spender(key, grouping)] += amount
        return totals, _largest(overall, top)
    overall = adder.totals(tx, selection, replace(grouping, by=names, tz="UTC"))
    largest = _largest(overall, top)
    if not (grouping.periods and largest):
        return {
            name: {k: by[k] for k in largest if k in by} for name, by in overall.items()
        }, largest
    # A row for every budget in every period could be far too many.
    places = [*{place_of(key[names.index(BUDGET)]) for key in largest}]
    return adder.totals(tx, selection, grouping, places), largest


def _spender(key: Key, grouping: Grouping) -> Key:
    return tuple(part for name, part in zip(grouping.by, key, strict=True) if name not in PERIODS)


def _largest(totals: Totals, top: Top) -> list[Key]:
    resource = top.resource or default_resource({name for _, name in totals if name})
    spent = totals.get(("amounts", resource) if resource else CALLS, {})
    if resource and (unaccounted := totals.get(("unaccounted", resource))):
        spent = Counter(spent)
        spent.update(unaccounted)
    # Comparing bare numbers first is several times as quick as sorting every key.
    enough = 2 * top.count
    while True:
        least = min(nlargest(enough, spent.values()), default=0)
        found = sorted((-n, key) for key, n in spent.items() if n >= least and None not in key)
        if len(found) >= top.count or enough >= len(spent):
            return [key for _, key in found[: top.count]]
        enough *= 8


def _rows(totals: Totals, grouping: Grouping, largest: list[Key] | None) -> list[SpendingRow]:
    by_key: dict[Key, dict[tuple[str, str], int]] = {} if grouping.by else {(): {}}
    for name, amounts in totals.items():
        for key, amount in amounts.items():
            by_key.setdefault(key, {})[name] = amount
    if len(by_key) > groupings.MAX_ROWS:
        raise too_large(groupings.MAX_ROWS, "rows")
    in_order = sorted(by_key, key=lambda key: [(part is None, part) for part in key])
    if largest is not None:
        of_spender: dict[Key, list[Key]] = {spender: [] for spender in largest}
        for key in in_order:
            of_spender.get(_spender(key, grouping), []).append(key)
        in_order = [key for keys in of_spender.values() for key in keys]
    return [_row(key, by_key.pop(key)) for key in in_order]


def _row(key: Key, figures: dict[tuple[str, str], int]) -> SpendingRow:
    calls, refusals = figures.pop(CALLS, 0), figures.pop(REFUSALS, 0)
    by_resource: dict[str, dict[str, int]] = {"amounts": {}, "unaccounted": {}, "owed": {}}
    for (figure, resource), amount in sorted(figures.items()):
        by_resource[figure][resource] = amount
    return SpendingRow(key, calls, refusals, **by_resource)
