"""From what the caller gave the store to an engine and its backend."""

import re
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
from budgetstore.storage.postgres.backend import Postgres
from budgetstore.storage.sqlite.backend import Sqlite
from budgetstore.values import checks

POOL_SIZE = 16
_ARGUMENT = "url_or_engine"
_BACKENDS: dict[str, type[Backend]] = {"sqlite": Sqlite, "postgresql": Postgres}


def backend_for(database: str, driver: str) -> Backend:
    if database not in _BACKENDS:
        raise InvalidInputError(_ARGUMENT, f"is for {database!r}; use SQLite or PostgreSQL")
    backend = _BACKENDS[database]
    if driver not in backend.drivers:
        supported = ", ".join(backend.drivers)
        raise InvalidInputError(_ARGUMENT, f"names the driver {driver!r}; use one of {supported}")
    return backend()


def checked_url(given: object, *, is_async: bool = False) -> URL:
    """The URL with its driver filled in. No error here repeats it, as it may hold a password."""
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
    # The rest of such a password would be taken for the host, and shown in errors.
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
        raise InvalidInputError(
            _ARGUMENT, f"needs {error.name or driver!r}; install budgetstore's `{extra}` extra"
        ) from error


def require_mode(dialect: Dialect | type[Dialect], *, is_async: bool) -> None:
    if dialect.is_async != is_async:
        store = "AsyncBudgetStore" if dialect.is_async else "BudgetStore"
        raise InvalidInputError(_ARGUMENT, f"uses {dialect.driver!r}, which needs {store}")


def checked_schema(schema: object, database: str, *, owned: bool) -> str | None:
    if schema is None:
        return None
    name = checks.schema(schema)
    if database == "sqlite" and owned and name != "main":
        raise InvalidInputError(
            "schema",
            "names an attached database on SQLite; leave it out, or pass an engine with it",
        )
    return name
