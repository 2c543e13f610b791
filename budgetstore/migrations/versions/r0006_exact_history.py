"""New stored forms of wallets, terms and limits, a record of pruned calls, and indexes on time."""

from alembic.operations import Operations

from budgetstore.migrations.parts import (
    r0006_forms,
    r0006_left_out_options,
    r0006_pruned_calls,
    r0006_times,
)
from budgetstore.migrations.toolkit import allow_ddl_on_citus, lock_fence, set_fence

revision = "0006"
down_revision = "0005"

# Each part has an `upgrade` and a `downgrade`, as a revision does. A part that makes a table calls
# `grant_like` and distributes it on a cluster. A part that drops data calls `refuse_to_lose`.
PARTS = [
    r0006_pruned_calls,
    r0006_times,
    r0006_left_out_options,
    r0006_forms,
]


def upgrade(op: Operations, schema: str | None) -> None:
    allow_ddl_on_citus(op, schema)
    lock_fence(op, schema)
    for part in PARTS:
        part.upgrade(op, schema)
    set_fence(op, schema, revision=6, oldest_writer=6)


def downgrade(op: Operations, schema: str | None) -> None:
    lock_fence(op, schema)
    for part in reversed(PARTS):
        part.downgrade(op, schema)
    set_fence(op, schema, revision=5, oldest_writer=5)
