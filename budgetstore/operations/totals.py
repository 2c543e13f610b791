"""Trees' counters as the journal adds them up, kept in scratch space."""

import sqlite3
from collections.abc import Iterator

from budgetstore.operations import scratch as limits
from budgetstore.rules.core import shares
from budgetstore.rules.core.state import Counter, Hold, Share
from budgetstore.rules.limits.periods import MINUTE
from budgetstore.values.instants import BEGINNING, FOREVER
from budgetstore.values.paths import lineage_of

CounterKey = tuple[str, str, int, int]  # budget id, resource, ends at, starts at
_KEY = "scope = ? AND resource = ? AND ends_at = ? AND starts_at = ?"


class Totals:
    """Shares are summed by minute, since windows begin on whole minutes and are named later."""

    def __init__(self, scratch: sqlite3.Connection) -> None:
        self._scratch = scratch
        self._recent: dict[tuple[str, str, int], Share] = {}
        scratch.executescript(
            """
            CREATE TABLE shares (scope, resource, minute, consumed, reserved, unaccounted);
            CREATE INDEX shares_by_minute ON shares (scope, resource, minute);
            CREATE TABLE marks (
                scope, resource, ends_at, starts_at, consumed, unaccounted, top_up, percent
            );
            CREATE INDEX marks_by_counter ON marks (scope, resource, ends_at, starts_at);
            CREATE TABLE checked (scope, resource, ends_at, starts_at);
            """
        )

    def move(self, before: Hold | None, after: Hold) -> None:
        minute = after.admitted_at - after.admitted_at % MINUTE
        changes = shares.tree_changes(before, after).items()
        for place in lineage_of(after.places):
            for resource, change in changes:
                key = (place.id, resource, minute)
                self._recent[key] = shares.plus(self._recent.get(key, shares.NO_SHARE), change)
        if len(self._recent) > limits.IN_MEMORY:
            self._flush()

    def _flush(self) -> None:
        # As text, since a damaged journal can add up to more than SQLite's integers hold.
        rows = [(*key, *map(str, share)) for key, share in self._recent.items()]
        self._scratch.executemany("INSERT INTO shares VALUES (?, ?, ?, ?, ?, ?)", rows)
        self._recent.clear()

    def mark(
        self,
        key: CounterKey,
        consumed: int = 0,
        unaccounted: int = 0,
        top_up: int = 0,
        percent: int = 0,
    ) -> None:
        """Add what is not a retained hold's: a checkpoint, a top-up or an alert."""
        row = (*key, consumed, unaccounted, top_up, percent)
        self._scratch.execute("INSERT INTO marks VALUES (?, ?, ?, ?, ?, ?, ?, ?)", row)

    def expected(self, stated: Counter) -> Counter:
        """The counter as the journal has it."""
        if self._recent:
            self._flush()
        key = stated[:4]
        self._scratch.execute("INSERT INTO checked VALUES (?, ?, ?, ?)", key)
        total, latest, top_up, alerted = shares.NO_SHARE, stated.last_admitted_at, 0, []
        for minute, consumed, reserved, unaccounted in self._scratch.execute(
            "SELECT minute, consumed, reserved, unaccounted FROM shares"
            " WHERE scope = ? AND resource = ? AND minute < ? AND minute >= ?",
            key,
        ):
            total = shares.plus(total, (int(consumed), int(reserved), int(unaccounted)))
            if stated.ends_at == FOREVER:
                latest = minute if latest is None else max(latest, minute)
        for consumed, unaccounted, raised, percent in self._scratch.execute(
            f"SELECT consumed, unaccounted, top_up, percent FROM marks WHERE {_KEY} ORDER BY rowid",
            key,
        ):
            total = shares.plus(total, (consumed, 0, unaccounted))
            top_up += raised
            alerted += [str(percent)] if percent else []
        return Counter(
            *key, *total, stated.per, stated.window_limit, top_up, ",".join(alerted), latest
        )

    def unchecked(self) -> Iterator[CounterKey]:
        """The counters that the journal needs and `expected` was never asked for."""
        self._flush()
        yield from self._scratch.execute(
            "SELECT scope, resource, ?, ? FROM shares"
            " UNION SELECT scope, resource, ends_at, starts_at FROM marks"
            " EXCEPT SELECT * FROM checked",
            [FOREVER, BEGINNING],
        )
