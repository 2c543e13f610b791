"""What each database does differently with connections and transactions."""

from abc import ABC, abstractmethod
from typing import Any

from sqlalchemy import URL, Engine, Pool

from budgetstore.storage.faults import Fault
from budgetstore.storage.repository import Repository
from budgetstore.storage.transaction import JoinedTransaction, Transaction


class Backend(ABC):
    repository: type[Repository]
    drivers: tuple[str, ...]

    @abstractmethod
    def engine_arguments(self, url: URL, lock_timeout: float) -> tuple[URL, dict[str, Any]]:
        """The URL and connect arguments of an engine that the store makes."""

    @abstractmethod
    def prepare(self, engine: Engine, first_wait: float) -> Pool:
        """Set up an engine that the store made, and return a pool for the store's use alone."""

    @abstractmethod
    def begin(self, tx: Transaction) -> None:
        """Start the store's own transaction. Undo any change to the connection in `restorers`."""

    @abstractmethod
    def join(self, tx: JoinedTransaction) -> None:
        """Start a savepoint in the caller's transaction."""

    @abstractmethod
    def fault(self, cause: BaseException) -> Fault: ...

    def may_have_committed(self, cause: BaseException) -> bool:
        """Whether a commit that failed with this error, on a live connection, may have landed."""
        return False

    def commit(self, tx: Transaction) -> None:
        if tx.connection.in_transaction():
            tx.connection.commit()
        elif tx.begun:  # on the driver itself, so SQLAlchemy has not heard of it
            tx.connection.connection.commit()

    def roll_back(self, tx: Transaction) -> None:
        tx.connection.rollback()
        # After a failed commit SQLAlchemy considers the transaction over, but the driver may not.
        tx.connection.connection.rollback()

    def close(self) -> None:  # noqa: B027
        """Let go of anything that the backend holds open."""
