"""A mutable copy of a wallet, for making changes. Nothing here reads or writes the ledger."""

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from budgetstore.rules.core import wallets
from budgetstore.rules.core.entries import Entry
from budgetstore.rules.core.state import Details
from budgetstore.rules.core.wallets import Allowances, Earmark, Lot, Wallet
from budgetstore.rules.credits.wallet import lots
from budgetstore.rules.credits.wallet.bookkeeping import Entries
from budgetstore.rules.credits.wallet.debt import Debt
from budgetstore.rules.credits.wallet.parts import Taken, billed_in, take_first, total_of
from budgetstore.values.checks import MAX_AMOUNT
from budgetstore.values.instants import TOLERANCE
from budgetstore.values.limit_names import POSTPAID
from budgetstore.vocabulary import LineKind


class EndedPeriods(Struct, frozen=True, omit_defaults=True):
    """An ended period of an allowance, or `count` periods in a row that had no calls."""

    allowance: str
    starts_at: int
    ends_at: int
    granted: int  # the allowance's amount for each period
    carried: int = 0  # what rolled over into the first of the periods
    drawn: int = 0  # over all the periods. Idle periods only pay debt, each the same amount.
    lapsed: int = 0  # in all
    count: int = 1
    terms: dict[str, Any] = {}  # if `count` > 1: the stored allowance, to tell periods apart
    postpaid: int = 0  # never stored: `history` fills it in from the period's postpaid room


class Alert(NamedTuple):
    below: int
    balance: int


class WalletEditor:
    """A mutable wallet. `settled` and `reserved` are the lifetime counter's, before this event.

    It keeps running totals of the live lots, so changing one lot never visits the others.
    """

    def __init__(
        self, wallet: Wallet, settled: int, reserved: int, now: int, last_call: int | None = None
    ) -> None:
        self.wallet, self.reserved, self.debt, self.now = wallet, reserved, Debt(wallet), now
        self.as_of, self.allowances, self.restarts = wallet.as_of, wallet.terms, wallet.restarts
        self.lots = {lot.id: lot for lot in wallet.lots}
        self.earmarks, self.reopened = wallet.earmarks, wallet.reopened
        self.earmarked = wallets.earmarked_by_lot(self.earmarks)
        self.alerted, self.recharged = set(wallet.alerted), wallet.recharged
        self.replenished = False  # set by new credit or a reset, which arm low-balance alerts again
        # What the next `balance` event will record.
        self.ended: list[EndedPeriods] = []
        # Charges for ended periods, by allowance and time of admission.
        self.late: Counter[tuple[str, int]] = Counter()
        # For each period whose start moved back: its allowance, its start, and the use it gained.
        self.absorbed: list[tuple[str, int, int]] = []
        self.alerts: list[Alert] = []
        self.lists_every_lot = False  # if true, the event lists the unchanged lots too

        self._covered = wallets.covered(self.earmarks)
        self._periods = {name: lot.id for name, lot in wallet.periods.items()}
        self._remaining = {lot.id: lot.remaining for lot in wallet.live if not lot.is_postpaid}
        self._free = dict(wallet.free)  # what is not earmarked, of those lots and postpaid rooms
        self._funds, self._free_funds = wallet.funds, sum(self._free.values())
        priced = (lot for lot in wallet.lots if lot.price)
        self._deferred = {lot.id: wallets.deferred_in(lot, self.as_of) for lot in priced}
        self.entries = Entries(self.balance, self.deferred, wallet.changed_at)
        if self.allowances and wallet.first_lot and (drawn := settled - wallet.mark):
            self._charge_first_lot(wallet.first_lot, drawn, last_call)
        self._last_balance = self.balance
        self.check_alerts()

    def _charge_first_lot(self, lot_id: str, amount: int, last_call: int | None) -> None:
        """Draw what ordinary calls have spent since the wallet was stored."""
        self.draw_from(lot_id, amount)
        self.count_drawn([(lot_id, amount)])
        since, due_at = self.wallet.steady_since, wallets.next_change(self.wallet.lots, self.as_of)
        # Another worker's clock may be a little ahead, and the entry must span its calls too.
        until = last_call if last_call and 0 < last_call - self.now <= TOLERANCE else self.now
        at, billed = max(since, min(until, due_at - 1)), billed_in([(lot_id, amount)])
        lot = self.lots[lot_id]
        priced = (lot.price, lot.amount, lot.remaining) if lot.price else None
        self.note(LineKind.USED, at, -amount, billed=billed, since=since, lot=priced)

    @property
    def balance(self) -> int:
        return self._funds - self.debt.amount

    @property
    def deferred(self) -> int:
        """The price of all the credit that is neither used nor lapsed."""
        return sum(self._deferred.values())

    @property
    def uncovered(self) -> int:
        """What open holds reserve beyond what has been earmarked for them."""
        return self.reserved - self._covered

    @property
    def unreserved(self) -> int:
        """What no open hold needs, of the live lots and the postpaid room together."""
        return max(0, self._free_funds - self.uncovered)

    @property
    def unreserved_credit(self) -> int:
        return max(0, self.unreserved - sum(self.free_in(room.id) for room in self.rooms))

    @property
    def available(self) -> int:
        return max(0, self.unreserved_credit - self.debt.amount)

    @property
    def rooms(self) -> list[Lot]:
        """The postpaid room of each current period that has or had one."""
        return [self.lots[lot_id] for lot_id in self._periods.values() if lots.is_postpaid(lot_id)]

    @property
    def periods(self) -> dict[str, Lot]:
        """Each allowance's current lot. A removed allowance keeps its lot until the period ends."""
        return {name: self.lots[lot_id] for name, lot_id in self._periods.items()}

    def live(self) -> list[Lot]:
        """The live lots that have something left, in the order in which they are spent."""
        return sorted(map(self.lots.__getitem__, self._remaining), key=wallets.RANK)

    def is_live(self, lot_id: str) -> bool:
        lot = self.lots.get(lot_id)
        return lot is not None and wallets.is_live(lot, self.as_of, self.allowances)

    def free_in(self, lot_id: str) -> int:
        return self._free.get(lot_id, 0)

    def free_parts(self) -> Taken:
        """What each live lot has left beyond its earmarks, in the order of spending."""
        return sorted(self._free.items(), key=lambda part: self.lots[part[0]].rank)

    def put(self, lot: Lot, **fields: Any) -> Lot:
        """Store a lot with these changes and update the totals. Also call it when `as_of` moves."""
        if fields:
            lot = replace(lot, **fields)
            lot = replace(lot, amount=lot.used + lot.lapsed + lot.revoked + lot.remaining)
        self.lots[lot.id] = lot
        if lot.price:
            self._deferred[lot.id] = wallets.deferred_in(lot, self.as_of)
        self._funds -= self._remaining.pop(lot.id, 0)
        self._free_funds -= self._free.pop(lot.id, 0)
        if lot.remaining and self.is_live(lot.id):
            if not lot.is_postpaid:
                self._funds += self._remaining.setdefault(lot.id, lot.remaining)
            if free := wallets.free_in(lot, self.earmarked):
                self._free_funds += self._free.setdefault(lot.id, free)
        if lot.allowance and lot.starts_at <= self.as_of < lot.expires_at:
            self._periods[lot.allowance] = lot.id
        elif lot.allowance and self._periods.get(lot.allowance) == lot.id:
            del self._periods[lot.allowance]
        return lot

    def note(self, kind: LineKind, at: int, amount: int | None = None, **more: Any) -> None:
        """Make an entry for a change. Its amount is by default all that no entry has explained."""
        entries = self.entries
        amount = self.balance - entries.balance if amount is None else amount
        entries.add(Entry(kind, at, amount, deferred=self.deferred - entries.deferred, **more))

    def note_allowance_change(self, at: int) -> None:
        has_risen = self.balance > self.entries.balance
        self.note(LineKind.GRANTED if has_risen else LineKind.LAPSED, at)

    def set_allowances(self, allowances: Allowances) -> None:
        """Switch to these allowances. Other allowances' lots stay, but cannot be spent."""
        self.allowances = allowances
        for lot in self.periods.values():
            self.put(lot)

    def set_earmarks(self, earmarks: Iterable[Earmark]) -> None:
        before, self.earmarks = self.earmarked, tuple(each for each in earmarks if each.reserved)
        self.earmarked = wallets.earmarked_by_lot(self.earmarks)
        self._covered = wallets.covered(self.earmarks)
        for lot_id in {*before, *self.earmarked}:
            if before[lot_id] != self.earmarked[lot_id] and lot_id in self.lots:
                self.put(self.lots[lot_id])

    def add_credit(self, lot: Lot, now: int) -> None:
        if lot.starts_at <= now:
            self.as_of = max(self.as_of, lot.starts_at)
        self.put(lot)
        self.note(LineKind.CREDITED, now, request_id=lot.request_id, paid=lot.price)
        self.replenished = lot.id in self._remaining
        self.finish_change(now)

    def grant(self, name: str, starts_at: int, ends_at: int, **fields: Any) -> Lot:
        """Add the lot for a new period of an allowance."""
        self.as_of = max(self.as_of, starts_at)
        lot_id = lots.period_id(name, starts_at, self.restarts)
        lot = Lot(lot_id, 0, starts_at, 0, 0, ends_at, self.wallet.serial, allowance=name)
        return self.refill(lot, **fields)

    def refill(self, lot: Lot, **fields: Any) -> Lot:
        """Store a period's lot with these changes, recomputing `remaining` from its allowance."""
        lot, terms = replace(lot, **fields), self.allowances[lot.allowance or ""]
        granted = min((terms.amount or 0) + lot.carried, MAX_AMOUNT)
        remaining = max(0, granted - lot.used - lot.used_earlier)
        return self.put(lot, remaining=remaining, priority=terms.priority)

    def end_period(self, lot: Lot, *, granted: int, lapsed: int = 0, count: int = 1) -> None:
        if lot.is_postpaid:  # the room's own `used` is all that `history` needs
            return
        name, figures = lot.allowance or "", (granted, lot.carried, lot.drawn, lapsed, count)
        terms = self.allowances[name].stored() if count > 1 else {}
        self.ended.append(EndedPeriods(name, lot.starts_at, lot.expires_at, *figures, terms))

    def draw_from(self, lot_id: str, amount: int) -> None:
        """Spend from one lot.

        The amount can be more than remains, if it was set aside for a running call before the
        lot's allowance was lowered.
        """
        lot = self.lots[lot_id]
        after = self.put(lot, used=lot.used + amount, remaining=max(0, lot.remaining - amount))
        if not lot.is_postpaid and (amount > lot.remaining or not self.is_live(lot_id)):
            self._take_off_lapses(lot, after, amount)

    def _take_off_lapses(self, before: Lot, after: Lot, amount: int) -> None:
        """Credit that pays for a call did not lapse after all, so amend the entry that said so."""
        left, end = before.remaining - after.remaining, before.expires_at
        if end <= self.as_of:
            unearned = wallets.deferred_in(before, end - 1) - wallets.deferred_in(after, end - 1)
            self.entries.add(Entry(LineKind.LAPSED, end, left, 0, before.request_id, 0, unearned))
        if end <= self.as_of or self.is_live(before.id):
            amount -= left
        self.entries.add(Entry(LineKind.LAPSED, min(before.lowered_at, end, self.as_of), amount))

    def lapse_rollover(self, lot: Lot, amount: int) -> None:
        """Keep rollover that a change has taken from a period as a lapsed lot, for late records."""
        if amount > 0:
            name, at = lot.allowance or "", self.as_of
            lot_id = lots.lapsed_rollover_id(name, self.wallet.serial)
            lapsed = Lot(lot_id, lot.priority, at, 0, 0, at, self.wallet.serial, allowance=name)
            lapsed = self.lots.get(lot_id, lapsed)
            self.put(lapsed, remaining=lapsed.remaining + amount)

    def draw_carried(self, lot: Lot, amount: int) -> tuple[str, int]:
        """Spend a period's rollover on an earlier period's call, as if less had been carried."""
        carried, paid = lot.carried - amount, lot.paid_from_carried + amount
        remaining = max(0, lot.remaining - amount)
        self.put(lot, remaining=remaining, carried=carried, paid_from_carried=paid)
        return lots.carried_id(lot.allowance or ""), amount

    def take(self, amount: int) -> Taken:
        """Spend up to `amount` of the credit that is not earmarked, lot by lot in order."""
        taken = take_first(self.free_parts(), amount) if amount > 0 else []
        for lot_id, part in taken:
            self.draw_from(lot_id, part)
        return taken

    def count_drawn(self, taken: Taken, admitted_at: int | None = None) -> None:
        """Add a hold's draws (negative for a refund) to the periods in which it was admitted.

        Whatever a current period's own lot pays counts in that period, however old the hold is.
        """
        at, periods = self.as_of if admitted_at is None else admitted_at, self.periods
        payers = filter(None, (lots.allowance_of(lot_id) for lot_id, _ in taken))
        for name in sorted({name.removeprefix(POSTPAID) for name in (*periods, *payers)}):
            drawn = 0
            if period := periods.get(name):
                drawn = total_of(p for p in taken if at >= period.starts_at or p[0] == period.id)
            if period and drawn:
                self.put(period, drawn=max(0, period.drawn + drawn))
            self.late[name, at] += total_of(taken) - drawn

    def count_drawn_before(self, at: int, lot_id: str, amount: int) -> None:
        """Add a draw to the periods that were running just before `at`, even if now ended."""
        for period in self.periods.values():
            if period.starts_at < at or period.id == lot_id:
                self.put(period, drawn=period.drawn + amount)
        lot = self.lots[lot_id]
        for number in reversed(range(len(self.ended))):
            ended = self.ended[number]
            if ended.ends_at < at:
                break
            if ended.ends_at == at:
                is_own = (ended.allowance, ended.starts_at) == (lot.allowance, lot.starts_at)
                lapsed = max(0, ended.lapsed - amount) if is_own else ended.lapsed
                self.ended[number] = replace(ended, drawn=ended.drawn + amount, lapsed=lapsed)

    def pay_debt(self, at: int) -> None:
        if self.debt.amount and self.allowances:
            deferred = self.deferred
            taken = self.take(min(self.debt.amount, self.unreserved_credit))
            self.count_drawn(taken)
            for lot_id, amount in taken:
                self.debt.pay(lot_id, amount, at)
            # Paying debt leaves the balance as it is, but earns the price of the credit that paid.
            self.entries.add(Entry(LineKind.USED, at, deferred=self.deferred - deferred))

    def check_alerts(self) -> None:
        """Give an alert for each `alert_below` level that the balance has just fallen to."""
        before, balance = self._last_balance, self.balance
        levels, self._last_balance = wallets.alert_levels(self.allowances), balance
        for level in sorted(levels - self.alerted, reverse=True):
            if balance <= level < before:
                self.alerts.append(Alert(level, balance))
        waiting, self.replenished = set() if self.replenished else self.alerted & levels, False
        self.alerted = waiting | {level for level in levels if balance <= level}

    def finish_change(self, at: int) -> None:
        """Finish a change: pay as much debt as the lots allow, and give any alerts due."""
        if self.balance != self.entries.balance:
            self.note_allowance_change(at)
        self.pay_debt(at)
        self.check_alerts()

    def details(self, settled: int) -> Details:
        """The details of the `balance` event. `settled` is all that the budget has now spent."""
        if self.as_of != self.wallet.as_of:
            self.reopened = ()
        finished = {lot.id: lot for lot in self._finished()}
        unchanged = set(() if self.lists_every_lot else self.wallet.lots)
        changed = [lot for lot in self.lots.values() if lot not in unchanged]
        wallet = Wallet(
            serial=self.wallet.serial + 1,
            as_of=self.as_of,
            changed_at=min(self.entries.changed_at, self.now),
            mark=settled,
            allowances={name: terms.stored() for name, terms in self.allowances.items()},
            lots=tuple(lot for lot in changed if lot.id not in finished),
            incurred=self.debt.incurred,
            unpaid=tuple(self.debt.unpaid),
            payments=self.wallet.payments + len(self.debt.payments),
            undone=self.debt.undone,
            recharged=self.recharged,
            earmarks=self.earmarks,
            alerted=tuple(sorted(self.alerted)),
            restarts=self.restarts,
            reopened=self.reopened[len(self.wallet.reopened) :],
            reopened_after=self.wallet.last_to_drop_lots if self.reopened else 0,
            had_postpaid=self.wallet.had_postpaid or bool(self.rooms),
            edition=wallets.EDITION,
        )
        closed = [
            replace(lot, lapsed=lot.lapsed + lot.remaining, remaining=0)
            for lot in finished.values()
        ]
        late = [(name, at, amount) for (name, at), amount in self.late.items() if amount]
        lists = {
            "periods": self.ended,
            "late": late,
            "absorbed": self.absorbed,
            "entries": [*self.entries],
            "refunded_debt": self.debt.refunded,
            "refunded_payments": self.debt.refunded_payments,
        }
        filled = {name: items for name, items in lists.items() if items}
        details: Details = wallets.stored({"wallet": wallet, "closed": closed, **filled})
        return details

    def _finished(self) -> Iterator[Lot]:
        """The lots to drop from the wallet. An empty current period stays, to record its use."""
        for lot in self.lots.values():
            if lot.allowance:
                is_over = self._periods.get(lot.allowance) != lot.id
            else:
                is_over = lot.expires_at <= self.as_of or not lot.remaining
            is_kept_for_late_records = self.reopened and lot.expires_at <= self.as_of
            is_kept_for_holds = self.earmarked[lot.id] or lot.awaits_earlier_calls
            if is_over and not (is_kept_for_late_records or is_kept_for_holds):
                yield lot
