"""Plans, and what each budget has taken on of them."""

import sqlalchemy as sa
from alembic.operations import Operations

from budgetstore.migrations.versions.toolkit.ddl import JSON, TEXT, drop_columns, refuse_to_lose
from budgetstore.migrations.versions.toolkit.rights import grant_like

_PLANS, _BUDGETS = "budgetstore_plans", "budgetstore_budgets"
_KINDS = "kind IN ('plan_set', 'plan_scheduled', 'budget_suspended', 'budget_resumed')"


def upgrade(op: Operations, schema: str | None) -> None:
    op.create_table(
        _PLANS,
        sa.Column("name", TEXT, nullable=False),
        sa.Column("revision", sa.BigInteger, nullable=False, autoincrement=False),
        sa.Column("defined_at", sa.BigInteger, nullable=False),
        sa.Column("limits", JSON),
        sa.Column("each_child", TEXT),
        sa.PrimaryKeyConstraint("name", "revision", name=f"pk_{_PLANS}"),
        schema=schema,
    )
    # Whoever may read the fence may read plans, and whoever may change it may define them.
    grant_like(op, schema, _PLANS, "budgetstore_fence")
    for name, kind in (("plan", TEXT), ("terms", JSON), ("suspension", JSON)):
        op.add_column(_BUDGETS, sa.Column(name, kind), schema=schema)


def downgrade(op: Operations, schema: str | None) -> None:
    refuse_to_lose(op, schema, "plans", _PLANS)
    refuse_to_lose(op, schema, "budgets' calendars", _BUDGETS, "terms IS NOT NULL")
    refuse_to_lose(op, schema, "suspensions", "budgetstore_events", _KINDS)
    op.execute(sa.table("budgetstore_events", schema=schema).delete().where(sa.text(_KINDS)))
    drop_columns(op, schema, _BUDGETS, "plan", "terms", "suspension")
    op.drop_table(_PLANS, schema=schema)
