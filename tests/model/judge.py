"""Each call on a budget, held against the model. It imports nothing from the library.

A method is given what the store answered. It fails if the docs rule that answer out, raises
`Refused` if the answer should have been an error, and otherwise goes on as the store did.
"""

from collections import Counter
from dataclasses import dataclass, field
from itertools import product
from math import inf

from tests.model.customers import Customers, Hold, lineages
from tests.model.model import require


@dataclass
class Seen:
    """An answer of the store's. Limits are named by scope and key."""

    wrote: bool = False
    error: str | None = None
    hold_id: str | None = None
    blockers: dict = field(default_factory=dict)  # with what each has remaining
    warnings: dict = field(default_factory=dict)
    realized: dict = field(default_factory=dict)


class Judge(Customers):
    def __init__(self, now):
        super().__init__(now)
        self.by_id, self.erased = {}, []

    def _wallets(self, hold):
        for scope in hold.scopes:
            for resource in hold.held:
                yield resource, self.budgets[scope].wallets[resource]

    def _use(self, hold, resources):
        for scope in hold.scopes:
            for resource in resources:
                self.budgets[scope].use(resource, hold.at)

    def _admits(self, seen, scopes, amounts, hold=None):
        require(not any(self.budgets[s].suspended for s in scopes), "BudgetSuspendedError")
        named = seen.blockers | seen.warnings
        rooms = {k: room for r in amounts for k, room in self.rooms(scopes, r, hold).items()}
        assert named.keys() <= rooms.keys(), "a limit that is not in force had a say"
        for (scope, key), room in rooms.items():
            asked = amounts[key.resource]
            if (scope, key) in named:
                assert room.least <= named[scope, key] <= room.most, (scope, key, room)
                assert named[scope, key] < asked
                assert key.enforced == ((scope, key) in seen.blockers)
            elif key.enforced or not seen.blockers:
                assert asked <= room.most, (scope, key, room)
        for scope, key in seen.blockers:
            if key.kind == "concurrent" and len(seen.blockers) == 1:
                others = self.reserving(scope, key.resource).keys() - {hold}
                assert all(other.until > self.now for other in others), "a slot has leaked"
        return not seen.blockers

    def admit(self, seen, how, paths, amounts, ttl):
        scopes = lineages(paths)
        expired = any(hold.state == "open" and hold.until <= self.now for hold in self.holds)
        if seen.blockers and expired and not self.budgets.keys() >= {*scopes}:
            return  # a refusal makes no child, and holds that it closed on the way stay open too
        with self.imagining(paths, keep=not seen.blockers):
            if not self._admits(seen, scopes, amounts):
                return
        hold = Hold(paths, self.now, Counter(amounts), self.now + (ttl or inf), how != "reserve")
        self.holds.append(hold)
        self.by_id[seen.hold_id] = hold
        self._use(hold, amounts)
        if how == "consume":
            self._settle(hold, hold.held, "settled")

    def grow(self, seen, hold_id, amounts):
        hold = self.by_id[hold_id]
        require(hold.state == "open")
        if self._admits(seen, hold.scopes, amounts, hold):
            hold.held += Counter(amounts)
        self._use(hold, amounts)

    def _settle(self, hold, charged, state):
        held = hold.held if hold.state == "open" else Counter()
        before, hold.charged, hold.state = hold.charged, Counter(charged), state
        for resource, wallet in self._wallets(hold):
            more = hold.charged[resource] - before[resource]
            if more < 0:
                wallet.refund(hold, -more)
            else:
                wallet.charge(hold, more, held[resource])
        for path, resource in product(hold.paths, hold.held):
            if (short := self.in_use(path, resource)) < 0:
                self.freed.append((path, resource, short))

    def commit(self, seen, hold_id, actual, overage):
        hold, actual = self.by_id[hold_id], Counter(actual)
        charged = actual if overage == "charge" else actual & hold.held
        for resource in hold.held:
            rooms = self.rooms(hold.scopes, resource, hold).items()
            rooms = [room for (_, key), room in rooms if key.enforced and key.kind != "concurrent"]
            least, most = (
                min([charged[resource], *(hold.takes(resource) + room[side] for room in rooms)])
                for side in (0, 1)
            )
            assert least <= seen.realized.get(resource, 0) <= most, rooms
        self._use(hold, [name for name in actual if actual[name] > hold.takes(name)])
        self._settle(hold, charged if overage == "waive" else actual, "settled")
        require(charged == actual, "ReservationExceededError")

    def give_back(self, _, hold_id, _captured):
        hold = self.by_id[hold_id]
        require(hold.state == "open")
        self._settle(hold, {}, "given back")

    def reap(self, hold_id):
        hold = self.by_id[hold_id]
        assert hold.state == "open" and hold.until <= self.now
        self._settle(hold, hold.held if hold.captured else {}, "reaped")

    def refund(self, _, hold_id, actual):
        self._settle(self.by_id[hold_id], actual, "settled")

    def free(self, _, paths, resource, amount):
        with self.imagining(paths):
            require(all(amount <= self.in_use(path, resource) for path in paths))
        self.freed += [(path, resource, amount) for path in paths]

    def credit(self, _, path, resource, *lot):
        with self.imagining([path], keep=True):
            wallet = self.budgets[path].wallets[resource]
            require(wallet.allowances, "InvalidInputError")
            wallet.credit(*lot)

    def revoke(self, _, path, name):
        wallets = self.budgets[path].wallets.values()
        [(wallet, lot)] = ((w, lot) for w in wallets for lot in w.lots if lot.name == name)
        wallet.revoke(lot)

    def _follow_now(self, path):
        """A hold of this very instant is the first use of a limit that has just come."""
        self.follow(self.budgets[path])
        if any(h.at == self.now and h.takes("cost") for h in self.under(path, "cost")):
            self.budgets[path].use("cost", self.now)

    def define_plan(self, name, terms, each_child):
        self.plans[name] = terms, each_child
        for path, budget in self.budgets.items():
            if budget.plan == name:
                self._follow_now(path)

    def set_limit(self, seen, path, key, term):
        with self.imagining([path], keep=seen.wrote):
            budget = self.budgets[path]
            if term and key in budget.own:
                term = term.over(budget.own[key])
            budget.own = {k: t for k, t in (budget.own | {key: term}).items() if t}
            self._follow_now(path)

    def set_plan(self, seen, path, name, at):
        with self.imagining([path], keep=seen.wrote):
            budget, later = self.budgets[path], at and at > self.now
            budget.move = (at, name) if later and name != budget.plan else None
            if not later:
                budget.plan = name
                self._follow_now(path)

    def suspend(self, seen, path, suspended):
        with self.imagining([path], keep=seen.wrote):
            self.budgets[path].suspended = suspended

    def erase(self, path):
        """What was spent still counts above, under a name that no call can give."""
        holds = [hold for hold in self.holds if path in hold.scopes]
        require(all(hold.state != "open" for hold in holds))
        gone = [each for each in self.budgets if path in lineages([each])]
        self.erased += [(each, self.budgets.pop(each)) for each in gone]

        def renamed(each):
            return f"{path.rpartition('/')[0]}/erased" if path in lineages([each]) else each

        for hold in holds:
            hold.paths, hold.state = [*map(renamed, hold.paths)], "erased"
            hold.scopes = lineages(hold.paths)
        self.freed = [(renamed(each), *what) for each, *what in self.freed]
