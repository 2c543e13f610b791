"""Rows that carry their account, and the functions through which PostgreSQL takes a call."""

from alembic.operations import Operations

from budgetstore.migrations import functions
from budgetstore.migrations.parts import (
    r0005_credits,
    r0005_deadlines,
    r0005_details,
    r0005_horizon,
    r0005_plans,
    r0005_rows,
    r0005_subtrees,
)
from budgetstore.migrations.rights import grant_functions, publish_journal
from budgetstore.migrations.toolkit import lock_fence, on_postgresql, set_fence

revision = "0005"
down_revision = "0004"

# Each has an `upgrade` and a `downgrade`, as a revision does. One that makes a table calls
# `grant_like`, and one that drops anything calls `refuse_to_lose`.
PARTS = [
    r0005_details,
    r0005_rows,
    r0005_plans,
    r0005_deadlines,
    r0005_credits,
    r0005_subtrees,
    r0005_horizon,
]


def upgrade(op: Operations, schema: str | None) -> None:
    lock_fence(op, schema)
    for part in PARTS:
        part.upgrade(op, schema)
    if on_postgresql(op):
        functions.install(op, schema)
    grant_functions(op, schema)
    publish_journal(op, schema)
    set_fence(op, schema, revision=5, oldest_writer=5)


def downgrade(op: Operations, schema: str | None) -> None:
    lock_fence(op, schema)
    if on_postgresql(op):
        functions.remove(op, schema)
    for part in reversed(PARTS):
        part.downgrade(op, schema)
    set_fence(op, schema, revision=4, oldest_writer=4)
