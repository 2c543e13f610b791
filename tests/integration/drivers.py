"""The drivers that applications use, behind one blocking face so that a test is written once."""

import inspect
from contextlib import ExitStack

import pytest
from sqlalchemy import create_engine, event, make_url
from sqlalchemy.ext.asyncio import (
    AsyncConnection,
    AsyncEngine,
    AsyncSession,
    async_scoped_session,
    async_sessionmaker,
    create_async_engine,
)
from sqlalchemy.orm import Session, scoped_session, sessionmaker

from budgetstore import AsyncBudget, AsyncBudgetStore, AsyncHold, AsyncReaper, BudgetStore

SQLITE = ("pysqlite", "aiosqlite")
POSTGRES = ("psycopg", "psycopg_async", "psycopg2", "asyncpg")
ASYNC = ("aiosqlite", "psycopg_async", "asyncpg")

_AWAITING = (
    *(AsyncBudgetStore, AsyncBudget, AsyncHold, AsyncReaper),
    *(AsyncEngine, AsyncConnection, AsyncSession, async_scoped_session),
)


def database_of(driver):
    return "sqlite" if driver in SQLITE else "postgresql"


def parameters(drivers):
    return [pytest.param(d, marks=pytest.mark.budgetstore_db(database_of(d))) for d in drivers]


def on(*drivers):
    """Run a test on these drivers only."""
    return pytest.mark.parametrize("driver", parameters(drivers))


class Blocking:
    """An async object whose calls run on the portal's event loop, and are waited for."""

    def __init__(self, target, portal):
        self.target = target
        self._portal = portal

    def __getattr__(self, name):
        found = getattr(self.target, name)
        if not callable(found):
            return self._wrapped(found)

        async def call(arguments, options):
            result = found(*map(bare, arguments), **{k: bare(v) for k, v in options.items()})
            return await result if inspect.isawaitable(result) else result

        return lambda *args, **options: self._wrapped(self._portal.call(call, args, options))

    def _wrapped(self, value):
        if isinstance(value, list):
            return [*map(self._wrapped, value)]
        return Blocking(value, self._portal) if isinstance(value, _AWAITING) else value

    def __enter__(self):
        if not isinstance(self.target, AsyncConnection):  # which being awaited has started
            self.__aenter__()
        return self

    def __exit__(self, *error):
        return self.__aexit__(*error)


def bare(value):
    if isinstance(value, list):
        return [*map(bare, value)]
    return value.target if isinstance(value, Blocking) else value


def sync_engine(engine):
    return getattr(bare(engine), "sync_engine", engine)


class Application(ExitStack):
    """Makes engines, sessions and stores on one driver, and closes them afterwards."""

    def __init__(self, driver, url, portal):
        super().__init__()
        self.driver = driver
        self.url = url
        self.is_async = driver in ASYNC
        self.portal = portal

    def _url(self, url):
        return make_url(url or self.url).set(drivername=f"{database_of(self.driver)}+{self.driver}")

    def kept(self, made, closing):
        made = Blocking(made, self.portal) if self.is_async else made
        self.callback(getattr(made, closing))
        return made

    def engine(self, url=None, **options):
        create = create_async_engine if self.is_async else create_engine
        return self.kept(create(self._url(url), **options), "dispose")

    def store(self, engine=None, *, url=None, **options):
        """On the application's engine or, without one, on a URL that names the driver."""
        kind = AsyncBudgetStore if self.is_async else BudgetStore
        return self.kept(kind(bare(engine) or self._url(url), **options), "close")

    def store_on(self, whose, *, url=None, **options):
        return self.store(self.engine(url) if whose == "borrowed" else None, url=url, **options)

    def connection(self, engine):
        connection = engine.connect()
        self.callback(connection.close)
        return connection

    def session(self, engine, **options):
        kind = AsyncSession if self.is_async else Session
        return self.kept(kind(bare(engine), **options), "close")

    def scoped_session(self, engine):
        if not self.is_async:
            return self.kept(scoped_session(sessionmaker(engine)), "remove")
        # Each call through the portal is a task of its own, so the scope cannot be the task.
        scoped = async_scoped_session(async_sessionmaker(bare(engine)), scopefunc=lambda: "test")
        return self.kept(scoped, "remove")


def statements_on(engine):
    """A list that gains each statement which the engine runs from now on."""
    seen = []

    @event.listens_for(sync_engine(engine), "before_cursor_execute")
    def note(connection, cursor, statement, *_):
        seen.append(statement)

    return seen


def begin_by_event(engine, statement="BEGIN"):
    """SQLAlchemy's recipe for real transactions on SQLite."""

    @event.listens_for(sync_engine(engine), "connect")
    def leave_beginning_to_us(connection, _):
        connection.isolation_level = None

    @event.listens_for(sync_engine(engine), "begin")
    def begin(connection):
        connection.exec_driver_sql(statement)

    return engine
