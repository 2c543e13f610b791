"""A store with some weeks of made-up customers, for `budgetstore console --demo`."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from itertools import count
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory
from typing import NamedTuple

from budgetstore import Allowance, Budget, BudgetStore, Concurrent, Consume, Limit, usd

DAYS = 36
DAY = timedelta(days=1)
MODELS = {"large": 5, "medium": 3, "small": 1, "embeddings": 1}  # by share of calls
FEATURES = ("chat", "search", "summaries", "agents")


class Customer(NamedTuple):
    name: str
    plan: str
    dollars_a_day: float
    days_into_month: int
    seats: int = 1
    teams: tuple[str, ...] = ()


CUSTOMERS = [
    Customer("Acme Anvils", "Team", 74, 22, 12, ("Research", "Sales", "Support")),
    Customer("Moon Cheese Mining", "Enterprise", 118, 17, teams=("Drilling", "Logistics")),
    Customer("Teleporting Teapots", "Enterprise", 86, 25),
    Customer("Upside Down Umbrellas", "Team", 47, 24, 6),
    Customer("Invisible Ink Printers", "Team", 38, 12, 8),
    Customer("Square Wheel Cycles", "Pro", 20, 26),
    Customer("Dragon Daycare", "Pro", 17, 23),
    Customer("Perpetual Motion Motors", "Pro", 14, 19),
    Customer("Cloud Knitting Co", "Pro", 9, 9),
    Customer("Left Sock Recovery", "Pro", 7, 14),
    Customer("Time Travel Tours", "Pro", 11, 6),
    Customer("Yeti Ice Delivery", "Pro", 5, 20),
    Customer("Waterproof Sponges", "Starter", 2.4, 24),
    Customer("Haunted House Movers", "Starter", 1.6, 21),
    Customer("Silent Alarm Clocks", "Starter", 0.9, 11),
    Customer("Unicorn Farriers", "Starter", 0.5, 16),
]


@contextmanager
def demo_store() -> Iterator[BudgetStore]:
    """The store is in a temporary file, which is removed on leaving."""
    with TemporaryDirectory(prefix="budgetstore-demo-") as folder:
        url = f"sqlite:///{Path(folder) / 'demo.db'}"
        _History(url).write()
        with BudgetStore(url) as store:
            yield store


class _History:
    """Lives through the past weeks on a clock of its own."""

    def __init__(self, url: str) -> None:
        self.end = datetime.now(UTC)
        self.now = self.end - DAYS * DAY
        self.store = BudgetStore(url, clock=lambda: self.now)
        self.random, self.numbers = Random(7), count(1001)

    def write(self) -> None:
        with self.store:
            self.store.migrate()
            self._define_plans()
            for customer in CUSTOMERS:
                self._sign_up(customer)
            for days_ago in range(DAYS - 1, -1, -1):
                for hours in (17, 9, 1):
                    self.now = self.end - days_ago * DAY - timedelta(hours=hours)
                    self._spend()
                self._support(days_ago)
            self._last_minutes()

    def _define_plans(self) -> None:
        store, burst = self.store, Concurrent(usd(150))
        store.define_resource("cost", currency="USD", decimals=9)
        store.define_plan("Starter", {"cost": Limit(usd(40), per="month")})
        store.define_plan("Starter", {"cost": Limit(usd(50), per="month", alert_at=(80, 100))})
        pro = Limit(usd(500), per="month", alert_at=(80, 100))
        store.define_plan("Pro", {"cost": pro, "tokens": Limit(20_000_000, per="day")})
        team = Allowance(usd(150), "month", rollover=usd(25), alert_below=[usd(100)], per_seat=True)
        store.define_plan("Team", {"cost": [team, burst]})
        enterprise = Allowance(usd(3000), per="month", postpaid=usd(1000))
        store.define_plan("Enterprise", {"cost": [enterprise, burst]})

    def _sign_up(self, customer: Customer) -> None:
        billing_day = (self.end - customer.days_into_month * DAY).date()
        budget = self.store.create_budget(
            customer.name, plan=customer.plan, seats=customer.seats, anchor=billing_day
        )
        for team in customer.teams:
            cap = usd(round(customer.dollars_a_day * 36 / len(customer.teams) / 50) * 50)
            budget.child(team, limits={"cost": Limit(cap, per="month", alert_at=(90,))})

    def _spend(self) -> None:
        random = self.random
        growth = 1.15 - 0.4 * (self.end - self.now) / (DAYS * DAY)
        busy = growth * (0.6 if self.now.weekday() >= 5 else 1.15)
        calls = []
        for customer in CUSTOMERS:
            paths = [f"{customer.name}/{team}" for team in customer.teams] or [customer.name]
            for path in paths:
                dollars = customer.dollars_a_day / 3 / len(paths) * busy * random.uniform(0.5, 1.5)
                amounts = {"cost": usd(f"{dollars:.4f}"), "tokens": round(dollars * 210_000)}
                calls.append(Consume(path, amounts, request_id=self._id(), tags=self._tags()))
        self.store.apply(calls)

    def _id(self) -> str:
        return f"req_{next(self.numbers)}"

    def _tags(self) -> dict[str, str]:
        [model] = self.random.choices([*MODELS], [*MODELS.values()])
        return {"model": model, "feature": self.random.choice(FEATURES)}

    def _support(self, days_ago: int) -> None:
        """What staff and the billing system did on one day."""

        def by(actor: str, reason: str, name: str = "Acme Anvils") -> Budget:
            return self.store.acting(actor, reason).budget(name)

        if days_ago == 12:
            limits = {"tokens": Limit(60_000_000, per="day")}
            by("sales", "Agreed for the spring launch").set_limits(limits)
        elif days_ago == 9:
            pack = by("billing", "Bought a pack")
            pack.credit("cost", usd(250), request_id="pack_2041", price=usd(250))
        elif days_ago == 4:
            goodwill, expiry = by("support", "Sorry for the outage"), self.now + 45 * DAY
            goodwill.credit("cost", usd(50), request_id="ticket_5113", expires=expiry)
        elif days_ago == 3:
            by("billing", "The card was declined", "Yeti Ice Delivery").suspend()
        elif days_ago == 2:
            leaving = by("support", "Asked to downgrade", "Left Sock Recovery")
            leaving.set_plan("Starter", at=self.end + 16 * DAY)

    def _last_minutes(self) -> None:
        """A refund, calls still in progress, and refusals of each kind."""
        store, research = self.store, self.store.budget("Acme Anvils/Research")
        self.now = self.end - timedelta(minutes=50)
        worst = {"cost": usd(12), "tokens": 2_500_000}
        with research.spend(worst, request_id="req_refunded", tags=self._tags()) as hold:
            hold.commit({"cost": usd("8.40"), "tokens": 1_764_000})
        self.now += timedelta(minutes=20)
        refunding = store.acting("support", "The answer was cut off")
        refunding.correct(hold.id, {"cost": usd("2.40")}, event_id="ticket_5140")
        research.reserve(worst, request_id="req_stuck", ttl=DAY, tags=self._tags())
        for path, dollars in (("Haunted House Movers", 60), ("Acme Anvils/Sales", 145)):
            self.now += timedelta(minutes=11)
            request_id = "req_refused" if "/" in path else self._id()
            store.apply([Consume(path, {"cost": usd(dollars)}, request_id=request_id)])
