"""Plans in the database: joined, moved, damaged, from a later release, and what a call costs."""

import json
from datetime import timedelta
from io import StringIO

import pytest
from sqlalchemy import create_engine, event, select, update

from budgetstore import (
    BudgetExceededError,
    BudgetStore,
    ConflictError,
    Consume,
    InvalidExportError,
    Limit,
    NotFoundError,
    SchemaTooNewError,
    models,
)
from tests.concurrency.observing import connected

MONTHLY = {"cost": Limit(100, per="month")}


@pytest.fixture
def store(budget_store):
    budget_store.define_plan("seat", MONTHLY)
    budget_store.create_budget("acme", each_child="seat", tz="Asia/Tokyo")
    budget_store.budget("acme/ann").consume({"cost": 10})
    return budget_store


@pytest.fixture
def target(tmp_path, budget_clock):
    with BudgetStore(f"sqlite:///{tmp_path}/target.db", clock=budget_clock) as target:
        target.migrate()
        yield target


def exported(store):
    store.export_to(file := StringIO())
    return file.getvalue()


def change(url, statement):
    with connected(url) as connection, connection.begin():
        connection.execute(statement)


@pytest.mark.parametrize("ending", ["commit", "rollback"])
def test_a_joined_definition_and_its_members_go_with_the_transaction(store, budget_url, ending):
    with connected(budget_url) as connection:
        joined = store.using(connection)
        joined.define_plan("seat", {"cost": 20})
        joined.define_plan("gold", {"cost": 500})
        joined.budget("acme/bob").set_plan("gold")
        joined.budget("acme/bob").consume({"cost": 300})
        getattr(connection, ending)()
    if ending == "rollback":
        for name in ("as many", "definitions again"):
            store.define_plan(name, {})
        with pytest.raises(NotFoundError):
            store.create_budget("beta", plan="gold")
    left = [store.budget(f"acme/{name}").remaining("cost") for name in ("ann", "bob")]
    assert left == ([10, 200] if ending == "commit" else [90, 100])
    assert store.verify().problems == []


@pytest.mark.budgetstore_db("postgresql")
def test_a_definition_neither_stalls_calls_nor_waits_for_them(store, budget_url):
    with connected(budget_url) as connection:
        store.using(connection).define_plan("seat", {"cost": 20})
        store.budget("acme/ann").consume({"cost": 30})
        connection.rollback()
        store.using(connection).budget("acme/ann").consume({"cost": 1})
        assert store.define_plan("seat", {"cost": 50}).revision == 2


def test_everything_moves_through_an_export(store, target, budget_clock):
    store.define_plan("free", {"cost": 15})
    store.budget("acme/ann").set_plan("free", at=budget_clock() + timedelta(hours=1))
    store.budget("acme/bob").suspend("unpaid")
    with pytest.raises(BudgetExceededError):
        store.budget("acme/cy").consume({"cost": 101})
    store.define_plan("seat", {"cost": 70})
    budget_clock.advance(1)
    store.prune(budget_clock())
    with pytest.raises(NotFoundError):
        target.budget("acme").snapshot()
    assert target.import_from(StringIO(exported(store))) > 0
    assert target.import_from(StringIO(exported(store))) == 0
    assert target.plans(history=True) == store.plans(history=True)
    for _ in range(2):
        for path in ("acme", "acme/ann", "acme/bob", "acme/cy"):
            assert target.budget(path).snapshot() == store.budget(path).snapshot()
        budget_clock.advance(3_600)
    assert target.verify().problems == store.verify().problems == []


def test_plans_alone_are_imported_and_seen_at_once(budget_store, target):
    budget_store.define_plan("seat", MONTHLY)
    with pytest.raises(NotFoundError):
        target.create_budget("acme", plan="seat")
    target.import_from(StringIO(exported(budget_store)))
    assert target.create_budget("acme", plan="seat").remaining("cost") == 100


def test_an_import_replaces_no_plan(store, target):
    mine = target.define_plan("seat", {"cost": 1})
    with pytest.raises(ConflictError, match="seat"):
        target.import_from(StringIO(exported(store)))
    assert (target.plans(), target.budgets()) == ([mine], [])


@pytest.mark.parametrize(
    ("damage", "problem"),
    [
        ({"revision": 2}, "follows no other"),
        ({"each_child": "gold"}, "not its plan's"),
        ({"name": "stool"}, "no plan 'seat'"),
    ],
)
def test_a_changed_plan_is_found_by_import_and_verify(store, target, budget_url, damage, problem):
    change(budget_url, update(models.PlanRow).values(damage))
    assert problem in store.verify().problems[0]
    with pytest.raises(InvalidExportError, match=problem):
        target.import_from(StringIO(exported(store)))


ANN = update(models.BudgetRow).where(models.BudgetRow.name == "ann").values(version=1)
LATER = [{"cost": {"leaky:60": {"amount": 5}}}, {"cost": {"month": {"amount": 5, "burst": 2}}}]


@pytest.mark.parametrize("limits", LATER, ids=json.dumps)
@pytest.mark.parametrize("where", ["budget", "plan", "terms"])
def test_a_later_kind_of_limit_stops_only_the_budgets_that_use_it(store, budget_url, where, limits):
    store.create_budget("beta").consume({"cost": 1})
    store.define_plan("seat", {"cost": 1_000})
    statements = {
        "budget": ANN.values(limits=limits),
        "terms": ANN.values(terms={"borrows": limits}),
        "plan": update(models.PlanRow).where(models.PlanRow.revision == 2).values(limits=limits),
    }
    change(budget_url, statements[where])
    stopped, admitted = store.apply([Consume("acme/ann", {"cost": 1}), Consume("beta", {"c": 1})])
    assert (type(stopped), admitted.allowed) == (SchemaTooNewError, True)
    with pytest.raises(SchemaTooNewError, match="upgrade"):
        store.budget("acme/ann").remaining("cost")


def test_a_reaper_closes_the_holds_of_the_budgets_that_it_can_read(store, budget_url, budget_clock):
    for budget in (store.budget("acme/ann"), store.create_budget("beta")):
        budget.reserve({"cost": 1}, ttl=1)
    change(budget_url, ANN.values(limits=LATER[0]))
    budget_clock.advance(2)
    with pytest.raises(SchemaTooNewError):
        store.reap_expired()
    assert [hold.budget for hold in store.holds(disposition="open")] == ["acme/ann"]


def test_a_definition_touches_no_member(store, budget_url):
    with connected(budget_url) as connection:
        versions = connection.scalars(select(models.BudgetRow.version)).all()
        store.define_plan("seat", {"cost": 1})
        assert connection.scalars(select(models.BudgetRow.version)).all() == versions


@pytest.mark.budgetstore_db("postgresql")
def test_a_warm_call_is_one_statement_and_a_cold_one_two(store, budget_url, budget_clock):
    engine, sent = create_engine(budget_url), []
    event.listen(engine, "before_cursor_execute", lambda *call: sent.append(call[2]))

    def statements(path):
        sent.clear()
        other.budget(path).consume({"cost": 1})
        return len(sent)

    with BudgetStore(engine, clock=budget_clock) as other:
        other.check()
        assert [*map(statements, ["acme/ann", "acme/ann", "acme/new", "acme/new"])] == [2, 1, 2, 1]
        store.define_plan("seat", {"cost": Limit(200, per="day")})
        statements("acme/ann")
        assert statements("acme/ann") == 1
    engine.dispose()
