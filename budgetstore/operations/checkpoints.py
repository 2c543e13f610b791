"""What pruned holds had added to counters, kept so that `verify` can still add those up."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from operator import itemgetter

from budgetstore.rules.core import shares
from budgetstore.rules.core.state import COST, INVOCATIONS, Hold, Share
from budgetstore.storage import maintenance
from budgetstore.storage.tables import Record
from budgetstore.storage.transaction import Transaction
from budgetstore.values.instants import BEGINNING, FOREVER
from budgetstore.values.limit_names import lag
from budgetstore.values.paths import lineage_of

Subject = tuple[str, str, str]  # account, scope, resource
_LIFETIME = [(FOREVER, BEGINNING, FOREVER)]
_NONE_YET = {"consumed": 0, "unaccounted": 0, "owed": 0, "last_admitted_at": BEGINNING}


def add(tx: Transaction, holds: Sequence[Hold]) -> None:
    """Add settled holds to the checkpoints. The caller has locked their accounts."""
    settled: dict[Subject, list[tuple[int, Share]]] = defaultdict(list)
    for hold in holds:
        for subject, share in _settled_shares(hold):
            settled[subject].append((hold.admitted_at, share))
    if not settled:
        return
    t, times = tx.repository.tables, [hold.admitted_at for hold in holds]
    touching = ({scope for _, scope, _ in settled}, min(times), max(times))
    spans = defaultdict(set)
    for counter in maintenance.spans_touching(tx, t.counters, *touching):
        spans[counter["budget_id"], counter["resource"]].add(
            (counter["ends_at"], counter["starts_at"], counter["ends_at"] - lag(counter["per"]))
        )
    key_of = itemgetter(*t.checkpoints.key)
    stored = {key_of(r): r for r in maintenance.spans_touching(tx, t.checkpoints, *touching)}
    changed = []
    for (account, scope, resource), parts in settled.items():
        for ends_at, starts_at, until in spans.get((scope, resource), _LIFETIME):
            if within := [(at, share) for at, share in parts if starts_at <= at < until]:
                key = (scope, resource, ends_at, starts_at)
                new = dict(zip(t.checkpoints.key, key, strict=True), account=account, **_NONE_YET)
                changed.append(_raised(stored.get(key, new), within))
    tx.repository.put(tx, t.checkpoints, changed)


def _settled_shares(hold: Hold) -> Iterator[tuple[Subject, Share]]:
    if hold.grant:
        account, (invocations, _, realized, owed) = hold.grant.account, shares.grant_share(hold)
        yield (account, account, INVOCATIONS), (invocations, 0, 0, 0)
        yield (account, account, COST), (realized, 0, 0, owed)
    if hold.places:
        for resource, share in shares.tree_shares(hold).items():
            for place in lineage_of(hold.places):
                yield (place.account, place.id, resource), share


def _raised(checkpoint: Record, parts: list[tuple[int, Share]]) -> Record:
    for at, (consumed, _, unaccounted, owed) in parts:
        checkpoint["consumed"] += consumed
        checkpoint["unaccounted"] += unaccounted
        checkpoint["owed"] += owed
        if consumed or owed:  # only what counts against a limit can bar a new window
            checkpoint["last_admitted_at"] = max(checkpoint["last_admitted_at"], at)
    return checkpoint
