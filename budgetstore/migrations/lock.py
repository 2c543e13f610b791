"""The migration lock, which lets any number of replicas migrate at once.

The lock is taken before the version is read, and is released when the transaction ends. So neither
a crash nor a connection pooler can leave it held.
"""

from typing import Any

from sqlalchemy import DDL, Connection

from budgetstore.errors import SchemaError, TransactionError
from budgetstore.migrations.versions.toolkit.sql import literal, qualified, statement

_LOCK_CLASS = int.from_bytes(b"bdgt")

_TRANSACTION_STATE = f"""
SELECT current_setting('transaction_isolation'), EXISTS (
    SELECT FROM pg_locks
    WHERE locktype = 'advisory' AND classid = {_LOCK_CLASS} AND pid = pg_backend_pid()
), current_schema(), current_setting('search_path')"""


def lock_migrations(connection: Connection, schema: str | None) -> None:
    """Wait for other migrators. Raises `TransactionError` if the transaction is unfit for DDL."""
    if connection.dialect.name == "postgresql":
        _lock_postgresql(connection, schema)
    else:
        _lock_sqlite(connection, schema)


def advisory_lock(schema: str | None) -> DDL:
    # The server resolves the default schema, so `None` and "public" normally take the same lock.
    name = "current_schema()" if schema is None else literal(schema)
    return statement(f"SELECT pg_advisory_xact_lock({_LOCK_CLASS}, hashtext({name}))")


def _lock_postgresql(connection: Connection, schema: str | None) -> None:
    connection.execute(advisory_lock(schema)).close()
    # Under AUTOCOMMIT the lock has already been released. Asking the server, and not the driver,
    # works for every driver and notices a BEGIN that the application sent itself.
    state = connection.exec_driver_sql(_TRANSACTION_STATE).one()
    isolation, still_locked, default_schema, search_path = state
    if schema is None and default_schema is None:  # the key was null, so no lock was taken
        raise SchemaError(
            f"the search_path ({search_path!r}) names no schema that exists and that this role "
            "may use; create one, correct the search_path, or pass `schema`"
        )
    if not still_locked:
        raise _autocommit_error()
    if isolation in ("repeatable read", "serializable"):
        raise TransactionError(
            f"at {isolation.upper()} a migration cannot see what was committed while it waited "
            "for its locks; use a connection with isolation_level='READ COMMITTED'"
        )


def _lock_sqlite(connection: Connection, schema: str | None) -> None:
    if not connection.in_transaction():
        connection.begin()  # runs the engine's "begin" listeners, one of which may send BEGIN
    driver: Any = connection.connection.driver_connection
    if driver.in_transaction:
        # This pragma takes SQLite's write lock, yet needs no table and changes no data.
        pragma = qualified("incremental_vacuum(1)", schema)
        connection.execute(statement(f"PRAGMA {pragma}")).close()
    elif driver.isolation_level is None or getattr(driver, "autocommit", None) is True:
        raise _autocommit_error()
    else:
        # sqlite3 opens no transaction for DDL, so without this BEGIN each statement would commit.
        connection.exec_driver_sql("BEGIN IMMEDIATE")


def _autocommit_error() -> TransactionError:
    return TransactionError(
        "under AUTOCOMMIT a failed migration could not be undone; "
        "use a connection that is in a transaction, such as one from engine.begin()"
    )
