"""Random calls through two handles, with a moving clock, give what the model gives."""

from datetime import UTC, datetime, timedelta
from random import Random

import pytest

from budgetstore import Allowance, BudgetExceededError, BudgetStore
from budgetstore.testing import Clock
from tests.credits.wallet_model import Wallet

START = datetime(2030, 1, 1, tzinfo=UTC)
STEPS = 200
WEIGHTS = {"spend": 8, "commit": 7, "refund": 3, "credit": 3, "revoke": 1, "wait": 4, "resize": 1}


def moment(hour):
    return hour and START + timedelta(hours=hour)


class Run:
    def __init__(self, seed, stores, clock):
        self.random = random = Random(seed)
        self.stores, self.clock = stores, clock
        self.model = model = Wallet(random.choice([0, 10, 40]), random.choice([0, 15, 500]), 20)
        allowance = Allowance(model.daily, "day", rollover=model.rollover, alert_below=[20])
        stores[0].create_budget("acme", limits={"cost": allowance}).child("ann")
        self.open, self.settled, self.credits = [], [], []

    @property
    def store(self):
        """Either handle, so that what each remembers is often stale."""
        return self.random.choice(self.stores)

    def spend(self, _):
        amount = self.random.randint(1, 25)
        expected = self.model.spend(amount)
        try:
            hold = self.store.budget("acme/ann").spend({"cost": amount})
        except BudgetExceededError as refusal:
            assert (expected, refusal.remaining) == (None, self.model.available())
        else:
            assert expected
            self.open.append((expected, hold.id))

    def commit(self, _):
        if self.open:
            hold, hold_id = self.open.pop(self.random.randrange(len(self.open)))
            actual = self.random.randint(0, hold.held + self.random.choice([0, 0, 60]))
            self.store.attach(hold_id).commit({"cost": actual}, overage="charge")
            self.model.commit(hold, actual)
            self.settled.append((hold, hold_id))

    def refund(self, name):
        if self.settled:
            hold, hold_id = self.random.choice(self.settled[-4:])
            self.model.refund(hold, self.random.randint(0, len(hold.units)))
            self.store.correct(hold_id, {"cost": len(hold.units)}, event_id=name, reason="refund")

    def credit(self, name):
        choice, hour = self.random.choice, self.model.hour
        amount, priority = self.random.randint(0, 40), choice([10, 100, 100, 200])
        starts = choice([None, None, hour + 2])
        expires = choice([None, hour + 3, hour + 30, hour + 48 - hour % 24])
        self.model.credit(name, amount, priority, starts, expires)
        options = {"priority": priority, "starts": moment(starts), "expires": moment(expires)}
        self.store.budget("acme").credit("cost", amount, request_id=name, **options)
        self.credits.append(name)

    def revoke(self, _):
        if self.credits:
            name = self.random.choice(self.credits[-4:])
            self.model.revoke(name)
            self.store.budget("acme").revoke(name)

    def wait(self, _):
        self.model.wait(self.random.choice([1, 2, 5, 24, 100]))
        self.clock.set(moment(self.model.hour))

    def resize(self, _):
        self.model.set_daily(self.random.choice([0, 10, 40]))
        self.store.budget("acme").set_limits({"cost": Allowance(self.model.daily, "day")})

    def compare(self, store):
        model, balance = self.model, store.budget("acme").balance("cost")
        assert [(lot.request_id, lot.remaining) for lot in balance.lots] == [
            (lot.name, lot.left) for lot in model.live()
        ]
        figures = model.available(), model.reserved(), len(model.debt)
        assert (balance.available, balance.reserved, balance.debt) == figures


@pytest.mark.parametrize("seed", range(4))
def test_a_wallet_does_what_its_model_does(budget_url, tmp_path, seed):
    clock = Clock(START)
    options = {"clock": clock, "default_ttl": None}
    with BudgetStore(budget_url, **options) as store, BudgetStore(budget_url, **options) as other:
        run = Run(seed, [store, other], clock)
        for step, action in enumerate(run.random.choices([*WEIGHTS], WEIGHTS.values(), k=STEPS)):
            getattr(run, action)(f"step-{step}")
            run.compare(store)
            if step == STEPS // 2:
                assert store.verify().problems == []
                run.settled.clear()
                store.prune(clock())
        assert len(store.events(kind="threshold")) == run.model.alerts
        assert store.verify().problems == []
        store.export_to(tmp_path / "export.jsonl")
    with BudgetStore(f"sqlite:///{tmp_path}/copy.db", **options) as copy:
        copy.migrate()
        copy.import_from(tmp_path / "export.jsonl")
        run.compare(copy)
