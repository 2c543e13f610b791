import pytest

from budgetstore import BudgetStore, Limit, migrations
from budgetstore.errors import InvalidInputError, SchemaError
from tests.migrations.catalog import describe, tables
from tests.migrations.commands import downgrade, revision_of, run_sql, upgrade
from tests.migrations.old_data import populate, read_rows


def test_each_step_down_restores_the_earlier_schema(engine, modelled):
    schemas = {}
    for revision in ("0001", "0002", "0003", "0004", "0005", "0006"):
        upgrade(engine, revision)
        schemas[revision] = describe(engine)

    for revision in ("0005", "0004", "0003", "0002", "0001"):
        downgrade(engine, revision)
        assert describe(engine) == schemas[revision]
        assert revision_of(engine) == revision
        fence = run_sql(engine, "SELECT revision, oldest_writer FROM budgetstore_fence")
        assert fence == [(int(revision), int(revision))]

    downgrade(engine, "base")
    assert tables(engine) == set()
    upgrade(engine)
    assert describe(engine) == modelled


@pytest.mark.parametrize(
    ("revision", "below"), [("0001", "base"), ("0002", "0001"), ("0003", "0002"), ("0004", "0003")]
)
def test_a_downgrade_needs_force_only_to_go_below_the_data(engine, revision, below):
    with engine.begin() as connection:
        migrations.upgrade(connection, revision)
        populate(connection, revision)
    written = read_rows(engine)
    upgrade(engine)
    at_head = read_rows(engine)

    with engine.begin() as connection, pytest.raises(SchemaError, match="force=True"):
        migrations.downgrade(connection, below)
    assert read_rows(engine) == at_head

    downgrade(engine, revision)
    assert read_rows(engine) == written

    downgrade(engine, below, force=True)
    assert (revision_of(engine) or "base") == below


def test_a_forced_downgrade_leaves_only_rows_that_the_older_revision_knows(engine):
    revision = "0001"
    with engine.begin() as connection:
        migrations.upgrade(connection, "0004")
        populate(connection, "0004")
        migrations.upgrade(connection)
    downgrade(engine, revision, force=True)
    left = read_rows(engine)

    with engine.begin() as connection:
        migrations.downgrade(connection, "base", force=True)
        migrations.upgrade(connection, revision)
        populate(connection, revision)
    assert left == read_rows(engine)


def test_a_database_forced_below_its_top_ups_is_sound_when_upgraded_again(engine):
    with engine.begin() as connection:
        migrations.upgrade(connection, "0003")
        populate(connection, "0003")
    downgrade(engine, "0002", force=True)
    assert len(read_rows(engine)["budgetstore_counters"]) == 2
    upgrade(engine)
    assert BudgetStore(engine).verify().problems == []


def test_a_periodic_limit_is_data_even_before_its_first_use(engine):
    store = BudgetStore(engine)
    store.migrate()
    store.create_budget("plain", limits={"day": 5})
    downgrade(engine, "0002")
    store.migrate()
    store.create_budget("monthly", limits={"cost": Limit(5, per="month")})
    with pytest.raises(SchemaError, match="periodic limits"):
        downgrade(engine, "0002")


@pytest.mark.parametrize(
    ("change", "target", "loss"),
    [
        ("UPDATE budgetstore_fence SET pruned = TRUE", "0003", "history was pruned"),
        ("INSERT INTO budgetstore_checkpoints VALUES ('a', 'b', 1, 0, 5, 0, 0)", "0003", "totals"),
        ("UPDATE budgetstore_counters SET top_up = 1", "0002", "top-ups"),
        ("UPDATE budgetstore_counters SET alerted = '80'", "0002", "alerts"),
        ("UPDATE budgetstore_journal SET last_position = 1", "0002", "positions"),
    ],
)
def test_the_refusal_says_what_would_be_lost(sqlite, change, target, loss):
    with sqlite.begin() as connection:
        migrations.upgrade(connection, "0004")
        populate(connection, "0002")
    run_sql(sqlite, change)
    with pytest.raises(SchemaError, match=loss):
        downgrade(sqlite, target)


def test_a_later_target_changes_nothing(sqlite):
    upgrade(sqlite, "0002")
    downgrade(sqlite, "0003")
    assert revision_of(sqlite) == "0002"


def test_the_text_false_does_not_force(sqlite):
    with pytest.raises(InvalidInputError, match="force"):
        downgrade(sqlite, "base", force="false")
