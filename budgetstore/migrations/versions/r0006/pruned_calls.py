"""Each checkpoint's record of the calls that were pruned into it."""

import sqlalchemy as sa
from alembic.operations import Operations

from budgetstore.migrations.versions.toolkit.ddl import JSON, drop_columns, refuse_to_lose

_CHECKPOINTS = "budgetstore_checkpoints"


def upgrade(op: Operations, schema: str | None) -> None:
    op.add_column(_CHECKPOINTS, sa.Column("calls", JSON), schema=schema)


def downgrade(op: Operations, schema: str | None) -> None:
    refuse_to_lose(op, schema, "the record of pruned calls", _CHECKPOINTS, "calls IS NOT NULL")
    drop_columns(op, schema, _CHECKPOINTS, "calls")
