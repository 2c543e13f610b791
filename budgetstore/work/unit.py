"""The unit of work: decide, write under a guard, and commit. Every command goes through it.

Rules do no I/O. One that cannot finish raises an exception, and is run again from the start:

    NotLoaded     a row is not loaded              `load_and_decide` reads the row
    OutOfDate     a budget has missed a change     `up_to_date` applies the change
    LocksNeeded   a hold touches another account   the job queues again, for all its accounts
    ManyExpired   many holds have expired          `Executor._run` closes them
    TooMuchToSum  many holds must be added up      `Executor._run` adds them up outside the lock
"""

from collections.abc import Callable, Sequence
from contextvars import copy_context
from functools import partial
from time import monotonic
from typing import Any, TypeVar

from budgetstore.errors import BudgetStoreError, BusyError, StorageError
from budgetstore.rules.core.lifecycle import WrongAmount
from budgetstore.rules.core.state import Outcome
from budgetstore.rules.holds.reaping import ManyExpired
from budgetstore.rules.ledger.attribution import decide_as
from budgetstore.rules.ledger.facts import Facts, LocksNeeded, NotLoaded, Question, Wanted
from budgetstore.rules.ledger.ledger import Ledger
from budgetstore.rules.plans.missed_changes import up_to_date
from budgetstore.storage import answers
from budgetstore.storage.connections.faults import CommitLostError, TransientError, UnreachableError
from budgetstore.storage.retention import erasure
from budgetstore.storage.sums.answering import TooMuchToSum
from budgetstore.storage.transaction import Intent, Transaction
from budgetstore.values.ids import new_token
from budgetstore.work import recovery
from budgetstore.work.clock_check import require_right_time
from budgetstore.work.context import Context
from budgetstore.work.jobs import Job

T = TypeVar("T")
Outcomes = list[list[Outcome]]  # for each job, one for each of its commands

GUARDED_TRIES = 2  # once this many guards have failed, the accounts are locked before rules run


def _new_ledger(context: Context, facts: Facts, wanted: Wanted, now: int) -> Ledger:
    identity = context.identity
    authority = identity.check_fence(facts.fence) if facts.fence else identity.current
    return Ledger(facts, wanted, now, authority, context.default_ttl)


def load_and_decide(
    context: Context,
    tx: Transaction,
    wanted: Wanted,
    rules: Callable[[Ledger], T],
    *,
    may_let_go: bool = False,
) -> tuple[Ledger, T]:
    """Read the wanted rows and run the rules, and repeat until the rules need nothing more.

    With `may_let_go`, this raises TooMuchToSum rather than add up many holds in this transaction.
    """
    now, earlier = None, context.memory.facts
    while True:  # this ends, as each round adds to `wanted` and a rule's needs are finite
        facts = tx.repository.read(tx, wanted, earlier.fence, lock=wanted.lock and tx.writes)
        facts.final |= not tx.writes
        context.memory.learn(facts)
        if now is None or facts.final != earlier.final:  # read the clock again after locking
            now = context.now()
        else:
            facts.answers = earlier.answers
        ledger = _new_ledger(context, facts, wanted, now)
        if unanswered := wanted.questions - facts.answers.keys():
            cache = context.memory.sum_cache
            facts.answers |= answers.answer_all(unanswered, tx, cache, may_let_go=may_let_go)
        try:
            result = up_to_date(ledger, rules)
            # A rule may carry on past an unanswered question, so as to ask all of its questions in
            # one round. Its result then does not count.
            if not ledger.assuming and wanted.questions <= facts.answers.keys():
                return ledger, result
        except NotLoaded:
            pass
        earlier = facts


class UnitOfWork:
    """Decides one or more jobs, in order, and commits them together.

    `run` finishes a job by giving it outcomes or an error. A job is left unfinished, to be queued
    again, if it needs more locks or if another job's deadline or cancellation ended the wait.
    """

    def __init__(self, context: Context, jobs: Sequence[Job]) -> None:
        self._context = context
        self._jobs = jobs
        self._accounts: Sequence[str] = jobs[0].accounts
        self._deadline = jobs[0].deadline
        if len(jobs) > 1:
            self._deadline = min([job.deadline for job in jobs])
            # Every caller locks accounts in sorted order, which prevents deadlocks.
            self._accounts = sorted({account for job in jobs for account in job.accounts})
        self._askers: dict[Question[Any], Job] = {}  # the first job that asked each question
        self._sent: tuple[Ledger, Outcomes] | None = None  # the last write sent to the database

    def run(self) -> None:
        context, jobs, deadline = self._context, self._jobs, self._deadline
        patient = len(self._accounts) == 1 or context.database.repository.single_writer
        try:
            attempt = self._probe if jobs[0].must_probe else self._attempt
            context.retry(attempt, deadline, patient=patient)
        except LocksNeeded:
            pass  # `_decide` has added the missing accounts to the job
        except (TooMuchToSum, ManyExpired) as obstacle:
            self._askers[obstacle.question].error = obstacle
        except (BusyError, TransientError) as error:
            for job in jobs:
                if job.deadline <= max(deadline, monotonic()):
                    job.fail(error)
        except BudgetStoreError as error:  # other exceptions are left to the runtime to handle
            for job in jobs:
                if job.finished:
                    continue
                if len(jobs) == 1 or isinstance(error, UnreachableError):
                    job.fail(error)
                else:  # run each job alone, so that one bad job does not fail the others
                    UnitOfWork(context, [job]).run()

    def _probe(self, wait: float) -> None:
        """Find where a lone job's statements land, and leave the job to queue by that."""
        [job], tx = self._jobs, self._context.transaction(Intent.VIEW, wait)
        try:
            with tx:
                destination = tx.find_destination()
                tx.commit()  # a rollback would undo a session's setting that a listener has made
        finally:
            tx.abandon()
        job.variables, job.destination, job.must_probe = copy_context(), destination, False

    def _attempt(self, wait: float) -> None:
        for job in self._jobs:
            if job.withdrawn:
                return
        context, token, wanted = self._context, new_token(), Wanted(self._accounts)
        ledger, self._sent = _new_ledger(context, context.memory.facts, wanted, context.now()), None
        try:
            decided = ledger, self._decide(ledger)
        except NotLoaded:  # memory lacks some rows, which `wanted` now lists for `_write` to read
            decided = None
        tx = context.transaction(Intent.CALL, wait)
        try:
            with tx:
                ledger, outcomes = self._write(tx, wanted, decided, token)
                # With nothing to write, roll back, which removes any account row made for locking.
                if ledger.events:
                    tx.commit()  # on PostgreSQL the write has usually committed by itself
            self._deliver(outcomes)  # in the `try`, so an interrupt here cannot lose the result
        except BaseException as error:
            tx.abandon()
            if tx.in_doubt and self._sent:
                self._recover(*self._sent, token)
                if isinstance(error, CommitLostError) and all(job.finished for job in self._jobs):
                    return
            raise
        if ledger.events:
            context.memory.keep(ledger, token)

    def _write(
        self, tx: Transaction, wanted: Wanted, decided: tuple[Ledger, Outcomes] | None, token: int
    ) -> tuple[Ledger, Outcomes]:
        """Send the decision with its guard. If the guard fails, decide again on the current rows.

        A decision that changes nothing is guarded too, as it may rest on outdated memory.
        """
        failures, failure, last_fence = 0, None, None
        while True:
            if failures >= GUARDED_TRIES:
                wanted.lock, decided = True, None
            ledger, outcomes = decided or load_and_decide(
                self._context,
                tx,
                wanted,
                self._decide,
                may_let_go=all(job.may_let_go for job in self._jobs),
            )
            require_right_time(self._context, tx, ledger.now)
            if not ledger.events and _needs_no_guard(ledger.facts, outcomes):
                return ledger, outcomes
            # Under the lock a guard fails if the fence changed, as when a plan is defined, or if
            # another account took an event id. A second failure with the same fence is neither.
            if failures > GUARDED_TRIES + 1 and ledger.fence == last_fence:
                raise StorageError(f"the database failed, and nothing was written: {failure}")
            self._sent = (ledger, outcomes) if ledger.events else None
            strays = _stray_accounts(ledger, outcomes) if len(self._accounts) > 1 else ()
            if strays:
                tx.ensure_begun()
            failure = tx.repository.write(tx, ledger, token)
            if failure is None:
                if strays:
                    erasure.drop_accounts_without_trees(tx, strays)
                return ledger, outcomes
            decided, failures, last_fence = None, failures + 1, ledger.fence

    def _decide(self, ledger: Ledger) -> Outcomes:
        complete = locked = True
        outcomes = []
        for job in self._jobs:
            decided: list[Outcome] = []
            for command in job.commands:
                savepoint = ledger.savepoint()
                rule: Callable[[Ledger], Outcome] = command.decide
                if job.acting or command.reason:
                    rule = partial(decide_as, job.acting, command)
                try:
                    decided.append(up_to_date(ledger, rule))
                    continue
                except WrongAmount as error:
                    decided.append(Outcome(error=error.in_units(ledger.units)))
                except BudgetStoreError as error:
                    decided.append(Outcome(error=error))
                except NotLoaded:
                    complete = False  # try the other commands too, so one read serves them all
                except LocksNeeded as unlocked:
                    locked = False
                    job.accounts = tuple(sorted({*job.accounts, *unlocked.accounts}))
                ledger.roll_back(savepoint)
            outcomes.append(decided)
            if ledger.wanted.questions:
                self._askers = dict.fromkeys(ledger.wanted.questions, job) | self._askers
        if not locked:
            raise LocksNeeded(())
        if not complete or ledger.fence is None:
            raise NotLoaded
        for key in self._accounts:
            ledger.account(key)
        return outcomes

    def _deliver(self, outcomes: Outcomes) -> None:
        for job, decided in zip(self._jobs, outcomes, strict=True):
            job.outcomes = decided

    def _recover(self, ledger: Ledger, outcomes: Outcomes, token: int) -> None:
        """After a commit in doubt, finish the jobs if it succeeded, or fail them if unknown."""
        try:
            landed = recovery.landed(self._context, ledger, token)
        except BaseException as error:
            for job, decided in zip(self._jobs, outcomes, strict=True):
                job.error = recovery.unknown_outcome(job.commands[0], decided[0])
                job.error.__cause__ = error
            if not isinstance(error, BusyError | StorageError):
                raise
        else:
            if landed:
                self._deliver(outcomes)


def _stray_accounts(ledger: Ledger, outcomes: Outcomes) -> set[str]:
    """Trees that do not exist, but for which locking makes account rows that must be dropped."""
    if not (ledger.events and any(each.error for job in outcomes for each in job)):
        return set()
    in_use = recovery.existing_trees(ledger) | {event.account for event in ledger.events.values()}
    return {key for key in ledger.wanted.accounts if key.startswith("tree:")} - in_use


def _needs_no_guard(facts: Facts, outcomes: Outcomes) -> bool:
    """No guard is needed under the lock, or for a replay, since stored events never change."""
    return facts.final or (facts.fresh and all(each.replayed for job in outcomes for each in job))
