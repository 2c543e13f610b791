"""Alerts on limits. Each percentage fires once in a window, unless it is armed again.

A counter's `alerted` field lists marks: "80" once the 80% alert has fired, and "-80" once a higher
limit or freed stock has armed it again. A trial limit's marks are "t80" and "-t80".
"""

from collections.abc import Iterator

from budgetstore.rules.core.state import CounterInfo, CounterKey, Details, Node
from budgetstore.rules.ledger.ledger import Ledger
from budgetstore.rules.ledger.meters import CONSUMED, OWED
from budgetstore.rules.limits import capacity
from budgetstore.rules.limits.kinds.bound import Ceiling
from budgetstore.values import checks, ids
from budgetstore.values.instants import BEGINNING, FOREVER
from budgetstore.vocabulary import EventKind, Period


def give_due(ledger: Ledger, node: Node, resource: str, at: int, cause: str) -> None:
    """Write a threshold event for each alert that event `cause` sets off, and mark it fired."""
    for bound, percent, details in _each_alert(ledger, node, resource, at):
        mark = mark_of(details)
        has_fired = any(mark in counter.alerted.split(",") for counter in bound.counters())
        if has_fired or _is_below(bound, percent):
            continue
        counter = bound.meter.current(bound.counter)
        which = mark if counter.per in list(Period) else f"{mark}.{counter.per}"
        if f"-{mark}" in counter.alerted.split(","):
            which += f".{ids.digest(cause)}"
        ledger.revise(node, bound.meter, counter, alerted=marked(counter.alerted, mark))
        consumed = bound.meter.exact(bound.gauge(CONSUMED))
        figures = {"limit": bound.limit, "consumed": consumed}
        if owed := bound.meter.exact(bound.gauge(OWED)):
            figures["owed"] = owed
        event_id = f"threshold:{_window_id(counter)}:{which}:{resource}"
        details = describe_counter(counter) | details | figures
        ledger.add_event(EventKind.THRESHOLD, event_id, node.place, details)


def rearm(ledger: Ledger, node: Node, resource: str, raised: set[str], cause: str) -> None:
    """Arm again each fired alert of the limits named in `raised`, if usage is now below it."""
    for bound, percent, details in _each_alert(ledger, node, resource, ledger.now):
        mark = mark_of(details)
        for counter in bound.counters() if bound.name in raised else ():
            if mark in counter.alerted.split(",") and _is_below(bound, percent):
                marks = marked(counter.alerted, f"-{mark}")
                ledger.revise(node, bound.meter, counter, alerted=marks)
                which = f"{mark}.{counter.per}.{ids.digest(cause)}"
                event_id = f"armed:{_window_id(counter)}:{which}:{resource}"
                armed = describe_counter(counter) | details
                ledger.add_event(EventKind.THRESHOLD_ARMED, event_id, node.place, armed)


def _each_alert(
    ledger: Ledger, node: Node, resource: str, at: int
) -> Iterator[tuple[Ceiling, int, dict[str, object]]]:
    meter = ledger.meter(node.place, resource, at)
    restarted_at = node.terms.calendar.last_restart(ledger.now)
    for bound in capacity.ceilings(node, meter, at):
        # A window that a restart cut short has no marks, so it would repeat its alerts.
        for percent in bound.alert_at if bound.counter.ends_at > restarted_at else ():
            yield bound, percent, {"percent": percent} | ({} if bound.enforced else {"trial": True})


def _is_below(bound: Ceiling, percent: int) -> bool:
    ceiling = (percent * bound.limit - 1) // 100
    return bound.meter.at_most(bound.gauge(CONSUMED | OWED), ceiling)


def _window_id(counter: CounterInfo) -> str:
    return f"{counter.budget_id}:{counter.starts_at}:{counter.ends_at}"


def mark_of(details: Details) -> str:
    return f"{'t' if details.get('trial') else ''}{details['percent']}"


def marked(alerted: str, mark: str) -> str:
    """Note on a counter that an alert has fired ("80") or is armed again ("-80"), never both."""
    opposite = mark[1:] if mark[0] == "-" else f"-{mark}"
    return ",".join([*(each for each in alerted.split(",") if each not in ("", opposite)), mark])


def describe_counter(counter: CounterInfo) -> dict[str, object]:
    """The fields that an event's details use to identify a counter."""
    windowed = counter.ends_at != FOREVER
    return {
        "resource": counter.resource,
        "per": counter.per,
        "starts_at": counter.starts_at if windowed else None,
        "resets_at": counter.ends_at if windowed else None,
    }


def counter_key(details: Details) -> CounterKey:
    """The key of the counter that `describe_counter` gave these details for."""
    start, end, per = details["starts_at"], details["resets_at"], checks.text("per", details["per"])
    return (FOREVER, BEGINNING, per) if end is None else (end, start, per)
