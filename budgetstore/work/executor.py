"""The executor: how a handle commits commands, runs a rule that only reads, or runs other SQL."""

import logging
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass, replace
from functools import cache, partial
from math import inf
from time import monotonic
from typing import Any, Protocol, TypeVar

from sqlalchemy import Connection

from budgetstore.errors import (
    BudgetStoreError,
    BusyError,
    HistoryPrunedError,
    NotFoundError,
    OutcomeUnknownError,
    StorageError,
    TransactionError,
)
from budgetstore.rules.core.state import Acting, Fence, Outcome
from budgetstore.rules.holds.admission import Reserve
from budgetstore.rules.holds.reaping import CloseExpired, ManyExpired
from budgetstore.rules.holds.settlement import Withdraw
from budgetstore.rules.ledger.command import Command
from budgetstore.rules.ledger.facts import Facts, NotLoaded, Wanted
from budgetstore.rules.ledger.ledger import Ledger
from budgetstore.storage.connections import faults
from budgetstore.storage.connections.faults import CommitLostError, TransientError
from budgetstore.storage.sums.answering import TooMuchToSum
from budgetstore.storage.transaction import Intent, Transaction
from budgetstore.work import clock_check, recovery
from budgetstore.work.backlog import RETRYABLE, Backlog, HoldKey
from budgetstore.work.context import Context
from budgetstore.work.jobs import Job
from budgetstore.work.large_sums import Summing
from budgetstore.work.unit import UnitOfWork, load_and_decide
from budgetstore.work.waiting.runtime import Runtime

logger = logging.getLogger("budgetstore")
T = TypeVar("T")
ERASES_A_PAID_CALL = "a rollback would erase a call that was already paid for"
# A slow statement looks the same as a dead connection. So work that takes too long is cut off and
# retried on a new connection with a longer limit. The limits are multiples of the network timeout.
_TIMES_FOR_A_PAGE = (2.0, 20.0, 200.0)
_TIMES_ALLOWED = {Intent.REPORT: _TIMES_FOR_A_PAGE[1:], Intent.SNAPSHOT: (inf,)}
# Close this many batches of expired holds before retrying a request, as a failed retry wastes one.
_BATCHES_BETWEEN_TRIES = 10
_ONLY_CLOSED_HOLDS = "the call wrote nothing except to close some expired holds"


class Observer(Protocol):
    """The hooks by which `budgetstore.telemetry` records spans and counts decisions."""

    def span(self, call: str) -> AbstractContextManager[Any]: ...

    def decided(self, outcomes: Sequence[Outcome]) -> None: ...


@dataclass
class Executor:
    context: Context
    runtime: Runtime
    backlog: Backlog
    observer: Observer | None = None
    acting: Acting | None = None

    def settle_later(
        self, key: HoldKey, command: Command, accounts: tuple[str, ...], error: Exception
    ) -> None:
        """Hand a failed settlement to the backlog, if a retry could get past its error."""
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

    def _new_job(self, command: Command, accounts: tuple[str, ...] | None) -> Job:
        """A hold's handle passes `accounts`, since a hold's id reveals only one of its accounts."""
        if command.error is not None:
            raise command.error
        deadline = monotonic() + self.context.database.lock_timeout
        return Job((command,), accounts or command.accounts, deadline, self.acting)

    def decide(self, command: Command, accounts: tuple[str, ...] | None = None) -> Outcome:
        """Commit one command, and then raise the error in its outcome, if there is one."""
        [outcome] = self._run(self._new_job(command, accounts))
        if outcome.error is not None:
            raise outcome.error
        return outcome

    def settle(self, key: HoldKey, command: Command, accounts: tuple[str, ...]) -> Outcome:
        """Commit a hold's settlement, dropping any earlier one that is waiting to be retried.

        If a rule refuses the settlement, its error is returned in the outcome and not raised.
        """
        if self.context.borrow is None:
            self.backlog.discard(key)
        return self._run(self._new_job(command, accounts))[0]

    def decide_all(self, commands: Sequence[Command]) -> list[Outcome]:
        """Commit several commands together. None of them may have a bad argument."""
        accounts = tuple(sorted({account for each in commands for account in each.accounts}))
        deadline = monotonic() + self.context.database.lock_timeout
        return self._run(Job(commands, accounts, deadline, self.acting)) if commands else []

    def admit(
        self, command: Command, accounts: tuple[str, ...] | None = None, *, undo: bool = False
    ) -> Outcome:
        """Like `decide`, but the command is dropped if its caller is cancelled while it waits.

        The hold may be committed all the same. With `undo` it is then released, as nobody uses it.
        """
        job = self._new_job(command, accounts)
        job.withdrawable = True
        try:
            [outcome] = self._run(job)
            if outcome.error is not None:
                raise outcome.error
            return outcome
        except BaseException:
            hold = job.outcomes[0].hold if job.outcomes else None
            if undo and hold is not None:
                release = Withdraw(hold.hold_id)
                try:
                    self.decide(release, job.accounts)
                except BudgetStoreError as error:
                    logger.error("hold %r is still open: %r", hold.hold_id, error)
                    key = hold.hold_id, hold.admitted_at
                    self.settle_later(key, release, job.accounts, error)
            raise

    def _run(self, job: Job) -> list[Outcome]:
        """Get the job committed, and return its outcomes or raise its error.

        A job comes back undecided if it first needs many expired holds closed or many holds summed.
        That slow work is done here, outside the line, so that other callers need not wait for it.
        """
        context, summing = self.context, None
        try:
            while True:
                if context.borrow is None:
                    self.runtime.submit(context, job)
                else:  # a joined call runs in its caller's transaction, so it shares no commit
                    while not job.finished:
                        self.runtime.shielded(UnitOfWork(context, [job]).run)
                obstacle = job.error
                if not isinstance(obstacle, ManyExpired | TooMuchToSum):
                    break
                job.error = None
                if isinstance(obstacle, ManyExpired):
                    self._close_expired(job, obstacle)
                else:
                    summing = summing or self._start_summing(stores_the_sum=True)
                    summing.read_or_wait(obstacle)
                    job.deadline = monotonic() + context.database.lock_timeout
                    job.may_let_go = summing.may_let_go
            if job.error is not None:
                self._release_lost_holds(job)
                raise job.error
        except BaseException as error:
            if job.error is not None and job.error is not error:
                self._release_lost_holds(job)
                logger.error("an interrupted call failed: %r, on %r", job.error, job.commands[0])
            if job.closed_expired and isinstance(error, BudgetStoreError):
                error.args = (str(error).replace("nothing was written", _ONLY_CLOSED_HOLDS),)
            raise
        assert job.outcomes is not None
        if self.observer is not None:
            self.observer.decided(job.outcomes)
        return job.outcomes

    def _close_expired(self, job: Job, crowded: ManyExpired) -> None:
        """Close some batches of the expired holds. Raises BusyError once the job is out of time.

        Each batch is committed, so a call that runs out of time leaves fewer holds for the next.
        """
        command = CloseExpired(crowded)
        busy = BusyError(
            f"{crowded.question.path!r} has more expired holds in the way than this call could "
            "close. Nothing was admitted; try again, or run reap_expired() on a schedule"
        )
        for _ in range(_BATCHES_BETWEEN_TRIES):
            batch = Job((command,), command.accounts, job.deadline, withdrawable=True)
            try:
                [closed] = self._run(batch)
            except OutcomeUnknownError as error:  # the batch is in doubt, not the user's request
                raise busy from error
            if monotonic() >= job.deadline:
                raise busy
            if closed.hold is None:  # no hold is left, or a rule failed and will fail the job too
                return
            job.closed_expired = True
            self.pause_between_batches()

    def _release_lost_holds(self, job: Job) -> None:
        """If the job's outcome is unknown, have the backlog release its holds with made-up ids.

        Their paid work never started, and the error hides their ids. A hold whose request id the
        caller chose is kept, because the caller can still attach to it and use it.
        """
        error = job.error
        if not isinstance(error, OutcomeUnknownError):
            return
        unnamed = [each for each in job.commands if isinstance(each, Reserve) and each.is_anonymous]
        if unnamed and unnamed[0] is job.commands[0]:  # an error names the first command's ids
            job.error = OutcomeUnknownError(None, None, None, given_back=True)
            job.error.__cause__ = error.__cause__
        stop = partial(recovery.stop_late_writes, job.accounts, job.accounts)
        stop_once = cache(partial(self.transact_unfenced, Intent.WRITE, stop))

        def release(command: Command, accounts: tuple[str, ...]) -> None:
            stop_once()  # or the lost write could still create the hold after this release
            with suppress(NotFoundError, HistoryPrunedError):  # the hold was never committed
                self.decide(command, accounts)

        for request in unnamed:
            command, accounts = Withdraw(request.hold_id), request.accounts
            key = request.hold_id, 0  # a made-up id is unique, so needs no time of admission
            self.backlog.add(key, command, accounts, partial(release, command, accounts))

    def _start_summing(self, *, stores_the_sum: bool) -> Summing:
        transact = partial(self.transact_unfenced, times_allowed=_TIMES_FOR_A_PAGE)
        return Summing(self.context.database, transact, stores_the_sum=stores_the_sum)

    def view(self, account: str | Sequence[str], look: Callable[[Ledger], T]) -> T:
        """Run a rule that only reads, on a consistent view of these accounts. It takes no lock."""
        context, summing = self.context, self._start_summing(stores_the_sum=False)

        def read(tx: Transaction) -> T:
            wanted = Wanted((account,) if isinstance(account, str) else account)
            # Run the rule on no facts first, to learn which rows it needs.
            with suppress(NotLoaded):
                look(Ledger(Facts(), wanted, context.now(), context.identity.current))
            return load_and_decide(context, tx, wanted, look, may_let_go=summing.may_let_go)[1]

        while True:
            try:
                return self.transact_unfenced(Intent.VIEW, read)
            except TooMuchToSum as error:
                too_much = error
            summing.read_or_wait(too_much)

    def transact(
        self, intent: Intent, work: Callable[[Transaction, Fence], T], *, patient: bool = True
    ) -> T:
        """Run `work` in a transaction, after checking that the fence lets this store in."""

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
        is_right = clock_check.is_trusted(context, now)
        return now if is_right else self.transact_unfenced(Intent.READ, ask_server)

    def pause_between_batches(self) -> None:
        """Let other writers in. On SQLite they poll for the lock, so it must stay free a while."""
        database = self.context.database
        database.sleep(0.01 if database.repository.single_writer else 0)

    def transact_unfenced(
        self,
        intent: Intent,
        work: Callable[[Transaction], T],
        *,
        patient: bool = True,
        timeout: float = 0,
        times_allowed: Sequence[float] = (),
    ) -> T:
        """Run `work` in a transaction, without checking the fence.

        `work` is run again after a lock timeout or a lost commit, so it must be idempotent.
        """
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
                in_doubt = tx.writes
                raise
            finally:
                tx.abandon()
                overran = tx.overran
            return result

        while True:
            deadline = monotonic() + max(context.database.lock_timeout, timeout)
            try:
                retrying = partial(context.retry, attempt, deadline, patient=patient)
                return self.runtime.shielded(retrying)
            except BudgetStoreError as error:
                if isinstance(error, TransientError) and overran and longer:
                    allowed = longer.pop(0)
                elif in_doubt:
                    raise OutcomeUnknownError(None, None, None) from error
                elif isinstance(error, StorageError):
                    raise faults.public(error) from error.__cause__
                else:
                    raise
