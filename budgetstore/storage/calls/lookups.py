"""A call's read, on either database: which rows the rules want, and the facts that those give."""

from collections.abc import Iterable
from typing import NamedTuple

from msgspec.structs import replace

from budgetstore.errors import SchemaTooNewError
from budgetstore.rules.core.state import Counter, CounterKey, Fence
from budgetstore.rules.core.terms import by_name
from budgetstore.rules.ledger.facts import Counters, Facts, KnownBudget, Wanted
from budgetstore.storage.connections import faults
from budgetstore.storage.rows import conversions
from budgetstore.storage.rows.tables import Record, Tables
from budgetstore.values import ids


class Lookup(NamedTuple):
    """An item of a read. Most kinds of lookup use only the first two fields."""

    account: str
    id: str | None = None
    name: str | None = None
    since: int | None = None
    gap_from: int | None = None
    gap_to: int | None = None


_LIVE_COUNTERS = "budget_id = :id AND ends_at > :since"
# For each kind of lookup, the table and the rows to find in it. `:name` is a field of the item.
LOOKUPS = {
    "accounts": ("accounts", "account = :account"),
    "holds": ("holds", "hold_id = :id"),
    "events": ("events", "event_id = :id"),
    "usual_events": (
        "events",
        """kind IN (:name, 'consume') AND hold_index =
            (SELECT commit_index FROM {holds} WHERE account = :account AND hold_id = :id)""",
    ),
    "pruned_ids": ("pruned_ids", "digest = :id"),
    "budgets": ("budgets", "budget_id = :id"),
    "counters": (
        "counters",
        f"""{_LIVE_COUNTERS} AND resource = :name
            AND (:gap_to IS NULL OR ends_at > :gap_to OR 2 * starts_at - ends_at <= :gap_from)""",
    ),
    "inventories": ("counters", _LIVE_COUNTERS),
}


class Lookups:
    """One read. However many holds, budgets or resources are wanted, it takes one statement."""

    def __init__(self, wanted: Wanted, fence: Fence | None) -> None:
        self._wanted, self._budgets, self._gap = wanted, wanted.budgets(), wanted.gap()
        self.items: dict[str, list[Lookup]] = {name: [] for name in LOOKUPS}
        items = self.items
        items["accounts"] += map(Lookup, wanted.accounts)
        items["holds"] += map(Lookup, wanted.holds.values(), wanted.holds)
        for event_id, account in wanted.events.items():
            items["events"].append(Lookup(account, event_id))
            if usual := ids.parse_usual(event_id):
                items["usual_events"].append(Lookup(account, *usual[1:]))
        for place, resources in self._budgets.values():
            items["budgets"].append(Lookup(place.account, place.id))
            for name, since in resources.items():
                gap = self._gap or ()
                items["counters"].append(Lookup(place.account, place.id, name, since, *gap))
        for place, since in wanted.inventories.items():
            items["inventories"].append(Lookup(place.account, place.id, since=since))
        # Until the first prune there are no digests, so no call spends time on them.
        self._checks_digests = fence is None or fence.pruned
        self._digests: dict[str, str] = {}
        if self._checks_digests:
            for former, account in (wanted.holds | wanted.events | wanted.former_ids).items():
                self._digests[digest := ids.digest(former)] = former
                items["pruned_ids"].append(Lookup(account, digest))
        # The plans are read only if the fence's generation differs from this one.
        self.known_generation = -1 if fence is None else fence.generation
        self._known = fence

    def facts(
        self, tables: Tables, fence: Record | None, found: Iterable[tuple[str, Record | None]]
    ) -> Facts:
        """Turn the read's rows into facts. Each of `found` is a table's name and a JSON object."""
        if fence is None:
            raise faults.no_schema()
        wanted, facts = self._wanted, Facts()
        facts.fresh = True
        facts.accounts = dict.fromkeys(wanted.accounts)
        facts.budgets = dict.fromkeys(self._budgets)
        # If the first prune came just now, an id that was not found may still have been used.
        if self._checks_digests or not fence["pruned"]:
            facts.holds, facts.events = dict.fromkeys(wanted.holds), dict.fromkeys(wanted.events)
        nodes, revisions = [], []
        counters: dict[str, dict[str, dict[CounterKey, Counter]]] = {}
        for kind, json_object in found:
            if json_object is None:
                continue
            record = getattr(tables, kind).record_from_object(json_object)
            if kind == "accounts":
                facts.accounts[record["account"]] = conversions.ACCOUNT.state(record)
            elif kind == "holds":
                facts.holds[record["hold_id"]] = conversions.HOLD.state(record)
            elif kind == "events":
                event = conversions.EVENT.state(record)
                facts.events[event.event_id] = event
            elif kind == "pruned_ids":
                facts.pruned_ids.add(self._digests[record["digest"]])
            elif kind == "plans":
                revisions.append(conversions.PLAN.state(record))
            elif kind == "budgets":
                try:
                    nodes.append(conversions.BUDGET.state(record))
                except SchemaTooNewError as error:  # only the calls on this budget are to fail
                    facts.too_new[record["budget_id"]] = str(error.unknown)
            else:
                counter = conversions.COUNTER.state(record)
                of_budget = counters.setdefault(counter.budget_id, {})
                of_budget.setdefault(counter.resource, {})[counter.key] = counter
        known, read = self._known, conversions.FENCE.state(tables.fence.record_from_object(fence))
        if known and known.generation == read.generation and not revisions:
            facts.fence = replace(read, plans=known.plans)
        else:
            facts.fence = replace(read, plans=by_name(revisions))
        for node in nodes:
            its, asked = counters.get(node.place.id, {}), self._budgets[node.place.id][1]
            complete_since = wanted.inventories.get(node.place)
            since = asked if complete_since is None else dict.fromkeys(its, complete_since) | asked
            by_resource = {
                name: Counters(at, its.get(name, {}), self._gap) for name, at in since.items()
            }
            facts.budgets[node.place.id] = KnownBudget(node, by_resource, complete_since)
        return facts
