"""What all calls on one store share, and how a call gets a transaction and retries it."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from datetime import datetime
from itertools import chain
from time import monotonic, time_ns
from typing import TypeVar
from weakref import WeakValueDictionary

from sqlalchemy import Connection

from budgetstore.errors import BusyError
from budgetstore.rules.core.state import DefaultTtl
from budgetstore.storage.connections.faults import CollisionError, TransientError
from budgetstore.storage.database import Database
from budgetstore.storage.transaction import Intent, Transaction
from budgetstore.values import checks
from budgetstore.work.identity import Identity
from budgetstore.work.jobs import Job
from budgetstore.work.memory import Memory

T = TypeVar("T")


@dataclass(frozen=True, slots=True)
class Context:
    database: Database
    identity: Identity
    memory: Memory
    clock: Callable[[], datetime] | None
    default_ttl: DefaultTtl | None
    borrow: Callable[[], Connection] | None = None  # set by `using`: gives the caller's connection
    # The last job to arrive for each lock, from which the next job learns whether it has company.
    latest_jobs: WeakValueDictionary[Hashable, Job] = field(default_factory=WeakValueDictionary)

    def now(self) -> int:
        if self.clock is None:
            return time_ns() // 1000
        return checks.clock_reading("what clock returns", self.clock())

    def transaction(self, intent: Intent, wait: float) -> Transaction:
        database = self.database
        borrow = self.borrow or database.stand_in
        kind: type[Transaction] = database.backend.transaction
        return kind(database, intent, wait, borrow)

    def retry(self, attempt: Callable[[float], T], deadline: float, *, patient: bool = True) -> T:
        """Call `attempt(wait)` again after each lock timeout or brief fault, until the deadline.

        `wait` is how many seconds that attempt may wait for a lock. A call that would hold up
        others by queuing for a lock is not `patient`, and only tries the lock briefly each time.
        """
        database = self.database
        if self.borrow is not None:
            # A joined call cannot release its caller's locks between attempts, so it waits once.
            # It repeats only after a collision. A taken id is found at the second attempt, but a
            # shard that has moved is found only once every node has committed the move.
            for _ in chain(range(2), database.later_waits(deadline, patient=False)):
                try:
                    return attempt(database.lock_timeout)
                except CollisionError as error:
                    failure: BusyError | TransientError = error
            raise failure
        try:
            return attempt(database.first_wait)
        except (BusyError, TransientError) as error:
            failure = error
        for _ in range(2):
            for wait in database.later_waits(deadline, patient):
                try:
                    return attempt(wait)
                except (BusyError, TransientError) as error:
                    failure = error
            if not (isinstance(failure, TransientError) and failure.after_a_pause):
                break
            # A pause of this process used up the time, so the call gets its time again, once.
            deadline = monotonic() + database.network_timeout
        raise failure
