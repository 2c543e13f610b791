"""A person who has left text wherever it can be left. All of it contains MARK."""

from contextlib import suppress
from datetime import UTC, datetime, timedelta

from sqlalchemy import MetaData, select

from budgetstore import Allowance, BudgetExceededError, Grant, Limit
from budgetstore.values.paths import place_of
from tests.operations.history import exported

MARK = "zebra"
TAGS = {f"{MARK}-key": f"{MARK}-value"}
GRANT = Grant("search", max_total_cost=1_000)
ROOT, CHILD = f"{MARK}:100%", f"org/{MARK}"
TODAY = datetime(2030, 5, 16, tzinfo=UTC)  # what came before is pruned
LONG = f"{MARK}-".ljust(255, "x")


def join(store, path):
    limits = {
        "cost": [Limit(100, per="day", alert_at=(1,)), Limit(2, per="hour", enforce=False)],
        "tokens": Allowance(10, per="month", alert_below=(5,)),
        "bytes": [500, Limit(400, rolling=timedelta(hours=1))],
    }
    parent, _, name = path.rpartition("/")
    return (store.budget(parent).child if parent else store.create_budget)(name, limits=limits)


def live(store, clock, path):
    store.define_plan("seat", {"cost": 20})
    org = store.create_budget("org", limits={"cost": [10_000, Limit(900, per="month")]})
    other = store.create_budget("other", limits={"cost": 50})
    person = join(store, path)
    person.consume({"cost": 1, "bytes": 1}, request_id=f"{MARK}-pruned")
    clock.advance(timedelta(days=1))
    store.prune(clock())
    org.child("bob").consume({"cost": 2}, request_id="bob's", tags={"who": "bob"})

    person.credit("tokens", 4, request_id=f"{MARK}-spent-pack", priority=1)
    person.credit("tokens", 30, request_id=f"{MARK}-pack", priority=200)
    person.credit("tokens", 5, request_id=f"{MARK}-chargeback", priority=300)
    person.top_up("cost", 5, request_id=f"{MARK}-boost", per="day")
    person.revoke(f"{MARK}-chargeback")
    person.revoke(f"{MARK}-boost")
    person.set_limits({"cost": 300}, event_id=f"{MARK}-limits")

    person.reserve({"cost": 1}, request_id=f"{MARK}-paid").release()
    hold = person.spend({"cost": 5, "tokens": 9}, request_id=f"{MARK}-paid", tags=TAGS)
    hold.grow({"cost": 1}, event_id=f"{MARK}-grow")
    with suppress(BudgetExceededError):
        hold.grow({"cost": 999})
    hold.commit({"cost": 6, "tokens": 60}, overage="charge", tags={"late": MARK})
    person.credit("tokens", 40, request_id=f"{MARK}-pays-debt")
    store.correct(hold.id, {"tokens": 50}, event_id=f"{MARK}-refund", reason=f"{MARK} asked")

    team = person.child(f"{MARK}-team", each_child="seat")
    store.budget(f"{team.path}/{MARK}-agent").consume({"cost": 3}, also=[other], tags=TAGS)
    deep = team.child(LONG).child(LONG)
    deep.consume({"cost": 1}, request_id=f"{MARK}-deep")
    deep.cancel()
    team.suspend(f"{MARK} misbehaved", event_id=f"{MARK}-suspension")

    other.consume({"cost": 4, "bytes": 9}, request_id=f"{MARK}-also", also=[person], tags=TAGS)
    other.free({"bytes": 2}, request_id=f"{MARK}-deleted", also=[person])
    with suppress(BudgetExceededError):
        other.consume({"cost": 999}, request_id=f"{MARK}-refused", also=[person], tags=TAGS)
    store.spend(GRANT, f"{MARK}-grant", exposure=8, budget=person, tags=TAGS).commit(7)
    store.authorize(GRANT, f"{MARK}-denied", exposure=2_000, budget=person, event_id=f"{MARK}-no")
    return person


def traces(store, *paths):
    """Where the mark, or the digest that is a budget's id, is still to be found."""
    sought, tables = [MARK, *(place_of(path).id for path in paths)], MetaData()
    with store.engine.connect() as connection:
        tables.reflect(connection)
        cells = [
            (f"{table.name}.{name}", repr(value))
            for table in tables.sorted_tables
            for row in connection.execute(select(table)).mappings()
            for name, value in row.items()
        ]
    cells += [("export", line) for line in exported(store).splitlines()]
    return [(where, text) for where, text in cells if any(each in text for each in sought)]


def bystanders(store):
    """All that the erasure must leave as it was."""
    budgets = [store.budget(path) for path in ("org", "org/bob", "other")]
    seen = [(budget.snapshot(), budget.history("cost")) for budget in budgets]
    totals = [[*store.spending(by=["day"], budget=each, since=TODAY)] for each in (None, *budgets)]
    return (
        seen,
        totals,
        store.usages(),
        store.holds(budget="org/bob"),
        store.events(budget="org/bob"),
    )


def amounts(events):
    return {
        event.key: (event.kind, event.recorded_at, event.exposure, event.realized, event.owed)
        for event in events
        if event.kind != "budget_erased"
    }
