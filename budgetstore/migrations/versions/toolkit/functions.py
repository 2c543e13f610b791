"""Installs and removes the PostgreSQL functions and types that a frozen script creates."""

from alembic.operations import Operations

from budgetstore.migrations.versions.toolkit.ddl import run_on_postgresql
from budgetstore.migrations.versions.toolkit.scripts import Scripts, list_functions, list_types
from budgetstore.migrations.versions.toolkit.sql import dollar_quoted, literal, qualified

# The server picks the script and fills in the schema, so one `--sql` script suits any database.
# `home` is the schema that holds the tables. With no `schema`, names in the script stay
# unqualified, except on a cluster, whose workers do not have the caller's search path.
_RUN_SCRIPT = """
DECLARE
    caller_path text := current_setting('search_path');
    home name := coalesce({schema}, (
        SELECT nspname FROM pg_class AS c JOIN pg_namespace AS n ON n.oid = relnamespace
        WHERE c.oid = to_regclass('budgetstore_fence')), current_schema());
    home_id oid := to_regnamespace(quote_ident(home));
    prefix text := '"' || replace(home, '"', '""') || '".';
    distributed boolean := to_regclass(prefix || 'ix_budgetstore_fence_distributed') IS NOT NULL;
    script text := CASE WHEN distributed THEN {cluster} ELSE {plain} END;
    -- The roles that will get EXECUTE: those that may read the fence or run budgetstore_write now.
    -- An object with no grants has a null list of rights, and acldefault gives the default list.
    roles text := (
        SELECT string_agg(CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END, ', ')
        FROM (
            SELECT grantee FROM pg_class, aclexplode(coalesce(relacl, acldefault('r', relowner)))
            WHERE oid = to_regclass(prefix || 'budgetstore_fence') AND privilege_type = 'SELECT'
            UNION
            SELECT grantee FROM pg_proc, aclexplode(coalesce(proacl, acldefault('f', proowner)))
            WHERE pronamespace = home_id AND proname = 'budgetstore_write'
        ) AS grantees);
BEGIN
    IF {schema} IS NULL AND NOT distributed THEN
        prefix := '';
    END IF;
    -- An unqualified DROP or CREATE must not reach another schema on the search path.
    PERFORM set_config('search_path', quote_ident(home), true);
    -- Each placeholder becomes an argument of format(), which fills them all in one pass. So a
    -- schema may even be named "@schema@.". The new dollar quotes cannot occur in its name.
    EXECUTE format(
        replace(replace(replace(replace(script,
            '%', '%%'), '''@schema@.', '''%1$s'), '@schema@.', '%2$s'), '$body$', '%3$s'),
        replace(prefix, '''', ''''''), prefix, '$body_' || md5(prefix) || '$');
    {then}
    PERFORM set_config('search_path', caller_path, true);
END
"""
_REFRESH_SHARD_COPIES = """
    IF to_regclass('pg_catalog.pg_dist_shard') IS NOT NULL
        AND to_regproc(prefix || 'budgetstore_refresh_shard_copies') IS NOT NULL
    THEN
        EXECUTE 'SELECT ' || prefix || 'budgetstore_refresh_shard_copies()';
    END IF;
    """
_DROP_SHARD_COPIES = """EXECUTE coalesce((
        SELECT 'DROP FUNCTION ' || string_agg(oid::regprocedure::text, ', ') FROM pg_proc
        WHERE pronamespace = home_id AND proname ~ '^budgetstore_write_[0-9]+$'), '');"""
# A function runs with its caller's rights, so EXECUTE gives a role no new access to any row.
# The one exception, `budgetstore_lock_shards`, only takes locks.
# A type needs no grant: USAGE is checked only when a table or function is created with the type.
_GRANT_EXECUTE = """EXECUTE coalesce((
        SELECT 'GRANT EXECUTE ON FUNCTION ' || string_agg(oid::regprocedure::text, ', ')
        FROM pg_proc
        WHERE pronamespace = home_id AND starts_with(proname, 'budgetstore_')
          AND (NOT prosecdef OR proname = 'budgetstore_lock_shards')
          AND NOT has_function_privilege('public', oid, 'EXECUTE')
    ) || ' TO ' || roles, '');"""

_DISTRIBUTE_ENTRY_POINTS = """
BEGIN
    IF to_regclass('pg_catalog.pg_dist_partition') IS NOT NULL THEN
        PERFORM create_distributed_function(
            p.oid::regprocedure, '$1', colocate_with => {accounts}, force_delegation => true)
        FROM pg_dist_partition
        JOIN pg_class AS c ON c.oid = logicalrelid
        JOIN pg_proc AS p ON pronamespace = relnamespace
        WHERE logicalrelid = {accounts}::regclass AND partmethod = 'h'
            AND proname IN ('budgetstore_read', 'budgetstore_write', 'budgetstore_lock_shards');
    END IF;
END
"""


def install_functions(op: Operations, schema: str | None, new: Scripts, *old: Scripts) -> None:
    """Drop what `old` and `new` create, run `new`, and let the store's roles call its functions.

    Functions with other names or other argument types stay as they are.
    """
    drops = _drop_statements(*old, new)
    scripts = Scripts(drops + new.plain, drops + new.cluster)
    _run_script(op, schema, scripts, then=_REFRESH_SHARD_COPIES + _GRANT_EXECUTE)
    distribute_entry_points(op, schema)


def remove_functions(op: Operations, schema: str | None, *old: Scripts) -> None:
    drops = _drop_statements(*old)
    _run_script(op, schema, Scripts(drops, drops), then=_DROP_SHARD_COPIES)


def refresh_shard_copies(op: Operations, schema: str | None) -> None:
    """On a cluster, give each shard its copy of the write function, if it has none."""
    _run_script(op, schema, Scripts("", ""), then=_REFRESH_SHARD_COPIES + _GRANT_EXECUTE)


def distribute_entry_points(op: Operations, schema: str | None) -> None:
    """If Citus has distributed the tables, have it send each call to its first account's worker."""
    accounts = literal(qualified("budgetstore_accounts", schema))
    run_on_postgresql(op, _DISTRIBUTE_ENTRY_POINTS.format(accounts=accounts))


def _drop_statements(*scripts: Scripts) -> str:
    """Drop the functions before the types, and each type before any earlier type that it uses."""
    sql = "\n".join(script for pair in scripts for script in pair)
    functions = dict.fromkeys(name + arguments for name, arguments, _ in list_functions(sql))
    types = reversed(dict.fromkeys(list_types(sql)))
    return "".join(
        [
            *(f"DROP FUNCTION IF EXISTS @schema@.{signature};\n" for signature in functions),
            *(f"DROP TYPE IF EXISTS @schema@.{name};\n" for name in types),
        ]
    )


def _run_script(op: Operations, schema: str | None, scripts: Scripts, *, then: str) -> None:
    plain, cluster = map(dollar_quoted, scripts)
    name = "NULL" if schema is None else literal(schema)
    run_on_postgresql(op, _RUN_SCRIPT.format(schema=name, plain=plain, cluster=cluster, then=then))
