"""What each database does differently with engines and new connections."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from sqlalchemy import URL, Engine

from budgetstore.errors import BudgetStoreError
from budgetstore.storage.connections import faults
from budgetstore.storage.connections.drivers import Driver
from budgetstore.storage.connections.pool import SidePool

if TYPE_CHECKING:
    from budgetstore.storage.repository import Repository
    from budgetstore.storage.transaction import Transaction


class Backend(ABC):
    repository: type["Repository"]
    transaction: type["Transaction"]
    drivers: tuple[str, ...]
    has_clock = False  # of its own, with which to check this machine's

    @abstractmethod
    def engine_arguments(self, url: URL, lock_timeout: float) -> tuple[URL, dict[str, Any]]:
        """The URL and connect arguments of an engine that the store makes."""

    def prepare(self, engine: Engine) -> None:  # noqa: B027
        """Set up an engine that the store made."""

    def connect_defaults(
        self, pool: SidePool, patience: float, given: Mapping[str, Any]
    ) -> dict[str, Any]:
        """Connect arguments for the store's connections, where the engine gives none."""
        return {}

    def opened(self, driver: Driver, patience: float) -> None:  # noqa: B027
        """A connection has been made, and the engine's listeners are about to use it."""

    @abstractmethod
    def set_up(self, pool: SidePool, driver: Driver) -> None:
        """The engine's listeners have finished with a new connection."""

    def could_not_connect(self, cause: BaseException) -> BudgetStoreError:
        return faults.UnreachableError(
            f"could not connect to the database: {faults.summary(cause)}"
        )

    def close(self) -> None:  # noqa: B027
        """Let go of anything that the backend holds open."""
