"""What revisions are written with. Shipped revisions rely on it, so its meaning may not change."""

import sqlalchemy as sa
from alembic.operations import Operations
from sqlalchemy.dialects.postgresql import JSONB

from budgetstore.errors import SchemaError
from budgetstore.migrations.versions.toolkit.sql import dollar_quoted, literal, qualified, statement

TEXT = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")
ROWID = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
JSON = sa.JSON().with_variant(JSONB(), "postgresql")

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

    Citus allows that only over one connection to each node, so call this before `lock_fence`. The
    server itself looks for the cluster's marker, so one `--sql` script suits any PostgreSQL.
    """
    marker = literal(qualified("ix_budgetstore_fence_distributed", schema))
    setting = "set_config('citus.multi_shard_modify_mode', 'sequential', true)"
    run_on_postgresql(op, f"BEGIN PERFORM {setting} WHERE to_regclass({marker}) IS NOT NULL; END")


def lock_fence(op: Operations, schema: str | None) -> None:
    """Let running calls finish, and hold new ones back until the transaction ends.

    Every call reads the fence first, so taking it first cannot deadlock with them. On SQLite the
    migration lock already does as much.
    """
    run = op.get_context().opts
    if not run.get("fence_locked"):
        run_on_postgresql(op, _LOCK_FENCE.format(fence=qualified("budgetstore_fence", schema)))
        run["fence_locked"] = True


def set_fence(op: Operations, schema: str | None, *, revision: int, oldest_writer: int) -> None:
    """Tell running code where the schema is. Code older than `oldest_writer` stops."""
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
    # Not in batch mode, whose copy of a SQLite table would lose WITHOUT ROWID.
    for column in columns:
        op.drop_column(table, column, schema=schema)


def refuse_to_lose(
    op: Operations, schema: str | None, what: str, table: str, where: str = "TRUE"
) -> None:
    """Stop a downgrade that is not forced if `table` has a row matching `where`."""
    context = op.get_context()
    if context.opts.get("force"):
        return
    if context.as_sql:
        problem = "a script cannot tell whether this downgrade would drop budget data"
    elif op.get_bind().scalar(
        sa.select(sa.exists().select_from(sa.table(table, schema=schema)).where(sa.text(where)))
    ):
        problem = f"this downgrade would drop {what}"
    else:
        return
    raise SchemaError(f"{problem}; take a backup, then pass force=True (alembic: -x force=true)")
