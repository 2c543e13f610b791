"""A wallet's debt. Each unit has a number, so a refund can tell which lot paid for its hold's."""

from collections.abc import Iterable
from typing import NamedTuple

from budgetstore.rules.core.wallets import Wallet


class Payment(NamedTuple):
    """A lot paid the units of debt from `start` up to `end`."""

    lot: str
    amount: int  # less than that span, if refunds had cancelled some of it
    start: int
    end: int
    at: int


class Debt:
    def __init__(self, wallet: Wallet) -> None:
        self.amount = wallet.debt
        self.incurred = wallet.incurred  # the number of the next unit
        self.unpaid = list(wallet.unpaid)  # spans of units, oldest first
        self.made, self.undone = wallet.payments, wallet.undone  # of the stored payments
        self.payments: list[Payment] = []  # made since the wallet was stored

    def incur(self, amount: int) -> int:
        """Add to the debt, and give the number of the first new unit."""
        first = start = self.incurred
        self.incurred += amount
        self.amount += amount
        if self.unpaid and self.unpaid[-1][1] == first:
            start, _ = self.unpaid.pop()
        self.unpaid.append((start, self.incurred))
        return first

    def cancel(self, start: int, end: int) -> int:
        """Strike out these units, and say how many of them were still unpaid."""
        owed = self.amount
        self._owe(p for a, b in self.unpaid for p in ((a, min(b, start)), (max(a, end), b)))
        return owed - self.amount

    def _owe(self, spans: Iterable[tuple[int, int]]) -> None:
        self.unpaid = [(a, b) for a, b in spans if a < b]
        self.amount = sum(b - a for a, b in self.unpaid)

    def pay(self, lot_id: str, amount: int, at: int) -> None:
        """The oldest units are paid first."""
        start = end = self.unpaid[0][0]
        for first, last in self.unpaid:
            if amount > 0:
                end, amount = min(last, first + amount), amount - (last - first)
        self.payments.append(Payment(lot_id, self.cancel(start, end), start, end, at))

    def undo_payments_since(self, earlier: Wallet, payments: list[Payment]) -> int:
        """Owe the very units that these payments paid, so that refunds find them. Gives the sum."""
        paid = sum(payment.amount for payment in payments)
        if paid:
            owed = self.amount + paid
            self._owe([*earlier.unpaid, (earlier.incurred, self.incurred)])
            while self.amount > owed:  # a late figure has cancelled some meanwhile
                start, end = self.unpaid[-1]
                self.cancel(max(start, end - (self.amount - owed)), end)
            self.undone = (*self.undone, (earlier.payments, self.made))
        return paid
