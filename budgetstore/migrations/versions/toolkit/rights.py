"""Extends PostgreSQL roles' rights to what a revision adds, so that their calls keep working."""

from alembic.operations import Operations

from budgetstore.migrations.versions.toolkit.ddl import run_on_postgresql
from budgetstore.migrations.versions.toolkit.sql import literal, qualified

# A table with no grants has a null list of rights. `acldefault` then gives its owner's, which
# matter because the owner may not be the role that migrates.
_GRANT_TO_HOLDERS = """
DECLARE
    held record;
BEGIN
    FOR held IN
        SELECT privilege_type,
               CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END AS role
        FROM pg_class, aclexplode(coalesce(relacl, acldefault('r', relowner)))
        WHERE oid = {source}::regclass AND privilege_type IN ({held})
    LOOP
        EXECUTE format('GRANT %s ON %s TO %s', {granted}, {target}::regclass, held.role);
    END LOOP;
END
"""


def grant_like(op: Operations, schema: str | None, table: str, source: str, *only: str) -> None:
    """Give each role the rights on `table` that it has on `source`, or `only` some of them."""
    held = ", ".join(map(literal, only or ("SELECT", "INSERT", "UPDATE", "DELETE")))
    source, target = (literal(qualified(name, schema)) for name in (source, table))
    code = _GRANT_TO_HOLDERS.format(
        source=source, held=held, granted="held.privilege_type", target=target
    )
    run_on_postgresql(op, code)


def let_writers_set(op: Operations, schema: str | None, sequence: str) -> None:
    """Let every role that may insert events call `setval` on `sequence`, a qualified name."""
    events = literal(qualified("budgetstore_events", schema))
    code = _GRANT_TO_HOLDERS.format(
        source=events, held="'INSERT'", granted="'UPDATE'", target=literal(sequence)
    )
    run_on_postgresql(op, code)
