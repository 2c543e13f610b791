"""Taking back a credit, whole or a part at a time."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import count

from msgspec.structs import replace

from budgetstore.rules.core.state import StoredEvent
from budgetstore.rules.core.wallets import Earmark, Lot
from budgetstore.rules.credits import journal, reopening
from budgetstore.rules.credits.wallet import lots
from budgetstore.rules.credits.wallet.editor import WalletEditor
from budgetstore.rules.credits.wallet.parts import without
from budgetstore.rules.ledger.ledger import Ledger
from budgetstore.values.checks import MAX_AMOUNT
from budgetstore.values.paths import Place
from budgetstore.vocabulary import EventKind, LineKind

_READ_AT_ONCE = 3  # revokes of one credit; there is seldom more than one


class Revokes:
    """The revokes of one credit so far."""

    def __init__(self, ledger: Ledger, place: Place, lot_id: str) -> None:
        self.events: list[StoredEvent] = []
        for start in count(step=_READ_AT_ONCE):
            ids = (lots.revoke_id(place, lot_id, start + n) for n in range(_READ_AT_ONCE))
            found = ledger.load_events(place.account, *ids)
            self.events += filter(None, found)
            if None in found:
                break
        self.voided: int = sum(event.details["amount"] for event in self.events)
        self.taken: int = self.voided + sum(event.details.get("debt", 0) for event in self.events)
        self.repaid: int = sum(event.details.get("price", 0) for event in self.events)

    def covering(self, total: int, debt: bool) -> StoredEvent | None:
        """An earlier revoke that asked for at least as much."""
        enough = (event for event in self.events if _total_of(event) >= total)
        return next((event for event in enough if "debt" in event.details or not debt), None)

    @property
    def shortfall(self) -> int:
        """What the revokes asked for and could not take. Later refunds make this up first."""
        return max([self.taken, *map(_total_of, self.events)]) - self.taken


def shortfalls(ledger: Ledger, place: Place, credits: Sequence[Lot]) -> dict[str, int]:
    """Each credit's `Revokes.shortfall`, by id. It takes one read if none was revoked."""
    firsts = ledger.load_events(place.account, *(lots.revoke_id(place, lot.id) for lot in credits))
    return {
        lot.id: Revokes(ledger, place, lot.id).shortfall if first else 0
        for lot, first in zip(credits, firsts, strict=True)
    }


def _total_of(revoke: StoredEvent) -> int:
    total: int = revoke.details.get("total", MAX_AMOUNT)  # release 0.2 took only whole credits
    return total


def revoke(
    ledger: Ledger, credit: StoredEvent, earlier: Revokes, total: int, *, debt: bool
) -> StoredEvent:
    """Bring what is taken back up to `total`: what is unspent first, and with `debt` the rest."""
    assert credit.place is not None
    place, resource, whole = credit.place, credit.details["resource"], lots.from_credit(credit)
    meter = ledger.meter(place, resource, ledger.now)
    editor = journal.open_wallet(ledger, meter)
    wanted = max(0, total - earlier.taken)
    voided = _void(editor, whole.id, wanted)
    details = {"resource": resource, "amount": voided, "total": total}
    details |= {"request_id": whole.request_id, "lot": whole.id}
    paid = editor.deferred - editor.entries.deferred
    if debt:
        lot = reopening.last_known(ledger, meter, editor, whole.id)
        details["debt"] = spent = max(0, wanted - voided - lot.lapsed - lot.remaining)
        editor.debt.incur(spent)
        # The money has gone back, so revenue from what was spent or lapsed is reversed too.
        paid = min(paid, earlier.repaid - whole.price * total // max(1, whole.amount))
    details |= {"price": -paid} if paid else {}
    editor.note(LineKind.REVOKED, ledger.now, request_id=whole.request_id, paid=paid)
    editor.finish_change(ledger.now)
    event_id = lots.revoke_id(place, whole.id, len(earlier.events))
    event = ledger.add_event(EventKind.REVOKE, event_id, place, details)
    journal.store_wallet(ledger, meter, editor)
    return event


def _void(editor: WalletEditor, lot_id: str, wanted: int) -> int:
    """Void what is unspent of a credit, up to `wanted`, and return how much that was."""
    lot = editor.lots.get(lot_id)
    if lot is None:
        return 0
    # What has `lapsed` counts towards `wanted`: it expired, or made up for an earlier revoke.
    gone = min(max(0, wanted - lot.lapsed), lot.remaining)
    voided = 0 if lot.expires_at <= editor.as_of else gone
    revoked, lapsed = lot.revoked + voided, lot.lapsed + gone - voided
    lot = editor.put(lot, remaining=lot.remaining - gone, revoked=revoked, lapsed=lapsed)
    editor.set_earmarks(_within(editor.earmarks, lot))
    return voided


def _within(earmarks: Iterable[Earmark], lot: Lot) -> Iterator[Earmark]:
    """Cut the earmarks down to what a revoke has left of the lot. The oldest keep theirs."""
    left = lot.remaining
    for earmark in earmarks:
        part = dict(earmark.parts).get(lot.id, 0)
        kept = min(part, left)
        left -= kept
        yield replace(earmark, parts=without(earmark.parts, [(lot.id, part - kept)]))
