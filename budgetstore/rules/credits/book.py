"""A wallet, open for change. It is all arithmetic: nothing here reads or writes the ledger."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

from msgspec.structs import replace

from budgetstore.rules.core import wallets
from budgetstore.rules.core.state import Details
from budgetstore.rules.core.wallets import Allowances, Lot, Wallet
from budgetstore.rules.credits import allowances
from budgetstore.values.checks import MAX_AMOUNT

_MOST_CLAIMED = 100  # lapsed lots that open holds may still draw on
_RESETS_STEPPED = 64  # one by one, while there is debt. Any more are taken together.


class Payment(NamedTuple):
    """A lot paid the units of debt from `start` up to `end`."""

    lot: str
    amount: int  # less than that span, if refunds had cancelled some of it
    start: int
    end: int


class Book:
    """`settled` and `reserved` are the budget's lifetime figures, before the step in hand."""

    def __init__(self, wallet: Wallet, settled: int, reserved: int) -> None:
        self.wallet, self.reserved = wallet, reserved
        self.now, self.used, self.incurred = wallet.as_of, wallet.used, wallet.incurred
        self.allowances = wallet.terms
        self.lots = {lot.id: lot for lot in wallet.lots}
        self.unpaid = list(wallet.unpaid)
        self.payments: list[Payment] = []
        if self.allowances:
            self.take(self.live(), settled - wallet.mark)

    def live(self) -> list[Lot]:
        """In the order of use."""
        return _ranked(
            lot for lot in self.lots.values() if wallets.is_live(lot, self.now, self.allowances)
        )

    @property
    def funds(self) -> int:
        return sum(lot.remaining for lot in self.live())

    @property
    def debt(self) -> int:
        return sum(end - start for start, end in self.unpaid)

    @property
    def unreserved(self) -> int:
        return max(0, self.funds - self.reserved)

    def change(self, lot: Lot, **fields: Any) -> None:
        self.lots[lot.id] = replace(lot, **fields)

    def take(self, lots: Iterable[Lot], amount: int) -> list[tuple[str, int]]:
        """Draw up to `amount` from these lots in turn, and say what each gave."""
        taken = []
        for lot in lots:
            if amount <= 0:
                break
            part = min(amount, lot.remaining)
            self.change(lot, used=lot.used + part, remaining=lot.remaining - part)
            self.used += part if self.now < lot.expires_at else 0
            taken.append((lot.id, part))
            amount -= part
        return taken

    def give_back(self, lot: Lot, amount: int) -> None:
        lot = replace(lot, used=lot.used - amount)
        if lot.expires_at <= self.now:
            self.change(lot, lapsed=lot.lapsed + amount)
            return
        self.used = max(0, self.used - amount)
        self.change(lot, remaining=lot.remaining + amount)
        if terms := self.allowances.get(lot.allowance or ""):  # perhaps lowered below what was used
            self._resize(self.lots[lot.id], terms.amount or 0)

    def claimed_by(self, admitted_at: int) -> list[Lot]:
        """The lots that lapsed while a hold of this age, which is still open, was open."""
        return _ranked(
            lot for lot in self.lots.values() if lot.claims and admitted_at < lot.expires_at
        )

    def reserve(self, admitted_at: int, change: int) -> None:
        self.reserved += change
        for lot in self.claimed_by(admitted_at):
            self.change(lot, claims=max(0, min(lot.claims + change, self.reserved)))

    def incur(self, amount: int) -> int:
        """Add to the debt, and give the number of the first new unit."""
        first = start = self.incurred
        self.incurred += amount
        if self.unpaid and self.unpaid[-1][1] == first:
            start, _ = self.unpaid.pop()
        self.unpaid.append((start, self.incurred))
        return first

    def cancel(self, start: int, end: int) -> int:
        """Strike out these units of debt, and say how many of them were still unpaid."""
        owed = self.debt
        parts = (p for a, b in self.unpaid for p in ((a, min(b, start)), (max(a, end), b)))
        self.unpaid = [(a, b) for a, b in parts if a < b]
        return owed - self.debt

    def pay_debt(self) -> None:
        if self.unpaid and self.allowances:
            self._pay(self.take(self.live(), min(self.debt, self.unreserved)))

    def _pay(self, taken: Iterable[tuple[str, int]]) -> None:
        """The oldest debt is paid first."""
        for lot_id, amount in taken:
            start = end = self.unpaid[0][0]
            for first, last in self.unpaid:
                if amount > 0:
                    end, amount = min(last, first + amount), amount - (last - first)
            self.payments.append(Payment(lot_id, self.cancel(start, end), start, end))

    def advance(self, to: int) -> None:
        """Let time pass, with no spending in it. Then `adopt` the allowances of that instant."""
        # Debt is paid by what was live on the way, even if that has since expired.
        for _ in range(_RESETS_STEPPED + 2 * len(self.lots)):
            if not self.unpaid or (at := wallets.next_change(self.lots.values(), self.now)) >= to:
                break
            self._jump(at)
            self.pay_debt()
        if to > self.now:
            self._jump(to)

    def _jump(self, to: int) -> None:
        ended = [lot for lot in self.lots.values() if self.now < lot.expires_at <= to]
        self.now = to
        for lot in ended:
            if lot.allowance and lot.allowance in self.allowances:
                self._renew(lot, lot.allowance)
            elif lot.allowance is None and self.allowances:
                self.change(lot, claims=self.reserved)

    def _renew(self, lot: Lot, name: str) -> None:
        """End an allowance's period and begin the current one, however many lay between."""
        terms, ended_at = self.allowances[name], lot.expires_at
        amount = terms.amount or 0
        starts_at, ends_at = allowances.period(terms, self.now, ended_at)
        if idle := allowances.periods_between(terms, ended_at, starts_at):
            granted = min(self._roll_over(lot, terms.rollover) + idle * amount, MAX_AMOUNT)
            lot = self._grant(name, ended_at, starts_at, granted)
            spare = idle * max(0, amount - self.reserved)
            self._pay(self.take([lot], min(self.debt, spare)))
            lot = self.lots[lot.id]
        carried = self._roll_over(lot, terms.rollover)
        self._resize(replace(self._grant(name, starts_at, ends_at, 0), carried=carried), amount)
        self.used = 0

    def _roll_over(self, lot: Lot, most: int) -> int:
        carried = min(lot.remaining, most)
        left = lot.remaining - carried
        self.change(lot, amount=lot.amount - carried, remaining=left, claims=self.reserved)
        return carried

    def _grant(self, name: str, starts_at: int, ends_at: int, amount: int) -> Lot:
        lot_id, priority = f"{name}@{starts_at}", self.allowances[name].priority
        age = self.wallet.serial
        lot = Lot(lot_id, priority, starts_at, amount, amount, ends_at, age, allowance=name)
        self.lots[lot_id] = lot
        return lot

    def _resize(self, lot: Lot, allowed: int) -> None:
        amount = max(min(allowed + lot.carried, MAX_AMOUNT), lot.used)
        self.change(lot, amount=amount, remaining=amount - lot.used)

    def adopt(self, in_force: Allowances) -> None:
        """Go by these allowances from now on. Each keeps what was used of its current period."""
        before, self.allowances = self.allowances, in_force
        current = {lot.allowance: lot for lot in self.lots.values() if self.now < lot.expires_at}
        for name, terms in in_force.items():
            lot = current.get(name)
            if lot is None or terms != before.get(name):
                _, ends_at = allowances.period(terms, self.now, lot.expires_at if lot else self.now)
                lot = lot or self._grant(name, self.now, ends_at, 0)
                lot = replace(lot, expires_at=ends_at, priority=terms.priority)
                self._resize(lot, terms.amount or 0)
        self.pay_debt()

    def details(self, settled: int) -> Details:
        """What a `balance` event records. `settled` is the lifetime figure after the step."""
        closed = [self.lots.pop(lot.id) for lot in self._finished()]
        before = set(self.wallet.lots)
        wallet = Wallet(
            self.wallet.serial + 1,
            self.now,
            settled,
            {name: terms.stored() for name, terms in self.allowances.items()},
            tuple(lot for lot in self.lots.values() if lot not in before),
            self.used,
            self.incurred,
            tuple(self.unpaid),
            self.wallet.payments + len(self.payments),
        )
        closed = [
            replace(lot, lapsed=lot.lapsed + lot.remaining, remaining=0, claims=0) for lot in closed
        ]
        details: Mapping[str, Any] = wallets.stored({"wallet": wallet, "closed": closed})
        return details

    def _finished(self) -> Iterator[Lot]:
        """The lots that nothing can draw on. An allowance's stays, to remember what was used."""
        claimed = 0
        for lot in sorted(self.lots.values(), key=lambda lot: -lot.expires_at):
            if self.now < lot.expires_at:
                if not (lot.remaining or lot.allowance):
                    yield lot
            elif lot.claims and lot.remaining and self.allowances and claimed < _MOST_CLAIMED:
                claimed += 1
            else:
                yield lot


def _ranked(lots: Iterable[Lot]) -> list[Lot]:
    return sorted((lot for lot in lots if lot.remaining), key=lambda lot: lot.rank)
