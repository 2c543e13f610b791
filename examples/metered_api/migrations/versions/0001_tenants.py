"""Add tenants."""

import sqlalchemy as sa
from alembic import op

revision = "tenants"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "tenants",
        sa.Column("name", sa.String, primary_key=True),
        sa.Column("email", sa.String, nullable=False),
    )


def downgrade() -> None:
    op.drop_table("tenants")
