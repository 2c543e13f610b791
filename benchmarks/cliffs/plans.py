"""A seat that was idle through many revisions of its plan, against one that missed a tenth."""

from collections.abc import Iterator
from datetime import UTC, datetime, timedelta

from sqlalchemy import create_engine, event

from benchmarks.harness import COST, DATABASES, Lab, Row, milliseconds, timed
from budgetstore import Allowance, BudgetStore, Limit
from budgetstore.testing import Clock

REVISIONS = 300


def _first_call(lab: Lab, database: str, revisions: int) -> str:
    clock, statements = Clock(datetime(2027, 1, 1, 12, tzinfo=UTC)), []
    with lab.migrated(database) as url, BudgetStore(create_engine(url), clock=clock) as store:
        for day in range(revisions + 1):
            daily = Limit(100 + day, per="day"), Allowance(100 + day, per="day", rollover=500)
            store.define_plan("seat", {"cost": daily})
            if day == 0:
                seat = store.create_budget("org", each_child="seat").child("idle")
                seat.consume({"cost": COST})
            clock.advance(timedelta(days=1))
        event.listen(store.engine, "before_cursor_execute", lambda *sent: statements.append(sent))
        seconds = timed(lambda: seat.consume({"cost": COST}))
        store.engine.dispose()
    return f"{milliseconds(seconds)}, {len(statements)} statements"


def missed_revisions(lab: Lab) -> Iterator[Row]:
    for database, title in DATABASES.items():
        few, many = (_first_call(lab, database, count) for count in (REVISIONS // 10, REVISIONS))
        work = f"A seat's first call after {REVISIONS} daily revisions"
        yield work, title, many, f"{few} after {REVISIONS // 10}"
