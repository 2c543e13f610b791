"""What every unit of work on a handle shares, and how it gets a transaction."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from time import time_ns
from typing import TypeVar

from sqlalchemy import Connection

from budgetstore.rules.core.state import DefaultTtl
from budgetstore.storage.connections.faults import CollisionError
from budgetstore.storage.database import Database
from budgetstore.storage.transaction import Intent, Transaction
from budgetstore.values import checks
from budgetstore.work.identity import Identity
from budgetstore.work.memory import Memory

T = TypeVar("T")


@dataclass(frozen=True, slots=True)
class Context:
    database: Database
    identity: Identity
    memory: Memory
    clock: Callable[[], datetime] | None
    default_ttl: DefaultTtl | None
    borrow: Callable[[], Connection] | None = None  # the caller's connection, when joined

    def now(self) -> int:
        if self.clock is None:
            return time_ns() // 1000
        return checks.present("what clock returns", self.clock())

    def transaction(self, intent: Intent, wait: float) -> Transaction:
        database = self.database
        borrow = self.borrow or database.stand_in
        return database.backend.transaction(database, intent, wait, borrow)

    def persist(self, attempt: Callable[[float], T], deadline: float, *, patient: bool = True) -> T:
        """A joined call waits once: it cannot let go of the locks that its transaction holds."""
        if self.borrow is None:
            return self.database.persist(attempt, deadline, patient=patient)
        try:
            return attempt(self.database.lock_timeout)
        except CollisionError:  # an id that was assumed to be new; this time it is looked up
            return attempt(self.database.lock_timeout)
