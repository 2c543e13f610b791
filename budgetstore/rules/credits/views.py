"""A balance as callers see it, and its ended periods, which are read from `balance` events."""

from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from heapq import heappop, heappush, merge
from itertools import chain, pairwise

from msgspec import convert
from msgspec.structs import replace

from budgetstore.errors import InvalidInputError
from budgetstore.rules.core import wallets
from budgetstore.rules.core.state import Details, Node
from budgetstore.rules.credits import journal, rewinding
from budgetstore.rules.credits.wallet import allowances, lots, release_0_2
from budgetstore.rules.credits.wallet.editor import EndedPeriods
from budgetstore.rules.ledger.ledger import Ledger
from budgetstore.values.credits import Allowance, Balance, Lot
from budgetstore.values.instants import BEGINNING, FOREVER, to_datetime
from budgetstore.values.limit_names import POSTPAID
from budgetstore.values.paths import Place


def no_allowance(lineage: Sequence[Node], resource: str) -> InvalidInputError:
    """The error for a budget with no balance. If an ancestor has one, it names that ancestor."""
    problem = f"{resource!r} has no balance on {lineage[-1].place.path!r}"
    for node in reversed(lineage[:-1]):
        if allowances.of(node, resource):
            advice = f"its calls draw on the balance of {node.place.path!r}, so use that budget"
            return InvalidInputError("resource", f"{problem}; {advice}")
    advice = "declare an Allowance for it in the budget's limits, such as Allowance(0)"
    return InvalidInputError("resource", f"{problem}; {advice} for an empty wallet")


def balance(ledger: Ledger, place: Place, resource: str) -> Balance:
    lineage = ledger.lineage((place,), (resource,), ledger.now)
    if resource not in lineage[-1].wallets:
        raise no_allowance(lineage, resource)
    return balance_of(ledger, lineage[-1], resource)


def balance_of(ledger: Ledger, node: Node, resource: str) -> Balance:
    rewinding.require_not_ahead(node.wallets[resource], node.place, resource, ledger.now)
    editor = journal.open_wallet(ledger, ledger.meter(node.place, resource, ledger.now))
    upcoming = [lot for lot in editor.lots.values() if lot.starts_at > editor.as_of]
    return Balance(
        editor.available,
        editor.reserved,
        editor.debt.amount,
        tuple(map(_lot_record, editor.live())),
        tuple(map(_lot_record, sorted(upcoming, key=lambda lot: lot.starts_at))),
        sum(room.used for room in editor.rooms),
        editor.balance,
    )


def _lot_record(lot: wallets.Lot) -> Lot:
    return Lot(
        lot.request_id,
        lot.amount + lot.used_earlier,
        lot.remaining,
        None if lot.expires_at == FOREVER else to_datetime(lot.expires_at),
        lot.priority,
        None if lot.starts_at == BEGINNING else to_datetime(lot.starts_at),
        lot.carried,
        lot.id,
        lot.price,
    )


def used_periods(
    ledger: Ledger, place: Place, resource: str, ended_by: int
) -> Iterator[EndedPeriods]:
    """Each ended allowance period in which something was spent, newest first."""
    wallet = ledger.budget(place).wallets.get(resource, wallets.EMPTY)
    rooms = _Rooms(wallet.lots, wallet.as_of)
    # By allowance, a heap of the charges and refunds made after their period ended, newest hold
    # first.
    late: dict[str, list[tuple[int, int]]] = defaultdict(list)
    absorbed = _Absorbed()
    before_the_first: Details = {"wallet": {}}
    events = chain(journal.newest_first(ledger, place, resource), [before_the_first])
    for details, previous in pairwise(events):
        for name, admitted_at, amount in details.get("late", ()):
            heappush(late[name], (-admitted_at, amount))
        absorbed.add(details.get("absorbed", ()))
        rooms.add(
            convert(lot, wallets.Lot) for lot in details["closed"] if lots.is_postpaid(lot["id"])
        )
        if "edition" in details["wallet"]:
            recorded = convert(details.get("periods", ()), list[EndedPeriods])
        else:
            recorded = release_0_2.ended_periods(details, previous)
        singles = (_one_by_one(each, ended_by, late[each.allowance]) for each in recorded)
        for period in merge(*singles, key=lambda period: -period.ends_at):
            drawn, steps = period.drawn, late[period.allowance]
            while steps and -steps[0][0] >= period.starts_at:
                minus_admitted_at, amount = heappop(steps)
                drawn += amount if -minus_admitted_at < period.ends_at else 0
            drawn -= absorbed.take(period, drawn)
            postpaid = rooms.take_invoice(period)
            if (drawn > 0 or postpaid) and period.ends_at <= ended_by:
                yield replace(period, drawn=drawn, postpaid=postpaid)


class _Absorbed:
    """The use that periods gained when their starts moved back, so that it is listed only once."""

    def __init__(self) -> None:
        self._left: Counter[tuple[str, int]] = Counter()  # by allowance and new start

    def add(self, moves: Iterable[tuple[str, int, int]]) -> None:
        for name, starts_at, amount in moves:
            self._left[name, starts_at] += amount

    def take(self, period: EndedPeriods, drawn: int) -> int:
        """How much of an ended period's use a later one has. Ask for the newest period first."""
        taken = 0
        for (name, starts_at), left in sorted(self._left.items(), reverse=True):
            if name == period.allowance and starts_at < period.ends_at:
                part = max(0, min(left, drawn - taken))
                self._left[name, starts_at] -= part
                taken += part
        self._left = +self._left  # drop the spent ones, so that older periods need not sort them
        return taken


class _Rooms:
    """The postpaid rooms met while reading back through the journal. The newest figures count."""

    def __init__(self, in_wallet: Sequence[wallets.Lot], as_of: int) -> None:
        self._seen: set[str] = set()
        self._billed: Counter[tuple[str | None, int]] = Counter()
        self.add(lot for lot in in_wallet if lot.is_postpaid and lot.expires_at <= as_of)

    def add(self, rooms: Iterable[wallets.Lot]) -> None:
        for room in rooms:
            if room.id not in self._seen:
                self._seen.add(room.id)
                self._billed[room.allowance, room.starts_at] += room.used

    def take_invoice(self, period: EndedPeriods) -> int:
        return self._billed.pop((POSTPAID + period.allowance, period.starts_at), 0)


def _one_by_one(
    run: EndedPeriods, ended_by: int, late: list[tuple[int, int]]
) -> Iterator[EndedPeriods]:
    """The periods of an idle run that paid debt or were charged later, newest first."""
    if run.count == 1:
        yield run
        return
    charged = sorted(-minus_at for minus_at, _ in late)
    terms, at = Allowance.restored(run.allowance, run.terms), min(run.ends_at, ended_by) - 1
    while True:
        if not run.drawn:  # skip to the next period that was charged
            at = charged[after - 1] if (after := bisect_right(charged, at)) else BEGINNING
        if at < run.starts_at:
            return
        starts_at, ends_at = allowances.period(terms, at, run.ends_at)
        resets = allowances.periods_between(terms, run.starts_at, starts_at)
        added = 0 if run.drawn else resets * run.granted  # idle periods pay debt, or roll over
        carried = min(run.carried + added, terms.rollover)
        span = {"starts_at": starts_at, "ends_at": ends_at, "count": 1}
        yield replace(run, **span, carried=carried, drawn=run.drawn // run.count)
        at = starts_at - 1
