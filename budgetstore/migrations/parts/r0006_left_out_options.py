"""A budget's own limit no longer stores the options that it leaves out.

A downgrade fills in their defaults, which is what release 0.2 would have stored for the same calls.
"""

import json
from typing import Any

import sqlalchemy as sa
from alembic.operations import Operations

_OF_AN_ALLOWANCE = {"rollover": 0, "priority": 100, "alert_below": []}


def upgrade(op: Operations, schema: str | None) -> None:
    """Stored limits keep every option that they have."""


def downgrade(op: Operations, schema: str | None) -> None:
    if op.get_context().as_sql:  # a script cannot read rows, and 0.2 assumes the same defaults
        return
    limits = sa.column("limits", sa.Text)
    budgets, connection = sa.table("budgetstore_budgets", limits, schema=schema), op.get_bind()
    for text in connection.scalars(sa.select(limits).distinct()).all():
        stored = json.loads(text)
        filled = {
            resource: {name: _defaults(name) | fields for name, fields in by_name.items()}
            for resource, by_name in stored.items()
        }
        if filled != stored:
            whole = json.dumps(filled, sort_keys=True)
            connection.execute(budgets.update().where(limits == text).values(limits=whole))


def _defaults(name: str) -> dict[str, Any]:
    if name.startswith("allowance:"):
        return _OF_AN_ALLOWANCE
    return {} if name == "concurrent" else {"alert_at": []}
