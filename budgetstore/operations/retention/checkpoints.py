"""Checkpoints: what `prune` keeps of the holds that it removes.

A grant keeps only its totals. A budget keeps each call's time and amounts, so that a limit which is
set later can count them. `verify` adds the checkpoints to the holds that remain.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from operator import itemgetter

from budgetstore.operations.damage import require, require_equal
from budgetstore.rules.core import shares
from budgetstore.rules.core.state import COST, INVOCATIONS, Hold
from budgetstore.rules.credits.refunds import Draw
from budgetstore.storage.retention import pruned_calls, pruning
from budgetstore.storage.retention.pruned_calls import (
    AT,
    FILLING_STARTS_AT,
    TOTALLED,
    Columns,
    Owner,
)
from budgetstore.storage.rows.tables import Record
from budgetstore.storage.sums import figures
from budgetstore.storage.transaction import Transaction
from budgetstore.values.instants import BEGINNING, FOREVER
from budgetstore.values.paths import lineage_of

_OWNER = ("account", "scope", "resource")
_OWNER_OF = itemgetter(*_OWNER)
_FOR_ALL_TIME = {"starts_at": BEGINNING, "ends_at": FOREVER, "last_admitted_at": BEGINNING}
_LOOKED_UP_AT_ONCE = 100  # rows; the query tries every pair of a budget and an end time


def add(tx: Transaction, holds: Sequence[Hold], draws: Mapping[str, Sequence[Draw]]) -> None:
    """Add settled holds to the checkpoints. The caller has locked their accounts.

    `draws` says, by hold id, which lots of credit paid for each hold.
    """
    of_grants, of_budgets = _calls_of_grants(holds), _calls_of_budgets(holds, draws)
    found = _stored_rows(tx, [*of_grants, *of_budgets], {FOREVER})
    stored = {(_OWNER_OF(row), row["starts_at"]): row for row in found}
    changed = [
        _add_to_totals(stored.get((owner, BEGINNING)), owner, calls)
        for owner, calls in of_grants.items()
    ]
    for owner, columns in of_budgets.items():
        changed += pruned_calls.add_calls(owner, stored.get((owner, FILLING_STARTS_AT)), columns)
    _make_keys_unique(tx, [row for row in changed if row["ends_at"] != FOREVER])
    tx.repository.put(tx, tx.repository.tables.checkpoints, changed)


def _calls_of_grants(holds: Iterable[Hold]) -> dict[Owner, list[tuple[int, ...]]]:
    """List each grant's calls, as the time of admission, the amount consumed and that owed."""
    calls: dict[Owner, list[tuple[int, ...]]] = defaultdict(list)
    for hold in holds:
        if hold.grant:
            account, (slots, _, realized, owed) = hold.grant.account, shares.grant_share(hold)
            calls[account, account, INVOCATIONS].append((hold.admitted_at, slots, 0))
            calls[account, account, COST].append((hold.admitted_at, realized, owed))
    return calls


def _stored_rows(tx: Transaction, owners: Sequence[Owner], ends: set[int]) -> list[Record]:
    scopes, resources = {owner[1] for owner in owners}, {owner[2] for owner in owners}
    found = pruning.checkpoints_ending(tx, scopes=scopes, resources=resources, indexes=ends)
    return [*map(tx.repository.tables.checkpoints.record, found)]


def _add_to_totals(stored: Record | None, owner: Owner, calls: list[tuple[int, ...]]) -> Record:
    checkpoint: Record = dict(zip(_OWNER, owner, strict=True)) | dict.fromkeys(TOTALLED, 0)
    checkpoint.update(stored or _FOR_ALL_TIME)
    for at, consumed, owed in calls:
        if consumed or owed:
            checkpoint["consumed"] += consumed
            checkpoint["owed"] += owed
            checkpoint["last_admitted_at"] = max(checkpoint["last_admitted_at"], at)
    return checkpoint


def _calls_of_budgets(
    holds: Iterable[Hold], draws: Mapping[str, Sequence[Draw]]
) -> dict[Owner, Columns]:
    calls: dict[Owner, list[tuple[int, ...]]] = defaultdict(list)
    # For each allowance or credit that paid: its amount for each call, by position in `calls`.
    paid: dict[tuple[Owner, str], dict[int, int]] = defaultdict(dict)
    for hold in holds:
        if not hold.places:
            continue
        lineage, its_shares = lineage_of(hold.places), shares.tree_shares(hold)
        its_draws = draws.get(hold.hold_id, ())
        for draw in its_draws:  # a fully refunded call has draws but no share
            its_shares.setdefault(draw["resource"], shares.NO_SHARE)
        for resource, (consumed, _, unaccounted, owed) in its_shares.items():
            call = hold.admitted_at, consumed, unaccounted, owed
            for place in lineage:
                calls[place.account, place.id, resource].append(call)
        for draw in its_draws:
            if payer := figures.payer_of(draw.get("lot")):
                place = lineage[draw["level"]]
                owner = place.account, place.id, draw["resource"]
                amounts, number = paid[owner, payer], len(calls[owner]) - 1
                amounts[number] = amounts.get(number, 0) + draw["amount"]
    columns: dict[Owner, dict[str, Sequence[int]]] = {
        owner: dict(zip((AT, *TOTALLED), zip(*its, strict=True), strict=True))
        for owner, its in calls.items()
    }
    for (owner, payer), amounts in paid.items():
        columns[owner][payer] = [amounts.get(number, 0) for number in range(len(calls[owner]))]
    return {**columns}


def _make_keys_unique(tx: Transaction, full_rows: Sequence[Record]) -> None:
    """A row's start and end are in its key, so start a row earlier if those are taken."""
    taken: dict[tuple[Owner, int], set[int]] = defaultdict(set)
    for start in range(0, len(full_rows), _LOOKED_UP_AT_ONCE):
        some = full_rows[start : start + _LOOKED_UP_AT_ONCE]
        for row in _stored_rows(tx, [*map(_OWNER_OF, some)], {row["ends_at"] for row in some}):
            taken[_OWNER_OF(row), row["ends_at"]].add(row["starts_at"])
    for row in full_rows:
        starts = taken[_OWNER_OF(row), row["ends_at"]]
        if row["starts_at"] in starts:
            row["starts_at"] = min(starts) - 1
        starts.add(row["starts_at"])


def checked_shares(row: Record) -> list[tuple[int, ...]]:
    """Check a row of pruned calls, and list each call's time and share. Raises one of DAMAGE."""
    columns = pruned_calls.unpacked(row)
    times = columns[AT]
    for name, numbers in columns.items():
        whole = len(numbers) == len(times) and {*map(type, numbers)} == {int}
        require(whole and type(name) is str, f"its calls lack a whole number for each {name!r}")
        require(name not in TOTALLED or min(numbers) >= 0, f"a call's {name} is negative")
    require("reserved" not in columns, "it has a call that is still open")
    require(row["starts_at"] <= min(times), "it has a call from before its span")
    require(max(times) < row["ends_at"], "it has a call from after its span")
    require(row["calls"][0][0] == AT, "its calls do not begin with their times")
    require(len(columns) == len(row["calls"]), "its calls have a figure twice")
    totals = {name: sum(columns.get(name, ())) for name in TOTALLED}
    require_equal(row, {**row, **totals, "last_admitted_at": max(times)})
    zeros = [0] * len(times)
    return [*zip(times, *(columns.get(name, zeros) for name in figures.SHARE), strict=True)]
