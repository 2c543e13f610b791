"""The command with which model metering finds a size of hold that fits."""

from collections.abc import Collection, Iterable, Mapping, Sequence

from budgetstore.errors import BudgetStoreError
from budgetstore.rules.core.lifecycle import added
from budgetstore.rules.core.state import COST, Node, Outcome
from budgetstore.rules.holds import reaping
from budgetstore.rules.holds.admission import Spend
from budgetstore.rules.ledger.ledger import Ledger
from budgetstore.rules.limits import capacity, refusals
from budgetstore.rules.limits.misspelling import reject_misspelling
from budgetstore.values.checks import Amounts
from budgetstore.values.limits import Concurrent
from budgetstore.values.paths import BudgetRef
from budgetstore.values.units import Resource

NANO_DOLLARS = Resource(decimals=9, currency="USD")


class CostUnitError(BudgetStoreError):
    """`cost` is not defined as nano-dollars. `unit` is None if it is not defined at all."""

    def __init__(self, unit: Resource | None) -> None:
        super().__init__(unit)
        self.unit = unit


class UncappedError(BudgetStoreError):
    """The budgets have limits, but none on a resource that the call draws."""

    def __init__(self, limited: list[str]) -> None:
        super().__init__(limited)
        self.limited = limited


class TrySpend(Spend):
    """A `Spend` whose refusal is raised and not journaled.

    It is admitted only if `spare` would still be free afterwards. `typed` are the resource names
    that a user chose, and so may have misspelt. If `drawn` names any resources, and the budgets
    have limits, one of those limits must be on a resource in `drawn`. `cost` must be defined as
    nano-dollars, or without `needs_unit` may be undefined.
    """

    is_a_try = True

    def __init__(
        self,
        budget: BudgetRef,
        amounts: Amounts,
        *,
        also: Iterable[BudgetRef],
        tags: Mapping[str, str],
        spare: Mapping[str, int],
        typed: Collection[str],
        drawn: Collection[str],
        needs_unit: bool,
    ) -> None:
        self._from_budget(budget, amounts, None, also)
        self._set_ttl_and_tags(None, tags)
        self.spare, self.typed, self.drawn = spare, typed, drawn
        self.needs_unit = needs_unit

    def decide(self, ledger: Ledger) -> Outcome:
        lineage = ledger.lineage(self.places, self.amounts, ledger.now)
        unit = ledger.units.get(COST)
        if unit != NANO_DOLLARS and (unit or self.needs_unit):
            raise CostUnitError(unit)
        reject_misspelling("amounts", lineage, self.typed, self.amounts)
        limited = _limited_resources(lineage)
        if limited and self.drawn and limited.isdisjoint(self.drawn):
            raise UncappedError(sorted(limited))
        if demand := added(self.amounts, self.spare) if self.spare else None:
            capacity.require_live(lineage, ledger.now)
            verdict = reaping.admit_making_room(ledger, self.places, lineage, demand, ledger.now)
            if verdict.blockers:
                raise refusals.error(verdict.blockers, ledger.units)
        return super().decide(ledger)


def _limited_resources(lineage: Sequence[Node]) -> set[str]:
    """The resources that have a limit or a balance. A limit on concurrency caps no spending."""
    return {
        resource
        for node in lineage
        for resource, limits in node.limits.items()
        if limits.keys() - {Concurrent.name}
    }
