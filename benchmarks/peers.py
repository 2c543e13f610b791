"""The same cycle, one admission and one settlement, through other libraries.

They need Python 3.13 and are not dependencies of budgetstore, so each adapter imports its own.
An adapter takes the URL of an empty database and a number of cycles, and gives the seconds taken.
"""

import asyncio
import sqlite3
import time
from collections.abc import Callable
from contextlib import closing
from decimal import Decimal
from functools import partial
from typing import Any

from sqlalchemy import make_url

ADMITTED = 10
SETTLED = 7
WARM_UP = 20  # cycles; few, because some peers slow down as their ledger grows


def prepare_budgetgate(url: str) -> None:
    from actiongate_postgres import ConnectionManager, create_tables

    with (
        ConnectionManager(_dsn(url), open=True) as manager,
        manager.pool.connection() as connection,
    ):
        create_tables(connection)


def _budgetgate(url: str, cap: int) -> tuple[Any, Callable[..., None], Callable[[], Decimal]]:
    """Its pool, one cycle, and what it has recorded as spent."""
    from actiongate_postgres import BudgetGatePostgresStore, ConnectionManager
    from budgetgate import Budget, Engine, Ledger

    ledger, admitted, settled = Ledger("bench", "calls"), Decimal(ADMITTED), Decimal(SETTLED)
    # A pool of several would rotate one caller through them all, with colder caches.
    manager = ConnectionManager(_dsn(url), min_size=1, open=True)
    engine = Engine(store=BudgetGatePostgresStore(manager))
    engine.register(ledger, Budget(max_spend=Decimal(cap), window=None))

    def cycle(_request_id: str = "") -> None:
        reservation, decision = engine.reserve(ledger, admitted)
        engine.enforce(decision)
        engine.commit(reservation, settled)

    return manager, cycle, lambda: cap - engine.get_remaining(ledger)


def budgetgate_worker(url: str) -> Callable[[str], None]:
    return _budgetgate(url, 10**12)[1]


def budgetgate_on_postgresql(url: str, cycles: int) -> float:
    prepare_budgetgate(url)
    manager, cycle, spent = _budgetgate(url, _cap(cycles))
    with manager:
        seconds = _time(cycle, cycles)
        _check_spend(spent(), cycles)
    return seconds


def snipz_on_postgresql(url: str, cycles: int) -> float:
    return asyncio.run(_time_snipz(_dsn(url), cycles))


def snipz_on_sqlite(url: str, cycles: int) -> float:
    from snipz.storage.sqlite import SqliteBackend

    class DurableBackend(SqliteBackend):
        """snipz has no setting for `synchronous`, and fixes it at NORMAL."""

        async def _open_raw(self) -> Any:
            connection = await super()._open_raw()
            await connection.execute("PRAGMA synchronous = FULL")
            return connection

    # snipz connects for each call. Were its connection the only one, every close would checkpoint.
    with closing(sqlite3.connect(_path(url))) as bystander:
        bystander.execute("PRAGMA journal_mode = WAL")
        bystander.execute("SELECT * FROM sqlite_master").fetchall()
        return asyncio.run(_time_snipz(DurableBackend(_path(url)), cycles))


def token_throttle_on_sqlite(url: str, cycles: int, *, durable: bool = False) -> float:
    from token_throttle import (
        PerModelConfig,
        Quota,
        SyncRateLimiter,
        SyncSqliteBackendBuilder,
        UsageQuotas,
    )

    cap, period = _cap(cycles), 86_400
    quotas = UsageQuotas([Quota(metric="cost", limit=cap, per_seconds=period)])
    builder = SyncSqliteBackendBuilder(_path(url), key_prefix="bench")
    with SyncRateLimiter(PerModelConfig(quotas=quotas), backend=builder) as limiter:
        if durable:
            # It fixes `synchronous` at NORMAL too, on a connection that it opens on first use.
            limiter.refund_capacity({"cost": 0}, limiter.acquire_capacity({"cost": 0}, "bench"))
            builder._backends[0]._engine._connection.execute("PRAGMA synchronous = FULL")

        def cycle() -> None:
            reservation = limiter.acquire_capacity({"cost": ADMITTED}, "bench")
            limiter.refund_capacity({"cost": SETTLED}, reservation)

        started = time.perf_counter()
        seconds = _time(cycle, cycles)
        # It keeps no ledger, only a bucket that has been refilling all the while.
        refilled = cap / period * (time.perf_counter() - started)
    with closing(sqlite3.connect(_path(url))) as connection:
        [(capacity,)] = connection.execute("SELECT capacity FROM buckets")
    _check_spend(cap - capacity, cycles, tolerance=refilled)
    return seconds


PEERS: dict[tuple[str, str], Callable[[str, int], float]] = {
    ("budgetgate", "postgresql"): budgetgate_on_postgresql,
    ("snipz", "postgresql"): snipz_on_postgresql,
    ("snipz", "sqlite"): snipz_on_sqlite,
    ("token-throttle", "sqlite"): partial(token_throttle_on_sqlite, durable=True),
    ("token-throttle at synchronous=NORMAL", "sqlite"): token_throttle_on_sqlite,
}


async def _time_snipz(backend: object, cycles: int) -> float:
    from snipz import Budget, BudgetExceededError, Scope

    budget, scope, cap = Budget(backend), Scope("user", "bench"), Decimal(_cap(cycles))
    admitted, settled = Decimal(ADMITTED), Decimal(SETTLED)

    async def run(count: int) -> float:
        started = time.perf_counter()
        for _ in range(count):
            reservation = await budget.reserve(scope, admitted)
            await reservation.commit(settled)
        return time.perf_counter() - started

    try:
        await budget.migrate()
        await budget.set_limit(scope, cap)
        await run(WARM_UP)
        seconds = await run(cycles)
        spent = Decimal(0)
        try:  # only a refusal says how much has been spent
            await budget.reserve(scope, cap)
        except BudgetExceededError as refusal:
            spent = refusal.spent_cents
        _check_spend(spent, cycles)
        return seconds
    finally:
        await budget.close()


def _time(cycle: Callable[[], None], cycles: int) -> float:
    for _ in range(WARM_UP):
        cycle()
    started = time.perf_counter()
    for _ in range(cycles):
        cycle()
    return time.perf_counter() - started


def _check_spend(recorded: Decimal | float, cycles: int, tolerance: float = 0) -> None:
    expected = SETTLED * (WARM_UP + cycles)
    if abs(recorded - expected) > tolerance:
        raise RuntimeError(f"The peer recorded a spend of {recorded}, not {expected}.")


def _cap(cycles: int) -> int:
    return 2 * ADMITTED * (WARM_UP + cycles)


def _dsn(url: str) -> str:
    return make_url(url).set(drivername="postgresql").render_as_string(hide_password=False)


def _path(url: str) -> str:
    return str(make_url(url).database)
