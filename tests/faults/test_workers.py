"""Processes on the same tenants, each with a default engine, under faults that overlap."""

import signal
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from datetime import UTC, datetime, timedelta
from functools import partial

import pytest

from budgetstore import BudgetStore, BusyError, NotFoundError
from tests.faults.audit import everything
from tests.faults.client import JOBS, Step
from tests.faults.workers import Pace, Worker
from tests.support.proxy import CommitProxy
from tests.support.waiting import PATIENCE, wait_until

LOCK_TIMEOUT = 2  # the least that a store waits for an answer
BOUND = 3 * LOCK_TIMEOUT + 2  # the documented one, with a statement's own wait for locks
# Steps that are several calls. A lease settles and takes a block, and then settles that.
CALLS_IN = {Step.DEFINE: 3, Step.QUEUE: 2, Step.LEASE: 3, Step.ASK: 2}
CAPPED = {Step.CONSUME, Step.AUTHORIZE, Step.DRAW, Step.PACE, Step.LEASE, Step.ASK}
CAPPED |= {Step.OVERDRAW, Step.REPORT}
DAY = 86_400


@pytest.fixture
def budget_clock():
    """None, for the system's. A soak can leave a frozen clock too far behind to read a balance."""


class Victim:
    """A worker, and all that can be done to it. It is spared until it is over the last fault."""

    def __init__(self, traffic, stack, url, face, pace):
        self._random, self._stack = traffic.random, stack
        self.proxy = None if url.startswith("sqlite") else stack.enter_context(CommitProxy(url))
        self.clients = [traffic.client() for _ in range(2 if face == "sync" else 1)]
        url = self.proxy.url if self.proxy else url
        options = {"way": "engine", "lock_timeout": LOCK_TIMEOUT}
        self.worker = Worker(self.clients, url, face, pace, **options)
        stack.callback(self.worker.discard)
        self._stops = []
        self._ending = None
        self.expect_progress()

    def expect_progress(self):
        self._goals = [client.answers + self._random.randint(2, 6) for client in self.clients]

    def has_recovered(self):
        assert self.worker.exitcode is None, "The worker failed by itself."
        if self._ending is not None and self._ending.is_alive():
            return False
        return all(c.answers >= n for c, n in zip(self.clients, self._goals, strict=True))

    def _after(self, seconds, end):
        self._ending = threading.Timer(seconds, lambda: (end(), self.expect_progress()))
        self._ending.start()
        self._stack.callback(self._ending.cancel)

    def await_a_moment(self):
        """Any will do, but half fall in a job, where there is most to go wrong."""
        if self._random.random() < 0.5:
            give_up, step = time.monotonic() + 0.2, self._random.choice(JOBS)
            wait_until(lambda: self.clients[0].step is step or time.monotonic() > give_up)
        time.sleep(self._random.uniform(0, 0.03))

    def kill(self):
        self.worker.kill()
        self.worker.start()

    def interrupt(self, number):
        """A signal that finds the worker between two calls does nothing, and is sent again."""
        client, before, again = self.clients[0], self.clients[0].interruptions, 0

        def interrupted():
            nonlocal again
            assert not self.worker.exitcode, "The worker failed by itself."
            if client.interruptions == before and time.monotonic() > again:
                self.worker.send(number)
                again = time.monotonic() + 0.1
            return client.interruptions > before

        wait_until(interrupted)
        if number == signal.SIGTERM:
            self.worker.ends_with(0)
            self.worker.start()

    def stop(self, seconds):
        def resume():
            self.worker.send(signal.SIGCONT)
            self._stops.append((began, time.monotonic()))

        began = time.monotonic()
        self.worker.send(signal.SIGSTOP)
        self._after(seconds * self._random.uniform(1, 1.2), resume)

    def skew_clock(self):
        """It stays wrong, through other faults, until it next jumps."""
        self.worker.skew.value = self._random.choice([-90, -3, -0.5, 0, 0.5, 3, 90])

    def upset_clock(self, days):
        """Until the worker has been refused for it, or has made a round of calls."""

        def noticed():
            assert self.worker.exitcode is None, "The worker failed by itself."
            return client.clock_errors > errors or client.answers > answers + len(Step)

        client = self.clients[0]
        errors, answers = client.clock_errors, client.answers
        self.worker.skew.value = self._random.choice(days) * DAY
        wait_until(noticed)
        self.worker.skew.value = 0

    def cut(self, proxy=None):
        proxy = proxy or self.proxy
        cuts = proxy.cuts
        proxy.arm(self._random.choice(["before", "during", "after"]))
        wait_until(lambda: proxy.cuts > cuts)

    def silence_connections(self):
        silences = self.proxy.silences
        self.proxy.lose_answers(after=self._random.randrange(20))
        wait_until(lambda: self.proxy.silences > silences)

    def silence_server(self):
        self.proxy.go_silent()
        self._after(BOUND + 1, self.proxy.restore)

    def longest_call(self):
        """Leaving out any time for which the process was stopped."""
        longest = 0
        for step, began, ended in (wait for client in self.clients for wait in client.waits):
            stopped = sum(max(0, min(ended, end) - max(began, start)) for start, end in self._stops)
            took = ended - began - stopped
            assert took <= BOUND * CALLS_IN.get(step, 1), f"{step.name} took {took:.1f} s"
            longest = max(longest, 0 if step in CALLS_IN else took)
        return longest


# Each kind's share of a soak, how many a plain run has, and how it is done.
ON_PROCESSES = {
    "SIGKILL": (70, 3, Victim.kill),
    "SIGINT": (70, 2, partial(Victim.interrupt, number=signal.SIGINT)),
    "SIGTERM": (30, 1, partial(Victim.interrupt, number=signal.SIGTERM)),
    "a time limit's signal": (70, 2, partial(Victim.interrupt, number=signal.SIGALRM)),
    "SIGSTOP, briefly": (70, 2, partial(Victim.stop, seconds=0.15)),
    "SIGSTOP, past every timeout": (8, 0, partial(Victim.stop, seconds=5.5)),
    "a clock seconds off": (30, 1, Victim.skew_clock),
    "a clock days ahead": (20, 1, partial(Victim.upset_clock, days=[2, 15, 400, 400])),
    "a clock days behind": (10, 1, partial(Victim.upset_clock, days=[-2, -8])),
}
ON_CONNECTIONS = {
    "cut at COMMIT, amid traffic": (100, 3, Victim.cut),
    "silent connections": (42, 1, Victim.silence_connections),
    "silent server": (6, 0, Victim.silence_server),
}


@contextmanager
def rewinding(url, clients):
    """An operator, whose clock is right. It rewinds when a client complains, and all at the end."""
    done, heard = threading.Event(), Counter()

    def answer_complaints():
        while not done.wait(0.02):
            for client in clients:
                if client.clock_errors > heard[client.name]:
                    heard[client.name] = client.clock_errors
                    with suppress(BusyError, NotFoundError):
                        store.budget(f"{client.tenant}/agent").rewind()

    with BudgetStore(url) as store, ThreadPoolExecutor(1) as pool:
        operator = pool.submit(answer_complaints)
        try:
            yield
        finally:
            done.set()
            operator.result()
        for path in {each.budget for each in everything(store.events)} - {None, ""}:
            store.budget(path).rewind()


def require_dated_by_the_server(store, began):
    """PostgreSQL takes no write from a clock that is over five minutes out."""
    leeway = timedelta(minutes=5)
    dates = [event.recorded_at for event in everything(store.events)]
    assert began - leeway < min(dates), "written by a clock that was behind"
    assert max(dates) < datetime.now(UTC) + leeway, "written by a clock that was ahead"


def withstand(traffic, url, kinds):
    faults = [
        kind for kind, (*how_many, _) in kinds.items() for _ in range(traffic.how_many(*how_many))
    ]
    traffic.random.shuffle(faults)
    with ExitStack() as stack:
        pace = Pace()
        victims = [Victim(traffic, stack, url, face, pace) for face in ("sync", "async", "sync")]
        for kind in faults:
            wait_until(lambda: any(map(Victim.has_recovered, victims)))
            victim = traffic.random.choice([*filter(Victim.has_recovered, victims)])
            pace.hurry_for(0.3)
            victim.await_a_moment()
            kinds[kind][-1](victim)
            victim.expect_progress()
            traffic.injected[kind] += 1
        wait_until(lambda: all(map(Victim.has_recovered, victims)))
        pace.hurry_for(PATIENCE)
        wait_until(lambda: traffic.refusals().keys() >= CAPPED)
        for victim in victims:
            victim.worker.stop()
    traffic.longest_call = max(map(Victim.longest_call, victims))


def test_each_call_is_charged_once_and_ends_in_time(traffic, budget_url, budget_store):
    if budget_url.startswith("sqlite"):
        with rewinding(budget_url, traffic.clients):
            withstand(traffic, budget_url, ON_PROCESSES)
    else:
        withstand(traffic, budget_url, ON_PROCESSES | ON_CONNECTIONS)
        require_dated_by_the_server(budget_store, traffic.began)
    traffic.audit(budget_store)


@pytest.mark.budgetstore_db("postgresql")
def test_the_same_through_pgbouncer(traffic, budget_url, budget_store, pgbouncer):
    with CommitProxy(budget_url) as behind:
        kinds = {"cut behind PgBouncer": (60, 3, partial(Victim.cut, proxy=behind))}
        withstand(
            traffic, pgbouncer(behind.url, pool_size=4), ON_PROCESSES | ON_CONNECTIONS | kinds
        )
    require_dated_by_the_server(budget_store, traffic.began)
    traffic.audit(budget_store)
