"""Rows that carry their account, and the functions through which PostgreSQL takes a call."""

from alembic.operations import Operations

from budgetstore.migrations.versions.r0005 import (
    credits,
    deadlines,
    details,
    horizon,
    plans,
    rows,
    subtrees,
)
from budgetstore.migrations.versions.toolkit.ddl import lock_fence, set_fence
from budgetstore.migrations.versions.toolkit.functions import (
    install_functions,
    read_scripts,
    remove_functions,
)
from budgetstore.migrations.versions.toolkit.rights import publish_journal

revision = "0005"
down_revision = "0004"

# Each has an `upgrade` and a `downgrade`, as a revision does. One that makes a table calls
# `grant_like`, and one that drops anything calls `refuse_to_lose`.
PARTS = [
    details,
    rows,
    plans,
    deadlines,
    credits,
    subtrees,
    horizon,
]


def upgrade(op: Operations, schema: str | None) -> None:
    lock_fence(op, schema)
    for part in PARTS:
        part.upgrade(op, schema)
    install_functions(op, schema, read_scripts(revision))
    publish_journal(op, schema)
    set_fence(op, schema, revision=5, oldest_writer=5)


def downgrade(op: Operations, schema: str | None) -> None:
    lock_fence(op, schema)
    remove_functions(op, schema, read_scripts(revision))
    for part in reversed(PARTS):
        part.downgrade(op, schema)
    set_fence(op, schema, revision=4, oldest_writer=4)
