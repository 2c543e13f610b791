"""The effects of changing a budget's limits: windows open, top-ups carry over, alerts re-arm."""

from collections.abc import Iterable, Iterator

from budgetstore.rules.core.state import CounterInfo, CounterKey, Details, Node, StoredEvent
from budgetstore.rules.ledger.ledger import Ledger
from budgetstore.rules.ledger.meters import Meter, gauge_of
from budgetstore.rules.limits import alerts, windows
from budgetstore.values import ids
from budgetstore.values.limits import NO_LIMITS
from budgetstore.vocabulary import EventKind


def adjust_to_limits(
    ledger: Ledger, before: Node, after: Node, resources: Iterable[str], cause: str
) -> None:
    """Adjust counters to new limits. Lock the account and store `after` first."""
    now, stem = ledger.now, f"budget:{after.place.id}:carry:{ids.digest(cause)}"
    for resource in resources:
        old, new = before.limits.get(resource, NO_LIMITS), after.limits.get(resource, NO_LIMITS)
        # Open the new windows now, so that this call sums their earlier spending and no other must.
        windows.fill_new_buckets(ledger, before, after, resource)
        meter = windows.open_windows(ledger, after, resource, now)
        meter.keep(meter.lifetime)
        for retired, counter, amount in [*_top_ups_to_carry(before, after, meter, now)]:
            details = {"amount": amount, "carried": True, "from": alerts.describe_counter(retired)}
            raise_limit(ledger, after, f"{stem}:{counter.per}:{resource}", meter, counter, details)
        raised = {
            name
            for name, limit in new.items()
            if name not in old or (limit.amount or 0) > (old[name].amount or 0)
        }
        alerts.rearm(ledger, after, resource, raised, cause)
        meter.forget_unkept()


def raise_limit(
    ledger: Ledger, node: Node, event_id: str, meter: Meter, counter: CounterInfo, details: Details
) -> StoredEvent:
    ledger.revise(node, meter, counter, top_up=counter.top_up + details["amount"])
    details = {**alerts.describe_counter(counter), **details}
    return ledger.add_event(EventKind.TOP_UP, event_id, node.place, details)


def _limits_by_key(node: Node, meter: Meter, now: int) -> dict[CounterKey, int]:
    """The amount of each limit that can be topped up, by the key of its current counter."""
    return {
        key: limit.amount or 0
        for limit in node.limits.get(meter.resource, NO_LIMITS).ceilings
        if limit.enforce and limit.form != "rolling"
        for key in windows.keys_of(limit, meter, now)
    }


def _top_ups_to_carry(
    before: Node, after: Node, meter: Meter, now: int
) -> Iterator[tuple[CounterInfo, CounterInfo, int]]:
    """Yield (old window, its replacement, the unspent top-up to carry from one to the other)."""
    was, amounts = _limits_by_key(before, meter, now), _limits_by_key(after, meter, now)
    current = [meter.lifetime, *meter.windows(now)]
    retired = [counter for counter in current if counter.top_up and counter.key not in amounts]
    for counter in current:
        if counter.key in amounts and counter.key not in was:
            unspent = {
                # If the old limit was removed earlier, assume that all spending used the top-up.
                old: old.top_up - max(0, _used_before(meter, old, counter) - was.get(old.key, 0))
                for old in retired
                if old.key in was or old.per == counter.per
            }
            richest = max(unspent, key=unspent.__getitem__, default=None)
            if richest and (owed := unspent[richest] - counter.top_up) > 0:
                yield richest, counter, owed


def _used_before(meter: Meter, old: CounterInfo, new: CounterInfo) -> int:
    """What was used in the `old` window before the `new` one starts. Both are current."""
    if new.starts_at <= old.starts_at:
        return 0
    return meter.exact(gauge_of(old)) - meter.exact(gauge_of(new))
