"""Changes a table's columns and keys, keeping its rows and an application's indexes and views."""

import re
from collections.abc import Mapping
from typing import Any

import sqlalchemy as sa
from alembic.operations import Operations
from sqlalchemy.schema import (
    AddConstraint,
    CreateIndex,
    CreateTable,
    DropConstraint,
    DropIndex,
    DropTable,
)

from budgetstore.errors import SchemaError
from budgetstore.migrations.versions.toolkit.ddl import execute, on_postgresql
from budgetstore.migrations.versions.toolkit.sql import literal, qualified, statement


def rewrite_table(
    op: Operations, before: sa.Table, after: sa.Table, values: Mapping[str, str]
) -> None:
    """For each column that is filled or changes type, `values` has SQL that reads the old row."""
    if on_postgresql(op):
        _alter(op, before, after, values)
    else:
        _rebuild(op, before, after, values)


def _alter(op: Operations, before: sa.Table, after: sa.Table, values: Mapping[str, str]) -> None:
    """Alter the table in place, so that grants, views and foreign keys last. It is copied once."""
    table, dialect = qualified(after.name, after.schema), op.get_context().dialect
    added = [column for column in after.c if column.name not in before.c]
    dropped = [column for column in before.c if column.name not in after.c]

    def alter(*actions: str) -> None:
        if actions:
            execute(op, f"ALTER TABLE {table}\n    " + ",\n    ".join(actions))

    def retyped(column: sa.Column[Any], sql: str) -> str:
        return f"ALTER {column.name} TYPE {column.type.compile(dialect)} USING {sql}"

    for constraint in _constraints_only_in(before, after):
        op.execute(DropConstraint(constraint))
    # PostgreSQL refuses to update a replicated table that has no primary key, so a changed key is
    # added before the UPDATE below, and not with the other constraints.
    new_constraints = _constraints_only_in(after, before)
    if after.primary_key in new_constraints:
        new_constraints.remove(after.primary_key)
        op.execute(AddConstraint(after.primary_key))
    for index in _indexes_only_in(before, after):
        op.execute(DropIndex(index))
    for column in added:
        default = column.server_default and column.server_default.arg  # type: ignore[attr-defined]
        bare = sa.Column(column.name, column.type, server_default=default)
        op.add_column(after.name, bare, schema=after.schema)
    # ALTER ... USING allows no subquery, so a value from another table needs an UPDATE.
    looked_up = {name: sql for name, sql in values.items() if "(SELECT " in sql}
    if looked_up:
        changes = ", ".join(f"{name} = {sql}" for name, sql in looked_up.items())
        execute(op, f"UPDATE {table} SET {changes}")
    alter(
        *(retyped(after.c[name], sql) for name, sql in values.items() if name not in looked_up),
        # DROP COLUMN leaves the old bytes in every row, so this rewrite first sets them to NULL.
        *(f"ALTER {each.name} DROP NOT NULL, {retyped(each, 'NULL')}" for each in dropped),
        *(
            f"ALTER {column.name} {'DROP' if column.nullable else 'SET'} NOT NULL"
            for column in after.c
            if column.nullable != (column.name not in before.c or before.c[column.name].nullable)
        ),
    )
    alter(*(f"DROP {each.name}" for each in dropped))
    for constraint in new_constraints:
        op.execute(AddConstraint(constraint))
    for index in _indexes_only_in(after, before):
        op.execute(CreateIndex(index))


def _indexes_only_in(table: sa.Table, other: sa.Table) -> list[sa.Index]:
    shared = {each.name for each in other.indexes}
    return sorted((i for i in table.indexes if i.name not in shared), key=lambda i: str(i.name))


def _constraints_only_in(table: sa.Table, other: sa.Table) -> list[sa.Constraint]:
    def identity(constraint: sa.Constraint) -> tuple[object, ...]:
        return constraint.name, *getattr(constraint, "columns", sa.table("").c).keys()

    shared = {identity(each) for each in other.constraints}
    return sorted(
        (each for each in table.constraints if identity(each) not in shared), key=identity
    )


def _rebuild(op: Operations, before: sa.Table, after: sa.Table, values: Mapping[str, str]) -> None:
    """Drop the table and create it again, because SQLite's ALTER cannot change types or keys.

    The rows wait in a temporary table. Renaming a copy would break views and move foreign keys.
    """
    table = qualified(after.name, after.schema)
    names = [name for name in after.c.keys() if name in values or name in before.c]  # noqa: SIM118
    selected = ",\n    ".join(f"{values.get(name, name)} AS {name}" for name in names)
    application_ddl = [] if op.get_context().as_sql else _application_ddl(op.get_bind(), before)
    execute(op, "PRAGMA defer_foreign_keys = ON")  # check foreign keys only at the commit
    execute(op, f"CREATE TEMP TABLE budgetstore_copy AS SELECT\n    {selected}\nFROM {table}")
    op.execute(DropTable(before))
    op.execute(CreateTable(after))
    execute(op, f"INSERT INTO {table} ({', '.join(names)}) SELECT * FROM temp.budgetstore_copy")
    execute(op, "DROP TABLE temp.budgetstore_copy")
    for index in sorted(after.indexes, key=lambda index: str(index.name)):
        op.execute(CreateIndex(index))
    for sql in application_ddl:
        execute(op, sql)


def _application_ddl(connection: sa.Connection, table: sa.Table) -> list[str]:
    """The statements that created the application's own indexes and triggers on a SQLite table.

    Raises `SchemaError` if dropping the table would delete or change the application's rows.
    """
    catalog, name = qualified("sqlite_master", table.schema), literal(table.name)
    enforced = "(SELECT foreign_keys FROM pragma_foreign_keys)"
    keys = f"pragma_foreign_key_list(m.name, {literal(table.schema or 'main')})"
    referring_table = connection.scalar(
        statement(
            f"SELECT m.name FROM {catalog} AS m, {keys} AS k WHERE m.type = 'table' AND {enforced}"
            f" AND lower(k.\"table\") = {name} AND k.on_delete NOT IN ('NO ACTION', 'RESTRICT')"
        )
    )
    if referring_table is not None:
        raise SchemaError(
            f"rebuilding {table.name} would set off the ON DELETE action of {referring_table}; "
            "run `budgetstore migrate`, or migrate with PRAGMA foreign_keys = OFF"
        )
    ours = {index.name for index in table.indexes}
    found = connection.execute(
        statement(
            f"SELECT name, sql FROM {catalog}"
            f" WHERE lower(tbl_name) = {name} AND type <> 'table' AND sql IS NOT NULL"
        )
    )
    # SQLite stores each statement without its schema, so the schema is put back before the name.
    start = re.compile(r"^CREATE (UNIQUE )?(INDEX|TRIGGER) ")
    prefix = qualified("", table.schema)
    return [start.sub(lambda m: m[0] + prefix, sql) for each, sql in found if each not in ours]
