"""The rules' view of the database: the loaded rows, overlaid with changes not yet written."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import islice
from typing import Any

from budgetstore.errors import (
    BudgetCancelledError,
    ConflictError,
    DuplicateRequestError,
    HistoryPrunedError,
    NotFoundError,
    SchemaTooNewError,
)
from budgetstore.rules.core import nodes
from budgetstore.rules.core.state import (
    NOTHING,
    Account,
    CounterInfo,
    DefaultTtl,
    Details,
    Hold,
    Node,
    StoredEvent,
    accounts_of,
)
from budgetstore.rules.core.terms import NO_TERMS, Plans, Terms
from budgetstore.rules.ledger.facts import (
    Answer,
    Counters,
    Facts,
    KnownBudget,
    LocksNeeded,
    NotLoaded,
    OutOfDate,
    Question,
    Wanted,
)
from budgetstore.rules.ledger.meters import GrantMeter, Meter, Undo
from budgetstore.values import ids
from budgetstore.values.grants import Authority
from budgetstore.values.instants import BEGINNING
from budgetstore.values.paths import Place, lineage_of
from budgetstore.values.units import Resources
from budgetstore.vocabulary import ERASED, EventKind

RECENT = 600_000_000  # ten minutes. Counters that ended longer ago than this are seldom needed.


class Ledger:
    """Notes every row that the rules read, so the write can check that none has changed.

    An event id or hold id that was never looked up is assumed to be unused, as it nearly always is.
    """

    def __init__(
        self,
        facts: Facts,
        wanted: Wanted,
        now: int,
        authority: Authority,
        default_ttl: DefaultTtl | None = None,
    ) -> None:
        self.facts, self.wanted, self.fence = facts, wanted, facts.fence
        self.now, self.authority, self.default_ttl = now, authority, default_ttl
        self.recorded_at = now  # the real time, even while `as_of` sets `now` back
        self.tolerates_pruning = False  # true only inside `as_of`
        self.assuming = False  # true once a rule has assumed, without a read, that an id is unused
        self.reason: str | None = None  # why the caller of the running command asked for it
        self.unasked: dict[str, StoredEvent] = {}  # the events added inside `by_the_clock`
        # The rows that were read. Other threads may update `facts`, so the first value seen is
        # kept.
        self.seen_accounts: dict[str, Account | None] = {}
        self.seen_holds: dict[str, Hold | None] = {}
        self.seen_budgets: dict[Place, KnownBudget | None] = {}
        self.unused_event_ids: dict[str, str] = {}
        # The changes to write. Meters hold both what was read and what changed.
        self.events: dict[str, StoredEvent] = {}
        self.holds: dict[str, Hold] = {}
        self.nodes: dict[str, Node] = {}
        self.meters: dict[tuple[str, str], Meter] = {}
        self.grants: dict[str, GrantMeter] = {}
        self._undo: Undo = []

    def savepoint(self) -> int:
        return len(self._undo)

    def roll_back(self, savepoint: int) -> None:
        """Undo the changes since a savepoint. Reads stay noted, as the outcome rests on them."""
        while len(self._undo) > savepoint:
            mapping, key, value = self._undo.pop()
            if value is None:
                del mapping[key]
            else:
                mapping[key] = value

    @contextmanager
    def as_of(self, instant: int) -> Iterator[None]:
        """Run rules at the instant when a change was due, which may be in the past.

        No caller may be there to see such a change fail, so history that release 0.1 or 0.2.0
        pruned counts as no spending, and does not raise HistoryPrunedError.
        """
        self.now, self.tolerates_pruning = instant, True
        try:
            yield
        finally:
            self.now, self.tolerates_pruning = self.recorded_at, False

    @contextmanager
    def by_the_clock(self) -> Iterator[None]:
        """Run rules that were due anyway, so their events get no actor or reason from a caller."""
        earlier = len(self.events)
        yield
        self.unasked.update(islice(reversed(self.events.items()), len(self.events) - earlier))

    def require_fresh(self) -> None:
        """If these facts came from the cache, have the rule run again on a fresh read."""
        if not self.facts.fresh:
            raise NotLoaded

    def require_lock(self) -> None:
        """Have the rule run with its accounts locked. Use it for reads that no write checks."""
        if not self.facts.final:
            self.wanted.lock = True
            raise NotLoaded

    def ask(self, question: Question[Answer]) -> Answer:
        """Answer a query from stored rows. Call `require_lock` first if it must stay true."""
        self.wanted.questions.add(question)
        if question not in self.facts.answers:
            raise NotLoaded
        answer: Answer = self.facts.answers[question]
        return answer

    def account(self, key: str) -> Account | None:
        if key not in self.seen_accounts:
            try:
                self.seen_accounts[key] = self.facts.accounts[key]
            except KeyError:
                raise NotLoaded from None
        return self.seen_accounts[key]

    def grant(self, key: str) -> GrantMeter:
        if key not in self.grants:
            account = self.account(key)
            self.grants[key] = GrantMeter(account.usage if account else None, self._undo)
        return self.grants[key]

    @property
    def next_index(self) -> int:
        """The placeholder commit index for the next event: -1, then -2, and so on."""
        return -1 - len(self.events)

    def find_event(
        self, event_id: str, account: str, usual: ids.Usual | None = None
    ) -> StoredEvent | None:
        """The event that has this id, if any. Pass `usual` for a default id, to skip parsing."""
        if event_id in self.events:
            return self.events[event_id]
        if type(event_id) is ids.Provisional:
            return None
        self.wanted.events[event_id] = account
        if event_id in self.facts.pruned_ids:
            raise DuplicateRequestError(None, None, None)
        self.assuming |= event_id not in self.facts.events
        event = self.facts.events.get(event_id)
        if event is None:
            self.unused_event_ids[event_id] = account
            if usual := usual or ids.parse_usual(event_id):
                self._guard_usual_id(event_id, account, *usual)
        return event

    def load_events(self, account: str, *event_ids: str) -> list[StoredEvent | None]:
        """Find events that probably exist. Unlike `find_event`, it never assumes an id unused."""
        found = [self.find_event(event_id, account) for event_id in event_ids]
        for event_id, event in zip(event_ids, found, strict=True):
            if event is None and event_id not in self.facts.events:
                raise NotLoaded
        return found

    def _guard_usual_id(
        self, event_id: str, account: str, owner: str, hold_id: str, kind: str
    ) -> None:
        """A usual (default) event id is not stored, so the write checks its hold's version."""
        hold = self._stored_hold(hold_id, account) if owner == account else None
        # A future capture's id ends in a commit index that is not yet known, so cannot be checked.
        if owner != account or (hold is None and kind == "capture"):
            problem = f"is kept for hold {hold_id!r}; give a new mutation a new id"
            raise ConflictError(f"event id {event_id!r} {problem}", hold_id, event_id)
        if hold is None or event_id in self.facts.events:
            return
        if (
            kind == "authorize"
            or hold.closed_at is not None
            or (kind == "capture" and hold.captured)
        ):
            raise NotLoaded  # the hold's state shows that the event may exist, so read it

    def put_event(self, event: StoredEvent) -> None:
        self._undo.append((self.events, event.event_id, self.events.get(event.event_id)))
        self.events[event.event_id] = event

    def add_event(
        self, kind: EventKind, event_id: str, place: Place, details: Details
    ) -> StoredEvent:
        """Add an event about a budget, as opposed to one about a hold."""
        stamp = self.next_index, event_id, kind, True, self.recorded_at, self.authority
        event = StoredEvent(*stamp, None, None, place, NOTHING, NOTHING, NOTHING, details)
        self.put_event(event)
        return event

    def change_budget(
        self, kind: EventKind, event_id: str, place: Place, details: Details
    ) -> StoredEvent:
        """Add an event that makes or changes a budget, and store the budget that results."""
        self.put_node(nodes.apply_event(self.node_if_any(place), kind, place, details))
        return self.add_event(kind, event_id, place, details)

    def hold_if_any(self, hold_id: str, account: str) -> Hold | None:
        """The hold with this id, if any. An id that was not looked up is assumed unused."""
        hold = self.holds.get(hold_id) or self._stored_hold(hold_id, account)
        if hold is None:
            if hold_id in self.facts.pruned_ids:
                raise DuplicateRequestError(hold_id, None, None)
            self.assuming |= hold_id not in self.facts.holds
        return hold

    def hold(self, hold_id: str, account: str) -> Hold:
        hold = self.holds.get(hold_id) or self._stored_hold(hold_id, account)
        if hold is None:
            raise self._absence_error(hold_id, account)
        return hold

    def _stored_hold(self, hold_id: str, account: str) -> Hold | None:
        if hold_id not in self.seen_holds:
            self.wanted.holds[hold_id] = account
            self.seen_holds[hold_id] = self.facts.holds.get(hold_id)
        return self.seen_holds[hold_id]

    def locked_hold(self, hold_id: str, account: str) -> Hold:
        """Get a hold in order to change it, making sure the write locks all of its accounts."""
        hold = self.hold(hold_id, account)
        if len(hold.places) + bool(hold.grant) > 1:
            self.require_accounts(accounts_of(hold.grant, hold.places))
        return hold

    def require_accounts(self, accounts: Collection[str]) -> None:
        """Raise LocksNeeded unless the write already locks all of these accounts."""
        if not all(map(self.wanted.accounts.__contains__, accounts)):
            raise LocksNeeded(tuple(accounts))

    def _absence_error(self, hold_id: str, account: str) -> Exception:
        _, request_id, first = ids.parse_hold(hold_id) or ("", "", hold_id)
        asked = first in self.wanted.former_ids
        self.wanted.former_ids[first] = account
        if not (asked and self.facts.fresh and hold_id in self.facts.holds):
            return NotLoaded()
        pruning = self.fence is not None and self.fence.pruned
        # Release 0.1 kept no trace of a pruned hold whose request id the store had made up.
        if first in self.facts.pruned_ids or (pruning and ids.is_fresh(request_id)):
            error = HistoryPrunedError(f"hold {hold_id!r} was pruned or erased, and cannot change")
            error.hold_id = hold_id
            return error
        return NotFoundError("hold", hold_id)

    def put_hold(self, hold: Hold) -> None:
        self._undo.append((self.holds, hold.hold_id, self.holds.get(hold.hold_id)))
        self.holds[hold.hold_id] = hold

    def changed_holds(self) -> Iterator[tuple[Hold | None, Hold]]:
        """Each changed hold, as a pair: as stored (None if it is new), and as it now is."""
        for hold_id, hold in self.holds.items():
            yield self.seen_holds.get(hold_id), hold

    def expect(self, places: Sequence[Place], resources: Iterable[str], at: int) -> None:
        """Announce the budgets and resources that will be read, so one query can load them all."""
        self.wanted.lineages.append((places, resources, at))
        if at < self.now - RECENT:
            self.wanted.now = self.now

    def lineage(self, places: Sequence[Place], resources: Iterable[str], at: int) -> list[Node]:
        """The budgets at these places and all their ancestors, root first.

        Raises OutOfDate if a budget's plan, calendar or wallet is out of date, or it is yet to be
        made.
        """
        self.expect(places, resources, at)
        found, any_terms = [], False
        for place in lineage_of(places):
            node = self.node_if_any(place)
            if node is None:
                if any_terms and self.terms_above(place).each_child:
                    raise OutOfDate(places)
                lost = next(each for each in places if place in each.lineage)
                raise NotFoundError("budget", lost.path)
            if ERASED in node.suspension:
                raise BudgetCancelledError(place.path, erased=True)
            any_terms = any_terms or node.terms is not NO_TERMS
            if any_terms and node.terms.are_behind(self.terms_above(place), self.plans, self.now):
                raise OutOfDate(places)
            for wallet in node.wallets.values():
                if wallet.due_at <= self.now:
                    raise OutOfDate(places)
            found.append(node)
        return found

    def budget(self, place: Place, resources: Iterable[str] = ()) -> Node:
        """One budget as it is now. This reads and checks its ancestors too, as `lineage` does."""
        return self.lineage((place,), resources, self.now)[-1]

    @property
    def plans(self) -> Plans:
        if self.fence is None:
            raise NotLoaded
        return self.fence.plans

    @property
    def units(self) -> Resources:
        if self.fence is None:
            raise NotLoaded
        return self.fence.units

    def terms_above(self, place: Place) -> Terms:
        parent = self.node_if_any(place.ancestors[-1]) if place.ancestors else None
        return parent.terms if parent else NO_TERMS

    def node_if_any(self, place: Place) -> Node | None:
        if place.id in self.nodes:
            return self.nodes[place.id]
        known = self._budget(place)
        return known.node if known else None

    def _budget(self, place: Place) -> KnownBudget | None:
        if place.id in self.facts.too_new:
            raise SchemaTooNewError(unknown=self.facts.too_new[place.id])
        try:
            return self.seen_budgets.setdefault(place, self.facts.budgets[place.id])
        except KeyError:
            self.expect((place,), (), self.now)
            raise NotLoaded from None

    def put_node(self, node: Node) -> None:
        """Store a budget with a new version, so that writes decided on the old version fail."""
        self._undo.append((self.nodes, node.place.id, self.nodes.get(node.place.id)))
        self.nodes[node.place.id] = node

    def revise(self, node: Node, meter: Meter, counter: CounterInfo, **terms: Any) -> CounterInfo:
        """Change a counter's limit, top-up or alerts, and give its budget a new version."""
        self.put_node(self.nodes.get(node.place.id, node))
        return meter.revise(counter, **terms)

    def meter(self, place: Place, resource: str, at: int) -> Meter:
        """A budget's counters for one resource. Raises NotLoaded unless loaded back to `at`."""
        meter = self.meters.get((place.id, resource))
        if meter is None:
            known = self._budget(place)
            counters = known.counters.get(resource) if known else Counters(BEGINNING, {})
            if counters is None and known and known.complete_since is not None:
                counters = Counters(known.complete_since, {})
            if counters is not None:
                meter = Meter(place, resource, counters, self._undo)
                self.meters[place.id, resource] = meter
        if meter is None or not meter.knows(at):
            self.expect((place,), (resource,), at)
            raise NotLoaded
        return meter

    def observed_resources(self, place: Place) -> list[str]:
        """The resources that this budget, or any below it, has ever held or used."""
        self.wanted.inventories.update(dict.fromkeys(place.lineage, self.now))
        self.budget(place)
        known = self._budget(place)
        if known is None:  # the budget is not stored yet
            return []
        if known.complete_since is None:
            raise NotLoaded
        return [
            resource
            for resource, counters in known.counters.items()
            if any(counter.last_admitted_at is not None for counter in counters.by_key.values())
        ]
