"""A link is one slot in the store's pool, with the database connection that fills it."""

import sys
from collections.abc import Callable
from time import monotonic
from typing import Any

from sqlalchemy import Connection, Engine, Pool
from sqlalchemy.pool import ConnectionPoolEntry

from budgetstore.storage.connections import internals, interrupts
from budgetstore.storage.connections.drivers import Driver, driver_for
from budgetstore.storage.connections.watchdog import watchdog

_DRIVER = "budgetstore.driver"  # a key in SQLAlchemy's `info` for a connection
Creator = Callable[[ConnectionPoolEntry], Any]


def driver_of(connection: Connection) -> Driver:
    pooled = connection.connection
    driver: Driver | None = pooled.info.get(_DRIVER)
    if driver is None:
        driver = pooled.info[_DRIVER] = driver_for(connection.engine, pooled.dbapi_connection)
    return driver


def is_gone(connection: Connection) -> bool:
    """SQLAlchemy reports a lost connection as closed, not invalidated, if it may not reconnect."""
    return connection.invalidated or connection.closed


class Link:
    user: object | None = None  # the transaction that has taken this link, or None if it is free
    driver: Driver | None = None
    connection: Connection | None = None  # set only between `check_out` and `check_in`
    source: Pool | None = None  # the engine's pool when this connected; `dispose` replaces that
    expires = 0.0  # from this monotonic time on, whoever takes the link must connect again
    uses = 0  # transactions since it connected
    _pool: internals.PoolOfOne | None = None

    def open(
        self,
        engine: Engine,
        connect: Callable[[Creator, ConnectionPoolEntry], Any],
        opened: Callable[[Driver], None],
    ) -> float:
        """Connect as the engine would, and return the time at which `pool_recycle` runs out.

        `opened` is called before any of the engine's `connect` listeners.
        """

        def create(creator: Creator, record: ConnectionPoolEntry) -> Any:
            dbapi = connect(creator, record)
            watchdog.unwatch(self.driver)  # of a connection that a listener has discarded
            self.driver = record.info[_DRIVER] = driver_for(engine, dbapi)
            # A `checkout` listener can force a new connection, which misses the store's set-up.
            # Left expired, such a connection serves only the current transaction.
            self.uses, self.expires = 0, 0
            opened(self.driver)
            return dbapi

        self.source = engine.pool
        self._pool = internals.PoolOfOne(engine, create, self._before_closing)
        self._pool.connection  # noqa: B018 - connects
        return monotonic() + self._pool.lifetime

    def check_out(self, engine: Engine) -> Connection:
        """Wrap the connection for SQLAlchemy, which calls the engine's listeners as it does so."""
        if self._pool is not None:
            self.connection = self._pool.check_out(engine)
        else:  # the engine has a single connection, which the store has to borrow
            self.connection = engine.connect()
            self.driver = driver_of(self.connection)
        return self.connection

    def check_in(self, *, reusable: bool) -> None:
        connection, self.connection, driver = self.connection, None, self.driver
        assert connection is not None
        if not (reusable or is_gone(connection)):
            connection.invalidate()
        if self._pool is None:
            self.driver = None
            if reusable and driver:
                driver.restore()
        connection.close()
        if self._pool is None or driver is None:
            return
        # SQLAlchemy swallows any exception during a checkin, and closes the connection instead.
        if interrupt := interrupts.find(self._pool.closed_during, sys.exception()):
            raise interrupt
        driver.known_to_autocommit = False  # a listener may have changed the mode
        if reusable and self.expires and driver.in_transaction():
            driver.dbapi.rollback()  # a `reset` or `checkin` listener has left a transaction open

    def _before_closing(self) -> None:
        self.expires = 0
        if self.driver is not None:
            self.driver.before_closing()

    def close(self, *, broken: bool = False) -> None:
        self.expires = 0  # comes first, so that an interrupt cannot leave a half-closed link in use
        if self._pool is not None:
            self._pool.close(broken=broken)
        self._pool = self.driver = self.connection = self.source = None
