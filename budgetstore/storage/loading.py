"""Loading what the rules want. However many holds, nodes or resources, it is one statement."""

from collections.abc import Iterable, Iterator
from typing import Any

from sqlalchemy import (
    BigInteger,
    Text,
    select,
    union_all,
)
from sqlalchemy.sql.elements import CompilerElement

from budgetstore.rules.core.facts import Account, Facts, Meter, MeterKey, Wanted
from budgetstore.rules.core.state import Counter
from budgetstore.storage import rows
from budgetstore.storage.repository import Repository
from budgetstore.storage.rows import Row
from budgetstore.storage.statements import Arity, int_value, number, put_list, text_value
from budgetstore.storage.transaction import Transaction
from budgetstore.values import ids
from budgetstore.values.jsontext import from_json, to_json
from budgetstore.values.paths import Place, lineage_of

FENCE, ACCOUNT, HOLD, EVENT, PRUNED_ID, NODE, COUNTERS = range(7)


def load(tx: Transaction, facts: Facts, wanted: Wanted, *, lock: bool = False) -> None:
    """Read the fence, the accounts and all that is wanted into `facts`, at one instant."""
    repository = tx.repository
    places, meters = _nodes_and_meters(wanted)
    surveyed = {place.id: place for lineage, _ in wanted.inventories for place in lineage}
    places |= surveyed
    pruning = facts.fence is not None and facts.fence.pruned
    former = [*wanted.holds, *wanted.events, *wanted.former_ids] if pruning else ()
    digests = {ids.digest(each): each for each in former}

    values: dict[str, Any] = {}
    shape = (
        put_list(values, "accounts", list(facts.accounts)),
        put_list(values, "holds", list(wanted.holds)),
        put_list(values, "events", list(wanted.events)),
        put_list(values, "digests", list(digests)),
        put_list(values, "nodes", list(places)),
        put_list(values, "surveyed", list(surveyed)),
        bool(meters),
    )
    if meters:
        values["meters"] = to_json([(*key, since) for key, since in meters.items()])
    if surveyed:
        values["now"] = wanted.inventories[0][1]
    found: list[list[Row]] = [[] for _ in range(COUNTERS + 1)]
    reading = repository.statement(_statement, repository, *shape), values
    # Two statements, because one that had waited for the lock would read what was there before.
    locking = repository.locking(tx, sorted(facts.accounts)) if lock else None
    if locking:
        tx.fetch(*locking)
    for part, packed in tx.fetch(*reading):
        if packed is not None:
            found[part].append(from_json(packed))

    facts.fence = rows.fence_from(found[FENCE][0]) if found[FENCE] else repository.fence(tx)
    if facts.fence.pruned and not pruning:
        return load(tx, facts, wanted)  # this time with the digests
    _learn_accounts(facts, found[ACCOUNT])
    _learn_ids(facts, wanted, found, digests)
    if places:
        _learn_trees(
            facts, places, found[NODE], _meters(meters, values.get("now", 0), found[COUNTERS])
        )
        facts.inventoried = set(surveyed)
    return None


def _statement(
    repository: Repository,
    accounts: Arity,
    holds: Arity,
    events: Arity,
    digests: Arity,
    nodes: Arity,
    surveyed: Arity,
    meters: bool,
) -> CompilerElement:
    t = repository.tables
    parts: list[Any] = [
        select(number(FENCE), repository.packed(t.fence)).where(t.fence.c.id == number(1))
    ]
    for part, table, key, name, arity in (
        (ACCOUNT, t.accounts, "account", "accounts", accounts),
        (HOLD, t.holds, "hold_id", "holds", holds),
        (EVENT, t.events, "event_id", "events", events),
        (PRUNED_ID, t.pruned_ids, "digest", "digests", digests),
        (NODE, t.budgets, "budget_id", "nodes", nodes),
    ):
        if arity:
            lookup = select(number(part), repository.packed(table))
            parts.append(lookup.where(repository.matches(table.c[key], name, arity)))
    counters, all_packed = t.counters.c, repository.packed(t.counters, every_row=True)
    if surveyed:
        parts.append(
            select(number(COUNTERS), all_packed).where(
                repository.matches(counters.budget_id, "surveyed", surveyed),
                counters.ends_at > int_value("now"),
            )
        )
    if meters:
        # A subquery for each meter leaves the planner no choice but the primary key.
        each = repository.elements(text_value("meters"))
        meter = select(all_packed).where(
            counters.budget_id == repository.field(each.c.value, 0, Text()),
            counters.resource == repository.field(each.c.value, 1, Text()),
            counters.ends_at > repository.field(each.c.value, 2, BigInteger()),
        )
        packed = meter.correlate(each).scalar_subquery()
        parts.append(select(number(COUNTERS), packed).select_from(each))
    return union_all(*parts)


def _learn_ids(
    facts: Facts, wanted: Wanted, found: list[list[Row]], digests: dict[str, str]
) -> None:
    accounts = facts.accounts
    holds = {row[1]: rows.hold_from(row) for row in found[HOLD]}
    for hold_id, account in wanted.holds.items():
        accounts[account].holds[hold_id] = holds.get(hold_id)
    facts.events = dict.fromkeys(wanted.events)
    facts.events.update((row[1], rows.entry_from(row)) for row in found[EVENT])
    facts.pruned_ids = {digests[digest] for (digest,) in found[PRUNED_ID]}


def _learn_trees(
    facts: Facts,
    places: dict[str, Place],
    found: list[Row],
    meters: Iterable[tuple[MeterKey, Meter]],
) -> None:
    nodes = {row[0]: rows.node_from(row) for row in found}
    for place in places.values():
        facts.accounts[place.account].nodes[place.id] = nodes.get(place.id)
    for key, meter in meters:
        facts.accounts[places[key[0]].account].meters[key] = meter


def _nodes_and_meters(wanted: Wanted) -> tuple[dict[str, Place], dict[MeterKey, int]]:
    places: dict[str, Place] = {}
    meters: dict[MeterKey, int] = {}
    for named, resources, at in wanted.lineages:
        for place in lineage_of(named):
            places[place.id] = place
            for resource in resources:
                key = (place.id, resource)
                meters[key] = min(at, meters.get(key, at))
    return places, meters


def _learn_accounts(facts: Facts, found: list[Row]) -> None:
    stored = {row[0]: row for row in found}
    for key, known in facts.accounts.items():
        row = stored.get(key)
        version, usage = (row[1], rows.usage_from(row)) if row else (0, None)
        first_look = key not in facts.confirmed
        calls_to_lock = max(0, known.calls_to_lock - first_look)
        if version != known.version:
            contended = known.version is not None
            facts.accounts[key] = Account(
                version, usage, contended=contended, calls_to_lock=calls_to_lock
            )
            facts.tallies.clear()
        elif first_look:
            known.contended, known.calls_to_lock = False, calls_to_lock
    facts.confirmed = set(facts.accounts)


def _meters(
    wanted: dict[MeterKey, int], now: int, found: list[Row]
) -> Iterator[tuple[MeterKey, Meter]]:
    grouped: dict[MeterKey, list[Counter]] = {key: [] for key in wanted}
    for group in found:
        for row in group:
            grouped.setdefault((row[0], row[1]), []).append(Counter._make(row))
    for key, counters in grouped.items():
        # Latest end first, which puts the lifetime counter in front.
        yield key, Meter(wanted.get(key, now), sorted(counters, reverse=True))
