"""What a budget's calls have drawn since an instant, for when an allowance's calendar changes."""

from collections import Counter
from collections.abc import Iterator, Mapping
from itertools import chain, takewhile
from typing import NamedTuple

from budgetstore.errors import HistoryPrunedError
from budgetstore.rules.core import shares
from budgetstore.rules.core.state import CounterInfo
from budgetstore.rules.credits import journal
from budgetstore.rules.credits.wallet import lots
from budgetstore.rules.credits.wallet.debt import RefundedPayment
from budgetstore.rules.credits.wallet.editor import WalletEditor
from budgetstore.rules.credits.wallet.parts import Part
from budgetstore.rules.ledger.facts import Question
from budgetstore.rules.ledger.ledger import Ledger
from budgetstore.rules.ledger.meters import Meter
from budgetstore.values.instants import BEGINNING, FOREVER
from budgetstore.values.paths import Place, lineage_of


class Drawings(NamedTuple):
    """What some holds drew from a wallet, less refunds, and leaving out what became debt."""

    by_allowance: Mapping[str, int]  # what each allowance's lots paid, by name
    total: int  # what all the lots paid, credits included
    reserved: int  # what the holds that are still open reserve
    complete: bool  # false if an earlier release pruned some of the holds and kept no amounts


class Drawn(Question[Drawings], frozen=True):
    """What one balance has paid for the stored holds admitted from `since` up to `until`."""

    place: Place
    resource: str
    since: int
    until: int = FOREVER


def since(
    ledger: Ledger, meter: Meter, editor: WalletEditor, start: int, end: int, paid_from: int
) -> Drawings:
    """What lots paid for holds admitted from `start` to `end`, and for debt since `paid_from`."""
    ledger.require_lock()
    place, resource, last_admission = meter.place, meter.resource, meter.unguarded_last_admission
    stored = Drawings({}, 0, 0, complete=True)
    if last_admission is not None and last_admission >= start:
        stored = ledger.ask(Drawn(place, resource, start, end))
    if not (stored.complete or ledger.tolerates_pruning):
        raise HistoryPrunedError(
            f"the new period of {resource!r} on {place.path!r} would have to count spending that "
            "has been pruned; wait for the next period"
        )
    paid = _debt_paid(ledger, meter, editor, paid_from, range(start, end))
    # A call that `rewind` turned into debt counts when that debt is paid, so not also by its date.
    recharged = ((lot_id, -amount) for lot_id, amount, at in editor.recharged if start <= at < end)
    by_allowance, total = Counter(stored.by_allowance), stored.total
    for lot_id, amount in chain(paid, recharged, _unwritten_draws(ledger, meter, start)):
        if name := lots.allowance_of(lot_id):
            by_allowance[name] += amount
        total += amount
    counter = CounterInfo(place.account, place.id, resource, starts_at=start)
    _, unwritten, _, _ = shares.change_in(counter, ledger.changed_holds())
    return Drawings(by_allowance, total, stored.reserved + unwritten, stored.complete)


def _debt_paid(
    ledger: Ledger, meter: Meter, editor: WalletEditor, paid_from: int, counted: range
) -> Iterator[Part]:
    """The payments of debt since `paid_from`, and their refunds as negative parts.

    A hold that was admitted at a time in `counted` has its refunds in its own draws already.
    """
    earlier = journal.payments(ledger, meter, range(editor.wallet.payments - 1, -1, -1))
    standing = set()
    for payment in chain(reversed(editor.debt.payments), earlier):
        if payment.at < paid_from:
            break
        standing.add((payment.lot, payment.at))
        yield payment.lot, payment.amount
    if not standing:
        return
    events = journal.newest_first(ledger, meter.place, meter.resource, with_undone=True)
    for details in takewhile(lambda each: each.get("at", BEGINNING) >= paid_from, events):
        for refund in map(RefundedPayment._make, details.get("refunded_payments", ())):
            if (refund.lot, refund.paid_at) in standing and refund.admitted_at not in counted:
                yield refund.lot, -refund.amount


def _unwritten_draws(ledger: Ledger, meter: Meter, start: int) -> Iterator[Part]:
    for event in ledger.events.values():
        for draw in event.details.get("draws", ()):
            hold = ledger.holds[event.hold_id or ""]
            whose = lineage_of(hold.places)[draw["level"]], draw["resource"]
            is_ours = whose == (meter.place, meter.resource) and hold.admitted_at >= start
            if is_ours and draw.get("lot", lots.UNLIMITED) != lots.UNLIMITED:
                yield draw["lot"], draw["amount"]
