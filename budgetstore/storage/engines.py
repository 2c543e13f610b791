"""Turning the URL or engine that a store was given into a `Database`."""

import re
from collections.abc import Callable
from typing import Any

from sqlalchemy import (
    URL,
    AsyncAdaptedQueuePool,
    Dialect,
    Engine,
    QueuePool,
    create_engine,
    make_url,
)
from sqlalchemy.exc import ArgumentError

from budgetstore.errors import InvalidInputError
from budgetstore.storage.backend import Backend
from budgetstore.storage.connections.pool import POOL_SIZE
from budgetstore.storage.database import Database
from budgetstore.storage.postgres.backend import Postgres
from budgetstore.storage.sqlite.backend import Sqlite
from budgetstore.values import checks

_ARGUMENT = "url_or_engine"
_BACKENDS: dict[str, type[Backend]] = {"sqlite": Sqlite, "postgresql": Postgres}


def open_database(
    url_or_engine: object,
    schema: object,
    lock_timeout: float,
    pool_size: object,
    sleep: Callable[[float], None],
    *,
    is_async: bool,
) -> Database:
    """Check the arguments, and make an engine if given a URL. This does not connect."""
    if pool_size is not None and not (type(pool_size) is int and 1 <= pool_size <= 1_000):
        raise InvalidInputError("pool_size", "must be an int from 1 to 1,000")
    engine = getattr(url_or_engine, "sync_engine", url_or_engine)
    made = not isinstance(engine, Engine)
    if isinstance(engine, Engine):
        require_mode(engine.dialect, is_async=is_async)
        backend = backend_for(engine.dialect.name, engine.dialect.driver)
    else:
        engine, backend = make_engine(engine, lock_timeout, is_async=is_async)
        backend.set_up_engine(engine)
    name = None if schema is None else checks.schema(schema)
    if engine.name == "sqlite" and made and name not in (None, "main"):
        problem = "names an attached database on SQLite; leave it out, or pass an engine with it"
        raise InvalidInputError("schema", problem)
    return Database(engine, backend, name, lock_timeout, pool_size, sleep, made_engine=made)


def backend_for(database: str, driver: str) -> Backend:
    if database not in _BACKENDS:
        raise InvalidInputError(_ARGUMENT, f"is for {database!r}; use SQLite or PostgreSQL")
    backend = _BACKENDS[database]
    if driver not in backend.drivers:
        supported = ", ".join(backend.drivers)
        raise InvalidInputError(_ARGUMENT, f"names the driver {driver!r}; use one of {supported}")
    return backend()


def checked_url(given: object, *, is_async: bool = False) -> URL:
    """Return the URL with its driver filled in. No error quotes it: it may hold a password."""
    if not isinstance(given, str | URL):
        engine = "an AsyncEngine" if is_async else "an Engine"
        raise InvalidInputError(_ARGUMENT, f"must be a URL or {engine}, not {type(given).__name__}")
    try:
        url = make_url(given)
    except (ArgumentError, ValueError):
        raise InvalidInputError(
            _ARGUMENT, "is not a URL such as sqlite:///budget.db or postgresql://host/database"
        ) from None
    database, _, driver = url.drivername.partition("+")
    # If a password has an unescaped "@", the rest of it would be taken for the host, and be shown.
    stray = "@" in (url.database or "") or re.search(
        r"://[^:/]*:.*@.*@", given if isinstance(given, str) else ""
    )
    if stray and database != "sqlite":
        raise InvalidInputError(_ARGUMENT, "has a stray '@'; percent-encode it as %40")
    if database in ("postgres", "postgresql"):
        return url.set(drivername=f"postgresql+{driver or 'psycopg'}")
    default = "aiosqlite" if is_async else "pysqlite"
    return url.set(drivername=f"{database}+{driver.removeprefix('pysqlite') or default}")


def make_engine(given: object, lock_timeout: float, *, is_async: bool) -> tuple[Engine, Backend]:
    url = checked_url(given, is_async=is_async)
    database, _, driver = url.drivername.removesuffix("_async").partition("+")
    backend = backend_for(database, driver)
    require_mode(url.get_dialect(_is_async=is_async), is_async=is_async)
    url, connect_args = backend.engine_arguments(url, lock_timeout)
    options: dict[str, Any] = {
        "connect_args": connect_args,
        "poolclass": AsyncAdaptedQueuePool if is_async else QueuePool,
        "pool_size": POOL_SIZE,
        "max_overflow": 0,
        "pool_timeout": lock_timeout,
        "pool_use_lifo": True,
    }
    try:
        if not is_async:
            return create_engine(url, **options), backend
        from sqlalchemy.ext.asyncio import create_async_engine

        return create_async_engine(url, **options).sync_engine, backend
    except (ArgumentError, ValueError) as error:
        raise InvalidInputError(_ARGUMENT, "has an option that its driver cannot read") from error
    except ImportError as error:
        extra = "async" if is_async else "postgres"
        in_no_extra = error.name in ("psycopg2", "asyncpg")
        remedy = "install it" if in_no_extra else f"install budgetstore's `{extra}` extra"
        raise InvalidInputError(_ARGUMENT, f"needs {error.name or driver!r}; {remedy}") from error


def require_mode(dialect: Dialect | type[Dialect], *, is_async: bool) -> None:
    if dialect.is_async != is_async:
        store = "AsyncBudgetStore" if dialect.is_async else "BudgetStore"
        raise InvalidInputError(_ARGUMENT, f"uses {dialect.driver!r}, which needs {store}")
