"""Ranking budgets by how much of their tightest limit they have used.

Each budget gets a quick upper bound on that share. Snapshots are then taken from the highest bound
down, until no other budget could make the list. A store remembers the bounds of a large ranking,
and next time works out again only those that an event or the clock has changed.
"""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import partial
from heapq import heapify, heappop

from budgetstore.operations.reports.snapshots import snapshots_of
from budgetstore.rules import fullness
from budgetstore.rules.core.state import Fence
from budgetstore.rules.core.terms import NO_TERMS, Calendar, Plans, Terms
from budgetstore.storage.queries import budgets, changes, plans
from budgetstore.storage.rows.tables import Row
from budgetstore.storage.transaction import Intent, Transaction
from budgetstore.values.instants import to_instant
from budgetstore.values.paths import Place, place_of
from budgetstore.values.records import Snapshot
from budgetstore.values.searches import Search
from budgetstore.vocabulary import ERASED
from budgetstore.work.executor import Executor

WORTH_KEEPING = 200  # budgets; a smaller ranking is quick to make again
_EVENTS_FOR_A_BUDGET = 50  # with more unseen events than this for each, a ranking starts again
_AT_ONCE = 400  # budgets

# Minus a budget's share, so that the fullest sorts first; its path; and when the clock may make the
# share wrong. The garbage collector soon stops scanning a plain tuple, but never a named one.
Entry = tuple[float, str, int]


@dataclass
class Bounds:
    at: int
    generation: int
    size: int = 0  # how many budgets there were, when all were last read
    mark: changes.Mark | None = None
    entries: dict[str, Entry] = field(default_factory=dict)  # by path
    # Each parent's calendar and its count of changes. A change moves its idle children's windows.
    calendars: dict[str, tuple[Calendar, int]] = field(default_factory=dict)


def fullest(executor: Executor, search: Search, limit: int) -> list[Snapshot]:
    memory, key = executor.context.memory.reports, ("bounds", search.top)
    old = memory.copy().get(key)
    bounds = executor.transact(Intent.REPORT, partial(_read, executor, search.top, old))
    waiting = _chosen(bounds.entries.values(), search)
    heapify(waiting)
    best: list[tuple[Entry, Snapshot]] = []
    while waiting and (len(best) < limit or waiting[0] < best[-1][0]):
        batch = {e[1]: e for e in (heappop(waiting) for _ in range(min(limit, len(waiting))))}
        for snapshot in snapshots_of(executor, [*map(place_of, batch)], None):
            entry = bounds.entries[snapshot.path] = _exact(snapshot, batch[snapshot.path])
            if entry[0]:
                best.append((entry, snapshot))
        best = sorted(best, key=lambda each: each[0])[:limit]
    if bounds.mark and bounds.size >= WORTH_KEEPING:
        memory.put(key, bounds, 2 * len(bounds.entries))
    return [snapshot for _, snapshot in best]


def _chosen(entries: Iterable[Entry], search: Search) -> list[Entry]:
    slashes = (search.depth or 0) - 1
    found = [e for e in entries if e[0] and (slashes < 0 or e[1].count("/") == slashes)]
    if search.letters:
        has_letters = re.compile(search.pattern).search
        return [entry for entry in found if has_letters(entry[1], entry[1].rfind("/") + 1)]
    return found


def _exact(snapshot: Snapshot, bound: Entry) -> Entry:
    """Catching up may have begun periods that the stored rows lack, so their resets count too."""
    tightest = None if snapshot.cancelled else snapshot.tightest
    windows = (window for each in snapshot.resources.values() for window in each.windows)
    resets = (to_instant(w.resets_at) for w in windows if w.resets_at and w.scope == snapshot.path)
    return -tightest[1].share if tightest else 0, snapshot.path, min([bound[2], *resets])


def _read(
    executor: Executor, top: Place | None, old: Bounds | None, tx: Transaction, fence: Fence
) -> Bounds:
    every_plan, now = plans.every(tx), executor.context.now()

    def work_out(bounds: Bounds, ids: dict[str, str]) -> bool:
        paths = sorted(ids)  # so that parents come first
        bounder = _Bounder(bounds, top, every_plan, paths)
        for start in range(0, len(paths), _AT_ONCE):
            rows = budgets.with_counters(tx, [ids[p] for p in paths[start : start + _AT_ONCE]], now)
            executor.runtime.offload(bounder.add, *rows)
        return not bounder.saw_a_calendar_move

    news = None
    if old and old.mark and old.generation == fence.generation and old.at <= now:
        news = changes.since(tx, old.mark)
    if old and news and news[0].about <= _EVENTS_FOR_A_BUDGET * old.size:
        unseen, mark = news
        paths = changes.budgets_changed(tx, unseen)
        paths.update(path for _, path, until in old.entries.values() if until <= now)
        inside = (place for place in map(place_of, paths) if top is None or top in place.lineage)
        kept = Bounds(now, old.generation, old.size, mark, {**old.entries}, {**old.calendars})
        above = top.lineage if top else ()
        ids = {each.path: each.id for place in (*inside, *above) for each in place.lineage}
        if work_out(kept, ids):
            return kept
    ids = budgets.ids_by_path(tx, top)
    mark_now = changes.mark(tx) if len(ids) >= WORTH_KEEPING else None
    work_out(bounds := Bounds(now, fence.generation, len(ids), mark_now), ids)
    return bounds


class _Bounder:
    """Works out budgets' entries. It must be given each budget's ancestors before the budget."""

    saw_a_calendar_move = False

    def __init__(
        self, bounds: Bounds, top: Place | None, every_plan: Plans, paths: list[str]
    ) -> None:
        self._bounds, self._plans, self._above = bounds, every_plan, top.ancestors if top else ()
        self._parents = {path.rpartition("/")[0]: NO_TERMS for path in paths}
        self._lagging: set[str] = set()  # budgets that have missed a change of calendar

    def add(self, budget_rows: Sequence[Row], counter_rows: Sequence[Row]) -> None:
        bounds = self._bounds
        for node, counters in budgets.states(budget_rows, counter_rows):
            path, terms = node.place.path, node.terms
            self._note_calendar(path, terms)
            is_closed = node.cancelled or ERASED in node.suspension
            if is_closed or not counters or node.place in self._above:
                bounds.entries.pop(path, None)
                continue
            share = fullness.FULL
            if path not in self._lagging:
                share = fullness.highest_share(node, counters, self._plans, bounds.at)
            bounds.entries[path] = -share, path, fullness.next_change(node, counters, bounds.at)

    def _note_calendar(self, path: str, terms: Terms) -> None:
        calendars, parent = self._bounds.calendars, path.rpartition("/")[0]
        if path in self._parents:
            self._parents[path] = Terms(calendar=terms.calendar, moves=terms.moves)
        if path in calendars and calendars[path] != (terms.calendar, terms.moves):
            self.saw_a_calendar_move = True
        if parent:
            above = self._parents[parent]
            calendars[parent] = above.calendar, above.moves
            if parent in self._lagging or terms.lag_calendar_of(above):
                self._lagging.add(path)
