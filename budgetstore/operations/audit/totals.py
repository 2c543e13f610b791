"""Trees' counters as the journal adds them up, kept in scratch space."""

import sqlite3
from collections import defaultdict
from collections.abc import Iterator

from msgspec.structs import replace

from budgetstore.operations.audit import temporary_storage as limits
from budgetstore.rules.core import shares
from budgetstore.rules.core.state import Counter, Hold, Share
from budgetstore.rules.limits import alerts
from budgetstore.values.instants import BEGINNING, FOREVER
from budgetstore.values.limit_names import lag
from budgetstore.values.paths import lineage_of
from budgetstore.values.text.jsontext import from_json, to_json

Where = tuple[str, str, int, int]  # budget id, resource, ends at, starts at

_FIGURES = ("consumed", "reserved", "unaccounted", "owed")
_RUN = 64  # shares


class Totals:
    """Shares are kept by their instant of admission, since the windows are named only later.

    A row is a run of one budget's shares, in order of time. Runs are indexed by roughly how long
    they last, which says how early one can start and still reach into a window.
    """

    def __init__(self, scratch: sqlite3.Connection) -> None:
        self._scratch = scratch
        self._moved: dict[str, tuple[Hold | None, Hold]] = {}
        self._weight = 0
        scratch.executescript(
            """
            CREATE TABLE runs (scope, resource, length INTEGER, first INTEGER, last, shares);
            CREATE INDEX runs_by_time ON runs (scope, resource, length, first, last);
            CREATE TABLE lengths (length INTEGER PRIMARY KEY);
            CREATE TABLE marks (
                scope, resource, ends_at, starts_at, per,
                consumed, reserved, unaccounted, owed, top_up, alert
            );
            CREATE INDEX marks_by_counter ON marks (scope, resource, ends_at, starts_at);
            CREATE TABLE checked (scope, resource, ends_at, starts_at);
            """
        )

    def move(self, before: Hold | None, after: Hold) -> None:
        """Note a hold's step. Steps that follow each other closely are added up as one."""
        earlier = self._moved.get(after.hold_id)
        self._moved[after.hold_id] = (earlier[0] if earlier else before, after)
        self._weight += len(after.places) * (1 + len(after.held))
        if self._weight > limits.IN_MEMORY:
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
        """Add shares, each after its instant of admission, by budget id and resource."""
        runs = []
        for key, timeline in timelines.items():
            timeline.sort()
            for start in range(0, len(timeline), _RUN):
                run = timeline[start : start + _RUN]
                first, last = run[0][0], run[-1][0]
                length = 16 ** (((last - first).bit_length() + 3) // 4)  # rounded up
                runs.append((*key, length, first, last, to_json(run)))
        self._scratch.executemany("INSERT INTO runs VALUES (?, ?, ?, ?, ?, ?)", runs)
        self._scratch.executemany("REPLACE INTO lengths VALUES (?)", {run[2:3] for run in runs})

    def _sum(self, scope: str, resource: str, start: int, end: int) -> tuple[Share, int | None]:
        """The shares that were admitted in this time, and when the last of them was."""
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

    def mark(
        self,
        where: Where,
        per: str | None = None,
        share: Share = shares.NO_SHARE,
        top_up: int = 0,
        alert: str = "",
    ) -> None:
        """Add what is not a retained hold's. With no `per`, to each counter of that span."""
        row = (*where, per, *share, top_up, alert)
        self._scratch.execute("INSERT INTO marks VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", row)

    def expected(self, stated: Counter) -> Counter:
        """The counter as the journal has it."""
        if self._moved:
            self._flush()
        where = (stated.budget_id, stated.resource, stated.ends_at, stated.starts_at)
        self._scratch.execute("INSERT INTO checked VALUES (?, ?, ?, ?)", where)
        closes_at = stated.ends_at - lag(stated.per)
        total, latest = self._sum(*where[:2], stated.starts_at, closes_at)
        top_up, alerted = 0, ""
        for a, b, c, d, raised, alert in self._scratch.execute(
            f"SELECT {', '.join(_FIGURES)}, top_up, alert FROM marks"
            " WHERE scope = ? AND resource = ? AND ends_at = ? AND starts_at = ?"
            " AND coalesce(per = ?, TRUE) ORDER BY rowid",
            (*where, stated.per),
        ):
            total = shares.plus(total, (a, b, c, d))
            top_up += raised
            alerted = alerts.marked(alerted, alert) if alert else alerted
        # It only has to be an upper bound, and only the lifetime counter keeps it.
        bound = stated.last_admitted_at
        if stated.ends_at == FOREVER and latest is not None:
            bound = latest if bound is None else max(bound, latest)
        figures = dict(zip(_FIGURES, total, strict=True))
        return replace(stated, **figures, top_up=top_up, alerted=alerted, last_admitted_at=bound)

    def unchecked(self) -> Iterator[Where]:
        """The counters that the journal needs and `expected` was never asked for."""
        self._flush()
        yield from self._scratch.execute(
            "SELECT DISTINCT scope, resource, ?, ? FROM runs"
            " UNION SELECT scope, resource, ends_at, starts_at FROM marks"
            " EXCEPT SELECT * FROM checked",
            [FOREVER, BEGINNING],
        )
