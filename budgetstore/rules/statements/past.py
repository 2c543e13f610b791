"""A wallet's past: its balance now, and the changes that led to it, read from newest to oldest."""

from bisect import bisect_left
from collections.abc import Iterable, Iterator

from msgspec import Struct, convert, json
from msgspec.structs import replace

from budgetstore.rules.core.entries import Entry
from budgetstore.rules.core.state import Details, Hold, Node, StoredEvent
from budgetstore.rules.credits import journal, rewinding, views
from budgetstore.rules.credits.wallet import release_0_2_entries, resets
from budgetstore.rules.ledger.ledger import Ledger
from budgetstore.rules.plans import missed_changes
from budgetstore.values.checks import MAX_AMOUNT
from budgetstore.values.instants import BEGINNING, TOLERANCE
from budgetstore.values.paths import Place, lineage_of
from budgetstore.vocabulary import ERASED, EventKind, LineKind

UNWRITTEN = MAX_AMOUNT  # the commit index of a change that is due, and not yet stored
_FIRST_READ, _MOST_READ = 4, 1_024  # events; each read of one wallet takes four times the last

EventRow = tuple[int, int, str]  # a `balance` event's commit index, time, and details as JSON


class _WalletHeader(Struct, gc=False):
    serial: int = 0
    as_of: int = BEGINNING
    edition: int = 0


class Change(Struct, gc=False):
    """As much of a `balance` event as a statement needs. Decoding skips the rest of its details."""

    resource: str = ""
    wallet: _WalletHeader | None = None
    at: int = BEGINNING
    entries: list[Entry] = []
    actor: str | None = None
    reason: str | None = None
    rewound_to: int | None = None
    commit_index: int = UNWRITTEN
    recorded_at: int = BEGINNING


_decode = json.Decoder(Change).decode


class Past:
    """Starts with the changes that are not yet stored. `read` then adds those that are."""

    def __init__(self, ledger: Ledger, node: Node, resource: str) -> None:
        self.place, self.resource, self.tz = node.place, resource, node.terms.calendar.tz or "UTC"
        self.is_erased = any(ERASED in above.suspension for above in _lineage(ledger, node.place))
        if not self.is_erased:  # nobody could rewind it
            rewinding.require_not_ahead(node.wallets[resource], node.place, resource, ledger.now)
        editor = journal.open_wallet(ledger, ledger.meter(node.place, resource, ledger.now))
        resets.advance(editor, ledger.now)
        self.balance, self.deferred = editor.balance, editor.deferred
        unwritten = [
            convert(event.details, Change)
            for event in ledger.events.values()
            if event.kind is EventKind.BALANCE
            and (event.place, event.details["resource"]) == (node.place, resource)
        ]
        self.unread = editor.wallet.serial - len(unwritten)  # the newest serial yet to be read
        self.newest_first = [Change(at=ledger.now, entries=[*editor.entries]), *unwritten[::-1]]
        self._next_read = _FIRST_READ
        self.of_release_0_2: list[tuple[Change, Details]] = []

    def next_ids(self) -> list[str]:
        """The ids of the events to read next."""
        serials = range(self.unread, max(0, self.unread - self._next_read), -1)
        self._next_read = min(4 * self._next_read, _MOST_READ)
        return [journal.balance_id(self.place, self.resource, serial) for serial in serials]

    def read(self, newest_first: Iterable[EventRow], since: int) -> None:
        """Take in stored events, and set `unread` to 0 once no older one is dated from `since`."""
        for commit_index, recorded_at, details in newest_first:
            change = _decode(details)
            wallet = change.wallet
            if wallet is None or (change.resource, wallet.serial) != (self.resource, self.unread):
                continue  # a `rewind` has undone it, or it is another resource's
            change.commit_index, change.recorded_at = commit_index, recorded_at
            self.newest_first.append(change)
            self.unread = wallet.serial - 1 if change.rewound_to is None else change.rewound_to
            is_before = max(recorded_at, wallet.as_of) < since - TOLERANCE
            if is_before and not self.of_release_0_2:
                self.unread = 0
            elif not wallet.edition:  # its entries follow from all the events before it
                self.of_release_0_2.append((change, json.decode(details)))
            if not self.unread:
                break

    def fill_in_release_0_2(self, corrections: Iterable[tuple[StoredEvent, Hold]]) -> None:
        """Work out the old events' entries, given the corrections that came just before them."""
        changes, details = zip(*reversed(self.of_release_0_2), strict=True)
        indexes, refunds = [change.commit_index for change in changes], {}
        for event, hold in corrections:
            levels = lineage_of(hold.places)
            amount = -sum(
                draw["amount"]
                for draw in event.details.get("draws", ())
                if (levels[draw["level"]], draw["resource"]) == (self.place, self.resource)
            )
            if amount > 0:
                serial = bisect_left(indexes, event.commit_index) + 1
                refund = Entry(LineKind.REFUNDED, event.recorded_at, amount)
                refunds[serial] = replace(
                    refund, admitted_at=hold.admitted_at, hold_index=hold.commit_index
                )
        found = release_0_2_entries.of_events(details, refunds)
        for change, entries in zip(changes, found, strict=True):
            change.entries = entries


def _lineage(ledger: Ledger, place: Place) -> Iterator[Node]:
    return filter(None, map(ledger.node_if_any, place.lineage))


def of_customer(ledger: Ledger, place: Place, resource: str) -> Past:
    """Raises as `budget.balance` does, if the budget or its balance does not exist."""

    def look(ledger: Ledger) -> Past:
        lineage = ledger.lineage((place,), (resource,), ledger.now)
        if resource not in lineage[-1].wallets:
            raise views.no_allowance(lineage, resource)
        return Past(ledger, lineage[-1], resource)

    return missed_changes.up_to_date(ledger, look)


def of_any_budget(ledger: Ledger, place: Place, resource: str) -> Past | None:
    """Also for an erased budget. Idle resets make no events here, which is much quicker."""
    for node in _lineage(ledger, place):
        if node.terms.are_behind(ledger.terms_above(node.place), ledger.plans, ledger.now):
            missed_changes.catch_up(ledger, node)
    own = ledger.node_if_any(place)
    return Past(ledger, own, resource) if own and resource in own.wallets else None
