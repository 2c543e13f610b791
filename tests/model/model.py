"""What the store should answer, from a flat list of holds. It imports nothing from the library.

There are no counters: each figure is summed when it is needed. Time is in seconds, a scope is a
budget's path or a grant's name, and a grant's caps are lifetime limits on its scope.
"""

from collections import Counter
from contextlib import contextmanager
from dataclasses import dataclass, field

SECONDS = {"hour": 3_600, "day": 86_400, "lifetime": 10**12}


class Refused(Exception):
    """Its arguments are the answer that the store should give."""


def require(condition, error="InvariantError"):
    if not condition:
        raise Refused(error)


@dataclass(eq=False)
class Hold:
    request: tuple
    grant: str | None
    scopes: list[str]
    at: int
    held: dict
    until: int | None
    slot: str | None  # which figure a grant's one invocation counts in
    id: str = ""
    state: str = "open"
    captured: bool = False
    reaped: bool = False
    implied: bool = False  # nobody chose its deadline
    pruned: bool = False
    touched: int = 0
    committed: tuple | None = None
    realized: Counter = field(default_factory=Counter)
    unaccounted: Counter = field(default_factory=Counter)
    owed: Counter = field(default_factory=Counter)

    @property
    def given_back(self):
        return self.state in ("released", "reversed")

    @property
    def closed_by_capture(self):
        free = self.grant and not (self.held["cost"] or self.realized or self.unaccounted)
        return free and self.state == "reconciled" and not self.reaped

    def figures(self, resource):
        if resource == "invocations":
            return Counter([self.slot] if self.slot else [])
        reserved = self.held.get(resource, 0) if self.state == "open" else 0
        spent = {"consumed": self.realized[resource], "unaccounted": self.unaccounted[resource]}
        return +Counter(spent, reserved=reserved, owed=self.owed[resource])


class Books:
    """Limits, and how much of them the holds use."""

    def __init__(self, now):
        self.now = now
        self.holds = []
        self.limits = {}  # (scope, resource, per): (amount, percentages to alert at)
        self.opened = {}  # (scope, resource, per, window): the limit last in force there
        self.top_ups = Counter()
        self.alerts = []
        self.given = set()  # those that have not been armed again

    def used(self, scope, resource, per="lifetime", window=0):
        within = (h for h in self.holds if scope in h.scopes and h.at // SECONDS[per] == window)
        return sum((hold.figures(resource) for hold in within), Counter())

    def windows(self, scope, resource, at):
        """Each limit in force at `at`, as its key, its size and what is left of it."""
        for per, length in SECONDS.items():
            key = (scope, resource, per, at // length)
            limit = self.opened.get(key, self.limits.get(key[:3], [None])[0])
            if limit is not None:
                used, limit = self.used(*key), limit + self.top_ups[key]
                yield key, limit, max(0, limit - used["consumed"] - used["reserved"] - used["owed"])

    def open_windows(self, scope, resource, at):
        for key, limit, _ in list(self.windows(scope, resource, at)):
            if key[2] != "lifetime":
                self.opened[key] = limit - self.top_ups[key]

    def room(self, hold, resource):
        found = [w for scope in hold.scopes for w in self.windows(scope, resource, hold.at)]
        return min((left for _, _, left in found), default=10**9)

    def require_room(self, scopes, amounts, at):
        for scope in scopes:
            for resource, amount in sorted(amounts.items()):
                lefts = [left for _, _, left in self.windows(scope, resource, at)]
                if any(amount > left or not left for left in lefts):
                    raise Refused("denied", scope, resource)

    @contextmanager
    def changing(self, hold):
        """Whatever a step raises opens its windows, and may set off their alerts."""
        before = {name: hold.figures(name) for name in ("cost", "invocations", "tokens")}
        yield
        hold.touched = self.now
        for resource, old in before.items():
            new = hold.figures(resource)
            for scope in hold.scopes:
                used, was_used = (each["consumed"] + each["reserved"] for each in (new, old))
                if used > was_used or new["unaccounted"] > old["unaccounted"]:
                    self.open_windows(scope, resource, hold.at)
                if new["consumed"] > old["consumed"] or new["owed"] > old["owed"]:
                    self.alert(scope, resource, hold.at)

    def alert(self, scope, resource, at):
        for per, length in SECONDS.items():
            key = (scope, resource, per, at // length)
            amount, percentages = self.limits.get(key[:3], (None, ()))
            limit = amount if per == "lifetime" else self.opened.get(key)
            for percent in percentages if limit is not None else ():
                if self.reached(key, limit, percent) and (*key, percent) not in self.given:
                    self.alerts.append((*key, percent))
                    self.given.add((*key, percent))

    def reached(self, key, limit, percent):
        used = self.used(*key)
        return 100 * (used["consumed"] + used["owed"]) >= percent * (limit + self.top_ups[key])

    def arm(self, key):
        limit, percentages = self.limits[key[:3]]
        self.given -= {(*key, p) for p in percentages if not self.reached(key, limit, p)}

    def set_limit(self, scope, resource, per, amount, alert_at):
        key = (scope, resource, per, self.now // SECONDS[per])
        if self.limits.get(key[:3], (None, ())) == (amount, alert_at):
            return
        before = self.limits.get(key[:3], [None])[0]
        self.limits[key[:3]] = (amount, alert_at)
        if amount is not None and (before is None or amount > before):
            self.arm(key)
        if key in self.opened:
            self.opened[key] = amount
        self.open_windows(scope, resource, self.now)

    def top_up(self, scope, resource, per, amount):
        require(self.limits.get((scope, resource, per), [None])[0] is not None, "InvalidInputError")
        self.open_windows(scope, resource, self.now)
        self.top_ups[scope, resource, per, self.now // SECONDS[per]] += amount
        self.arm((scope, resource, per, self.now // SECONDS[per]))


class Model(Books):
    """The life of a hold."""

    def make_room(self, scopes, amounts, at, grant=None, sparing=None):
        """A budget with holds in its way closes those that have expired before it refuses."""
        while True:
            try:
                return self.require_room(scopes, amounts, at)
            except Refused as refusal:
                if refusal.args[0] != "denied" or refusal.args[1] == grant:
                    raise
                _, scope, resource = refusal.args
                needed = amounts[resource] or 1
                full = [w for w in self.windows(scope, resource, at) if needed > w[2]]
                key = max(full, key=lambda w: ((w[0][3] + 1) * SECONDS[w[0][2]], -w[2]))[0]
                due = [h for h in self.expired() if scope in h.scopes and h is not sparing]
                if not (due and self.used(*key)["reserved"]):
                    raise
                self.expire(due)

    def admit(self, request, grant, paths, amounts, ttl, *, never_refused=False):
        earlier = [hold for hold in self.holds if hold.request == request]
        require(all(h.given_back and not h.pruned for h in earlier), "DuplicateRequestError")
        names = [path.split("/") for path in paths[:1] + sorted(paths[1:])]
        scopes = [*{"/".join(each[: n + 1]): 0 for each in names for n in range(len(each))}]
        if grant:
            self.require_room([grant], {"invocations": 1}, self.now)
            scopes.insert(0, grant)
        if not never_refused:
            asked = {**amounts, "invocations": 1} if grant else amounts
            self.make_room(scopes, asked, self.now, grant)
        hold = Hold(request, grant, scopes, self.now, {}, ttl and self.now + ttl, None)
        self.holds.append(hold)
        with self.changing(hold):
            hold.held, hold.slot = dict(amounts), grant and "reserved"
        return hold

    def capture(self, hold):
        require(hold.state == "open" and not hold.captured)
        with self.changing(hold):
            hold.captured, hold.slot = True, hold.grant and "consumed"
            if hold.grant and not hold.held["cost"]:
                hold.state = "reconciled"

    def grow(self, hold, amounts):
        require(hold.state == "open" and not hold.grant)
        asked = {name: n for name, n in amounts.items() if n or not hold.held.get(name)}
        try:
            self.make_room(hold.scopes, asked, hold.at, sparing=hold)
        except Refused as refusal:
            if refusal.args[0] == "denied":
                hold.touched = self.now
            raise
        with self.changing(hold):
            hold.held = {r: hold.held.get(r, 0) + amounts.get(r, 0) for r in hold.held | amounts}

    def mark_reserved(self, hold, until):
        require(hold.state == "open")
        hold.until, hold.implied, hold.touched = until, False, self.now

    def release(self, hold, amounts):
        require(hold.state == "open" and not hold.captured)
        require(Counter(amounts) <= Counter(hold.held))
        with self.changing(hold):
            if Counter(amounts) == Counter(hold.held):
                hold.state, hold.slot = "released", hold.grant and "consumed"
            else:
                hold.held = {name: n - amounts.get(name, 0) for name, n in hold.held.items()}

    def reverse(self, hold):
        require(hold.state == "open" and not hold.captured)
        hold.state, hold.slot, hold.touched = "reversed", None, self.now

    def cancel_before_dispatch(self, hold):
        require((hold.state == "open" and hold.captured) or hold.closed_by_capture)
        hold.state, hold.slot, hold.touched = "reversed", None, self.now

    def withdraw(self, hold):
        if hold.reaped:
            hold.state = hold.state if hold.given_back else "reversed"
            hold.reaped, hold.slot, hold.touched = False, None, self.now
            hold.realized, hold.unaccounted, hold.owed = Counter(), Counter(), Counter()
        elif hold.captured and not hold.given_back:
            self.cancel_before_dispatch(hold)
        elif not hold.given_back:
            self.reverse(hold) if hold.grant else self.release(hold, hold.held)

    def reconcile(self, hold, actual):
        require((hold.state == "open" and hold.captured) or hold.reaped or hold.closed_by_capture)
        require(Counter(actual) <= Counter(hold.held))
        self.settle(hold, actual, "raise")

    def commit(self, hold, actual, overage):
        if hold.committed is None:
            if hold.state == "open" and not hold.captured:
                self.capture(hold)
            require(hold.state == "open" or hold.reaped or hold.closed_by_capture)
            if hold.closed_by_capture and not any(actual.values()):
                return
            hold.committed = Counter(actual), self.settle(hold, actual, overage)
        require(hold.committed[0] == Counter(actual))
        require(hold.committed[1] is None, hold.committed[1])

    def settle(self, hold, actual, overage):
        """Returns the error that follows the charge, if there is one."""
        actual, held, error = +Counter(actual), Counter(hold.held), None
        if hold.closed_by_capture and not actual:
            return None
        if actual.keys() - held.keys():
            actual = held | Counter({name: actual[name] for name in held})
            error, overage = "UnknownResourceError", "waive" if overage == "waive" else "raise"
        elif actual - held and overage != "charge":
            error = "ReservationExceededError"
        rivals = [h for h in self.holds if h.request == hold.request and not h.given_back]
        paid = hold.given_back and any(rival.captured for rival in rivals)
        for rival in rivals if hold.given_back and not paid else ():
            self.reverse(rival)
            rival.reaped = True
        covered = held if hold.state == "open" else hold.realized
        owing, hold.owed = hold.owed, Counter()  # a late figure replaces what a reaper left owed
        most = Counter({name: covered[name] + self.room(hold, name) for name in actual})
        hold.owed = owing
        wanted = Counter() if paid else actual if overage == "charge" else actual & held
        counted = wanted if paid or overage == "waive" else actual
        realized = wanted & most
        fits = hold.slot or (not paid and self.room(hold, "invocations"))
        with self.changing(hold):
            hold.realized, hold.unaccounted = realized, actual - realized
            hold.owed = counted - realized
            hold.slot = hold.grant and ("consumed" if fits else "unaccounted")
            hold.state, hold.captured, hold.reaped = "reconciled", True, False
        return error

    def correct(self, hold, actual):
        settled = hold.realized + hold.unaccounted
        require(hold.state != "open" and Counter(actual) <= settled)
        total = Counter({**settled, **actual})
        hold.owed -= settled - total
        hold.realized &= total
        hold.unaccounted, hold.touched = total - hold.realized, self.now

    def reap(self, hold, actual):
        if not hold.captured:
            self.capture(hold)
        self.settle(hold, actual, "raise")
        hold.reaped = True

    def expired(self):
        due = [h for h in self.holds if h.state == "open" and h.until and h.until <= self.now]
        return sorted(due, key=lambda hold: hold.until)

    def reap_expired(self):
        return self.expire(self.expired())

    def expire(self, due):
        for hold in due:
            if hold.grant or hold.captured:
                self.reap(hold, hold.held)
            else:
                self.release(hold, hold.held)
                hold.reaped = True
        return len(due)

    def reap_orphaned(self, known, age):
        due = [h for h in self.holds if h.state == "open" and h.at <= self.now - age]
        due = [hold for hold in due if hold.implied or (hold.until or 0) <= self.now]
        for hold in due:
            if hold in known or hold.captured:
                self.reap(hold, known.get(hold, hold.held))
            else:
                self.reverse(hold)
                hold.reaped = True
        return sum(not hold.given_back for hold in due), sum(hold.given_back for hold in due)

    def prune(self, before):
        kept = [hold for hold in self.holds if not hold.pruned]
        live = {hold.request for hold in kept if hold.state == "open" or hold.touched >= before}
        gone = [hold for hold in kept if hold.request not in live]
        for hold in gone:
            hold.pruned = True
        return gone
