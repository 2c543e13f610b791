"""One test's clients, and the count of the faults that they met."""

import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta

from tests.faults.audit import audit, waited_for_a_slot
from tests.faults.client import Client
from tests.support.waiting import wait_until

FULL_SOAK = 2_000  # the size that the tests' shares are of


class Traffic:
    def __init__(self, random, soak, provider):
        self.random, self._soak, self.provider = random, soak, provider
        self.began = datetime.now(UTC)
        self.anchor = self.began - timedelta(days=10)  # so that no month ends in a test
        self.clients = []
        self.injected = Counter()
        self.longest_call = 0
        self._threads_before = set(threading.enumerate())

    def how_many(self, share, at_least=1):
        return max(at_least, round(share * self._soak / FULL_SOAK))

    def faults(self, kind, *, share, at_least=1):
        """Iterate once for each fault that this test is to inject."""
        for number in range(self.how_many(share, at_least)):
            yield number
            self.injected[kind] += 1

    def client(self):
        """A new client, which joins the others at the tenant that they have reached."""
        reached = max((client.request for client in self.clients), default=0)
        name = f"c{len(self.clients)}"
        self.clients.append(Client(name, self.provider.url, self.anchor, reached))
        return self.clients[-1]

    def refusals(self):
        return sum((client.refusals.copy() for client in self.clients), Counter())

    def tally(self):
        jobs = [notes for client in self.clients for notes in client.jobs.values()]
        seen = {
            "calls answered": sum(client.answers for client in self.clients),
            "calls refused by a cap": self.refusals().total(),
            "calls that failed": sum(client.failures for client in self.clients),
            "unknown outcomes": sum(client.unknown for client in self.clients),
            "calls refused for a clock": sum(client.clock_errors for client in self.clients),
            "slots got by waiting": waited_for_a_slot(self.clients),
            "jobs that did not finish": sum(not notes["finished"] for notes in jobs),
            "requests served by the model": len(self.provider.served),
        }
        return dict(self.injected), seen, self.longest_call

    def wait_for_progress(self, clients):
        """Return once each client has had a few more calls answered."""
        goals = [client.answers + self.random.randint(2, 8) for client in clients]
        wait_until(lambda: all(c.answers >= n for c, n in zip(clients, goals, strict=True)))

    @contextmanager
    def running(self, *stores):
        """A client for each store, in a thread that calls on through any outage."""
        clients, stop = [self.client() for _ in stores], threading.Event()

        def run(client, store):
            while not stop.is_set():
                client.try_to_advance(store)

        with ThreadPoolExecutor(len(stores)) as pool:
            threads = [*map(pool.submit, [run] * len(stores), clients, stores)]
            try:
                yield clients
            finally:
                stop.set()
                for thread in threads:
                    thread.result()

    def audit(self, store):
        """Once each client has repeated its last call, the records and the store must match."""
        for client in self.clients:
            client.advance(store)
            while not client.receipts:
                client.advance(store)
        wait_until(lambda: not self._settling())
        audit(store, self.clients, self.provider.served, self.anchor)

    def _settling(self):
        """Whether a store's backlog or a lease's timer may still write."""
        names = {thread.name for thread in set(threading.enumerate()) - self._threads_before}
        return names & {"budgetstore", "budgetstore-lease"}
