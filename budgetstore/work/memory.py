"""What a handle remembers, so that most writes need no read before them.

Memory is never trusted. A write decided from it is guarded, so a rollback, a restore or another
process only costs a retry. Everything in it is immutable, so any thread may read it at any time.
"""

from collections import OrderedDict
from collections.abc import Callable
from threading import RLock
from typing import Generic, TypeVar

from msgspec.structs import replace

from budgetstore.models import REVISION
from budgetstore.rules.core.state import Account, Hold
from budgetstore.rules.ledger.facts import Counters, Facts, KnownBudget
from budgetstore.rules.ledger.ledger import RECENT, Ledger
from budgetstore.rules.ledger.meters import Meter
from budgetstore.storage.calls import guards
from budgetstore.storage.connections import forks
from budgetstore.storage.sums.answering import SumCache

T = TypeVar("T")

CAPACITY = 32_768  # accounts; a quarter as many open holds, and four times as many counters
_MOST_COUNTERS = 1_100  # of one resource: room for the buckets of as many limits as it can have
# Counters that have ended would pile up. The latest are kept, for the holds that are still open.
_MOST_ENDED = 64


class _Recent(Generic[T]):
    """The most recently stored values, up to a total weight."""

    def __init__(self, weigh: Callable[[T], float]) -> None:
        self.values: OrderedDict[str, T | None] = OrderedDict()
        self._weigh, self._weight = weigh, 0.0

    def put(self, key: str, value: T | None) -> None:
        values, old = self.values, self.values.get(key)
        if old is not None:
            self._weight -= self._weigh(old)
        if value is None:
            values.pop(key, None)
            return
        values[key] = value
        values.move_to_end(key)
        self._weight += self._weigh(value)
        while self._weight > CAPACITY and values:
            self.put(next(iter(values)), None)


def _budget_weight(known: KnownBudget) -> float:
    return (1 + sum([1 + len(each.by_key) for each in known.counters.values()])) / 4


def _trimmed(meter: Meter, now: int) -> Counters:
    counters = meter.written()
    if len(counters.by_key) == len(meter.stored):
        return counters
    ended = sorted(ends_at for ends_at, _, _ in counters.by_key if ends_at <= now)
    stale = [at for n, at in enumerate(ended[::-1]) if n >= _MOST_ENDED or at < now - RECENT]
    if not stale:
        return counters
    kept = {key: counter for key, counter in counters.by_key.items() if key[0] > stale[0]}
    return replace(counters, since=stale[0], by_key=kept)


class Memory:
    def __init__(self) -> None:
        self.after_fork_in_child()
        forks.watch(self)

    def after_fork_in_child(self) -> None:
        self._lock = RLock()
        self.drafts = SumCache()
        self._accounts = _Recent[Account](lambda _: 1)
        self._holds = _Recent[Hold](lambda _: 4)
        self._budgets = _Recent[KnownBudget](_budget_weight)
        self.facts = Facts(None, self._accounts.values, self._holds.values, self._budgets.values)

    def learn(self, facts: Facts) -> None:
        """Remember what was just read, and forget what was looked for and is not there."""
        with self._lock:
            # Remembering a schema that stops this code would keep it stopped after a migration.
            fence = facts.fence
            usable = fence is not None and fence.oldest_writer <= REVISION <= fence.revision
            self.facts.fence = fence if usable else None
            for key, account in facts.accounts.items():
                self._accounts.put(key, account)
            for hold_id, hold in facts.holds.items():
                self._holds.put(hold_id, hold if hold and hold.closed_at is None else None)
            for budget_id, known in facts.budgets.items():
                self._put_budget(budget_id, known)

    def keep(self, ledger: Ledger, token: int) -> None:
        """Remember what a write that has committed has made of the rows that it read."""
        moved: dict[str, dict[str, Counters]] = {}
        for (budget_id, resource), meter in ledger.meters.items():
            moved.setdefault(budget_id, {})[resource] = _trimmed(meter, ledger.now)
        with self._lock:
            for key in ledger.wanted.accounts:
                self._accounts.put(key, guards.written_account(ledger, key, token))
            for hold_id, hold in ledger.holds.items():
                is_open = hold.closed_at is None
                self._holds.put(hold_id, replace(hold, version=token) if is_open else None)
            for place, known in ledger.seen_budgets.items():
                counters = moved.get(place.id, {})
                if place.id in ledger.nodes:
                    node = replace(ledger.nodes[place.id], version=token)
                    self._put_budget(place.id, KnownBudget(node, counters))
                elif known is not None:
                    self._put_budget(place.id, KnownBudget(known.node, counters))

    def _put_budget(self, budget_id: str, known: KnownBudget | None) -> None:
        """Counters of other resources are kept for as long as the budget's version is the same."""
        if known is not None:
            old = self._budgets.values.get(budget_id)
            counters = known.counters
            if old is not None and old.node.version == known.node.version:
                counters = {**old.counters, **counters}
            kept = {name: c for name, c in counters.items() if len(c.by_key) <= _MOST_COUNTERS}
            known = KnownBudget(known.node, kept)
        self._budgets.put(budget_id, known)
