"""One place in the store's pool, and the connection that fills it."""

import sys
from collections.abc import Callable
from typing import Any

from sqlalchemy import Connection, Engine, Pool
from sqlalchemy.pool import ConnectionPoolEntry

from budgetstore.storage.connections import internals, interrupts
from budgetstore.storage.connections.drivers import Driver, driver_for

_DRIVER = "budgetstore.driver"


def driver_of(connection: Connection) -> Driver:
    pooled = connection.connection
    driver: Driver | None = pooled.info.get(_DRIVER)
    if driver is None:
        driver = pooled.info[_DRIVER] = driver_for(connection.engine, pooled.dbapi_connection)
    return driver


def is_gone(connection: Connection) -> bool:
    """One that may not reconnect counts as closed once it is invalidated."""
    return connection.invalidated or connection.closed


class Link:
    """A connection made as the engine makes its own, on which the engine's listeners fire."""

    def __init__(self) -> None:
        self.user: object | None = None  # the only record of whether it is free
        self.driver: Driver | None = None
        self.connection: Connection | None = None
        self.source: Pool | None = None  # the engine's pool that it was made like
        self.expires = 0.0
        self.uses = 0
        self.checked_out = False
        self._pool: internals.PoolOfOne | None = None

    def open(
        self, engine: Engine, connect: internals.Connect, made: Callable[[Driver], None]
    ) -> None:
        """`made` gets the driver before any listener does."""

        def create(record: ConnectionPoolEntry) -> Any:
            dbapi = connect(record)
            self.driver = record.info[_DRIVER] = driver_for(engine, dbapi)
            self.uses = 0
            made(self.driver)
            return dbapi

        self.source = engine.pool
        self._pool = internals.PoolOfOne(engine.pool, create, self._closing)
        self._pool.connection  # noqa: B018 - connects

    def connection_for(self, engine: Engine, *, check_out: bool) -> Connection:
        """With nobody to tell of a checkout, one `Connection` serves call after call."""
        connection = self.connection
        if check_out or connection is None or not internals.is_current(connection, engine):
            self.checked_out = check_out
            connection = self.connection = internals.connection_on(
                engine, self._pool or engine.pool, check_out=check_out
            )
            if self._pool is None:  # the engine's single connection
                self.driver = driver_of(connection)
        return connection

    def check_in(self) -> None:
        connection, self.connection, self.checked_out = self.connection, None, False
        if connection is not None:
            connection.close()
        # SQLAlchemy swallows an exception during a checkin, and closes the connection instead.
        closed_during = self._pool.closed_during if self._pool and connection else None
        if interrupt := interrupts.find(closed_during, sys.exception()):
            raise interrupt

    def _closing(self) -> None:
        if self.driver is not None:
            with interrupts.ignoring_errors(Exception):  # it may be broken in any way
                self.driver.before_closing()

    def close(self, *, broken: bool = False) -> None:
        self.expires = 0  # first, so that it is never used again even if this is interrupted
        record = self._pool and self._pool.record()
        if record and broken:
            record.invalidate()
        elif record:
            record.close()
        self._pool = self.driver = self.connection = self.source = None
        self.checked_out = False
