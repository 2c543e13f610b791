"""PostgreSQL's connections. No setting outlasts a transaction, so any pooler may lie between."""

from collections.abc import Mapping
from math import ceil
from time import monotonic
from typing import Any

from sqlalchemy import URL

from budgetstore.errors import BudgetStoreError
from budgetstore.storage.backend import Backend
from budgetstore.storage.connections import faults
from budgetstore.storage.connections.drivers import Driver
from budgetstore.storage.connections.pool import SidePool
from budgetstore.storage.connections.server_clock import SERVER_TIME
from budgetstore.storage.connections.watchdog import keep_alive, watchdog
from budgetstore.storage.postgres.repository import PostgresRepository
from budgetstore.storage.postgres.transaction import PostgresTransaction

# libpq gives no SQLSTATE for a failure to connect.
_CROWDED = ("too many connections", "too many clients", "remaining connection slots")


class Postgres(Backend):
    repository = PostgresRepository
    transaction = PostgresTransaction
    drivers = ("psycopg", "psycopg2", "asyncpg")
    has_clock = True

    def engine_arguments(self, url: URL, lock_timeout: float) -> tuple[URL, dict[str, Any]]:
        """Statements go unnamed, so that `store.engine` also works behind a pooler."""
        if url.get_driver_name() == "asyncpg":
            # Hosted databases give URLs with libpq's `sslmode`, which asyncpg calls `ssl`.
            if "sslmode" in url.query and "ssl" not in url.query:
                mode = {"ssl": url.normalized_query["sslmode"][-1]}
                url = url.difference_update_query(["sslmode"]).update_query_dict(mode)
            return url, {"statement_cache_size": 0, "prepared_statement_name_func": str}
        unnamed = {} if url.get_driver_name() == "psycopg2" else {"prepare_threshold": None}
        return url, {"client_encoding": "utf8", **unnamed}

    def connect_defaults(
        self, pool: SidePool, patience: float, given: Mapping[str, Any]
    ) -> dict[str, Any]:
        timeout = "timeout" if pool.engine.driver == "asyncpg" else "connect_timeout"
        defaults: dict[str, Any] = {timeout: min(ceil(patience), 600)}
        hosts = given.get("host") or ""
        if pool.seeks_primary and ("," in hosts or not isinstance(hosts, str)):
            defaults["target_session_attrs"] = "read-write"
        return defaults

    def opened(self, driver: Driver, patience: float) -> None:
        keep_alive(driver, patience)
        driver.name_no_statements()
        driver.due = monotonic() + patience
        watchdog.watch(driver)

    def set_up(self, pool: SidePool, driver: Driver) -> None:
        if driver.in_transaction():
            driver.dbapi.commit()  # or our first rollback would undo what a listener has set
        driver.set_mode(None)
        [(default, server_time)] = driver.run(
            f"SELECT current_setting('default_transaction_isolation'), {SERVER_TIME}", ()
        )
        pool.server_clock.set(server_time)
        driver.restore()
        driver.commits_alone = default == "read committed"

    def could_not_connect(self, cause: BaseException) -> BudgetStoreError:
        error = super().could_not_connect(cause)
        crowded = any(sign in str(cause) for sign in _CROWDED)
        return faults.CrowdedError(str(error)) if crowded else error
