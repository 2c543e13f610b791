"""The items for the steps that have a guard: what the rules read, and the rows they changed."""

from budgetstore.models import REVISION
from budgetstore.rules.core import shares
from budgetstore.rules.core.state import COST, INVOCATIONS, Account
from budgetstore.rules.ledger.ledger import Ledger
from budgetstore.rules.ledger.meters import Meter, Range, gauge_of
from budgetstore.storage.calls.steps import GUARDED_STEPS, Items
from budgetstore.storage.rows import conversions
from budgetstore.storage.rows.tables import Row
from budgetstore.values import ids
from budgetstore.values.checks import MAX_AMOUNT

_ANY_VALUE = Range()


def fence_item(ledger: Ledger) -> Row:
    fence = ledger.fence
    assert fence is not None
    return REVISION, fence.generation, fence.lease_id, fence.pruned


def guarded_items(ledger: Ledger, token: int) -> Items:
    items: Items = {name: [] for name in GUARDED_STEPS}
    for key in ledger.wanted.accounts:
        stored = ledger.account(key)
        if ids.is_grant(key):
            items["grants"].append(_grant_item(ledger, key, stored, token))
        else:
            items["trees"].append((key, stored and stored.version))
    for place, known in ledger.seen_budgets.items():
        items["budget_versions"].append((place.account, place.id, known and known.node.version))
    for node in ledger.nodes.values():
        items["budgets"].append(conversions.BUDGET.row(node))
    for meter in ledger.meters.values():
        _add_counters(items, meter)

    was_pruned = ledger.fence is not None and ledger.fence.pruned
    for hold_id, hold in ledger.seen_holds.items():
        account = ledger.wanted.holds[hold_id]
        if hold and hold_id in ledger.holds:
            items["changed_holds"].append(conversions.HOLD.row(ledger.holds[hold_id]))
        else:
            items["hold_versions"].append((account, hold_id, hold and hold.version))
        if was_pruned and hold is None and hold_id not in ledger.facts.pruned_ids:
            items["unused_digests"].append((account, ids.digest(hold_id)))
    for event_id, account in ledger.unused_event_ids.items():
        items["unused_ids"].append((account, event_id))
        if was_pruned:
            items["unused_digests"].append((account, ids.digest(event_id)))
    return items


def _add_counters(items: Items, meter: Meter) -> None:
    """Add the meter's changed counters, and a `sums` item for each range that the rules rely on.

    The usual range is a ceiling on a counter that is changing. That needs no `sums` item, since the
    counter's own item has a ceiling, `most`, which otherwise only prevents an overflow.
    """
    ranges = meter.ranges.copy()
    for change in meter.differences():
        most = MAX_AMOUNT - max(0, change.used)
        # `most` is not checked if the counter has no row yet, so the range has to include zero.
        if ranges and (its_use := gauge_of(change)) in ranges and ranges[its_use].low == 0:
            most = min(most, ranges.pop(its_use).high)
        items["counters"].append([*conversions.COUNTER.row(change), most])
    place = meter.place
    for gauge, allowed in ranges.items():
        if allowed.low > 0 or allowed.high < MAX_AMOUNT:
            item = place.account, place.id, meter.resource, *gauge, *allowed.storable()
            items["sums"].append(item)


def _grant_item(ledger: Ledger, key: str, stored: Account | None, token: int) -> Row:
    meter = ledger.grant(key)
    seen = meter.stored or shares.NO_SHARE
    return (
        key,
        stored and stored.version,
        written_account(ledger, key, token).version,
        *ids.grant_of(key),
        *seen,
        *(shares.plus(meter.believed, seen, -1) if meter.believed else conversions.NO_USAGE),
        *meter.ranges.get(INVOCATIONS, _ANY_VALUE).storable(),
        *meter.ranges.get(COST, _ANY_VALUE).storable(),
        int(meter.pinned and meter.stored is not None),
    )


def written_account(ledger: Ledger, key: str, token: int) -> Account:
    """An account's row after the write.

    A grant's first usage gives the account a new version, which fails the write of any other
    worker that decided while the grant had no usage.
    """
    stored, meter = ledger.account(key), ledger.grants.get(key)
    usage = meter.believed if meter else stored.usage if stored else None
    if stored is None or (usage and not stored.usage):
        return Account(key, token, usage)
    return stored if usage is stored.usage else Account(key, stored.version, usage)
