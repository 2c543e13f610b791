"""Limits that reset each period, with their top-ups and alerts, and positions for `follow`."""

from functools import partial

import sqlalchemy as sa
from alembic.operations import Operations

from budgetstore.migrations.versions.toolkit.ddl import (
    ROWID,
    TEXT,
    create_partial_index,
    drop_columns,
    execute,
    lock_fence,
    on_postgresql,
    refuse_to_lose,
    set_fence,
)
from budgetstore.migrations.versions.toolkit.sql import qualified

revision = "0003"
down_revision = "0002"

_HAS_A_PERIOD = " OR ".join(
    f"""limits LIKE '%"{per}": {{"alert_at": [%'"""
    for per in ("hour", "day", "week", "month", "year")
)


def upgrade(op: Operations, schema: str | None) -> None:
    lock_fence(op, schema)
    _add_windows(op, schema)
    _add_positions(op, schema)
    set_fence(op, schema, revision=3, oldest_writer=3)


def downgrade(op: Operations, schema: str | None) -> None:
    lock_fence(op, schema)
    counters = "budgetstore_counters"
    refuse_to_lose(op, schema, "the usage of periodic limits", counters, "per <> 'lifetime'")
    # Older code would ignore a periodic limit. An unused limit has no counter, so budgets are
    # searched too.
    refuse_to_lose(op, schema, "periodic limits", "budgetstore_budgets", _HAS_A_PERIOD)
    refuse_to_lose(op, schema, "top-ups", counters, "top_up <> 0")
    refuse_to_lose(op, schema, "the record of alerts sent", counters, "alerted <> ''")
    refuse_to_lose(op, schema, "followers' positions", "budgetstore_journal", "last_position > 0")

    op.drop_table("budgetstore_journal", schema=schema)
    if on_postgresql(op):
        op.drop_index("ix_budgetstore_events_unnumbered", "budgetstore_events", schema=schema)
    op.drop_index("ix_budgetstore_events_position", "budgetstore_events", schema=schema)
    drop_columns(op, schema, "budgetstore_events", "position")

    events = qualified("budgetstore_events", schema)
    execute(op, f"DELETE FROM {events} WHERE kind IN ('top_up', 'threshold')")

    # Without `per`, a window's counter would pass for a second lifetime counter.
    execute(op, f"DELETE FROM {qualified(counters, schema)} WHERE per <> 'lifetime'")
    drop_columns(
        op, schema, counters, "per", "window_limit", "top_up", "alerted", "last_admitted_at"
    )
    set_fence(op, schema, revision=2, oldest_writer=2)


def _add_windows(op: Operations, schema: str | None) -> None:
    for column in (
        sa.Column("per", TEXT, nullable=False, server_default="lifetime"),
        sa.Column("window_limit", sa.BigInteger),
        _total("top_up"),
        sa.Column("alerted", TEXT, nullable=False, server_default=""),
        sa.Column("last_admitted_at", sa.BigInteger),
    ):
        op.add_column("budgetstore_counters", column, schema=schema)
    # `last_admitted_at` need only be an upper bound, so the newest hold's time suits every counter.
    execute(
        op,
        f"UPDATE {qualified('budgetstore_counters', schema)} SET last_admitted_at = "
        f"(SELECT max(admitted_at) FROM {qualified('budgetstore_holds', schema)})",
    )


def _add_positions(op: Operations, schema: str | None) -> None:
    op.add_column("budgetstore_events", sa.Column("position", sa.BigInteger), schema=schema)
    index = partial(create_partial_index, op, schema, "budgetstore_events")
    index("position", "position", where="position IS NOT NULL")
    if on_postgresql(op):
        index("unnumbered", "commit_index", where="position IS NULL")

    op.create_table(
        "budgetstore_journal",
        sa.Column("id", ROWID, nullable=False, autoincrement=False),
        _total("last_position"),
        _total("numbered_through"),
        _total("prunes"),
        _total("pruned_position"),
        _total("pruned_through"),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_budgetstore_journal")),
        sa.CheckConstraint("id = 1", name=op.f("ck_budgetstore_journal_one_row")),
        schema=schema,
    )
    execute(op, f"INSERT INTO {qualified('budgetstore_journal', schema)} (id) VALUES (1)")


def _total(name: str) -> sa.Column[int]:
    return sa.Column(name, sa.BigInteger, nullable=False, server_default=sa.text("0"))
