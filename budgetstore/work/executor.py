"""The three things that a handle can ask for: decide some commands, look at a view, or transact."""

import logging
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass, replace
from functools import cached_property, partial
from math import inf
from time import monotonic
from typing import Any, Protocol, TypeVar

from sqlalchemy import Connection

from budgetstore.errors import BudgetStoreError, OutcomeUnknownError, StorageError, TransactionError
from budgetstore.rules.core.state import Fence, Outcome
from budgetstore.rules.holds.reaping import Crowded
from budgetstore.rules.ledger.command import Command
from budgetstore.rules.ledger.facts import Facts, Missing, Wanted
from budgetstore.rules.ledger.ledger import Ledger
from budgetstore.storage.connections import faults
from budgetstore.storage.connections.faults import CommitLostError, TransientError
from budgetstore.storage.sums.answering import TooMuchToSum
from budgetstore.storage.transaction import Intent, Transaction
from budgetstore.work import clock_check, expired_holds, lost_holds
from budgetstore.work.backlog import RETRYABLE, Backlog, HoldKey
from budgetstore.work.context import Context
from budgetstore.work.jobs import Job
from budgetstore.work.large_sums import Summing
from budgetstore.work.unit import UnitOfWork, load_and_decide
from budgetstore.work.waiting.runtime import Runtime

logger = logging.getLogger("budgetstore")
T = TypeVar("T")
ERASES_A_PAID_CALL = "a rollback would erase a call that was already paid for"
# A slow statement cannot be told from a silent connection. So work that overruns is tried again on
# a new connection, for longer. These are in multiples of the store's patience.
_TIMES_FOR_A_PAGE = (2.0, 20.0, 200.0)
_TIMES_ALLOWED = {Intent.REPORT: _TIMES_FOR_A_PAGE[1:], Intent.SNAPSHOT: (inf,)}


class Observer(Protocol):
    """What `budgetstore.telemetry` plugs in."""

    def span(self, call: str) -> AbstractContextManager[Any]: ...

    def decided(self, outcomes: Sequence[Outcome]) -> None: ...


@dataclass
class Executor:
    context: Context
    runtime: Runtime
    observer: Observer | None = None

    @cached_property
    def backlog(self) -> Backlog:
        return Backlog(self.runtime)

    def settle_later(
        self, key: HoldKey, command: Command, accounts: tuple[str, ...], error: Exception
    ) -> None:
        """See to a settlement that met this error, if trying again can help."""
        if isinstance(error, RETRYABLE) and self.context.borrow is None:
            self.backlog.add(key, command, accounts, partial(self.decide, command, accounts))

    def joining(self, borrow: Callable[[], Connection]) -> "Executor":
        return replace(self, context=replace(self.context, borrow=borrow))

    def require_unjoined(self, call: str, reason: str) -> None:
        if self.context.borrow is not None:
            raise TransactionError(
                f"{call} cannot join your transaction, because {reason}; "
                "call it on the store itself, without using()"
            )

    def _deadline(self) -> float:
        return monotonic() + self.context.database.lock_timeout

    def _job(self, command: Command, accounts: tuple[str, ...] | None) -> Job:
        """`accounts` are those of the command's hold, if the caller knows more than its id says."""
        if command.error is not None:
            raise command.error
        return Job((command,), accounts or command.accounts, self._deadline())

    def decide(self, command: Command, accounts: tuple[str, ...] | None = None) -> Outcome:
        """Commit one command, and then raise its error if it has one."""
        return _raised(self.outcome_of(command, accounts))

    def outcome_of(self, command: Command, accounts: tuple[str, ...] | None = None) -> Outcome:
        """Commit one command. Only a failure to decide it at all is raised."""
        return self._finish(self._job(command, accounts))[0]

    def decide_all(self, commands: Sequence[Command]) -> list[Outcome]:
        """Commit commands that all passed their checks."""
        accounts = tuple(sorted({account for each in commands for account in each.accounts}))
        return self._finish(Job(commands, accounts, self._deadline())) if commands else []

    def admit(
        self,
        command: Command,
        accounts: tuple[str, ...] | None = None,
        undo: Callable[[str], Command] | None = None,
    ) -> Outcome:
        """Like `decide`, but a cancelled caller need not wait for a lock.

        If the hold was made all the same, `undo` gives it back, as nobody will ever hold it.
        """
        job = self._job(command, accounts)
        job.withdrawable = True
        try:
            return _raised(self._finish(job)[0])
        except BaseException:
            hold = job.outcomes[0].hold if job.outcomes else None
            if undo is not None and hold is not None:
                try:
                    self.decide(undo(hold.hold_id), job.accounts)
                except BudgetStoreError as error:
                    logger.error("hold %r is still open: %r", hold.hold_id, error)
                    key = hold.hold_id, hold.admitted_at
                    self.settle_later(key, undo(hold.hold_id), job.accounts, error)
            raise

    def _run(self, job: Job) -> None:
        self._submit(job)
        if isinstance(job.error, Crowded):
            expired_holds.clear_the_way(job, self._submit, self._finish, self.pause_between_batches)

    def _submit(self, job: Job) -> None:
        if self.context.borrow is None:
            self.runtime.submit(self.context, job)
        while not job.finished:
            self.runtime.shielded(UnitOfWork(self.context, [job]).run)

    def _finish(self, job: Job) -> list[Outcome]:
        try:
            self._run(job)
            if isinstance(job.error, TooMuchToSum):
                self._run_with_sums(job)
        except BaseException:
            if job.error is not None:
                lost_holds.give_back(self, job)
                logger.error("an interrupted call failed: %r, on %r", job.error, job.commands[0])
            raise
        if job.error is not None:
            lost_holds.give_back(self, job)
            raise job.error
        assert job.outcomes is not None
        if self.observer is not None:
            self.observer.decided(job.outcomes)
        return job.outcomes

    def _summing(self, *, stores_the_sum: bool) -> Summing:
        transact = partial(self.transact_unfenced, times_allowed=_TIMES_FOR_A_PAGE)
        return Summing(self.context.database, transact, stores_the_sum=stores_the_sum)

    def _run_with_sums(self, job: Job) -> None:
        """The job's own caller adds up the holds, out of the line, so nobody waits behind it."""
        summing = self._summing(stores_the_sum=True)
        while isinstance(job.error, TooMuchToSum):
            unread, job.error = job.error, None
            summing.read_or_wait(unread)
            job.deadline, job.may_let_go = self._deadline(), summing.may_let_go
            self._run(job)

    def view(self, account: str | Sequence[str], look: Callable[[Ledger], T]) -> T:
        """Run a rule that only reads, on one instant of an account or several, with no lock."""
        context, summing = self.context, self._summing(stores_the_sum=False)

        def read(tx: Transaction) -> T:
            wanted = Wanted((account,) if isinstance(account, str) else account)
            with suppress(Missing):  # a dry run, to find out what to read
                look(Ledger(Facts(), wanted, context.now(), context.identity.current))
            return load_and_decide(context, tx, wanted, look, may_let_go=summing.may_let_go)[1]

        while True:
            try:
                return self.transact_unfenced(Intent.VIEW, read)
            except TooMuchToSum as error:
                unread = error
            summing.read_or_wait(unread)

    def transact(
        self, intent: Intent, work: Callable[[Transaction, Fence], T], *, patient: bool = True
    ) -> T:
        """Run `work` in a transaction, once the fence has let this handle in."""

        def fenced(tx: Transaction) -> T:
            fence = tx.repository.fence(tx)
            self.context.identity.check_fence(fence)
            return work(tx, fence)

        return self.transact_unfenced(intent, fenced, patient=patient)

    def checked_now(self) -> int:
        """The time, for an operation outside a unit of work. Raises ClockError if it is wrong."""
        context = self.context

        def ask_server(tx: Transaction) -> int:
            now = context.now()
            clock_check.require_right_time(context, tx, now)
            return now

        now = context.now()
        if clock_check.is_trusted(context, now):
            return now
        return self.transact_unfenced(Intent.READ, ask_server)

    def pause_between_batches(self) -> None:
        """Pause between batches. SQLite has no queue, so waiting writers need a gap to find."""
        database = self.context.database
        database.sleep(0.01 if database.backend.repository.single_writer else 0)

    def transact_unfenced(
        self,
        intent: Intent,
        work: Callable[[Transaction], T],
        *,
        patient: bool = True,
        timeout: float = 0,
        times_allowed: Sequence[float] = (),
    ) -> T:
        """`work` is repeated after a lock wait or a lost commit, so it must be idempotent."""
        context, in_doubt, overran = self.context, False, False
        allowed, *longer = times_allowed or _TIMES_ALLOWED.get(intent, _TIMES_FOR_A_PAGE)

        def attempt(wait: float) -> T:
            nonlocal in_doubt, overran
            tx = context.transaction(intent, wait)
            try:
                with tx:
                    with tx.in_time(allowed):
                        result = work(tx)
                    tx.commit()
            except CommitLostError:
                in_doubt = intent.writes
                raise
            finally:
                tx.abandon()
                overran = tx.overran
            return result

        def persist() -> T:
            nonlocal allowed
            while True:
                deadline = max(self._deadline(), monotonic() + timeout)
                try:
                    return context.retry(attempt, deadline, patient=patient)
                except TransientError:
                    if not (overran and longer):
                        raise
                    allowed = longer.pop(0)

        try:
            return self.runtime.shielded(persist)
        except BudgetStoreError as error:
            if in_doubt:
                raise OutcomeUnknownError(None, None, None) from error
            if isinstance(error, StorageError):
                raise faults.public(error) from error.__cause__
            raise


def _raised(outcome: Outcome) -> Outcome:
    if outcome.error is not None:
        raise outcome.error
    return outcome
