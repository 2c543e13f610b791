"""What is kept of pruned holds: each grant's totals, and for each budget a record of every call.

`verify` adds these to the holds that remain, and so does a window that is opened later.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from operator import itemgetter

from budgetstore.operations.damage import require, require_equal
from budgetstore.rules.core import shares
from budgetstore.rules.core.state import COST, INVOCATIONS, Checkpoint, Hold
from budgetstore.rules.credits.refunds import Draw
from budgetstore.storage import pruned_calls, removal, rows
from budgetstore.storage.pruned_calls import AT, FILLING, TOTALLED
from budgetstore.storage.tables import Record
from budgetstore.storage.tallies import figures
from budgetstore.storage.transaction import Transaction
from budgetstore.values.instants import BEGINNING, FOREVER
from budgetstore.values.paths import lineage_of

Whose = tuple[str, str, str]  # account, scope, resource
Call = dict[str, int]  # AT, and those of its figures that are not zero
_WHOSE = itemgetter("account", "scope", "resource")
_LOOKED_UP_AT_ONCE = 100  # rows; the database tries each of their budgets with each of their ends


def add(tx: Transaction, holds: Sequence[Hold], draws: Mapping[str, Sequence[Draw]]) -> None:
    """Keep settled holds, whose `draws` are by hold id. The caller has locked their accounts."""
    of_grants, of_budgets = _calls_of_grants(holds), _calls_of_budgets(holds, draws)
    found = removal.checkpoints_ending(tx, [*of_grants, *of_budgets], [FOREVER])
    stored = {(_WHOSE(row), row["starts_at"]): row for row in found}
    changed = [
        _raised(stored.get((whose, BEGINNING)) or _empty(*whose), calls)
        for whose, calls in of_grants.items()
    ]
    for whose, calls in of_budgets.items():
        filling = stored.get((whose, FILLING["starts_at"]))
        columns = pruned_calls.extended(pruned_calls.unpacked(filling) if filling else {}, calls)
        owner = {"account": whose[0], "scope": whose[1], "resource": whose[2]}
        changed += [owner | row for row in pruned_calls.in_rows(columns)]
    _give_spans_of_their_own(tx, [row for row in changed if row["ends_at"] != FOREVER])
    if changed:
        tx.repository.put(tx, tx.repository.tables.checkpoints, changed)


def _calls_of_grants(holds: Iterable[Hold]) -> dict[Whose, list[tuple[int, int, int]]]:
    """For each call: when it was admitted, what it consumed, and what it owes."""
    calls = defaultdict(list)
    for hold in holds:
        if hold.grant:
            account, (slots, _, realized, owed) = hold.grant.account, shares.grant_share(hold)
            calls[account, account, INVOCATIONS].append((hold.admitted_at, slots, 0))
            calls[account, account, COST].append((hold.admitted_at, realized, owed))
    return calls


def _empty(account: str, scope: str, resource: str) -> Record:
    return rows.CHECKPOINT.record(
        Checkpoint(account, scope, resource, FOREVER, BEGINNING, 0, 0, 0, BEGINNING)
    )


def _raised(checkpoint: Record, calls: Iterable[tuple[int, int, int]]) -> Record:
    for at, consumed, owed in calls:
        if consumed or owed:
            checkpoint["consumed"] += consumed
            checkpoint["owed"] += owed
            checkpoint["last_admitted_at"] = max(checkpoint["last_admitted_at"], at)
    return checkpoint


def _calls_of_budgets(
    holds: Iterable[Hold], draws: Mapping[str, Sequence[Draw]]
) -> dict[Whose, list[Call]]:
    calls = defaultdict(list)
    for hold in holds:
        if not hold.places:
            continue
        lineage, its = lineage_of(hold.places), {}
        for resource, share in shares.tree_shares(hold).items():
            call = figures.of_share(share)
            call[AT] = hold.admitted_at
            for place in lineage:
                its[place.account, place.id, resource] = call
        if hold.hold_id in draws:
            for (place, resource), payer, amount in figures.payments(hold, draws[hold.hold_id]):
                whose = place.account, place.id, resource
                call = its.get(whose, {AT: hold.admitted_at})
                its[whose] = call | {payer: call.get(payer, 0) + amount}
        for whose, call in its.items():
            calls[whose].append(call)
    return calls


def _give_spans_of_their_own(tx: Transaction, full_rows: Sequence[Record]) -> None:
    """A span is part of a row's key, and only a bound on its calls, so it may start earlier."""
    taken: dict[tuple[Whose, int], set[int]] = defaultdict(set)
    for start in range(0, len(full_rows), _LOOKED_UP_AT_ONCE):
        some = full_rows[start : start + _LOOKED_UP_AT_ONCE]
        ends = [row["ends_at"] for row in some]
        for row in removal.checkpoints_ending(tx, [*map(_WHOSE, some)], ends):
            taken[_WHOSE(row), row["ends_at"]].add(row["starts_at"])
    for row in full_rows:
        starts = taken[_WHOSE(row), row["ends_at"]]
        if row["starts_at"] in starts:
            row["starts_at"] = min(starts) - 1
        starts.add(row["starts_at"])


def checked_shares(row: Record) -> list[tuple[int, ...]]:
    """Each call's time and share, for `verify` and import. Raises one of DAMAGE if it is amiss."""
    columns = pruned_calls.unpacked(row)
    times = columns[AT]
    for name, numbers in columns.items():
        whole = len(numbers) == len(times) and {*map(type, numbers)} == {int}
        require(whole and type(name) is str, f"its calls lack a whole number for each {name!r}")
        require(name not in TOTALLED or min(numbers) >= 0, f"a call's {name} is negative")
    require("reserved" not in columns, "it has a call that is still open")
    require(row["starts_at"] <= min(times), "it has a call from before its span")
    require(max(times) < row["ends_at"], "it has a call from after its span")
    require_equal(row, row | pruned_calls.packed(columns))
    zeros = [0] * len(times)
    return [*zip(times, *(columns.get(name, zeros) for name in figures.SHARE), strict=True)]
