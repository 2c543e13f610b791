"""A wallet: one budget's lots and debt for one resource, as of its last `balance` event."""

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
from budgetstore.values.limit_names import POSTPAID

Allowances = Mapping[str, Allowance]  # the allowances on one resource, by name
Parts = tuple[tuple[str, int], ...]  # pairs of a lot's id and an amount from that lot

EDITION = 1  # the version of a wallet's stored form. Release 0.2 wrote edition 0.


class Lot(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """A credit, or one period of an allowance. amount = used + lapsed + revoked + remaining.

    A period's postpaid room is a lot too. It is spent last, and is no part of the balance.
    What it has `used` is the period's invoice line.
    """

    id: str
    priority: int
    starts_at: int
    amount: int
    remaining: int
    expires_at: int = FOREVER
    age: int = 0  # the wallet's `serial` when this lot was added
    used: int = 0
    lapsed: int = 0
    revoked: int = 0
    request_id: str | None = None
    added_at: int = BEGINNING  # when a credit was added, which release 0.2 did not keep
    price: int = 0  # what was paid for a credit
    refunded_late: int = 0  # refunded after the lot ended, and unspent. Only late records use it.
    # The remaining fields apply only to the lot of an allowance's period.
    allowance: str | None = None  # the allowance's name
    carried: int = 0  # what rolled over into this period from the last
    paid_from_carried: int = 0  # rollover that paid holds from earlier periods, and left `carried`
    passed_on: int = 0  # what rolled over into the next period, and has paid for no late record
    lowered_at: int = FOREVER  # when the allowance was last lowered or removed in this period
    count: int = 1  # how many idle periods in a row the lot stands for
    drawn: int = 0  # all that was spent in this period, from this lot or any other
    # For a postpaid room: refunds that were due to these lots, and cancelled postpaid use instead.
    diverted: Parts = ()
    # After a change of anchor or zone, a period can cover calls that an earlier lot of the same
    # allowance pays for. These two fields are what those calls were charged, and still reserve.
    used_earlier: int = 0
    reserved_earlier: int = 0
    paid_from: int = FOREVER  # set when the period moves: see `counts_payments_from`
    restarted: bool = False  # true if a restart began it, so it covers no earlier lot's calls
    claims: int = 0  # edition 0 only: what open holds reserved when this lot expired

    @property
    def is_postpaid(self) -> bool:
        return self.id.startswith(POSTPAID)

    @property
    def counts_payments_from(self) -> int:
        """Since when payments of debt count in this period. A new zone never makes that later."""
        return min(self.starts_at, self.paid_from)

    @property
    def awaits_earlier_calls(self) -> bool:
        """Whether this period counts running calls that an earlier lot will pay for.

        A period that `rewind` undid ends before it starts, and counts none.
        """
        return self.reserved_earlier > 0 and self.starts_at < self.expires_at

    @property
    def rank(self) -> tuple[bool, int, int, int, bool, int, str]:
        """The sort key for the order in which lots are spent: the lowest goes first."""
        last, is_credit = self.is_postpaid, self.allowance is None
        return last, self.priority, self.expires_at, self.age, is_credit, self.starts_at, self.id


RANK = attrgetter("rank")


class Earmark(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """Credit set aside for the holds that were open at a reset, an expiry or a plan change.

    A hold belongs to the oldest earmark that was made after the hold was admitted.
    """

    serial: int  # the wallet's `serial` once this was added, which identifies the `balance` event
    reserved: int  # what this earmark's holds that are still open reserve
    parts: Parts = ()  # in the order in which they are spent
    commit_index: int | None = None  # of the `balance` event, once it has been looked up
    admitted_before: int = FOREVER  # only for edition 0, which matched holds to lots by time

    @property
    def total(self) -> int:
        return sum(amount for _, amount in self.parts)


class PastTerms(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """A stretch of the past with no reset or change of allowance, and what applied during it."""

    starts_at: int
    ends_at: int
    serial: int  # the wallet's `serial` then
    amounts: dict[str, int] = {}  # of the allowances in force, by name
    is_unlimited: bool = False  # true if the budget existed and had no allowance


class Wallet(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True, dict=True):
    """Ordinary spending only raises the budget's lifetime counter, and rewrites no lot.

    Whatever that counter has settled above `mark` came from `first_lot`. If `mark` is 100 and the
    counter is at 130, the first lot has 30 less than is stored here.
    """

    serial: int = 0
    as_of: int = BEGINNING  # when a lot last reset, started or expired, or an allowance changed
    changed_at: int = BEGINNING  # when the balance last changed other than by a charge
    mark: int = 0
    allowances: dict[str, dict[str, Any]] = {}  # if empty, calls draw on no lot
    lots: tuple[Lot, ...] = ()  # in the order in which they are spent
    used: int = 0  # edition 0 only: what was spent since the last reset
    # Units of debt are numbered, so that a refund can tell which of its hold's units were paid.
    incurred: int = 0
    unpaid: tuple[tuple[int, int], ...] = ()
    # Payments of debt are numbered too. `undone` has the ranges of those that were made under a
    # wrong clock, and that `rewind` has since taken back.
    payments: int = 0
    undone: tuple[tuple[int, int], ...] = ()
    # Calls that `rewind` turned into debt: the lot that first paid, the amount, and about when.
    recharged: tuple[tuple[str, int, int], ...] = ()
    earmarks: tuple[Earmark, ...] = ()  # oldest first
    alerted: tuple[int, ...] = ()  # `alert_below` levels that fired, and are not yet armed again
    restarts: int = 0  # how many periods began other than by a reset; keeps lot ids unique
    # The times whose lots are back for late records. If any, no ended lot goes until `as_of` moves.
    reopened: tuple[PastTerms, ...] = ()
    reopened_after: int = 0  # the wallet's `serial` before the first of those came back
    had_postpaid: bool = False
    edition: int = 0

    @cached_property
    def terms(self) -> Allowances:
        return {
            name: cached_allowance(name, json.encode(each))
            for name, each in self.allowances.items()
        }

    @cached_property
    def periods(self) -> Mapping[str, Lot]:
        """Each allowance's current lot. A removed allowance keeps its lot until the period ends."""
        at = self.as_of
        return {lot.allowance: lot for lot in self.lots if lot.allowance and at < lot.expires_at}

    @cached_property
    def live(self) -> list[Lot]:
        return [lot for lot in self.lots if lot.remaining and is_live(lot, self.as_of, self.terms)]

    @cached_property
    def funds(self) -> int:
        return sum([lot.remaining for lot in self.live if not lot.is_postpaid])

    @cached_property
    def debt(self) -> int:
        return sum(end - start for start, end in self.unpaid)

    @cached_property
    def free(self) -> Mapping[str, int]:
        """What each live lot has left beyond its earmarks, in the order of spending."""
        if not self.earmarks:
            return {lot.id: lot.remaining for lot in self.live}
        earmarked = earmarked_by_lot(self.earmarks)
        return {lot.id: free for lot in self.live if (free := free_in(lot, earmarked))}

    @cached_property
    def first_lot(self) -> str | None:
        return next(iter(self.free), None)

    @cached_property
    def ceiling(self) -> int:
        """The highest that the lifetime counter's usage may go before the balance runs out."""
        return self.mark + sum(self.free.values()) + covered(self.earmarks) - self.debt

    @cached_property
    def reserved_outside_period(self) -> int:
        """How much of what open holds reserve will be paid from outside the current period."""
        if not self.earmarks:
            return 0
        live = {lot.id for lot in self.lots if is_live(lot, self.as_of, self.allowances)}
        on_live = (n for earmark in self.earmarks for lot_id, n in earmark.parts if lot_id in live)
        moved_over = (self.periods[name].reserved_earlier for name in self.allowances)
        return covered(self.earmarks) - sum(on_live) - sum(moved_over)

    @cached_property
    def limit(self) -> int:
        """The limit that a snapshot shows: what was spent this period, plus what still can be."""
        undrawn = self.ceiling - self.mark + self.debt - self.reserved_outside_period
        return min(self.next_to_reset.drawn + undrawn, MAX_AMOUNT)

    @cached_property
    def leeway(self) -> int:
        """How much can be spent before the first lot runs out, or a low-balance alert is due."""
        if self.first_lot is None:
            return 0
        levels = alert_levels(self.terms).difference(self.alerted)
        above = [self.funds - level - 1 for level in levels if level < self.funds]
        return min([self.free[self.first_lot], *above])

    @cached_property
    def steady_since(self) -> int:
        """Since this instant, only charges have changed the lots."""
        return max(self.as_of, self.changed_at)

    @property
    def last_to_drop_lots(self) -> int:
        """The serial of the last event that may have moved `as_of`, or dropped an ended lot."""
        return self.reopened_after if self.reopened else self.serial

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
        """When a lot next starts or expires. A wallet in an older stored form is due at once."""
        return next_change(self.lots, self.as_of) if self.edition == EDITION else BEGINNING


Wallets = Mapping[str, Wallet]  # by resource
NO_WALLETS: Wallets = {}
EMPTY = Wallet(edition=EDITION)


@lru_cache(maxsize=1_024)
def cached_allowance(name: str, fields: bytes) -> Allowance:
    """Cached, because many wallets share one plan's allowance and checking it is slow."""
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
    """What a lot has left for holds with no earmark. It is 0 if the lot is overcommitted."""
    return max(0, lot.remaining - earmarked[lot.id] - lot.reserved_earlier)


def deferred_in(lot: Lot, at: int) -> int:
    """The part of a credit's price that is not yet earned, as it is neither used nor lapsed."""
    is_unspent = lot.remaining and at < lot.expires_at
    return lot.price * lot.remaining // lot.amount if is_unspent else 0


def covered(earmarks: Iterable[Earmark]) -> int:
    """How much of what open holds reserve is covered by these earmarks."""
    return sum(min(earmark.reserved, earmark.total) for earmark in earmarks)


def alert_levels(allowances: Allowances) -> set[int]:
    return {level for terms in allowances.values() for level in terms.alert_below}


def next_change(lots: Iterable[Lot], after: int) -> int:
    instants = [at for lot in lots for at in (lot.starts_at, lot.expires_at) if at > after]
    return min(instants, default=FOREVER)


def stored(value: object) -> Any:
    """The value as it would be read back from a JSON column: with lists for tuples, say."""
    return json.decode(json.encode(value))


def restored(fields: Mapping[str, Any]) -> Wallets:
    return {resource: convert(wallet, Wallet) for resource, wallet in fields.items()}


def apply_event(wallet: Wallet, details: Mapping[str, Any]) -> Wallet:
    """Apply a `balance` event, which lists only changed or closed lots and newly reopened times."""
    changed = convert(details["wallet"], Wallet)
    lots = {lot.id: lot for lot in (*wallet.lots, *changed.lots)}
    for closed in details["closed"]:
        lots.pop(closed["id"], None)
    reopened = wallet.reopened + changed.reopened if changed.as_of == wallet.as_of else ()
    return replace(changed, lots=tuple(sorted(lots.values(), key=RANK)), reopened=reopened)
