"""Trees' counters as the journal adds them up, kept in scratch space."""

import sqlite3
from collections.abc import Iterator
from itertools import count

from msgspec.structs import replace

from budgetstore.operations import scratch as limits
from budgetstore.rules.core import shares
from budgetstore.rules.core.state import Counter, Hold, Share
from budgetstore.rules.limits import alerts
from budgetstore.values.instants import BEGINNING, FOREVER
from budgetstore.values.limit_names import lag
from budgetstore.values.paths import lineage_of

Where = tuple[str, str, int, int]  # budget id, resource, ends at, starts at

_FIGURES = ("consumed", "reserved", "unaccounted", "owed")
# In halves, since a damaged journal can add up to more than SQLite's integers hold.
_SUMS = ", ".join(f"sum({name} >> 32), sum({name} & 0xffffffff)" for name in _FIGURES)


class Totals:
    """Shares are kept by their instant of admission, since the windows are named only later."""

    def __init__(self, scratch: sqlite3.Connection) -> None:
        self._scratch = scratch
        self._moved: dict[str, tuple[Hold | None, Hold]] = {}
        self._weight = 0
        self._serials = count()
        scratch.executescript(
            """
            CREATE TABLE shares (
                scope, resource, at, serial, consumed, reserved, unaccounted, owed,
                PRIMARY KEY (scope, resource, at, serial)
            ) WITHOUT ROWID;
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
        self._scratch.executemany(
            "INSERT INTO shares VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
            (
                (place.id, resource, after.admitted_at, next(self._serials), *change)
                for before, after in self._moved.values()
                for resource, change in shares.tree_changes(before, after).items()
                for place in lineage_of(after.places)
            ),
        )
        self._moved, self._weight = {}, 0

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
        latest, *halves = self._scratch.execute(
            f"SELECT max(at), {_SUMS} FROM shares"
            " WHERE scope = ? AND resource = ? AND at < ? AND at >= ?",
            (*where[:2], stated.ends_at - lag(stated.per), stated.starts_at),
        ).fetchone()
        total, top_up, alerted = shares.NO_SHARE, 0, ""
        if latest is not None:
            a, b, c, d = ((halves[at] << 32) + halves[at + 1] for at in range(0, 8, 2))
            total = a, b, c, d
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
            "SELECT DISTINCT scope, resource, ?, ? FROM shares"
            " UNION SELECT scope, resource, ends_at, starts_at FROM marks"
            " EXCEPT SELECT * FROM checked",
            [FOREVER, BEGINNING],
        )
