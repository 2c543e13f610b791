"""What rules want, as lookups for each account, and the rows that come back, as facts."""

from collections.abc import Iterable

from msgspec.structs import replace

from budgetstore.errors import SchemaTooNewError
from budgetstore.rules.core.state import Counter, CounterKey, Fence
from budgetstore.rules.core.terms import by_name
from budgetstore.rules.ledger.facts import Counters, Facts, KnownBudget, Wanted
from budgetstore.storage.calls.guards import Part, append
from budgetstore.storage.connections import faults
from budgetstore.storage.rows import conversions
from budgetstore.storage.rows.tables import Record, Tables
from budgetstore.values import ids


class Lookups:
    """However many holds, budgets or resources are wanted, one statement finds them."""

    def __init__(self, wanted: Wanted, fence: Fence | None) -> None:
        self._wanted, self._budgets = wanted, wanted.budgets()
        self._gap = gap = wanted.gap()
        parts: dict[str, Part] = {key: {"account": key} for key in wanted.accounts}
        for hold_id, key in wanted.holds.items():
            append(parts[key], "holds", hold_id)
        for event_id, key in wanted.events.items():
            append(parts[key], "events", event_id)
            if usual := ids.parse_usual(event_id):
                append(parts[key], "usual_events", {"hold_id": usual[1], "kind": usual[2]})
        for place, resources in self._budgets.values():
            part = parts[place.account]
            append(part, "budgets", place.id)
            for name, since in resources.items():
                lookup = {"budget_id": place.id, "resource": name, "since": since}
                if gap:
                    lookup["gap_from"], lookup["gap_to"] = gap
                append(part, "counters", lookup)
        for place, since in wanted.inventories.items():
            append(parts[place.account], "inventories", {"budget_id": place.id, "since": since})
        # Until the first prune, no call spends time on digests.
        self._checks_digests = fence is None or fence.pruned
        self._digests: dict[str, str] = {}
        if self._checks_digests:
            for former, key in (wanted.holds | wanted.events | wanted.former_ids).items():
                self._digests[digest := ids.digest(former)] = former
                append(parts[key], "pruned_ids", digest)
        self.parts = [*parts.values()]
        # Plans come back only if the generation is another, so once for each definition.
        self._known = fence
        self.parts[0]["plans_of"] = -1 if fence is None else fence.generation

    def facts(
        self, tables: Tables, fence: Record | None, found: Iterable[tuple[str, Record | None]]
    ) -> Facts:
        """`found` has a table's short name, and one of its rows as a JSON object."""
        if fence is None:
            raise faults.no_schema()
        wanted, facts = self._wanted, Facts()
        facts.fresh = True
        facts.accounts = dict.fromkeys(wanted.accounts)
        facts.budgets = dict.fromkeys(self._budgets)
        # If history was pruned in the meantime, an id that was not found may yet have been used.
        if self._checks_digests or not fence["pruned"]:
            facts.holds, facts.events = dict.fromkeys(wanted.holds), dict.fromkeys(wanted.events)
        nodes, revisions = [], []
        counters: dict[str, dict[str, dict[CounterKey, Counter]]] = {}
        for kind, packed in found:
            if packed is None:
                continue
            record = getattr(tables, kind).unpacked(packed)
            if kind == "accounts":
                facts.accounts[record["account"]] = conversions.ACCOUNT.state(record)
            elif kind == "holds":
                facts.holds[record["hold_id"]] = conversions.HOLD.state(record)
            elif kind == "events":
                entry = conversions.EVENT.state(record)
                facts.events[entry.event_id] = entry
            elif kind == "pruned_ids":
                facts.pruned_ids.add(self._digests[record["digest"]])
            elif kind == "plans":
                revisions.append(conversions.PLAN.state(record))
            elif kind == "budgets":
                try:
                    nodes.append(conversions.BUDGET.state(record))
                except SchemaTooNewError as error:  # which must not stop the other budgets' calls
                    facts.too_new[record["budget_id"]] = str(error.unknown)
            else:
                counter = conversions.COUNTER.state(record)
                of_budget = counters.setdefault(counter.budget_id, {})
                of_budget.setdefault(counter.resource, {})[counter.key] = counter
        known, read = self._known, conversions.FENCE.state(tables.fence.unpacked(fence))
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
