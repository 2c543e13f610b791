"""Add budgetstore's tables, at a fixed revision so that this step never changes."""

from alembic import op

import budgetstore.migrations

revision = "budgets"
down_revision = "tenants"


def upgrade() -> None:
    budgetstore.migrations.upgrade(op.get_bind(), "0006")


def downgrade() -> None:
    budgetstore.migrations.downgrade(op.get_bind(), "base")
