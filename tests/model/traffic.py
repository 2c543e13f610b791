"""Random plans, customers and calls, in the model's words."""

from dataclasses import replace
from datetime import UTC, date, datetime
from itertools import count

from tests.model.customers import RESOURCES
from tests.model.terms import Calendar, Key, Term

HOUR, DAY = 3_600, 86_400
START = int(datetime(2027, 2, 25, 22, 40, tzinfo=UTC).timestamp())  # New York's clocks change soon
PLANS = ("free", "pro", "seat")
ROOTS = ("acme", "beta", "person")
PATHS = (*ROOTS, "acme/ann", "acme/bob", "acme/ann/bot", "beta/cy")
PAYERS = (*((path,) for path in PATHS), ("acme/bob", "person"), ("beta/cy", "acme/ann"))
CALENDARS = (
    Calendar(),
    Calendar("Asia/Kolkata", date(2027, 1, 31)),
    Calendar("America/New_York"),
    Calendar("America/New_York", datetime(2026, 12, 1, 15, 17, 23, tzinfo=UTC)),
)
CEILINGS = {
    Key("cost", "lifetime"): 400,
    Key("cost", "calendar", "minute"): 40,
    Key("cost", "calendar", "day"): 90,
    Key("cost", "calendar", "month"): 250,
    Key("cost", "calendar", "quarter"): 400,
    Key("cost", "first_use", 5 * HOUR): 70,
    Key("cost", "rolling", HOUR): 60,
    Key("cost", "rolling", DAY): 90,
    Key("cost", "concurrent"): 50,
    Key("runs", "concurrent"): 3,
    Key("runs", "lifetime"): 20,
    Key("cost", "calendar", "day", False): 30,
    Key("cost", "rolling", DAY, False): 30,
    Key("cost", "first_use", HOUR, False): 20,
}
ALLOWANCES = {Key("cost", "balance", per): n for per, n in (("day", 50), ("week", 90), (None, 60))}
USUAL = CEILINGS | ALLOWANCES


class Traffic:
    def __init__(self, random, model):
        self.random, self.model, self.choice = random, model, random.choice
        self.names = map("call-{}".format, count())
        self.admissions = ["consume", "reserve", "spend"]
        # A few kinds to a run, so that the same limits come, go and are overridden.
        self.keys = random.sample([*CEILINGS], random.randint(1, 5))
        self.keys += random.sample([*ALLOWANCES], random.randint(0, 3))
        self.payers = random.sample(PAYERS, random.randint(2, 6))

    def term(self, key):
        amount = int(USUAL[key] * self.choice([0.5, 1, 1, 2]))
        if key.kind != "balance":
            return Term(amount)
        rollover = self.choice([0, 15, 500]) if key.per else 0
        priority = self.choice([100, 100, 50])
        lines = self.choice([(20,), (20,), (20, 45), ()])
        return Term(self.choice([0, amount, amount, amount]), rollover, priority, lines)

    def plan(self):
        terms = {key: self.term(key) for key in self.keys if self.random.random() < 0.7}
        return terms, self.choice([None, *self.model.plans, *self.model.plans])

    def soon(self):
        """An instant to come, often the very one at which something changes."""
        now, budget = self.model.now, self.choice([*self.model.budgets.values()])
        edges = [budget.calendar.window(per, now)[1] for per in ("minute", "day", "day")]
        edges += [start + key.per for key, start in budget.sessions[-1:]]
        edges += [budget.wallets["cost"].next_change(), *(budget.move or ())[:1]]
        edges += [h.at + span for h in self.model.holds[-1:] for span in (HOUR, DAY)]
        steps = [now + step for step in (5, 70, 900, 2 * HOUR, 7 * HOUR)]
        return self.choice([at for at in edges + steps if now < at < now + 8 * DAY])

    def path(self):
        path = self.choice(self.choice(self.payers))
        return self.choice([path, path, path.partition("/")[0], self.choice(PATHS)])

    def _hold(self, *states):
        found = [(i, h) for i, h in self.model.by_id.items() if h.state in states and not h.pruned]
        return self.choice(found[-8:]) if found else (None, None)

    def admit(self):
        amounts = {"cost": self.random.randint(1, 25), **self.choice([{}, {"runs": 1}])}
        how, ttl = self.choice(self.admissions), self.choice([None, 60, 3 * HOUR])
        return "admit", how, self.choice(self.payers), amounts, ttl

    def grow(self):
        hold_id, hold = self._hold("open")
        return hold and ("grow", hold_id, {"cost": self.random.randint(1, 25)})

    def commit(self):
        hold_id, hold = self._hold("open", "reaped")
        if hold:
            cost = self.random.randint(0, hold.held["cost"] + self.choice([0, 0, 50]))
            overage = self.choice(["charge", "charge", "raise", "waive"])
            return "commit", hold_id, {**hold.held, "cost": cost}, overage
        return None

    def give_back(self):
        hold_id, hold = self._hold("open")
        return hold and ("give_back", hold_id, hold.captured)

    def refund(self):
        hold_id, hold = self._hold("settled")
        if hold and hold.charged["cost"]:
            cost = self.random.randrange(hold.charged["cost"])
            return "refund", hold_id, {**hold.charged, "cost": cost}
        return None

    def free(self):
        resource = self.choice(RESOURCES)
        amount = self.random.randint(1, 30 if resource == "cost" else 2)
        return "free", self.choice(self.payers), resource, amount

    def credit(self):
        starts = self.choice([None, None, self.soon()])
        expires = self.choice([None, self.soon(), self.soon(), self.model.now + 3 * DAY])
        if not (starts and expires and expires <= starts):
            amount, priority = self.random.randint(1, 60), self.choice([10, 100, 100, 200])
            lot = next(self.names), amount, priority, starts, expires
            return "credit", self.path(), "cost", *lot
        return None

    def revoke(self):
        budgets = self.model.budgets.items()
        lots = [(p, x.name) for p, b in budgets for x in b.wallets["cost"].lots[-4:] if x.name]
        return lots and ("revoke", *self.choice(lots))

    def set_limit(self):
        key = self.choice(self.keys)
        term = self.term(key)
        left_out = self.random.sample([*term.options], self.random.randint(0, 3))
        term = replace(term, **dict.fromkeys(left_out))
        return "set_limit", self.path(), key, self.choice([None, term, term])

    def set_plan(self):
        at = self.choice([None, self.soon()])
        return "set_plan", self.path(), self.choice([*PLANS, *PLANS, None]), at

    def suspend(self):
        paused = [path for path, budget in self.model.budgets.items() if budget.suspended]
        return ("suspend", paused[0], False) if paused else ("suspend", self.path(), True)
