import secrets

import pytest
from sqlalchemy import NullPool, create_engine, event
from sqlalchemy.exc import DBAPIError
from sqlalchemy.ext.asyncio import create_async_engine

from budgetstore import migrations
from budgetstore.errors import InvalidInputError, SchemaError, SchemaTooNewError, TransactionError
from budgetstore.models import REVISION
from tests.migrations.catalog import describe, describe_models, tables
from tests.migrations.commands import AWKWARD_SCHEMA, downgrade, revision_of, run_sql, upgrade
from tests.migrations.old_data import TREE_ADMITTED_AT, populate, read_rows

FENCE = "SELECT revision, oldest_writer FROM budgetstore_fence"


def test_the_migrations_build_what_the_models_describe(engine, modelled):
    assert revision_of(engine) is None
    upgrade(engine)
    assert describe(engine) == modelled
    assert int(revision_of(engine)) == REVISION


def test_a_new_database_has_its_two_single_rows(engine):
    upgrade(engine)
    assert run_sql(engine, "SELECT * FROM budgetstore_fence") == [
        (1, 6, 6, 0, None, None, 1, 0, False, None)
    ]
    assert run_sql(engine, "SELECT * FROM budgetstore_journal") == [(1, 0, 0, 0, 0, 0, None)]


@pytest.mark.parametrize("revision", ["0001", "0002", "0003"])
def test_an_older_database_keeps_every_value(engine, modelled, revision):
    with engine.begin() as connection:
        migrations.upgrade(connection, revision)
        populate(connection, revision)
    assert run_sql(engine, FENCE) == [(int(revision), int(revision))]
    before = read_rows(engine)

    upgrade(engine, "0004")

    after = read_rows(engine)
    for name, rows in before.items():
        for old, new in zip(rows, after[name], strict=True):
            assert old.items() <= new.items()
    upgrade(engine)
    assert describe(engine) == modelled


def test_existing_counters_become_lifetime_ones_admitted_no_later_than_the_last_hold(engine):
    with engine.begin() as connection:
        migrations.upgrade(connection, "0002")
        populate(connection, "0002")
    upgrade(engine)
    added = "SELECT per, window_limit, top_up, alerted, last_admitted_at FROM budgetstore_counters"
    assert run_sql(engine, added) == [("lifetime", None, 0, "", TREE_ADMITTED_AT)]


def test_an_earlier_target_changes_nothing(engine):
    upgrade(engine, "0003")
    upgrade(engine, "0002")
    assert revision_of(engine) == "0003"


def test_the_callers_rollback_undoes_the_upgrade(engine):
    with engine.connect() as connection:
        migrations.upgrade(connection)
        connection.rollback()
    assert tables(engine) == set()


def test_a_failed_upgrade_leaves_the_old_schema_even_if_the_caller_commits(engine):
    upgrade(engine, "0001")
    run_sql(engine, "CREATE TABLE budgetstore_pruned_ids (in_the_way INTEGER)")
    before = describe(engine)
    with engine.begin() as connection, pytest.raises(DBAPIError, match="already exists"):
        migrations.upgrade(connection)
    assert describe(engine) == before
    assert revision_of(engine) == "0001"
    assert run_sql(engine, FENCE) == [(1, 1)]


def test_autocommit_is_refused(engine):
    with pytest.raises(TransactionError, match="AUTOCOMMIT"):
        upgrade(engine.execution_options(isolation_level="AUTOCOMMIT"))
    assert tables(engine) == set()


def test_autocommit_is_accepted_when_the_engine_sends_its_own_begin(engine):
    by_hand = create_engine(engine.url, isolation_level="AUTOCOMMIT", poolclass=NullPool)
    event.listen(by_hand, "begin", lambda connection: connection.exec_driver_sql("BEGIN"))
    with by_hand.connect() as connection:
        migrations.upgrade(connection, "0004")
        connection.commit()
    assert revision_of(engine) == "0004"


@pytest.mark.parametrize("level", ["REPEATABLE READ", "SERIALIZABLE"])
def test_a_transaction_with_a_fixed_snapshot_is_refused(postgres, level):
    with pytest.raises(TransactionError, match=f"at {level} .* isolation_level='READ COMMITTED'"):
        upgrade(postgres.execution_options(isolation_level=level))


def test_a_newer_database_is_left_alone_until_it_shuts_this_version_out(engine):
    upgrade(engine)
    run_sql(engine, "UPDATE budgetstore_version SET version_num = '0099'")
    run_sql(engine, "UPDATE budgetstore_fence SET revision = 99")
    upgrade(engine)
    assert revision_of(engine) == "0099"
    with pytest.raises(SchemaTooNewError):
        downgrade(engine, "0001", force=True)

    run_sql(engine, f"UPDATE budgetstore_fence SET oldest_writer = {REVISION + 1}")
    with pytest.raises(SchemaTooNewError) as raised:
        upgrade(engine)
    assert (raised.value.revision, raised.value.supported) == (99, REVISION)


def test_a_foreign_version_is_named(sqlite):
    upgrade(sqlite, "0004")
    run_sql(sqlite, "UPDATE budgetstore_version SET version_num = 'ae1027a6acf'")
    with pytest.raises(SchemaError, match="ae1027a6acf"):
        upgrade(sqlite)


@pytest.mark.parametrize(
    ("argument", "value"),
    [
        ("revision", "0099"),
        ("revision", 4),
        ("revision", None),
        ("starting", "4"),
        ("schema", ""),
        ("schema", "a\0b"),
        ("schema", "é" * 32),
        ("schema", 1),
    ],
)
def test_a_bad_argument_is_named(sqlite, argument, value):
    with pytest.raises(InvalidInputError) as raised:
        upgrade(sqlite, **{argument: value})
    assert raised.value.argument == argument


def test_an_engine_is_not_a_connection(sqlite):
    with pytest.raises(InvalidInputError, match=r"engine\.begin\(\)"):
        migrations.upgrade(sqlite)


def test_a_translated_schema_must_be_named(postgres):
    translated = postgres.execution_options(schema_translate_map={None: "tenant"})
    with pytest.raises(InvalidInputError, match="pass 'tenant'"):
        upgrade(translated)
    upgrade(translated, "0004", schema="tenant")
    assert revision_of(postgres, "tenant") == "0004"
    assert tables(postgres) == set()


@pytest.mark.parametrize("driver", ["psycopg", "psycopg2"])
def test_any_schema_name_is_created_filled_and_emptied(postgres, driver):
    modelled = describe_models(postgres)
    engine = create_engine(postgres.url.set(drivername=f"postgresql+{driver}"), poolclass=NullPool)
    upgrade(engine, schema=AWKWARD_SCHEMA)
    assert describe(engine, AWKWARD_SCHEMA) == modelled
    assert tables(engine) == set()
    downgrade(engine, "base", schema=AWKWARD_SCHEMA)
    assert tables(engine, AWKWARD_SCHEMA) == set()


def test_on_sqlite_a_schema_is_an_attached_database(sqlite, tmp_path):
    attached = create_engine(f"sqlite:///{tmp_path / 'attached.db'}", poolclass=NullPool)
    with sqlite.begin() as connection:
        connection.exec_driver_sql("ATTACH ? AS 'My: 100%'", (attached.url.database,))
        migrations.upgrade(connection, "0002", schema="My: 100%")
        migrations.upgrade(connection, schema="My: 100%")
    assert describe(attached) == describe_models(sqlite)


@pytest.mark.anyio
async def test_async_drivers_migrate_through_run_sync(engine, modelled):
    driver, schema = {
        "sqlite": ("sqlite+aiosqlite", None),
        "postgresql": ("postgresql+asyncpg", AWKWARD_SCHEMA),
    }[engine.name]
    async_engine = create_async_engine(engine.url.set(drivername=driver), poolclass=NullPool)
    async with async_engine.begin() as connection:
        await connection.run_sync(migrations.upgrade, "0002", schema=schema)
        await connection.run_sync(migrations.upgrade, schema=schema)
    assert describe(engine, schema) == modelled


def test_a_role_without_ddl_rights_may_upgrade_a_current_database(postgres):
    upgrade(postgres, "0004", schema="billing")
    role = f"reader_{secrets.token_hex(4)}"
    # Never committed, so the role does not outlive the test.
    with postgres.connect() as connection:
        connection.exec_driver_sql(f"CREATE ROLE {role}")
        connection.exec_driver_sql(f"GRANT USAGE ON SCHEMA billing TO {role}")
        connection.exec_driver_sql(f"GRANT SELECT ON ALL TABLES IN SCHEMA billing TO {role}")
        connection.exec_driver_sql(f"SET LOCAL ROLE {role}")
        migrations.upgrade(connection, "0004", schema="billing")
        with pytest.raises(DBAPIError, match="permission denied"):
            migrations.upgrade(connection, schema="other")


def test_the_owner_of_a_schema_needs_no_right_to_create_schemas(postgres):
    role = f"owner_{secrets.token_hex(4)}"
    with postgres.connect() as connection:
        connection.exec_driver_sql(f"CREATE ROLE {role}")
        connection.exec_driver_sql(f"CREATE SCHEMA billing AUTHORIZATION {role}")
        connection.exec_driver_sql(f"SET LOCAL ROLE {role}")
        migrations.upgrade(connection, "0004", schema="billing")
        assert migrations.current_revision(connection, schema="billing") == "0004"
