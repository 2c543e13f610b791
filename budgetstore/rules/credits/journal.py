"""Opening a budget's wallet for change, and storing the result as a `balance` event."""

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice

from budgetstore.rules.core import wallets
from budgetstore.rules.core.state import Details, StoredEvent
from budgetstore.rules.core.wallets import Wallet
from budgetstore.rules.credits.wallet import release_0_2
from budgetstore.rules.credits.wallet.debt import Payment
from budgetstore.rules.credits.wallet.editor import WalletEditor
from budgetstore.rules.ledger.ledger import Ledger
from budgetstore.rules.ledger.meters import LIFETIME_RESERVED, LIFETIME_SETTLED, Meter
from budgetstore.values.paths import Place
from budgetstore.vocabulary import EventKind

_FIRST_READ = 16  # how many events the first query reads; each further query reads 4 times more


def _wallet(ledger: Ledger, place: Place, resource: str) -> Wallet:
    node = ledger.node_if_any(place)
    assert node is not None
    return node.wallets.get(resource, wallets.EMPTY)


def open_wallet(ledger: Ledger, meter: Meter) -> WalletEditor:
    """Open a wallet for change. The write then fails if another worker spent meanwhile."""
    wallet = _wallet(ledger, meter.place, meter.resource)
    settled, reserved = meter.exact(LIFETIME_SETTLED), meter.exact(LIFETIME_RESERVED)
    editor = WalletEditor(wallet, settled, reserved, ledger.now, meter.unguarded_last_admission)
    if wallet.edition == 0:
        release_0_2.upgrade(editor)
    return editor


def store_wallet(ledger: Ledger, meter: Meter, editor: WalletEditor, **more: object) -> StoredEvent:
    """Record a changed wallet, with its debt payments and alerts. Move the counters first."""
    place, resource, serial = meter.place, meter.resource, editor.wallet.serial
    for number, payment in enumerate(editor.debt.payments, editor.wallet.payments):
        lot, amount, *units, at = payment
        paid = {"resource": resource, "lot": lot, "amount": amount, "units": units, "at": at}
        ledger.add_event(EventKind.DEBT_PAID, payment_id(place, resource, number), place, paid)
    for number, alert in enumerate(editor.alerts):
        event_id = f"threshold:{place.id}:below:{serial}.{number}:{alert.below}:{resource}"
        ledger.add_event(
            EventKind.THRESHOLD, event_id, place, {"resource": resource, **alert._asdict()}
        )
    details = {"resource": resource, "at": ledger.now, **more}
    details |= editor.details(meter.exact(LIFETIME_SETTLED))
    event_id = balance_id(place, resource, serial + 1)
    return ledger.change_budget(EventKind.BALANCE, event_id, place, details)


@contextmanager
def without_drawing(ledger: Ledger, meter: Meter) -> Iterator[None]:
    """Wraps a change to the lifetime counter that must not draw on or refund the wallet."""
    has_balance = _wallet(ledger, meter.place, meter.resource).allowances
    editor = open_wallet(ledger, meter) if has_balance else None
    yield
    if editor is not None:
        store_wallet(ledger, meter, editor)


def balance_id(place: Place, resource: str, serial: int) -> str:
    """The id of the `balance` event that gave a wallet this serial number."""
    return f"budget:{place.id}:balance:{serial - 1}:{resource}"


def payment_id(place: Place, resource: str, number: int) -> str:
    return f"budget:{place.id}:debt-paid:{number}:{resource}"


def newest_first(
    ledger: Ledger, place: Place, resource: str, *, with_undone: bool = False, start: int = 0
) -> Iterator[Details]:
    """The details of a wallet's `balance` events, by default without those that `rewind` undid.

    `start` is the serial of the first event to give, if that is not the latest.
    """
    wanted = latest = start or _wallet(ledger, place, resource).serial
    event_ids = (balance_id(place, resource, serial) for serial in range(latest, 0, -1))
    for event in events_with(ledger, place, event_ids):
        details = event.details
        if with_undone or details["wallet"]["serial"] == wanted:
            yield details
            wanted = details.get("rewound_to", wanted - 1)


def payments(ledger: Ledger, meter: Meter, numbers: range) -> Iterator[Payment]:
    """The debt payments with these numbers, leaving out any that a `rewind` has undone."""
    undone = _wallet(ledger, meter.place, meter.resource).undone
    standing = (n for n in numbers if not any(start <= n < end for start, end in undone))
    event_ids = (payment_id(meter.place, meter.resource, number) for number in standing)
    for event in events_with(ledger, meter.place, event_ids):
        paid, (start, end) = event.details, event.details["units"]
        at = paid["at"] if "at" in paid else release_0_2.paid_at(paid["lot"], event.recorded_at)
        yield Payment(paid["lot"], paid["amount"], start, end, at)


def events_with(ledger: Ledger, place: Place, event_ids: Iterator[str]) -> Iterator[StoredEvent]:
    """Yield events that are known to exist, in growing batches, as callers often stop early."""
    size = _FIRST_READ
    while batch := [*islice(event_ids, size)]:
        for event in ledger.load_events(place.account, *batch):
            assert event is not None  # events with no hold are never pruned
            yield event
        size *= 4
