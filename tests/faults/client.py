"""One caller's round of calls, and its own record of all that it was told."""

import time
from collections import Counter
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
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
    ClockError,
    Concurrent,
    Consume,
    Credit,
    Decision,
    Grant,
    InvalidInputError,
    Limit,
    OutcomeUnknownError,
    Reconcile,
    Record,
    SetLimits,
    SetSeats,
    StorageError,
)
from tests.faults import jobs


class ExpiredByThisClock(Exception):
    """A worker whose clock is far ahead may not add a credit that it sees as expired."""


CLOCK_ERRORS = (ClockError, ExpiredByThisClock)
OUTAGES = (BusyError, StorageError, OutcomeUnknownError, *CLOCK_ERRORS)
REQUESTS_PER_TENANT = 6
# A tenant's. One client alone would pass each of them, so they keep being reached.
CAPS = {"cost": 40, "rows": 23, "tokens": 300}
ALLOWANCE = 4
INCLUDED, POSTPAID = 5, 6  # minutes in a month
PER_SEAT, MOST_SEATS = 2, 3  # reports, and seats
PLENTY = 10_000  # of what is counted, and never refused
CALLS, WINDOW = 2, timedelta(seconds=1)


class Step(IntEnum):
    DEFINE = auto()  # the first two come once for each tenant
    CREATE = auto()
    CONSUME = auto()
    AUTHORIZE = auto()
    CAPTURE = auto()
    RECONCILE = auto()
    CREDIT = auto()
    DRAW = auto()
    OVERDRAW = auto()
    RECORD = auto()
    MOVE = auto()
    SEAT = auto()
    REPORT = auto()
    PACE = auto()
    QUEUE = auto()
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
    Step.OVERDRAW: ("minutes", 3),
    Step.REPORT: ("reports", 2),
    Step.PACE: ("calls", 1),
}
# What is recorded, in turn: now, earlier in this month, and in the month before.
RECORDS = [("minutes", None), ("minutes", timedelta(days=1)), ("pages", timedelta(days=-1))]
# The zones to which the month of minutes moves in turn, and by how many hours its billing day does.
# The month keeps the same calls and records, so the sum of its invoices must not change.
MOVES = [("Asia/Tokyo", -20), ("America/Denver", 20), ("UTC", 0), ("Europe/Paris", -3)]
JOBS = (Step.QUEUE, Step.LEASE, Step.ASK)
AGENT = {
    "tokens": CAPS["tokens"],
    "credits": Allowance(ALLOWANCE),
    "minutes": Allowance(INCLUDED, per="month", postpaid=POSTPAID),
    "pages": Limit(PLENTY, per="month"),
    "reports": Limit(PER_SEAT, per_seat=True),
}
WRITES = [step for step in Step if Step.CONSUME <= step < Step.LIST]  # refusals are written too


class Receipt(NamedTuple):
    step: Step
    tenant: str
    decision: Decision
    effect: tuple[str, int] | None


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
    anchor: datetime  # when the tenants' month began
    request: int = 0
    step: Step = Step.DEFINE
    hold_id: str = ""
    job: Job | None = None
    answers: int = 0
    failures: int = 0
    unknown: int = 0
    interruptions: int = 0
    clock_errors: int = 0
    receipts: list[Receipt] = field(default_factory=list)
    jobs: dict[Job, Counter] = field(default_factory=dict)
    refusals: Counter = field(default_factory=Counter)
    waits: list[Wait] = field(default_factory=list)  # the calls that took over a second

    @property
    def tenant(self):
        return f"tenant-{self.request // REQUESTS_PER_TENANT}"

    @property
    def _turn(self):
        """For a choice between ways to call. It is not the same at each tenant's first request."""
        return self.request + self.request // REQUESTS_PER_TENANT

    @property
    def _effect(self):
        if self.step is Step.SEAT:
            return "seats", 1 + self._turn % MOST_SEATS
        if self.step is Step.RECORD:
            return RECORDS[self._turn % len(RECORDS)][0], 1
        return EFFECTS.get(self.step)

    def advance(self, store, calls=1):
        for _ in range(calls):
            step, began = self.step, time.monotonic()
            try:
                answer = self._call(store)
            except OUTAGES as error:
                self.record("failure", type(error))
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
            store.define_plan("agent", AGENT)
            store.define_plan("tenant", self._terms(), each_child="agent")
        elif self.step is Step.CREATE:
            store.create_budget(self.tenant, plan="tenant", anchor=self.anchor)
        elif self.step is Step.LIST:
            assert store.events(budget=self.tenant, newest_first=True, limit=3)
        else:
            [result] = store.apply([self._command()])
            if isinstance(result, InvalidInputError) and "expires has passed" in str(result):
                raise ExpiredByThisClock from result
            if isinstance(result, Exception):
                raise result
            return result
        return None

    def _terms(self):
        """Each tenant brings a revision, with which those still in use have to catch up."""
        return {
            "cost": CAPS["cost"],
            "rows": CAPS["rows"],
            "calls": Limit(CALLS, rolling=WINDOW),
            "slots": Concurrent(1),
            "runs": PLENTY,
            "revision": self.request // REQUESTS_PER_TENANT,
        }

    def _command(self):
        tenant, request_id = self.tenant, f"{self.name}-{self.request}-{self.step.name}"
        if self.step is Step.CAPTURE:
            return Capture(self.hold_id)
        if self.step is Step.MOVE:
            tz, hours = MOVES[self._turn % len(MOVES)]
            moved = replace(AGENT["minutes"], tz=tz, anchor=self.anchor + timedelta(hours=hours))
            return SetLimits(f"{tenant}/agent", {"minutes": moved}, event_id=request_id)
        resource, amount = self._effect
        if self.step is Step.AUTHORIZE:
            grant = Grant(tenant)
            return Authorize(grant, request_id, exposure=amount, budget=tenant, ttl=jobs.LONG_TTL)
        if self.step is Step.RECONCILE:
            return Reconcile(self.hold_id, EFFECTS[Step.AUTHORIZE][1] + amount)
        # A credit on the tenant itself would make every store forget its stale counters.
        path = f"{tenant}/agent" if resource in {*AGENT, "seats"} else tenant
        if self.step is Step.SEAT:
            return SetSeats(path, amount, event_id=request_id)
        if self.step is Step.RECORD:
            _, into_month = RECORDS[self._turn % len(RECORDS)]
            at = into_month and self.anchor + into_month
            return Record(path, {resource: amount}, request_id=request_id, at=at)
        if self.step is Step.CREDIT:
            # Only a wrong clock reaches this date. Most have none, so that its worker gets further.
            expires = self.anchor + timedelta(days=20) if self._turn % 3 == 0 else None
            return Credit(path, resource, -amount, request_id=request_id, expires=expires)
        return Consume(path, {resource: amount}, request_id=request_id)

    def _do_a_job(self, store):
        job = Job(self.step, self.tenant, token_hex(6))
        self.record("job", job)
        how = {"stream": self._turn % 2 == 1, "own_client": self._turn % 4 > 1}
        work = {
            Step.QUEUE: jobs.wait_for_a_slot,
            Step.LEASE: jobs.lease_rows,
            Step.ASK: partial(jobs.ask_a_model, provider=self.provider, **how),
        }[self.step]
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
            self.receipts.append(Receipt(self.step, self.tenant, answer, self._effect))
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

    def _on_note(self, job, what, amount=1):
        self.jobs[job][what] += amount

    def _on_failure(self, kind):
        self.failures += 1
        self.unknown += issubclass(kind, OutcomeUnknownError)
        self.clock_errors += issubclass(kind, CLOCK_ERRORS)

    def _on_interruption(self):
        self.interruptions += 1

    def _on_wait(self, wait):
        self.waits.append(wait)
