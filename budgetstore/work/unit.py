"""The unit of work: fence, lock, load, decide, write, commit. Every mutation goes through it."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from time import monotonic
from typing import TypeVar

from budgetstore.errors import BudgetStoreError, BusyError, StorageError
from budgetstore.rules.core.facts import Facts, Missing, Unlocked, Wanted
from budgetstore.rules.core.ledger import Ledger
from budgetstore.rules.core.state import Outcome
from budgetstore.storage import listing, loading
from budgetstore.storage.faults import CommitLostError, TransientError, UnreachableError
from budgetstore.storage.transaction import Intent, Transaction
from budgetstore.values.ids import new_token
from budgetstore.work import recovery
from budgetstore.work.context import Context
from budgetstore.work.jobs import Job

T = TypeVar("T")

_CALLS_TO_LOCK = 100


def informed(
    context: Context,
    tx: Transaction,
    facts: Facts,
    wanted: Wanted,
    rules: Callable[[Ledger], T],
    *,
    lock: bool = False,
) -> tuple[Ledger, T]:
    """Load what is wanted and run the rules, until they have had everything they asked for."""
    loading.load(tx, facts, wanted, lock=lock)
    now = context.now()
    while True:  # each round adds to `wanted`, and the rules can ask for only so much
        assert facts.fence is not None
        authority = context.identity.admit(facts.fence)
        for span in wanted.tallies - facts.tallies.keys():
            facts.tallies[span] = listing.tally(tx, span)
        ledger = Ledger(facts, wanted, now, authority)
        with suppress(Missing):
            result = rules(ledger)
            if not (ledger.assumed_events or ledger.assumed_holds):
                return ledger, result
        loading.load(tx, facts, wanted)


def _write_guarded(tx: Transaction, ledger: Ledger, token: int) -> bool:
    """Write without the lock, if nothing has changed. An answer that writes nothing needs it."""
    facts = ledger.facts
    if not (ledger.entries and facts.all_stored()):
        return False
    if tx.repository.write(tx, ledger, token, guarded=True):
        return True
    for key in facts.confirmed:  # changed within a moment of being read, so it is a hot account
        facts.accounts[key].calls_to_lock = _CALLS_TO_LOCK
    return False


def _only_replays(outcomes: list[list[Outcome]]) -> bool:
    """What was recorded stays so. Any other answer may change with a commit now in progress."""
    return all(outcome.replayed for decided in outcomes for outcome in decided)


def _worth_reading(facts: Facts) -> bool:
    """Whether what is read without the lock is likely to be true still at the write."""
    first, *others = facts.accounts.values()
    return not (others or first.calls_to_lock)


class UnitOfWork:
    """Decides one or more jobs, in order, and commits them together.

    `run` finishes a job by giving it outcomes or an error. It leaves a job unfinished when that
    job needs more locks, or when another one's deadline or cancellation cut the wait short.
    """

    def __init__(self, context: Context, jobs: Sequence[Job]) -> None:
        self._context = context
        self._jobs = jobs
        self._accounts: Sequence[str] = jobs[0].accounts
        if len(jobs) > 1:
            # One order for every caller, so that no two can each hold what the other wants.
            self._accounts = sorted({account for job in jobs for account in job.accounts})

    def run(self) -> None:
        context, jobs = self._context, self._jobs
        deadline = min([job.deadline for job in jobs])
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
            if jobs[0].outcomes is not None:
                raise  # the work is done, so this is the caller's own, as from a signal handler
            for job in jobs:
                if job.finished:
                    continue
                if len(jobs) == 1 or isinstance(error, UnreachableError):
                    job.fail(error)
                else:  # perhaps only one of them is at fault
                    UnitOfWork(context, [job]).run()

    def _attempt(self, wait: float) -> None:
        for job in self._jobs:
            if job.withdrawn:
                return
        context, token = self._context, new_token()
        facts, wanted = context.memory.take(self._accounts), Wanted()
        try:
            ledger, outcomes = self._from_memory(facts, wanted)
        except Unlocked:  # the next attempt, with more accounts, can use what is remembered
            context.memory.keep(facts, Wanted(), None, token)
            raise
        current = bool(outcomes) and not facts.any_contended()
        intent = Intent.CALL if current or _worth_reading(facts) else Intent.WRITE
        tx = context.transaction(intent, wait)
        try:
            with tx:
                settled = current and _write_guarded(tx, ledger, token)
                if not current and not tx.begun:  # a read is one round trip, and a lock is three
                    ledger, outcomes = informed(context, tx, facts, wanted, self._decide)
                    settled = _only_replays(outcomes) or _write_guarded(tx, ledger, token)
                if not settled:
                    ledger, outcomes = informed(context, tx, facts, wanted, self._decide, lock=True)
                    if ledger.entries and not tx.repository.write(tx, ledger, token, guarded=False):
                        raise TransientError("an account changed while it was locked")
                # With nothing to write, rolling back removes any account that `lock` made.
                if ledger.entries or facts.all_stored():
                    tx.commit()
            self._deliver(outcomes)  # in the `try`, so that an interrupt cannot disown the commit
        except BaseException as error:
            tx.abandon()
            if tx.in_doubt and ledger.entries:
                self._recover(ledger, outcomes, token)
                if isinstance(error, CommitLostError) and all(job.finished for job in self._jobs):
                    return
            raise
        context.memory.keep(facts, wanted, ledger if ledger.entries else None, token)

    def _from_memory(self, facts: Facts, wanted: Wanted) -> tuple[Ledger, list[list[Outcome]]]:
        """There are no outcomes if memory lacks something. `wanted` then says what to load."""
        identity = self._context.identity
        authority = identity.admit(facts.fence) if facts.fence else identity.current
        ledger = Ledger(facts, wanted, self._context.now(), authority)
        try:
            return ledger, self._decide(ledger)
        except Missing:
            return ledger, []

    def _decide(self, ledger: Ledger) -> list[list[Outcome]]:
        complete = locked = True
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
                    locked = False
                    job.accounts = tuple(sorted({*job.accounts, *unlocked.accounts}))
            outcomes.append(decided)
        if not complete:
            raise Missing
        if not locked:
            raise Unlocked(())
        return outcomes

    def _deliver(self, outcomes: list[list[Outcome]]) -> None:
        for job, decided in zip(self._jobs, outcomes, strict=True):
            job.outcomes = decided

    def _recover(self, ledger: Ledger, outcomes: list[list[Outcome]], token: int) -> None:
        """After a lost commit: finish the jobs if it landed, and fail them if nobody can say."""
        try:
            indexes = recovery.landed(self._context, self._accounts, ledger, token)
        except BaseException as error:
            for job, decided in zip(self._jobs, outcomes, strict=True):
                job.error = recovery.unknown(job.steps[0], decided[0])
                job.error.__cause__ = error
            if not isinstance(error, BusyError | StorageError):
                raise
        else:
            if indexes:
                ledger.assign(indexes)
                self._deliver(outcomes)
