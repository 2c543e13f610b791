"""A balance, as one of the bounds that a request has to fit."""

from budgetstore.rules.core.ledger import Ledger
from budgetstore.rules.core.meters import RESERVED, Meter, gauge_of
from budgetstore.rules.core.state import Node, Share
from budgetstore.rules.credits import keeping
from budgetstore.rules.limits.bound import Bound
from budgetstore.values.checks import MAX_AMOUNT
from budgetstore.values.instants import FOREVER
from budgetstore.values.vocabulary import Reason


class BalanceBound(Bound):
    """Its `limit` is what was drawn since the last reset, and what the live lots have left."""

    def __init__(self, ledger: Ledger, node: Node, meter: Meter) -> None:
        self._meter = meter
        self._wallet = wallet = keeping.present(ledger, node, meter)
        self.name = min(wallet.terms, key=lambda name: wallet.periods[name].expires_at)
        self.limit = min(wallet.used + wallet.funds, MAX_AMOUNT)
        self.valid_until = wallet.lapses_at

    def fits(self, amount: int) -> bool:
        wallet = self._wallet
        ceiling = wallet.mark + wallet.funds - wallet.debt - amount
        return self._meter.at_most(gauge_of(self._meter.lifetime), ceiling)

    def figures(self) -> Share:
        meter, wallet = self._meter, self._wallet
        drawn = wallet.used + meter.exact(keeping.settled(meter)) - wallet.mark
        return drawn, meter.exact(gauge_of(meter.lifetime, RESERVED)), 0, wallet.debt

    def resets_at(self, amount: int = 0) -> int:
        """When an allowance next grants something, or a credit starts."""
        wallet = self._wallet
        resets = [wallet.periods[name].expires_at for name, a in wallet.terms.items() if a.amount]
        starts = [lot.starts_at for lot in wallet.lots if lot.starts_at > wallet.as_of]
        return min([*resets, *starts], default=FOREVER)

    def retry_at(self, amount: int) -> int:
        """The first reset or start after which it would fit, if nothing else were spent."""
        return keeping.room_at(self._wallet, self._meter, amount)

    def reason(self, amount: int) -> Reason:
        """No request is too large for good, since credit can be bought."""
        drawn, _, _, debt = self.figures()
        return Reason.EXHAUSTED if drawn + debt + amount > self.limit else Reason.IN_FLIGHT
