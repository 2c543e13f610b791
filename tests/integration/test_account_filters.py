"""On Citus, a statement that does not name its account goes to every shard.

A cluster's keys and functions also work on plain PostgreSQL, where these tests check them.
"""

import re

import pytest
from alembic.operations import Operations
from alembic.runtime.migration import MigrationContext
from sqlalchemy import create_engine, event

from budgetstore import Allowance, BudgetExceededError, BudgetStore, Grant, Limit, SchemaError
from budgetstore.migrations.citus import prepare_tables
from budgetstore.migrations.functions import all_scripts
from budgetstore.migrations.versions.toolkit.scripts import list_functions
from budgetstore.models import Base

BY_ACCOUNT = "|".join(name for name, table in Base.metadata.tables.items() if "account" in table.c)
NAMES_A_TABLE = re.compile(rf"\b(?:FROM|JOIN|UPDATE|INTO)\s+(?:\S+\.)?(?:{BY_ACCOUNT})\b")
NAMES_AN_ACCOUNT = re.compile(
    r"\baccount (?:= r\.account\b|= first_account\b|= pinned\b|= %\(|IN \(%\()"
    r"|INSERT INTO [^(]+\([^)]*\baccount\b[^)]*\)\s*VALUES"
)
OF_CITUS = "get_shard_id_for_distribution_column(text, text)", "lock_shard_metadata(int, int[])"


def unrouted(statements):
    touching = [(sql, len(NAMES_A_TABLE.findall(sql))) for sql in statements]
    assert sum(tables for _, tables in touching) > 3
    return [sql for sql, tables in touching if len(NAMES_AN_ACCOUNT.findall(sql)) < tables]


@pytest.fixture
def engine(empty_postgres_url):
    engine = create_engine(empty_postgres_url)
    with BudgetStore(engine) as store:
        store.migrate()
    with engine.begin() as connection:
        prepare_tables(Operations(MigrationContext.configure(connection)), "public")
        # No shard 0 has a copy of the write function, so every write runs the original.
        for name in OF_CITUS:
            connection.exec_driver_sql(f"CREATE FUNCTION pg_catalog.{name} RETURNS int RETURN 0")
    yield engine
    engine.dispose()


def test_every_statement_in_the_functions_names_its_account():
    functions = list_functions(all_scripts()[0].cluster)
    bodies = [body for name, _, body in functions if name != "budgetstore_mark_shared"]
    assert unrouted(sql for body in bodies for sql in body.split(";")) == []


def test_every_other_statement_of_a_call_names_its_account(engine):
    sent = []
    event.listen(engine, "before_cursor_execute", lambda *sending: sent.append(sending[2]))
    with BudgetStore(engine) as store:
        team = store.create_budget("org", limits={"cost": 10}).child("team")
        for _ in range(3):
            team.spend({"cost": 1}, request_id="retried").release()
        team.consume({"cost": 2}, request_id="retried")
        team.set_limits({"cost": Limit(9, per="year")})
        with team.spend({"cost": 5}, ttl=60) as hold:
            hold.grow({"cost": 1})
            with pytest.raises(BudgetExceededError):
                team.consume({"cost": 5})
        assert store.spend(Grant("api"), "r", exposure=1).commit(1).usage.realized == 1
        assert team.consume({"cost": 2}, request_id="retried").replayed
        assert team.remaining("cost") == 1
        wallet = store.create_budget(
            "wallet", limits={"cost": Allowance(0), "rows": Limit(1, per="day")}
        )
        wallet.credit("cost", 5, request_id="paid")
        store.correct(wallet.consume({"cost": 3}).hold_id, {"cost": 1}, event_id="e", reason="r")
        wallet.top_up("rows", 5, request_id="more")
        wallet.revoke("more")
    assert unrouted(sent) == []


def test_a_database_without_citus_cannot_be_distributed(empty_url):
    with BudgetStore(empty_url) as store:
        with pytest.raises(SchemaError, match="Citus extension"):
            store.migrate(distribute=True)
        with pytest.raises(SchemaError, match="migrate"):
            store.check()
