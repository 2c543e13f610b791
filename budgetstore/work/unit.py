"""The unit of work: decide, write under a guard, and commit. Every mutation goes through it."""

from collections.abc import Callable, Sequence
from time import monotonic
from typing import Any, TypeVar

from budgetstore.errors import BudgetStoreError, BusyError, StorageError
from budgetstore.rules.core.state import Outcome
from budgetstore.rules.holds.reaping import Crowded
from budgetstore.rules.ledger.facts import Facts, Missing, Question, Unlocked, Wanted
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

GUARDED_TRIES = 2  # after which the rules run under the lock


def ledger_on(context: Context, facts: Facts, wanted: Wanted, now: int) -> Ledger:
    identity = context.identity
    authority = identity.check_fence(facts.fence) if facts.fence else identity.current
    return Ledger(facts, wanted, now, authority, context.default_ttl)


def load_and_decide(
    context: Context,
    tx: Transaction,
    wanted: Wanted,
    rules: Callable[[Ledger], T],
    facts: Facts | None = None,
    *,
    may_let_go: bool = False,
) -> tuple[Ledger, T]:
    """Read what is wanted and run the rules, until they have had everything that they asked for.

    With `may_let_go`, it raises TooMuchToSum rather than add up many holds in this transaction.
    """
    now, earlier = None, context.memory.facts
    while True:  # each round adds to `wanted`, and the rules can ask for only so much
        if facts is None:
            lock = wanted.lock and tx.intent.writes
            facts = tx.repository.read(tx, wanted, earlier.fence, lock=lock)
        facts.final |= not tx.intent.writes
        context.memory.learn(facts)
        if now is None or facts.final != earlier.final:  # a lock may have taken a while
            now = context.now()
        else:
            facts.answers = earlier.answers
        ledger = ledger_on(context, facts, wanted, now)
        if unanswered := wanted.questions - facts.answers.keys():
            drafts = context.memory.drafts
            facts.answers |= answers.answer_all(unanswered, tx, drafts, may_let_go=may_let_go)
        try:
            result = up_to_date(ledger, rules)
            # A rule may go on without an answer, so that one round finds all its questions.
            if not ledger.assuming and wanted.questions <= facts.answers.keys():
                return ledger, result
        except Missing:
            pass
        earlier, facts = facts, None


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
        self._askers: dict[Question[Any], Job] = {}
        self._sent: tuple[Ledger, Outcomes] | None = None

    def run(self) -> None:
        context, jobs = self._context, self._jobs
        deadline = min([job.deadline for job in jobs])
        patient = len(self._accounts) == 1 or context.database.backend.repository.single_writer
        try:
            context.retry(self._attempt, deadline, patient=patient)
        except Unlocked:
            pass
        except (TooMuchToSum, Crowded) as chore:  # the job's caller sums or reaps, and resubmits it
            self._askers[chore.question].error = chore
        except (BusyError, TransientError) as error:
            for job in jobs:
                if job.deadline <= max(deadline, monotonic()):
                    job.fail(error)
        except BudgetStoreError as error:  # any other is this thread's own, as from a signal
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
        context, token, wanted = self._context, new_token(), Wanted(self._accounts)
        decided, self._sent = self._from_memory(wanted), None
        tx = context.transaction(Intent.CALL, wait)
        try:
            with tx:
                ledger, outcomes = self._write(tx, wanted, decided, token)
                if ledger.entries:  # otherwise rolling back removes any account that locking made
                    tx.commit()  # on PostgreSQL the write has usually committed by itself
            self._deliver(outcomes)  # in the `try`, so that an interrupt cannot disown the commit
        except BaseException as error:
            tx.abandon()
            if tx.in_doubt and self._sent:
                self._recover(*self._sent, token)
                if isinstance(error, CommitLostError) and all(job.finished for job in self._jobs):
                    return
            raise
        if ledger.entries:
            context.memory.keep(ledger, token)

    def _from_memory(self, wanted: Wanted) -> tuple[Ledger, Outcomes] | None:
        """None if memory lacks something. `wanted` then says what to read."""
        context = self._context
        ledger = ledger_on(context, context.memory.facts, wanted, context.now())
        try:
            return ledger, self._decide(ledger)
        except Missing:
            return None

    def _write(
        self, tx: Transaction, wanted: Wanted, decided: tuple[Ledger, Outcomes] | None, token: int
    ) -> tuple[Ledger, Outcomes]:
        """Decide until a decision's guard holds. An answer that writes nothing is guarded too."""
        facts, failures = None, 0
        while True:
            wanted.lock |= failures >= GUARDED_TRIES
            if wanted.lock and not (facts and facts.final):
                decided = facts = None
            ledger, outcomes = decided or load_and_decide(
                self._context,
                tx,
                wanted,
                self._decide,
                facts,
                may_let_go=all(job.may_let_go for job in self._jobs),
            )
            require_right_time(self._context, tx, ledger.now)
            if not ledger.entries and _needs_no_guard(ledger.facts, outcomes):
                return ledger, outcomes
            self._sent = (ledger, outcomes) if ledger.entries else None
            strays = _stray_accounts(ledger, outcomes) if len(self._accounts) > 1 else ()
            if strays:
                tx.ensure_begun()
            stale = tx.repository.write(tx, ledger, token)
            if stale is None:
                if strays:
                    erasure.drop_accounts_without_trees(tx, strays)
                return ledger, outcomes
            # No account's lock keeps a plan from being defined, so that is no sign of a fault.
            if (
                ledger.facts.final
                and failures > GUARDED_TRIES
                and stale.facts.fence == ledger.fence
            ):
                raise StorageError(f"the database failed, and nothing was written: {stale.reason}")
            decided, facts, failures = None, stale.facts, failures + 1

    def _decide(self, ledger: Ledger) -> Outcomes:
        complete = locked = True
        outcomes = []
        for job in self._jobs:
            decided: list[Outcome] = []
            for command in job.commands:
                savepoint = ledger.savepoint()
                try:
                    decided.append(up_to_date(ledger, command.decide))
                    continue
                except BudgetStoreError as error:
                    decided.append(Outcome(error=error))
                except Missing:
                    complete = False  # go on, so that one read serves every command
                except Unlocked as unlocked:
                    locked = False
                    job.accounts = tuple(sorted({*job.accounts, *unlocked.accounts}))
                ledger.roll_back(savepoint)
            outcomes.append(decided)
            if ledger.wanted.questions:
                self._askers = dict.fromkeys(ledger.wanted.questions, job) | self._askers
        if not locked:
            raise Unlocked(())
        if not complete or ledger.fence is None:
            raise Missing
        for key in self._accounts:
            ledger.account(key)
        return outcomes

    def _deliver(self, outcomes: Outcomes) -> None:
        for job, decided in zip(self._jobs, outcomes, strict=True):
            job.outcomes = decided

    def _recover(self, ledger: Ledger, outcomes: Outcomes, token: int) -> None:
        """After a lost commit: finish the jobs if it landed, and fail them if nobody can say."""
        try:
            landed = recovery.landed(self._context, ledger, token)
        except BaseException as error:
            for job, decided in zip(self._jobs, outcomes, strict=True):
                job.error = recovery.unknown(job.commands[0], decided[0])
                job.error.__cause__ = error
            if not isinstance(error, BusyError | StorageError):
                raise
        else:
            if landed:
                self._deliver(outcomes)


def _stray_accounts(ledger: Ledger, outcomes: Outcomes) -> set[str]:
    """Those that a commit would store only because a command which failed had named them."""
    if not (ledger.entries and any(each.error for job in outcomes for each in job)):
        return set()
    in_use = {place.account for place, known in ledger.seen_budgets.items() if known}
    in_use.update(entry.account for entry in ledger.entries.values())
    return {key for key in ledger.wanted.accounts if key.startswith("tree:")} - in_use


def _needs_no_guard(facts: Facts, outcomes: Outcomes) -> bool:
    """What was recorded stays so. Any other answer may change with a commit now in progress."""
    return facts.final or (facts.fresh and all(each.replayed for job in outcomes for each in job))
