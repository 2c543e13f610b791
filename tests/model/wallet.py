"""A balance as the docs describe it. It imports nothing from the library.

Every lot is kept for good and every period is stepped through. A charge is a list of single units,
each naming the lot that paid, and so is what has been set aside for running calls.
"""

from contextlib import contextmanager
from dataclasses import dataclass, field
from math import inf


@dataclass(eq=False)
class Lot:
    name: str | None  # an allowance's period has none
    amount: int
    priority: int
    starts: float
    expires: float
    made: tuple  # when, and then the start of its period, which together give its age
    per: str | None = None
    carried: int = 0
    rollover: int = 0
    revoked: bool = False
    units: list = field(default_factory=list)

    @property
    def rank(self):
        return self.priority, self.expires, self.made

    @property
    def left(self):
        return 0 if self.revoked else max(0, self.amount + self.carried - len(self.units))


@dataclass(eq=False)
class Unit:
    hold: object
    lot: Lot | None = None  # it is debt until a lot has paid


@dataclass(eq=False)
class Aside:
    """What was set aside at one moment, and the holds that share it."""

    holds: list
    lots: list = field(default_factory=list)  # a lot for each unit, in the order of use

    def predates(self, lot):
        return all(hold.at < lot.starts for hold in self.holds)


class Wallet:
    def __init__(self, now, calendar, open_holds):
        self.now, self.calendar = now, calendar
        self.open_holds = open_holds  # gives what each has reserved
        self.allowances = {}  # by period
        self.lots, self.units, self.asides = [], [], []
        self.ended = []  # the lots that were live until they expired or reset
        # Pays for what no lot is charged with, such as a hold from before any allowance.
        self.gratis = Lot("gratis", 0, 0, -inf, -inf, ())
        self.armed, self.alerts = set(), []
        self.journaled = 0  # how many of the alerts a write must have journaled by now

    def _has_lapsed(self, lot):
        return lot.expires <= self.now or not (lot.name or lot.per in self.allowances)

    def live(self):
        lots = (x for x in self.lots if x.starts <= self.now and not self._has_lapsed(x) and x.left)
        return sorted(lots, key=lambda lot: lot.rank)

    def debt(self):
        return [unit for unit in self.units if unit.lot is None]

    def level(self):
        return sum(lot.left for lot in self.live()) - len(self.debt())

    def reserved(self):
        return sum(self.open_holds().values())

    def available(self):
        return max(0, len(self._unreserved()) - len(self.debt()))

    def spare(self, hold):
        """What has lapsed in a hold's favour, beyond what it and its fellows have reserved."""
        return sum(max(0, -self._short(aside)) for aside in self.asides if hold in aside.holds)

    def _short(self, aside):
        held = self.open_holds()
        return sum(held[hold] for hold in aside.holds) - len(aside.lots)

    def _set_aside_of(self, lot):
        return sum(aside.lots.count(lot) for aside in self.asides)

    def _free(self):
        """A lot for each live unit that is not set aside, in the order of use."""
        return [lot for lot in self.live() for _ in range(lot.left - self._set_aside_of(lot))]

    def _newcomers(self):
        """The open holds that nothing has been set aside for, as if they had an empty share."""
        return Aside([h for h in self.open_holds() if all(h not in a.holds for a in self.asides)])

    def _unreserved(self):
        wanted = sum(max(0, self._short(aside)) for aside in [*self.asides, self._newcomers()])
        free = self._free() if self.allowances else []
        return free[: max(0, len(free) - wanted)]

    def _pay(self, units, lots):
        """Pays as many units as it can, and takes them out of both lists."""
        while units and lots:
            unit, lot = units.pop(0), lots.pop(0)
            unit.lot = lot
            lot.units.append(unit)

    def _pay_from_aside(self, unit, aside, lot):
        """What was carried for a hold is spending of the period that ended, not of this one."""
        aside.lots.remove(lot)
        if lot.carried > 0 and aside.predates(lot):
            lot.carried -= 1
            lot = self.gratis
        self._pay([unit], [lot])

    def _lines(self):
        return {below for term in self.allowances.values() for below in term.alert_below}

    @contextmanager
    def _changing(self, arms=False):
        """After a change, frees what holds cannot need, pays debt, and gives the alerts."""
        known, before = self._lines(), self.level() if self.allowances else -inf
        yield
        self._tidy()
        self._pay(self.debt(), self._unreserved())
        level = self.level()
        self.armed |= {line for line in self._lines() - known if before > line}
        self.alerts += [(line, level) for line in self.armed & self._lines() if level <= line]
        spent = set() if arms else known - self.armed
        self.armed = {line for line in self._lines() - spent if level > line}

    def _tidy(self):
        self.asides = [aside for aside in self.asides if aside.holds]
        for aside in self.asides:
            lapsed = sorted(filter(self._has_lapsed, aside.lots), key=lambda lot: lot.rank)
            live = [lot for lot in aside.lots if not self._has_lapsed(lot)]
            aside.lots = lapsed + sorted(live, key=live.index)
            while self._short(aside) < 0 and not self._has_lapsed(aside.lots[-1]):
                aside.lots.pop()
        for lot in self.lots:
            if lot.expires > self.now:
                self._cap_carried(lot)

    def _cap_carried(self, lot):
        """What holds from before the period need is beyond its `rollover`."""
        if lot.carried > lot.rollover:
            needed = sum(a.lots.count(lot) for a in self.asides if a.predates(lot))
            lot.carried = min(lot.carried, lot.rollover + needed)

    def _set_aside(self):
        """Gives the open holds what they would draw if they settled in full just now."""
        self.asides.append(self._newcomers())
        for aside in self.asides:
            short = max(0, self._short(aside))
            aside.lots += self._free()[:short] if self.allowances else [self.gratis] * short

    def _pay_debt_from_what_was_lost(self):
        for aside in self.asides:
            for lot in [*aside.lots] if self.debt() else ():
                kept = 0 if self._has_lapsed(lot) else lot.left
                if self.debt() and lot is not self.gratis and self._set_aside_of(lot) > kept:
                    self._pay_from_aside(self.debt()[0], aside, lot)

    def _period(self, per, term):
        """The allowance's lot for now, which is new unless this period has had one."""
        for lot in self.lots:
            if not lot.name and lot.per == per and lot.expires > self.now:
                return lot
        starts, ends = self.calendar.window(per, self.now) if per else (self.now, inf)
        made = self.now, starts
        self.lots.append(Lot(None, term.amount, term.priority, self.now, ends, made, per))
        return self.lots[-1]

    def _carry(self, old, new, amount):
        """Moves units to another lot. Holds follow them if what stays behind is too little."""
        following = min(self._set_aside_of(old), old.left) - (old.left - amount)
        places = [(a, n) for a in self.asides for n, lot in enumerate(a.lots) if lot is old]
        for aside, n in places[::-1][: max(0, following)]:
            aside.lots[n] = new
        new.carried += amount
        old.carried -= amount

    def _lapse(self, lot):
        self.ended.append(lot)
        if not lot.name:
            term = self.allowances[lot.per]
            self._carry(lot, self._period(lot.per, term), min(lot.left, term.rollover))
        self.asides[-1].lots += [lot] * (lot.left - self._set_aside_of(lot))

    def _adopt(self, incoming):
        old, self.allowances = self.allowances, incoming
        leaving = [self._period(per, old[per]) for per in sorted(old.keys() - incoming, key=str)]
        for per, term in sorted(incoming.items(), key=str):
            lot = self._period(per, term)
            lot.amount, lot.priority, lot.rollover = term.amount, term.priority, term.rollover
            self._cap_carried(lot)
            for gone in leaving if per not in old else ():
                room = max(0, term.rollover - lot.carried)
                self._carry(gone, lot, max(0, min(gone.carried, gone.left, room)))
        for gone in leaving:
            gone.rollover = 0
            self._cap_carried(gone)

    def _step(self, at, incoming):
        """One moment: the starts, resets and expiries at `at`, and any change of allowances."""
        lots = [x for x in self.lots if at > self.now and not (x.revoked or self._has_lapsed(x))]
        ending = [lot for lot in lots if lot.expires == at and (lot.left or not lot.name)]
        starting = [lot for lot in lots if lot.starts == at]
        if incoming == self.allowances and not (incoming and (starting or ending)):
            self.now = at
            return
        had = {per: term.amount for per, term in self.allowances.items()}
        larger = any(term.amount > had.get(per, -1) for per, term in incoming.items())
        with self._changing(arms=larger or starting or any(not lot.name for lot in ending)):
            self._set_aside()
            self.now = at
            for lot in sorted(ending, key=lambda lot: str(lot.per)):
                self._lapse(lot)
            self._adopt(incoming)
            self._pay_debt_from_what_was_lost()

    def next_change(self):
        instants = (at for lot in self.lots for at in (lot.starts, lot.expires))
        return min((at for at in instants if at > self.now), default=inf)

    def wait(self, until, incoming=None):
        """Goes on to `until`, from when the allowances are `incoming` if that is given."""
        while (at := self.next_change()) < until:
            self._step(at, self.allowances)
        self._step(until, self.allowances if incoming is None else incoming)

    def credit(self, name, amount, priority, starts, expires):
        lot = Lot(name, amount, priority, starts or -inf, expires or inf, (self.now, self.now))
        with self._changing(arms=lot.starts <= self.now):
            self.lots.append(lot)
        self.journaled = len(self.alerts)

    def revoke(self, lot):
        with self._changing():
            lot.revoked = True
            for aside in self.asides:
                aside.lots = [each for each in aside.lots if each is not lot]

    def charge(self, hold, amount, held):
        """Settles a hold that had reserved `held`, and is no longer open."""
        units = [Unit(hold) for _ in range(amount)]
        reserved, overage = units[:held], units[held:]
        with self._changing():
            its_own = [aside for aside in self.asides if hold in aside.holds]
            for aside in its_own:
                while reserved and aside.lots:
                    self._pay_from_aside(reserved.pop(0), aside, aside.lots[0])
                aside.holds.remove(hold)
                while overage and self._short(aside) < 0:
                    self._pay([overage.pop(0)], aside.lots)
            self._tidy()
            for unpaid in (reserved, overage) if its_own and held and self.allowances else ():
                self._pay_from_what_lapsed(unpaid, hold.at)
            self._pay(reserved, self._free() if self.allowances else [])
            self.units += [unit for unit in units if unit.lot or self.allowances]
        if amount:
            self.journaled = len(self.alerts)

    def _pay_from_what_lapsed(self, units, at):
        """Pays from the lots that were live at `at` and have ended, but for what holds need."""
        for lot in sorted(self.ended, key=lambda lot: lot.rank):
            if units and max(lot.starts, lot.made[1]) <= at < lot.expires:
                for aside in self.asides:
                    while self._short(aside) < 0 and lot in aside.lots:
                        aside.lots.remove(lot)
                self._pay(units, [lot] * (lot.left - self._set_aside_of(lot)))

    def refund(self, hold, amount):
        mine = [unit for unit in reversed(self.units) if unit.hold is hold]
        with self._changing():
            for unit in sorted(mine, key=lambda unit: unit.lot is not None)[:amount]:
                self.units.remove(unit)
                if unit.lot and unit.lot.expires > self.now:
                    unit.lot.units.remove(unit)
