"""How the store connects to PostgreSQL, directly or through a pooler."""

from math import ceil
from time import monotonic
from typing import Any

from sqlalchemy import URL, Dialect, event
from sqlalchemy.pool import ConnectionPoolEntry

from budgetstore.errors import BudgetStoreError
from budgetstore.storage.backend import Backend
from budgetstore.storage.connections import faults
from budgetstore.storage.connections.drivers import Driver
from budgetstore.storage.connections.link import Creator
from budgetstore.storage.connections.pool import SidePool
from budgetstore.storage.connections.server_clock import SERVER_TIME
from budgetstore.storage.connections.watchdog import keep_alive, watchdog
from budgetstore.storage.postgres.repository import PostgresRepository
from budgetstore.storage.postgres.transaction import PostgresTransaction

# A full server is known by its message, because libpq gives no SQLSTATE for a failure to connect.
_FULL = ("too many connections", "too many clients", "remaining connection slots")
_DEFAULTS = "budgetstore.defaults"  # the key in a pool entry's `info` for extra connect arguments


class Postgres(Backend):
    repository, transaction = PostgresRepository, PostgresTransaction
    drivers = ("psycopg", "psycopg2", "asyncpg")
    has_clock = True

    def engine_arguments(self, url: URL, lock_timeout: float) -> tuple[URL, dict[str, Any]]:
        """Turn the driver's statement names off, so that `store.engine` works behind a pooler."""
        if url.get_driver_name() == "asyncpg":
            # Hosted databases give URLs with libpq's `sslmode`, which asyncpg calls `ssl`.
            if "sslmode" in url.query and "ssl" not in url.query:
                mode = {"ssl": url.normalized_query["sslmode"][-1]}
                url = url.difference_update_query(["sslmode"]).update_query_dict(mode)
            return url, {"statement_cache_size": 0, "prepared_statement_name_func": str}
        unnamed = {} if url.get_driver_name() == "psycopg2" else {"prepare_threshold": None}
        return url, {"client_encoding": "utf8", **unnamed}

    def connect(
        self, pool: SidePool, timeout: float, creator: Creator, record: ConnectionPoolEntry
    ) -> Any:
        if not event.contains(pool.engine.dialect, "do_connect", _connect_with_defaults):
            event.listen(pool.engine.dialect, "do_connect", _connect_with_defaults)
        record.info[_DEFAULTS] = min(ceil(timeout), 600), pool.seeks_primary
        return creator(record)

    def before_listeners(self, timeout: float, driver: Driver) -> None:
        keep_alive(driver, timeout)
        driver.stop_automatic_names()
        driver.statement_deadline = monotonic() + timeout
        watchdog.watch(driver)

    def after_listeners(self, pool: SidePool, driver: Driver) -> None:
        if driver.in_transaction():
            driver.dbapi.commit()  # or the store's first rollback would undo a listener's SET
        driver.engine_autocommits = driver.autocommits()
        driver.set_mode(None)
        isolation = "current_setting('default_transaction_isolation')"
        [(default, pid, time)] = driver.run(
            f"SELECT {isolation}, pg_backend_pid(), {SERVER_TIME}", ()
        )
        pool.server_clock.set(time)
        driver.may_autocommit = default == "read committed"
        # A pooler makes up the process id that it gives at login, so the two ids then differ.
        driver.may_prepare = pid == driver.server_pid() and not pool.connects_each_time

    def could_not_connect(self, cause: BaseException) -> BudgetStoreError:
        error = super().could_not_connect(cause)
        is_full = any(message in str(cause) for message in _FULL)
        return faults.ServerFullError(str(error)) if is_full else error


def _connect_with_defaults(
    dialect: Dialect, record: ConnectionPoolEntry | None, args: list[Any], given: dict[str, Any]
) -> Any:
    """A `do_connect` listener that gives the store's connections, and no others, a timeout.

    It connects from a copy of the arguments, which SQLAlchemy 2.0 shares among all connections.
    So it must itself call the application's listeners that were added after it.
    """
    if record is None or _DEFAULTS not in record.info:
        return None
    timeout, seeks_primary = record.info[_DEFAULTS]
    options = {"timeout" if dialect.driver == "asyncpg" else "connect_timeout": timeout, **given}
    hosts = given.get("host") or ""
    if seeks_primary and ("," in hosts or not isinstance(hosts, str)):
        options.setdefault("target_session_attrs", "read-write")
    listeners = [*dialect.dispatch.do_connect]
    for listener in listeners[listeners.index(_connect_with_defaults) + 1 :]:
        if (connection := listener(dialect, record, args, options)) is not None:
            return connection
    return dialect.connect(*args, **options)
