"""Where the tables are, who may use them, and which revisions the code accepts."""

import re
import secrets
from pathlib import Path

import pytest
from sqlalchemy import event, func, make_url, select

from budgetstore import (
    BudgetStore,
    InvalidInputError,
    SchemaError,
    SchemaTooNewError,
    StorageError,
    migrations,
)
from budgetstore.models import REVISION, BudgetRow, CounterRow, EventRow, HoldRow
from tests.integration.drivers import POSTGRES, SQLITE, on, sync_engine
from tests.integration.workloads import (
    GRANT,
    Order,
    create_orders,
    make_every_call,
    run,
)

PAGE = (Path(__file__).parents[2] / "docs" / "existing-applications.md").read_text("utf-8")
LEAST_GRANTS = ";".join(re.findall(r"^(GRANT [^;]+);", PAGE, re.M)).replace("TO app", "TO {role}")
EVERY_GRANT = """
    GRANT SELECT, INSERT, UPDATE, DELETE ON ALL TABLES IN SCHEMA public TO {role};
    GRANT USAGE, UPDATE ON budgetstore_events_commit_index_seq TO {role}"""


def change_schema(engine, change, *arguments, **options):
    with engine.connect() as connection:
        if hasattr(connection, "run_sync"):
            connection.run_sync(change, *arguments, **options)
        else:
            change(connection, *arguments, **options)
        connection.commit()


def assert_every_kind_of_call_raises(error, match, store, session):
    for handle in [store, store.using(session)]:
        for call in [
            lambda s: s.authorize(GRANT, "refused"),
            lambda s: s.usage(GRANT),
            lambda s: s.events(),
            lambda s: s.check(),
        ]:
            with pytest.raises(error, match=match):
                call(handle)
    assert session.scalar(select(1)) == 1
    session.rollback()


@on(*POSTGRES)
def test_a_schema_may_have_an_awkward_name(app, tmp_path):
    store = app.store(schema="Select. \"é\" 'b' 100% %s :b $1 ? \\ {c}")
    make_every_call(store, tmp_path / "export")
    session = app.session(app.engine(isolation_level="REPEATABLE READ"))
    assert store.using(session).authorize(GRANT, "joined").usage.committed == 29
    assert app.store().events() == []


@pytest.mark.parametrize("schema", ["", 7, "a\0", "é" * 32, "%(a)s"])
def test_a_schema_name_that_cannot_work_is_refused(schema):
    with pytest.raises(InvalidInputError, match="schema"):
        BudgetStore("postgresql://127.0.0.1/never_connected", schema=schema)


@on(*SQLITE)
def test_on_sqlite_a_schema_is_an_attached_database(app, engine, session, tmp_path):
    @event.listens_for(sync_engine(engine), "connect")
    def attach(connection, _):
        connection.cursor().execute('ATTACH ? AS "my budgets"', [str(tmp_path / "attached.db")])

    store = app.store(engine, schema="my budgets")
    make_every_call(store, tmp_path / "export")
    assert store.using(session).authorize(GRANT, "joined").usage.committed == 29
    session.rollback()
    assert app.store().events() == []


@pytest.fixture
def url_with_grants(app, engine):
    role = f"budgetstore_test_{secrets.token_hex(8)}"
    run(engine, f"CREATE ROLE {role} LOGIN PASSWORD '{role}'")

    def grant(script):
        run(engine, *script.format(role=role).split(";"))
        return make_url(app.url).set(username=role, password=role)

    yield grant
    run(engine, f"DROP OWNED BY {role}", f"DROP ROLE {role}")


@on("psycopg", "asyncpg")
def test_the_least_grants_are_enough_to_spend_and_reap(app, url_with_grants):
    url = url_with_grants(LEAST_GRANTS)
    store = app.store(url=url)
    store.check()
    with store.create_budget("org", limits={"cost": 5}).spend({"cost": 2}) as hold:
        hold.commit({"cost": 1})
    store.authorize(GRANT, "late", ttl=0.000001)
    assert store.reap_expired() == 1
    with app.session(app.engine(url)) as session:
        assert store.using(session).authorize(GRANT, "joined")
    assert len(store.holds()) == 2
    with pytest.raises(StorageError, match="permission denied"):
        store.claim("owner")

    session = app.session(app.engine(url, isolation_level="REPEATABLE READ"))
    with pytest.raises(StorageError, match="permission denied for table budgetstore_fence"):
        store.using(session).authorize(GRANT, "snapshot")
    session.rollback()
    url_with_grants("GRANT UPDATE ON budgetstore_fence TO {role}")
    assert store.using(session).authorize(GRANT, "snapshot")
    session.rollback()


@on("psycopg")
def test_a_role_without_ddl_rights_can_make_every_call(app, url_with_grants, tmp_path):
    make_every_call(app.store(url=url_with_grants(EVERY_GRANT)), tmp_path / "export")


@pytest.mark.parametrize("revision", ["base", f"{REVISION - 1:04}"], ids=["missing", "older"])
def test_a_schema_that_is_behind_names_the_command_to_run(app, engine, session, revision):
    running = app.store()
    running.authorize(GRANT, "before")
    change_schema(engine, migrations.downgrade, revision, force=True)
    for store in [running, app.store(engine)]:
        assert_every_kind_of_call_raises(SchemaError, "budgetstore migrate", store, session)
    running.migrate()
    assert running.authorize(GRANT, "after")


def test_a_revision_that_changes_admission_stops_a_running_replica(app, engine, session):
    running = app.store()
    running.authorize(GRANT, "before")
    newer = REVISION + 1
    run(engine, f"UPDATE budgetstore_fence SET revision = {newer}, oldest_writer = {newer}")
    for store in [running, app.store(engine)]:
        assert_every_kind_of_call_raises(SchemaTooNewError, "upgrade the", store, session)
    assert session.scalar(select(func.count()).select_from(EventRow)) == 1


def test_a_compatible_revision_keeps_a_replica_running(app, engine):
    running = app.store()
    budget = running.create_budget("org")
    for _ in range(8):  # enough for a driver to prepare the statements
        budget.consume({"calls": 1})
    tables = ["fence", "accounts", "holds", "events", "budgets", "counters", "journal"]
    run(
        engine,
        *(f"ALTER TABLE budgetstore_{table} ADD COLUMN extra text" for table in tables),
        f"UPDATE budgetstore_fence SET revision = {REVISION + 1}",
        f"UPDATE budgetstore_version SET version_num = '{REVISION + 1:04}'",
    )
    running.migrate()
    budget.consume({"calls": 1})
    assert budget.snapshot().resources["calls"].consumed == 9
    assert running.verify().ok


def test_the_models_join_the_applications_own(engine, store, session):
    create_orders(engine)
    hold = store.using(session).create_budget("org").reserve({"cost": 3})
    session.add(Order(id=1, hold_id=hold.id))

    query = select(Order.id, HoldRow).join(HoldRow, HoldRow.hold_id == Order.hold_id)
    order_id, row = session.execute(query).one()
    assert (order_id, row.budget, row.disposition) == (1, "org", "open")
    assert row.admitted_at == store.using(session).hold(hold.id).admitted_at

    counters = select(BudgetRow.path, CounterRow.reserved).join(CounterRow)
    assert session.execute(counters.where(CounterRow.per == "lifetime")).all() == [("org", 3)]


@on("psycopg")
def test_a_translate_map_points_the_models_at_the_schema_and_does_not_move_the_store(app, engine):
    store = app.store(engine, schema="billing")
    store.migrate()
    moved = app.session(engine.execution_options(schema_translate_map={None: "billing"}))
    store.using(moved).authorize(GRANT, "in billing")
    app.store().using(moved).authorize(GRANT, "in public")
    assert moved.scalars(select(HoldRow.request_id)).all() == ["in billing"]
