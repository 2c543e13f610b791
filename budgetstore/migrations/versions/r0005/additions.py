"""The table of plans, and new columns for plans, credits, default deadlines and pruning."""

import sqlalchemy as sa
from alembic.operations import Operations

from budgetstore.migrations.versions.toolkit.ddl import JSON, TEXT, drop_columns, refuse_to_lose
from budgetstore.migrations.versions.toolkit.rights import grant_like

_PLANS, _BUDGETS, _EVENTS = "budgetstore_plans", "budgetstore_budgets", "budgetstore_events"
_CREDIT_EVENTS = "kind IN ('credit', 'revoke', 'debt_paid', 'balance')"
_PLAN_EVENTS = "kind IN ('plan_set', 'plan_scheduled', 'budget_suspended', 'budget_resumed')"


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
    # A role that may read the fence may read plans. A role that may change it may define plans.
    grant_like(op, schema, _PLANS, "budgetstore_fence")
    for name, kind in (("plan", TEXT), ("terms", JSON), ("suspension", JSON), ("wallets", JSON)):
        op.add_column(_BUDGETS, sa.Column(name, kind), schema=schema)
    implied = sa.Column("ttl_implied", sa.Boolean, nullable=False, server_default=sa.false())
    op.add_column("budgetstore_holds", implied, schema=schema)
    op.add_column("budgetstore_journal", sa.Column("pruned_until", sa.BigInteger), schema=schema)


def downgrade(op: Operations, schema: str | None) -> None:
    refuse_to_lose(op, schema, "credits and revocations", _EVENTS, _CREDIT_EVENTS)
    refuse_to_lose(op, schema, "plans", _PLANS)
    refuse_to_lose(op, schema, "budgets' calendars", _BUDGETS, "terms IS NOT NULL")
    refuse_to_lose(op, schema, "suspensions", _EVENTS, _PLAN_EVENTS)
    for kinds in (_CREDIT_EVENTS, _PLAN_EVENTS):
        op.execute(sa.table(_EVENTS, schema=schema).delete().where(sa.text(kinds)))
    drop_columns(op, schema, "budgetstore_journal", "pruned_until")
    drop_columns(op, schema, "budgetstore_holds", "ttl_implied")
    drop_columns(op, schema, _BUDGETS, "wallets", "plan", "terms", "suspension")
    op.drop_table(_PLANS, schema=schema)
