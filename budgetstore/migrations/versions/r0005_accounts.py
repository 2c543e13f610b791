"""An account on every row, and the functions that make a PostgreSQL call one round trip."""

from alembic.operations import Operations

from budgetstore.migrations.versions.r0005 import additions, details, rows, subtrees
from budgetstore.migrations.versions.toolkit.ddl import (
    execute,
    lock_fence,
    on_postgresql,
    set_fence,
)
from budgetstore.migrations.versions.toolkit.functions import install_functions, remove_functions
from budgetstore.migrations.versions.toolkit.scripts import read_scripts
from budgetstore.migrations.versions.toolkit.sql import qualified

revision = "0005"
down_revision = "0004"


def upgrade(op: Operations, schema: str | None) -> None:
    lock_fence(op, schema)
    for part in (rows, additions, subtrees):
        part.upgrade(op, schema)
    install_functions(op, schema, read_scripts(revision))
    if on_postgresql(op):  # every write reads the journal table's single row
        execute(op, f"GRANT SELECT ON {qualified('budgetstore_journal', schema)} TO PUBLIC")
    set_fence(op, schema, revision=5, oldest_writer=5)


def downgrade(op: Operations, schema: str | None) -> None:
    lock_fence(op, schema)
    remove_functions(op, schema, read_scripts(revision))
    for part in (subtrees, additions, rows, details):
        part.downgrade(op, schema)
    set_fence(op, schema, revision=4, oldest_writer=4)
