"""A product with plans and credits, run on a store and on the model at once."""

from collections import Counter
from functools import partial
from random import Random

import pytest

import budgetstore as lib
from tests.model.calls import moment
from tests.model.customers import RESOURCES, lineages
from tests.model.judge import Judge
from tests.model.model import Refused
from tests.model.traffic import CALENDARS, DAY, PATHS, PLANS, ROOTS, START, Traffic
from tests.model.translation import command_for, declared_plan, judge_in_order, key_of, send

CALLS = {"admit": 22, "commit": 12, "grow": 4, "give_back": 2, "refund": 5, "free": 3}
CALLS |= {"credit": 6, "revoke": 2, "set_limit": 3, "set_plan": 3, "suspend": 1}
STEPS = {"call": 60, "batch": 6, "undone": 3, "wait": 14, "idle": 1, "revise": 3, "reap": 1}
STEPS |= {"prune": 1, "erase": 1}


def seconds(instant):
    return instant and int(instant.timestamp())


class Product:
    """Each of `writers` makes a context with a store in it. Given `commit=False`, it rolls back."""

    def __init__(self, seed, clock, reader, writers):
        self.random, self.model = Random(seed), Judge(START)
        self.traffic = Traffic(self.random, self.model)
        self.clock, self.reader, self.writers = clock, reader, writers
        self.read_to, self.alerts, self.done, self.log = 0, Counter(), Counter(), []
        clock.set(moment(START))

    def launch(self):
        for name in PLANS:
            self.define(name, *self.traffic.plan())
        for path in ROOTS:
            choices = PLANS, CALENDARS, [None, "seat"]
            self.create(path, *map(self.random.choice, choices))

    def create(self, path, plan, calendar, each_child=None):
        with self.writer() as store:
            store.create_budget(path, plan=plan, each_child=each_child, **vars(calendar))
        self.model.create(path, plan, calendar, each_child)

    def writer(self, **options):
        """Either handle, so that what each remembers is often stale."""
        return self.random.choice(self.writers)(**options)

    def run(self, steps):
        for step in self.random.choices([*STEPS], STEPS.values(), k=steps):
            try:
                getattr(self, step)()
                self.compare(self.reader, self.traffic.path())
                if self.random.random() < 0.8:
                    self._go_to(self.model.now + 1)
            except AssertionError as failure:
                failure.add_note("\n".join(["After, in seconds from the start:", *self.log]))
                raise

    def _note(self, *what):
        self.log.append(f"{self.model.now - START}: {what}")

    def _go_to(self, instant):
        self.model.wait(instant)
        self.clock.set(moment(instant))

    def new_events(self):
        """Also counts the alerts, but for those that an erasure journals under its new name."""
        events = self.reader.events(after=self.read_to, limit=10_000)
        self.read_to = events[-1].commit_index if events else self.read_to
        self.alerts.update(
            (event.budget, event.details["below"], event.details["balance"])
            for event in events
            if event.kind == "threshold" and "/erased-" not in event.budget
        )
        return events

    def _calls(self, most):
        """They are about different holds, as each is chosen before any is made."""
        names = self.random.choices([*CALLS], CALLS.values(), k=most)
        calls = filter(None, (getattr(self.traffic, name)() for name in names))
        calls = [*{call[1:3] if call[0] == "admit" else call[1]: call for call in calls}.values()]
        return {next(self.traffic.names): call for call in calls}

    def _judge(self, calls, results):
        answered = [*zip(calls.values(), results, strict=True)]
        for call, result in answered:
            self._note(*call, type(result).__name__, bool(result), getattr(result, "hold_id", ""))
            self.done[call[0]] += bool(result) and not isinstance(result, Exception)
        judge_in_order(self.model, answered, self.new_events())

    def call(self):
        calls = self._calls(1)
        with self.writer() as store:
            results = [send(store, command_for(call, name)) for name, call in calls.items()]
        self._judge(calls, results)

    def batch(self):
        calls = self._calls(5)
        self._note("a batch of", len(calls))
        with self.writer() as store:
            results = store.apply([command_for(call, name)() for name, call in calls.items()])
        self._judge(calls, results)

    def undone(self):
        """Calls in a transaction that is rolled back, of which the model is never told."""
        with self.writer(commit=False) as store:
            for name, call in self._calls(3).items():
                send(store, command_for(call, name))

    def wait(self):
        self._go_to(self.traffic.soon() - self.random.choice([0, 0, 1]))

    def idle(self):
        self._go_to(self.model.now + self.random.choice([2, 9, 33]) * DAY)

    def revise(self):
        while any(
            budget.history[-1][0] == self.model.now for budget in self.model.budgets.values()
        ):
            self._go_to(self.model.now + 1)  # terms that last no time at all may be passed over
        self.define(self.random.choice(PLANS), *self.traffic.plan())

    def define(self, name, terms, each_child):
        self._note("define", name, terms, each_child)
        with self.writer() as store:
            store.define_plan(name, declared_plan(terms), each_child=each_child)
        self.model.define_plan(name, terms, each_child)

    def reap(self):
        self._note("reap")
        self.reader.reap_expired()
        judge_in_order(self.model, [], self.new_events())
        assert not any(h.state == "open" and h.until <= self.model.now for h in self.model.holds)

    def prune(self):
        self._note("prune")
        self.reader.prune(moment(self.model.now - self.random.choice([0, DAY])))
        kept = {hold.hold_id for hold in self.reader.holds()}
        for hold_id, hold in self.model.by_id.items():
            hold.pruned = hold_id not in kept
            assert not (hold.pruned and hold.state == "open")

    def erase(self):
        children = [path for path in self.model.budgets if "/" in path]
        if not children:
            return
        path = self.random.choice(children)
        self._note("erase", path)
        erase = partial(self.reader.budget(path).erase, request_id=next(self.traffic.names))
        try:
            self.model.erase(path)
        except Refused:
            with pytest.raises(lib.InvariantError):
                erase()
        else:
            erase()

    def compare(self, store, path):
        try:
            with self.model.imagining([path]):
                self._compare(store.budget(path))
        except Refused:
            with pytest.raises(lib.NotFoundError):
                store.budget(path).snapshot()

    def _compare(self, budget):
        model, scopes, snapshot = self.model, lineages([budget.path]), budget.snapshot()
        ours = model.budgets[budget.path]
        assert snapshot.plan == ours.plan
        assert (seconds(snapshot.next_plan_at), snapshot.next_plan) == (ours.move or (None, None))
        assert bool(snapshot.suspended) == any(model.budgets[s].suspended for s in scopes)
        for resource in RESOURCES:
            figures, rooms = snapshot.resources.get(resource), model.rooms(scopes, resource)
            windows = [w for w in (figures.windows if figures else ()) if w.limit is not None]
            windows.sort(key=lambda window: -window.remaining)  # of two that overlap, the tighter
            windows = {(w.scope, key_of(resource, w, w.enforced)): w for w in windows}
            assert windows.keys() == rooms.keys()
            for name, room in rooms.items():
                assert room.least <= windows[name].remaining <= room.most, (name, room)
                assert room.resets_at in (None, seconds(windows[name].resets_at)), name
            enforced = [window.remaining for window in windows.values() if window.enforced]
            assert (figures and figures.remaining) == min(enforced, default=None)
        if (wallet := ours.wallets["cost"]).allowances:
            balance = snapshot.resources["cost"].balance
            lots = [(lot.request_id, lot.remaining) for lot in balance.lots]
            assert lots == [(lot.name, lot.left) for lot in wallet.live()], budget.path
            figures = wallet.available(), wallet.reserved(), len(wallet.debt())
            assert (balance.available, balance.reserved, balance.debt) == figures, budget.path

    def compare_all(self):
        budgets = self.model.budgets
        for path in sorted({*PATHS, *budgets}):
            self.compare(self.reader, path)
        assert {snapshot.path for snapshot in self.reader.snapshots()} == budgets.keys()
        everyone = [*budgets.items(), *self.model.erased]
        wallets = [(path, budget.wallets["cost"]) for path, budget in everyone]
        # A fall that time alone caused waits for the next write.
        least = Counter((path, *each) for path, w in wallets for each in w.alerts[: w.journaled])
        most = Counter((path, *each) for path, w in wallets for each in w.alerts)
        assert least <= self.alerts <= most, (least - self.alerts, self.alerts - most)
        assert self.reader.verify().problems == []
