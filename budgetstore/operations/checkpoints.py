"""What pruned holds had added to counters, kept so that `verify` can still add those up."""

from collections import defaultdict
from collections.abc import Sequence
from operator import itemgetter

from budgetstore.rules.core import shares
from budgetstore.rules.core.state import COST, INVOCATIONS, Checkpoint, Hold, Share
from budgetstore.storage import removal, rows
from budgetstore.storage.tables import Record
from budgetstore.storage.transaction import Transaction
from budgetstore.values.instants import BEGINNING, FOREVER
from budgetstore.values.limit_names import lag
from budgetstore.values.paths import lineage_of

Subject = tuple[str, str, str]  # account, scope, resource
Part = tuple[int, int, int, int, int]  # admitted at; consumed, unaccounted, owed; counted at
_LIFETIME = [(FOREVER, BEGINNING, FOREVER)]


def add(tx: Transaction, holds: Sequence[Hold]) -> None:
    """Add settled holds to the checkpoints. The caller has locked their accounts."""
    settled = _settled_parts(holds)
    if not settled:
        return
    t, times = tx.repository.tables, [hold.admitted_at for hold in holds]
    first, last = min(times), max(times)
    budgets = {scope for account, scope, _ in settled if scope != account}
    spans = defaultdict(set)
    for scope, resource, ends_at, starts_at, per in removal.spans_touching(
        tx, t.counters, budgets, first, last
    ):
        spans[scope, resource].add((ends_at, starts_at, ends_at - lag(per)))
    found = removal.spans_touching(tx, t.checkpoints, {s for _, s, _ in settled}, first, last)
    key_of = itemgetter(*t.checkpoints.key)
    stored = {key_of(record): record for record in map(t.checkpoints.record, found)}
    changed = []
    for (account, scope, resource), parts in settled.items():
        for ends_at, starts_at, until in spans.get((scope, resource), _LIFETIME):
            has_all = starts_at <= first and last < until
            if within := parts if has_all else [p for p in parts if starts_at <= p[0] < until]:
                key = (scope, resource, ends_at, starts_at)
                changed.append(_raised(stored.get(key) or _empty(account, *key), within))
    tx.repository.put(tx, t.checkpoints, changed)


def _settled_parts(holds: Sequence[Hold]) -> dict[Subject, list[Part]]:
    settled: dict[Subject, list[Part]] = defaultdict(list)
    for hold in holds:
        if hold.grant:
            account, (calls, _, realized, owed) = hold.grant.account, shares.grant_share(hold)
            settled[account, account, INVOCATIONS].append(_part(hold, (calls, 0, 0, 0)))
            settled[account, account, COST].append(_part(hold, (realized, 0, 0, owed)))
        if hold.places:
            lineage = lineage_of(hold.places)
            for resource, share in shares.tree_shares(hold).items():
                part = _part(hold, share)
                for place in lineage:
                    settled[place.account, place.id, resource].append(part)
    return settled


def _part(hold: Hold, share: Share) -> Part:
    at, (consumed, _, unaccounted, owed) = hold.admitted_at, share
    # Only what counts against a limit can bar a new window.
    return at, consumed, unaccounted, owed, at if consumed or owed else BEGINNING


def _empty(account: str, scope: str, resource: str, ends_at: int, starts_at: int) -> Record:
    return rows.CHECKPOINT.record(
        Checkpoint(account, scope, resource, ends_at, starts_at, 0, 0, 0, BEGINNING)
    )


def _raised(checkpoint: Record, parts: list[Part]) -> Record:
    _, consumed, unaccounted, owed, counted_at = zip(*parts, strict=True)
    checkpoint["consumed"] += sum(consumed)
    checkpoint["unaccounted"] += sum(unaccounted)
    checkpoint["owed"] += sum(owed)
    checkpoint["last_admitted_at"] = max(checkpoint["last_admitted_at"], *counted_at)
    return checkpoint
