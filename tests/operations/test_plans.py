"""No call reads through history that is not its own. The database counts the work, not a clock."""

from contextlib import contextmanager
from datetime import timedelta

import pytest
from sqlalchemy import create_engine, event

from budgetstore import (
    Authorize,
    BudgetExceededError,
    BudgetStore,
    Commit,
    Consume,
    Grant,
    Reserve,
    Reverse,
)
from tests.support.unused_database import unused_database  # noqa: F401

BUSY, QUIET = Grant("busy", max_cost_per_invocation=10), Grant("quiet", max_cost_per_invocation=10)
COST = {"cost": 1}
HISTORY = 1_000  # holds of each kind
PAGE = 5

# SQLite's virtual machine takes about ten steps to pass over a row.
STEPS_A_ROW = 10
ROWS_READ = """
SELECT sum(pg_stat_get_xact_tuples_returned(oid)) FROM pg_class WHERE relname LIKE '%%budgetstore%%'
"""


class Meter:
    """Rows that the database has looked at for an engine's transactions."""

    def __init__(self, engine):
        self.rows = 0
        if engine.name == "sqlite":
            event.listen(engine, "connect", self._count_steps)
        else:
            event.listen(engine, "begin", self._note_start)
            event.listen(engine, "commit", self._note_end)
            event.listen(engine, "rollback", self._note_end)  # of a call that wrote nothing

    def _count_steps(self, connection, _):
        def count():
            self.rows += 1

        connection.set_progress_handler(count, STEPS_A_ROW)

    def _read(self, connection):
        cursor = connection.connection.cursor()
        return cursor.execute(ROWS_READ, ()).fetchone()[0]

    def _note_start(self, connection):
        self._start = self._read(connection)

    def _note_end(self, connection):
        self.rows += self._read(connection) - self._start

    @contextmanager
    def noting(self, name, found):
        before = self.rows
        yield
        found[name] = self.rows - before


def add_history(store):
    commands = [Consume("busy", COST) for _ in range(HISTORY)]
    for number in range(HISTORY):
        grant = BUSY if number % 2 else Grant(f"grant {number}", max_cost_per_invocation=10)
        commands += [Authorize(grant, f"r{number}"), Commit(grant.hold_id(f"r{number}"), 1)]
    assert all(store.apply(commands))


def calls(store, clock, stem):
    """Each one's rows are the newest, so that a scan would have to pass all of history."""
    quiet, hold_id = store.budget("quiet"), QUIET.hold_id(stem)
    batch = [Authorize(QUIET, f"{stem} 2"), Authorize(BUSY, stem), Reverse(BUSY.hold_id(stem))]
    return {
        "authorize": lambda: store.authorize(QUIET, stem, ttl=60),
        "replay": lambda: store.authorize(QUIET, stem),
        "release": lambda: store.release(hold_id, 1, event_id=f"own id {stem}"),
        "refusal": lambda: store.authorize(QUIET, f"{stem} 1", exposure=11),
        "apply": lambda: store.apply(batch),
        "spend": lambda: quiet.spend(COST).commit(COST),
        "top_up": lambda: quiet.top_up("cost", 1, request_id=stem),
        "child": lambda: quiet.child(stem),
        "snapshot": quiet.snapshot,
        "history": lambda: quiet.history("cost"),
        "children": quiet.children,
        "hold": lambda: store.hold(hold_id),
        "usage": lambda: store.usage(QUIET),
        "usages": lambda: store.usages(limit=PAGE),
        "usages of a capability": lambda: store.usages(capability_id="quiet"),
        "events of a hold": lambda: store.events(hold_id=hold_id, limit=PAGE),
        "refusals": lambda: store.events(allowed=False, limit=PAGE),
        "top-ups": lambda: store.events(kind="top_up", limit=PAGE),
        "open holds": lambda: store.holds(disposition="open", limit=PAGE),
        "open holds of a grant": lambda: store.holds(grant=BUSY, disposition="open"),
        "refusals of a grant": lambda: store.events(grant=QUIET, allowed=False),
        "late page of a grant": lambda: store.events(grant=BUSY, after=4 * HISTORY, limit=PAGE),
        "reversed holds": lambda: store.holds(disposition="reversed", limit=PAGE),
        **{
            f"{read.__name__} by {scope}": lambda r=read, s=scope: r(limit=PAGE, **s)
            for read in (store.events, store.holds)
            for scope in ({}, {"grant": QUIET}, {"grant": BUSY}, {"budget": "quiet"})
        },
        "follow": lambda: store.follow(limit=PAGE),
        "reap_expired": lambda: store.reap_expired(clock() + timedelta(hours=1)),
        "reap_orphaned": lambda: store.reap_orphaned({}, older_than=0),
    }


# SQLite trusts old statistics, and has no setting that rules out scans.
TOO_EARLY = [
    pytest.param(when, marks=pytest.mark.budgetstore_db("postgresql"))
    for when in ("at one event", "when small")
]


@pytest.mark.parametrize("analyzed", ["never", *TOO_EARLY, "when large"])
def test_calls_do_not_read_through_other_history(budget_url, budget_store, budget_clock, analyzed):

    def analyze(when):
        if when == analyzed:
            with budget_store.engine.begin() as connection:
                connection.exec_driver_sql("ANALYZE")

    engine = create_engine(budget_url, pool_size=1)
    meter, store, found = Meter(engine), BudgetStore(engine, clock=budget_clock), {}
    store.create_budget("busy", limits={"cost": 10**6})
    analyze("at one event")
    store.create_budget("quiet", limits={"cost": 10**6})
    for number in range(12):  # enough for PostgreSQL to settle on each statement's plan
        for call in calls(store, budget_clock, f"early {number}").values():
            call()
        if number == 0:
            analyze("when small")
    budget_clock.advance(timedelta(days=1))
    store.prune(budget_clock())
    add_history(budget_store)
    budget_store.follow(limit=100_000)
    analyze("when large")
    store.check()  # SQLite loads new statistics once, which is no call's work

    for name, call in calls(store, budget_clock, "late").items():
        with meter.noting(name, found):
            call()
    engine.dispose()
    assert min(found.values()) > 0
    assert {name: rows for name, rows in found.items() if rows > HISTORY / 4} == {}


def test_a_refusal_does_not_read_through_the_expired_holds_of_others(
    budget_url, budget_store, budget_clock
):
    root = budget_store.create_budget("app")
    careless, full = root.child("careless"), root.child("full", limits=COST)
    assert all(budget_store.apply([Reserve(careless, COST, ttl=1) for _ in range(HISTORY)]))
    full.reserve(COST, ttl=3600)
    budget_clock.advance(timedelta(minutes=1))

    engine = create_engine(budget_url, pool_size=1)
    meter, store = Meter(engine), BudgetStore(engine, clock=budget_clock)
    with pytest.raises(BudgetExceededError):
        store.budget(full.path).consume(COST)
    engine.dispose()
    assert 0 < meter.rows < HISTORY / 4
