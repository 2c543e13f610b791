"""The ways in which an application can hand its database to a store.

Running every test every way would take too long, so each takes one, chosen by its name. Half take
an engine with default settings. BUDGETSTORE_TEST_WAY=listener sends them all one way.
"""

import os
from zlib import crc32

from sqlalchemy import create_engine, event, make_url
from sqlalchemy.ext.asyncio import create_async_engine

WAYS = ("engine", "url", "engine", "other driver", "engine", "listener", "engine", "pgbouncer")


def way_for(number=None):
    if number is None:
        number = crc32(os.environ.get("PYTEST_CURRENT_TEST", "").rpartition(" ")[0].encode())
    return os.environ.get("BUDGETSTORE_TEST_WAY") or WAYS[number % len(WAYS)]


def way_in(url, way=None, *, is_async=False):
    """What to give a store. For "pgbouncer", the caller points the URL at one."""
    way, url = way or way_for(), make_url(url)
    if way == "url":
        return url
    if url.get_backend_name() == "sqlite":
        driver = "aiosqlite" if is_async else "pysqlite"
    elif way == "other driver":
        driver = "asyncpg" if is_async else "psycopg2"
    else:
        driver = "psycopg"
    url = url.set(drivername=f"{url.get_backend_name()}+{driver}")
    engine = (create_async_engine if is_async else create_engine)(url)
    if way == "listener":
        trace(getattr(engine, "sync_engine", engine))
    return engine


def trace(engine):
    """Listen as OpenTelemetry's instrumentation does."""

    def take_note(*_):
        pass

    for name in ("before_cursor_execute", "after_cursor_execute", "handle_error"):
        event.listen(engine, name, take_note)
    for name in ("connect", "checkout", "checkin", "close"):
        event.listen(engine, name, take_note)
