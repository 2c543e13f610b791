"""What test suites do to tables: `create_all`, `drop_all`, and emptying them between tests."""

import pytest
from sqlalchemy import MetaData
from sqlalchemy.schema import CreateSchema

from budgetstore import BudgetStore, SchemaError
from budgetstore.models import REVISION, Base
from tests.migrations.catalog import describe, tables
from tests.migrations.commands import AWKWARD_SCHEMA, revision_of, run_sql, upgrade


@pytest.fixture
def store(engine):
    with BudgetStore(engine) as store:
        yield store


def assert_new_and_working(store):
    assert store.events() == []
    budget = store.create_budget("acme", limits={"cost": 5})
    assert not budget.consume({"cost": 2}, request_id="r").replayed
    assert budget.remaining("cost") == 3
    assert store.follow().events == store.events()
    assert store.verify().problems == []


def reflected(engine):
    metadata = MetaData()
    metadata.reflect(engine)
    return metadata


def empty(engine, metadata):
    with engine.begin() as connection:
        for table in reversed(metadata.sorted_tables):
            connection.execute(table.delete())


def test_create_all_gives_a_store_that_is_migrated(engine, store):
    Base.metadata.create_all(engine)
    assert_new_and_working(store)
    assert int(revision_of(engine)) == REVISION
    Base.metadata.create_all(engine)
    store.migrate()
    assert store.budget("acme").remaining("cost") == 3


def test_create_all_follows_a_translated_schema(postgres):
    with postgres.begin() as connection:
        connection.execute(CreateSchema(AWKWARD_SCHEMA))
    Base.metadata.create_all(
        postgres.execution_options(schema_translate_map={None: AWKWARD_SCHEMA})
    )
    with BudgetStore(postgres, schema=AWKWARD_SCHEMA) as store:
        assert_new_and_working(store)
    assert tables(postgres) == set()


def test_migrate_finishes_tables_that_were_copied_to_other_metadata(engine, store):
    theirs = MetaData(naming_convention=Base.metadata.naming_convention)
    for table in Base.metadata.sorted_tables:
        table.to_metadata(theirs)
    theirs.create_all(engine)
    store.migrate()
    assert_new_and_working(store)


@pytest.mark.parametrize(
    "wipe",
    [
        Base.metadata.drop_all,
        lambda engine: reflected(engine).drop_all(engine),
        lambda engine: empty(engine, Base.metadata),
        lambda engine: empty(engine, reflected(engine)),
    ],
    ids=["models dropped", "all dropped", "models emptied", "all emptied"],
)
def test_migrate_mends_a_wiped_database_under_a_running_store(engine, store, wipe):
    store.migrate()
    assert_new_and_working(store)
    wipe(engine)
    with pytest.raises(SchemaError, match="migrate"):
        store.budget("acme").consume({"cost": 1})
    store.migrate()
    assert_new_and_working(store)
    assert int(revision_of(engine)) == REVISION


def test_emptied_tables_of_an_older_revision_are_made_anew(engine, modelled, store):
    upgrade(engine, "0003")
    empty(engine, reflected(engine))
    store.migrate()
    assert describe(engine) == modelled
    assert_new_and_working(store)


def test_tables_with_data_and_no_fence_are_refused(engine, store):
    store.migrate()
    store.create_budget("acme")
    run_sql(engine, "DELETE FROM budgetstore_fence")
    with pytest.raises(SchemaError, match="backup"):
        store.migrate()
    run_sql(engine, "DROP TABLE budgetstore_fence")
    with pytest.raises(SchemaError, match="backup"):
        Base.metadata.create_all(engine)
    with pytest.raises(SchemaError):
        store.check()
    assert run_sql(engine, "SELECT path FROM budgetstore_budgets") == [("acme",)]
