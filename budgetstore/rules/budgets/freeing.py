"""The command that lowers lifetime usage without a hold, as when stored bytes are deleted."""

from collections.abc import Iterable, Sequence

from budgetstore.errors import BudgetOverflowError, InvariantError, stated
from budgetstore.rules import posting
from budgetstore.rules.core.state import Outcome, Share, accounts_of
from budgetstore.rules.holds.request import also_places, check_size
from budgetstore.rules.ledger.command import BudgetCommand
from budgetstore.rules.ledger.ledger import Ledger
from budgetstore.rules.ledger.meters import Meter
from budgetstore.rules.limits import alerts, stock
from budgetstore.values import checks, limit_names
from budgetstore.values.checks import MAX_AMOUNT, Amounts
from budgetstore.values.paths import BudgetRef, Place, lineage_of
from budgetstore.vocabulary import EventKind, Period

_LIFETIME_LIMITS = {Period.LIFETIME.value, limit_names.TRIAL + Period.LIFETIME}


class Free(BudgetCommand):
    """The command for `budget.free`. It raises InvariantError for more than is in use."""

    def __init__(
        self,
        budget: BudgetRef,
        amounts: Amounts,
        *,
        request_id: str,
        also: Iterable[BudgetRef] = (),
    ) -> None:
        self._set_target(budget)
        self.request_id = checks.text("request_id", request_id)
        self.event_id = f"budget:{self.place.id}:free:{self.request_id}"
        self.amounts = checks.amounts("amounts", amounts)
        self.places = (self.place, *also_places(self.place, also))
        check_size(self.places, len(self.amounts))
        self.accounts = accounts_of(None, self.places)

    @property
    def counters(self) -> int:
        return len(lineage_of(self.places)) * len(self.amounts)

    def decide(self, ledger: Ledger) -> Outcome:
        kind, now = EventKind.FREE, ledger.now
        recorded = ledger.find_event(self.event_id, self.account)
        lineage = ledger.lineage(self.places, self.amounts, now)
        also = [place.path for place in self.places[1:]]
        if recorded is not None:
            said = recorded.kind, recorded.details.get("amounts"), recorded.details.get("also", [])
            return posting.replay(ledger, recorded, same=said == (kind, self.amounts, also))
        freed: dict[str, Share] = {}
        for resource, amount in self.amounts.items():
            meters = [ledger.meter(node.place, resource, now) for node in lineage]
            freed[resource] = share = self._share(ledger, meters, amount)
            for node, meter in zip(lineage, meters, strict=True) if amount else ():
                stock.free(ledger, node, meter, share)
        details = stock.event_details(freed) | ({"also": also} if also else {})
        if self.place not in self._above:
            its_meters = (ledger.meter(self.place, resource, now) for resource in self.amounts)
            details |= stock.own_use_to_record(ledger, its_meters)
        event = ledger.add_event(kind, self.event_id, self.place, details)
        for node in lineage:
            for resource in filter(self.amounts.__getitem__, self.amounts):
                alerts.rearm(ledger, node, resource, _LIFETIME_LIMITS, self.event_id)
        return Outcome(event)

    @property
    def _above(self) -> set[Place]:
        return {ancestor for place in self.places for ancestor in place.ancestors}

    def _share(self, ledger: Ledger, meters: Sequence[Meter], amount: int) -> Share:
        """Split `amount` into owed, which is freed first, and consumed. Raise if it is too much."""
        above = self._above
        usages = [
            stock.in_use(meter) if meter.place in above else stock.own_use(ledger, meter)
            for meter in meters
        ]
        owed = max(0, min(amount, *(usage[3] for usage in usages)))
        for meter, usage in reversed([*zip(meters, usages, strict=True)]):
            if amount - owed > max(0, usage[0]):
                unit = ledger.units.of(meter.resource)
                in_use, asked = stated(unit, max(0, usage[0]) + owed, amount)
                raise InvariantError(
                    f"{meter.place.path!r} itself has {in_use} of "
                    f"{meter.resource!r} in use, so {asked} cannot be freed; "
                    "free it on the budget that consumed it"
                )
            total = meter.get(stock.TOTAL_FREED)
            if total and meter.read(total).used + amount > MAX_AMOUNT:
                raise BudgetOverflowError(meter.resource)
        return amount - owed, 0, 0, owed
