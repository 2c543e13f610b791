"""Clients that keep a receipt for each acknowledged call, and the audit against the journal."""

import asyncio
import os
import selectors
import threading
import time
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field

from budgetstore import (
    AsyncBudgetStore,
    Authorize,
    BudgetStore,
    BusyError,
    Capture,
    Consume,
    Decision,
    Grant,
    OutcomeUnknownError,
    Reconcile,
    StorageError,
)
from tests.support.waiting import wait_until
from tests.support.ways import way_in

CAP = 40  # of each tenant. One client alone would spend 48, so caps keep being reached.
REQUESTS_PER_TENANT = 6
CREATE, CONSUME, AUTHORIZE, CAPTURE, RECONCILE = range(5)
OUTAGES = (BusyError, StorageError, OutcomeUnknownError)


@dataclass
class Client:
    """Walks through the tenants, as all clients do. A call that fails is the next one tried."""

    name: str
    request: int = 0
    step: int = CREATE
    receipts: list[Decision] = field(default_factory=list)
    unknown: int = 0
    failures: int = 0

    def call(self, store):
        """Make the next call, and return its decision for `acknowledge`."""
        tenant = f"tenant-{self.request // REQUESTS_PER_TENANT}"
        request_id = f"{self.name}-{self.request}"
        if self.step == CREATE:
            store.create_budget(tenant, limits={"cost": CAP})
            return None
        if self.step == CONSUME:
            command = Consume(tenant, {"cost": 5}, request_id=request_id)
        elif self.step == AUTHORIZE:
            command = Authorize(Grant(tenant), request_id, exposure=7, budget=tenant)
        elif self.step == CAPTURE:
            command = Capture(self.receipts[-1].hold_id)
        else:
            command = Reconcile(self.receipts[-1].hold_id, 3)
        [result] = store.apply([command])
        assert isinstance(result, Decision), result
        return result

    def acknowledge(self, decision):
        if decision is not None:
            self.receipts.append(decision)
        if self.step == RECONCILE or (self.step == AUTHORIZE and not decision):
            self.request += 1
            self.step = CONSUME if self.request % REQUESTS_PER_TENANT else CREATE
        else:
            self.step += 1

    def advance(self, store, calls=1):
        for _ in range(calls):
            try:
                self.acknowledge(self.call(store))
            except OUTAGES as error:
                self.failures += 1
                self.unknown += isinstance(error, OutcomeUnknownError)
                raise

    def try_to_advance(self, store):
        try:
            self.advance(store)
        except OUTAGES:
            time.sleep(0.01)
            return False
        return True


class Traffic:
    def __init__(self, random, soak):
        self.random, self._soak = random, soak
        self.clients = []
        self._kind, self._injected = None, 0

    def faults(self, kind, *, per_thousand, at_least=1):
        """Iterate once for each fault that this test is to inject."""
        self._kind = kind
        for number in range(max(at_least, round(self._soak * per_thousand / 1_000))):
            yield number
            self._injected += 1

    def client(self):
        """A new client, which joins the others at the tenant that they have reached."""
        reached = max((client.request for client in self.clients), default=0)
        self.clients.append(Client(f"c{len(self.clients)}", reached))
        return self.clients[-1]

    def tally(self):
        acknowledged = sum(len(client.receipts) for client in self.clients)
        unknown = sum(client.unknown for client in self.clients)
        return self._kind, self._injected, acknowledged, unknown

    def wait_for_progress(self, clients):
        """Return once each client has had a few more calls acknowledged."""
        goals = [len(client.receipts) + self.random.randint(2, 8) for client in clients]
        wait_until(lambda: all(len(c.receipts) >= n for c, n in zip(clients, goals, strict=True)))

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
        """Once each client has repeated its last call, receipts and journal must match."""
        for client in self.clients:
            client.advance(store)
        journal = list(whole_journal(store))
        receipts = [receipt for client in self.clients for receipt in client.receipts]
        written = {(each.commit_index, each.event_id, each.allowed) for each in journal}
        acknowledged = {(each.commit_index, each.event_id, each.allowed) for each in receipts}
        assert len(acknowledged) == len(receipts) > 0
        assert acknowledged - written == set(), "acknowledged, and then lost"
        # A refused consume that went unheard is decided afresh, so it alone may lack a receipt.
        effects = {(e.commit_index, e.event_id, True) for e in journal if e.allowed and e.hold_id}
        assert effects - acknowledged == set(), "charged, and never acknowledged"

        used = Counter()
        for each in journal:
            if each.allowed:
                used[each.budget] += {"consume": 5, "authorize": 7, "reconcile": -4}.get(
                    each.kind, 0
                )
                assert used[each.budget] <= CAP
        for tenant, total in used.items():
            assert store.budget(tenant).remaining("cost") == CAP - total
        assert store.verify().problems == []


def whole_journal(store):
    after = 0
    while events := store.events(after=after):
        yield from events
        after = events[-1].commit_index


class Awaited:
    """An async store whose calls block, on a loop of its own, so that one client drives both."""

    def __init__(self, url, **options):
        self._store = AsyncBudgetStore(way_in(url, is_async=True), **options)
        self._runners = defaultdict(lambda: asyncio.Runner(loop_factory=_new_loop))

    @property
    def _runner(self):
        return self._runners[os.getpid()]  # no event loop survives a fork

    @property
    def engine(self):
        return self._store.engine

    def __getattr__(self, name):
        async def call(arguments, options):
            return await getattr(self._store, name)(*arguments, **options)

        return lambda *arguments, **options: self._runner.run(call(arguments, options))

    def __enter__(self):
        return self

    def __exit__(self, *_):
        with self._runner:
            self.close()


def _new_loop():
    # With epoll, a forked child's exit would unregister its parent's sockets.
    return asyncio.SelectorEventLoop(selectors.SelectSelector())


def blocking(url, **options):
    return BudgetStore(way_in(url), **options)


FACES = {"sync": blocking, "async": Awaited}
