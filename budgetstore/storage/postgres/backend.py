"""PostgreSQL's connections and transactions."""

from collections.abc import Sequence
from functools import partial
from math import ceil
from typing import Any

from sqlalchemy import URL, Engine, Pool, event, text
from sqlalchemy.pool import ConnectionPoolEntry
from sqlalchemy.util import await_only

from budgetstore.errors import TransactionError
from budgetstore.storage import faults
from budgetstore.storage.backend import Backend
from budgetstore.storage.direct import TUNED
from budgetstore.storage.faults import Fault
from budgetstore.storage.postgres.repository import PostgresRepository
from budgetstore.storage.rows import Row
from budgetstore.storage.transaction import Intent, JoinedTransaction, Transaction

_DIRECT = "budgetstore.direct"
_ALREADY_FAILED = "25P02"
_FAULTS = {
    "55P03": Fault.LOCKED,
    "40P01": Fault.DOOMED,
    "40001": Fault.DOOMED,
    "23505": Fault.COLLISION,
    "26000": Fault.PASSING,  # a prepared statement was thrown away
    "42P01": Fault.NO_SCHEMA,
    "42703": Fault.NO_SCHEMA,
    "3F000": Fault.NO_SCHEMA,
}

# A plan prepared while a table was tiny would go on scanning or sorting it as it grows. Ruling
# those out inflates the cost of any that remain, which would set off the JIT compiler.
_PLANNING = dict.fromkeys(("enable_seqscan", "enable_sort", "jit"), "'off'")
_SETTINGS = ("lock_timeout", *_PLANNING)
_DURABLE = """
    CASE current_setting('synchronous_commit')
    WHEN 'off' THEN set_config('synchronous_commit', 'on', {local}) END"""


def _setting(values: dict[str, str], local: str = "true") -> str:
    return ", ".join(f"set_config('{name}', {value}, {local})" for name, value in values.items())


def _configuring(wait: str, local: str) -> str:
    ours = _setting({"lock_timeout": wait, **_PLANNING}, local)
    return f"SELECT {ours}, {_DURABLE.format(local=local)}"


_BACKEND_PID = "SELECT pg_backend_pid()"
_CONFIGURE = _configuring(":wait", local="true")
_SWAP_SETTINGS = f"""
    SELECT theirs.*, {_setting({"lock_timeout": ":wait", **_PLANNING})}
    FROM (
        SELECT current_setting('transaction_isolation') AS isolation,
            {", ".join(f"current_setting('{name}') AS {name}" for name in _SETTINGS)}
        OFFSET 0
    ) AS theirs"""
_RESTORE_SETTINGS = f"SELECT {_setting({name: f':{name}' for name in _SETTINGS})}"


class Postgres(Backend):
    repository = PostgresRepository
    drivers = ("psycopg", "psycopg2", "asyncpg")

    def engine_arguments(self, url: URL, lock_timeout: float) -> tuple[URL, dict[str, Any]]:
        if url.get_driver_name() == "asyncpg":
            return url, {"statement_cache_size": 0}  # SQLAlchemy keeps a cache of its own
        patience = {} if "connect_timeout" in url.query else {"connect_timeout": "10"}
        return url, {"client_encoding": "utf8", **patience}

    def prepare(self, engine: Engine, first_wait: float) -> Pool:
        name = engine.dialect.driver

        # First in line, as SQLAlchemy's own opening queries must go unnamed too.
        @event.listens_for(engine, "connect", insert=True)
        def detect_pooler(connection: Any, record: ConnectionPoolEntry) -> None:
            driver: Any = record.driver_connection
            if name == "asyncpg":
                serving = await_only(driver.fetchval(_BACKEND_PID))
            else:
                cursor = connection.cursor()
                cursor.execute(_BACKEND_PID)
                [serving] = cursor.fetchone()
                connection.rollback()
            record.info[_DIRECT] = _is_direct(name, driver, serving)
            if not record.info[_DIRECT]:
                for setting in _unnamed_statements(name, connection, driver):
                    setattr(*setting)

        pool = engine.pool.recreate()
        if name != "psycopg":
            return pool
        from budgetstore.storage.libpq import Libpq  # psycopg is optional

        is_async = engine.dialect.is_async
        configure_session = _configuring(f"'{_milliseconds(first_wait)}'", local="false")

        @event.listens_for(pool, "connect")
        def tune(connection: Any, record: ConnectionPoolEntry) -> None:
            # Through a pooler, a session's settings would leak to its other clients.
            if record.info[_DIRECT]:
                connection.autocommit = True
                cursor = connection.cursor()
                cursor.execute(configure_session)
                cursor.execute("SET default_transaction_isolation = 'read committed'")
                record.info[TUNED] = Libpq(record.driver_connection, is_async=is_async)

        return pool

    def begin(self, tx: Transaction) -> None:
        snapshot = tx.intent is Intent.SNAPSHOT
        isolation = "REPEATABLE READ" if snapshot else "READ COMMITTED"
        if tx.private:
            if tx.wait == tx.database.first_wait and not snapshot:
                tx.begun = False
                if tx.intent is Intent.WRITE:
                    tx.ensure_begun()
                return
            tx.run(f"BEGIN ISOLATION LEVEL {isolation}")
        else:
            driver: Any = tx.connection.connection.dbapi_connection
            if driver.autocommit and tx.connection.dialect.driver == "asyncpg":
                _override(tx, driver, "isolation_level", "read_committed")
            elif driver.autocommit:
                _override(tx, driver, "autocommit", False)
            unchecked = _avoid_prepared_names(tx)
            tx.run(f"SET TRANSACTION ISOLATION LEVEL {isolation}")
            if unchecked:
                _detect_pooler(tx)
        _fetch(tx, _CONFIGURE, wait=_milliseconds(tx.wait))

    def join(self, tx: JoinedTransaction) -> None:
        if tx.connection.connection.dbapi_connection.autocommit:  # type: ignore[union-attr]
            raise faults.no_transaction()
        unchecked = _avoid_prepared_names(tx)
        try:
            tx.save()
        except Exception as error:
            cause = getattr(error, "orig", error)
            if _state_of(cause) != _ALREADY_FAILED:
                raise
            raise TransactionError(
                "an earlier statement has failed your transaction; roll it back first"
            ) from cause
        if unchecked:
            _detect_pooler(tx)
        [(isolation, *theirs)] = _fetch(tx, _SWAP_SETTINGS, wait=_milliseconds(tx.wait))
        # Rolling back to the savepoint restores them by itself.
        restored = dict(zip(_SETTINGS, theirs, strict=False))
        tx.before_release.append(partial(_fetch, tx, _RESTORE_SETTINGS, **restored))
        if tx.intent.writes and isolation != "read committed":
            assert isinstance(tx.repository, PostgresRepository)
            tx.repository.share_fence(tx)

    def roll_back(self, tx: Transaction) -> None:
        if tx.direct:
            tx.direct.roll_back()
        super().roll_back(tx)

    def fault(self, cause: BaseException) -> Fault:
        return _FAULTS.get(_state_of(cause), Fault.OTHER)


def _fetch(tx: Transaction, sql: str, **values: str) -> Sequence[Row]:
    return tx.fetch(tx.repository.statement(text, sql), values)


def _state_of(cause: BaseException | None) -> str:
    return getattr(cause, "sqlstate", None) or getattr(cause, "pgcode", None) or ""


def _milliseconds(seconds: float) -> str:
    # To the server, 0 would mean no limit.
    return str(min(max(1, ceil(seconds * 1000)), 2**31 - 1))


def _is_direct(name: str, driver: Any, serving_pid: int) -> bool:
    """A pooler greets its clients with a process id of its own invention."""
    greeted: int = driver.get_server_pid() if name == "asyncpg" else driver.info.backend_pid
    return greeted == serving_pid


def _detect_pooler(tx: Transaction) -> None:
    [(serving,)] = tx.run(_BACKEND_PID)
    name, driver = tx.connection.dialect.driver, tx.connection.connection.driver_connection
    tx.connection.info[_DIRECT] = _is_direct(name, driver, serving)


def _unnamed_statements(name: str, adapter: Any, driver: Any) -> list[tuple[object, str, object]]:
    """The attributes to set so that a connection gives its statements no names."""
    if name == "asyncpg":
        return [
            (adapter, "_prepared_statement_cache", None),
            (adapter, "_prepared_statement_name_func", str),
        ]
    return [(driver, "prepare_threshold", None)] if name == "psycopg" else []


def _avoid_prepared_names(tx: Transaction) -> bool:
    """Behind a pooler, a prepared statement's name may mean another client's statement.

    So until the connection is known to be direct, the store's statements go unnamed. Returns
    whether that is still to be found out.
    """
    direct = tx.connection.info.get(_DIRECT)
    if direct:
        return False
    name, pooled = tx.connection.dialect.driver, tx.connection.connection
    for setting in _unnamed_statements(name, pooled.dbapi_connection, pooled.driver_connection):
        _override(tx, *setting)
    return direct is None


def _override(tx: Transaction, target: object, name: str, value: object) -> None:
    tx.restorers.append(partial(setattr, target, name, getattr(target, name)))
    setattr(target, name, value)
