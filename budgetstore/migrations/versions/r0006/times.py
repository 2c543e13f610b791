"""Indexes by which a report finds the holds and the refusals of a range of time."""

from alembic.operations import Operations

from budgetstore.migrations.versions.toolkit.ddl import create_partial_index

_INDEXES = [
    ("budgetstore_holds", "time", "admitted_at", "length(account) >= 0"),
    ("budgetstore_events", "refused_time", "recorded_at", "NOT allowed"),
]


def upgrade(op: Operations, schema: str | None) -> None:
    for table, purpose, column, condition in _INDEXES:
        create_partial_index(op, schema, table, purpose, column, where=condition)


def downgrade(op: Operations, schema: str | None) -> None:
    for table, purpose, _, _ in _INDEXES:
        op.drop_index(f"ix_{table}_{purpose}", table, schema=schema)
