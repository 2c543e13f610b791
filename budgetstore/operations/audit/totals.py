"""Adding up budgets' counters from the journal, in a temporary database."""

import sqlite3
from collections import defaultdict
from collections.abc import Iterator

from msgspec.structs import replace

from budgetstore.operations.audit import temporary_storage
from budgetstore.operations.audit.temporary_storage import SpillingMap
from budgetstore.rules.core import shares
from budgetstore.rules.core.state import Counter, Hold, Share
from budgetstore.rules.limits import alerts
from budgetstore.storage.sums.figures import SHARE
from budgetstore.values.instants import BEGINNING, FOREVER
from budgetstore.values.limit_names import rolling_length
from budgetstore.values.paths import lineage_of
from budgetstore.values.text.jsontext import from_json, to_json

CounterId = tuple[str, str, int, int]  # budget id, resource, ends at, starts at

_UNADJUSTED = shares.NO_SHARE, 0, ""
_RUN = 64  # how many shares one row of the temporary database holds


class Totals:
    """Keeps each hold's share with its time, since the counters' windows are not yet known.

    A row is a run of one budget's shares, in order of time. Runs are indexed by their rough length.
    A run of under 16 seconds, say, can reach a window only if it starts at most that long before.
    """

    def __init__(self, scratch: sqlite3.Connection) -> None:
        self._scratch = scratch
        self._moved: dict[str, tuple[Hold | None, Hold]] = {}
        self._weight = 0
        # By counter id and `per`: what `adjust` has added up, as (share, top-up, alerts).
        self._adjusted = SpillingMap[tuple[Share, int, str]](scratch, "adjusted")
        self._unchecked = SpillingMap[CounterId](scratch, "unchecked")
        scratch.executescript(
            """
            CREATE TABLE runs (scope, resource, length INTEGER, first INTEGER, last, shares);
            CREATE INDEX runs_by_time ON runs (scope, resource, length, first, last);
            CREATE TABLE lengths (length INTEGER PRIMARY KEY);
            """
        )

    def move(self, before: Hold | None, after: Hold) -> None:
        """Record a change to a hold. Several changes to one hold are merged while in memory."""
        earlier = self._moved.get(after.hold_id)
        self._moved[after.hold_id] = (earlier[0] if earlier else before, after)
        self._weight += len(after.places) * (1 + len(after.held))
        if self._weight > temporary_storage.IN_MEMORY:
            self._flush()

    def _flush(self) -> None:
        timelines: dict[tuple[str, str], list[tuple[int, ...]]] = defaultdict(list)
        for before, after in self._moved.values():
            lineage = lineage_of(after.places)
            for resource, change in shares.tree_changes(before, after).items():
                timed = (after.admitted_at, *change)
                for place in lineage:
                    timelines[place.id, resource].append(timed)
        self.add_runs(timelines)
        self._moved, self._weight = {}, 0

    def add_runs(self, timelines: dict[tuple[str, str], list[tuple[int, ...]]]) -> None:
        """Store (time of admission, *share) tuples, given by budget id and resource."""
        runs = []
        for key, timeline in timelines.items():
            self._unchecked.put(lifetime := (*key, FOREVER, BEGINNING), lifetime)
            timeline.sort()
            for start in range(0, len(timeline), _RUN):
                run = timeline[start : start + _RUN]
                first, last = run[0][0], run[-1][0]
                # The run's duration, rounded up to a power of 16.
                length = 16 ** (((last - first).bit_length() + 3) // 4)
                runs.append((*key, length, first, last, to_json(run)))
        self._scratch.executemany("INSERT INTO runs VALUES (?, ?, ?, ?, ?, ?)", runs)
        self._scratch.executemany("REPLACE INTO lengths VALUES (?)", {run[2:3] for run in runs})

    def _sum(self, scope: str, resource: str, start: int, end: int) -> tuple[Share, int | None]:
        """Add up the shares admitted from `start` until `end`, and find the latest's time."""
        total, latest = shares.NO_SHARE, None
        for first, last, text in self._scratch.execute(
            "SELECT first, last, shares FROM lengths CROSS JOIN runs USING (length)"
            " WHERE scope = :scope AND resource = :resource"
            " AND first > :start - lengths.length AND first < :end AND last >= :start",
            {"scope": scope, "resource": resource, "start": start, "end": end},
        ):
            run = from_json(text)
            if first < start or last >= end:
                run = [timed for timed in run if start <= timed[0] < end]
            if run:
                times, a, b, c, d = zip(*run, strict=True)
                total = shares.plus(total, (sum(a), sum(b), sum(c), sum(d)))
                latest = times[-1] if latest is None else max(latest, times[-1])
        return total, latest

    def adjust(
        self,
        counter_id: CounterId,
        per: str | None = None,
        share: Share = shares.NO_SHARE,
        top_up: int = 0,
        alert: str = "",
    ) -> None:
        """Add a top-up, alert or free to a counter, or with no `per`, its window's pruned total."""
        total, raised, alerted = self._adjusted.get((counter_id, per)) or _UNADJUSTED
        alerted = alerts.marked(alerted, alert) if alert else alerted
        self._adjusted.put((counter_id, per), (shares.plus(total, share), raised + top_up, alerted))
        self._unchecked.put(counter_id, counter_id)

    def expected(self, stated: Counter) -> Counter:
        """Work out from the journal what a stored counter should be."""
        if self._moved:
            self._flush()
        counter_id = (stated.budget_id, stated.resource, stated.ends_at, stated.starts_at)
        self._unchecked.pop_record(counter_id)
        closes_at = stated.ends_at - rolling_length(stated.per)
        total, latest = self._sum(*counter_id[:2], stated.starts_at, closes_at)
        pruned, _, _ = self._adjusted.get((counter_id, None)) or _UNADJUSTED
        freed, top_up, alerted = self._adjusted.get((counter_id, stated.per)) or _UNADJUSTED
        total = shares.plus(total, shares.plus(pruned, freed))
        # `last_admitted_at` need only be an upper bound, and only a lifetime counter keeps it.
        bound = stated.last_admitted_at
        if stated.ends_at == FOREVER and latest is not None:
            bound = latest if bound is None else max(bound, latest)
        figures = dict(zip(SHARE, total, strict=True))
        return replace(stated, **figures, top_up=top_up, alerted=alerted, last_admitted_at=bound)

    def unchecked(self) -> Iterator[CounterId]:
        """List the counters that the journal implies but that were never passed to `expected`."""
        self._flush()
        return self._unchecked.records()
