"""Every call through every interface: sync, async and joined, on each driver."""

import asyncio
from contextlib import AsyncExitStack

from sqlalchemy import create_engine, make_url
from sqlalchemy.ext.asyncio import AsyncSession, create_async_engine
from sqlalchemy.orm import Session

from benchmarks.calls import Timings, prepare, script, settled
from benchmarks.harness import Lab, Table
from budgetstore import AsyncBudgetStore, BudgetStore

ROUNDS = 40
# heading: (database, driver, is async, how the store gets its connections)
INTERFACES = {
    "SQLite": ("sqlite", "pysqlite", False, "url"),
    "async": ("sqlite", "aiosqlite", True, "url"),
    "engine": ("sqlite", "pysqlite", False, "engine"),
    "joined": ("sqlite", "pysqlite", False, "joined"),
    "async joined": ("sqlite", "aiosqlite", True, "joined"),
    "PostgreSQL": ("postgresql", "psycopg", False, "url"),
    "async ": ("postgresql", "psycopg", True, "url"),
    "engine ": ("postgresql", "psycopg", False, "engine"),
    "joined ": ("postgresql", "psycopg", False, "joined"),
    "psycopg2 joined": ("postgresql", "psycopg2", False, "joined"),
    "asyncpg engine": ("postgresql", "asyncpg", True, "engine"),
    "asyncpg joined": ("postgresql", "asyncpg", True, "joined"),
}


async def _time(plain_url: str, driver: str, is_async: bool, source: str) -> dict[str, float]:
    url = make_url(plain_url)
    url = url.set(drivername=f"{url.get_backend_name()}+{driver}")
    timings = Timings()
    async with AsyncExitStack() as stack:
        engine = (create_async_engine if is_async else create_engine)(url)
        stack.push_async_callback(lambda: settled(engine.dispose()))
        store = (AsyncBudgetStore if is_async else BudgetStore)(url if source == "url" else engine)
        stack.push_async_callback(lambda: settled(store.close()))
        session = (AsyncSession if is_async else Session)(engine)
        stack.push_async_callback(lambda: settled(session.close()))
        await prepare(store)
        for _ in range(ROUNDS):
            if source == "joined":  # the caller's commit is part of the time
                await timings.run(script(store.using(session), 50, joined=True), session.commit)
            else:
                await timings.run(script(store, 50))
    return timings.microseconds()


def interfaces(lab: Lab) -> Table:
    columns = []
    for database, *how in INTERFACES.values():
        with lab.migrated(database) as url:
            columns.append(asyncio.run(_time(url, *how)))
    table = Table(["Call", *(heading.strip() for heading in INTERFACES)])
    for name in columns[0]:
        table.add(name, *(f"{column[name]:,.0f}" if name in column else "" for column in columns))
    return table
