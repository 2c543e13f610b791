"""Threshold events: one for each percentage of each window, however often it is crossed."""

from collections.abc import Iterator

from budgetstore.rules.core.ledger import Ledger
from budgetstore.rules.core.meters import CONSUMED, Meter, gauge_of
from budgetstore.rules.core.state import Details, Node, Span
from budgetstore.rules.limits import capacity
from budgetstore.values.instants import FOREVER


def crossed(ledger: Ledger, node: Node, meter: Meter, at: int) -> Iterator[tuple[str, Details]]:
    """The id and details of each event now due. Marks those percentages as given."""
    limits = node.limits.get(meter.resource, {})
    if not any(limit.alert_at for limit in limits.values()):
        return
    for bound in capacity.bounds(node, meter, at):
        span, consumed = bound.span, gauge_of(bound.span, CONSUMED)
        for percent in limits[span.per].alert_at if span.per in limits else ():
            last_below = (percent * bound.limit - 1) // 100
            if str(percent) in span.alerted.split(",") or meter.at_most(consumed, last_below):
                continue
            span = ledger.revise(node, meter, span, alerted=marked(span.alerted, percent))
            window = f"{span.budget_id}:{span.starts_at}:{span.ends_at}"
            figures = {"percent": percent, "limit": bound.limit, "consumed": meter.exact(consumed)}
            yield f"threshold:{window}:{percent}:{span.resource}", naming(span) | figures


def marked(alerted: str, *percentages: int) -> str:
    return ",".join(filter(None, [alerted, *map(str, percentages)]))


def naming(span: Span) -> dict[str, object]:
    """The details by which an event says which counter it is about."""
    windowed = span.ends_at != FOREVER
    return {
        "resource": span.resource,
        "per": span.per,
        "starts_at": span.starts_at if windowed else None,
        "resets_at": span.ends_at if windowed else None,
    }
