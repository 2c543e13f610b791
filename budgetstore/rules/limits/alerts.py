"""Threshold events: one for each percentage of each window, however often it is crossed."""

from collections.abc import Iterator

from budgetstore.rules.core.state import Counter, Details, Node
from budgetstore.rules.limits import counters
from budgetstore.values.instants import FOREVER


def crossed(node: Node, current: list[Counter], at: int) -> Iterator[tuple[str, Details]]:
    """The id and details of each event now due. Marks those percentages in `current`."""
    limits = node.limits.get(current[0].resource, {})
    if not any(limit.alert_at for limit in limits.values()):
        return
    for counter, limit in list(counters.bounds(node, current, at)):
        due = [
            percent
            for percent in (limits[counter.per].alert_at if counter.per in limits else ())
            if counter.consumed * 100 >= percent * limit
            and str(percent) not in counter.alerted.split(",")
        ]
        current[current.index(counter)] = counter._replace(alerted=marked(counter.alerted, *due))
        for percent in due:
            window = f"{counter.budget_id}:{counter.starts_at}:{counter.ends_at}"
            figures = {"percent": percent, "limit": limit, "consumed": counter.consumed}
            yield f"threshold:{window}:{percent}:{counter.resource}", naming(counter) | figures


def marked(alerted: str, *percentages: int) -> str:
    return ",".join(filter(None, [alerted, *map(str, percentages)]))


def naming(counter: Counter) -> dict[str, object]:
    """The details by which an event says which counter it is about."""
    windowed = counter.ends_at != FOREVER
    return {
        "resource": counter.resource,
        "per": counter.per,
        "starts_at": counter.starts_at if windowed else None,
        "resets_at": counter.ends_at if windowed else None,
    }
