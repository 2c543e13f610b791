"""Revision 0006 shuts out 0.2, and goes back only while 0.2 can read all that is stored."""

import io
import json
from datetime import timedelta

import pytest
from sqlalchemy import column, table

from budgetstore import BudgetStore, Concurrent, Limit, migrations
from budgetstore.errors import InvalidExportError, SchemaError
from budgetstore.models import Base
from budgetstore.testing import Clock
from tests.migrations.catalog import describe
from tests.migrations.commands import downgrade, revision_of, run_script, run_sql, upgrade
from tests.migrations.old_data import read_rows

LAST_PRUNED = "SELECT last_admitted_at FROM budgetstore_checkpoints"
INHERITING = {"cost": {"day": None, "month": {"amount": 5, "inherits": ["alert_at"]}}}
PER_SEAT = {"cost": {"day": {"amount": 5, "per_seat": True}}}
NEW_FORMS = [
    ("checkpoints", "calls", [[1, 2]], "pruned calls"),
    ("fence", "resources", '{"cost":{"decimals":2}}', "units"),
    ("budgets", "wallets", {"a": {}, "b": {"edition": 2}}, "wallets"),
    ("budgets", "terms", {"moves": [1]}, "moves between plans"),
    ("budgets", "terms", {"parent_moves": 1}, "moves between plans"),
    ("events", "details", {"wallet": {"edition": 2}}, "wallets"),
    ("events", "details", {"terms": {"moves": [1]}}, "moves between plans"),
    ("events", "details", {"terms": {"parent_moves": 1}}, "moves between plans"),
    ("events", "details", {"limits": INHERITING}, "inherit"),
    ("events", "details", {"terms": {"last_plan_until": 1}}, "moves between plans"),
    ("events", "details", {"overage": "waive"}, "waived overages"),
    ("budgets", "terms", {"as_of": 1}, "moves between plans"),
    ("budgets", "terms", {"calendar": {"restarted_at": 1}}, "moves between plans"),
    ("budgets", "terms", {"seats": 3}, "seats"),
    ("budgets", "terms", {"peaks": [{}]}, "seats"),
    ("events", "details", {"terms": {"next_seats": 3}}, "seats"),
    ("budgets", "limits", PER_SEAT, "per seat"),
    ("plans", "limits", PER_SEAT, "per seat"),
    ("events", "details", {"limits": PER_SEAT}, "per seat"),
    ("events", "details", {"made_with": {"limits": PER_SEAT}}, "per seat"),
    ("plans", "limits", {"cost": {"allowance:day": {"amount": 1, "postpaid": 1}}}, "postpaid"),
    ("events", "details", {"actor": "ann"}, "erase actors"),
]


@pytest.fixture
def upgraded(engine):
    """At the head, with a budget, its events and a checkpoint."""
    clock = Clock()
    with BudgetStore(engine, clock=clock) as store:
        store.migrate()
        store.create_budget("acme", limits={"cost": Limit(100, alert_at=())}).consume({"cost": 5})
        store.define_plan("pro", {"cost": 5})
        clock.advance(timedelta(days=400))
        store.prune(clock() - timedelta(days=1))
    run_sql(engine, "UPDATE budgetstore_checkpoints SET calls = NULL")
    return engine


def overwrite(connection, name, field, value):
    kind = Base.metadata.tables[f"budgetstore_{name}"].c[field].type
    change = table(f"budgetstore_{name}", column(field, kind)).update().values({field: value})
    assert connection.execute(change).rowcount


def test_a_downgrade_refuses_each_form_that_the_older_code_cannot_read(upgraded):
    for name, field, value, loss in NEW_FORMS:
        with upgraded.connect() as connection:  # never committed
            overwrite(connection, name, field, value)
            with pytest.raises(SchemaError, match=loss) as refusal:
                migrations.downgrade(connection, "0005")
            forcing_is_safe = loss in ("units", "erase actors")
            assert ("then pass force=True" in str(refusal.value)) == forcing_is_safe
            assert ("restore the backup" in str(refusal.value)) != forcing_is_safe
            assert migrations.current_revision(connection) == "0006"
            migrations.downgrade(connection, "0005", force=True)
            assert migrations.current_revision(connection) == "0005"


def test_a_downgrade_refuses_a_late_record(engine):
    with BudgetStore(engine, clock=(clock := Clock())) as store:
        store.migrate()
        yesterday = clock() - timedelta(days=1)
        store.create_budget("acme").record({"cost": 1}, request_id="job", at=yesterday)
    with pytest.raises(SchemaError, match="late or owed"):
        downgrade(engine, "0005")


def test_a_users_own_words_do_not_stop_a_downgrade(upgraded):
    limits = {word: {"lifetime": {"amount": 5}} for word in ("inherits", "moves")}
    with upgraded.begin() as connection:
        overwrite(connection, "budgets", "wallets", {"edition": {"serial": 1}})
        overwrite(connection, "budgets", "terms", {"plan": "moves", "limits": limits})
        overwrite(connection, "budgets", "limits", limits)
        overwrite(connection, "events", "details", {"reason": "waive", "limits": limits})
    downgrade(upgraded, "0005")
    assert revision_of(upgraded) == "0005"


def test_a_downgrade_gives_each_limit_the_defaults_that_it_left_out(upgraded):
    with BudgetStore(upgraded) as store:
        store.create_budget("sparse", limits={"cost": [Limit(5, per="day"), Concurrent(2)]})
    downgrade(upgraded, "0005")
    [(stored,)] = run_sql(upgraded, "SELECT limits FROM budgetstore_budgets WHERE name = 'sparse'")
    day = {"amount": 5, "tz": None, "anchor": None, "alert_at": []}
    assert json.loads(stored) == {"cost": {"day": day, "concurrent": {"amount": 2}}}


def test_a_database_is_sound_after_a_downgrade_and_a_new_upgrade(engine):
    with BudgetStore(engine) as store:
        store.migrate()
        store.create_budget("sparse", limits={"cost": 5}).set_limits({"tokens": Limit(7, "day")})
        store.budget("sparse").top_up("cost", 1, request_id="boost")
    downgrade(engine, "0005")
    with BudgetStore(engine) as store:
        store.migrate()
        assert store.verify().problems == []
        store.create_budget("sparse", limits={"cost": 5})


def test_a_script_takes_a_full_database_from_0005(modelled, upgraded):
    at_head = read_rows(upgraded)
    downgrade(upgraded, "0005")
    run_script(upgraded, migrations.upgrade_sql(upgraded.name, starting="0005"))
    assert describe(upgraded) == modelled
    assert read_rows(upgraded) == at_head
    assert run_sql(upgraded, "SELECT revision, oldest_writer FROM budgetstore_fence") == [(6, 6)]


def test_pruned_calls_are_exported_and_imported_in_version_3_only(upgraded):
    calls = [["at", str(run_sql(upgraded, LAST_PRUNED)[0][0])], ["consumed", "5"]]
    with upgraded.begin() as connection:
        overwrite(connection, "checkpoints", "calls", calls)
    with BudgetStore(upgraded) as store:
        store.export_to(exported := io.StringIO())
    header, *lines = exported.getvalue().splitlines(keepends=True)
    assert json.loads(header)["version"] == 3
    downgrade(upgraded, "base", force=True)
    upgrade(upgraded)

    with BudgetStore(upgraded) as store:
        with pytest.raises(InvalidExportError, match="'calls' is no known field"):
            store.import_from(io.StringIO("".join([header.replace("3", "2"), *lines])))
        store.import_from(io.StringIO(exported.getvalue()))
        store.export_to(again := io.StringIO())
    records = map(json.loads, again.getvalue().splitlines())
    assert [r.get("calls") for r in records if r.get("type") == "checkpoint"] == [calls]
