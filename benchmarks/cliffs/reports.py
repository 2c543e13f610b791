"""A report of one hour, in a database of millions of calls and in one that has only that hour."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from functools import partial

from sqlalchemy import Connection, inspect

from benchmarks.filling import at_rest
from benchmarks.harness import (
    COST,
    DATABASES,
    GRANT,
    PLENTY,
    Lab,
    Row,
    afresh,
    milliseconds,
    side_by_side,
    sized,
)
from budgetstore import Authorize, BudgetStore, Commit, Consume

CALLS = sized(5_000_000)
CALLS_AN_HOUR = 2_000
HOUR = timedelta(hours=1)
START = datetime(2027, 1, 1, tzinfo=UTC)  # of the hour that is reported, with history on each side
FULL = {"since": START, "until": START + HOUR}
EMPTY = {"since": START + HOUR, "until": START + 2 * HOUR}
CUSTOMERS = 10

_HOUR = 3_600_000_000  # as stored
_TABLES = ("budgetstore_holds", "budgetstore_events")


def _calls(store: BudgetStore, **asked: object) -> int:
    total = afresh(store).spending(by=["hour", "tag:model"], **asked).total
    return total.calls + total.refusals


WORK: dict[str, Callable[[BudgetStore], int]] = {
    "Report an hour": partial(_calls, **FULL),
    "Report an empty hour": partial(_calls, **EMPTY),
    "Report a root's hour": partial(_calls, budget="saas", **FULL),
    "Report a child's hour": partial(_calls, budget="saas/0", **FULL),
    "Report a capability's hour": partial(_calls, capability_id=GRANT.capability_id, **FULL),
    "Report a tag's hour": partial(_calls, tags={"model": "model-0"}, **FULL),
    "List the holds of an hour": lambda store: len(store.holds(**FULL)),
    "List the refusals of an hour": lambda store: len(store.events(allowed=False, **FULL)),
}


def _spend_for_an_hour(url: str) -> None:
    """Real calls, of which a tenth are on a grant. Refusals add one in twenty."""
    now = START
    with BudgetStore(url, clock=lambda: now) as store:
        root = store.create_budget("saas", limits={"cost": PLENTY})
        customers = [root.child(str(number)) for number in range(CUSTOMERS)]
        for first in range(0, CALLS_AN_HOUR, 20):
            now = START + HOUR * first / CALLS_AN_HOUR
            customer = customers[first // 20 % CUSTOMERS]
            commands: list = [Consume(customer, {"cost": PLENTY + 1}, tags={"model": "model-0"})]
            for number in range(first, first + 20):
                name, tags = str(number), {"model": f"model-{number % 3}"}
                if number % 10:
                    commands += [Consume(customer, {"cost": COST}, request_id=name, tags=tags)]
                else:
                    commands += [
                        Authorize(GRANT, name, tags=tags),
                        Commit(GRANT.hold_id(name), COST),
                    ]
            store.apply(commands)


def _copy_the_hour(connection: Connection, hours: int) -> None:
    """Repeat the hour's calls, half before it and half after the empty hour that follows it.

    The counters are left as they are, since a report does not read their figures.
    """
    run = connection.exec_driver_sql
    stride = run("SELECT max(commit_index) FROM budgetstore_events").scalar_one()
    middle = hours // 2
    shift = f"(n - {middle} + CASE WHEN n > {middle} THEN 1 ELSE 0 END) * CAST({_HOUR} AS bigint)"
    changed = {name: f"{name} + n * {stride}" for name in ("commit_index", "hold_index")}
    changed |= {name: f"{name} + {shift}" for name in ("admitted_at", "closed_at", "recorded_at")}
    changed |= {name: f"{name} || '-' || n" for name in ("hold_id", "event_id", "request_id")}
    run("CREATE TEMP TABLE hours (n bigint PRIMARY KEY)")
    run(f"INSERT INTO hours VALUES {', '.join(f'({n})' for n in range(hours))}")
    for table in _TABLES:
        names = [column["name"] for column in inspect(connection).get_columns(table)]
        of_calls = "hold_id IS NOT NULL OR NOT allowed" if "allowed" in names else "TRUE"
        run(f"CREATE TEMP TABLE one AS SELECT * FROM {table} WHERE {of_calls} ORDER BY 1")
        run(f"DELETE FROM {table} WHERE {of_calls}")
        values = ", ".join(changed.get(name, name) for name in names)
        copies = f"SELECT {values} FROM hours CROSS JOIN one ORDER BY n"
        with _without_indexes(connection, table):
            run(f"INSERT INTO {table} ({', '.join(names)}) {copies}")
        run("DROP TABLE one")
    run("DROP TABLE hours")


@contextmanager
def _without_indexes(connection: Connection, table: str) -> Iterator[None]:
    """Building an index afterwards is several times as fast as adding to it row by row."""
    run = connection.exec_driver_sql
    if connection.dialect.name == "sqlite":
        listed = f"SELECT name, sql FROM sqlite_master WHERE tbl_name = '{table}'"
    else:
        run("SET LOCAL maintenance_work_mem = '512MB'")
        listed = f"SELECT indexname, indexdef FROM pg_indexes WHERE tablename = '{table}'"
    indexes = {name: sql for name, sql in run(listed) if name.startswith("ix_")}
    for name in indexes:
        run(f"DROP INDEX {name}")
    yield
    for sql in indexes.values():
        run(sql)


@contextmanager
def filled(lab: Lab, database: str, calls: int) -> Iterator[BudgetStore]:
    with lab.migrated(database) as url:
        _spend_for_an_hour(url)
        with BudgetStore(url) as store:
            with store.engine.begin() as connection:
                _copy_the_hour(connection, max(calls // CALLS_AN_HOUR, 1))
            at_rest(store)
            yield store


def short_reports(lab: Lab) -> Iterator[Row]:
    for database, title in DATABASES.items():
        with filled(lab, database, CALLS) as large, filled(lab, database, CALLS_AN_HOUR) as small:
            for name, work in WORK.items():
                if (found := work(large)) != work(small) or bool(found) == ("empty" in name):
                    raise RuntimeError(f"{name} gives the wrong calls")
                rivals = ((lambda _, work=work, s=store: work(s), 1) for store in (large, small))
                many, few = map(milliseconds, side_by_side(*rivals, rounds=5))
                yield f"{name}, in {CALLS:,} calls", title, many, f"{few} in {CALLS_AN_HOUR:,}"
