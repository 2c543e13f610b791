"""Passes PostgreSQL roles' rights on to what a revision adds, so that their calls go on working."""

from alembic.operations import Operations

from budgetstore.migrations.versions.toolkit.ddl import execute, on_postgresql
from budgetstore.migrations.versions.toolkit.sql import literal, plpgsql, qualified

# A table that nobody was granted has no list, and its owner may not be the role that migrates.
_FOR_EACH_RIGHT = """
DECLARE
    held record;
BEGIN
    FOR held IN
        SELECT privilege_type AS privilege, relnamespace AS namespace,
               CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END AS role
        FROM pg_class, aclexplode(coalesce(relacl, acldefault('r', relowner)))
        WHERE oid = {model}::regclass AND privilege_type IN ({privileges})
    LOOP
        {grant}
    END LOOP;
END
"""
_ON_TABLE = "EXECUTE format('GRANT %s ON %s TO %s', held.privilege, {table}::regclass, held.role);"
_ON_SEQUENCE = "EXECUTE format('GRANT UPDATE ON %s TO %s', {sequence}::regclass, held.role);"
_ON_FUNCTIONS = """EXECUTE coalesce((
            SELECT 'GRANT EXECUTE ON FUNCTION ' || string_agg(oid::regprocedure::text, ', ')
            FROM pg_proc
            WHERE pronamespace = held.namespace AND starts_with(proname, 'budgetstore_')
              AND NOT prosecdef AND NOT has_function_privilege('public', oid, 'EXECUTE')
        ) || ' TO ' || held.role, '');"""
_ROW_RIGHTS = ("SELECT", "INSERT", "UPDATE", "DELETE")


def grant_like(
    op: Operations, schema: str | None, table: str, model: str, *privileges: str
) -> None:
    """Give each role the rights on `table` that it has on `model`: all, or those named."""
    grant = _ON_TABLE.format(table=literal(qualified(table, schema)))
    _for_each_right(op, schema, model, privileges or _ROW_RIGHTS, grant)


def grant_functions(op: Operations, schema: str | None) -> None:
    """Let every role that can read the fence run the functions, which act with its own rights."""
    _for_each_right(op, schema, "budgetstore_fence", ("SELECT",), _ON_FUNCTIONS)


def let_writers_set(op: Operations, schema: str | None, sequence: str) -> None:
    """Whoever may add events may move their sequence."""
    grant = _ON_SEQUENCE.format(sequence=literal(sequence))
    _for_each_right(op, schema, "budgetstore_events", ("INSERT",), grant)


def publish_journal(op: Operations, schema: str | None) -> None:
    """Every write reads its one row, which tells no more than `pg_stat_user_tables` does."""
    if on_postgresql(op):
        execute(op, f"GRANT SELECT ON {qualified('budgetstore_journal', schema)} TO PUBLIC")


def _for_each_right(
    op: Operations, schema: str | None, model: str, privileges: tuple[str, ...], grant: str
) -> None:
    if on_postgresql(op):
        block = _FOR_EACH_RIGHT.format(
            model=literal(qualified(model, schema)),
            privileges=", ".join(map(literal, privileges)),
            grant=grant,
        )
        op.execute(plpgsql(block))
