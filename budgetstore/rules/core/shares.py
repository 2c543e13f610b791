"""A hold's share is what it adds to a counter. Each counter is the sum of its holds' shares."""

from collections.abc import Iterable

from budgetstore.rules.core.state import (
    COST,
    INVOCATIONS,
    CounterInfo,
    GrantUsage,
    Hold,
    Share,
    Slot,
)
from budgetstore.values.limit_names import rolling_length
from budgetstore.values.paths import lineage_of

NO_SHARE: Share = (0, 0, 0, 0)
SLOT_SHARES = {
    Slot.CONSUMED: (1, 0, 0, 0),
    Slot.RESERVED: (0, 1, 0, 0),
    Slot.UNACCOUNTED: (0, 0, 1, 0),
}
_COUNTED_SLOTS = (Slot.RESERVED, Slot.CONSUMED)


def plus(first: Share, second: Share, sign: int = 1) -> Share:
    a, b, c, d = second
    return first[0] + sign * a, first[1] + sign * b, first[2] + sign * c, first[3] + sign * d


def grant_share(hold: Hold) -> GrantUsage:
    exposed = hold.held[COST] if hold.closed_at is None else 0
    realized, owed = hold.realized.get(COST, 0), hold.owed.get(COST, 0)
    return int(hold.slot in _COUNTED_SLOTS), exposed, realized, owed


def grant_change(before: Hold | None, after: Hold) -> GrantUsage:
    return plus(grant_share(after), grant_share(before), -1) if before else grant_share(after)


def grant_used(usage: GrantUsage | None, resource: str) -> int:
    """The part of a grant's usage that counts against its cap on cost, or on invocations."""
    invocations, exposed, realized, owed = usage or NO_SHARE
    return exposed + realized + owed if resource == COST else invocations


def tree_shares(hold: Hold) -> dict[str, Share]:
    """What a hold adds, by resource, to the counters of its budgets and of their ancestors."""
    shares: dict[str, Share] = {}
    if hold.closed_at is None:
        for name, held in hold.held.items():
            if held:
                shares[name] = (0, held, 0, 0)
    else:
        realized, unaccounted, owed = hold.realized, hold.unaccounted, hold.owed
        for name in {**realized, **unaccounted}:
            shares[name] = (realized.get(name, 0), 0, unaccounted.get(name, 0), owed.get(name, 0))
    if hold.slot in SLOT_SHARES:
        shares[INVOCATIONS] = SLOT_SHARES[hold.slot]
    return shares


def tree_changes(before: Hold | None, after: Hold) -> dict[str, Share]:
    """How much each of a hold's shares changes, leaving out resources that do not change."""
    if before is None:
        return tree_shares(after)
    if after.closed_at is None and after.held == before.held and after.slot is before.slot:
        return {}  # a capture or a new deadline, for example, moves no counter
    changes = tree_shares(after)
    for name, share in tree_shares(before).items():
        changes[name] = plus(changes.get(name, NO_SHARE), share, -1)
        if changes[name] == NO_SHARE:
            del changes[name]
    return changes


def change_in(counter: CounterInfo, changed: Iterable[tuple[Hold | None, Hold]]) -> Share:
    """How much one counter moves as each of these holds goes from before to after."""
    total, closes_at = NO_SHARE, counter.ends_at - rolling_length(counter.per)
    for before, after in changed:
        budget_ids = (place.id for place in lineage_of(after.places))
        if counter.starts_at <= after.admitted_at < closes_at and counter.budget_id in budget_ids:
            total = plus(total, tree_changes(before, after).get(counter.resource, NO_SHARE))
    return total
