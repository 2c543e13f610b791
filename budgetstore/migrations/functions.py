"""Finds the newest frozen PostgreSQL functions, and checks that a database has them.

`store.check()` uses this module, so it does not import Alembic, which is slow to load.
"""

from functools import cache
from typing import Any

from sqlalchemy import Connection, Row, text

from budgetstore.migrations.versions.toolkit import scripts
from budgetstore.migrations.versions.toolkit.scripts import VERSIONS, Scripts, read_scripts
from budgetstore.migrations.versions.toolkit.sql import literal, qualified

_BESIDE_THE_FENCE = text("""
SELECT nspname AS schema, pg_table_is_visible(fence.oid) AS on_search_path,
    to_regclass(format('%I.ix_budgetstore_fence_distributed', nspname)) IS NOT NULL AS distributed,
    ARRAY(SELECT CAST(typname AS text) FROM pg_type
        WHERE typnamespace = n.oid AND starts_with(typname, 'budgetstore_')) AS types,
    ARRAY(SELECT proname || ' ' || prosrc FROM pg_proc
        WHERE pronamespace = n.oid AND starts_with(proname, 'budgetstore_')) AS functions
FROM pg_class AS fence JOIN pg_namespace AS n ON n.oid = relnamespace
WHERE fence.oid = to_regclass(:fence)""")


@cache
def all_scripts() -> list[Scripts]:
    """The scripts of each revision that changed the functions, newest first."""
    folders = [each.name for each in VERSIONS.iterdir() if (each / "functions.sql").is_file()]
    return [read_scripts(folder.removeprefix("r")) for folder in sorted(folders, reverse=True)]


def find_tables(connection: Connection, schema: str | None) -> Row[Any] | None:
    """Where PostgreSQL has the tables, and what is beside them. None on SQLite, or with none."""
    if connection.dialect.name != "postgresql":
        return None
    fence = qualified("budgetstore_fence", schema)
    return connection.execute(_BESIDE_THE_FENCE, {"fence": fence}).first()


def has_newest_functions(connection: Connection, schema: str | None) -> bool:
    """Whether every type and function exists, and the functions name this schema's tables.

    A restore of the tables alone leaves the functions out. A renamed schema keeps its functions,
    but their text still has the old name.
    """
    if (found := find_tables(connection, schema)) is None:
        return True
    newest = all_scripts()[0]
    script = newest.cluster if found.distributed else newest.plain
    # Functions that name no schema are right only if the search path leads to these tables.
    may_omit_schema = found.on_search_path and not found.distributed
    prefixes = [qualified("", found.schema), *([""] if may_omit_schema else [])]
    return {*scripts.list_types(script)} <= {*found.types} and all(
        any(f"{name} {_fill_in_schema(body, prefix)}" in found.functions for prefix in prefixes)
        for name, _, body in scripts.list_functions(script)
    )


def _fill_in_schema(body: str, prefix: str) -> str:
    """Replace each `@schema@.` as installing does: right after a quote, escaped for a string."""
    parts = (part.replace("@schema@.", prefix) for part in body.split("'@schema@."))
    return literal(prefix).removesuffix("'").join(parts)
