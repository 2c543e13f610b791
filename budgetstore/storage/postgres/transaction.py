"""PostgreSQL's transactions. A statement that brings its own settings needs none around it."""

from collections.abc import Mapping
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

_SELF_CONTAINED = (Intent.VIEW, Intent.CALL)
_ALREADY_FAILED = "25P02"
_FAULTS = {
    "55P03": Fault.LOCKED,
    "57014": Fault.TIMED_OUT,
    "40P01": Fault.DOOMED,
    "40001": Fault.DOOMED,
    "40003": Fault.LOST,  # statement_completion_unknown
    "25P03": Fault.LOST,  # idle_in_transaction_session_timeout
    "25006": Fault.READ_ONLY,
    "23505": Fault.COLLISION,
    "42P01": Fault.NO_SCHEMA,
    "42703": Fault.NO_SCHEMA,
    "42883": Fault.NO_SCHEMA,
    "42704": Fault.NO_SCHEMA,
    "3F000": Fault.NO_SCHEMA,
}
_CONNECTION_STATES = ("08", "57P")  # which a proxy may report and still keep the socket open

# Statistics taken while a table was tiny would have it scanned or sorted as it grows. Ruling
# those out inflates the cost of any that remain, which would set off the JIT compiler.
_PLANNING = dict.fromkeys(("enable_seqscan", "enable_sort", "jit"), "off")
_IDLE = "idle_in_transaction_session_timeout"
_DURABLE = """
    CASE current_setting('synchronous_commit')
    WHEN 'off' THEN set_config('synchronous_commit', 'on', true) END"""


class PostgresTransaction(Transaction):
    repository: PostgresRepository
    _theirs: dict[str, str] | None = None  # the caller's settings, to put back
    _steered = False

    def _begin(self, link: Link) -> None:
        engine = self.database.engine
        single = self.database.pool.single
        hooked = single or internals.hears_checkouts(engine)
        if single or (hooked and internals.steers_checkouts(engine)):
            self._run_hooks(link)
        else:
            self._check_out(link, hooked)
        driver = self._watched(self.driver)
        if not (hooked and driver.in_transaction()):
            self.begun = not (self.intent in _SELF_CONTAINED and driver.commits_alone)
            if self._observed and not self.begun and internals.steers_statements(engine):
                self._steered = True
                internals.after_the_listeners(self.connection, self._commit_alone_if_unused)
            driver.set_mode(self._level(driver) if self.begun or self._steered else None)
        if self.intent not in _SELF_CONTAINED:
            settings = self._settings()
            if self.intent.writes:  # so that a stopped client cannot keep its locks
                settings[_IDLE] = milliseconds(self.database.network_timeout)
            repository, listing = self.repository, self.intent is Intent.LIST
            fence = repository.fence_call(self.wait) if listing else f"NULL, {_DURABLE}"
            [(distributed, self.opening_fence, *_, server_time)] = self.run(
                f"SELECT {repository.is_distributed}, {fence}, {set_configs(settings)}, "
                f"{SERVER_TIME}"
            )
            self.database.pool.server_clock.set(server_time)
            self.choose_repository(distributed=distributed)
            if self.intent is Intent.REPORT and distributed and repository.reads_one_instant:
                raise faults.TransientError("the report has to begin again, at READ COMMITTED")
            self.repository.begin_on_workers(self, self._settings())

    def choose_repository(self, *, distributed: bool) -> None:
        kind = CitusRepository if distributed else PostgresRepository
        if distributed:
            # The store never switches back, since it may also see schemas that are not distributed.
            self.database.repository_type = kind
        if type(self.repository) is not kind:
            self.repository = self.database.repository_for(self.connection.dialect, kind)

    def _run_hooks(self, link: Link) -> None:
        """What a listener runs opens our transaction, so its SET LOCAL reaches our statements."""
        if link.driver is not None:
            driver = self._watched(link.driver)
            driver.due = monotonic() + self._longest_silence
            driver.restore()
            if not driver.autocommits():
                driver.set_mode(self._level(driver))
        self._check_out(link, hooked=True)
        driver = self._watched(self.driver)
        if not driver.in_transaction():
            driver.set_mode(self._level(driver))
        if not self.connection.in_transaction():
            self.connection.begin()
        driver.due = 0

    def _commit_alone_if_unused(self) -> None:
        """The same for a listener that runs just before each statement."""
        if self.driver.in_transaction():
            self.begun, self.in_doubt = True, False
        elif not self.begun:
            self.driver.set_mode(None)

    def _let_go(self, sound: bool) -> None:
        if self._steered:
            self._steered = False
            internals.after_the_listeners(self.connection, None)
        super()._let_go(sound)

    def _level(self, driver: Driver) -> object:
        report = self.intent is Intent.REPORT and self.database.repository_type.reads_one_instant
        return driver.levels[report or self.intent is Intent.SNAPSHOT]

    def _watched(self, driver: Driver) -> Driver:
        watchdog.watch(driver)
        driver.name_no_statements()
        self.wait = min(self.wait, driver.longest_wait)
        return driver

    def _settings(self) -> dict[str, str]:
        return {"lock_timeout": milliseconds(self.wait), **_PLANNING}

    def fetch(self, statement: Statement, values: Mapping[str, Any]) -> Rows:
        """A batch at the limits is tens of megabytes, on which the server may work for seconds."""
        size = sum([len(value) for value in values.values() if isinstance(value, str)])
        working = size / self.repository.bytes_a_second
        self._longest_silence = self.database.network_timeout + 2 * self.wait + working
        return self.run(statement.sql, statement.bound(values))

    def ensure_begun(self) -> None:
        if not self.begun:
            self.driver.set_mode(self._level(self.driver))
            self.begun = True

    def allow_pauses(self) -> None:
        self.driver.all_due = 0
        self.run(f"SET LOCAL {_IDLE} = 0")

    def _join(self) -> None:
        if self._watched(self.driver).autocommits():
            raise faults.no_transaction()
        self._save()
        if self.intent in _SELF_CONTAINED:
            return
        ours = self._settings()
        current = ", ".join(f"current_setting('{name}') AS {name}" for name in ours)
        [(distributed, isolation, *theirs)] = self.run(
            f"SELECT {self.repository.is_distributed}, current_setting('transaction_isolation'), "
            f"theirs.*, {set_configs(ours)} FROM (SELECT {current} OFFSET 0) AS theirs"
        )
        self._theirs = dict(zip(ours, theirs, strict=False))
        self.choose_repository(distributed=distributed)
        self.repository.begin_on_workers(self, ours)
        if self.intent.writes and isolation != "read committed":
            self.repository.share_fence(self)

    def commit(self) -> None:
        if self._theirs is not None:
            self.repository.set_local(self, self._theirs)
        super().commit()

    def _fault(self, cause: BaseException) -> Fault:
        state = _state_of(cause)
        if self._connected and (fault := self.repository.special_fault(self, state, str(cause))):
            return fault
        return (
            Fault.LOST if state.startswith(_CONNECTION_STATES) else _FAULTS.get(state, Fault.OTHER)
        )

    def _error_for(self, fault: Fault, cause: BaseException) -> BudgetStoreError:
        if self.joined and _state_of(cause) == _ALREADY_FAILED:
            return TransactionError(
                "an earlier statement has failed your transaction; roll it back first"
            )
        pool = self.database.pool
        if fault is Fault.READ_ONLY and self._link is not None:
            # The primary may have moved. Only a new connection that looked for it settles that.
            if self._link.uses > 1 or not pool.seeks_primary:
                fault = Fault.LOST
            pool.seeks_primary = True
            pool.expire()
        return faults.error_for(fault, cause)


def _state_of(cause: BaseException) -> str:
    return getattr(cause, "sqlstate", None) or getattr(cause, "pgcode", None) or ""
