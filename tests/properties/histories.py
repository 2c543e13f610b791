"""Seeded histories of a small subscription product. A history is a list of steps, as plain data.

Each step carries its own instant, so removing or adding one moves no other off its reset.
"""

from calendar import monthrange
from datetime import UTC, date, datetime, time, timedelta
from itertools import count
from random import Random
from typing import NamedTuple
from zoneinfo import ZoneInfo

ORG, ANN, BOB, OUTSIDER = BUDGETS = ("org", "org/ann", "org/bob", "pat")
PLANS = ("free", "pro", "max")
ZONES = ("UTC", "Asia/Kolkata", "America/New_York")
SECOND = timedelta(seconds=1)
LENGTHS = {"minute": 60, "hour": 3600, "day": 86_400, "week": 604_800}
LENGTHS |= {"month": 30 * 86_400, "year": 365 * 86_400}

# How often each kind of step is taken. The keys name methods of `Author`.
SPENDING = {"consume": 8, "hold": 8, "settle": 6, "refund": 3, "look": 4}
CHANGES = {"define_plan": 3, "set_plan": 4, "set_limits": 3, "set_calendar": 4}
EXTRAS = {"credit": 5, "revoke": 1, "top_up": 3, "overrun": 3, "grow": 1, "free": 1, "report": 1}


def spelled(*values, **options):
    named = (f"{name}={value}" for name, value in options.items())
    return ", ".join([*map(str, values), *named])


class Term(NamedTuple):
    """A `Limit`, `Allowance` or `Concurrent`, with just the options that are passed to it."""

    kind: str
    amount: int | None
    options: dict

    def __repr__(self):
        return f"{self.kind}({spelled(self.amount, **self.options)})"


class Step(NamedTuple):
    """At `at`, through store handle 0 or 1, call a method of `Player` on a budget, plan or hold."""

    at: datetime
    handle: int
    call: str
    subject: str
    options: dict

    def __repr__(self):
        call = f"{self.call}({spelled(self.subject, **self.options)})"
        return f"{self.at:%Y-%m-%d %H:%M:%S} store{self.handle} {call}".replace("+00:00", "Z")


class Author:
    """Writes a history without a database, so some of its steps will be refused.

    One history keeps to a few periods and kinds of limit, so that its steps meet each other.
    """

    allowances = (0, 20, 100, 100, 200, 300)
    periods = (  # a short one and a long one
        ("minute", "hour"),
        ("hour", "day"),
        ("day", "week"),
        ("day", "month"),
        ("month", "year"),
    )

    def __init__(self, seed):
        self.random = Random(seed)
        self.now = datetime(2030, 1, 1, tzinfo=UTC) + self.random.randrange(10**7) * SECOND
        self.steps, self.ids = [], count(1)
        self.open, self.settled = {}, {}  # the amount of each hold, by name
        self.purchases, self.appointments = [], []
        self.calendar, self.last_shared_change = {"tz": "UTC", "anchor": None}, None
        self.short, self.long = self.pick(*self.periods)
        self.length = LENGTHS[self.short] * SECOND
        self.haste = self.pick(1, 2, 5)  # with more, more steps fall in one period
        self.anns_plan = self.pick(*PLANS)
        self.shapes = self.choose_shapes()

    def write(self, length, weights):
        for plan in PLANS:
            self.define_plan(plan)
        for budget in BUDGETS:
            self.create(budget)
        # Each history favours some kinds of step, which finds more than an even mix does.
        favoured = [weight * self.pick(0.3, 1, 1, 3) for weight in weights.values()]
        for kind in self.random.choices(list(weights), favoured, k=length):
            self.wait()
            getattr(self, kind)()
        return self.steps

    def add(self, call, subject, **options):
        self.steps.append(Step(self.now, self.pick(0, 1), call, subject, options))

    # Choices

    def pick(self, *choices):
        return self.random.choice(choices)

    def chance(self, probability):
        return self.random.random() < probability

    def some(self, probability, **options):
        return {name: value for name, value in options.items() if self.chance(probability)}

    def budget(self):
        return self.pick(ANN, ANN, ANN, ANN, ANN, BOB, ORG, ORG)

    def cost(self):
        return self.pick(1, 10, 20, 30, 45, 60, 90)

    def plan(self):
        return self.pick(*PLANS, *PLANS, None)

    def choose_shapes(self):
        """The kinds and periods that this history's limits have."""
        others = [
            ("Allowance", {"per": self.long}),
            ("Allowance", {"per": self.pick(None, self.length * 2)}),
            ("Limit", {"per": self.short}),
            ("Limit", {"per": self.long}),
            ("Limit", {"per": self.pick(None, self.length * 2)}),
            (
                "Limit",
                self.pick({"rolling": self.length * 2}, {"per": self.long, "enforce": False}),
            ),
            ("Concurrent", {}),
        ]
        usual = (self.pick("Allowance", "Allowance", "Limit"), {"per": self.short})
        return [usual, *self.random.sample([shape for shape in others if shape != usual], 2)]

    def term(self, kind, shape):
        options = dict(shape)
        if isinstance(shape.get("per"), str):
            options |= self.some(0.1, **self.new_calendar())
        if kind == "Allowance":
            options |= self.some(0.4, priority=self.pick(10, 200), alert_below=(self.cost(),))
            if shape["per"]:
                options |= self.some(0.5, rollover=self.pick(0, 30, 500))
            return Term(kind, self.pick(*self.allowances), options)
        if kind == "Limit":
            options |= self.some(0.5, alert_at=(self.pick(20, 50), 100))
        return Term(kind, self.pick(50, 150, 300, 500), options)

    def terms(self):
        usual, *others = self.shapes
        shapes = [usual] * self.chance(0.8) + [shape for shape in others if self.chance(0.4)]
        return [self.term(*shape) for shape in shapes]

    def new_calendar(self):
        instant = self.pick(self.now, self.now - self.within(3), self.now + self.within(1))
        return {"tz": self.pick(*ZONES), "anchor": self.pick(instant, instant, instant.date())}

    # Time

    def within(self, periods):
        return self.random.randint(1, self.length * periods // SECOND) * SECOND

    def next_reset(self):
        """The next reset by the organisation's calendar, which most limits follow."""
        per = self.pick(self.short, self.short, self.short, self.long)
        zone, anchor = ZoneInfo(self.calendar["tz"]), self.calendar["anchor"] or date(2024, 1, 1)
        if not isinstance(anchor, datetime):
            anchor = datetime.combine(anchor, time(), zone)
        anchor, now = anchor.astimezone(zone), self.now.astimezone(zone)
        if per in ("month", "year"):
            resets = [
                anchor.replace(year, month, min(anchor.day, monthrange(year, month)[1]))
                for year in (now.year, now.year + 1)
                for month in (range(1, 13) if per == "month" else [anchor.month])
            ]
            reset = next(reset for reset in resets if reset > now)
        else:
            length = LENGTHS[per] * SECOND
            reset = now + length - (now - anchor) % length
        return max(reset.astimezone(UTC), self.now + SECOND)  # clocks go back in autumn

    def next_boundary(self):
        """A reset, or the next start, expiry or scheduled move."""
        ahead = [instant for instant in self.appointments if instant > self.now]
        return min(ahead) if ahead and self.chance(0.5) else self.next_reset()

    def appointment(self):
        self.appointments.append(self.pick(self.next_reset(), self.now + self.within(3)))
        return self.appointments[-1]

    def wait(self):
        gaps = {
            timedelta(0): 3 * self.haste,
            self.random.randint(1, 5) * SECOND: 6 * self.haste,
            self.within(1): 3,
            self.next_boundary() - self.now: 3,
            self.within(5): 1.5,
            min(self.within(400), timedelta(days=4000)): 0.5,  # well within the life of a hold
        }
        self.now += self.random.choices(list(gaps), list(gaps.values()))[0]

    def take_own_instant(self):
        """Definitions and calendar changes reach members by time, so a tie would have no order."""
        if self.last_shared_change == self.now:
            self.now += SECOND
        self.last_shared_change = self.now

    # Steps

    def create(self, budget):
        calendar = {}
        if budget == ORG:
            self.take_own_instant()
            calendar = self.some(0.3, **self.new_calendar())
            self.calendar |= calendar
        self.add(
            "create", budget, plan=self.anns_plan if budget == ANN else self.plan(), **calendar
        )

    def define_plan(self, plan=None):
        self.take_own_instant()
        self.add(
            "define_plan", plan or self.pick(*PLANS, *[self.anns_plan] * 3), terms=self.terms()
        )

    def set_plan(self):
        self.move(**({"at": self.appointment()} if self.chance(0.5) else {}))

    def move(self, **when):
        budget, plan = self.budget(), self.plan()
        if budget == ANN and plan:
            self.anns_plan = plan
        self.add("set_plan", budget, plan=plan, **when)

    def set_limits(self):
        kind, shape = self.pick(self.shapes[0], *self.shapes)
        term = Term(kind, None, shape) if self.chance(0.2) else self.term(kind, shape)
        self.add("set_limits", self.budget(), terms=[term])

    def set_calendar(self):
        self.take_own_instant()
        budget, calendar = self.pick(ORG, ORG, ORG, ANN), self.new_calendar()
        calendar = self.some(0.5, **calendar) or {"anchor": calendar["anchor"]}
        if budget == ORG:
            self.calendar |= calendar
        self.add("set_calendar", budget, **calendar)

    def change_terms(self):
        getattr(self, self.pick(*CHANGES))()

    def request(self, call, holds):
        name, cost = f"h{next(self.ids)}", self.cost()
        holds[name] = cost
        also = self.some(0.15, also=[self.pick(OUTSIDER, BOB)])
        self.add(call, self.budget(), name=name, cost=cost, **also)

    def consume(self):
        self.request("consume", self.settled)

    def hold(self):
        self.request(self.pick("spend", "spend", "reserve", "lease"), self.open)

    def settle(self, shares=(1, 1, 0.5, None), **options):
        if not self.open:
            return self.hold()
        name, share = self.pick(*self.open), self.pick(*shares)
        held = self.open.pop(name)
        if share is None:
            return self.add("release", name)
        self.settled[name] = int(held * share)
        return self.add("commit", name, cost=self.settled[name], **options)

    def overrun(self):
        self.settle(shares=(2, 5, 40), overage=self.pick("charge", "charge", "raise"))

    def grow(self):
        if self.open:
            self.add("grow", self.pick(*self.open), cost=self.cost())

    def refund(self):
        if self.settled:
            name = self.pick(*list(self.settled)[-4:])
            self.settled[name] //= self.pick(2, 1000)
            self.add("refund", name, down_to=self.settled[name])

    def free(self):
        self.add("free", self.budget(), cost=self.pick(1, 10, 20))

    def purchase(self, call, **options):
        budget, name = self.budget(), f"p{next(self.ids)}"
        self.purchases.append((budget, name))
        self.add(call, budget, name=name, amount=self.pick(25, 50, 200), **options)

    def credit(self):
        dates = {"starts": self.appointment()} if self.chance(0.2) else {}
        if self.chance(0.6):
            dates["expires"] = self.appointment() + (self.within(3) if dates else timedelta(0))
            if dates["expires"] <= dates.get("starts", self.now):
                del dates["starts"]
        self.purchase("credit", **dates, **self.some(0.4, priority=self.pick(10, 200)))

    def top_up(self):
        periods = [
            shape["per"] for kind, shape in self.shapes if kind == "Limit" and "per" in shape
        ]
        if periods:
            self.purchase("top_up", per=self.pick(*periods) or "lifetime")

    def revoke(self):
        if self.purchases:
            budget, name = self.pick(*self.purchases)
            self.add("revoke", budget, name=name)

    def look(self):
        self.add("look", self.budget())

    def report(self):
        self.add("report", self.budget(), **self.some(0.7, since=self.now - self.within(3)))

    def close_the_books(self):
        """Read everything, write to each budget so that no alert is still due, and read again."""
        self.wait()
        for call in ("look", "touch", "look"):
            for budget in BUDGETS:
                self.add(call, budget)
        self.add("report", ORG)
        self.add("alerts", ORG)
        return self.steps
