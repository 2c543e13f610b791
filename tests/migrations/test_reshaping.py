"""Revision 0005 rewrites tables that hold data, and that applications have attached things to."""

import pytest
from sqlalchemy import NullPool, create_engine, event
from sqlalchemy.exc import DBAPIError, IntegrityError

from budgetstore.errors import SchemaError
from budgetstore.migrations import upgrade_sql
from tests.migrations.catalog import describe
from tests.migrations.commands import downgrade, revision_of, run_script, run_sql, upgrade
from tests.migrations.old_data import read_rows
from tests.released.loading import load_dump

PAID = "budget-hold:paid:search:0"


@pytest.fixture
def released(engine, empty_url):
    load_dump(empty_url)
    return engine


def enforcing_foreign_keys(engine):
    strict = create_engine(engine.url, poolclass=NullPool)
    if engine.name == "sqlite":
        event.listen(strict, "connect", lambda driver, _: driver.execute("PRAGMA foreign_keys=ON"))
    return strict


def add_invoices(engine, action=""):
    refers = f"REFERENCES budgetstore_holds (hold_id) {action}"
    run_sql(engine, f"CREATE TABLE invoices (hold_id TEXT {refers})")
    run_sql(engine, f"INSERT INTO invoices VALUES ('{PAID}')")


def test_a_downgrade_gives_back_the_rows_of_the_release(released):
    before = read_rows(released)
    upgrade(released)
    assert read_rows(released) != before
    downgrade(released, "0004")
    assert read_rows(released) == before


def test_a_script_converts_rows_as_a_live_upgrade_does(released):
    run_script(released, upgrade_sql(released.name, starting="0004"))
    scripted = read_rows(released)
    downgrade(released, "0004")
    upgrade(released)
    assert read_rows(released) == scripted


def test_an_applications_views_indexes_and_foreign_keys_last(released):
    engine = enforcing_foreign_keys(released)
    add_invoices(engine)
    run_sql(engine, "CREATE VIEW requests AS SELECT hold_id, request_id FROM budgetstore_holds")
    run_sql(engine, "CREATE INDEX by_time ON budgetstore_events (recorded_at)")
    upgrade(engine)
    assert run_sql(engine, "SELECT request_id FROM requests JOIN invoices USING (hold_id)") == [
        ("paid",)
    ]
    assert any("by_time" in fact for _, fact in describe(engine))
    with pytest.raises(IntegrityError):
        run_sql(engine, "INSERT INTO invoices VALUES ('unknown')")


@pytest.mark.budgetstore_db("sqlite")
def test_rebuilding_a_table_never_cascades_to_an_applications_rows(released):
    add_invoices(released, "ON DELETE CASCADE")
    with pytest.raises(SchemaError, match="ON DELETE action of invoices"):
        upgrade(enforcing_foreign_keys(released))
    upgrade(released)
    assert run_sql(released, "SELECT * FROM invoices") == [(PAID,)]


@pytest.mark.budgetstore_db("postgresql")
def test_a_view_on_a_column_that_changes_stops_the_upgrade_by_name(released):
    run_sql(released, "CREATE VIEW costs AS SELECT realized FROM budgetstore_events")
    with pytest.raises(DBAPIError, match="view costs"):
        upgrade(released)
    assert revision_of(released) == "0004"


@pytest.mark.parametrize(
    ("change", "loss"),
    [
        ("""events SET owed = '{"cost": 1}'""", "owed"),
        ("""events SET tags = '{"model": "m"}'""", "tags"),
        ("events SET kind = 'new' WHERE kind = 'threshold'", "kinds of event"),
        ("counters SET per = 'minute' WHERE per = 'hour'", "usage of new kinds"),
        ("budgets SET limits = replace(limits, 'hour', 'minute')", "new kinds of limit"),
        (
            "budgets SET limits = replace(limits, '01-31', '01-31T13:40:00+00:00')",
            "new kinds of limit",
        ),
    ],
)
def test_a_downgrade_refuses_to_lose_what_the_release_cannot_hold(released, change, loss):
    upgrade(released)
    run_sql(released, f"UPDATE budgetstore_{change}".replace(":", r"\:"))
    with pytest.raises(SchemaError, match=loss):
        downgrade(released, "0004")
    downgrade(released, "0004", force=True)
    assert revision_of(released) == "0004"
