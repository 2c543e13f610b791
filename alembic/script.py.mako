"""${message}"""

import sqlalchemy as sa
from alembic.operations import Operations

from budgetstore.migrations.versions.toolkit.ddl import allow_ddl_on_citus, lock_fence, set_fence
${imports + "\n" if imports else ""}
revision = "${up_revision}"
down_revision = "${down_revision}"

# Before this ships:
# - pass schema=schema to every operation;
# - call refuse_to_lose for whatever the downgrade drops;
# - leave oldest_writer where it was, unless admission or settlement changes;
# - raise models.REVISION;
# - list any new table in autogenerate.TABLES, call grant_like for it, and distribute it on Citus;
# - if the functions change, run `python -m tests.migrations.freeze` and call install_functions.


def upgrade(op: Operations, schema: str | None) -> None:
    allow_ddl_on_citus(op, schema)
    lock_fence(op, schema)
    ${upgrades if upgrades else "..."}
    set_fence(op, schema, revision=${int(up_revision)}, oldest_writer=${int(up_revision)})


def downgrade(op: Operations, schema: str | None) -> None:
    lock_fence(op, schema)
    ${downgrades if downgrades else "..."}
    set_fence(op, schema, revision=${int(down_revision)}, oldest_writer=${int(down_revision)})
