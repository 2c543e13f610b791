"""A wallet as the docs describe it, with none of the store's shortcuts.

Time passes an hour at a time, every lot is kept for good, and debt is counted unit by unit.
"""

from dataclasses import dataclass, field
from math import inf

DAY = 24


@dataclass(eq=False)
class Lot:
    name: str | None
    amount: int
    priority: int
    starts: float
    expires: float
    used: int = 0
    revoked: bool = False

    @property
    def left(self):
        return 0 if self.revoked else max(0, self.amount - self.used)


@dataclass(eq=False)
class Unit:
    """One unit that a hold was charged. It is debt until a lot has paid for it."""

    lot: Lot | None = None


@dataclass(eq=False)
class Hold:
    held: int
    claims: list[Lot] = field(default_factory=list)
    units: list[Unit] = field(default_factory=list)


class Wallet:
    def __init__(self, daily, rollover, alert_below):
        self.daily, self.rollover, self.alert_below = daily, rollover, alert_below
        self.hour = self.carried = self.alerts = 0
        self.today = Lot(None, daily, 100, 0, DAY)
        self.lots, self.open, self.debt = [self.today], [], []

    def _in_order(self, lots):
        return sorted(lots, key=lambda lot: (lot.priority, lot.expires, self.lots.index(lot)))

    def live(self):
        return self._in_order(x for x in self.lots if x.left and x.starts <= self.hour < x.expires)

    def funds(self):
        return sum(lot.left for lot in self.live())

    def reserved(self):
        return sum(hold.held for hold in self.open)

    def available(self):
        return max(0, self.funds() - self.reserved() - len(self.debt))

    def _pay(self, unit, lots):
        unit.lot = next((lot for lot in lots if lot.left), None)
        if unit.lot:
            unit.lot.used += 1
        return unit.lot

    def _pay_debt(self):
        while self.debt and self.funds() > self.reserved():
            self._pay(self.debt.pop(0), self.live())

    def wait(self, hours):
        for _ in range(hours):
            self.hour += 1
            for hold in self.open:
                hold.claims += [lot for lot in self.lots if lot.expires == self.hour]
            if self.hour % DAY == 0:
                self.carried = min(self.today.left, self.rollover)
                self.today.amount -= self.carried
                self.today = Lot(None, self.daily + self.carried, 100, self.hour, self.hour + DAY)
                self.lots.append(self.today)
            self._pay_debt()

    def set_daily(self, daily):
        self.daily, self.today.amount = daily, daily + self.carried
        self._pay_debt()

    def credit(self, name, amount, priority, starts, expires):
        self.lots.append(Lot(name, amount, priority, starts or -inf, expires or inf))
        self._pay_debt()

    def revoke(self, name):
        next(lot for lot in self.lots if lot.name == name).revoked = True

    def spend(self, amount):
        if amount > self.available():
            return None
        self.open.append(Hold(amount))
        return self.open[-1]

    def commit(self, hold, actual):
        before = self.funds() - len(self.debt)
        self.open.remove(hold)
        hold.units = [Unit() for _ in range(actual)]
        for number, unit in enumerate(hold.units):
            reserved_for_it = self.live() if number < hold.held else []
            self._pay(unit, self._in_order(hold.claims) + reserved_for_it)
        self.debt += [unit for unit in hold.units if not unit.lot]
        self._pay_debt()
        self.alerts += self.funds() - len(self.debt) <= self.alert_below < before

    def refund(self, hold, amount):
        for _ in range(amount):
            unit = hold.units.pop()  # any that are unpaid are last
            if unit.lot is None:
                self.debt.remove(unit)
            elif unit.lot.expires > self.hour:
                unit.lot.used -= 1
        self._pay_debt()
