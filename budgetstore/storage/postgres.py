"""PostgreSQL's connections and transactions."""

from functools import partial
from math import ceil
from typing import Any

from sqlalchemy import URL, Engine, Pool, event, text
from sqlalchemy.pool import ConnectionPoolEntry

from budgetstore.storage import faults
from budgetstore.storage.backend import Backend
from budgetstore.storage.direct import TUNED, Direct
from budgetstore.storage.faults import Fault
from budgetstore.storage.postgres_repository import PostgresRepository
from budgetstore.storage.transaction import Intent, JoinedTransaction, Transaction

_DIRECT = "budgetstore.direct"
_FAULTS = {
    "55P03": Fault.LOCKED,
    "40P01": Fault.DOOMED,
    "40001": Fault.DOOMED,
    "23505": Fault.COLLISION,
    "42P01": Fault.NO_SCHEMA,
    "42703": Fault.NO_SCHEMA,
    "3F000": Fault.NO_SCHEMA,
}

# A plan prepared while a table was tiny would go on scanning it as it grows. Ruling scans out
# inflates the cost of those that remain, which would set off the JIT compiler.
_SETTINGS = """
    set_config('lock_timeout', {lock_timeout}, {local}),
    set_config('enable_seqscan', {seqscan}, {local}),
    set_config('jit', {jit}, {local})"""
_DURABLE = """
    CASE current_setting('synchronous_commit')
    WHEN 'off' THEN set_config('synchronous_commit', 'on', {local}) END"""
_OURS = {"lock_timeout": ":wait", "seqscan": "'off'", "jit": "'off'", "local": "true"}

_CONFIGURE = text(f"SELECT {_SETTINGS}, {_DURABLE}".format_map(_OURS))
_SWAP_SETTINGS = text(
    f"""
    SELECT theirs.*, {_SETTINGS}
    FROM (
        SELECT current_setting('transaction_isolation') AS isolation,
            current_setting('lock_timeout') AS wait,
            current_setting('enable_seqscan') AS seqscan,
            current_setting('jit') AS jit
        OFFSET 0
    ) AS theirs""".format_map(_OURS)
)
_RESTORE_SETTINGS = text(
    f"SELECT {_SETTINGS}".format_map(_OURS | {"seqscan": ":seqscan", "jit": ":jit"})
)


class Postgres(Backend):
    repository = PostgresRepository
    drivers = ("psycopg", "psycopg2", "asyncpg")

    def engine_arguments(self, url: URL, lock_timeout: float) -> tuple[URL, dict[str, Any]]:
        if url.get_driver_name() == "asyncpg":
            return url, {}
        defaults = {"client_encoding": "utf8", "connect_timeout": "10"}
        return url, {name: value for name, value in defaults.items() if name not in url.query}

    def prepare(self, engine: Engine, first_wait: float) -> Pool:
        if engine.dialect.driver != "psycopg":
            return engine.pool.recreate()

        @event.listens_for(engine, "connect", insert=True)
        def detect_pooler(connection: Any, record: ConnectionPoolEntry) -> None:
            driver: Any = record.driver_connection
            cursor = connection.cursor()
            cursor.execute("SELECT pg_backend_pid()")
            record.info[_DIRECT] = cursor.fetchone()[0] == driver.info.backend_pid
            connection.rollback()
            if not record.info[_DIRECT]:
                driver.prepare_threshold = None

        pool = engine.pool.recreate()
        session = _OURS | {"lock_timeout": f"'{_milliseconds(first_wait)}'", "local": "false"}

        @event.listens_for(pool, "connect")
        def tune(connection: Any, record: ConnectionPoolEntry) -> None:
            # Through a pooler, a session's settings would leak to its other clients.
            if record.info[_DIRECT]:
                connection.autocommit = True
                cursor = connection.cursor()
                cursor.execute(f"SELECT {_SETTINGS}, {_DURABLE}".format_map(session))
                cursor.execute("SET default_transaction_isolation = 'read committed'")
                record.info[TUNED] = Direct(connection)

        return pool

    def begin(self, tx: Transaction) -> None:
        snapshot = tx.intent is Intent.SNAPSHOT
        isolation = "REPEATABLE READ" if snapshot else "READ COMMITTED"
        if tx.tuned:
            if tx.wait == tx.database.first_wait and not snapshot:
                tx.begun = False
                if tx.intent is Intent.WRITE:
                    tx.ensure_begun()
                return
            tx.run(f"BEGIN ISOLATION LEVEL {isolation}")
        else:
            driver: Any = tx.connection.connection.dbapi_connection
            if driver.autocommit:
                set_level = partial(tx.connection.dialect.set_isolation_level, driver)
                set_level("READ COMMITTED")
                tx.restorers.append(partial(set_level, "AUTOCOMMIT"))
            unchecked = _avoid_prepared_names(tx)
            tx.run(f"SET TRANSACTION ISOLATION LEVEL {isolation}")
            if unchecked:
                _detect_pooler(tx)
        tx.connection.execute(_CONFIGURE, {"wait": _milliseconds(tx.wait)})

    def join(self, tx: JoinedTransaction) -> None:
        if tx.connection.connection.dbapi_connection.autocommit:  # type: ignore[union-attr]
            raise faults.no_transaction()
        unchecked = _avoid_prepared_names(tx)
        tx.save()
        if unchecked:
            _detect_pooler(tx)
        theirs = tx.connection.execute(_SWAP_SETTINGS, {"wait": _milliseconds(tx.wait)}).one()
        # Rolling back to the savepoint restores them by itself.
        restore = {"wait": theirs.wait, "seqscan": theirs.seqscan, "jit": theirs.jit}
        tx.before_release.append(partial(tx.connection.execute, _RESTORE_SETTINGS, restore))
        if tx.intent.writes and theirs.isolation != "read committed":
            assert isinstance(tx.repository, PostgresRepository)
            tx.repository.share_fence(tx)

    def fault(self, cause: BaseException) -> Fault:
        state = getattr(cause, "sqlstate", None) or getattr(cause, "pgcode", None)
        return _FAULTS.get(state or "", Fault.OTHER)


def _milliseconds(seconds: float) -> str:
    # To the server, 0 would mean no limit.
    return str(min(max(1, ceil(seconds * 1000)), 2**31 - 1))


def _detect_pooler(tx: Transaction) -> None:
    """A pooler greets its clients with a process id of its own invention."""
    driver: Any = tx.connection.connection.driver_connection
    asyncpg = tx.connection.dialect.driver == "asyncpg"
    greeted = driver.get_server_pid() if asyncpg else driver.info.backend_pid
    tx.connection.info[_DIRECT] = tx.run("SELECT pg_backend_pid()")[0][0] == greeted


def _avoid_prepared_names(tx: Transaction) -> bool:
    """Behind a pooler, a prepared statement's name may mean another client's statement.

    So until the connection is known to be direct, the store's statements go unnamed. Returns
    whether that is still to be found out.
    """
    direct = tx.connection.info.get(_DIRECT)
    if direct:
        return False
    pooled = tx.connection.connection
    if tx.connection.dialect.driver == "psycopg":
        _override(tx, pooled.driver_connection, "prepare_threshold", None)
    elif tx.connection.dialect.driver == "asyncpg":
        _override(tx, pooled.dbapi_connection, "_prepared_statement_cache", None)
        _override(tx, pooled.dbapi_connection, "_prepared_statement_name_func", str)
    return direct is None


def _override(tx: Transaction, target: object, name: str, value: object) -> None:
    tx.restorers.append(partial(setattr, target, name, getattr(target, name)))
    setattr(target, name, value)
