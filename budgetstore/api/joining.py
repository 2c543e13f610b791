"""Getting at the connection behind whatever a caller passes to `using`."""

import sys
from collections.abc import Callable
from typing import Any

from sqlalchemy import Connection
from sqlalchemy.exc import DBAPIError, SQLAlchemyError, UnboundExecutionError
from sqlalchemy.orm import Session, scoped_session

from budgetstore.errors import InvalidInputError, StorageError, TransactionError
from budgetstore.models import AccountRow
from budgetstore.storage import engines, faults


def borrower(given: Any, database: str, *, is_async: bool) -> Callable[[], Connection]:
    """A function that gives the caller's current connection. It is asked anew for each call."""
    source = _behind_async(given) if is_async else given
    if not isinstance(source, Session | scoped_session | Connection):
        kinds = "an AsyncSession or AsyncConnection" if is_async else "a Session or Connection"
        raise InvalidInputError("using", f"takes {kinds}, not {type(given).__name__}")

    # Closing a session gives it a new identity map, which is the only trace that it leaves.
    identity_map = source.identity_map if isinstance(source, Session) else None

    def borrow() -> Connection:
        if (
            isinstance(source, Session)
            and source.identity_map is not identity_map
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
            connection.connection  # noqa: B018 - raises if it is closed or awaits a rollback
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

    return borrow


def _behind_async(given: Any) -> object:
    extension = sys.modules.get("sqlalchemy.ext.asyncio")
    if extension is None:
        return None
    if isinstance(given, extension.async_scoped_session):
        given = given()  # now, in the caller's task, which is what its scope goes by
    if isinstance(given, extension.AsyncSession):
        return given.sync_session
    if not isinstance(given, extension.AsyncConnection):
        return None
    if given.sync_connection is None:
        raise TransactionError("the connection has not been started; await it, or use `async with`")
    return given.sync_connection
