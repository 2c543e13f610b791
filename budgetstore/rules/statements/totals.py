"""Adding up many wallets' dated entries by period, for the credit report."""

from collections import Counter, defaultdict
from collections.abc import Iterator

from budgetstore.rules.statements import dating
from budgetstore.rules.statements.periods import Periods
from budgetstore.rules.statements.usage import Usage
from budgetstore.values.instants import BEGINNING
from budgetstore.vocabulary import LineKind


class Totals:
    def __init__(self, periods: Periods) -> None:
        self.periods, self.customers = periods, 0
        self._balance = self._deferred = 0  # now
        self._by_start: dict[int, Counter[str]] = defaultdict(Counter)

    def add(self, usage: Usage) -> None:
        self.customers += 1
        self._balance += usage.past.balance
        self._deferred += usage.past.deferred
        for entry, _ in dating.dated(usage, self._start_of):
            sums = self._by_start[self._start_of(entry.at)]
            sums[entry.kind] += entry.amount
            if entry.billed or entry.paid or entry.deferred:
                sums.update(billed=entry.billed, paid=entry.paid, deferred=entry.deferred)

    def _start_of(self, at: int) -> int:
        return self.periods.at(at)[0]

    def merge(self, other: "Totals") -> None:
        self._balance += other._balance
        self._deferred += other._deferred
        for start, sums in other._by_start.items():
            self._by_start[start].update(sums)

    def rows(self, now: int) -> Iterator[tuple[int, dict[str, int]]]:
        """Each period's start and figures, from `since` or the first entry up to `until` or now."""
        periods, every = self.periods, self._by_start
        balance = self._balance - sum(sums[kind] for sums in every.values() for kind in LineKind)
        deferred = self._deferred - sum(sums["deferred"] for sums in every.values())
        start = min(every, default=periods.until) if periods.since == BEGINNING else periods.since
        last = min(max([now, *every]), periods.until - 1)
        while start <= last:
            sums = every[start]
            kinds = {kind.value: sums[kind] for kind in LineKind}
            opening, balance = balance, balance + sum(kinds.values())
            deferred += sums["deferred"]
            money = {"paid": sums["paid"], "earned": sums["paid"] - sums["deferred"]}
            yield (
                start,
                {"opening": opening, **kinds, "closing": balance, **money, "deferred": deferred},
            )
            _, start = periods.at(start)
