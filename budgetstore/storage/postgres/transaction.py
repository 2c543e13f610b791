"""PostgreSQL's transactions. Most calls need no BEGIN: one statement runs in autocommit mode."""

from collections.abc import Hashable, Mapping
from time import monotonic
from typing import Any

from budgetstore.errors import BudgetStoreError, TransactionError
from budgetstore.storage.connections import faults, internals
from budgetstore.storage.connections.drivers import Driver, Rows
from budgetstore.storage.connections.faults import Fault
from budgetstore.storage.connections.link import Link
from budgetstore.storage.connections.server_clock import SERVER_TIME
from budgetstore.storage.connections.watchdog import watchdog
from budgetstore.storage.postgres.citus import CitusRepository
from budgetstore.storage.postgres.repository import PostgresRepository, milliseconds, set_configs
from budgetstore.storage.rows.statements import Statement
from budgetstore.storage.transaction import Intent, Transaction

# These intents call the store's SQL functions, which set their own timeouts and planner settings.
_THROUGH_FUNCTIONS = (Intent.VIEW, Intent.CALL)
_WRITTEN_TABLES = ("accounts", "budgets", "counters", "holds", "events")
_ALREADY_FAILED = "25P02"
_BAD_STATEMENT_NAME = ("26000", "42P05")  # the server lacks the name, or has it already
_FAULTS = {
    "55P03": Fault.LOCKED,
    "57014": Fault.TIMED_OUT,
    "40P01": Fault.DOOMED,
    "40001": Fault.DOOMED,
    "40003": Fault.LOST,  # statement_completion_unknown
    "25P03": Fault.LOST,  # idle_in_transaction_session_timeout
    "25006": Fault.READ_ONLY,
    "23505": Fault.COLLISION,
    **dict.fromkeys(("42P01", "42703", "42704", "42883", "3F000"), Fault.NO_SCHEMA),
}
# The classes of SQLSTATE for a lost server. A proxy may send one and yet keep its socket open.
_LOST_SERVER = ("08", "57P")

# Statistics taken while a table was tiny would make the planner scan or sort it after it has grown.
# Turning scans and sorts off gives the unavoidable ones a huge cost, so JIT has to be off too.
_PLANNING = dict.fromkeys(("enable_seqscan", "enable_sort", "jit"), "off")
_IDLE = "idle_in_transaction_session_timeout"
_DURABLE = """
    CASE current_setting('synchronous_commit')
    WHEN 'off' THEN set_config('synchronous_commit', 'on', true) END"""


class PostgresTransaction(Transaction):
    repository: PostgresRepository
    _callers_settings: dict[str, str] | None = None  # which a joined call restores as it ends

    def _begin(self, link: Link) -> None:
        if not self._connected:  # something listens, or the engine's only connection is borrowed
            self._begin_with_listeners(link)
        else:
            driver = self.driver
            watchdog.watch(driver)
            self.begun = not (self.intent in _THROUGH_FUNCTIONS and driver.may_autocommit)
            if self.begun or not driver.known_to_autocommit:
                driver.set_mode(self._level(driver) if self.begun else None)
        self.wait = min(self.wait, self.driver.longest_wait)
        if self.intent in _THROUGH_FUNCTIONS:
            return
        settings = self._settings()
        if self.writes:  # so that a client that has stopped cannot keep its locks
            settings[_IDLE] = milliseconds(self.database.network_timeout)
        repository, listing = self.repository, self.intent is Intent.LIST
        fence = repository.fence_call(self.wait) if listing else f"NULL, {_DURABLE}"
        [(distributed, self.opening_fence, *_, server_time)] = self.run(
            f"SELECT {repository.is_distributed}, {fence}, {set_configs(settings)}, {SERVER_TIME}"
        )
        self.database.pool.server_clock.set(server_time)
        self.choose_repository(distributed=distributed)
        if self.intent is Intent.REPORT and distributed and repository.reads_one_instant:
            raise faults.TransientError("the report has to begin again, at READ COMMITTED")
        self.repository.begin_on_workers(self, self._settings())

    def _begin_with_listeners(self, link: Link) -> None:
        """Run listeners with autocommit off, so that a listener's SET LOCAL lasts for the call.

        If no listener runs any SQL, autocommit goes on again, which saves two round trips.
        """
        if driver := link.driver:
            watchdog.watch(driver)
            driver.statement_deadline = monotonic() + self._answer_timeout
            driver.set_mode(None if driver.engine_autocommits else self._level(driver))
        connection, driver = self._check_out(), self.driver
        watchdog.watch(driver)
        driver.stop_automatic_names()
        if not driver.in_transaction():
            driver.set_mode(self._level(driver))
        if not connection.in_transaction():
            connection.begin()
        driver.statement_deadline = 0
        # A `do_execute` listener runs last of all, so there is no later chance to switch modes.
        late_listeners = connection.dialect.dispatch.do_execute
        if self.intent in _THROUGH_FUNCTIONS and driver.may_autocommit and not late_listeners:
            self.begun = False
            steps = self._leave_autocommit, self._choose_mode
            if driver.in_transaction() or not internals.surround_listeners(connection, *steps):
                self._choose_mode()

    def _leave_autocommit(self) -> None:
        if not self.begun:
            self.driver.set_mode(self._level(self.driver))

    def _choose_mode(self) -> None:
        """Stay in a transaction that a listener's SQL has opened. Otherwise use autocommit."""
        if self.begun:
            return
        if self.driver.in_transaction():
            self.begun, self.in_doubt = True, False
            self.database.pool.listeners_run_sql = True
        else:
            self.driver.set_mode(None)

    def _level(self, driver: Driver) -> object:
        report = self.intent is Intent.REPORT and self.database.repository.reads_one_instant
        return driver.levels[report or self.is_snapshot]

    def _settings(self) -> dict[str, str]:
        return {"lock_timeout": milliseconds(self.wait), **_PLANNING}

    def choose_repository(self, *, distributed: bool) -> None:
        database, kind = self.database, CitusRepository if distributed else PostgresRepository
        if type(self.repository) is not kind:
            dialect = (self._connection or database.engine).dialect
            self.repository = database.repository_for(dialect, kind)
            if distributed:
                # Later transactions start on Citus, even if a listener also reaches plain schemas.
                database.repository = database.repository_for(database.engine.dialect, kind)

    def find_destination(self) -> Hashable | None:
        """A table is known by its server, database and OID, and is reached as a certain role.

        Row-level security forbids sharing, since a policy can read settings that no query lists.
        """
        names = (self.repository.names[each].replace("'", "''") for each in _WRITTEN_TABLES)
        tables = ", ".join(f"to_regclass('{name}')" for name in names)
        [(*destination, has_policies)] = self.run(
            "SELECT pg_postmaster_start_time()::text, current_database()::text, "
            "current_user::text, array_agg(t::oid)::text, bool_or(row_security_active(t)) "
            f"FROM unnest(ARRAY[{tables}]) AS t"
        )
        is_private = has_policies or self.database.pool.listeners_run_sql
        return None if is_private else tuple(destination)

    def fetch(self, statement: Statement, values: Mapping[str, Any]) -> Rows:
        size, is_text = 0, True
        for value in values.values():
            if isinstance(value, str):
                size += len(value)
                is_text &= "\0" not in value  # libpq would silently cut the text short there
            else:
                is_text &= value is None
        # The largest batch is tens of megabytes, on which the server may work for many seconds.
        working = size / self.repository.bytes_a_second
        self._answer_timeout = self.database.network_timeout + 2 * self.wait + working
        driver, sql, parameters = self.driver, statement.sql, statement.bound(values)
        # Only a call of a function is prepared. The saved plan of a query on a tiny table would go
        # on scanning that table after it has grown.
        may_prepare = driver.may_prepare and is_text and "\nFROM " not in sql
        if may_prepare and not (self.begun or self._observed):
            try:
                driver.statement_deadline = monotonic() + self._answer_timeout
                rows = driver.run_prepared(sql, parameters)
                driver.statement_deadline = 0
                return rows
            except self.database.errors as error:
                if _sqlstate(error) not in _BAD_STATEMENT_NAME:
                    raise
                # DISCARD ALL or an unnoticed pooler is at work. Nothing ran, so send the text.
                driver.may_prepare = False
        return self.run(sql, parameters)

    def ensure_begun(self) -> None:
        self._leave_autocommit()
        self.begun = True

    def allow_pauses(self) -> None:
        self.driver.batch_deadline = 0
        self.run(f"SET LOCAL {_IDLE} = 0")

    def _join(self) -> None:
        watchdog.watch(self.driver)
        self.driver.stop_automatic_names()
        self.wait = min(self.wait, self.driver.longest_wait)
        if self.driver.autocommits():
            raise faults.no_transaction()
        self._begin_savepoint()
        if self.intent in _THROUGH_FUNCTIONS:
            return
        ours = self._settings()
        current = ", ".join(f"current_setting('{name}') AS {name}" for name in ours)
        # OFFSET 0 makes the server read the caller's settings before it changes them.
        [(distributed, isolation, *theirs)] = self.run(
            f"SELECT {self.repository.is_distributed}, current_setting('transaction_isolation'), "
            f"theirs.*, {set_configs(ours)} FROM (SELECT {current} OFFSET 0) AS theirs"
        )
        self._callers_settings = dict(zip(ours, theirs, strict=False))
        self.choose_repository(distributed=distributed)
        self.repository.begin_on_workers(self, ours)
        if self.writes and isolation != "read committed":
            self.repository.share_fence(self)

    def _leave_savepoint(self) -> None:
        if self._callers_settings is not None:
            self.repository.set_local(self, self._callers_settings)
        super()._leave_savepoint()

    def _fault(self, cause: BaseException) -> Fault:
        state = _sqlstate(cause)
        if self._connected and (fault := self.repository.special_fault(self, state, str(cause))):
            return fault
        return Fault.LOST if state.startswith(_LOST_SERVER) else _FAULTS.get(state, Fault.OTHER)

    def _error_for(self, fault: Fault, cause: BaseException) -> BudgetStoreError:
        if self.joined and _sqlstate(cause) == _ALREADY_FAILED:
            return TransactionError(
                "an earlier statement has failed your transaction; roll it back first"
            )
        pool = self.database.pool
        if fault is Fault.READ_ONLY and self._link is not None:
            # The primary may have moved, so reconnect and retry. The error is final only on a new
            # connection that asked for a writable host.
            if self._link.uses > 1 or not pool.seeks_primary:
                fault = Fault.LOST
            pool.seeks_primary = True
            pool.expire()
        return faults.error_for(fault, cause)


def _sqlstate(cause: BaseException) -> str:
    return getattr(cause, "sqlstate", None) or getattr(cause, "pgcode", None) or ""
