"""How the store connects to SQLite."""

import sqlite3
from secrets import token_hex
from typing import Any

from sqlalchemy import URL, Engine, event

from budgetstore.errors import BudgetStoreError
from budgetstore.storage.backend import Backend
from budgetstore.storage.connections import faults
from budgetstore.storage.connections.drivers import Driver
from budgetstore.storage.connections.pool import SidePool
from budgetstore.storage.sqlite.repository import SqliteRepository
from budgetstore.storage.sqlite.transaction import SqliteTransaction, is_locked

# The page cache and the log between checkpoints are 16 MB each. Callers' ids are scattered over
# many index pages, and with a longer log a checkpoint writes such a page once for many changes.
_TUNING = ("cache_size=-16000", "wal_autocheckpoint=4000")
_FLUSH_THE_DISK = "fullfsync=ON"  # on macOS, fsync alone leaves a commit in the disk's cache


class Sqlite(Backend):
    repository, transaction = SqliteRepository, SqliteTransaction
    drivers = ("pysqlite", "aiosqlite")

    def __init__(self) -> None:
        # An in-memory database vanishes with its last connection, so this one is kept open.
        self._keeper: sqlite3.Connection | None = None

    def engine_arguments(self, url: URL, lock_timeout: float) -> tuple[URL, dict[str, Any]]:
        if (
            url.database in (None, "", ":memory:", "file::memory:")
            or url.query.get("mode") == "memory"
        ):
            # Unlike :memory:, memdb lets several connections share one database, with real locks.
            name = f"file:/budgetstore-{token_hex(8)}"
            self._keeper = sqlite3.connect(f"{name}?vfs=memdb", uri=True, check_same_thread=False)
            url = url.set(database=name, query={"vfs": "memdb", "uri": "true"})
        return url, {"check_same_thread": False, "timeout": lock_timeout}

    def set_up_engine(self, engine: Engine) -> None:
        @event.listens_for(engine, "connect")
        def make_durable(connection: Any, _: object) -> None:
            cursor = connection.cursor()
            for pragma in ("journal_mode=WAL", "synchronous=FULL", "foreign_keys=ON"):
                cursor.execute(f"PRAGMA {pragma}")
            cursor.execute(f"PRAGMA {_FLUSH_THE_DISK}")
            cursor.close()

    def after_listeners(self, pool: SidePool, driver: Driver) -> None:
        [(journal,)] = driver.run("PRAGMA journal_mode", ())
        # The store waits for the write lock itself, so SQLite need not. But outside WAL mode a
        # commit must also wait for readers, and only SQLite can do that waiting.
        busy_timeout = f"busy_timeout={0 if journal == 'wal' else 20}"
        for pragma in (busy_timeout, _FLUSH_THE_DISK, *_TUNING):
            driver.run(f"PRAGMA {pragma}", ())

    def could_not_connect(self, cause: BaseException) -> BudgetStoreError:
        return faults.locked() if is_locked(cause) else super().could_not_connect(cause)

    def close(self) -> None:
        if self._keeper is not None:
            self._keeper.close()
