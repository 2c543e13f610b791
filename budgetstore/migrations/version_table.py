"""The store's own version table, laid out as Alembic's so that the `alembic` command can use it."""

from alembic.operations import Operations
from sqlalchemy import (
    Column,
    Connection,
    MetaData,
    PrimaryKeyConstraint,
    String,
    Table,
    case,
    inspect,
    select,
)
from sqlalchemy.schema import CreateTable, DropTable

from budgetstore.migrations.autogenerate import VERSION_TABLE
from budgetstore.migrations.history import BASE, name_of


def read(connection: Connection, schema: str | None) -> str | None:
    if not inspect(connection).has_table(VERSION_TABLE, schema):
        return None
    revision: str | None = connection.scalar(select(_table(schema).c.version_num))
    return revision


def create(op: Operations, schema: str | None) -> None:
    # The table may exist already, because `alembic downgrade base` only empties it.
    op.execute(CreateTable(_table(schema), if_not_exists=True))


def stamp(op: Operations, schema: str | None, before: int, after: int) -> None:
    """Record that the schema has moved from revision `before` to revision `after`."""
    table = _table(schema)
    if before == BASE:
        create(op, schema)
        op.execute(table.insert().values(version_num=name_of(after)))
        return
    # On a database that is not at `before`, this CASE gives NULL. NOT NULL then stops the script.
    moved = case((table.c.version_num == name_of(before), name_of(after)))
    op.execute(table.update().values(version_num=moved))
    if after == BASE:
        op.execute(DropTable(table))


def _table(schema: str | None) -> Table:
    return Table(
        VERSION_TABLE,
        MetaData(),
        Column("version_num", String(32), nullable=False),
        PrimaryKeyConstraint("version_num", name=f"{VERSION_TABLE}_pkc"),
        schema=schema,
    )
