"""An event as a row of a table: the columns that all kinds share, and then its own details."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from typing import TYPE_CHECKING

from budgetstore.cli import values
from budgetstore.cli.amounts import Units, apart
from budgetstore.cli.limit_texts import limits_text
from budgetstore.cli.output import cell
from budgetstore.values.paths import lineage_of, place_of
from budgetstore.vocabulary import PRICE, EventKind

if TYPE_CHECKING:
    from budgetstore import Denial, Event

HEADINGS = (
    "index",
    "recorded",
    "kind",
    "scope",
    "exposure",
    "realized",
    "event",
    "actor",
    "details",
)

# The keys of an event's `details` that its row shows, in order. `reason` is free text, so it comes
# last. Other keys, such as a wallet's state, appear only with --json.
_SHOWN = (
    *("resource", "amount", "amounts", "owed", "request_id", "priority", "price", "debt"),
    *("per", "percent", "consumed", "limit", "trial", "below", "balance", "carried"),
    *(
        "plan",
        "seats",
        "also",
        "at",
        "as_of",
        "starts_at",
        "resets_at",
        "expires_at",
        "until",
        "deadline",
    ),
    *("reaper", "fault", "cause", "reason"),
)
# Those that are amounts: an int of the event's `resource`, or a mapping by resource.
_AMOUNTS = ("amount", "amounts", "owed", "consumed", "limit", "below", "balance", "debt")


def row(event: Event, units: Units) -> tuple[object, ...]:
    kind, scope = str(event.kind), event.capability_id or event.budget
    details = [*_figures(event, units), *_stored_details(event, units)]
    if denial := event.denial:
        details = [f"caller: {scope}", *_refusal(denial)]
        details += [f"reason: {event.reason}"] if event.reason else []
        kind, scope = f"{kind} (refused: {denial.resource})", denial.scope
    shared = str(event.commit_index), event.recorded_at, kind, scope
    figures = units.figure(event.exposure), units.figure(event.realized)
    return *shared, *figures, event.event_id, event.actor, "; ".join(details)


def refunds(event: Event, units: Units) -> Iterator[str]:
    """Say how much of a refund each balance got back. Events from before 0.3 do not record it."""
    refunded: Counter[tuple[int, str]] = Counter()
    returned: Counter[tuple[int, str]] = Counter()
    for draw in event.details.get("draws", ()):
        if "returned" in draw:
            refunded[draw["level"], draw["resource"]] -= draw["amount"]
            returned[draw["level"], draw["resource"]] += draw["returned"]
    for (level, resource), amount in sorted(refunded.items()):
        lineage = lineage_of([place_of(path) for path in (event.budget, *event.also) if path])
        path = lineage[level].path
        back, whole = units.apart(resource, returned[level, resource], amount)
        if back == whole:
            yield f"{path} got back {back} {resource}"
        else:
            yield (
                f"{path} got back {back} of {whole} {resource}, "
                "as the rest came from lots that have lapsed or been revoked"
            )


def _refusal(denial: Denial) -> Iterator[str]:
    yield from map(_shortfall, denial.blockers or (denial,))
    yield denial.reason
    if denial.retry_at:
        yield f"retry at: {cell(denial.retry_at)}"


def _shortfall(denial: Denial) -> str:
    limit = denial.resource
    if denial.kind and denial.per:
        limit = f"{limit}/{values.typed_window(denial.kind, denial.per)}".removesuffix("/lifetime")
    left, cap, asked = apart(denial.unit, denial.remaining, denial.limit, denial.requested)
    return f"{denial.scope} has {left} of {cap} {limit} left, and {asked} was asked"


def _figures(event: Event, units: Units) -> Iterator[str]:
    """Yield the details that are worked out, or read from outside the event's `details`."""
    details = event.details
    if event.kind is EventKind.CORRECTION and (change := _change(event)):
        yield f"change: {units.figure(change)}"
    if event.unaccounted:
        yield f"unaccounted: {units.figure(event.unaccounted)}"
    if event.owed:
        yield f"owed: {units.figure(event.owed)}"
    yield from refunds(event, units)
    for warning in details.get("warnings", ()):
        yield f"trial: {_shortfall(warning)}"
    if limits := details.get("made_with", details).get("limits"):
        yield f"limits: {limits_text(limits, units)}"


def _change(event: Event) -> int | dict[str, int]:
    """How much a correction changed the charge. Its `exposure` is the charge before it."""
    before, after = event.exposure, event.realized
    if isinstance(before, int) or isinstance(after, int):
        assert isinstance(before, int) and isinstance(after, int)
        return after - before
    changes = {name: after.get(name, 0) - before.get(name, 0) for name in {**before, **after}}
    return {name: change for name, change in changes.items() if change}


def _stored_details(event: Event, units: Units) -> Iterator[str]:
    if not (details := dict(event.details)):
        return
    resource = details.get("resource", "")
    amounts = {name: details[name] for name in _AMOUNTS if details.get(name) is not None}
    if resource:
        details.update(zip(amounts, units.apart(resource, *amounts.values()), strict=True))
    else:
        details |= {name: units.figure(each) for name, each in amounts.items()}
    if "price" in details:
        details["price"] = units.show(PRICE, details["price"])
    if "per" in details:
        details["per"] = values.name_text(details["per"])
    if "also" in details:
        details["also"] = ", ".join(details["also"])
    if "plan" in details:
        details["plan"] = details["plan"] or "none"
    for name in _SHOWN:
        if details.get(name) is not None:
            yield f"{name.replace('_', ' ')}: {cell(details[name])}"
    if lapsed := sum(lot.get("lapsed", 0) for lot in details.get("closed", ())):
        yield f"lapsed: {units.show(resource, lapsed)}"
