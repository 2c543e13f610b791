"""The ways into a store: each driver, by URL or engine, joined, traced, or behind a pooler."""

from contextlib import AbstractContextManager, nullcontext
from typing import Any, NamedTuple

from sqlalchemy import create_engine, event, make_url
from sqlalchemy.ext.asyncio import AsyncSession, create_async_engine
from sqlalchemy.orm import Session

from budgetstore import AsyncBudgetStore, BudgetStore
from tests.support.pgbouncer import run_pgbouncer


class Way(NamedTuple):
    database: str
    driver: str
    how: str = ""

    @property
    def name(self) -> str:
        return ", ".join(filter(None, (self.driver, self.how)))

    @property
    def is_async(self) -> bool:
        return self.driver in ("aiosqlite", "psycopg_async", "asyncpg")

    @property
    def joined(self) -> bool:
        return self.how == "joined"

    def reaching(self, url: str) -> AbstractContextManager[str]:
        return run_pgbouncer(url, pool_size=8) if self.how == "PgBouncer" else nullcontext(url)

    def open(self, plain_url: str) -> tuple[Any, Any]:
        """A store, and a session on the application's engine."""
        url = make_url(plain_url).set(drivername=f"{self.database}+{self.driver}")
        engine = (create_async_engine if self.is_async else create_engine)(url)
        if self.how == "listener":
            listen_like_a_tracer(engine)
        kind = AsyncBudgetStore if self.is_async else BudgetStore
        session = (AsyncSession if self.is_async else Session)(engine)
        return kind(url if self.how == "URL" else engine), session


def listen_like_a_tracer(engine: Any) -> None:
    for name in ("before_cursor_execute", "after_cursor_execute"):
        event.listen(engine, name, lambda *_: None)


_WAYS = {
    "sqlite": {"pysqlite": ("", "URL", "listener", "joined"), "aiosqlite": ("", "joined")},
    "postgresql": {
        "psycopg": ("", "URL", "listener", "PgBouncer", "joined"),
        "psycopg2": ("", "joined"),
        "psycopg_async": ("",),
        "asyncpg": ("", "PgBouncer", "joined"),
    },
}


def ways_into(database: str) -> list[Way]:
    return [Way(database, driver, how) for driver, hows in _WAYS[database].items() for how in hows]
