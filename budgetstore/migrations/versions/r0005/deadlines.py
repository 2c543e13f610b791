"""Telling a deadline that nobody asked for from one that a caller set."""

import sqlalchemy as sa
from alembic.operations import Operations

from budgetstore.migrations.versions.toolkit.ddl import drop_columns


def upgrade(op: Operations, schema: str | None) -> None:
    implied = sa.Column("ttl_implied", sa.Boolean, nullable=False, server_default=sa.false())
    op.add_column("budgetstore_holds", implied, schema=schema)


def downgrade(op: Operations, schema: str | None) -> None:
    drop_columns(op, schema, "budgetstore_holds", "ttl_implied")
