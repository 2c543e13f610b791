"""New stored forms of wallets, terms and limits, a record of pruned calls, and indexes on time."""

from alembic.operations import Operations

from budgetstore.migrations.versions.r0006 import forms, left_out_options, pruned_calls, times
from budgetstore.migrations.versions.toolkit.ddl import allow_ddl_on_citus, lock_fence, set_fence
from budgetstore.migrations.versions.toolkit.functions import (
    install_functions,
    read_scripts,
    remove_functions,
)

revision = "0006"
down_revision = "0005"

# Each part has an `upgrade` and a `downgrade`, as a revision does. A part that makes a table calls
# `grant_like` and distributes it on a cluster. A part that drops data calls `refuse_to_lose`.
PARTS = [
    pruned_calls,
    times,
    left_out_options,
    forms,
]


def upgrade(op: Operations, schema: str | None) -> None:
    allow_ddl_on_citus(op, schema)
    lock_fence(op, schema)
    for part in PARTS:
        part.upgrade(op, schema)
    # Revision 0005's functions stay. A replica on 0.2 reads the fence through them, and so learns
    # that it is too old. Their own check of the fence refuses every write.
    install_functions(op, schema, read_scripts(revision))
    set_fence(op, schema, revision=6, oldest_writer=6)


def downgrade(op: Operations, schema: str | None) -> None:
    lock_fence(op, schema)
    for part in reversed(PARTS):
        part.downgrade(op, schema)
    remove_functions(op, schema, read_scripts(revision))
    install_functions(op, schema, read_scripts(down_revision))
    set_fence(op, schema, revision=5, oldest_writer=5)
