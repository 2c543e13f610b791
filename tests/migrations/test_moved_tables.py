"""Tables that were restored without their functions, or whose schema was renamed."""

import subprocess

import pytest
from sqlalchemy import NullPool, create_engine, event

from budgetstore import BudgetStore, SchemaError
from budgetstore.migrations.versions.toolkit.sql import identifier, literal
from budgetstore.models import Base
from budgetstore.testing.local_postgres import find_binaries
from budgetstore.testing.plugin import skip_or_fail_in_ci
from tests.migrations.commands import AWKWARD_SCHEMA, run_script, run_sql, url_of

OUR_FUNCTIONS = "FROM pg_proc WHERE starts_with(proname, 'budgetstore_')"


def open_acme(engine, schema=None):
    """Leaves a budget with 7 of 9 left."""
    with BudgetStore(engine, schema=schema) as store:
        store.migrate()
        store.create_budget("acme", limits={"cost": 9}).consume({"cost": 2})


def assert_noticed_and_repaired(engine, schema=None):
    with BudgetStore(engine, schema=schema) as store:
        with pytest.raises(SchemaError, match="migrate"):
            store.check()
        store.migrate()
        store.check()
        store.budget("acme").consume({"cost": 3})
        assert store.budget("acme").remaining("cost") == 4
        assert store.verify().problems == []


def dump_tables(engine, *options):
    binaries = find_binaries() or skip_or_fail_in_ci("pg_dump is not installed.")
    url = url_of(engine).replace("+psycopg", "", 1)
    command = [binaries / "pg_dump", "--table=budgetstore_*", *options, url]
    return subprocess.run(command, capture_output=True, check=True, encoding="utf-8").stdout


def with_search_path(engine, schema):
    on_path = create_engine(engine.url, poolclass=NullPool)

    @event.listens_for(on_path, "connect")
    def set_path(driver, _):
        driver.execute("SELECT set_config('search_path', quote_ident(%s), false)", [schema])
        driver.commit()

    return on_path


def rename_and_reuse(engine, old, new):
    """The old name then belongs to another store, which has a budget of the same name."""
    open_acme(engine, old)
    name = identifier(old or "public")
    run_script(engine, f"ALTER SCHEMA {name} RENAME TO {identifier(new)}; CREATE SCHEMA {name}")
    open_acme(engine, old)


def assert_untouched(engine, schema):
    with BudgetStore(engine, schema=schema) as other:
        other.check()
        assert other.budget("acme").remaining("cost") == 7
        assert len(other.events()) == 2


@pytest.fixture
def restored(postgres, budgetstore_postgres):
    url = budgetstore_postgres.create_database()
    yield create_engine(url, poolclass=NullPool)
    budgetstore_postgres.drop_database(url)


def test_a_dump_of_the_tables_alone_is_noticed_and_repaired(postgres, restored):
    open_acme(postgres)
    run_script(restored, dump_tables(postgres))
    with BudgetStore(restored) as store, pytest.raises(SchemaError, match="migrate"):
        store.budget("acme").consume({"cost": 1})
    assert_noticed_and_repaired(restored)


def test_a_dump_of_the_tables_without_rows_becomes_a_new_store(postgres, restored):
    open_acme(postgres)
    run_script(restored, dump_tables(postgres, "--schema-only"))
    open_acme(restored)
    assert_untouched(restored, None)


def test_each_missing_function_or_type_is_noticed(postgres):
    Base.metadata.create_all(postgres)  # unlike the revisions, it leaves no older functions
    drops = run_sql(
        postgres,
        f"""SELECT 'FUNCTION ' || oid::regprocedure {OUR_FUNCTIONS}
        UNION ALL SELECT 'TYPE ' || relname FROM pg_class WHERE relkind = 'c'""",
    )
    assert len(drops) >= 2
    with BudgetStore(postgres) as store:
        for (dropped,) in drops:
            run_sql(postgres, f"DROP {dropped} CASCADE")
            with pytest.raises(SchemaError, match="migrate"):
                store.check()
            store.migrate()
        store.check()


RENAMES = [("billing", "moved"), (None, "moved"), ("billing", AWKWARD_SCHEMA)]


@pytest.mark.parametrize(("old", "new"), RENAMES)
def test_a_renamed_schema_is_noticed_and_repaired(postgres, old, new):
    rename_and_reuse(postgres, old, new)
    assert_noticed_and_repaired(postgres, new)
    assert_untouched(postgres, old)
    home = f"pronamespace = (SELECT oid FROM pg_namespace WHERE nspname = {literal(new)})"
    naming_old = f"SELECT proname {OUR_FUNCTIONS} AND {home} AND prosrc LIKE '%billing%'"
    assert run_sql(postgres, naming_old.replace(":", r"\:")) == []


def test_a_renamed_schema_on_the_search_path_is_noticed_and_repaired(postgres):
    rename_and_reuse(postgres, "billing", "moved")
    assert_noticed_and_repaired(with_search_path(postgres, "moved"))
    assert_untouched(postgres, "billing")


@pytest.mark.parametrize(("migrated", "used"), [(None, "public"), ("public", None)])
def test_a_schema_may_be_named_for_the_migration_or_for_the_calls_alone(postgres, migrated, used):
    open_acme(postgres, migrated)
    functions = run_sql(postgres, f"SELECT oid {OUR_FUNCTIONS} ORDER BY 1")
    with BudgetStore(postgres, schema=used) as store:
        store.check()
        store.budget("acme").consume({"cost": 3})
        assert store.budget("acme").remaining("cost") == 4
        store.migrate()
    assert run_sql(postgres, f"SELECT oid {OUR_FUNCTIONS} ORDER BY 1") == functions
