"""Installs and removes a revision's frozen script of PostgreSQL functions and their types.

`storage/postgres/functions/__init__.py` describes the form of such a script.
"""

import re
from importlib.resources import files
from typing import NamedTuple

from alembic.operations import Operations

from budgetstore.migrations.versions.toolkit.ddl import on_postgresql
from budgetstore.migrations.versions.toolkit.rights import grant_functions
from budgetstore.migrations.versions.toolkit.sql import dollar_quoted, literal, plpgsql, qualified

_CREATED = re.compile(r"^CREATE (TYPE \S+|FUNCTION \S+?\(.*?\)(?=\s+RETURNS\b))", re.M | re.S)

# The server picks the script and fills in the schema, so one `--sql` script suits any database.
# Without a schema, names stay unqualified, except on a cluster, whose workers have no search path.
_RUN_SCRIPT = """
DECLARE
    caller_path text := current_setting('search_path');
    home name := coalesce({schema}, (
        SELECT nspname FROM pg_class AS c JOIN pg_namespace AS n ON n.oid = relnamespace
        WHERE c.oid = to_regclass('budgetstore_fence')), current_schema());
    prefix text := '"' || replace(home, '"', '""') || '".';
    distributed boolean := to_regclass(prefix || 'ix_budgetstore_fence_distributed') IS NOT NULL;
    script text := CASE WHEN distributed THEN {cluster} ELSE {plain} END;
BEGIN
    IF {schema} IS NULL AND NOT distributed THEN
        prefix := '';
    END IF;
    -- An unqualified DROP or CREATE must not reach another schema on the search path.
    PERFORM set_config('search_path', quote_ident(home), true);
    -- format() fills every gap in one pass, so no text in the schema's name is taken for a gap.
    EXECUTE format(
        replace(replace(replace(replace(script,
            '%', '%%'), '''@schema@.', '''%1$s'), '@schema@.', '%2$s'), '$body$', '%3$s'),
        replace(prefix, '''', ''''''), prefix, '$body_' || md5(prefix) || '$');
    PERFORM set_config('search_path', caller_path, true);
END
"""

# Citus then sends a call whole to the worker that has the account in its first argument.
# An older revision's entry points may remain under the same names, and Citus treats them alike.
_DISTRIBUTE_ENTRY_POINTS = """
BEGIN
    IF to_regclass('pg_catalog.pg_dist_partition') IS NOT NULL THEN
        PERFORM create_distributed_function(
            p.oid::regprocedure, '$1', colocate_with => {accounts}, force_delegation => true)
        FROM pg_dist_partition
        JOIN pg_class AS c ON c.oid = logicalrelid
        JOIN pg_proc AS p ON pronamespace = relnamespace
        WHERE logicalrelid = {accounts}::regclass AND partmethod = 'h'
            AND proname IN ('budgetstore_read', 'budgetstore_write');
    END IF;
END
"""


class Scripts(NamedTuple):
    plain: str
    cluster: str


def read_scripts(revision: str) -> Scripts:
    """A revision has no separate file for a cluster if its plain script serves there too."""
    folder = files("budgetstore.migrations.versions") / f"r{revision}"
    plain, cluster = folder / "functions.sql", folder / "cluster_functions.sql"
    cluster = cluster if cluster.is_file() else plain
    return Scripts(plain.read_text("utf-8"), cluster.read_text("utf-8"))


def install_functions(op: Operations, schema: str | None, scripts: Scripts) -> None:
    """Create what the script creates, replacing any earlier copy, and let the store's roles run it.

    Functions with other names or argument types are left as they are.
    """
    if on_postgresql(op):
        _run(op, schema, Scripts(*(_drop_statements(each) + each for each in scripts)))
        grant_functions(op, schema)
        distribute_entry_points(op, schema)


def remove_functions(op: Operations, schema: str | None, scripts: Scripts) -> None:
    if on_postgresql(op):
        # Both sets, since `drop_all` has already dropped the index that marks a cluster.
        drops = "".join(map(_drop_statements, dict.fromkeys(scripts)))
        _run(op, schema, Scripts(drops, drops))


def distribute_entry_points(op: Operations, schema: str | None) -> None:
    """Does nothing unless Citus has distributed the tables."""
    accounts = literal(qualified("budgetstore_accounts", schema))
    op.execute(plpgsql(_DISTRIBUTE_ENTRY_POINTS.format(accounts=accounts)))


def _drop_statements(script: str) -> str:
    """Functions go before types, and each in reverse order, so that nothing is still in use."""
    created = [each.split(" ", 1) for each in reversed(_CREATED.findall(script))]
    created.sort(key=lambda each: each[0] == "TYPE")
    return "".join(f"DROP {kind} IF EXISTS {name};\n" for kind, name in created)


def _run(op: Operations, schema: str | None, scripts: Scripts) -> None:
    block = _RUN_SCRIPT.format(
        schema="NULL" if schema is None else literal(schema),
        plain=dollar_quoted(scripts.plain),
        cluster=dollar_quoted(scripts.cluster),
    )
    op.execute(plpgsql(block))
