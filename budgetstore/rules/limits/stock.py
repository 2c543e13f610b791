"""Stock: usage that is freed without a hold, as when stored bytes are deleted.

Freeing lowers the lifetime counter, and adds the same amount to a second counter, TOTAL_FREED. A
refund reads that counter so as not to subtract an amount that was already freed.
"""

from collections.abc import Callable, Iterable
from functools import partial
from typing import NamedTuple

from budgetstore.rules.core import shares
from budgetstore.rules.core.state import (
    CounterInfo,
    CounterKey,
    Details,
    Hold,
    Node,
    Share,
    StoredEvent,
)
from budgetstore.rules.credits import journal
from budgetstore.rules.ledger.facts import Question
from budgetstore.rules.ledger.ledger import Ledger
from budgetstore.rules.ledger.meters import LIFETIME, Meter, share_of
from budgetstore.values import ids
from budgetstore.values.instants import FOREVER
from budgetstore.values.limit_names import FREED
from budgetstore.values.paths import Place
from budgetstore.vocabulary import EventKind

TOTAL_FREED: CounterKey = (FOREVER, FOREVER, FREED)
Moves = list[tuple[Node, Meter, Share]]
Refunds = dict[tuple[str, str], Callable[[], None]]  # by budget id and resource


class OwnUsed(NamedTuple):
    share: Share  # only its consumed and owed figures are set
    of_many: bool  # true if the budget has too many children to add up on every call


class OwnUse(Question[OwnUsed], frozen=True):
    """A budget's stored lifetime counter, minus the lifetime counters of its children."""

    place: Place
    resource: str


def in_use(meter: Meter) -> Share:
    return share_of(meter.read(meter.lifetime))


def own_use(ledger: Ledger, meter: Meter) -> Share:
    """What a budget has consumed and owes through its own calls, and not its children's."""
    ledger.require_lock()
    own = shares.plus(
        ledger.ask(OwnUse(meter.place, meter.resource)).share, _unwritten_change(meter)
    )
    for each in ledger.meters.values():
        if each.resource == meter.resource and each.place.ancestors[-1:] == (meter.place,):
            own = shares.plus(own, _unwritten_change(each), -1)
    consumed, _, _, owed = in_use(meter)
    return min(own[0], consumed), 0, 0, min(own[3], owed)


def _unwritten_change(meter: Meter) -> Share:
    stored = meter.stored.get(LIFETIME)
    return shares.plus(in_use(meter), share_of(stored) if stored else shares.NO_SHARE, -1)


def own_use_to_record(ledger: Ledger, meters: Iterable[Meter]) -> dict[str, object]:
    """Event details that save a budget's own use, so its many children are not summed again."""
    costly = (each for each in meters if ledger.ask(OwnUse(each.place, each.resource)).of_many)
    figures = {meter.resource: own_use(ledger, meter) for meter in costly}
    recorded = {resource: [share[0], share[3]] for resource, share in figures.items()}
    return {"own_use": recorded} if recorded else {}


def recorded_own_use(details: Details, resource: str) -> Share | None:
    match details.get("own_use", {}).get(resource):
        case [int(consumed), int(owed)]:
            return consumed, 0, 0, owed
    return None


def free(ledger: Ledger, node: Node, meter: Meter, share: Share) -> None:
    """Move `share` from one budget's lifetime counter to its total of freed stock."""
    with journal.without_drawing(ledger, meter):
        total = meter.get(TOTAL_FREED) or ledger.revise(node, meter, meter.open(TOTAL_FREED, None))
        _transfer(meter, share, meter.lifetime, total)


def _transfer(meter: Meter, share: Share, source: CounterInfo, target: CounterInfo) -> None:
    meter.move(target, share)
    meter.move(source, shares.plus(shares.NO_SHARE, share, -1))


def event_details(freed: dict[str, Share]) -> dict[str, object]:
    """The details of a `free` event. `owed` is the part of `amounts` that was owed."""
    amounts = {resource: consumed + owed for resource, (consumed, _, _, owed) in freed.items()}
    owing = {resource: share[3] for resource, share in freed.items() if share[3]}
    return {"amounts": amounts, **({"owed": owing} if owing else {})}


def shares_in(details: Details) -> dict[str, Share]:
    owed = details.get("owed", {})
    return {
        resource: (amount - owed.get(resource, 0), 0, 0, owed.get(resource, 0))
        for resource, amount in details["amounts"].items()
    }


def prepare_refunds(ledger: Ledger, event: StoredEvent, hold: Hold, moves: Moves) -> Refunds:
    """For each counter where a refund overlaps freed stock, a function that applies the refund.

    If 10 was charged, 10 freed and then 4 refunded, 4 is put back first, so usage stays at 0. Both
    moves are in one function, so that no `balance` event can be written between them.
    """
    refunds: Refunds = {}
    lowered = [m for m in moves if min(m[2][0], m[2][3]) < 0 and m[1].get(TOTAL_FREED)]
    own = [
        (meter, own_use(ledger, meter)) for node, meter, _ in lowered if node.place in hold.places
    ]
    for node, meter, change in lowered:
        beneath = [
            share
            for other, share in own
            if other.resource == meter.resource and node.place in other.place.lineage
        ]
        total = meter.get(TOTAL_FREED)
        assert total is not None
        freed, usages = share_of(meter.read(total)), [in_use(meter), *beneath]
        share, place = _already_freed(change, freed, usages), node.place
        if any(share):
            put_back = partial(_refund, meter, share, total, hold.admitted_at, change)
            refunds[place.id, meter.resource] = put_back
            event_id = f"budget:{place.id}:unfree:{ids.digest(event.event_id)}:{meter.resource}"
            ledger.add_event(
                EventKind.FREE_UNDONE, event_id, place, event_details({meter.resource: share})
            )
    return refunds


def _refund(meter: Meter, put_back: Share, total: CounterInfo, at: int, change: Share) -> None:
    _transfer(meter, put_back, total, meter.lifetime)
    meter.add(at, change)


def _already_freed(change: Share, freed: Share, usages: list[Share]) -> Share:
    """How much freed stock to put back, so that a refund takes no usage below zero."""
    left = [max(0, min(usage[n] for usage in usages)) + change[n] for n in (0, 3)]
    consumed, owed = max(0, min(freed[0], -left[0])), max(0, min(freed[3], -left[1]))
    return consumed - min(owed, max(0, left[0])), 0, 0, owed - min(consumed, max(0, left[1]))
