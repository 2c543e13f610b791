"""What an application's listeners must not be able to make of a charge when something fails."""

from contextvars import ContextVar

import pytest
from sqlalchemy import create_engine, event, text

from budgetstore import BudgetStore, BusyError

pytestmark = pytest.mark.budgetstore_db("postgresql")
TENANTS = ("red", "blue")


@pytest.fixture
def engine(budget_url):
    engine = create_engine(budget_url)
    yield engine
    engine.dispose()


def test_a_write_stands_when_a_listener_then_meets_a_database_error(engine, budget_store):
    acme, failures = budget_store.create_budget("acme", limits={"cost": 100}), [1]

    @event.listens_for(engine, "after_cursor_execute")
    def audit(_connection, _cursor, statement, *_):
        if "budgetstore_write" in statement and failures and failures.pop():
            with budget_store.engine.connect() as other:
                other.execute(text("SELECT 1 / 0"))

    with BudgetStore(engine) as store:
        assert store.budget("acme").consume({"cost": 10})
    assert (failures, acme.remaining("cost")) == ([], 90)


def test_tenants_whose_holds_share_an_id_each_get_their_delayed_settlement(
    empty_postgres_url,
):
    tenant, engine, holds = ContextVar("tenant"), create_engine(empty_postgres_url), {}
    event.listen(
        engine, "begin", lambda c: c.exec_driver_sql(f"SET LOCAL search_path = {tenant.get()}")
    )
    owners = {name: BudgetStore(empty_postgres_url, schema=name) for name in TENANTS}
    with BudgetStore(engine, lock_timeout=0) as store, owners["red"].engine.connect() as blocker:
        for name, owner in owners.items():
            owner.migrate()
            owner.create_budget("main", limits={"cost": 100})
            tenant.set(name)
            holds[name] = store.budget("main").reserve({"cost": 50}, request_id="order-1")
        owners["red"].using(blocker).budget("main").consume({"cost": 1})
        tenant.set("red")
        with pytest.raises(BusyError):
            holds["red"].commit({"cost": 12})
        tenant.set("blue")
        holds["blue"].commit({"cost": 7})
    left = [owner.budget("main").remaining("cost") for owner in owners.values()]
    for owner in owners.values():
        owner.close()
    engine.dispose()
    assert left == [88, 93]
