"""New functions and stored forms, units, a record of pruned calls, time indexes, fewer rights."""

import sqlalchemy as sa
from alembic.operations import Operations

from budgetstore.migrations.versions.r0006.forms import refuse_actors, refuse_new_forms
from budgetstore.migrations.versions.r0006.left_out_options import fill_in_left_out_options
from budgetstore.migrations.versions.r0006.request_mentions import (
    add_request_mentions,
    remove_new_mentions,
)
from budgetstore.migrations.versions.toolkit import ddl
from budgetstore.migrations.versions.toolkit.functions import install_functions
from budgetstore.migrations.versions.toolkit.rights import grant_like, let_writers_set
from budgetstore.migrations.versions.toolkit.scripts import read_scripts
from budgetstore.migrations.versions.toolkit.sql import qualified

revision = "0006"
down_revision = "0005"

_CHECKPOINTS, _JOURNAL = "budgetstore_checkpoints", "budgetstore_journal"
_FENCE = "budgetstore_fence"
_PLANS, _WHO_AND_WHY = "budgetstore_plans", ("actor", "reason")
# Reports use these indexes to find the holds and the refusals in a range of time.
_TIME_INDEXES = [
    ("budgetstore_holds", "time", "admitted_at", "length(account) >= 0"),
    ("budgetstore_events", "refused_time", "recorded_at", "NOT allowed"),
]


def upgrade(op: Operations, schema: str | None) -> None:
    ddl.allow_ddl_on_citus(op, schema)
    ddl.lock_fence(op, schema)
    op.add_column(_CHECKPOINTS, sa.Column("calls", ddl.JSON), schema=schema)
    op.add_column(_FENCE, sa.Column("resources", ddl.TEXT), schema=schema)
    for table, purpose, column, condition in _TIME_INDEXES:
        ddl.create_partial_index(op, schema, table, purpose, column, where=condition)
    add_request_mentions(op, schema)
    for column in _WHO_AND_WHY:
        op.add_column(_PLANS, sa.Column(column, ddl.TEXT), schema=schema)

    # Revision 0005 let PUBLIC read the journal table. Now only readers of the fence may.
    if ddl.on_postgresql(op):
        ddl.execute(op, f"REVOKE SELECT ON {qualified(_JOURNAL, schema)} FROM PUBLIC")
    grant_like(op, schema, _JOURNAL, _FENCE, "SELECT")
    # A write moves the sequence up if it is behind the events, as after a logical failover.
    let_writers_set(op, schema, qualified("budgetstore_events_commit_index_seq", schema))

    # Revision 0005's functions stay installed. A replica on 0.2 reads the fence through them, and
    # so raises SchemaTooNewError. They check the fence too, and refuse each of its writes.
    install_functions(op, schema, read_scripts(revision))
    ddl.set_fence(op, schema, revision=6, oldest_writer=6)


def downgrade(op: Operations, schema: str | None) -> None:
    ddl.lock_fence(op, schema)
    refuse_new_forms(op, schema)
    # These are checked last, so that a user who is refused for them knows that forcing is safe.
    refuse_actors(op, schema)
    ddl.refuse_to_lose(op, schema, "the units of resources", _FENCE, "resources IS NOT NULL")
    fill_in_left_out_options(op, schema)
    remove_new_mentions(op, schema)

    install_functions(op, schema, read_scripts(down_revision), read_scripts(revision))
    if ddl.on_postgresql(op):
        ddl.execute(op, f"GRANT SELECT ON {qualified(_JOURNAL, schema)} TO PUBLIC")
    for table, purpose, _, _ in _TIME_INDEXES:
        op.drop_index(f"ix_{table}_{purpose}", table, schema=schema)
    ddl.drop_columns(op, schema, _CHECKPOINTS, "calls")
    ddl.drop_columns(op, schema, _FENCE, "resources")
    ddl.drop_columns(op, schema, _PLANS, *_WHO_AND_WHY)
    ddl.set_fence(op, schema, revision=5, oldest_writer=5)
