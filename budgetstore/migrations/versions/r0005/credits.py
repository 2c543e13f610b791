"""Each budget's lots of credit."""

import sqlalchemy as sa
from alembic.operations import Operations

from budgetstore.migrations.versions.toolkit.ddl import JSON, drop_columns, refuse_to_lose

_BUDGETS = "budgetstore_budgets"
_KINDS = "kind IN ('credit', 'revoke', 'debt_paid', 'balance')"


def upgrade(op: Operations, schema: str | None) -> None:
    op.add_column(_BUDGETS, sa.Column("wallets", JSON), schema=schema)


def downgrade(op: Operations, schema: str | None) -> None:
    refuse_to_lose(op, schema, "credits and revocations", "budgetstore_events", _KINDS)
    op.execute(sa.table("budgetstore_events", schema=schema).delete().where(sa.text(_KINDS)))
    drop_columns(op, schema, _BUDGETS, "wallets")
