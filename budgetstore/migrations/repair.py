"""Tables that no revision left as they are: made by `create_all`, dropped, or emptied by a test."""

from collections.abc import Set
from secrets import randbits

from alembic.operations import Operations
from alembic.runtime.migration import MigrationContext
from sqlalchemy import Connection, column, exists, inspect, select, table

from budgetstore.errors import SchemaError
from budgetstore.migrations import version_table
from budgetstore.migrations.autogenerate import TABLES, VERSION_TABLE
from budgetstore.migrations.functions import every_revisions_scripts, newest_scripts
from budgetstore.migrations.history import name_of
from budgetstore.migrations.versions.toolkit.functions import install_functions, remove_functions
from budgetstore.migrations.versions.toolkit.rights import publish_journal
from budgetstore.migrations.versions.toolkit.sql import checked_schema
from budgetstore.models import REVISION, Base

_FENCE, _JOURNAL = "budgetstore_fence", "budgetstore_journal"


def mend(connection: Connection, schema: str | None) -> None:
    """For a database with no fence row. Afterwards it has one, or has none of the tables.

    Raises `SchemaError` if a table holds data, since only the fence could say who may use it.
    """
    present = _empty_tables(connection, schema)
    op = Operations(MigrationContext.configure(connection))
    if _match_the_models(connection, schema, present):
        _start_afresh(op, schema, made_by_revisions=VERSION_TABLE in present)
        return
    in_order = [each.name for each in reversed(Base.metadata.sorted_tables)]
    for name in (*in_order, VERSION_TABLE):
        if name in present:
            op.drop_table(name, schema=schema)


def finish_create_all(connection: Connection) -> None:
    """Add what the models cannot declare: the two single rows, the version and the functions."""
    schema = _translated_schema(connection)
    if _match_the_models(connection, schema, _empty_tables(connection, schema)):
        op = Operations(MigrationContext.configure(connection))
        _start_afresh(op, schema, made_by_revisions=False)


def finish_drop_all(connection: Connection) -> None:
    schema, op = _translated_schema(connection), Operations(MigrationContext.configure(connection))
    op.drop_table(VERSION_TABLE, schema=schema, if_exists=True)
    for scripts in reversed(every_revisions_scripts()):
        remove_functions(op, schema, scripts)


def _translated_schema(connection: Connection) -> str | None:
    moved = connection.get_execution_options().get("schema_translate_map") or {}
    return checked_schema(moved.get(None))


def _empty_tables(connection: Connection, schema: str | None) -> Set[str]:
    present = TABLES.intersection(inspect(connection).get_table_names(schema))
    for name in sorted(present - {VERSION_TABLE, _JOURNAL}):
        if connection.scalar(select(exists().select_from(table(name, schema=schema)))):
            raise SchemaError(
                f"{name} holds data but the row in {_FENCE} is missing; "
                "restore the database from a backup, or empty every budgetstore table"
            )
    return present


def _match_the_models(connection: Connection, schema: str | None, present: Set[str]) -> bool:
    columns = inspect(connection).get_columns
    return all(
        name in present and {*model.columns.keys()} <= {c["name"] for c in columns(name, schema)}
        for name, model in Base.metadata.tables.items()
    )


def _start_afresh(op: Operations, schema: str | None, *, made_by_revisions: bool) -> None:
    # The generation is random so that a store which is still running forgets the old fence.
    fence = {"revision": REVISION, "oldest_writer": REVISION, "generation": randbits(48)}
    _replace_rows(op, schema, _FENCE, id=1, epoch=1, adoptable_through=0, **fence)
    _replace_rows(op, schema, _JOURNAL, id=1)
    if not made_by_revisions:  # otherwise the role may have no right to DDL, and needs none
        version_table.create(op, schema)
        install_functions(op, schema, newest_scripts())
        publish_journal(op, schema)
    _replace_rows(op, schema, VERSION_TABLE, version_num=name_of(REVISION))


def _replace_rows(op: Operations, schema: str | None, name: str, **row: object) -> None:
    target = table(name, *map(column, row), schema=schema)
    op.execute(target.delete())
    op.execute(target.insert().values(row))
