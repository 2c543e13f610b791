"""The unit of work: fence, lock, load, decide, write, commit. Every mutation goes through it."""

import logging
from collections.abc import Callable, Sequence
from os import urandom
from time import monotonic
from typing import TypeVar

from budgetstore.errors import BudgetStoreError, BusyError, OutcomeUnknownError, StorageError
from budgetstore.rules.facts import Facts, Missing, Unlocked, Wanted
from budgetstore.rules.ledger import Ledger
from budgetstore.rules.state import Outcome
from budgetstore.storage import listing
from budgetstore.storage.faults import TransientError, UnreachableError
from budgetstore.storage.transaction import Intent, Transaction
from budgetstore.work.context import Context
from budgetstore.work.jobs import Job

logger = logging.getLogger("budgetstore")
T = TypeVar("T")


def new_token() -> int:
    """Never 0, which marks an account that has not been written."""
    return int.from_bytes(urandom(8)) >> 1 or 1


def informed(
    context: Context, tx: Transaction, facts: Facts, wanted: Wanted, rules: Callable[[Ledger], T]
) -> tuple[Ledger, T]:
    """Load what is wanted and run the rules, until they have had everything they asked for."""
    now = context.now()
    while True:  # each round adds to `wanted`, and the rules can ask for only so much
        tx.repository.load(tx, facts, wanted)
        assert facts.fence is not None
        authority = context.identity.admit(facts.fence)
        for span in wanted.tallies - facts.tallies.keys():
            facts.tallies[span] = listing.tally(tx, span)
        ledger = Ledger(facts, wanted, now, authority)
        try:
            result = rules(ledger)
        except Missing:
            continue
        if not (ledger.assumed_events or ledger.assumed_holds):
            return ledger, result


class UnitOfWork:
    """Decides one or more jobs, in order, and commits them together.

    `run` finishes a job by giving it outcomes or an error. It leaves a job unfinished when that
    job needs more locks, or when another one's deadline or cancellation cut the wait short.
    """

    def __init__(self, context: Context, jobs: Sequence[Job]) -> None:
        self._context = context
        self._jobs = jobs
        first = jobs[0].accounts
        shared = all(job.accounts == first for job in jobs)
        # One order for every caller, so that no two can each hold what the other wants.
        self._accounts = first if shared else sorted({a for job in jobs for a in job.accounts})

    def run(self) -> None:
        context, jobs = self._context, self._jobs
        deadline = min(job.deadline for job in jobs)
        patient = len(self._accounts) == 1 or context.database.backend.repository.single_writer
        try:
            context.persist(self._attempt, deadline, patient=patient)
        except Unlocked:
            pass
        except (BusyError, TransientError) as error:
            for job in jobs:
                if job.deadline <= max(deadline, monotonic()):
                    job.fail(error)
        except Exception as error:
            for job in jobs:
                if job.finished:
                    continue
                if len(jobs) == 1 or isinstance(error, UnreachableError):
                    job.fail(error)
                else:  # perhaps only one of them is at fault
                    UnitOfWork(context, [job]).run()

    def _attempt(self, wait: float) -> None:
        if any(job.withdrawn for job in self._jobs):
            return
        context, token = self._context, new_token()
        facts, wanted = context.memory.take(self._accounts), Wanted()
        try:
            ledger, outcomes = self._guess(facts, wanted)
        except Unlocked:  # the next attempt, with more accounts, can use what is remembered
            context.memory.keep(facts, Wanted(), None, token)
            raise
        tx = context.transaction(Intent.GUESS if outcomes else Intent.WRITE, wait)
        try:
            with tx:
                if not (outcomes and tx.repository.write(tx, ledger, token, guarded=True)):
                    tx.repository.lock(tx, self._accounts)
                    ledger, outcomes = informed(context, tx, facts, wanted, self._decide)
                    if ledger.entries:
                        tx.repository.write(tx, ledger, token, guarded=False)
                # With nothing to write, rolling back removes any account that `lock` made.
                if ledger.entries or all(account.version for account in facts.accounts.values()):
                    tx.commit()
            self._deliver(outcomes)  # in the `try`, so that an interrupt cannot disown the commit
        except BaseException as error:
            if not (tx.in_doubt and ledger.entries):
                raise
            if self._landed(ledger, token):
                self._deliver(outcomes)
            if not (isinstance(error, Exception) and all(job.finished for job in self._jobs)):
                raise
            return
        context.memory.keep(facts, wanted, ledger if ledger.entries else None, token)

    def _guess(self, facts: Facts, wanted: Wanted) -> tuple[Ledger, list[list[Outcome]]]:
        """Decide from memory. There are no outcomes unless a guarded write is worth trying.

        Even then the run is not wasted, as `wanted` now says what to load under the lock.
        """
        context = self._context
        identity = context.identity
        authority = identity.admit(facts.fence) if facts.fence else identity.current
        ledger = Ledger(facts, wanted, context.now(), authority)
        try:
            outcomes = self._decide(ledger)
        except Missing:
            return ledger, []
        current = all(a.version and not a.contended for a in facts.accounts.values())
        return ledger, outcomes if current and ledger.entries else []

    def _decide(self, ledger: Ledger) -> list[list[Outcome]]:
        complete = True
        outcomes = []
        for job in self._jobs:
            decided: list[Outcome] = []
            for step in job.steps:
                try:
                    decided.append(step.rule(ledger, *step.arguments))
                except BudgetStoreError as error:
                    decided.append(Outcome(error=error))
                except Missing:
                    complete = False  # go on, so that one load serves every step
                except Unlocked as unlocked:
                    job.accounts = tuple(sorted({*job.accounts, *unlocked.accounts}))
            outcomes.append(decided)
        if not complete:
            raise Missing
        if any(len(each) < len(job.steps) for each, job in zip(outcomes, self._jobs, strict=True)):
            raise Unlocked(())
        return outcomes

    def _deliver(self, outcomes: list[list[Outcome]]) -> None:
        for job, decided in zip(self._jobs, outcomes, strict=True):
            job.outcomes = decided

    def _landed(self, ledger: Ledger, token: int) -> bool:
        """Find out what became of a lost commit. If that fails, the jobs are failed as unknown."""
        context = self._context

        def ask(wait: float) -> list[int]:
            try:
                with context.transaction(Intent.WRITE, wait) as tx:
                    # The lock waits out a commit in progress. New versions make sure that a
                    # guarded write which is still on its way can never land after this.
                    facts = context.memory.take(self._accounts)
                    tx.repository.lock(tx, self._accounts)
                    tx.repository.load(tx, facts, Wanted())
                    tx.repository.renew(tx, facts, new_token())
                    indexes = tx.repository.landed(tx, [*ledger.entries.values()], token)
                    tx.commit()
            except UnreachableError as error:
                context.database.sleep(min(wait, 0.2))
                raise TransientError(str(error)) from error.__cause__
            return indexes

        try:
            indexes = context.persist(ask, monotonic() + context.database.lock_timeout)
        except BaseException as error:
            for job in self._jobs:
                step = job.steps[0]
                job.error = OutcomeUnknownError(step.event_id, step.request_id, step.hold_id)
                job.error.__cause__ = error
            if isinstance(error, BusyError | StorageError):
                return False
            raise
        logger.warning("a commit went unanswered, and %s", "landed" if indexes else "did not land")
        if indexes:
            ledger.assign(indexes)
        return bool(indexes)
