"""One caller's round of calls, and its own record of all that it was told."""

import time
from collections import Counter
from dataclasses import dataclass, field
from datetime import timedelta
from enum import IntEnum, auto
from functools import partial
from secrets import token_hex
from typing import NamedTuple

from budgetstore import (
    Allowance,
    Authorize,
    BudgetExceededError,
    BusyError,
    Capture,
    Consume,
    Credit,
    Decision,
    Grant,
    Limit,
    OutcomeUnknownError,
    Reconcile,
    StorageError,
)
from tests.faults import jobs

OUTAGES = (BusyError, StorageError, OutcomeUnknownError)
REQUESTS_PER_TENANT = 6
# A tenant's. One client alone would pass each of them, so they keep being reached.
CAPS = {"cost": 40, "rows": 23, "tokens": 300}
ALLOWANCE = 4
CALLS, WINDOW = 4, timedelta(seconds=1)


class Step(IntEnum):
    DEFINE = auto()  # the first two come once for each tenant
    CREATE = auto()
    CONSUME = auto()
    AUTHORIZE = auto()
    CAPTURE = auto()
    RECONCILE = auto()
    CREDIT = auto()
    DRAW = auto()
    PACE = auto()
    LEASE = auto()
    ASK = auto()
    LIST = auto()


# What each step that is allowed adds to its tenant's usage.
EFFECTS = {
    Step.CONSUME: ("cost", 5),
    Step.AUTHORIZE: ("cost", 7),
    Step.RECONCILE: ("cost", -4),
    Step.CREDIT: ("credits", -3),
    Step.DRAW: ("credits", 5),
    Step.PACE: ("calls", 1),
}
JOBS = (Step.LEASE, Step.ASK)
WRITES = [step for step in Step if Step.CONSUME <= step < Step.LIST]  # refusals are written too


class Receipt(NamedTuple):
    step: Step
    tenant: str
    decision: Decision


class Job(NamedTuple):
    step: Step
    tenant: str
    name: str


class Wait(NamedTuple):
    step: Step
    began: float
    ended: float


@dataclass
class Client:
    """Walks through the tenants, as all clients do. A call that fails is the next one tried."""

    name: str
    provider: str
    request: int = 0
    step: Step = Step.DEFINE
    hold_id: str = ""
    job: Job | None = None
    answers: int = 0
    failures: int = 0
    unknown: int = 0
    interruptions: int = 0
    receipts: list[Receipt] = field(default_factory=list)
    jobs: dict[Job, Counter] = field(default_factory=dict)
    refusals: Counter = field(default_factory=Counter)
    waits: list[Wait] = field(default_factory=list)  # the calls that took over a second

    @property
    def tenant(self):
        return f"tenant-{self.request // REQUESTS_PER_TENANT}"

    def advance(self, store, calls=1):
        for _ in range(calls):
            step, began = self.step, time.monotonic()
            try:
                answer = self._call(store)
            except OUTAGES as error:
                self.record("failure", isinstance(error, OutcomeUnknownError))
                raise
            finally:
                if (ended := time.monotonic()) > began + 1:
                    self.record("wait", Wait(step, began, ended))
            self.record("answer", answer)

    def advance_to(self, store, step):
        while self.step is not step:
            self.advance(store)

    def try_to_advance(self, store):
        try:
            self.advance(store)
        except OUTAGES:
            time.sleep(0.01)
            return False
        return True

    def _call(self, store):
        """Gives a decision or, for a job, whether it was allowed in full."""
        if self.step in JOBS:
            return self._do_a_job(store)
        if self.step is Step.DEFINE:
            # Or a model call would define it, and carry on if a fault met that commit.
            store.define_resource("cost", currency="USD", decimals=9)
            store.define_plan("agent", {"tokens": CAPS["tokens"], "credits": Allowance(ALLOWANCE)})
            store.define_plan("tenant", self._terms(), each_child="agent")
        elif self.step is Step.CREATE:
            store.create_budget(self.tenant, plan="tenant")
        elif self.step is Step.LIST:
            assert store.events(budget=self.tenant, newest_first=True, limit=3)
        else:
            [result] = store.apply([self._command()])
            assert isinstance(result, Decision), result
            return result
        return None

    def _terms(self):
        """Each tenant brings a revision, with which those still in use have to catch up."""
        return {
            "cost": CAPS["cost"],
            "rows": CAPS["rows"],
            "calls": Limit(CALLS, rolling=WINDOW),
            "seats": self.request // REQUESTS_PER_TENANT,
        }

    def _command(self):
        tenant, request_id = self.tenant, f"{self.name}-{self.request}-{self.step.name}"
        if self.step is Step.CAPTURE:
            return Capture(self.hold_id)
        resource, amount = EFFECTS[self.step]
        if self.step is Step.AUTHORIZE:
            return Authorize(Grant(tenant), request_id, exposure=amount, budget=tenant)
        if self.step is Step.RECONCILE:
            return Reconcile(self.hold_id, EFFECTS[Step.AUTHORIZE][1] + amount)
        # A credit on the tenant itself would make every store forget its stale counters.
        path = f"{tenant}/agent" if resource == "credits" else tenant
        if self.step is Step.CREDIT:
            return Credit(path, resource, -amount, request_id=request_id)
        return Consume(path, {resource: amount}, request_id=request_id)

    def _do_a_job(self, store):
        job = Job(self.step, self.tenant, token_hex(6))
        self.record("job", job)
        work = partial(jobs.ask_a_model, provider=self.provider, stream=self.request % 2 == 1)
        work = jobs.lease_rows if self.step is Step.LEASE else work
        try:
            return work(store, job.tenant, job.name, partial(self.record, "note", job))
        except BudgetExceededError:
            return False

    def record(self, what, *details):
        """Every change to a client comes through here, so that another process can repeat it."""
        getattr(self, f"_on_{what}")(*details)

    def _on_answer(self, answer):
        self.answers += 1
        if isinstance(answer, Decision):
            self.receipts.append(Receipt(self.step, self.tenant, answer))
            self.hold_id = answer.hold_id
        elif self.step in JOBS:
            self._on_note(self.job, "finished")
        if answer is not None and not answer:
            self.refusals[self.step] += 1
        if self.step is Step.LIST:
            self._on_skip(self.request + 1)
        elif self.step is Step.AUTHORIZE and not answer:
            self.step = Step.CREDIT
        else:
            self.step = Step(self.step + 1)

    def _on_skip(self, request):
        tenant, self.request = self.tenant, request
        created = self.tenant == tenant and self.step > Step.CREATE
        self.step = Step.CONSUME if created else Step.DEFINE

    def _on_job(self, job):
        self.job, self.jobs[job] = job, Counter()

    def _on_note(self, job, what):
        self.jobs[job][what] += 1

    def _on_failure(self, unknown):
        self.failures += 1
        self.unknown += unknown

    def _on_interruption(self):
        self.interruptions += 1

    def _on_wait(self, wait):
        self.waits.append(wait)
