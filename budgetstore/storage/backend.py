"""What SQLite and PostgreSQL each do differently when an engine or a connection is made."""

from abc import ABC, abstractmethod
from typing import Any

from sqlalchemy import URL, Engine
from sqlalchemy.pool import ConnectionPoolEntry

from budgetstore.errors import BudgetStoreError
from budgetstore.storage.connections import faults
from budgetstore.storage.connections.drivers import Driver
from budgetstore.storage.connections.link import Creator
from budgetstore.storage.connections.pool import SidePool
from budgetstore.storage.repository import Repository


class Backend(ABC):
    repository: type[Repository]
    transaction: Any  # a subclass of `Transaction`, which imports this module
    drivers: tuple[str, ...]
    has_clock = False  # whether the database has a clock against which to check this machine's

    @abstractmethod
    def engine_arguments(self, url: URL, lock_timeout: float) -> tuple[URL, dict[str, Any]]:
        """Return the URL and `connect_args` for an engine that the store makes from a URL."""

    def set_up_engine(self, engine: Engine) -> None:  # noqa: B027
        """Set up an engine that the store has made. The application's engine is left as it is."""

    def connect(
        self, pool: SidePool, timeout: float, creator: Creator, record: ConnectionPoolEntry
    ) -> Any:
        """Make a DBAPI connection for the store's pool, by calling the engine's own `creator`."""
        return creator(record)

    def before_listeners(self, timeout: float, driver: Driver) -> None:  # noqa: B027
        """Set up a new connection, before the engine's `connect` listeners use it."""

    @abstractmethod
    def after_listeners(self, pool: SidePool, driver: Driver) -> None:
        """Finish setting up a new connection, after the engine's `connect` listeners."""

    def could_not_connect(self, cause: BaseException) -> BudgetStoreError:
        return faults.UnreachableError(
            f"could not connect to the database: {faults.summary(cause)}"
        )

    def close(self) -> None:  # noqa: B027
        """Close anything that the backend itself holds open."""
