"""A prepaid balance, checked like any other limit that a request must fit."""

from budgetstore.rules.core import wallets
from budgetstore.rules.core.state import Node, Share
from budgetstore.rules.credits import journal, rewinding
from budgetstore.rules.credits.wallet import resets
from budgetstore.rules.ledger.ledger import Ledger
from budgetstore.rules.ledger.meters import (
    LIFETIME_RESERVED,
    LIFETIME_SETTLED,
    LIFETIME_USED,
    Meter,
)
from budgetstore.rules.limits.kinds.bound import Bound, reason_for
from budgetstore.values.instants import FOREVER
from budgetstore.vocabulary import Reason

_CHANGES_FORESEEN = 12  # how many resets, starts and expiries `retry_at` looks ahead


class BalanceBound(Bound):
    """A wallet as a limit. Its window is the period of whichever allowance resets next."""

    def __init__(self, ledger: Ledger, node: Node, meter: Meter) -> None:
        self._ledger, self._meter = ledger, meter
        self._wallet = wallet = node.wallets[meter.resource]
        if wallet.as_of > ledger.now:
            rewinding.require_not_ahead(wallet, node.place, meter.resource, ledger.now)
        self._period = period = wallet.next_to_reset
        self.name, self.starts_at = period.allowance or "", period.starts_at
        self.limit, self.valid_until = wallet.limit, wallet.lapses_at

    def fits(self, amount: int) -> bool:
        return self._meter.at_most(LIFETIME_USED, self._wallet.ceiling - amount)

    def figures(self) -> Share:
        """This period's figures. Holds that expired lots will pay for are not in `reserved`."""
        meter, wallet = self._meter, self._wallet
        drawn = self._period.drawn + meter.exact(LIFETIME_SETTLED) - wallet.mark
        reserved = meter.exact(LIFETIME_RESERVED) - wallet.reserved_outside_period
        return drawn, reserved, 0, wallet.debt

    def resets_at(self, amount: int = 0) -> int:
        """When the period ends or, if the wallet never resets, when its next credit starts."""
        if self._period.expires_at < FOREVER:
            return self._period.expires_at
        starts = (lot.starts_at for lot in self._wallet.lots)
        return min((at for at in starts if at > self._wallet.as_of), default=FOREVER)

    def retry_at(self, amount: int) -> int:
        """The first reset or start of a credit after which `amount` fits, if nobody spends."""
        wallet = self._wallet
        granted = sum((terms.amount or 0) + terms.rollover for terms in wallet.terms.values())
        if amount > granted + sum(lot.remaining for lot in wallet.lots if not lot.allowance):
            return FOREVER
        editor = journal.open_wallet(self._ledger, self._meter)
        for _ in range(_CHANGES_FORESEEN):
            at = wallets.next_change(editor.lots.values(), editor.as_of)
            if at == FOREVER:
                break
            resets.advance(editor, at)
            if editor.unreserved - editor.debt.amount >= amount:
                return at
        return FOREVER

    def reason(self, amount: int) -> Reason:
        drawn, _, _, debt = self.figures()
        return reason_for(amount, self.limit, drawn, debt, is_balance=True)
