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
from budgetstore.storage.retention import pruned_calls, pruning
from budgetstore.storage.retention.pruned_calls import AT, FILLING_STARTS_AT, TOTALLED, Columns
from budgetstore.storage.rows import conversions
from budgetstore.storage.rows.tables import Record
from budgetstore.storage.sums import figures
from budgetstore.storage.transaction import Transaction
from budgetstore.values.instants import BEGINNING, FOREVER
from budgetstore.values.paths import lineage_of

Whose = tuple[str, str, str]  # account, scope, resource
_OWNER = ("account", "scope", "resource")
_WHOSE = itemgetter(*_OWNER)
_LOOKED_UP_AT_ONCE = 100  # rows; the database tries each of their budgets with each of their ends


def add(tx: Transaction, holds: Sequence[Hold], draws: Mapping[str, Sequence[Draw]]) -> None:
    """Keep settled holds, whose `draws` are by hold id. The caller has locked their accounts."""
    of_grants, of_budgets = _calls_of_grants(holds), _calls_of_budgets(holds, draws)
    found = pruning.checkpoints_ending(tx, [*of_grants, *of_budgets], [FOREVER])
    stored = {(_WHOSE(row), row["starts_at"]): row for row in found}
    changed = [
        _raised(stored.get((whose, BEGINNING)) or _empty(*whose), calls)
        for whose, calls in of_grants.items()
    ]
    for whose, columns in of_budgets.items():
        filling = stored.get((whose, FILLING_STARTS_AT)) or dict(zip(_OWNER, whose, strict=True))
        changed += pruned_calls.add_calls(filling, columns)
    _make_keys_unique(tx, [row for row in changed if row["ends_at"] != FOREVER])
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
    return conversions.CHECKPOINT.record(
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
) -> dict[Whose, Columns]:
    calls: dict[Whose, list[tuple[int, ...]]] = defaultdict(list)
    paid: dict[tuple[Whose, str], dict[int, int]] = defaultdict(dict)  # by payer, then by call
    for hold in holds:
        if not hold.places:
            continue
        lineage, its_shares = lineage_of(hold.places), shares.tree_shares(hold)
        its_draws = draws.get(hold.hold_id, ())
        for draw in its_draws:  # a refund may have left no share
            its_shares.setdefault(draw["resource"], shares.NO_SHARE)
        for resource, (consumed, _, unaccounted, owed) in its_shares.items():
            call = hold.admitted_at, consumed, unaccounted, owed
            for place in lineage:
                calls[place.account, place.id, resource].append(call)
        for draw in its_draws:
            if payer := figures.payer_of(draw.get("lot")):
                place = lineage[draw["level"]]
                whose = place.account, place.id, draw["resource"]
                amounts, number = paid[whose, payer], len(calls[whose]) - 1
                amounts[number] = amounts.get(number, 0) + draw["amount"]
    columns: dict[Whose, dict[str, Sequence[int]]] = {
        whose: dict(zip((AT, *TOTALLED), zip(*its, strict=True), strict=True))
        for whose, its in calls.items()
    }
    for (whose, payer), amounts in paid.items():
        columns[whose][payer] = [amounts.get(number, 0) for number in range(len(calls[whose]))]
    return {**columns}


def _make_keys_unique(tx: Transaction, full_rows: Sequence[Record]) -> None:
    """If two rows would share a key, start one earlier. A span only has to contain its calls."""
    taken: dict[tuple[Whose, int], set[int]] = defaultdict(set)
    for start in range(0, len(full_rows), _LOOKED_UP_AT_ONCE):
        some = full_rows[start : start + _LOOKED_UP_AT_ONCE]
        ends = [row["ends_at"] for row in some]
        for row in pruning.checkpoints_ending(tx, [*map(_WHOSE, some)], ends):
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
    require(row["calls"][0][0] == AT, "its calls do not begin with their times")
    require(len(columns) == len(row["calls"]), "its calls have a figure twice")
    totals = {name: sum(columns.get(name, ())) for name in TOTALLED}
    require_equal(row, {**row, **totals, "last_admitted_at": max(times)})
    zeros = [0] * len(times)
    return [*zip(times, *(columns.get(name, zeros) for name in figures.SHARE), strict=True)]
