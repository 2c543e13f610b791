"""A budget's lots of one resource, as its last `balance` event left them."""

from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import Any

from msgspec import Struct, convert, json
from msgspec.structs import replace

from budgetstore.values.credits import Allowance
from budgetstore.values.instants import BEGINNING, FOREVER

Allowances = Mapping[str, Allowance]  # those on one resource, by name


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
    allowance: str | None = None  # which of the resource's allowances granted it
    carried: int = 0  # the part of `amount` that rolled over into it
    claims: int = 0  # once it has expired: what is still reserved by holds that were open then

    @property
    def rank(self) -> tuple[int, int, int, bool, int, str]:
        """Its place in the order of use. A write renews allowances before it adds a credit."""
        is_credit = self.allowance is None
        return self.priority, self.expires_at, self.age, is_credit, self.starts_at, self.id


class Wallet(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True, dict=True):
    """Whatever the lifetime counter has settled beyond `mark` was drawn from the first live lot.

    So an ordinary draw moves only that counter, and leaves the budget's version alone.
    """

    serial: int = 0
    as_of: int = BEGINNING
    mark: int = 0
    allowances: dict[str, dict[str, Any]] = {}  # as stored. With none, nothing is drawn.
    lots: tuple[Lot, ...] = ()  # in the order of use
    used: int = 0  # since the last reset
    # Each unit of debt has a number, by which a refund can tell what became of its hold's.
    incurred: int = 0
    unpaid: tuple[tuple[int, int], ...] = ()
    payments: int = 0

    @cached_property
    def terms(self) -> Allowances:
        return {name: Allowance.restored(name, each) for name, each in self.allowances.items()}

    @cached_property
    def periods(self) -> Mapping[str | None, Lot]:
        """Each allowance's current lot."""
        return {lot.allowance: lot for lot in self.lots if self.as_of < lot.expires_at}

    @cached_property
    def live(self) -> list[Lot]:
        return [lot for lot in self.lots if is_live(lot, self.as_of, self.allowances)]

    @cached_property
    def funds(self) -> int:
        return sum(lot.remaining for lot in self.live)

    @cached_property
    def debt(self) -> int:
        return sum(end - start for start, end in self.unpaid)

    @cached_property
    def leeway(self) -> int:
        """How much can be drawn before the first lot is passed, or an alert is due."""
        levels = (level for each in self.terms.values() for level in each.alert_below)
        above = [self.funds - level - 1 for level in levels if level < self.funds]
        return min([self.live[0].remaining, *above]) if self.live else 0

    @cached_property
    def lapses_at(self) -> int:
        """When a live lot next expires, or an allowance is reset."""
        lots = (*self.live, *(self.periods[name] for name in self.allowances))
        return min((lot.expires_at for lot in lots), default=FOREVER)

    @cached_property
    def changes_at(self) -> int:
        """When a lot next starts or expires."""
        return next_change(self.lots, self.as_of)

    @cached_property
    def claimed_before(self) -> int:
        """A hold that was admitted before this, and is still open, has a claim on a lapsed lot."""
        return max((lot.expires_at for lot in self.lots if lot.claims), default=BEGINNING)


Wallets = Mapping[str, Wallet]  # by resource
NO_WALLETS: Wallets = {}
EMPTY = Wallet()


def is_live(lot: Lot, at: int, allowances: Mapping[str, object]) -> bool:
    granted = lot.allowance is None or lot.allowance in allowances
    return granted and lot.remaining > 0 and lot.starts_at <= at < lot.expires_at


def next_change(lots: Iterable[Lot], after: int) -> int:
    instants = (at for lot in lots for at in (lot.starts_at, lot.expires_at))
    return min((at for at in instants if at > after), default=FOREVER)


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
    return replace(changed, lots=tuple(sorted(lots.values(), key=lambda lot: lot.rank)))


def with_event(wallets: Wallets, details: Mapping[str, Any]) -> Wallets:
    resource = details["resource"]
    return {**wallets, resource: evolved(wallets.get(resource, EMPTY), details)}
