"""The rules' view of the database: known facts, with this unit of work's changes laid over them."""

from collections.abc import Iterable, Iterator, Sequence

from msgspec.structs import replace

from budgetstore.errors import DuplicateRequestError, HistoryPrunedError, NotFoundError
from budgetstore.rules.core.facts import Facts, MeterKey, Missing, Span, Unlocked, Wanted
from budgetstore.rules.core.state import Counter, Entry, GrantUsage, Hold, Node, Share, accounts_of
from budgetstore.values import ids
from budgetstore.values.grants import Authority
from budgetstore.values.paths import Place, lineage_of


class Ledger:
    """A rule either changes the ledger and returns, or raises having changed nothing.

    An id that has not been looked up is assumed to be new, which is nearly always so. The
    assumptions are listed, and the database confirms them before anything is written.
    """

    __slots__ = (
        "assumed_events",
        "assumed_holds",
        "authority",
        "entries",
        "facts",
        "holds",
        "meters",
        "nodes",
        "now",
        "usages",
        "wanted",
    )

    def __init__(self, facts: Facts, wanted: Wanted, now: int, authority: Authority) -> None:
        self.facts = facts
        self.wanted = wanted
        self.now = now
        self.authority = authority
        self.assumed_events: list[str] = []
        self.assumed_holds: list[str] = []
        self.entries: dict[str, Entry] = {}
        self.usages: dict[str, GrantUsage] = {}
        self.holds: dict[str, Hold] = {}
        self.nodes: dict[str, Node] = {}
        self.meters: dict[MeterKey, tuple[str, Sequence[Counter]]] = {}

    @property
    def next_index(self) -> int:
        """The provisional commit index of the next entry: -1, then -2, and so on."""
        return -1 - len(self.entries)

    def recorded(self, event_id: str) -> Entry | None:
        """The event that already has this id."""
        if event_id in self.entries:
            return self.entries[event_id]
        if type(event_id) is ids.Provisional:
            return None
        self.wanted.events.add(event_id)
        if event_id not in self.facts.events:
            self.assumed_events.append(event_id)
            return None
        if event_id in self.facts.pruned_ids:
            raise DuplicateRequestError(None, None, None)
        return self.facts.events[event_id]

    def hold_if_any(self, hold_id: str, account: str) -> Hold | None:
        """The hold that already has an id which a request would like to use."""
        if hold_id in self.holds:
            return self.holds[hold_id]
        self.wanted.holds[hold_id] = account
        known = self.facts.accounts[account].holds
        if hold_id not in known:
            self.assumed_holds.append(hold_id)
            return None
        if hold_id in self.facts.pruned_ids:
            raise DuplicateRequestError(hold_id, None, None)
        return known[hold_id]

    def hold(self, hold_id: str, account: str) -> Hold:
        hold = self.holds.get(hold_id)
        if hold is None:
            self.wanted.holds[hold_id] = account
            known = self.facts.accounts[account].holds
            hold = known.get(hold_id)
            if hold is None:
                raise self._why_absent(hold_id, looked_up=hold_id in known)
        return hold

    def locked_hold(self, hold_id: str, account: str) -> Hold:
        """A hold that is about to change, so every account that it touches must be locked."""
        hold = self.hold(hold_id, account)
        if hold.places:
            accounts = accounts_of(hold.grant, hold.places)
            if not all(map(self.facts.accounts.__contains__, accounts)):
                raise Unlocked(accounts)
        return hold

    def _why_absent(self, hold_id: str, *, looked_up: bool) -> Exception:
        _, request_id, first = ids.parse_hold(hold_id) or ("", "", hold_id)
        if not (looked_up and first in self.wanted.former_ids):
            self.wanted.former_ids.add(first)
            return Missing()
        pruning = self.facts.fence is not None and self.facts.fence.pruned
        # Ids that the store made leave no trace, as no caller can send them again by accident.
        if first in self.facts.pruned_ids or (pruning and ids.is_fresh(request_id)):
            error = HistoryPrunedError(f"hold {hold_id!r} has been pruned and can no longer change")
            error.hold_id = hold_id
            return error
        return NotFoundError("hold", hold_id)

    def usage(self, account: str) -> GrantUsage | None:
        if account in self.usages:
            return self.usages[account]
        known = self.facts.accounts[account]
        if known.version is None:
            raise Missing
        return known.usage

    def node_if_any(self, place: Place) -> Node | None:
        try:
            return self.nodes.get(place.id) or self.facts.accounts[place.account].nodes[place.id]
        except KeyError:
            raise Missing from None

    def expect(self, places: Sequence[Place], resources: Iterable[str], at: int) -> None:
        """Say which lineages and resources will be read, so that one statement can load them."""
        self.wanted.lineages.append((places, resources, at))

    def lineage(self, places: Sequence[Place], resources: Iterable[str], at: int) -> list[Node]:
        """The nodes of these places and their ancestors, root first, ready for `counters`."""
        self.expect(places, resources, at)
        nodes = []
        for place in lineage_of(places):
            node = self.node_if_any(place)
            if node is None:
                lost = next(each for each in places if self.node_if_any(each) is None)
                raise NotFoundError("budget", lost.path)
            nodes.append(node)
        return nodes

    def counters(self, place: Place, resource: str, at: int) -> Sequence[Counter]:
        """The node's known counters for a resource, among them every one that spans `at`."""
        key = (place.id, resource)
        meter = self.facts.accounts[place.account].meters.get(key)
        if meter is None and place.id in self.facts.inventoried:
            return ()
        if meter is None or at < meter.since:
            raise Missing
        return self.meters[key][1] if key in self.meters else meter.counters

    def put_counters(self, place: Place, resource: str, counters: Sequence[Counter]) -> None:
        self.meters[place.id, resource] = (place.account, counters)

    def changed_counters(self) -> Iterator[Counter]:
        for key, (account, counters) in self.meters.items():
            stored = self.facts.accounts[account].meters[key].counters
            yield from (counter for counter in counters if counter not in stored)

    def observed_resources(self, place: Place) -> list[str]:
        """The resources that the node's subtree has ever held or used."""
        self.wanted.inventories.append((place.lineage, self.now))
        if place.id not in self.facts.inventoried:
            raise Missing
        return [
            resource
            for (budget_id, resource), meter in self.facts.accounts[place.account].meters.items()
            if budget_id == place.id
            and any(counter.last_admitted_at is not None for counter in meter.counters)
        ]

    def tally(self, span: Span) -> Share:
        """What the stored holds add up to in a span, before this unit of work's changes."""
        self.wanted.tallies.add(span)
        if span not in self.facts.tallies:
            raise Missing
        tally = self.facts.tallies[span]
        if tally is None:
            raise HistoryPrunedError(
                f"a new window on {span.resource!r} of {span.path!r} would have to count "
                "spending that has been pruned; choose a shorter period, or wait for the next"
            )
        return tally

    def changed_holds(self) -> Iterator[tuple[Hold | None, Hold]]:
        for hold_id, hold in self.holds.items():
            yield self.facts.accounts[hold.account].holds.get(hold_id), hold

    def assign(self, indexes: Sequence[int]) -> None:
        """Replace the provisional commit indexes with those that the database gave out."""
        for entry, index in zip(self.entries.values(), indexes, strict=True):
            entry.commit_index = index
            if isinstance(entry.event_id, ids.Provisional):
                entry.event_id = f"{entry.event_id.stem}{indexes[entry.event_id.place - 1]}"
        for hold_id, hold in self.holds.items():
            if hold.commit_index < 0:
                index = indexes[-hold.commit_index - 1]
                self.holds[hold_id] = replace(hold, commit_index=index)
