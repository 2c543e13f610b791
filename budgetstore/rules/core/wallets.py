"""A budget's lots of one resource, as its last `balance` event left them."""

from collections import Counter
from collections.abc import Iterable, Mapping
from functools import cached_property, lru_cache
from operator import attrgetter
from typing import Any

from msgspec import Struct, convert, json
from msgspec.structs import replace

from budgetstore.values.checks import MAX_AMOUNT
from budgetstore.values.credits import Allowance
from budgetstore.values.instants import BEGINNING, FOREVER

Allowances = Mapping[str, Allowance]  # those on one resource, by name
Parts = tuple[tuple[str, int], ...]  # an amount from each of some lots, by lot id

EDITION = 1  # of the stored form. Release 0.2 wrote edition 0.


class Lot(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """A credit, or one period of an allowance. amount = used + lapsed + revoked + remaining."""

    id: str
    priority: int
    starts_at: int
    amount: int
    remaining: int
    expires_at: int = FOREVER
    age: int = 0  # the serial of the wallet that it was added to
    used: int = 0
    lapsed: int = 0
    revoked: int = 0
    request_id: str | None = None
    # The rest describe an allowance's period.
    allowance: str | None = None  # the allowance's name
    carried: int = 0  # what rolled over into it
    paid_from_carried: int = 0  # for holds from before it, and so taken off `carried`
    drawn: int = 0  # what was drawn in it, from this lot or any other
    # A new anchor or zone can move a period over calls that the allowance's earlier lots pay for.
    # These are what such calls were charged, and what they still reserve.
    used_earlier: int = 0
    reserved_earlier: int = 0
    claims: int = 0  # edition 0 only: what was reserved by the holds that were open at its expiry

    @property
    def rank(self) -> tuple[int, int, int, bool, int, str]:
        """Its place in the order of use. Allowances are renewed before a credit is added."""
        is_credit = self.allowance is None
        return self.priority, self.expires_at, self.age, is_credit, self.starts_at, self.id


RANK = attrgetter("rank")


class Earmark(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """The lots that will pay for the holds which were open at a reset, expiry or change of terms.

    A hold belongs to the oldest earmark that was made after its admission.
    """

    serial: int  # of the wallet that it was added to, which names the event that made it
    reserved: int  # by those of its holds that are still open
    parts: Parts = ()  # in the order of use
    commit_index: int | None = None  # of that event, once a later step has looked it up
    admitted_before: int = FOREVER  # edition 0 told its holds apart by time

    @property
    def total(self) -> int:
        return sum(amount for _, amount in self.parts)


class Wallet(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True, dict=True):
    """Ordinary spending does not rewrite the lots, and so leaves the budget's version alone.

    It only raises the lifetime counter. Whatever that has settled beyond `mark` was drawn from
    `first_lot`.
    """

    serial: int = 0
    as_of: int = BEGINNING  # the lots' last reset, start, expiry or change of allowances
    mark: int = 0
    allowances: dict[str, dict[str, Any]] = {}  # as stored. With none, nothing is drawn.
    lots: tuple[Lot, ...] = ()  # in the order of use
    used: int = 0  # edition 0 only: what was drawn since the last reset
    # Each unit of debt has a number, by which a refund can tell what became of its hold's.
    incurred: int = 0
    unpaid: tuple[tuple[int, int], ...] = ()
    payments: int = 0
    undone: tuple[tuple[int, int], ...] = ()  # the numbers of the payments that rewinds undid
    earmarks: tuple[Earmark, ...] = ()  # oldest first
    alerted: tuple[int, ...] = ()  # the levels of `alert_below` that wait to be armed again
    restarts: int = 0  # how often a period began other than by a reset, which keeps lot ids unique
    edition: int = 0

    @cached_property
    def terms(self) -> Allowances:
        return {name: _allowance(name, json.encode(each)) for name, each in self.allowances.items()}

    @cached_property
    def periods(self) -> Mapping[str, Lot]:
        """Each allowance's current lot. A removed allowance has one until its period ends."""
        at = self.as_of
        return {lot.allowance: lot for lot in self.lots if lot.allowance and at < lot.expires_at}

    @cached_property
    def live(self) -> list[Lot]:
        return [lot for lot in self.lots if lot.remaining and is_live(lot, self.as_of, self.terms)]

    @cached_property
    def funds(self) -> int:
        return sum([lot.remaining for lot in self.live])

    @cached_property
    def debt(self) -> int:
        return sum(end - start for start, end in self.unpaid)

    @cached_property
    def free(self) -> Mapping[str, int]:
        """What each live lot has that is not earmarked, in the order of use."""
        if not self.earmarks:
            return {lot.id: lot.remaining for lot in self.live}
        earmarked = earmarked_by_lot(self.earmarks)
        return {lot.id: free for lot in self.live if (free := free_in(lot, earmarked))}

    @cached_property
    def first_lot(self) -> str | None:
        return next(iter(self.free), None)

    @cached_property
    def ceiling(self) -> int:
        """The most that the lifetime counter may have settled and reserved, in all."""
        return self.mark + sum(self.free.values()) + covered(self.earmarks) - self.debt

    @cached_property
    def reserved_outside_period(self) -> int:
        """How much of what open holds reserve counts in no current period."""
        if not self.earmarks:
            return 0
        live = {lot.id for lot in self.lots if is_live(lot, self.as_of, self.allowances)}
        on_live = (n for earmark in self.earmarks for lot_id, n in earmark.parts if lot_id in live)
        moved_over = (self.periods[name].reserved_earlier for name in self.allowances)
        return covered(self.earmarks) - sum(on_live) - sum(moved_over)

    @cached_property
    def limit(self) -> int:
        """What a snapshot shows: all that was drawn in the period, and all that still can be."""
        undrawn = self.ceiling - self.mark + self.debt - self.reserved_outside_period
        return min(self.next_to_reset.drawn + undrawn, MAX_AMOUNT)

    @cached_property
    def leeway(self) -> int:
        """How much can be drawn before the first lot is used up, or an alert is due."""
        if self.first_lot is None:
            return 0
        levels = alert_levels(self.terms).difference(self.alerted)
        above = [self.funds - level - 1 for level in levels if level < self.funds]
        return min([self.free[self.first_lot], *above])

    @cached_property
    def last_reset(self) -> int:
        return max((self.periods[name].starts_at for name in self.allowances), default=BEGINNING)

    @cached_property
    def next_to_reset(self) -> Lot:
        lots = (self.periods[name] for name in self.allowances)
        return min(lots, key=lambda lot: (lot.expires_at, -lot.starts_at, lot.id))

    @cached_property
    def lapses_at(self) -> int:
        """When a live lot next expires, or an allowance is reset."""
        lots = (*self.live, *(self.periods[name] for name in self.allowances))
        return min([lot.expires_at for lot in lots], default=FOREVER)

    @cached_property
    def due_at(self) -> int:
        """When it must next be brought up to date. One of an earlier edition is due already."""
        return next_change(self.lots, self.as_of) if self.edition == EDITION else BEGINNING


Wallets = Mapping[str, Wallet]  # by resource
NO_WALLETS: Wallets = {}
EMPTY = Wallet(edition=EDITION)


@lru_cache(maxsize=1_024)
def _allowance(name: str, fields: bytes) -> Allowance:
    """Many wallets share a plan's allowance, and checking it again would slow every read."""
    return Allowance.restored(name, json.decode(fields))


def is_live(lot: Lot, at: int, allowances: Mapping[str, object]) -> bool:
    granted = lot.allowance is None or lot.allowance in allowances
    return granted and lot.starts_at <= at < lot.expires_at


def earmarked_by_lot(earmarks: Iterable[Earmark]) -> Counter[str]:
    amounts: Counter[str] = Counter()
    for earmark in earmarks:
        for lot_id, amount in earmark.parts:
            amounts[lot_id] += amount
    return amounts


def free_in(lot: Lot, earmarked: Counter[str]) -> int:
    """What a live lot has for holds without an earmark. A lowered allowance can be overdrawn."""
    return max(0, lot.remaining - earmarked[lot.id] - lot.reserved_earlier)


def covered(earmarks: Iterable[Earmark]) -> int:
    """How much of what open holds reserve has been set aside for them."""
    return sum(min(earmark.reserved, earmark.total) for earmark in earmarks)


def alert_levels(allowances: Allowances) -> set[int]:
    return {level for terms in allowances.values() for level in terms.alert_below}


def next_change(lots: Iterable[Lot], after: int) -> int:
    instants = [at for lot in lots for at in (lot.starts_at, lot.expires_at) if at > after]
    return min(instants, default=FOREVER)


def stored(value: object) -> Any:
    """As it comes back from the database, with lists for tuples."""
    return json.decode(json.encode(value))


def restored(fields: Mapping[str, Any]) -> Wallets:
    return {resource: convert(wallet, Wallet) for resource, wallet in fields.items()}


def evolved(wallet: Wallet, details: Mapping[str, Any]) -> Wallet:
    """The wallet after a `balance` event, which lists only the lots that changed or left."""
    changed = convert(details["wallet"], Wallet)
    lots = {lot.id: lot for lot in (*wallet.lots, *changed.lots)}
    for closed in details["closed"]:
        lots.pop(closed["id"], None)
    return replace(changed, lots=tuple(sorted(lots.values(), key=RANK)))


def with_event(wallets: Wallets, details: Mapping[str, Any]) -> Wallets:
    resource = details["resource"]
    return {**wallets, resource: evolved(wallets.get(resource, EMPTY), details)}
