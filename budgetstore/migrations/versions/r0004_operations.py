"""Pruning: tables for the totals of pruned holds, and for the ids that those holds had used."""

import sqlalchemy as sa
from alembic.operations import Operations

from budgetstore.migrations.versions.toolkit.ddl import (
    TEXT,
    drop_columns,
    lock_fence,
    refuse_to_lose,
    set_fence,
)

revision = "0004"
down_revision = "0003"


def upgrade(op: Operations, schema: str | None) -> None:
    lock_fence(op, schema)
    op.add_column(
        "budgetstore_fence",
        sa.Column("pruned", sa.Boolean, nullable=False, server_default=sa.false()),
        schema=schema,
    )
    op.create_table(
        "budgetstore_checkpoints",
        sa.Column("scope", TEXT, nullable=False),
        sa.Column("resource", TEXT, nullable=False),
        sa.Column("ends_at", sa.BigInteger, nullable=False),
        sa.Column("starts_at", sa.BigInteger, nullable=False),
        sa.Column("consumed", sa.BigInteger, nullable=False),
        sa.Column("unaccounted", sa.BigInteger, nullable=False),
        sa.Column("last_admitted_at", sa.BigInteger, nullable=False),
        sa.PrimaryKeyConstraint(
            "scope", "resource", "ends_at", "starts_at", name=op.f("pk_budgetstore_checkpoints")
        ),
        schema=schema,
        sqlite_with_rowid=False,
    )
    op.create_table(
        "budgetstore_pruned_ids",
        sa.Column("digest", TEXT, nullable=False),
        sa.PrimaryKeyConstraint("digest", name=op.f("pk_budgetstore_pruned_ids")),
        schema=schema,
        sqlite_with_rowid=False,
    )
    set_fence(op, schema, revision=4, oldest_writer=4)


def downgrade(op: Operations, schema: str | None) -> None:
    lock_fence(op, schema)
    refuse_to_lose(op, schema, "the totals of pruned history", "budgetstore_checkpoints")
    refuse_to_lose(op, schema, "the ids of pruned history", "budgetstore_pruned_ids")
    refuse_to_lose(op, schema, "the mark that history was pruned", "budgetstore_fence", "pruned")

    op.drop_table("budgetstore_pruned_ids", schema=schema)
    op.drop_table("budgetstore_checkpoints", schema=schema)
    drop_columns(op, schema, "budgetstore_fence", "pruned")
    set_fence(op, schema, revision=3, oldest_writer=3)
