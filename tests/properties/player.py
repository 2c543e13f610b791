"""Plays a history through the public API, and notes what each step answered."""

from contextlib import ExitStack, suppress
from dataclasses import asdict, fields
from datetime import timedelta
from itertools import count

import budgetstore
from budgetstore import BudgetExceededError, BudgetStore, BudgetStoreError, Denial
from budgetstore.testing import Clock
from budgetstore.values.paths import lineage_of, place_of
from tests.properties.histories import CHANGES

FOREVER = timedelta(days=365 * 100)  # outlasts every history, so no hold is ever reaped
BILLED = {"billed": "yes"}  # keeps the calls of `touch` out of reports


class Skipped(Exception):
    """The step needs a budget or a hold that this history never got."""


class Known(dict):
    def __missing__(self, name):
        raise Skipped


def figures(record):
    """A record as plain data. Lots are numbered as they are written, so their ids are left out."""
    return asdict(record, dict_factory=lambda items: {k: v for k, v in items if k != "id"})


def limits(terms):
    made = [getattr(budgetstore, kind)(amount, **options) for kind, amount, options in terms]
    return {"cost": made} if made else {}


class Player:
    """Two store handles on one database, so that each often remembers what is no longer so.

    `seen` counts what really happened, for a test to show that its histories were not empty.
    """

    def __init__(self, url, seen):
        self.clock, self.seen, self.cleanup = Clock(), seen, ExitStack()
        self.stores = [
            self.cleanup.enter_context(BudgetStore(url, clock=self.clock, default_ttl=FOREVER))
            for _ in range(2)
        ]
        self.paths, self.open, self.hold_ids, self.ids = Known(), Known(), Known(), count()
        self.saw_a_change = set()

    def play(self, history):
        with self.cleanup:
            answers = [self.answer(step) for step in history]
            problems = self.stores[0].verify().problems
        assert not problems, f"verify: {problems}"
        return answers

    def answer(self, step):
        self.clock.set(step.at)
        self.store = self.stores[step.handle]
        try:
            answer = getattr(self, step.call)(step.subject, **step.options)
        except BudgetExceededError as refusal:
            self.seen["refusal"] += 1
            denial = Denial(
                **{field.name: getattr(refusal, field.name) for field in fields(Denial)}
            )
            return {"error": "BudgetExceededError", **figures(denial)}
        except (BudgetStoreError, Skipped) as error:
            self.seen[step.call, type(error).__name__] += 1
            return {"error": type(error).__name__}
        self.seen[step.call] += 1
        if step.call in CHANGES:
            self.saw_a_change.update(self.open)
        return answer or {}

    def budget(self, path):
        return self.store.budget(self.paths[path])

    def request_id(self):
        return f"request-{next(self.ids)}"

    # Terms

    def define_plan(self, name, terms):
        self.store.define_plan(name, limits(terms))

    def create(self, path, **options):
        parent, _, name = path.rpartition("/")
        (self.budget(parent).child if parent else self.store.create_budget)(name, **options)
        self.paths[path] = path

    def set_calendar(self, path, **calendar):
        self.create(self.paths[path], if_exists="update", **calendar)

    def set_plan(self, path, plan, **options):
        self.budget(path).set_plan(plan, **options)

    def restart(self, path, plan, **options):
        self.budget(path).set_plan(plan, restart=True, event_id=self.request_id(), **options)

    def set_seats(self, path, seats):
        budget = self.budget(path)
        self.seen["fewer seats"] += seats < budget.snapshot().seats
        budget.set_seats(seats)

    def set_limits(self, path, terms):
        self.budget(path).set_limits(limits(terms))

    def credit(self, path, name, amount, **options):
        self.budget(path).credit("cost", amount, request_id=name, **options)

    def top_up(self, path, name, amount, per):
        self.budget(path).top_up("cost", amount, request_id=name, per=per)

    def revoke(self, path, name, **options):
        self.budget(path).revoke(name, **options)

    # Spending

    def consume(self, path, name, cost, also=()):
        decision = self.budget(path).consume({"cost": cost}, also=also, tags=BILLED)
        self.hold_ids[name] = decision.hold_id
        return {"warnings": [figures(warning) for warning in decision.warnings]}

    def record(self, path, name, cost, **options):
        budget = self.budget(path)
        decision = budget.record({"cost": cost}, request_id=name, tags=BILLED, **options)
        self.hold_ids[name] = decision.hold_id
        return {"owed": self.store.hold(decision.hold_id).owed}

    def spend(self, path, name, cost, also=(), how="spend"):
        hold = getattr(self.budget(path), how)({"cost": cost}, also=also, tags=BILLED)
        self.open[name], self.hold_ids[name] = hold, hold.id
        return {"valid_until": hold.valid_until, "warnings": list(map(figures, hold.warnings))}

    def reserve(self, path, name, cost, also=()):
        return self.spend(path, name, cost, also, how="reserve")

    def lease(self, path, name, cost, also=()):
        """A block waits for its inner hold, so a later step settles it, and never the timer."""
        block = {"cost": cost + 10}
        with self.budget(path).lease(block, ttl=FOREVER / 2, also=also, tags=BILLED) as lease:
            self.open[name] = lease.spend({"cost": cost})
        self.cleanup.callback(self.release_if_open, name)

    def grow(self, name, cost):
        if name in self.hold_ids:  # a lease's hold cannot grow
            self.open[name].grow({"cost": cost})

    def closing(self, name):
        hold = self.open[name]
        del self.open[name]
        self.seen["hold across a change"] += name in self.saw_a_change
        valid_until = getattr(hold, "valid_until", None)  # a lease's hold has none
        self.seen["hold across a reset"] += bool(valid_until and valid_until <= self.clock())
        return hold

    def commit(self, name, cost, **options):
        self.closing(name).commit({"cost": cost}, **options)

    def release(self, name):
        self.closing(name).release()

    def release_if_open(self, name):
        if name in self.open:
            self.open.pop(name).release()

    def refund(self, name, down_to):
        hold_id = self.hold_ids[name]
        self.store.correct(hold_id, {"cost": down_to}, event_id=self.request_id(), reason="refund")

    def free(self, path, cost):
        self.budget(path).free({"cost": cost}, request_id=self.request_id())

    # Reads

    def look(self, path):
        budget = self.budget(path)
        snapshot = figures(budget.snapshot())
        cost = snapshot.pop("resources").get("cost") or {}
        if balance := cost.get("balance"):
            self.seen["debt"] += balance["debt"] > 0
            self.seen["rollover"] += any(lot["carried"] for lot in balance["lots"])
        history = [figures(window) for window in budget.history("cost")]
        self.seen["ended window"] += len(history)
        self.seen["invoice line"] += sum(window["postpaid"] > 0 for window in history)
        return {**snapshot, **cost, "left": budget.remaining("cost"), "history": history}

    def balance(self, path):
        return figures(self.budget(path).balance("cost"))

    def report(self, path, since=None):
        rows = self.budget(path).spending(by=["day", "budget"], since=since, tags=BILLED)
        return {"rows": [figures(row) for row in rows]}

    def books(self, path):
        """What the calls' own events say was postpaid, beside what is to be billed."""
        budget, postpaid = self.budget(path), 0
        for event in self.store.events(budget=path, limit=10_000):
            lineage = lineage_of([place_of(each) for each in (event.budget, *event.also)])
            for draw in event.details.get("draws", ()):
                if lineage[draw["level"]].path == path and "postpaid:" in draw.get("lot", ""):
                    postpaid += draw["amount"]
        balance = budget.balance("cost")
        invoices = [period.postpaid for period in budget.history("cost") if period.postpaid]
        self.seen["invoice line"] += len(invoices)
        return {"postpaid": postpaid, "invoices": invoices, "running": balance.postpaid}

    def alerts(self, _):
        events = self.store.events(kind="threshold")
        self.seen["alert"] += len(events)
        return {"alerts": sorted(f"{e.budget} {sorted(e.details.items())}" for e in events)}

    # Calls that should change no figure

    def ping(self, path):
        self.budget(path).consume({"pings": 1})

    def credit_nothing(self, path):
        self.credit(path, self.request_id(), 0)

    def touch(self, path):
        self.ping(path)
        with suppress(BudgetStoreError):  # the budget may have no balance
            self.credit_nothing(path)

    def stumble(self, path, ahead):
        """A call from a clock that is ahead by more than the store tolerates, and a rewind."""
        now = self.clock()
        self.clock.set(now + timedelta(minutes=20) + ahead)
        self.ping(path)
        self.clock.set(now)
        self.budget(path).rewind()

    def reap(self, _):
        assert self.store.reap_expired() == 0

    def prune(self, _, before):
        self.seen["pruned hold"] += self.store.prune(before).holds
