"""The public migration functions. Each runs inside the caller's transaction and never commits."""

from typing import Any

from alembic.runtime.migration import MigrationContext
from sqlalchemy import URL, Connection, Row, column, inspect, make_url, select, table
from sqlalchemy.engine.mock import MockConnection
from sqlalchemy.exc import ArgumentError

from budgetstore.errors import InvalidInputError, SchemaError, SchemaTooNewError
from budgetstore.migrations import citus, offline, version_table
from budgetstore.migrations.functions import find_tables
from budgetstore.migrations.history import BASE, HEAD, number_of
from budgetstore.migrations.lock import lock_migrations
from budgetstore.migrations.repair import repair_functions, repair_missing_fence
from budgetstore.migrations.steps import checked_schema, operations_on, run_steps
from budgetstore.migrations.versions.toolkit.functions import refresh_shard_copies
from budgetstore.models import REVISION
from budgetstore.values import checks


def upgrade(
    connection: Connection,
    revision: str = "head",
    *,
    schema: str | None = None,
    starting: str | None = None,
) -> None:
    """Bring the schema up to `revision`, unless it is already there or past it.

    The caller commits, and other migrators wait until then. A failure undoes every step.

    In an application's own revision, pass `op.get_bind()` and a fixed revision such as "0006".
    Under `alembic upgrade --sql` the database cannot be read, so `starting` gives its revision
    (default: "base"). Otherwise `starting` is not used.

    It also repairs tables that were dropped or emptied, and PostgreSQL functions that are missing
    or name another schema. Raises `SchemaError` if the tables hold data but the fence's row is
    missing, `SchemaTooNewError` if a later revision has shut this version out, and
    `TransactionError` under AUTOCOMMIT or above READ COMMITTED. Database errors pass through.
    """
    schema = _check_connection_and_schema(connection, schema)
    target = number_of(revision, "revision")
    start = BASE if starting is None else number_of(starting, "starting")
    if isinstance(connection, Connection):
        lock_migrations(connection, schema)
        fence = _read_fence(connection, schema)
        if fence is None:
            with connection.begin_nested():
                repair_missing_fence(connection, schema)
        elif fence.oldest_writer > REVISION:
            raise SchemaTooNewError(fence.revision, REVISION)
        elif fence.revision >= target:
            # Stop before reading the version table, which a role with few rights cannot read.
            if fence.revision == REVISION:
                with connection.begin_nested():
                    repair_functions(connection, schema)
            return
        start = _stored_revision(connection, schema)
    if start < target:
        _migrate(connection, schema, start, target, force=False)


def downgrade(
    connection: Connection,
    revision: str,
    *,
    schema: str | None = None,
    force: bool = False,
    starting: str | None = None,
) -> None:
    """Take the schema back to `revision`; "base" removes every table. The caller commits.

    Raises `SchemaError`, and changes nothing, if budget data would be lost and `force` is not
    set. Under `alembic downgrade --sql` nothing can be read, so `force` and `starting` are both
    required. Other errors are those of `upgrade`.
    """
    schema = _check_connection_and_schema(connection, schema)
    target = number_of(revision, "revision")
    start = None if starting is None else number_of(starting, "starting")
    if not isinstance(force, bool):
        raise InvalidInputError("force", f"must be True or False, not {checks.shown(force)}")
    if isinstance(connection, Connection):
        lock_migrations(connection, schema)
        start = _stored_revision(connection, schema)
    if start is None:
        raise InvalidInputError("starting", "must name the database's revision under --sql")
    if start > HEAD:
        raise SchemaTooNewError(start, REVISION)
    if start > target:
        found = find_tables(connection, schema) if isinstance(connection, Connection) else None
        if found and found.distributed:
            raise SchemaError(
                "a distributed database cannot be downgraded; "
                "export it, import that into plain PostgreSQL, and downgrade there"
            )
        _migrate(connection, schema, start, target, force=force)


def distribute(connection: Connection, *, schema: str | None = None) -> None:
    """Spread the tables and their rows over a Citus cluster, unless they already are.

    The caller commits, and every call waits until then. Raises `SchemaError` without Citus, or
    if the schema is not at this version's revision. Other errors are those of `upgrade`.
    """
    schema = _check_connection_and_schema(connection, schema)
    if not isinstance(connection, Connection):
        raise InvalidInputError("connection", "cannot be distributed under --sql")
    lock_migrations(connection, schema)
    citus.require_citus(connection)
    if (found := find_tables(connection, schema)) and found.distributed:
        refresh_shard_copies(operations_on(connection), schema)  # a split makes shards with none
        return
    if found is None or _stored_revision(connection, schema) != HEAD:
        raise SchemaError(f"only a schema at revision {HEAD:04} can be distributed by this version")
    with connection.begin_nested():
        citus.distribute(connection, found.schema)


def upgrade_sql(
    dialect_name_or_url: str | URL,
    *,
    schema: str | None = None,
    starting: str | None = None,
    revision: str = "head",
) -> str:
    """SQL that upgrades from `starting` (default: "base") in one transaction. Connects to nothing.

    The script fails, and changes nothing, on a database that is not at `starting`.
    """
    dialect = _dialect_of(dialect_name_or_url)
    target = number_of(revision, "revision")
    start = BASE if starting is None else number_of(starting, "starting")
    return offline.whole_script(dialect, checked_schema(schema), start, max(start, target))


def current_revision(connection: Connection, *, schema: str | None = None) -> str | None:
    """The database's revision, such as "0006", or None if it has none. Takes no migration lock."""
    schema = _check_connection_and_schema(connection, schema)
    if not isinstance(connection, Connection):
        raise InvalidInputError("connection", "cannot be read under --sql")
    return version_table.read(connection, schema)


def _migrate(
    connection: Connection | MockConnection,
    schema: str | None,
    start: int,
    target: int,
    *,
    force: bool,
) -> None:
    if isinstance(connection, MockConnection):
        offline.add_to_script(connection, schema, start, target, force=force)
        return
    # The savepoint undoes a failed migration even if the caller catches the error and commits.
    with connection.begin_nested():
        context = MigrationContext.configure(connection, opts={"force": force})
        run_steps(context, schema, start, target)


def _stored_revision(connection: Connection, schema: str | None) -> int:
    revision = version_table.read(connection, schema)
    if revision is None:
        return BASE
    if not revision.isdecimal():
        raise SchemaError(
            f"budgetstore_version holds {revision!r}, which is not a budgetstore revision; "
            "restore the value that budgetstore_fence.revision shows, as four digits"
        )
    return int(revision)


def _read_fence(connection: Connection, schema: str | None) -> Row[Any] | None:
    fence = table("budgetstore_fence", column("revision"), column("oldest_writer"), schema=schema)
    if not inspect(connection).has_table(fence.name, schema):
        return None
    return connection.execute(select(fence)).first()


def _check_connection_and_schema(connection: object, schema: object) -> str | None:
    if not isinstance(connection, Connection | MockConnection):
        raise InvalidInputError(
            "connection",
            f"must be a Connection, not {type(connection).__name__}; "
            "use engine.begin(), session.connection() or an async connection's run_sync()",
        )
    _require_supported(connection.dialect.name, "connection")
    name = checked_schema(schema)
    if isinstance(connection, Connection):
        # Alembic applies the map to CREATE but not to ALTER, so they would hit different schemas.
        translated = connection.get_execution_options().get("schema_translate_map") or {}
        if translated.get(name, name) != name:
            raise InvalidInputError(
                "schema",
                f"is moved by the connection's schema_translate_map; pass {translated[name]!r}",
            )
    return name


def _dialect_of(name_or_url: str | URL) -> str:
    argument = "dialect_name_or_url"
    if isinstance(name_or_url, str) and name_or_url.replace("+", "").isidentifier():
        name_or_url += "://"
    try:
        backend = make_url(name_or_url).get_backend_name()
    except (ArgumentError, ValueError):
        # The error leaves out the URL and the cause, because either may show a password.
        raise InvalidInputError(argument, "must be a dialect name or a database URL") from None
    dialect = "postgresql" if backend == "postgres" else backend
    _require_supported(dialect, argument)
    return dialect


def _require_supported(dialect: str, argument: str) -> None:
    if dialect not in ("sqlite", "postgresql"):
        raise InvalidInputError(argument, f"must be for SQLite or PostgreSQL, not {dialect!r}")
