"""Runs the revisions from one number to another, on a database or into a script.

Alembic's own commands cannot do this from inside an application's revision, because the `op` and
`context` proxies are global. So each revision gets its `Operations` as an argument instead.
"""

import logging

from alembic.operations import Operations
from alembic.runtime.migration import MigrationContext
from sqlalchemy import Connection, quoted_name

from budgetstore.migrations import version_table
from budgetstore.migrations.history import BASE, REVISIONS, name_of
from budgetstore.migrations.versions.toolkit.ddl import run_on_postgresql
from budgetstore.migrations.versions.toolkit.sql import identifier, literal
from budgetstore.values import checks

log = logging.getLogger("budgetstore.migrations")

# CREATE SCHEMA IF NOT EXISTS needs the right to create schemas, even when the schema exists.
_CREATE_SCHEMA = """
BEGIN
    IF NOT EXISTS (SELECT FROM pg_namespace WHERE nspname = {literal}) THEN
        CREATE SCHEMA {identifier};
    END IF;
END
"""


def run_steps(context: MigrationContext, schema: str | None, start: int, target: int) -> None:
    op = Operations(context)
    if start == BASE < target:
        create_missing_schema(op, schema)
    for number in range(start + 1, target + 1):
        _announce(context, f"Upgrade budgetstore to {name_of(number)}")
        REVISIONS[number].upgrade(op, schema)
        version_table.stamp(op, schema, number - 1, number)
    for number in range(start, target, -1):
        _announce(context, f"Downgrade budgetstore from {name_of(number)}")
        REVISIONS[number].downgrade(op, schema)
        version_table.stamp(op, schema, number, number - 1)


def operations_on(connection: Connection) -> Operations:
    return Operations(MigrationContext.configure(connection))


def checked_schema(schema: object) -> str | None:
    """Validate a schema's name, and mark it as quoted so that Alembic does not split it at dots."""
    return None if schema is None else quoted_name(checks.schema(schema), quote=True)


def create_missing_schema(op: Operations, schema: str | None) -> None:
    if schema is not None:
        code = _CREATE_SCHEMA.format(literal=literal(schema), identifier=identifier(schema))
        run_on_postgresql(op, code)


def _announce(context: MigrationContext, step: str) -> None:
    if context.as_sql:
        context.impl.static_output(f"-- {step}")
    else:
        log.info(step)
