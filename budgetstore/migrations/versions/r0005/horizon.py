"""How far in time pruning has reached, so that a report can refuse to give a short total."""

import sqlalchemy as sa
from alembic.operations import Operations

from budgetstore.migrations.versions.toolkit.ddl import drop_columns


def upgrade(op: Operations, schema: str | None) -> None:
    op.add_column("budgetstore_journal", sa.Column("pruned_until", sa.BigInteger), schema=schema)


def downgrade(op: Operations, schema: str | None) -> None:
    drop_columns(op, schema, "budgetstore_journal", "pruned_until")
