"""Budget trees: tables of budgets and counters, and columns for them in holds and events."""

from functools import partial

import sqlalchemy as sa
from alembic.operations import Operations

from budgetstore.migrations.versions.toolkit.ddl import (
    TEXT,
    create_partial_index,
    drop_columns,
    execute,
    lock_fence,
    refuse_to_lose,
    set_fence,
)
from budgetstore.migrations.versions.toolkit.sql import qualified

revision = "0002"
down_revision = "0001"


def upgrade(op: Operations, schema: str | None) -> None:
    lock_fence(op, schema)
    _create_budgets_and_counters(op, schema)

    op.add_column("budgetstore_holds", sa.Column("root", TEXT), schema=schema)
    op.add_column("budgetstore_holds", sa.Column("budget", TEXT), schema=schema)
    op.add_column("budgetstore_holds", sa.Column("also_under", sa.Text), schema=schema)
    op.add_column("budgetstore_holds", sa.Column("amounts", sa.Text), schema=schema)
    index = partial(create_partial_index, op, schema, "budgetstore_holds")
    index("tree", "root", "commit_index", where="root IS NOT NULL")
    index("also", "admitted_at", where="also_under IS NOT NULL")

    op.add_column("budgetstore_events", sa.Column("root", TEXT), schema=schema)
    op.add_column("budgetstore_events", sa.Column("budget", TEXT), schema=schema)
    op.add_column("budgetstore_events", sa.Column("amounts", sa.Text), schema=schema)
    index = partial(create_partial_index, op, schema, "budgetstore_events")
    index("tree", "root", "commit_index", where="root IS NOT NULL")

    set_fence(op, schema, revision=2, oldest_writer=2)


def downgrade(op: Operations, schema: str | None) -> None:
    lock_fence(op, schema)
    refuse_to_lose(op, schema, "budget trees", "budgetstore_budgets")

    # Delete the rows that belong only to a budget tree. Rows that also belong to a grant stay.
    for table, where in (
        ("budgetstore_events", "capability_id IS NULL AND root IS NOT NULL"),
        ("budgetstore_holds", "capability_id IS NULL"),
        ("budgetstore_accounts", "capability_id IS NULL"),
    ):
        execute(op, f"DELETE FROM {qualified(table, schema)} WHERE {where}")

    op.drop_index("ix_budgetstore_events_tree", "budgetstore_events", schema=schema)
    drop_columns(op, schema, "budgetstore_events", "root", "budget", "amounts")
    op.drop_index("ix_budgetstore_holds_also", "budgetstore_holds", schema=schema)
    op.drop_index("ix_budgetstore_holds_tree", "budgetstore_holds", schema=schema)
    drop_columns(op, schema, "budgetstore_holds", "root", "budget", "also_under", "amounts")
    op.drop_table("budgetstore_counters", schema=schema)
    op.drop_table("budgetstore_budgets", schema=schema)
    set_fence(op, schema, revision=1, oldest_writer=1)


def _create_budgets_and_counters(op: Operations, schema: str | None) -> None:
    budgets = op.create_table(
        "budgetstore_budgets",
        sa.Column("budget_id", TEXT, nullable=False),
        sa.Column("parent_id", TEXT),
        sa.Column("name", TEXT, nullable=False),
        sa.Column("path", TEXT, nullable=False),
        sa.Column("made_with", sa.Text, nullable=False),
        sa.Column("deadline", sa.BigInteger),
        sa.Column("limits", sa.Text, nullable=False),
        sa.Column("cancelled", sa.Boolean, nullable=False),
        sa.PrimaryKeyConstraint("budget_id", name=op.f("pk_budgetstore_budgets")),
        sa.UniqueConstraint("parent_id", "name", name=op.f("uq_budgetstore_budgets_parent_id")),
        schema=schema,
    )
    op.create_table(
        "budgetstore_counters",
        sa.Column("budget_id", TEXT, nullable=False),
        sa.Column("resource", TEXT, nullable=False),
        sa.Column("ends_at", sa.BigInteger, nullable=False),
        sa.Column("starts_at", sa.BigInteger, nullable=False),
        sa.Column("consumed", sa.BigInteger, nullable=False),
        sa.Column("reserved", sa.BigInteger, nullable=False),
        sa.Column("unaccounted", sa.BigInteger, nullable=False),
        sa.PrimaryKeyConstraint(
            "budget_id", "resource", "ends_at", "starts_at", name=op.f("pk_budgetstore_counters")
        ),
        sa.ForeignKeyConstraint(
            ["budget_id"], [budgets.c.budget_id], name=op.f("fk_budgetstore_counters_budget_id")
        ),
        sa.CheckConstraint(
            "consumed >= 0 AND reserved >= 0 AND unaccounted >= 0",
            name=op.f("ck_budgetstore_counters_amounts"),
        ),
        schema=schema,
        sqlite_with_rowid=False,
    )
