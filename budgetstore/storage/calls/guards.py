"""What must still be true, account by account, for a ledger's decisions to be written."""

from typing import Any

from budgetstore.models import REVISION
from budgetstore.rules.core import shares
from budgetstore.rules.core.state import COST, INVOCATIONS, Account, Span
from budgetstore.rules.ledger.ledger import Ledger
from budgetstore.rules.ledger.meters import Gauge, Range, gauge_of
from budgetstore.storage.rows import conversions
from budgetstore.values import ids
from budgetstore.values.checks import MAX_AMOUNT

# Lists and values by name, for one account. What would be empty is left out.
Part = dict[str, Any]

_ANY = Range()
_LIFETIME_USE = gauge_of(Span("", "", ""))
GAUGE_FIELDS = ("budget_id", "resource", *Gauge._fields, "low", "high")


def append(part: Part, name: str, item: object) -> None:
    if name in part:
        part[name].append(item)
    else:
        part[name] = [item]


def fence_guard(ledger: Ledger) -> dict[str, Any]:
    """More than the generation, which another schema or a restored backup could have too."""
    fence = ledger.fence
    assert fence is not None
    return {
        "revision": REVISION,
        "generation": fence.generation,
        "lease_id": fence.lease_id,
        "pruned": fence.pruned,
    }


def written_account(ledger: Ledger, key: str, token: int) -> Account:
    """An account's row after the write. A grant's first usage is a change that others must see."""
    stored, meter = ledger.account(key), ledger.grants.get(key)
    usage = meter.believed if meter else stored.usage if stored else None
    if stored is None or (usage and not stored.usage):
        return Account(key, token, usage)
    return stored if usage is stored.usage else Account(key, stored.version, usage)


def account_guards(ledger: Ledger, token: int, *, stores_check: bool) -> dict[str, Part]:
    """With `stores_check`, leave out what storing a row finds out by itself.

    That is a change to a hold that has changed, and a counter whose use would pass 64 bits.
    """
    parts = {key: _account_guard(ledger, key, token) for key in ledger.wanted.accounts}
    for place, known in ledger.seen_budgets.items():
        version = known and known.node.version
        append(parts[place.account], "budget_versions", {"id": place.id, "version": version})
    for meter in ledger.meters.values():
        place = meter.place
        for gauge, allowed in meter.ranges.items():
            highest = MAX_AMOUNT
            if stores_check and gauge == _LIFETIME_USE:
                highest -= max(0, meter.added_to(gauge))
            if allowed.low > 0 or allowed.high < highest:
                values = place.id, meter.resource, *gauge, *allowed.storable()
                append(parts[place.account], "gauges", dict(zip(GAUGE_FIELDS, values, strict=True)))

    pruning = ledger.fence is not None and ledger.fence.pruned
    for hold_id, hold in ledger.seen_holds.items():
        part = parts[ledger.wanted.holds[hold_id]]
        if not (stores_check and hold and hold_id in ledger.holds):
            append(part, "hold_versions", {"id": hold_id, "version": hold and hold.version})
        if pruning and hold is None and hold_id not in ledger.facts.pruned_ids:
            append(part, "unused_digests", ids.digest(hold_id))
    for event_id, account in ledger.unused_event_ids.items():
        append(parts[account], "unused_ids", event_id)
        if pruning:
            append(parts[account], "unused_digests", ids.digest(event_id))
    return parts


def _account_guard(ledger: Ledger, key: str, token: int) -> Part:
    stored, meter = ledger.account(key), ledger.grants.get(key)
    if stored is None:
        return {
            "account": key,
            "new_account": conversions.ACCOUNT.record(written_account(ledger, key, token)),
        }
    if meter is None or meter.believed is None:
        return {"account": key, "version": stored.version}
    assumed = meter.stored or shares.NO_SHARE
    invocations, cost = meter.ranges.get(INVOCATIONS, _ANY), meter.ranges.get(COST, _ANY)
    return {
        "account": key,
        "version": stored.version,
        "next_version": written_account(ledger, key, token).version,
        "assumed": assumed,
        "added": shares.plus(meter.believed, assumed, -1),
        "ranges": (*invocations.storable(), *cost.storable()),
        "pinned": meter.pinned and meter.stored is not None,
    }
