"""The column types, locks and guards that revisions share."""

from collections.abc import Iterator
from typing import Any

import sqlalchemy as sa
from alembic.operations import Operations
from sqlalchemy.dialects.postgresql import JSONB

from budgetstore.errors import SchemaError
from budgetstore.migrations.versions.toolkit.sql import dollar_quoted, literal, qualified, statement

TEXT = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")
ROWID = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
JSON = sa.JSON().with_variant(JSONB(), "postgresql")

_HOW_TO_FORCE = "take a backup, then pass force=True (alembic: -x force=true)"
_LOCK_FENCE = """
-- Calls queue behind a waiting lock, so wait briefly and let them through between tries.
DECLARE
    patience text := current_setting('lock_timeout');
    deadline timestamptz := clock_timestamp() + coalesce(nullif(patience, '0'), '1min')::interval;
BEGIN
    PERFORM set_config('lock_timeout', '100ms', true);
    LOOP
        BEGIN
            LOCK TABLE {fence} IN ACCESS EXCLUSIVE MODE;
            EXIT;
        EXCEPTION WHEN lock_not_available THEN
            IF clock_timestamp() >= deadline THEN RAISE; END IF;
            PERFORM pg_sleep(0.2);
        END;
    END LOOP;
    PERFORM set_config('lock_timeout', patience, true);
END
"""


def on_postgresql(op: Operations) -> bool:
    return op.get_context().dialect.name == "postgresql"


def run_on_postgresql(op: Operations, code: str) -> None:
    """Run PL/pgSQL code as a DO statement. On SQLite, do nothing."""
    if on_postgresql(op):
        execute(op, f"DO {dollar_quoted(code)}")


def allow_ddl_on_citus(op: Operations, schema: str | None) -> None:
    """On a cluster, let this transaction change both distributed and reference tables.

    Citus allows that only if it has opened one connection to each node, so call this before
    `lock_fence`. The server detects the cluster, so one `--sql` script suits any PostgreSQL.
    """
    marker = literal(qualified("ix_budgetstore_fence_distributed", schema))
    setting = "set_config('citus.multi_shard_modify_mode', 'sequential', true)"
    run_on_postgresql(op, f"BEGIN PERFORM {setting} WHERE to_regclass({marker}) IS NOT NULL; END")


def lock_fence(op: Operations, schema: str | None) -> None:
    """Wait for running calls to finish, and make new calls wait until the transaction ends.

    Every call reads the fence before any other table, so locking it first cannot cause a deadlock.
    On SQLite the migration lock already keeps writers out.
    """
    options = op.get_context().opts  # shared by all the revisions in one migration
    if not options.get("fence_locked"):
        run_on_postgresql(op, _LOCK_FENCE.format(fence=qualified("budgetstore_fence", schema)))
        options["fence_locked"] = True


def set_fence(op: Operations, schema: str | None, *, revision: int, oldest_writer: int) -> None:
    """Record the schema's revision. Running code written for less than `oldest_writer` stops."""
    fence = qualified("budgetstore_fence", schema)
    execute(op, f"UPDATE {fence} SET revision = {revision}, oldest_writer = {oldest_writer}")


def execute(op: Operations, sql: str) -> None:
    op.execute(statement(sql))


def create_partial_index(
    op: Operations, schema: str | None, table: str, purpose: str, *columns: str, where: str
) -> None:
    name, condition = f"ix_{table}_{purpose}", sa.text(where)
    op.create_index(
        name, table, columns, schema=schema, sqlite_where=condition, postgresql_where=condition
    )


def drop_columns(op: Operations, schema: str | None, table: str, *columns: str) -> None:
    # Alembic's batch mode is avoided because its copy of a SQLite table loses WITHOUT ROWID.
    for column in columns:
        op.drop_column(table, column, schema=schema)


def read_in_pages(
    op: Operations, query: sa.Select[Any], key: sa.ColumnClause[Any]
) -> Iterator[Any]:
    """Yield the query's rows in order of `key`, which the query must select.

    A streaming cursor will not do: asyncpg keeps it open until the commit, which stops any ALTER.
    """
    page = first = query.order_by(key).limit(1_000)
    while rows := op.get_bind().execute(page).all():
        yield from rows
        page = first.where(key > getattr(rows[-1], key.name))


def refuse_to_lose(
    op: Operations, schema: str | None, what: str, table: str, where: str = "TRUE"
) -> None:
    refuse_downgrade(op, schema, f"this downgrade would drop {what}; {_HOW_TO_FORCE}", table, where)


def refuse_downgrade(
    op: Operations, schema: str | None, message: str, table: str, where: str
) -> None:
    """Raise `SchemaError` if a row of `table` matches `where`, unless the downgrade is forced."""
    context = op.get_context()
    if context.opts.get("force"):
        return
    if context.as_sql:
        raise SchemaError(
            f"a script cannot tell whether this downgrade would drop budget data; {_HOW_TO_FORCE}"
        )
    if op.get_bind().scalar(
        sa.select(sa.exists().select_from(sa.table(table, schema=schema)).where(sa.text(where)))
    ):
        raise SchemaError(message)
