"""A balance as the docs describe it. It imports nothing from the library.

Every lot is kept for good, and a charge is a list of single units, each naming the lot that paid.
"""

from dataclasses import dataclass, field
from math import inf


@dataclass(eq=False)
class Lot:
    name: str | None  # an allowance's period has none
    amount: int
    priority: int
    starts: float
    expires: float
    made: int
    per: str | None = None
    carried: int = 0
    revoked: bool = False
    units: list = field(default_factory=list)

    @property
    def left(self):
        return 0 if self.revoked else max(0, self.amount + self.carried - len(self.units))


@dataclass(eq=False)
class Unit:
    hold: object
    lot: Lot | None = None  # it is debt until a lot has paid


class Wallet:
    def __init__(self, now, calendar, open_holds):
        self.now, self.calendar = now, calendar
        self.open_holds = open_holds  # gives what each has reserved
        self.allowances = {}  # by period
        self.lots, self.units = [], []
        self.claims = []  # a hold, and a lot that lapsed while it was open
        self.alerts = []

    def _in_order(self, lots):
        return sorted(lots, key=lambda lot: (lot.priority, lot.expires, lot.made))

    def _counts(self, lot):
        return bool(self.allowances) if lot.name else lot.per in self.allowances

    def live(self):
        lots = (lot for lot in self.lots if lot.starts <= self.now < lot.expires and lot.left)
        return self._in_order(filter(self._counts, lots))

    def claimed(self, hold):
        return self._in_order(lot for claimant, lot in self.claims if claimant is hold)

    def debt(self):
        return [unit for unit in self.units if unit.lot is None]

    def funds(self):
        return sum(lot.left for lot in self.live())

    def reserved(self):
        return sum(self.open_holds().values())

    def available(self):
        return max(0, self.funds() - self.reserved() - len(self.debt()))

    def _pay(self, units, lots):
        for unit in units:
            if lot := next((lot for lot in lots if lot.left), None):
                unit.lot = lot
                lot.units.append(unit)

    def pay_debt(self):
        if self.allowances and (debt := self.debt()):
            self._pay(debt[: max(0, self.funds() - self.reserved())], self.live())

    def _period(self, per):
        """The allowance's lot for now, which is new unless this period has had one."""
        for lot in self.lots:
            if not lot.name and lot.per == per and lot.expires > self.now:
                return lot
        term = self.allowances[per]
        ends = self.calendar.window(per, self.now)[1] if per else inf
        self.lots.append(Lot(None, term.amount, term.priority, self.now, ends, self.now, per))
        return self.lots[-1]

    def follow(self, allowances):
        self.allowances, self.claims = allowances, self.claims if allowances else []
        for per, term in sorted(allowances.items(), key=str):
            lot = self._period(per)
            lot.amount, lot.priority = term.amount, term.priority
        self.pay_debt()

    def next_change(self):
        instants = (at for lot in self.lots for at in (lot.starts, lot.expires))
        return min((at for at in instants if at > self.now), default=inf)

    def wait(self, until):
        while (at := self.next_change()) <= until:
            self.now = at
            ended = (lot for lot in self.lots if lot.expires == at)
            for lot in sorted(ended, key=lambda lot: str(lot.per)):
                if not self._counts(lot):
                    continue
                self.claims += [(hold, lot) for hold in self.open_holds()]
                if not lot.name:
                    carried = min(lot.left, self.allowances[lot.per].rollover)
                    self._period(lot.per).carried = carried
                    lot.amount -= carried
            self.pay_debt()
        self.now = until

    def credit(self, name, amount, priority, starts, expires):
        self.lots.append(Lot(name, amount, priority, starts or -inf, expires or inf, self.now))
        self.pay_debt()

    def charge(self, hold, amount, held):
        """Settles a hold that had reserved `held`, and is no longer open."""
        claimed = self.claimed(hold)
        self.claims = [claim for claim in self.claims if claim[0] is not hold]
        if not self.allowances:
            return
        before, units = self.funds() - len(self.debt()), [Unit(hold) for _ in range(amount)]
        self.units += units
        self._pay(units[:held], claimed + self.live())
        self._pay(units[held:], claimed)
        self.pay_debt()
        after = self.funds() - len(self.debt())
        marks = {below for term in self.allowances.values() for below in term.alert_below}
        self.alerts += [(below, after) for below in marks if after <= below < before]

    def refund(self, hold, amount):
        mine = [unit for unit in reversed(self.units) if unit.hold is hold]
        for unit in sorted(mine, key=lambda unit: unit.lot is not None)[:amount]:
            self.units.remove(unit)
            if unit.lot and unit.lot.expires > self.now:
                unit.lot.units.remove(unit)
        self.pay_debt()
