"""Finding the SQLAlchemy connection behind the session or connection passed to `using`."""

import sys
from contextlib import suppress
from typing import Any

from sqlalchemy import Connection
from sqlalchemy.exc import DBAPIError, SQLAlchemyError, UnboundExecutionError
from sqlalchemy.orm import Session, scoped_session

from budgetstore.errors import InvalidInputError, StorageError, TransactionError
from budgetstore.models import AccountRow
from budgetstore.storage import engines
from budgetstore.storage.connections import faults
from budgetstore.work.executor import Executor


def borrower(given: Any, executor: Executor) -> "Borrower":
    is_async = executor.runtime.is_async
    source = _sync_side_of(given) if is_async else given
    if not isinstance(source, Session | scoped_session | Connection):
        kinds = "an AsyncSession or AsyncConnection" if is_async else "a Session or Connection"
        raise InvalidInputError("using", f"takes {kinds}, not {type(given).__name__}")
    return Borrower(source, executor.context.database.engine.name)


def pin_session(executor: Executor) -> Executor:
    """Tie a budget or hold to a scoped session's current session. The store is never tied."""
    borrow = executor.context.borrow
    if isinstance(borrow, Borrower) and isinstance(borrow.source, scoped_session):
        with suppress(RuntimeError):  # there is no scope yet, as outside a Flask request
            return executor.joining(Borrower(borrow.source(), borrow.database))
    return executor


class Borrower:
    """Returns the caller's current connection. Each joined call asks for the connection afresh."""

    def __init__(self, source: Session | scoped_session[Any] | Connection, database: str) -> None:
        self.source, self.database = source, database
        # A new identity map is the only sign that a session has been closed since `using`.
        self._identity_map = source.identity_map if isinstance(source, Session) else None

    def __call__(self) -> Connection:
        source, database = self.source, self.database
        if (
            isinstance(source, Session)
            and source.identity_map is not self._identity_map
            and not source.in_transaction()
        ):
            raise TransactionError(
                "this handle came from using() on a session that has since been closed, so "
                "nobody would commit the call; use store.budget(path) or store.attach(hold_id), "
                "or call using() again"
            )
        try:
            if isinstance(source, Connection):
                connection = source
            else:
                connection = source.connection(bind_arguments={"mapper": AccountRow})
            connection.connection  # noqa: B018 - raises if closed, or in need of a rollback
        except (DBAPIError, OSError) as error:
            cause = getattr(error, "orig", error)
            raise StorageError(f"could not connect: {faults.summary(cause)}") from cause
        except UnboundExecutionError as error:
            raise TransactionError(
                "there is no usable transaction to join, as the session has no default bind; "
                "pass session.connection(bind_arguments=...)"
            ) from error
        except SQLAlchemyError as error:
            raise TransactionError(f"there is no usable transaction to join: {error}") from error
        if connection.dialect.name != database:
            raise InvalidInputError("using", f"got {connection.dialect.name}, not {database}")
        engines.backend_for(database, connection.dialect.driver)
        return connection


def _sync_side_of(given: Any) -> object:
    extension = sys.modules.get("sqlalchemy.ext.asyncio")
    if extension is None:
        return None
    if isinstance(given, extension.async_scoped_session):
        given = given()  # resolve it now, because its scope is the caller's task
    if isinstance(given, extension.AsyncSession):
        return given.sync_session
    if not isinstance(given, extension.AsyncConnection):
        return None
    if given.sync_connection is None:
        raise TransactionError("the connection has not been started; await it, or use `async with`")
    return given.sync_connection
