"""What a store remembers, so that most writes need no read before them.

Memory is never trusted. A write decided from it is guarded, so a rollback, a restore or another
process only costs a retry. The values are immutable, so threads read them without a lock.
"""

from collections import OrderedDict
from collections.abc import Hashable, Mapping
from threading import RLock
from typing import Any, Generic, TypeVar

from msgspec.structs import replace

from budgetstore.models import REVISION
from budgetstore.rules.core.state import Account, Hold, Node
from budgetstore.rules.ledger.facts import Counters, Facts, KnownBudget
from budgetstore.rules.ledger.ledger import RECENT, Ledger
from budgetstore.rules.ledger.meters import Meter
from budgetstore.storage.calls import guards
from budgetstore.storage.connections import forks
from budgetstore.storage.sums.answering import SumCache
from budgetstore.values.units import NO_RESOURCES, Resources

T = TypeVar("T")

# The total weight that each of the three caches may reach. An account weighs 1, an open hold 4,
# and a budget a quarter for each counter.
CAPACITY = 32_768
_MOST_COUNTERS = 1_100  # for one resource; enough for the buckets of all its rolling limits
_MOST_ENDED = 64  # how many ended windows are kept, since open holds may still settle into them
_MOST_REPORTS, _MOST_FIGURES = 200, 1_000_000  # a figure takes about 120 bytes


class _Recent(Generic[T]):
    """The most recently stored values, up to a total weight of CAPACITY."""

    def __init__(self) -> None:
        self.values: OrderedDict[Any, T | None] = OrderedDict()
        self._weights: dict[Hashable, float] = {}
        self._total = 0.0

    def put(self, key: Hashable, value: T | None, weight: float = 1) -> None:
        """A value of None forgets the key."""
        values = self.values
        self._total -= self._weights.pop(key, 0)
        if value is None:
            values.pop(key, None)
            return
        values[key], self._weights[key] = value, weight
        self._total += weight
        values.move_to_end(key)
        while self._total > CAPACITY and values:
            self.put(next(iter(values)), None)


class Reports:
    """What large reports have worked out. Each use checks it against the journal first."""

    def __init__(self) -> None:
        self._lock, self._recent = RLock(), _Recent[Any]()

    def put(self, key: Hashable, value: object, figures: int) -> None:
        weight = CAPACITY * max(figures / _MOST_FIGURES, 1 / _MOST_REPORTS)
        with self._lock:
            self._recent.put(key, value if weight <= CAPACITY else None, weight)

    def copy(self) -> dict[Any, Any]:
        with self._lock:
            return dict(self._recent.values)


def _counters_to_keep(meter: Meter, now: int) -> Counters:
    """The meter's counters as written, less the windows that ended long ago."""
    counters = meter.written()
    if len(counters.by_key) == len(meter.stored):
        return counters
    ended = sorted(ends_at for ends_at, _, _ in counters.by_key if ends_at <= now)
    stale = [at for n, at in enumerate(ended[::-1]) if n >= _MOST_ENDED or at < now - RECENT]
    if not stale:
        return counters
    kept = {key: counter for key, counter in counters.by_key.items() if key[0] > stale[0]}
    return replace(counters, since=stale[0], by_key=kept)


class Memory(forks.PerProcess):
    def after_fork_in_child(self) -> None:
        self._lock = RLock()
        self.sum_cache = SumCache()
        self.reports = Reports()
        self._accounts = _Recent[Account]()
        self._holds = _Recent[Hold]()
        self._budgets = _Recent[KnownBudget]()
        self.facts = Facts(None, self._accounts.values, self._holds.values, self._budgets.values)

    def learn(self, facts: Facts) -> None:
        """Remember what was just read, and forget what was looked for and is not there."""
        with self._lock:
            # Never remember an incompatible schema, or calls would still fail after a migration.
            fence = facts.fence
            usable = fence is not None and fence.oldest_writer <= REVISION <= fence.revision
            self.facts.fence = fence if usable else None
            for key, account in facts.accounts.items():
                self._accounts.put(key, account)
            for hold_id, hold in facts.holds.items():
                self._holds.put(hold_id, hold if hold and hold.closed_at is None else None, 4)
            for budget_id, known in facts.budgets.items():
                if known is None:
                    self._budgets.put(budget_id, None)
                else:
                    self._put_budget(budget_id, known.node, known.counters)

    @property
    def units(self) -> Resources:
        return fence.units if (fence := self.facts.fence) else NO_RESOURCES

    def keep(self, ledger: Ledger, token: int) -> None:
        """Update memory with the changes that a ledger has just committed."""
        moved: dict[str, dict[str, Counters]] = {}
        for (budget_id, resource), meter in ledger.meters.items():
            moved.setdefault(budget_id, {})[resource] = _counters_to_keep(meter, ledger.now)
        with self._lock:
            for key in ledger.wanted.accounts:
                self._accounts.put(key, guards.written_account(ledger, key, token))
            for hold_id, hold in ledger.holds.items():
                is_open = hold.closed_at is None
                self._holds.put(hold_id, replace(hold, version=token) if is_open else None, 4)
            for place, known in ledger.seen_budgets.items():
                counters = moved.get(place.id, {})
                if place.id in ledger.nodes:
                    node = replace(ledger.nodes[place.id], version=token)
                    self._put_budget(place.id, node, counters)
                elif known is not None:
                    self._put_budget(place.id, known.node, counters)

    def _put_budget(self, budget_id: str, node: Node, counters: Mapping[str, Counters]) -> None:
        """Other resources' counters stay remembered while the budget's version is unchanged."""
        old = self._budgets.values.get(budget_id)
        if old is not None and old.node.version == node.version:
            counters = {**old.counters, **counters}
        kept, size = {}, 1
        for resource, each in counters.items():
            if len(each.by_key) <= _MOST_COUNTERS:
                kept[resource] = each
                size += 1 + len(each.by_key)
        self._budgets.put(budget_id, KnownBudget(node, kept), size / 4)
