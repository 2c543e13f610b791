"""A month of very many customers, made quickly by copying the rows of a hundred real ones."""

import random
from contextlib import suppress
from datetime import UTC, datetime, timedelta

from sqlalchemy import Connection, text

from benchmarks.filling import at_rest
from benchmarks.harness import PLENTY
from budgetstore import Allowance, BudgetExceededError, BudgetStore, Limit, models
from budgetstore.testing import Clock
from budgetstore.values.paths import place_of

ROOT = "saas"
GIANT = f"{ROOT}/giant"  # is not copied, and so gets its calls from every copy: a tenth of all
CUSTOMERS, CALLS, DAYS = 100, 1_000, 29  # in one copy
MODELS = ("gpt-5", "gpt-5-mini", "claude-sonnet", "claude-haiku", "gemini-flash")
PLANS = {
    "free": {"cost": [Limit(600, per="month", alert_at=[80]), Limit(300, per="day")]},
    "team": {"cost": Limit(500, per="month", per_seat=True, alert_at=[80])},
    "prepaid": {"cost": Allowance(400, per="month", rollover=200, alert_below=[50])},
}
_TABLES = (models.BudgetRow, models.CounterRow, models.HoldRow, models.EventRow, models.MentionRow)
_RENAMED = {"budget_id", "name", "path", "budget", "hold_id", "event_id", "request_id"}


def customer(number: int, copy: int = 0) -> str:
    return f"{ROOT}/customer-{number:02}-{copy:04}"


def anyone(chance: random.Random, copies: int) -> str:
    is_giant = chance.random() < 0.1
    return GIANT if is_giant else customer(chance.randrange(CUSTOMERS), chance.randrange(copies))


def request_id(number: int, copy: int = 0) -> str:
    return f"request-{number}-of-{copy:04}"


def fill(url: str, copies: int) -> None:
    """The month ends now, and every copy's calls are spread through it in order of commit index."""
    clock = Clock(datetime.now(UTC) - timedelta(days=DAYS))
    with BudgetStore(url, clock=clock) as store:
        _live_a_month(store, clock)
        with store.engine.begin() as connection:
            _multiply(connection, copies)
        at_rest(store)


def _live_a_month(store: BudgetStore, clock: Clock) -> None:
    chance, signed_up = random.Random(1), clock()
    for name, limits in PLANS.items():
        store.define_plan(name, limits)
    root = store.create_budget(ROOT)
    giant = root.child("giant", limits={"cost": Limit(PLENTY, per="month")})
    customers = []
    for number in range(CUSTOMERS):
        plan, anchor = [*PLANS][number % 3], signed_up - timedelta(days=number % 28)
        name = place_of(customer(number)).name
        customers.append(root.child(name, plan=plan, anchor=anchor, seats=1 + number % 5))
        if plan == "prepaid" and number % 2:
            customers[-1].credit("cost", 500, request_id="pack")
    admitted = 0
    while admitted < CALLS:
        clock.set(signed_up + timedelta(days=DAYS) * admitted / CALLS)
        budget = giant if admitted % 10 == 0 else customers[int(CUSTOMERS * chance.random() ** 1.5)]
        amounts = {"cost": chance.randrange(1, 90), "tokens": chance.randrange(9_000)}
        asked = {"request_id": request_id(chance.getrandbits(64) if admitted else 0)}
        asked["tags"] = {"model": chance.choice(MODELS), "feature": chance.choice("abc")}
        with suppress(BudgetExceededError):
            if admitted % 10 == 1:
                budget.spend(amounts, **asked).commit(amounts)
            else:
                budget.consume(amounts, **asked)
            admitted += 1


def _multiply(connection: Connection, copies: int) -> None:
    run, is_postgres = connection.exec_driver_sql, connection.dialect.name == "postgresql"
    _list_the_copies(connection, copies)
    run("SET maintenance_work_mem = '512MB'" if is_postgres else "PRAGMA cache_size = -1000000")
    tables = [model.__table__ for model in _TABLES]
    for table in reversed(tables):
        run(f"CREATE TEMPORARY TABLE real_{table.name} AS SELECT * FROM {table.name}")
        run(f"DELETE FROM {table.name}")
    for table in tables:
        indexes = [each for each in table.indexes if is_postgres or "unnumbered" not in each.name]
        for index in indexes:
            index.drop(connection)
        run(_copying(table, copies, is_postgres))
        for index in indexes:
            index.create(connection)
    if is_postgres:
        last = "SELECT max(commit_index) FROM budgetstore_events"
        run(f"SELECT setval('budgetstore_events_commit_index_seq', ({last}))")


def _list_the_copies(connection: Connection, copies: int) -> None:
    pairs = [(customer(n), customer(n, c), c) for n in range(CUSTOMERS) for c in range(copies)]
    pairs += [(ROOT, ROOT, 0), *((GIANT, GIANT, copy) for copy in range(copies))]
    rows = [
        {"old": place_of(old).id, "new": place_of(new).id, "path": old, "copy": copy}
        | {"suffix": f"-{copy:04}"}
        for old, new, copy in pairs
    ]
    columns = "old text, new text, path text, copy integer, suffix text"
    connection.execute(text(f"CREATE TEMPORARY TABLE copies ({columns})"))
    connection.execute(text("INSERT INTO copies VALUES (:old, :new, :path, :copy, :suffix)"), rows)


def _copying(table, copies: int, is_postgres: bool) -> str:
    """ROOT and GIANT keep one row of each kind but their calls, with the figures of every copy."""

    def value(name: str) -> str:
        if name in ("commit_index", "hold_index"):
            return f"t.{name} * {copies} + c.copy"
        if name in ("consumed", "reserved"):
            return f"t.{name} * CASE WHEN c.path IN ('{ROOT}', '{GIANT}') THEN {copies} ELSE 1 END"
        if name not in {*_RENAMED, "details"}:
            return f"t.{name}"
        renamed = f"replace(replace(CAST(t.{name} AS text), c.old, c.new), '-0000', c.suffix)"
        return f"CAST({renamed} AS jsonb)" if is_postgres and name == "details" else renamed

    names = [column.name for column in table.columns]
    is_copied = f"c.copy = 0 OR c.path <> '{GIANT}'"
    if "budget" in table.c:
        chosen = f"c.path = t.budget WHERE {is_copied} OR t.hold_id IS NOT NULL ORDER BY 1"
    elif "budget_id" in table.c:
        chosen = f"c.old = t.budget_id WHERE {is_copied} ORDER BY c.copy"
    else:  # mentions, which only the customers' packs have
        chosen = f"c.path = '{customer(0)}'"
    return (
        f"INSERT INTO {table.name} ({', '.join(names)}) SELECT {', '.join(map(value, names))} "
        f"FROM real_{table.name} AS t JOIN copies AS c ON {chosen}"
    )
