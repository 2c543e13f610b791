"""A wallet's debt. Units are numbered, so a refund can tell which lots repaid its hold's debt."""

from collections.abc import Iterable
from typing import NamedTuple

from budgetstore.rules.core.wallets import Wallet


class Payment(NamedTuple):
    """One lot's payment of the units of debt numbered from `start` up to `end`."""

    lot: str
    amount: int  # less than `end - start` if refunds had cancelled some of those units
    start: int
    end: int
    at: int


class RefundedPayment(NamedTuple):
    """The part of a payment that a refund gave back to its lot."""

    lot: str
    amount: int
    paid_at: int
    admitted_at: int  # of the hold whose debt was paid


class Debt:
    def __init__(self, wallet: Wallet) -> None:
        self.amount = wallet.debt
        self.incurred = wallet.incurred  # the number that the next unit of debt will get
        self.unpaid = list(wallet.unpaid)  # ranges of unit numbers, oldest first
        self.made, self.undone = wallet.payments, wallet.undone  # stored payments: count, undone
        self.payments: list[Payment] = []  # the payments not yet stored
        self.refunded: list[tuple[int, int]] = []  # the units that this edit refunds, paid or not
        self.refunded_payments: list[RefundedPayment] = []

    def incur(self, amount: int) -> int:
        """Add to the debt, and return the number of the first new unit."""
        first = start = self.incurred
        self.incurred += amount
        self.amount += amount
        if self.unpaid and self.unpaid[-1][1] == first:
            start, _ = self.unpaid.pop()
        if start < self.incurred:
            self.unpaid.append((start, self.incurred))
        return first

    def cancel(self, start: int, end: int) -> int:
        """Cancel the units from `start` up to `end`, and return how many were still unpaid."""
        owed = self.amount
        self._owe(p for a, b in self.unpaid for p in ((a, min(b, start)), (max(a, end), b)))
        return owed - self.amount

    def _owe(self, spans: Iterable[tuple[int, int]]) -> None:
        self.unpaid = [(a, b) for a, b in spans if a < b]
        self.amount = sum(b - a for a, b in self.unpaid)

    def pay(self, lot_id: str, amount: int, at: int) -> None:
        """Record that a lot paid `amount` of the debt, oldest units first."""
        start = end = self.unpaid[0][0]
        for first, last in self.unpaid:
            if amount > 0:
                end, amount = min(last, first + amount), amount - (last - first)
        self.payments.append(Payment(lot_id, self.cancel(start, end), start, end, at))

    def undo_payments_since(self, earlier: Wallet, payments: list[Payment]) -> list[Payment]:
        """Owe again the units that these payments paid, except those that are `refunded`.

        Returns the payments, each with the amount that is owed again.
        """
        if not payments:
            return []
        owed = self.amount
        self._owe([*earlier.unpaid, (earlier.incurred, self.incurred)])
        for start, end in self.refunded:
            self.cancel(start, end)
        undone = []
        for payment in payments:
            spanned = (min(b, payment.end) - max(a, payment.start) for a, b in self.unpaid)
            amount = min(payment.amount, sum(units for units in spanned if units > 0))
            undone.append(payment._replace(amount=amount))
            owed += amount
        while self.amount > owed:  # release 0.2 did not list the units that it refunded
            start, end = self.unpaid[-1]
            self.cancel(max(start, end - (self.amount - owed)), end)
        self.undone = (*self.undone, (earlier.payments, self.made))
        return undone
