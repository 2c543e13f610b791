import sqlite3
from subprocess import CalledProcessError

import pytest

from budgetstore.errors import InvalidInputError
from budgetstore.migrations import upgrade_sql
from tests.migrations.catalog import describe
from tests.migrations.commands import AWKWARD_SCHEMA, revision_of, run_script, upgrade


def test_a_script_builds_what_the_models_describe(engine, modelled):
    run_script(engine, upgrade_sql(engine.name))
    assert describe(engine) == modelled


def test_scripts_and_live_upgrades_take_over_from_each_other(engine, modelled):
    schema = AWKWARD_SCHEMA if engine.name == "postgresql" else None
    run_script(engine, upgrade_sql(engine.url, schema=schema, revision="0001"))
    upgrade(engine, "0002", schema=schema)
    run_script(engine, upgrade_sql(engine.url, schema=schema, starting="0002"))
    assert describe(engine, schema) == modelled


def test_a_script_for_another_starting_point_changes_nothing(engine):
    upgrade(engine, "0002")
    before = describe(engine)
    with pytest.raises((CalledProcessError, sqlite3.IntegrityError)):
        run_script(engine, upgrade_sql(engine.name, starting="0003"))
    assert describe(engine) == before
    assert revision_of(engine) == "0002"


@pytest.mark.parametrize("name", ["postgresql+asyncpg", "postgres://u:secret@127.0.0.1:1/db"])
def test_only_the_kind_of_database_matters(name):
    assert upgrade_sql(name) == upgrade_sql("postgresql")


def test_a_script_locks_before_it_changes_anything():
    script = upgrade_sql("postgresql", starting="0003")
    steps = ["BEGIN", "pg_advisory_xact_lock", "LOCK TABLE budgetstore_fence", "ALTER", "COMMIT;"]
    assert sorted(steps, key=script.index) == steps


@pytest.mark.parametrize("name", ["mysql", "mysql://u:secret@db/app", "u:secret@db", "", None])
def test_other_databases_are_refused_without_showing_a_password(name):
    with pytest.raises(InvalidInputError) as raised:
        upgrade_sql(name)
    assert "secret" not in str(raised.value)
