"""Calls that meet very many holds or children. They use only the public API and plain SQL."""

import time
from collections.abc import Iterator
from datetime import UTC, datetime

from benchmarks.filling import at_rest
from benchmarks.harness import DATABASES, Lab, sized
from budgetstore import BudgetExceededError, BudgetStore, BusyError, Reserve
from budgetstore.testing import Clock

Row = tuple[str, str, str, str]  # work, database, result, reference
EXPIRED = sized(20_000)
_BATCH = 1_000


def expired_holds(lab: Lab) -> Iterator[Row]:
    """A request needs all the room that expired holds have, and is repeated until admitted."""
    for database, title in DATABASES.items():
        clock = Clock(datetime.now(UTC))
        with lab.migrated(database) as url, BudgetStore(url, clock=clock) as store:
            budget = store.create_budget("acme", limits={"cost": EXPIRED})
            for start in range(0, EXPIRED, _BATCH):
                count = min(_BATCH, EXPIRED - start)
                assert all(store.apply([Reserve(budget, {"cost": 1}, ttl=1)] * count))
            at_rest(store)
            clock.advance(2)
            busy, refused, started = 0, 0, time.perf_counter()
            while True:
                try:
                    budget.consume({"cost": EXPIRED})
                    break
                except BusyError:
                    busy += 1
                except BudgetExceededError:
                    refused += 1
            seconds = time.perf_counter() - started
        result = f"admitted in {seconds:.1f} s, after {refused} refusals and {busy} BusyError"
        yield f"A call behind {EXPIRED:,} expired holds", title, result, "no refusal"
