"""Budgets under plans, and the room that each limit has. It imports nothing from the library.

There are no counters: each figure is summed from the holds when it is needed. Where the docs leave
slack, room is a range, and the store may answer anywhere in it.
"""

from collections import Counter
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property, partial
from math import inf
from typing import NamedTuple

from tests.model.model import require
from tests.model.terms import Calendar, Key, Term
from tests.model.wallet import Wallet

RESOURCES = ("cost", "runs")


class Room(NamedTuple):
    least: float
    most: float
    resets_at: int | None = None


@dataclass(eq=False)
class Budget:
    plan: str | None
    calendar: Calendar
    each_child: str | None = None
    own: dict = field(default_factory=dict)
    move: tuple | None = None  # when, and to which plan
    suspended: bool = False
    history: list = field(default_factory=list)  # each instant, and the limits from then on
    sessions: list = field(default_factory=list)  # a limit's key, and when a window of it opened
    wallets: dict = field(default_factory=dict)

    @property
    def terms(self):
        return self.history[-1][1]

    def terms_before(self, instant):
        return next((terms for at, terms in reversed(self.history) if at < instant), {})

    def always_had(self, key, since):
        later = [terms for at, terms in self.history if at >= since]
        return all(key in terms for terms in [self.terms_before(since), *later])

    def windows(self, key, at):
        """Two from first use overlap if a hold from before the limit opened the earlier."""
        if key.kind == "calendar":
            return [self.calendar.window(key.per, at)]
        if key.kind != "first_use":
            return [(-inf, inf)]
        # A trial has the same windows as an enforced limit of its length.
        opened = (start for each, start in self.sessions if each[:3] == key[:3])
        return [(start, start + key.per) for start in opened if start <= at < start + key.per]

    def use(self, resource, at):
        for key in self.terms:
            if key.resource == resource and not self.windows(key, at):
                self.sessions.append((key, at))


@dataclass(eq=False)
class Hold:
    paths: list  # its budget, and those in its `also`
    at: int
    held: Counter
    until: float
    captured: bool
    state: str = "open"  # or settled, given back, erased, or reaped and awaiting a late figure
    pruned: bool = False
    charged: Counter = field(default_factory=Counter)  # what is realized, and what is owed

    @cached_property
    def scopes(self):
        return lineages(self.paths)

    def takes(self, resource):
        return self.held[resource] if self.state == "open" else self.charged[resource]


def lineages(paths):
    names = [path.split("/") for path in paths]
    return [*{"/".join(each[: n + 1]): 0 for each in names for n in range(len(each))}]


class Customers:
    def __init__(self, now):
        self.now, self.plans, self.budgets = now, {}, {}
        self.holds = []
        self.freed = []  # a path, a resource, and an amount, which a refund may undo

    def default_below(self, path):
        budget = self.budgets.get(path)
        return budget and (budget.each_child or self.plans.get(budget.plan, (None, None))[1])

    def create(self, path, plan=None, calendar=None, each_child=None):
        calendar = calendar or Calendar()
        if parent := path.rpartition("/")[0]:
            plan = plan or self.default_below(parent)
            calendar = calendar.under(self.budgets[parent].calendar)
        budget = self.budgets[path] = Budget(plan, calendar, each_child)
        for resource in RESOURCES:
            open_holds = partial(self.reserving, path, resource)
            budget.wallets[resource] = Wallet(self.now, calendar, open_holds)
        self.follow(budget)

    @contextmanager
    def imagining(self, paths, keep=False):
        """Children that first use would make exist inside, and stay if the call is kept."""
        made = []
        try:
            for path in lineages(paths):
                if path not in self.budgets:
                    require(self.default_below(path.rpartition("/")[0]), "NotFoundError")
                    self.create(path)
                    made.append(path)
            yield
            made = [] if keep else made
        finally:
            for path in made:
                del self.budgets[path]

    def follow(self, budget):
        terms = {**self.plans.get(budget.plan, [{}])[0]}
        terms |= {key: own.over(terms.get(key, Term(0))) for key, own in budget.own.items()}
        budget.history.append((self.now, terms))
        for resource, wallet in budget.wallets.items():
            allowances = {k.per: t for k, t in terms.items() if k[:2] == (resource, "balance")}
            wallet.wait(self.now, allowances)

    def wait(self, until):
        for budget in self.budgets.values():
            if budget.move and budget.move[0] <= until:
                (self.now, budget.plan), budget.move = budget.move, None
                self.follow(budget)
            for wallet in budget.wallets.values():
                wallet.wait(until)
        self.now = until

    def under(self, scope, resource):
        return [hold for hold in self.holds if scope in hold.scopes and resource in hold.held]

    def reserving(self, scope, resource):
        return {h: h.held[resource] for h in self.under(scope, resource) if h.state == "open"}

    def rooms(self, scopes, resource, hold=None):
        """The room in each limit, by scope and key, for a new request or for more on a hold."""
        found, at = {}, hold.at if hold else self.now
        for scope in scopes:
            budget = self.budgets[scope]
            for key in {key for _, terms in budget.history for key in terms}:
                if key.resource != resource or key.kind == "balance":
                    continue
                windows = budget.windows(key, at) or [(at, at + key.per)]
                if rooms := [*filter(None, (self._room(scope, key, at, *w) for w in windows))]:
                    least, most = min(r.least for r in rooms), min(r.most for r in rooms)
                    found[scope, key] = Room(least, most, min(rooms).resets_at)
            wallet = budget.wallets[resource]
            if wallet.allowances:
                room = wallet.available()
                found[scope, Key(resource, "balance")] = Room(room, room + wallet.spare(hold))
        return found

    def _room(self, scope, key, at, start, end):
        budget, resource = self.budgets[scope], key.resource
        kept = key.enforced and end <= self.now  # the limit that was in force at its end
        term = (budget.terms_before(end) if kept else budget.terms).get(key)
        if not (term or key in budget.terms):
            return None
        limit, holds = (term or budget.terms[key]).amount, self.under(scope, resource)

        def left(start, end):
            within = (h for h in holds if start <= h.at < end)
            return max(0, limit - sum(h.takes(resource) for h in within))

        def tightest(length, leniently=False):
            starts = {h.at for h in holds if at - length < h.at < at} | {at}
            # Spans from before the limit may not bind.
            if leniently and not budget.always_had(key, at):
                starts = {start for start in starts if start + length > self.now}
            return min((left(start, start + length) for start in starts), default=inf)

        if key.kind == "concurrent":
            return Room(*[max(0, limit - sum(self.reserving(scope, resource).values()))] * 2)
        if key.kind == "lifetime":
            limit += sum(n for p, r, n in self.freed if scope in lineages([p]) and r == resource)
            return Room(*[left(-inf, inf)] * 2)
        if key.kind == "rolling":
            longest = key.per + key.per // 60
            return Room(tightest(longest), tightest(key.per, leniently=True))
        most, is_open = left(start, end) if term else inf, budget.windows(key, at)
        return Room(left(start, end), most, end if is_open else None)

    def in_use(self, path, resource):
        """What the calls that named this very budget were charged, less what it has freed."""
        charged = sum(hold.charged[resource] for hold in self.holds if path in hold.paths)
        return charged - sum(n for *whose, n in self.freed if whose == [path, resource])
