"""Repairs what happens outside revisions: `create_all`, `drop_all`, emptied or moved tables."""

from collections.abc import Set
from secrets import randbits

from sqlalchemy import Connection, column, exists, inspect, select, table

from budgetstore.errors import SchemaError
from budgetstore.migrations import version_table
from budgetstore.migrations.autogenerate import TABLES, VERSION_TABLE
from budgetstore.migrations.functions import all_scripts, has_newest_functions
from budgetstore.migrations.history import name_of
from budgetstore.migrations.steps import checked_schema, operations_on
from budgetstore.migrations.versions.toolkit.ddl import allow_ddl_on_citus
from budgetstore.migrations.versions.toolkit.functions import install_functions, remove_functions
from budgetstore.models import EARLY_PRUNED_IDS, REVISION, Base

_FENCE, _JOURNAL = "budgetstore_fence", "budgetstore_journal"


def repair_functions(connection: Connection, schema: str | None) -> None:
    """Install the newest functions again if any is missing or names another schema's tables.

    Older revisions' functions are dropped, because they would name the wrong schema too.
    """
    if not has_newest_functions(connection, schema):
        allow_ddl_on_citus(op := operations_on(connection), schema)
        install_functions(op, schema, *all_scripts())


def repair_missing_fence(connection: Connection, schema: str | None) -> None:
    """Make empty tables usable if they match the models, or else drop them to be migrated anew.

    Raises `SchemaError` if a table holds data, since only the fence says which code may use it.
    """
    present = _require_empty_tables(connection, schema)
    if _tables_match_models(connection, schema, present):
        _initialize_tables(connection, schema, present)
        return
    for name in (*(each.name for each in reversed(Base.metadata.sorted_tables)), VERSION_TABLE):
        if name in present:
            operations_on(connection).drop_table(name, schema=schema)


def finish_create_all(connection: Connection) -> None:
    schema = _translated_schema(connection)
    present = _require_empty_tables(connection, schema)
    if _tables_match_models(connection, schema, present):
        _initialize_tables(connection, schema, present)


def finish_drop_all(connection: Connection) -> None:
    schema, op = _translated_schema(connection), operations_on(connection)
    for name in (VERSION_TABLE, EARLY_PRUNED_IDS):
        op.drop_table(name, schema=schema, if_exists=True)
    remove_functions(op, schema, *all_scripts())


def _translated_schema(connection: Connection) -> str | None:
    translations = connection.get_execution_options().get("schema_translate_map") or {}
    return checked_schema(translations.get(None))


def _require_empty_tables(connection: Connection, schema: str | None) -> Set[str]:
    """Return the names of the store's tables that exist. Raises if any holds budget data."""
    present = TABLES.intersection(inspect(connection).get_table_names(schema))
    for name in sorted(present - {VERSION_TABLE, _JOURNAL}):
        if connection.scalar(select(exists().select_from(table(name, schema=schema)))):
            raise SchemaError(
                f"{name} holds data but the row in {_FENCE} is missing; "
                "restore the database from a backup, or empty every budgetstore table"
            )
    return present


def _tables_match_models(connection: Connection, schema: str | None, present: Set[str]) -> bool:
    columns = inspect(connection).get_columns
    return all(
        name in present and {*model.columns.keys()} <= {c["name"] for c in columns(name, schema)}
        for name, model in Base.metadata.tables.items()
    )


def _initialize_tables(connection: Connection, schema: str | None, present: Set[str]) -> None:
    """Add what the models cannot declare: the fence and journal rows, the version, the functions.

    No DDL runs if the tables were only emptied, because the role may have no right to DDL.
    """
    if VERSION_TABLE not in present:
        version_table.create(operations_on(connection), schema)
    # The generation is random so that a store which is still running forgets the old fence.
    fence = {"revision": REVISION, "oldest_writer": REVISION, "generation": randbits(48)}
    for name, row in (
        (_FENCE, {"id": 1, "epoch": 1, "adoptable_through": 0, **fence}),
        (_JOURNAL, {"id": 1}),
        (VERSION_TABLE, {"version_num": name_of(REVISION)}),
    ):
        target = table(name, *map(column, row), schema=schema)
        connection.execute(target.delete())
        connection.execute(target.insert().values(row))
    repair_functions(connection, schema)
